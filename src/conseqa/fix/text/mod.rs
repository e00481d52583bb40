//! Changes what a YAML or JSON file means, and as little of its text as possible.

mod style;

use std::num::NonZeroU32;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use crate::source::yaml::{self, Entry, Node};
use style::{Style, column, dash_of, end, is_flow, line_start, start};

pub struct Text<'t> {
    text: &'t str,
    root: Node,
    value: Value,
    style: Style,
}

impl<'t> Text<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let root = yaml::parse(0, text).ok()?;
        Some(Self { text, style: Style::of(text, &root), value: root.to_json(), root })
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The text of `wanted`. It is read back, so `None` stands for any edit that would mean something else.
    pub fn rewrite(&self, wanted: &Value) -> Option<String> {
        if wanted == self.value() {
            return Some(self.text.to_owned());
        }
        let mut editor =
            Editor { text: self.text, style: self.style, anchors: FxHashMap::default(), splices: Vec::new() };
        editor.reconcile(&self.root, wanted, Slot::Inline);
        let text = editor.finish()?;
        (yaml::parse(0, &text).ok()?.to_json() == *wanted).then_some(text)
    }

    /// The text of a new file in the style of this one.
    pub fn sibling(&self, value: &Value) -> String {
        self.style.block(value, 0) + self.style.newline
    }
}

/// Where a node stands.
#[derive(Clone, Copy)]
enum Slot<'n> {
    /// Under this key of a block map.
    Block(&'n Entry),
    Inline,
}

struct Editor<'t> {
    text: &'t str,
    style: Style,
    /// What each anchor that is left stands for after the edit.
    anchors: FxHashMap<NonZeroU32, Value>,
    splices: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Visits every node in document order, since an edit under an anchor must not reach its aliases.
    fn reconcile(&mut self, node: &Node, wanted: &Value, slot: Slot) {
        let kept = match (node.value(), wanted) {
            _ if node.style == yaml::Style::Alias => {
                node.anchor.and_then(|anchor| self.anchors.get(&anchor)) == Some(wanted)
            }
            (yaml::Value::Scalar(scalar), _) => scalar.to_json() == *wanted,
            (yaml::Value::Map(_), Value::Object(map)) => self.edit_map(node, map),
            (yaml::Value::List(items), Value::Array(list)) => self.edit_list(is_flow(node), items, list),
            _ => false,
        };
        if !kept {
            self.replace(node, wanted, slot);
        } else if let Some(anchor) = node.anchor {
            self.anchors.insert(anchor, wanted.clone());
        }
    }

    fn replace(&mut self, node: &Node, wanted: &Value, slot: Slot) {
        let span = start(node)..end(self.text, node);
        let Slot::Block(Entry { key, .. }) = slot else {
            let gap = if span.is_empty() { " " } else { "" };
            return self.splices.push((span, format!("{gap}{}", self.style.flow(wanted))));
        };
        let key = start(key)..end(self.text, key);
        let value = self.style.after_colon(wanted, column(self.text, key.start), key.len());
        self.splices.push((key.end..span.end, format!(":{value}")));
    }

    /// False if the map has to be written anew.
    fn edit_map(&mut self, node: &Node, wanted: &Map<String, Value>) -> bool {
        if node.entries().unwrap_or_default().iter().any(|entry| !wanted.contains_key(entry.name())) {
            return false;
        }
        let (entries, flow) = (node.written_entries(), is_flow(node));
        let Some(last) = entries.last() else { return wanted.is_empty() };
        for entry in &entries {
            let slot = if flow { Slot::Inline } else { Slot::Block(entry) };
            match wanted.get(entry.name()) {
                Some(value) => self.reconcile(&entry.value, value, slot),
                // What a merge key brings stays as it was; a key of the map's own overrides it.
                None => self.reconcile(&entry.value, &entry.value.to_json(), slot),
            }
        }
        let (last_key, last_end) = (start(&last.key), end(self.text, &last.value));
        for (name, value) in wanted {
            let is_own = entries.iter().any(|entry| entry.name() == name);
            if is_own || node.get(name).is_some_and(|merged| merged.to_json() == *value) {
                continue;
            }
            if flow {
                self.insert(last_end, self.comma(last_key) + &self.style.flow_entry(name, value));
            } else {
                let column = column(self.text, last_key);
                self.add_line(last_end, column, &self.style.block_entry(name, value, column));
            }
        }
        true
    }

    /// False if the list has to be written anew.
    fn edit_list(&mut self, flow: bool, items: &[Node], wanted: &[Value]) -> bool {
        let Some(mut extra) = wanted.len().checked_sub(items.len()) else { return false };
        let Some(last) = items.last() else { return extra == 0 };
        let dashes: Option<Vec<usize>> = items.iter().map(|item| dash_of(self.text, item)).collect();
        let dashes = dashes.filter(|_| !flow);
        if extra > 0 && !flow && dashes.is_none() {
            return false;
        }
        let mut next = 0;
        for (index, value) in wanted.iter().enumerate() {
            let item = items.get(next);
            if let Some(item) = item.filter(|item| extra == 0 || continues(&item.to_json(), &wanted[index..]))
            {
                self.reconcile(item, value, Slot::Inline);
                next += 1;
                continue;
            }
            extra -= 1;
            match (&dashes, item) {
                (Some(dashes), Some(_)) => self.add_item_above(dashes[next], value),
                (Some(dashes), None) => {
                    let column = column(self.text, dashes[0]);
                    self.add_line(end(self.text, last), column, &self.style.block_item(value, column));
                }
                (None, Some(item)) => {
                    self.insert(start(item), self.style.flow(value) + &self.comma(start(item)));
                }
                (None, None) => {
                    self.insert(end(self.text, last), self.comma(start(last)) + &self.style.flow(value));
                }
            }
        }
        true
    }

    /// What separates the members of a flow collection, going by the one that starts here.
    fn comma(&self, member: usize) -> String {
        match &self.text[line_start(self.text, member)..member] {
            indent if indent.trim().is_empty() => format!(",{}{indent}", self.style.newline),
            _ => ", ".into(),
        }
    }

    /// Adds a line below the one that holds `at`, so that a comment at its end stays there.
    fn add_line(&mut self, at: usize, column: usize, line: &str) {
        let end = self.text[at..].find(['\r', '\n']).map_or(self.text.len(), |length| at + length);
        self.insert(end, self.style.new_line(column) + line);
    }

    /// Adds an item above the one with this dash, and above that item's comments.
    fn add_item_above(&mut self, dash: usize, value: &Value) {
        let column = column(self.text, dash);
        let before = &self.text[..line_start(self.text, dash)];
        let comments = before.split_inclusive('\n').rev().take_while(|line| line.trim().starts_with('#'));
        let at = before.len() - comments.map(str::len).sum::<usize>();
        self.insert(
            at,
            format!("{:column$}{}{}", "", self.style.block_item(value, column), self.style.newline),
        );
    }

    fn insert(&mut self, at: usize, text: String) {
        self.splices.push((at..at, text));
    }

    fn finish(mut self) -> Option<String> {
        // The sort is stable, so what a nested map gains comes before what its parent gains.
        self.splices.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (String::new(), 0);
        for (range, new) in &self.splices {
            text += self.text.get(done..range.start)?;
            text += new;
            done = range.end;
        }
        Some(text + &self.text[done..])
    }
}

/// Whether the first of `wanted` is `item`, perhaps changed, and not something new before it.
fn continues(item: &Value, wanted: &[Value]) -> bool {
    let same_keys = match (item, &wanted[0]) {
        (Value::Object(old), Value::Object(new)) => old.keys().eq(new.keys()),
        _ => false,
    };
    wanted[0] == *item || (same_keys && !wanted.contains(item))
}

#[cfg(test)]
mod tests;
