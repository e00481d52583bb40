//! Who waits for whom.

use super::{AdvisoryLock, Age, Key, Session, Updates};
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
    pub fn conflicts_with(self, other: Self) -> bool {
        match self.max(other) {
            Self::Update => true,
            Self::NoKeyUpdate => self.min(other) != Self::KeyShare,
            Self::Share | Self::KeyShare => false,
        }
    }

    /// From which age on a version cannot be locked in this way.
    pub fn stale_at(self) -> Age {
        if self == Self::KeyShare { Age::PerhapsRekeyed } else { Age::Updated }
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

/// What a waiter does about an update of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stance {
    /// It goes on to the new version.
    Follows,
    /// An upsert looks for a conflict again.
    Restarts,
    /// It has a snapshot, and will fail.
    Fails,
    /// That has happened, but it first waits for those who still lock the old version.
    Doomed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowRequest {
    pub table: usize,
    pub position: usize,
    pub mode: RowLock,
    pub stance: Stance,
    /// How many commits have updated the row since the version that it asked for.
    pub behind: Updates,
    /// A locking `select` that waits on an updated version also locks the next one before it leaves the line, even if
    /// it must then fail.
    pub locks_next: bool,
    /// It waits in line, rather than for a transaction alone.
    pub queues: bool,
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

impl RowRequest {
    pub fn row(&self) -> (usize, usize) {
        (self.table, self.position)
    }

    pub fn conflicts_with_holder(&self, holder: &Session) -> bool {
        holder.work.locks.get(&self.row()).is_some_and(|held| held.conflicts_with(self.mode))
    }

    /// Whether it waits for `holder` on the version that it asked for, rather than on a later one.
    pub fn is_blocked_on_own_version(&self, holder: &Session) -> bool {
        self.conflicts_with_holder(holder) && holder.work.locks_version(self.row(), self.behind)
    }

    pub fn is_blocked_by(&self, holder: &Session) -> bool {
        let wants_newest = self.stance != Stance::Doomed || self.locks_next && self.behind == Updates::ONE;
        if wants_newest { self.conflicts_with_holder(holder) } else { self.is_blocked_on_own_version(holder) }
    }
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
            Self::Row(row) => row.is_blocked_by(holder),
            Self::Key(key) => holder.work.keys.contains(key),
            Self::Advisory(lock) => holder.work.advisory.iter().any(|held| held.conflicts_with(lock)),
            Self::Nothing => false,
        }
    }

    /// One who already holds a weaker lock passes the queue, which may be waiting for that very lock.
    pub fn passes_queue(&self, session: &Session) -> bool {
        match self {
            Self::Row(row) => !row.queues,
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
    (0..sessions.len()).filter(|&other| other != me && sessions[me].is_held_up_by(sessions[other])).collect()
}

fn earlier_waiters(sessions: &[&Session], me: usize) -> Vec<usize> {
    let Some(mine) = sessions[me].awaited().filter(|mine| !mine.request.passes_queue(sessions[me])) else {
        return Vec::new();
    };
    let is_ahead = |&other: &usize| {
        let Some(theirs) = sessions[other]
            .awaited()
            .filter(|theirs| other != me && theirs.request.conflicts_with(&mine.request))
        else {
            return false;
        };
        let (is_earlier, passes) = (theirs.place < mine.place, theirs.request.passes_queue(sessions[other]));
        let blockers = holders(sessions, other);
        // Whoever can go on does so in order of arrival.
        let goes_first = is_earlier && blockers.is_empty();
        match (&theirs.request, &mine.request) {
            (Request::Advisory(_), _) => is_earlier || passes,
            // Each version of a row has a queue of its own.
            (Request::Row(theirs), Request::Row(mine)) => {
                let stays = theirs.stance == Stance::Doomed
                    || sessions[other].stranded_by.is_some()
                    || theirs.locks_next && theirs.behind == Updates::ONE
                    || blockers.iter().any(|&holder| theirs.is_blocked_on_own_version(sessions[holder]));
                goes_first || is_earlier && !passes && theirs.behind == mine.behind && stays
            }
            _ => goes_first,
        }
    };
    (0..sessions.len()).filter(is_ahead).collect()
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
    if sessions[me].awaited().is_some_and(|awaited| matches!(awaited.request, Request::Advisory(_))) {
        ahead.retain(|&waiter| !waits_for(sessions, waiter, me));
    }
    blockers.append(&mut ahead);
    blockers.sort_unstable();
    blockers.dedup();
    blockers
}
