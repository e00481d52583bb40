//! `disproof merge`.

use std::path::PathBuf;

use super::gating::GateFlags;
use super::guard::Guard;
use super::reporter::{OutputFlags, Reporter};
use super::{Exit, Failure};
use crate::check;
use crate::gate::shards;
use crate::output::json;
use crate::source::files::FileError;

const EXAMPLES: &str = "\
Example:
  disproof check model.yaml --shard 1/2 --json > 1.json
  disproof check model.yaml --shard 2/2 --json > 2.json
  disproof merge 1.json 2.json --report report.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The --json output of every shard
    #[arg(required = true)]
    results: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    gate: GateFlags,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let (mut shards, mut versions) = (Vec::new(), Vec::new());
    for path in &args.results {
        let (run, version) = json::read(path)?;
        shards.push((path.display().to_string(), run));
        versions.push(version);
    }
    // Another version may judge or shard differently.
    if let Some(odd) = versions.iter().position(|version| *version != versions[0]) {
        let why =
            format!("was written by disproof {}, and {} by {}", versions[odd], shards[0].0, versions[0]);
        return Err(FileError::new(&args.results[odd], why).into());
    }
    let run = shards::merge(shards).map_err(Failure::Usage)?;
    let mut guard = Guard::of_model(&run.setup.model);
    guard.reads(&args.results);
    Reporter::new(&args.output, &args.gate, guard, &run.setup, &check::options_of(&run))?.finish(&run)
}
