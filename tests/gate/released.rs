//! The files that a release wrote still open whole.

use std::fs;

use serde_json::Value;

use crate::support::{Scratch, repo};

const RELEASE: &str = "fixtures/released/804505c";

fn released() -> Scratch {
    let here = Scratch::new();
    for folder in [".", "traces", "cases"] {
        for entry in fs::read_dir(repo(&format!("{RELEASE}/{folder}"))).unwrap().map(Result::unwrap) {
            let name = format!("{folder}/{}", entry.file_name().display());
            if entry.path().is_file() {
                here.copy(&format!("{RELEASE}/{name}"), &name);
            }
        }
    }
    here
}

/// Later versions may add keys, and nothing else.
#[track_caller]
fn assert_holds(new: &Value, old: &Value) {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().for_each(|(key, old)| assert_holds(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds(new, old));
        }
        _ => assert_eq!(new, old),
    }
}

#[test]
fn a_result_reads_back_key_for_key_whichever_version_wrote_it() {
    let here = released();
    let mut old = here.json("result.json");
    old["version"] = "0.0.1".into();
    here.write("older.json", old.to_string());
    let new = here.run_line("merge older.json --traces traces --json").exits(1).json();
    ["results", "bounds", "run", "all_ids", "notes"]
        .iter()
        .for_each(|key| assert_holds(&new[key], &old[key]));
}

#[test]
fn baselines_and_waivers_still_excuse_what_they_did() {
    let here = released();
    for gate in ["--baseline result.json", "--baseline report.json", "--waivers waivers.yaml"] {
        here.run_line(&format!("merge result.json {gate}")).exits(0);
        here.check(&format!("--only serializability {gate}")).exits(0);
    }
}

#[test]
fn each_trace_still_violates() {
    let here = released();
    here.run_line("replay model.yaml traces").exits(1).says("Replayed 4 traces: 4 still violating.");
}

#[test]
fn the_ledger_keeps_each_entry_and_can_be_added_to() {
    let here = released();
    let before = here.read("ledger.jsonl");
    for line in before.lines() {
        let old: Value = serde_json::from_str(line).unwrap();
        let history = format!("ledger history {} --ledger ledger.jsonl --json", old["id"].as_str().unwrap());
        assert!(
            here.run_line(&history).exits(0).json()["entries"].as_array().unwrap().contains(&old),
            "{line}"
        );
    }
    here.run_line("merge result.json --ledger ledger.jsonl").exits(1).says("1 waived");
    assert!(here.read("ledger.jsonl").starts_with(&before));
}

#[cfg(unix)]
#[test]
fn cases_reach_a_driver_and_test_results_are_folded() {
    let here = released();
    here.run(&["drive", "cases", "--driver", "exit 0", "--out", "driven.json"]).exits(2);
    assert_eq!(here.json("driven.json")["results"].as_array().unwrap().len(), 2);
    let run = here.run_line("assure sale.yaml --requests 1 --results tests.json --json").exits(1).json();
    let tests = here.json("tests.json");
    for test in tests["results"].as_array().unwrap() {
        let mut all = run["obligations"].as_array().unwrap().iter();
        let reason = all.find(|one| one["id"] == test["obligation"]).unwrap()["reason"].as_str().unwrap();
        assert!(reason.contains(test["reason"].as_str().unwrap()), "{reason}");
    }
}
