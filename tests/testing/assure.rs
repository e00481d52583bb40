use serde_json::{Value, json};

use crate::support::{Run, Scratch};
use crate::{CHARGE, RESERVE, RESTOCK, on_model, with_model};

fn results(here: &Scratch, tier: &str, outcomes: &[(&str, &str)]) {
    let results: Value =
        outcomes.iter().map(|(id, outcome)| json!({"obligation": id, "outcome": outcome})).collect();
    here.write("results", json!({"format": 1, "tier": tier, "results": results}).to_string());
}

fn assure(here: &Scratch, flags: &[&str]) -> Run {
    on_model(here, "assure", &[&["--results", "results"], flags].concat())
}

fn states(run: &Run) -> [String; 3] {
    let json = run.json();
    let of = |id| json["obligations"].as_array().unwrap().iter().find(|one| one["id"] == id).unwrap().clone();
    [CHARGE, RESERVE, RESTOCK].map(|id| of(id)["state"].as_str().unwrap().to_owned())
}

#[test]
fn results_fold_by_id_and_an_unknown_one_is_a_warning() {
    let here = with_model("flash_sale_fixed");
    results(&here, "domain", &[("oblig.gone", "passed"), (CHARGE, "passed"), (RESTOCK, "passed")]);
    let run = assure(&here, &["--json"]).exits(0).complains("`oblig.gone`, which the model does not have");
    assert_eq!(states(&run), ["verified", "unverified", "unverifiable"]);
    assert_eq!(run.json()["by_service"]["billing"]["verified"], 1);
    assure(&here, &[]).says("rests on isolation and locks").says("idempotency 1 0 0 0 2 3 proven");
    assure(&here, &["--fail-on", "unverifiable"]).exits(1).says(&format!("fails the gate: {RESTOCK}"));
    results(&here, "deployed", &[(CHARGE, "inconclusive"), (RESERVE, "failed"), (RESTOCK, "passed")]);
    assert_eq!(states(&assure(&here, &["--json"]).exits(1)), ["unverified", "failed", "verified"]);
}

#[test]
fn a_pass_that_left_out_a_consumer_does_not_verify() {
    let here = with_model("flash_sale_fixed");
    let result = json!({"obligation": RESERVE, "outcome": "passed", "untested": ["charge_card"]});
    here.write("results", json!({"format": 1, "tier": "deployed", "results": [result]}).to_string());
    assure(&here, &[]).exits(1).says("the scope left out charge_card").says("0 verified");
}

#[test]
fn a_disproof_or_a_hazard_fails_the_gate_when_asked() {
    let here = with_model("flash_sale");
    results(&here, "deployed", &[(CHARGE, "passed"), ("hazard.deadlock.shop_db", "failed")]);
    assure(&here, &[]).exits(0).says("the model admits a bug that the tests did not show");
    assure(&here, &["--fail-on", "disproven"]).exits(1).says(&format!("fails the gate: {CHARGE}"));
    assure(&here, &["--fail-on", "hazard"]).exits(1).says("fails the gate: hazard.deadlock.shop_db");
}

fn junit(cases: &[(&str, &str)]) -> String {
    let case = |(id, inside): &(&str, &str)| {
        let property = format!(r#"<properties><property name="obligation" value="{id}"/></properties>"#);
        format!("<testcase name=\"a &amp; b\">{property}{inside}</testcase>\r\n")
    };
    let cases: String = cases.iter().map(case).collect();
    format!("\u{feff}<?xml version=\"1.0\"?>\r\n<testsuites><testsuite>{cases}</testsuite></testsuites>")
}

#[test]
fn junit_counts_by_its_properties_alone() {
    let here = with_model("flash_sale_fixed");
    let xml = junit(&[
        (CHARGE, ""),
        (CHARGE, "<failure message='twice'/>"),
        (RESERVE, "<skipped/>"),
        (RESTOCK, ""),
    ]);
    here.write("results", &xml);
    assert_eq!(states(&assure(&here, &["--json"]).exits(1)), ["failed", "unverified", "unverifiable"]);
    assure(&here, &["--tier", "deployed"]).says("the test a & b failed: twice").says("1 verified");
    let deployed = "<properties><property name='tier'>deployed</property></properties></testsuite>";
    here.write("results", xml.replace("</testsuite>", deployed));
    assert_eq!(states(&assure(&here, &["--json"]))[2], "verified");
    here.write("results", format!("<testsuite><testcase name='{CHARGE}'/></testsuite>"));
    assure(&here, &[])
        .exits(1)
        .says("no test verified anything")
        .complains("no test in it names an obligation");
}

#[test]
fn a_bad_results_file_is_refused_by_line() {
    let here = with_model("flash_sale_fixed");
    let cut = junit(&[(CHARGE, "")]).replace("</testsuite></testsuites>", "");
    for (text, complaint) in [
        (&*cut, "results:3: is not JUnit XML: it ends too early"),
        ("<html/>", "its root is <html>"),
        ("{\"format\": 1,\n\"tier\": \"staging\"}", "results:2: is not a file of test results"),
        ("{\"format\": 2}", "is in format 2"),
        ("", "is empty"),
    ] {
        here.write("results", text);
        assure(&here, &[]).exits(2).complains(complaint);
    }
}

#[test]
fn a_waiver_holds_until_it_expires() {
    let here = with_model("flash_sale_fixed");
    results(&here, "deployed", &[(CHARGE, "failed"), (RESTOCK, "passed")]);
    let waiver =
        |expires| format!("waivers: [{{id: {CHARGE}, actor: billing, reason: soon, expires: {expires}}}]");
    here.write("waivers.yaml", waiver("2999-01-01"));
    assert_eq!(states(&assure(&here, &["--waivers", "waivers.yaml", "--json"]).exits(0))[0], "waived");
    here.write("waivers.yaml", waiver("2001-01-01"));
    assure(&here, &["--waivers", "waivers.yaml"])
        .exits(1)
        .says("the waiver by billing expired on 2001-01-01");
}

#[test]
fn the_ledger_keeps_tests_beside_the_verdicts_on_the_design() {
    let here = with_model("flash_sale_fixed");
    let ledger = ["--ledger", "ledger.jsonl"];
    on_model(&here, "check", &ledger).exits(0);
    results(&here, "domain", &[(CHARGE, "passed")]);
    assure(&here, &ledger).exits(0);
    let before = here.read("ledger.jsonl");
    assure(&here, &ledger).exits(0);
    on_model(&here, "check", &ledger).exits(0);
    assert_eq!(here.read("ledger.jsonl"), before);
    results(&here, "domain", &[(CHARGE, "failed")]);
    assure(&here, &ledger).exits(1).complains(&format!("a regression: {CHARGE}"));
    let status = here.run(&[&["ledger", "--json"], &ledger[..]].concat()).json();
    assert_eq!((&status["tests"][0]["id"], &status["tests"][0]["state"]), (&json!(CHARGE), &json!("failed")));
    assert!(status["obligations"].as_array().unwrap().iter().all(|entry| entry["status"] == "discharged"));
    here.run(&[&["ledger", "history", CHARGE], &ledger[..]].concat()).says("the implementation is verified");
}

#[test]
fn no_failed_repeated_or_broken_test_passes_beside_one_that_verifies() {
    let here = Scratch::new();
    for (xml, model, verified, said) in [
        (
            "unknown-id",
            "fixtures/faults/credit.yaml",
            "oblig.credit_account.idempotency.0",
            "a test of `oblig.credit_acct",
        ),
        ("id-on-suite", "fixtures/faults/credit.yaml", "oblig.credit_account.idempotency.0", "1 failed"),
        (
            "rerun",
            "models/webhook_fixed.yaml",
            "oblig.on_invoice_paid.recoverability.0",
            "passed only when repeated",
        ),
        (
            "setup-error",
            "models/webhook_fixed.yaml",
            "oblig.on_invoice_paid.idempotency.0",
            "test_crash names no obligation",
        ),
    ] {
        here.copy(model, "model.yaml");
        here.copy(&format!("fixtures/faults/junit/{xml}.xml"), "results");
        assure(&here, &["--tier", "deployed"]).exits(1).says(said).says("0 verified");
        here.write("good.xml", junit(&[(verified, "")]));
        on_model(&here, "assure", &["--results", "good.xml", "--tier", "deployed"]).exits(0);
        assure(&here, &["--results", "good.xml", "--tier", "deployed", "--fail-on", "hazard"])
            .exits(1)
            .says(said);
    }
}

#[test]
fn a_proof_that_a_test_contradicts_comes_first() {
    let here = with_model("flash_sale_fixed");
    results(&here, "deployed", &[(CHARGE, "passed"), (RESTOCK, "failed")]);
    assert!(
        assure(&here, &[]).exits(1).stdout.starts_with(&format!("Proven, but failed in a test: {RESTOCK}"))
    );
}
