//! Which rows a statement finds and locks, as in PostgreSQL.

use super::store::{Grant, Lock, Mode, Resource, Rows, matching};
use super::{Attempt, Interpreter, Open};
use crate::conseqa::model::{ObjectId, StatementKind};
use crate::testing::cases::file::Row;
use crate::testing::drive::protocol::AbortReason;

/// Why a statement did not simply run.
pub enum Stop {
    Waits,
    Aborted(AbortReason),
    Rejected,
    DuplicateInsert,
}

impl Interpreter<'_> {
    pub(super) fn lock(&mut self, attempt: &Attempt, resource: Resource, mode: Mode) -> Result<(), Stop> {
        match self.store.take(Lock { owner: attempt.name.clone(), resource, mode }) {
            Grant::Taken => Ok(()),
            Grant::Waits => Err(Stop::Waits),
            Grant::Deadlock => Err(Stop::Aborted(AbortReason::Deadlock)),
        }
    }

    /// Code stops at "not found", so a row that was missing stays so.
    pub(super) fn visible(&self, open: &Open, object: ObjectId, selector: &Row) -> Rows {
        if open.missing.contains(&(object, selector.clone())) {
            return Rows::new();
        }
        let base = open.snapshot.as_ref().map_or(&self.store.rows, |(rows, _)| rows);
        matching(open.draft.over(base), object, selector)
    }

    pub(super) fn find(
        &mut self,
        attempt: &Attempt,
        open: &mut Open,
        object: ObjectId,
        kind: &StatementKind,
        selector: &Row,
    ) -> Result<Rows, Stop> {
        if matches!(kind, StatementKind::Insert { .. } | StatementKind::Upsert { .. }) {
            let key = self.key_of(object, selector);
            if matches!(kind, StatementKind::Insert { .. }) {
                self.lock(attempt, Resource::Row(key.clone()), Mode::Inserting)?;
            } else {
                self.lock_unchanged(attempt, open, &key, Mode::Exclusive)?;
            }
            open.missing.retain(|(other, selector)| self.key_of(*other, selector) != key);
            return Ok(matching(open.draft.over(&self.store.rows), object, selector));
        }
        let found = self.visible(open, object, selector);
        let mut identity = self.model[object].identity.iter();
        if found.is_empty() && identity.all(|part| selector.contains_key(&part.to_string())) {
            open.missing.push((object, selector.clone()));
        }
        let mode = match kind {
            StatementKind::Read { .. } => return Ok(found),
            StatementKind::Lock { exclusive: false, .. } => Mode::Shared,
            _ => Mode::Exclusive,
        };
        found.keys().try_for_each(|key| self.lock_unchanged(attempt, open, key, mode))?;
        Ok(found)
    }

    /// Under a snapshot, the first to write a row wins.
    fn lock_unchanged(
        &mut self,
        attempt: &Attempt,
        open: &Open,
        key: &(ObjectId, String),
        mode: Mode,
    ) -> Result<(), Stop> {
        self.lock(attempt, Resource::Row(key.clone()), mode)?;
        match &open.snapshot {
            Some((_, seen))
                if !open.draft.0.contains_key(key) && seen.get(key) != self.store.versions.get(key) =>
            {
                Err(Stop::Aborted(AbortReason::Conflict))
            }
            _ => Ok(()),
        }
    }
}
