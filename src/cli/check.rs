//! `disproof check`.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::NonEmptyStringValueParser;

use super::flags::{self, ModelArg, SearchFlags};
use super::gating::GateFlags;
use super::guard::Guard;
use super::reporter::{OutputFlags, Reporter};
use super::{Exit, Failure, live, watch};
use crate::check::{self, Options, Shard};
use crate::finding::run::Run;

const EXAMPLES: &str = "\
Examples:
  disproof check model.yaml --traces traces/     Save each trace for replay
  disproof check model.yaml --only charge --requests 3
                                                 Search further for some obligations
  disproof check model.yaml --baseline git:main --waivers waivers.yaml --sarif out.sarif
                                                 Gate a pull request";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// Check only the ids that contain this text; may be repeated
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    only: Vec<String>,
    /// Check part I of N, from 1; `disproof merge` joins the parts
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Do not look for faults that no requirement covers
    #[arg(long)]
    no_hazards: bool,
    /// Check again whenever the model changes, until Ctrl-C
    #[arg(long, conflicts_with_all = ["json", "ledger"])]
    watch: bool,
    /// Keep raising the bounds of what is undecided until the time limit
    #[arg(long, help_heading = "Bounds")]
    deepen: bool,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    gate: GateFlags,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    match numbers {
        Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("write I/N with I from 1 to N, such as 2/4"),
    }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    if !args.watch {
        return once(&args, flags::interrupt());
    }
    let model = args.model.path()?;
    let watched =
        || watch::files_of(&model).into_iter().chain(args.gate.written_files().map(Into::into)).collect();
    watch::repeat(watched, |interrupt| once(&args, interrupt))
}

fn once(args: &Args, interrupt: Arc<AtomicBool>) -> Result<Exit, Failure> {
    let options = Options {
        only: args.only.clone(),
        shard: args.shard,
        hazards: !args.no_hazards,
        deepen: args.deepen,
        interrupt,
        ..args.search.options()
    };
    let model = &*args.model.load(&options)?;
    let setup = check::setup(&args.model.path()?, model, &options);
    let mut reporter =
        Reporter::new(&args.output, &args.gate, Guard::of_model(&setup.model), &setup, &options)?
            .with_model(model);
    let findings = live::check(model, &options, |found| reporter.show_early(found))?;
    let run = Run { setup, findings };
    let exit = reporter.finish(&run);
    if !args.watch {
        // The process is about to end, and long traces take a second to free.
        std::mem::forget(run);
    }
    exit
}
