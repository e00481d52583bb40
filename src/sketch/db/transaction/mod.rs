//! Open transactions: what each has written and locked, what it sees, and what it waits for.
//!
//! A committed row is known by its *position* in its table. A commit that moves, changes or deletes rows tells
//! every session that holds such a position, so no row or transaction needs an id.

mod commit;
mod describe;
mod locks;
mod serializable;
mod stranded;
mod symbols;
mod work;

use std::collections::BTreeMap;

pub(super) use commit::publish;
pub(super) use describe::row_name;
pub use describe::{RowChange, awaited, held, uncommitted};
pub use locks::blockers;
pub(super) use locks::{Awaited, Request, RowLock, RowRequest, Stance, join_queue, leave_queue};
pub(super) use serializable::{
    Dependencies, Read, dependency_failure, is_doomed, may_fail, tell_of_commit, tell_of_reads,
};
pub(super) use work::{AdvisoryLock, Key, Work};

use super::catalog::{ALL_TABLES, Catalog};
use super::database::{Database, Tuple};
use super::{PlanId, Tables};
use crate::sketch::value::{Timestamp, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum RowId {
    /// The position of the row's newest committed version.
    Stored(usize),
    /// An index into [`Work::inserts`].
    Own(usize),
    /// Deleted by a commit, or no row of a table at all.
    Gone,
}

/// What later commits did to a version that is not deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Age {
    Current,
    Updated,
    /// One transaction updated it, locked it `for update`, and updated it again. PostgreSQL counts that as a change of
    /// key or not, by who else has locked the row meanwhile.
    PerhapsRekeyed,
    /// Updated under the strongest lock, as a change of key is. Only this matters to `for key share`.
    Rekeyed,
}

/// A number of commits. It stops growing, so that a loop of updates gives finitely many states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Updates(u8);

impl Updates {
    pub const NONE: Self = Self(0);
    pub const ONE: Self = Self(1);

    fn add_one(&mut self) {
        self.0 = (self.0 + 1).min(3);
    }
}

/// A row as some snapshot shows it, and the way to its newest version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Version {
    pub table: usize,
    pub id: RowId,
    pub age: Age,
    /// How many commits have updated the row since. Kept only above read committed.
    pub behind: Updates,
    pub values: Tuple,
}

impl Version {
    pub fn current(table: usize, id: RowId, values: Tuple) -> Self {
        Self { table, id, age: Age::Current, behind: Updates::NONE, values }
    }
}

/// Rows by table.
pub(super) type Views = BTreeMap<usize, Vec<Version>>;

/// What one step of a statement gave, which did or saw something that would differ a second time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Entry {
    Value(Value),
    Rows(Vec<Version>),
}

/// A statement under way. One that waited runs again from its start, on the same views, and takes from its
/// journal the result of each step that it has already made.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Progress {
    pub plan: PlanId,
    pub arguments: Vec<Value>,
    /// The tables that it reads, as they were when it started.
    pub views: Views,
    pub journal: Vec<Entry>,
    /// All that it can read, write or lock.
    pub tables: Tables,
}

/// One open transaction: its writes, locks, snapshot, savepoints, and the statement in which it waits.
/// It names no other session, so sessions can be stored and sorted one by one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Session {
    pub(super) level: Level,
    pub(super) is_used: bool,
    pub(super) is_aborted: bool,
    pub(super) now: Option<Timestamp>,
    pub(super) work: Work,
    pub(super) savepoints: Vec<Work>,
    /// Above read committed, once a statement has run: those tables that have changed since, as they were.
    pub(super) snapshot: Option<Views>,
    pub(super) waiting: Option<Box<(Progress, Awaited)>>,
    pub(super) dependencies: Option<Box<Dependencies>>,
    /// A [stranded] waiter and the transaction for whose end it waits have the same tag.
    pub(super) strands: Option<u8>,
    pub(super) stranded_by: Option<u8>,
}

impl Session {
    pub fn begin(level: Level) -> Self {
        Self {
            level,
            is_used: false,
            is_aborted: false,
            now: None,
            work: Work::default(),
            savepoints: Vec::new(),
            snapshot: None,
            waiting: None,
            dependencies: None,
            strands: None,
            stranded_by: None,
        }
    }

    /// Sets `now()`. The caller does so before the first statement, if any statement may read the clock.
    pub fn set_clock(&mut self, now: Timestamp) {
        self.now = Some(now);
    }

    /// PostgreSQL refuses this in an aborted transaction, so the caller asks [`Self::is_aborted`] first.
    pub fn savepoint(&mut self) {
        self.savepoints.push(self.work.clone());
    }

    /// An error has struck since the innermost savepoint.
    pub fn is_aborted(&self) -> bool {
        self.is_aborted
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// The tables through which it can affect other sessions, or be affected by them. Leaving it out of a
    /// [`Server`](super::Server) changes nothing for an operation whose `touched` has none of these.
    pub fn interest(&self) -> Tables {
        self.holdings() | if self.snapshot.is_some() { ALL_TABLES } else { 0 }
    }

    /// The tables in which it holds something, or in which its waiting statement works.
    pub(super) fn holdings(&self) -> Tables {
        let stranding = if self.strands.is_some() { ALL_TABLES } else { 0 };
        self.work.tables() | stranding | self.waiting.as_ref().map_or(0, |waiting| waiting.0.tables)
    }

    /// Whether its statement waits for what `holder` has, or for its end.
    pub(super) fn is_held_up_by(&self, holder: &Self) -> bool {
        self.awaited().is_some_and(|awaited| awaited.request.is_blocked_by(holder))
            || self.stranded_by.is_some() && self.stranded_by == holder.strands
    }

    /// Whether both wait for one thing. Only then can a third session decide whether one holds up the other.
    pub fn is_in_line_with(&self, other: &Self) -> bool {
        let both = self.awaited().zip(other.awaited());
        both.is_some_and(|(mine, theirs)| mine.request.is_for_same_thing(&theirs.request))
    }

    pub(super) fn awaited(&self) -> Option<&Awaited> {
        self.waiting.as_ref().map(|waiting| &waiting.1)
    }

    pub(super) fn start_statement(&mut self) {
        if !std::mem::replace(&mut self.is_used, true) {
            self.snapshot = (self.level != Level::ReadCommitted).then(Views::new);
            self.dependencies = (self.level == Level::Serializable).then(Box::default);
        }
    }

    /// A table as a statement that starts now sees it, in the default order.
    pub(super) fn view(&self, catalog: &Catalog, database: &Database, table: usize) -> Vec<Version> {
        match self.snapshot.as_ref().and_then(|snapshot| snapshot.get(&table)) {
            Some(rows) => self.work.overlay(catalog, table, rows.iter().cloned()),
            None => self.newest_view(catalog, database, table),
        }
    }

    /// The same with every commit so far, whatever the snapshot.
    pub(super) fn newest_view(&self, catalog: &Catalog, database: &Database, table: usize) -> Vec<Version> {
        self.work.overlay(catalog, table, committed(database, table))
    }

    /// Whether the snapshot shows this row of [`Self::newest_view`].
    pub(super) fn sees(&self, row: &Version) -> bool {
        let rows = self.snapshot.as_ref().and_then(|snapshot| snapshot.get(&row.table));
        matches!(row.id, RowId::Own(_))
            || rows.is_none_or(|rows| rows.iter().any(|seen| seen.id == row.id && seen.age == Age::Current))
    }
}

fn committed(database: &Database, table: usize) -> impl Iterator<Item = Version> {
    let rows = database.tables[table].iter().enumerate();
    rows.map(move |(position, values)| Version::current(table, RowId::Stored(position), values.clone()))
}
