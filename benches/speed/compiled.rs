//! One large search of a Conseqa model, in the `disproof` binary, on both engines.

use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::race::{Contender, label, race};
use crate::{Arguments, Result};

const MODEL: &str = "models/flash_sale_fixed.yaml";
const OBLIGATION: &str = "charge_card.idempotency";
/// With no faults, nearly all the states are those of one search, whose memory is the peak.
const BOUNDS: [&str; 6] = ["--requests", "3", "--crashes", "0", "--duplicates", "0"];

pub fn run(arguments: &Arguments) -> Result<()> {
    println!("{OBLIGATION} of {MODEL}, {}", BOUNDS.join(" "));
    let mut contenders = vec![check("native", arguments.threads), check("native", 1)];
    if !arguments.no_peers {
        contenders.push(check("stateright", arguments.threads));
    }
    let figures = race(&mut contenders, arguments.runs)?;
    if !figures.iter().map(|row| row.states).all_equal() {
        return Err("the searches found different numbers of states".into());
    }
    let ours = &figures[0];
    if let Some(stateright) = figures.get(2) {
        ours.print_lead_over(stateright, Some(3.0));
    }
    ours.print_lead_over(&figures[1], (arguments.threads == 2).then_some(1.7));
    ours.print_bytes_per_state(48.0);
    Ok(())
}

fn check(engine: &str, threads: u32) -> Contender {
    let mut command = Command::new(env!("CARGO_BIN_EXE_disproof"));
    command
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["check", MODEL, "--only", OBLIGATION, "--json"])
        .args(["--no-proof", "--no-reduce", "--no-hazards"])
        .args(["--time-limit", "1h"])
        .args(["--engine", engine, "--threads", &threads.to_string()])
        .args(BOUNDS);
    Contender { name: label(engine, threads), command, states_in }
}

fn states_in(output: &str) -> Option<u64> {
    let report: Value = serde_json::from_str(output).ok()?;
    let [result] = &report["results"].as_array()?[..] else {
        return None;
    };
    result["states"].as_u64().filter(|_| result["outcome"] != "incomplete")
}
