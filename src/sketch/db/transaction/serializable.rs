//! Serializable snapshot isolation.
//!
//! Write `A → B` if `A` read something that the concurrent `B` wrote. Every dependency cycle among snapshot
//! transactions has a part `A → B → C` in which `C` committed first, and PostgreSQL aborts `A` or `B` on finding
//! one. How finely it tracks reads depends on its query plans. So we draw the arrows twice: by the rows that meet
//! a read's condition, where the transaction *must* fail, and by whole tables, where it *may*.

use std::collections::{BTreeMap, BTreeSet};

use super::{RowId, Session, Version, Work};
use crate::sketch::db::database::{Database, Tuple};
use crate::sketch::db::error::{Outcome, SERIALIZATION_FAILURE, SqlError, unsupported};
use crate::sketch::db::scalar::{Context, holds};
use crate::sketch::db::tree::Input;
use crate::sketch::db::types::Type;
use crate::sketch::db::{PlanId, Schema, Tables, limits};
use crate::sketch::halt::Halt;
use crate::sketch::value::{HoldsSymbols, Value};

/// One scan of a table, with all that its condition took from outside the row.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Read {
    pub table: usize,
    pub plan: PlanId,
    pub signature: Vec<Type>,
    pub source: usize,
    pub inputs: Vec<(Input, Value)>,
    /// The versions that met the condition.
    pub found: Vec<Tuple>,
    /// No error or wait kept it from the later rows.
    pub is_whole: bool,
}

/// The table, the old version and the new version of each row that a transaction wrote.
type Writes = Vec<(usize, Option<Tuple>, Option<Tuple>)>;

/// A transaction that wrote and committed while this one was open.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Writer {
    rows: Writes,
    tables: Tables,
    /// It has an arrow to one that committed before it: by rows, and by tables.
    is_pivot: bool,
    may_be_pivot: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Dependencies {
    /// Sorted.
    pub reads: Vec<Read>,
    /// The versions of its snapshot that a weaker transaction has replaced, by table. PostgreSQL no longer watches them.
    unwatched: BTreeSet<(usize, Tuple)>,
    pub tables_read: Tables,
    /// Rolling back to a savepoint takes nothing from these.
    pub tables_written: Tables,
    /// In the order of their commits.
    writers: Vec<Writer>,
    /// What concurrent transactions read before they committed, and how many of `writers` could be their `C`.
    committed_reads: BTreeMap<Read, usize>,
    /// What concurrent transactions read before they ended, in any way.
    tables_others_read: Tables,
}

struct Probe<'a> {
    read: &'a Read,
    first_slot: usize,
    row: &'a [Value],
}

impl Context for Probe<'_> {
    fn input(&mut self, input: Input) -> Outcome<Value> {
        let column = if let Input::Slot(slot) = input { slot.checked_sub(self.first_slot) } else { None };
        let outer = || self.read.inputs.iter().find(|(known, _)| *known == input).map(|(_, value)| value);
        column
            .and_then(|column| self.row.get(column))
            .or_else(outer)
            .cloned()
            .map_or_else(|| unsupported("not known"), Ok)
    }
}

impl Read {
    /// Whether a write replaces a version that was found, or brings a row under the condition.
    fn meets(&self, schema: &Schema, writes: &Writes) -> bool {
        let mut rows = writes.iter().filter(|(table, ..)| *table == self.table).peekable();
        if rows.peek().is_none() {
            return false;
        }
        let statement = schema.specialised(self.plan, &self.signature).expect("the statement has run");
        let source = &statement.sources[self.source];
        // `if_unknown` stands for a condition that cannot be tested on the row alone.
        let is_met = |row: &Option<Tuple>, if_unknown| {
            row.as_ref().is_some_and(|row| {
                let probe = &mut Probe { read: self, first_slot: source.slots.start, row };
                source.filter.iter().all(|condition| holds(condition, probe).unwrap_or(if_unknown))
            })
        };
        rows.any(|(_, old, new)| {
            old.as_ref().is_some_and(|old| self.found.contains(old))
                || self.is_whole && is_met(new, true) && !is_met(old, false)
        })
    }
}

fn writes(database: &Database, work: &Work) -> Writes {
    let changed = work.changes.iter().map(|(&(table, position), change)| {
        (table, Some(database.tables[table][position].clone()), change.values.clone())
    });
    changed.chain(work.inserts.iter().map(|(table, values)| (*table, None, values.clone()))).collect()
}

impl Dependencies {
    pub fn add(&mut self, mut read: Read) {
        read.found.retain(|row| !self.unwatched.contains(&(read.table, row.clone())));
        if let Err(place) = self.reads.binary_search(&read) {
            self.reads.insert(place, read);
        }
    }

    fn has_read(&self, schema: &Schema, writes: &Writes) -> bool {
        self.reads.iter().any(|read| read.meets(schema, writes))
    }

    fn writers_of_tables_read(&self) -> impl Iterator<Item = &Writer> {
        self.writers.iter().filter(|writer| writer.tables & self.tables_read != 0)
    }

    fn may_fail(&self, read_by_open: Tables) -> bool {
        let is_read = self.tables_written & (self.tables_others_read | read_by_open) != 0;
        self.writers_of_tables_read().any(|writer| is_read || writer.may_be_pivot)
    }
}

fn open(sessions: &[Session]) -> impl Iterator<Item = &Dependencies> {
    sessions.iter().filter_map(|session| session.dependencies.as_deref())
}

pub fn dependency_failure() -> SqlError {
    SqlError::new(
        SERIALIZATION_FAILURE,
        "could not serialize access due to read/write dependencies among transactions",
    )
}

/// Whether PostgreSQL could abort `session` now.
pub fn may_fail(session: &Session, others: &[Session]) -> bool {
    let read_by_open = open(others).fold(0, |all, other| all | other.tables_read);
    session.dependencies.as_ref().is_some_and(|mine| mine.may_fail(read_by_open))
}

/// Whether PostgreSQL would let `session` commit under no query plan.
pub fn is_doomed(schema: &Schema, database: &Database, session: &Session, others: &[Session]) -> bool {
    let Some(mine) = &session.dependencies else { return false };
    let mut missed =
        mine.writers.iter().enumerate().filter(|(_, writer)| mine.has_read(schema, &writer.rows)).peekable();
    let Some(&(first, _)) = missed.peek() else { return false };
    let written = writes(database, &session.work);
    missed.any(|(_, writer)| writer.is_pivot)
        || mine.committed_reads.iter().any(|(read, reach)| first < *reach && read.meets(schema, &written))
        // An open reader counts unless PostgreSQL may have given that one up already.
        || open(others).any(|reader| !reader.may_fail(Tables::MAX) && reader.has_read(schema, &written))
}

/// Call it before the writes are published.
pub fn tell_of_commit(
    schema: &Schema,
    database: &Database,
    session: &Session,
    others: &mut [Session],
) -> Result<(), Halt> {
    let Some(mine) = &session.dependencies else {
        others.iter_mut().for_each(|other| unwatch(database, &session.work, other));
        return Ok(());
    };
    let writer = Writer {
        rows: writes(database, &session.work),
        tables: mine.tables_written,
        is_pivot: mine.writers.iter().any(|writer| mine.has_read(schema, &writer.rows)),
        may_be_pivot: mine.writers_of_tables_read().next().is_some(),
    };
    for theirs in others.iter_mut().filter_map(|other| other.dependencies.as_mut()) {
        let reach = if writer.tables == 0 {
            // One that only read can close a cycle only through what committed before its snapshot.
            theirs.writers.len().saturating_sub(mine.writers.len())
        } else {
            theirs.writers.push(writer.clone());
            theirs.writers.len()
        };
        if reach > limits::OVERLAPPED_COMMITS {
            let limit = limits::OVERLAPPED_COMMITS;
            return Err(Halt::Limit(format!(
                "a serializable transaction stayed open while more than {limit} others committed"
            )));
        }
        for read in mine.reads.iter().filter(|_| reach > 0) {
            let known = theirs.committed_reads.entry(read.clone()).or_default();
            *known = reach.max(*known);
        }
    }
    Ok(())
}

fn unwatch(database: &Database, weaker: &Work, session: &mut Session) {
    let Some(mut dependencies) = session.dependencies.take() else { return };
    for &(table, position) in weaker.changes.keys() {
        let row = Version::current(table, RowId::Stored(position), database.tables[table][position].clone());
        dependencies.unwatched.extend(session.sees(&row).then_some((table, row.values)));
    }
    std::mem::take(&mut dependencies.reads).into_iter().for_each(|read| dependencies.add(read));
    session.dependencies = Some(dependencies);
}

/// Call it when `session` ends, in any way.
pub fn tell_of_reads(session: &Session, others: &mut [Session]) {
    let Some(mine) = &session.dependencies else { return };
    for theirs in others.iter_mut().filter_map(|other| other.dependencies.as_mut()) {
        theirs.tables_others_read |= mine.tables_read;
    }
}

impl HoldsSymbols for Read {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.inputs.iter_mut().for_each(|(_, value)| value.visit_symbols(visit));
        self.found.visit_symbols(visit);
    }
}

impl HoldsSymbols for Dependencies {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.reads.visit_symbols(visit);
        for (table, mut row) in std::mem::take(&mut self.unwatched) {
            row.visit_symbols(visit);
            self.unwatched.insert((table, row));
        }
        for (_, old, new) in self.writers.iter_mut().flat_map(|writer| &mut writer.rows) {
            old.visit_symbols(visit);
            new.visit_symbols(visit);
        }
        for (mut read, reach) in std::mem::take(&mut self.committed_reads) {
            read.visit_symbols(visit);
            let known = self.committed_reads.entry(read).or_default();
            *known = reach.max(*known);
        }
    }
}
