//! Corners of time, loops and calls that the fixtures leave open.

use crate::support::Scratch;
use crate::{check, verdicts_of};

#[test]
fn polling_a_lease_in_sql_is_finite_and_outlasts_a_crashed_holder() {
    let body = r#"
schema("create table lease (until timestamptz, done int not null); insert into lease values (null, 0)")
@job
def work():
    while not sql("update lease set until = now() + interval '5 seconds' where until is null or until < now()"):
        sleep(2)
    sql("update lease set until = null, done = 1")
@eventually
def done():
    assert scalar("select done from lease")
@scenario
def two():
    start(work)
    start(work)
"#;
    assert_eq!(verdicts_of(body, "--duplicates 0"), ["oblig.done clean"]);
    assert_eq!(verdicts_of(&body.replace("sleep(2)", "pass"), "--duplicates 0"), ["oblig.done clean"]);
}

#[test]
fn a_job_that_sends_itself_for_ever_is_an_end_and_is_not_stuck() {
    let body = r#"
schema("create table beat (at timestamptz, made timestamptz, side int); insert into beat values (now(), now(), 0)")
@job(delivery="at_most_once")
def beat():
    sql("update beat set at = now(), side = 1 - side")
    send(beat, wait=10)
@eventually
def fails_only_in_some_states():
    assert scalar("select side from beat") == 1
@eventually
def fails_in_all_states():
    assert scalar("select side from beat") == 2
@scenario(crashes=0)
def once():
    start(beat)
"#;
    assert_eq!(
        verdicts_of(body, ""),
        ["oblig.fails_in_all_states disproven 0", "oblig.fails_only_in_some_states clean"]
    );
}

#[test]
fn the_commit_before_a_failed_assertion_is_still_judged() {
    let body = r#"
schema("create table t (n int); insert into t values (0)")
@request
def work():
    sql("update t set n = 1")
    assert False
@always
def untouched():
    assert scalar("select n from t") == 0
@scenario
def once():
    start(work)
"#;
    assert_eq!(verdicts_of(body, ""), ["oblig.untouched disproven 0", "oblig.work.assert disproven 0"]);
}

#[test]
fn a_callee_goes_on_after_its_caller_has_crashed() {
    let body = r#"
schema("create table t (n int); insert into t values (0)")
@request(retry="never")
def inner():
    sql("update t set n = n + 1")
@request(retry="never")
def outer():
    with transaction():
        sql("update t set n = n + 10")
        call(inner)
@sometimes
def only_the_callee_counts():
    assert scalar("select n from t") == 1
@scenario(delays=0)
def once():
    start(outer)
"#;
    assert!(verdicts_of(body, "").contains(&"oblig.only_the_callee_counts clean".to_owned()));
    assert!(verdicts_of(body, "--crashes 0").contains(&"oblig.only_the_callee_counts vacuous".to_owned()));
}

#[test]
fn a_queue_that_postgresql_would_reorder_is_no_deadlock() {
    let body = r#"
@request(retry="never")
def take(first, second):
    with transaction():
        for key, shared in [first, second]:
            if shared:
                sql("select pg_advisory_xact_lock_shared(:key)")
            else:
                sql("select pg_advisory_xact_lock(:key)")
@eventually
def all_complete():
    assert len(take.calls) == 3
@scenario(crashes=0)
def three():
    start(take, (1, True), (2, False))
    start(take, (1, False), (3, False))
    start(take, (2, False), (1, True))
"#;
    assert_eq!(verdicts_of(body, ""), ["oblig.all_complete clean"]);
}

#[test]
fn the_total_of_faults_is_a_bound_and_deepening_passes_it() {
    let body = "@job\ndef work():\n    assert cache.incr('n') < 3\n@scenario\ndef once():\n    start(work)\n";
    assert_eq!(verdicts_of(body, ""), ["oblig.work.assert disproven 2"]);
    assert_eq!(verdicts_of(body, "--faults 1"), ["oblig.work.assert clean"]);
    assert_eq!(verdicts_of(&body.replace("< 3", "< 5"), "--deepen"), ["oblig.work.assert disproven 4"]);
}

#[test]
fn a_deadlock_behind_a_stranded_waiter_is_found() {
    let sketch = std::fs::read_to_string(crate::support::repo("fixtures/postgres/stranded.py")).unwrap();
    for flags in ["", "--no-reduce"] {
        let verdicts = verdicts_of(&sketch, flags);
        assert!(verdicts.contains(&"hazard.error.holder disproven 0".to_owned()), "{verdicts:?}");
    }
}

#[test]
fn a_timer_that_polls_for_ever_is_stuck_through_all_its_rounds() {
    let body = r#"
@timer
def poll():
    while not cache.get("go"):
        sleep(5)
@eventually
def idle():
    assert not cache.get("go")
@scenario(rounds=2)
def once():
    start(poll)
"#;
    for flags in ["", "--no-reduce"] {
        assert_eq!(verdicts_of(body, flags), ["hazard.stuck.poll disproven 0", "oblig.idle clean"]);
    }
}

#[test]
fn without_a_loop_a_waiter_keeps_its_time_through_the_sleeps_of_all_before_it() {
    let body = r#"
schema("create table t (id int primary key, n int not null, at timestamptz); insert into t values (1, 0, null)")
@request(retry="never")
def hold():
    with transaction():
        sql("update t set n = n + 1, at = now() where id = 1")
        sleep(5)
@eventually
def not_all():
    assert scalar("select n from t") < 4
@scenario
def four():
    for _ in range(4):
        start(hold)
"#;
    assert_eq!(verdicts_of(body, "--faults 0"), ["oblig.not_all disproven 0"]);
}

#[test]
fn a_trace_that_ends_with_the_jump_of_a_round_replays() {
    let body = r#"
schema("create table log (at timestamptz)")
@timer
def note():
    sql("insert into log values (now())")
@always
def recent():
    assert not sql("select 1 from log where at < now() - interval '10 seconds'")
@scenario
def once():
    start(note)
"#;
    let here = Scratch::new();
    check(&here, body, "--traces traces");
    let replayed = here.run_line("replay sketch.py traces --json").json();
    assert_eq!(replayed["results"][0]["result"], "violates", "{replayed:#}");
}

#[test]
fn a_job_that_sends_itself_with_no_wait_has_an_end_and_a_trace() {
    let body = r#"
@job(delivery="at_most_once")
def poll():
    if not cache.get("go"):
        send(poll)
@eventually
def went():
    assert cache.get("go")
@scenario
def once():
    start(poll)
"#;
    assert_eq!(verdicts_of(body, ""), ["oblig.went disproven 0"]);
}

#[test]
fn the_order_of_starts_does_not_change_the_number_of_states() {
    let body = r#"
@request
def count():
    cache.incr("count")
    cache.incr("count")
@request(retry="never")
def copy():
    cache.set("copy", cache.get("count"))
@request
def recopy():
    cache.set("recopy", cache.get("copy"))
@eventually
def bounded():
    assert cache.get("count") < 100
@scenario
def three():
    for handler in ORDER:
        start(handler)
"#;
    let counts = ["count, copy, recopy", "copy, count, recopy", "count, recopy, copy"].map(|order| {
        let run = check(&Scratch::new(), &body.replace("ORDER", order), "--json --crashes 0 --duplicates 2");
        run.json()["results"][0]["states"].as_u64().unwrap()
    });
    assert_eq!(counts, [counts[0]; 3]);
}
