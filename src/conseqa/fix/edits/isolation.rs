//! The edits against a cycle of transactions, and those of them that raise isolation.

use itertools::Itertools;

use super::locks::writes;
use super::{Cost, Edit, Proposer};
use crate::conseqa::model::{Isolation, TransactionId};
use crate::finding::trace::Trace;

impl Proposer<'_> {
    pub(super) fn isolate(&self, trace: &Trace) -> Vec<Edit> {
        let mut edits = Vec::new();
        for id in self.transactions_run(trace, 1) {
            for index in 0..self.model[id].statements.len() {
                edits.extend(self.lock_before_read(id, index));
                edits.extend(self.create_first(id, index));
                edits.extend(self.take_parents(id, index));
            }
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
                      serialization failure. One weaker writer undoes it."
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
}
