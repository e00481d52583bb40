//! Locks single rows.

use super::Run;
use crate::sketch::db::error::{Outcome, SERIALIZATION_FAILURE, Stop, raise};
use crate::sketch::db::transaction::{
    Age, Entry, Request, RowId, RowLock, RowRequest, Stance, Updates, Version, row_name,
};
use crate::sketch::db::tree::Patience;
use crate::sketch::db::{Level, Wanted};
use crate::sketch::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Locker {
    /// A locking `select`, or the check of a foreign key.
    Query(Patience),
    Write,
    /// It wants this very version or none.
    Upsert,
}

pub(super) enum Locked {
    Same,
    /// A commit has replaced the version that was asked for. The lock is on this one.
    Newer(Version),
    Skipped,
}

pub(super) fn concurrent_update<T>() -> Outcome<T> {
    raise(SERIALIZATION_FAILURE, "could not serialize access due to concurrent update")
}

fn answer(is_locked: bool) -> Outcome<Entry> {
    Ok(Entry::Value(Value::Bool(is_locked)))
}

impl Run<'_> {
    /// Skips a row that is deleted, or that this statement has written.
    pub(super) fn lock_row(&mut self, row: &Version, mode: RowLock, locker: Locker) -> Outcome<Locked> {
        Ok(match self.once(|run| run.take_row_lock(row, mode, locker))? {
            Entry::Rows(mut newer) => Locked::Newer(newer.remove(0)),
            Entry::Value(Value::Bool(true)) => Locked::Same,
            Entry::Value(_) => Locked::Skipped,
        })
    }

    fn take_row_lock(&mut self, row: &Version, mode: RowLock, locker: Locker) -> Outcome<Entry> {
        let is_open =
            row.age == Age::PerhapsRekeyed && mode == RowLock::KeyShare && self.session.snapshot.is_some();
        let is_stale = row.age >= mode.stale_at() && (!is_open || self.environment.fails_harmlessly());
        let stance = match (self.session.level, locker) {
            (Level::ReadCommitted, Locker::Upsert) => Stance::Restarts,
            (Level::ReadCommitted, _) => Stance::Follows,
            _ if is_stale => Stance::Doomed,
            _ => Stance::Fails,
        };
        let position = match row.id {
            _ if self.written.contains(&(row.table, row.id)) => return answer(false),
            RowId::Own(_) => return answer(true),
            RowId::Gone if stance == Stance::Fails => return concurrent_update(),
            RowId::Stored(position) if !is_stale || stance != Stance::Restarts => position,
            RowId::Stored(_) | RowId::Gone => return answer(false),
        };
        let (request, patience) = self.request(row, position, mode, locker, stance);
        self.environment.hear_of(Wanted(Request::Row(request.clone())));
        if self.others.iter().any(|other| request.is_blocked_by(other)) {
            let table = self.catalog.tables[row.table].bare_name();
            let is_later = || !self.others.iter().any(|other| request.is_blocked_on_own_version(other));
            return match patience {
                // It may first meet the commit, or a lock of its own. That depends on the ids of the transactions.
                Patience::Wait
                    if stance == Stance::Doomed
                        && (self.granted == Some(&Request::Nothing) || !request.queues && is_later())
                        && self.environment.fails_harmlessly() =>
                {
                    concurrent_update()
                }
                Patience::Wait => Err(Stop::Wait(Box::new(Request::Row(request)))),
                Patience::SkipLocked => answer(false),
                Patience::NoWait => {
                    raise("55P03", format!("could not obtain lock on row in relation \"{table}\""))
                }
            };
        }
        if stance == Stance::Doomed {
            return concurrent_update();
        }
        let work = &mut self.session.work;
        if row.behind > Updates::NONE && !work.locks_version(request.row(), row.behind) {
            work.outlived.insert(request.row(), row.behind);
        }
        let held = work.locks.entry(request.row()).or_insert(mode);
        *held = mode.max(*held);
        let newest = &self.database.tables[row.table][position];
        if is_stale {
            Ok(Entry::Rows(vec![Version::current(row.table, row.id, newest.clone())]))
        } else {
            answer(true)
        }
    }

    /// PostgreSQL heeds `nowait` and `skip locked`, and forms a queue, only on the version that was asked for. For a
    /// lock on a later one it simply waits.
    fn request(
        &self,
        row: &Version,
        position: usize,
        mode: RowLock,
        locker: Locker,
        stance: Stance,
    ) -> (RowRequest, Patience) {
        let place = (row.table, position);
        let holds_version = self.session.work.locks_version(place, row.behind);
        let is_contended =
            holds_version || self.others.iter().any(|other| other.work.locks_version(place, row.behind));
        let has_next_version = row.age != Age::Current
            || self.others.iter().any(|other| other.work.changes.contains_key(&place));
        let mut request = RowRequest {
            table: row.table,
            position,
            mode,
            stance,
            behind: row.behind,
            locks_next: matches!(locker, Locker::Query(_)) && is_contended && has_next_version,
            queues: !holds_version,
            name: row_name(&self.catalog.tables[row.table], &self.database.tables[row.table][position]),
        };
        let is_on_later_version = match stance {
            Stance::Doomed => !self.others.iter().any(|other| request.is_blocked_on_own_version(other)),
            _ if mode != RowLock::KeyShare => false,
            _ => {
                row.age == Age::Updated
                    || self.others.iter().any(|other| {
                        other.work.changes.get(&place).is_some_and(|change| !change.first_rekeys)
                    })
            }
        };
        request.queues &= !is_on_later_version || stance == Stance::Doomed;
        (
            request,
            if let (Locker::Query(patience), false) = (locker, is_on_later_version) {
                patience
            } else {
                Patience::Wait
            },
        )
    }
}
