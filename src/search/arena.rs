//! Append-only storage for slices of words. A slice's id is its position, so ids need no table.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::memory::OutOfMemory;
use super::words::Words;

const ID_BITS: usize = 31;
const FIRST_POSITION: usize = 1 << 9;
const SMALLEST_BLOCK: usize = 1 << 7;
const LARGEST_BLOCK: usize = 1 << 13;

/// A slice is stored as its length and then its words.
pub(super) struct Arena {
    /// Segment `n` holds the positions from `2^n` up to `2^(n+1)`, and never moves.
    segments: [OnceLock<Words>; ID_BITS],
    /// The first position that is in no block.
    unclaimed: Mutex<usize>,
}

/// Positions within one segment that only one thread writes.
#[derive(Default)]
pub(super) struct Block(Range<usize>);

impl Arena {
    pub fn new() -> Self {
        Self::starting_at(FIRST_POSITION)
    }

    fn starting_at(position: usize) -> Self {
        Self { segments: [const { OnceLock::new() }; ID_BITS], unclaimed: Mutex::new(position) }
    }

    /// Stores `words`, and returns an id that is not zero. `block` must serve this arena alone.
    pub fn push(&self, block: &mut Block, words: &[u64]) -> Result<u32, OutOfMemory> {
        let needed = 1 + words.len();
        if block.0.len() < needed {
            *block = self.claim(needed)?;
        }
        let position = block.0.start;
        block.0.start += needed;
        let cells = &self.cells_from(position)[..needed];
        cells[0].store(words.len() as u64, Ordering::Relaxed);
        for (cell, &word) in cells[1..].iter().zip(words) {
            cell.store(word, Ordering::Relaxed);
        }
        Ok(position as u32)
    }

    /// `id` must have come from [`Self::push`] on this arena.
    #[inline]
    pub fn get(&self, id: u32) -> &[u64] {
        let cells = self.cells_from(id as usize);
        let cells = &cells[1..][..cells[0].load(Ordering::Relaxed) as usize];
        // SAFETY: an atomic has the layout of its integer. These words were written before `push`
        // returned their id, and a position is written only once.
        unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
    }

    #[inline]
    fn cells_from(&self, position: usize) -> &[AtomicU64] {
        let segment = position.ilog2();
        let words = self.segments[segment as usize].get();
        &words.expect("an id comes from this arena")[position - (1 << segment)..]
    }

    /// Blocks grow with the arena, so a small one wastes little and a large one seldom locks.
    #[cold]
    fn claim(&self, needed: usize) -> Result<Block, OutOfMemory> {
        let unclaimed = self.unclaimed.lock();
        let mut unclaimed = unclaimed.unwrap_or_else(PoisonError::into_inner);
        let segment_end = |position: usize| 2 << position.ilog2();
        let mut start = *unclaimed;
        while start + needed > segment_end(start) {
            start = segment_end(start);
        }
        let index = start.ilog2() as usize;
        let segment = self.segments.get(index).ok_or(OutOfMemory)?;
        if segment.get().is_none() {
            let words = Words::zeroed(1 << index)?;
            segment.get_or_init(|| words);
        }
        let len = (start / 8).clamp(SMALLEST_BLOCK, LARGEST_BLOCK).max(needed);
        *unclaimed = (start + len).min(segment_end(start));
        Ok(Block(start..*unclaimed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_run_out_instead_of_wrapping() {
        let arena = Arena::starting_at((1 << ID_BITS) - 3);
        let pushed = arena.push(&mut Block::default(), &[1, 2, 3]);
        assert_eq!(pushed, Err(OutOfMemory));
    }
}
