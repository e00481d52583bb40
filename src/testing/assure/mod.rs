//! Folds test results into the obligations, by id alone.

mod junit;
pub mod view;

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use crate::conseqa::model::Model;
use crate::finding::{ClaimId, Finding, Outcome, Subject};
use crate::gate::date::Date;
use crate::gate::waivers::{self, Waiver};
use crate::source::files::{self, FileError};
use crate::testing::cases::file::{Tier, read_versioned};
use crate::testing::cases::rests_on_deployment;
use crate::testing::drive::results::{FORMAT, Results, TestOutcome, TestResult};

const UNTESTED: &str = "no test names it";

/// One test's result, and where it ran.
pub struct Evidence {
    pub tier: Tier,
    pub result: TestResult,
    /// It passed only when it was run again.
    pub is_flaky: bool,
}

impl Evidence {
    pub fn has_failed(&self) -> bool {
        self.is_flaky || self.result.outcome == TestOutcome::Failed
    }
}

/// What a file of results holds.
#[derive(Default)]
pub struct Tests {
    pub evidence: Vec<Evidence>,
    /// A sentence for each test that broke before it could name its obligation.
    pub broken: Vec<String>,
}

/// Reads the results of `drive`, or JUnit XML. `tier` is for JUnit tests that state none.
pub fn read(path: &Path, tier: Tier) -> Result<Tests, FileError> {
    let text = files::read_text(path)?;
    if text.trim_start().starts_with('<') {
        return junit::read(path, &text, tier);
    }
    let Results { tier, results, .. } = read_versioned(path, &text, "a file of test results", FORMAT)?;
    let evidence = results.into_iter().map(|result| Evidence { tier, result, is_flaky: false });
    Ok(Tests { evidence: evidence.collect(), broken: Vec::new() })
}

/// What the tests say of the implementation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Verified,
    Failed,
    Waived,
    Unverifiable,
    Unverified,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::Verified, Self::Failed, Self::Waived, Self::Unverifiable, Self::Unverified];

    pub fn word(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Failed => "failed",
            Self::Waived => "waived",
            Self::Unverifiable => "unverifiable",
            Self::Unverified => "unverified",
        }
    }
}

/// An obligation or a hazard, as the checker and the tests see it.
#[derive(Debug, Serialize)]
pub struct Assessment {
    pub id: ClaimId,
    pub state: State,
    pub reason: String,
    /// The checker's verdict on the design.
    pub outcome: Outcome,
    pub property: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
    /// Of the test that decided the state, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// Waivers in date cover each of the checker's traces.
    #[serde(skip)]
    pub has_waiver: bool,
    #[serde(skip)]
    pub is_flaky: bool,
    /// A limit stopped the checker.
    #[serde(skip)]
    pub is_undecided: bool,
}

pub fn assess(
    model: &Model,
    finding: &Finding,
    evidence: &[Evidence],
    waivers: &[Waiver],
    today: &Date,
) -> Assessment {
    let own = evidence.iter().filter(|evidence| evidence.result.obligation == finding.id).collect_vec();
    let (mut state, mut reason, tier) = fold(&own, rests_on_deployment(model, finding));
    let waiver = waivers::find(waivers, &finding.id, finding.key.as_deref());
    match waiver.filter(|_| state != State::Verified) {
        Some(waiver) if waiver.has_expired(today) => {
            reason +=
                &format!("; the waiver by {} expired on {} ({})", waiver.actor, waiver.expires, waiver.place);
        }
        Some(Waiver { actor, expires, reason: why, .. }) => {
            reason = format!("waived by {actor} until {expires}: {why} (otherwise: {reason})");
            state = State::Waived;
        }
        None => {}
    }
    let (property, operation) = match &finding.subject {
        Subject::Obligation { property, operation, .. } => (property.word(), Some(operation)),
        Subject::Assertion { property, function } => (property.word(), Some(function)),
        Subject::Hazard { hazard, operation, .. } => (hazard.word(), operation.as_ref()),
    };
    let operation = model.operations.iter().find(|declared| Some(&declared.name) == operation);
    let disproofs =
        finding.traces.iter().filter(|trace| finding.outcome_of(trace) == Outcome::Disproven).collect_vec();
    let in_force =
        waivers.iter().filter(|it| it.names(&finding.id, finding.key.as_deref()) && !it.has_expired(today));
    Assessment {
        id: finding.id.clone(),
        state,
        reason,
        outcome: finding.outcome,
        property,
        service: operation.map(|operation| model[operation.service].name.clone()),
        tier,
        has_waiver: disproofs
            .iter()
            .all(|trace| in_force.clone().any(|it| it.covers(Some(&trace.culprit), disproofs.len() == 1))),
        is_flaky: own.iter().any(|one| one.is_flaky),
        is_undecided: finding.outcome == Outcome::Incomplete || finding.cut_short,
    }
}

/// A failure at any tier stands. A pass counts unless a test at its tier or above was inconclusive.
fn fold(evidence: &[&Evidence], rests_on: Option<&str>) -> (State, String, Option<Tier>) {
    let counts =
        |one: &Evidence| one.result.untested.is_empty() && (rests_on.is_none() || one.tier == Tier::Deployed);
    let best = |outcome: TestOutcome| {
        let alike = evidence.iter().filter(|one| one.result.outcome == outcome);
        alike.max_by_key(|one| (counts(one), one.tier))
    };
    let told = |verb: &str, one: &Evidence| {
        let reason = one.result.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{verb} at tier {}{reason}", one.tier)
    };
    let pass = best(TestOutcome::Passed);
    let doubt =
        best(TestOutcome::Inconclusive).filter(|doubt| pass.is_none_or(|pass| pass.tier <= doubt.tier));
    let doubt = doubt.or_else(|| evidence.iter().find(|one| one.is_flaky));
    let (state, reason, decisive) = match (best(TestOutcome::Failed), doubt, pass) {
        (Some(failure), ..) => (State::Failed, told("failed", failure), failure),
        (_, Some(doubt), _) => (State::Unverified, told("inconclusive", doubt), doubt),
        (.., Some(pass)) if counts(pass) => (State::Verified, told("passed", pass), pass),
        (.., Some(pass)) => {
            let reason = match rests_on.filter(|_| pass.tier == Tier::Domain) {
                Some(what) => format!("it rests on {what}, which a pass at tier domain cannot establish"),
                None => format!("it passed, but the scope left out {}", pass.result.untested.join(", ")),
            };
            (State::Unverifiable, reason, pass)
        }
        _ => return (State::Unverified, UNTESTED.into(), None),
    };
    (state, reason, Some(decisive.tier))
}

#[cfg(test)]
mod tests {
    use super::*;
    use TestOutcome::{Failed, Inconclusive, Passed};
    use Tier::{Deployed, Domain};

    fn state(results: &[(TestOutcome, Tier)], rests_on: Option<&str>) -> State {
        let evidence = results.iter().map(|&(outcome, tier)| Evidence {
            tier,
            result: TestResult::new("id", outcome, ""),
            is_flaky: false,
        });
        let evidence = evidence.collect_vec();
        let forwards = fold(&evidence.iter().collect_vec(), rests_on).0;
        assert_eq!(forwards, fold(&evidence.iter().rev().collect_vec(), rests_on).0);
        forwards
    }

    #[test]
    fn results_fold_in_any_order() {
        assert_eq!(state(&[], None), State::Unverified);
        assert_eq!(state(&[(Passed, Domain)], None), State::Verified);
        assert_eq!(state(&[(Passed, Deployed), (Failed, Domain)], None), State::Failed);
        assert_eq!(state(&[(Passed, Domain), (Inconclusive, Domain)], None), State::Unverified);
        assert_eq!(state(&[(Passed, Deployed), (Inconclusive, Domain)], None), State::Verified);
    }

    #[test]
    fn one_process_can_break_but_not_establish_what_rests_on_locks() {
        assert_eq!(state(&[(Passed, Domain)], Some("locks")), State::Unverifiable);
        assert_eq!(state(&[(Failed, Domain)], Some("locks")), State::Failed);
        assert_eq!(state(&[(Passed, Domain), (Passed, Deployed)], Some("locks")), State::Verified);
    }
}
