//! What a session does and sees, in the words of a script.

use std::fmt;

use itertools::Itertools;

use crate::sketch::db::scalar::{cast, parse_numeric};
use crate::sketch::db::types::Type;
use crate::sketch::db::{Level, PlanId};
use crate::sketch::value::{Timestamp, Value, fresh};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Begin(Level),
    Commit,
    Rollback,
    Savepoint,
    Release,
    /// Rolls back to the innermost savepoint, and releases it.
    Undo,
    /// Goes on after a wait.
    Resume,
    /// Loses a deadlock.
    Victim,
    /// `select $1 + $2 <- 1; 2.5`
    Sql(String, Vec<Value>),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub session: usize,
    pub command: Command,
    pub plan: Option<PlanId>,
}

const WORDS: [(&str, Command); 10] = [
    ("begin", Command::Begin(Level::ReadCommitted)),
    ("begin isolation level repeatable read", Command::Begin(Level::RepeatableRead)),
    ("begin isolation level serializable", Command::Begin(Level::Serializable)),
    ("commit", Command::Commit),
    ("rollback", Command::Rollback),
    ("savepoint", Command::Savepoint),
    ("release", Command::Release),
    ("undo", Command::Undo),
    ("resume", Command::Resume),
    ("victim", Command::Victim),
];

fn parse_argument(text: &str) -> Value {
    match text.trim() {
        "null" => Value::None,
        truth @ ("true" | "false") => Value::Bool(truth == "true"),
        "[]" => Value::list(Vec::new()),
        list if list.starts_with('[') => {
            Value::list(list.trim_matches(['[', ']']).split(',').map(parse_argument).collect())
        }
        text if text.starts_with('\'') => Value::text(text.trim_matches('\'')),
        number => number.parse().map_or_else(|_| Value::Decimal(parse_numeric(number).unwrap()), Value::Int),
    }
}

fn spell_argument(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("'{text}'"),
        Value::List(items) => format!("[{}]", items.iter().map(spell_argument).join(", ")),
        Value::Bool(truth) => truth.to_string(),
        _ => spell(value),
    }
}

impl Command {
    pub fn parse(text: &str) -> Self {
        match (WORDS.iter().find(|(word, _)| *word == text), text.split_once(" <- ")) {
            (Some((_, command)), _) => command.clone(),
            (_, Some((sql, arguments))) => {
                Self::Sql(sql.to_owned(), arguments.split(';').map(parse_argument).collect())
            }
            _ => Self::Sql(text.to_owned(), Vec::new()),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sql(sql, arguments) if arguments.is_empty() => out.write_str(sql),
            Self::Sql(sql, arguments) => {
                write!(out, "{sql} <- {}", arguments.iter().map(spell_argument).join("; "))
            }
            _ => out.write_str(WORDS.iter().find(|(_, command)| command == self).unwrap().0),
        }
    }
}

/// As psql shows it, but for what no two runs share: ids, and readings of the clock.
pub fn spell(value: &Value) -> String {
    match value {
        Value::None => "null".to_owned(),
        Value::Bool(truth) => (if *truth { "t" } else { "f" }).to_owned(),
        Value::Text(text) => fresh::spelt(text, |_| "<id>".to_owned()),
        Value::Time(Timestamp::Clock(_)) => "<now>".to_owned(),
        Value::Time(Timestamp::Fixed(at)) => {
            jiff::Timestamp::from_microsecond(*at).map_or("infinite".to_owned(), |at| at.to_string())
        }
        Value::Interval(length) => format!("{length} us"),
        Value::List(items) | Value::Tuple(items) => {
            format!("{{{}}}", items.iter().map(|item| spell(item).replace("null", "NULL")).join(","))
        }
        _ => spell(&cast(value.clone(), &Type::Text).unwrap()),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Ok,
    Count(u64),
    Rows(Vec<Vec<String>>),
    Error(String),
    Waits,
    Refused(String),
}

impl fmt::Display for Seen {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => write!(out, "ok"),
            Self::Count(count) => write!(out, "count {count}"),
            Self::Rows(rows) if rows.is_empty() => write!(out, "no rows"),
            Self::Rows(rows) => {
                write!(out, "{}", rows.iter().map(|row| format!("({})", row.join(", "))).join(" "))
            }
            Self::Error(sqlstate) => write!(out, "error {sqlstate}"),
            Self::Waits => write!(out, "waits"),
            Self::Refused(reason) => write!(out, "refused: {reason}"),
        }
    }
}
