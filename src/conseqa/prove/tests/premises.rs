//! Each premise is needed: without it, something is proven that the search refutes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::attack::{in_parallel, options, save, seeds_from_environment};
use super::{fixtures, proofs};
use crate::check::{Method, Options, check};
use crate::conseqa::generate::shrink::shrink;
use crate::conseqa::generate::{model, parse, tree};
use crate::conseqa::model::Model;
use crate::conseqa::prove::premise::Premise;
use crate::finding::Outcome;

/// The premises that no execution can expose. docs/internals/proofs.md gives the reason for each.
const UNEXPOSED: &[Premise] = &[
    Premise::ResultOfSameSchema,
    Premise::IntentOfOwnClass,
    Premise::Unversioned,
    Premise::OutcomeKeyed,
    Premise::RequestSchema,
    Premise::ArtifactAvailable,
    Premise::NoBatching,
    Premise::CommittedRead,
    Premise::WriteOrder,
    Premise::NoWeakerWriter,
    Premise::NeverReplaced,
    Premise::FieldOnlyAdvances,
];

/// The ids of the obligations that only the dropped premise kept from a proof.
fn gained_without(premise: Premise, model: &Model) -> Vec<String> {
    let (sound, unsound) = (proofs(model), premise.dropped(|| proofs(model)));
    unsound
        .into_iter()
        .filter(|(id, proof)| proof.scope.is_some() && sound[id].scope.is_none())
        .map(|(id, _)| id)
        .collect()
}

fn is_refuted(model: &Model, id: &str) -> bool {
    let options = Options { only: vec![id.to_string()], ..options(Method::SearchOnly) };
    let is_trace = |outcome| matches!(outcome, Outcome::Disproven | Outcome::Conditional);
    check(model, &options)
        .is_ok_and(|found| found.results.iter().any(|result| result.id == id && is_trace(result.outcome)))
}

fn exposes(premise: Premise, model: &Model) -> bool {
    gained_without(premise, model).iter().any(|id| is_refuted(model, id))
}

fn unexposed_by_fixtures() -> BTreeSet<Premise> {
    let fixtures = fixtures();
    let is_exposed = |premise| {
        fixtures.iter().any(|fixture| {
            let has_trace = |id: &String| {
                fixture
                    .expected
                    .get(id)
                    .is_some_and(|verdict| verdict.starts_with("disproven") || verdict == "conditional")
            };
            fixture.expected.keys().any(has_trace)
                && gained_without(premise, &fixture.model)
                    .iter()
                    .any(|id| has_trace(id) && is_refuted(&fixture.model, id))
        })
    };
    Premise::ALL.iter().copied().filter(|&premise| !is_exposed(premise)).collect()
}

#[test]
fn dropping_any_premise_proves_something_false() {
    assert_eq!(unexposed_by_fixtures(), UNEXPOSED.iter().copied().collect());
}

#[test]
fn the_manual_explains_each_premise_that_nothing_exposes() {
    let manual = include_str!("../../../../docs/internals/proofs.md");
    for premise in UNEXPOSED {
        assert!(manual.contains(&format!("`{premise:?}`")), "{premise:?}");
    }
}

#[test]
#[ignore = "looks for a model for each premise that has no fixture; see docs/internals/proofs.md"]
fn find_premise_fixtures() {
    let wanted = Mutex::new(unexposed_by_fixtures());
    let still_wanted = || wanted.lock().expect("no thread panics with the lock");
    in_parallel(seeds_from_environment(), |seed| {
        let model = parse(&model(seed)).expect("a valid model");
        let premises = still_wanted().clone();
        for premise in premises.into_iter().filter(|&premise| exposes(premise, &model)) {
            if still_wanted().remove(&premise) {
                let small =
                    shrink(tree(seed), |text| parse(text).is_ok_and(|model| exposes(premise, &model)));
                println!("{} (seed {seed})", save(&format!("{premise:?}.yaml"), &small));
            }
        }
    });
    println!("no model found for {:?}", still_wanted());
}
