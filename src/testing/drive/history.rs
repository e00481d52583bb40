//! What a driver reported in one run. It is all that a judge reads.

use itertools::Itertools;
use serde_json::Value;

use super::protocol::{AbortReason, Ending, Event, Returned};
use crate::testing::cases::file::{FieldPath, Row, StoredRow};

/// Attempts at one message, after which an interrupted one is left as it is.
pub const MOST_TRIES: usize = 4;

#[derive(Debug, Default)]
pub struct History {
    pub rows: Vec<StoredRow>,
    /// In order of publication.
    pub messages: Vec<Message>,
    pub attempts: Vec<Attempt>,
    pub entries: Vec<Entry>,
}

/// A message or a request.
#[derive(Debug)]
pub struct Message {
    pub schema: String,
    pub payload: Value,
    /// The attempt and the effect that sent it.
    pub source: Option<(usize, String)>,
}

#[derive(Debug)]
pub struct Attempt {
    pub name: String,
    pub input: String,
    pub message: usize,
    /// The index of its first entry.
    pub started: usize,
    /// The index of its last entry, and how it ended.
    pub ended: Option<(usize, Ending)>,
    pub result: Option<Returned>,
}

#[derive(Debug)]
pub struct Entry {
    pub attempt: usize,
    pub what: Happening,
}

#[derive(Debug, PartialEq)]
pub enum Happening {
    Started,
    Did(Event),
    Blocked,
    Ended(Ending),
}

/// An event, with its attempt and its index among the entries.
#[derive(Clone, Copy)]
pub struct Done<'a> {
    pub at: usize,
    pub attempt: usize,
    pub event: &'a Event,
}

pub struct Commit<'a> {
    /// The entry of its first statement, or of the wait for it.
    pub began: usize,
    pub at: usize,
    pub attempt: usize,
    pub transaction: &'a str,
    pub statements: Vec<Done<'a>>,
}

impl Attempt {
    pub fn ending(&self) -> Option<Ending> {
        self.ended.map(|(_, how)| how)
    }

    pub fn ran(&self) -> bool {
        self.ending() != Some(Ending::Dropped)
    }

    pub fn is_live_at(&self, at: usize) -> bool {
        self.started <= at && self.ended.is_none_or(|(end, _)| at < end)
    }
}

impl History {
    pub fn events(&self) -> impl Iterator<Item = Done<'_>> + Clone {
        self.entries.iter().enumerate().filter_map(|(at, entry)| match &entry.what {
            Happening::Did(event) => Some(Done { at, attempt: entry.attempt, event }),
            _ => None,
        })
    }

    pub fn events_of(&self, attempt: usize) -> impl Iterator<Item = &Event> {
        self.events().filter(move |done| done.attempt == attempt).map(|done| done.event)
    }

    pub fn name(&self, attempt: usize) -> &str {
        &self.attempts[attempt].name
    }

    pub fn payload(&self, attempt: usize) -> &Value {
        &self.messages[self.attempts[attempt].message].payload
    }

    /// Whether two attempts are at one message. A message that is sent again with the same payload is one.
    pub fn same_message(&self, left: usize, right: usize) -> bool {
        let [one, other] = [left, right].map(|attempt| &self.messages[self.attempts[attempt].message]);
        self.attempts[left].input == self.attempts[right].input
            && (&one.schema, &one.payload) == (&other.schema, &other.payload)
    }

    pub fn attempts_at<'a>(&'a self, input: &'a str) -> impl Iterator<Item = usize> + Clone {
        self.attempts.iter().positions(move |attempt| attempt.input == input)
    }

    /// In order of commit.
    pub fn commits(&self) -> Vec<Commit<'_>> {
        let mut open: Vec<Done> = Vec::new();
        let mut commits = Vec::new();
        for done in self.events() {
            if done.event.within().is_some() {
                open.push(done);
            } else if let Some(transaction) = done.event.closes() {
                let own =
                    |one: &mut Done| one.attempt == done.attempt && one.event.within() == Some(transaction);
                let statements: Vec<Done> = open.extract_if(.., own).collect();
                if matches!(done.event, Event::Committed { .. }) {
                    let first = statements.first().map_or(done.at, |statement| statement.at);
                    let before =
                        self.entries[..first].iter().rposition(|entry| entry.attempt == done.attempt);
                    let began =
                        before.filter(|&at| self.entries[at].what == Happening::Blocked).unwrap_or(first);
                    commits.push(Commit {
                        began,
                        at: done.at,
                        attempt: done.attempt,
                        transaction,
                        statements,
                    });
                }
            }
        }
        commits
    }

    /// Whether an attempt worked or waited while another had a transaction open.
    pub fn transactions_overlap(&self) -> bool {
        let mut open = Vec::new();
        self.entries.iter().any(|entry| {
            open.retain(|&attempt| attempt != entry.attempt);
            let overlaps = !open.is_empty() && matches!(entry.what, Happening::Did(_) | Happening::Blocked);
            if matches!(&entry.what, Happening::Did(event) if event.within().is_some()) {
                open.push(entry.attempt);
            }
            overlaps
        })
    }

    /// Whether the store made the attempt wait, or aborted it.
    pub fn was_held_up(&self, attempt: usize) -> bool {
        let mut own = self.entries.iter().filter(|entry| entry.attempt == attempt);
        own.any(|entry| matches!(entry.what, Happening::Blocked | Happening::Did(Event::Aborted { .. })))
    }

    /// One line for each entry.
    pub fn lines(&self) -> Vec<String> {
        let line = |entry: &Entry| {
            let did = match &entry.what {
                Happening::Started => format!("starts with {}", self.payload(entry.attempt)),
                Happening::Did(event) => describe(event),
                Happening::Blocked => "waits".into(),
                Happening::Ended(how) => match &self.attempts[entry.attempt].result {
                    Some(result) => format!("returns {} {}", result.variant, result.payload),
                    None => format!("ends {how:?}").to_lowercase(),
                },
            };
            format!("{} {did}", self.name(entry.attempt))
        };
        self.entries.iter().map(line).collect()
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::Locked { object, .. } => format!("locks {object}"),
        Event::Read { object, rows, .. } => format!("reads {object}: {}", rows_text(rows)),
        Event::Wrote { object, deleted: true, .. } => format!("deletes from {object}"),
        Event::Wrote { object, rows, .. } => format!("writes {object}: {}", rows_text(rows)),
        Event::Committed { transaction } => format!("commits {transaction}"),
        Event::Recovered { transaction } => format!("finds {transaction} already committed"),
        Event::Rejected { transaction } => format!("is rejected in {transaction}"),
        Event::Aborted { transaction, reason, code } => {
            let reason = if *reason == AbortReason::Deadlock { "a deadlock" } else { "a conflict" };
            let code = code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
            format!("is aborted in {transaction} by {reason}{code}")
        }
        Event::Sent { effect, payload } => format!("sends {effect}: {payload}"),
        Event::Called { effect, key: Some(key), .. } => format!("calls {effect} under the key {key}"),
        Event::Called { effect, .. } => format!("calls {effect}"),
        Event::Acknowledged => "acknowledges its message".into(),
    }
}

pub fn row_text(row: &Row) -> String {
    row.iter().map(|(field, value)| format!("{field} = {value}")).join(", ")
}

fn rows_text(rows: &[Row]) -> String {
    if rows.is_empty() { "no rows".into() } else { rows.iter().map(row_text).join("; ") }
}

/// A field of a payload; null if it is absent.
pub fn field<'a>(payload: &'a Value, path: &FieldPath) -> &'a Value {
    path.iter().fold(payload, |value, name| &value[name])
}

pub fn fields<'a>(payload: &'a Value, paths: &[FieldPath]) -> Vec<&'a Value> {
    paths.iter().map(|path| field(payload, path)).collect()
}
