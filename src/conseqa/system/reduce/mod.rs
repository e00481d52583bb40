//! Partial-order reduction: in each state, only a set of actors that nobody else can interfere with moves.

mod accesses;
#[cfg(test)]
mod audit;
mod conflicts;
mod footprint;
mod roles;
mod state;
mod table;

#[cfg(test)]
pub use self::audit::Auditor;
pub use self::conflicts::{ConflictGraph, members};
pub use self::roles::Group;
pub use self::table::FootprintTable;
use super::step::{Action, Stepper};
use super::world::{Flags, World};

/// An attempt, a task, or a job that can start another attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Attempt(usize),
    Job(usize),
}

impl Actor {
    pub fn job(self, world: &World) -> usize {
        match self {
            Self::Job(job) => job,
            Self::Attempt(at) => world.attempts[at].job(),
        }
    }
}

impl Stepper<'_> {
    /// What an actor can try.
    pub fn actions(&self, world: &World, actor: Actor) -> impl Iterator<Item = Action> + use<> {
        match actor {
            Actor::Job(job) => [Some(Action::Start(job)), None, None],
            Actor::Attempt(at) => {
                let [crash, stale] = self.faults(world, at);
                [Some(Action::Advance(at)), crash, stale]
            }
        }
        .into_iter()
        .flatten()
    }

    #[inline]
    pub fn faults(&self, world: &World, at: usize) -> [Option<Action>; 2] {
        let (flags, reduced, handler) =
            (world.attempts[at].flags, self.slice.reduced, world.job_of(at).handler());
        if world.budget.faults == 0 || flags.has(Flags::TASK) || !self.slice.takes_faults(handler) {
            return [None; 2];
        }
        let crashes = world.budget.crashes > 0 && (!reduced || flags.has(Flags::CRASH_POINT));
        // Going stale only lets more happen, so the earliest moment stands for all.
        let is_early = if reduced { flags.has(Flags::FRESH) } else { !flags.has(Flags::STALE) };
        let goes_stale = world.budget.duplicates > 0 && is_early && self.slice.may_go_stale(handler);
        [crashes.then_some(Action::Crash(at)), goes_stale.then_some(Action::GoStale(at))]
    }

    pub fn actors(&self, world: &World) -> impl Iterator<Item = Actor> {
        let jobs = (0..world.jobs.len()).filter(|&job| self.may_start(world, &world.jobs[job]));
        (0..world.attempts.len()).map(Actor::Attempt).chain(jobs.map(Actor::Job))
    }
}
