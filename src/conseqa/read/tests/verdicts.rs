//! Seeded property tests that go on from reading to a small check.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use super::mutate::{mutate, rename, shuffle_keys, to_json};
use super::properties::rounds;
use super::{accepted, fixture, fixture_path, models_in};
use crate::check::{CheckError, Options, check};
use crate::conseqa::model::Model;
use crate::conseqa::read::{load, parse};
use crate::finding::trace::Bounds;
use crate::finding::{Finding, Outcome, Subject};

fn small(requests: u32, max_states: u64) -> Options {
    let bounds = Bounds { requests, ..Bounds::default() };
    Options { bounds, max_states: Some(max_states), threads: Some(1), ..Options::default() }
}

fn seeds() -> Vec<(String, String)> {
    models_in(&["generations", "conformance/messaging", "conformance/isolation", "conformance/soundness"])
}

#[test]
fn a_mutated_model_that_reads_gets_verdicts() {
    let (seeds, mut rng) = (seeds(), Rng::with_seed(5));
    let mut checked = 0;
    for _ in 0..rounds(200) {
        let original = to_json(&rng.choice(&seeds).unwrap().1);
        let mut mutant = original.clone();
        mutate(&mut mutant, &mut rng);
        let Some(model) = parse("mutant.yaml", &mutant.to_string()).ok().filter(|_| mutant != original)
        else {
            continue;
        };
        match std::panic::catch_unwind(|| check(&model, &small(1, 300))) {
            Ok(Ok(findings)) => assert!(findings.results.len() >= model.obligations().len(), "{mutant}"),
            Ok(Err(CheckError::Usage(_))) => continue,
            Ok(Err(error)) => panic!("{error}\n{mutant}"),
            Err(_) => panic!("the check panicked on\n{mutant}"),
        }
        checked += 1;
    }
    assert!(checked > 20, "{checked}");
}

fn ids(model: &Model) -> Vec<String> {
    macro_rules! names {
        ($($table:ident),*) => { [$(model.$table.iter().map(|it| it.name.clone()).collect::<Vec<_>>()),*].concat() };
    }
    let states = model.machines.iter().flat_map(|machine| machine.states.clone()).collect();
    let data = names!(services, schemas, data_models, objects, channels, machines, transitions, pools);
    [data, names!(operations, inputs, transactions, effects, bindings), states].concat()
}

/// Gives the ids new names in another order, and says what each was. An id that is also a keyword stays.
fn rename_ids(model: &mut Value, rng: &mut Rng) -> BTreeMap<String, String> {
    let mut old_names = ids(&accepted(&model.to_string()));
    rng.shuffle(&mut old_names);
    let mut was = BTreeMap::new();
    for (number, old) in old_names.into_iter().enumerate() {
        let new = format!("n{number:03}");
        let renamed = rename(model, &old, &new);
        if parse("renamed.yaml", &renamed.to_string()).is_ok() {
            *model = renamed;
            was.insert(new, old);
        }
    }
    was
}

/// By what each is about, under its old names.
fn verdicts(model: &Value, was: &BTreeMap<String, String>) -> BTreeMap<String, Outcome> {
    let old = |name: &String| was.get(name).unwrap_or(name).clone();
    let about = |finding: &Finding| match &finding.subject {
        Subject::Obligation { property, operation, transaction, requirement } => {
            format!("{} {:?} {property:?} {requirement}", old(operation), transaction.as_ref().map(old))
        }
        Subject::Hazard { hazard, subject, .. } => format!("{hazard:?} {}", old(subject)),
        Subject::Assertion { .. } => unreachable!(),
    };
    let findings = check(&accepted(&model.to_string()), &small(2, 3000)).unwrap();
    findings.results.iter().map(|finding| (about(finding), finding.outcome)).collect()
}

#[test]
fn renaming_ids_and_reordering_keys_changes_no_verdict() {
    let (mut seeds, mut rng) = (seeds(), Rng::with_seed(6));
    rng.shuffle(&mut seeds);
    let mut compared = Vec::new();
    for (name, text) in seeds.iter().take(rounds(8)) {
        let mut model = to_json(text);
        let before = verdicts(&model, &BTreeMap::new());
        let was = rename_ids(&mut model, &mut rng);
        shuffle_keys(&mut model, &mut rng);
        let after = verdicts(&model, &was);
        assert!(was.len() > 4 && before.keys().eq(after.keys()), "{name}: {before:?} and {after:?}");
        // Where the state limit cuts a search off may depend on the order of names.
        for (about, outcome) in
            before.iter().filter(|(about, it)| ![**it, after[*about]].contains(&Outcome::Incomplete))
        {
            assert_eq!(after[about], *outcome, "{name}: {about}\n{model}");
            compared.push(*outcome);
        }
    }
    assert!(compared.contains(&Outcome::Disproven) && compared.contains(&Outcome::Clean), "{compared:?}");
}

#[test]
fn the_model_of_each_generation_gets_its_expected_verdicts() {
    let expected: BTreeMap<String, BTreeMap<String, String>> =
        serde_json::from_str(&fixture("generations/expected.json")).unwrap();
    for (name, verdicts) in expected {
        let model = load(&fixture_path("generations").join(&name)).unwrap();
        let findings = check(&model, &Options { hazards: false, ..small(1, 20_000) }).unwrap();
        assert_eq!(findings.results.len(), verdicts.len(), "{name}");
        for finding in findings.results {
            let found = match (finding.outcome, verdicts[finding.id.as_str()].as_str()) {
                (Outcome::Proven | Outcome::Clean, "holds") => "holds".to_owned(),
                (Outcome::Disproven, _) => {
                    let used = finding.trace().unwrap().bounds;
                    format!("disproven {}/{}", used.requests, used.crashes + used.duplicates)
                }
                (outcome, _) => outcome.word().to_owned(),
            };
            assert_eq!(found, verdicts[finding.id.as_str()], "{name}: {}", finding.id);
        }
    }
}
