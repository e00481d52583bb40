//! The static rules, which give `proven`. They read declarations and run nothing.
//!
//! docs/internals/proofs.md states each rule under the name of its function.

mod access;
mod argument;
mod commit_order;
mod cycles;
mod flow;
mod idempotency;
mod notes;
mod premise;
mod recoverability;
mod result_replay;
mod same;
mod serializability;
mod stability;
#[cfg(test)]
pub mod tests;
mod topology;
mod transaction_ordering;
mod wiring;

pub use notes::notes;

use crate::conseqa::model::{InputId, Model, Obligation, Property};
use crate::finding::{Evidence, ProofScope, Remedy};
use argument::Argument;
use cycles::Proven;
use premise::Premise;
use serializability::Closures;
use stability::Stability;
use wiring::Wiring;

/// What the rules say about a model.
#[derive(Clone, Debug, PartialEq)]
pub struct Proofs {
    /// One for each obligation, in the same order.
    pub verdicts: Vec<Proof>,
    pub notes: Vec<Evidence>,
}

/// A proof, or the reasons why there is none. A failed proof is never a disproof.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    /// Set if and only if the obligation is proven.
    pub scope: Option<ProofScope>,
    /// Set if and only if it is not.
    pub remedy: Option<Remedy>,
    pub assumptions: Vec<String>,
    /// The obstacles, then the remarks.
    pub evidence: Vec<Evidence>,
}

/// Proofs lean on each other, so `obligations` should be all of the model's.
pub fn prove(model: &Model, obligations: &[Obligation]) -> Proofs {
    let wiring = Wiring::new(model);
    let closures = Closures::new(model);
    let (mut replays, replaying) =
        cycles::solve(&wiring, obligations, Property::ResultReplay, |obligation, replaying| {
            by_class(&wiring, obligation, replaying, result_replay::result_replay)
        });
    let (mut repeats, _) =
        cycles::solve(&wiring, obligations, Property::Idempotency, |obligation, collapsing| {
            by_class(&wiring, obligation, &replaying, |class| idempotency::idempotency(class, collapsing))
        });
    let collapsing = cycles::proven(model, obligations, &repeats);
    let judge = |(index, obligation): (usize, &Obligation)| {
        let argument = match obligation.property {
            Property::ResultReplay => replays.remove(&index).expect("every result replay was solved"),
            Property::Idempotency => repeats.remove(&index).expect("every idempotency was solved"),
            Property::Recoverability => by_class(&wiring, obligation, &replaying, |class| {
                recoverability::recoverability(class, model.is_guaranteed(obligation))
            }),
            Property::Serialization => {
                no_messages(model, obligation).unwrap_or_else(|| topology::serialization(model, obligation))
            }
            Property::Ordering => no_messages(model, obligation)
                .unwrap_or_else(|| topology::ordering(&wiring, obligation, &collapsing)),
            Property::TransactionSerializability => closures.serializability(obligation),
            Property::TransactionOrdering => transaction_ordering::ordering(&closures, obligation),
        };
        argument.conclude()
    };
    Proofs { verdicts: obligations.iter().enumerate().map(judge).collect(), notes: notes(model) }
}

/// Judges a requirement that speaks of the attempts with equal keys.
fn by_class(
    wiring: &Wiring,
    obligation: &Obligation,
    replaying: &Proven,
    judge: impl Fn(&Stability) -> Argument,
) -> Argument {
    let model = wiring.model;
    no_messages(model, obligation).unwrap_or_else(|| match model.trigger(&obligation.key) {
        Some(trigger) => judge(&Stability::new(wiring, trigger, &obligation.key, replaying)),
        None => bad_key(model, obligation),
    })
}

fn no_messages(model: &Model, obligation: &Obligation) -> Option<Argument> {
    let trigger: InputId = model.trigger(&obligation.key)?;
    Premise::AdmitsNothing.holds(model[trigger].schemas.is_empty()).then(|| {
        Argument::assuming(format!("{} admits no message, so it starts no attempt.", model[trigger].name))
    })
}

fn bad_key(model: &Model, obligation: &Obligation) -> Argument {
    let fault = match obligation.key.components.len() {
        0 => "The key is empty".to_string(),
        _ => format!("The key ({}) does not come from one input", model.key_text(&obligation.key)),
    };
    let mut argument = Argument::default();
    argument
        .object(&model[obligation.operation].name, format!("{fault}, so it picks out no set of attempts."));
    argument
}
