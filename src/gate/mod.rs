//! Decides whether findings pass, given a policy, waivers and a baseline. It knows nothing of the search.

pub mod baseline;
pub mod date;
pub mod ledger;
mod notices;
pub mod policy;
pub mod shards;
pub mod waivers;

use baseline::{Baseline, Earlier};
use date::Date;
pub use notices::{Notice, NoticeKind};
use policy::Policy;
use waivers::Waiver;

use crate::finding::run::Run;
use crate::finding::{ClaimId, Finding, Outcome};

pub struct Gate {
    pub policy: Policy,
    pub waivers: Vec<Waiver>,
    pub baseline: Option<Baseline>,
    /// False if the prover did not run, so that no proof can be missed.
    pub proofs: bool,
    pub today: Date,
}

/// What the gate makes of one finding.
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
    /// The baseline's obligations that the model no longer has.
    pub vanished: Vec<(ClaimId, Ruling)>,
    /// How many results that the gate needs were left incomplete.
    pub undecided: usize,
    pub notices: Vec<Notice>,
    /// How many obligations the ledger holds as debt.
    pub debt: usize,
}

impl Judgement {
    pub fn of<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = (&'a Finding, &'a Ruling)> + Clone {
        run.findings.results.iter().zip(&self.rulings)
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
        if self.rulings.iter().chain(self.vanished.iter().map(|(_, ruling)| ruling)).any(Ruling::fails) {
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
}

impl Standing {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::VerifiedWithDebt => "verified with debt",
            Self::Incomplete => "incomplete",
            Self::Failed => "failed",
        }
    }
}

impl Gate {
    pub fn judge(&self, run: &Run) -> Judgement {
        let results = &run.findings.results;
        let undecided =
            |finding: &&Finding| finding.outcome == Outcome::Incomplete && self.policy.watches(finding);
        let vanished = self.baseline.iter().flat_map(|baseline| &baseline.vanished);
        let mut judgement = Judgement {
            rulings: results.iter().map(|finding| self.rule(finding)).collect(),
            vanished: vanished.map(|earlier| (earlier.id.clone(), self.rule_vanished(earlier))).collect(),
            undecided: results.iter().filter(undecided).count(),
            ..Judgement::default()
        };
        judgement.notices = notices::collect(self, run, &judgement);
        judgement
    }

    pub fn rule(&self, finding: &Finding) -> Ruling {
        let now = finding.outcome.word();
        let earlier = self.baseline.as_ref().and_then(|baseline| baseline.of(&finding.id));
        let was_proven = earlier.is_some_and(|earlier| earlier.outcome == Some(Outcome::Proven));
        let lost_proof = self.proofs && was_proven && finding.outcome != Outcome::Proven;
        if !lost_proof && !self.policy.rejects(finding) {
            return Ruling::Passes;
        }
        let unwaived = match earlier {
            _ if lost_proof => Ruling::Fails(format!("{now}, but the baseline had a proof")),
            Some(earlier) if earlier.is_better_than(finding.outcome) => {
                Ruling::Fails(format!("{now}, but {} in the baseline", earlier.word()))
            }
            Some(_) => Ruling::Known,
            None if self.baseline.is_some() => Ruling::Fails(format!("{now}, and new since the baseline")),
            None => Ruling::Fails(now.to_owned()),
        };
        self.by_waiver(&finding.id, finding.key.as_deref(), now).unwrap_or(unwaived)
    }

    fn rule_vanished(&self, earlier: &Earlier) -> Ruling {
        let what = match &earlier.key {
            Some(key) => {
                format!("vanished: the baseline has it with the key ({key}), and the model does not")
            }
            None => "vanished: the baseline has it, and the model does not".to_owned(),
        };
        self.by_waiver(&earlier.id, earlier.key.as_deref(), &what).unwrap_or(Ruling::Fails(what))
    }

    /// An expired waiver fails even what the baseline knows, since its date was a promise.
    fn by_waiver(&self, id: &str, key: Option<&str>, what: &str) -> Option<Ruling> {
        let waiver = waivers::find(&self.waivers, id, key)?;
        Some(if waiver.has_expired(&self.today) {
            let Waiver { actor, expires, place, .. } = waiver;
            Ruling::Fails(format!("{what}, and the waiver by {actor} expired on {expires} ({place})"))
        } else {
            Ruling::Waived(waiver.clone())
        })
    }
}
