use std::io::Read;
use std::process::Stdio;

use crate::support::{Run, Scratch};
use crate::{CHARGE, on_model, with_model};

/// The billing service. An attempt makes its call, commits and ends. `$KEY` is evaluated at each call.
const DRIVER: &str = r#"
while read -r line; do
  attempt=${line#*attempt }; attempt=${attempt%%\"*}
  case $line in
    *'"hello"'*) echo '{"status":"hello","protocol":1,"tier":"domain"}' ;;
    *'"reset"'*) runs=$((runs + 1)); echo '{"status":"ready"}' ;;
    *'"start"'*) eval "at$attempt=0"; echo '{"status":"paused"}' ;;
    *'"crash"'*) echo "{\"status\":\"ended\",\"how\":\"${CRASH:-crashed}\"}" ;;
    *) case $((at$attempt += 1)) in
      1) eval "key=$KEY"; echo "{\"event\":\"called\",\"effect\":\"charge\",\"key\":$key}"; echo '{"status":"paused"}' ;;
      2) echo "{\"event\":\"committed\",\"transaction\":\"${NAME:-record_payment}\"}"; echo '{"status":"paused"}' ;;
      *) echo '{"status":"ended","how":"completed"}' ;;
    esac ;;
  esac
done
"#;

fn billing(model: &str) -> Scratch {
    let here = with_model(model);
    here.write("driver.sh", DRIVER);
    on_model(&here, "cases", &["--out", "cases", "--scope", "billing"]).exits(0);
    here
}

fn arguments(driver: &str) -> Vec<&str> {
    vec!["drive", "cases", "--only", CHARGE, "--out", "results.json", "--driver", driver]
}

fn drive(here: &Scratch, variables: &str) -> Run {
    here.run(&arguments(&format!("{variables} sh driver.sh")))
}

fn outcome(here: &Scratch) -> String {
    here.json("results.json")["results"][0]["outcome"].as_str().unwrap().to_owned()
}

#[test]
fn the_outcome_follows_the_reports_whatever_the_model_says() {
    for model in ["flash_sale", "flash_sale_fixed"] {
        let here = billing(model);
        drive(&here, "KEY=null").exits(1).says("both called charge").says("attempt 2 calls charge");
        assert_eq!(outcome(&here), "failed");
        drive(&here, "KEY=7").exits(0).says("1 passed");
        assert_eq!(outcome(&here), "passed");
        on_model(&here, "assure", &["--results", "results.json"]).exits(0).says("1 verified");
    }
}

#[test]
fn a_fault_that_never_strikes_or_repeats_that_disagree_never_pass() {
    let here = billing("flash_sale_fixed");
    drive(&here, "KEY=7 CRASH=completed").exits(3).says("did not crash");
    drive(&here, "KEY=7 NAME=misspelt").exits(3).says("never reached record_payment");
    drive(&here, "KEY='$((runs == 2 ? attempt : 0))'").exits(3).says("its repeats disagree");
    assert_eq!(outcome(&here), "inconclusive");
}

/// Each driver leaves a child that holds standard error open, so `run` returns only if that child is killed.
#[test]
fn a_broken_driver_is_named_and_leaves_no_process_and_no_pass() {
    let here = billing("flash_sale_fixed");
    let hello = r#"echo '{"status":"hello","protocol":1,"tier":"domain"}'"#;
    for (driver, complaint) in [
        ("exit 7", "exited (exit status: 7) before it answered `hello`"),
        ("echo starting up; wait", "is not JSON (logs go to standard error): starting up"),
        ("head -c 2000000 /dev/zero; wait", "over the limit of 1 MiB"),
        (r#"yes '{"event":"acknowledged"}'"#, "over 1000 events and no status"),
        (r#"echo '{"status":"hello","protocol":9,"tier":"domain"}'; wait"#, "speaks protocol 9"),
        (&format!("{hello}; {hello}; wait"), "must answer `reset` with the status `ready`"),
    ] {
        drive(&here, "KEY=7").exits(0);
        here.run(&arguments(&format!("sleep 600 & {driver}"))).exits(2).complains(complaint);
        assert_eq!(outcome(&here), "inconclusive");
    }
    let hanging = [arguments("sleep 600 & wait"), vec!["--timeout", "50ms"]].concat();
    here.run(&hanging).exits(2).complains("did not answer `hello` within 50ms");
}

#[test]
fn an_interrupt_ends_the_driver_too() {
    let here = billing("flash_sale_fixed");
    let mut command = here.command(&arguments("sleep 600 & echo >&2; wait"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    here.program("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap();
    Run::from(child.wait_with_output().unwrap()).exits(3);
    assert_eq!(outcome(&here), "inconclusive");
}

#[test]
fn bad_cases_are_refused_before_the_driver_starts() {
    let here = billing("flash_sale_fixed");
    let path = format!("cases/{CHARGE}.json");
    let case = here.read(&path);
    here.run(&["drive", "cases", "--driver", "false", "--out", &path])
        .exits(2)
        .complains("must not replace it");
    here.run(&["drive", "cases", "--driver", "false", "--only", "nothing"])
        .exits(2)
        .complains("selects no case");
    here.write(&path, case.replacen("charge_card attempt 1", "another", 1));
    drive(&here, "").exits(2).complains("`charge_card attempt 1` is used before it starts");
    here.write(&path, case.replace("\"format\": 1", "\"format\": 2"));
    drive(&here, "").exits(2).complains("is in format 2");
}

#[test]
fn results_among_the_cases_do_not_break_the_next_run_and_the_driver_is_safe() {
    let here = billing("flash_sale_fixed");
    let run = |out: &[&str]| {
        here.run(&[&["drive", "cases", "--only", CHARGE, "--driver", "KEY=7 sh driver.sh"], out].concat())
    };
    run(&["--out", "cases/results.json"]).exits(0);
    run(&["--out", "cases/results.json"]).exits(0);
    run(&[]).exits(0);
    run(&["--out", "driver.sh"]).exits(2).complains("is an input");
}
