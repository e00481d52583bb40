//! One request, message or timer run, with the attempt that is working on it.

use crate::sketch::db::{Level, PlanId, Session};
use crate::sketch::python::{Exception, FunctionId, Machine, Pause, Request};
use crate::sketch::value::{HoldsSymbols, Value};

/// A handler or service with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Work {
    pub function: FunctionId,
    pub arguments: Vec<Value>,
}

/// It names no other actor, so equal actors are interchangeable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Actor {
    pub work: Work,
    pub standing: Standing,
    pub phase: Phase,
    /// The number of its `start`, if another comes `after=` it.
    pub start: Option<u32>,
    /// Under `order_by`, how many jobs with its key must finish first.
    pub ahead: Option<u32>,
    /// Attempts that have ended in an exception.
    pub failures: u32,
    pub has_failed_harmlessly: bool,
    /// It is queued again after an attempt, so a duplicate can come while it waits.
    pub is_retry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    /// It is retried as its handler declares.
    Original,
    Duplicate,
    /// A called request whose caller has crashed or timed out.
    Orphan,
    /// A call that timed out. It may still be carried out, but is not owed.
    Late {
        caller: FunctionId,
    },
    /// The scenario, or a timer in a round: while it can move, nothing else does.
    Alone,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// `due` is in milliseconds from now.
    Queued { after: Vec<u32>, due: i64 },
    /// Each attempt waits in a `call` for the one after it.
    Running(Vec<Attempt>),
    /// It is only remembered because a duplicate can still come.
    Over,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub work: Work,
    pub machine: Machine,
    pub next: Next,
    pub transaction: Option<Transaction>,
}

/// An attempt's next step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Next {
    Asked(Request),
    /// The statement waits for a lock.
    Resume(PlanId),
    /// The commit of a statement outside `transaction()`, which then gives this result.
    Autocommit(Value),
    /// In this many milliseconds.
    Wake(i64),
    /// The attempt after it must end first.
    Callee,
    End(Result<Value, Exception>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transaction {
    pub session: Session,
    pub level: Level,
    /// It is that of one statement outside `transaction()`.
    pub is_implicit: bool,
    /// Its first statement, which is still to come, must read the clock.
    pub wants_clock: bool,
    /// Each with its `wait`.
    pub outbox: Vec<(Work, i64)>,
    /// The length of `outbox` at each open savepoint.
    pub savepoints: Vec<usize>,
}

impl Actor {
    pub fn queued(work: Work, standing: Standing, due: i64) -> Self {
        Self {
            work,
            standing,
            phase: Phase::Queued { after: Vec::new(), due },
            start: None,
            ahead: None,
            failures: 0,
            has_failed_harmlessly: false,
            is_retry: false,
        }
    }

    pub fn attempts(&self) -> &[Attempt] {
        match &self.phase {
            Phase::Running(attempts) => attempts,
            _ => &[],
        }
    }

    pub fn attempts_mut(&mut self) -> &mut [Attempt] {
        match &mut self.phase {
            Phase::Running(attempts) => attempts,
            _ => &mut [],
        }
    }

    /// The attempt that takes its next step.
    pub(super) fn top(&mut self) -> &mut Attempt {
        self.attempts_mut().last_mut().expect("the actor is running")
    }

    pub fn is_due_later(&self) -> bool {
        matches!(self.phase, Phase::Queued { due: 1.., .. })
            || self.attempts().last().is_some_and(|attempt| matches!(attempt.next, Next::Wake(1..)))
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.attempts().iter().filter_map(Attempt::session)
    }
}

impl Attempt {
    pub fn session(&self) -> Option<&Session> {
        self.transaction.as_ref().map(|transaction| &transaction.session)
    }
}

impl Transaction {
    pub fn begin(level: Level, wants_clock: bool, is_implicit: bool) -> Self {
        let session = Session::begin(level);
        Self { session, level, is_implicit, wants_clock, outbox: Vec::new(), savepoints: Vec::new() }
    }
}

impl HoldsSymbols for Work {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.arguments.visit_symbols(visit);
    }
}

impl HoldsSymbols for Actor {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.work.visit_symbols(visit);
        for Attempt { work, machine, next, transaction } in self.attempts_mut() {
            work.visit_symbols(visit);
            machine.visit_symbols(visit);
            next.visit_symbols(visit);
            if let Some(Transaction { session, outbox, .. }) = transaction {
                session.visit_symbols(visit);
                outbox.iter_mut().for_each(|(work, _)| work.visit_symbols(visit));
            }
        }
    }
}

impl HoldsSymbols for Next {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        match self {
            Self::Asked(request) => {
                let mut pause = Pause::Asks(std::mem::replace(request, Request::Fresh));
                pause.visit_symbols(visit);
                if let Pause::Asks(visited) = pause {
                    *request = visited;
                }
            }
            Self::Autocommit(value) | Self::End(Ok(value)) => value.visit_symbols(visit),
            Self::End(Err(exception)) => exception.visit_symbols(visit),
            Self::Resume(_) | Self::Wake(_) | Self::Callee => {}
        }
    }
}
