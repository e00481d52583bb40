//! Shows a failed assertion with its values.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use itertools::Itertools;

use super::Machine;
use super::run::Run;
use crate::sketch::python::code::{Part, Piece, Template};
use crate::sketch::python::object::{Datum, Frame, Kind};
use crate::sketch::python::request::{Failure, Pause};
use crate::sketch::value::{Value, fresh};

/// The values of parts of assertions, as text. They are empty unless failures are to be explained, and all are
/// equal, so that they never tell two machines apart.
#[derive(Clone, Debug, Default)]
pub struct Notes(BTreeMap<u32, String>);

impl Notes {
    pub fn forget(&mut self, parts: &Range<u32>) {
        if !self.0.is_empty() {
            self.0.retain(|part, _| !parts.contains(part));
        }
    }
}

impl PartialEq for Notes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Notes {}

impl PartialOrd for Notes {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Notes {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Notes {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Keeps both ends of a long text.
fn shortened(text: String) -> String {
    const END: usize = 200;
    let length = text.chars().count();
    if length <= 3 * END {
        return text;
    }
    text.chars().take(END).chain(" ... ".chars()).chain(text.chars().skip(length - END)).collect()
}

impl Run<'_> {
    pub fn note(&mut self, part: u32) {
        let Some(spell) = self.observer.spell() else { return };
        if !matches!(self.heap.kind(self.top()), Kind::Iterator | Kind::Function | Kind::Class)
            && let Ok(text) = self.heap.free_of_charge(|| self.heap.repr(self.top(), Some(spell)))
        {
            self.machine.notes.0.insert(part, shortened(text));
        }
    }

    pub fn failure(&self, assertion: u32) -> Failure {
        let assertion = &self.program.image.assertions[assertion as usize];
        let mut explanation = Vec::new();
        if self.observer.spell().is_some() {
            self.explain("assert ", &assertion.test, 0, &mut explanation);
            explanation = explanation
                .into_iter()
                .unique_by(|line| line.trim_start().to_owned())
                .chain(self.message().map(|message| format!("message: {message}")))
                .collect();
        }
        Failure { origin: self.origin(), text: assertion.text.clone(), explanation }
    }

    /// Writes one line, and below it where its values come from.
    fn explain(&self, lead: &str, template: &Template, depth: usize, lines: &mut Vec<String>) {
        let (mut shown, indent) = (Vec::new(), "  ".repeat(depth));
        let line = self.filled(template, &mut shown);
        lines.push(format!("{indent}{lead}{line}"));
        for (part, value) in shown {
            let how = if part.how.is_empty() {
                part.source.clone()
            } else {
                self.filled(&part.how, &mut Vec::new())
            };
            if how == *value {
                continue;
            }
            match &part.how[..] {
                // The line of a turn already has its variables.
                [] if lines.iter().any(|line| {
                    ["for ", ", "].iter().any(|before| line.contains(&format!("{before}{how} = {value}")))
                }) => {}
                [] => lines.push(format!("{indent}  where {value} = {how}")),
                _ => self.explain(&format!("where {value} = "), &part.how, depth + 1, lines),
            }
            let decides = if part.source.starts_with("all") { "False" } else { "True" };
            if let Some((variables, element)) = part.last_turn.as_ref().filter(|_| value == decides) {
                let variable = |index: &u32| {
                    Some(format!(
                        "{} = {}",
                        self.program.image.parts[*index as usize].source,
                        self.machine.notes.0.get(index)?
                    ))
                };
                self.explain(
                    &format!("for {}: ", variables.iter().filter_map(variable).join(", ")),
                    element,
                    depth + 2,
                    lines,
                );
            }
        }
    }

    fn filled<'s>(&'s self, template: &Template, shown: &mut Vec<(&'s Part, &'s String)>) -> String {
        let mut text = String::new();
        for piece in template {
            match piece {
                Piece::Text(piece) => text += piece,
                Piece::Part(index) | Piece::Named(index) => {
                    let (part, value) =
                        (&self.program.image.parts[*index as usize], self.machine.notes.0.get(index));
                    shown.extend(value.map(|value| (part, value)));
                    text += value.filter(|_| matches!(piece, Piece::Part(_))).unwrap_or(&part.source);
                }
            }
        }
        text
    }

    /// Runs the code of the message on a copy. A message that would have an effect, or raises, is left out.
    fn message(&self) -> Option<String> {
        let (spell, mut silent) = (self.observer.spell()?, ());
        let frame = Frame { generator: Datum::Unbound, ..self.frame.clone() };
        let mut copy =
            Machine { frames: vec![frame], objects: self.heap.objects.clone(), ..Machine::default() };
        let mut run = Run::new(self.program, &mut copy, &mut silent);
        run.spell = Some(spell);
        match run.finish(Ok(())) {
            Ok(Pause::Returned(Value::Text(text))) if fresh::is_in(&text) => {
                Some(shortened(spell(&Value::Text(text))))
            }
            Ok(Pause::Returned(Value::Text(text))) => Some(shortened(text.to_string())),
            _ => None,
        }
    }
}
