//! Edits for rows that no lock can hold, since they do not exist yet: create the row, or take its parent.

use itertools::Itertools;
use serde_json::{Value, json};

use super::locks::{covers, equalities, locked, writes};
use super::places::{kind, no_values, path_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{Isolation, ObjectId, Path, Source, StatementKind, TransactionId};

/// A column whose only use is to be written, since a write does what a lock cannot.
const TOUCHED: &str = "touched";

/// How each transaction takes a parent row.
#[derive(Clone, Copy, PartialEq)]
enum Take {
    Lock,
    /// A snapshot is older than the wait for a lock, and only a write makes it abort.
    Write,
    /// The parent may be missing too.
    Guard,
}

/// Where a transaction takes the parent, and the selector that names it there.
struct Site {
    transaction: TransactionId,
    index: usize,
    selector: Value,
}

impl Proposer<'_> {
    /// For a read of a row that its transaction later upserts.
    pub(super) fn create_first(&self, id: TransactionId, index: usize) -> Option<Edit> {
        let statements = &self.model[id].statements;
        let StatementKind::Read { target, .. } = &statements[index].kind else { return None };
        let is_on_the_row = |kind: &StatementKind| kind.target().is_some_and(|other| covers(other, target));
        let upsert = statements
            .iter()
            .position(|each| matches!(each.kind, StatementKind::Upsert { .. }) && is_on_the_row(&each.kind));
        upsert.filter(|&upsert| upsert > index)?;
        let first =
            statements.iter().position(|each| is_on_the_row(&each.kind))?.max(self.earliest(id, index));
        let statement = json!({
            "kind": "upsert",
            "target": self.selector_value(id, index)?,
            "insert_values": no_values(),
            "update_fields": [TOUCHED],
            "update_values": no_values(),
        });
        let object = &self.model[target.object];
        Some(Edit {
            title: format!("Create the row of {} before {} reads it", object.name, self.model[id].name),
            promise: format!(
                "Add the column {TOUCHED}. Before the read, in the same transaction, run INSERT INTO {} ... ON \
                 CONFLICT ({}) DO UPDATE SET {TOUCHED} = true, with the values that a missing row stands for.",
                object.name,
                object.identity.iter().join(", ")
            ),
            cost: Cost::RowLock,
            origin: statements[index].origin,
            changes: vec![
                self.add_touched(target.object)?,
                Change::Insert(self.transaction_place(id)?.at("steps"), first, statement),
            ],
        })
    }

    /// One edit for each object whose identity the statement selects by.
    pub(super) fn take_parents(&self, id: TransactionId, index: usize) -> Vec<Edit> {
        let Some(target) = self.model[id].statements[index].kind.target() else { return Vec::new() };
        let is_parent = |&parent: &ObjectId| {
            parent != target.object
                && self.model[parent].data_model == self.model[target.object].data_model
                && !self.model[parent].identity.is_empty()
                && self.parent_site(id, index, parent).is_some()
        };
        let parents = self.model.object_ids().filter(is_parent).filter(|_| self.is_created(target.object));
        parents.filter_map(|parent| self.take_parent(id, target.object, parent)).collect()
    }

    /// It helps only if every writer of the children takes it too.
    fn take_parent(&self, id: TransactionId, child: ObjectId, parent: ObjectId) -> Option<Edit> {
        let model = self.model;
        let site = |other: TransactionId| {
            let statements = model[other].statements.iter().map(|statement| &statement.kind);
            let on_child = |kind: &StatementKind| kind.object() == Some(child);
            let takes_part = other == id || statements.clone().any(|kind| on_child(kind) && writes(kind));
            statements
                .positions(on_child)
                .filter(|_| takes_part)
                .find_map(|at| self.parent_site(other, at, parent))
        };
        let mut sites = model.transaction_ids().filter_map(site).collect_vec();
        let has_snapshot = |site: &Site| {
            matches!(model[site.transaction].isolation.value, Isolation::Snapshot | Isolation::Serializable)
        };
        let take = match (self.is_created(parent), sites.iter().any(has_snapshot)) {
            (true, _) => Take::Guard,
            (_, true) => Take::Write,
            _ => Take::Lock,
        };
        sites.retain(|site| take != Take::Lock || !self.locks_first(site.transaction, parent, child));
        let mut changes = if take == Take::Lock { Vec::new() } else { vec![self.add_touched(parent)?] };
        for site in &sites {
            changes.extend(self.take_at(site, take)?);
        }
        let names = sites.iter().map(|site| &model[site.transaction].name).join(", ");
        let (children, table) = (&model[child].name, &model[parent].name);
        let write = format!(
            "Add the column {TOUCHED}. Before any statement on {children}, run UPDATE {table} SET {TOUCHED} = true \
             on their row of {table}."
        );
        let promise = match take {
            Take::Lock => format!(
                "Before any statement on {children}, lock their row of {table} with SELECT ... {}, in a statement \
                 of its own.",
                self.lock_clause(id, parent, true)
            ),
            Take::Write => format!(
                "{write} Start again after a serialization failure. A mere lock does not help at this level."
            ),
            Take::Guard => format!("{write} If it finds no row, roll back and stop."),
        };
        let verb = if take == Take::Lock { "Lock" } else { "Write" };
        Some(Edit {
            title: format!("{verb} the parent row in {table} before {children} in {names}"),
            promise,
            cost: if sites.iter().any(has_snapshot) { Cost::Conflicts } else { Cost::RangeLock },
            origin: model[sites.first()?.transaction].origin,
            changes,
        })
    }

    fn locks_first(&self, id: TransactionId, parent: ObjectId, child: ObjectId) -> bool {
        let statements = self.model[id].statements.iter().map(|statement| &statement.kind);
        statements.take_while(|kind| kind.object() != Some(child)).any(|kind| {
            locked(kind).is_some_and(|held| held.object == parent)
                && !matches!(kind, StatementKind::Lock { exclusive: false, .. })
        })
    }

    fn take_at(&self, site: &Site, take: Take) -> Option<Vec<Change>> {
        let (place, target) = (self.transaction_place(site.transaction)?, &site.selector);
        let mut statement = match take {
            Take::Lock => {
                json!({"kind": "lock", "target": target, "mode": "exclusive", "order": kind("unspecified")})
            }
            _ => json!({"kind": "update", "target": target, "fields": [TOUCHED], "values": no_values()}),
        };
        let mut changes = Vec::new();
        if take == Take::Guard {
            let part = *equalities(&target["predicate"]).first().filter(|_| self.since_dsl(6))?;
            statement["kind"] = "compare_and_set".into();
            statement["compare"] = json!([{"field": part["field"], "expected": part["value"]}]);
            let input = *self.model[self.model[site.transaction].operation].inputs.first()?;
            changes.push(place.parent().ensure("rejected", json!({"steps": [self.refusal(input)]})));
        } else if take == Take::Write && !self.since_dsl(6) {
            statement["kind"] = "write".into();
        }
        changes.push(Change::Insert(place.at("steps"), site.index, statement));
        Some(changes)
    }

    /// Names the parent by the values that the statement gives to the fields with the names of its identity.
    fn parent_site(&self, id: TransactionId, index: usize, parent: ObjectId) -> Option<Site> {
        let statement = &self.model[id].statements[index].kind;
        let written = self.document.get(&self.transaction_place(id)?.at("steps").at(index));
        let selector = self.selector_value(id, index).unwrap_or_default();
        let given: Vec<(&Path, &Value, Option<Source>)> = match statement {
            StatementKind::Insert { values, .. } => (values.from.iter().flatten())
                .zip(written["values"]["from"].as_array()?)
                .map(|(root, value)| (&root.path, value, Some(root.source)))
                .collect(),
            _ => (statement.target()?.equalities.iter().zip(equalities(&selector["predicate"])))
                .map(|(each, written)| (&each.field, &written["value"], each.value.source()))
                .collect(),
        };
        let (mut parts, mut sources) = (Vec::new(), Vec::new());
        for field in &self.model[parent].identity {
            let (_, value, source) = given.iter().find(|(path, ..)| path.last() == field.last())?;
            parts.push(json!({"kind": "eq", "field": path_value(field), "value": value}));
            sources.extend(*source);
        }
        let predicate =
            if parts.len() == 1 { parts.remove(0) } else { json!({"kind": "and", "predicates": parts}) };
        let selector = json!({"object": self.model[parent].name, "predicate": predicate});
        Some(Site { transaction: id, index: self.known_from(id, index, &sources), selector })
    }

    fn add_touched(&self, object: ObjectId) -> Option<Change> {
        let schema = self.model[object].schema;
        let is_free = self.model.resolve(schema, &Path(vec![TOUCHED.into()])).is_none();
        is_free.then(|| Place::of(&["schemas", &self.model[schema].name, "fields"]).set(TOUCHED, "bool"))
    }
}
