//! An earlier run to compare with, matched to today's requirements.

use std::collections::HashMap;

use crate::finding::run::Requirement;
use crate::finding::{ClaimId, Outcome};

/// What a baseline says of one obligation or hazard.
#[derive(Clone, Debug, PartialEq)]
pub struct Earlier {
    pub id: ClaimId,
    pub key: Option<String>,
    /// `None` is a report's `unknown`, which stands for any outcome between `proven` and `disproven`.
    pub outcome: Option<Outcome>,
}

impl Earlier {
    pub fn word(&self) -> &'static str {
        self.outcome.map_or("unknown", Outcome::word)
    }

    pub fn is_better_than(&self, now: Outcome) -> bool {
        self.outcome.unwrap_or(Outcome::Conditional) < now
    }

    /// A search that was cut off, or that reached nothing, shows no fix.
    pub fn is_fixed_by(&self, now: Outcome) -> bool {
        match now {
            Outcome::Proven => self.outcome != Some(Outcome::Proven),
            Outcome::Clean => self.outcome >= Some(Outcome::Conditional),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    by_todays_id: HashMap<ClaimId, Earlier>,
    /// Obligations that the model no longer has.
    pub vanished: Vec<Earlier>,
}

impl Baseline {
    /// An entry with a key follows its requirement to a new index; one without stays with its id.
    pub fn align(entries: Vec<Earlier>, requirements: &[Requirement]) -> Self {
        let keys: HashMap<&str, &String> = requirements.iter().map(|now| (&*now.id, &now.key)).collect();
        let (in_place, displaced): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
            let same_key = |key: &&String| entry.key.as_ref().is_none_or(|old| old == *key);
            entry.id.is_hazard() || keys.get(&*entry.id).is_some_and(same_key)
        });
        let mut by_todays_id: HashMap<_, _> =
            in_place.into_iter().map(|entry| (entry.id.clone(), entry)).collect();
        let mut vanished = Vec::new();
        for entry in displaced {
            let moved_to = requirements.iter().find(|now| {
                now.id.family() == entry.id.family()
                    && entry.key.as_ref() == Some(&now.key)
                    && !by_todays_id.contains_key(&now.id)
            });
            match moved_to {
                Some(now) => drop(by_todays_id.insert(now.id.clone(), entry)),
                None => vanished.push(entry),
            }
        }
        Self { by_todays_id, vanished }
    }

    pub fn of(&self, id: &str) -> Option<&Earlier> {
        self.by_todays_id.get(id)
    }

    /// Hazards that had a trace, in order of id.
    pub fn hazards_found(&self) -> Vec<&Earlier> {
        let found = |entry: &&Earlier| entry.id.is_hazard() && entry.outcome >= Some(Outcome::Conditional);
        let mut hazards: Vec<_> = self.by_todays_id.values().filter(found).collect();
        hazards.sort_by_key(|entry| &entry.id);
        hazards
    }
}
