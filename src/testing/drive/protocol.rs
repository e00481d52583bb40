//! The JSON lines between `disproof` and a driver. Each command gets some events, and then one status.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::testing::cases::file::{Answers, Mark, Row, StoredRow, Tier};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Command<'a> {
    Hello {
        protocol: u32,
    },
    Reset {
        rows: &'a [StoredRow],
    },
    Start {
        attempt: &'a str,
        operation: &'a str,
        input: &'a str,
        schema: &'a str,
        payload: &'a Value,
        /// Attempts at one message or request share its number.
        message: usize,
        answers: &'a Answers,
    },
    Step {
        attempt: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<Returned>,
    },
    Crash {
        attempt: &'a str,
    },
}

impl std::fmt::Display for Command<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Hello { .. } => out.write_str("`hello`"),
            Self::Reset { .. } => out.write_str("`reset`"),
            Self::Start { attempt, .. } => write!(out, "`start` of {attempt}"),
            Self::Step { attempt, .. } => write!(out, "`step` of {attempt}"),
            Self::Crash { attempt } => write!(out, "`crash` of {attempt}"),
        }
    }
}

/// The answer to a request. `variant` is `ok` or an error class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Returned {
    pub variant: String,
    #[serde(default)]
    pub payload: Value,
}

/// Something that the implementation did.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Locked {
        transaction: String,
        object: String,
    },
    Read {
        transaction: String,
        object: String,
        #[serde(rename = "where")]
        selector: Row,
        rows: Vec<Row>,
    },
    /// Each row has the fields that were written. With `where` it has its whole identity.
    Wrote {
        transaction: String,
        object: String,
        #[serde(default, rename = "where")]
        selector: Row,
        rows: Vec<Row>,
        #[serde(default)]
        deleted: bool,
    },
    Committed {
        transaction: String,
    },
    Recovered {
        transaction: String,
    },
    Rejected {
        transaction: String,
    },
    Aborted {
        transaction: String,
        reason: AbortReason,
        code: Option<String>,
    },
    /// A message or a request.
    Sent {
        effect: String,
        payload: Value,
    },
    /// `key` is what the external system deduplicates on.
    Called {
        effect: String,
        key: Option<Value>,
        variant: Option<String>,
    },
    Acknowledged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AbortReason {
    Deadlock,
    Conflict,
}

/// The last line of a reply.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    Hello(Greeting),
    /// `rows` is all that the store now holds.
    Ready {
        #[serde(default)]
        rows: Vec<StoredRow>,
    },
    /// `awaits` names the request effect whose result the next step needs.
    Paused {
        awaits: Option<String>,
    },
    Blocked,
    Ended {
        how: Ending,
        result: Option<Returned>,
    },
    /// The driver cannot go on with this run.
    Error {
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    pub tier: Tier,
    /// `start` goes through the real broker and dispatch, which may hold an attempt back or drop it.
    #[serde(default)]
    pub dispatch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Refused,
    Abandoned,
    Aborted,
    Crashed,
    /// The runtime did not start the attempt.
    Dropped,
}

impl Ending {
    pub fn interrupts(self) -> bool {
        matches!(self, Self::Abandoned | Self::Aborted | Self::Crashed)
    }
}

pub struct Reply {
    pub events: Vec<Event>,
    pub status: Status,
}

/// A driver that hangs, dies or breaks the protocol, or an interrupt. No further case can run.
#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    #[error("the driver {0}")]
    Broken(String),
    #[error("the run was interrupted")]
    Interrupted,
}

impl DriverError {
    pub fn unfitting(command: &Command, fitting: &str) -> Self {
        Self::Broken(format!("must answer {command} with the status {fitting}"))
    }
}

pub trait Driver {
    fn ask(&mut self, command: &Command) -> Result<Reply, DriverError>;
}

impl Event {
    pub fn mark(&self) -> Option<Mark> {
        Some(match self.clone() {
            Self::Locked { transaction, object } => Mark::Locked { transaction, object },
            Self::Read { transaction, object, .. } => Mark::Read { transaction, object },
            Self::Wrote { transaction, object, .. } => Mark::Wrote { transaction, object },
            Self::Committed { transaction } => Mark::Committed { transaction },
            Self::Recovered { transaction } => Mark::Recovered { transaction },
            Self::Rejected { transaction } => Mark::Rejected { transaction },
            Self::Sent { effect, .. } | Self::Called { effect, .. } => Mark::Effect { effect },
            Self::Aborted { .. } | Self::Acknowledged => return None,
        })
    }

    /// The transaction or effect, if this is a commit or an effect.
    pub fn site(&self) -> Option<&str> {
        match self {
            Self::Committed { transaction: site }
            | Self::Sent { effect: site, .. }
            | Self::Called { effect: site, .. } => Some(site),
            _ => None,
        }
    }

    /// The transaction, if this is one of its statements.
    pub fn within(&self) -> Option<&str> {
        match self {
            Self::Locked { transaction, .. }
            | Self::Read { transaction, .. }
            | Self::Wrote { transaction, .. } => Some(transaction),
            _ => None,
        }
    }

    /// The transaction, if this ends it in any way.
    pub fn closes(&self) -> Option<&str> {
        match self {
            Self::Committed { transaction }
            | Self::Recovered { transaction }
            | Self::Rejected { transaction }
            | Self::Aborted { transaction, .. } => Some(transaction),
            _ => None,
        }
    }
}
