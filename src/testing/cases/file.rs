//! The case file: all that running and judging a case needs, so that `drive` reads no model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::finding::Outcome;
use crate::source::files::{self, FileError};

/// The version of the case file.
pub const FORMAT: u32 = 1;

/// How much of the real system a test runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// All in one process
    Domain,
    /// A real database and real processes
    Deployed,
}

impl fmt::Display for Tier {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Domain => "domain",
            Self::Deployed => "deployed",
        })
    }
}

/// Ids of transactions and effects: the places where an attempt does work.
pub type Sites = BTreeSet<String>;
/// The names that lead to a field of a payload, outermost first.
pub type FieldPath = Vec<String>;
/// Stored fields. A nested field has a dotted name.
pub type Row = BTreeMap<String, Value>;
/// External effect to `ok` or an error class.
pub type Answers = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub format: u32,
    /// The id of the obligation or hazard.
    pub obligation: String,
    pub summary: String,
    /// What `check` says of the design.
    pub verdict: Outcome,
    /// The lowest tier at which a pass counts.
    pub tier: Tier,
    /// The unspecified facts that the schedule takes the bad way.
    pub assumes: Vec<String>,
    /// Operations that the property covers, but the scope leaves out.
    pub untested: Vec<String>,
    pub schedules: Vec<Schedule>,
    pub rule: Rule,
    pub facts: Facts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    /// The model's runtime rules this schedule out, so only the real broker and dispatch can be tested by it.
    pub needs_dispatch: bool,
    /// A choice of the trace that no command makes, so that a quiet run shows nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsteered: Option<String>,
    pub rows: Vec<StoredRow>,
    /// In order of publication.
    pub messages: Vec<Message>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRow {
    pub object: String,
    pub fields: Row,
}

/// A message or a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "snake_case")]
pub enum Message {
    Outside {
        name: String,
        schema: String,
        payload: Value,
    },
    /// Whatever the implementation sends there. `nth` counts from 1.
    Attempt {
        name: String,
        attempt: String,
        effect: String,
        nth: usize,
    },
}

impl Message {
    pub fn name(&self) -> &str {
        let (Self::Outside { name, .. } | Self::Attempt { name, .. }) = self;
        name
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Start {
        attempt: String,
        input: String,
        message: String,
        #[serde(default, skip_serializing_if = "Answers::is_empty")]
        answers: Answers,
    },
    /// Runs the attempt and leaves it paused. `expect` is the work that a whole, undisturbed attempt does.
    Run {
        attempt: String,
        until: Until,
        #[serde(default, skip_serializing_if = "Sites::is_empty")]
        expect: Sites,
    },
    Crash {
        attempt: String,
    },
}

/// The two `Each` forms run the schedule once for every such pause that the implementation has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    End,
    After(Point),
    EachStep,
    EachCommitAndEffect,
}

/// The `nth` event of an attempt, from 1, that has this mark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    #[serde(flatten)]
    pub mark: Mark,
    pub nth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Mark {
    Locked { transaction: String, object: String },
    Read { transaction: String, object: String },
    Wrote { transaction: String, object: String },
    Committed { transaction: String },
    Recovered { transaction: String },
    Rejected { transaction: String },
    Effect { effect: String },
}

impl fmt::Display for Mark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Locked { transaction, object } => write!(out, "the lock on {object} in {transaction}"),
            Self::Read { transaction, object } => write!(out, "the read of {object} in {transaction}"),
            Self::Wrote { transaction, object } => write!(out, "the write to {object} in {transaction}"),
            Self::Committed { transaction } => write!(out, "the commit of {transaction}"),
            Self::Recovered { transaction } => write!(out, "the recovery of {transaction}"),
            Self::Rejected { transaction } => write!(out, "the rejection of {transaction}"),
            Self::Effect { effect } => write!(out, "the effect {effect}"),
        }
    }
}

/// What the judge looks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "property", rename_all = "snake_case")]
pub enum Rule {
    Idempotency {
        key: Key,
        forks: Vec<Fork>,
    },
    ResultReplay {
        key: Key,
        /// The transactions that a row which exists can refuse.
        #[serde(default)]
        inserts: BTreeSet<String>,
    },
    Recoverability {
        input: String,
        guaranteed: bool,
        owed: Owed,
    },
    Serialization {
        key: Key,
    },
    Ordering {
        key: Key,
    },
    TransactionSerializability {
        transaction: String,
        reads: BTreeSet<String>,
    },
    TransactionOrdering {
        transaction: String,
        reads: BTreeSet<String>,
        key: Key,
        position: FieldPath,
    },
    LostUpdate {
        write_backs: Vec<WriteBack>,
    },
    Deadlock,
    MessageIdentity {
        identities: BTreeMap<String, Vec<FieldPath>>,
    },
    Refused {
        transaction: String,
    },
    LostWork {
        owed: BTreeMap<String, Owed>,
    },
    StaleReplay {
        transaction: String,
    },
    SplitOutcome {
        forks: Vec<Fork>,
    },
    /// No run can show the property.
    Untestable {
        reason: String,
    },
}

/// Fields of the payloads at one input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    pub input: String,
    pub fields: Vec<FieldPath>,
}

/// Two arms of one decision, each as the work that only it reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub arms: [Sites; 2],
    /// An effect that is itself work of the first arm when it returns `ok`.
    pub ok_effect: Option<String>,
}

/// The work that the attempts at one message must do between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owed {
    pub always: Sites,
    /// By transaction, once it has committed.
    pub after: BTreeMap<String, Sites>,
    /// By transaction, once it has committed and a later attempt is rejected there.
    pub intents: BTreeMap<String, Sites>,
    /// The work after which nothing but `complete` may be left.
    pub closing: Sites,
    /// Every path of the model abandons.
    pub endless: bool,
}

/// The declarations that a run needs, by id. An input that is not here is out of scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub inputs: BTreeMap<String, InputFacts>,
    pub effects: BTreeMap<String, EffectFacts>,
    pub objects: BTreeMap<String, ObjectFacts>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFacts {
    pub operation: String,
    /// An interrupted attempt is started again, and a repeated message is delivered again.
    pub repeats: bool,
    /// The error classes of its result that allow another attempt.
    pub retryable: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EffectFacts {
    /// Of a message or request.
    pub schema: Option<String>,
    /// The inputs to which a run delivers what the effect sends.
    pub receivers: Vec<String>,
    pub side_effect_free: bool,
    pub retryable: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectFacts {
    pub identity: Vec<String>,
    /// Its outermost fields.
    pub fields: BTreeSet<String>,
    pub version: Option<String>,
}

impl Case {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let case: Self = read_versioned(path, &files::read_text(path)?, "a case", FORMAT)?;
        match case.schedules.iter().find_map(|schedule| case.flaw(schedule)) {
            Some(flaw) => Err(FileError::new(path, format!("is not a case: {flaw}"))),
            None => Ok(case),
        }
    }

    /// A name that the schedule uses and nothing defines.
    fn flaw(&self, schedule: &Schedule) -> Option<String> {
        let mut started = BTreeSet::new();
        schedule.actions.iter().find_map(|action| match action {
            Action::Start { input, .. } if !self.facts.inputs.contains_key(input) => {
                Some(format!("the input `{input}` is not among its facts"))
            }
            Action::Start { message, .. }
                if schedule.messages.iter().all(|known| known.name() != message) =>
            {
                Some(format!("`{message}` is not among the messages of its schedule"))
            }
            Action::Start { attempt, .. } => {
                (!started.insert(attempt)).then(|| format!("`{attempt}` starts twice"))
            }
            Action::Run { attempt, .. } | Action::Crash { attempt } => {
                (!started.contains(attempt)).then(|| format!("`{attempt}` is used before it starts"))
            }
        })
    }
}

/// Parses JSON whose key `format` must be `format`.
pub fn read_versioned<T: serde::de::DeserializeOwned>(
    path: &Path,
    text: &str,
    what: &str,
    format: u32,
) -> Result<T, FileError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    match files::parse_json::<Header>(path, text, what)?.format {
        found if found == format => files::parse_json(path, text, what),
        found => {
            Err(FileError::new(path, format!("is in format {found}; this version reads {what} in {format}")))
        }
    }
}

/// A field that one transaction writes from what an earlier one read of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WriteBack {
    pub object: String,
    pub field: String,
    pub read_in: String,
    pub written_in: String,
}
