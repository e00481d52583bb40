//! Finds the smallest sets of edits that repair one finding.
//!
//! A repair must stop every trace. So a set of edits that leaves one grows only by the edits against it.

use itertools::Itertools;

use super::edits::{Edit, Proposer};
use super::judge::{Judge, find, holds, new_culprit, regressions};
use crate::check::CheckError;
use crate::finding::{ClaimId, Finding, Outcome};

/// The most edits in the repair of one finding.
const DEPTH: usize = 8;
/// How many sets of one size are grown. While there are no more, the repair is the smallest.
const WIDTH: usize = 16;

/// A set of edits that is no repair, and why.
pub struct Rejected {
    pub edits: Vec<Edit>,
    pub reason: String,
}

pub struct Solution {
    pub edits: Vec<Edit>,
    /// Those of the whole model, with these edits and the accepted ones.
    pub findings: Vec<Finding>,
    /// Other sets of the same size, cheapest first. They are not checked.
    pub rivals: Vec<Vec<Edit>>,
}

#[derive(Clone)]
struct Draft {
    edits: Vec<Edit>,
    /// The target, and whatever the edits have made worse.
    watched: Vec<ClaimId>,
    /// How many of the edits left the trace as it was.
    stalls: usize,
    /// What is still wrong.
    fault: Finding,
}

enum Trial {
    Repairs(Vec<Finding>),
    Fails(Box<Finding>),
    Invalid,
}

pub struct Search<'s> {
    pub judge: &'s Judge<'s>,
    pub proposer: &'s Proposer<'s>,
    /// The edits made for other findings, and the findings with them.
    pub accepted: &'s [Edit],
    pub findings: &'s [Finding],
}

impl Search<'_> {
    pub fn repair(&self, target: &Finding) -> Result<Result<Solution, Vec<Rejected>>, CheckError> {
        let start =
            Draft { edits: Vec::new(), watched: vec![target.id.clone()], stalls: 0, fault: target.clone() };
        let (mut level, mut rejected) = (vec![start], Vec::new());
        for _ in 0..DEPTH {
            let mut drafts = self.grow(&level).into_iter();
            level.clear();
            while let Some(mut draft) = drafts.next().filter(|_| !self.judge.out_of_time()) {
                let fault = match self.try_out(&draft)? {
                    Trial::Repairs(findings) => {
                        let rivals = drafts.map(|rival| rival.edits).collect();
                        return Ok(Ok(Solution { edits: draft.edits, findings, rivals }));
                    }
                    Trial::Fails(fault) => *fault,
                    // One more edit may make it valid, as a grouping does for a routing key.
                    Trial::Invalid => {
                        level.push(Draft { stalls: draft.stalls + 1, ..draft });
                        continue;
                    }
                };
                rejected.push(Rejected {
                    edits: draft.edits.clone(),
                    reason: reason(self.findings, target, &fault),
                });
                draft.stalls += usize::from(same_trace(&draft.fault, &fault));
                if !draft.watched.contains(&fault.id) {
                    draft.watched.push(fault.id.clone());
                }
                level.push(Draft { fault, ..draft });
            }
            level.sort_by_key(|draft| draft.stalls);
            level.truncate(WIDTH);
        }
        Ok(Err(rejected))
    }

    /// Each draft with one more edit, cheapest first.
    fn grow(&self, level: &[Draft]) -> Vec<Draft> {
        let mut grown: Vec<Draft> = Vec::new();
        for draft in level {
            for edit in self.proposer.against(&draft.fault) {
                let mut made = self.accepted.iter().chain(&draft.edits);
                if made.any(|other| other.changes == edit.changes || other.contradicts(&edit)) {
                    continue;
                }
                let edits = draft.edits.iter().cloned().chain([edit]).collect_vec();
                if !grown.iter().any(|other| edits.iter().all(|edit| other.edits.contains(edit))) {
                    grown.push(Draft { edits, ..draft.clone() });
                }
            }
        }
        grown.sort_by_key(|draft| draft.edits.iter().map(|edit| edit.cost.weight()).sum::<u32>());
        grown
    }

    /// Checks what is watched first, since a trace is found much sooner than the whole model is checked.
    fn try_out(&self, draft: &Draft) -> Result<Trial, CheckError> {
        let Some(model) = self.judge.build(&[self.accepted, &draft.edits].concat()) else {
            return Ok(Trial::Invalid);
        };
        let fault = |findings: &[Finding]| {
            let target = find(findings, &draft.watched[0]).filter(|target| !holds(target.outcome));
            let worst =
                || regressions(self.findings, findings).into_iter().max_by_key(|finding| finding.outcome);
            target.or_else(worst).map(|fault| Trial::Fails(Box::new(fault.clone())))
        };
        if let Some(failure) = fault(&self.judge.check(&model, &draft.watched)?) {
            return Ok(failure);
        }
        let findings = self.judge.check_all(&model)?;
        Ok(fault(&findings).unwrap_or(Trial::Repairs(findings)))
    }
}

pub fn same_trace(one: &Finding, other: &Finding) -> bool {
    let steps = |finding: &Finding| {
        let steps = finding.trace().into_iter().flat_map(|trace| &trace.steps);
        steps.map(|step| step.name.clone()).collect_vec()
    };
    one.id == other.id && one.outcome == other.outcome && steps(one) == steps(other)
}

fn reason(before: &[Finding], target: &Finding, fault: &Finding) -> String {
    let subject = if fault.id == target.id { "it" } else { &fault.id };
    if let Some(culprit) = new_culprit(before, fault).filter(|_| fault.id != target.id) {
        return format!("{subject} is then broken by {culprit} too");
    }
    match fault.outcome {
        Outcome::Incomplete => format!("the check of {subject} did not finish"),
        outcome if fault.id == target.id && outcome == target.outcome => {
            format!("it stays {}", outcome.word())
        }
        outcome => format!("{subject} becomes {}", outcome.word()),
    }
}
