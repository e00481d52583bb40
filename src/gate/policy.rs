//! Which outcomes fail the gate: `--fail-on`.

use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::finding::trace::Trace;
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
pub struct Policy {
    /// The words of `--fail-on`. Without any, the default applies.
    pub named: Vec<FailOn>,
    pub require_proven: bool,
    /// A ledger holds conditional findings as debt.
    pub keeps_debt: bool,
}

impl Policy {
    fn has(&self, word: FailOn) -> bool {
        let is_default = match word {
            FailOn::Conditional | FailOn::Vacuous => true,
            FailOn::Hazard(hazard) => hazard == Hazard::LostUpdate,
            _ => false,
        };
        self.named.contains(&word)
            || (self.named.is_empty() && is_default)
            || (self.require_proven && word == FailOn::Unknown)
    }

    /// Whether a model without requirements is refused.
    pub fn needs_requirements(&self) -> bool {
        self.named.is_empty() || self.require_proven
    }

    /// Whether the gate needs an answer for this finding: any obligation, and the hazards that were asked for.
    pub fn watches(&self, finding: &Finding) -> bool {
        match finding.subject {
            Subject::Hazard { hazard, .. } => self.has(FailOn::AnyHazard) || self.has(FailOn::Hazard(hazard)),
            _ => true,
        }
    }

    /// Judges one of a finding's traces, or a finding that has none.
    pub fn rejects(&self, finding: &Finding, trace: Option<&Trace>) -> bool {
        let unknown = self.has(FailOn::Unknown);
        let is_spared =
            self.named.is_empty() && (self.keeps_debt || trace.is_some_and(Trace::is_beyond_the_format));
        self.watches(finding)
            && match trace.map_or(finding.outcome, |trace| finding.outcome_of(trace)) {
                Outcome::Disproven => true,
                Outcome::Conditional => unknown || (self.has(FailOn::Conditional) && !is_spared),
                _ if finding.id.is_hazard() => false,
                Outcome::Vacuous => unknown || self.has(FailOn::Vacuous),
                Outcome::Clean | Outcome::Incomplete => unknown,
                Outcome::Proven => false,
            }
    }
}
