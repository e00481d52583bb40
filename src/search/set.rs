//! The exact set of visited states: a lock-free table of fixed size, with linear probing.
//!
//! A slot holds a whole state. Each of its words goes from zero to its final value by one
//! compare-and-swap, first word first. A thread moves to the next slot at the first word that
//! differs from its own, so threads with the same state end in the same slot, and exactly one of
//! them writes the last word. No thread ever waits for another.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use crossbeam::utils::CachePadded;

use super::memory::OutOfMemory;
use super::state::PackedState;
use super::words::{Words, prefetch};

/// Words are stored xor this, so that the one value that looks like a free word is an unlikely one.
pub(super) const BLANK: u64 = 0xd6e8_feb8_6659_fd93;

pub(super) struct StateSet<S> {
    words: Words,
    slots: usize,
    /// How many more states the table may take, beyond what threads have claimed.
    room: CachePadded<AtomicUsize>,
    /// The states with a word equal to [`BLANK`].
    unstorable: Mutex<BTreeSet<S>>,
}

impl<S: PackedState> StateSet<S> {
    /// An empty set, with room set aside for `reserved` states that need no claim.
    pub fn new(slots: usize, reserved: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            words: Words::zeroed(slots.checked_mul(S::WORDS).ok_or(OutOfMemory)?)?,
            slots,
            room: AtomicUsize::new(slots / 5 * 4 - reserved).into(),
            unstorable: Mutex::default(),
        })
    }

    pub fn bytes(slots: usize) -> u64 {
        slots as u64 * size_of::<S>() as u64
    }

    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Claims the right to add some states, and returns how many. Zero means that the set is full.
    pub fn claim(&self) -> usize {
        let share = (self.slots / 4).min(4096);
        let (Ok(room) | Err(room)) =
            self.room.fetch_update(Relaxed, Relaxed, |room| Some(room.saturating_sub(share)));
        room.min(share)
    }

    #[inline]
    pub fn prefetch(&self, state: S) {
        prefetch(self.words.as_ptr().wrapping_add(self.home(state) * S::WORDS));
    }

    /// Adds `state`, and says whether it is new. The caller must have claimed room for it.
    #[inline]
    pub fn insert(&self, state: S) -> bool {
        if state.words().contains(&BLANK) {
            return self.insert_unstorable(state);
        }
        let mut slot = self.home(state);
        loop {
            if let Some(new) = occupy(&self.words[slot * S::WORDS..][..S::WORDS], state.words()) {
                return new;
            }
            slot = if slot + 1 == self.slots { 0 } else { slot + 1 };
        }
    }

    /// Adds states for which room is set aside.
    pub fn insert_all(&self, states: &[S]) {
        for &state in states {
            self.prefetch(state);
        }
        for &state in states {
            self.insert(state);
        }
    }

    #[cold]
    fn insert_unstorable(&self, state: S) -> bool {
        let unstorable = self.unstorable.lock();
        unstorable.unwrap_or_else(PoisonError::into_inner).insert(state)
    }

    #[inline]
    fn home(&self, state: S) -> usize {
        let hash = state.words().iter().fold(0, |hash: u64, &word| {
            let product = u128::from(hash ^ word ^ BLANK) * 0xa076_1d64_78bd_642f;
            ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        ((u128::from(hash) * self.slots as u128) >> 64) as usize
    }
}

/// `None` if the slot is another state's. Otherwise, whether this call completed it.
#[inline]
fn occupy(slot: &[AtomicU64], state: &[u64]) -> Option<bool> {
    let mut wrote = false;
    for (cell, word) in slot.iter().zip(state) {
        let stored = word ^ BLANK;
        let mut seen = cell.load(Relaxed);
        if seen == 0 {
            let (Ok(before) | Err(before)) = cell.compare_exchange(0, stored, Relaxed, Relaxed);
            seen = before;
        }
        wrote = seen == 0;
        if !wrote && seen != stored {
            return None;
        }
    }
    Some(wrote)
}
