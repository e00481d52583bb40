//! Checks edited copies of a model, and compares their verdicts with the original's.

use std::cell::RefCell;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::document::Document;
use super::edits::Edit;
use crate::check::{self, CheckError, Options};
use crate::files::digest;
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
    /// What the first check could not finish. It is searched again only with one request.
    undecided: Vec<String>,
    /// By the digest of a model's text, and id.
    known: RefCell<FxHashMap<(String, String), Finding>>,
}

impl<'m> Judge<'m> {
    /// Also gives the findings of the unedited model.
    pub fn new(
        model: &Model,
        document: &'m Document<'m>,
        options: &'m Options,
    ) -> Result<(Self, Vec<Finding>), CheckError> {
        let deadline = Instant::now() + options.time_limit;
        let mut judge =
            Self { document, options, deadline, undecided: Vec::new(), known: RefCell::default() };
        let findings = judge.check_all(model)?;
        let undecided = findings.iter().filter(|finding| finding.outcome == Outcome::Incomplete);
        judge.undecided = undecided.map(|finding| finding.id.clone()).collect();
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

    pub fn check_all(&self, model: &Model) -> Result<Vec<Finding>, CheckError> {
        self.check_where(model, |id| self.options.hazards || !id.starts_with("hazard."))
    }

    /// Checks those of the ids that the model has: an edit can take away all that could cause a hazard.
    pub fn check(&self, model: &Model, ids: &[String]) -> Result<Vec<Finding>, CheckError> {
        self.check_where(model, |id| ids.contains(id))
    }

    fn check_where(
        &self,
        model: &Model,
        wanted: impl Fn(&String) -> bool,
    ) -> Result<Vec<Finding>, CheckError> {
        let text = digest(model.sources.files.iter().map(|file| &file.text).join("\0"));
        let key = |id: &String| (text.clone(), id.clone());
        let ids = check::ids(model)?.into_iter().filter(wanted).collect_vec();
        let mut known = self.known.borrow_mut();
        let unknown = ids.iter().filter(|id| !known.contains_key(&key(id))).cloned();
        let (hard, rest): (Vec<_>, Vec<_>) = unknown.partition(|id| self.undecided.contains(id));
        let mut findings = self.run(model, hard, Bounds { requests: 1, ..self.options.bounds })?;
        for quiet in findings.iter_mut().filter(|it| matches!(it.outcome, Outcome::Clean | Outcome::Vacuous))
        {
            quiet.outcome = Outcome::Incomplete;
        }
        findings.extend(self.run(model, rest, self.options.bounds)?);
        known.extend(findings.into_iter().map(|finding| (key(&finding.id), finding)));
        Ok(ids.iter().map(|id| known[&key(id)].clone()).collect())
    }

    fn run(&self, model: &Model, only: Vec<String>, bounds: Bounds) -> Result<Vec<Finding>, CheckError> {
        if only.is_empty() {
            return Ok(Vec::new());
        }
        let time_limit = self.time_left().min(self.options.time_limit / SHARES);
        let options = Options { only, bounds, time_limit, ..self.options.clone() };
        let mut findings = check::check(model, &options)?.results;
        // `only` also selects the ids that merely contain one of these.
        findings.retain(|finding| options.only.contains(&finding.id));
        Ok(findings)
    }
}
