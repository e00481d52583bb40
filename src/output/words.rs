//! Phrases that several formats share, so that they all say the same.

use itertools::Itertools;

use super::style::count;
use crate::finding::run::Run;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{Finding, Outcome};
use crate::gate::{Judgement, Ruling, Standing};

pub const NO_REQUIREMENTS: &str = "The model states no requirement, so there is nothing that could hold.";

/// A hazard that is `disproven` is there, which the word alone would not suggest.
pub fn verdict(finding: &Finding) -> &'static str {
    match finding.outcome {
        Outcome::Disproven if finding.id.is_hazard() => "found",
        outcome => outcome.word(),
    }
}

/// `1 request, 1 crash, 12 steps`.
pub fn size(trace: &Trace) -> String {
    let Bounds { requests, crashes, duplicates, delays, .. } = trace.bounds;
    let requests = if trace.scenario.is_some() { 0 } else { requests };
    let parts = [
        (requests, "request"),
        (crashes, "crash"),
        (duplicates, "duplicate"),
        (delays.unwrap_or(0), "delay"),
    ];
    let used = parts.into_iter().filter(|&(number, _)| number > 0).map(|(number, noun)| count(number, noun));
    used.chain([count(trace.steps.len(), "step")]).join(", ")
}

/// `clash`, `fault`, both or neither.
pub fn marks(trace: &Trace, index: usize) -> Vec<&'static str> {
    let marks = [(trace.clash.contains(&index), "clash"), (trace.steps[index].fault, "fault")];
    marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
}

/// A step with its actor and marks, for formats that have no columns.
pub fn step_sentence(trace: &Trace, index: usize) -> String {
    let step = &trace.steps[index];
    let marks = marks(trace, index).iter().map(|mark| format!(" [{mark}]")).join("");
    let details =
        if step.details.is_empty() { String::new() } else { format!(" ({})", step.details.join("; ")) };
    format!("{} {}{details}.{marks}", step.actor, step.description.trim_end_matches('.'))
}

/// What a finding comes to: the conclusions of its traces, or else the evidence.
pub fn explanation(finding: &Finding) -> String {
    match finding.trace() {
        Some(_) => finding.traces.iter().map(|trace| &trace.conclusion).join(" "),
        None => finding.evidence.iter().map(|evidence| &evidence.message).join(" "),
    }
}

/// `2 disproven, 10 proven (12 total)`, worst first.
pub fn tally<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let sorted = findings.sorted_by_key(|finding| finding.outcome).rev().collect_vec();
    let counts = sorted.iter().map(|finding| verdict(finding)).dedup_with_count();
    match sorted.len() {
        0 => "none".to_owned(),
        total => {
            format!("{} ({total} total)", counts.map(|(number, word)| format!("{number} {word}")).join(", "))
        }
    }
}

/// What follows the gate's standing in the last line of a run.
pub fn standing_detail(run: &Run, judgement: &Judgement) -> String {
    let mut parts = Vec::new();
    let mut mention = |number: usize, what: &str| {
        if number > 0 {
            parts.push(format!("{number} {what}"));
        }
    };
    let having = |word: &str| judgement.rulings.iter().filter(|ruling| ruling.word() == word).count();
    let let_through = judgement.traces(run).filter(|(.., ruling)| **ruling == Ruling::Passes).count();
    mention(judgement.failures(run).len(), "failing");
    if judgement.standing() == Standing::Incomplete {
        mention(judgement.undecided, "not decided, so this is not a pass");
    }
    mention(having("waived"), "waived");
    mention(having("known"), "already in the baseline");
    mention(judgement.debt, "owed in the ledger");
    mention(let_through, if let_through == 1 { "trace let through" } else { "traces let through" });
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

/// A word as a shell takes it.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
