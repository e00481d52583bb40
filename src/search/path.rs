//! Rebuilding the path to a violation, with no parent stored for each state.
//!
//! Each step back takes the least-ranked predecessor in the level before, so the path does not
//! depend on which thread found what. That expands every earlier level once more. Once a limit is
//! met, any predecessor will do, and a chunk's parents lead to one at once.

use std::ops::Range;
use std::time::Instant;

use crossbeam::utils::CachePadded;

use super::api::{Settings, Stop, TransitionSystem};
use super::levels::Levels;
use super::limits::check_time;
use super::tasks::Tasks;

/// A state that competes for a place on the path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ranked<S> {
    rank: u64,
    state: S,
    /// For a violation, the chunk of a predecessor. For a predecessor, its own chunk.
    chunk: Option<usize>,
}

impl<S: Copy + Ord> Ranked<S> {
    pub fn new<T>(system: &T, worker: &mut T::Worker, state: S, chunk: Option<usize>) -> Self
    where
        T: TransitionSystem<State = S>,
    {
        let rank = system.rank(worker, state);
        Self { rank, state, chunk }
    }

    pub fn least(candidates: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        candidates.into_iter().flatten().min()
    }
}

/// One thread's search for predecessors.
struct Scout<'a, T: TransitionSystem> {
    worker: &'a mut T::Worker,
    successors: Vec<T::State>,
    least: Option<Ranked<T::State>>,
}

pub(super) struct PathFinder<'a, T: TransitionSystem> {
    system: &'a T,
    settings: &'a Settings,
    levels: &'a Levels<T::State>,
    scouts: Vec<CachePadded<Scout<'a, T>>>,
}

impl<'a, T: TransitionSystem> PathFinder<'a, T> {
    pub fn new(
        system: &'a T,
        settings: &'a Settings,
        levels: &'a Levels<T::State>,
        workers: impl Iterator<Item = &'a mut T::Worker>,
    ) -> Self {
        let scout = |worker| Scout { worker, successors: Vec::new(), least: None };
        Self { system, settings, levels, scouts: workers.map(scout).map(CachePadded::new).collect() }
    }

    /// The path to `violation`, which lies one step beyond the finished levels.
    pub fn path_to(&mut self, violation: Ranked<T::State>, mut hurry: bool) -> Vec<T::State> {
        let levels = self.levels;
        let mut path = vec![violation.state];
        let mut parents = violation.chunk.as_slice();
        let mut target = violation.state;
        for level in levels.deepest_first() {
            let mut found = None;
            if !hurry {
                found = self.least_predecessor(level, target);
                hurry = found.is_none();
            }
            let predecessor = found
                .or_else(|| self.any_predecessor(parents, target))
                .expect("the successors of a state must be the same each time they are asked for");
            target = predecessor.state;
            parents = predecessor.chunk.map_or(&[], |chunk| &levels.chunks[chunk].parents);
            path.push(target);
        }
        path.reverse();
        path
    }

    /// `None` if time runs out.
    fn least_predecessor(&mut self, level: Range<usize>, target: T::State) -> Option<Ranked<T::State>> {
        let tasks = Tasks::new(level);
        let threads = tasks.useful_threads(self.scouts.len());
        let scanned: Result<(), Stop> = tasks.share(&mut self.scouts[..threads], |scout| {
            while let Some(chunk) = tasks.take() {
                check_time(self.settings, Instant::now())?;
                for &state in &self.levels.chunks[chunk].states {
                    let candidate = scout.try_state(self.system, state, chunk, target);
                    scout.least = Ranked::least([scout.least, candidate]);
                }
            }
            Ok(())
        });
        let least = Ranked::least(self.scouts.iter_mut().map(|scout| scout.least.take()));
        scanned.ok().and(least)
    }

    fn any_predecessor(&mut self, parents: &[usize], target: T::State) -> Option<Ranked<T::State>> {
        parents.iter().find_map(|&chunk| {
            let mut states = self.levels.chunks[chunk].states.iter();
            states.find_map(|&state| self.scouts[0].try_state(self.system, state, chunk, target))
        })
    }
}

impl<T: TransitionSystem> Scout<'_, T> {
    fn try_state(
        &mut self,
        system: &T,
        state: T::State,
        chunk: usize,
        target: T::State,
    ) -> Option<Ranked<T::State>> {
        self.successors.clear();
        system.successors(self.worker, state, &mut self.successors);
        let leads_there = self.successors.contains(&target);
        leads_there.then(|| Ranked::new(system, self.worker, state, Some(chunk)))
    }
}
