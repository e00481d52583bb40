//! `insert`, `update` and `delete`.

use super::row_locks::{Locked, Locker, concurrent_update};
use super::scan::feed;
use super::{RowSink, Run};
use crate::sketch::db::database::Tuple;
use crate::sketch::db::error::{Outcome, raise};
use crate::sketch::db::scalar::{evaluate, evaluate_all};
use crate::sketch::db::transaction::{RowId, RowLock, Version};
use crate::sketch::db::tree::{Action, Assignments, ConflictUpdate, OnConflict, Write};

impl<'a> Run<'a> {
    /// Gives `sink` what it returns for each row that it writes, even if that has no columns.
    pub(super) fn write(&mut self, write: &'a Write, sink: RowSink<'_, 'a>) -> Outcome<bool> {
        self.each(&write.from, &mut |run| match &write.action {
            Action::Insert { rows, on_conflict } => feed(rows, |row| {
                let values = evaluate_all(row, run)?;
                let values = run.complete(write.table, values)?;
                let written = match on_conflict {
                    Some(on_conflict) => run.upsert(write, on_conflict, values)?,
                    None => run.insert_row(write.table, &values, &[])?.then_some(values),
                };
                let Some(written) = written else { return Ok(true) };
                run.stand_on(write.target, Version::current(write.table, RowId::Gone, written));
                let returned = evaluate_all(&write.returning, run)?;
                sink(run, returned)
            }),
            Action::Update(_) | Action::Delete => {
                let frame = run.frame.clone();
                let returned = match run.change(write)? {
                    true => Some(evaluate_all(&write.returning, run)?),
                    false => None,
                };
                run.frame = frame;
                returned.map_or(Ok(true), |returned| sink(run, returned))
            }
        })
    }

    fn assigned(&mut self, old: &Version, assignments: &Assignments) -> Outcome<Tuple> {
        let mut values = old.values.to_vec();
        for (column, value) in assignments {
            values[*column] = evaluate(value, self)?;
        }
        self.complete(old.table, values)
    }

    /// Updates or deletes the frame's row, and leaves the frame on what `returning` sees. The new version is worked
    /// out and checked before any wait, and again after it.
    fn change(&mut self, write: &'a Write) -> Outcome<bool> {
        loop {
            let old = self.frame.rows[write.target].clone().expect("the target is never outer-joined");
            let new = match &write.action {
                Action::Update(assignments) => Some(self.assigned(&old, assignments)?),
                _ => None,
            };
            match self.lock_row(&old, self.lock_to_write(&old, new.as_ref()), Locker::Write)? {
                Locked::Skipped => return Ok(false),
                Locked::Newer(newer) => {
                    self.stand_on(write.target, newer);
                    if !self.recheck(&write.from)? {
                        return Ok(false);
                    }
                }
                Locked::Same => {
                    self.replace_row(&old, new.as_ref())?;
                    self.stand_on(write.target, Version { values: new.unwrap_or(old.values), ..old });
                    return Ok(true);
                }
            }
        }
    }

    /// Gives the version that it wrote, if any.
    fn upsert(&mut self, write: &Write, on_conflict: &OnConflict, values: Tuple) -> Outcome<Option<Tuple>> {
        loop {
            let mut found = Vec::new();
            // After a wait, it does not look again in the indexes that it has passed.
            for &index in &on_conflict.arbiters {
                found = self.rows_once(|run| match run.conflicting_row(write.table, index, &values)? {
                    Some(row) if on_conflict.update.is_none() && !run.session.sees(&row) => {
                        concurrent_update()
                    }
                    row => Ok(Vec::from_iter(row)),
                })?;
                if !found.is_empty() {
                    break;
                }
            }
            match (found.first(), &on_conflict.update) {
                (None, _) => {
                    if self.insert_row(write.table, &values, &on_conflict.arbiters)? {
                        return Ok(Some(values));
                    }
                }
                (Some(_), None) => return Ok(None),
                (Some(old), Some(update)) => {
                    if self.lock_conflicting(old, update)? {
                        return self.update_conflicting(write, update, old, &values);
                    }
                }
            }
        }
    }

    /// The lock goes by the columns that are assigned, whether or not they change. If the row is changed meanwhile,
    /// the search for a conflict starts again.
    fn lock_conflicting(&mut self, old: &Version, update: &ConflictUpdate) -> Outcome<bool> {
        if self.written.contains(&(old.table, old.id)) {
            return raise("21000", "ON CONFLICT DO UPDATE command cannot affect row a second time");
        }
        let table = &self.catalog.tables[old.table];
        let assigns_key = update.assignments.iter().any(|(column, _)| table.is_key_column(*column));
        let is_locked = matches!(
            self.lock_row(
                old,
                if assigns_key { RowLock::Update } else { RowLock::NoKeyUpdate },
                Locker::Upsert
            )?,
            Locked::Same
        );
        if is_locked && !self.session.sees(old) { concurrent_update() } else { Ok(is_locked) }
    }

    fn update_conflicting(
        &mut self,
        write: &Write,
        update: &ConflictUpdate,
        old: &Version,
        excluded: &Tuple,
    ) -> Outcome<Option<Tuple>> {
        self.stand_on(write.target, old.clone());
        self.frame.slots[update.excluded.clone()].clone_from_slice(excluded);
        if !self.all_hold(update.condition.as_slice())? {
            return Ok(None);
        }
        let new = self.assigned(old, &update.assignments)?;
        // A generated column can change a key that was not assigned.
        self.lock_row(old, self.lock_to_write(old, Some(&new)), Locker::Write)?;
        self.replace_row(old, Some(&new))?;
        Ok(Some(new))
    }
}
