//! A session's writes, locks and wait, for traces.

use itertools::Itertools;

use super::{AdvisoryLock, Request, Session};
use crate::sketch::db::Schema;
use crate::sketch::db::catalog::Table;
use crate::sketch::db::database::Database;
use crate::sketch::value::Value;

/// A row that an open transaction has inserted, changed or deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowChange {
    pub table: usize,
    pub before: Option<Vec<Value>>,
    pub after: Option<Vec<Value>>,
}

/// All that `session` would commit.
pub fn uncommitted(_schema: &Schema, database: &Database, session: &Session) -> Vec<RowChange> {
    let changes = session.work.changes.iter().map(|(&(table, position), change)| RowChange {
        table,
        before: Some(database.tables[table][position].to_vec()),
        after: change.values.as_deref().map(<[_]>::to_vec),
    });
    let inserts = session.work.inserts.iter().filter_map(|(table, values)| {
        Some(RowChange { table: *table, before: None, after: Some(values.as_ref()?.to_vec()) })
    });
    changes.chain(inserts).collect()
}

/// The primary key, or else all columns.
fn naming_columns(table: &Table) -> Vec<usize> {
    if table.primary_key.is_empty() { (0..table.columns.len()).collect() } else { table.primary_key.clone() }
}

pub fn row_name(table: &Table, row: &[Value]) -> Vec<Value> {
    naming_columns(table).into_iter().map(|column| row[column].clone()).collect()
}

fn row_in_words(table: &Table, name: &[Value], spell: &dyn Fn(&Value) -> String) -> String {
    let columns = naming_columns(table).into_iter().zip(name);
    let mut terms =
        columns.map(|(column, value)| format!("{} = {}", table.columns[column].name, spell(value)));
    format!("the row of {} with {}", table.name, terms.join(", "))
}

fn advisory_in_words(lock: &AdvisoryLock, spell: &dyn Fn(&Value) -> String) -> String {
    let part = |value| {
        if matches!(value, &Value::Text(_)) { format!("hashtext({})", spell(value)) } else { spell(value) }
    };
    format!(
        "the {}advisory lock {}",
        if lock.shared { "shared " } else { "" },
        lock.key.iter().map(part).join(", ")
    )
}

/// What a waiting session waits for, in words: `the row of seats with id = 1`.
pub fn awaited(schema: &Schema, session: &Session, spell: &dyn Fn(&Value) -> String) -> String {
    let tables = &schema.catalog.tables;
    match session.awaited().map(|awaited| &awaited.request) {
        Some(Request::Row(row)) => row_in_words(&tables[row.table], &row.name, spell),
        Some(Request::Key(key)) => {
            let (table, values) = (&tables[key.table], key.values.iter().map(spell).join(", "));
            format!("the key ({}) = ({values}) of {}", table.unique[key.index].spelling, table.name)
        }
        Some(Request::Advisory(lock)) => advisory_in_words(lock, spell),
        Some(Request::Nothing) | None => "a row that has since been changed".to_owned(),
    }
}

/// The locks that `session` holds, in words: `the row of seats with id = 1, for update`.
pub fn held(
    schema: &Schema,
    database: &Database,
    session: &Session,
    spell: &dyn Fn(&Value) -> String,
) -> Vec<String> {
    let rows = session.work.locks.iter().map(|(&(index, position), mode)| {
        let table = &schema.catalog.tables[index];
        let name = row_name(table, &database.tables[index][position]);
        format!("{}, {}", row_in_words(table, &name, spell), mode.clause())
    });
    rows.chain(session.work.advisory.iter().map(|lock| advisory_in_words(lock, spell))).collect()
}
