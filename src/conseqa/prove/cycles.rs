//! Proofs of one property that lean on each other.
//!
//! All are first taken as proven, and those that then fail are dropped until none does. This is sound:
//! a violation of one member needs a violation of another with a shorter causal chain, and chains end.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::argument::Argument;
use super::wiring::Wiring;
use crate::conseqa::model::{InputId, Model, Obligation, Property};
use crate::search::checkpoint;

/// The inputs from which a proven obligation of the property is keyed.
pub type Proven = FxHashSet<InputId>;

/// By index of obligation.
pub type Arguments = BTreeMap<usize, Argument>;

pub fn solve(
    wiring: &Wiring,
    obligations: &[Obligation],
    property: Property,
    judge: impl Fn(&Obligation, &Proven) -> Argument,
) -> (Arguments, Proven) {
    let mut pending: BTreeSet<usize> =
        (0..obligations.len()).filter(|&index| obligations[index].property == property).collect();
    let trigger = |index: usize| wiring.model.trigger(&obligations[index].key);
    let mut keyed_from: FxHashMap<InputId, Vec<usize>> = FxHashMap::default();
    for (input, index) in pending.iter().filter_map(|&index| Some((trigger(index)?, index))) {
        keyed_from.entry(input).or_default().push(index);
    }
    let mut proven: Proven = keyed_from.keys().copied().collect();
    let mut arguments = Arguments::new();
    while let Some(index) = pending.pop_first() {
        checkpoint();
        arguments.insert(index, judge(&obligations[index], &proven));
        let Some(input) = trigger(index) else { continue };
        let stands = |index: &usize| arguments.get(index).is_none_or(Argument::is_proof);
        if !keyed_from[&input].iter().any(stands) && proven.remove(&input) {
            let upstream = wiring.senders(input).iter().filter_map(|sender| keyed_from.get(&sender.input));
            pending.extend(upstream.flatten());
        }
    }
    spread_scope(&mut arguments, &keyed_from);
    mark_cycles(&mut arguments, &keyed_from);
    (arguments, proven)
}

pub fn proven(
    model: &Model,
    obligations: &[Obligation],
    arguments: &Arguments,
) -> FxHashSet<(InputId, usize)> {
    let proofs = arguments.iter().filter(|(_, argument)| argument.is_proof());
    let named = |obligation: &Obligation| Some((model.trigger(&obligation.key)?, obligation.requirement));
    proofs.filter_map(|(&index, _)| named(&obligations[index])).collect()
}

/// A proof depends on the runtime if it leans on an input all of whose proofs do.
fn spread_scope(arguments: &mut Arguments, keyed_from: &FxHashMap<InputId, Vec<usize>>) {
    loop {
        checkpoint();
        let is_l0 = |index: &usize| arguments[index].is_proof() && !arguments[index].uses_runtime;
        let leans_on_runtime =
            |index: &usize| arguments[index].leans.iter().any(|input| !keyed_from[input].iter().any(is_l0));
        let reached: Vec<usize> = arguments.keys().copied().filter(is_l0).filter(leans_on_runtime).collect();
        if reached.is_empty() {
            return;
        }
        for index in reached {
            arguments.entry(index).and_modify(|argument| argument.uses_runtime = true);
        }
    }
}

/// Tells apart the proofs that cannot be built up from nothing.
fn mark_cycles(arguments: &mut Arguments, keyed_from: &FxHashMap<InputId, Vec<usize>>) {
    let mut circular: BTreeSet<usize> =
        arguments.iter().filter(|(_, argument)| argument.is_proof()).map(|(&index, _)| index).collect();
    loop {
        checkpoint();
        let is_grounded = |index: &usize| arguments[index].is_proof() && !circular.contains(index);
        let leans_on_ground = |index: &usize| {
            arguments[index].leans.iter().all(|input| keyed_from[input].iter().any(is_grounded))
        };
        let rest: BTreeSet<usize> =
            circular.iter().copied().filter(|index| !leans_on_ground(index)).collect();
        if rest.len() == circular.len() {
            break;
        }
        circular = rest;
    }
    for index in circular {
        arguments.entry(index).and_modify(|argument| {
            argument
                .assume("It is proven together with a cycle of obligations that rely on each other.".into());
        });
    }
}
