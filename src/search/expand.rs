//! One thread's part of a level: expand states, and keep the successors that are new.

use std::mem::take;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::api::{Settings, Stop, TransitionSystem};
use super::crew::Tasks;
use super::levels::{CHUNK_STATES, Chunk};
use super::limits::Watch;
use super::memory::OutOfMemory;
use super::path::Ranked;
use super::set::StateSet;

/// Successors wait until there are this many, which gives their slots time to reach the cache.
const BATCH: usize = 128;

/// Why a thread left a level unfinished.
pub(super) enum Pause {
    /// The set must grow. The thread can then go on where it was.
    SetFull,
    Limit(Stop),
}

impl From<Stop> for Pause {
    fn from(stop: Stop) -> Self {
        Self::Limit(stop)
    }
}

pub(super) struct Expander<'a, T: TransitionSystem> {
    system: &'a T,
    settings: &'a Settings,
    watch: Watch<'a>,
    pub worker: T::Worker,
    /// The chunk in hand, unless the states in `pending` are initial ones.
    parent: Option<usize>,
    /// How many of its states are expanded.
    expanded: usize,
    /// Successors that are not yet looked up.
    pending: Vec<T::State>,
    /// Room claimed in the set and not yet used.
    pub room: usize,
    /// New states that are not yet in a chunk, and the chunks that they came from.
    fresh: Vec<T::State>,
    fresh_parents: SmallVec<[usize; 2]>,
    chunks: Vec<Chunk<T::State>>,
    /// How many states this thread was the first to find.
    pub found: u64,
    reported: u64,
    /// The least violation that this thread found.
    pub violation: Option<Ranked<T::State>>,
}

impl<'a, T: TransitionSystem> Expander<'a, T> {
    pub fn new(system: &'a T, settings: &'a Settings) -> Self {
        Self {
            system,
            settings,
            watch: Watch::new(settings, settings.memory_limit),
            worker: system.worker(),
            parent: None,
            expanded: 0,
            pending: Vec::with_capacity(2 * BATCH),
            room: 0,
            fresh: Vec::with_capacity(CHUNK_STATES),
            fresh_parents: SmallVec::new(),
            chunks: Vec::new(),
            found: 0,
            reported: 0,
            violation: None,
        }
    }

    pub fn start_from_initial_states(&mut self) {
        self.system.initial(&mut self.worker, &mut self.pending);
    }

    /// Whether a pause left work with this thread.
    pub fn is_busy(&self) -> bool {
        self.parent.is_some() || !self.pending.is_empty()
    }

    /// Finishes the work in hand, and then expands chunks until `tasks` has no more.
    pub fn run(
        &mut self,
        set: &StateSet<T::State>,
        chunks: &[Chunk<T::State>],
        tasks: &Tasks,
    ) -> Result<(), Pause> {
        OutOfMemory::catch(|| {
            self.insert_pending(set)?;
            while let Some(parent) = self.parent.or_else(|| tasks.take()) {
                self.parent = Some(parent);
                self.expand_chunk(set, &chunks[parent].states)?;
                (self.parent, self.expanded) = (None, 0);
            }
            Ok(())
        })
        .unwrap_or_else(|OutOfMemory| {
            // The step function was cut short, and may have left its scratch space in any state.
            self.worker = self.system.worker();
            Err(Stop::Memory.into())
        })
    }

    /// Moves the new states to `chunks`, and reports them as progress.
    pub fn hand_over(&mut self, chunks: &mut Vec<Chunk<T::State>>) {
        self.seal_chunk();
        self.report_progress();
        chunks.append(&mut self.chunks);
    }

    fn expand_chunk(&mut self, set: &StateSet<T::State>, states: &[T::State]) -> Result<(), Pause> {
        while self.expanded < states.len() {
            self.watch.check()?;
            self.fill_batch(set, states);
            self.insert_pending(set)?;
        }
        Ok(())
    }

    fn fill_batch(&mut self, set: &StateSet<T::State>, states: &[T::State]) {
        for &state in &states[self.expanded..] {
            let known = self.pending.len();
            if known >= BATCH {
                break;
            }
            self.system.successors(&mut self.worker, state, &mut self.pending);
            for &successor in &self.pending[known..] {
                set.prefetch(successor);
            }
            self.expanded += 1;
        }
    }

    fn insert_pending(&mut self, set: &StateSet<T::State>) -> Result<(), Pause> {
        for index in 0..self.pending.len() {
            if self.room == 0 {
                self.room = set.claim();
                if self.room == 0 {
                    self.pending.drain(..index);
                    return Err(Pause::SetFull);
                }
            }
            let state = self.pending[index];
            if set.insert(state) {
                self.keep(state);
            }
        }
        self.pending.clear();
        Ok(())
    }

    fn keep(&mut self, state: T::State) {
        self.room -= 1;
        self.found += 1;
        if self.system.violates(state) {
            let violation = Ranked::new(self.system, &mut self.worker, state, self.parent);
            self.violation = Ranked::least([self.violation, Some(violation)]);
        }
        if self.fresh_parents.last().copied() != self.parent {
            self.fresh_parents.extend(self.parent);
        }
        self.fresh.push(state);
        if self.fresh.len() == CHUNK_STATES {
            self.seal_chunk();
        }
    }

    fn seal_chunk(&mut self) {
        if self.fresh.is_empty() {
            return;
        }
        self.chunks
            .push(Chunk { states: self.fresh.as_slice().into(), parents: take(&mut self.fresh_parents) });
        self.fresh.clear();
        if self.found - self.reported >= 16 * CHUNK_STATES as u64 {
            self.report_progress();
        }
    }

    fn report_progress(&mut self) {
        let unreported = self.found - self.reported;
        self.settings.progress.fetch_add(unreported, Ordering::Relaxed);
        self.reported = self.found;
    }
}
