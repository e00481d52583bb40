//! Foreign keys. As in PostgreSQL, they are triggers that fire in order once the statement has written all its rows.

use super::Run;
use super::row_locks::{Locked, Locker, concurrent_update};
use crate::sketch::db::catalog::{ForeignKey, Reaction};
use crate::sketch::db::database::Tuple;
use crate::sketch::db::error::{FOREIGN_KEY_VIOLATION, Outcome, raise};
use crate::sketch::db::scalar::{canonical, cast, evaluate, fit};
use crate::sketch::db::transaction::{RowLock, Version};
use crate::sketch::db::tree::Patience;
use crate::sketch::value::Value;

pub(super) enum Trigger {
    /// A child row must have its parent.
    Check { key: usize, child: Version },
    /// A parent row has lost its key.
    React { key: usize, old: Tuple, new: Option<Tuple> },
}

fn pick(row: &[Value], columns: &[usize]) -> Vec<Value> {
    columns.iter().map(|&column| canonical(&row[column])).collect()
}

impl Run<'_> {
    /// An update that keeps a reference is not checked, unless this transaction made the version that it replaces.
    pub(super) fn queue_triggers(&mut self, old: Option<&Version>, new: Option<&Version>, was_own: bool) {
        let keys = || self.catalog.foreign_keys.iter().enumerate();
        let keeps = |columns| {
            old.zip(new).is_some_and(|(old, new)| pick(&old.values, columns) == pick(&new.values, columns))
        };
        for (key, foreign) in keys() {
            if let Some(old) =
                old.filter(|old| old.table == foreign.parent && !keeps(&foreign.parent_columns))
            {
                self.triggers.push_back(Trigger::React {
                    key,
                    old: old.values.clone(),
                    new: new.map(|new| new.values.clone()),
                });
            }
        }
        for (key, foreign) in keys() {
            if let Some(new) =
                new.filter(|new| new.table == foreign.child && (was_own || !keeps(&foreign.columns)))
            {
                self.triggers.push_back(Trigger::Check { key, child: new.clone() });
            }
        }
    }

    pub(super) fn fire_triggers(&mut self) -> Outcome<()> {
        while let Some(trigger) = self.triggers.pop_front() {
            // Each trigger is a command of its own, and sees what those before it wrote.
            self.written.clear();
            self.count_visit()?;
            match trigger {
                Trigger::Check { key, child } => self.check_child(&self.catalog.foreign_keys[key], &child)?,
                Trigger::React { key, old, new } => {
                    self.react(&self.catalog.foreign_keys[key], &old, new.as_ref())?
                }
            }
        }
        Ok(())
    }

    /// Whether it can lock one of `rows`, and that one still has `wanted` in these columns.
    fn share_any(&mut self, rows: Vec<Version>, columns: &[usize], wanted: &[Value]) -> Outcome<bool> {
        for row in rows {
            match self.lock_row(&row, RowLock::KeyShare, Locker::Query(Patience::Wait))? {
                Locked::Same => return Ok(true),
                Locked::Newer(newer) if pick(&newer.values, columns) == wanted => return Ok(true),
                Locked::Newer(_) | Locked::Skipped => {}
            }
        }
        Ok(false)
    }

    /// A parent is looked for in the transaction's snapshot.
    fn has_parent(&mut self, key: &ForeignKey, wanted: &[Value]) -> Outcome<bool> {
        let parents = self.rows_once(|run| {
            let mut rows = run.session.view(run.catalog, run.database, key.parent);
            rows.retain(|row| pick(&row.values, &key.parent_columns) == wanted);
            // The snapshot can show a row that has lost the key beside its own. PostgreSQL takes either.
            if rows.len() > 1 {
                let fails = run.environment.fails_harmlessly();
                rows.sort_by_key(|row| run.session.work.written(row.table, row.id).is_some() == fails);
            }
            Ok(rows)
        })?;
        self.share_any(parents, &key.parent_columns, wanted)
    }

    /// Children are looked for among all commits so far.
    fn children(&mut self, key: &ForeignKey, wanted: &[Value]) -> Outcome<Vec<Version>> {
        self.rows_once(|run| {
            let rows = run.session.newest_view(run.catalog, run.database, key.child);
            Ok(rows.into_iter().filter(|row| pick(&row.values, &key.columns) == wanted).collect())
        })
    }

    fn check_child(&mut self, key: &ForeignKey, child: &Version) -> Outcome<()> {
        let wanted = pick(&child.values, &key.columns);
        let nulls = wanted.iter().filter(|value| **value == Value::None).count();
        let is_live = |run: &mut Self| {
            Ok(run.session.work.written(child.table, child.id) == Some(&Some(child.values.clone())))
        };
        if nulls == wanted.len()
            || nulls > 0 && !key.match_full
            || !self.test_once(is_live)?
            || nulls == 0 && self.has_parent(key, &wanted)?
        {
            return Ok(());
        }
        let table = self.catalog.tables[key.child].bare_name();
        raise(
            FOREIGN_KEY_VIOLATION,
            format!("insert or update on table \"{table}\" violates foreign key constraint \"{}\"", key.name),
        )
    }

    fn react(&mut self, key: &ForeignKey, old: &Tuple, new: Option<&Tuple>) -> Outcome<()> {
        let wanted = pick(old, &key.parent_columns);
        if wanted.contains(&Value::None) {
            return Ok(());
        }
        let reaction = if new.is_some() { &key.on_update } else { &key.on_delete };
        if !matches!(reaction, Reaction::NoAction | Reaction::Restrict) {
            for child in self.children(key, &wanted)? {
                self.change_child(key, reaction, child, &wanted, new)?;
            }
            // A default may be the very key that was lost.
            if !matches!(reaction, Reaction::SetDefault(_)) {
                return Ok(());
            }
            self.written.clear();
        }
        if *reaction != Reaction::Restrict && self.has_parent(key, &wanted)? {
            return Ok(());
        }
        let children = self.children(key, &wanted)?;
        if !self.share_any(children, &key.columns, &wanted)? {
            return Ok(());
        }
        let [parent, child] = [key.parent, key.child].map(|table| self.catalog.tables[table].bare_name());
        let message = format!(
            "update or delete on table \"{parent}\" violates foreign key constraint \"{}\" on table \"{child}\"",
            key.name
        );
        raise(FOREIGN_KEY_VIOLATION, message)
    }

    fn change_child(
        &mut self,
        key: &ForeignKey,
        reaction: &Reaction,
        mut child: Version,
        wanted: &[Value],
        parent: Option<&Tuple>,
    ) -> Outcome<()> {
        loop {
            let new = self.reacted(key, reaction, &child, parent)?;
            match self.lock_row(&child, self.lock_to_write(&child, new.as_ref()), Locker::Write)? {
                Locked::Same if !self.session.sees(&child) => return concurrent_update(),
                Locked::Same => return self.replace_row(&child, new.as_ref()),
                Locked::Newer(newer) if pick(&newer.values, &key.columns) == wanted => child = newer,
                Locked::Newer(_) | Locked::Skipped => return Ok(()),
            }
        }
    }

    /// What becomes of a child. `None` if it is deleted.
    fn reacted(
        &mut self,
        key: &ForeignKey,
        reaction: &Reaction,
        child: &Version,
        parent: Option<&Tuple>,
    ) -> Outcome<Option<Tuple>> {
        let columns = &self.catalog.tables[key.child].columns;
        let mut values = child.values.to_vec();
        match (reaction, parent) {
            (Reaction::SetNull(targets), _) => {
                targets.iter().for_each(|&target| values[target] = Value::None)
            }
            (Reaction::SetDefault(targets), _) => {
                for &target in targets {
                    values[target] = match &columns[target].default {
                        Some(Ok(default)) => evaluate(&default.expr, self)?,
                        _ => Value::None,
                    };
                }
            }
            (_, None) => return Ok(None),
            (_, Some(parent)) => {
                for (&target, &source) in key.columns.iter().zip(&key.parent_columns) {
                    let value = cast(parent[source].clone(), &columns[target].kind)?;
                    values[target] = match columns[target].modifier {
                        Some(modifier) => fit(value, modifier, false)?,
                        None => value,
                    };
                }
            }
        }
        self.complete(key.child, values).map(Some)
    }
}
