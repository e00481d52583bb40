//! One obligation or hazard, as the page's panel shows it.

use serde::Serialize;

use super::player::Player;
use crate::finding::{Finding, Outcome, ProofScope, Remedy, Subject};
use crate::gate::date::Date;
use crate::gate::waivers::Waiver;
use crate::output::report::Evidence;
use crate::source::Location;

#[derive(Default, Serialize)]
pub struct Card<'a> {
    pub id: String,
    pub hazard: bool,
    pub property: &'a str,
    /// The id of the model that it is about.
    pub subject: &'a str,
    pub operation: Option<&'a str>,
    pub key: Option<String>,
    pub summary: String,
    /// An outcome, `hazard` for one that was found, `unknown` from a report, or `unchecked`.
    pub status: &'static str,
    pub scope: Option<ProofScope>,
    pub remedy: Option<Remedy>,
    pub assumptions: &'a [String],
    pub evidence: Vec<Evidence>,
    /// The ids of the model that are at fault.
    pub culprits: Vec<&'a str>,
    pub location: Option<Location>,
    pub waivers: Vec<WaiverNote<'a>>,
    pub trace: Option<Player<'a>>,
    /// Which of its finding's traces that is, from 0.
    pub nth: usize,
    /// A card for the trace of each further culprit.
    pub others: Vec<Card<'a>>,
}

#[derive(Serialize)]
pub struct WaiverNote<'a> {
    actor: &'a str,
    reason: &'a str,
    expires: String,
    /// Why it no longer holds.
    lapse: Option<&'static str>,
}

pub fn status(outcome: Outcome, hazard: bool) -> &'static str {
    if hazard && outcome == Outcome::Disproven { "hazard" } else { outcome.word() }
}

impl<'a> Card<'a> {
    pub fn unchecked(requirement: &'a Finding) -> Self {
        Self { status: "unchecked", ..Self::of_finding(requirement) }
    }

    pub fn of_finding(finding: &'a Finding) -> Self {
        let others = (1..finding.traces.len()).map(|nth| Self::of_trace(finding, nth));
        Self { others: others.collect(), ..Self::of_trace(finding, 0) }
    }

    fn of_trace(finding: &'a Finding, nth: usize) -> Self {
        let trace = finding.traces.get(nth);
        let (hazard, property, subject, operation) = match &finding.subject {
            Subject::Obligation { property, operation, transaction, .. } => {
                (false, property.word(), transaction.as_ref().unwrap_or(operation), Some(operation.as_str()))
            }
            Subject::Assertion { property, function } => {
                (false, property.word(), function, Some(function.as_str()))
            }
            Subject::Hazard { hazard, subject, operation } => {
                (true, hazard.word(), subject, operation.as_deref())
            }
        };
        Self {
            id: finding.id.to_string(),
            hazard,
            property,
            subject,
            operation,
            key: finding.key.clone(),
            summary: finding.summary.clone(),
            status: status(trace.map_or(finding.outcome, |trace| finding.outcome_of(trace)), hazard),
            scope: finding.scope,
            remedy: finding.remedy,
            assumptions: &finding.assumptions,
            evidence: finding.obstacles.iter().chain(&finding.evidence).map(Evidence::from).collect(),
            culprits: Vec::from_iter(trace.map(|trace| trace.culprit.as_str())),
            location: Some(finding.location.clone()),
            waivers: Vec::new(),
            trace: trace.map(Player::of_trace),
            nth,
            others: Vec::new(),
        }
    }

    pub fn add_waivers(&mut self, waivers: &'a [Waiver], today: &Date) {
        for waiver in waivers.iter().filter(|waiver| waiver.id == self.id) {
            let lapse = match waiver.names(&self.id, self.key.as_deref()) {
                true => waiver.has_expired(today).then_some("it has expired"),
                false => Some("the requirement has another key now"),
            };
            let expires = waiver.expires.to_string();
            self.waivers.push(WaiverNote { actor: &waiver.actor, reason: &waiver.reason, expires, lapse });
        }
    }
}
