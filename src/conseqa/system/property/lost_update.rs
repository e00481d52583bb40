//! The hazard of a write that is computed from a read in an earlier transaction, and erases a newer one.

use itertools::Itertools;

use crate::conseqa::model::{Model, OperationId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{
    Derivation, Guard, Handler, HandlerId, Leaf, Pc, Produced, RowAction, RowOp,
};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Notes, Property, Touches};
use crate::conseqa::system::record::{Change, Matched, Operands, RowId, records};
use crate::conseqa::system::slice::{Slice, WriteBack};
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::Hazard;

struct LostUpdate(OperationId);

records! {
    /// An entry of an attempt's memo: one field that it has read.
    struct Loaded {
        row: RowId,
        slot: Value,
        pc: Value,
        value: Value,
        /// The clock of the latest commit of other work that changed it.
        changed: Value,
        /// The open transaction has written it back over that change.
        erased: Value,
    }
}

pub fn all(model: &Model) -> Vec<Goal> {
    model.operation_ids().map(|id| Box::new(LostUpdate(id)) as Goal).collect()
}

impl Property for LostUpdate {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::LostUpdate,
            subject: Owner::Operation(self.0),
            text: |name| {
                format!(
                    "{name} never writes back a value that has changed since an earlier transaction read it."
                )
            },
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_in(self.0).filter(|&id| !write_backs(&code.handlers[id]).is_empty()).collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        for &id in subjects {
            let handler = &slice.code.handlers[id];
            slice.parts[id].named = true;
            for back in write_backs(handler) {
                let (op, body) =
                    handler.row_op_at(back.write).zip(handler.body_at(back.write)).expect("it writes");
                if slice.blames(Owner::Transaction(body.id)) {
                    slice.parts[id].watched[body.commit] = true;
                    slice.watch_writers(op.object, |slot| slot == back.slot);
                    slice.parts[id].write_backs.push(back);
                }
            }
        }
    }

    fn can_violate(&self, slice: &Slice<'_>, _: &[HandlerId]) -> bool {
        slice.watches_a_step()
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { notes: Notes::ThroughStorage, others: true, statements: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        match event {
            Event::Ran { pc, operands, rows } => {
                load(step, pc, operands, rows);
                write_back(step, pc, rows);
            }
            Event::Rejected { .. } => update_memo(step, step.me, |loaded| loaded.erased = Value::NONE),
            Event::Committed { body, changes } => {
                let memo = step.terms.records::<Loaded>(step.world.attempts[step.me].memo);
                if let Some(lost) = memo.iter().find(|loaded| loaded.erased.is_true()) {
                    let culprit = Owner::Transaction(step.handler().bodies[body].id);
                    step.violate(
                        culprit,
                        Some(lost.changed),
                        Detail::Erased(lost.row, lost.slot.index()),
                        sentence,
                    );
                }
                tell_readers(step, changes);
            }
            _ => {}
        }
        Ok(())
    }
}

fn sentence(Parties { first, second, culprit, field, .. }: &Parties<'_>) -> String {
    format!(
        "Lost update: in {culprit}, {second} overwrites {field} from what it read in an earlier transaction, and erases what {first} wrote in between."
    )
}

/// The writes that are computed from a read of their field in an earlier transaction.
fn write_backs(handler: &Handler) -> Vec<WriteBack> {
    // A transition, a cursor and a fence test the very field that they write.
    let unguarded = |op: &&RowOp| matches!(op.guard, None | Some(Guard::Exists));
    let mut found = Vec::new();
    for write in handler.pcs() {
        let (Some(op), Some(body)) = (handler.row_op_at(write).filter(unguarded), handler.body_at(write))
        else {
            continue;
        };
        for (values, field) in
            op.assign.iter().flat_map(|values| values.fields.iter().map(move |it| (values, it)))
        {
            let sources = sources(handler, values, field);
            let is_source = |&pc: &Pc| match handler.row_op_at(pc) {
                Some(RowOp { object, action: RowAction::Read { register, .. }, .. }) => {
                    *object == op.object && sources.contains(&(*register, field.slot))
                }
                _ => false,
            };
            let reads = handler.pcs().filter(is_source).collect_vec();
            if reads.iter().any(|&read| read < body.first) {
                found.push(WriteBack { write, slot: field.slot, reads });
            }
        }
    }
    found
}

/// Each register and slot that a field is made from, directly or through outputs.
fn sources(handler: &Handler, values: &Derivation, field: &Produced) -> Vec<(usize, usize)> {
    let (mut found, mut pending) = (Vec::new(), vec![(values, field)]);
    while let Some((values, field)) = pending.pop() {
        let roots = values.roots.iter().flatten().filter(|_| field.sole_copy().is_none());
        for leaf in roots.chain(&field.copies) {
            if let Leaf::Local { register, slot, .. } = *leaf
                && !found.contains(&(register, slot))
            {
                found.push((register, slot));
                let fillers = handler.prepares().filter(|(prepare, _)| prepare.register == register);
                pending.extend(fillers.filter_map(|(it, _)| Some((&it.values, it.values.fields.get(slot)?))));
            }
        }
    }
    found
}

fn update_memo(step: &mut Stepper<'_>, attempt: usize, update: impl FnMut(&mut Loaded)) {
    let mut memo = step.terms.records::<Loaded>(step.world.attempts[attempt].memo).to_vec();
    memo.iter_mut().for_each(update);
    step.world.attempts[attempt].memo = step.terms.list(&memo);
}

fn load(step: &mut Stepper<'_>, pc: Pc, operands: Operands, rows: Value) {
    let Some(op) = step.handler().row_op_at(pc) else { return };
    for back in step.part().write_backs.iter().filter(|back| back.reads.contains(&pc)) {
        let rows = step.terms.records::<Matched>(rows);
        let missing = step.identity_of(op.object, operands.pattern).filter(|_| rows.is_empty());
        for found in
            rows.iter().copied().chain(missing.map(|identity| Matched { identity, row: Value::ABSENT }))
        {
            let loaded = Loaded {
                row: RowId::new(op.object, found.identity),
                slot: Value::number(back.slot),
                pc: Value::number(pc),
                value: step.terms.parts(found.row).get(back.slot).copied().unwrap_or(Value::ABSENT),
                ..Loaded::default()
            };
            let memo = &mut step.world.attempts[step.me].memo;
            *memo = step.terms.include(*memo, loaded);
        }
    }
}

/// A write that also draws on a later read of the field has seen the change.
fn write_back(step: &mut Stepper<'_>, pc: Pc, rows: Value) {
    let (Some(op), Some(body)) = (step.handler().row_op_at(pc), step.handler().body_at(pc)) else { return };
    for back in step.part().write_backs.iter().filter(|back| back.write == pc) {
        for found in step.terms.records::<Matched>(rows) {
            let cell = (RowId::new(op.object, found.identity), Value::number(back.slot));
            let memo = step.terms.records::<Loaded>(step.world.attempts[step.me].memo).iter();
            let latest =
                memo.rev().find(|it| (it.row, it.slot) == cell && back.reads.contains(&it.pc.index()));
            let Some(&latest) = latest.filter(|it| it.pc.index() < body.first && !it.changed.is_none())
            else {
                continue;
            };
            if step.terms.parts(found.row)[back.slot] != latest.value {
                update_memo(step, step.me, |loaded| {
                    if *loaded == latest {
                        loaded.erased = Value::TRUE;
                    }
                });
            }
        }
    }
}

/// Marks what a commit changes in the memos of attempts at other messages and requests.
fn tell_readers(step: &mut Stepper<'_>, changes: Value) {
    let (mine, clock) = (*step.world.job_of(step.me), step.clock());
    for reader in 0..step.world.attempts.len() {
        let theirs = step.world.job_of(reader);
        if (theirs.handler, theirs.message) == (mine.handler, mine.message) {
            continue;
        }
        for &Change { id, old, new, .. } in step.terms.records(changes) {
            let (old, new) = (step.terms.parts(old), step.terms.parts(new));
            update_memo(step, reader, |loaded| {
                if loaded.row == id && old.get(loaded.slot.index()) != new.get(loaded.slot.index()) {
                    loaded.changed = clock;
                }
            });
        }
    }
}
