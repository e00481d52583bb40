//! The example models, and the traces saved from them.

mod support;

use serde_json::Value;
use support::{Scratch, repo, verdicts_in};

/// Each id whose outcome is not `proven` or `clean`.
fn faults(model: &str, flags: &[&str], code: i32) -> Vec<String> {
    let output = Scratch::new().run(&[&["check", &repo(model), "--json"], flags].concat()).exits(code).json();
    let results = output["results"].as_array().unwrap().iter();
    results
        .filter(|result| result["outcome"] != "proven" && result["outcome"] != "clean")
        .map(|result| format!("{} {}", result["id"].as_str().unwrap(), result["outcome"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_flash_sale_has_its_four_bugs_and_its_twin_is_proven() {
    let expected = [
        "oblig.charge_card.idempotency.0 disproven",
        "oblig.place_order.idempotency.0 disproven",
        "oblig.place_order.recoverability.0 disproven",
        "oblig.restock.add_stock.transaction_serializability.0 disproven",
        "hazard.deadlock.shop_db disproven",
    ];
    assert_eq!(faults("models/flash_sale.yaml", &[], 1), expected);
    assert!(faults("models/flash_sale_fixed.yaml", &["--require-proven"], 0).is_empty());
}

#[test]
fn the_webhook_fails_each_requirement_and_its_twin_is_what_fix_writes() {
    let expected = [
        "oblig.on_invoice_paid.credit_wallet.transaction_serializability.0 disproven",
        "oblig.on_invoice_paid.idempotency.0 disproven",
        "oblig.on_invoice_paid.recoverability.0 disproven",
        "hazard.stale_replay.credit_wallet disproven",
    ];
    assert_eq!(faults("models/webhook.yaml", &[], 1), expected);
    assert!(faults("models/webhook_fixed.yaml", &["--require-proven"], 0).is_empty());
    let here = Scratch::new();
    here.run(&["fix", &repo("models/webhook.yaml"), "--out", "fixed.yaml", "--crashes", "0"]).exits(0);
    assert_eq!(here.read("fixed.yaml"), std::fs::read_to_string(repo("models/webhook_fixed.yaml")).unwrap());
}

#[test]
fn a_handler_that_returns_on_a_key_that_it_has_seen_loses_work() {
    assert_eq!(faults("models/early_return.yaml", &[], 1), ["oblig.on_payment.recoverability.0 disproven"]);
}

#[test]
fn each_saved_trace_violates_the_flash_sale_and_none_its_twin() {
    let here = Scratch::new();
    let traces: Vec<_> =
        std::fs::read_dir(repo("models/traces")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(traces.len(), 6);
    for trace in &traces {
        here.run(&["replay", &repo("models/flash_sale.yaml"), trace.to_str().unwrap()]).exits(1);
    }
    here.run(&["replay", &repo("models/flash_sale_fixed.yaml"), &repo("models/traces")]).exits(0);
}

/// `disproven 1` has a trace with one fault. One fault shows each bug, and a fixed twin gets the default bounds.
#[test]
fn each_sketch_has_its_verdicts() {
    let expected: Value = serde_json::from_str(include_str!("../models/expected.json")).unwrap();
    for (name, verdicts) in expected.as_object().unwrap() {
        let bounds: &[&str] = if name.ends_with("fixed.py") { &[] } else { &["--faults", "1"] };
        let output = Scratch::new()
            .run(&[&["check", &repo(&format!("models/{name}")), "--json"], bounds].concat())
            .json();
        assert_eq!(&serde_json::to_value(verdicts_in(&output)).unwrap(), verdicts, "{name}");
    }
}

#[test]
fn the_code_in_the_tutorial_and_the_recipes_is_that_of_their_sketches() {
    let read = |path: &str| std::fs::read_to_string(repo(path)).unwrap();
    let unindented = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let expected: Value = serde_json::from_str(&read("models/expected.json")).unwrap();
    let sketches: Vec<_> = expected
        .as_object()
        .unwrap()
        .keys()
        .map(|name| unindented(&read(&format!("models/{name}"))))
        .collect();
    for page in ["docs/sketches/tutorial.md", "docs/sketches/recipes.md"].map(read) {
        let blocks: Vec<_> = page
            .split("```python\n")
            .skip(1)
            .map(|rest| unindented(rest.split("```").next().unwrap()))
            .collect();
        assert!(!blocks.is_empty());
        for block in blocks {
            assert!(sketches.iter().any(|sketch| sketch.contains(&block)), "{block}");
        }
    }
}
