//! What a claim is about.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// What a requirement asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Property {
    TransactionSerializability,
    TransactionOrdering,
    Serialization,
    Ordering,
    Idempotency,
    ResultReplay,
    Recoverability,
}

impl Property {
    pub fn word(self) -> &'static str {
        match self {
            Self::TransactionSerializability => "transaction_serializability",
            Self::TransactionOrdering => "transaction_ordering",
            Self::Serialization => "serialization",
            Self::Ordering => "ordering",
            Self::Idempotency => "idempotency",
            Self::ResultReplay => "result_replay",
            Self::Recoverability => "recoverability",
        }
    }
}

/// A fault that no requirement covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    Deadlock,
    MessageIdentity,
    Refused,
    LostWork,
    StaleReplay,
    SplitOutcome,
    LostUpdate,
    Error,
    GaveUp,
    Stuck,
}

impl Hazard {
    pub fn word(self) -> &'static str {
        match self {
            Self::Deadlock => "deadlock",
            Self::MessageIdentity => "message_identity",
            Self::Refused => "refused",
            Self::LostWork => "lost_work",
            Self::StaleReplay => "stale_replay",
            Self::SplitOutcome => "split_outcome",
            Self::LostUpdate => "lost_update",
            Self::Error => "error",
            Self::GaveUp => "gave_up",
            Self::Stuck => "stuck",
        }
    }
}

/// When a sketch's assertions must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tense {
    Always,
    Eventually,
    Sometimes,
    /// Whenever a handler reaches one.
    Assert,
}

impl Tense {
    pub fn word(self) -> &'static str {
        match self {
            Self::Always => "always",
            Self::Eventually => "eventually",
            Self::Sometimes => "sometimes",
            Self::Assert => "assert",
        }
    }
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Obligation {
        property: Property,
        operation: String,
        transaction: Option<String>,
        requirement: usize,
    },
    /// An obligation of a sketch. `function` is the property or the handler.
    Assertion {
        property: Tense,
        function: String,
    },
    /// `subject` is the data model, channel, transaction or operation; `operation` is the one that holds it.
    Hazard {
        hazard: Hazard,
        subject: String,
        operation: Option<String>,
    },
}

impl Subject {
    pub fn operation(&self) -> Option<&str> {
        match self {
            Self::Obligation { operation, .. } | Self::Assertion { function: operation, .. } => {
                Some(operation)
            }
            Self::Hazard { operation, .. } => operation.as_deref(),
        }
    }
}
