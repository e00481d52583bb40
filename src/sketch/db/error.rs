//! Why a statement stops before its end.

use super::transaction::Request;
use crate::sketch::halt::Halt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SqlError {
    /// Such as `23505`.
    pub sqlstate: &'static str,
    /// As PostgreSQL words it.
    pub message: String,
}

pub(super) const UNIQUE_VIOLATION: &str = "23505";
pub(super) const FOREIGN_KEY_VIOLATION: &str = "23503";
pub(super) const SERIALIZATION_FAILURE: &str = "40001";

impl SqlError {
    pub(super) fn new(sqlstate: &'static str, message: impl Into<String>) -> Self {
        Self { sqlstate, message: message.into() }
    }
}

#[derive(Debug)]
pub(super) enum Stop {
    Error(SqlError),
    Halt(Halt),
    Wait(Box<Request>),
}

pub(super) type Outcome<T> = Result<T, Stop>;

pub(super) fn raise<T>(sqlstate: &'static str, message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Error(SqlError::new(sqlstate, message)))
}

pub(super) fn unsupported<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Halt(Halt::Unsupported(message.into())))
}

pub(super) fn past_limit<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Halt(Halt::Limit(message.into())))
}
