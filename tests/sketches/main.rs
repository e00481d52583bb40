//! Sketches, through the binary.

mod edits;
mod limits;
mod outputs;
mod semantics;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;

use std::collections::BTreeMap;

use serde_json::Value;
use support::{Run, Scratch};

/// Writes `sketch.py`, with the import before `body`, and checks it.
fn check(here: &Scratch, body: &str, flags: &str) -> Run {
    here.write("sketch.py", format!("from disproof import *\n{body}"));
    here.run_line(&format!("check sketch.py {flags}"))
}

/// As `expected.json` has them: `disproven 1` has a trace with one fault.
fn verdicts_in(output: &Value) -> BTreeMap<String, String> {
    let verdict = |result: &Value| {
        let (outcome, trace) = (result["outcome"].as_str().unwrap(), &result["trace"]);
        let faults: u64 =
            ["crashes", "duplicates", "delays"].iter().filter_map(|kind| trace[kind].as_u64()).sum();
        let verdict = if outcome == "disproven" { format!("disproven {faults}") } else { outcome.to_owned() };
        (result["id"].as_str().unwrap().to_owned(), verdict)
    };
    output["results"].as_array().unwrap().iter().map(verdict).collect()
}

/// `id verdict` for each result.
fn verdicts_of(body: &str, flags: &str) -> Vec<String> {
    let output = check(&Scratch::new(), body, &format!("--json {flags}")).json();
    verdicts_in(&output).into_iter().map(|(id, verdict)| format!("{id} {verdict}")).collect()
}

/// Two buyers can both take the last copy.
const SHOP: &str = r#"
schema("create table stock (sku text primary key, available int not null)")

@request(retry="never")
def buy(sku):
    with transaction():
        if scalar("select available from stock where sku = :sku") < 1:
            return "sold out"
        sql("update stock set available = available - 1 where sku = :sku")

@always
def never_oversold():
    assert not sql("select * from stock where available < 0")

@scenario
def last_copy():
    sql("insert into stock values ('book', 1)")
    start(buy, "book")
    start(buy, "book")
"#;
