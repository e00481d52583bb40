//! SQL text that knows where it was written.

use crate::source::Origin;

/// The value of a Python string, or the text of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snippet {
    pub text: String,
    /// From each offset in `text` on, bytes follow the source from this place. Escapes and joined strings start
    /// a new run. Sorted, and the first is at 0.
    pub runs: Vec<(u32, Origin)>,
}

impl Snippet {
    /// Text that stands in `file` as it is, from `start` on.
    pub fn verbatim(text: &str, file: u32, start: u32) -> Self {
        Self {
            text: text.to_owned(),
            runs: vec![(0, Origin { file, start, end: start + text.len() as u32 })],
        }
    }

    /// Where the bytes `start..end` of the text were written.
    pub fn origin(&self, start: u32, end: u32) -> Origin {
        let (offset, run) = self.runs[self.runs.partition_point(|(offset, _)| *offset <= start).max(1) - 1];
        let place = |at: u32| (run.start + at.saturating_sub(offset)).min(run.end);
        Origin { file: run.file, start: place(start), end: place(end) }
    }
}
