//! One thread's part of a level.

use rustc_hash::FxHashSet;

use super::set::TaggedSet;
use super::{Expansion, FaultSystem, MarkId, Moves, Sight};
use crate::search::api::{Settings, Stop};
use crate::search::checkpoint::within_limits;
use crate::search::chunks::{Chunk, Chunker};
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
    /// Of the chunks that it makes.
    pub chunk_size: usize,
}

pub(super) struct Expander<W> {
    pub worker: W,
    /// The chunk in hand, and how many of its states are expanded.
    parent: Option<(usize, usize)>,
    /// Its states are not yet looked up.
    pending: Expansion,
    pub fresh: Chunker<u64>,
    pub sights: Vec<Sight>,
    /// How many states this thread was the first to find.
    pub found: u64,
}

impl<W> Expander<W> {
    pub fn new(worker: W) -> Self {
        let (pending, sights) = Default::default();
        Self { worker, parent: None, pending, fresh: Chunker::new(), sights, found: 0 }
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
        self.fresh.size = level.chunk_size;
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
        let parent = self.parent.map(|(chunk, _)| chunk);
        let dominates = |tag, other| level.system.dominates(tag, other);
        level.set.insert_batch(&self.pending.states, dominates, |state| {
            self.found += 1;
            self.fresh.push(state, parent);
        });
        self.pending.states.clear();
        true
    }
}
