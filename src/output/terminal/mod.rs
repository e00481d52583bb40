//! Results for people: each trace as a story, and then a table of verdicts, which stays on the screen.

pub mod page;
pub mod replayed;
pub mod story;
mod summary;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anstyle::Style;
use itertools::Itertools;

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use super::words;
use crate::finding::run::{ModelFile, Run};
use crate::finding::trace::Trace;
use crate::finding::trace::file::Saved;
use crate::finding::{Finding, Outcome};
use crate::gate::Judgement;
use page::Page;

/// Renders a run in instalments, and never tells one trace twice.
pub struct Terminal {
    model: ModelFile,
    width: Option<usize>,
    verbose: bool,
    told: Vec<Trace>,
}

impl Terminal {
    pub fn new(model: ModelFile, width: Option<usize>, verbose: bool) -> Self {
        Self { model, width, verbose, told: Vec::new() }
    }

    /// The traces among these findings that were not told yet.
    pub fn traces<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>, saved: &Saved) -> String {
        let name = |trace: &Trace| (trace.obligation.clone(), trace.culprit.clone());
        let mut told: HashSet<_> = self.told.iter().map(name).collect();
        let all =
            findings.into_iter().flat_map(|finding| finding.traces.iter().map(move |trace| (finding, trace)));
        let new = all.filter(|(_, trace)| told.insert(name(trace))).collect();
        let mut page = Page::new(self.width);
        for (finding, trace) in by_root_cause(new) {
            self.tell(&mut page, finding, trace, saved.file_of(trace));
            self.told.push(trace.clone());
        }
        page.finish()
    }

    /// All that is still to be said. A trace that is waived or in the baseline is told only when verbose.
    pub fn ending(&mut self, run: &Run, judgement: &Judgement, saved: &Saved) -> String {
        let verbose = self.verbose;
        let news = judgement.of(run).filter(|(_, ruling)| verbose || !ruling.is_excused());
        let traces = self.traces(news.map(|(finding, _)| finding), saved);
        let mut page = Page::new(self.width);
        summary::Summary { run, judgement, verbose, traces_saved: !saved.is_empty() }.write(&mut page);
        traces + &page.finish()
    }

    fn tell(&self, page: &mut Page, finding: &Finding, trace: &Trace, file: Option<&PathBuf>) {
        let title = match (finding.id.is_hazard(), finding.outcome_of(trace)) {
            (true, Outcome::Disproven) => "HAZARD".to_owned(),
            (true, outcome) => format!("HAZARD ({})", outcome.word()),
            (false, outcome) => outcome.word().to_uppercase(),
        };
        page.line(format!("{} {}", paint(style_of(finding), title), paint(BOLD, &finding.id)));
        field(page, "At", DIM, &self.model.place(&finding.location));
        field(page, if finding.id.is_hazard() { "Expected" } else { "Required" }, PLAIN, &finding.summary);
        field(page, "But", BOLD, &trace.conclusion);
        if finding.traces.len() > 1 {
            let place = finding.traces.iter().position(|other| other.culprit == trace.culprit).unwrap_or(0);
            let text = format!("{} ({} of {})", trace.culprit, place + 1, finding.traces.len());
            field(page, "Culprit", PLAIN, &text);
        }
        let related = self.told.iter().filter(|told| has_same_cause(told, trace)).collect_vec();
        if let Some(first) = related.first() {
            field(page, "Cause", PLAIN, &format!("{}, as for {} above", trace.culprit, first.obligation));
        }
        let caveat = if trace.smallest { "" } else { "; a limit stopped the search for a smaller one" };
        match related.iter().find(|told| is_same_story(told, trace)) {
            Some(twin) => field(page, "Trace", PLAIN, &format!("the same as for {}", twin.obligation)),
            None => {
                field(page, "Trace", PLAIN, &(words::size(trace) + caveat));
                page.gap();
                story::steps(page, trace);
                story::grounds(page, trace, &self.model);
                page.gap();
            }
        }
        if let Some(file) = file {
            let paths = [self.model.path.clone(), file.display().to_string()];
            let command =
                format!("disproof replay {}", paths.iter().map(|path| words::shell_word(path)).join(" "));
            page.line(label("Replay") + &paint(PLAIN, command));
        }
        page.gap();
    }
}

/// One finding in full and without colour, for formats that carry plain text.
pub fn plain_story(model: &ModelFile, finding: &Finding) -> String {
    let styled = Terminal::new(model.clone(), None, false).traces([finding], &Saved::default());
    anstream::adapter::strip_str(&styled).to_string()
}

/// The numbered steps alone, without colour.
pub fn plain_steps(trace: &Trace) -> String {
    let mut page = Page::new(None);
    story::steps(&mut page, trace);
    anstream::adapter::strip_str(&page.finish()).to_string()
}

/// Obligations before hazards and disproofs first; within those, one culprit at a time, shortest first.
fn by_root_cause<'a>(mut traces: Vec<(&'a Finding, &'a Trace)>) -> Vec<(&'a Finding, &'a Trace)> {
    let section = |finding: &Finding, trace| (finding.id.is_hazard(), Reverse(finding.outcome_of(trace)));
    traces.sort_by_key(|&(finding, trace)| (section(finding, trace), trace.steps.len(), &finding.id));
    let cause = |&(finding, trace): &(&Finding, &'a Trace)| (section(finding, trace), &trace.culprit);
    let causes: HashMap<_, _> = traces.iter().map(cause).unique().zip(0..).collect();
    traces.sort_by_key(|entry| causes[&cause(entry)]);
    traces
}

/// One declaration can have two unrelated faults, so they must also rest on one of its facts.
fn has_same_cause(one: &Trace, other: &Trace) -> bool {
    let kinds = |trace: &Trace| {
        let premises = trace.declared.iter().chain(&trace.assumed);
        premises.filter(|premise| premise.subject == trace.culprit).map(|premise| premise.kind).collect_vec()
    };
    one.culprit == other.culprit
        && (is_same_story(one, other) || kinds(one).iter().any(|kind| kinds(other).contains(kind)))
}

fn is_same_story(one: &Trace, other: &Trace) -> bool {
    (&one.steps, &one.clash, &one.declared, &one.assumed, &one.cycle, &one.assertion)
        == (&other.steps, &other.clash, &other.declared, &other.assumed, &other.cycle, &other.assertion)
}

fn style_of(finding: &Finding) -> Style {
    match finding.outcome {
        Outcome::Proven => GOOD,
        Outcome::Clean => PLAIN,
        Outcome::Disproven if !finding.id.is_hazard() => BAD,
        _ => WARN,
    }
}

fn label(name: &str) -> String {
    format!("  {:<10}", format!("{name}:"))
}

fn field(page: &mut Page, name: &str, style: Style, text: &str) {
    page.hang(&label(name), style, text);
}
