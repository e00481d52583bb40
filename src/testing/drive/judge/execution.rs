//! What a committed transaction read and wrote, and how it would run on other rows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::writes::{self, Write, cell};
use crate::testing::cases::file::{Facts, Row};
use crate::testing::drive::history::{Commit, History, row_text};
use crate::testing::drive::protocol::Event;

/// An object, and the identity of a row as text.
pub type RowKey<'a> = (&'a str, String);
pub type Store<'a> = BTreeMap<RowKey<'a>, Row>;

pub struct Read<'a> {
    pub at: usize,
    pub object: &'a str,
    selector: Row,
    rows: Store<'a>,
    /// It is the `where` of a write, which finds rows and shows none of their fields.
    pub by_write: bool,
}

pub enum Access<'a> {
    Read(Read<'a>),
    Write(Write<'a>),
}

pub struct Execution<'a> {
    pub commit: &'a Commit<'a>,
    pub accesses: Vec<Access<'a>>,
}

pub fn first_store<'a>(history: &'a History, facts: &Facts) -> Store<'a> {
    let stored = history.rows.iter().filter_map(|row| {
        let declared = facts.objects.get(&row.object)?;
        let identity = writes::identity(declared, &row.fields, &row.fields);
        Some(((row.object.as_str(), row_text(&identity)), writes::modeled(declared, &row.fields)))
    });
    stored.collect()
}

pub fn execution<'a>(facts: &Facts, commit: &'a Commit<'a>) -> Result<Execution<'a>, String> {
    let mut accesses = Vec::new();
    for statement in &commit.statements {
        let (Event::Read { object, selector, rows, .. } | Event::Wrote { object, selector, rows, .. }) =
            statement.event
        else {
            continue;
        };
        let Some(declared) = facts.objects.get(object) else { continue };
        let identities = rows.iter().map(|row| writes::identity(declared, selector, row)).collect_vec();
        if identities.iter().any(|identity| identity.len() < declared.identity.len()) {
            return Err(format!("the driver reported a row of {object} without its whole identity"));
        }
        let (by_write, selector) =
            (matches!(statement.event, Event::Wrote { .. }), writes::modeled(declared, selector));
        // A write that names its row and wrote it may be an upsert, and one with no `where` an insert.
        let is_pinned = declared.identity.iter().all(|part| selector.contains_key(part));
        if !by_write || !selector.is_empty() && (rows.is_empty() || !is_pinned) {
            let seen = |row| if by_write { Row::new() } else { writes::modeled(declared, row) };
            let keyed = |(identity, row)| ((object.as_str(), row_text(identity)), seen(row));
            let rows = identities.iter().zip(rows).map(keyed).collect();
            accesses.push(Access::Read(Read { at: statement.at, object, selector, rows, by_write }));
        }
        accesses.extend(writes::of_event(facts, statement.event).into_iter().map(Access::Write));
    }
    Ok(Execution { commit, accesses })
}

/// A write may have conditions that its `where` cannot state. So the rows that it found count as a read only
/// if `where` alone explains them, in some store between the start of its transaction and the write.
pub fn drop_unexplained_selections<'a>(executions: &mut [Execution<'a>], stores: &[Store<'a>]) {
    let commits = executions.iter().map(|execution| execution.commit.at).collect_vec();
    let visible = |at: usize| commits.partition_point(|&commit| commit < at);
    for execution in executions {
        let began = execution.commit.began;
        let mut views = stores.to_vec();
        execution.accesses.retain(|access| match access {
            Access::Write(write) => {
                views.iter_mut().for_each(|store| apply(store, write));
                true
            }
            Access::Read(read) => {
                !read.by_write
                    || views[visible(began)..=visible(read.at)].iter().any(|store| read.fits_all(store))
            }
        });
    }
}

impl<'a> Execution<'a> {
    pub fn reads(&self) -> impl Iterator<Item = &Read<'a>> {
        self.accesses
            .iter()
            .filter_map(|access| if let Access::Read(read) = access { Some(read) } else { None })
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write<'a>> + Clone {
        self.accesses
            .iter()
            .filter_map(|access| if let Access::Write(write) = access { Some(write) } else { None })
    }

    /// The store after it, if it reads from this one what it really read.
    pub fn replay(&self, store: &Store<'a>) -> Option<Store<'a>> {
        let mut store = store.clone();
        for access in &self.accesses {
            match access {
                Access::Write(write) => apply(&mut store, write),
                Access::Read(read) if read.fits_all(&store) => {}
                Access::Read(_) => return None,
            }
        }
        Some(store)
    }
}

impl<'a> Read<'a> {
    /// Every row of its object that it saw or these stores hold.
    pub fn keys<'b>(&'b self, stores: impl IntoIterator<Item = &'b Store<'a>>) -> BTreeSet<&'b RowKey<'a>> {
        stores
            .into_iter()
            .chain([&self.rows])
            .flat_map(Store::keys)
            .filter(|key| key.0 == self.object)
            .collect()
    }

    /// What it would see of one row in a store.
    pub fn view(&self, store: &Store<'a>, key: &RowKey<'a>) -> Option<Row> {
        let row = store
            .get(key)
            .filter(|row| self.selector.iter().all(|(name, value)| cell(row, name) == value))?;
        let names = self.rows.get(key).into_iter().flat_map(Row::keys);
        Some(names.map(|name| (name.clone(), cell(row, name).clone())).collect())
    }

    fn fits_all(&self, store: &Store<'a>) -> bool {
        self.keys([store]).iter().all(|key| self.fits(store, key))
    }

    pub fn fits(&self, store: &Store<'a>, key: &RowKey<'a>) -> bool {
        self.view(store, key).as_ref() == self.rows.get(key)
    }
}

pub fn key_of<'a>(write: &Write<'a>) -> RowKey<'a> {
    (write.object, row_text(&write.identity))
}

pub fn apply<'a>(store: &mut Store<'a>, write: &Write<'a>) {
    match &write.values {
        Some(values) => {
            store.entry(key_of(write)).or_insert_with(|| write.identity.clone()).extend(values.clone())
        }
        None => drop(store.remove(&key_of(write))),
    }
}
