//! What a baseline needs and a report has no keys for, as sentences of its evidence.

use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::finding::run::Run;
use crate::finding::trace::Bounds;
use crate::finding::{Finding, Outcome};
use crate::gate::baseline::Culprit;

const OUTCOME: &str = "Outcome: ";
const BOUNDS: &str = ", at ";
/// By whether they are conditional.
const CULPRITS: [(bool, &str); 2] = [(false, " Culprits: "), (true, " Conditional culprits: ")];

#[derive(Debug, PartialEq)]
pub struct Recap {
    pub outcome: Outcome,
    pub bounds: Bounds,
    pub culprits: Vec<Culprit>,
}

impl Recap {
    pub fn of(run: &Run, finding: &Finding) -> Self {
        let culprits = finding.traces.iter().map(Culprit::from).collect();
        Self { outcome: finding.outcome, bounds: run.found_within(finding), culprits }
    }

    /// The recap that stands somewhere in a message.
    pub fn find(message: &str) -> Option<Self> {
        message.match_indices(OUTCOME).find_map(|(at, _)| Self::parse(&message[at + OUTCOME.len()..]))
    }

    fn parse(text: &str) -> Option<Self> {
        let (outcome, rest) = text.split_once(BOUNDS)?;
        let (flags, mut rest) = rest.split_once('.')?;
        let mut bounds = json!(Bounds { keys: 0, ..Bounds::default() });
        for (flag, number) in flags.split(' ').tuples() {
            bounds[flag.strip_prefix("--")?] = number.parse::<u32>().ok()?.into();
        }
        let mut bounds = Bounds::deserialize(bounds).ok()?;
        if bounds.keys == 0 {
            bounds.keys = bounds.requests.max(Bounds::default().keys);
        }
        let mut culprits = Vec::new();
        for (is_conditional, heading) in CULPRITS {
            let Some(list) = rest.strip_prefix(heading) else { continue };
            let mut values = serde_json::Deserializer::from_str(list).into_iter::<Vec<String>>();
            culprits.extend(values.next()?.ok()?.into_iter().map(|name| Culprit { name, is_conditional }));
            rest = list[values.byte_offset()..].strip_prefix('.')?;
        }
        Some(Self { outcome: Outcome::deserialize(Value::from(outcome)).ok()?, bounds, culprits })
    }
}

impl fmt::Display for Recap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{OUTCOME}{}{BOUNDS}{}.", self.outcome.word(), self.bounds.flags())?;
        for (is_conditional, heading) in CULPRITS {
            let alike = self.culprits.iter().filter(|culprit| culprit.is_conditional == is_conditional);
            let names = alike.map(|culprit| &culprit.name).collect_vec();
            if !names.is_empty() {
                write!(out, "{heading}{}.", json!(names))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recap_reads_back_from_the_middle_of_a_message() {
        let culprits = [("a.b", false), ("x == \"]. Culprits: \"", false), ("c", true)];
        let culprits = culprits.map(|(name, is_conditional)| Culprit { name: name.into(), is_conditional });
        for keys in [3, 7] {
            let bounds = Bounds { requests: 3, crashes: 0, keys, ..Bounds::default() };
            let recap = Recap { outcome: Outcome::Disproven, bounds, culprits: culprits.to_vec() };
            assert_eq!(Recap::find(&format!("Outcome: odd. {recap} Trace: (1) starts.")), Some(recap));
        }
    }
}
