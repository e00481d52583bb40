//! Builds SPIN's verifiers. That is never timed.

use std::path::Path;
use std::process::Command;

use crate::Result;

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

/// Compiles what was last generated, and gives the command that runs it.
pub fn verifier(folder: &Path, program: &str, flags: &[&str]) -> Result<Command> {
    build(folder, "gcc", &[&["-O2", "-DSAFETY", "-w"], flags, &["-o", program, "pan.c"]].concat())?;
    let mut command = Command::new(folder.join(program));
    command.current_dir(folder).args(["-n", "-E"]);
    Ok(command)
}

fn build(folder: &Path, program: &str, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(program);
    let output = command.args(arguments).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {output:?}").into());
    }
    Ok(())
}

pub fn states(output: &str) -> Option<u64> {
    let (before, _) = output.split_once(" states, stored")?;
    let states: f64 = before.split_whitespace().last()?.parse().ok()?;
    (output.contains("errors: 0") && !output.contains("Search not completed")).then_some(states as u64)
}
