//! Every way that an action can go, and the reduction that fuses local steps with the one before.
//!
//! A local step commutes with all steps of other actors, no property sees it, and nothing but a crash can keep it
//! from happening. So it is taken at once, and the crash in its place is one more way for the action to go.

use std::sync::Arc;

use super::World;
use super::action::{Action, Fault};
use super::actor::{Attempt, Next, Phase, Work};
use super::decide::{Decider, Picks, Question};
use super::needs::Needs;
use super::report::{Mark, Report};
use super::scenario::Scenario;
use super::schedule::{Activity, Status};
use super::step::Stepper;
use crate::search::checkpoint;
use crate::sketch::compile::Sketch;
use crate::sketch::db::Level;
use crate::sketch::python::{CacheOperation, Function, Request, Role};

/// A loop of local steps must still come to a state now and then.
const MOST_FUSED: usize = 16;
/// The most quiet steps that the search takes at once.
pub const LONGEST_CHAIN: usize = 24;
const MOST_WAYS: usize = 10_000;
const FEW_WAYS: usize = 8;

/// One step, as it can be taken again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taken {
    pub slot: usize,
    pub action: Action,
    pub picks: Vec<usize>,
}

/// One way that an action goes.
pub struct Run {
    pub world: World,
    pub steps: Vec<Taken>,
    /// There is at most one.
    pub fault: Option<Fault>,
    pub report: Report<'static>,
}

pub fn runs(sketch: &Sketch, scenario: &Scenario, world: &World, slot: usize, action: Action) -> Vec<Run> {
    let (mut runs, mut picks) = (Vec::new(), Picks::default());
    loop {
        checkpoint();
        let mut run = Run::at(world.clone());
        run.take(sketch, scenario, slot, action, &mut picks);
        if scenario.fuses {
            run.fuse_local_steps(sketch, scenario, slot, &mut picks);
            let is_new = |slot: usize, actor| !matches!(world.actors.get(slot), Some(Some(old)) if Arc::ptr_eq(old, actor));
            let changed: Vec<usize> = run
                .world
                .actors()
                .filter(|&(slot, actor)| is_new(slot, actor))
                .map(|(slot, _)| slot)
                .collect();
            run.start_early(sketch, scenario, changed);
        }
        if runs.len() == MOST_WAYS {
            run = Run { fault: action.fault(), ..Run::at(World { is_halted: true, ..world.clone() }) };
            run.report.marks.push(Mark::Limit(format!("one step could go more than {MOST_WAYS} ways")));
        }
        runs.push(run);
        if runs.len() > MOST_WAYS || !picks.advance() {
            return runs;
        }
    }
}

/// Whether the step of an actor, which goes as `runs`, only reads and takes locks. Nothing but the data that it reads
/// and other actors' locks then decide what it does, and others can tell that it happened only by its locks.
pub fn is_quiet(before: &World, slot: usize, runs: &[Run]) -> bool {
    let [Run { world: after, fault: None, report, .. }] = runs else { return false };
    let (Some(old), Some(new)) = (before.actor(slot), after.actor(slot)) else { return false };
    let (Some(attempt), Some(then)) = (old.attempts().last(), new.attempts().last()) else { return false };
    let only_reads = match &attempt.next {
        // Above read committed, the first statement takes the snapshot.
        Next::Asked(Request::Sql { replica: false, .. }) => attempt.transaction.as_ref().is_none_or(|open| {
            open.level == Level::ReadCommitted
                || open.level == Level::RepeatableRead && open.session.interest() != 0
        }),
        Next::Asked(Request::Cache(CacheOperation::Get { .. })) => before.cache.next_expiry().is_none(),
        _ => false,
    };
    // A statement that fails frees the locks from before it, and its rollback may be part of the run.
    let holds = |attempt: &Attempt| attempt.session().is_some_and(|session| session.interest() != 0);
    let keeps_locks = then.session().is_none_or(|session| !session.is_aborted() && !session.is_waiting())
        && (holds(then) || !holds(attempt));
    let others_stay = before.actors.len() == after.actors.len()
        && before.actors().all(|(other, actor)| {
            other == slot || after.actors[other].as_ref().is_some_and(|now| Arc::ptr_eq(actor, now))
        });
    only_reads
        && keeps_locks
        && others_stay
        && !after.is_halted
        && report.marks.is_empty()
        && report.ended.is_empty()
        && (before.next_tick, before.next_fresh) == (after.next_tick, after.next_fresh)
        && Arc::ptr_eq(&before.storage, &after.storage)
        && before.cache == after.cache
}

/// Whether an actor's step commutes with all that others can ever do, and no `@always` can see it. It is not local
/// only because it adds to `.calls`, or might time out.
pub fn is_independent(
    sketch: &Sketch,
    scenario: &Scenario,
    before: &World,
    slot: usize,
    steps: &[Run],
) -> bool {
    let Some((actor, [attempt])) = before.actor(slot).map(|actor| (actor, actor.attempts())) else {
        return false;
    };
    let recorded = match (&attempt.next, attempt.next.call()) {
        (Next::End(Ok(_)), _) => attempt.work.function,
        (_, Some(call)) if steps.iter().all(|run| is_call_independent(sketch, &call, before, slot, run)) => {
            call.function
        }
        _ => return false,
    };
    let is_plain = |run: &Run| !run.world.is_halted && run.world.next_fresh == before.next_fresh;
    !sketch.are_calls_watched(recorded)
        && Needs::of(sketch, actor, Action::Step).others == 0
        && Needs::of(sketch, actor, Action::Crash { depth: 0 }).is_local()
        && steps.iter().all(is_plain)
        && (attempt.next.call().is_none()
            || runs(sketch, scenario, before, slot, Action::TimeOut).iter().all(is_plain))
}

/// Whether the actor's next step after `run`, if it is independent, is taken at once. `run` is one of so many `ways`.
/// In a loop no end is, since a cycle of states must show which attempts end on the way.
pub fn may_go_on(sketch: &Sketch, scenario: &Scenario, run: &Run, ways: usize, slot: usize) -> bool {
    let Some([attempt]) = run.world.actor(slot).map(|actor| actor.attempts()) else { return false };
    let is_candidate = match attempt.next {
        Next::End(Ok(_)) => !sketch.may_loop,
        _ => matches!(attempt.next, Next::Asked(Request::Service { .. })),
    };
    is_candidate && scenario.fuses && ways <= FEW_WAYS && run.fault.is_none() && !run.world.is_halted
}

/// Calls under one key commute if they are equal and the first is sure to succeed: all then get one result.
fn is_call_independent(sketch: &Sketch, call: &Work, before: &World, slot: usize, run: &Run) -> bool {
    let (Function { role, reach, .. }, after) = (sketch.function(call.function), &run.world);
    let commutes = match role {
        Role::Service { key: None } => true,
        Role::Service { .. } => call.arguments.len() == 1 && after.records.first_call(call).is_some(),
        _ => false,
    };
    // A loop of such calls would keep the others from ever moving.
    let gives_way = || {
        let needs = after.actor(slot).map(|actor| Needs::of(sketch, actor, Action::Step));
        after.actors.len() == before.actors.len() && needs.is_some_and(|needs| needs.storage || needs.cache)
    };
    commutes
        && reach.calls_read.is_empty()
        && !after.actors[before.actors.len()..].iter().flatten().any(|sent| sent.is_due_later())
        && (!sketch.may_loop || gives_way())
}

impl Run {
    pub fn at(world: World) -> Self {
        Self { world, steps: Vec::new(), fault: None, report: Report::default() }
    }

    fn take(&mut self, sketch: &Sketch, scenario: &Scenario, slot: usize, action: Action, picks: &mut Picks) {
        let asked = picks.asked();
        Stepper { sketch, scenario, world: &mut self.world, decider: picks, report: &mut self.report }
            .take(slot, action);
        self.fault = self.fault.or(action.fault());
        self.steps.push(Taken { slot, action, picks: picks.since(asked) });
    }

    fn fuse_local_steps(&mut self, sketch: &Sketch, scenario: &Scenario, slot: usize, picks: &mut Picks) {
        for _ in 0..MOST_FUSED {
            let Some(actor) =
                self.world.actor(slot).filter(|_| self.fault.is_none() && !self.world.is_halted)
            else {
                return;
            };
            let status = Status::of(sketch, scenario, actor);
            let crash = Action::Crash { depth: 0 };
            let is_local = |action| Needs::of(sketch, actor, action).is_local();
            if status.activity != Activity::Ready
                || status.attempts != 1
                || !is_local(Action::Step)
                || !is_local(crash)
            {
                return;
            }
            if scenario.may_crash() && picks.pick(Question::CrashInstead) == 1 {
                return self.take(sketch, scenario, slot, crash, picks);
            }
            if !self.take_if_local(sketch, scenario, slot, picks, true) {
                return;
            }
        }
    }

    /// Starts those of these actors that are ready, where that only runs Python.
    pub fn start_early(&mut self, sketch: &Sketch, scenario: &Scenario, slots: Vec<usize>) {
        for slot in slots {
            let is_ready = self.world.actor(slot).is_some_and(|actor| {
                matches!(actor.phase, Phase::Queued { .. })
                    && Status::of(sketch, scenario, actor).activity == Activity::Ready
            });
            if is_ready && !self.world.is_halted {
                self.take_if_local(sketch, scenario, slot, &mut Picks::default(), false);
            }
        }
    }

    /// The Python code after a step can make it matter after all: fresh ids are ordered, and a failed assertion
    /// stops everyone.
    fn take_if_local(
        &mut self,
        sketch: &Sketch,
        scenario: &Scenario,
        slot: usize,
        picks: &mut Picks,
        may_choose: bool,
    ) -> bool {
        let (mut trial, asked) = (Self::at(self.world.clone()), picks.asked());
        trial.take(sketch, scenario, slot, Action::Step, picks);
        let has_chosen = picks.asked() > asked;
        if trial.world.is_halted
            || trial.world.next_fresh != self.world.next_fresh
            || has_chosen && !may_choose
        {
            return false;
        }
        self.world = trial.world;
        self.steps.append(&mut trial.steps);
        self.report.marks.append(&mut trial.report.marks);
        self.report.lines.append(&mut trial.report.lines);
        self.report.ended.append(&mut trial.report.ended);
        true
    }
}
