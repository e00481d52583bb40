//! Waiters that a rollback to a savepoint does not wake.
//!
//! PostgreSQL makes a waiter wait for the savepoint in which a lock was taken. Once that one is released, it waits for
//! the whole transaction. So if the savepoint around it is rolled back, the lock is gone and the waiter is *stranded*.

use std::collections::BTreeMap;

use super::{Key, Request, RowLock, Session, Work};

/// What released savepoints have handed up to one that is still open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inherited {
    /// By table and position: the lock from before the savepoint, and that at its release.
    pub rows: BTreeMap<(usize, usize), (Option<RowLock>, RowLock)>,
    /// Sorted.
    pub keys: Vec<Key>,
}

impl Inherited {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.keys.is_empty()
    }

    fn holds_up(&self, request: &Request) -> bool {
        match request {
            Request::Row(wanted) => self.rows.get(&wanted.row()).is_some_and(|(before, after)| {
                after.conflicts_with(wanted.mode)
                    && !before.is_some_and(|held| held.conflicts_with(wanted.mode))
            }),
            Request::Key(key) => self.keys.contains(key),
            Request::Advisory(_) | Request::Nothing => false,
        }
    }
}

impl Session {
    /// `before` is the work at the start of the savepoint, which has just been released.
    pub(in crate::sketch::db) fn inherit(&mut self, before: &Work) {
        let Work { locks, keys, inherited, .. } = &mut self.work;
        if self.savepoints.is_empty() {
            return *inherited = Inherited::default();
        }
        for (row, &lock) in locks.iter().filter(|(row, lock)| before.locks.get(row) != Some(lock)) {
            let earlier = before.inherited.rows.get(row).map_or(before.locks.get(row).copied(), |old| old.0);
            inherited.rows.insert(*row, (earlier, lock));
        }
        inherited.keys = keys
            .iter()
            .filter(|key| !before.keys.contains(key) || before.inherited.keys.contains(key))
            .cloned()
            .collect();
    }

    /// Goes back to the work at the start of a savepoint.
    pub(in crate::sketch::db) fn return_to(&mut self, saved: Work, others: &mut [Session]) {
        let is_free = |tag: &u8| others.iter().all(|other| other.strands != Some(*tag));
        let tag = self.strands.or_else(|| (0..=u8::MAX).find(is_free));
        for other in others {
            let is_held_up =
                |request| self.work.inherited.holds_up(request) && Request::is_blocked_by(request, self);
            if other.stranded_by.is_none()
                && other.awaited().is_some_and(|awaited| is_held_up(&awaited.request))
            {
                (other.stranded_by, self.strands) = (tag, tag);
            }
        }
        self.work = saved;
    }

    /// Call it when the whole transaction ends or fails.
    pub(in crate::sketch::db) fn free_stranded(&mut self, others: &mut [Session]) {
        let Some(tag) = self.strands.take() else { return };
        others.iter_mut().for_each(|other| _ = other.stranded_by.take_if(|by| *by == tag));
    }

    /// Whether it has stranded a waiter, or its next rollback could.
    pub(in crate::sketch::db) fn affects_waiters(&self) -> bool {
        self.strands.is_some() || !self.work.inherited.is_empty()
    }
}
