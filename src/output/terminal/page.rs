//! Text in columns that wraps to the terminal.

use anstyle::Style;
use textwrap::core::display_width;

use crate::output::style::{paint, plain};

/// Wrapping into less room than this reads worse than running over the edge.
const NARROWEST: usize = 30;

pub struct Page {
    text: String,
    /// `None` never wraps, so that logs can be searched by line.
    width: Option<usize>,
}

impl Page {
    pub fn new(width: Option<usize>) -> Self {
        Self { text: String::new(), width }
    }

    /// A line that is already safe and styled, and is never wrapped.
    pub fn line(&mut self, styled: impl AsRef<str>) {
        self.text.push_str(styled.as_ref().trim_end());
        self.text.push('\n');
    }

    /// One empty line, unless there is one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Users' `text` after a safe and styled `lead`, wrapped so that it stays in its column.
    pub fn hang(&mut self, lead: &str, style: Style, text: &str) {
        let indent = display_width(lead);
        let room = self.width.map_or(usize::MAX, |width| width.saturating_sub(indent).max(NARROWEST));
        let options = textwrap::Options::new(room)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut lead = lead.to_owned();
        for line in textwrap::wrap(&plain(text), options) {
            self.line(lead + &paint(style, line));
            lead = " ".repeat(indent);
        }
    }

    pub fn fits(&self, styled: &str) -> bool {
        self.width.is_none_or(|width| display_width(styled) <= width)
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// The room that the widest of these texts takes.
pub fn widest<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> usize {
    texts.into_iter().map(|text| display_width(&plain(text.as_ref()))).max().unwrap_or(0)
}

/// Users' text in a style, padded to a width.
pub fn cell(style: Style, text: &str, width: usize) -> String {
    paint(style, text) + &" ".repeat(width.saturating_sub(widest([text])))
}
