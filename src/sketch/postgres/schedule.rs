//! What a trace asks of a database: who sends which statement when, and what comes back.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use itertools::Itertools;

use super::definitions::Definition;
use super::literals::{self, Cell, quoted};
use crate::sketch::compile::Sketch;
use crate::sketch::db::{Plan, Reply};
use crate::sketch::python::FunctionId;
use crate::sketch::spelling::Speller;
use crate::sketch::value::Value;
use crate::sketch::world::World;

/// An index into [`Schedule::sessions`].
pub type SessionId = usize;
/// It loads the schema, and reads what has been committed.
pub const OBSERVER: SessionId = 0;
/// While the replica has stopped, this holds a snapshot open.
pub const REPLICA: SessionId = 1;

pub const DEADLOCK: &str = "40P01";
const MOST_ROWS_SHOWN: usize = 8;

pub struct Schedule<'a> {
    pub(super) sketch: &'a Sketch,
    pub(super) definitions: Vec<Definition>,
    /// The names of all that its statements use or mention.
    pub(super) names: BTreeSet<String>,
    /// The name of each.
    pub(super) sessions: Vec<String>,
    pub(super) statements: Vec<Statement>,
    pub(super) turns: Vec<Turn>,
    pub(super) ending: Ending,
    /// Where the trace ends.
    pub(super) world: World,
    pub(super) steps: usize,
    /// From this step on, the trace has reused readings of the clock, so stored times no longer match.
    pub(super) renumbered_at: Option<usize>,
}

pub enum Ending {
    /// The last step is the fault.
    Step,
    /// Those that wait go on waiting.
    Stuck,
    Property {
        function: FunctionId,
        assertion: String,
    },
}

pub struct Turn {
    /// Counted from 1. For work that the trace does not show, it is the step before.
    pub step: usize,
    pub is_shown: bool,
    pub session: SessionId,
    pub action: Action,
}

pub enum Action {
    /// It neither waits nor fails, as with `begin` or `set`.
    Control(String),
    /// Sends the statement with this index. No answer is expected if it waits only for a moment.
    Run(usize, Option<Answer>),
    /// That statement, which waited, has moved.
    Resume(usize, Option<Answer>),
    /// After a commit: this query gives a whole table.
    Inspect(String, Answer),
    Disconnect,
}

pub struct Statement {
    pub text: String,
    /// What `gen_random_uuid()` gives, in turn.
    pub ids: Vec<String>,
    pub is_serializable: bool,
    /// It ends in a serialization failure that PostgreSQL may put off, or not raise at all.
    pub fails_by_choice: bool,
    /// The turns at which another order of rows in this statement would first show.
    pub order_matters: Range<usize>,
    pub victim: Option<Victim>,
}

/// How a statement that ends in a deadlock came into it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Victim {
    ClosesCycle,
    WaitedBefore,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Rows(Vec<Vec<Cell>>),
    /// A commit counts 0.
    Count(u64),
    Error {
        sqlstate: String,
        message: String,
    },
    Waits,
}

impl Statement {
    /// What must be sent just before it.
    pub fn preparation(&self) -> Option<String> {
        (!self.ids.is_empty()).then(|| set_ids(&self.ids))
    }
}

pub fn set_ids(ids: &[String]) -> String {
    format!("set disproof.ids = '{}'", ids.join(","))
}

pub fn set_clock(time: &str) -> String {
    format!("set disproof.now = '{time}'")
}

impl Answer {
    pub fn of(speller: Speller, plan: &Plan, reply: &Reply) -> Self {
        match reply {
            Reply::Waits => Self::Waits,
            Reply::Done { rows, .. } if plan.columns.is_some() => Self::of_rows(speller, rows),
            Reply::Done { count, .. } => Self::Count(*count),
            Reply::Failed(error) => Self::Error {
                sqlstate: error.sqlstate.into(),
                message: speller.symbol(&Value::text(&error.message)),
            },
        }
    }

    pub fn of_rows(speller: Speller, rows: &[Vec<Value>]) -> Self {
        Self::Rows(
            rows.iter().map(|row| row.iter().map(|value| literals::cell(speller, value)).collect()).collect(),
        )
    }

    pub fn is_error(&self, wanted: &str) -> bool {
        matches!(self, Self::Error { sqlstate, .. } if sqlstate == wanted)
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |cell: &Cell| match cell {
            None => "null".to_owned(),
            Some(text) if text.parse::<f64>().is_ok() => text.clone(),
            Some(text) => quoted(text),
        };
        match self {
            Self::Rows(rows) if rows.is_empty() => write!(out, "no rows"),
            Self::Rows(rows) => {
                let shown = rows
                    .iter()
                    .take(MOST_ROWS_SHOWN)
                    .map(|row| format!("({})", row.iter().map(cell).join(", ")));
                let rest =
                    rows.len().checked_sub(MOST_ROWS_SHOWN + 1).map(|more| format!("and {} more", more + 1));
                write!(out, "{}", shown.chain(rest).join(", "))
            }
            Self::Count(0) => write!(out, "succeeds, and changes no row"),
            Self::Count(1) => write!(out, "changes 1 row"),
            Self::Count(count) => write!(out, "changes {count} rows"),
            Self::Error { sqlstate, message } => write!(out, "error {sqlstate}: {message}"),
            Self::Waits => write!(out, "waits for a lock"),
        }
    }
}
