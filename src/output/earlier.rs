//! Reads the verdicts of an earlier run, from its report or its `--json` output.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::json;
use super::report::recap::Recap;
use super::report::{Report, Status};
use crate::finding::outline::Shapes;
use crate::finding::trace::Bounds;
use crate::finding::{ClaimId, Outcome};
use crate::gate::baseline::{Culprit, Earlier, EarlierRun};
use crate::source::files::{self, FileError};

const WHAT: &str = "a report or the output of `disproof check --json`";

pub fn read(path: &Path) -> Result<EarlierRun, FileError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = files::read_text(path)?;
    match files::parse_json(path, &text, WHAT)? {
        Header { format: json::FORMAT } => from_json(path, &text),
        Header { .. } => Ok(from_report(&Report::parse(path, &text)?)),
    }
}

// A baseline outlives upgrades, so these need only the keys that every version writes.

#[derive(Deserialize)]
struct Output {
    results: Vec<Entry>,
    bounds: Option<Bounds>,
    #[serde(default)]
    run: Setup,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Setup {
    shapes: Shapes,
    settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    deepen: bool,
}

#[derive(Deserialize)]
struct Entry {
    id: ClaimId,
    key: Option<String>,
    outcome: Outcome,
    trace: Option<TraceEntry>,
    #[serde(default)]
    traces: Vec<TraceEntry>,
}

#[derive(Deserialize)]
struct TraceEntry {
    content: Option<Content>,
}

#[derive(Deserialize)]
struct Content {
    culprit: String,
    bounds: Bounds,
    assumed: Vec<IgnoredAny>,
}

fn from_json(path: &Path, text: &str) -> Result<EarlierRun, FileError> {
    let Output { results, bounds, run } = files::parse_json(path, text, WHAT)?;
    if let Some(id) = results.iter().map(|entry| &entry.id).duplicates().next() {
        return Err(FileError::new(path, format!("lists {id} twice")));
    }
    let earlier = |Entry { id, key, outcome, trace, traces }| {
        let traces = traces.into_iter().chain(trace).filter_map(|entry| entry.content).collect_vec();
        let deepened = traces.iter().filter(|_| run.settings.deepen).map(|trace| trace.bounds);
        let found_within = deepened.fold(bounds.unwrap_or_default(), Bounds::join);
        let culprit =
            |trace: Content| Culprit { name: trace.culprit, is_conditional: !trace.assumed.is_empty() };
        let culprits = traces.into_iter().map(culprit).collect();
        Earlier { id, key, outcome: Some(outcome), culprits, found_within }
    };
    Ok(EarlierRun { entries: results.into_iter().map(earlier).collect(), bounds, shapes: run.shapes })
}

fn from_report(report: &Report) -> EarlierRun {
    let obligations = report.obligations.iter().map(|obligation| {
        let recap = obligation.evidence.iter().rev().find_map(|evidence| Recap::find(&evidence.message));
        let outcome = match obligation.status {
            Status::Proven => Some(Outcome::Proven),
            Status::Disproven => Some(Outcome::Disproven),
            Status::Unknown => recap.as_ref().map(|recap| recap.outcome),
        };
        (obligation.id.as_str(), outcome, recap)
    });
    let hazards = report.hazards().map(|(id, outcome, note)| (id, Some(outcome), Recap::find(note)));
    let mut run = EarlierRun::default();
    for (id, outcome, recap) in obligations.chain(hazards) {
        let found_within = recap.as_ref().map(|recap| recap.bounds);
        // Those that `--deepen` raised hold those that were asked for.
        run.bounds =
            run.bounds.filter(|&least| found_within.is_none_or(|it| it.covers(least))).or(found_within);
        let (culprits, found_within) =
            (recap.map(|recap| recap.culprits).unwrap_or_default(), found_within.unwrap_or_default());
        run.entries.push(Earlier { id: id.into(), key: None, outcome, culprits, found_within });
    }
    run
}
