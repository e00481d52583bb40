//! The ledger: an append-only record of what became of each obligation, and of what is still owed.

pub mod entry;
pub mod feature;
mod lock;
pub mod record;
pub mod store;
mod tested;

use std::collections::{BTreeMap, HashMap};

use entry::{Entry, Feature, Status};
use itertools::Itertools;

use super::date::Date;
use super::waivers::Waiver;
use crate::finding::run::{Requirement, Setup};

/// Names a requirement whatever its index: its list, its key, and which of those with that key it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    family: String,
    key: String,
    occurrence: usize,
}

/// Each requirement with its identity.
fn identify(setup: &Setup) -> impl Iterator<Item = (Identity, &Requirement)> {
    setup.occurrences().map(|(requirement, occurrence)| {
        let (family, key) = (requirement.id.family().into(), requirement.key.clone());
        (Identity { family, key, occurrence }, requirement)
    })
}

/// The entries of one requirement, oldest first. There is at least one.
#[derive(Clone, Debug)]
pub struct History(Vec<Entry>);

impl History {
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn last(&self) -> &Entry {
        &self.0[self.0.len() - 1]
    }

    /// What runs last made of it, whatever people have said since.
    fn verdict(&self) -> &Entry {
        self.0.iter().rfind(|entry| !matches!(entry.status, Status::Waived { .. })).unwrap_or(self.last())
    }

    /// The entry in force: an expired waiver gives way to the verdict before it.
    pub fn current(&self, today: &Date) -> &Entry {
        match &self.last().status {
            Status::Waived { expires: Some(day), .. } if day < today => self.verdict(),
            _ => self.last(),
        }
    }

    /// The entries since it was last discharged.
    fn open_entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().rev().take_while(|entry| !matches!(entry.status, Status::Discharged { .. }))
    }

    /// The key that its debt is kept under. It outlasts retries, and ends with a discharge.
    pub fn feature(&self) -> Option<&Feature> {
        self.open_entries().find_map(|entry| entry.feature.as_ref())
    }

    /// A waiver ends with a discharge, so that it cannot hide a later regression.
    fn waiver(&self) -> Option<&Entry> {
        self.open_entries().find(|entry| matches!(entry.status, Status::Waived { .. }))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    histories: BTreeMap<Identity, History>,
    /// Kept apart, since a test of the code neither settles nor reopens a verdict on the design.
    tests: BTreeMap<Identity, History>,
}

impl Ledger {
    /// Entries may come in any order, and more than once, as merges leave them.
    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|one, other| one.time.cmp(&other.time));
        let mut ledger = Self::default();
        entries.into_iter().for_each(|entry| ledger.add(entry));
        ledger
    }

    fn add(&mut self, entry: Entry) {
        let identity = Identity {
            family: entry.id.family().into(),
            key: entry.key.clone(),
            occurrence: entry.occurrence,
        };
        let is_test = matches!(entry.status, Status::Tested { .. });
        let histories = if is_test { &mut self.tests } else { &mut self.histories };
        let history = histories.entry(identity).or_insert(History(Vec::new()));
        if history.0.last() != Some(&entry) {
            history.0.push(entry);
        }
    }

    /// In order of id.
    pub fn histories(&self) -> Vec<&History> {
        let mut histories: Vec<_> = self.histories.values().collect();
        histories.sort_by_key(|history| &history.last().id);
        histories
    }

    pub fn debt(&self, today: &Date) -> Vec<&History> {
        self.histories().into_iter().filter(|history| history.current(today).status.is_debt()).collect()
    }

    /// For each operation, the key of its latest debt that has one.
    pub fn latest_features(&self, today: &Date) -> HashMap<&str, &Feature> {
        let by_time = self.debt(today).into_iter().sorted_by_key(|debt| &debt.last().time);
        by_time.filter_map(|debt| Some((debt.last().operation.as_str(), debt.feature()?))).collect()
    }

    /// The waivers that can open the gate, which are those with an expiry, under today's ids.
    pub fn waivers(&self, setup: &Setup, place: &str) -> Vec<Waiver> {
        let todays: BTreeMap<_, _> = identify(setup).collect();
        let waiver = |(identity, history): (&Identity, &History)| {
            let Entry { status: Status::Waived { actor, reason, expires }, culprits, .. } =
                history.waiver()?.clone()
            else {
                return None;
            };
            Some(Waiver {
                id: todays.get(identity).map_or(&history.last().id, |requirement| &requirement.id).clone(),
                key: Some(identity.key.clone()),
                culprits,
                actor,
                reason,
                expires: expires?,
                place: place.to_owned(),
                in_ledger: true,
            })
        };
        self.histories.iter().filter_map(waiver).collect()
    }
}
