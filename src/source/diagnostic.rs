//! What is wrong with a file, and where.

use std::fmt;

use super::render::render;
use crate::source::{Origin, Sources};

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

/// Why a file could not be read: all of its errors, each with its place.
#[derive(Clone)]
pub struct LoadError {
    sources: Sources,
    diagnostics: Vec<Diagnostic>,
}

impl LoadError {
    pub(crate) fn new(sources: Sources, mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.sort();
        // An anchor's text is read once for each alias.
        diagnostics.dedup_by(|next, kept| (next.origin, &next.message) == (kept.origin, &kept.message));
        Self { sources, diagnostics }
    }

    pub(crate) fn unplaced(diagnostic: Diagnostic) -> Self {
        Self::new(Sources::default(), vec![diagnostic])
    }

    /// Each error with the text of its line.
    #[cfg(test)]
    pub(crate) fn with_lines(&self) -> Vec<(&Diagnostic, &str)> {
        let line = |origin: Origin| {
            let number = self.sources.locate(origin).line as usize;
            self.sources.files[origin.file as usize].text.lines().nth(number - 1)
        };
        self.diagnostics
            .iter()
            .map(|error| (error, error.origin.and_then(line).unwrap_or_default()))
            .collect()
    }

    /// The errors with excerpts of the source, each starting with `error:`. There is no final newline.
    pub fn render(&self, colour: bool) -> String {
        render(&self.sources, &self.diagnostics, colour)
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.render(false))
    }
}

/// The sources would drown the errors, so `unwrap` shows what `Display` does.
impl fmt::Debug for LoadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "LoadError(\n{self}\n)")
    }
}

impl std::error::Error for LoadError {}
