//! The visited states. A state's tag plays no part in its place, so one probe meets all its equals.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crossbeam::utils::CachePadded;

use super::{TAG_BITS, TAG_MASK};
use crate::search::api::{Settings, Stop};
use crate::search::limits::check_time;
use crate::search::memory::{OutOfMemory, Reservation};
use crate::search::tasks::Tasks;
use crate::search::words::Words;

/// A set moves to a larger one in parts of this many slots, which is whole huge pages.
const PART_SLOTS: usize = 1 << 18;
/// Below this many slots a set grows fourfold.
const SMALL: usize = 1 << 19;

pub(super) struct TaggedSet {
    slots: Words,
    /// How many more states it may take, beyond what threads have claimed.
    room: CachePadded<AtomicUsize>,
}

impl TaggedSet {
    pub fn new(slots: usize) -> Result<Self, OutOfMemory> {
        Ok(Self { slots: Words::zeroed(slots)?, room: AtomicUsize::new(capacity(slots)).into() })
    }

    pub fn room(&self) -> usize {
        self.room.load(Relaxed)
    }

    pub fn claim(&self, states: usize) -> bool {
        self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(states)).is_ok()
    }

    /// The caller has claimed room for all of `states`. What is not used is given back.
    pub fn insert_batch(
        &self,
        states: &[u64],
        dominates: impl Fn(u64, u64) -> bool,
        mut new: impl FnMut(u64),
    ) {
        let mut unused = 0;
        for batch in states.chunks(64) {
            // The processor waits for all these cache misses at once.
            std::hint::black_box(
                batch.iter().fold(0, |sum, &state| sum ^ self.slots[self.home(state)].load(Relaxed)),
            );
            for &state in batch {
                if self.insert(state, &dominates) {
                    new(state);
                } else {
                    unused += 1;
                }
            }
        }
        self.room.fetch_add(unused, Relaxed);
    }

    #[inline]
    fn insert(&self, state: u64, dominates: impl Fn(u64, u64) -> bool) -> bool {
        let mut at = self.home(state);
        loop {
            let mut seen = self.slots[at].load(Relaxed);
            if seen == 0 {
                match self.slots[at].compare_exchange(0, state, Relaxed, Relaxed) {
                    Ok(_) => return true,
                    Err(winner) => seen = winner,
                }
            }
            if (seen ^ state) >> TAG_BITS == 0
                && (seen == state || dominates(seen & TAG_MASK, state & TAG_MASK))
            {
                return false;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    /// Homes keep their order at any size, so a move sweeps both tables, and gives back the old as it goes.
    pub fn grown(&self, settings: &Settings) -> Result<Self, Stop> {
        let slots = self.slots.len();
        let steps = [slots * 3, slots, slots / 2, slots / 4, slots / 8];
        let reserve = |&step: &usize| {
            let needed = (step + slots.min(PART_SLOTS * settings.threads)) * size_of::<u64>();
            Some((
                slots + step,
                Reservation::new(needed as u64, settings.memory_limit.filter(|_| slots >= SMALL)).ok()?,
            ))
        };
        let (size, _reservation) =
            steps[usize::from(slots >= SMALL)..].iter().find_map(reserve).ok_or(OutOfMemory)?;
        let larger = Self::new(size)?;
        larger.claim(capacity(slots) - self.room());
        let tasks = Tasks::new(0..slots.div_ceil(PART_SLOTS));
        tasks.share(&mut vec![(); tasks.useful_threads(settings.threads)], |()| {
            while let Some(part) = tasks.take() {
                check_time(settings, Instant::now())?;
                let part = part * PART_SLOTS..slots.min((part + 1) * PART_SLOTS);
                for state in
                    self.slots[part.clone()].iter().map(|slot| slot.load(Relaxed)).filter(|&state| state != 0)
                {
                    larger.insert(state, |_, _| false);
                }
                self.slots.discard(part);
            }
            Ok::<(), Stop>(())
        })?;
        Ok(larger)
    }

    #[inline]
    fn home(&self, state: u64) -> usize {
        let product = u128::from(state >> TAG_BITS) * 0xa076_1d64_78bd_642f;
        let hash = ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }
}

fn capacity(slots: usize) -> usize {
    slots / 4 * 3
}
