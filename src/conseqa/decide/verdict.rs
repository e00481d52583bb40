//! From what a claim's searches found to an outcome and its evidence.

use crate::check::{CheckError, Options, Unfinished};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::step::Coverage;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{Cutoff, Evidence, Finding, Outcome};

/// What the searches for one claim have found.
#[derive(Default)]
pub struct Searched {
    pub coverage: Coverage,
    pub states: u64,
    /// One trace for each culprit, as they were found.
    pub disproofs: Vec<(Owner, Trace)>,
    pub conditional: Vec<(Owner, Trace)>,
    /// By pass, what stopped a search within the options' bounds.
    pub cut: [Option<Cutoff>; 2],
    pub unfinished: Unfinished,
    /// The largest bounds, at or above the options', at which both passes found nothing.
    pub cleared: Option<Bounds>,
}

impl Searched {
    /// The disproofs first.
    pub fn traces(&self) -> impl Iterator<Item = &(Owner, Trace)> {
        self.disproofs.iter().chain(&self.conditional)
    }

    pub fn cutoff(&self) -> Option<Cutoff> {
        self.cut[0].or(self.cut[1])
    }
}

fn remark(message: String) -> Evidence {
    Evidence { subject: None, message }
}

pub fn nothing_to_search(finding: &mut Finding, why: &str) {
    finding.outcome = Outcome::Vacuous;
    finding.evidence.push(remark(format!("There is nothing to search: {why}. No bound changes that.")));
}

pub fn judge(
    finding: &mut Finding,
    goal: &Goal,
    searched: Searched,
    options: &Options,
) -> Result<(), CheckError> {
    finding.states = searched.states;
    finding.finished = searched.cleared.or_else(|| searched.unfinished.largest_finished(options.bounds));
    let cutoff = searched.cutoff();
    let stands = searched.cut[0].is_none() || options.assume_worst;
    let trace = searched.traces().next().map(|(_, trace)| trace);
    let mention = trace.map(|trace| &trace.conclusion);
    if finding.outcome == Outcome::Proven {
        if let Some(trace) = trace {
            let (id, conclusion) = (&finding.id, &trace.conclusion);
            return Err(CheckError::Internal(format!(
                "{id} is proven, but a trace violates it: {conclusion}"
            )));
        }
        let cut_short =
            cutoff.map(|cutoff| format!("The proof stands, but {} ended its cross-check.", cutoff.cause()));
        finding.evidence.extend(cut_short.map(remark));
        return Ok(());
    }
    match (trace.filter(|trace| stands || trace.assumed.is_empty()), cutoff) {
        (Some(trace), _) => {
            let is_disproof = trace.assumed.is_empty() || options.assume_worst;
            finding.outcome = if is_disproof { Outcome::Disproven } else { Outcome::Conditional };
            finding.finished = None;
            searched
                .disproofs
                .into_iter()
                .chain(searched.conditional)
                .for_each(|(_, trace)| record(finding, trace));
        }
        (None, Some(cutoff)) => {
            finding.outcome = Outcome::Incomplete;
            let so_far = finding.finished.map_or("No scope finished.".to_owned(), |bounds| {
                format!("It found nothing with {}.", words(bounds))
            });
            finding.evidence.push(remark(format!("The search was stopped by {}. {so_far}", cutoff.cause())));
            let mention = mention
                .map(|conclusion| format!("A trace that rests on unspecified facts was found: {conclusion}"));
            finding.evidence.extend(mention.map(remark));
        }
        (None, None) => {
            let bounds = finding.finished.unwrap_or(options.bounds);
            let reached = searched.coverage.has(Coverage::SITUATION);
            finding.outcome = if reached { Outcome::Clean } else { Outcome::Vacuous };
            let message = if reached {
                format!(
                    "The search found no violation with {}. That is no proof: raise a bound, or pass --deepen, to search further.",
                    words(bounds)
                )
            } else {
                let (situation, advice) = goal.situation(bounds);
                format!("With {}, the search never reached {situation}. {advice}.", words(bounds))
            };
            finding.evidence.push(remark(message));
            if searched.coverage.has(Coverage::CYCLE_CUT) {
                finding.evidence.push(remark(
                    "A cycle of messages or requests was followed twice round, and no further.".to_owned(),
                ));
            }
        }
    }
    Ok(())
}

pub fn record(finding: &mut Finding, mut trace: Trace) {
    (trace.obligation, trace.key) = (finding.id.clone(), finding.key.clone());
    finding
        .evidence
        .push(Evidence { subject: Some(trace.culprit.clone()), message: trace.conclusion.clone() });
    let premises = trace.assumed.iter().chain(&trace.declared);
    for premise in premises {
        let evidence = Evidence { subject: Some(premise.subject.clone()), message: premise.text.clone() };
        if !finding.evidence.contains(&evidence) {
            finding.evidence.push(evidence);
        }
    }
    if !trace.smallest && finding.traces.is_empty() {
        finding
            .evidence
            .push(remark("A limit stopped a smaller search, so a smaller trace may exist.".to_owned()));
    }
    finding.traces.push(trace);
}

fn words(bounds: Bounds) -> String {
    let Bounds { requests, crashes, duplicates, keys, faults, .. } = bounds;
    let faults = faults.map(|faults| format!(" --faults {faults}")).unwrap_or_default();
    format!("--requests {requests} --crashes {crashes} --duplicates {duplicates} --keys {keys}{faults}")
}
