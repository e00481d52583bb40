//! Flags that several subcommands share. `#[command(flatten)]` them.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::{Args, ValueEnum, value_parser};

use super::Failure;
use super::limited::{self, Phase};
use crate::check::{Method, Options};
use crate::conseqa::model::Model;
use crate::conseqa::read;
use crate::finding::trace::Bounds;
use crate::language::{self, AnyModel};
use crate::search::Engine;

#[derive(Args, Clone)]
pub struct ModelArg {
    /// A sketch (.py), a model file or a .conseqa folder [default: the nearest .conseqa folder]
    pub model: Option<PathBuf>,
}

impl ModelArg {
    /// The path that was given, or else the nearest `.conseqa` folder.
    pub fn path(&self) -> Result<PathBuf, Failure> {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let nearest =
            || read::nearest_project(&here).map(|path| path.strip_prefix(&here).unwrap_or(&path).into());
        self.model.clone().or_else(nearest).ok_or_else(|| {
            let advice = match Path::new("model.yaml").is_file() {
                true => "name one, such as model.yaml",
                false => "`disproof init` writes a model",
            };
            Failure::Usage(format!("no model is given, and no .conseqa folder is here or above; {advice}"))
        })
    }

    /// Loads the model, or prints all its errors.
    pub fn load(&self, options: &Options) -> Result<AnyModel, Failure> {
        let path = self.path()?;
        Ok(limited::run(options, Phase::Reading, move || language::load(&path))??)
    }

    /// For a command that works on Conseqa's declarations.
    pub fn load_conseqa(&self, command: &str, options: &Options) -> Result<Model, Failure> {
        let (path, model): (_, Box<dyn Any>) = (self.path()?, self.load(options)?);
        model.downcast().map(|model| *model).map_err(|_| {
            let path = path.display();
            Failure::Usage(format!(
                "`disproof {command}` applies only to Conseqa models, and {path} is not one"
            ))
        })
    }
}

fn bound(least: i64) -> impl clap::builder::TypedValueParser<Value = u32> {
    value_parser!(u32).range(least..=i64::from(Bounds::MAX))
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Bounds")]
pub struct BoundFlags {
    /// Independent requests or messages from outside
    #[arg(long, value_name = "N", default_value_t = Bounds::default().requests, value_parser = bound(1))]
    requests: u32,
    /// Attempts that crash
    #[arg(long, value_name = "N", default_value_t = Bounds::default().crashes, value_parser = bound(0))]
    crashes: u32,
    /// Extra attempts that no crash explains: client retries, redeliveries, resends
    #[arg(long, value_name = "N", default_value_t = Bounds::default().duplicates, value_parser = bound(0))]
    duplicates: u32,
    /// In a sketch: timeouts, jumps of the clock and stops of the replica [default: 1]
    #[arg(long, value_name = "N", value_parser = bound(0))]
    delays: Option<u32>,
    /// Faults of all kinds together [default: their sum]
    #[arg(long, value_name = "N")]
    faults: Option<u32>,
    /// Distinct values of each sort of key [default: 2, or --requests if larger]
    #[arg(long, value_name = "N", value_parser = bound(1))]
    keys: Option<u32>,
}

impl BoundFlags {
    pub fn bounds(&self) -> Bounds {
        let keys = self.keys.unwrap_or(self.requests.max(Bounds::default().keys));
        let Self { requests, crashes, duplicates, delays, faults, .. } = *self;
        Bounds { requests, crashes, duplicates, keys, delays, faults }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    Native,
    Stateright,
}

/// The bounds, method and limits of a check.
#[derive(Args, Clone)]
pub struct SearchFlags {
    #[command(flatten)]
    bounds: BoundFlags,
    /// Count a trace that rests on unspecified facts as a disproof
    #[arg(long, help_heading = "Bounds")]
    assume_worst: bool,

    /// Search alone, without the static prover
    #[arg(long, help_heading = "Method", conflicts_with = "cross_check")]
    no_proof: bool,
    /// Also search what is proven
    #[arg(long, help_heading = "Method")]
    cross_check: bool,
    /// Search every interleaving, without reductions
    #[arg(long, help_heading = "Method")]
    no_reduce: bool,
    /// The search engine
    #[arg(long, help_heading = "Method", value_name = "NAME", default_value = "native")]
    engine: EngineName,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args, Clone)]
pub struct LimitFlags {
    /// Threads to search on [default: every core]
    #[arg(long, help_heading = "Method", value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// For the whole run, such as 30s or 5m
    #[arg(long, help_heading = "Limits", value_name = "TIME", default_value = "1m", value_parser = duration)]
    time_limit: Duration,
    /// Such as 4GiB [default: half of what the process may use]
    #[arg(long, help_heading = "Limits", value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
    /// For each search
    #[arg(long, help_heading = "Limits", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_states: Option<u64>,
}

impl LimitFlags {
    /// From here on the time runs, and Ctrl-C ends a check with what is known.
    pub fn options(&self) -> Options {
        Options {
            deadline: Instant::now().checked_add(self.time_limit),
            threads: self.threads.map(usize::from),
            time_limit: self.time_limit,
            memory_limit: self.memory_limit.map(|size| size.0),
            max_states: self.max_states,
            interrupt: interrupt(),
            ..Options::default()
        }
    }
}

/// A time such as `90s` or `5m`, short enough to add to the clock.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 60 * 60);
    match humantime::parse_duration(text) {
        Ok(time) if time > YEAR => Err("the limit is one year".into()),
        Ok(time) => Ok(time),
        Err(error) => Err(error.to_string()),
    }
}

impl SearchFlags {
    /// See [`LimitFlags::options`].
    pub fn options(&self) -> Options {
        Options {
            bounds: self.bounds.bounds(),
            assume_worst: self.assume_worst,
            method: Method::of(self.no_proof, self.cross_check),
            reduce: !self.no_reduce,
            engine: match self.engine {
                EngineName::Native => Engine::Native,
                EngineName::Stateright => Engine::Stateright,
            },
            ..self.limits.options()
        }
    }
}

/// A flag that Ctrl-C or SIGTERM sets from the first call on. A second signal ends the process at once.
pub fn interrupt() -> Arc<AtomicBool> {
    static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
        // Without a handler, the signal still ends the process.
        let _ = ctrlc::set_handler(|| {
            if INTERRUPT.swap(true, Ordering::SeqCst) {
                std::process::exit(130);
            }
        });
        Arc::default()
    });
    Arc::clone(&INTERRUPT)
}
