//! `disproof merge`.

use std::path::PathBuf;

use super::gating::GateFlags;
use super::reporter::{OutputFlags, Reporter};
use super::{Exit, Failure};
use crate::gate::shards;
use crate::output::json;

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
    let read = |path: &PathBuf| json::read(path).map(|run| (path.display().to_string(), run));
    let shards = args.results.iter().map(read).collect::<Result<_, _>>()?;
    let run = shards::merge(shards).map_err(Failure::Usage)?;
    Reporter::new(&args.output, &args.gate, &run.setup)?.finish(&run)
}
