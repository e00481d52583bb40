//! What is wrong with a file, and where.

use std::fmt;

use crate::source::Origin;

/// One error in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// `None` if there is no text to point at; the message then names the file.
    pub origin: Option<Origin>,
    pub message: String,
    pub help: Option<String>,
    /// A second place that takes part, and what it is.
    pub related: Option<(Origin, &'static str)>,
}

impl Diagnostic {
    pub fn new(origin: Origin, message: impl fmt::Display) -> Self {
        Self { origin: Some(origin), ..Self::unplaced(message) }
    }

    pub fn unplaced(message: impl fmt::Display) -> Self {
        Self { origin: None, message: message.to_string(), help: None, related: None }
    }

    pub fn help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    pub fn suggest(self, nearest: Option<&str>) -> Self {
        match nearest {
            Some(name) => self.help(format_args!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn related(self, origin: Origin, label: &'static str) -> Self {
        Self { related: Some((origin, label)), ..self }
    }
}

/// The candidate that `written` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    if written.len() > LONGEST {
        return None;
    }
    let written = written.to_lowercase();
    let reach = (written.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= 4 * reach)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min()
        .map(|(_, candidate)| candidate)
}
