//! What a language gives the explorer: executions that a person makes, one step at a time.

use super::CheckError;
use crate::finding::trace::{Step, Trace};
use crate::finding::{ClaimId, Cutoff};
use crate::search::Settings;

/// One move of an execution, in letters, digits and `_`. Only its language reads it.
pub type Token = String;

/// The most ways on that are listed.
pub const MOST_WAYS: usize = 400;

/// The executions of a model within some bounds, with some claims watched. None rests on a reduction.
///
/// A path is the moves of an execution from its start. It is a usage error if they cannot happen.
pub trait Walks {
    /// An execution ends at its first violation, so any later moves are left out.
    fn tell(&self, path: &[Token]) -> Result<Told, CheckError>;

    /// The steps that can follow, or `MOST_WAYS + 1` of them.
    fn ways(&self, path: &[Token]) -> Result<Vec<Way>, CheckError>;

    /// The path of a trace, as far as its steps can still happen.
    fn retrace(&self, trace: &Trace) -> Vec<Token>;

    /// Looks for a violation that starts with this path, which has at least one move.
    fn search(&self, path: &[Token], settings: &Settings) -> Result<Sought, CheckError>;
}

pub struct Told {
    /// It has a conclusion only if it violates.
    pub trace: Trace,
    pub violates: Option<ClaimId>,
    /// Where a person can stand, in order: after how many moves, and how many of the trace's steps.
    pub stops: Vec<(usize, usize)>,
    /// Why it cannot go on, if that is no violation.
    pub halt: Option<String>,
}

pub struct Way {
    pub moves: Vec<Token>,
    pub steps: Vec<Step>,
    pub violates: Option<ClaimId>,
    /// It needs an unspecified fact to go the bad way.
    pub assumes: bool,
}

pub enum Sought {
    /// The whole path.
    Found(Vec<Token>),
    Nothing,
    Cut(Cutoff),
}

/// For a path that is no execution.
pub fn no_such_move(index: usize) -> CheckError {
    CheckError::Usage(format!("This link leads nowhere: its move {} cannot happen.", index + 1))
}
