//! Edits that keep transactions apart: locks, their order, and isolation.

use itertools::Itertools;
use serde_json::{Value, json};

use super::places::{kind, path_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::Change;
use crate::conseqa::model::{Comparison, Isolation, Operand, Selector, Source, StatementKind, TransactionId};
use crate::finding::trace::Trace;

impl Proposer<'_> {
    pub(super) fn isolate(&self, trace: &Trace) -> Vec<Edit> {
        let mut edits = Vec::new();
        for id in self.transactions_run(trace, 1) {
            let indices = 0..self.model[id].statements.len();
            edits.extend(indices.filter_map(|index| self.lock_before_read(id, index)));
            edits.extend(self.snapshot(id));
            edits.extend(self.serializable(id));
        }
        edits
    }

    fn snapshot(&self, id: TransactionId) -> Option<Edit> {
        let transaction = &self.model[id];
        let place = self.transaction_place(id)?;
        matches!(transaction.isolation.value, Isolation::Unspecified | Isolation::ReadCommitted).then(|| Edit {
            title: format!("Raise the isolation of {} to snapshot", transaction.name),
            promise: "Run it under snapshot isolation (REPEATABLE READ in PostgreSQL), and again from the start \
                      after a serialization failure."
                .into(),
            cost: Cost::Conflicts,
            origin: transaction.isolation.origin,
            changes: vec![place.set("isolation", "snapshot")],
        })
    }

    /// Raises its rivals too: PostgreSQL protects a serializable transaction only from other serializable ones.
    fn serializable(&self, id: TransactionId) -> Option<Edit> {
        let model = self.model;
        let mut weak = self.rivals(id);
        weak.retain(|&rival| model[rival].isolation.value != Isolation::Serializable);
        let names = weak.iter().map(|&rival| &model[rival].name).join(", ");
        let raise = |&rival| Some(self.transaction_place(rival)?.set("isolation", "serializable"));
        Some(Edit {
            title: format!("Raise the isolation of {names} to serializable"),
            promise:
                "Run every transaction on these tables at SERIALIZABLE, and again from the start after a \
                      serialization failure."
                    .into(),
            cost: Cost::Serializable,
            origin: model[*weak.first()?].isolation.origin,
            changes: weak.iter().map(raise).collect::<Option<_>>()?,
        })
    }

    /// The transaction, and all that it reaches through objects that one of two writes.
    fn rivals(&self, id: TransactionId) -> Vec<TransactionId> {
        let conflict = |one: TransactionId, other: TransactionId| {
            let mut pairs =
                self.model[one].statements.iter().cartesian_product(&self.model[other].statements);
            pairs.any(|(a, b)| a.kind.object() == b.kind.object() && (writes(&a.kind) || writes(&b.kind)))
        };
        let (mut found, mut done) = (vec![id], 0);
        while let Some(&next) = found.get(done) {
            let new = self
                .model
                .transaction_ids()
                .filter(|&other| !found.contains(&other) && conflict(next, other));
            found.extend(new.collect_vec());
            done += 1;
        }
        found.sort_unstable();
        found
    }

    fn lock_before_read(&self, id: TransactionId, index: usize) -> Option<Edit> {
        let statements = &self.model[id].statements;
        let StatementKind::Read { target, bind, .. } = &statements[index].kind else { return None };
        let mut earlier = statements[..index].iter().filter_map(|statement| locked(&statement.kind));
        if earlier.any(|held| covers(held, target)) {
            return None;
        }
        let exclusive = statements.iter().any(|statement| writes(&statement.kind));
        let (cost, promise) = if self.is_one_row(target) {
            let mode = if exclusive { "UPDATE" } else { "SHARE" };
            (Cost::RowLock, format!("Read the row with SELECT ... FOR {mode}, in the same transaction."))
        } else {
            let promise = "Lock the rows before reading them, and keep new rows out too. SELECT ... FOR UPDATE \
                           does not, so have every writer lock a parent row or take an advisory lock.";
            (Cost::RangeLock, promise.into())
        };
        let (object, transaction) = (&self.model[target.object].name, &self.model[id].name);
        Some(Edit {
            title: format!("Lock {object} before {transaction} reads it as {}", self.model[*bind].name),
            promise,
            cost,
            origin: statements[index].origin,
            changes: vec![self.insert_lock(id, index, self.selector_value(id, index)?, target, exclusive)?],
        })
    }

    /// Isolation is not offered: a real database deadlocks at every level.
    pub(super) fn order_locks(&self, trace: &Trace) -> Vec<Edit> {
        self.transactions_run(trace, 1).into_iter().flat_map(|id| self.order_locks_of(id)).collect()
    }

    fn order_locks_of(&self, id: TransactionId) -> Vec<Edit> {
        let statements = self.model[id].statements.iter().enumerate();
        let locking = statements.filter_map(|(index, each)| Some((index, locked(&each.kind)?))).collect_vec();
        let reorder = |(position, &(later, wanted)): (usize, &(usize, &Selector))| {
            let earlier = &locking[..position];
            match earlier.iter().find(|(_, held)| held.object == wanted.object) {
                Some(&(index, held)) if covers(held, wanted) => self.lock_exclusively(id, index),
                Some(&(index, _)) => self.lock_together(id, index, later),
                None => {
                    let earliest = self.earliest(id, later);
                    self.lock_sooner(id, earlier.iter().find(|&&(index, _)| index >= earliest)?.0, later)
                }
            }
        };
        locking.iter().enumerate().filter_map(reorder).collect()
    }

    /// The first index at which all that the selector of statement `index` uses is known.
    pub(super) fn earliest(&self, id: TransactionId, index: usize) -> usize {
        let statements = &self.model[id].statements;
        let uses = |source: Source| {
            let mut equalities =
                statements[index].kind.target().into_iter().flat_map(|target| &target.equalities);
            equalities.any(|each| matches!(&each.value, Operand::Value(used) if used.source == source))
        };
        let last = statements[..index].iter().rposition(|statement| match statement.kind {
            StatementKind::Read { bind, .. } => uses(Source::Read(bind)),
            StatementKind::EstablishOutput { bind, .. } => uses(Source::Output(bind)),
            _ => false,
        });
        last.map_or(0, |index| index + 1)
    }

    fn lock_sooner(&self, id: TransactionId, first: usize, later: usize) -> Option<Edit> {
        let statements = &self.model[id].statements;
        let target = statements[later].kind.target()?;
        let object = &self.model[target.object].name;
        let other = &self.model[statements[first].kind.object()?].name;
        Some(Edit {
            title: format!("Lock {object} before {other} in {}", self.model[id].name),
            promise: format!(
                "Take {object} with SELECT ... FOR UPDATE before the first statement that locks {other}."
            ),
            cost: if self.is_one_row(target) { Cost::RowLock } else { Cost::RangeLock },
            origin: statements[first].origin,
            changes: vec![self.insert_lock(id, first, self.selector_value(id, later)?, target, true)?],
        })
    }

    fn lock_exclusively(&self, id: TransactionId, index: usize) -> Option<Edit> {
        let statement = &self.model[id].statements[index];
        let StatementKind::Lock { target, exclusive: false } = &statement.kind else { return None };
        let object = &self.model[target.object].name;
        Some(Edit {
            title: format!("Make the lock on {object} in {} exclusive", self.model[id].name),
            promise: "Lock with FOR UPDATE from the start, and not with FOR SHARE.".into(),
            cost: Cost::RowLock,
            origin: statement.origin,
            changes: vec![self.transaction_place(id)?.at("steps").at(index).set("mode", "exclusive")],
        })
    }

    /// A selector cannot say "either of these rows", so the lock takes what both selectors have in common.
    fn lock_together(&self, id: TransactionId, first: usize, later: usize) -> Option<Edit> {
        let statements = &self.model[id].statements;
        let (one, other) = (statements[first].kind.target()?, statements[later].kind.target()?);
        let written = self.selector_value(id, first)?;
        let (mut shared, equalities): (Vec<&Value>, Vec<Comparison>) = (equalities(&written["predicate"])
            .into_iter())
        .zip(one.equalities.iter().cloned())
        .filter(|(_, ours)| other.equalities.iter().any(|theirs| same(ours, theirs)))
        .unzip();
        let predicate = match shared.len() {
            0 => kind("all"),
            1 => shared.remove(0).clone(),
            _ => json!({"kind": "and", "predicates": shared}),
        };
        let selector = json!({"object": written["object"], "predicate": predicate});
        let object = &self.model[one.object];
        Some(Edit {
            title: format!("Lock the rows of {} in one order in {}", object.name, self.model[id].name),
            promise: format!(
                "First lock all the rows that it needs, in one statement: SELECT ... ORDER BY {} FOR UPDATE. The \
                 model can say this only by locking a wider range.",
                object.identity.iter().join(", ")
            ),
            cost: Cost::RowLock,
            origin: statements[first].origin,
            changes: vec![self.insert_lock(id, first, selector, &Selector { equalities, ..*one }, true)?],
        })
    }

    fn insert_lock(
        &self,
        id: TransactionId,
        index: usize,
        written: Value,
        selector: &Selector,
        exclusive: bool,
    ) -> Option<Change> {
        let identity = self.model[selector.object].identity.iter();
        let terms =
            identity.map(|field| json!({"field": path_value(field), "direction": "ascending"})).collect_vec();
        let order = if self.is_one_row(selector) {
            kind("unspecified")
        } else {
            json!({"kind": "by", "terms": terms})
        };
        let mode = if exclusive { "exclusive" } else { "shared" };
        let lock = json!({"kind": "lock", "target": written, "mode": mode, "order": order});
        Some(Change::Insert(self.transaction_place(id)?.at("steps"), index, lock))
    }

    /// The selector of a statement as the user wrote it.
    pub(super) fn selector_value(&self, id: TransactionId, index: usize) -> Option<Value> {
        let statement = self.document.get(&self.transaction_place(id)?.at("steps").at(index));
        statement.get("target").or(statement.get("subject")).cloned()
    }

    pub(super) fn is_one_row(&self, selector: &Selector) -> bool {
        let named = |field: &_| selector.equalities.iter().any(|equality| equality.field == *field);
        self.model[selector.object].identity.iter().all(named)
    }
}

fn writes(kind: &StatementKind) -> bool {
    kind.object().is_some() && !matches!(kind, StatementKind::Read { .. } | StatementKind::Lock { .. })
}

/// What a statement locks.
fn locked(kind: &StatementKind) -> Option<&Selector> {
    kind.target().filter(|_| !matches!(kind, StatementKind::Read { .. }))
}

fn covers(wide: &Selector, narrow: &Selector) -> bool {
    wide.object == narrow.object
        && wide.equalities.iter().all(|one| narrow.equalities.iter().any(|other| same(one, other)))
}

fn same(one: &Comparison, other: &Comparison) -> bool {
    one.field == other.field
        && match (&one.value, &other.value) {
            (Operand::Value(one), Operand::Value(other)) => {
                (one.source, &one.path) == (other.source, &other.path)
            }
            (Operand::Literal(one), Operand::Literal(other)) => one == other,
            _ => false,
        }
}

/// The `eq`s of a predicate as it is written, in the order of `Selector::equalities`.
fn equalities(predicate: &Value) -> Vec<&Value> {
    match predicate["predicates"].as_array() {
        Some(parts) => parts.iter().flat_map(equalities).collect(),
        None => predicate.get("field").map(|_| predicate).into_iter().collect(),
    }
}
