//! Who waits for whom.

use super::{AdvisoryLock, Key, Session};
use crate::sketch::db::Schema;
use crate::sketch::value::Value;

/// From weak to strong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RowLock {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

impl RowLock {
    fn conflicts_with(self, other: Self) -> bool {
        match self.max(other) {
            Self::Update => true,
            Self::NoKeyUpdate => self.min(other) != Self::KeyShare,
            Self::Share | Self::KeyShare => false,
        }
    }

    pub fn clause(self) -> &'static str {
        match self {
            Self::KeyShare => "for key share",
            Self::Share => "for share",
            Self::NoKeyUpdate => "for no key update",
            Self::Update => "for update",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowRequest {
    pub table: usize,
    pub position: usize,
    pub mode: RowLock,
    /// The weakest update of the row after which it no longer wants the lock.
    pub ends_at: Option<super::Age>,
    /// What names the row, for people.
    pub name: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Request {
    Row(RowRequest),
    /// That the transaction which holds this unique key ends.
    Key(Key),
    Advisory(AdvisoryLock),
    /// A commit has made the request void.
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Awaited {
    pub request: Request,
    /// How many that wait for the same thing came earlier.
    pub place: usize,
}

impl Request {
    pub fn is_for_same_thing(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Row(one), Self::Row(other)) => (one.table, one.position) == (other.table, other.position),
            (Self::Key(one), Self::Key(other)) => one == other,
            (Self::Advisory(one), Self::Advisory(other)) => one.key == other.key,
            _ => false,
        }
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Row(one), Self::Row(two)) => {
                self.is_for_same_thing(other) && one.mode.conflicts_with(two.mode)
            }
            (Self::Advisory(one), Self::Advisory(two)) => one.conflicts_with(two),
            _ => self.is_for_same_thing(other),
        }
    }

    pub fn is_blocked_by(&self, holder: &Session) -> bool {
        match self {
            Self::Row(row) => holder
                .work
                .locks
                .get(&(row.table, row.position))
                .is_some_and(|held| held.conflicts_with(row.mode)),
            Self::Key(key) => holder.work.keys.contains(key),
            Self::Advisory(lock) => holder.work.advisory.iter().any(|held| held.conflicts_with(lock)),
            Self::Nothing => false,
        }
    }

    /// One who already holds a weaker lock passes the queue, which may be waiting for that very lock.
    pub fn is_upgrade_for(&self, session: &Session) -> bool {
        match self {
            Self::Row(row) => session.work.locks.contains_key(&(row.table, row.position)),
            Self::Advisory(lock) => session.work.advisory.iter().any(|held| held.key == lock.key),
            Self::Key(_) | Self::Nothing => false,
        }
    }
}

/// The place of a newcomer.
pub fn join_queue(others: &[Session], request: &Request) -> usize {
    others
        .iter()
        .filter_map(Session::awaited)
        .filter(|other| other.request.is_for_same_thing(request))
        .count()
}

/// Moves up those who stood behind `leaver`.
pub fn leave_queue(others: &mut [Session], leaver: &Awaited) {
    for waiting in others.iter_mut().filter_map(|other| other.waiting.as_mut()) {
        if waiting.1.request.is_for_same_thing(&leaver.request) && waiting.1.place > leaver.place {
            waiting.1.place -= 1;
        }
    }
}

fn holders(sessions: &[&Session], me: usize) -> Vec<usize> {
    let Some(awaited) = sessions[me].awaited() else { return Vec::new() };
    (0..sessions.len())
        .filter(|&other| other != me && awaited.request.is_blocked_by(sessions[other]))
        .collect()
}

fn earlier_waiters(sessions: &[&Session], me: usize) -> Vec<usize> {
    let Some(mine) = sessions[me].awaited().filter(|mine| !mine.request.is_upgrade_for(sessions[me])) else {
        return Vec::new();
    };
    let is_ahead = |other: &Session| {
        other.awaited().is_some_and(|theirs| {
            let is_upgrade = theirs.request.is_upgrade_for(other);
            theirs.request.conflicts_with(&mine.request)
                && match mine.request {
                    Request::Advisory(_) => theirs.place < mine.place || is_upgrade,
                    _ => theirs.place < mine.place && !is_upgrade,
                }
        })
    };
    (0..sessions.len()).filter(|&other| is_ahead(sessions[other])).collect()
}

fn waits_for(sessions: &[&Session], from: usize, goal: usize) -> bool {
    let (mut reached, mut next) = (vec![from], 0);
    while let Some(&session) = reached.get(next) {
        for blocker in [holders(sessions, session), earlier_waiters(sessions, session)].concat() {
            if !reached.contains(&blocker) {
                reached.push(blocker);
            }
        }
        next += 1;
    }
    reached.contains(&goal)
}

/// The sessions for which `sessions[me]` waits: holders, and waiters that arrived earlier. Empty once it may
/// resume. Give it all sessions that hold or wait, since PostgreSQL reorders a queue to undo a deadlock.
pub fn blockers(_schema: &Schema, sessions: &[&Session], me: usize) -> Vec<usize> {
    let mut blockers = holders(sessions, me);
    let mut ahead = earlier_waiters(sessions, me);
    match sessions[me].awaited().map(|awaited| &awaited.request) {
        // Those who want a key all wait for its holder, and not for each other.
        Some(Request::Key(_)) if !blockers.is_empty() => ahead.clear(),
        Some(Request::Advisory(_)) => ahead.retain(|&waiter| !waits_for(sessions, waiter, me)),
        _ => {}
    }
    blockers.append(&mut ahead);
    blockers.sort_unstable();
    blockers.dedup();
    blockers
}
