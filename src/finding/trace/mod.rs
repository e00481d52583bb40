//! A trace in the user's words. This is also the trace file, and all that a renderer needs.
//!
//! Values are readable text, such as `order#1`. Within one trace, equal text means an equal value.

pub mod file;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::id::ClaimId;
use crate::source::Location;

/// The version of the trace file.
pub const FORMAT: u32 = 1;

/// How much a search explores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// Independent stimuli from outside.
    pub requests: u32,
    /// Attempts that crash.
    pub crashes: u32,
    /// Extra attempts that no interruption explains.
    pub duplicates: u32,
    /// Distinct values of each sort of key.
    pub keys: u32,
    /// Timeouts, jumps of the clock and stops of the replica. Only a sketch has them, and it has no use for
    /// `requests` and `keys` as bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delays: Option<u32>,
    /// Faults of all kinds together, if that is fewer than their sum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<u32>,
}

impl Bounds {
    /// No bound may be larger.
    pub const MAX: u32 = 64;
    /// For a sketch.
    pub const DEFAULT_DELAYS: u32 = 1;

    /// The least bounds that hold both.
    pub fn join(self, other: Self) -> Self {
        let most = Self {
            requests: self.requests.max(other.requests),
            crashes: self.crashes.max(other.crashes),
            duplicates: self.duplicates.max(other.duplicates),
            keys: self.keys.max(other.keys),
            delays: self.delays.max(other.delays),
            faults: None,
        };
        most.with_most_faults(self.most_faults().max(other.most_faults()))
    }

    pub fn covers(self, other: Self) -> bool {
        let is_as_large = self.requests >= other.requests && self.keys >= other.keys;
        (is_as_large || self.is_of_sketch())
            && self.crashes >= other.crashes
            && self.duplicates >= other.duplicates
            && self.delays >= other.delays
            && self.most_faults() >= other.most_faults()
    }

    /// As the command line takes them.
    pub fn flags(self) -> String {
        let Self { requests, crashes, duplicates, keys, delays, faults } = self;
        let of_model = |bound: u32| Some(bound).filter(|_| !self.is_of_sketch());
        let flags = [
            ("requests", of_model(requests)),
            ("crashes", Some(crashes)),
            ("duplicates", Some(duplicates)),
            ("delays", delays),
            ("faults", faults),
            ("keys", of_model(keys).filter(|&keys| keys != requests.max(Self::default().keys))),
        ];
        flags.into_iter().filter_map(|(name, bound)| Some(format!("--{name} {}", bound?))).join(" ")
    }

    pub fn is_of_sketch(self) -> bool {
        self.delays.is_some()
    }

    pub fn most_faults(self) -> u32 {
        let sum = self.crashes + self.duplicates + self.delays.unwrap_or(0);
        self.faults.map_or(sum, |faults| faults.min(sum))
    }

    /// With `faults` only if it rules something out.
    pub fn with_most_faults(self, faults: u32) -> Self {
        let unlimited = Self { faults: None, ..self };
        Self { faults: Some(faults).filter(|&faults| faults < unlimited.most_faults()), ..self }
    }
}

impl Default for Bounds {
    fn default() -> Self {
        Self { requests: 2, crashes: 1, duplicates: 1, keys: 2, delays: None, faults: None }
    }
}

/// Field path to value.
pub type Fields = BTreeMap<String, String>;

/// One execution, step by step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub format: u32,
    /// The id of the obligation or hazard.
    pub obligation: ClaimId,
    /// The obligation's requirement key as text.
    pub key: Option<String>,
    /// What the trace uses: exactly this many requests, crashes and duplicates.
    pub bounds: Bounds,
    /// False if a limit stopped a search that might have found a smaller trace.
    pub smallest: bool,
    /// What went wrong, in one sentence.
    pub conclusion: String,
    /// The model id at fault, such as the effect that ran twice. Traces with one culprit share a root cause.
    pub culprit: String,
    /// In order of first appearance.
    pub actors: Vec<Actor>,
    pub steps: Vec<Step>,
    /// Indices of the steps that make the violation.
    pub clash: Vec<usize>,
    /// The declarations that allow the trace.
    pub declared: Vec<Premise>,
    /// The unspecified facts that had to go the bad way. Empty for a plain disproof.
    pub assumed: Vec<Premise>,
    /// The dependency cycle of a serializability anomaly, or the waits of a deadlock.
    pub cycle: Option<Cycle>,
    /// The scenario of a sketch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<String>,
    /// The `assert` of a sketch that fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Assertion>,
    /// What else a reader must know, such as which work is not shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assertion {
    pub location: Location,
    /// As it is written.
    pub text: String,
    /// With its values filled in, and then where each came from.
    pub explanation: Vec<String>,
}

impl Trace {
    /// It rests on unspecified facts, and no model could declare any of them.
    pub fn is_beyond_the_format(&self) -> bool {
        !self.assumed.is_empty() && self.assumed.iter().all(|premise| premise.undeclarable)
    }
}

/// A lane of a sequence diagram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    /// Unique in the trace: `client`, `charge_payment attempt 2`, or a model id.
    pub name: String,
    pub kind: ActorKind,
    /// The operation of an attempt, the channel, the data model, or the external system.
    pub subject: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActorKind {
    Outside,
    Attempt,
    Channel,
    Store,
    External,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The name of the actor that takes the step.
    pub actor: String,
    #[serde(flatten)]
    pub name: StepName,
    /// A sentence without its subject, which is the actor: `commits tx.reserve`.
    pub description: String,
    /// The step is a crash, an abort, a duplicate or a worker going stale.
    pub fault: bool,
    /// What could have gone another way.
    pub choices: Vec<Choice>,
    pub events: Vec<Event>,
    /// Applied in order from the first step, these give the state after each step.
    pub changes: Vec<Change>,
    pub location: Option<Location>,
    /// What came of it, a line each: rows that it gave or changed, and whom it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// In a sketch, the attempt's variables after the step.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub variables: Fields,
    /// In a sketch, the attempt has a transaction open after the step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_transaction: bool,
}

/// Names a step by the model's ids, so that it survives unrelated edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepName {
    pub operation: Option<String>,
    pub kind: StepKind,
    /// The nearest transaction, effect, input or channel.
    pub anchor: String,
    /// The keyword of a statement, or the schema of a message.
    pub detail: Option<String>,
    /// Which of the operation's steps with this kind, anchor and detail, from 1.
    pub occurrence: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// The outside publishes a message.
    Publish,
    Start,
    Statement,
    /// A statement waits for a lock. If it is the first of its transaction, that has taken its snapshot.
    Wait,
    Commit,
    /// A whole serializable body.
    Transaction,
    /// A keyed commit is recovered in place of the body.
    Recover,
    Effect,
    Launch,
    Join,
    Terminal,
    Crash,
    Abort,
    Stale,
    /// A sketch's scenario sets up.
    Scenario,
    /// A statement that waited goes on.
    Resume,
    Rollback,
    /// A savepoint is released or rolled back to.
    Savepoint,
    Call,
    Timeout,
    Send,
    Cache,
    Sleep,
    Wake,
    Clock,
    Replica,
    /// The next timer of the rounds is due.
    Round,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub question: String,
    pub answer: String,
}

/// Something that happens in a step. `peer` is the name of the other actor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// `delivery` numbers the requests and deliveries of the trace from 1; attempts at one share it.
    Started {
        peer: String,
        input: String,
        schema: String,
        payload: Fields,
        delivery: u32,
        cause: Cause,
    },
    /// `effect` is `None` for the outside. An outbox write happens at its commit.
    Published {
        peer: String,
        effect: Option<String>,
        schema: String,
        payload: Fields,
    },
    Requested {
        effect: String,
        input: String,
        payload: Fields,
    },
    /// `variant` is `ok` or an error class.
    Called {
        peer: String,
        effect: String,
        key: Option<String>,
        variant: Option<String>,
    },
    Launched {
        effect: String,
    },
    /// The attempt takes the result of a request or of a launched effect.
    Joined {
        effect: String,
        variant: Option<String>,
    },
    Read {
        peer: String,
        transaction: String,
        object: String,
        selector: Fields,
        rows: Vec<Fields>,
    },
    /// `statement` is its keyword, and `values` is empty for a delete.
    Wrote {
        peer: String,
        transaction: String,
        statement: String,
        object: String,
        selector: Fields,
        values: Fields,
        /// It found no row.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        missed: bool,
    },
    Locked {
        peer: String,
        transaction: String,
        object: String,
        selector: Fields,
        exclusive: bool,
        /// It found no row.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        missed: bool,
    },
    /// A sketch's statement or cache operation, in a few words.
    Used {
        peer: String,
        operation: String,
    },
    Committed {
        peer: Option<String>,
        transaction: String,
    },
    Recovered {
        peer: Option<String>,
        transaction: String,
    },
    /// A guard or an insert failed.
    Rejected {
        peer: Option<String>,
        transaction: String,
    },
    /// `arm` is `then`, `otherwise`, `ok` or an error class, of the step with this label.
    Decided {
        step: String,
        arm: String,
    },
    Returned {
        peer: String,
        variant: String,
        payload: Fields,
    },
    Ended {
        how: Ending,
    },
}

/// Why an attempt starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    First,
    /// After a crash or an abort.
    Redrive,
    /// A client retry, a redelivery or a resend.
    Duplicate,
    /// It takes over from a stale worker.
    Takeover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Abandoned,
    /// An insert failed, or a guard that has no `rejected` arm.
    Refused,
    Crashed,
    /// A write conflict, or the victim of a deadlock.
    Aborted,
    /// A duplicate insert, after which nothing is concluded.
    Stopped,
    /// An exception escaped from a sketch's handler.
    Raised,
}

/// One item of the visible state appears, changes or goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub kind: ItemKind,
    /// Unique within its kind.
    pub item: String,
    pub before: Option<Fields>,
    pub after: Option<Fields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// A committed row.
    Row,
    /// A row as an open transaction has written it.
    Uncommitted,
    Lock,
    /// A message or request that has not completed.
    InFlight,
    /// The record of a keyed commit.
    Commit,
    /// A key of a sketch's cache.
    Cached,
    /// An entry of a sketch's `.calls`.
    Call,
}

/// A fact of the model that a trace rests on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Premise {
    pub kind: PremiseKind,
    /// The id of the declaration that holds the fact; [`PremiseKind`] says of what sort.
    pub subject: String,
    /// A declared fact and what it allows; for an assumed one, also what to declare.
    pub text: String,
    pub location: Location,
    /// It is assumed, and the model's format has no way to declare it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undeclarable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PremiseKind {
    /// Of a transaction.
    Isolation,
    /// Of a transaction: its `idempotency`.
    Deduplication,
    /// Of a transaction: an insert of unspecified values meets a row that exists.
    DuplicateInsert,
    /// Of a transaction: it goes on after a lock or an update found no row.
    MissingRow,
    /// Of a transaction: a write leaves a condition as it was.
    Mark,
    /// Of a transaction, an effect or an operation: `values` that are unspecified.
    Derivation,
    /// Of an operation: an unspecified condition.
    Condition,
    /// Of an external effect.
    ExternalIdempotency,
    /// Of an external effect.
    ResultReplay,
    /// Of an external effect: the disposition of an error.
    Disposition,
    /// Of a request effect.
    Retry,
    /// Of a request input: its caller is outside the model.
    Caller,
    /// Of a request input or a channel.
    Identity,
    /// Of a message input.
    Delivery,
    /// Of a message input.
    Order,
    /// Of a message input.
    Batching,
    /// Of an input.
    Routing,
    /// Of an input (its lanes), a pool or an operation.
    Concurrency,
    /// Of a pool.
    Handoff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cycle {
    /// `lost update`, `write skew`, `read skew`, `phantom` or `deadlock`.
    pub name: String,
    pub edges: Vec<Edge>,
}

/// `from` must come before `to`, or in a deadlock waits for it. Both are actors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// `write-read`, `write-write`, `read-write` or `waits`.
    pub kind: String,
    pub explanation: String,
    /// Indices of the steps at its two ends.
    pub steps: [usize; 2],
}
