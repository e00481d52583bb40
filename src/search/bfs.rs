//! The native engine: parallel breadth-first search, a level at a time.

use std::ops::Range;
use std::time::Instant;

use crossbeam::utils::CachePadded;

use super::api::{End, Searched, Settings, Stop, TransitionSystem};
use super::chunks::chunk_size;
use super::expand::Expander;
use super::levels::Levels;
use super::limits::check_time;
use super::memory::{OutOfMemory, Reservation};
use super::path::{PathFinder, Ranked};
use super::set::StateSet;
use super::tasks::Tasks;

const FIRST_SLOTS: usize = 512;

/// A set grows fourfold below the first size, twofold below the second, and then by half: the
/// larger it is, the more its memory matters beside the time to move it.
const GROWTH_SLOWS_AT: [u64; 2] = [4 << 20, 128 << 20];

/// Growth by less than this is not worth asking the system how much memory is in use.
const UNCHECKED_BYTES: u64 = 64 << 10;

pub(super) fn search<T: TransitionSystem>(system: &T, settings: &Settings) -> Searched<T::State> {
    let mut bfs = Bfs { system, settings, levels: Levels::new(), expanders: Vec::new() };
    let end = OutOfMemory::catch(|| bfs.run()).unwrap_or(End::Stopped(Stop::Memory));
    Searched { states: bfs.states(), end }
}

impl From<OutOfMemory> for Stop {
    fn from(_: OutOfMemory) -> Self {
        Self::Memory
    }
}

struct Bfs<'a, T: TransitionSystem> {
    system: &'a T,
    settings: &'a Settings,
    levels: Levels<T::State>,
    /// One for each thread that the search has needed so far.
    expanders: Vec<CachePadded<Expander<'a, T>>>,
}

impl<T: TransitionSystem> Bfs<'_, T> {
    fn run(&mut self) -> End<T::State> {
        let explored = self.explore();
        match (self.violation(), explored) {
            (Some(violation), _) => {
                let workers = self.expanders.iter_mut().map(|each| &mut each.worker);
                let mut finder = PathFinder::new(self.system, self.settings, &self.levels, workers);
                End::Violation(finder.path_to(violation, explored.is_err()))
            }
            (None, Ok(())) => End::Exhausted,
            (None, Err(stop)) => End::Stopped(stop),
        }
    }

    /// Adds levels until one is empty or holds a violation.
    fn explore(&mut self) -> Result<(), Stop> {
        let mut set = StateSet::new(FIRST_SLOTS, 0)?;
        self.hire(1);
        self.expanders[0].start_from_initial_states();
        let mut frontier = 0..0;
        loop {
            set = self.expand_level(set, frontier)?;
            if self.violation().is_some() {
                return Ok(());
            }
            // Only between levels is the count the same at any number of threads.
            if self.states() > self.settings.max_states.unwrap_or(u64::MAX) {
                return Err(Stop::States);
            }
            frontier = self.levels.finish_level();
            if frontier.is_empty() {
                return Ok(());
            }
        }
    }

    fn expand_level(
        &mut self,
        mut set: StateSet<T::State>,
        mut frontier: Range<usize>,
    ) -> Result<StateSet<T::State>, Stop> {
        let size = chunk_size(&self.levels.chunks[frontier.clone()], self.settings.threads);
        loop {
            let tasks = Tasks::new(frontier);
            // Those with work in hand go first: the first always gets a thread.
            self.expanders.sort_by_key(|expander| !expander.is_busy());
            let threads = tasks.useful_threads(self.settings.threads);
            self.hire(threads);
            let round = tasks.share(&mut self.expanders[..threads], |expander| {
                expander.fresh.size = size;
                expander.run(&set, &self.levels.chunks, &tasks)
            });
            for expander in &mut self.expanders {
                expander.hand_over(&mut self.levels.chunks);
            }
            round?;
            if !self.expanders.iter().any(|expander| expander.is_busy()) {
                return Ok(set);
            }
            if set.is_full() {
                set = self.grow(&set)?;
            }
            frontier = tasks.left();
        }
    }

    fn hire(&mut self, threads: usize) {
        while self.expanders.len() < threads {
            self.expanders.push(Expander::new(self.system, self.settings).into());
        }
    }

    fn grow(&mut self, full: &StateSet<T::State>) -> Result<StateSet<T::State>, Stop> {
        let (slots, _reservation) = self.reserve_more_than(full.slots())?;
        let larger = StateSet::new(slots, self.states() as usize)?;
        for expander in &mut self.expanders {
            expander.room = 0;
        }
        let tasks = Tasks::new(full.parts());
        let threads = tasks.useful_threads(self.settings.threads);
        tasks.share(&mut vec![(); threads], |()| {
            while let Some(part) = tasks.take() {
                check_time(self.settings, Instant::now())?;
                full.move_part(part, &larger);
            }
            Ok::<(), Stop>(())
        })?;
        Ok(larger)
    }

    /// Picks the next size of the set. Near the memory limit, it settles for a smaller step.
    fn reserve_more_than(&self, slots: usize) -> Result<(usize, Reservation), OutOfMemory> {
        let bytes = StateSet::<T::State>::bytes;
        let pace = GROWTH_SLOWS_AT.partition_point(|&size| size <= bytes(slots));
        let steps = [slots * 3, slots, slots / 2, slots / 4, slots / 8];
        let reserve = |&step: &usize| {
            let needed = bytes(step + StateSet::<T::State>::overlap(slots, self.settings.threads));
            let limit = self.settings.memory_limit;
            let reservation = Reservation::new(needed, limit.filter(|_| needed >= UNCHECKED_BYTES));
            Some((slots + step, reservation.ok()?))
        };
        steps[pace..].iter().find_map(reserve).ok_or(OutOfMemory)
    }

    fn states(&self) -> u64 {
        self.expanders.iter().map(|expander| expander.found).sum()
    }

    fn violation(&self) -> Option<Ranked<T::State>> {
        Ranked::least(self.expanders.iter().map(|expander| expander.violation))
    }
}
