//! Checks edited copies of a model, and compares their verdicts with the original's.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::document::Document;
use super::edits::Edit;
use crate::check::{self, CheckError, Options};
use crate::finding::{Finding, Outcome};
use crate::model::Model;
use crate::read;
use crate::trace::Bounds;

/// No single check may use more than this part of the time limit.
const SHARES: u32 = 3;

pub fn holds(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Proven | Outcome::Clean)
}

pub fn find<'f>(findings: &'f [Finding], id: &str) -> Option<&'f Finding> {
    findings.iter().find(|finding| finding.id == id)
}

/// A hazard that nothing can cause is not listed.
pub fn outcome(findings: &[Finding], id: &str) -> Outcome {
    find(findings, id).map_or(Outcome::Clean, |finding| finding.outcome)
}

/// The findings that are worse than they were, or have turned vacuous.
pub fn regressions<'f>(before: &[Finding], after: &'f [Finding]) -> Vec<&'f Finding> {
    let regressed = |now: &&Finding| match (outcome(before, &now.id), now.outcome) {
        (Outcome::Incomplete | Outcome::Vacuous, Outcome::Vacuous) => false,
        (was, now) => now > was || now == Outcome::Vacuous,
    };
    after.iter().filter(regressed).collect()
}

pub struct Judge<'m> {
    document: &'m Document<'m>,
    options: &'m Options,
    deadline: Instant,
    /// What the first check could not finish. It is searched again only at the smallest bounds.
    undecided: Vec<String>,
    decided: Vec<String>,
}

impl<'m> Judge<'m> {
    /// Also gives the findings of the unedited model.
    pub fn new(
        model: &Model,
        document: &'m Document<'m>,
        options: &'m Options,
    ) -> Result<(Self, Vec<Finding>), CheckError> {
        let deadline = Instant::now() + options.time_limit;
        let mut judge = Self { document, options, deadline, undecided: Vec::new(), decided: Vec::new() };
        let findings = judge.run(model, &[], options.bounds)?;
        (judge.undecided, judge.decided) = findings
            .iter()
            .map(|finding| finding.id.clone())
            .partition(|id| outcome(&findings, id) == Outcome::Incomplete);
        Ok((judge, findings))
    }

    pub fn out_of_time(&self) -> bool {
        self.time_left().is_zero() || self.options.interrupt.load(Ordering::Relaxed)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The edited text, read as any model is. `None` if it is not valid.
    pub fn build(&self, edits: &[Edit]) -> Option<Model> {
        let changes = edits.iter().flat_map(|edit| &edit.changes);
        read::parse_sources(self.document.edited(changes)?).ok()
    }

    /// Checks these ids only.
    pub fn check(&self, model: &Model, ids: &[String]) -> Result<Vec<Finding>, CheckError> {
        // An edit can take away all that could cause a hazard.
        let mut present = check::ids(model)?;
        present.retain(|id| ids.contains(id));
        if present.is_empty() {
            return Ok(Vec::new());
        }
        let mut findings = self.run(model, &present, self.options.bounds)?;
        findings.retain(|finding| ids.contains(&finding.id));
        Ok(findings)
    }

    pub fn check_all(&self, model: &Model) -> Result<Vec<Finding>, CheckError> {
        if self.undecided.is_empty() {
            return self.run(model, &[], self.options.bounds);
        }
        let decided = self.check(model, &self.decided)?;
        let smallest = self.run(model, &[], Bounds { requests: 1, ..self.options.bounds })?;
        let best_known = |mut finding: Finding| {
            if matches!(finding.outcome, Outcome::Clean | Outcome::Vacuous) {
                finding.outcome = Outcome::Incomplete;
            }
            find(&decided, &finding.id).cloned().unwrap_or(finding)
        };
        Ok(smallest.into_iter().map(best_known).collect_vec())
    }

    fn run(&self, model: &Model, only: &[String], bounds: Bounds) -> Result<Vec<Finding>, CheckError> {
        let time_limit = self.time_left().min(self.options.time_limit / SHARES);
        let options = Options { only: only.to_vec(), bounds, time_limit, ..self.options.clone() };
        Ok(check::check(model, &options)?.results)
    }
}
