//! An earlier run to compare with, matched to today's requirements.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::finding::outline::Shapes;
use crate::finding::run::{Run, Setup};
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Finding, Outcome};

#[derive(Clone, Debug, Default)]
pub struct EarlierRun {
    pub entries: Vec<Earlier>,
    /// `None` if its file does not say.
    pub bounds: Option<Bounds>,
    pub shapes: Shapes,
}

/// What a baseline says of one obligation or hazard.
#[derive(Clone, Debug, PartialEq)]
pub struct Earlier {
    pub id: ClaimId,
    pub key: Option<String>,
    /// `None` is a report's `unknown`, which stands for any outcome between `proven` and `disproven`.
    pub outcome: Option<Outcome>,
    /// Empty if it had no trace, or if its file does not say.
    pub culprits: Vec<Culprit>,
    /// A search within less than this may miss what was found.
    pub found_within: Bounds,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Culprit {
    pub name: String,
    /// Its trace rests on unspecified facts.
    pub is_conditional: bool,
}

impl From<&Trace> for Culprit {
    fn from(trace: &Trace) -> Self {
        Self { name: trace.culprit.clone(), is_conditional: !trace.assumed.is_empty() }
    }
}

impl From<&Run> for EarlierRun {
    fn from(run: &Run) -> Self {
        let entry = |finding: &Finding| Earlier {
            id: finding.id.clone(),
            key: finding.key.clone(),
            outcome: Some(finding.outcome),
            culprits: finding.traces.iter().map(Culprit::from).collect(),
            found_within: run.found_within(finding),
        };
        let entries = run.findings.results.iter().map(entry).collect();
        Self { entries, bounds: Some(run.findings.bounds), shapes: run.setup.shapes.clone() }
    }
}

impl Earlier {
    pub fn word(&self) -> &'static str {
        self.outcome.map_or("unknown", Outcome::word)
    }

    pub fn is_better_than(&self, now: Outcome) -> bool {
        // A search that did not finish never showed that there is nothing to find.
        self.outcome.unwrap_or(Outcome::Conditional) < now
            || (self.outcome, now) == (Some(Outcome::Incomplete), Outcome::Vacuous)
    }

    /// One that names no culprit knows a trace only while it `is_alone`.
    pub fn knows(&self, trace: &Trace, is_alone: bool) -> bool {
        let now = Culprit::from(trace);
        let is_as_bad = |old: &Culprit| old.name == now.name && old.is_conditional <= now.is_conditional;
        if self.culprits.is_empty() { is_alone } else { self.culprits.iter().any(is_as_bad) }
    }

    /// A search that was cut off, that reached nothing or that was smaller shows no fix.
    pub fn is_fixed_by(&self, now: &Finding, bounds: Bounds) -> bool {
        match now.outcome {
            Outcome::Proven => self.outcome != Some(Outcome::Proven),
            Outcome::Clean => {
                self.outcome >= Some(Outcome::Conditional)
                    && now.finished.unwrap_or(bounds).covers(self.found_within)
            }
            _ => false,
        }
    }

    fn rename(&mut self, old: &str, new: &str) {
        let renamed = format!("{}.", self.id).replacen(&format!(".{old}."), &format!(".{new}."), 1);
        self.id = renamed[..renamed.len() - 1].into();
        self.culprits.iter_mut().filter(|it| it.name == old).for_each(|it| it.name = new.to_owned());
    }
}

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// Each with the id that it had.
    by_todays_id: HashMap<ClaimId, Earlier>,
    /// Obligations that the model no longer has.
    pub vanished: Vec<Earlier>,
    pub bounds: Option<Bounds>,
}

impl Baseline {
    /// An entry follows a renaming. With a key it also follows its requirement to a new index.
    pub fn align(earlier: EarlierRun, now: &Setup) -> Self {
        let renamings = renamings(&earlier.shapes, &now.shapes);
        let renamed = earlier.entries.into_iter().map(|mut entry| {
            let then = entry.id.clone();
            renamings.iter().for_each(|(old, new)| entry.rename(old, new));
            (std::mem::replace(&mut entry.id, then), entry)
        });
        let keys: HashMap<_, _> = now.requirements.iter().map(|now| (&now.id, &now.key)).collect();
        let (in_place, displaced): (Vec<_>, Vec<_>) = renamed.partition(|(id, entry)| {
            let same_key = |key: &&String| entry.key.as_ref().is_none_or(|old| old == *key);
            id.is_hazard() || keys.get(id).is_some_and(same_key)
        });
        let mut by_todays_id: HashMap<_, _> = in_place.into_iter().collect();
        let by_key = now.requirements.iter().into_group_map_by(|now| (now.id.family(), now.key.as_str()));
        let mut vanished = Vec::new();
        for (id, entry) in displaced {
            let alike = entry.key.as_deref().and_then(|key| by_key.get(&(id.family(), key)));
            let mut free = alike.into_iter().flatten().filter(|now| !by_todays_id.contains_key(&now.id));
            match free.next().map(|now| now.id.clone()) {
                Some(id) => drop(by_todays_id.insert(id, entry)),
                None => vanished.push(entry),
            }
        }
        Self { by_todays_id, vanished, bounds: earlier.bounds }
    }

    pub fn of(&self, id: &str) -> Option<&Earlier> {
        self.by_todays_id.get(id)
    }

    /// Hazards that had a trace and are not among today's, in order of id.
    pub fn hazards_gone(&self, today: &HashSet<&ClaimId>) -> Vec<&Earlier> {
        let gone = self.by_todays_id.iter().filter(|(id, _)| id.is_hazard() && !today.contains(id));
        let found = gone.map(|(_, entry)| entry).filter(|entry| entry.outcome >= Some(Outcome::Conditional));
        found.sorted_by_key(|entry| &entry.id).collect()
    }
}

/// Each name that is gone, with the one new name that has its shape.
fn renamings<'a>(then: &'a Shapes, now: &'a Shapes) -> Vec<(&'a str, &'a str)> {
    let only_in = |one: &'a Shapes, other: &Shapes| {
        let own = one.iter().filter(|(name, _)| !other.contains_key(*name));
        own.map(|(name, shape)| (shape, name.as_str())).into_group_map()
    };
    let new = only_in(now, then);
    let pairs =
        only_in(then, now).into_iter().filter_map(|(shape, old)| match (&old[..], &new.get(shape)?[..]) {
            (&[old], &[new]) => Some((old, new)),
            _ => None,
        });
    // Names hold dots, so one may be part of another.
    pairs.sorted_by_key(|&(old, _)| (std::cmp::Reverse(old.len()), old)).collect()
}
