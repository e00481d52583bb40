//! The one step function. Both engines and replay call it.

mod attempt;
mod choice;
mod effects;
mod eval;
mod knowledge;
mod locks;
mod rows;
mod statement;
mod stimuli;
mod transaction;
mod transport;

use self::choice::Picks;
pub use self::rows::{Status, View};
use super::code::Code;
use super::code::ir::{Handler, Op};
use super::event::{Event, Log};
use super::fact::{FactRef, Owner};
use super::slice::{Part, Slice};
use super::value::{Kind, TermTable, Terms, Value};
use super::world::{Flags, World};
use crate::finding::trace::{Choice, StepKind};
use crate::search::checkpoint;

/// Something that can be tried in a state. Indices are those of the state's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Makes up a stimulus for one of the slice's sources. It is no step of a trace.
    Issue(usize),
    /// Starts an attempt at a job, or publishes it if it is still outside.
    Start(usize),
    /// Promises that no duplicate of a job will start. It is no step of a trace.
    Retire(usize),
    Advance(usize),
    Crash(usize),
    GoStale(usize),
}

/// Why a step was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Blocked(Obstacle),
    /// The choices made contradict what the execution has already decided.
    Inconsistent,
    /// The first value is now known to be the second; the step must start again.
    Unify(Value, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Bounds,
    Unspecified(FactRef),
    /// The model rules out another attempt.
    NoRepeat(Owner),
    Order(Owner),
    Concurrency(Owner),
    Lock(Owner),
    Serializable(Owner),
    CommitKey(Owner),
    DuplicateInsert(Owner),
    Identity(Owner),
    NoReply,
    NotAdmitted,
}

pub type Step<T = ()> = Result<T, Halt>;

fn blocked<T>(obstacle: Obstacle) -> Step<T> {
    Err(Halt::Blocked(obstacle))
}

/// What a search came across, apart from a violation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage(pub u8);

impl Coverage {
    /// The situation that the property is about.
    pub const SITUATION: Self = Self(1);
    /// A step that needs an unspecified fact to go the bad way.
    pub const UNSPECIFIED: Self = Self(2);
    pub const CYCLE_CUT: Self = Self(4);
    /// A step with more outcomes than can be listed.
    pub const TOO_WIDE: Self = Self(8);

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The most outcomes that one action may have.
pub const MAX_OUTCOMES: usize = 1 << 16;

pub struct Stepper<'s> {
    pub slice: &'s Slice<'s>,
    pub code: &'s Code<'s>,
    pub terms: Terms<'s>,
    /// The state that the step is making.
    pub world: World,
    pub log: Option<Log>,
    /// The answers to try first, in a replay.
    pub guide: Vec<Choice>,
    /// In a replay, a wait for a lock is a step.
    pub shows_wait: bool,
    pub coverage: Coverage,
    /// The step spent none of the budget.
    pub free: bool,
    /// The attempt or task that takes the step.
    pub me: usize,
    picks: Picks,
    learnt: Vec<(Value, Value)>,
    /// A marked condition that this step had to decide, and the answer that needs an assumption.
    marked: Option<(usize, bool, FactRef)>,
}

impl<'s> Stepper<'s> {
    pub fn new(slice: &'s Slice<'s>, table: &'s TermTable) -> Self {
        let mut terms = table.open();
        for &head in &slice.code.names.constants {
            terms.make(Kind::Derived, &[head, Value::NONE]);
        }
        Self {
            slice,
            code: slice.code,
            terms,
            world: World::default(),
            log: None,
            guide: Vec::new(),
            shows_wait: false,
            coverage: Coverage::default(),
            free: true,
            me: 0,
            picks: Picks::default(),
            learnt: Vec::new(),
            marked: None,
        }
    }

    /// Tries each way that the action can go, until `visit` returns false. After a success, `world` is the
    /// next state, still holding what has gone; [`Stepper::tidy`] finishes it.
    pub fn outcomes(&mut self, from: &World, action: Action, mut visit: impl FnMut(&mut Self, Step) -> bool) {
        self.picks.reset();
        for _ in 0..MAX_OUTCOMES {
            checkpoint();
            let result = self.run(from, action);
            if !visit(self, result) || !self.picks.advance() {
                return;
            }
        }
        self.coverage.add(Coverage::TOO_WIDE);
    }

    fn run(&mut self, from: &World, action: Action) -> Step {
        self.learnt.clear();
        self.marked = None;
        self.picks.begin();
        if let Some(log) = &mut self.log {
            log.choices.clear();
        }
        loop {
            self.world.clone_from(from);
            self.free = true;
            if let Some(log) = &mut self.log {
                *log = Log { choices: std::mem::take(&mut log.choices), ..Log::default() };
            }
            for at in 0..self.learnt.len() {
                self.unify(self.learnt[at].0, self.learnt[at].1)?;
            }
            match self.perform(action) {
                Err(Halt::Unify(from, to)) => {
                    self.learnt.push((from, to));
                    self.picks.rewind();
                }
                done => return done,
            }
        }
    }

    fn perform(&mut self, action: Action) -> Step {
        if let Action::Advance(at) | Action::Crash(at) | Action::GoStale(at) = action {
            self.act_as(at);
        }
        match action {
            Action::Issue(source) => self.issue(source),
            Action::Start(job) => self.start(job),
            Action::Retire(job) => {
                self.world.jobs[job].flags.set(Flags::RETIRED, true);
                Ok(())
            }
            Action::Advance(_) => self.advance(),
            Action::Crash(_) => self.crash(),
            Action::GoStale(_) => self.go_stale(),
        }
    }

    fn advance(&mut self) -> Step {
        let me = &mut self.world.attempts[self.me];
        me.flags.set(Flags::FRESH, false);
        me.flags.set(Flags::CRASH_POINT, false);
        let (pc, task) = (me.pc(), me.flags.has(Flags::TASK));
        let instr = &self.handler().code[pc];
        match &instr.op {
            Op::Statement { body, .. } | Op::Commit { body } => return self.transact(*body),
            Op::Execute { prepare, call } => self.execute(prepare.as_ref(), call)?,
            Op::Launch { call, .. } if task => return self.run_task(call),
            Op::Launch { prepare, call } => self.launch(prepare.as_ref(), call)?,
            Op::Join { handles, race, winner } => self.join(handles, *race, *winner)?,
            Op::Return { .. } | Op::Complete | Op::Abandon => return self.terminate(&instr.op),
            Op::Match { .. } | Op::Branch { .. } => unreachable!("a decision is part of the step before it"),
        }
        self.go_to(instr.next)
    }

    fn act_as(&mut self, attempt: usize) {
        self.me = attempt;
        if let Some(log) = &mut self.log {
            log.actor = Some(attempt);
        }
    }

    pub fn handler_of(&self, attempt: usize) -> &'s Handler {
        &self.code.handlers[self.world.job_of(attempt).handler()]
    }

    pub fn handler(&self) -> &'s Handler {
        self.handler_of(self.me)
    }

    pub fn part(&self) -> &'s Part {
        &self.slice.parts[self.world.job_of(self.me).handler()]
    }

    pub fn clock(&self) -> Value {
        Value::number(self.world.clock)
    }

    fn fresh_uid(&mut self) -> u64 {
        self.world.named += u64::from(self.log.is_some());
        self.world.named
    }

    fn taking(&mut self, kind: StepKind) {
        if let Some(log) = &mut self.log {
            log.kind = Some(kind);
        }
    }

    fn emit(&mut self, event: Event) -> Step {
        if let Some(log) = &mut self.log {
            log.events.push(event);
        }
        self.observe(event)
    }

    /// Notes a declared fact that allows the step.
    pub fn rely(&mut self, fact: FactRef) {
        if let Some(log) = &mut self.log {
            log.declared.push(fact);
        }
    }

    /// Whether an unspecified fact may go the bad way in this search.
    pub fn may_assume(&mut self, fact: FactRef) -> bool {
        let allowed = self.slice.assumptions.allow(fact);
        if !allowed {
            self.coverage.add(Coverage::UNSPECIFIED);
        }
        allowed
    }

    /// The step goes on only if the fact goes the bad way.
    pub fn assume(&mut self, fact: FactRef) -> Step {
        if !self.may_assume(fact) {
            return blocked(Obstacle::Unspecified(fact));
        }
        if let Some(log) = &mut self.log {
            log.assumed.push(fact);
        }
        Ok(())
    }
}
