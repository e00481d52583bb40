//! The pieces in which a level is stored, and shared out among threads.

use smallvec::SmallVec;

use super::memory::OutOfMemory;

const LEAST_STATES: usize = 4;
const MOST_STATES: usize = 256;
/// States differ in cost, so each thread should get many chunks of a level.
const CHUNKS_PER_THREAD: usize = 32;

/// Some states of one level.
pub(super) struct Chunk<S> {
    pub states: Box<[S]>,
    /// Chunks of the level before. Each state here has a predecessor in one of them.
    pub parents: SmallVec<[usize; 2]>,
}

/// How many states a chunk should hold in the level after this one.
pub(super) fn chunk_size<S>(level: &[Chunk<S>], threads: usize) -> usize {
    let states: usize = level.iter().map(|chunk| chunk.states.len()).sum();
    if threads > 1 {
        (states / threads / CHUNKS_PER_THREAD).clamp(LEAST_STATES, MOST_STATES)
    } else {
        MOST_STATES
    }
}

/// Collects one thread's new states into chunks.
pub(super) struct Chunker<S> {
    pub size: usize,
    /// The states that are not yet in a chunk, and the chunks that they came from.
    open: Vec<S>,
    parents: SmallVec<[usize; 2]>,
    sealed: Vec<Chunk<S>>,
}

impl<S> Chunker<S> {
    pub fn new() -> Self {
        Self { size: MOST_STATES, open: Vec::new(), parents: SmallVec::new(), sealed: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, state: S, parent: Option<usize>) {
        if self.parents.last().copied() != parent {
            self.parents.extend(parent);
        }
        self.open.push(state);
        if self.open.len() >= self.size {
            self.seal();
        }
    }

    pub fn hand_over(&mut self, chunks: &mut Vec<Chunk<S>>) {
        if !self.open.is_empty() {
            self.seal();
        }
        chunks.append(&mut self.sealed);
    }

    fn seal(&mut self) {
        let mut states = Vec::new();
        if states.try_reserve_exact(self.open.len()).is_err() {
            OutOfMemory.raise();
        }
        states.append(&mut self.open);
        self.sealed.push(Chunk { states: states.into(), parents: std::mem::take(&mut self.parents) });
    }
}
