//! One thread's cache of states that it need not look up again.
//!
//! States that are expanded together share many successors, and this cache is far nearer than the set.

use super::state::PackedState;

const BLOCK: usize = u64::BITS as usize;
const MOST_BYTES: usize = 256 << 10;

/// Every entry is a state that is in the set, or on its way there.
pub(super) struct Recent<S>(Vec<S>);

impl<S: PackedState> Recent<S> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Grows with the set, so that a small search stays cheap. `known` must be in the set.
    pub fn fit(&mut self, set_slots: usize, known: S) {
        let len = (set_slots / 16).min(MOST_BYTES / size_of::<S>()).next_power_of_two();
        if self.0.len() < len {
            self.0.resize(len, known);
        }
    }

    /// `state` must be in the set.
    #[inline]
    pub fn note(&mut self, state: S) {
        let index = index_of(state, self.0.len());
        self.0[index] = state;
    }

    /// Removes the states seen lately from `states`. The caller must add the rest to the set.
    pub fn drop_seen(&mut self, states: &mut Vec<S>) {
        let (entries, all) = (&mut self.0[..], &mut states[..]);
        let mut kept = 0;
        for start in (0..all.len()).step_by(BLOCK) {
            // With no store and no branch in this loop, its loads all overlap.
            let block = all[start..].iter().take(BLOCK);
            let mut unseen = block.rfold(0_u64, |bits, &state| {
                bits << 1 | u64::from(entries[index_of(state, entries.len())] != state)
            });
            while unseen != 0 {
                let state = all[start + unseen.trailing_zeros() as usize];
                entries[index_of(state, entries.len())] = state;
                all[kept] = state;
                kept += 1;
                unseen &= unseen - 1;
            }
        }
        states.truncate(kept);
    }
}

/// A weak hash will do, since a collision costs only a look-up. `len` is a power of two.
#[inline]
fn index_of<S: PackedState>(state: S, len: usize) -> usize {
    let hash = state.words().iter().fold(0, |hash: u64, &word| {
        (hash.rotate_left(32) ^ word ^ word >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    (hash >> 48) as usize & (len - 1)
}
