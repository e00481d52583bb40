//! The command line. Each subcommand is one file with `Args` and `run(Args) -> Result<Verdict, Failure>`.

mod console;
mod exit;
mod flags;

use std::panic;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use exit::{Failure, Verdict};

/// Finds the shortest execution that breaks a requirement of a Conseqa model, or proves that none does.
#[derive(Parser)]
#[command(name = "disproof", version, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn dispatch(command: Command) -> Result<Verdict, Failure> {
    match command {}
}

/// Runs the `disproof` binary.
pub fn run_command_line() -> ExitCode {
    exit::code(panic::catch_unwind(run).unwrap_or_else(|_| Err(Failure::Internal("it panicked".into()))))
}

fn run() -> Result<Verdict, Failure> {
    dispatch(Cli::parse().command)
}
