//! Sketches that grow without bound, and mistakes that show only when they run.

use crate::check;
use crate::support::Scratch;

fn with_handler(body: &str) -> String {
    format!(
        "schema('create table t (n int); insert into t values (0)')\n@job\ndef other():\n    sleep(1)\n@job\ndef work():\n    {body}\n\
         @eventually\ndef fine():\n    assert True\n@scenario(crashes=0, duplicates=0, delays=0)\ndef once():\n    start(work)\n"
    )
}

#[test]
fn going_past_a_limit_is_incomplete_and_names_it() {
    let cases = [
        ("while True:\n        pass", "loop"),
        ("n = 2\n    while True:\n        n = n * n", "64 bits"),
        ("while True:\n        send(other, wait=5)", "the queue grew past 100"),
        ("while True:\n        sql('insert into t select * from t')", "rows"),
        ("ids = [fresh() for _ in range(200)]\n    cache.set('ids', ids)", "more than 120 fresh ids"),
        ("return [choose(0, 1) for _ in range(30)]", "more than 10000 ways"),
    ];
    for (body, limit) in cases {
        check(&Scratch::new(), &with_handler(body), "").exits(3).says("incomplete").says(limit);
    }
}

#[test]
fn a_counter_that_never_stops_ends_at_the_limit_on_states_or_time() {
    let body = with_handler("while True:\n        cache.incr('n')");
    check(&Scratch::new(), &body, "--time-limit 200ms").exits(3).says("the time limit");
    let body = body.replace("while True:", "for _ in range(1000):");
    check(&Scratch::new(), &body, "--max-states 100").exits(3).says("incomplete");
}

#[test]
fn a_mistake_at_run_time_comes_with_its_line_and_the_steps_before_it() {
    let outbox = with_handler("sql('update t set n = 1')\n    outbox(other)");
    check(&Scratch::new(), &outbox, "")
        .exits(2)
        .complains("needs an open transaction")
        .complains("sketch.py:9")
        .complains("n 0 → 1");
    let scenario = with_handler("pass").replace("start(work)", "sql('insert into t values (1 / 0)')");
    check(&Scratch::new(), &scenario, "").exits(2).complains("the scenario raises Error: division by zero");
}
