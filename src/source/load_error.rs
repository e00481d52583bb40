//! All the errors of a model, with the text that they point at.

use std::fmt;

use super::render::render;
use super::{Diagnostic, Sources};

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

    /// The files that were read before it failed.
    pub(crate) fn sources(&self) -> &Sources {
        &self.sources
    }

    /// Each error with the text of its line.
    #[cfg(test)]
    pub(crate) fn with_lines(&self) -> Vec<(&Diagnostic, &str)> {
        let line = |origin: super::Origin| {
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
