//! Which outcomes fail the gate: `--fail-on`.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::finding::{Finding, Hazard, Outcome, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailOn {
    Disproven,
    Conditional,
    Unknown,
    Vacuous,
    AnyHazard,
    Hazard(Hazard),
}

impl FailOn {
    pub fn is_about_hazards(self) -> bool {
        matches!(self, Self::AnyHazard | Self::Hazard(_))
    }
}

impl ValueEnum for FailOn {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<FailOn>> = LazyLock::new(|| {
            use FailOn::{AnyHazard, Conditional, Disproven, Unknown, Vacuous};
            let hazards = Hazard::value_variants().iter().copied().map(FailOn::Hazard);
            [Disproven, Conditional, Unknown, Vacuous, AnyHazard].into_iter().chain(hazards).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Disproven => "disproven",
            Self::Conditional => "conditional",
            Self::Unknown => "unknown",
            Self::Vacuous => "vacuous",
            Self::AnyHazard => "hazard",
            Self::Hazard(hazard) => hazard.word(),
        }))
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
            Subject::Hazard { hazard, .. } => self.has(FailOn::AnyHazard) || self.has(FailOn::Hazard(hazard)),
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
