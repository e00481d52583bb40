//! Transactions: keyed commits, isolation and the commit.

use smallvec::SmallVec;

use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::model::{Isolation, TransactionId};
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::code::ir::{Body, CommitKey};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::record::{Change, RowId, RowVersion, Write};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::{Flags, OpenTransaction};
use crate::finding::trace::{PremiseKind, StepKind};

/// How one execution of a transaction runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    OneStep,
    ReadCommitted,
    Snapshot,
}

impl Stepper<'_> {
    pub(super) fn open(&mut self) -> &mut OpenTransaction {
        &mut self.world.attempts[self.me].transaction
    }

    pub(super) fn transact(&mut self, index: usize) -> Step {
        let (body, me) = (&self.handler().bodies[index], self.world.attempts[self.me]);
        let mut begun = None;
        if !me.flags.has(Flags::OPEN) {
            if self.part().keyed[index] && self.recover(index, body)? {
                return Ok(());
            }
            begun = Some(self.begin(index, body)?);
        }
        let joined = self.handler().row_op_at(me.pc()).is_some_and(|op| op.joins_next);
        let (kind, end) = match begun {
            Some(Level::OneStep) => (StepKind::Transaction, body.commit),
            _ if me.pc() == body.commit => (StepKind::Commit, body.commit),
            _ => (StepKind::Statement, me.pc() + 1 + usize::from(joined)),
        };
        self.taking(kind);
        for pc in me.pc()..end {
            if !self.run_statement(index, pc, begun == Some(Level::Snapshot))? {
                return Ok(());
            }
        }
        if kind == StepKind::Statement { self.go_to(end) } else { self.commit(index, body) }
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

    pub(super) fn isolation_of(&self, id: TransactionId) -> FactRef {
        FactRef::new(PremiseKind::Isolation, Owner::Transaction(id), self.code.model[id].isolation.origin)
    }

    fn begin(&mut self, index: usize, body: &Body) -> Step<Level> {
        let level = match body.isolation {
            _ if self.part().hollow[index] => Level::OneStep,
            Isolation::ReadCommitted => Level::ReadCommitted,
            Isolation::Snapshot => Level::Snapshot,
            Isolation::Unspecified
                if self.goes_badly(self.isolation_of(body.id), "runs with weak isolation")? =>
            {
                Level::ReadCommitted
            }
            Isolation::Serializable | Isolation::Unspecified => self.begin_serializable(body)?,
        };
        self.world.attempts[self.me].flags.set(Flags::OPEN, true);
        if level == Level::Snapshot {
            self.open().seen = self.history_length(index);
        }
        Ok(level)
    }

    /// It waits for the open serializable transactions with which it shares an object. It holds nothing yet,
    /// so this wait is never part of a deadlock.
    fn begin_serializable(&mut self, body: &Body) -> Step<Level> {
        for other in
            (0..self.world.attempts.len()).filter(|&at| self.world.attempts[at].flags.has(Flags::SERIAL))
        {
            let open = self.handler_of(other).body_at(self.world.attempts[other].pc());
            let mut theirs = open.into_iter().flat_map(Body::row_ops);
            if let Some(shared) = theirs.find(|theirs| body.row_ops().any(|op| op.object == theirs.object)) {
                audit::touch(Space::turns(shared.object), Value::NONE, Mode::Read);
                return blocked(Obstacle::Serializable(Owner::Transaction(body.id)));
            }
        }
        if body.exposed_by.is_none() && !self.meets_weak_unknown(body)? {
            return Ok(Level::OneStep);
        }
        self.world.attempts[self.me].flags.set(Flags::SERIAL, true);
        Ok(Level::Snapshot)
    }

    /// Whether a transaction of unspecified isolation is taken to be a weak one beside this.
    fn meets_weak_unknown(&mut self, body: &Body) -> Step<bool> {
        for &other in &body.exposed_if_weak {
            let fact = self.isolation_of(other);
            if self.may_assume(fact) {
                let weak =
                    self.flip(|me| format!("{} runs beside weaker isolation", me.code.model[body.id].name))?;
                return if weak { self.assume(fact).map(|()| true) } else { Ok(false) };
            }
        }
        Ok(false)
    }

    /// How many watched commits a statement of this body can see.
    pub(super) fn history_length(&mut self, index: usize) -> Value {
        let goal = self.slice.goal;
        // The count matters only against commits that touch the statement's rows, which conflict with it anyway.
        Value::number(if self.part().logged[index] {
            audit::unrecorded(|| goal.history_length(self))
        } else {
            0
        })
    }

    pub(super) fn close(&mut self) {
        *self.open() = OpenTransaction::default();
        self.world.attempts[self.me].flags.set(Flags::OPEN, false);
        self.world.attempts[self.me].flags.set(Flags::SERIAL, false);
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
