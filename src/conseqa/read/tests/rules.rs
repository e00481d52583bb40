//! Each validation rule, through the cases of `fixtures/invalid/cases.yaml`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{BASE, accepted, assert_says, edited, fixture, mutate, refused};
use crate::conseqa::read::{load_lenient, parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub rule: serde_json::Value,
    model: Option<String>,
    edit: Vec<(String, String)>,
    pub error: String,
    help: Option<String>,
    at: Option<String>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        serde_json::from_value(mutate::to_json(&fixture("invalid/cases.yaml"))).unwrap()
    }

    pub fn text(&self) -> String {
        let valid = fixture(&format!("invalid/{}", self.model.as_deref().unwrap_or("base.yaml")));
        self.edit.iter().fold(valid, |text, (old, new)| edited(&text, old, new))
    }

    fn shortfall(&self) -> Option<String> {
        let Err(error) = parse("model.yaml", &self.text()) else { return Some("no error".into()) };
        let is_right = matches!(&error.with_lines()[..], [(only, line)]
            if only.message.contains(&self.error)
                && only.help.as_deref().unwrap_or_default().contains(self.help.as_deref().unwrap_or_default())
                && line.contains(self.at.as_ref().unwrap_or(&self.edit[0].1)));
        (!is_right).then(|| error.to_string())
    }
}

#[test]
fn one_mistake_gives_one_error_on_its_line() {
    let describe =
        |case: &Case| Some(format!("rule {}: wanted {}, got\n{}", case.rule, case.error, case.shortfall()?));
    let failures: Vec<String> = Case::all().iter().filter_map(describe).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_rule_has_a_case() {
    let covered: BTreeSet<u64> = Case::all().iter().filter_map(|case| case.rule.as_u64()).collect();
    assert_eq!(covered, (1..=42).collect());
}

#[test]
fn mistakes_of_every_sort_are_reported_together_in_file_order() {
    let mistakes = [
        ("isolation: snapshot", "isolaton: snapshot", "unknown key `isolaton`"),
        ("fields: [due]", "fields: [version]", "a write must not set it"),
        ("data_model: archive", "data_model: attic", "unknown data model `attic`"),
        ("path: town", "path: village", "has no field `village`"),
        ("      - {kind: complete} # reminded\n", "", "needs a terminal"),
        ("{grouping: {Lent: [town], Renewed: [days]}, ordering: within_group}", "{}", "`grouping_key` needs"),
        ("value: 2}", "value: -1}", "expected a whole number"),
    ];
    let error = refused(&mistakes.iter().fold(fixture(BASE), |text, (old, new, _)| edited(&text, old, new)));
    mistakes.iter().for_each(|(_, _, message)| assert_says(&error, message));
    assert_says(&error, "7 errors in all");
    assert!(error.with_lines().is_sorted_by_key(|(error, _)| error.origin));
}

#[test]
fn what_only_looks_wrong_is_valid() {
    for (old, new) in [
        ("value: lost", "value: 7"),
        ("value: lost", "value: {kind: literal, value: \"input:event\"}"),
        ("              schema: Loan\n", "              schema: Lent\n"),
        ("{components: [{source: input:ask, path: loan_id}]}, result", "{components: []}, result"),
        ("input:ask, path: loan_id}]}, result", "transaction_output:receipt, path: id}]}, result"),
        ("fields: [due]", "fields: [status, loan_id]"),
        ("      - {kind: execute_effect_intent, intent: announcement}\n", ""),
        ("intent: announcement}", "intent: announcement, bind: null}"),
        ("input:notice, path: town", "state_machine_subject:loan_life, path: due"),
        ("transaction_output:receipt, path: id", "effect:announce, path: id"),
        ("states: [wanted, out]", "states: [wanted, out, wanted]"),
        ("branch: Place", "branch: Place\n      renewal_of: Loan?"),
    ] {
        accepted(
            &edited(&fixture(BASE), old, new).replace("lend_again, path: loan_id", "lend_again, path: seq"),
        );
    }
}

#[test]
fn a_transition_may_name_an_input_of_an_operation_that_applies_it() {
    let linked = |input: &str| {
        let link = format!(
            "{{source: {{components: [{{source: {input}, path: seq}}]}}, target: {{components: []}}}}"
        );
        let old = "lending, schema: Lent, idempotency_key_propagation: []";
        edited(&fixture(BASE), old, &old.replace("[]", &format!("[{link}]")))
    };
    accepted(&linked("input:ask"));
    assert_says(&refused(&linked("input:event")), "belongs to the operation `track`, not to `hand_over`");
}

#[test]
fn a_lenient_load_gives_a_model_whenever_ids_and_paths_resolve() {
    let folder = tempfile::tempdir().unwrap();
    let load = |old: &str, new: &str| {
        let path = folder.path().join("model.yaml");
        std::fs::write(&path, edited(&fixture(BASE), old, new)).unwrap();
        load_lenient(&path)
    };
    let (model, error) = load("      - {kind: complete} # reminded\n", "").unwrap();
    assert_eq!(model.operations.len(), 3);
    assert_says(&error.unwrap(), "needs a terminal");
    assert!(load("revision: 1", "revision: 2").unwrap().1.is_none());
    assert!(load("path: town", "path: village").is_err());
}
