//! A search for many things at once, with the fewest faults first.
//!
//! Layer `k` holds the states that take `k` faults to reach, level by level. A state's low bits are a *tag* for the
//! faults that it has used. A state is dropped if its equal was reached with faults that are among its own.

mod expand;
mod route;
mod set;
mod stateright;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::atomic::Ordering;

use crossbeam::utils::CachePadded;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use self::expand::{Expander, Level};
pub(crate) use self::route::Route;
use self::set::TaggedSet;
pub(crate) use self::stateright::marks_by_stateright;
use super::api::{Settings, Stop};
use super::chunks::{Chunk, chunk_size};
use super::memory::OutOfMemory;
use super::tasks::Tasks;

pub(crate) const TAG_BITS: u32 = 9;
pub(crate) const TAG_MASK: u64 = (1 << TAG_BITS) - 1;

/// Something worth knowing of a state or of a move from it. Marks are small numbers.
pub(crate) type MarkId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Moves {
    /// Also gives the marks of the state itself.
    Ordinary,
    /// Each takes exactly one more fault.
    Faults,
}

#[derive(Default)]
pub(crate) struct Expansion {
    pub states: Vec<u64>,
    pub marks: Vec<MarkId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Importance {
    Noted,
    /// The search also finds the ways that lead to it.
    Traced,
    /// And then it stops.
    Fatal,
}

/// No state is 0, and every answer depends on the state alone.
pub(crate) trait FaultSystem: Sync {
    type Worker: Send;

    fn worker(&self) -> Self::Worker;

    /// Appends to `out`.
    fn expand(&self, worker: &mut Self::Worker, state: u64, moves: Moves, out: &mut Expansion);

    /// Whether a state with the first tag can do all that it can with the second, which is another.
    fn dominates(&self, tag: u64, other: u64) -> bool;

    fn faults(&self, tag: u64) -> u32;

    fn importance(&self, mark: MarkId) -> Importance;
}

/// The first sight of a mark.
pub(crate) struct Witness {
    pub mark: MarkId,
    pub faults: u32,
    pub route: Option<Route>,
}

/// A state that shows a mark, and the chunk that holds it.
#[derive(Clone, Copy)]
struct Sight {
    mark: MarkId,
    state: u64,
    chunk: usize,
}

pub(crate) struct LayeredSearch<S: FaultSystem> {
    pub system: S,
    pub witnesses: Vec<Witness>,
    set: TaggedSet,
    chunks: Vec<Chunk<u64>>,
    /// By layer and then by depth, where its states are in `chunks`. The last layer is still growing.
    layers: Vec<Vec<Range<usize>>>,
    expanders: Vec<CachePadded<Expander<S::Worker>>>,
    seen: FxHashSet<MarkId>,
    /// Of the last layer, each with its depth.
    sights: Vec<(usize, Sight)>,
    is_over: bool,
}

impl<S: FaultSystem> LayeredSearch<S> {
    pub fn new(system: S, initial: &[u64]) -> Result<Self, Stop> {
        let initial = initial.iter().copied().unique().collect_vec();
        let set = TaggedSet::new(1024.max(4 * initial.len()))?;
        set.claim(initial.len());
        set.insert_batch(&initial, |_, _| false, |_| {});
        let mut first = Expander::new(system.worker());
        first.found = initial.len() as u64;
        Ok(Self {
            system,
            witnesses: Vec::new(),
            set,
            chunks: vec![Chunk { states: initial.into(), parents: Default::default() }],
            layers: vec![vec![Range { start: 0, end: 1 }]],
            expanders: vec![first.into()],
            seen: FxHashSet::default(),
            sights: Vec::new(),
            is_over: false,
        })
    }

    pub fn states(&self) -> u64 {
        self.expanders.iter().map(|expander| expander.found).sum()
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Every execution with fewer faults than this has been seen.
    pub fn finished_layers(&self) -> u32 {
        self.layers.len() as u32 - 1
    }

    /// The system, with the scratch space of one thread.
    pub fn parts(&mut self) -> (&S, &mut S::Worker) {
        (&self.system, &mut self.expanders[0].worker)
    }

    /// Adds a level. After an error the search is over, and has the witnesses that it saw.
    pub fn advance(&mut self, settings: &Settings) -> Result<(), Stop> {
        let before = self.states();
        let (depth, first_chunk) = (self.layers.last().map_or(0, Vec::len) - 1, self.chunks.len());
        let mut expanded =
            OutOfMemory::catch(|| self.expand_level(depth, settings)).unwrap_or(Err(Stop::Memory));
        settings.progress.fetch_add(self.states() - before, Ordering::Relaxed);
        let sights = self.expanders.iter_mut().flat_map(|expander| expander.sights.drain(..)).collect_vec();
        self.seen.extend(sights.iter().map(|sight| sight.mark));
        let is_fatal = sights.iter().any(|sight| self.system.importance(sight.mark) == Importance::Fatal);
        self.sights.extend(sights.into_iter().map(|sight| (depth, sight)));
        let level = first_chunk..self.chunks.len();
        let is_fed = self.layers.iter().nth_back(1).is_some_and(|below| depth + 1 < below.len());
        let ends_layer = level.is_empty() && !is_fed;
        self.layers.last_mut().expect("there is always a layer").push(level);
        // Only between levels is the count the same at any number of threads.
        if self.states() > settings.max_states.unwrap_or(u64::MAX) {
            expanded = expanded.and(Err(Stop::States));
        }
        self.is_over = expanded.is_err() || is_fatal;
        if self.is_over || ends_layer {
            self.find_routes(settings, expanded.is_err_and(|stop| stop != Stop::States));
        }
        if ends_layer && !self.is_over {
            self.is_over = self.layers.last().is_some_and(|layer| layer.iter().all(Range::is_empty));
            self.layers.push(vec![Range::default()]);
        }
        expanded
    }

    fn level(&self, layer: usize, depth: usize) -> Range<usize> {
        self.layers[layer].get(depth).cloned().unwrap_or_default()
    }

    fn expand_level(&mut self, depth: usize, settings: &Settings) -> Result<(), Stop> {
        let layer = self.layers.len() - 1;
        self.expand_chunks(self.level(layer, depth), Moves::Ordinary, settings)?;
        match layer.checked_sub(1) {
            Some(below) => self.expand_chunks(self.level(below, depth), Moves::Faults, settings),
            None => Ok(()),
        }
    }

    fn expand_chunks(
        &mut self,
        mut left: Range<usize>,
        moves: Moves,
        settings: &Settings,
    ) -> Result<(), Stop> {
        let chunk_size = chunk_size(&self.chunks[left.clone()], settings.threads);
        loop {
            let tasks = Tasks::new(left);
            // Those with work in hand go first: the first always gets a thread.
            self.expanders.sort_by_key(|expander| !expander.is_busy());
            let threads = self.hire(&tasks, settings);
            let level = Level {
                system: &self.system,
                set: &self.set,
                chunks: &self.chunks,
                seen: &self.seen,
                moves,
                chunk_size,
            };
            let round = tasks
                .share(&mut self.expanders[..threads], |expander| expander.run(&level, &tasks, settings));
            self.expanders.iter_mut().for_each(|expander| expander.fresh.hand_over(&mut self.chunks));
            round?;
            if !self.expanders.iter().any(|expander| expander.is_busy()) {
                return Ok(());
            }
            if self.expanders.iter().any(|expander| expander.wants_more_than(self.set.room())) {
                self.set = self.set.grown(settings)?;
            }
            left = tasks.left();
        }
    }

    fn hire(&mut self, tasks: &Tasks, settings: &Settings) -> usize {
        let threads = tasks.useful_threads(settings.threads);
        while self.expanders.len() < threads {
            self.expanders.push(Expander::new(self.system.worker()).into());
        }
        threads
    }
}
