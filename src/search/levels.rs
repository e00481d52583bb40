//! Every state found so far, by its distance from the initial states.
//!
//! The last level is the frontier, and the others are all that a path needs.

use std::ops::Range;

use super::chunks::Chunk;

pub(super) struct Levels<S> {
    pub chunks: Vec<Chunk<S>>,
    /// Where each finished level ends in `chunks`.
    ends: Vec<usize>,
}

impl<S> Levels<S> {
    pub fn new() -> Self {
        Self { chunks: Vec::new(), ends: Vec::new() }
    }

    /// Makes a level of the chunks added since the last call, and returns it.
    pub fn finish_level(&mut self) -> Range<usize> {
        self.ends.push(self.chunks.len());
        self.level(self.ends.len() - 1)
    }

    /// The finished levels, the deepest first.
    pub fn deepest_first(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.ends.len()).rev().map(|depth| self.level(depth))
    }

    fn level(&self, depth: usize) -> Range<usize> {
        depth.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[depth]
    }
}
