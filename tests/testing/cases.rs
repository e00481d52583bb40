use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::Scratch;
use crate::{CHARGE, RESERVE, RESTOCK, on_model, with_model};

fn ids(here: &Scratch) -> BTreeSet<String> {
    let names = std::fs::read_dir(here.path("cases")).unwrap().map(|entry| entry.unwrap().file_name());
    let cases = names.map(|name| here.json(&format!("cases/{}", name.display())));
    cases.filter_map(|case| Some(case["obligation"].as_str()?.to_owned())).collect()
}

fn actions(schedule: &Value) -> Vec<&str> {
    schedule["actions"].as_array().unwrap().iter().map(|action| action["do"].as_str().unwrap()).collect()
}

#[test]
fn each_obligation_and_each_found_hazard_gets_a_case() {
    let here = with_model("flash_sale");
    on_model(&here, "cases", &["--out", "cases"]).exits(0);
    let checked = on_model(&here, "check", &["--json"]).json();
    let results = checked["results"].as_array().unwrap().iter();
    let wanted = results.filter(|result| result["key"].is_string() || result["trace"].is_object());
    assert_eq!(ids(&here), wanted.map(|result| result["id"].as_str().unwrap().to_owned()).collect());
}

#[test]
fn a_trace_becomes_a_schedule_with_typed_payloads() {
    let here = with_model("flash_sale");
    on_model(&here, "cases", &["--out", "cases"]).exits(0);
    let case = here.json(&format!("cases/{CHARGE}.json"));
    let [schedule] = &case["schedules"].as_array().unwrap()[..] else { panic!("{case}") };
    let order = &schedule["messages"][0]["payload"];
    assert_eq!(
        order["order_id"].as_str().unwrap().split('-').map(str::len).collect::<Vec<_>>(),
        [8, 4, 4, 4, 12]
    );
    assert!(order["quantity"].is_i64() && order["amount"].is_i64() && order["quantity"] != order["amount"]);
    assert_eq!(schedule["rows"][0]["fields"]["sku"], order["sku"]);
    assert_eq!(schedule["messages"][1]["effect"], "queue_payment");
    let starts = schedule["actions"].as_array().unwrap().iter().filter(|action| action["input"] == "unpaid");
    assert_eq!(starts.count(), 2);
}

#[test]
fn a_proof_gets_a_duplicate_an_overlap_and_crashes() {
    let here = with_model("flash_sale_fixed");
    on_model(&here, "cases", &["--out", "cases"]).exits(0);
    let schedules = &here.json(&format!("cases/{CHARGE}.json"))["schedules"];
    assert_eq!(actions(&schedules[0]), ["start", "run", "start", "run"]);
    assert_eq!(schedules[1]["actions"][1]["until"], "each_step");
    assert_eq!(schedules[2]["actions"][1]["until"], "each_commit_and_effect");
    assert_eq!(actions(&schedules[2]), ["start", "run", "crash", "start", "run"]);
}

#[test]
fn scope_and_tier_list_what_they_leave_out_and_stale_cases_go() {
    let here = with_model("flash_sale_fixed");
    here.write("cases/mine.json", "{}");
    on_model(&here, "cases", &["--out", "cases"]).exits(0);
    on_model(&here, "cases", &["--out", "cases", "--scope", "shop", "--tier", "domain"])
        .exits(0)
        .says(&format!("{CHARGE}: it needs charge_card of the service billing"))
        .says(&format!("{RESTOCK}: it rests on isolation and locks"))
        .says(&format!("{RESERVE}: its case does not run charge_card"));
    let ids = ids(&here);
    assert!(ids.contains(RESERVE) && !ids.contains(CHARGE) && !ids.contains(RESTOCK), "{ids:?}");
    assert_eq!(here.read("cases/mine.json"), "{}");
    on_model(&here, "cases", &["--out", "cases", "--scope", "biling"])
        .exits(2)
        .complains("it has billing, shop");
}

#[test]
fn a_limit_is_no_pass_and_keeps_each_case_that_holds_a_trace() {
    let here = with_model("flash_sale");
    here.run_line("cases model.yaml --out cases").exits(0);
    let read = || [CHARGE, "hazard.deadlock.shop_db"].map(|id| here.read(&format!("cases/{id}.json")));
    let before = read();
    here.run_line("cases model.yaml --out cases --max-states 1").exits(3).complains("a limit stopped");
    assert_eq!(read(), before);
}
