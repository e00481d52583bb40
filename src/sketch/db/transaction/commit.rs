//! Makes a transaction's writes the committed rows, and tells the other sessions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::describe::row_name;
use super::{
    Age, Awaited, Entry, Request, RowId, RowRequest, Session, Stance, Updates, Version, Work, committed,
    leave_queue,
};
use crate::sketch::db::catalog::Catalog;
use crate::sketch::db::database::Database;

/// What a commit did to one table.
struct Moves {
    table: usize,
    /// For each old position, the new one and what happened to the row. `None` if it is deleted.
    fates: Vec<Option<(usize, Age)>>,
}

pub fn publish(catalog: &Catalog, database: &mut Database, work: &Work, others: &mut [Session]) {
    let changed = work.changes.keys().map(|(table, _)| *table);
    for table in changed.chain(work.inserts.iter().map(|(table, _)| *table)).collect::<BTreeSet<_>>() {
        let old: Vec<_> = committed(database, table).collect();
        let new = work.overlay(catalog, table, old.iter().cloned());
        let mut moves = Moves { table, fates: vec![None; old.len()] };
        for (position, row) in new.iter().enumerate() {
            if let RowId::Stored(before) = row.id {
                let change = work.changes.get(&(table, before));
                moves.fates[before] = Some((position, change.map_or(Age::Current, |change| change.age)));
            }
        }
        database.tables[table] = Arc::new(new.into_iter().map(|row| row.values).collect());
        moves.end_void_waits(work, others);
        moves.count_outlived(others);
        for other in others.iter_mut() {
            if let Some(snapshot) = &mut other.snapshot {
                let rows = snapshot.entry(table).or_insert_with(|| old.clone());
                rows.iter_mut().for_each(|row| moves.follow(row, true));
                if rows.iter().cloned().eq(committed(database, table)) {
                    snapshot.remove(&table);
                }
            }
            for work in other.savepoints.iter_mut().chain([&mut other.work]) {
                moves.rekey(&mut work.locks);
                moves.rekey(&mut work.outlived);
                moves.rekey(&mut work.changes);
                moves.rekey(&mut work.inherited.rows);
            }
            moves.tell_waiter(catalog, database, other);
        }
    }
}

impl Moves {
    fn follow(&self, row: &mut Version, counts: bool) {
        let (true, RowId::Stored(position)) = (row.table == self.table, row.id) else { return };
        let Some((position, age)) = self.fates[position] else {
            (row.id, row.age, row.behind) = (RowId::Gone, Age::Current, Updates::NONE);
            return;
        };
        (row.id, row.age) = (RowId::Stored(position), row.age.max(age));
        if counts && age != Age::Current {
            row.behind.add_one();
        }
    }

    fn count_outlived(&self, sessions: &mut [Session]) {
        for (position, fate) in self.fates.iter().enumerate() {
            let row = (self.table, position);
            let could_ask = |session: &Session| {
                session.snapshot.is_some()
                    || session.awaited().is_some_and(
                        |awaited| matches!(&awaited.request, Request::Row(request) if request.row() == row),
                    )
            };
            if fate.is_some_and(|(_, age)| age == Age::Updated) && sessions.iter().any(could_ask) {
                let works = sessions
                    .iter_mut()
                    .flat_map(|session| session.savepoints.iter_mut().chain([&mut session.work]));
                works
                    .filter(|work| work.locks.contains_key(&row))
                    .for_each(|work| work.outlived.entry(row).or_default().add_one());
            }
        }
    }

    fn rekey<T>(&self, by_position: &mut BTreeMap<(usize, usize), T>) {
        let moved = |((table, position), item): ((usize, usize), T)| match table == self.table {
            true => (
                (table, self.fates[position].expect("nobody can delete a row that another has locked").0),
                item,
            ),
            false => ((table, position), item),
        };
        *by_position = std::mem::take(by_position).into_iter().map(moved).collect();
    }

    fn end_void_waits(&self, work: &Work, sessions: &mut [Session]) {
        // The next version, which such a waiter would lock, is already replaced.
        let skips_version = |row: &RowRequest| {
            row.stance == Stance::Fails
                && row.locks_next
                && work.changes.get(&row.row()).is_some_and(|change| change.is_repeated)
        };
        for index in 0..sessions.len() {
            if let Some(waiting) = &mut sessions[index].waiting
                && let Request::Row(row) = &waiting.1.request
                && row.table == self.table
                && self.fates[row.position].is_none_or(|(_, age)| {
                    row.stance == Stance::Restarts && age > Age::Updated || skips_version(row)
                })
            {
                let leaver =
                    std::mem::replace(&mut waiting.1, Awaited { request: Request::Nothing, place: 0 });
                leave_queue(sessions, &leaver);
            }
        }
    }

    fn tell_waiter(&self, catalog: &Catalog, database: &Database, session: &mut Session) {
        let has_snapshot = session.snapshot.is_some();
        let Some((progress, awaited)) = session.waiting.as_deref_mut() else { return };
        progress.views.values_mut().flatten().for_each(|row| self.follow(row, has_snapshot));
        for entry in &mut progress.journal {
            if let Entry::Rows(rows) = entry {
                rows.iter_mut().for_each(|row| self.follow(row, has_snapshot));
            }
        }
        if let Request::Row(row) = &mut awaited.request
            && row.table == self.table
            && let Some((position, age)) = self.fates[row.position]
        {
            if age != Age::Current {
                row.behind.add_one();
            }
            if row.stance == Stance::Fails && age >= row.mode.stale_at() {
                row.stance = Stance::Doomed;
            }
            row.position = position;
            row.name = row_name(&catalog.tables[self.table], &database.tables[self.table][position]);
        }
    }
}
