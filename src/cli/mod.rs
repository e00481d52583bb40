//! The command line. Each subcommand is one file with `Args` and `run(Args) -> Result<Exit, Failure>`.

mod assure;
mod cases;
mod check;
mod completions;
mod console;
mod drive;
mod exit;
mod explore;
mod fix;
mod flags;
mod gating;
mod git_baseline;
mod guard;
mod init;
mod ledger;
mod limited;
mod live;
mod merge;
mod real_server;
mod replay;
mod reporter;
mod schema;
mod viz;
mod watch;

use std::ffi::OsString;
use std::panic;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use exit::{Exit, Failure};

const EXAMPLES: &str = "\
Examples:
  disproof init shop.py                          Write a first sketch
  disproof shop.py                               The same as `disproof check shop.py`
  disproof check shop.py --traces traces/        Find bugs, and save their traces
  disproof replay shop.py traces/                After an edit: does each trace still violate?
  disproof fix model.yaml                        Print verified repairs to a Conseqa model, as a diff

Exit codes:
  0 passed   1 failed   2 bad usage or file   3 stopped by a limit   4 a bug in disproof";

/// Finds an execution that breaks a requirement of a sketch or a Conseqa model.
#[derive(Parser)]
#[command(name = "disproof", version, arg_required_else_help = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Decide every obligation of a model, and look for hazards
    Check(Box<check::Args>),
    /// Run saved traces against the model as it is now
    Replay(replay::Args),
    /// Print verified repairs as a diff
    Fix(Box<fix::Args>),
    /// Draw a model, its verdicts and its traces as one HTML page
    Viz(Box<viz::Args>),
    /// Walk through a model's executions in a browser, a step at a time
    Explore(explore::Args),
    /// Join the --json outputs of shards, and gate the whole
    Merge(Box<merge::Args>),
    /// Show statuses, history and proof debt; record a waiver
    Ledger(ledger::Args),
    /// Write a starter sketch or model with one bug to find
    Init(init::Args),
    /// Print the JSON Schema of a model, for completion and hover text in editors
    Schema(schema::Args),
    /// Write a test case for each obligation, to run against the implementation
    Cases(Box<cases::Args>),
    /// Run cases against an implementation, through its driver
    Drive(drive::Args),
    /// Fold test results into the obligations, and gate on them
    Assure(Box<assure::Args>),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

fn dispatch(command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Check(args) => check::run(*args),
        Command::Replay(args) => replay::run(args),
        Command::Fix(args) => fix::run(*args),
        Command::Viz(args) => viz::run(*args),
        Command::Explore(args) => explore::run(args),
        Command::Merge(args) => merge::run(*args),
        Command::Ledger(args) => ledger::run(args),
        Command::Init(args) => init::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Cases(args) => cases::run(*args),
        Command::Drive(args) => drive::run(args),
        Command::Assure(args) => assure::run(*args),
        Command::Completions(args) => completions::run(args),
    }
}

/// Runs the `disproof` binary.
pub fn run_command_line() -> ExitCode {
    exit::code(panic::catch_unwind(run).unwrap_or_else(|_| Err(Failure::Internal("it panicked".into()))))
}

fn run() -> Result<Exit, Failure> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if implies_check(words.get(1)) {
        words.insert(1, "check".into());
    }
    dispatch(Cli::parse_from(words).command)
}

/// A bare word that names no file is left to be corrected as a misspelt command.
fn implies_check(first: Option<&OsString>) -> bool {
    let Some(first) = first else { return flags::ModelArg { model: None }.path().is_ok() };
    let word = first.to_string_lossy();
    let is_command =
        Command::has_subcommand(&word) || ["help", "-h", "--help", "-V", "--version"].contains(&&*word);
    !is_command && (word.starts_with('-') || word.contains(['.', '/', '\\']) || Path::new(first).exists())
}
