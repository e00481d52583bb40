//! The sketches under `fixtures/sketches`, against the verdicts in their `expected.json`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Scratch, repo};
use crate::verdicts_in;

fn expected(folder: &str) -> BTreeMap<String, Value> {
    serde_json::from_str(
        &std::fs::read_to_string(repo(&format!("fixtures/sketches/{folder}expected.json"))).unwrap(),
    )
    .unwrap()
}

/// Nothing else has a trace, and every trace replays.
fn agree(folder: &str, prefix: &str, flags: &[&str]) {
    let sketches: Vec<_> =
        expected(folder).into_iter().filter(|(name, _)| name.starts_with(prefix)).collect();
    assert!(!sketches.is_empty());
    for (name, wanted) in sketches {
        let (here, path) = (Scratch::new(), repo(&format!("fixtures/sketches/{folder}{name}")));
        let found = verdicts_in(
            &here.run(&[&["check", &path, "--json", "--traces", "traces"], flags].concat()).json(),
        );
        assert_eq!(serde_json::to_value(&found).unwrap(), wanted, "{name}");
        if found.values().any(|verdict| verdict.starts_with("disproven")) {
            let replayed = here.run(&["replay", &path, "traces", "--json"]).exits(1).json();
            assert!(
                replayed["results"].as_array().unwrap().iter().all(|result| result["result"] == "violates"),
                "{name}"
            );
        }
    }
}

#[test]
fn python_and_sql_mean_what_they_do_elsewhere() {
    agree("", "python/", &[]);
    agree("", "sql/", &[]);
}

#[test]
fn transactions_race_as_on_postgresql() {
    agree("", "concurrency/", &[]);
}

#[test]
fn faults_follow_their_rules() {
    agree("", "faults/", &[]);
}

#[test]
fn each_incident_shows_its_bug_and_its_fix_does_not() {
    agree("incidents/", "", &[]);
}

#[test]
fn whole_systems_finish_at_the_default_bounds() {
    agree("systems/", "", &["--time-limit", "10m"]);
}

#[test]
fn stateright_agrees() {
    for prefix in ["concurrency/", "faults/s", "faults/t", "faults/h"] {
        agree("", prefix, &["--engine", "stateright"]);
    }
}

#[test]
fn each_refusal_gives_its_reason_and_its_line() {
    let reasons = [
        ("computing_with_another_type", "tsvector can be stored and read, but not computed with"),
        ("float", "there are no floats"),
        ("global_assigned", "cannot be assigned to"),
        ("global_changed_in_place", "`SEEN` is a top-level value"),
        ("handler_reads_calls", "cannot read `.calls`"),
        ("import_os", "`import` of a whole module"),
        ("property_raises", "the property positive raises AttributeError"),
        ("property_without_assert", "has no `assert`"),
        ("property_writes", "cannot use SQL that writes"),
        ("recursion", "calls itself"),
        ("service_uses_sql", "the service `charge` cannot use SQL"),
        ("sql_from_an_f_string", "must be a constant"),
        ("trigger_on_a_touched_table", "has a trigger"),
        ("unknown_column", "has no column `owner`"),
        ("unknown_option", "`delivery` takes"),
        ("unknown_parameter", "`:owner` is neither"),
    ];
    assert_eq!(reasons.len(), expected("").keys().filter(|name| name.starts_with("refused/")).count());
    for (name, reason) in reasons {
        let path = repo(&format!("fixtures/sketches/refused/{name}.py"));
        Scratch::new().run(&["check", &path]).exits(2).complains(reason).complains(&format!("{name}.py:"));
    }
}
