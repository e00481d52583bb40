//! Transactions: keyed commits, isolation, statements and the commit.

use smallvec::SmallVec;

use super::rows::{Plan, Status};
use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::model::Isolation;
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::code::ir::{Body, CommitKey, Pc, RowAction, RowOp};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::record::{Change, Lock, LoggedOp, Operands, RowId, RowVersion, Wait, Write};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::{Flags, OpenTransaction};
use crate::finding::trace::{Ending, PremiseKind, StepKind};

impl Stepper<'_> {
    fn open(&mut self) -> &mut OpenTransaction {
        &mut self.world.attempts[self.me].transaction
    }

    pub(super) fn transact(&mut self, index: usize) -> Step {
        let (body, me) = (&self.handler().bodies[index], self.world.attempts[self.me]);
        if !me.flags.has(Flags::OPEN) {
            if self.part().keyed[index] && self.recover(index, body)? {
                return Ok(());
            }
            if self.begin(index, body)? {
                self.taking(StepKind::Transaction);
                for pc in body.first..body.commit {
                    if !self.run_statement(index, pc, true)? {
                        return Ok(());
                    }
                }
                return self.commit(index, body);
            }
        }
        if me.pc() == body.commit {
            self.taking(StepKind::Commit);
            return self.commit(index, body);
        }
        self.taking(StepKind::Statement);
        if self.run_statement(index, me.pc(), false)? { self.go_to(me.pc() + 1) } else { Ok(()) }
    }

    /// Takes the outputs and intents of an earlier commit with the same key, if there is one.
    fn recover(&mut self, index: usize, body: &Body) -> Step<bool> {
        let owner = Owner::Transaction(body.id);
        let fact =
            FactRef::new(PremiseKind::Deduplication, owner, self.code.model[body.id].deduplication.origin);
        let mut key = match &body.key {
            CommitKey::None => return Ok(false),
            CommitKey::By(key) => self.read_all(self.me, key),
            CommitKey::Payload => Row::from_slice(&self.trigger(self.me)),
        };
        key.push(Value::TRUE);
        let key = self.terms.tuple(&key);
        let record = self.world.get(Space::commits(body.id), key);
        let holds_key = |at: usize| {
            let other = &self.world.attempts[at];
            other.transaction.key == key
                && self.handler_of(at).body_at(other.pc()).is_some_and(|open| open.id == body.id)
        };
        let contended = (0..self.world.attempts.len()).any(holds_key);
        let unspecified = matches!(body.key, CommitKey::Payload);
        if record.is_none() && !contended || unspecified && self.goes_badly(fact, "runs its body again")? {
            self.open().key = key;
            return Ok(false);
        }
        if record.is_none() {
            return blocked(Obstacle::CommitKey(owner));
        }
        self.taking(StepKind::Recover);
        for (&register, &value) in body.exports.iter().zip(self.terms.parts(record)) {
            self.store(self.me, register, value);
        }
        self.emit(Event::Recovered { body: index })?;
        if self.part().watched[body.first] {
            self.leave_trace(self.me);
        }
        self.go_to(self.handler().code[body.commit].next).map(|()| true)
    }

    /// Opens the transaction, and says whether its whole body is one step.
    fn begin(&mut self, index: usize, body: &Body) -> Step<bool> {
        self.world.attempts[self.me].flags.set(Flags::OPEN, true);
        let isolation = self.code.model[body.id].isolation;
        Ok(match isolation.value {
            _ if self.part().hollow[index] => true,
            Isolation::Serializable => true,
            Isolation::ReadCommitted => false,
            Isolation::Snapshot => {
                self.open().seen = self.history_length(index);
                false
            }
            Isolation::Unspecified => {
                let fact =
                    FactRef::new(PremiseKind::Isolation, Owner::Transaction(body.id), isolation.origin);
                !self.goes_badly(fact, "runs with weak isolation")?
            }
        })
    }

    /// How many watched commits a statement of this body can see.
    fn history_length(&mut self, index: usize) -> Value {
        let goal = self.slice.goal;
        // The count matters only against commits that touch the statement's rows, which conflict with it anyway.
        Value::number(if self.part().logged[index] {
            audit::unrecorded(|| goal.history_length(self))
        } else {
            0
        })
    }

    /// False if the attempt has left the transaction.
    fn run_statement(&mut self, index: usize, pc: Pc, atomic: bool) -> Step<bool> {
        let body = &self.handler().bodies[index];
        let statement = &body.statements[pc - body.first];
        if let Some(op) = statement.rows.as_ref().filter(|op| self.slice.has_object(op.object)) {
            let (operands, view) = (self.operands(self.me, op)?, self.view(self.me));
            let plan = self.plan(view, op, operands)?;
            if !self.acquire(body, op, operands.pattern, &plan, atomic)? {
                return Ok(false);
            }
            if self.log.is_some() {
                let rows = self.terms.list(&plan.matched);
                self.emit(Event::Ran { pc, operands, rows })?;
            }
            if plan.status != Status::Done {
                return self.reject(index, op, plan.status).map(|()| false);
            }
            self.apply(index, pc, op, operands, &plan);
        }
        statement.prepares.iter().try_for_each(|prepare| self.prepare(prepare))?;
        Ok(true)
    }

    /// Waits for the statement's lock. False if the attempt is aborted instead.
    fn acquire(&mut self, body: &Body, op: &RowOp, pattern: Value, plan: &Plan, atomic: bool) -> Step<bool> {
        let blockers = audit::unrecorded(|| self.blockers(self.me, op, pattern, plan))?;
        if !blockers.is_empty() {
            let can_deadlock = !atomic && !self.open().locks.is_none();
            let Some(cycle) = (if can_deadlock { self.find_deadlock(&blockers)? } else { None }) else {
                return blocked(Obstacle::Lock(Owner::Transaction(body.id)));
            };
            audit::touch(Space::WAITS, Value::NONE, Mode::Write);
            self.emit(Event::Deadlocked { cycle, pattern })?;
            if !self.world.violated {
                self.taking(StepKind::Abort);
                // Their locks have made an attempt abort, which a crash would not undo.
                for &Wait { attempt: waiter, .. } in self.terms.records(cycle) {
                    self.leave_trace(waiter.index());
                }
                self.abort()?;
            }
            return Ok(false);
        }
        let replaced = self.view(self.me).before;
        for &RowVersion { id, row: old } in
            replaced.iter().filter(|old| op.locks() && old.id.object() == op.object)
        {
            let (new, written) =
                (audit::unrecorded(|| self.world.row(id)), plan.writes.iter().any(|write| write.id == id));
            if written || self.matches(op.object, old, pattern)? || self.matches(op.object, new, pattern)? {
                let isolation = self.code.model[body.id].isolation.origin;
                self.rely(FactRef::new(PremiseKind::Isolation, Owner::Transaction(body.id), isolation));
                return self.abort().map(|()| false);
            }
        }
        Ok(true)
    }

    fn reject(&mut self, index: usize, op: &RowOp, status: Status) -> Step {
        let body = &self.handler().bodies[index];
        let (owner, by_guard) = (Owner::Transaction(body.id), status == Status::Rejected);
        if !by_guard {
            let fact = FactRef::new(PremiseKind::DuplicateInsert, owner, self.code.model[body.id].origin);
            if !matches!(op.action, RowAction::Insert) || !self.may_assume(fact) {
                return blocked(Obstacle::DuplicateInsert(owner));
            }
            self.assume(fact)?;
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

    fn close(&mut self) {
        *self.open() = OpenTransaction::default();
        self.world.attempts[self.me].flags.set(Flags::OPEN, false);
    }

    fn apply(&mut self, index: usize, pc: Pc, op: &RowOp, operands: Operands, plan: &Plan) {
        let mut open = *self.open();
        if let RowAction::Read { register, .. } = op.action {
            self.store(self.me, register, plan.observed);
        }
        if op.locks() && !op.held {
            plan.matched
                .iter()
                .for_each(|row| audit::touch(Space::locks(op.object), row.identity, Mode::Write));
            // A new row need not match the rest of an upsert's selector, and is held all the same.
            let creates =
                matches!(op.action, RowAction::Upsert) && plan.matched.is_empty() && !plan.writes.is_empty();
            let pattern =
                if creates { self.identity_pattern(op.object, operands.pattern) } else { operands.pattern };
            let lock = |pattern| Lock {
                object: Value::number(op.object.index()),
                pattern,
                exclusive: Value::bool(op.exclusive()),
                clock: self.clock(),
            };
            let moved = plan.writes.iter().filter(|write| {
                plan.matched.iter().any(|row| row.identity != write.id.identity) && write.bump.is_none()
            });
            let locks: SmallVec<[_; 2]> = moved.map(|write| write.row).chain([pattern]).map(lock).collect();
            open.locks = locks.into_iter().fold(open.locks, |held, lock| self.terms.include(held, lock));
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
                wrote: Value::bool(!plan.writes.is_empty()),
                seen: if open.seen.is_none() { self.history_length(index) } else { open.seen },
                clock: self.clock(),
            };
            open.log = self.terms.push(open.log, logged);
        }
        *self.open() = open;
    }

    fn commit(&mut self, index: usize, body: &Body) -> Step {
        let open = *self.open();
        let mut changes: SmallVec<[Change; 4]> = SmallVec::new();
        for &write in self.terms.records::<Write>(open.writes) {
            let (old, Write { id, row: new, slots, .. }) = (self.world.row(write.id), self.settle(write));
            self.world.set(Space::rows(id.object()), id.identity, new);
            self.hide_from_snapshots(id, old);
            changes.push(Change { id, old, new, slots });
            if !self.part().markable.is_empty() && new != Value::ABSENT {
                let fields = self.terms.parts(new);
                let stored = self.terms.parts(slots).iter().map(|slot| fields[slot.index()]);
                stored.filter(|value| value.is_opaque()).for_each(|value| self.mark(value, body.id));
            }
        }
        let mut visible = !changes.is_empty() || self.part().watched[body.commit];
        if !open.key.is_none() && self.world.get(Space::commits(body.id), open.key).is_none() {
            let kept = body.exports.iter().map(|&register| self.register(self.me, register));
            let kept: Row = kept.chain([Value::TRUE]).collect();
            let record = self.terms.tuple(&kept);
            self.world.set(Space::commits(body.id), open.key, record);
            visible = true;
        }
        // A monitor must see the same events whether or not a log is kept.
        if self.part().watched[body.commit] {
            let changes = self.terms.list(&changes);
            self.emit(Event::Committed { body: index, changes })?;
        } else if let Some(log) = &mut self.log {
            log.events.push(Event::Committed { body: index, changes: self.terms.list(&changes) });
        }
        for call in body.sends() {
            visible |= self.send(body.commit, call, None)?;
        }
        if visible {
            self.leave_trace(self.me);
        }
        self.close();
        self.go_to(self.handler().code[body.commit].next)
    }

    /// Keeps the old row for each open snapshot that could look at it.
    fn hide_from_snapshots(&mut self, id: RowId, row: Value) {
        let me = self.me;
        for other in (0..self.world.attempts.len()).filter(|&other| other != me) {
            let (open, pc) = (self.world.attempts[other].transaction, self.world.attempts[other].pc());
            let looks = |body: &Body| body.row_ops().any(|op| op.object == id.object());
            if !open.seen.is_none()
                && self.handler_of(other).body_at(pc).is_some_and(looks)
                && self.terms.records::<RowVersion>(open.before).iter().all(|known| known.id != id)
            {
                self.world.attempts[other].transaction.before =
                    self.terms.include(open.before, RowVersion { id, row });
            }
        }
    }
}
