use serde_json::json;

use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, id};
use crate::support::{Run, Scratch};

#[test]
fn a_disproof_is_told_with_marks_declarations_and_what_to_do_next() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER), ("ship", Deduplicated, BY_ORDER)]);
    let run = here.check("--traces out").exits(1);
    assert_eq!(run.stdout.matches("clash >").count(), 2, "{}", run.stdout);
    assert_eq!(run.stdout.matches("fault !").count(), 1, "{}", run.stdout);
    assert_eq!(run.stderr, "");
    let delivery =
        here.read("model.yaml").lines().position(|line| line.contains("'pay_in': {delivery")).unwrap() + 1;
    run.says("DISPROVEN oblig.pay.idempotency.0")
        .says(&format!("model.yaml:{delivery}"))
        .says("disproof replay model.yaml out/oblig.pay.idempotency.0.json")
        .says("Obligations: 1 disproven, 1 proven (2 total)")
        .says("disproof fix model.yaml")
        .says("Gate: failed");
}

#[test]
fn each_open_verdict_says_what_to_try() {
    let here = Scratch::new();
    here.shop(&[("mail", Unspecified, BY_ORDER)]);
    here.check("").exits(1).says("CONDITIONAL").says("leaves unspecified");
    here.check("--assume-worst").exits(1).says("DISPROVEN");
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    here.check("--no-proof --requests 1").exits(0).says("`clean` is not a proof").says("--requests 2");
    here.check("--no-proof --crashes 0 --duplicates 0").exits(1).says("vacuous").says("--duplicates");
    here.check("--no-proof --max-states 1").exits(3).says("raise --max-states").says("Gate: incomplete");
}

#[test]
fn the_bounds_named_after_a_cut_off_finish() {
    let here = Scratch::new();
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    let limited = "--no-proof --no-reduce --max-states 200";
    let run = here.check(&format!("{limited} --requests 4")).exits(3);
    let (_, after) = run.stdout.split_once("Everything finished at ").expect(&run.stdout);
    here.check(&format!("{limited} {}", after.split_once('.').unwrap().0)).exits(0);
}

#[test]
fn json_is_one_object_with_the_promised_keys() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER), ("ship", Deduplicated, BY_ORDER)]);
    let output = here.run_line("model.yaml --json --traces out").exits(1).json();
    let [pay, ship] = [&output["results"][0], &output["results"][1]];
    assert_eq!(output["format"], 1);
    assert_eq!(
        json!([pay["id"], pay["outcome"], pay["key"]]),
        json!([id("pay"), "disproven", "pay_in.order_id"])
    );
    assert_eq!(json!([ship["outcome"], ship.get("trace").is_some()]), json!(["proven", false]));
    let trace = &pay["trace"];
    assert_eq!(trace["requests"], 1);
    assert_eq!(trace["crashes"].as_u64().unwrap() + trace["duplicates"].as_u64().unwrap(), 1);
    assert_eq!(trace["steps"], here.json(trace["file"].as_str().unwrap())["steps"].as_array().unwrap().len());
}

#[test]
fn nothing_is_written_unless_asked_for_and_no_input_is_overwritten() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    here.check("").exits(1);
    here.check("--report ./model.yaml").exits(2).complains("would be overwritten");
    here.check("--report out --junit out").exits(2).complains("would be overwritten");
    assert_eq!(std::fs::read_dir(here.root()).unwrap().count(), 1);
    here.check("").exits(1);
}

#[test]
fn one_format_can_take_the_place_of_the_text() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    assert_eq!(here.check("--report -").exits(1).json()["format"], 4);
    here.check("--report - --json").exits(2).complains("only one format");
}

#[test]
fn a_failed_write_loses_neither_the_finding_nor_the_other_files() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    let run = here.check("--traces model.yaml/out --report model.yaml/report --junit junit.xml").exits(2);
    run.says("clash >")
        .never_says("disproof replay model.yaml")
        .complains("model.yaml/out")
        .complains("model.yaml/report");
    assert!(here.read("junit.xml").contains("<failure"));
}

#[test]
fn awkward_ids_get_distinct_files_inside_the_folder() {
    let here = Scratch::new();
    here.shop(&["a/../../b", "Pay", "pay", "zahlung_ä"].map(|name| (name, Repeats, BY_ORDER)));
    here.check("--traces out --no-hazards").exits(1);
    here.run_line("replay model.yaml out").exits(1).says("Replayed 4 traces: 4 still violating");
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    let is_coloured = |variables: &[&str]| {
        let mut command = here.command(&["model.yaml"]);
        Run::from(command.envs(variables.iter().map(|name| (name, "1"))).output().unwrap())
            .stdout
            .contains('\u{1b}')
    };
    assert_eq!(
        [&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured),
        [false, true, false]
    );
}

#[test]
fn bad_usage_is_exit_code_2() {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    let flags = ["--requests 0", "--crashes 65", "--threads 0", "--time-limit soon", "--time-limit 999y"];
    for flags in flags.into_iter().chain(["--report-format 11", "--no-proof --cross-check", "--feature x"]) {
        here.check(flags).exits(2).complains(flags.split(' ').next().unwrap());
    }
    here.run_line("missing.yaml").exits(2).complains("missing.yaml");
    here.run_line("check").exits(2).complains(".conseqa");
    here.run_line("chek model.yaml").exits(2).complains("'check'");
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let here = Scratch::new();
    here.run_line("--help").exits(0).says("Examples:").says("Exit codes:");
    here.run_line("check --help").exits(0).says("Examples:");
    for shell in ["bash", "zsh", "fish"] {
        here.run(&["completions", shell]).exits(0).says("assume-worst").says("waive");
    }
}
