//! Repairs a model: proposes edits from its traces, and keeps those that a check of the edited text confirms.

mod diff;
mod document;
mod edits;
mod judge;
mod report;
mod search;
mod text;

use itertools::Itertools;

pub use diff::{changed_files, diff};
use document::Document;
use edits::{Edit, Proposer};
use judge::{Judge, holds, outcome, regressions};
use search::{Rejected, Search, same_trace};

use crate::check::{CheckError, Options};
use crate::finding::{Finding, Outcome, Subject};
use crate::model::{Model, Sources};

/// The most alternatives shown for one repair, and the most that are checked to find them.
const ALTERNATIVES: usize = 3;
const RIVALS: usize = 8;

/// An edit of the plan.
struct Repair {
    edit: Edit,
    /// The findings that are worse without it.
    needed_for: Vec<String>,
}

/// Edits that do as well as some of the plan's.
struct Alternative {
    /// Indices of the plan's repairs.
    replaces: Vec<usize>,
    edits: Vec<Edit>,
    /// What becomes of the findings that those repairs are needed for.
    outcomes: Vec<(String, Outcome)>,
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
    alternatives: Vec<Alternative>,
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
        self.selected().any(|finding| finding.outcome == outcome && !is_hazard(finding))
    }

    fn selected(&self) -> impl Iterator<Item = &Finding> {
        self.after.iter().filter(|finding| is_selected(&self.only, finding))
    }
}

fn is_selected(only: &[String], finding: &Finding) -> bool {
    only.is_empty() || only.iter().any(|text| finding.id.contains(text))
}

fn is_hazard(finding: &Finding) -> bool {
    matches!(finding.subject, Subject::Hazard { .. })
}

fn is_faulty(finding: &Finding) -> bool {
    matches!(finding.outcome, Outcome::Conditional | Outcome::Disproven)
}

/// `options.only` selects what is repaired; everything else is still checked, so that it gets no worse.
pub fn plan(model: &Model, options: &Options) -> Result<Plan, CheckError> {
    let unreadable = || CheckError::Internal("a model that was read cannot be edited".into());
    let document = Document::new(&model.sources).ok_or_else(unreadable)?;
    let (judge, before) = Judge::new(model, &document, options)?;
    let matches = |text: &&String| before.iter().any(|finding| finding.id.contains(*text));
    if let Some(text) = options.only.iter().find(|text| !matches(text)) {
        return Err(CheckError::Usage(format!("no obligation or hazard has `{text}` in its id")));
    }
    let mut planner = Planner {
        judge: &judge,
        before: &before,
        edits: Vec::new(),
        findings: before.clone(),
        choices: Vec::new(),
    };
    let mut failures = planner.repair_all(&Proposer { model, document: &document }, &options.only)?;
    let repairs = planner.prune()?;
    let alternatives = planner.alternatives(&repairs)?;
    let sources = judge.build(&planner.edits).ok_or_else(unreadable)?.sources;
    let after = planner.findings;
    failures.retain(|failure| !holds(outcome(&after, &failure.finding.id)));
    Ok(Plan { repairs, alternatives, failures, before, after, only: options.only.clone(), sources })
}

/// The edits that were taken for one finding, and other sets that might do.
struct Choice {
    taken: Vec<Edit>,
    rivals: Vec<Vec<Edit>>,
}

/// `findings` are always those of a whole check with exactly `edits` made.
struct Planner<'p> {
    judge: &'p Judge<'p>,
    before: &'p [Finding],
    edits: Vec<Edit>,
    findings: Vec<Finding>,
    choices: Vec<Choice>,
}

impl Planner<'_> {
    fn repair_all(&mut self, proposer: &Proposer, only: &[String]) -> Result<Vec<Failure>, CheckError> {
        let mut failures: Vec<Failure> = Vec::new();
        while let Some(target) = self.next_target(only, &failures) {
            failures.retain(|failure| failure.finding.id != target.id);
            let search =
                Search { judge: self.judge, proposer, accepted: &self.edits, findings: &self.findings };
            match search.repair(&target)? {
                Ok(solution) => {
                    self.edits.extend(solution.edits.iter().cloned());
                    self.findings = solution.findings;
                    self.choices.push(Choice { taken: solution.edits, rivals: solution.rivals });
                }
                Err(rejected) => {
                    failures.push(Failure { finding: target, rejected, cut_short: self.judge.out_of_time() });
                }
            }
        }
        Ok(failures)
    }

    /// The shortest trace is nearest to its cause. A failure is tried again once its trace has changed.
    fn next_target(&self, only: &[String], failures: &[Failure]) -> Option<Finding> {
        (self.findings.iter())
            .filter(|finding| is_faulty(finding) && is_selected(only, finding))
            .filter(|finding| !failures.iter().any(|failure| same_trace(&failure.finding, finding)))
            .min_by_key(|finding| {
                let steps = finding.trace.as_ref().map(|trace| trace.steps.len());
                (is_hazard(finding), finding.outcome != Outcome::Disproven, steps)
            })
            .cloned()
    }

    fn repaired(&self) -> Vec<String> {
        let faulty = self.before.iter().filter(|finding| is_faulty(finding));
        faulty.map(|finding| finding.id.clone()).filter(|id| holds(outcome(&self.findings, id))).collect()
    }

    /// Leaves out each edit in turn, to learn what it is needed for, and drops it if that is nothing.
    fn prune(&mut self) -> Result<Vec<Repair>, CheckError> {
        let repaired = self.repaired();
        let mut repairs = Vec::new();
        for edit in self.edits.clone() {
            let rest = self.edits.iter().filter(|other| **other != edit).cloned().collect_vec();
            match self.try_edits(&rest, &repaired)? {
                Ok(findings) => (self.edits, self.findings) = (rest, findings),
                Err(needed_for) => repairs.push(Repair { edit, needed_for }),
            }
        }
        Ok(repairs)
    }

    /// The findings with these edits, if `wanted` holds and nothing is worse than at first. Otherwise what fails.
    fn try_edits(
        &self,
        edits: &[Edit],
        wanted: &[String],
    ) -> Result<Result<Vec<Finding>, Vec<String>>, CheckError> {
        let model = self.judge.build(edits).filter(|_| !self.judge.out_of_time());
        let Some(model) = model else { return Ok(Err(Vec::new())) };
        let failing = |findings: &[Finding]| {
            let broken = wanted.iter().filter(|id| !holds(outcome(findings, id)));
            let worse = regressions(self.before, findings).into_iter().map(|finding| &finding.id);
            broken.chain(worse).unique().cloned().collect_vec()
        };
        let mut findings = self.judge.check(&model, wanted)?;
        if failing(&findings).is_empty() {
            findings = self.judge.check_all(&model)?;
        }
        let mut failing = failing(&findings);
        if failing.is_empty() {
            return Ok(Ok(findings));
        }
        failing.retain(|id| outcome(&findings, id) != Outcome::Incomplete);
        Ok(Err(failing))
    }

    /// Each is checked together with the rest of the plan.
    fn alternatives(&self, repairs: &[Repair]) -> Result<Vec<Alternative>, CheckError> {
        let repaired = self.repaired();
        let mut found: Vec<Alternative> = Vec::new();
        for Choice { taken, rivals } in &self.choices {
            let enough = found.len() + ALTERNATIVES;
            for rival in rivals.iter().take(RIVALS) {
                let gives_way = |edit: &Edit| taken.contains(edit) && !rival.contains(edit);
                let replaces = self.edits.iter().positions(gives_way).collect_vec();
                let kept = self.edits.iter().filter(|edit| !gives_way(edit)).cloned().collect_vec();
                let edits = rival.iter().filter(|edit| !kept.contains(edit)).cloned().collect_vec();
                let clash = edits.iter().cartesian_product(&kept).any(|(one, other)| one.contradicts(other));
                if replaces.is_empty() || edits.is_empty() || clash || found.len() == enough {
                    continue;
                }
                if let Ok(findings) = self.try_edits(&[kept, edits.clone()].concat(), &repaired)? {
                    let ids = replaces.iter().flat_map(|&index| &repairs[index].needed_for).unique();
                    let outcomes = ids.map(|id| (id.clone(), outcome(&findings, id))).collect();
                    found.push(Alternative { replaces, edits, outcomes });
                }
            }
        }
        Ok(found)
    }
}
