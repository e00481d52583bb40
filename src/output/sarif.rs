//! SARIF 2.1.0: each finding at its line of the model, with its trace as a code flow.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::words;
use crate::finding::run::{ModelFile, Run};
use crate::finding::trace::Trace;
use crate::finding::{Finding, Outcome, Subject};
use crate::gate::{Judgement, Ruling};
use crate::source::Location;
use crate::source::files;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const VANISHED: &str = "vanished";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(run: &Run, judgement: &Judgement) -> String {
    let model = &run.setup.model;
    let is_listed =
        |finding: &Finding, ruling: &Ruling| *ruling != Ruling::Passes || finding.outcome > Outcome::Vacuous;
    let listed = judgement.of(run).filter(|(finding, ruling)| is_listed(finding, ruling));
    let mut results = listed.map(|(finding, ruling)| finding_result(model, finding, ruling)).collect_vec();
    for (id, ruling) in &judgement.vanished {
        let text = format!("{id}: {}.", ruling.reason().unwrap_or_default());
        let place = json!({ "physicalLocation": physical(Path::new(&model.path), 1, 1) });
        results.push(result(VANISHED, id, ruling, "note", &text, place));
    }
    let rules = results.iter().filter_map(|result| result["ruleId"].as_str()).sorted().dedup();
    let rules =
        rules.map(|id| json!({ "id": id, "shortDescription": { "text": rule_title(id) } })).collect_vec();
    let driver = json!({ "name": "disproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    let run = json!({ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results });
    files::json_text(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

fn rule_title(rule: &str) -> String {
    match rule.replace('_', " ").split_once('/') {
        Some(("hazard", kind)) => format!("Hazard: {kind}"),
        _ if rule == VANISHED => "An obligation of the baseline is no longer in the model".into(),
        _ => format!("A requirement of {} is not shown to hold", rule.replace('_', " ")),
    }
}

fn result(
    rule: &str,
    identity: &str,
    ruling: &Ruling,
    passing_level: &str,
    text: &str,
    place: Value,
) -> Value {
    let mut result = json!({
        "ruleId": rule,
        "level": if ruling.fails() { "error" } else { passing_level },
        "message": message(text),
        "locations": [place],
        "partialFingerprints": { "obligation/v1": files::digest(identity) },
    });
    match ruling {
        Ruling::Waived(_) => {
            result["suppressions"] =
                json!([{ "kind": "external", "status": "accepted", "justification": ruling.reason() }]);
        }
        Ruling::Known => result["properties"]["inBaseline"] = json!(true),
        _ => {}
    }
    result
}

fn finding_result(model: &ModelFile, finding: &Finding, ruling: &Ruling) -> Value {
    let rule = match &finding.subject {
        Subject::Obligation { property, .. } => property.word().to_owned(),
        Subject::Assertion { property, .. } => property.word().to_owned(),
        Subject::Hazard { hazard, .. } => format!("hazard/{}", hazard.word()),
    };
    // An alert must stay with its requirement when indices shift.
    let identity =
        finding.key.as_ref().map_or(finding.id.to_string(), |key| format!("{} {key}", finding.id.family()));
    let verdict = match ruling {
        Ruling::Fails(reason) => reason,
        _ => words::verdict(finding),
    };
    let text = format!("{}: {verdict}. {}", finding.id, words::explanation(finding));
    let level = if finding.trace().is_some() { "warning" } else { "note" };
    let mut result =
        result(&rule, &identity, ruling, level, &text, place(model, &finding.location, &finding.summary));
    result["properties"]["obligation"] = json!(finding.id);
    result["properties"]["outcome"] = json!(finding.outcome);
    if finding.trace().is_some() {
        result["codeFlows"] = finding.traces.iter().map(|trace| code_flow(model, finding, trace)).collect();
        let premises = finding.traces.iter().flat_map(|trace| trace.declared.iter().chain(&trace.assumed));
        let places = premises.map(|premise| place(model, &premise.location, &premise.text));
        result["relatedLocations"] = places.unique_by(Value::to_string).collect();
    }
    result
}

/// One thread flow, since viewers show each as a trace of its own.
fn code_flow(model: &ModelFile, finding: &Finding, trace: &Trace) -> Value {
    let steps = trace.steps.iter().enumerate().map(|(index, step)| {
        let location = step.location.as_ref().unwrap_or(&finding.location);
        json!({
            "location": place(model, location, &words::step_sentence(trace, index)),
            "executionOrder": index + 1,
            "importance": if words::marks(trace, index).is_empty() { "important" } else { "essential" },
        })
    });
    json!({ "message": message(&trace.conclusion), "threadFlows": [{ "locations": steps.collect_vec() }] })
}

fn place(model: &ModelFile, location: &Location, text: &str) -> Value {
    let physical = physical(&model.file(location), location.line, location.column);
    json!({ "physicalLocation": physical, "message": message(text) })
}

fn physical(file: &Path, line: u32, column: u32) -> Value {
    json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": line, "startColumn": column } })
}

/// Relative to the working directory where it can be, which is how code scanning finds a file.
fn uri(file: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let file = file.strip_prefix(here).unwrap_or(file);
    let path = file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = utf8_percent_encode(path.trim_start_matches('/'), RESERVED);
    if file.is_absolute() { format!("file:///{encoded}") } else { encoded.to_string() }
}

/// In SARIF's plain text, `[text](target)` is a link and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({ "text": text.trim_end().replace("](", "\\](").replace('{', "{{").replace('}', "}}") })
}
