//! `disproof replay`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::flags::{LimitFlags, ModelArg};
use super::real_server::{self, Outcome, RealServer};
use super::{Exit, Failure, console};
use crate::check::{CheckError, Checkable, Options, Replayer};
use crate::finding::run::ModelFile;
use crate::finding::trace::{self, Trace};
use crate::finding::{Replay, Replayed};
use crate::output::terminal::replayed;
use crate::output::{itf, mermaid};
use crate::source::files::{self, FileError};

const EXAMPLES: &str = "\
Examples:
  disproof check model.yaml --traces traces/
  disproof replay model.yaml traces/             After an edit: does each trace still violate?
  disproof replay shop.py traces/ --postgres postgresql://localhost/postgres
                                                 See a sketch's traces happen on a real server";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES,
          override_usage = "disproof replay [OPTIONS] [MODEL] <TRACE>...")]
pub struct Args {
    /// A model, then trace files or folders of them. The model may be left out inside a .conseqa project
    #[arg(required = true, value_name = "MODEL TRACE")]
    paths: Vec<PathBuf>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// How to print each trace
    #[arg(long, value_name = "NAME", default_value = "text", conflicts_with = "json")]
    format: Format,
    /// Also run a sketch's traces on this server, in a scratch database. PG* variables fill in what the URL leaves out
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "", conflicts_with = "format")]
    postgres: Option<String>,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For the terminal
    Text,
    /// A sequence diagram; several traces give Markdown with a diagram each
    Mermaid,
    /// The Informal Trace Format; several traces give a line of JSON each
    Itf,
    /// A sketch's statements, as a script for a few psql windows
    Sql,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    args.paths.iter().try_for_each(|path| real_server::refuse_url(path))?;
    let options = args.limits.options();
    let (model_arg, traces) = split(&args.paths)?;
    let model = &*model_arg.load(&options)?;
    let (model_file, paths) = (ModelFile::new(&model_arg.path()?, model.sources()), trace_files(traces)?);
    let Some(address) = &args.postgres else {
        return replay_all(&args, &options, model, &model_file, paths, None);
    };
    let Some(mut server) = RealServer::open(model, address)? else { return Ok(Exit::Incomplete) };
    let offline = replay_all(&args, &options, model, &model_file, paths, Some(&mut server));
    server.close(offline)
}

fn replay_all(
    args: &Args,
    options: &Options,
    model: &dyn Checkable,
    model_file: &ModelFile,
    paths: Vec<PathBuf>,
    mut server: Option<&mut RealServer<'_>>,
) -> Result<Exit, Failure> {
    let is_text = !args.json && args.format == Format::Text;
    let (mut results, mut entries, mut invalid) = (Vec::new(), Vec::new(), false);
    let mut replayer = Replayer::new(model, options);
    for path in paths {
        let (trace, result) = match replay(&mut replayer, &path) {
            Ok(replayed) => replayed,
            Err(failure @ Failure::Internal(_)) => return Err(failure),
            Err(failure) => {
                failure.report();
                invalid = true;
                continue;
            }
        };
        if is_text {
            console::print(&replayed::one(model_file, &path, &trace, &result, console::width()));
        }
        let (mut entry, mut is_interrupted) = (entry(&path, &trace, &result), false);
        if let Some(server) = &mut server
            && let Some(outcome) = server.replay(&trace, &result)?
        {
            (entry["postgres"], is_interrupted) =
                (server.json(&outcome), matches!(outcome, Outcome::Interrupted));
            if is_text {
                console::print(&server.text(&outcome));
            }
        }
        entries.push(entry);
        results.push((path, trace, result));
        if is_interrupted {
            break;
        }
    }
    let outcomes: Vec<_> = results.iter().map(|(.., result)| result).collect();
    if args.json {
        console::print_json(&json!({ "format": 1, "results": entries }));
    } else if !is_text {
        let several = results.len() > 1;
        results
            .iter()
            .try_for_each(|(path, saved, result)| export(model, args.format, several, path, saved, result))?;
    } else if !results.is_empty() {
        console::print(&replayed::ending(model_file, &outcomes, console::width()));
        console::print(&server.map(|server| server.summary()).unwrap_or_default());
    }
    match invalid {
        true => Err(Failure::Reported),
        _ if outcomes.iter().any(|result| result.violation().is_some()) => Ok(Exit::Fail),
        _ if outcomes.iter().any(|result| result.cutoff.is_some()) => Ok(Exit::Incomplete),
        _ => Ok(Exit::Pass),
    }
}

/// The first path is the model, unless it is a trace or a folder of traces.
fn split(paths: &[PathBuf]) -> Result<(ModelArg, &[PathBuf]), Failure> {
    let first_file = files::paths_in(&paths[0], "json").ok().and_then(|files| files.into_iter().next());
    // A pipe can be read only once.
    let first_file = first_file.filter(|file| file.is_file());
    match paths {
        _ if first_file.is_some_and(|file| trace::file::load(&file).is_ok()) => {
            Ok((ModelArg { model: None }, paths))
        }
        [only] => {
            Err(Failure::Usage(format!("give a model and then its traces, not only {}", only.display())))
        }
        _ => Ok((ModelArg { model: Some(paths[0].clone()) }, &paths[1..])),
    }
}

/// A folder without traces is an error, so that a wrong path cannot pass for a fix.
pub fn trace_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut files = Vec::new();
    for path in paths {
        let found = files::paths_in(path, "json")?;
        if found.is_empty() {
            return Err(FileError::new(
                path,
                "holds no trace; `disproof check --traces` saves them as .json files",
            ));
        }
        files.extend(found);
    }
    Ok(files)
}

fn replay(replayer: &mut Replayer<'_>, path: &Path) -> Result<(Trace, Replayed), Failure> {
    let trace = trace::file::load(path)?;
    match replayer.replay(&trace) {
        Ok(result) => Ok((trace, result)),
        Err(CheckError::Usage(message)) => Err(FileError::new(path, message).into()),
        Err(error) => Err(error.into()),
    }
}

fn export(
    model: &dyn Checkable,
    format: Format,
    several: bool,
    path: &Path,
    saved: &Trace,
    result: &Replayed,
) -> Result<(), Failure> {
    if !matches!(result.replay, Replay::Violates(_)) {
        let shown = if result.another.is_some() {
            "another trace does, and is shown"
        } else if format == Format::Sql {
            "it has no script"
        } else {
            "it is shown as it was saved"
        };
        console::warning(format!("{} no longer violates; {shown}", path.display()));
    }
    let trace = result.violation().unwrap_or(saved);
    console::print_data(&match (format, several) {
        (Format::Sql, _) => {
            let script = real_server::script(real_server::sketch(model, "--format sql")?, saved, result)?;
            script.map(|script| script + if several { "\n\n" } else { "" }).unwrap_or_default()
        }
        (Format::Itf, false) => files::json_text(&itf::document(trace)),
        (Format::Itf, true) => format!("{}\n", itf::document(trace)),
        (_, false) => mermaid::diagram(trace),
        (_, true) => format!("```mermaid\n{}```\n\n", mermaid::diagram(trace)),
    });
    Ok(())
}

fn entry(path: &Path, trace: &Trace, result: &Replayed) -> Value {
    let mut entry =
        json!({ "file": path.display().to_string(), "id": trace.obligation, "result": result.word() });
    if let Replay::Blocked { step, reason } = &result.replay {
        (entry["step"], entry["reason"]) = (json!(step + 1), json!(reason));
    }
    if let Some(another) = &result.another {
        entry["trace"] = json!(another);
    }
    if let Some(cutoff) = result.cutoff {
        entry["cutoff"] = json!(cutoff);
    }
    entry
}
