//! SARIF 2.1.0: a result for each trace, at the line to blame and with its steps as a code flow.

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
const MISSING: &str = "no_requirements";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn render(run: &Run, judgement: &Judgement) -> String {
    let model = &run.setup.model;
    // Code scanning ignores `suppressions`, and would raise an alert for what is waived.
    let is_waived = |ruling: &Ruling| matches!(ruling, Ruling::Waived(_));
    let mut results = Vec::new();
    for (finding, rulings) in run.findings.results.iter().zip(&judgement.by_trace) {
        for (index, ruling) in rulings.iter().enumerate().filter(|(_, ruling)| !is_waived(ruling)) {
            if *ruling != Ruling::Passes || finding.outcome > Outcome::Vacuous {
                results.push(finding_result(model, finding, finding.traces.get(index), ruling));
            }
        }
    }
    let top = Location {
        file: model.files.first().cloned().unwrap_or_default(),
        line: 1,
        column: 1,
        end_column: 0,
    };
    let at_top = || json!({ "physicalLocation": physical(model, &top) });
    for (id, ruling) in judgement.vanished.iter().filter(|(_, ruling)| !is_waived(ruling)) {
        let text = format!("{id}: {}.", ruling.reason().unwrap_or_default());
        results.push(result(VANISHED, id, ruling, "note", &text, at_top()));
    }
    if judgement.lacks_requirements {
        results.push(result(MISSING, MISSING, &Ruling::Passes, "error", words::NO_REQUIREMENTS, at_top()));
    }
    let rules = results.iter().filter_map(|result| result["ruleId"].as_str()).sorted().dedup();
    let driver = json!({ "name": "disproof", "version": env!("CARGO_PKG_VERSION"), "rules": rules.map(rule).collect_vec() });
    let run = json!({ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results });
    files::json_text(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

fn rule(id: &str) -> Value {
    const TRACE_HELP: &str = "Follow the trace in the alert's code flow, and change the design at the line that it \
        blames. `disproof check` prints the whole trace, and a waiver that lets it through until a date.";
    let name = id.replace('_', " ");
    let (title, description, help) = match name.split_once('/') {
        Some((_, kind)) => (
            format!("Hazard: {kind}"),
            format!("The model has an execution with the hazard {kind}, which no requirement covers."),
            TRACE_HELP,
        ),
        None if id == VANISHED => (
            "An obligation of the baseline is no longer in the model".into(),
            "The baseline has a requirement that the model has lost, so nothing checks it any more.".into(),
            "Put the requirement back, waive it, or renew the baseline.",
        ),
        None if id == MISSING => {
            ("The model states no requirement".into(), words::NO_REQUIREMENTS.into(), "State what must hold.")
        }
        None => (
            format!("A requirement of {name} is not shown to hold"),
            format!(
                "The model requires {name}, but an execution violates that, or the check could not decide it."
            ),
            TRACE_HELP,
        ),
    };
    json!({ "id": id, "shortDescription": message(&title), "fullDescription": message(&description), "help": message(help) })
}

fn result(
    rule: &str,
    identity: &str,
    ruling: &Ruling,
    passing_level: &str,
    text: &str,
    place: Value,
) -> Value {
    let digest = files::digest(identity);
    // Code scanning reads only the second. Its own would take two alerts on one line for the same.
    let fingerprints =
        json!({ "obligation/v1": digest, "primaryLocationLineHash": format!("{}:1", &digest[..16]) });
    let mut result = json!({
        "ruleId": rule,
        "level": if ruling.fails() { "error" } else { passing_level },
        "message": message(text),
        "locations": [place],
        "partialFingerprints": fingerprints,
    });
    if *ruling == Ruling::Known {
        result["properties"]["inBaseline"] = json!(true);
    }
    result
}

fn finding_result(model: &ModelFile, finding: &Finding, trace: Option<&Trace>, ruling: &Ruling) -> Value {
    let rule = match &finding.subject {
        Subject::Obligation { property, .. } => property.word().to_owned(),
        Subject::Assertion { property, .. } => property.word().to_owned(),
        Subject::Hazard { hazard, .. } => format!("hazard/{}", hazard.word()),
    };
    // An alert must stay with its requirement when indices shift.
    let claim =
        finding.key.as_ref().map_or(finding.id.to_string(), |key| format!("{} {key}", finding.id.family()));
    let identity = trace.map_or(claim.clone(), |trace| format!("{claim} {}", trace.culprit));
    let outcome = trace.map_or(finding.outcome, |trace| finding.outcome_of(trace));
    let verdict = match ruling {
        Ruling::Fails(reason) => reason,
        _ if outcome == finding.outcome => words::verdict(finding),
        _ => outcome.word(),
    };
    let explanation = trace.map_or_else(|| words::explanation(finding), |trace| trace.conclusion.clone());
    let text = format!("{}: {verdict}. {explanation}", finding.id);
    let level = if trace.is_some() { "warning" } else { "note" };
    let location = trace.and_then(blamed).unwrap_or(&finding.location);
    let mut result = result(&rule, &identity, ruling, level, &text, place(model, location, &finding.summary));
    result["properties"]["obligation"] = json!(finding.id);
    result["properties"]["outcome"] = json!(outcome);
    if let Some(trace) = trace {
        result["properties"]["culprit"] = json!(trace.culprit);
        result["codeFlows"] = json!([code_flow(model, finding, trace)]);
        let premises =
            trace.declared.iter().chain(&trace.assumed).map(|premise| (&premise.location, &premise.text));
        let places = [(&finding.location, &finding.summary)].into_iter().chain(premises);
        result["relatedLocations"] =
            places.unique().map(|(location, text)| place(model, location, text)).collect();
    }
    result
}

/// A pull request shows only alerts on the lines that it changes, and those are seldom the requirement's.
fn blamed(trace: &Trace) -> Option<&Location> {
    let of_culprit = trace.declared.iter().find(|premise| premise.subject == trace.culprit);
    let premise = trace.assumed.first().or(of_culprit).map(|premise| &premise.location);
    premise
        .or_else(|| trace.clash.iter().rev().find_map(|&index| trace.steps[index].location.as_ref()))
        .or(trace.assertion.as_ref().map(|assertion| &assertion.location))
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
    json!({ "physicalLocation": physical(model, location), "message": message(text) })
}

fn physical(model: &ModelFile, location: &Location) -> Value {
    let &Location { line, column, end_column, .. } = location;
    let region = json!({ "startLine": line, "startColumn": column, "endLine": line, "endColumn": end_column.max(column + 1) });
    json!({ "artifactLocation": { "uri": uri(&model.file(location)) }, "region": region })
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
