//! One line of the ledger.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::finding::ClaimId;
use crate::finding::trace::{Bounds, PremiseKind};
use crate::gate::date::Date;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    /// RFC 3339 in UTC, to the microsecond. It orders entries, since a merge does not keep lines in order.
    pub time: String,
    pub id: ClaimId,
    #[serde(flatten)]
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature: Option<Feature>,
    pub key: String,
    /// How many earlier requirements of its list have the same key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub occurrence: usize,
    pub operation: String,
    /// What its traces blame. A waiver is for these alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub culprits: Vec<String>,
    /// Those of the search that found its traces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bounds: Bounds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The start of the digest of the model that the run checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why the entry was written, where its status does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    Pending {
        /// The model no longer has the obligation.
        #[serde(default, skip_serializing_if = "is_default")]
        removed: bool,
    },
    Discharged {
        grade: Grade,
        digest: String,
    },
    Failed {
        digest: String,
        /// The trace rests on unspecified facts, and `--assume-worst` counted it.
        #[serde(default, skip_serializing_if = "is_default")]
        assumed: bool,
    },
    Deferred {
        facts: Vec<AwaitedFact>,
    },
    Inconclusive {
        why: String,
    },
    Waived {
        actor: String,
        reason: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        expires: Option<Date>,
    },
    /// What `assure` made of the implementation. These entries have histories of their own.
    Tested {
        state: String,
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Proven,
    Bounded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AwaitedFact {
    pub kind: PremiseKind,
    pub subject: String,
    pub text: String,
}

/// The piece of work that a debt belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub key: String,
    /// It was taken from other debt on the same operation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inferred: bool,
}

impl Status {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Pending { .. } => "pending",
            Self::Discharged { .. } => "discharged",
            Self::Failed { .. } => "failed",
            Self::Deferred { .. } => "deferred",
            Self::Inconclusive { .. } => "inconclusive",
            Self::Waived { .. } => "waived",
            Self::Tested { .. } => "tested",
        }
    }

    pub fn is_debt(&self) -> bool {
        matches!(self, Self::Pending { .. } | Self::Deferred { .. })
    }

    /// What the status carries, as a phrase.
    pub fn detail(&self) -> String {
        match self {
            Self::Pending { removed: true } => "removed from the model, and owed until it is waived".into(),
            Self::Pending { removed: false } => "not yet judged".into(),
            Self::Discharged { grade: Grade::Proven, .. } => "proven".into(),
            Self::Discharged { grade: Grade::Bounded, .. } => {
                "bounded: clean within the search's bounds".into()
            }
            Self::Failed { digest, .. } => format!("disproven by trace {}", digest.chars().take(12).join("")),
            Self::Deferred { facts } => {
                format!("waits for: {}", facts.iter().map(|fact| &fact.text).join(" "))
            }
            Self::Inconclusive { why } => why.clone(),
            Self::Tested { state, reason } => format!("the implementation is {state}: {reason}"),
            Self::Waived { actor, reason, expires: Some(day) } => format!("by {actor} until {day}: {reason}"),
            Self::Waived { actor, reason, expires: None } => format!("by {actor}: {reason}"),
        }
    }
}
