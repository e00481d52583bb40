//! One file for each property and hazard. A new hazard is a file here and an entry in [`HAZARDS`].

mod cascade;
mod commit_cycle;
mod deadlock;
mod idempotency;
mod lost_update;
mod lost_work;
mod message_identity;
mod ordering;
mod recoverability;
mod refused;
mod result_replay;
mod serializability;
mod serialization;
mod split_outcome;
mod stale_replay;
mod transaction_ordering;

use itertools::Itertools;

use super::code::Code;
use super::goal::Goal;
use crate::conseqa::model::{Model, Obligation, Property};

/// Each gives its hazard for every subject of its kind.
const HAZARDS: &[fn(&Model) -> Vec<Goal>] = &[
    deadlock::all,
    message_identity::all,
    refused::all,
    lost_work::all,
    stale_replay::all,
    split_outcome::all,
    lost_update::all,
];

/// In report order.
pub fn hazards(model: &Model) -> Vec<Goal> {
    let by_name = |goal: &Goal| goal.hazard().map(|claim| (claim.kind, claim.subject.name(model)));
    HAZARDS.iter().flat_map(|all| all(model)).sorted_by_key(by_name).collect()
}

/// The error says why there is nothing to search.
pub fn required(code: &Code<'_>, obligation: &Obligation) -> Result<Goal, &'static str> {
    let model = code.model;
    if let Some(transaction) = obligation.transaction {
        let requirement = obligation.requirement;
        return Ok(match obligation.property {
            Property::TransactionOrdering => Box::new(transaction_ordering::TransactionOrdering {
                transaction,
                requirement,
                is_screen: false,
            }),
            _ => Box::new(serializability::Serializability(transaction)),
        });
    }
    let key = obligation.key.clone();
    let input = model.trigger(&key).ok_or("its key does not come from one input")?;
    if code.handlers_of(input).is_empty() {
        return Err("no message or request can start an attempt through its input");
    }
    Ok(match obligation.property {
        Property::Idempotency => Box::new(idempotency::Idempotency { input, key }),
        Property::ResultReplay => Box::new(result_replay::ResultReplay { input, key }),
        Property::Serialization => Box::new(serialization::Serialization { input, key }),
        Property::Ordering if model[input].request().is_some() => return Err("requests have no order"),
        Property::Ordering => Box::new(ordering::Ordering { input, key }),
        _ => Box::new(recoverability::Recoverability { input, guaranteed: model.is_guaranteed(obligation) }),
    })
}
