//! Each cause gets a trace, and what a trace says is true of its steps.

use itertools::Itertools;

use super::{flash_sale, options};
use crate::check::{Checkable, Method, Options, check};
use crate::conseqa::generate::parse;
use crate::conseqa::model::Model;
use crate::finding::trace::{Event, ItemKind, StepKind, Trace};
use crate::finding::{Finding, Outcome, Replay};

const TWO_CULPRITS: &str = "causes/charged-and-credited-twice.yaml";

fn text(name: &str) -> String {
    std::fs::read_to_string(format!("fixtures/{name}")).unwrap()
}

fn fixture(name: &str) -> Model {
    parse(&text(name)).unwrap()
}

fn finding(model: &Model, id: &str) -> Finding {
    check(model, &Options { only: vec![id.into()], ..options(Method::SearchOnly) }).unwrap().results.remove(0)
}

fn trace(model: &Model, id: &str) -> Trace {
    finding(model, id).traces.remove(0)
}

fn told(trace: &Trace, steps: &[usize]) -> Vec<String> {
    steps.iter().map(|&step| trace.steps[step].description.clone()).collect()
}

#[test]
fn each_culprit_gets_a_trace_that_replays_as_its_own() {
    let model = fixture(TWO_CULPRITS);
    let found = finding(&model, "idempotency");
    assert_eq!(found.traces.iter().map(|trace| &trace.culprit).collect_vec(), ["charge", "add_to_balance"]);
    assert!(!found.cut_short);
    for trace in &found.traces {
        let Replay::Violates(replayed) = model.replay(trace).unwrap() else { panic!("{}", trace.culprit) };
        assert_eq!(replayed.culprit, trace.culprit);
    }
}

#[test]
fn a_limit_that_may_hide_a_culprit_is_reported() {
    let model = fixture(TWO_CULPRITS);
    let with = |max_states| {
        let only = vec!["idempotency".into()];
        let limited =
            Options { only, max_states: Some(max_states), reduce: false, ..options(Method::SearchOnly) };
        check(&model, &limited).unwrap().results.remove(0)
    };
    let first = (1..200).map(with).find(|found| found.outcome == Outcome::Disproven).unwrap();
    assert_eq!((first.traces.len(), first.cut_short), (1, true));
}

#[test]
fn a_deadlock_shows_each_wait_and_each_lock() {
    let trace = trace(&flash_sale(), "hazard.deadlock");
    let edges = &trace.cycle.as_ref().unwrap().edges;
    assert_eq!(trace.clash, edges.iter().flat_map(|edge| edge.steps).sorted().collect_vec());
    assert_eq!(trace.clash.len(), 4);
    for edge in edges {
        let row = edge.explanation.split(" needs ").nth(1).and_then(|rest| rest.split(',').next()).unwrap();
        let [waits, locks] = edge.steps.map(|step| &trace.steps[step]);
        assert!(waits.actor == edge.from && waits.description.starts_with(&format!("waits for {row}")));
        assert!(locks.actor == edge.to && locks.description.contains(row), "{}", locks.description);
    }
}

#[test]
fn a_lost_update_links_the_writes_of_the_field_that_is_lost() {
    let trace = trace(&flash_sale(), "add_stock.transaction_serializability");
    let edges = &trace.cycle.as_ref().unwrap().edges;
    assert!(edges.iter().all(|edge| edge.explanation.contains("available of stock")), "{edges:?}");
    let writes = told(&trace, &trace.clash);
    assert!(writes.len() == 2 && writes.iter().all(|write| write.starts_with("writes stock")), "{writes:?}");
}

#[test]
fn a_row_from_the_start_is_not_new() {
    let trace = trace(&flash_sale(), "add_stock.transaction_serializability");
    let changes = trace.steps.iter().flat_map(|step| &step.changes);
    let rows = changes.filter(|change| change.kind == ItemKind::Row).collect_vec();
    assert!(!rows.is_empty() && rows.iter().all(|change| change.before.is_some()), "{rows:?}");
}

#[test]
fn a_lock_and_its_read_are_one_step_that_says_when_it_found_no_row() {
    let trace = trace(&fixture("conformance/postgres/first-credit.yaml"), "transaction_serializability");
    let locks = trace
        .steps
        .iter()
        .filter(|step| matches!(step.events[..], [Event::Locked { .. }, Event::Read { .. }]));
    assert_eq!(locks.filter(|step| step.description.starts_with("finds no row to lock")).count(), 2);
}

#[test]
fn a_snapshot_is_taken_before_the_wait() {
    let trace =
        trace(&fixture("conformance/postgres/parent-lock-snapshot.yaml"), "transaction_serializability");
    let wait = trace.steps.iter().filter(|step| step.name.kind == StepKind::Wait).exactly_one().unwrap();
    assert!(wait.description.starts_with("takes its snapshot, and waits for seats(seat#1)"), "{wait:?}");
}

#[test]
fn a_compare_and_set_on_the_old_value_loses_no_update() {
    let racy = text("causes/read-and-write-apart.yaml");
    let lost = trace(&parse(&racy).unwrap(), "hazard.lost_update");
    assert!(
        lost.culprit == "save" && lost.conclusion.contains("refunded of payments"),
        "{}",
        lost.conclusion
    );
    let compared = "{kind: compare_and_set, compare: [{field: refunded, expected: {source: transaction_output:seen, path: refunded}}],";
    let rejected = "        rejected: {steps: [{kind: return, request: req, outcome: {kind: ok, values: {kind: deterministic, from: []}}}]}\n";
    let guarded = racy.replace("{kind: update,", compared).replace(
        "        transaction:\n          id: save",
        &format!("{rejected}        transaction:\n          id: save"),
    );
    assert_eq!(finding(&parse(&guarded).unwrap(), "hazard.lost_update").outcome, Outcome::Clean);
}

#[test]
fn the_hint_for_a_key_per_click_changes_the_code() {
    let trace = trace(&fixture("causes/key-per-click.yaml"), "idempotency");
    let hint = &trace.assumed.iter().exactly_one().unwrap().text;
    assert!(hint.contains("send that key with its calls") && !hint.contains("eclare"), "{hint}");
}
