//! One thread's part of a level.

use std::mem::take;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::set::TaggedSet;
use super::{Expansion, FaultSystem, MarkId, Moves, Sight};
use crate::search::api::{Settings, Stop};
use crate::search::checkpoint::within_limits;
use crate::search::levels::{CHUNK_STATES, Chunk};
use crate::search::limits::Watch;
use crate::search::tasks::Tasks;

/// Successors are looked up, and the limits checked, after this many parents.
const BATCH_PARENTS: usize = 32;

/// What the threads of one level share.
pub(super) struct Level<'a, S> {
    pub system: &'a S,
    pub set: &'a TaggedSet,
    pub chunks: &'a [Chunk<u64>],
    /// The marks of earlier levels.
    pub seen: &'a FxHashSet<MarkId>,
    pub moves: Moves,
}

pub(super) struct Expander<W> {
    pub worker: W,
    /// The chunk in hand, and how many of its states are expanded.
    parent: Option<(usize, usize)>,
    /// Its states are not yet looked up.
    pending: Expansion,
    /// New states that are not yet in a chunk, and the chunks that they came from.
    fresh: Vec<u64>,
    fresh_parents: SmallVec<[usize; 2]>,
    chunks: Vec<Chunk<u64>>,
    pub sights: Vec<Sight>,
    /// How many states this thread was the first to find.
    pub found: u64,
}

impl<W> Expander<W> {
    pub fn new(worker: W) -> Self {
        let (pending, fresh, fresh_parents, chunks, sights) = Default::default();
        Self { worker, parent: None, pending, fresh, fresh_parents, chunks, sights, found: 0 }
    }

    /// Whether a full set left work with this thread.
    pub fn is_busy(&self) -> bool {
        self.parent.is_some()
    }

    pub fn wants_more_than(&self, room: usize) -> bool {
        self.is_busy() && 4 * self.pending.states.len() > room
    }

    /// Finishes the work in hand, and then expands chunks until `tasks` has no more or the set is full.
    pub fn run<S: FaultSystem<Worker = W>>(
        &mut self,
        level: &Level<'_, S>,
        tasks: &Tasks,
        settings: &Settings,
    ) -> Result<(), Stop> {
        let mut watch = Watch::new(settings, settings.memory_limit);
        within_limits(settings, || {
            while self.insert_pending(level) && self.fill_batch(level, tasks) {
                watch.check()?;
            }
            Ok(())
        })
        .unwrap_or_else(|stop| {
            // The step function was cut short, and may have left its scratch space in any state.
            self.worker = level.system.worker();
            Err(stop)
        })
    }

    pub fn hand_over(&mut self, chunks: &mut Vec<Chunk<u64>>) {
        self.seal_chunk();
        chunks.append(&mut self.chunks);
    }

    /// False if there are no states left to expand.
    fn fill_batch<S: FaultSystem<Worker = W>>(&mut self, level: &Level<'_, S>, tasks: &Tasks) -> bool {
        let unfinished = self.parent.filter(|&(chunk, expanded)| expanded < level.chunks[chunk].states.len());
        self.parent = unfinished.or_else(|| Some((tasks.take()?, 0)));
        let Some((chunk, expanded)) = &mut self.parent else { return false };
        for &state in level.chunks[*chunk].states[*expanded..].iter().take(BATCH_PARENTS) {
            level.system.expand(&mut self.worker, state, level.moves, &mut self.pending);
            let new_marks = self.pending.marks.drain(..).filter(|mark| !level.seen.contains(mark));
            self.sights.extend(new_marks.map(|mark| Sight { mark, state, chunk: *chunk }));
            *expanded += 1;
        }
        true
    }

    /// False if the set is full.
    fn insert_pending<S: FaultSystem>(&mut self, level: &Level<'_, S>) -> bool {
        if !level.set.claim(self.pending.states.len()) {
            return false;
        }
        let before = self.fresh.len();
        let dominates = |tag, other| level.system.dominates(tag, other);
        level.set.insert_batch(&self.pending.states, dominates, |state| self.fresh.push(state));
        self.pending.states.clear();
        self.found += (self.fresh.len() - before) as u64;
        let parent = self.parent.map(|(chunk, _)| chunk);
        if self.fresh.len() > before && self.fresh_parents.last().copied() != parent {
            self.fresh_parents.extend(parent);
        }
        if self.fresh.len() >= CHUNK_STATES {
            self.seal_chunk();
        }
        true
    }

    fn seal_chunk(&mut self) {
        if !self.fresh.is_empty() {
            self.chunks
                .push(Chunk { states: self.fresh.as_slice().into(), parents: take(&mut self.fresh_parents) });
            self.fresh.clear();
        }
    }
}
