//! Conseqa's report. Its readers reject unknown keys, so these structs are the format and nothing else.

pub mod recap;
mod write;

use std::ops::RangeInclusive;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::finding::{self, ClaimId, KeyPart, Outcome, ProofScope, Remedy};
use crate::source::files::{self, FileError};

pub const DEFAULT_FORMAT: u8 = 4;
pub const WRITTEN_FORMATS: RangeInclusive<i64> = 2..=10;
const READ_FORMATS: RangeInclusive<u32> = 2..=10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dsl: Option<u8>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub fact_format: Option<u32>,
    pub model_revision: Option<u64>,
    pub obligations: Vec<Obligation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Obligation {
    pub id: String,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    pub property: Property,
    pub subject: Subject,
    pub status: Status,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<ProofScope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    #[serde(default)]
    pub assumptions: Vec<String>,
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Counterexample>,
}

/// Names an obligation whatever its index.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Key {
    pub subject: Subject,
    pub property: String,
    pub requirement_key: Vec<KeyPart>,
    pub occurrence: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Property {
    pub kind: String,
    /// For the kind `custom`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// We write only operations and transactions; a report edited by hand may have the other kinds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirement: Option<usize>,
    #[serde(skip_serializing)]
    pub object: Option<String>,
    #[serde(skip_serializing)]
    pub machine: Option<String>,
    #[serde(skip_serializing)]
    pub transition: Option<String>,
    #[serde(skip_serializing)]
    pub topic: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Proven,
    Disproven,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counterexample {
    pub trace: Vec<TraceStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceStep {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    pub description: String,
}

impl Report {
    /// Takes formats 2 to 10. `text` was read from `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = files::parse_json(path, text, "a report")?;
        if !READ_FORMATS.contains(&format) {
            let (first, last) = READ_FORMATS.into_inner();
            return Err(FileError::new(
                path,
                format!("has format {format}, and a report has {first} to {last}"),
            ));
        }
        Self::parse_any_format(path, text)
    }

    /// For showing a report, where a guess at an unknown format does no harm.
    pub fn parse_any_format(path: &Path, text: &str) -> Result<Self, FileError> {
        let report: Self = files::parse_json(path, text, "a report")?;
        match report.obligations.iter().map(|obligation| &obligation.id).duplicates().next() {
            Some(id) => Err(FileError::new(path, format!("lists {id} twice"))),
            None => Ok(report),
        }
    }

    /// The ids and outcomes of the hazards that our own notes carry, each with its note.
    pub fn hazards(&self) -> impl Iterator<Item = (&str, Outcome, &str)> {
        self.notes.iter().filter_map(|note| {
            let splits = NOTED
                .into_iter()
                .filter_map(|outcome| Some((note.message.split_once(&note_marker(outcome))?.0, outcome)));
            splits
                .min_by_key(|(id, _)| id.len())
                .filter(|&(id, _)| ClaimId::from(id).is_hazard())
                .map(|(id, outcome)| (id, outcome, note.message.as_str()))
        })
    }
}

impl From<&finding::Evidence> for Evidence {
    fn from(evidence: &finding::Evidence) -> Self {
        Self { subject: evidence.subject.clone(), message: evidence.message.clone() }
    }
}

/// The outcomes of a hazard that a reader of the report must hear of.
const NOTED: [Outcome; 3] = [Outcome::Disproven, Outcome::Conditional, Outcome::Incomplete];

fn note_marker(outcome: Outcome) -> String {
    format!(" ({}): ", outcome.word())
}
