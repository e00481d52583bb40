//! Rows, locks and open transactions for the interpreter.

use std::collections::{BTreeMap, HashMap};

use crate::conseqa::model::ObjectId;
use crate::testing::cases::file::Row;

/// By object, and identity as text.
pub type Rows = BTreeMap<(ObjectId, String), Row>;

pub type Versions = BTreeMap<(ObjectId, String), usize>;

#[derive(Clone, PartialEq)]
pub enum Resource {
    Row((ObjectId, String)),
    CommitKey(String),
    /// The right to run as `serializable`, which one transaction has at a time.
    Serializable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Shared,
    Exclusive,
    Written,
    /// Waits for a write of the row, and not for a mere lock.
    Inserting,
}

#[derive(Clone)]
pub struct Lock {
    pub owner: String,
    pub resource: Resource,
    pub mode: Mode,
}

impl Lock {
    fn excludes(&self, wanted: &Self) -> bool {
        let coexist = matches!(
            (self.mode, wanted.mode),
            (Mode::Shared, Mode::Shared) | (Mode::Shared | Mode::Exclusive, Mode::Inserting)
        );
        self.owner != wanted.owner && self.resource == wanted.resource && !coexist
    }
}

pub enum Grant {
    Taken,
    Waits,
    Deadlock,
}

#[derive(Default)]
pub struct Store {
    pub rows: Rows,
    /// How many commits have written each row.
    pub versions: Versions,
    held: Vec<Lock>,
    wanted: HashMap<String, Lock>,
}

impl Store {
    pub fn take(&mut self, lock: Lock) -> Grant {
        self.wanted.remove(&lock.owner);
        if !self.held.iter().any(|held| held.excludes(&lock)) {
            self.held.push(lock);
            Grant::Taken
        } else if self.waits_for(&lock, &lock.owner) {
            Grant::Deadlock
        } else {
            self.wanted.insert(lock.owner.clone(), lock);
            Grant::Waits
        }
    }

    fn waits_for(&self, lock: &Lock, owner: &str) -> bool {
        self.held.iter().filter(|held| held.excludes(lock)).any(|held| {
            held.owner == owner
                || self.wanted.get(&held.owner).is_some_and(|next| self.waits_for(next, owner))
        })
    }

    pub fn commit(&mut self, draft: &Draft) {
        self.rows = draft.over(&self.rows);
        draft.0.keys().for_each(|key| *self.versions.entry(key.clone()).or_default() += 1);
    }

    pub fn release(&mut self, owner: &str) {
        self.held.retain(|lock| lock.owner != owner);
        self.wanted.remove(owner);
    }
}

/// What a transaction has written; `None` for a deleted row.
#[derive(Clone, Default)]
pub struct Draft(pub BTreeMap<(ObjectId, String), Option<Row>>);

impl Draft {
    pub fn over(&self, rows: &Rows) -> Rows {
        let kept = rows
            .iter()
            .filter(|(key, _)| !self.0.contains_key(key))
            .map(|(key, row)| (key.clone(), row.clone()));
        kept.chain(self.0.iter().filter_map(|(key, row)| Some((key.clone(), row.clone()?)))).collect()
    }
}

pub fn matching(mut rows: Rows, object: ObjectId, selector: &Row) -> Rows {
    rows.retain(|key, row| {
        key.0 == object && selector.iter().all(|(name, value)| row.get(name) == Some(value))
    });
    rows
}
