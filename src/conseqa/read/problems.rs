//! Collects errors, and knows which parts of the text they spoil, so that one mistake gives one error.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Display;

use rustc_hash::FxHashSet;

use crate::source::Origin;
use crate::source::render::MOST_SHOWN;
use crate::source::yaml::{Node, Value};
use crate::source::{Diagnostic, nearest};

const MOST_COMPARISONS: usize = 100_000;

#[derive(Default)]
pub struct Problems {
    diagnostics: Vec<Diagnostic>,
    /// Where something is missing from the model.
    damage: BTreeSet<Origin>,
    /// Each alias or merging map, with a part of it whose text lies elsewhere.
    borrowed: BTreeSet<(Origin, Origin)>,
    /// Every word of the parts that could not be read. Any of them may be a declaration.
    doubtful: FxHashSet<String>,
    /// How many names have been tried as suggestions.
    comparisons: Cell<usize>,
}

impl Problems {
    /// An error that leaves a hole in the model.
    pub fn refuse(&mut self, diagnostic: Diagnostic) {
        self.damage.insert(diagnostic.origin.unwrap_or_default());
        self.diagnostics.push(diagnostic);
    }

    pub fn or_refuse<T>(&mut self, result: Result<T, Vec<Diagnostic>>) -> Option<T> {
        result.map_err(|errors| errors.into_iter().for_each(|error| self.refuse(error))).ok()
    }

    /// An error that leaves the model whole.
    pub fn object(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// A rule about the text at `origin`. It is not judged if some of that text is missing from the model.
    pub fn require(&mut self, holds: bool, origin: Origin, message: impl Display) {
        if !holds && self.is_intact(origin) {
            self.object(Diagnostic::new(origin, message));
        }
    }

    /// Notes a hole whose cause is reported where it lies.
    pub fn lose(&mut self, origin: Origin) {
        self.damage.insert(origin);
    }

    /// Notes a hole if `value` is `None`.
    pub fn needed<T>(&mut self, origin: Origin, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.lose(origin);
        }
        value
    }

    /// Learns which parts of a tree are written elsewhere, so that their damage counts where they are used.
    pub fn follow_aliases(&mut self, node: &Node) {
        let mut visit = |child: &Node| {
            if child.origin.file == node.origin.file && child.origin.start < node.origin.start {
                self.borrowed.insert((node.origin, child.origin));
            }
            self.follow_aliases(child);
        };
        node.items().unwrap_or_default().iter().for_each(&mut visit);
        node.entries()
            .unwrap_or_default()
            .iter()
            .flat_map(|entry| [&entry.key, &entry.value])
            .for_each(visit);
    }

    pub fn is_intact(&self, origin: Origin) -> bool {
        if self.is_whole() {
            return true;
        }
        let (mut pending, mut seen) = (vec![origin], FxHashSet::default());
        while let Some(origin) = pending.pop() {
            let (from, to) =
                (Origin { end: 0, ..origin }, Origin { start: origin.end, end: u32::MAX, ..origin });
            if self.damage.range(from..=to).next().is_some() {
                return false;
            }
            let borrowed = self.borrowed.range((from, Origin::default())..(to, Origin::default()));
            pending.extend(borrowed.map(|(_, text)| *text).filter(|text| seen.insert(*text)));
        }
        true
    }

    pub fn is_whole(&self) -> bool {
        self.damage.is_empty()
    }

    pub fn doubt(&mut self, node: &Node) {
        match node.value() {
            Value::Scalar(scalar) => {
                self.doubtful.insert(scalar.text.clone());
            }
            Value::List(items) => items.iter().for_each(|item| self.doubt(item)),
            Value::Map(entries) => {
                entries.iter().flat_map(|entry| [&entry.key, &entry.value]).for_each(|part| self.doubt(part));
            }
        }
    }

    pub fn is_doubtful(&self, name: &str) -> bool {
        self.doubtful.contains(name)
    }

    /// Gives up in a flood of errors, where a search of all names for each would take quadratic time.
    pub fn nearest<'a>(&self, written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let is_affordable = self.diagnostics.len() < MOST_SHOWN && self.comparisons.get() < MOST_COMPARISONS;
        let counted = names.into_iter().inspect(|_| self.comparisons.update(|count| count + 1));
        is_affordable.then(|| nearest(written, counted))?
    }

    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        if let (Some(&hole), true) = (self.damage.first(), self.diagnostics.is_empty()) {
            self.diagnostics.push(Diagnostic::new(hole, UNEXPLAINED));
        }
        self.diagnostics
    }
}

/// The last defence against a model that silently lacks a part.
pub const UNEXPLAINED: &str = "this part could not be read";
