//! States per second and peak memory, against other checkers. See `docs/internals/performance.md`.

mod grow;
mod models;
#[path = "../../examples/two_phase/protocol.rs"]
mod protocol;
mod race;
mod sketches;
mod spin;
mod two_phase;
mod wallet;

use std::error::Error;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

/// The allocator of the `disproof` binary, which is also the one that suits stateright best.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// A whole check of a sketch, against stateright and SPIN
    Wallet,
    /// Whole checks of the five systems
    Systems,
    /// Two-phase commit, against stateright and SPIN
    TwoPhase,
    /// Whole checks of Conseqa models
    Models,
    /// Long reduced searches of a Conseqa model
    Searches,
    /// A Conseqa model without reductions, on both engines
    Engines,
}

#[derive(Parser)]
struct Arguments {
    /// Run only this part
    part: Option<Part>,
    /// Runs of each checker
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Threads of the parallel checkers
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(2..))]
    threads: u32,
    /// Resource managers in two-phase commit
    #[arg(long, default_value_t = 9)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(protocol::MAX_MANAGERS)))]
    managers: u32,
    /// Transfers in the wallet
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=12))]
    transfers: u32,
    /// Another build of disproof, for the long searches
    #[arg(long, value_name = "BINARY")]
    beside: Option<PathBuf>,
    /// Run only the native engine
    #[arg(long)]
    no_peers: bool,
    /// Be one run of a checker, and print its states
    #[arg(long, hide = true, num_args = 2, value_names = ["CHECKER", "THREADS"])]
    child: Vec<String>,
    /// `cargo bench` passes this, and `cargo test` does not
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let [checker, threads] = &arguments.child[..] {
        if checker == "wallet" {
            sketches::run_child(threads.parse()?, arguments.transfers);
        }
        return two_phase::run_child(checker, threads.parse()?, arguments.managers);
    }
    if !arguments.bench {
        println!("Run this with `cargo bench`.");
        return Ok(());
    }
    for part in Part::value_variants().iter().filter(|&&part| arguments.part.is_none_or(|only| only == part))
    {
        match part {
            Part::Wallet => sketches::against_peers(&arguments)?,
            Part::Systems => sketches::systems(&arguments)?,
            Part::TwoPhase => two_phase::run(&arguments)?,
            Part::Models => models::whole_checks(&arguments)?,
            Part::Searches => models::long_searches(&arguments)?,
            Part::Engines => models::on_both_engines(&arguments)?,
        }
    }
    Ok(())
}
