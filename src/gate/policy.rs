//! Which outcomes fail the gate: `--fail-on`.

use clap::ValueEnum;

use crate::finding::{Finding, Hazard, Outcome, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum FailOn {
    Disproven,
    Conditional,
    Unknown,
    Vacuous,
    Hazard,
    Deadlock,
    MessageIdentity,
    Refused,
    LostWork,
    StaleReplay,
    SplitOutcome,
    Error,
    GaveUp,
    Stuck,
}

impl FailOn {
    pub fn is_about_hazards(self) -> bool {
        !matches!(self, Self::Disproven | Self::Conditional | Self::Unknown | Self::Vacuous)
    }

    fn of(hazard: Hazard) -> Self {
        match hazard {
            Hazard::Deadlock => Self::Deadlock,
            Hazard::MessageIdentity => Self::MessageIdentity,
            Hazard::Refused => Self::Refused,
            Hazard::LostWork => Self::LostWork,
            Hazard::StaleReplay => Self::StaleReplay,
            Hazard::SplitOutcome => Self::SplitOutcome,
            Hazard::Error => Self::Error,
            Hazard::GaveUp => Self::GaveUp,
            Hazard::Stuck => Self::Stuck,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Policy(pub Vec<FailOn>);

impl Policy {
    fn has(&self, word: FailOn) -> bool {
        self.0.contains(&word)
    }

    /// Whether the gate needs an answer for this finding: any obligation, and the hazards that were asked for.
    pub fn watches(&self, finding: &Finding) -> bool {
        match finding.subject {
            Subject::Obligation { .. } | Subject::Assertion { .. } => true,
            Subject::Hazard { hazard, .. } => self.has(FailOn::Hazard) || self.has(FailOn::of(hazard)),
        }
    }

    pub fn rejects(&self, finding: &Finding) -> bool {
        let unknown = self.has(FailOn::Unknown);
        match (&finding.subject, finding.outcome) {
            (Subject::Hazard { .. }, Outcome::Disproven) => self.watches(finding),
            (Subject::Hazard { .. }, Outcome::Conditional) => {
                self.watches(finding) && (unknown || self.has(FailOn::Conditional))
            }
            (Subject::Hazard { .. }, _) | (_, Outcome::Proven) => false,
            (_, Outcome::Clean | Outcome::Incomplete) => unknown,
            (_, Outcome::Vacuous) => unknown || self.has(FailOn::Vacuous),
            (_, Outcome::Conditional) => unknown || self.has(FailOn::Conditional),
            (_, Outcome::Disproven) => self.has(FailOn::Disproven),
        }
    }
}
