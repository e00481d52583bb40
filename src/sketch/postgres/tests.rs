//! What needs no server. `tests/postgres` has the rest.

use super::address::Address;
use super::definitions::{Need, definitions};
use super::freedom::{forbids_reordering, picks_by_order};
use super::literals::quoted;
use super::words::rewritten;

fn address(text: &str) -> Result<Address, String> {
    let variables = [("PGHOST", "inherited"), ("PGPORT", "6000"), ("PGPASSWORD", "from the variable")];
    Address::new(text, &|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
    })
}

#[test]
fn an_address_is_read_as_libpq_does_and_variables_fill_it_in() {
    for (text, expected) in [
        ("", "inherited|6000|postgres||from the variable"),
        ("postgres://me@db/shop", "db|6000|shop|me|from the variable"),
        (" postgresql+psycopg://me:a%20b@[::1]:7/?sslmode=require\n", "::1|7|postgres|me|a b"),
        ("postgresql://me:p@ss/w?r:d@one,two:7/shop", "one,two|5432,7|shop|me|p@ss/w?r:d"),
        ("postgresql:///shop?host=%2Frun&user=me@corp", "/run|6000|shop|me@corp|from the variable"),
        (r"host=db password = 'it\'s two' user=me", "db|6000|postgres|me|it's two"),
    ] {
        let address = address(text).unwrap();
        let found =
            ["host", "port", "dbname", "user", "password"].map(|key| address.get(key).unwrap_or_default());
        assert_eq!(found.join("|"), expected, "{text}");
    }
}

#[test]
fn a_bad_address_is_refused_without_its_password() {
    for (text, cause) in [
        ("me:hunter@db/shop", "cannot be read"),
        ("mysql://me:hunter@db/shop?a=b", "not supported"),
        ("postgres://me:hunter", "not a number"),
        ("postgres://me:hunter@db?schema=public", "`schema`"),
        ("postgres://db?password=a&hunter=b", "not supported"),
        ("password=my hunter host=db", "not supported"),
        ("service=production password=hunter", "service files"),
    ] {
        let message = address(text).err().unwrap();
        assert!(message.contains(cause) && !message.contains("hunter"), "{text}: {message}");
    }
}

#[test]
fn only_statements_that_stay_in_their_database_are_sent() {
    let kept = |text: &str| definitions(&[text.to_owned()]).pop().map(|kept| (kept.text, kept.need));
    for text in [
        "CREATE ROLE admin SUPERUSER",
        "alter database shop set work_mem = 1",
        "grant all on t to public",
        "drop database if exists shop",
        "create subscription s connection 'host=db' publication p",
        "create table copy as select * from remote",
        "ALTER TABLE public.t OWNER TO admin",
        "select pg_catalog.set_config('search_path', '', false)",
        "create function f() \\! ls",
    ] {
        assert_eq!(kept(text), None, "{text}");
    }
    assert_eq!(kept("create schema s grant all on t to me").unwrap().0, "create schema if not exists s");
    assert_eq!(kept("ALTER TABLE ONLY s.\"Big\" ADD UNIQUE (a)").unwrap().1, Need::ForTable("Big".into()));
    assert_eq!(kept("create unique index i on t (a)").unwrap().1, Need::ForTable("t".into()));
    let own = "create or replace function uuid_generate_v4() returns uuid return null";
    assert_eq!(kept(own).unwrap().0, own);
    assert_eq!(kept("insert into t values (1)").unwrap().1, Need::Always);
}

#[test]
fn the_clock_and_ids_are_ours_everywhere_but_in_strings_and_names() {
    assert_eq!(
        rewritten(
            "select NOW (), pg_catalog.now(), CURRENT_TIMESTAMP, public.uuid_generate_v4(), 'now()', t.now, \"now\""
        ),
        "select disproof.now (), disproof.now(), disproof.current_timestamp(), disproof.gen_random_uuid(), 'now()', t.now, \"now\""
    );
}

#[test]
fn text_stays_text_on_one_line() {
    assert_eq!(quoted("it's"), "'it''s'");
    assert_eq!(quoted("\\'\n\\! ls"), r"E'\\''\u000a\\! ls'");
}

#[test]
fn order_is_free_only_where_the_statement_leaves_it_open() {
    let rows = |rows: [[&str; 2]; 2]| rows.map(|row| row.map(|cell| Some(cell.to_owned())).to_vec());
    let (ours, theirs) = (rows([["1", "x"], ["2", "x"]]), rows([["2", "x"], ["1", "x"]]));
    let forbids = |tail| {
        forbids_reordering(&format!("select a, b from t {tail}"), &["a".into(), "b".into()], &ours, &theirs)
    };
    assert!(forbids("order by a") && forbids("order by b, 1 desc for update"));
    assert!(!forbids("") && !forbids("order by b") && !forbids("order by c, a"));
    assert!(picks_by_order("select a from t limit 1") && picks_by_order("update t set a = u.a from u"));
    assert!(!picks_by_order("update t set a = (select max(a) from u) where b = 'limit'"));
}
