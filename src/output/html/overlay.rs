//! Cards from a report, which may be another tool's, edited by hand, or about an older model.

use itertools::Itertools;

use super::cards::{Card, status};
use super::player::Player;
use crate::finding::outline::{Kind, Outline};
use crate::finding::trace::ActorKind;
use crate::output::report::{DEFAULT_FORMAT, Evidence, Obligation, Report, Status};
use crate::output::style::count;

pub fn warnings(outline: &Outline, current: u64, report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    if report.format != u32::from(DEFAULT_FORMAT) {
        let format = report.format;
        warnings.push(format!(
            "The report has format {format}, not {DEFAULT_FORMAT}; only the keys that they share are shown."
        ));
    }
    if let Some(revision) = report.model_revision.filter(|&revision| revision != current) {
        warnings.push(format!(
            "The report is for revision {revision}, but the model is at revision {}.",
            current
        ));
    }
    let operations = report.obligations.iter().filter_map(|entry| entry.subject.operation.as_deref());
    let strangers = operations.filter(|name| !outline.has(Kind::Operation, name)).unique().collect_vec();
    if let Some(first) = strangers.first() {
        let number = count(strangers.len(), "operation");
        warnings.push(format!("The report names {number} that the model lacks, such as {first}."));
    }
    warnings
}

fn actor_kind(outline: &Outline, name: &str) -> ActorKind {
    if outline.has(Kind::Operation, name) {
        ActorKind::Attempt
    } else if outline.has(Kind::Topic, name) || outline.has(Kind::Outbox, name) {
        ActorKind::Channel
    } else {
        ActorKind::Outside
    }
}

pub fn obligation_card<'a>(outline: &Outline, entry: &'a Obligation) -> Card<'a> {
    let about = &entry.subject;
    let subjects = [
        &about.transaction,
        &about.operation,
        &about.object,
        &about.transition,
        &about.machine,
        &about.topic,
    ];
    let blamed = entry.evidence.iter().filter(|_| entry.status == Status::Disproven);
    let steps = entry.counterexample.as_ref().map(|counterexample| &counterexample.trace);
    Card {
        id: entry.id.clone(),
        property: entry.property.name.as_ref().unwrap_or(&entry.property.kind),
        subject: subjects.into_iter().flatten().next().unwrap_or(&about.kind),
        operation: about.operation.as_deref(),
        summary: entry.summary.clone(),
        status: match entry.status {
            Status::Proven => "proven",
            Status::Disproven => "disproven",
            Status::Unknown => "unknown",
        },
        scope: entry.scope,
        remedy: entry.remedy,
        assumptions: &entry.assumptions,
        evidence: entry.evidence.clone(),
        culprits: blamed.filter_map(|evidence| evidence.subject.as_deref()).collect(),
        trace: steps.map(|steps| Player::of_report(steps, |name| actor_kind(outline, name))),
        ..Card::default()
    }
}

/// Our own reports carry hazards as notes.
pub fn hazard_card<'a>(outline: &Outline, report: &'a Report, note: &'a Evidence) -> Option<Card<'a>> {
    let is_this = |id: &str| note.message.strip_prefix(id).is_some_and(|rest| rest.starts_with(" ("));
    let (id, outcome, _) = report.hazards().find(|(id, ..)| is_this(id))?;
    let subject = note.subject.as_deref()?;
    Some(Card {
        id: id.into(),
        hazard: true,
        property: id.split('.').nth(1)?,
        subject,
        operation: outline.has(Kind::Operation, subject).then_some(subject),
        summary: note.message[id.len()..].split_once(": ")?.1.into(),
        status: status(outcome, true),
        ..Card::default()
    })
}
