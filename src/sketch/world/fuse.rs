//! Every way that an action can go, and the reduction that fuses local steps with the one before.
//!
//! A local step commutes with all steps of other actors, no property sees it, and nothing but a crash can keep it
//! from happening. So it is taken at once, and the crash in its place is one more way for the action to go.

use std::sync::Arc;

use super::World;
use super::action::{Action, Fault};
use super::actor::Phase;
use super::decide::{Decider, Picks, Question};
use super::needs::Needs;
use super::report::{Mark, Report};
use super::scenario::Scenario;
use super::schedule::{Activity, Status};
use super::step::Stepper;
use crate::sketch::compile::Sketch;

/// A loop of local steps must still come to a state now and then.
const MOST_FUSED: usize = 16;
const MOST_WAYS: usize = 10_000;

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
