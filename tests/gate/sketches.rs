//! The gate on a sketch that has an import and a schema file.

use crate::inputs::refused;
use crate::support::Scratch;
use crate::support::git::{commit, git, repository};
use crate::{FUTURE, waiver};

const SKETCH: &str = "app/shop.py";

fn write_shop(here: &Scratch) {
    here.write(
        "db/schema.sql",
        "create table stock (sku text primary key, available int not null, sold int not null);\n",
    );
    here.write(
        "app/handlers.py",
        "from disproof import *

@request
def buy():
    if scalar('select available from stock') > 0:
        sql('update stock set available = available - 1, sold = sold + 1')
",
    );
    here.write(
        SKETCH,
        "from disproof import *
from handlers import buy

schema(file='../db/schema.sql')

@always
def in_stock():
    assert scalar('select available from stock') >= 0
    assert scalar('select sold from stock') < 9

@scenario
def last_copy():
    sql(\"insert into stock values ('book', 1, 0)\")
    start(buy)
",
    );
}

fn shop() -> Scratch {
    let here = Scratch::new();
    write_shop(&here);
    here
}

fn check(here: &Scratch, flags: &str) -> crate::support::Run {
    here.run_line(&format!("check {SKETCH} {flags}"))
}

/// Makes the second assertion fail as well.
fn add_a_culprit(here: &Scratch) {
    here.edit(SKETCH, "< 9", "< 1");
}

#[test]
fn a_second_failing_assertion_is_new_to_every_kind_of_excuse() {
    let here = shop();
    let printed = check(&here, "--report report.json --ledger ledger/").exits(1).stdout;
    here.write("pasted.yaml", printed[printed.find("waivers:\n").unwrap()..].split("\n\n").next().unwrap());
    here.write("bare.yaml", format!("waivers:\n{}", waiver("oblig.in_stock", FUTURE)));
    here.write("before.json", check(&here, "--json").stdout);
    here.run_line(&format!(
        "ledger waive oblig.in_stock --ledger ledger --actor a --reason r --expires {FUTURE}"
    ))
    .exits(0);
    let gates = [
        "--baseline before.json",
        "--baseline report.json",
        "--waivers pasted.yaml",
        "--waivers bare.yaml",
        "--ledger ledger",
    ];
    gates.iter().for_each(|gate| drop(check(&here, gate).exits(0)));
    add_a_culprit(&here);
    gates.iter().for_each(|gate| drop(check(&here, gate).exits(1).says("select sold from stock")));
}

#[test]
fn each_culprit_has_its_trace_in_every_output_and_through_a_merge() {
    let here = shop();
    add_a_culprit(&here);
    for shard in 1..=2 {
        here.write(&format!("{shard}.json"), check(&here, &format!("--json --shard {shard}/2")).stdout);
    }
    let outputs = "--traces out --sarif sarif --markdown markdown --report report --report-format 10";
    let merged = here.run_line(&format!("merge 1.json 2.json {outputs} --json")).exits(1).json();
    let (result, report) = (&merged["results"][0], here.read("report"));
    assert_eq!(result["traces"].as_array().unwrap().len(), 2);
    assert_eq!(result["trace"], result["traces"][0]);
    assert_eq!(here.json("sarif")["runs"][0]["results"].as_array().unwrap().len(), 2);
    assert_eq!(here.read("markdown").matches("```mermaid").count(), 2);
    check(&here, outputs).exits(1).says("(1 of 2)").says("(2 of 2)");
    assert_eq!(here.read("report"), report);
    here.run_line(&format!("replay {SKETCH} out")).exits(1).says("Replayed 2 traces: 2 still violating");
}

#[test]
fn a_git_baseline_has_the_imports_and_the_schema_of_its_day() {
    let here = repository();
    write_shop(&here);
    commit(&here);
    git(&here, "mv app/handlers.py app/views.py");
    git(&here, "mv db/schema.sql db/tables.sql");
    here.edit(SKETCH, "from handlers", "from views");
    here.edit(SKETCH, "schema.sql", "tables.sql");
    assert_eq!(check(&here, "--baseline git:main").exits(0).says("1 already in the baseline").stderr, "");
    here.edit("app/views.py", "sold + 1')", "sold + 1 where available > 0')");
    check(&here, "--baseline git:main").exits(0).says("fixed: oblig.in_stock");
    commit(&here);
    here.edit("app/views.py", " where available > 0", "");
    check(&here, "--baseline git:main").exits(1).says("but clean in the baseline");
}

#[test]
fn only_the_bounds_of_a_sketch_are_held_to_the_baselines_and_the_ledgers() {
    let here = shop();
    here.write("before.json", check(&here, "--json --ledger ledger/").stdout);
    check(&here, "--baseline before.json --requests 1").exits(0);
    check(&here, "--baseline before.json --delays 0").exits(2).complains("--delays 1");
    here.edit(SKETCH, "@always", "# A comment.\n@always");
    check(&here, "--ledger ledger --duplicates 0 --accept-bounded").says("smaller search changes nothing");
}

#[test]
fn a_property_that_is_missing_or_never_met_is_no_pass() {
    let here = shop();
    here.write("before.json", check(&here, "--json").stdout);
    here.edit(SKETCH, "@always\ndef in_stock", "@sometimes\ndef plenty");
    here.edit(SKETCH, ">= 0", ">= 5");
    check(&here, "").exits(1).says("fails: oblig.plenty: vacuous");
    check(&here, "--fail-on disproven --baseline before.json").exits(1).says("oblig.in_stock: vanished");
    let sketch = here.read(SKETCH);
    here.edit(SKETCH, &sketch[sketch.find("@sometimes").unwrap()..sketch.find("@scenario").unwrap()], "");
    check(&here, "").exits(2).complains("states no requirement");
}

#[test]
fn a_replay_is_not_fooled_by_a_rewritten_handler() {
    let here = shop();
    check(&here, "--traces out").exits(1);
    for file in [SKETCH, "app/handlers.py"] {
        here.edit(file, "buy", "order");
    }
    here.edit("app/handlers.py", "    if ", "    sql('select sold from stock')\n    if ");
    let replay = || here.run_line(&format!("replay {SKETCH} out"));
    replay().exits(1);
    here.edit("app/handlers.py", "sold + 1')", "sold + 1 where available > 0')");
    replay().exits(0);
}

#[test]
fn no_output_replaces_an_import_or_the_schema() {
    let here = shop();
    here.write("run.json", check(&here, "--json").stdout);
    let lines = [
        "app/shop.py --junit app/handlers.py",
        "app/shop.py --report db/schema.sql",
        "viz app/shop.py --out app/handlers.py",
        "merge run.json --sarif db/schema.sql",
    ];
    refused(&here, "would be overwritten", &lines);
}
