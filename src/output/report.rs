//! Conseqa's report. Its readers reject unknown keys, so these structs are the format and nothing else.

use std::ops::RangeInclusive;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::finding::trace::{ActorKind, Trace};
use crate::finding::{self, ClaimId, Finding, Findings, Outcome, ProofScope, Remedy};
use crate::source::files::{self, FileError};

pub const DEFAULT_FORMAT: u8 = 4;
pub const WRITTEN_FORMATS: RangeInclusive<i64> = 2..=9;
const READ_FORMATS: RangeInclusive<u32> = 2..=10;

const FIRST_WITH_SCOPE: u8 = 3;
const FIRST_WITH_REMEDY: u8 = 4;
const FIRST_WITH_DSL: u8 = 5;
/// From here on, the properties of transactions replace `serialization` and `ordering`.
const FIRST_WITH_TRANSACTIONS: u8 = 7;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dsl: Option<u8>,
    pub model_revision: Option<u64>,
    pub obligations: Vec<Obligation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Obligation {
    pub id: String,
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
    pub fn new(findings: &Findings, format: u8) -> Self {
        let hazards = findings.results.iter().filter_map(hazard_note);
        Self {
            format: format.into(),
            dsl: findings.dsl.filter(|_| format >= FIRST_WITH_DSL),
            model_revision: Some(findings.revision),
            obligations: findings.results.iter().filter_map(|finding| obligation(finding, format)).collect(),
            notes: findings.notes.iter().map(Evidence::from).chain(hazards).collect(),
        }
    }

    /// Every obligation of the model as `unknown`, to fill in by hand.
    pub fn scaffold(revision: u64, requirements: &[Finding]) -> Self {
        Self {
            format: DEFAULT_FORMAT.into(),
            dsl: None,
            model_revision: Some(revision),
            obligations: requirements
                .iter()
                .filter_map(|finding| obligation(finding, DEFAULT_FORMAT))
                .collect(),
            notes: Vec::new(),
        }
    }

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

    /// The ids and outcomes of the hazards that our own notes carry.
    pub fn hazards(&self) -> impl Iterator<Item = (&str, Outcome)> {
        self.notes.iter().filter_map(|note| {
            let splits = NOTED
                .into_iter()
                .filter_map(|outcome| Some((note.message.split_once(&note_marker(outcome))?.0, outcome)));
            splits.min_by_key(|(id, _)| id.len()).filter(|&(id, _)| ClaimId::from(id).is_hazard())
        })
    }
}

impl From<&finding::Evidence> for Evidence {
    fn from(evidence: &finding::Evidence) -> Self {
        Self { subject: evidence.subject.clone(), message: evidence.message.clone() }
    }
}

fn obligation(finding: &Finding, format: u8) -> Option<Obligation> {
    let status = match finding.outcome {
        Outcome::Proven => Status::Proven,
        Outcome::Disproven => Status::Disproven,
        _ => Status::Unknown,
    };
    let modern = format >= FIRST_WITH_TRANSACTIONS;
    let (word, operation, transaction, requirement) = match &finding.subject {
        finding::Subject::Obligation { property, operation, transaction, requirement } => {
            (property.word().to_owned(), operation, transaction.as_ref(), Some(*requirement))
        }
        finding::Subject::Assertion { property, function } => {
            (property.word().to_owned(), function, None, None)
        }
        finding::Subject::Hazard { .. } => return None,
    };
    let (is_native, takes_remedy) = match finding.subject {
        finding::Subject::Obligation { property, .. } => match property {
            finding::Property::Serialization | finding::Property::Ordering => (!modern, !modern),
            finding::Property::TransactionSerializability | finding::Property::TransactionOrdering => {
                (modern, modern)
            }
            _ => (true, false),
        },
        _ => (false, false),
    };
    let disproof = finding.trace().filter(|_| status == Status::Disproven);
    Some(Obligation {
        id: finding.id.to_string(),
        property: match is_native {
            true => Property { kind: word, name: None },
            false => Property { kind: "custom".into(), name: Some(word) },
        },
        subject: Subject {
            kind: if transaction.is_some() { "transaction" } else { "operation" }.into(),
            operation: Some(operation.clone()),
            transaction: transaction.cloned(),
            requirement: requirement.filter(|_| modern || transaction.is_none()),
            ..Subject::default()
        },
        status,
        summary: finding.summary.clone(),
        scope: finding.scope.filter(|_| status == Status::Proven && format >= FIRST_WITH_SCOPE),
        remedy: finding
            .remedy
            .filter(|_| status != Status::Proven && takes_remedy && format >= FIRST_WITH_REMEDY),
        assumptions: finding.assumptions.clone(),
        evidence: evidence(finding),
        counterexample: disproof.map(|trace| Counterexample { trace: steps(trace) }),
    })
}

/// A report has room for one trace, so the others give only their conclusions.
fn evidence(finding: &Finding) -> Vec<Evidence> {
    let mut evidence = finding.obstacles.iter().chain(&finding.evidence).map(Evidence::from).collect_vec();
    for trace in finding.traces.iter().skip(1) {
        if evidence.iter().all(|said| said.message != trace.conclusion) {
            evidence.push(Evidence { subject: None, message: trace.conclusion.clone() });
        }
    }
    evidence
}

fn steps(trace: &Trace) -> Vec<TraceStep> {
    let in_model = |name: &str| {
        let actor = trace.actors.iter().find(|actor| actor.name == name)?;
        actor.subject.clone().filter(|_| matches!(actor.kind, ActorKind::Attempt | ActorKind::Channel))
    };
    let step = |index: usize| TraceStep {
        actor: in_model(&trace.steps[index].actor),
        description: super::words::step_sentence(trace, index),
    };
    (0..trace.steps.len()).map(step).collect()
}

/// The outcomes of a hazard that a reader of the report must hear of.
const NOTED: [Outcome; 3] = [Outcome::Disproven, Outcome::Conditional, Outcome::Incomplete];

fn note_marker(outcome: Outcome) -> String {
    format!(" ({}): ", outcome.word())
}

fn hazard_note(finding: &Finding) -> Option<Evidence> {
    let finding::Subject::Hazard { subject, .. } = &finding.subject else { return None };
    if !NOTED.contains(&finding.outcome) {
        return None;
    }
    let mut sentences: Vec<String> = finding.traces.iter().map(|trace| trace.conclusion.clone()).collect();
    sentences.extend(finding.evidence.iter().map(|evidence| evidence.message.clone()));
    if let Some(trace) = finding.trace() {
        sentences.push("Trace:".into());
        sentences.extend(steps(trace).iter().zip(1..).map(|(step, n)| format!("({n}) {}", step.description)));
    }
    let message =
        finding.id.to_string() + &note_marker(finding.outcome) + &sentences.iter().unique().join(" ");
    Some(Evidence { subject: Some(subject.clone()), message })
}
