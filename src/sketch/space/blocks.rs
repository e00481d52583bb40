//! Who holds up a waiter, cached by the locks that actors hold and want.

use rustc_hash::FxHashMap;

use super::Space;
use super::parts::ActorIds;
use crate::sketch::world::{Actor, Attempt, Block};

/// Every key is made of the ids of grips.
#[derive(Default)]
pub struct Blocks {
    /// How the second holds up the first. `None` if they stand in one line.
    pairs: FxHashMap<[u32; 2], Option<Block>>,
    /// The same, given the rest. A lone actor can hold up itself, through an attempt that it has called.
    crowds: FxHashMap<ActorIds, Block>,
}

impl Blocks {
    pub fn size(&self) -> usize {
        self.pairs.len() + 4 * self.crowds.len()
    }
}

impl Space<'_> {
    /// Only the two matter, unless they stand in one line: which goes first can depend on whom each waits for.
    #[inline]
    pub(super) fn block(&self, blocks: &mut Blocks, actors: &[u32], waiter: usize, other: usize) -> Block {
        let (info, actor) =
            (|at| self.parts.actors.info(actors[at]), |at| &**self.parts.actors.value(actors[at]));
        let mut in_crowd = |crowd: &mut dyn Iterator<Item = usize>, other: usize| {
            let places: ActorIds = crowd.map(|at| at as u32).collect();
            let grips = places.iter().map(|&at| info(at as usize).grip).collect();
            *blocks.crowds.entry(grips).or_insert_with(|| {
                let crowd: Vec<&Actor> = places.iter().map(|&at| actor(at as usize)).collect();
                Block::all(self.sketch, &crowd, 0)[other]
            })
        };
        if other == waiter {
            return if info(waiter).status.attempts > 1 {
                in_crowd(&mut [waiter].into_iter(), 0)
            } else {
                Block::No
            };
        }
        let pair = *blocks.pairs.entry([info(waiter).grip, info(other).grip]).or_insert_with(|| {
            let pair = [actor(waiter), actor(other)];
            let [mine, theirs] = pair.map(|actor: &Actor| actor.attempts().last().and_then(Attempt::session));
            let is_in_line = mine.zip(theirs).is_some_and(|(mine, theirs)| mine.is_in_line_with(theirs));
            (!is_in_line).then(|| Block::all(self.sketch, &pair, 0)[1])
        });
        pair.unwrap_or_else(|| {
            let rest =
                (0..actors.len()).filter(|&at| at != waiter && at != other && info(at).status.interest != 0);
            in_crowd(&mut [waiter, other].into_iter().chain(rest), 1)
        })
    }
}
