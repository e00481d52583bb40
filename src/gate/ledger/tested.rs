//! The ledger's record of what tests made of the implementation.

use super::entry::{Entry, FORMAT, Status};
use super::{History, Ledger, identify};
use crate::finding::run::Setup;
use crate::finding::trace::Bounds;

impl Ledger {
    pub fn tests(&self) -> Vec<&History> {
        self.tests.values().collect()
    }

    /// An entry for each obligation whose state or id has changed, each with the state that it had before.
    /// `tested` gives the state and the reason for an id, unless this run says nothing of it.
    pub fn test_entries<'a>(
        &self,
        setup: &Setup,
        run: &str,
        tested: impl Fn(&str) -> Option<(&'a str, &'a str)>,
    ) -> Vec<(Entry, Option<&str>)> {
        let news = identify(setup).filter_map(|(identity, requirement)| {
            let (state, reason) = tested(&requirement.id)?;
            let last = self.tests.get(&identity).map(History::last);
            let before = last.and_then(|last| match &last.status {
                Status::Tested { state, .. } => Some(state.as_str()),
                _ => None,
            });
            let entry = Entry {
                format: FORMAT,
                time: String::new(),
                id: requirement.id.clone(),
                status: Status::Tested { state: state.into(), reason: reason.into() },
                feature: None,
                key: identity.key,
                occurrence: identity.occurrence,
                operation: requirement.operation.clone(),
                culprits: Vec::new(),
                bounds: Bounds::default(),
                run: Some(run.into()),
                model: Some(setup.model.digest.chars().take(16).collect()),
                note: None,
            };
            (before != Some(state) || last.is_some_and(|last| last.id != entry.id)).then_some((entry, before))
        });
        news.collect()
    }
}
