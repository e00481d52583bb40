//! `disproof explore`: walks a model's executions in a browser, served on loopback.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::flags::{BoundFlags, ModelArg, duration};
use super::{Exit, Failure, console, replay};
use crate::check::{CheckError, Checkable, Options};
use crate::explore::{Explorer, SavedTrace, Server};
use crate::finding::trace;
use crate::output::html::{self, Page};
use crate::output::style::plain;
use crate::source::files::FileError;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// Watch only the obligations and hazards with this id, or else whose ids contain this text
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// A saved trace to start from, or a folder of them
    #[arg(long, value_name = "PATH")]
    trace: Vec<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 3000)]
    port: u16,
    /// For each search for a violation, such as 30s or 5m
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    time_limit: Duration,
    #[command(flatten)]
    bounds: BoundFlags,
    /// Also take the steps that rest on unspecified facts
    #[arg(long, help_heading = "Bounds")]
    assume_worst: bool,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let Args { only, port, time_limit, assume_worst, .. } = args;
    let options =
        Options { only, bounds: args.bounds.bounds(), assume_worst, time_limit, ..Options::default() };
    let (path, model) = (args.model.path()?, args.model.load(&options)?);
    let saved: Vec<_> =
        replay::trace_files(&args.trace)?.iter().map(|file| load(&*model, file)).try_collect()?;
    let explorer = Explorer::new(&*model, &options, &saved)?;

    let title = html::default_title(&path);
    let mut page =
        Page::new(&title, model.sources(), model.edition().revision, model.outline(), &explorer.claims);
    page.explorer = Some(explorer.setting.clone());
    let server = Server::bind(port).map_err(|error| {
        Failure::Usage(format!("port {port} cannot be used: {error}\nchoose another with --port"))
    })?;
    console::print(&format!("Exploring {} at {} until Ctrl-C\n", plain(path.display()), server.url()));
    Err(Failure::Internal(format!(
        "the explorer's server stopped: {}",
        server.serve(&explorer, &page.html())
    )))
}

fn load(model: &dyn Checkable, file: &Path) -> Result<SavedTrace, Failure> {
    let trace = trace::file::load(file)?;
    match model.replay(&trace) {
        Ok(replay) => Ok(SavedTrace { name: file.display().to_string(), trace, replay }),
        Err(CheckError::Usage(message)) => Err(FileError::new(file, message).into()),
        Err(error) => Err(error.into()),
    }
}
