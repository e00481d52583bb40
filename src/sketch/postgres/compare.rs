//! Compares what the trace says with what the server answered.

use itertools::Itertools;
use postgres::Client;
use postgres::types::Type;

use super::Trouble;
use super::freedom::forbids_reordering;
use super::literals::{Cell, quoted};
use super::schedule::Answer;
use super::sessions::ask;

type Rows = Vec<Vec<Cell>>;

pub enum Likeness {
    Same,
    /// The same rows: for each of the server's, its place among ours.
    Reordered(Vec<usize>),
    /// The same rows, in an order that the statement rules out.
    Misordered,
    Other,
}

/// `observer` must be idle. The wording of an error does not count.
pub fn compare(
    observer: &mut Client,
    text: &str,
    ours: &Answer,
    theirs: &Answer,
) -> Result<Likeness, Trouble> {
    let (ours, theirs) = match (ours, theirs) {
        _ if ours == theirs => return Ok(Likeness::Same),
        (Answer::Error { sqlstate, .. }, _) if theirs.is_error(sqlstate) => return Ok(Likeness::Same),
        // From version 18 on, `on delete restrict` has a code of its own.
        _ if ours.is_error("23503") && theirs.is_error("23001") => return Ok(Likeness::Same),
        (Answer::Rows(ours), Answer::Rows(theirs)) if ours.len() == theirs.len() => (ours, theirs),
        _ => return Ok(Likeness::Other),
    };
    let statement = observer.prepare(text)?;
    let (mut ours, mut theirs) = (ours.clone(), theirs.clone());
    for (at, column) in
        statement.columns().iter().enumerate().filter(|(_, column)| !is_spelt_alike(column.type_()))
    {
        let name = observer
            .query_one("select format_type($1, $2)", &[&column.type_().oid(), &column.type_modifier()])?;
        for rows in [&mut ours, &mut theirs] {
            respell(observer, rows, at, name.try_get(0)?)?;
        }
    }
    if ours == theirs {
        return Ok(Likeness::Same);
    }
    let mut places = ours.iter().zip(0..).into_group_map();
    let order: Option<Vec<usize>> = theirs.iter().map(|row| places.get_mut(row)?.pop()).collect();
    let names = statement.columns().iter().map(|column| column.name().to_owned()).collect_vec();
    Ok(match order {
        None => Likeness::Other,
        Some(_) if forbids_reordering(text, &names, &ours, &theirs) => Likeness::Misordered,
        Some(order) => Likeness::Reordered(order),
    })
}

/// We write these exactly as PostgreSQL does.
fn is_spelt_alike(kind: &Type) -> bool {
    [
        Type::BOOL,
        Type::INT2,
        Type::INT4,
        Type::INT8,
        Type::NUMERIC,
        Type::TEXT,
        Type::VARCHAR,
        Type::UUID,
        Type::VOID,
    ]
    .contains(kind)
}

/// Has the server read and print a column, since `{"a":1}` and `{"a": 1}` are one `jsonb`.
fn respell(observer: &mut Client, rows: &mut Rows, column: usize, kind: &str) -> Result<(), Trouble> {
    for text in rows.iter_mut().filter_map(|row| row.get_mut(column)?.as_mut()) {
        let function = if kind == "interval" { "justify_interval" } else { "" };
        if let Answer::Rows(spelt) = ask(observer, &format!("select {function}({}::{kind})", quoted(text)))?
            && let Some(spelt) = spelt.into_iter().flatten().flatten().next()
        {
            *text = spelt;
        }
    }
    Ok(())
}
