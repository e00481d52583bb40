//! The rules against the fixtures' expected verdicts, and against the search.

pub mod attack;
mod premises;
mod reasons;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Proof, prove};
use crate::conseqa::generate::parse;
use crate::conseqa::model::Model;

pub struct Fixture {
    /// Relative to fixtures/.
    pub name: String,
    pub model: Model,
    pub expected: BTreeMap<String, String>,
}

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture_path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn load(text: &str) -> Model {
    parse(text).unwrap_or_else(|errors| panic!("{errors}\n{text}"))
}

/// Every model that has expected verdicts.
pub fn fixtures() -> Vec<Fixture> {
    let folders = [
        "causes",
        "premises",
        "reductions",
        "conformance/soundness",
        "conformance/postgres",
        "conformance/no-false-alarm",
        "conformance",
        "bench",
    ];
    let in_folder = |folder: &str| {
        let listed: BTreeMap<String, BTreeMap<String, String>> =
            serde_json::from_str(&fixture_text(&format!("{folder}/expected.json")))
                .expect("verdicts by model");
        let fixture = |(file, expected)| {
            let name = format!("{folder}/{file}");
            Fixture { model: load(&fixture_text(&name)), name, expected }
        };
        listed.into_iter().map(fixture).collect::<Vec<_>>()
    };
    folders.into_iter().flat_map(in_folder).collect()
}

/// By id of obligation.
fn proofs(model: &Model) -> BTreeMap<String, Proof> {
    let obligations = model.obligations();
    let verdicts = prove(model, &obligations).verdicts;
    obligations.into_iter().map(|obligation| obligation.id).zip(verdicts).collect()
}

#[test]
fn proofs_agree_with_every_expected_verdict() {
    let mut faults = Vec::new();
    let mut compared = 0;
    for Fixture { name, model, expected } in fixtures() {
        for (id, proof) in proofs(&model) {
            assert_ne!(proof.scope.is_some(), proof.remedy.is_some(), "{name} {id}");
            assert!(proof.scope.is_some() || !proof.evidence.is_empty(), "{name} {id} has no obstacle");
            assert!(proof.scope.is_none() || !proof.assumptions.is_empty(), "{name} {id} assumes nothing");
            let Some(verdict) = expected.get(&id).filter(|verdict| *verdict != "holds") else { continue };
            compared += 1;
            if (verdict == "proven") != proof.scope.is_some() {
                faults.push(format!("{name} {id} should be {verdict}: {proof:#?}"));
            }
        }
    }
    assert!(compared > 100, "only {compared} verdicts were compared");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
