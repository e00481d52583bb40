//! Reaches every value that a session stores.

use super::{Entry, Progress, Request, Session, Version, Views, Work};
use crate::sketch::value::{HoldsSymbols, Value};

type Visit<'a> = &'a mut dyn FnMut(&mut Value);

impl HoldsSymbols for Session {
    fn visit_symbols(&mut self, visit: Visit<'_>) {
        let Self {
            level: _,
            is_used: _,
            is_aborted: _,
            now,
            work,
            savepoints,
            snapshot,
            waiting,
            dependencies,
            strands: _,
            stranded_by: _,
        } = self;
        now.visit_symbols(visit);
        work.visit_symbols(visit);
        savepoints.visit_symbols(visit);
        snapshot.visit_symbols(visit);
        if let Some((progress, awaited)) = waiting.as_deref_mut() {
            progress.visit_symbols(visit);
            match &mut awaited.request {
                Request::Row(row) => row.name.visit_symbols(visit),
                Request::Key(key) => key.values.visit_symbols(visit),
                Request::Advisory(lock) => lock.key.visit_symbols(visit),
                Request::Nothing => {}
            }
        }
        if let Some(dependencies) = dependencies {
            dependencies.visit_symbols(visit);
        }
    }
}

impl HoldsSymbols for Work {
    fn visit_symbols(&mut self, visit: Visit<'_>) {
        let Self { locks: _, outlived: _, changes, inserts, keys, advisory, inherited } = self;
        changes.values_mut().for_each(|change| change.values.visit_symbols(visit));
        inserts.iter_mut().for_each(|(_, values)| values.visit_symbols(visit));
        keys.iter_mut().chain(&mut inherited.keys).for_each(|key| key.values.visit_symbols(visit));
        advisory.iter_mut().for_each(|lock| lock.key.visit_symbols(visit));
    }
}

impl HoldsSymbols for Progress {
    fn visit_symbols(&mut self, visit: Visit<'_>) {
        let Self { plan: _, arguments, views, journal, tables: _ } = self;
        arguments.visit_symbols(visit);
        views.visit_symbols(visit);
        for entry in journal {
            match entry {
                Entry::Value(value) => value.visit_symbols(visit),
                Entry::Rows(rows) => rows.visit_symbols(visit),
            }
        }
    }
}

impl HoldsSymbols for Views {
    fn visit_symbols(&mut self, visit: Visit<'_>) {
        self.values_mut().for_each(|rows| rows.visit_symbols(visit));
    }
}

impl HoldsSymbols for Version {
    fn visit_symbols(&mut self, visit: Visit<'_>) {
        self.values.visit_symbols(visit);
    }
}
