//! Searches go from the smallest scope up. After a limit, the scopes that finished still say something.

use std::collections::BTreeMap;

use super::CheckError;
use crate::finding::Cutoff;
use crate::finding::trace::Bounds;
use crate::search::Stop;

/// Exactly this many requests, and at most this many faults of all kinds together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub requests: u32,
    pub faults: u32,
}

/// For each number of requests, the fewest faults at which a search was cut or never made.
#[derive(Clone, Debug, Default)]
pub struct Unfinished(BTreeMap<u32, u32>);

impl Unfinished {
    pub fn add(&mut self, Scope { requests, faults }: Scope) {
        self.0.entry(requests).and_modify(|least| *least = faults.min(*least)).or_insert(faults);
    }

    pub fn join(&mut self, other: Self) {
        other.0.into_iter().for_each(|(requests, faults)| self.add(Scope { requests, faults }));
    }

    /// The bounds with the most scopes that all finished.
    pub fn largest_finished(&self, asked: Bounds) -> Option<Bounds> {
        if asked.is_of_sketch() {
            return Some(asked.with_most_faults(self.0.values().min()?.checked_sub(1)?));
        }
        let scopes = |requests: u32| {
            let all = asked.most_faults() + 1;
            (requests, self.0.range(..=requests).map(|(_, &faults)| faults).min().unwrap_or(all))
        };
        let (requests, count) =
            (1..=asked.requests).map(scopes).max_by_key(|&(requests, count)| (requests * count, count))?;
        let faults = count.checked_sub(1)?;
        let duplicates = asked.duplicates.min(faults - asked.crashes.min(faults.div_ceil(2)));
        let crashes = asked.crashes.min(faults - duplicates);
        Some(Bounds { requests, crashes, duplicates, faults: None, ..asked })
    }
}

pub fn check_bounds(bounds: Bounds) -> Result<(), CheckError> {
    let Bounds { requests, crashes, duplicates, keys, delays, .. } = bounds;
    let ranges = [
        ("requests", requests, 1),
        ("crashes", crashes, 0),
        ("duplicates", duplicates, 0),
        ("keys", keys, 1),
        ("delays", delays.unwrap_or(0), 0),
    ];
    match ranges.into_iter().find(|&(_, value, least)| !(least..=Bounds::MAX).contains(&value)) {
        Some((name, _, least)) => {
            Err(CheckError::Usage(format!("{name} must be from {least} to {}", Bounds::MAX)))
        }
        None => Ok(()),
    }
}

pub fn cutoff_of(stop: Stop) -> Cutoff {
    match stop {
        Stop::Time => Cutoff::Time,
        Stop::Memory => Cutoff::Memory,
        Stop::States => Cutoff::States,
        Stop::Interrupt => Cutoff::Interrupt,
    }
}
