//! Decides a model's obligations and hazards: proofs first, then searches from the smallest scope up.

mod options;

pub use options::{Method, Options, Shard};

use crate::finding::{Finding, Findings};
use crate::model::Model;
use crate::trace::Trace;

/// Why a check gave no findings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The options or the model ask for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// A bug in this tool, such as a proof and a trace for one obligation.
    #[error("{0}")]
    Internal(String),
}

/// News from a running check.
pub enum Progress<'a> {
    /// Sent a few times a second.
    Searching { decided: usize, total: usize, states: u64, id: &'a str },
    /// A disproof, as soon as it is final.
    Found(&'a Finding),
}

/// What a saved trace does on a model as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Replay {
    /// It still violates its property. This is the trace as it ran, with today's locations.
    Violates(Box<Trace>),
    /// The step with this index can no longer happen.
    Blocked { step: usize, reason: String },
    /// Every step still happens, but the property holds.
    Harmless,
}

pub fn check(model: &Model, options: &Options) -> Result<Findings, CheckError> {
    check_observed(model, options, &|_| {})
}

pub fn check_observed(
    _model: &Model,
    _options: &Options,
    _observer: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Findings, CheckError> {
    Err(CheckError::Internal("the search is not built yet".into()))
}

/// It is a usage error if the trace's obligation is no longer in the model.
pub fn replay(_model: &Model, _trace: &Trace) -> Result<Replay, CheckError> {
    Err(CheckError::Internal("replay is not built yet".into()))
}
