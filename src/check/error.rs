//! Why a check gave no findings.

use crate::finding::trace::Trace;

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    /// The options or the model ask for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// A mistake in the model that shows only when it runs, with the steps that led there.
    #[error("{message}")]
    #[allow(dead_code, reason = "no Conseqa model can fail as it runs")]
    Runtime { message: String, trace: Box<Trace> },
    /// A bug in this tool, such as a proof and a trace for one obligation.
    #[error("{0}")]
    Internal(String),
}
