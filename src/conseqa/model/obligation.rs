//! The obligations that a model's requirements give, with Conseqa's ids and in Conseqa's order.

use super::{Key, Model, OperationId, Ref, TransactionId};
pub use crate::finding::Property;
use crate::source::Origin;

#[derive(Clone, Debug)]
pub struct Obligation {
    pub id: String,
    pub property: Property,
    pub operation: OperationId,
    pub transaction: Option<TransactionId>,
    /// The requirement's index in its own list.
    pub requirement: usize,
    /// A requirement that is keyed by one reference has a key of one component.
    pub key: Key,
    pub origin: Origin,
}

impl Model {
    pub fn obligations(&self) -> Vec<Obligation> {
        self.operation_ids().flat_map(|operation| self.obligations_of(operation)).collect()
    }

    fn obligations_of(&self, operation: OperationId) -> Vec<Obligation> {
        let declared = &self[operation];
        let mut found = Vec::new();
        let mut add = |property: Property, transaction: Option<TransactionId>, requirement, key, origin| {
            let within = transaction.map(|id| format!(".{}", self[id].name)).unwrap_or_default();
            let id = format!("oblig.{}{within}.{}.{requirement}", declared.name, property.word());
            found.push(Obligation { id, property, operation, transaction, requirement, key, origin });
        };
        let single = |key: &Ref| Key { components: vec![key.clone()] };
        for id in self.transactions_of(operation) {
            for (index, fact) in self[id].serializability.iter().enumerate() {
                add(Property::TransactionSerializability, Some(id), index, single(&fact.value), fact.origin);
            }
            for (index, fact) in self[id].ordering.iter().enumerate() {
                add(Property::TransactionOrdering, Some(id), index, single(&fact.value.key), fact.origin);
            }
        }
        for (index, fact) in declared.serialization.iter().enumerate() {
            add(Property::Serialization, None, index, single(&fact.value), fact.origin);
        }
        for (index, fact) in declared.ordering.iter().enumerate() {
            add(Property::Ordering, None, index, single(&fact.value), fact.origin);
        }
        for (index, fact) in declared.idempotency.iter().enumerate() {
            add(Property::Idempotency, None, index, fact.value.key.clone(), fact.origin);
            if fact.value.replay_consistent {
                add(Property::ResultReplay, None, index, fact.value.key.clone(), fact.origin);
            }
        }
        for (index, fact) in declared.recoverability.iter().enumerate() {
            add(Property::Recoverability, None, index, fact.value.key.clone(), fact.origin);
        }
        found
    }

    /// The claim, in one sentence.
    pub fn summary(&self, obligation: &Obligation) -> String {
        let operation = &self[obligation.operation].name;
        let transaction = obligation.transaction.map_or("", |id| &self[id].name);
        let key = self.key_text(&obligation.key);
        let attempts = format!("Attempts at {operation} that agree on ({key})");
        match obligation.property {
            Property::TransactionSerializability => {
                format!("{transaction} and the transactions that it conflicts with commit as if one by one.")
            }
            Property::TransactionOrdering => {
                format!("Commits of {transaction} that agree on ({key}) follow their positions.")
            }
            Property::Serialization => format!("{attempts} never overlap."),
            Property::Ordering => format!("{attempts} take effect in the order of their messages."),
            Property::Idempotency => format!("{attempts} do the work of one."),
            Property::ResultReplay => format!("{attempts} return one result."),
            Property::Recoverability if self.is_guaranteed(obligation) => {
                format!("{attempts} are started again when interrupted, and can finish the work.")
            }
            Property::Recoverability => format!("{attempts} can finish what an interrupted one began."),
        }
    }

    /// Whether this is a recoverability obligation with `completion: guaranteed`.
    pub fn is_guaranteed(&self, obligation: &Obligation) -> bool {
        obligation.property == Property::Recoverability
            && self[obligation.operation].recoverability[obligation.requirement].value.guaranteed
    }
}
