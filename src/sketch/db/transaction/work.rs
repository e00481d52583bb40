//! What a transaction has done, and would lose by rolling back.

use std::collections::BTreeMap;

use super::stranded::Inherited;
use super::{Age, RowId, RowLock, Updates, Version};
use crate::sketch::db::Tables;
use crate::sketch::db::catalog::{ADVISORY_LOCKS, Catalog, bit};
use crate::sketch::db::database::Tuple;
use crate::sketch::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Work {
    /// By table and position. Each changed row has one.
    pub locks: BTreeMap<(usize, usize), RowLock>,
    /// For a row that it shares the key of: how many commits have updated it since the first version that it locked.
    /// Commits count only while someone waits for the row or has a snapshot, and so could want an old version.
    pub outlived: BTreeMap<(usize, usize), Updates>,
    pub changes: BTreeMap<(usize, usize), Change>,
    /// Each with its table. One that is deleted again is `None` until the statement ends.
    pub inserts: Vec<(usize, Option<Tuple>)>,
    /// The unique keys of all versions that it made or replaced, sorted. Whoever wants one of them waits, even if
    /// that version has been replaced in turn.
    pub keys: Vec<Key>,
    /// Sorted.
    pub advisory: Vec<AdvisoryLock>,
    pub inherited: Inherited,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Change {
    /// `None` if it is deleted.
    pub values: Option<Tuple>,
    /// What its commit makes of the row's older versions.
    pub age: Age,
    /// The transaction's first change of the row was made under the strongest lock.
    pub first_rekeys: bool,
    /// It is not the transaction's first change of the row.
    pub is_repeated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub table: usize,
    pub index: usize,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AdvisoryLock {
    /// One number or two. A text stands for its hash.
    pub key: Vec<Value>,
    pub shared: bool,
}

impl AdvisoryLock {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.key == other.key && !(self.shared && other.shared)
    }
}

/// Whether it was absent.
fn insert_sorted<T: Ord>(items: &mut Vec<T>, item: T) -> bool {
    items.binary_search(&item).map_err(|place| items.insert(place, item)).is_err()
}

impl Work {
    pub fn tables(&self) -> Tables {
        let tables = self.locks.keys().map(|(table, _)| *table);
        let tables = tables
            .chain(self.inserts.iter().map(|(table, _)| *table))
            .chain(self.keys.iter().map(|key| key.table));
        tables.fold(if self.advisory.is_empty() { 0 } else { ADVISORY_LOCKS }, |all, table| all | bit(table))
    }

    /// Whether it has a lock on the version of a row that is so many updates old.
    pub fn locks_version(&self, row: (usize, usize), behind: Updates) -> bool {
        self.locks.contains_key(&row) && self.outlived.get(&row).copied().unwrap_or_default() >= behind
    }

    /// Whether it did not hold the key yet.
    pub fn hold_key(&mut self, key: Key) -> bool {
        insert_sorted(&mut self.keys, key)
    }

    pub fn hold_advisory(&mut self, lock: AdvisoryLock) {
        insert_sorted(&mut self.advisory, lock);
    }

    /// What it has made of a row, if it has written it: `Some(None)` if it has deleted it.
    pub fn written(&self, table: usize, id: RowId) -> Option<&Option<Tuple>> {
        match id {
            RowId::Stored(position) => self.changes.get(&(table, position)).map(|change| &change.values),
            RowId::Own(index) => Some(&self.inserts[index].1),
            RowId::Gone => None,
        }
    }

    /// Replaces or deletes a row that it has locked or inserted.
    pub fn replace(&mut self, table: usize, id: RowId, values: Option<Tuple>) {
        self.replace_under(table, id, values, RowLock::Update, false);
    }

    /// `needed` is the lock that this change takes by itself. A stronger one of the transaction counts for its first
    /// change of the row, and for no other if it is from outside the savepoint.
    pub fn replace_under(
        &mut self,
        table: usize,
        id: RowId,
        values: Option<Tuple>,
        needed: RowLock,
        is_locked_outside: bool,
    ) {
        match id {
            RowId::Stored(position) => {
                let earlier = self.changes.get(&(table, position));
                let age = match earlier {
                    _ if self.locks[&(table, position)] < RowLock::Update => Age::Updated,
                    Some(earlier) if needed < RowLock::Update && is_locked_outside => earlier.age,
                    Some(earlier) if needed < RowLock::Update => earlier.age.max(Age::PerhapsRekeyed),
                    _ => Age::Rekeyed,
                };
                let earlier = earlier.map(|change| change.first_rekeys);
                let (first_rekeys, is_repeated) = (earlier.unwrap_or(age == Age::Rekeyed), earlier.is_some());
                self.changes.insert((table, position), Change { values, age, first_rekeys, is_repeated });
            }
            RowId::Own(index) => self.inserts[index].1 = values,
            RowId::Gone => unreachable!("a locked row cannot be gone"),
        }
    }

    /// Committed rows with its own writes laid over them, in the default order.
    pub fn overlay(
        &self,
        catalog: &Catalog,
        table: usize,
        committed: impl Iterator<Item = Version>,
    ) -> Vec<Version> {
        let mut is_changed = false;
        let own = |row: Version| match self.written(table, row.id) {
            Some(values) => {
                is_changed = true;
                Some(Version::current(table, row.id, values.clone()?))
            }
            None => Some(row),
        };
        let mut rows: Vec<_> = committed.filter_map(own).collect();
        for (index, (of, values)) in self.inserts.iter().enumerate() {
            if let (true, Some(values)) = (*of == table, values) {
                is_changed = true;
                rows.push(Version::current(table, RowId::Own(index), values.clone()));
            }
        }
        if is_changed {
            rows.sort_by(|left, right| catalog.tables[table].order(&left.values, &right.values));
        }
        rows
    }

    /// Brings the inserts into their canonical order, once no statement points at them.
    pub fn tidy(&mut self, catalog: &Catalog) {
        self.inserts.retain(|(_, values)| values.is_some());
        self.inserts.sort_by(|left, right| match (left, right) {
            ((table, Some(left)), (other, Some(right))) if table == other => {
                catalog.tables[*table].order(left, right)
            }
            _ => left.0.cmp(&right.0),
        });
    }
}
