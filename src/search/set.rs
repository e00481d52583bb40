//! The exact set of visited states: a lock-free table of fixed size, probed a cache line at a time.
//!
//! A slot holds a whole state. Each of its words goes from zero to its final value by one
//! compare-and-swap, first word first. A thread moves to the next slot at the first word that
//! differs from its own, so threads with the same state end in the same slot, and exactly one of
//! them writes the last word. No thread ever waits for another.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam::utils::CachePadded;

use super::memory::OutOfMemory;
use super::state::PackedState;
use super::words::Words;

/// Words are stored xor this, so that the one value that looks like a free word is an unlikely one.
pub(super) const BLANK: u64 = 0xd6e8_feb8_6659_fd93;

/// How many slots are read at a time when a set moves.
const BATCH: usize = 256;

const LINE_WORDS: usize = 8;

/// A set moves to a larger one in parts of this many slots, which is whole huge pages.
const PART_SLOTS: usize = 1 << 18;

/// A state on its way to a slot, and the first word of the bucket that it tries next.
pub(super) struct Probe<S> {
    state: S,
    bucket: usize,
}

pub(super) struct StateSet<S> {
    words: Words,
    slots: usize,
    /// How many more states the table may take, beyond what threads have claimed.
    room: CachePadded<AtomicUsize>,
    /// The states with a word equal to [`BLANK`].
    unstorable: Mutex<BTreeSet<S>>,
}

impl<S: PackedState> StateSet<S> {
    /// A bucket is the slots of one cache line, which are compared together, without a branch.
    const BUCKET_SLOTS: usize = LINE_WORDS.div_ceil(S::WORDS);
    const BUCKET_WORDS: usize = Self::BUCKET_SLOTS * S::WORDS;

    /// An empty set, with room set aside for `reserved` states that need no claim.
    pub fn new(slots: usize, reserved: usize) -> Result<Self, OutOfMemory> {
        let slots = slots.next_multiple_of(Self::BUCKET_SLOTS);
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

    pub fn is_full(&self) -> bool {
        self.room.load(Relaxed) == 0
    }

    /// Claims the right to add some states, and returns how many. Zero means that the set is full.
    pub fn claim(&self) -> usize {
        let share = (self.slots / 4).min(4096);
        let (Ok(room) | Err(room)) =
            self.room.fetch_update(Relaxed, Relaxed, |room| Some(room.saturating_sub(share)));
        room.min(share)
    }

    /// Adds states for which the caller has claimed room, and appends the new ones to `new`.
    ///
    /// Each pass first loads one bucket for every state, so the processor waits for all the cache
    /// misses at once. They are loads because some processors drop a prefetch that misses the TLB.
    pub fn insert_batch(&self, states: &[S], probes: &mut Vec<Probe<S>>, new: &mut Vec<S>) {
        let words = &*self.words;
        probes.clear();
        probes.extend(states.iter().map(|&state| Probe { state, bucket: self.home(state) }));
        while !probes.is_empty() {
            let first_words = probes.iter().map(|probe| words[probe.bucket].load(Relaxed));
            std::hint::black_box(first_words.fold(0, u64::wrapping_add));
            let mut left = 0;
            for index in 0..probes.len() {
                let Probe { state, bucket } = probes[index];
                match self.try_bucket(words, bucket, state) {
                    Some(true) => new.push(state),
                    Some(false) => {}
                    None => {
                        probes[left] = Probe { state, bucket: self.after(bucket) };
                        left += 1;
                    }
                }
            }
            probes.truncate(left);
        }
    }

    /// `None` if the bucket is full of other states. Otherwise, whether `state` is new.
    #[inline(always)]
    fn try_bucket(&self, words: &[AtomicU64], bucket: usize, state: S) -> Option<bool> {
        if is_unstorable(state) {
            return Some(self.unstorable().insert(state));
        }
        let bucket = &words[bucket..][..Self::BUCKET_WORDS];
        let first = state.words()[0] ^ BLANK;
        let slots = bucket.chunks_exact(S::WORDS).enumerate();
        let start = slots.rfold(Self::BUCKET_SLOTS, |start, (index, slot)| {
            let seen = slot[0].load(Relaxed);
            select_unpredictable(seen.min(seen ^ first) == 0, index, start)
        });
        let mut slots = bucket[start * S::WORDS..].chunks_exact(S::WORDS);
        slots.find_map(|slot| occupy(slot, state.words()))
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        let next = bucket + Self::BUCKET_WORDS;
        if next == self.words.len() { 0 } else { next }
    }

    /// The numbers to give to [`Self::move_part`].
    pub fn parts(&self) -> Range<usize> {
        0..self.slots.div_ceil(PART_SLOTS)
    }

    /// How many of `slots` may be in memory twice while `threads` move them.
    pub fn overlap(slots: usize, threads: usize) -> usize {
        if cfg!(target_os = "linux") { slots.min(PART_SLOTS.saturating_mul(threads.max(1))) } else { slots }
    }

    /// Moves a part of the states to `larger`, and gives its memory back. Homes keep their order
    /// at any size, so this sweeps both tables, and together they take little more than the larger.
    pub fn move_part(&self, part: usize, larger: &Self) {
        let slots = part * PART_SLOTS..self.slots.min((part + 1) * PART_SLOTS);
        let words = slots.start * S::WORDS..slots.end * S::WORDS;
        let mut states = [S::from_fn(|_| 0); BATCH];
        for batch in self.words[words.clone()].chunks(BATCH * S::WORDS) {
            let mut count = 0;
            for slot in batch.chunks_exact(S::WORDS) {
                states[count] = S::from_fn(|word| slot[word].load(Relaxed) ^ BLANK);
                count += usize::from(!is_unstorable(states[count]));
            }
            for &state in &states[..count] {
                let mut bucket = larger.home(state);
                while larger.try_bucket(&larger.words, bucket, state).is_none() {
                    bucket = larger.after(bucket);
                }
            }
        }
        self.words.discard(words);
        larger.unstorable().append(&mut self.unstorable());
    }

    #[cold]
    fn unstorable(&self) -> MutexGuard<'_, BTreeSet<S>> {
        let states = self.unstorable.lock();
        states.unwrap_or_else(PoisonError::into_inner)
    }

    /// The first word of the first bucket in which `state` may be.
    #[inline]
    fn home(&self, state: S) -> usize {
        let buckets = self.slots / Self::BUCKET_SLOTS;
        ((u128::from(hash(state)) * buckets as u128) >> 64) as usize * Self::BUCKET_WORDS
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

#[inline]
fn is_unstorable<S: PackedState>(state: S) -> bool {
    state.words().iter().fold(false, |any, &word| any | (word == BLANK))
}

/// Its high bits depend on every bit of the state.
#[inline]
fn hash<S: PackedState>(state: S) -> u64 {
    state.words().iter().fold(0x2d35_8dcc_aa6c_78a5, |hash: u64, &word| {
        let product = u128::from(hash ^ word) * 0xa076_1d64_78bd_642f;
        ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

#[cfg(test)]
mod tests {
    use std::thread;

    use itertools::Itertools;

    use super::*;

    fn new_among<S: PackedState>(set: &StateSet<S>, states: &[S]) -> Vec<S> {
        let mut new = Vec::new();
        for batch in states.chunks(100) {
            set.insert_batch(batch, &mut Vec::new(), &mut new);
        }
        new
    }

    #[test]
    fn racing_threads_add_each_state_once() {
        // Nearly full, and with so few first words that threads compete for half-written slots.
        let states = (0..20_000).map(|n| [n % 2, n / 2]).collect_vec();
        let set = StateSet::new(25_000, states.len()).unwrap();
        let added = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(|| new_among(&set, &states))).map(|thread| thread.join().unwrap())
        });
        itertools::assert_equal(added.concat().iter().sorted(), states.iter().sorted());
    }

    #[test]
    fn a_set_of_several_parts_moves_whole() {
        let states = (0..20_000).chain([BLANK]).collect_vec();
        let set = StateSet::new(2 * PART_SLOTS + 99, states.len()).unwrap();
        new_among(&set, &states);
        let larger = StateSet::new(3 * PART_SLOTS, states.len() + 1).unwrap();
        for part in set.parts().rev() {
            set.move_part(part, &larger);
        }
        assert_eq!(new_among(&larger, &states), [0_u64; 0]);
        assert_eq!(new_among(&larger, &[20_000]), [20_000]);
    }

    #[test]
    fn a_table_too_large_to_allocate_is_refused() {
        assert!(StateSet::<u64>::new(1 << 58, 0).is_err());
    }
}
