//! How one operation can meet other sessions, so that a search can tell which steps commute without running them.

use super::catalog::{Catalog, bit};
use super::scalar::Comparison;
use super::schema::Tables;
use super::transaction::{Age, Awaited, Level, Progress, Request, RowLock, Session, Views, Work};
use super::tree::{Action, Body, Effect, Expr, Input, Op, Patience, Relation, Rows, Statement};

/// A lock or a unique key that a statement wanted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted(pub(super) Request);

/// What a session holds and waits for, without its data. That is all that [`Footprint::meets`] and
/// [`blockers`](super::blockers) look at, and many sessions share it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Grip(Session);

impl Grip {
    pub fn of(session: &Session) -> Self {
        let Work { locks, outlived, keys, advisory, changes: _, inserts: _, inherited: _ } =
            session.work.clone();
        let waiting = session.waiting.as_deref().map(|(progress, awaited)| {
            let (arguments, views, journal) = Default::default();
            Box::new((Progress { arguments, views, journal, ..*progress }, awaited.clone()))
        });
        Self(Session {
            work: Work { locks, outlived, keys, advisory, ..Work::default() },
            snapshot: session.snapshot.as_ref().map(|_| Views::new()),
            waiting,
            strands: session.strands,
            stranded_by: session.stranded_by,
            ..Session::begin(session.level)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// In order, whether or not it got them.
    pub wanted: Vec<Wanted>,
    /// If it waits for the first of them, it then does just what it would do if it started after the wait.
    pub waits_plainly: bool,
    /// The tables that a commit writes, and those in which it moves rows to other positions.
    written: Tables,
    reordered: Tables,
    /// By table and position. Whoever shares the key of one counts the update.
    updated: Vec<(usize, usize)>,
    is_serializable: bool,
    is_queued: bool,
    affects_waiters: bool,
}

impl Footprint {
    /// To be called before each operation of `session`.
    pub fn include(&mut self, session: &Session, commits: bool) {
        self.is_serializable |= session.level == Level::Serializable;
        self.is_queued |= session.is_waiting();
        self.affects_waiters |= session.affects_waiters();
        if commits {
            for (&(table, position), change) in &session.work.changes {
                self.updated.push((table, position));
                self.written |= bit(table);
                self.reordered |=
                    if change.age > Age::Updated || change.values.is_none() { bit(table) } else { 0 };
            }
            self.reordered |= session.work.inserts.iter().fold(0, |all, &(table, _)| all | bit(table));
            self.written |= self.reordered;
        }
    }

    /// False if the operation goes the same way beside `other`, and leaves it as it is. Where it waits, its place in
    /// the queue can still depend on `other`.
    pub fn meets(&self, other: &Session) -> bool {
        let has_views = other.snapshot.is_some() || other.is_waiting();
        self.wanted.iter().any(|wanted| wanted.is_held_up_by(other))
            || self.is_serializable && other.level == Level::Serializable
            || self.is_queued && other.is_waiting()
            || self.affects_waiters && (other.is_waiting() || other.strands.is_some())
            || self.written != 0 && has_views
            || self.updated.iter().any(|row| other.work.locks.contains_key(row))
            || self.reordered != 0
                && other.work.locks.keys().any(|&(table, _)| self.reordered & bit(table) != 0)
    }

    /// Whether it waits plainly for `holder`. Beside a mere key share, a third could change the row meanwhile, and a
    /// holder in nested savepoints could strand it.
    pub fn waits_plainly_for(&self, holder: &Session) -> bool {
        self.waits_plainly
            && holder.savepoints.len() < 2
            && !holder.affects_waiters()
            && self.wanted.first().is_some_and(|Wanted(first)| match first {
                Request::Row(row) => {
                    first.is_blocked_by(holder)
                        && holder.work.locks[&(row.table, row.position)] > RowLock::KeyShare
                }
                _ => first.is_blocked_by(holder),
            })
    }
}

impl Session {
    /// Whether it holds nothing, and waits for a row on which `holder` lets nobody have any lock.
    pub fn is_shut_out_by(&self, holder: &Self) -> bool {
        let Some(Awaited { request: Request::Row(row), .. }) = self.awaited() else { return false };
        holder.work.locks.get(&row.row()) == Some(&RowLock::Update)
            && self.work == Work::default()
            && self.strands.is_none()
    }
}

impl Wanted {
    fn is_held_up_by(&self, other: &Session) -> bool {
        match &self.0 {
            Request::Row(row) => row.conflicts_with_holder(other),
            advisory @ Request::Advisory(_)
                if other.awaited().is_some_and(|theirs| theirs.request.conflicts_with(advisory)) =>
            {
                true
            }
            request => request.is_blocked_by(other),
        }
    }
}

/// What a statement can do to the keys of rows, with all its cascades.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upheaval {
    pub(super) inserts: Tables,
    pub(super) deletes: Tables,
    pub(super) rekeys: Tables,
    pub(super) shares_advisory_locks: bool,
}

impl Upheaval {
    pub fn and(self, other: Self) -> Self {
        Self {
            inserts: self.inserts | other.inserts,
            deletes: self.deletes | other.deletes,
            rekeys: self.rekeys | other.rekeys,
            shares_advisory_locks: self.shares_advisory_locks || other.shares_advisory_locks,
        }
    }
}

/// The one thing that a statement is about, if it reads nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Named by its primary key and by nothing more, since a row that fails a re-check stays locked.
    Row {
        table: usize,
        /// It is a `select`, so it wants no other lock or key.
        only_locks: bool,
    },
    NewRow,
    AdvisoryLock,
}

impl Target {
    /// Whether, under read committed, a statement that waited for it ends as one that starts after the wait, given
    /// all that other statements can do.
    pub fn is_stable(self, all: Upheaval) -> bool {
        match self {
            // Otherwise another row could take its key meanwhile.
            Self::Row { table, .. } => (all.rekeys | all.inserts & all.deletes) & bit(table) == 0,
            Self::NewRow => true,
            Self::AdvisoryLock => !all.shares_advisory_locks,
        }
    }

    pub(super) fn of(catalog: &Catalog, statement: &Statement, parameters: usize) -> Option<Self> {
        let [query] = statement.queries.as_slice() else { return None };
        let is_given = |expr: &Expr| {
            !expr.has_effect()
                && expr.inputs().all(|input| matches!(input, Input::Slot(slot) if slot < parameters))
        };
        let is_pure = |expr: &Expr| !expr.has_effect();
        let by_key = |from: &Relation| {
            let source =
                if let Relation::Source(source) = from { &statement.sources[*source] } else { return None };
            let Rows::Table(table) = source.rows else { return None };
            let column = |side: &Expr, other: &Expr| match side.op {
                Op::Input(Input::Slot(slot)) if source.slots.contains(&slot) && is_given(other) => {
                    Some(slot - source.slots.start)
                }
                _ => None,
            };
            let fixed = source.filter.iter().map(|test| match (&test.op, test.arguments.as_slice()) {
                (Op::Compare(Comparison::Equal, _), [left, right]) => {
                    column(left, right).or(column(right, left))
                }
                _ => None,
            });
            let (fixed, key): (Vec<usize>, _) =
                (fixed.collect::<Option<_>>()?, &catalog.tables[table].primary_key);
            let is_key = !key.is_empty()
                && key.iter().all(|at| fixed.contains(at))
                && fixed.iter().all(|at| key.contains(at));
            is_key.then_some(Self::Row { table, only_locks: matches!(query.body, Body::Select(_)) })
        };
        match &query.body {
            _ if !statement.subqueries.is_empty() => None,
            Body::Select(select) => {
                match (&select.from, select.outputs.as_slice(), select.locks.as_slice()) {
                    (
                        Relation::Unit(tests),
                        [Expr { op: Op::Effect(Effect::AdvisoryLock { waits: true, .. }), arguments }],
                        _,
                    ) => (tests.is_empty() && arguments.iter().all(is_given)).then_some(Self::AdvisoryLock),
                    // After a wait, `for key share` can give the version that it saw before.
                    (from, outputs, [lock])
                        if lock.patience == Patience::Wait
                            && lock.mode != RowLock::KeyShare
                            && outputs.iter().all(is_pure)
                            && select.order.is_empty() =>
                    {
                        by_key(from)
                    }
                    _ => None,
                }
            }
            Body::Write(write) if !write.returning.iter().all(is_pure) => None,
            Body::Write(write) => match (&write.action, &write.from) {
                (Action::Insert { rows, .. }, Relation::Unit(tests)) => {
                    (tests.is_empty() && rows.len() == 1 && rows[0].iter().all(is_pure))
                        .then_some(Self::NewRow)
                }
                (Action::Update(assignments), from)
                    if assignments.iter().all(|(_, value)| is_pure(value)) =>
                {
                    by_key(from)
                }
                (Action::Delete, from) => by_key(from),
                _ => None,
            },
        }
    }
}
