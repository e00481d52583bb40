//! One statement of an open transaction: what it finds, what it waits for, and how it can fail.

use smallvec::SmallVec;

use super::locks::Blockers;
use super::rows::{Plan, Status, View};
use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::code::ir::{Body, Pc, RowAction, RowOp};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::record::{LoggedOp, Miss, Operands, RowId, Wait};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::Value;
use crate::finding::trace::{Ending, PremiseKind, StepKind};

/// What a statement would do if it ran now.
pub struct Prospect {
    operands: Operands,
    pub plan: Plan,
    /// The earlier "not found" that it keeps to.
    missed: Option<Miss>,
}

impl<'s> Stepper<'s> {
    fn view(&mut self, attempt: usize) -> View<'s> {
        let open = self.world.attempts[attempt].transaction;
        View {
            writes: self.terms.records(open.writes),
            before: self.terms.records(open.before),
            is_snapshot: true,
        }
    }

    pub(super) fn prospect(&mut self, attempt: usize, op: &RowOp) -> Step<Prospect> {
        let (operands, view) = (self.operands(attempt, op)?, self.view(attempt));
        let missed = self.earlier_miss(attempt, op, operands.pattern);
        let pattern = if missed.is_some() { Value::ABSENT } else { operands.pattern };
        let view = if op.insert.is_some() { view.latest() } else { view };
        Ok(Prospect { operands, plan: self.plan(view, op, Operands { pattern, ..operands })?, missed })
    }

    /// Code stops at "not found", so a row stays missing to a transaction until that writes it.
    fn earlier_miss(&mut self, attempt: usize, op: &RowOp, pattern: Value) -> Option<Miss> {
        let misses = self.terms.records::<Miss>(self.world.attempts[attempt].transaction.misses);
        if misses.is_empty() || op.insert.is_some() {
            return None;
        }
        let id = RowId::new(op.object, self.identity_of(op.object, pattern)?);
        if self.view(attempt).latest().get(id).is_some() {
            return None;
        }
        let asked = self.terms.parts(pattern);
        misses.iter().copied().find(|miss| {
            let mut fields = self.terms.parts(miss.pattern).iter().zip(asked);
            miss.id == id && fields.all(|(then, now)| then.is_none() || then == now)
        })
    }

    /// False if the statement did not run to its end: the attempt waits, or has left the transaction.
    pub(super) fn run_statement(&mut self, index: usize, pc: Pc, takes_snapshot: bool) -> Step<bool> {
        let body = &self.handler().bodies[index];
        let statement = &body.statements[pc - body.first];
        if let Some(op) = statement.rows.as_ref().filter(|op| self.slice.has_object(op.object)) {
            let prospect = self.prospect(self.me, op)?;
            let Prospect { operands, plan, .. } = &prospect;
            let blockers = self.blockers(self.me, op, plan);
            // An upsert looks at the newest row, and so waits first. The others fail on the one that they see.
            if (blockers.is_empty() || op.insert.is_none()) && self.meets_newer_row(op, plan) {
                self.rely(self.isolation_of(body.id));
                return self.abort().map(|()| false);
            }
            if !blockers.is_empty() {
                return self.wait(body, &blockers, takes_snapshot).map(|()| false);
            }
            if op.stops_at_miss && plan.matched.is_empty() && operands.pattern != Value::ABSENT {
                let origin = self.code.model[body.id].statements[pc - body.first].origin;
                self.assume(FactRef::new(PremiseKind::MissingRow, Owner::Transaction(body.id), origin))?;
            }
            if self.log.is_some() || self.slice.touches.statements {
                let rows = self.terms.list(&plan.matched);
                self.emit(Event::Ran { pc, operands: *operands, rows })?;
            }
            if plan.status != Status::Done {
                return self.reject(index, op, plan.status).map(|()| false);
            }
            self.apply(index, pc, op, &prospect);
        }
        statement.prepares.iter().try_for_each(|prepare| self.prepare(prepare))?;
        Ok(true)
    }

    /// Whether the statement would lock a row that another has committed since its snapshot.
    fn meets_newer_row(&mut self, op: &RowOp, plan: &Plan) -> bool {
        let view = self.view(self.me);
        let is_newer = |id| view.latest().get(id).is_none() && view.get(id).is_some();
        op.locks()
            && !matches!(op.action, RowAction::Insert)
            && plan.status != Status::Rejected
            && plan.matched.iter().any(|row| is_newer(RowId::new(op.object, row.identity)))
    }

    /// A wait is a step only if it takes a snapshot, closes a deadlock, or is asked for by a trace.
    fn wait(&mut self, body: &Body, blockers: &Blockers, takes_snapshot: bool) -> Step {
        if takes_snapshot || self.shows_wait {
            self.taking(StepKind::Wait);
            // The lock has made a snapshot stale, which a crash of its holder would not undo.
            blockers.iter().for_each(|wait| self.leave_trace(wait.attempt.index()));
            return self.emit(Event::Waited { on: blockers[0], takes_snapshot });
        }
        let can_deadlock = !self.open().locks.is_none() && self.world.attempts[self.me].pc() != body.first;
        let Some(cycle) = (if can_deadlock { self.find_deadlock(blockers)? } else { None }) else {
            return blocked(Obstacle::Lock(Owner::Transaction(body.id)));
        };
        audit::touch(Space::WAITS, Value::NONE, Mode::Write);
        self.emit(Event::Deadlocked { cycle })?;
        if self.world.violated {
            return Ok(());
        }
        self.taking(StepKind::Abort);
        // Their locks have made an attempt abort, which a crash would not undo.
        self.terms.records::<Wait>(cycle).iter().for_each(|wait| self.leave_trace(wait.attempt.index()));
        self.abort()
    }

    fn reject(&mut self, index: usize, op: &RowOp, status: Status) -> Step {
        let body = &self.handler().bodies[index];
        let (owner, by_guard) = (Owner::Transaction(body.id), status == Status::Rejected);
        if !by_guard && !op.collides {
            return blocked(Obstacle::DuplicateInsert(owner));
        }
        // Values that are unspecified may hold a generated id, which does not collide.
        if let Some(values) =
            op.insert.as_ref().or(op.assign.as_ref()).filter(|it| !by_guard && it.roots.is_none())
        {
            self.assume(FactRef::new(PremiseKind::DuplicateInsert, owner, values.fact.origin))?;
        }
        let arm = body.rejected.filter(|_| by_guard);
        self.emit(Event::Rejected { body: index, by_guard, refused: arm.is_none() })?;
        if self.part().watched[body.commit] {
            self.leave_trace(self.me);
        }
        self.close();
        match arm {
            Some(arm) => self.go_to(arm),
            None => self.end(self.me, Ending::Refused),
        }
    }

    fn apply(&mut self, index: usize, pc: Pc, op: &RowOp, prospect: &Prospect) {
        let Prospect { operands, ref plan, missed } = *prospect;
        if let RowAction::Read { register, .. } = op.action {
            self.store(self.me, register, plan.observed);
        }
        self.take_locks(op, plan);
        let mut open = *self.open();
        let seen = match missed {
            Some(miss) => miss.seen,
            None if open.seen.is_none() => self.history_length(index),
            None => open.seen,
        };
        if op.remembers_miss
            && plan.matched.is_empty()
            && missed.is_none()
            && let Some(identity) = self.identity_of(op.object, operands.pattern)
        {
            let miss = Miss { id: RowId::new(op.object, identity), pattern: operands.pattern, seen };
            open.misses = self.terms.include(open.misses, miss);
        }
        if !plan.writes.is_empty() {
            let mut writes = SmallVec::from_slice(self.terms.records(open.writes));
            self.merge_writes(&mut writes, plan);
            open.writes = self.terms.list(&writes);
        }
        if self.part().logged[index] {
            let logged = LoggedOp {
                pc: Value::number(pc),
                operands,
                observed: plan.observed,
                matched: Value::bool(!plan.matched.is_empty()),
                wrote: self
                    .terms
                    .list(&plan.writes.iter().map(|write| write.id).collect::<SmallVec<[_; 2]>>()),
                seen,
                clock: self.clock(),
            };
            open.log = self.terms.push(open.log, logged);
        }
        *self.open() = open;
    }
}
