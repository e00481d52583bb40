//! Reads the verdicts of an earlier run, from its report or its `--json` output.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use super::json;
use super::report::{Report, Status};
use crate::finding::{ClaimId, Outcome};
use crate::gate::baseline::Earlier;
use crate::source::files::{self, FileError};

const WHAT: &str = "a report or the output of `disproof check --json`";

pub fn read(path: &Path) -> Result<Vec<Earlier>, FileError> {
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

/// Takes only the keys that every version writes, since a baseline outlives upgrades.
fn from_json(path: &Path, text: &str) -> Result<Vec<Earlier>, FileError> {
    #[derive(Deserialize)]
    struct Output {
        results: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        id: ClaimId,
        key: Option<String>,
        outcome: Outcome,
    }
    let Output { results } = files::parse_json(path, text, WHAT)?;
    if let Some(id) = results.iter().map(|entry| &entry.id).duplicates().next() {
        return Err(FileError::new(path, format!("lists {id} twice")));
    }
    Ok(results
        .into_iter()
        .map(|Entry { id, key, outcome }| Earlier { id, key, outcome: Some(outcome) })
        .collect())
}

fn from_report(report: &Report) -> Vec<Earlier> {
    let obligations = report.obligations.iter().map(|obligation| {
        let outcome = match obligation.status {
            Status::Proven => Some(Outcome::Proven),
            Status::Disproven => Some(Outcome::Disproven),
            Status::Unknown => None,
        };
        (obligation.id.as_str(), outcome)
    });
    let hazards = report.hazards().map(|(id, outcome)| (id, Some(outcome)));
    obligations.chain(hazards).map(|(id, outcome)| Earlier { id: id.into(), key: None, outcome }).collect()
}
