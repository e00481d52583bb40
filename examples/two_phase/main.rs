//! Checks two-phase commit with the search engine alone.
//!
//! `cargo run --release --example two_phase -- 9`

mod protocol;

use std::process::ExitCode;

use clap::Parser;
use disproof::search::{End, Settings, search};

use protocol::{MAX_MANAGERS, TwoPhase};

#[derive(Parser)]
struct Arguments {
    /// How many resource managers take part
    #[arg(default_value_t = 5, value_parser = 1..=i64::from(MAX_MANAGERS))]
    managers: i64,
}

fn main() -> ExitCode {
    let managers = Arguments::parse().managers as u32;
    let mut settings = Settings::default();
    settings.memory_limit = Some(4 << 30);

    let searched = search(&TwoPhase { managers }, &settings);
    println!("{} states", searched.states);
    match searched.end {
        End::Exhausted => {
            println!("The managers never disagree.");
            return ExitCode::SUCCESS;
        }
        End::Violation(path) => println!("The managers disagree after {path:x?}."),
        End::Stopped(limit) => println!("No verdict: the search met a limit ({limit:?})."),
    }
    ExitCode::FAILURE
}
