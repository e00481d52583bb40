//! The words for what happens in a step.

use itertools::Itertools;

use super::names::cache_verb;
use crate::sketch::compile::Sketch;
use crate::sketch::db::{Level, PlanId, Reply, SqlError};
use crate::sketch::python::{CacheOperation, Exception, FunctionId, Role};
use crate::sketch::spelling::{Speller, duration};
use crate::sketch::value::Value;
use crate::sketch::world::{Fate, Work, class_of};

const MOST_LINES: usize = 8;

#[derive(Clone, Copy)]
pub struct Phrases<'a> {
    pub sketch: &'a Sketch,
    pub speller: Speller,
}

/// A long list ends in a count of the rest.
pub fn capped(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MOST_LINES + 1 {
        let rest = lines.split_off(MOST_LINES).len();
        lines.push(format!("and {rest} more"));
    }
    lines
}

pub fn begin(level: Level) -> &'static str {
    match level {
        Level::ReadCommitted => "begin; ",
        Level::RepeatableRead => "begin isolation level repeatable read; ",
        Level::Serializable => "begin isolation level serializable; ",
    }
}

impl Phrases<'_> {
    pub fn work(self, work: &Work) -> String {
        self.speller.call(self.sketch, work.function, &work.arguments)
    }

    pub fn arguments(self, work: &Work) -> String {
        let named = self.speller.named(&self.sketch.function(work.function).parameters, &work.arguments);
        if named.is_empty() { named } else { format!(" with {named}") }
    }

    pub fn statement(self, plan: PlanId, arguments: &[Value]) -> String {
        self.sketch.schema.statement(plan).filled(&|index| self.speller.sql(&arguments[index]))
    }

    /// What came back. A count is left out where the changed rows say it.
    pub fn reply(self, plan: PlanId, reply: &Reply, has_changes: bool) -> Vec<String> {
        match (reply, &self.sketch.schema.statement(plan).columns) {
            (Reply::Waits, _) => Vec::new(),
            (Reply::Failed(error), _) => vec![format!("→ {}", self.error(error))],
            (Reply::Done { rows, .. }, Some(_)) if rows.is_empty() => vec!["→ no rows".into()],
            (Reply::Done { rows, .. }, Some(columns)) => {
                let value = |(name, value): (&std::sync::Arc<str>, &Value)| match &**name {
                    "?column?" => self.speller.python(value),
                    name => format!("{name}={}", self.speller.python(value)),
                };
                capped(
                    rows.iter()
                        .map(|row| format!("→ {}", columns.iter().zip(row).map(value).join(", ")))
                        .collect(),
                )
            }
            (Reply::Done { .. }, None) if has_changes => Vec::new(),
            (Reply::Done { count: 0, .. }, None) => vec!["→ no row changed".into()],
            (Reply::Done { count, .. }, None) => vec![format!("→ {count} written, as before")],
        }
    }

    pub fn error(self, error: &SqlError) -> String {
        let message = self.speller.symbol(&Value::text(&error.message));
        format!("{}: {message}", self.sketch.program.class_name(class_of(error)))
    }

    pub fn sent(self, work: &Work, wait: i64) -> String {
        let due = if wait > 0 { format!(", due in {}", duration(wait)) } else { String::new() };
        format!("sends {}{due}", self.work(work))
    }

    pub fn result(self, result: &Result<Value, Exception>) -> String {
        match result {
            Ok(value) => self.speller.python(value),
            Err(exception) => self.speller.exception(self.sketch, exception),
        }
    }

    pub fn cache(self, operation: &CacheOperation) -> String {
        let python = |value: &Value| self.speller.python(value);
        let arguments = match operation {
            CacheOperation::Get { key }
            | CacheOperation::Incr { key, by: 1 }
            | CacheOperation::Delete { key, only_if: None } => python(key),
            CacheOperation::Incr { key, by } => format!("{}, by={by}", python(key)),
            CacheOperation::Delete { key, only_if: Some(value) } => {
                format!("{}, only_if={}", python(key), python(value))
            }
            CacheOperation::Set { key, value, ttl, nx } => {
                let options = ttl
                    .map(|ttl| format!("ttl={}", duration(ttl)))
                    .into_iter()
                    .chain(nx.then(|| "nx=True".into()));
                [python(key), python(value)].into_iter().chain(options).join(", ")
            }
        };
        format!("cache.{}({arguments})", cache_verb(operation))
    }

    /// What follows from the end of an attempt that did not complete.
    pub fn fate(self, handler: FunctionId, fate: Fate) -> Option<String> {
        let is_job = matches!(self.sketch.function(handler).role, Role::Job { .. });
        Some(match fate {
            Fate::Settled | Fate::Answered => return None,
            Fate::Retried { backoff, .. } => {
                let later = if backoff > 0 { format!(" in {}", duration(backoff)) } else { String::new() };
                format!(
                    "{}{later}",
                    if is_job { "the job will be delivered again" } else { "the client will retry" }
                )
            }
            Fate::ClientGivesUp => "the client gives up".into(),
            Fate::OutOfAttempts { .. } => "that was its last attempt".into(),
            Fate::Lost => "the job is lost".into(),
        })
    }
}
