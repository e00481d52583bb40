//! A YAML document as a tree in which each node knows its bytes and how it was written.
//!
//! Aliases and merge keys are already expanded. The nodes below an alias keep their anchor's origins.

mod parse;
mod quirks;
mod scalar;

use std::num::NonZeroU32;
use std::rc::Rc;

pub use parse::{Budget, MOST_BYTES, too_large};
pub use scalar::Scalar;

use super::Diagnostic;
use crate::source::Origin;

/// Parses the one document of a file. `file` goes into each origin. A byte order mark is skipped.
pub fn parse(file: u32, text: &str) -> Result<Node, Vec<Diagnostic>> {
    Budget::default().parse(file, text)
}

#[derive(Clone, Debug)]
pub struct Node {
    /// From its anchor or tag, if any, to its last character. For an alias, the `*name`.
    pub origin: Origin,
    pub style: Style,
    /// A number that an anchored node shares with its aliases.
    pub anchor: Option<NonZeroU32>,
    value: Rc<Value>,
    /// The `<<` entry of a map, as it was written.
    merge: Option<Rc<Entry>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A scalar with no quotes.
    Plain,
    Quoted,
    /// An indented map or list, or a `|` or `>` scalar.
    Block,
    /// A map in `{}` or a list in `[]`.
    Flow,
    Alias,
}

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Node>),
    /// In file order, with merged entries last. Keys are distinct strings.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Node,
    pub value: Node,
}

impl Entry {
    /// An entry that no text holds.
    pub fn new(key: &str, origin: Origin, value: Node) -> Self {
        Self { key: Node::new(Value::Scalar(Scalar::string(key)), origin), value }
    }

    pub fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }
}

impl Node {
    /// A node that no text holds.
    pub fn new(value: Value, origin: Origin) -> Self {
        let style = if matches!(value, Value::Scalar(_)) { Style::Plain } else { Style::Block };
        Self { origin, style, value: Rc::new(value), anchor: None, merge: None }
    }

    /// What `text` means without quotes.
    pub fn plain(text: &str, origin: Origin) -> Self {
        Self::new(Value::Scalar(Scalar::plain(text)), origin)
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Changes this node alone, never its anchor or its aliases.
    pub fn value_mut(&mut self) -> &mut Value {
        Rc::make_mut(&mut self.value)
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        match self.value() {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_null)
    }

    /// Any scalar but null, as text.
    pub fn text(&self) -> Option<&str> {
        self.scalar().filter(|scalar| !scalar.is_null()).map(|scalar| scalar.text.as_str())
    }

    pub fn items(&self) -> Option<&[Node]> {
        match self.value() {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        match self.value() {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The `<<` entry of a map.
    pub fn merge(&self) -> Option<&Entry> {
        self.merge.as_deref()
    }

    /// The entries that stand in the map's own text, in file order: `<<`, and not what it brings.
    pub fn written_entries(&self) -> Vec<&Entry> {
        let within =
            |entry: &Entry, outer: Origin| (outer.start..outer.end).contains(&entry.key.origin.start);
        let is_own = |entry: &&Entry| {
            self.merge().is_none_or(|merge| within(entry, self.origin) && !within(entry, merge.value.origin))
        };
        let mut written: Vec<_> = self.entries().unwrap_or_default().iter().filter(is_own).collect();
        written.extend(self.merge());
        written.sort_by_key(|entry| entry.key.origin);
        written
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self.value() {
            Value::Scalar(scalar) => scalar.to_json(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|entry| (entry.name(), entry.value.to_json())).collect()
            }
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries()?.iter().find(|entry| entry.name() == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Map(entries) = self.value_mut() else { return None };
        let at = entries.iter().position(|entry| entry.name() == key)?;
        Some(entries.remove(at).value)
    }
}
