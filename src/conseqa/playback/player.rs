//! Takes the moves of a script on the whole model, with no reduction.

use std::borrow::Borrow;
use std::iter::repeat_n;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::hints;
use super::script::{Labels, Move, anchor_at, attempt_uid, name_of, place_of, step_name};
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::Log;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Action, Halt, Obstacle, Stepper};
use crate::conseqa::system::value::TermTable;
use crate::conseqa::system::world::{Budget, Flags, World};
use crate::finding::trace::{Choice, StepKind, StepName};

/// How closely a script is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// Each move is one step, with the answers that it gives.
    Exact,
    /// Steps may have been added, removed, joined or split, and other answers are tried.
    Adaptive,
}

/// Where an execution first leaves its script.
#[derive(Clone, Debug)]
pub struct Stray {
    pub step: usize,
    pub reason: String,
}

/// An execution so far.
#[derive(Clone)]
struct Run {
    world: Arc<World>,
    labels: Labels,
    steps: Vec<Rc<Taken>>,
    stray: Option<Stray>,
}

/// The most outcomes of one step, and the most steps in all, that an adaptive replay tries.
const MAX_ALTERNATIVES: usize = 16;
const MAX_TRIES: usize = 20_000;

pub struct Player<'s> {
    pub stepper: Stepper<'s>,
    budget: Budget,
    manner: Manner,
    tries: usize,
}

type Ways = Result<Vec<Run>, String>;

impl<'s> Player<'s> {
    pub fn new(slice: &'s Slice<'s>, table: &'s TermTable, budget: Budget) -> Self {
        debug_assert!(!slice.reduced, "a replay rests on no reduction");
        let mut stepper = Stepper::new(slice, table);
        stepper.log = Some(Log::default());
        Self { stepper, budget: budget.tightened(), manner: Manner::Exact, tries: 0 }
    }

    pub fn first_world(&self) -> World {
        World { budget: self.budget, clock: 1, ..World::default() }
    }

    /// The steps up to a violation. Otherwise where the script is first left, if it is.
    pub fn play(&mut self, script: &[Move], manner: Manner) -> Result<Vec<Taken>, Option<Stray>> {
        let first = Run {
            world: self.first_world().into(),
            labels: Labels::default(),
            steps: Vec::new(),
            stray: None,
        };
        Ok(self.play_on(first, script, manner)?.into_iter().map(Rc::unwrap_or_clone).collect())
    }

    /// Keeps the first steps of an execution, which has these labels, and goes on exactly as `rest` says.
    pub(super) fn branch_off(
        &mut self,
        steps: &[Rc<Taken>],
        labels: &Labels,
        kept: usize,
        rest: &[Rc<Move>],
    ) -> Option<Vec<Rc<Taken>>> {
        let world = Arc::clone(&steps[kept].before);
        let run = Run { labels: labels.at(&world), world, steps: steps[..kept].to_vec(), stray: None };
        self.play_on(run, rest, Manner::Exact).ok()
    }

    /// How many steps the last replay tried.
    pub(super) fn tries(&self) -> usize {
        self.tries
    }

    fn play_on(
        &mut self,
        first: Run,
        script: &[impl Borrow<Move>],
        manner: Manner,
    ) -> Result<Vec<Rc<Taken>>, Option<Stray>> {
        (self.manner, self.tries) = (manner, 0);
        // The first failure is that of the script's own answers, so it is the one to explain.
        let mut failure = None;
        let mut pending = vec![(0, first)];
        while let Some((at, run)) = pending.pop().filter(|_| failure.is_none() || self.tries < MAX_TRIES) {
            if run.world.violated {
                return Ok(run.steps);
            }
            let stray = run.stray.clone();
            match script.get(at).map(|next| self.take(run, at, next.borrow())) {
                Some(Ok(ways)) => pending.extend(ways.into_iter().rev().map(|way| (at + 1, way))),
                Some(Err(reason)) => _ = failure.get_or_insert(stray.or(Some(Stray { step: at, reason }))),
                None => _ = failure.get_or_insert(stray),
            }
        }
        Err(failure.flatten())
    }

    fn take(&mut self, run: Run, at: usize, next: &Move) -> Ways {
        match next.name.kind {
            StepKind::Publish | StepKind::Start => self.start(run, next),
            StepKind::Crash => self.actor(&run, next).and_then(|at| self.act(run, Action::Crash(at), next)),
            StepKind::Stale => self.actor(&run, next).and_then(|at| self.act(run, Action::GoStale(at), next)),
            kind => {
                self.stepper.shows_wait = kind == StepKind::Wait;
                let ways = self.advance(run, at, next);
                self.stepper.shows_wait = false;
                ways
            }
        }
    }

    /// Each way that an action can go, the guide's first.
    pub fn outcomes(
        &mut self,
        world: &Arc<World>,
        action: Action,
        guide: &[Choice],
        most: usize,
    ) -> Result<Vec<(Taken, Arc<World>)>, Halt> {
        self.stepper.guide = guide.to_vec();
        let (mut found, mut halt, exact) = (Vec::new(), None, most == 1);
        self.stepper.outcomes(world, action, |stepper, result| {
            match result {
                Ok(()) => {
                    let log = stepper.log.clone().expect("a player keeps a log");
                    let clock = stepper.world.clock + usize::from(log.kind.is_some());
                    let after = Arc::new(World { clock, ..stepper.world.clone() });
                    stepper.tidy();
                    // The worlds of a long trace are large, and most steps leave nothing to tidy.
                    let size = |world: &World| (world.jobs.len(), world.attempts.len());
                    let next = match size(&stepper.world) == size(&after) {
                        true => Arc::clone(&after),
                        false => Arc::new(World { clock, ..stepper.world.clone() }),
                    };
                    found.push((Taken { action, before: Arc::clone(world), after, log }, next));
                }
                Err(reason) => _ = halt.get_or_insert(reason),
            }
            !exact && found.len() < most
        });
        halt.filter(|_| found.is_empty()).map_or(Ok(found), Err)
    }

    fn act(&mut self, run: Run, action: Action, next: &Move) -> Ways {
        self.tries += 1;
        let most = if self.manner == Manner::Exact { 1 } else { MAX_ALTERNATIVES };
        let outcomes =
            self.outcomes(&run.world, action, &next.choices, most).map_err(|halt| self.explain(halt))?;
        let runs = repeat_n(run, outcomes.len());
        let way = |((taken, world), run): ((Taken, Arc<World>), Run)| {
            let mut way = Run { world, ..run };
            way.labels.absorb(self.stepper.code, &taken, &next.actor, next.which());
            way.steps.push(Rc::new(taken));
            way
        };
        Ok(outcomes.into_iter().zip(runs).map(way).collect())
    }

    fn start(&mut self, run: Run, next: &Move) -> Ways {
        let (code, name) = (self.stepper.code, &next.name);
        let fits = |handler: usize| {
            let named = step_name(code, &code.handlers[handler], 0, name.kind);
            named.anchor == name.anchor
                && (named.detail == name.detail || code.delivery(&code.handlers[handler]).is_none())
        };
        let is_stimulus = name.kind == StepKind::Publish || next.which().starts_with("request ");
        if is_stimulus && !run.labels.is_known(next.which(), &run.world) {
            let ports = &code.wiring.ports;
            let source =
                self.stepper.slice.sources.iter().position(|source| fits(ports[source.port].consumers[0]));
            let source = source.ok_or_else(|| format!("the outside no longer sends to {}", name.anchor))?;
            let issued = self.act(run, Action::Issue(source), next)?;
            return first_successes(issued.into_iter().map(|run| {
                let newest = run.world.jobs.len() - 1;
                self.act(run, Action::Start(newest), next)
            }));
        }
        let (jobs, which) = (run.world.jobs.iter(), next.which());
        let jobs: Vec<_> =
            jobs.positions(|job| run.labels.get(job.uid) == which && fits(job.handler())).collect();
        if jobs.is_empty() {
            return Err(format!("{} is no longer delivered to {}", next.which(), name.anchor));
        }
        let runs = repeat_n(run, jobs.len());
        first_successes(jobs.into_iter().zip(runs).map(|(job, run)| self.act(run, Action::Start(job), next)))
    }

    /// The attempt that takes a move, or the task that it launched for it.
    fn actor(&self, run: &Run, next: &Move) -> Result<usize, String> {
        let (code, world) = (self.stepper.code, &run.world);
        let is_named = |&at: &usize| run.labels.get(world.attempts[at].uid) == next.actor;
        let is_its_task = |&at: &usize| {
            let handler = &code.handlers[world.job_of(at).handler()];
            world.attempts[at].flags.has(Flags::TASK)
                && is_named(&at)
                && step_name(code, handler, world.attempts[at].pc(), StepKind::Effect) == next.name
        };
        // In a long trace it is most often among the newest.
        let attempt =
            || (0..world.attempts.len()).rfind(|at| world.attempts[*at].is_running() && is_named(at));
        let found = (0..world.attempts.len()).find(is_its_task).or_else(attempt);
        found.ok_or_else(|| format!("{} has already ended", next.actor))
    }

    fn advance(&mut self, mut run: Run, at: usize, next: &Move) -> Ways {
        let exact = self.manner == Manner::Exact;
        if !exact && self.ran_with_its_lock(&run, next) {
            return Ok(vec![run]);
        }
        let actor = self.actor(&run, next).and_then(|actor| {
            let ahead = exact || self.lies_ahead(&run.world, actor, &next.name);
            if ahead {
                Ok(actor)
            } else {
                Err(format!("{} takes another path, on which this step does not lie", next.actor))
            }
        });
        let actor = match actor {
            Ok(actor) => actor,
            Err(reason) if exact => return Err(reason),
            Err(reason) => {
                run.stray.get_or_insert(Stray { step: at, reason });
                return Ok(vec![run]);
            }
        };
        let before = (!exact).then(|| run.clone());
        let ways = self.act(run, Action::Advance(actor), next)?;
        first_successes(ways.into_iter().map(|way| self.compare(before.as_ref(), way, at, next)))
    }

    /// Whether the move is a read that the actor's last step, a lock, has taken along.
    fn ran_with_its_lock(&self, run: &Run, next: &Move) -> bool {
        let is_own =
            |taken: &&Rc<Taken>| attempt_uid(taken).is_some_and(|uid| run.labels.get(uid) == next.actor);
        let Some(last) = run.steps.iter().rfind(is_own) else { return false };
        let (code, (job, pc)) = (self.stepper.code, place_of(last));
        let handler = &code.handlers[job.handler()];
        last.log.kind == Some(StepKind::Statement)
            && handler.row_op_at(pc).is_some_and(|op| op.joins_next)
            && step_name(code, handler, pc + 1, StepKind::Statement) == next.name
    }

    /// Goes on from a step that may not be the one that the script names. An exact replay keeps no `before`.
    fn compare(&mut self, before: Option<&Run>, mut way: Run, at: usize, next: &Move) -> Ways {
        let (wanted, taken) =
            (&next.name, name_of(self.stepper.code, way.steps.last().expect("a step was taken")));
        let same_anchor = taken.anchor == wanted.anchor;
        if taken == *wanted
            || same_anchor && taken.kind == StepKind::Terminal && taken.detail == wanted.detail
        {
            return Ok(vec![way]);
        }
        let Some(before) = before else { return Err(String::new()) };
        let reason = match (wanted.kind, taken.kind) {
            _ if way.world.violated => return Ok(vec![way]),
            (StepKind::Transaction, StepKind::Commit) | (StepKind::Commit, StepKind::Transaction)
                if same_anchor =>
            {
                return Ok(vec![way]);
            }
            (_, StepKind::Recover) if same_anchor => {
                "finds an earlier commit with its key, and skips the body of"
            }
            (StepKind::Recover, StepKind::Commit | StepKind::Transaction) if same_anchor => {
                "runs the body of"
            }
            (StepKind::Statement | StepKind::Wait | StepKind::Abort, StepKind::Transaction)
                if same_anchor =>
            {
                way = before.clone();
                "takes one step, with nothing in between, for all of"
            }
            (StepKind::Abort, StepKind::Statement)
                if same_anchor && taken.occurrence == wanted.occurrence && taken.detail == wanted.detail =>
            {
                "meets no deadlock in"
            }
            (StepKind::Wait, StepKind::Statement)
                if StepName { kind: wanted.kind, ..taken.clone() } == *wanted =>
            {
                way = before.clone();
                "no longer waits for a lock in"
            }
            (StepKind::Wait, StepKind::Wait) => "already waits at an earlier statement than this one of",
            _ => return self.advance(way, at, next),
        };
        way.stray
            .get_or_insert(Stray { step: at, reason: format!("{} {reason} {}", next.actor, wanted.anchor) });
        Ok(vec![way])
    }

    fn lies_ahead(&self, world: &World, actor: usize, name: &StepName) -> bool {
        let code = self.stepper.code;
        let handler = &code.handlers[world.job_of(actor).handler()];
        let wanted = (name.anchor.as_str(), name.detail.as_deref());
        let is_it = |pc| {
            anchor_at(code, handler, pc) == wanted
                && (name.kind == StepKind::Terminal
                    || step_name(code, handler, pc, name.kind).occurrence == name.occurrence)
        };
        handler.reachable(world.attempts[actor].pc()).any(is_it)
    }

    fn explain(&self, halt: Halt) -> String {
        let model = self.stepper.code.model;
        let Halt::Blocked(obstacle) = halt else {
            return "it contradicts what earlier steps decided".to_owned();
        };
        match obstacle {
            _ if self.manner == Manner::Exact => String::new(),
            Obstacle::Bounds => "it needs more requests or faults than a trace may have".to_owned(),
            Obstacle::Unspecified(fact) => {
                format!("it happens only if {}", hints::assumption(model, fact).0)
            }
            Obstacle::NoRepeat(input) => format!("{} gets no second attempt at it", input.name(model)),
            Obstacle::Order(input) => format!("an earlier message to {} must go first", input.name(model)),
            Obstacle::Concurrency(owner) => {
                format!("{} lets no further attempt run at this point", owner.name(model))
            }
            Obstacle::Lock(owner) => {
                format!("{} must wait for a lock that another attempt holds", owner.name(model))
            }
            Obstacle::Serializable(owner) => {
                format!("{} cannot overlap another serializable transaction", owner.name(model))
            }
            Obstacle::CommitKey(owner) => {
                format!("{} must wait for another attempt with its commit key", owner.name(model))
            }
            Obstacle::DuplicateInsert(owner) => {
                format!("{} would create a row that already exists", owner.name(model))
            }
            Obstacle::Identity(owner) => {
                format!("the identity of {} rules out this payload", owner.name(model))
            }
            Obstacle::NoReply => "the result that it waits for has not come".to_owned(),
            Obstacle::NotAdmitted => "the model has no such step for this input".to_owned(),
        }
    }
}

/// All the ways that work, or else the first reason why one does not.
fn first_successes(tries: impl Iterator<Item = Ways>) -> Ways {
    let (mut ways, mut failure) = (Vec::new(), None);
    for tried in tries {
        match tried {
            Ok(found) => ways.extend(found),
            Err(reason) => _ = failure.get_or_insert(reason),
        }
    }
    failure.filter(|_| ways.is_empty()).map_or(Ok(ways), Err)
}
