//! How a command ends, and the exit code for it.

use std::process::ExitCode;

use super::console;
use crate::check::CheckError;
use crate::source::files::FileError;

/// The end of a command that did its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Fail,
    /// It would pass, but a limit or an interrupt left something undecided.
    Incomplete,
}

/// Why a command could not do its work.
#[derive(Debug)]
pub enum Failure {
    /// Bad usage, or a file that is invalid or cannot be read or written.
    Usage(String),
    /// The same, and standard error already says so.
    Reported,
    /// A bug in this tool.
    Internal(String),
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<CheckError> for Failure {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Usage(message) => Self::Usage(message),
            CheckError::Internal(message) => Self::Internal(message),
        }
    }
}

impl Failure {
    pub fn report(&self) {
        match self {
            Self::Usage(message) => console::error(message),
            Self::Reported => {}
            Self::Internal(message) => {
                console::error(format!("this is a bug in disproof, not in your model: {message}"));
            }
        }
    }
}

/// Reports a failure, and chooses the exit code.
pub fn code(result: Result<Verdict, Failure>) -> ExitCode {
    let result = result.and_then(|verdict| console::delivered().map(|()| verdict));
    ExitCode::from(match result.inspect_err(Failure::report) {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Err(Failure::Usage(_) | Failure::Reported) => 2,
        Ok(Verdict::Incomplete) => 3,
        Err(Failure::Internal(_)) => 4,
    })
}
