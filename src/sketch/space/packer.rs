//! How a state's stores and actors fit into one word.
//!
//! The multisets of actors are nearly as many as the states. So the actors are dealt into two *teams*, by their work,
//! and each team is interned apart: there are then only about the square root as many, and they stay in the processor's
//! cache. Only where the ids are too large to stand side by side is their pair interned too.

use smallvec::SmallVec;

use crate::search::layered::TAG_BITS;
use crate::search::{Interner, Local};

/// The id of each team. It is never 0.
pub type Teams = [u32; 2];

/// Fills the last word of a team.
const NOBODY: u32 = u32::MAX;
/// The low bits say how the rest are divided: the wider the id of the stores, the narrower those of the teams.
const LAYOUT_BITS: u32 = 3;
const TEAM_BITS: [u32; 7] = [22, 21, 20, 19, 18, 17, 15];
/// The layout in which one id stands for both teams.
const PAIRED: u64 = TEAM_BITS.len() as u64;
const PAIR_BITS: u32 = 31;
const ID_BITS: u32 = u64::BITS - TAG_BITS - LAYOUT_BITS;
/// From this id on, the stores are interned with the pair.
const FAR: u64 = (1 << (ID_BITS - PAIR_BITS)) - 1;

pub struct Packer {
    teams: [Interner; 2],
    pairs: Interner,
}

/// One thread's place in each interner.
pub struct Locals {
    teams: [Local; 2],
    pairs: Local,
}

impl Packer {
    pub fn new() -> Self {
        Self { teams: [Interner::new(), Interner::new()], pairs: Interner::new() }
    }

    pub fn locals(&self) -> Locals {
        Locals { teams: self.teams.each_ref().map(Interner::local), pairs: self.pairs.local() }
    }

    /// `actors` must be sorted.
    #[inline]
    pub fn team(&self, locals: &mut Locals, side: usize, actors: &[u32]) -> u32 {
        let mut words: SmallVec<[u64; 6]> =
            SmallVec::from_elem(bytemuck::cast([NOBODY; 2]), actors.len().div_ceil(2));
        bytemuck::cast_slice_mut(&mut words)[..actors.len()].copy_from_slice(actors);
        self.teams[side].intern(&mut locals.teams[side], &words)
    }

    #[inline]
    pub fn actors(&self, side: usize, team: u32) -> &[u32] {
        let ids: &[u32] = bytemuck::cast_slice(self.teams[side].get(team));
        ids.strip_suffix(&[NOBODY]).unwrap_or(ids)
    }

    /// A state with no tag.
    #[inline]
    pub fn pack(&self, locals: &mut Locals, stores: u32, teams: Teams) -> u64 {
        let (stores, [first, second]) = (u64::from(stores), teams.map(u64::from));
        let layout = TEAM_BITS.iter().position(|bits| stores >> (ID_BITS - 2 * bits) == 0);
        let (ids, layout) = match layout.map(|layout| (layout as u64, TEAM_BITS[layout])) {
            Some((layout, bits)) if (first | second) >> bits == 0 => {
                ((stores << bits | first) << bits | second, layout)
            }
            _ => {
                let words = [first << 32 | second, stores];
                let pair = self.pairs.intern(&mut locals.pairs, &words[..if stores < FAR { 1 } else { 2 }]);
                (stores.min(FAR) << PAIR_BITS | u64::from(pair), PAIRED)
            }
        };
        (folded(ids) << LAYOUT_BITS | layout) << TAG_BITS
    }

    #[inline]
    pub fn unpack(&self, state: u64) -> (u32, Teams) {
        let low = |ids: u64, bits: u32| (ids & ((1 << bits) - 1)) as u32;
        let ids = folded(state >> (TAG_BITS + LAYOUT_BITS));
        match TEAM_BITS.get(low(state >> TAG_BITS, LAYOUT_BITS) as usize) {
            Some(&bits) => ((ids >> (2 * bits)) as u32, [low(ids >> bits, bits), low(ids, bits)]),
            None => {
                let words = self.pairs.get(low(ids, PAIR_BITS));
                let stores = words.get(1).copied().unwrap_or(ids >> PAIR_BITS);
                (stores as u32, [(words[0] >> 32) as u32, words[0] as u32])
            }
        }
    }
}

/// Cheap hashes hardly see the top bits of a word. This is its own inverse.
#[inline]
fn folded(ids: u64) -> u64 {
    ids ^ ids >> (ID_BITS / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_every_width_come_back_out() {
        let (packer, mut rng) = (Packer::new(), fastrand::Rng::with_seed(1));
        let mut locals = packer.locals();
        let mut id = || rng.u32(..1 << 31) >> rng.u32(..31);
        for _ in 0..20_000 {
            let (stores, teams) = (id(), [id().max(1), id().max(1)]);
            let state = packer.pack(&mut locals, stores, teams);
            assert_eq!(packer.unpack(state | 1), (stores, teams));
            assert_eq!(packer.pack(&mut locals, stores, teams), state);
        }
    }
}
