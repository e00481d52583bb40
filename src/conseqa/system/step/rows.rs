//! What a statement does to the rows that it sees. Serial replays use the same rules.

use itertools::Itertools;
use smallvec::SmallVec;

use super::{Coverage, Halt, MAX_OUTCOMES, Step, Stepper};
use crate::conseqa::model::{CursorRule, ObjectId};
use crate::conseqa::system::audit;
use crate::conseqa::system::code::ir::{Guard, RowAction, RowOp};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::record::{Matched, Operands, RowId, RowVersion, Write};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Kind, Row, Value};

/// Rows that stand in for the committed ones. The first record of a row counts.
#[derive(Clone, Copy)]
pub struct View<'v> {
    pub writes: &'v [Write],
    pub before: &'v [RowVersion],
    /// `before` holds old rows, and not those of a serial run.
    pub is_snapshot: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done,
    Rejected,
    /// The identity is taken, or is no identity.
    Duplicate,
}

pub struct Plan {
    pub status: Status,
    pub matched: SmallVec<[Matched; 2]>,
    pub writes: SmallVec<[Write; 2]>,
    /// What a read gives.
    pub observed: Value,
}

impl View<'_> {
    /// What a statement that creates a row meets, whatever its snapshot holds.
    pub fn latest(self) -> Self {
        Self { before: if self.is_snapshot { &[] } else { self.before }, ..self }
    }

    pub fn get(&self, id: RowId) -> Option<Value> {
        let written = self.writes.iter().find(|write| write.id == id).map(|write| write.row);
        written.or_else(|| self.before.iter().find(|old| old.id == id).map(|old| old.row))
    }
}

impl Stepper<'_> {
    pub(super) fn operands(&mut self, attempt: usize, op: &RowOp) -> Step<Operands> {
        let table = self.code.table(op.object);
        let inserted = op.insert.as_ref().map_or(Ok(Value::NONE), |values| self.derive(attempt, values))?;
        let mut pattern = Row::from_elem(Value::NONE, table.starts.len());
        let mut satisfiable = true;
        for &(slot, leaf) in &op.selector {
            let value = self.read(attempt, leaf);
            satisfiable &= value != Value::ABSENT
                && (pattern[slot].is_none() || self.stored_equal(pattern[slot], value)?);
            pattern[slot] = value;
        }
        if matches!(op.action, RowAction::Insert) {
            let row = self.terms.parts(inserted);
            table.identity.iter().for_each(|&slot| pattern[slot] = row[slot]);
        }
        let expected: Row = op.compare.iter().map(|&(_, leaf)| self.read(attempt, leaf)).collect();
        Ok(Operands {
            pattern: if satisfiable { self.terms.tuple(&pattern) } else { Value::ABSENT },
            expected: self.terms.tuple(&expected),
            assigned: op.assign.as_ref().map_or(Ok(Value::NONE), |values| self.derive(attempt, values))?,
            inserted,
        })
    }

    /// `None` if the pattern leaves part of it open.
    pub fn identity_of(&mut self, object: ObjectId, pattern: Value) -> Option<Value> {
        let fields = self.terms.parts(pattern);
        let part = |&slot: &usize| fields.get(slot).copied().filter(|value| !value.is_none());
        let identity = self.code.table(object).identity.iter().map(part).collect::<Option<Row>>()?;
        Some(self.terms.tuple(&identity))
    }

    pub fn matches(&mut self, object: ObjectId, row: Value, pattern: Value) -> Step<bool> {
        if !row.is_compound() || pattern == Value::ABSENT {
            return Ok(false);
        }
        let (row, pattern) = (self.terms.parts(row), self.terms.parts(pattern));
        let identity = &self.code.table(object).identity;
        if identity.iter().any(|&slot| !pattern[slot].is_none() && pattern[slot] != row[slot]) {
            return Ok(false);
        }
        let mut open = (0..row.len()).filter(|slot| !pattern[*slot].is_none() && !identity.contains(slot));
        open.try_fold(true, |all, slot| Ok(all && self.stored_equal(row[slot], pattern[slot])?))
    }

    /// The committed row, which is chosen when it is first touched.
    pub(super) fn committed(&mut self, object: ObjectId, identity: Value, inserting: bool) -> Step<Value> {
        let known = self.world.get(Space::rows(object), identity);
        if !known.is_none() {
            return Ok(known);
        }
        let table = self.code.table(object);
        let question =
            |me: &mut Self| format!("a row of {} is there from the start", me.code.model[object].name);
        let mut row = Value::ABSENT;
        if !table.created || !inserting && self.flip(question)? {
            row = self.initial_row(object, identity);
            // A row that an earlier scan would have found cannot turn up later.
            let scans =
                if table.scanned { self.world.get(Space::scans(object), Value::NONE) } else { Value::NONE };
            for &pattern in self.terms.records(scans) {
                if self.matches(object, row, pattern)? {
                    return self.take_for_scanned(object, identity, pattern);
                }
            }
        }
        self.world.set(Space::rows(object), identity, row);
        if let Some(log) = self.log.as_mut().filter(|_| row != Value::ABSENT) {
            log.events.push(Event::Found(RowVersion { id: RowId::new(object, identity), row }));
        }
        Ok(row)
    }

    /// A row that must exist is one that the scan found, so an opaque part of its identity is a key.
    fn take_for_scanned(&mut self, object: ObjectId, identity: Value, pattern: Value) -> Step<Value> {
        let (table, pattern) = (self.code.table(object), self.terms.parts(pattern));
        let mut parts = table.identity.iter().zip(self.terms.parts(identity));
        let open = parts.find(|&(&slot, part)| !table.created && pattern[slot].is_none() && part.is_opaque());
        let (&slot, &part) = open.ok_or(Halt::Inconsistent)?;
        let keys = self.keys_of(object, slot);
        self.decide_among(part, keys.len(), |at| keys[at])
    }

    fn keys_of(&self, object: ObjectId, slot: usize) -> Vec<Value> {
        let domain = self.domain(&self.code.row_layout(object)[slot], usize::MAX);
        domain.into_iter().filter(|&value| value != Value::ABSENT).collect()
    }

    fn initial_row(&mut self, object: ObjectId, identity: Value) -> Value {
        let table = self.code.table(object);
        let parts = self.terms.parts(identity);
        let field =
            |slot: usize| match (table.identity.iter().position(|&part| part == slot), table.starts[slot]) {
                (Some(part), _) => parts[part],
                _ if !self.slice.is_live(table.vars + slot) => Value::DEAD,
                (None, Some(start)) => start,
                (None, None) => self.opaque(Kind::Initial, &[table.heads[slot], identity]),
            };
        let row: Row = (0..table.starts.len()).map(field).collect();
        self.terms.tuple(&row)
    }

    fn seen(&mut self, view: View<'_>, object: ObjectId, identity: Value, inserting: bool) -> Step<Value> {
        view.get(RowId::new(object, identity)).map_or_else(|| self.committed(object, identity, inserting), Ok)
    }

    /// The rows that the key sorts can form, and all that are known.
    fn scan(&mut self, view: View<'_>, object: ObjectId, pattern: Value) -> Step<Row> {
        let fields = self.terms.parts(pattern);
        let choices = |&slot: &usize| match fields[slot] {
            Value::NONE => self.keys_of(object, slot),
            value => vec![value],
        };
        let choices: Vec<Vec<Value>> = self.code.table(object).identity.iter().map(choices).collect();
        if choices.iter().map(Vec::len).fold(1, usize::saturating_mul) > MAX_OUTCOMES.isqrt() {
            self.coverage.add(Coverage::TOO_WIDE);
            return Err(Halt::Inconsistent);
        }
        for parts in choices.into_iter().multi_cartesian_product() {
            let identity = self.terms.tuple(&parts);
            self.committed(object, identity, false)?;
        }
        let scans = self.terms.include(self.world.get(Space::scans(object), Value::NONE), pattern);
        self.world.set(Space::scans(object), Value::NONE, scans);
        let known = self.world.entries(Space::rows(object)).iter().map(|entry| entry.key);
        let written =
            view.writes.iter().filter(|write| write.id.object() == object).map(|write| write.id.identity);
        let slots = &self.code.table(object).identity;
        let fits = |&identity: &Value| {
            let mut parts = slots.iter().zip(self.terms.parts(identity));
            parts.all(|(&slot, &part)| fields[slot].is_none() || fields[slot] == part)
        };
        Ok(known.chain(written).filter(fits).sorted().dedup().collect())
    }

    pub fn plan(&mut self, view: View<'_>, op: &RowOp, operands: Operands) -> Step<Plan> {
        let mut plan = Plan {
            status: Status::Done,
            matched: SmallVec::new(),
            writes: SmallVec::new(),
            observed: Value::NONE,
        };
        let pinned = self.identity_of(op.object, operands.pattern);
        let candidates = match pinned {
            _ if operands.pattern == Value::ABSENT => Row::new(),
            Some(identity) => Row::from_slice(&[identity]),
            None => self.scan(view, op.object, operands.pattern)?,
        };
        let mut taken = false;
        for identity in candidates {
            let row = self.seen(view, op.object, identity, matches!(op.action, RowAction::Insert))?;
            taken |= row != Value::ABSENT;
            if self.matches(op.object, row, operands.pattern)? {
                plan.matched.push(Matched { identity, row });
            }
        }
        if !self.guard_passes(op, operands, &plan.matched)? {
            plan.status = Status::Rejected;
            return Ok(plan);
        }
        match (&op.action, pinned) {
            (RowAction::Read { slots, .. }, _) => {
                plan.observed = self.observe_rows(op.object, slots, &plan.matched)
            }
            (RowAction::Lock { .. }, _) => {}
            (RowAction::Insert | RowAction::Upsert, Some(identity)) if !taken => {
                let row = self.masked(op.object, operands.inserted);
                plan.writes.push(self.whole_write(op.object, identity, row));
            }
            (RowAction::Insert, _) => plan.status = Status::Duplicate,
            (RowAction::Upsert, _) if plan.matched.is_empty() => plan.status = Status::Duplicate,
            (RowAction::Delete, _) => {
                for &Matched { identity, .. } in &plan.matched {
                    plan.writes.push(self.whole_write(op.object, identity, Value::ABSENT));
                }
            }
            (RowAction::Update | RowAction::Upsert, _) => {
                self.update(view, op, operands.assigned, &mut plan)?
            }
        }
        Ok(plan)
    }

    fn guard_passes(&mut self, op: &RowOp, operands: Operands, matched: &[Matched]) -> Step<bool> {
        let Some(guard) = &op.guard else { return Ok(true) };
        let (expected, assigned) = (self.terms.parts(operands.expected), self.terms.parts(operands.assigned));
        for &Matched { row, .. } in matched {
            let row = self.terms.parts(row);
            let mut compared = op.compare.iter().zip(expected);
            let equal = compared.try_fold(true, |all, (&(slot, _), &wanted)| {
                Ok(all && self.stored_equal(row[slot], wanted)?)
            })?;
            let passes = match *guard {
                _ if !equal => false,
                Guard::Exists => true,
                Guard::State { slot, ref from } => from
                    .iter()
                    .try_fold(false, |any, &state| Ok(any || self.stored_equal(row[slot], state)?))?,
                Guard::Cursor { slot, .. } | Guard::Fence { slot } => self
                    .rank(row[slot])?
                    .zip(self.rank(assigned[0])?)
                    .is_some_and(|(stored, incoming)| match guard {
                        Guard::Cursor { rule: CursorRule::Successor, .. } => incoming == stored + 1,
                        Guard::Cursor { .. } => incoming > stored,
                        _ => incoming >= stored,
                    }),
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(!matched.is_empty())
    }

    fn observe_rows(&mut self, object: ObjectId, slots: &[(usize, usize)], matched: &[Matched]) -> Value {
        let mut observed = Row::from_elem(Value::DEAD, self.code.table(object).starts.len());
        for &(slot, _) in slots.iter().filter(|(_, var)| self.slice.is_live(*var)) {
            let values: Row = matched
                .iter()
                .map(|&Matched { row, .. }| audit::live(self.terms.parts(row)[slot]))
                .sorted()
                .collect();
            observed[slot] = match values[..] {
                [] => Value::ABSENT,
                [only] => only,
                _ => self.opaque(Kind::Several, &values),
            };
        }
        self.terms.tuple(&observed)
    }

    /// A row without the values that nothing reads.
    fn masked(&mut self, object: ObjectId, row: Value) -> Value {
        let first = self.code.table(object).vars;
        let keep = |(slot, &value): (usize, &Value)| {
            if self.slice.is_live(first + slot) { value } else { Value::DEAD }
        };
        let row: Row = self.terms.parts(row).iter().enumerate().map(keep).collect();
        self.terms.tuple(&row)
    }

    fn whole_write(&mut self, object: ObjectId, identity: Value, row: Value) -> Write {
        let slots: Row = (0..self.code.table(object).starts.len()).map(Value::number).collect();
        Write { id: RowId::new(object, identity), row, slots: self.terms.tuple(&slots), bump: Value::NONE }
    }

    fn update(&mut self, view: View<'_>, op: &RowOp, assigned: Value, plan: &mut Plan) -> Step {
        let table = self.code.table(op.object);
        let slots: Row = op.assigned().map(|field| Value::number(field.slot)).sorted().collect();
        let slots = self.terms.tuple(&slots);
        for Matched { identity, row } in plan.matched.clone() {
            let mut fields = Row::from_slice(self.terms.parts(row));
            for (field, &value) in op.assigned().zip(self.terms.parts(assigned)) {
                if self.slice.is_live(table.vars + field.slot) {
                    fields[field.slot] = value;
                }
            }
            let row = self.terms.tuple(&fields);
            let moved = if table.identity_changes { self.identity_of(op.object, row) } else { None };
            if let Some(moved) = moved.filter(|&moved| moved != identity) {
                let planned = plan.writes.iter().any(|write| write.id.identity == moved);
                if planned || self.seen(view.latest(), op.object, moved, true)? != Value::ABSENT {
                    plan.status = Status::Duplicate;
                }
                plan.writes.push(self.whole_write(op.object, identity, Value::ABSENT));
                plan.writes.push(self.whole_write(op.object, moved, row));
            } else {
                let bump = Value::bool(op.bumps_version);
                plan.writes.push(Write { id: RowId::new(op.object, identity), row, slots, bump });
            }
        }
        Ok(())
    }

    /// Adds a statement's writes to those of its transaction. A row that it created has no version to raise.
    pub fn merge_writes(&mut self, writes: &mut SmallVec<[Write; 4]>, plan: &Plan) {
        for &write in &plan.writes {
            let Some(earlier) = writes.iter_mut().find(|earlier| earlier.id == write.id) else {
                writes.push(write);
                continue;
            };
            let slots = self.terms.parts(write.slots).iter();
            let slots = slots.fold(earlier.slots, |all, &slot| self.terms.include(all, slot));
            let whole = earlier.bump.is_none() || write.bump.is_none();
            *earlier = Write {
                slots,
                bump: if whole { Value::NONE } else { earlier.bump.max(write.bump) },
                ..write
            };
        }
    }

    /// The write as it commits, with its version raised.
    pub fn settle(&mut self, write: Write) -> Write {
        let table = self.code.table(write.id.object());
        let version =
            table.version.filter(|&slot| write.bump.is_true() && self.slice.is_live(table.vars + slot));
        let Some(slot) = version else { return write };
        let mut fields = Row::from_slice(self.terms.parts(write.row));
        fields[slot] = Value::number(fields[slot].index() + 1);
        Write {
            row: self.terms.tuple(&fields),
            slots: self.terms.include(write.slots, Value::number(slot)),
            ..write
        }
    }
}
