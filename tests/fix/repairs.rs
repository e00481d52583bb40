//! Which edits are offered, and which are not.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::{model, titles};

fn fixture(name: &str, replacements: &[(&str, &str)]) -> Scratch {
    model(&format!("fixtures/conformance/{name}.yaml"), replacements)
}

fn incident(name: &str) -> Scratch {
    model(&format!("models/incidents/{name}.yaml"), &[])
}

/// Expects exactly these edits, and that a fresh check of the written model agrees with every claimed outcome.
#[track_caller]
fn repaired_within(here: &Scratch, bounds: &str, expected: &[&str]) -> Value {
    let plan = here.run_line(&format!("fix model.yaml --json --out fixed.yaml {bounds}")).exits(0).json();
    let mut found = titles(&plan["edits"]);
    found.sort_unstable();
    assert_eq!(found, expected);
    let checked = here.run_line(&format!("check fixed.yaml --json {bounds}")).exits(0).json();
    for result in checked["results"].as_array().unwrap() {
        let claimed =
            plan["results"].as_array().unwrap().iter().find(|claimed| claimed["id"] == result["id"]);
        assert_eq!(result["outcome"], claimed.map_or(json!("clean"), |it| it["outcome"].clone()), "{result}");
    }
    plan
}

#[track_caller]
fn repaired_by(here: &Scratch, expected: &[&str]) -> Value {
    repaired_within(here, "--crashes 0", expected)
}

#[test]
fn one_edit_that_repairs_several_findings_is_shown_once() {
    let plan = repaired_within(
        &model("models/flash_sale.yaml", &[]),
        "",
        &[
            "Give charge the idempotency key order_id",
            "Key the commit of reserve_stock by order_id",
            "Lock stock before add_stock reads it as before_shipment",
        ],
    );
    let lock = plan["edits"]
        .as_array()
        .unwrap()
        .iter()
        .find(|edit| edit["promise"].to_string().contains("FOR NO KEY UPDATE"));
    let needed_for =
        json!(["oblig.restock.add_stock.transaction_serializability.0", "hazard.deadlock.shop_db"]);
    assert_eq!(lock.unwrap()["needed_for"], needed_for);
    assert_eq!(plan["unrepaired"], json!([]));
}

#[test]
fn edits_that_help_only_together_are_found() {
    let edits = [
        "Give charge_card the idempotency key purchase_id",
        "Require one result of charge_card for each purchase_id",
    ];
    repaired_by(&incident("01-akash-top-up"), &edits);
}

#[test]
fn an_edit_that_would_break_something_else_brings_its_cure() {
    let plan = repaired_within(
        &incident("14-machinery-early-ack"),
        "",
        &["Deliver to task at least once", "Give send_email the idempotency key task_id"],
    );
    assert_eq!(plan["edits"][1]["needed_for"], json!(["oblig.run_task.idempotency.0"]));
}

#[test]
fn alternatives_follow_in_order_of_cost_and_say_whether_they_are_proven() {
    let here = fixture("isolation/lost-update-read-committed", &[]);
    let plan = here.run_line("fix model.yaml --json --only serializability --crashes 0").exits(0).json();
    assert!(titles(&plan["edits"])[0].starts_with("Lock "));
    let others = plan["alternatives"].as_array().unwrap();
    let found: Vec<_> =
        others.iter().map(|it| (titles(&it["edits"])[0], it["results"][0]["outcome"].as_str())).collect();
    let expected = [
        ("Raise the isolation of credit_account to snapshot", Some("proven")),
        ("Raise the isolation of credit_account to serializable", Some("proven")),
    ];
    assert_eq!(found, expected);
}

#[test]
fn lanes_are_ordered_and_serialized_in_each_generation() {
    repaired_by(&fixture("topology/catalog-different-topic-key", &[]), &["Order price_changes by sku"]);
    let serial = ["Run one attempt at a time in each lane of change"];
    repaired_by(&fixture("topology/catalog-lane-concurrency-2", &[]), &serial);
    let route = "Route change by its key, with consistent hashing";
    repaired_by(&fixture("topology/layered-round-robin", &[]), &[route]);
}

#[test]
fn a_missing_runtime_is_declared_whole() {
    let here = fixture("topology/layered-round-robin", &[]);
    here.write("model.yaml", here.read("model.yaml").split("runtime:").next().unwrap());
    let edits = [
        "Order price_changes by sku",
        "Route change by its key, with consistent hashing",
        "Run one attempt at a time on each member of change_workers",
    ];
    repaired_by(&here, &edits);
}

#[test]
fn locks_are_put_in_one_order() {
    repaired_by(
        &incident("23-oscar-lock-order"),
        &["Lock the rows of stock_records in one order in allocate_stock"],
    );
}

#[test]
fn an_ordering_gets_a_cursor() {
    let here = incident("17-ghost-stale-webhook");
    repaired_by(&here, &["Store created in subscriptions, and check it in save_subscription"]);
    assert!(here.read("fixed.yaml").contains("last_created: timestamp"));
}

#[test]
fn a_conditional_outcome_gets_the_fact_to_declare() {
    let here =
        model("models/incidents/01-akash-top-up-fixed.yaml", &[(", disposition: terminal}}}},", "}}}},")]);
    repaired_by(&here, &["Declare the error declined of charge_card terminal"]);
}

#[test]
fn only_an_error_with_a_retryable_cause_becomes_retryable() {
    let edit = "Declare the error unavailable of refund retryable, as its cause is";
    repaired_by(&fixture("messaging/error-terminal", &[]), &[edit]);
    incident("06-mastodon-replay-error").run_line("fix model.yaml").exits(0).never_says("retryable");
}

#[test]
fn declared_redelivery_is_never_given_up() {
    fixture("messaging/closed-cycle", &[])
        .run_line("fix model.yaml --requests 1 --crashes 0")
        .exits(0)
        .never_says("at_most_once");
}

#[test]
fn where_nothing_helps_it_says_so_and_fails() {
    let here = fixture("messaging/race", &[]);
    let before = here.read("model.yaml");
    here.run_line("fix model.yaml --write")
        .exits(1)
        .says("Not repaired: oblig.quote_shipping.result_replay.0 (disproven)")
        .says("Tried")
        .never_says("+++");
    assert_eq!(here.read("model.yaml"), before);
}

#[test]
fn only_selects_what_is_repaired_and_what_decides_the_exit_code() {
    let here = model("models/flash_sale.yaml", &[]);
    let plan = here.run_line("fix model.yaml --json --only charge_card --requests 1").exits(0).json();
    assert_eq!(titles(&plan["edits"]), ["Give charge the idempotency key order_id"]);
    here.run_line("fix model.yaml --only nothing_of_the_kind").exits(2).complains("nothing_of_the_kind");
}

#[test]
fn a_check_that_a_limit_stops_confirms_nothing() {
    let here = model("models/webhook.yaml", &[]);
    here.run_line("fix model.yaml --max-states 1").exits(3).says("did not finish").never_says("+++");
}

#[test]
fn rivals_are_raised_to_serializable_together() {
    let edit = "Raise the isolation of sign_off_backup, sign_off_primary to serializable";
    repaired_by(&fixture("isolation/write-skew-snapshot", &[]), &[edit]);
}

/// With no crashes, only a deadlock interrupts `place_order`, and the lock would end those.
#[test]
fn an_edit_that_turns_another_obligation_vacuous_is_not_offered() {
    let here = model("models/flash_sale.yaml", &[]);
    here.run_line("fix model.yaml --only serializability --crashes 0 --no-hazards")
        .exits(0)
        .says("Raise the isolation")
        .never_says("Lock stock");
}

#[test]
fn a_row_that_may_be_missing_is_created_and_not_locked() {
    let edits = ["Create the row of wallets before add reads it"];
    repaired_by(&fixture("postgres/first-credit", &[]), &edits);
}

#[test]
fn a_parent_is_locked_at_read_committed_and_written_under_a_snapshot() {
    let lock = "          - {kind: lock, mode: exclusive, order: {kind: unspecified},
             target: {object: seats, predicate: {kind: eq, field: seat_id, value: {source: input:hold, path: seat_id}}}}\n";
    let unlocked = fixture("postgres/parent-lock", &[(lock, "")]);
    repaired_by(&unlocked, &["Lock the parent row in seats before holds in take"]);
    let written = ["Write the parent row in seats before holds in take"];
    repaired_by(&fixture("postgres/parent-lock-snapshot", &[]), &written);
    let plan = repaired_by(&fixture("postgres/parent-may-be-missing", &[]), &written);
    assert!(plan["edits"][0]["promise"].to_string().contains("If it finds no row, roll back"));
}

#[test]
fn a_write_back_becomes_a_compare_and_set() {
    let here = fixture("postgres/write-back", &[]);
    let edits = ["Write refunded in save only if it is still what load read"];
    repaired_within(&here, "--crashes 0 --duplicates 0", &edits);
    assert!(here.read("fixed.yaml").contains("compare_and_set"));
}
