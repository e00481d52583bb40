//! What the gate makes of a run.

use super::waivers::Waiver;
use crate::finding::run::Run;
use crate::finding::trace::Trace;
use crate::finding::{ClaimId, Finding};
use itertools::Itertools;
use serde::Serialize;

/// What the gate makes of one finding, or of one of its traces.
#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Passes,
    /// It would fail, but is no worse than in the baseline.
    Known,
    Waived(Waiver),
    /// With the reason, as a phrase.
    Fails(String),
}

impl Ruling {
    /// That of a finding, from those of its traces.
    pub(super) fn worst(rulings: &[Self]) -> Self {
        let reasons =
            rulings.iter().filter(|ruling| ruling.fails()).filter_map(Self::reason).unique().join("; ");
        let waived = rulings.iter().find(|ruling| matches!(ruling, Self::Waived(_)));
        match waived.or_else(|| rulings.iter().find(|ruling| ruling.is_excused())) {
            _ if !reasons.is_empty() => Self::Fails(reasons),
            excused => excused.cloned().unwrap_or(Self::Passes),
        }
    }

    pub fn fails(&self) -> bool {
        matches!(self, Self::Fails(_))
    }

    /// Whether the team already knows of it, and has let it through.
    pub fn is_excused(&self) -> bool {
        matches!(self, Self::Known | Self::Waived(_))
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Passes => "passes",
            Self::Known => "known",
            Self::Waived(_) => "waived",
            Self::Fails(_) => "fails",
        }
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Passes => None,
            Self::Known => Some("already in the baseline".into()),
            Self::Waived(waiver) => {
                Some(format!("waived by {} until {}: {}", waiver.actor, waiver.expires, waiver.reason))
            }
            Self::Fails(reason) => Some(reason.clone()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// One for each of the run's results.
    pub rulings: Vec<Ruling>,
    /// For each result, one for each of its traces, or just one if it has none.
    pub by_trace: Vec<Vec<Ruling>>,
    /// The baseline's obligations that the model no longer has.
    pub vanished: Vec<(ClaimId, Ruling)>,
    /// How many results that the gate needs were left incomplete, or cut short.
    pub undecided: usize,
    pub notices: Vec<Notice>,
    /// How many obligations the ledger holds as debt.
    pub debt: usize,
    /// The model states no requirement, and the policy needs one.
    pub lacks_requirements: bool,
    /// A waiver file that would let the failures through.
    pub waivers_to_paste: Option<String>,
}

impl Judgement {
    pub fn of<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = (&'a Finding, &'a Ruling)> + Clone {
        run.findings.results.iter().zip(&self.rulings)
    }

    /// Each trace of the run, and what the gate makes of it.
    pub fn traces<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = (&'a Finding, &'a Trace, &'a Ruling)> {
        run.findings.results.iter().zip(&self.by_trace).flat_map(|(finding, rulings)| {
            finding.traces.iter().zip(rulings).map(move |(trace, ruling)| (finding, trace, ruling))
        })
    }

    /// The id of each thing that fails the gate, and why.
    pub fn failures<'a>(&'a self, run: &'a Run) -> Vec<(&'a str, &'a str)> {
        let results = self.of(run).map(|(finding, ruling)| (&finding.id, ruling));
        let all = results.chain(self.vanished.iter().map(|(id, ruling)| (id, ruling)));
        all.filter_map(|(id, ruling)| match ruling {
            Ruling::Fails(reason) => Some((id.as_str(), reason.as_str())),
            _ => None,
        })
        .collect()
    }

    pub fn standing(&self) -> Standing {
        if self.lacks_requirements {
            Standing::NothingToCheck
        } else if self.rulings.iter().chain(self.vanished.iter().map(|(_, ruling)| ruling)).any(Ruling::fails)
        {
            Standing::Failed
        } else if self.undecided > 0 {
            Standing::Incomplete
        } else if self.debt > 0 {
            Standing::VerifiedWithDebt
        } else {
            Standing::Passed
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Passed,
    VerifiedWithDebt,
    Incomplete,
    Failed,
    NothingToCheck,
}

impl Standing {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::VerifiedWithDebt => "verified with debt",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
            Self::NothingToCheck => "nothing to check",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub id: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Fixed,
    Worse,
    Shifted,
    Waiver,
    Regression,
    Due,
    Removed,
    Disagreement,
    Bounds,
}

impl NoticeKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Worse => "worse",
            Self::Shifted => "shifted",
            Self::Waiver => "waiver",
            Self::Regression => "regression",
            Self::Due => "due",
            Self::Removed => "removed",
            Self::Disagreement => "disagreement",
            Self::Bounds => "bounds",
        }
    }

    pub fn about(self, id: &str, message: impl Into<String>) -> Notice {
        Notice { kind: self, id: id.to_owned(), message: message.into() }
    }
}
