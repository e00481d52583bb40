//! Repairs a model: proposes edits from its traces, and keeps those that a check of the edited text confirms.

mod diff;
mod document;
mod edits;
mod judge;
mod planner;
mod report;
mod search;
mod text;

pub use diff::{changed_files, diff};
use document::Document;
use edits::{Edit, Proposer};
use judge::Judge;
use planner::Planner;
use search::Rejected;

use crate::check::{CheckError, Options};
use crate::conseqa::model::Model;
use crate::finding::{ClaimId, Finding, Outcome};
use crate::source::Sources;

/// Each alternative takes a check of its own, so past this many states they are checked only on request.
const QUICK_STATES: u64 = 100_000;

/// An edit of the plan.
struct Repair {
    edit: Edit,
    /// The findings that are worse without it.
    needed_for: Vec<ClaimId>,
}

/// Edits that do as well as some of the plan's.
struct Alternative {
    /// Indices of the plan's repairs.
    replaces: Vec<usize>,
    edits: Vec<Edit>,
    /// What becomes of the findings that those repairs are needed for.
    outcomes: Vec<(ClaimId, Outcome)>,
}

/// A finding that no set of edits repairs.
struct Failure {
    finding: Finding,
    rejected: Vec<Rejected>,
    /// A limit or an interrupt ended the search for a repair.
    cut_short: bool,
}

pub struct Plan {
    repairs: Vec<Repair>,
    /// `None` if they were not looked for.
    alternatives: Option<Vec<Alternative>>,
    failures: Vec<Failure>,
    before: Vec<Finding>,
    after: Vec<Finding>,
    only: Vec<String>,
    /// The model's files with every repair made.
    pub sources: Sources,
}

impl Plan {
    /// Whether a selected obligation has this outcome in the repaired model.
    pub fn leaves(&self, outcome: Outcome) -> bool {
        self.selected().any(|finding| finding.outcome == outcome && !finding.id.is_hazard())
    }

    fn selected(&self) -> impl Iterator<Item = &Finding> {
        self.after.iter().filter(|finding| is_selected(&self.only, finding))
    }
}

fn is_selected(only: &[String], finding: &Finding) -> bool {
    only.is_empty() || only.iter().any(|text| finding.id.contains(text))
}

fn is_faulty(finding: &Finding) -> bool {
    matches!(finding.outcome, Outcome::Conditional | Outcome::Disproven)
}

/// `options.only` selects what is repaired; everything else is still checked, so that it gets no worse.
pub fn plan(model: &Model, options: &Options, alternatives: bool) -> Result<Plan, CheckError> {
    let unreadable = || CheckError::Internal("a model that was read cannot be edited".into());
    let document = Document::new(&model.sources).ok_or_else(unreadable)?;
    let (judge, before) = Judge::new(model, &document, options)?;
    let matches = |text: &&String| before.iter().any(|finding| finding.id.contains(*text));
    if let Some(text) = options.only.iter().find(|text| !matches(text)) {
        return Err(CheckError::Usage(format!("no obligation or hazard has `{text}` in its id")));
    }
    let proposer = Proposer { model, document: &document };
    let mut planner = Planner::new(&judge, &proposer, &options.only, before);
    planner.repair_all()?;
    judge.stop_screening();
    if !planner.confirm(&judge.build(&planner.edits).ok_or_else(unreadable)?)? {
        planner = Planner::new(&judge, &proposer, &options.only, judge.check_all(model)?);
    }
    // The full searches may have found more to repair.
    planner.repair_all()?;
    if planner.adds_a_culprit(&judge.build(&planner.edits).ok_or_else(unreadable)?)? {
        planner = Planner::new(&judge, &proposer, &options.only, judge.check_all(model)?);
        planner.repair_all()?;
    }

    let is_quick = planner.findings.iter().map(|finding| finding.states).sum::<u64>() <= QUICK_STATES;
    if !alternatives {
        judge.limit_states(QUICK_STATES);
    }
    let alternatives = if is_quick || alternatives { Some(planner.alternatives()?) } else { None };
    let sources = judge.build(&planner.edits).ok_or_else(unreadable)?.sources;
    let Planner { repairs, failures, before, findings: after, .. } = planner;
    Ok(Plan { repairs, alternatives, failures, before, after, only: options.only.clone(), sources })
}
