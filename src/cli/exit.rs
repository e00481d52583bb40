//! How a command ends, and the exit code for it.

use std::process::ExitCode;

use super::console;
use crate::check::CheckError;
use crate::output::terminal;
use crate::source::LoadError;
use crate::source::files::FileError;

/// The end of a command that did its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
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
    /// A limit or an interrupt came before there was any result.
    Stopped(String),
    /// A bug in this tool.
    Internal(String),
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Usage(error.to_string())
    }
}

/// Prints the errors, since they have colour and excerpts of their own.
impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        console::load_error(&error);
        Self::Reported
    }
}

impl From<CheckError> for Failure {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Usage(message) => Self::Usage(message),
            CheckError::Runtime { message, trace } => {
                Self::Usage(format!("{message}\nThese steps lead there:\n{}", terminal::plain_steps(&trace)))
            }
            CheckError::Internal(message) => Self::Internal(message),
        }
    }
}

impl Failure {
    pub fn report(&self) {
        match self {
            Self::Usage(message) | Self::Stopped(message) => console::error(message),
            Self::Reported => {}
            Self::Internal(message) => {
                console::error(format!("this is a bug in disproof, not in your model: {message}"));
            }
        }
    }
}

/// Reports a failure, and chooses the exit code.
pub fn code(result: Result<Exit, Failure>) -> ExitCode {
    let result = result.and_then(|verdict| console::delivered().map(|()| verdict).map_err(Failure::Usage));
    ExitCode::from(match result.inspect_err(Failure::report) {
        Ok(Exit::Pass) => 0,
        Ok(Exit::Fail) => 1,
        Err(Failure::Usage(_) | Failure::Reported) => 2,
        Ok(Exit::Incomplete) | Err(Failure::Stopped(_)) => 3,
        Err(Failure::Internal(_)) => 4,
    })
}
