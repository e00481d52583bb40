//! Large models and long traces. Sizes are counted in states, never in seconds.

#[path = "../benches/speed/grow.rs"]
mod grow;
mod support;

use serde_json::Value;
use support::{Scratch, repo};

fn results(here: &Scratch, model: String, flags: &str) -> Vec<Value> {
    here.write("model.yaml", model);
    let output = here.run_line(&format!("check model.yaml --json --time-limit 1h {flags}")).exits(1).json();
    assert_eq!(output["cutoff"], Value::Null);
    output["results"].as_array().unwrap().clone()
}

#[test]
fn flags_that_do_not_matter_are_not_searched_and_add_no_steps() {
    let steps = |flags, taken_if| {
        let found = results(&Scratch::new(), grow::branches(flags, taken_if), "--max-states 2000");
        assert_eq!(found[0]["outcome"], "disproven");
        found[0]["trace"]["steps"].clone()
    };
    assert_eq!([steps(24, true), steps(24, false)], [steps(0, true), steps(0, true)]);
}

#[test]
fn a_long_chain_has_a_trace_for_each_operation_which_replays() {
    let here = Scratch::new();
    let found = results(&here, grow::chain(30), "--only idempotency --max-states 2000 --traces traces");
    assert_eq!(found.len(), 30);
    assert!(found.iter().all(|result| result["outcome"] == "disproven"));
    // Each operation starts, commits or recovers, and sends, for both copies of the message. None need end.
    assert_eq!(found[0]["trace"]["steps"], 1 + 2 * (3 * 30 - 1));
    here.run(&["replay", "model.yaml", found[0]["trace"]["file"].as_str().unwrap()]).exits(1);
}

#[test]
fn each_copy_of_a_model_takes_the_states_of_one() {
    let summary = |copies| {
        let found = results(&Scratch::new(), grow::copies(copies), "--max-states 20000");
        let states = found.iter().map(|result| result["states"].as_u64().unwrap()).sum::<u64>();
        [found.len() as u64, states]
    };
    assert_eq!(summary(2), summary(1).map(|count| 2 * count));
}

#[test]
fn unproven_transactions_that_are_serializable_are_decided() {
    let model = std::fs::read_to_string(repo("fixtures/faults/payout-before.yaml")).unwrap();
    let found = results(&Scratch::new(), model, "--max-states 20000");
    let serializable =
        found.iter().filter(|result| result["id"].as_str().unwrap().contains("serializability"));
    assert_eq!(serializable.map(|result| &result["outcome"]).collect::<Vec<_>>(), ["clean"; 5]);
}
