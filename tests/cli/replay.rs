use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

const TRACE: &str = "out/oblig.pay.idempotency.0.json";

fn with_trace() -> Scratch {
    let here = Scratch::new();
    here.shop(&[("pay", Repeats, BY_ORDER)]);
    here.check("--traces out --no-hazards").exits(1);
    here
}

#[test]
fn a_trace_survives_an_unrelated_edit_and_a_trip_through_windows() {
    let here = with_trace();
    here.shop(&[("mail", Deduplicated, BY_ORDER), ("pay", Repeats, BY_ORDER)]);
    here.write(TRACE, format!("\u{feff}{}", here.read(TRACE).replace('\n', "\r\n")));
    here.run(&["replay", "model.yaml", TRACE]).exits(1).says("STILL VIOLATES").says("clash >");
}

#[test]
fn after_a_fix_replay_says_where_the_trace_stops_and_what_it_cannot_say() {
    let here = with_trace();
    here.write("model.yaml", here.read("model.yaml").replace("at_least_once", "at_most_once"));
    let result = &here.run_line("replay model.yaml out --json").exits(0).json()["results"][0];
    assert_eq!(result["result"], "blocked");
    here.run_line("replay model.yaml out")
        .exits(0)
        .says(&format!("at step {} of", result["step"]))
        .says(result["reason"].as_str().unwrap())
        .says("`disproof check model.yaml` searches further");
    here.shop(&[("pay", Deduplicated, BY_ORDER)]);
    here.run_line("replay model.yaml out").exits(0).says("NOW HARMLESS");
}

#[test]
fn a_renamed_step_is_not_passed_off_as_a_repair() {
    let here = Scratch::new();
    here.fault("credit");
    here.check("--traces out --no-hazards").exits(1);
    for (old, new) in
        [("add_to_balance", "add"), ("payment:", "paid:"), ("payments", "paid"), ("PaymentReceived", "Paid")]
    {
        here.fault("credit");
        here.write("model.yaml", here.read("model.yaml").replace(old, new));
        if old == "payment:" {
            here.edit("model.yaml", "input:payment,", "input:paid,");
        }
        let result = &here.run_line("replay model.yaml out --json").exits(1).json()["results"][0];
        assert_eq!(result["result"], "another_trace", "{old}");
        assert!(result["trace"]["steps"].is_array());
    }
    here.fault("credit-renamed-transaction");
    let run = here
        .run_line("replay model.yaml out")
        .exits(1)
        .says("ANOTHER TRACE")
        .says("add_balance commits twice");
    run.never_says("STILL VIOLATES").says("0 still violating, 1 with another trace");
    let stopped = here.run_line("replay model.yaml out --max-states 1 --json").exits(3).json();
    assert_eq!(stopped["results"][0]["result"], "incomplete");
}

#[test]
fn what_cannot_be_replayed_is_an_error_and_hides_no_other_trace() {
    let here = with_trace();
    let good = here.json(TRACE);
    let cases = [
        ("format", 2.into(), "is a trace in format 2"),
        ("clash", vec![99].into(), "step index 99"),
        ("obligation", "oblig.gone.idempotency.0".into(), "oblig.gone"),
        ("steps", serde_json::Value::Null, "bad.json:1: is not a trace"),
    ];
    for (key, value, complaint) in cases {
        let mut bad = good.clone();
        bad[key] = value;
        here.write("out/bad.json", bad.to_string());
        here.run_line("replay model.yaml out").exits(2).complains(complaint).says("STILL VIOLATES");
    }
    here.write("empty/readme.txt", "");
    here.run_line("replay model.yaml empty").exits(2).complains("holds no trace");
    here.run_line("replay model.yaml").exits(2).complains("traces");
}

#[test]
fn the_sql_of_a_trace_names_a_window_for_each_open_transaction() {
    let here = Scratch::new();
    here.run_line("init wallet.py").exits(0);
    here.run_line("check wallet.py --traces traces").exits(1);
    let run = here.run_line("replay wallet.py traces --format sql").exits(1).says("Open 2 psql windows");
    run.says("begin;\nselect balance from accounts where id = 1;\n-- → (100)\n").says("-- → (-40)");
}

#[test]
fn a_server_that_cannot_be_used_is_bad_usage_and_its_password_stays_secret() {
    let here = Scratch::new();
    here.run_line("init wallet.py").exits(0);
    here.run_line("check wallet.py --traces traces").exits(1);
    here.run_line("init").exits(0);
    let address = format!("postgresql://me:hunter@/shop?host={}", here.root().display());
    for (arguments, cause) in [
        (["wallet.py", "traces", "--postgres", &address], "cannot connect to PostgreSQL"),
        (["wallet.py", "traces", "--json", &address], "right after --postgres"),
        (["model.yaml", "traces", "--postgres", &address], "needs a sketch"),
    ] {
        let run = here.run(&[&["replay"], &arguments[..]].concat()).exits(2).complains(cause);
        assert!(!format!("{run:?}").contains("hunter"));
    }
}
