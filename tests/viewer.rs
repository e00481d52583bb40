//! `viz`, `check --html` and `replay --format`, as far as they can be tested without a browser.

mod support;

use serde_json::{Value, json};
use support::{Run, Scratch};

const DOUBLE_CHARGE: &str = "oblig.charge_card.idempotency.0";
const LOST_UPDATE: &str = "oblig.restock.add_stock.transaction_serializability.0";
/// Enough for the lost update and the deadlock, and quick.
const NO_FAULTS: [&str; 2] = ["--crashes=0", "--duplicates=0"];
const DOUBLE_CHARGE_FILE: &str = "traces/oblig.charge_card.idempotency.0.json";

fn flash_sale() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("models/flash_sale.yaml", "sale.yaml");
    scratch
}

fn without_faults(scratch: &Scratch, args: &[&str]) -> Run {
    scratch.run(&[args, &NO_FAULTS].concat())
}

fn page_data(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn each<'a>(list: &'a Value, key: &'a str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[key]).collect()
}

fn card<'a>(page: &'a Value, id: &str) -> &'a Value {
    page["cards"].as_array().unwrap().iter().find(|card| card["id"] == id).unwrap()
}

#[test]
fn the_page_goes_beside_the_model_and_holds_what_json_prints() {
    let scratch = flash_sale();
    scratch.run(&["viz", "sale.yaml"]).exits(0).complains("Wrote sale.html");
    let html = scratch.read("sale.html");
    assert!(html.contains("<title>sale</title>"));
    let page = scratch.run(&["viz", "sale.yaml", "--json"]).exits(0).json();
    assert_eq!(page_data(&html), page);
    assert_eq!(card(&page, DOUBLE_CHARGE)["status"], "unchecked");
}

#[test]
fn the_graph_has_every_link_of_the_model() {
    let page = flash_sale().run(&["viz", "sale.yaml", "--json"]).exits(0).json();
    let link = |edge: &Value| format!("{} {} {}", edge["from"]["id"], edge["flow"], edge["to"]["id"]);
    let links: Vec<_> = page["graph"]["edges"].as_array().unwrap().iter().map(link).collect();
    let expected = [
        r#""charge_card" "storage" "billing_db""#,
        r#""charge_card" "request" "payment provider""#,
        r#""place_order" "message" "unpaid_orders""#,
        r#""place_order" "storage" "shop_db""#,
        r#""restock" "storage" "shop_db""#,
        r#""unpaid_orders" "message" "charge_card""#,
    ];
    assert_eq!(links, expected);
}

#[test]
fn no_input_is_overwritten() {
    let scratch = flash_sale();
    scratch.copy("models/flash_sale.yaml", "sale.html");
    scratch.run(&["viz", "sale.html"]).exits(2).complains("is an input");
    scratch.run(&["viz", "sale.yaml", "--out", "./sale.yaml"]).exits(2).complains("is an input");
    scratch.run(&["check", "sale.yaml", "--html", "sale.yaml"]).exits(2).complains("overwritten");
    assert_eq!(scratch.read("sale.html"), scratch.read("sale.yaml"));
}

#[test]
fn check_merge_and_viz_write_the_same_page() {
    let scratch = flash_sale();
    let run = without_faults(&scratch, &["check", "sale.yaml", "--html", "check.html", "--json"]).exits(1);
    scratch.write("results.json", run.stdout);
    without_faults(&scratch, &["viz", "sale.yaml", "--verify"]).exits(0);
    scratch.run(&["merge", "results.json", "--html", "merge.html"]).exits(1);
    let page = page_data(&scratch.read("sale.html"));
    assert_eq!(page_data(&scratch.read("check.html")), page);
    assert_eq!(page_data(&scratch.read("merge.html")), page);
    assert_eq!(card(&page, LOST_UPDATE)["status"], "disproven");
    assert_eq!(card(&page, "hazard.deadlock.shop_db")["status"], "hazard");

    scratch.write("sale.yaml", scratch.read("sale.yaml").replace("revision: 1", "revision: 2"));
    scratch.run(&["merge", "results.json", "--html", "merge.html"]).exits(2).complains("has changed");
}

#[test]
fn a_scaffold_edited_by_hand_is_shown_with_warnings() {
    let scratch = flash_sale();
    let mut report = scratch.run(&["viz", "sale.yaml", "--example-report"]).exits(0).json();
    assert_eq!(report["format"], 4);
    assert_eq!(each(&report["obligations"], "status"), ["unknown"; 8]);
    assert_eq!(each(&report["obligations"], "evidence"), [&json!([]); 8]);
    let overlay = |report: &Value| {
        scratch.write("report.json", report.to_string());
        scratch.run(&["viz", "sale.yaml", "--report", "report.json", "--json"]).exits(0)
    };
    assert_eq!(overlay(&report).stderr, "");

    report["format"] = json!(11);
    report["model_revision"] = json!(7);
    report["obligations"][0] = json!({
        "id": "oblig.stock", "property": {"kind": "custom", "name": "never negative"}, "summary": "",
        "subject": {"kind": "object", "data_model": "shop_db", "object": "stock"}, "status": "disproven",
        "counterexample": {"trace": [{"actor": "restock", "description": "A."}, {"description": "B."}]},
    });
    let page = overlay(&report).complains("format 11, not 4").complains("revision 7").json();
    let added = card(&page, "oblig.stock");
    assert_eq!([&added["subject"], &added["property"]], ["stock", "never negative"]);
    assert_eq!(each(&added["trace"]["lanes"], "name"), ["restock", "environment"]);
    assert_eq!(card(&page, DOUBLE_CHARGE)["status"], "unchecked");
}

#[test]
fn our_own_report_keeps_its_attempts_clashes_and_hazards() {
    let scratch = flash_sale();
    without_faults(&scratch, &["check", "sale.yaml", "--report", "report.json", "--html", "check.html"])
        .exits(1);
    let checked = page_data(&scratch.read("check.html"));
    let overlaid = scratch.run(&["viz", "sale.yaml", "--report", "report.json", "--json"]).exits(0).json();
    let frames = |page| &card(page, LOST_UPDATE)["trace"]["frames"];
    for key in ["actor", "clash"] {
        assert_eq!(each(frames(&overlaid), key), each(frames(&checked), key));
    }
    assert_eq!(card(&overlaid, "hazard.deadlock.shop_db")["status"], "hazard");
}

#[test]
fn a_model_that_breaks_a_rule_is_drawn_but_not_checked() {
    let scratch = flash_sale();
    let unreachable = "        - kind: complete\n".repeat(2);
    scratch.write("sale.yaml", scratch.read("sale.yaml").replace("        - kind: complete\n", &unreachable));
    let page = scratch.run(&["viz", "sale.yaml", "--json"]).exits(0).complains("sale.yaml:").json();
    assert_eq!(page["warnings"].as_array().unwrap().len(), 1);
    assert_eq!(scratch.run(&["viz", "sale.yaml", "--json", "--no-validate"]).exits(0).stderr, "");
    scratch.run(&["viz", "sale.yaml", "--verify", "--no-validate"]).exits(2).complains("sale.yaml:");
}

#[test]
fn itf_has_a_state_for_each_step_and_one_before() {
    let scratch = flash_sale();
    scratch.run(&["check", "sale.yaml", "--traces", "traces", "--only", "idempotency"]).exits(1);
    let steps = scratch.json(DOUBLE_CHARGE_FILE)["steps"].clone();
    let itf = scratch.run(&["replay", "sale.yaml", DOUBLE_CHARGE_FILE, "--format", "itf"]).exits(1).json();
    assert_eq!(each(&itf["states"], "description")[1..], each(&steps, "description"));
    for state in itf["states"].as_array().unwrap() {
        let variables: Vec<_> = state.as_object().unwrap().keys().skip(1).collect();
        assert_eq!(json!(variables), itf["vars"]);
    }
    let held = |variable| {
        let counts =
            each(&itf["states"], variable).into_iter().map(|items| items["#map"].as_array().unwrap().len());
        counts.collect::<Vec<_>>()
    };
    assert_eq!(held("in_flight")[..2], [0, 1]);
    // place_order starts, locks and reads stock, writes it, writes listing, queues the payment and commits.
    assert_eq!(held("locks")[..7], [0, 0, 1, 1, 2, 2, 0]);

    let several = scratch.run(&["replay", "sale.yaml", "traces", "--format", "itf"]).exits(1).stdout;
    assert_eq!(serde_json::from_str::<Value>(several.lines().next().unwrap()).unwrap(), itf);
}

#[test]
fn a_trace_that_a_fix_stops_is_drawn_as_it_was_saved() {
    let scratch = flash_sale();
    scratch.copy("models/flash_sale_fixed.yaml", "fixed.yaml");
    scratch.run(&["check", "sale.yaml", "--traces", "traces", "--only", DOUBLE_CHARGE]).exits(1);
    let draw = |model| scratch.run(&["replay", model, "traces", "--format", "mermaid"]);
    let diagram = draw("sale.yaml").exits(1).stdout;
    assert!(diagram.starts_with("sequenceDiagram\n"));
    assert_eq!(diagram.matches("VIOLATION").count(), 2);
    assert_eq!(draw("fixed.yaml").exits(0).complains("no longer violates").stdout, diagram);
}

#[test]
fn explore_refuses_an_unknown_id_a_bad_trace_and_a_port_that_is_taken() {
    let scratch = flash_sale();
    scratch.run(&["explore", "sale.yaml", "--only", "nothing"]).exits(2).complains("selects no obligation");
    scratch.run(&["explore", "sale.yaml", "--trace", "sale.yaml"]).exits(2).complains("sale.yaml");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    scratch
        .run(&["explore", "sale.yaml", "--only", DOUBLE_CHARGE, "--port", &port])
        .exits(2)
        .complains("--port");
}
