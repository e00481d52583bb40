//! The example models, and the traces saved from them.

mod support;

use support::{Scratch, repo};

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
fn each_saved_trace_violates_the_flash_sale_and_none_its_twin() {
    let here = Scratch::new();
    let traces: Vec<_> =
        std::fs::read_dir(repo("models/traces")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(traces.len(), 5);
    for trace in &traces {
        here.run(&["replay", &repo("models/flash_sale.yaml"), trace.to_str().unwrap()]).exits(1);
    }
    here.run(&["replay", &repo("models/flash_sale_fixed.yaml"), &repo("models/traces")]).exits(0);
}
