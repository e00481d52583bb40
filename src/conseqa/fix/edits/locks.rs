//! Edits that lock rows, and put locks in one order.

use itertools::Itertools;
use serde_json::{Value, json};

use super::places::{kind, path_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::Change;
use crate::conseqa::model::{Comparison, ObjectId, Operand, Selector, Source, StatementKind, TransactionId};
use crate::finding::trace::Trace;

impl Proposer<'_> {
    pub(super) fn lock_before_read(&self, id: TransactionId, index: usize) -> Option<Edit> {
        let statements = &self.model[id].statements;
        let StatementKind::Read { target, bind, .. } = &statements[index].kind else { return None };
        let mut earlier = statements[..index].iter().filter_map(|statement| locked(&statement.kind));
        if earlier.any(|held| covers(held, target)) {
            return None;
        }
        let exclusive = statements.iter().any(|statement| writes(&statement.kind));
        let (clause, stop) = (self.lock_clause(id, target.object, exclusive), self.if_missing(id, target));
        let (cost, promise) = if self.is_one_row(target) {
            (Cost::RowLock, format!("Read the row with SELECT ... {clause}, in the same transaction.{stop}"))
        } else {
            let order = self.model[target.object].identity.iter().join(", ");
            let promise = format!(
                "Read the rows with SELECT ... ORDER BY {order} {clause}, in the same transaction. That keeps no \
                 new row out."
            );
            (Cost::RangeLock, promise)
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
        let target = self.model[id].statements[index].kind.target();
        let equalities = target.into_iter().flat_map(|target| &target.equalities);
        self.known_from(id, index, &equalities.filter_map(|each| each.value.source()).collect_vec())
    }

    /// The first index at which these sources of statement `index` are known.
    pub(super) fn known_from(&self, id: TransactionId, index: usize, sources: &[Source]) -> usize {
        let last = self.model[id].statements[..index].iter().rposition(|statement| match statement.kind {
            StatementKind::Read { bind, .. } => sources.contains(&Source::Read(bind)),
            StatementKind::EstablishOutput { bind, .. } => sources.contains(&Source::Output(bind)),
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
                "Take {object} with SELECT ... {} before the first statement that locks {other}.{}",
                self.lock_clause(id, target.object, true),
                self.if_missing(id, target)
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
            promise: format!(
                "Lock with {} from the start, and not with FOR SHARE.",
                self.lock_clause(id, target.object, true)
            ),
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
                "First lock all of its rows that are read or written, in one statement: SELECT ... ORDER BY {} {}. \
                 The model can say this only by locking a wider range.",
                object.identity.iter().join(", "),
                self.lock_clause(id, one.object, true)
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

    /// `FOR UPDATE` also waits for each transaction that has inserted a child row, which can deadlock. It is
    /// only for a row whose key goes away.
    pub(super) fn lock_clause(&self, id: TransactionId, object: ObjectId, exclusive: bool) -> &'static str {
        let removes_key = |kind: &StatementKind| match kind {
            StatementKind::Delete { .. } => true,
            StatementKind::Update { fields, .. } | StatementKind::CompareAndSet { fields, .. } => fields
                .iter()
                .cartesian_product(&self.model[object].identity)
                .any(|(field, part)| field.overlaps(part)),
            _ => false,
        };
        let mut statements = self.model[id].statements.iter().map(|statement| &statement.kind);
        match (exclusive, statements.any(|kind| kind.object() == Some(object) && removes_key(kind))) {
            (false, _) => "FOR SHARE",
            (_, true) => "FOR UPDATE",
            (_, false) => "FOR NO KEY UPDATE",
        }
    }

    /// The check takes code to stop where it finds no row, so the promise must say so.
    fn if_missing(&self, id: TransactionId, target: &Selector) -> &'static str {
        let creates_it = self.model[id].statements.iter().any(|each| creates(&each.kind, target.object));
        let must_stop = self.is_one_row(target) && self.is_created(target.object) && !creates_it;
        if must_stop { " If there is no row, roll back and stop: nothing is locked." } else { "" }
    }

    pub(super) fn is_created(&self, object: ObjectId) -> bool {
        let mut statements = self.model.transactions.iter().flat_map(|transaction| &transaction.statements);
        statements.any(|statement| creates(&statement.kind, object))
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

fn creates(kind: &StatementKind, object: ObjectId) -> bool {
    kind.object() == Some(object)
        && matches!(kind, StatementKind::Insert { .. } | StatementKind::Upsert { .. })
}

pub fn writes(kind: &StatementKind) -> bool {
    kind.object().is_some() && !matches!(kind, StatementKind::Read { .. } | StatementKind::Lock { .. })
}

/// What a statement locks.
pub fn locked(kind: &StatementKind) -> Option<&Selector> {
    kind.target().filter(|_| !matches!(kind, StatementKind::Read { .. }))
}

pub fn covers(wide: &Selector, narrow: &Selector) -> bool {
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
pub fn equalities(predicate: &Value) -> Vec<&Value> {
    match predicate["predicates"].as_array() {
        Some(parts) => parts.iter().flat_map(equalities).collect(),
        None => predicate.get("field").map(|_| predicate).into_iter().collect(),
    }
}
