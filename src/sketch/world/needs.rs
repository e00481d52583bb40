//! Which parts of the world an action can read or change. The search caches the action by just those.

use super::action::Action;
use super::actor::{Actor, Attempt, Next, Phase, Standing};
use crate::sketch::compile::{Sketch, dead_letter, order_by};
use crate::sketch::db::{self, Level, PlanId, Tables};
use crate::sketch::python::{FunctionId, Request, Role};

/// Bits of interest above those of the tables.
const COMES_AFTER: u128 = 1 << 64;
const IS_IN_LINE: u128 = 1 << 65;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub storage: bool,
    /// It needs only these tables of the storage, and changes none.
    pub tables: Option<Tables>,
    pub cache: bool,
    pub records: bool,
    /// It can meet the actors whose interest has one of these bits.
    pub others: u128,
    /// It matters when it happens, though it uses no part: it starts a wait, or might time out.
    pub timing: bool,
}

impl Needs {
    pub fn of(sketch: &Sketch, actor: &Actor, action: Action) -> Self {
        let mut needs = Self::default();
        match (action, actor.attempts().last()) {
            (Action::Step, None) => {
                if let (Standing::Late { .. }, Phase::Queued { .. }) = (actor.standing, &actor.phase) {
                    needs.call(sketch, actor.work.function);
                }
            }
            (Action::Step | Action::FailAsVictim, Some(attempt)) => needs.step(sketch, actor, attempt),
            (Action::Crash { depth }, Some(_)) => {
                needs.session(sketch, &actor.attempts()[usize::from(depth)], None);
                needs.finish(actor, depth == 0);
            }
            _ => {}
        }
        needs
    }

    /// It commutes with every step of every other actor, and no property can see it.
    pub fn is_local(self) -> bool {
        self == Self::default()
    }

    fn step(&mut self, sketch: &Sketch, actor: &Actor, attempt: &Attempt) {
        match &attempt.next {
            Next::Asked(Request::Sql { statement, replica, .. }) => {
                self.storage = true;
                let plan = sketch.schema.statement(*statement);
                let is_serializable =
                    attempt.transaction.as_ref().is_some_and(|open| open.level == Level::Serializable);
                self.tables =
                    (!replica && !plan.uses_sequence && !is_serializable).then_some(plan.reads | plan.writes);
                if attempt.transaction.is_none() && !plan.is_plain_read {
                    let implicit = db::Session::begin(Level::ReadCommitted);
                    self.others |= u128::from(db::touched(&sketch.schema, &implicit, Some(*statement)));
                } else if !replica {
                    self.session(sketch, attempt, Some(*statement));
                }
            }
            Next::Resume(_) | Next::Autocommit(_) | Next::Asked(Request::Leave { .. }) => {
                self.storage = matches!(attempt.next, Next::Resume(_));
                self.session(sketch, attempt, None);
                for (work, wait) in attempt.transaction.iter().flat_map(|open| &open.outbox) {
                    self.send(sketch, work.function, *wait);
                }
            }
            Next::Asked(Request::Send { job, wait, .. }) => self.send(sketch, *job, *wait),
            Next::Asked(
                Request::Service { service: function, .. } | Request::Call { request: function, .. },
            ) => {
                self.call(sketch, *function);
            }
            Next::Asked(Request::Cache(_) | Request::BeginAtomic) => self.cache = true,
            Next::Asked(_) => self.timing = true,
            Next::Wake(_) | Next::Callee => {}
            Next::End(result) => {
                let (handler, is_first) =
                    (sketch.function(attempt.work.function), actor.attempts().len() == 1);
                self.records = result.is_ok() && handler.calls_are_read;
                self.finish(actor, is_first);
                if is_first && result.is_ok() && actor.start.is_some() {
                    self.others |= COMES_AFTER;
                }
                if is_first && result.is_err() {
                    self.timing = matches!(
                        handler.role,
                        Role::Request { backoff: 1.., .. } | Role::Job { backoff: 1.., .. }
                    );
                    dead_letter(handler).into_iter().for_each(|job| self.send(sketch, job, 0));
                }
            }
        }
    }

    fn session(&mut self, sketch: &Sketch, attempt: &Attempt, plan: Option<PlanId>) {
        let Some(session) = attempt.session() else { return };
        let touched = db::touched(&sketch.schema, session, plan);
        self.others |= u128::from(touched);
        self.storage |= touched | session.interest() != 0;
    }

    fn send(&mut self, sketch: &Sketch, job: FunctionId, wait: i64) {
        self.timing |= wait > 0;
        if order_by(sketch.function(job)).is_some() {
            self.others |= IS_IN_LINE;
        }
    }

    fn call(&mut self, sketch: &Sketch, function: FunctionId) {
        self.timing = true;
        let called = sketch.function(function);
        if let Role::Service { key } = called.role {
            self.records = key.is_some() || called.calls_are_read || !called.reach.calls_read.is_empty();
            called.reach.targets.iter().for_each(|&job| self.send(sketch, job, 0));
        }
    }

    fn finish(&mut self, actor: &Actor, is_first: bool) {
        if is_first && actor.ahead.is_some() {
            self.others |= IS_IN_LINE;
        }
    }
}

/// The bits by which other actors' actions can meet this one.
pub(super) fn interest(actor: &Actor) -> u128 {
    let follows = matches!(&actor.phase, Phase::Queued { after, .. } if !after.is_empty());
    let tables = actor.sessions().fold(0, |tables, session| tables | session.interest());
    u128::from(tables)
        | if follows { COMES_AFTER } else { 0 }
        | if actor.ahead.is_some() { IS_IN_LINE } else { 0 }
}
