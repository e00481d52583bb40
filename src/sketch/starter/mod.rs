//! The sketches that `disproof init` writes.

use itertools::Itertools;

use super::compile::{IdCounter, Sketch};
use super::db::{Level, Reply, Server, Session};
use super::snippet::Snippet;
use super::value::Timestamp;

pub const PLAIN: &str = include_str!("plain.py");
const MOST_TABLES_LISTED: usize = 30;
/// For a schema in which no table takes a row by itself.
const OWN_TABLE: &str = "disproof_example";

/// As a Python string.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A whole sketch that only reads the schema in `file`.
pub fn bare(file: &str) -> String {
    heading(file) + "@request\ndef handler(): pass\n@scenario\ndef only(): start(handler)\n"
}

fn heading(file: &str) -> String {
    format!("from disproof import *\n\nschema(file={})\n", string(file))
}

/// A check and then an insert, on the first table of `sketch` that takes a row. `None` if it has no table.
pub fn on_tables(mut sketch: Sketch, file: &str) -> Option<String> {
    let count = sketch.schema.tables().len();
    let lines = sketch
        .schema
        .tables()
        .iter()
        .map(|table| format!("#   {}({})", table.name, table.columns.join(", ")));
    let rest = (count > MOST_TABLES_LISTED).then(|| format!("#   and {} more", count - MOST_TABLES_LISTED));
    let tables =
        lines.take(MOST_TABLES_LISTED).chain(rest).map(|line| line.replace(char::is_control, " ")).join("\n");
    let (own, (table, insert)) = match (0..count).find_map(|table| working_insert(&mut sketch, table)) {
        Some(found) => (String::new(), found),
        None => (
            format!(
                "\n# No sample row could be made for any of them, so the example has a table of its own.\n\
                 schema(\"create table {OWN_TABLE} (name text)\")\n"
            ),
            (OWN_TABLE.to_owned(), format!("insert into {OWN_TABLE} values ('a')")),
        ),
    };
    let (heading, insert) = (heading(file), string(&insert));
    let (find, tally) =
        (string(&format!("select 1 from {table}")), string(&format!("select count(*) from {table}")));
    (count > 0).then(|| {
        format!(
            "# A sketch on your own tables, with one bug. `disproof check` on this file shows it.
{heading}# It declares:
{tables}
{own}

# A handler, to be replaced by yours. disproof runs it beside the others in every order, crashes it, and repeats it.
# In SQL, `:name` takes the variable of that name.
@request
def create_if_missing():
    with transaction():
        # To repair the bug, start with: sql(\"select pg_advisory_xact_lock(1)\")
        if not one({find}):
            sql({insert})


# A property that must hold after every step. `@eventually` is for one that must hold at the end.
@always
def created_once():
    assert scalar({tally}) <= 1


# The rows to start from, and the requests that arrive.
@scenario
def two_at_once():
    start(create_if_missing)
    start(create_if_missing)
"
        )
    })
}

/// The table's name in SQL, and an insert that succeeds on it while it is empty.
fn working_insert(sketch: &mut Sketch, table: usize) -> Option<(String, String)> {
    let name = &sketch.schema.tables()[table].name;
    // These belong to a migration tool, and not to the system.
    if name.contains("migration")
        || ["ar_internal_metadata", "alembic_version", "flyway_schema_history"].contains(&&**name)
    {
        return None;
    }
    let name = name.splitn(2, '.').map(identifier).join(".");
    let (columns, values): (Vec<_>, Vec<_>) = sketch
        .schema
        .required_columns(table)
        .into_iter()
        .map(|(column, value)| (identifier(column), value))
        .unzip();
    let insert = match columns.is_empty() {
        true => format!("insert into {name} default values"),
        false => format!("insert into {name} ({}) values ({})", columns.join(", "), values.join(", ")),
    };
    let plan = sketch.schema.plan(&Snippet::verbatim(&insert, 0, 0)).ok()?;
    let (mut database, ids) = sketch.initial.clone();
    let is_empty = database.rows(table).is_empty();
    let sessions = &mut [Session::begin(Level::ReadCommitted)];
    sessions[0].set_clock(Timestamp::Clock(0));
    let mut server = Server {
        schema: &sketch.schema,
        database: &mut database,
        sessions,
        me: 0,
        environment: &mut IdCounter(ids),
    };
    (is_empty && matches!(server.execute(plan, &[]), Ok(Reply::Done { .. }))).then_some((name, insert))
}

fn identifier(name: &str) -> String {
    squawk_syntax::quote::quote_ident(name)
}
