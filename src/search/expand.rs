//! One thread's part of a level: expand states, and keep the successors that are new.

use std::sync::atomic::Ordering;

use super::api::{Settings, Stop, TransitionSystem};
use super::checkpoint::within_limits;
use super::chunks::{Chunk, Chunker};
use super::limits::Watch;
use super::path::Ranked;
use super::recent::Recent;
use super::set::{Probe, StateSet};
use super::tasks::Tasks;

/// Successors are looked up, and the limits checked, after this many successors or parents.
const BATCH: usize = 512;
const BATCH_PARENTS: usize = 128;
const STATES_PER_REPORT: u64 = 4096;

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
    recent: Recent<T::State>,
    probes: Vec<Probe<T::State>>,
    /// What the last batch added to the set.
    new: Vec<T::State>,
    /// Room claimed in the set and not yet used.
    pub room: usize,
    pub fresh: Chunker<T::State>,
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
            recent: Recent::new(),
            probes: Vec::new(),
            new: Vec::new(),
            room: 0,
            fresh: Chunker::new(),
            found: 0,
            reported: 0,
            violation: None,
        }
    }

    pub fn start_from_initial_states(&mut self) {
        self.system.initial(&mut self.worker, &mut self.pending);
    }

    /// Whether a full set left work with this thread.
    pub fn is_busy(&self) -> bool {
        self.parent.is_some() || !self.pending.is_empty()
    }

    /// Finishes the work in hand, and then expands chunks until `tasks` has no more or `set` is full.
    pub fn run(
        &mut self,
        set: &StateSet<T::State>,
        chunks: &[Chunk<T::State>],
        tasks: &Tasks,
    ) -> Result<(), Stop> {
        within_limits(self.settings, || {
            while self.insert_pending(set) && self.fill_batch(set, chunks, tasks) {
                self.watch.check()?;
            }
            Ok(())
        })
        .unwrap_or_else(|stop| {
            // The step function was cut short, and may have left its scratch space in any state.
            self.worker = self.system.worker();
            Err(stop)
        })
    }

    /// Moves the new states to `chunks`, and reports them as progress.
    pub fn hand_over(&mut self, chunks: &mut Vec<Chunk<T::State>>) {
        self.report_progress();
        self.fresh.hand_over(chunks);
    }

    /// Expands some more states of one chunk. False if there are none left.
    fn fill_batch(&mut self, set: &StateSet<T::State>, chunks: &[Chunk<T::State>], tasks: &Tasks) -> bool {
        let unfinished = |&parent: &usize| self.expanded < chunks[parent].states.len();
        if self.parent.filter(unfinished).is_none() {
            (self.parent, self.expanded) = (tasks.take(), 0);
        }
        let Some(parent) = self.parent else {
            return false;
        };
        let states = &chunks[parent].states[self.expanded..];
        self.recent.fit(set.slots(), states[0]);
        for &state in states.iter().take(BATCH_PARENTS) {
            if self.pending.len() >= BATCH {
                break;
            }
            self.system.successors(&mut self.worker, state, &mut self.pending);
            self.recent.note(state);
            self.expanded += 1;
        }
        self.recent.drop_seen(&mut self.pending);
        true
    }

    /// False if the set is full.
    fn insert_pending(&mut self, set: &StateSet<T::State>) -> bool {
        while !self.pending.is_empty() {
            if self.room == 0 {
                self.room = set.claim();
            }
            if self.room == 0 {
                return false;
            }
            let rest = self.pending.len().saturating_sub(self.room.min(2 * BATCH));
            set.insert_batch(&self.pending[rest..], &mut self.probes, &mut self.new);
            self.pending.truncate(rest);
            for index in 0..self.new.len() {
                self.keep(self.new[index]);
            }
            self.new.clear();
        }
        if self.found - self.reported >= STATES_PER_REPORT {
            self.report_progress();
        }
        true
    }

    fn keep(&mut self, state: T::State) {
        self.room -= 1;
        self.found += 1;
        if self.system.violates(state) {
            let violation = Ranked::new(self.system, &mut self.worker, state, self.parent);
            self.violation = Ranked::least([self.violation, Some(violation)]);
        }
        self.fresh.push(state, self.parent);
    }

    fn report_progress(&mut self) {
        let unreported = self.found - self.reported;
        self.settings.progress.fetch_add(unreported, Ordering::Relaxed);
        self.reported = self.found;
    }
}
