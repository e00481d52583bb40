//! Histories that a faithful implementation never makes, and what the judge says of them.

use serde_json::{Value, json};

use crate::testing::cases::file::Case;
use crate::testing::drive::history::{Attempt, Entry, Happening, History, Message};
use crate::testing::drive::judge::{Judgement, judge};

/// Each step is `[attempt, what]`: a payload starts it at the input `in`, a word ends it, and else it is an event.
fn history(steps: &Value) -> History {
    let rows =
        json!([{"object": "t", "fields": {"id": 1, "n": 0}}, {"object": "t", "fields": {"id": 2, "n": 0}}]);
    let mut history = History { rows: serde_json::from_value(rows).unwrap(), ..History::default() };
    for (at, step) in steps.as_array().unwrap().iter().enumerate() {
        let (attempt, what) = (step[0].as_u64().unwrap() as usize, step[1].clone());
        let what = if what.is_string() {
            let how = serde_json::from_value(what).unwrap();
            history.attempts[attempt].ended = Some((at, how));
            Happening::Ended(how)
        } else if what.get("event").is_some() {
            Happening::Did(serde_json::from_value(what).unwrap())
        } else {
            history.messages.push(Message { schema: "S".into(), payload: what, source: None });
            let (name, input) = (format!("a{attempt}"), "in".into());
            history.attempts.push(Attempt {
                name,
                input,
                message: attempt,
                started: at,
                ended: None,
                result: None,
            });
            Happening::Started
        };
        history.entries.push(Entry { attempt, what });
    }
    history
}

/// The judgement as text.
fn judged(rule: &Value, steps: Value) -> String {
    let objects = json!({"t": {"identity": ["id"], "fields": ["id", "n", "version"], "version": "version"}});
    let case = json!({
        "format": 1, "obligation": "o", "summary": "", "verdict": "proven", "tier": "domain", "assumes": [],
        "untested": [], "schedules": [], "rule": rule, "facts": {"inputs": {}, "effects": {}, "objects": objects},
    });
    match judge(&serde_json::from_value::<Case>(case).unwrap(), &history(&steps), None) {
        Judgement::Held => "held".into(),
        Judgement::Idle(_) => "idle".into(),
        Judgement::Doubtful(reason) => format!("doubtful: {reason}"),
        Judgement::Violated(reason) => reason,
    }
}

fn read(transaction: &str, id: u8, n: u8) -> Value {
    json!({"event": "read", "transaction": transaction, "object": "t", "where": {"id": id}, "rows": [{"n": n}]})
}

fn wrote(transaction: &str, row: Value) -> Value {
    json!({"event": "wrote", "transaction": transaction, "object": "t", "rows": [row]})
}

fn event(name: &str, transaction: &str) -> Value {
    json!({"event": name, "transaction": transaction})
}

fn called(key: Value) -> Value {
    json!({"event": "called", "effect": "e", "key": key})
}

fn keyed(property: &str) -> Value {
    json!({"property": property, "key": {"input": "in", "fields": [["k"]]}, "forks": []})
}

#[test]
fn a_repeated_call_is_harmless_only_under_one_key() {
    let twice = |k: u8, first: Value, second: Value| {
        judged(
            &keyed("idempotency"),
            json!([[0, {"k": 1}], [0, called(first)], [1, {"k": k}], [1, called(second)]]),
        )
    };
    assert_eq!(twice(1, json!("x"), json!("x")), "held");
    assert!(twice(1, json!("x"), json!("y")).contains("under two keys"));
    assert!(twice(1, json!(null), json!(null)).contains("both called e"));
    assert_eq!(twice(2, json!(null), json!(null)), "idle");
    assert_eq!(
        judged(
            &keyed("idempotency"),
            json!([[0, {"k": 1}], [0, "completed"], [1, {"k": 1}], [1, "completed"]])
        ),
        "idle"
    );
}

#[test]
fn a_second_commit_counts_by_the_modeled_values_that_it_writes() {
    let again = |row: Value, ending: &str| {
        let first = wrote("x", json!({"id": 1, "n": 5, "version": 1, "updated_at": 1}));
        let steps = json!([[0, {"k": 1}], [0, first], [0, event("committed", "x")], [1, {"k": 1}], [1, wrote("x", row)], [1, event(ending, "x")]]);
        judged(&keyed("idempotency"), steps)
    };
    assert_eq!(again(json!({"id": 1, "n": 5, "version": 2, "updated_at": 2}), "committed"), "held");
    assert_eq!(again(json!({"id": 1, "n": 10}), "rejected"), "held");
    assert!(again(json!({"id": 1, "n": 10}), "committed").contains("the second wrote n = 10"));
    assert!(again(json!({"id": 2, "n": 5}), "committed").contains("(id = 2)"));
}

#[test]
fn work_that_a_resumed_attempt_skips_is_lost() {
    let rule = |guaranteed| {
        let owed = json!({"always": ["x", "e"], "after": {"x": ["e"]}, "intents": {}, "closing": ["e"], "endless": false});
        json!({"property": "recoverability", "input": "in", "guaranteed": guaranteed, "owed": owed})
    };
    let resumed = |first: &str, then: Value| {
        let steps = json!([
            [0, {}],
            [0, event("committed", first)],
            [0, "crashed"],
            [1, {}],
            [1, event("recovered", "x")],
            [1, then],
            [1, "completed"]
        ]);
        judged(&rule(false), steps)
    };
    assert_eq!(resumed("x", called(json!(1))), "held");
    assert!(resumed("x", json!({"event": "acknowledged"})).ends_with("so e never ran"));
    assert!(resumed("a marker of its own", called(json!(1))).ends_with("so x never ran"));
    let dropped = json!([[0, {}], [0, "crashed"], [1, {}], [1, "dropped"]]);
    assert!(judged(&rule(true), dropped.clone()).contains("nothing started it again"));
    assert_eq!(judged(&rule(false), dropped), "idle");
}

#[test]
fn overlap_and_order_are_judged_by_what_was_done() {
    let work = || called(json!(1));
    let met = |order: [usize; 2]| {
        let [first, second] = order;
        json!([[0, {"k": 1, "p": 1}], [1, {"k": 1, "p": 2}], [first, work()], [first, "completed"], [second, work()], [second, "completed"]])
    };
    assert_eq!(judged(&keyed("serialization"), met([1, 0])), "held");
    assert_eq!(judged(&keyed("ordering"), met([0, 1])), "held");
    assert!(judged(&keyed("ordering"), met([1, 0])).starts_with("a0 took effect after a1"));
    let overlap = json!([[0, {"k": 1}], [0, work()], [1, {"k": 1}], [1, work()]]);
    assert_eq!(judged(&keyed("serialization"), overlap), "a1 worked while a0 was running");
}

fn serializable(transaction: &str, steps: Value) -> String {
    judged(
        &json!({"property": "transaction_serializability", "transaction": transaction, "reads": ["t"]}),
        steps,
    )
}

/// Two executions of `x` read row 1 and write these values, and `y` reads the result.
fn race(reads: [u8; 2], writes: [u8; 2]) -> Value {
    let [first, second] = writes.map(|n| wrote("x", json!({"id": 1, "n": n})));
    json!([
        [0, {}],
        [1, {}],
        [2, {}],
        [0, read("x", 1, reads[0])],
        [1, read("x", 1, reads[1])],
        [2, read("y", 2, 0)],
        [0, first],
        [0, event("committed", "x")],
        [1, second],
        [1, event("committed", "x")],
        [2, read("y", 1, writes[1])],
        [2, event("committed", "y")],
    ])
}

#[test]
fn an_anomaly_needs_values_that_no_order_explains_and_counts_only_against_its_cycle() {
    assert!(serializable("x", race([0, 0], [1, 1])).starts_with("a lost update"));
    assert_eq!(serializable("y", race([0, 0], [1, 1])), "held");
    assert_eq!(serializable("x", race([0, 0], [0, 7])), "held");
}

#[test]
fn reports_that_cannot_show_an_anomaly_never_pass() {
    assert!(serializable("x", race([0, 9], [1, 2])).starts_with("doubtful: a1 read t (id = 1)"));
    let write = |n: u8| wrote("x", json!({"id": 1, "n": n}));
    let commit = event("committed", "x");
    let no_reads = json!([[0, {}], [1, {}], [0, write(1)], [1, write(2)], [0, commit], [1, commit]]);
    assert!(serializable("x", no_reads).ends_with("reported no read of t"));
    let one_by_one = json!([
        [0, {}],
        [1, {}],
        [0, read("x", 1, 0)],
        [0, write(1)],
        [0, commit],
        [1, read("x", 1, 1)],
        [1, commit]
    ]);
    assert_eq!(serializable("x", one_by_one), "idle");
}

fn cleared(transaction: &str, rows: Value) -> Value {
    json!({"event": "wrote", "transaction": transaction, "object": "t", "where": {"n": 7}, "rows": rows, "deleted": true})
}

#[test]
fn the_rows_that_a_write_found_count_as_read() {
    let rule = json!({"property": "transaction_serializability", "transaction": "x", "reads": []});
    let new_row = |id: u8| wrote("x", json!({"id": id, "n": 7}));
    let commit = event("committed", "x");
    let overlapping = json!([
        [0, {"k": 1}], [1, {"k": 2}], [0, cleared("x", json!([]))], [1, cleared("x", json!([]))],
        [0, new_row(3)], [1, new_row(4)], [0, commit], [1, commit],
    ]);
    assert!(judged(&rule, overlapping).starts_with("a phantom"));
    // The second one passes over a row that is there, so its SQL has a condition that `where` does not give.
    let one_by_one = json!([
        [0, {"k": 1}], [1, {"k": 2}], [0, cleared("x", json!([]))], [0, new_row(3)], [0, commit],
        [1, cleared("x", json!([]))], [1, new_row(4)], [1, commit],
    ]);
    assert_eq!(judged(&rule, one_by_one), "idle");
}

#[test]
fn a_write_back_is_lost_only_over_a_value_that_was_not_read() {
    let write_back = json!({"object": "t", "field": "n", "read_in": "load", "written_in": "save"});
    let rule = json!({"property": "lost_update", "write_backs": [write_back]});
    let save = |n: u8| wrote("save", json!({"id": 1, "n": n}));
    let run = |second_look: Value| {
        let steps = json!([
            [0, {"k": 1}], [0, read("load", 1, 0)], [0, event("committed", "load")],
            [1, {"k": 2}], [1, read("load", 1, 0)], [1, event("committed", "load")],
            [1, save(5)], [1, event("committed", "save")],
            [0, second_look], [0, save(6)], [0, event("committed", "save")],
        ]);
        judged(&rule, steps)
    };
    assert!(run(read("save", 2, 0)).starts_with("a lost update: a0 read n = 0"));
    assert_eq!(run(read("save", 1, 5)), "held");
}
