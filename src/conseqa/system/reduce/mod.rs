//! Partial-order reduction: in each state, only a set of actors that nobody else can interfere with moves.

mod accesses;
#[cfg(test)]
mod audit;
mod conflicts;
mod footprint;
mod roles;
mod state;
mod table;

use smallvec::SmallVec;

#[cfg(test)]
pub use self::audit::Auditor;
pub use self::conflicts::{ConflictGraph, Group, members};
pub use self::table::FootprintTable;
use super::step::{Action, Stepper};
use super::world::{Flags, World};

/// An attempt, a task, or a job that can start another attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Attempt(usize),
    Job(usize),
}

pub type Actions = SmallVec<[Action; 4]>;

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
    pub fn actions(&self, world: &World, actor: Actor) -> Actions {
        let at = match actor {
            Actor::Job(job) => return Actions::from_slice(&[Action::Start(job)]),
            Actor::Attempt(at) => at,
        };
        let (flags, reduced) = (world.attempts[at].flags, self.slice.reduced);
        let mut actions = Actions::from_slice(&[Action::Advance(at)]);
        if flags.has(Flags::TASK) || !self.slice.takes_faults(world.job_of(at).handler()) {
            return actions;
        }
        if world.budget.crashes > 0 && (!reduced || flags.has(Flags::CRASH_POINT)) {
            actions.push(Action::Crash(at));
        }
        // Going stale only lets more happen, so the earliest moment stands for all.
        let can_go_stale = if reduced { flags.has(Flags::FRESH) } else { !flags.has(Flags::STALE) };
        if world.budget.duplicates > 0 && can_go_stale && self.slice.may_go_stale(world.job_of(at).handler())
        {
            actions.push(Action::GoStale(at));
        }
        actions
    }

    pub fn actors(&self, world: &World) -> impl Iterator<Item = Actor> {
        let jobs = (0..world.jobs.len()).filter(|&job| self.may_start(world, &world.jobs[job]));
        (0..world.attempts.len()).map(Actor::Attempt).chain(jobs.map(Actor::Job))
    }
}
