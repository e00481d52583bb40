use junit_parser::TestStatus;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

use crate::support::Scratch;
use crate::support::shop::Call::*;
use crate::support::shop::{BY_ORDER, id};
use crate::{FUTURE, waiver};

const MARKUP: &str = "<b>&\"x\"|`*y*`]]>[a](b)@z";

/// One obligation of each standing: failing, conditional, waived, proven and vanished.
fn mixed_run() -> (Scratch, Value) {
    let here = Scratch::new();
    here.shop(&[("gone", Deduplicated, BY_ORDER)]);
    here.check("--report before.json").exits(0);
    let calls = [(MARKUP, Repeats), ("mail", Unspecified), ("pay", Repeats), ("ship", Deduplicated)];
    here.shop(&calls.map(|(name, call)| (name, call, BY_ORDER)));
    here.write("waivers.yaml", format!("waivers:\n{}", waiver(&id("pay"), FUTURE)));
    let gate = "--no-hazards --fail-on disproven --baseline before.json --waivers waivers.yaml";
    let output =
        here.check(&format!("{gate} --json --junit junit --sarif sarif --markdown markdown")).exits(1).json();
    (here, output)
}

#[test]
fn a_junit_failure_is_exactly_what_fails_the_gate() {
    let (here, output) = mixed_run();
    let suites = junit_parser::from_reader(here.read("junit").as_bytes()).unwrap();
    let cases = &suites.suites[0].cases;
    let failed = cases.iter().filter(|case| case.status.is_failure()).map(|case| case.original_name.clone());
    let failures = output["gate"]["failures"].as_array().unwrap().iter();
    assert_eq!(failed.collect::<Vec<_>>(), [id(MARKUP), id("gone")]);
    assert_eq!(
        failures.map(|failure| failure["id"].as_str().unwrap()).collect::<Vec<_>>(),
        [id(MARKUP), id("gone")]
    );
    assert_eq!((suites.tests, suites.failures, suites.suites[0].skipped), (5, 2, 2));
    let TestStatus::Failure(failure) = &cases[0].status else { panic!("{cases:?}") };
    assert!(failure.text.contains("fault !") && !failure.text.contains('\u{1b}'), "{}", failure.text);
    assert!(cases[3].status.is_success());
}

#[test]
fn sarif_leaves_out_what_is_waived_and_points_at_the_line_to_blame() {
    let (here, output) = mixed_run();
    let sarif = here.json("sarif");
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let levels: Vec<_> = results.iter().map(|result| result["level"].as_str().unwrap()).collect();
    assert_eq!(levels, ["error", "warning", "error"]);
    let marked = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let at = |key: &str| place["region"][key].as_u64().unwrap() as usize - 1;
        let file = here.read(place["artifactLocation"]["uri"].as_str().unwrap());
        assert_eq!(at("startLine"), at("endLine"));
        file.lines().nth(at("startLine")).unwrap()[at("startColumn")..at("endColumn")].to_owned()
    };
    assert_eq!([marked(&results[0]), marked(&results[1])], ["distinguishable", "unspecified"]);
    let flow = results[0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    assert_eq!(flow.len(), output["results"][0]["trace"]["steps"]);
    for rule in sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string(), "{rule}");
    }
}

#[test]
fn markdown_keeps_users_text_as_text() {
    let (here, _) = mixed_run();
    let markdown = here.read("markdown");
    let events: Vec<Event> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();
    let count = |wanted: fn(&Event) -> bool| events.iter().filter(|event| wanted(event)).count();
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::TableRow))), 4);
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::CodeBlock(_)))), 4);
    assert_eq!(
        count(|event| matches!(event, Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Emphasis))),
        0
    );
    assert_eq!(count(|event| matches!(event, Event::Html(html) if html.contains("<b>"))), 0);
    assert_eq!(count(|event| matches!(event, Event::Code(code) if code.contains("\\|"))), 0);
    assert_eq!(count(|event| matches!(event, Event::Code(code) if **code == id(MARKUP))), 2);
}

#[test]
fn markdown_of_many_disproofs_still_fits_a_comment() {
    let here = Scratch::new();
    let names: Vec<_> = (0..120).map(|index| format!("{}{index}", "long_name_".repeat(30))).collect();
    here.shop(&names.iter().map(|name| (name.as_str(), Repeats, BY_ORDER)).collect::<Vec<_>>());
    let run = here.check("--no-hazards --markdown -").exits(1).says("Left out for length").says("```mermaid");
    assert!(run.stdout.len() < 65_536);
}
