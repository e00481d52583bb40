//! Repairs one finding after another, and keeps the fewest edits that do it all.

use itertools::Itertools;

use super::edits::{Edit, Proposer};
use super::judge::{Judge, find, holds, new_culprit, outcome, regressions};
use super::search::{Search, same_trace};
use super::{Alternative, Failure, Repair, is_faulty, is_selected};
use crate::check::CheckError;
use crate::conseqa::model::Model;
use crate::finding::{ClaimId, Finding, Outcome};

/// The most alternatives shown for one repair, and the most that are checked to find them.
const ALTERNATIVES: usize = 3;
const RIVALS: usize = 8;

/// The edits that were taken for one finding, and other sets that might do.
struct Choice {
    taken: Vec<Edit>,
    rivals: Vec<Vec<Edit>>,
}

pub struct Planner<'p> {
    judge: &'p Judge<'p>,
    proposer: &'p Proposer<'p>,
    only: &'p [String],
    choices: Vec<Choice>,
    pub before: Vec<Finding>,
    pub edits: Vec<Edit>,
    /// Those of the whole model with exactly `edits` made.
    pub findings: Vec<Finding>,
    pub repairs: Vec<Repair>,
    pub failures: Vec<Failure>,
}

impl<'p> Planner<'p> {
    pub fn new(judge: &'p Judge, proposer: &'p Proposer, only: &'p [String], before: Vec<Finding>) -> Self {
        let (choices, edits, repairs, failures) = Default::default();
        Self { judge, proposer, only, choices, findings: before.clone(), before, edits, repairs, failures }
    }

    pub fn repair_all(&mut self) -> Result<(), CheckError> {
        let made = self.choices.len();
        while let Some(target) = self.next_target() {
            self.failures.retain(|failure| failure.finding.id != target.id);
            let (judge, proposer) = (self.judge, self.proposer);
            match (Search { judge, proposer, accepted: &self.edits, findings: &self.findings })
                .repair(&target)?
            {
                Ok(solution) => {
                    self.edits.extend(solution.edits.iter().cloned());
                    self.findings = solution.findings;
                    self.choices.push(Choice { taken: solution.edits, rivals: solution.rivals });
                }
                Err(rejected) => {
                    self.failures.push(Failure { finding: target, rejected, cut_short: judge.out_of_time() });
                }
            }
        }
        if self.choices.len() > made {
            self.repairs = self.prune()?;
        }
        self.failures.retain(|failure| !holds(outcome(&self.findings, &failure.finding.id)));
        Ok(())
    }

    /// The shortest trace is nearest to its cause. A failure is tried again once its trace has changed.
    fn next_target(&self) -> Option<Finding> {
        (self.findings.iter())
            .filter(|finding| is_faulty(finding) && is_selected(self.only, finding))
            .filter(|finding| !self.failures.iter().any(|failure| same_trace(&failure.finding, finding)))
            .min_by_key(|finding| {
                let steps = finding.trace().map(|trace| trace.steps.len());
                (finding.id.is_hazard(), finding.outcome != Outcome::Disproven, steps)
            })
            .cloned()
    }

    /// Replaces guesses by full searches of the `edited` model. False if the edits rest on a wrong one.
    pub fn confirm(&mut self, edited: &Model) -> Result<bool, CheckError> {
        let (original, repaired) = (self.proposer.model, self.repaired());
        self.findings = self.judge.check_all(edited)?;
        // What a hazard was before matters only if it is not clean now.
        let is_open = |finding: &Finding| !holds(finding.outcome) && finding.outcome != Outcome::Incomplete;
        let open = self.findings.iter().filter(|it| is_open(it)).map(|it| it.id.clone()).collect_vec();
        let searched = self.judge.check(original, &open)?;
        for old in &mut self.before {
            if let Some(finding) = find(&searched, &old.id) {
                *old = finding.clone();
            } else if self.judge.has_only_guessed(original, &old.id) {
                old.outcome = Outcome::Incomplete;
            }
        }
        let worse = regressions(&self.before, &self.findings).into_iter().any(is_open);
        Ok(!worse && !repaired.iter().any(|id| open.contains(id)))
    }

    /// Whether the edits give a new culprit to a finding that they do not repair.
    pub fn adds_a_culprit(&mut self, edited: &Model) -> Result<bool, CheckError> {
        let left = self.findings.iter().filter(|it| is_faulty(it)).map(|it| it.id.clone()).collect_vec();
        if self.edits.is_empty() || left.is_empty() {
            return Ok(false);
        }
        self.judge.seek_every_culprit();
        let searched = self.judge.check(self.proposer.model, &left)?;
        for old in &mut self.before {
            if let Some(finding) = find(&searched, &old.id).filter(|it| is_faulty(it)) {
                *old = finding.clone();
            }
        }
        Ok(self.judge.check(edited, &left)?.iter().any(|now| new_culprit(&self.before, now).is_some()))
    }

    fn repaired(&self) -> Vec<ClaimId> {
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
        wanted: &[ClaimId],
    ) -> Result<Result<Vec<Finding>, Vec<ClaimId>>, CheckError> {
        let model = self.judge.build(edits).filter(|_| !self.judge.out_of_time());
        let Some(model) = model else { return Ok(Err(Vec::new())) };
        let failing = |findings: &[Finding]| {
            let broken = wanted.iter().filter(|id| !holds(outcome(findings, id)));
            let worse = regressions(&self.before, findings).into_iter().map(|finding| &finding.id);
            broken.chain(worse).unique().cloned().collect_vec()
        };
        let mut findings = self.judge.check_until_a_trace(&model, wanted)?;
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
    pub fn alternatives(&self) -> Result<Vec<Alternative>, CheckError> {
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
                    let ids = replaces.iter().flat_map(|&index| &self.repairs[index].needed_for).unique();
                    let outcomes = ids.map(|id| (id.clone(), outcome(&findings, id))).collect();
                    found.push(Alternative { replaces, edits, outcomes });
                }
            }
        }
        Ok(found)
    }
}
