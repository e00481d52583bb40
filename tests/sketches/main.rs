//! Sketches, through the binary.

mod edits;
mod limits;
mod outputs;
mod semantics;
#[path = "../support/mod.rs"]
mod support;
mod verdicts;

use support::{Run, Scratch, verdicts_in};

/// Writes `sketch.py`, with the import before `body`, and checks it.
fn check(here: &Scratch, body: &str, flags: &str) -> Run {
    here.write("sketch.py", format!("from disproof import *\n{body}"));
    here.run_line(&format!("check sketch.py {flags}"))
}

/// `id verdict` for each result.
fn verdicts_of(body: &str, flags: &str) -> Vec<String> {
    let output = check(&Scratch::new(), body, &format!("--json {flags}")).json();
    verdicts_in(&output).into_iter().map(|(id, verdict)| format!("{id} {verdict}")).collect()
}

/// Two buyers can both take the last copy.
const SHOP: &str = r#"
schema("create table stock (sku text primary key, available int not null)")

@request(retry="never")
def buy(sku):
    with transaction():
        if scalar("select available from stock where sku = :sku") < 1:
            return "sold out"
        sql("update stock set available = available - 1 where sku = :sku")

@always
def never_oversold():
    assert not sql("select * from stock where available < 0")

@scenario
def last_copy():
    sql("insert into stock values ('book', 1)")
    start(buy, "book")
    start(buy, "book")
"#;
