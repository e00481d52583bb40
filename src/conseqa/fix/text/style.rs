//! Writes new values in the style of the file that they go into.

use itertools::Itertools;
use serde_json::Value;

use crate::source::yaml::{self, Node, Scalar};

/// In block context, a longer value is spread over lines.
const WIDTH: usize = 110;

#[derive(Clone, Copy)]
pub struct Style {
    pub newline: &'static str,
    pub json: bool,
    /// The file writes some maps on one line.
    flow_maps: bool,
    /// How far a block map is indented under its key.
    indent: usize,
    /// How far the dashes of a block list are indented under its key.
    dash_indent: usize,
}

impl Default for Style {
    fn default() -> Self {
        Self { newline: "\n", json: false, flow_maps: false, indent: 2, dash_indent: 0 }
    }
}

pub fn line_start(text: &str, at: usize) -> usize {
    let after_mark = text.len() - text.trim_start_matches('\u{feff}').len();
    text[..at].rfind('\n').map_or(after_mark.min(at), |newline| newline + 1)
}

pub fn column(text: &str, at: usize) -> usize {
    text[line_start(text, at)..at].chars().count()
}

pub fn start(node: &Node) -> usize {
    node.origin.start as usize
}

/// After its last character. The origin of a `|` or `>` scalar runs on over blank lines.
pub fn end(text: &str, node: &Node) -> usize {
    start(node) + text[start(node)..node.origin.end as usize].trim_end().len()
}

pub fn is_flow(node: &Node) -> bool {
    node.style == yaml::Style::Flow
}

/// The dash of a block list's item, if it opens the item's line.
pub fn dash_of(text: &str, item: &Node) -> Option<usize> {
    let dash = text[..start(item)].trim_end().strip_suffix('-')?.len();
    text[line_start(text, dash)..dash].trim().is_empty().then_some(dash)
}

impl Style {
    pub fn of(text: &str, root: &Node) -> Self {
        let quoted = |start: usize| text[start..].starts_with('"');
        let mut style = Self {
            newline: if text.contains("\r\n") { "\r\n" } else { "\n" },
            json: is_flow(root) && root.written_entries().iter().all(|entry| quoted(start(&entry.key))),
            ..Self::default()
        };
        style.learn(text, root);
        style
    }

    fn learn(&mut self, text: &str, node: &Node) {
        if node.style == yaml::Style::Alias {
            return;
        }
        node.items().unwrap_or_default().iter().for_each(|item| self.learn(text, item));
        let entries = node.written_entries();
        if is_flow(node) {
            self.flow_maps |= !entries.is_empty();
            return;
        }
        for entry in entries {
            let under = |at| column(text, at).saturating_sub(column(text, start(&entry.key)));
            if entry.value.style == yaml::Style::Block {
                if let Some(first) = entry.value.written_entries().first() {
                    self.indent = under(start(&first.key)).max(1);
                } else if let Some([first, ..]) = entry.value.items() {
                    self.dash_indent = dash_of(text, first).map_or(0, under);
                }
            }
            self.learn(text, &entry.value);
        }
    }

    pub fn new_line(&self, column: usize) -> String {
        format!("{}{:column$}", self.newline, "")
    }

    /// A value on one line.
    pub fn flow(&self, value: &Value) -> String {
        match value {
            Value::Object(map) => {
                format!("{{{}}}", map.iter().map(|(name, value)| self.flow_entry(name, value)).join(", "))
            }
            Value::Array(items) => format!("[{}]", items.iter().map(|item| self.flow(item)).join(", ")),
            Value::String(text) if !self.json && is_plain(text) && !text.contains(':') => text.clone(),
            _ => value.to_string(),
        }
    }

    pub fn flow_entry(&self, name: &str, value: &Value) -> String {
        format!("{}: {}", self.flow(&name.into()), self.flow(value))
    }

    /// A value in block context, if it belongs on the line where it starts.
    pub fn one_line(&self, value: &Value, column: usize) -> Option<String> {
        let flow = self.flow(value);
        match value {
            Value::String(text) if is_plain(text) => Some(text.clone()),
            Value::Object(_) | Value::Array(_) if flow.len() > 2 => {
                (self.flow_maps && column + flow.len() <= WIDTH).then_some(flow)
            }
            _ => Some(flow),
        }
    }

    /// What follows the colon of a key that starts in `column` and is `width` wide.
    pub fn after_colon(&self, value: &Value, column: usize, width: usize) -> String {
        if let Some(line) = self.one_line(value, column + width + 2) {
            return format!(" {line}");
        }
        let column = column + if value.is_array() { self.dash_indent } else { self.indent };
        self.new_line(column) + &self.block(value, column)
    }

    pub fn block_entry(&self, name: &str, value: &Value, column: usize) -> String {
        let key = self.flow(&name.into());
        format!("{key}:{}", self.after_colon(value, column, key.len()))
    }

    pub fn block_item(&self, value: &Value, column: usize) -> String {
        format!("- {}", self.one_line(value, column + 2).unwrap_or_else(|| self.block(value, column + 2)))
    }

    /// A collection over several lines, of which the first is already indented to `column`.
    pub fn block(&self, value: &Value, column: usize) -> String {
        let between = self.new_line(column);
        match value {
            Value::Object(map) => {
                map.iter().map(|(name, value)| self.block_entry(name, value, column)).join(&between)
            }
            Value::Array(items) => items.iter().map(|item| self.block_item(item, column)).join(&between),
            _ => self.flow(value),
        }
    }
}

/// Whether the text, unquoted, is read back as the same string.
fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./:".contains(c))
        && !text.ends_with(':')
        && Scalar::plain(text).to_json().is_string()
}
