//! What a check of a sketch prints and writes.

use serde_json::json;

use crate::support::{Scratch, repo};
use crate::{SHOP, check};

#[test]
fn a_trace_shows_lines_values_waits_and_the_assertion() {
    let run = check(&Scratch::new(), SHOP, "").exits(1);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_trace_is_the_same_on_any_number_of_threads() {
    let path = repo("fixtures/sketches/systems/tickets-eager-sweeper.py");
    let output =
        |threads| Scratch::new().run(&["check", &path, "--faults", "1", "--threads", threads]).exits(1);
    let alone = output("1").says("status 'confirmed' → 'expired'").says("jumps 10m 1s").stdout;
    assert_eq!(output("4").stdout, alone);
}

#[test]
fn json_and_the_report_name_the_scenario_the_delays_and_the_property() {
    let here = Scratch::new();
    let output = check(&here, SHOP, "--json --report report.json").exits(1).json();
    let trace = &output["results"][0]["trace"];
    assert_eq!(
        [&trace["scenario"], &trace["requests"], &trace["delays"]],
        [&json!("last_copy"), &json!(2), &json!(0)]
    );
    assert_eq!(trace["content"]["culprit"], r#"assert not sql("select * from stock where available < 0")"#);
    let obligation = &here.json("report.json")["obligations"][0];
    assert_eq!(obligation["property"], json!({"kind": "custom", "name": "always"}));
    assert_eq!(obligation["counterexample"]["trace"].as_array().unwrap().len() as u64, trace["steps"]);
}

#[test]
fn a_trace_exports_to_mermaid_and_itf() {
    let here = Scratch::new();
    check(&here, SHOP, "--traces traces").exits(1);
    here.run_line("replay sketch.py traces --format mermaid")
        .exits(1)
        .says("as buy attempt 2")
        .says("as the database");
    let states = here.run_line("replay sketch.py traces --format itf").exits(1).json()["states"].take();
    let last = states.as_array().unwrap().last().unwrap();
    assert_eq!(
        last["rows"]["#map"],
        json!([["stock(sku='book')", {"#map": [["available", "-1"], ["sku", "'book'"]]}]])
    );
}

#[test]
fn lines_that_nothing_reaches_are_listed() {
    let body = SHOP.replace("('book', 1)", "('book', 2)") + "\n@job\ndef restock():\n    return 1\n";
    let here = Scratch::new();
    check(&here, &body, "").exits(0).says("restock never ran").never_says("No execution reached");
    check(&here, &body, "-v").says("No execution reached sketch.py:9, sketch.py:24.");
    let lines = check(&here, &body, "--json").json()["unreached"].take();
    assert_eq!(lines.as_array().unwrap().iter().map(|line| &line["line"]).collect::<Vec<_>>(), [9, 24]);
}

#[test]
fn each_failing_assertion_has_its_own_trace() {
    let body = SHOP.replace(
        "def never_oversold():\n",
        "def never_oversold():\n    assert scalar('select available from stock') != 0\n",
    );
    let output = check(&Scratch::new(), &body, "--json").exits(1).json();
    assert_eq!(output["results"][0]["traces"].as_array().unwrap().len(), 2);
}

#[test]
fn shards_merge_into_the_whole() {
    let (here, path) = (Scratch::new(), repo("fixtures/sketches/faults/hazard_gave_up.py"));
    for shard in ["1", "2"] {
        here.write(
            &format!("{shard}.json"),
            here.run(&["check", &path, "--json", "--shard", &format!("{shard}/2")]).stdout,
        );
    }
    let whole = crate::verdicts_in(&here.run(&["check", &path, "--json"]).json());
    assert_eq!(crate::verdicts_in(&here.run_line("merge 1.json 2.json --json").json()), whole);
}

#[test]
fn shards_share_out_the_scenarios_and_merge_into_the_same_bytes() {
    let here = Scratch::new();
    let scenario = |name, buyers| {
        format!(
            "@scenario\ndef {name}():\n    sql('insert into stock values (1)')\n    for _ in range({buyers}):\n        start(buy)\n"
        )
    };
    here.write(
        "sketch.py",
        "from disproof import *
schema('create table stock (n int not null)')
@request(retry='never')
def buy():
    if scalar('select n from stock') > 0:
        sql('update stock set n = n - 1')
    elif scalar('select n from stock') == 7:
        return 'never'
"
        .to_owned()
            + &[scenario("nobody", 0), scenario("two", 2), scenario("one", 1)].concat()
            + "@always
def in_stock():
    assert scalar('select n from stock') >= 0
@always(scenarios=[one])
def few():
    assert scalar('select n from stock') <= 1
@sometimes
def sold_out():
    assert scalar('select n from stock') == 0
",
    );
    let whole = here.run_line("check sketch.py --json").exits(1);
    here.run_line("check sketch.py --shard 1/3").exits(3).says("may in another's");
    here.run_line("check sketch.py --shard 1/3 --ledger ledger")
        .exits(2)
        .complains("give --ledger to `merge`");
    for count in [2, 3, 5] {
        let shard = |index| {
            let run = here.run_line(&format!("check sketch.py --json --shard {index}/{count}"));
            here.write(&format!("{index}.json"), &run.stdout);
            run.json()["scenarios"]["searches"].as_array().unwrap().len()
        };
        assert_eq!((1..=count).map(shard).sum::<usize>(), count.max(3));
        let files: String = (1..=count).map(|index| format!(" {index}.json")).collect();
        assert_eq!(here.run_line(&format!("merge --json{files}")).exits(1).stdout, whole.stdout);
    }
    here.write("whole.json", &whole.stdout);
    here.run_line("check sketch.py --shard 1/3 --baseline whole.json").never_says("fixed");
    for (key, complaint) in [("searches", "a shard is damaged"), ("dealt", "leave out a scenario")] {
        for index in 1..=2 {
            let mut shard = here.run_line(&format!("check sketch.py --json --shard {index}/2")).json();
            shard["scenarios"][key].as_array_mut().unwrap().retain(|_| index == 1);
            here.write(&format!("{index}.json"), shard.to_string());
        }
        here.run_line("merge 1.json 2.json").exits(2).complains(complaint);
    }
}

#[test]
fn a_baseline_that_did_not_finish_does_not_excuse_a_vacuous_claim() {
    let (here, body) = (Scratch::new(), format!("{SHOP}@sometimes\ndef never():\n    assert False\n"));
    here.write("cut.json", check(&here, &body, "--only oblig.never --json --max-states 1").stdout);
    check(&here, &body.replace("< 0", "< -9"), "--baseline cut.json")
        .exits(1)
        .says("incomplete in the baseline");
}

#[test]
fn commands_for_conseqa_models_say_that_they_do_not_apply() {
    let here = Scratch::new();
    check(&here, SHOP, "").exits(1).never_says("disproof fix");
    for command in ["fix sketch.py", "cases sketch.py --out cases"] {
        here.run_line(command).exits(2).complains("applies only to Conseqa models");
    }
}

#[test]
fn the_library_loads_checks_and_replays_a_sketch() {
    let model = disproof::Model::load(repo("fixtures/sketches/faults/request.py")).unwrap();
    let verdicts = model.check(&disproof::Options::default()).unwrap();
    let trace =
        verdicts.iter().find(|verdict| verdict.id() == "oblig.at_most_once").unwrap().trace().unwrap();
    assert!(model.replay(trace).unwrap());
}
