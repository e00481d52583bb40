//! Findings as a report, in each format.

use std::collections::HashMap;

use itertools::Itertools;

use super::recap::Recap;
use super::{
    Counterexample, DEFAULT_FORMAT, Evidence, Key, NOTED, Obligation, Property, Report, Status, Subject,
    TraceStep, note_marker,
};
use crate::finding::run::Run;
use crate::finding::trace::{ActorKind, Trace};
use crate::finding::{self, Finding, Outcome};
use crate::output::words;

const FIRST_WITH_SCOPE: u8 = 3;
const FIRST_WITH_REMEDY: u8 = 4;
const FIRST_WITH_DSL: u8 = 5;
/// From here on, the properties of transactions replace `serialization` and `ordering`.
const FIRST_WITH_TRANSACTIONS: u8 = 7;
const FIRST_WITH_KEYS: u8 = 10;
const FACT_FORMAT: u32 = 1;

impl Report {
    pub fn new(run: &Run, format: u8) -> Self {
        let findings = &run.findings;
        let occurrences: HashMap<_, _> = run.setup.occurrences().map(|(it, count)| (&it.id, count)).collect();
        let entry = |finding: &Finding| {
            let mut entry = obligation(finding, format)?;
            let recap = (finding.outcome != Outcome::Proven).then(|| Recap::of(run, finding));
            entry.evidence.extend(recap.map(|recap| Evidence { subject: None, message: recap.to_string() }));
            entry.key = (format >= FIRST_WITH_KEYS).then(|| Key {
                subject: Subject { requirement: None, ..entry.subject.clone() },
                property: entry.property.name.clone().unwrap_or_else(|| entry.property.kind.clone()),
                requirement_key: finding.key_parts.clone(),
                occurrence: occurrences.get(&finding.id).copied().unwrap_or_default(),
            });
            Some(entry)
        };
        let hazards = findings.results.iter().filter_map(|finding| hazard_note(run, finding));
        Self {
            format: format.into(),
            dsl: findings.dsl.filter(|_| format >= FIRST_WITH_DSL),
            fact_format: (format >= FIRST_WITH_KEYS).then_some(FACT_FORMAT),
            model_revision: Some(findings.revision),
            obligations: findings.results.iter().filter_map(entry).collect(),
            notes: findings.notes.iter().map(Evidence::from).chain(hazards).collect(),
        }
    }

    /// Every obligation of the model as `unknown`, to fill in by hand.
    pub fn scaffold(revision: u64, requirements: &[Finding]) -> Self {
        Self {
            format: DEFAULT_FORMAT.into(),
            dsl: None,
            fact_format: None,
            model_revision: Some(revision),
            obligations: requirements
                .iter()
                .filter_map(|finding| obligation(finding, DEFAULT_FORMAT))
                .collect(),
            notes: Vec::new(),
        }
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
        key: None,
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
        description: words::step_sentence(trace, index),
    };
    (0..trace.steps.len()).map(step).collect()
}

fn hazard_note(run: &Run, finding: &Finding) -> Option<Evidence> {
    let finding::Subject::Hazard { subject, .. } = &finding.subject else { return None };
    if !NOTED.contains(&finding.outcome) {
        return None;
    }
    let mut sentences: Vec<String> = finding.traces.iter().map(|trace| trace.conclusion.clone()).collect();
    sentences.extend(finding.evidence.iter().map(|evidence| evidence.message.clone()));
    if let Some(trace) = finding.trace() {
        sentences.extend([Recap::of(run, finding).to_string(), "Trace:".into()]);
        sentences.extend(steps(trace).iter().zip(1..).map(|(step, n)| format!("({n}) {}", step.description)));
    }
    let message =
        finding.id.to_string() + &note_marker(finding.outcome) + &sentences.iter().unique().join(" ");
    Some(Evidence { subject: Some(subject.clone()), message })
}
