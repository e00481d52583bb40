//! Bugs that lie just beside what a reduction leaves out. Each sketch has one property, `safe`, which must fail.

use crate::check::{Options, check};
use crate::finding::Outcome;
use crate::finding::trace::Bounds;
use crate::sketch::Sketch;

const PRELUDE: &str = r#"
from disproof import *

schema("""
    create table t (id int primary key, n int not null, at timestamptz);
    insert into t values (1, 0, null), (2, 0, null);
""")

def n(id):
    return scalar("select n from t where id = :id")
"#;

/// The outcome of `safe`, and the faults of its trace.
fn verdict(text: &str, [crashes, duplicates, delays]: [u32; 3], reduce: bool) -> (Outcome, Option<u32>) {
    let sketch = Sketch::parse(&format!("{PRELUDE}{text}")).unwrap_or_else(|error| panic!("{error}"));
    let bounds = Bounds { crashes, duplicates, delays: Some(delays), ..Options::default().bounds };
    let findings = check(&sketch, &Options { bounds, reduce, ..Options::default() }).unwrap();
    let safe = findings.results.iter().find(|finding| finding.id.to_string().ends_with("safe")).unwrap();
    (safe.outcome, safe.trace().map(|trace| trace.bounds.most_faults()))
}

#[track_caller]
fn assert_takes_faults(text: &str, bounds: [u32; 3], faults: u32) {
    for reduce in [false, true] {
        assert_eq!(verdict(text, bounds, reduce), (Outcome::Disproven, Some(faults)), "reduce: {reduce}");
    }
}

#[test]
fn a_duplicate_commits_between_the_read_and_the_write_of_another() {
    let text = r#"
@job
def add():
    sql("update t set n = n + 1 where id = 1")

@timer
def compare():
    if n(1) == 1:
        if n(1) == 2:
            sql("update t set n = 1 where id = 2")

@always
def safe():
    assert n(2) == 0

@scenario(rounds=0)
def both():
    start(compare, after=start(add))
"#;
    assert_takes_faults(text, [0, 1, 0], 1);
}

#[test]
fn two_duplicates_race_each_other() {
    let text = r#"
@job
def add():
    with transaction():
        if sql("update t set n = 1 where id = 2 and n = 0"):
            return
    if n(1) == 0:
        sql("update t set n = n + 1 where id = 1")

@always
def safe():
    assert n(1) < 2

@scenario
def once():
    start(add)
"#;
    assert_takes_faults(text, [0, 2, 0], 2);
}

#[test]
fn a_duplicate_crashes_between_its_commit_and_its_send() {
    let text = r#"
@job
def follow_up():
    sql("update t set n = 1 where id = 2")

@job
def add():
    if scalar("update t set n = n + 1 where id = 1 returning n") == 2:
        send(follow_up)

@job
def finish():
    if n(1) == 1:
        cache.set("was first", 1)

@eventually
def safe():
    assert not (cache.get("was first") and n(1) == 2 and n(2) == 0)

@scenario
def once():
    start(finish, after=start(add))
"#;
    let in_one_chain = text.replace(
        "    if scalar(\"update t set n = n + 1 where id = 1 returning n\") == 2:",
        "    with transaction():\n        count = scalar(\"update t set n = n + 1 where id = 1 returning n\")\n    if count == 2:",
    );
    assert_takes_faults(text, [1, 1, 0], 2);
    assert_takes_faults(&in_one_chain, [1, 1, 0], 2);
}

#[test]
fn a_duplicate_comes_after_a_jump() {
    let text = r#"
@job
def stamp():
    late = sql("select 1 from t where at < now() - interval '1 minute'")
    with transaction():
        sql("update t set at = now() where id = 1")
        if late:
            sql("update t set n = 1 where id = 2")

@always
def safe():
    assert n(2) == 0

@scenario
def once():
    start(stamp)
"#;
    assert_takes_faults(text, [0, 1, 1], 2);
}

#[test]
fn an_invariant_sees_a_jump_that_no_step_sees() {
    let text = r#"
@request(retry="never")
def hold():
    sql("update t set at = now() where id = 1")
    sql("update t set n = 1 where id = 1")
    sql("update t set at = null where id = 1")

@always
def safe():
    assert not sql("select 1 from t where n = 0 and at < now() - interval '1 minute'")

@scenario
def once():
    start(hold)
"#;
    assert_takes_faults(text, [0, 0, 1], 1);
}

#[test]
fn a_jump_comes_before_a_ttl_starts() {
    let text = r#"
@request(retry="never")
def hold():
    sql("update t set at = now() where id = 1")
    cache.set("lease", 1, ttl=10)
    sql("update t set n = 1 where id = 1")

@eventually
def safe():
    assert not (cache.get("lease") and sql("select 1 from t where at < now() - interval '10 seconds'"))

@scenario
def once():
    start(hold)
"#;
    assert_takes_faults(text, [0, 0, 1], 1);
}

/// `late` comes to its call only after a step of its own.
const TWO_CALLERS: &str = r#"
@request(retry="never")
def early():
    cache.set("early", call_as("early"))

@request(retry="never")
def late():
    sql("update t set n = 1 where id = 1")
    cache.set("late", call_as("late"))

@scenario
def both():
    start(early)
    start(late)
"#;

#[test]
fn the_later_of_two_calls_with_one_key_and_other_arguments_goes_first() {
    let text = r#"
@service(key="key")
def pay(key, who):
    return who

def call_as(who):
    return pay(1, who)

@eventually
def safe():
    assert cache.get("early") == "early"
"#;
    assert_takes_faults(&format!("{text}{TWO_CALLERS}"), [0; 3], 0);
}

#[test]
fn the_later_of_two_equal_calls_goes_first_and_fails() {
    let text = r#"
class Declined(Error): pass

@service(key="key")
def pay(key):
    if choose(False, True):
        raise Declined()

def call_as(who):
    try:
        pay(1)
    except Declined:
        return "declined"
    return "paid"

@eventually
def safe():
    assert (cache.get("early"), cache.get("late")) != ("paid", "declined")
"#;
    assert_takes_faults(&format!("{text}{TWO_CALLERS}"), [0; 3], 0);
}

#[test]
fn the_later_of_two_calls_with_one_key_in_two_forms_goes_first() {
    let text = r#"
@service(key="key")
def pay(key):
    return str(key)

def call_as(who):
    return pay(1 if who == "early" else True)

@eventually
def safe():
    assert cache.get("early") == "1"
"#;
    assert_takes_faults(&format!("{text}{TWO_CALLERS}"), [0; 3], 0);
}

#[test]
fn a_loop_of_calls_lets_the_others_move() {
    let text = r#"
@service
def ping():
    return True

@request(retry="never")
def poll():
    while ping():
        pass

@request(retry="never")
def write():
    sql("update t set n = 1 where id = 1")

@always
def safe():
    assert n(1) == 0

@scenario
def both():
    start(poll)
    start(write)
"#;
    assert_takes_faults(text, [0; 3], 0);
}

#[test]
fn one_commit_frees_two_waiters_and_the_later_goes_first() {
    let text = r#"
@request(retry="never")
def holder():
    with transaction():
        sql("select 1 from t where id = 1 for update")
        if cache.get("go"):
            sql("update t set n = 1 where id = 2")

@request(retry="never")
def go():
    sql("update t set at = now() where id = 2")
    cache.set("go", 1)

@request(retry="never")
def early():
    with transaction():
        sql("select 1 from t where id = 1 for update")
        id = fresh()
        began_first = sql("select 1 from t where at > now()")
    cache.set("early", began_first and id)

@request(retry="never")
def late():
    with transaction():
        saw_holder = scalar("select n from t where id = 2 for update")
        id = fresh()
    cache.set("late", saw_holder and id)

@eventually
def safe():
    assert not (cache.get("early") and cache.get("late") and cache.get("late") < cache.get("early"))

@scenario
def all_four():
    start(holder)
    start(go)
    start(early)
    start(late)
"#;
    assert_takes_faults(text, [0; 3], 0);
}

#[test]
fn many_calls_in_a_row_do_not_multiply_their_ways() {
    let text = r#"
class Bounced(Error): pass

@service
def mail():
    if choose(False, True):
        raise Bounced()

@request(retry="never")
def blast():
    for _ in range(60):
        try:
            mail()
        except Bounced:
            pass

@eventually
def safe():
    assert n(1) == 1

@scenario
def once():
    start(blast)
"#;
    assert_takes_faults(text, [0; 3], 0);
}

#[test]
fn another_gets_the_lock_as_soon_as_a_statement_fails() {
    let text = r#"
@request(retry="never")
def holder():
    try:
        with transaction():
            sql("select 1 from t where id = 1 for update")
            cache.set("held", 1)
            sql("insert into t values (2, 0, null)")
    except UniqueViolation:
        sql("update t set n = :seen where id = 2", seen=n(1))

@request(retry="never")
def other():
    if cache.get("held"):
        sql("update t set n = 1 where id = 1")

@always
def safe():
    assert n(2) == 0

@scenario
def both():
    start(holder)
    start(other)
"#;
    assert_takes_faults(text, [0; 3], 0);
}
