//! Checks and stores single rows.

use super::Run;
use crate::sketch::db::catalog::bit;
use crate::sketch::db::database::Tuple;
use crate::sketch::db::error::{Outcome, Stop, UNIQUE_VIOLATION, past_limit, raise};
use crate::sketch::db::scalar::{RowContext, evaluate};
use crate::sketch::db::transaction::{Key, Request, RowId, RowLock, Version, Work};
use crate::sketch::db::{Wanted, limits};
use crate::sketch::value::Value;

impl Run<'_> {
    /// Fills in the generated columns, and tests what can be tested on the row alone.
    pub(super) fn complete(&self, table: usize, mut row: Vec<Value>) -> Outcome<Tuple> {
        let (table, now) = (&self.catalog.tables[table], self.session.now);
        let name = table.bare_name();
        for (index, column) in table.columns.iter().enumerate() {
            if let Some(generated) = &column.generated {
                row[index] = evaluate(&generated.expr, &mut RowContext { row: &row, now })?;
            }
        }
        if let Some((column, _)) =
            table.columns.iter().zip(&row).find(|(column, value)| column.not_null && **value == Value::None)
        {
            return raise(
                "23502",
                format!(
                    "null value in column \"{}\" of relation \"{name}\" violates not-null constraint",
                    column.name
                ),
            );
        }
        for (constraint, check) in &table.checks {
            if evaluate(&check.expr, &mut RowContext { row: &row, now })? == Value::Bool(false) {
                return raise(
                    "23514",
                    format!("new row for relation \"{name}\" violates check constraint \"{constraint}\""),
                );
            }
        }
        Ok(row.into())
    }

    /// The lock that it takes to replace `old` by `new`, or to delete it.
    pub(super) fn lock_to_write(&self, old: &Version, new: Option<&Tuple>) -> RowLock {
        let table = &self.catalog.tables[old.table];
        let keeps_keys = |new: &Tuple| {
            (0..new.len()).all(|column| new[column] == old.values[column] || !table.is_key_column(column))
        };
        if new.is_some_and(keeps_keys) { RowLock::NoKeyUpdate } else { RowLock::Update }
    }

    fn key(&self, table: usize, index: usize, row: &[Value]) -> Outcome<Option<Key>> {
        Ok(self.catalog.tables[table].unique[index].key(row)?.map(|values| Key { table, index, values }))
    }

    /// The live row other than `except` that has this key, whatever the snapshot. While an open transaction could
    /// still change the answer, it waits.
    fn owner_of(&self, key: &Key, except: RowId) -> Outcome<Option<Version>> {
        let request = Request::Key(key.clone());
        self.environment.hear_of(Wanted(request.clone()));
        if self.others.iter().any(|other| request.is_blocked_by(other)) {
            return Err(Stop::Wait(Box::new(request)));
        }
        for row in self.session.newest_view(self.catalog, self.database, key.table) {
            if row.id != except && self.key(key.table, key.index, &row.values)?.as_ref() == Some(key) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// The row with which `values` would conflict in this index.
    pub(super) fn conflicting_row(
        &self,
        table: usize,
        index: usize,
        values: &[Value],
    ) -> Outcome<Option<Version>> {
        self.key(table, index, values)?.map_or(Ok(None), |key| self.owner_of(&key, RowId::Gone))
    }

    fn note_write(&mut self, table: usize) {
        self.activity.wrote = true;
        if let Some(dependencies) = &mut self.session.dependencies {
            dependencies.tables_written |= bit(table);
        }
    }

    /// Enters a row that is already stored into one index, and gives whether its transaction had not held the key.
    fn enter_key(&mut self, key: &Key, id: RowId) -> Outcome<bool> {
        self.test_once(|run| match run.owner_of(key, id)? {
            None => Ok(run.session.work.hold_key(key.clone())),
            Some(owner) => {
                run.note_write(key.table);
                run.activity.collision = Some(Version::current(key.table, id, owner.values));
                let name = &run.catalog.tables[key.table].unique[key.index].name;
                raise(UNIQUE_VIOLATION, format!("duplicate key value violates unique constraint \"{name}\""))
            }
        })
    }

    /// Gives false, and leaves nothing behind, if another took a key of `arbiters` while this one waited.
    pub(super) fn insert_row(&mut self, table: usize, values: &Tuple, arbiters: &[usize]) -> Outcome<bool> {
        let row = self
            .rows_once(|run| {
                run.note_write(table);
                let inserts = &mut run.session.work.inserts;
                if run.database.tables[table].len() + inserts.iter().filter(|(of, _)| *of == table).count()
                    >= limits::TABLE_ROWS
                {
                    return past_limit(format!(
                        "table {} grew past {} rows",
                        run.catalog.tables[table].name,
                        limits::TABLE_ROWS
                    ));
                }
                inserts.push((table, Some(values.clone())));
                Ok(vec![Version::current(table, RowId::Own(inserts.len() - 1), values.clone())])
            })?
            .remove(0);
        let (mut entered, mut is_beaten) = (Vec::new(), false);
        for index in 0..self.catalog.tables[table].unique.len() {
            let Some(key) = self.key(table, index, values)? else { continue };
            if arbiters.contains(&index)
                && self.test_once(|run| Ok(!matches!(run.owner_of(&key, row.id), Ok(None))))?
            {
                is_beaten = true;
            } else if self.enter_key(&key, row.id)? {
                entered.push(key);
            }
        }
        if is_beaten {
            return self.test_once(|run| {
                run.session.work.keys.retain(|key| !entered.contains(key));
                run.session.work.replace(table, row.id, None);
                Ok(false)
            });
        }
        self.written.insert((table, row.id));
        self.queue_triggers(None, Some(&row), false);
        Ok(true)
    }

    /// Replaces or deletes a row that is locked.
    pub(super) fn replace_row(&mut self, old: &Version, new: Option<&Tuple>) -> Outcome<()> {
        let (table, indexes) = (old.table, 0..self.catalog.tables[old.table].unique.len());
        let old_keys: Vec<_> =
            indexes.map(|index| self.key(table, index, &old.values)).collect::<Outcome<_>>()?;
        let was_own = self.test_once(|run| {
            run.note_write(table);
            // A savepoint has an id of its own, so its update does not take on a lock from outside it.
            let is_locked_outside = |outside: &Work| {
                matches!(old.id, RowId::Stored(at) if outside.locks.get(&(table, at)) == Some(&RowLock::Update))
            };
            let is_locked_outside = run.session.savepoints.last().is_some_and(is_locked_outside);
            let needed = run.lock_to_write(old, new);
            let work = &mut run.session.work;
            let was_own = work.written(table, old.id).is_some();
            work.replace_under(table, old.id, new.cloned(), needed, is_locked_outside);
            for key in old_keys.iter().flatten() {
                work.hold_key(key.clone());
            }
            Ok(was_own)
        })?;
        self.written.insert((table, old.id));
        for (index, old_key) in old_keys.iter().enumerate() {
            if let Some(new) = new
                && let Some(key) = self.key(table, index, new)?.filter(|key| Some(key) != old_key.as_ref())
            {
                self.enter_key(&key, old.id)?;
            }
        }
        self.queue_triggers(
            Some(old),
            new.map(|new| Version::current(table, old.id, new.clone())).as_ref(),
            was_own,
        );
        Ok(())
    }
}
