//! A limit holds in every phase, and is never a pass.

use crate::support::Scratch;
use crate::support::shop::BY_ORDER;
use crate::support::shop::Call::*;

#[test]
fn a_huge_list_is_refused_before_it_is_built() {
    let here = Scratch::new();
    for (text, complaint) in [
        (format!("[{}]", "a,".repeat(4_000_000)), "limit of 1500000 commas"),
        ("- a\n".repeat(2_000_000), "limit of 100000 entries"),
    ] {
        here.write("model.yaml", text);
        here.check("").exits(2).complains(complaint);
    }
}

/// Nobody writes to the pipe, so reading it never ends.
#[cfg(unix)]
#[test]
fn the_time_limit_holds_while_the_model_is_read() {
    let here = Scratch::new();
    assert!(here.program("mkfifo").arg("model.yaml").status().unwrap().success());
    for command in [
        "check model.yaml",
        "fix model.yaml",
        "cases model.yaml --out c",
        "viz model.yaml",
        "replay model.yaml t",
    ] {
        here.run_line(&format!("{command} --time-limit 1ms")).exits(3).complains("while reading the model");
    }
}

#[test]
fn the_memory_limit_holds_in_every_command_even_for_small_searches() {
    let here = Scratch::new();
    let names: Vec<_> = (0..40).map(|index| format!("pay{index}")).collect();
    here.shop(&names.iter().map(|name| (name.as_str(), Repeats, BY_ORDER)).collect::<Vec<_>>());
    let run = here.check("--memory-limit 1MiB --json").exits(3).json();
    assert_eq!(run["cutoff"], "memory");
    assert!(
        run["notes"].to_string().contains("The prover was stopped by the memory limit"),
        "{}",
        run["notes"]
    );
    for command in ["fix model.yaml", "cases model.yaml --out c"] {
        here.run_line(&format!("{command} --memory-limit 1MiB")).exits(3);
    }
}

#[test]
fn many_jobs_give_the_results_that_each_gives_alone() {
    let here = Scratch::new();
    let names: Vec<_> = (0..140).map(|index| format!("pay{index}")).collect();
    here.shop(&names.iter().map(|name| (name.as_str(), Repeats, BY_ORDER)).collect::<Vec<_>>());
    let first = |flags: &str| {
        here.check(&format!("--requests 1 --json {flags}")).exits(1).json()["results"][0].clone()
    };
    assert_eq!(first(""), first("--only oblig.pay0."));
}

#[test]
fn a_built_in_limit_is_not_blamed_on_a_flag() {
    let here = Scratch::new();
    let sketch = "from disproof import *\n@request\ndef double(n):\n    assert n * 2 > n\n\
        @scenario\ndef large():\n    start(double, 9223372036854775807)\n";
    here.write("large.py", sketch);
    here.run_line("check large.py").exits(3).says("no limit flag changes").never_says("--max-states");
}
