//! Builds SPIN's verifiers. That is never timed.

use std::fs::File;
use std::io::read_to_string;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::race::{Contender, label};

pub fn is_installed() -> bool {
    let is_installed = Command::new("spin").arg("-V").output().is_ok();
    if !is_installed {
        println!("SPIN is skipped: `spin` is not installed (on Debian: apt install spin gcc).");
    }
    is_installed
}

pub fn generate(folder: &Path, promela: &str, defines: &[&str]) -> Result<()> {
    build(folder, "spin", &[defines, &["-a", promela]].concat())
}

/// Compiles what was last generated. On several threads it searches breadth-first, and keeps only hashes.
pub fn contender(folder: &Path, threads: u32, table_bits: u32, flags: &[&str]) -> Result<Contender> {
    // The parallel verifier claims this many megabytes of shared memory at its start.
    let (program, memory) =
        (format!("pan{threads}"), format!("-DMEMLIM={}", 1024 + (256_u64 << table_bits >> 20)));
    let mut arguments = [&["-O2", "-DSAFETY", "-w", &memory, "-o", &program, "pan.c"], flags].concat();
    arguments.extend((threads > 1).then_some("-DBFS_PAR"));
    build(folder, "gcc", &arguments)?;
    let mut command = Command::new(folder.join(program));
    command.current_dir(folder).args(["-n", "-E", &format!("-w{table_bits}")]);
    command.args((threads > 1).then(|| format!("-u{threads}")));
    Ok(Contender { name: label("SPIN", threads), command, states_in: states })
}

fn build(folder: &Path, program: &str, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(program);
    let output = command.args(arguments).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {output:?}").into());
    }
    Ok(())
}

fn states(output: &File) -> Option<u64> {
    let output = read_to_string(output).ok()?;
    let (before, _) = output.split_once(" states, stored")?;
    let states: f64 = before.split_whitespace().last()?.parse().ok()?;
    // The parallel search reports no error when its table is full.
    let is_cut_short = ["Search not completed", "states lost"].iter().any(|words| output.contains(words));
    (output.contains("errors: 0") && !is_cut_short).then_some(states as u64)
}
