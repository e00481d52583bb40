//! What every statement needs to know about a stored object.

use itertools::Itertools;

use super::ir::Var;
use super::layout::Layouts;
use super::names::{Head, Names, Site};
use crate::conseqa::model::{Literal, Model, ObjectId, StatementKind};
use crate::conseqa::system::value::Value;

pub struct Table {
    pub identity: Vec<usize>,
    pub version: Option<usize>,
    /// For each slot, the value that every row starts with, if there is one.
    pub starts: Vec<Option<Value>>,
    /// For each slot, the head of the term for its value in a row that is there from the start.
    pub heads: Vec<Value>,
    /// The first of the variables of its slots.
    pub vars: Var,
    /// Some transaction inserts or upserts it, so a row may be absent.
    pub created: bool,
    pub deleted: bool,
    /// Some selector leaves part of the identity open.
    pub scanned: bool,
    /// Some lock or write selects by a field outside the identity, so what it covers can change.
    pub locked_by_value: bool,
    pub identity_changes: bool,
}

pub fn tables(model: &Model, layouts: &Layouts, names: &mut Names) -> Vec<Table> {
    let mut tables = model.object_ids().map(|object| blank(model, layouts, names, object)).collect_vec();
    let slots = |object: ObjectId, path| layouts.slots(model, model[object].schema, path);
    for machine in &model.machines {
        let initial = names.literal(&Literal::String(machine.initial.clone()));
        tables[machine.object.index()].starts[slots(machine.object, &machine.field)[0]] = Some(initial);
    }
    let run = model.operation_ids().flat_map(|operation| model.transactions_of(operation));
    for statement in run.flat_map(|transaction| &model[transaction].statements) {
        let Some(object) = statement.kind.object() else { continue };
        let table = &mut tables[object.index()];
        match &statement.kind {
            StatementKind::Insert { .. } | StatementKind::Upsert { .. } => table.created = true,
            StatementKind::Delete { .. } => table.deleted = true,
            StatementKind::AdvanceCursor { field, .. } | StatementKind::Fence { field, .. } => {
                table.starts[slots(object, field)[0]] = Some(Value::number(0));
            }
            StatementKind::Update { fields, .. } | StatementKind::CompareAndSet { fields, .. } => {
                let mut written = fields.iter().flat_map(|field| slots(object, field));
                table.identity_changes |= written.any(|slot| table.identity.contains(&slot));
            }
            _ => {}
        }
        if let Some(target) = statement.kind.target() {
            let selected =
                target.equalities.iter().flat_map(|equality| slots(object, &equality.field)).collect_vec();
            table.scanned |= !table.identity.iter().all(|slot| selected.contains(slot));
            table.locked_by_value |= !matches!(statement.kind, StatementKind::Read { .. })
                && selected.iter().any(|slot| !table.identity.contains(slot));
        }
    }
    tables
}

fn blank(model: &Model, layouts: &Layouts, names: &mut Names, id: ObjectId) -> Table {
    let object = &model[id];
    let layout = &layouts[object.schema];
    let version = layouts.all_slots(model, object.schema, &object.version).first().copied();
    let head = |(slot, field)| names.head(Site::Initial(id), slot, Head::of(field));
    Table {
        identity: layouts.all_slots(model, object.schema, &object.identity).into_iter().unique().collect(),
        version,
        starts: (0..layout.len()).map(|slot| (Some(slot) == version).then_some(Value::number(0))).collect(),
        heads: layout.iter().enumerate().map(head).collect(),
        vars: names.vars(layout.len()).start,
        created: false,
        deleted: false,
        scanned: false,
        locked_by_value: false,
        identity_changes: false,
    }
}
