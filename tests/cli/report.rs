use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

fn report(here: &Scratch, flags: &str) -> Value {
    let run = here.check(&format!("--report report.json {flags}"));
    assert!(run.code < 2, "{run:?}");
    here.json("report.json")
}

#[test]
fn format_4_has_conseqas_keys_in_order_and_no_others() {
    let here = Scratch::new();
    here.shop(&[
        ("mail", Unspecified, BY_ORDER),
        ("pay", Repeats, BY_ORDER),
        ("ship", Deduplicated, BY_ORDER),
    ]);
    let report = report(&here, "--no-hazards");
    let [mail, pay, ship] = &report["obligations"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(keys(&report), "format model_revision obligations");
    assert_eq!(keys(mail), "id property subject status summary assumptions evidence");
    assert_eq!(keys(pay), "id property subject status summary assumptions evidence counterexample");
    assert_eq!(keys(ship), "id property subject status summary scope assumptions evidence");
    assert_eq!([&mail["status"], &pay["status"], &ship["status"]], ["unknown", "disproven", "proven"]);
    assert_eq!(pay["subject"], json!({ "kind": "operation", "operation": "pay", "requirement": 0 }));
    let trace = pay["counterexample"]["trace"].as_array().unwrap();
    assert_eq!([keys(&trace[0]), keys(&trace[trace.len() - 1])], ["description", "actor description"]);
    assert_eq!(trace[trace.len() - 1]["actor"], "pay");
    assert!(here.read("report.json").starts_with("{\n  \"format\": 4,\n"));
}

#[test]
fn each_format_spells_a_transactions_obligation_its_own_way() {
    let here = Scratch::new();
    here.copy("fixtures/conformance/isolation/lost-update-read-committed.yaml", "model.yaml");
    for format in 2..=10 {
        let report = report(&here, &format!("--report-format {format} --only serializability"));
        let obligation = &report["obligations"][0];
        let modern = format >= 7;
        let property = match modern {
            true => json!({ "kind": "transaction_serializability" }),
            false => json!({ "kind": "custom", "name": "transaction_serializability" }),
        };
        assert_eq!((&report["format"], &obligation["property"]), (&json!(format), &property));
        assert_eq!(report.get("dsl"), (format >= 5).then_some(&json!(6)));
        assert_eq!(obligation["subject"].get("requirement").is_some(), modern);
        assert_eq!(obligation.get("remedy").is_some(), modern);
    }
}

#[test]
fn format_2_has_no_scope() {
    let here = Scratch::new();
    here.shop(&[("ship", Deduplicated, BY_ORDER)]);
    let has_scope =
        |format| report(&here, &format!("--report-format {format}"))["obligations"][0].get("scope").is_some();
    assert_eq!([2, 3].map(has_scope), [false, true]);
}

#[test]
fn a_hazard_is_a_note_with_its_trace() {
    let here = Scratch::new();
    here.copy("models/incidents/23-oscar-lock-order.yaml", "model.yaml");
    let report = report(&here, "--only hazard.deadlock");
    let note = report["notes"].as_array().unwrap().last().unwrap();
    let message = note["message"].as_str().unwrap();
    assert_eq!(keys(note), "subject message");
    assert!(message.starts_with("hazard.deadlock.") && message.contains("Trace: (1) "), "{message}");
}

#[test]
fn format_10_names_each_obligation_by_its_key_even_through_a_merge() {
    let here = Scratch::new();
    here.shop(&[("pay", Deduplicated, &["order_id", "user_id", "order_id"])]);
    here.write("run.json", here.check("--json --only idempotency.2").stdout);
    let report = here.run_line("merge run.json --report - --report-format 10").exits(0).json();
    assert_eq!([&report["format"], &report["fact_format"]], [10, 1]);
    let key = json!({
        "subject": { "kind": "operation", "operation": "pay" },
        "property": "idempotency",
        "requirement_key": [{ "source": { "kind": "input", "id": "pay_in" }, "path": ["order_id"] }],
        "occurrence": 1,
    });
    assert_eq!(report["obligations"][0]["key"], key);
}
