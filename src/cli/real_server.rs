//! `disproof replay --postgres` and `--format sql`.

use std::any::Any;
use std::path::Path;

use serde_json::{Value, json};

use super::flags::interrupt;
use super::{Exit, Failure, console};
use crate::check::Checkable;
use crate::finding::trace::Trace;
use crate::finding::{Replay, Replayed};
use crate::output::style::{BAD, BOLD, PLAIN, WARN, count, paint};
use crate::output::terminal::page::Page;
use crate::sketch::Sketch;
use crate::sketch::postgres::{self, Difference, Schedule, Scratch, Trouble};

/// Replays on a server, and what they have shown so far.
pub struct RealServer<'a> {
    sketch: &'a Sketch,
    scratch: Scratch,
    happened: usize,
    free: usize,
    faults: usize,
}

pub enum Outcome {
    Happens,
    Differs(Difference),
    Interrupted,
}

pub fn sketch<'a>(model: &'a dyn Checkable, flag: &str) -> Result<&'a Sketch, Failure> {
    let message = || {
        format!(
            "{flag} needs a sketch, since a Conseqa model holds no SQL; `disproof drive` tests its implementation"
        )
    };
    (model as &dyn Any).downcast_ref().ok_or_else(|| Failure::Usage(message()))
}

/// An error about a missing file would print the URL with its password.
pub fn refuse_url(path: &Path) -> Result<(), Failure> {
    let text = path.to_string_lossy();
    if postgres::is_url(&text) || text.contains("password=") {
        return Err(Failure::Usage("the address of PostgreSQL must come right after --postgres".into()));
    }
    Ok(())
}

fn schedule<'a>(
    sketch: &'a Sketch,
    saved: &Trace,
    result: &Replayed,
) -> Result<Option<Schedule<'a>>, Failure> {
    let trace = if let Replay::Violates(_) = result.replay { Some(saved) } else { result.another.as_ref() };
    Ok(trace.map(|trace| Schedule::of(sketch, trace)).transpose()?)
}

/// `None` if no trace violates any more.
pub fn script(sketch: &Sketch, saved: &Trace, result: &Replayed) -> Result<Option<String>, Failure> {
    Ok(schedule(sketch, saved, result)?
        .zip(result.violation())
        .map(|(schedule, trace)| postgres::script(&schedule, trace)))
}

fn unless_interrupted<T>(result: Result<T, Trouble>) -> Result<Option<T>, Failure> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Trouble::Interrupted) => Ok(None),
        Err(Trouble::Server(message)) => Err(Failure::Usage(message)),
    }
}

impl<'a> RealServer<'a> {
    /// `None` if it was interrupted.
    pub fn open(model: &'a dyn Checkable, address: &str) -> Result<Option<Self>, Failure> {
        let sketch = sketch(model, "--postgres")?;
        let scratch = unless_interrupted(Scratch::open(address, interrupt()))?;
        Ok(scratch.map(|scratch| Self { sketch, scratch, happened: 0, free: 0, faults: 0 }))
    }

    /// `None` if no trace violates any more, so that there is nothing to run.
    pub fn replay(&mut self, saved: &Trace, result: &Replayed) -> Result<Option<Outcome>, Failure> {
        let Some(schedule) = schedule(self.sketch, saved, result)? else { return Ok(None) };
        Ok(Some(match unless_interrupted(postgres::replay(&mut self.scratch, &schedule))? {
            None => Outcome::Interrupted,
            Some(None) => {
                self.happened += 1;
                Outcome::Happens
            }
            Some(Some(difference)) => {
                *if difference.freedom.is_some() { &mut self.free } else { &mut self.faults } += 1;
                Outcome::Differs(difference)
            }
        }))
    }

    pub fn text(&self, outcome: &Outcome) -> String {
        let (mut page, server) =
            (Page::new(console::width()), format!("PostgreSQL {}", self.scratch.version));
        match outcome {
            Outcome::Happens => page.hang("  ", BAD, &format!("This happens on {server}.")),
            Outcome::Interrupted => {
                page.hang("  ", WARN, &format!("The replay on {server} was interrupted."))
            }
            Outcome::Differs(difference) => {
                let when = if difference.is_in_step { "at" } else { "after" };
                page.hang(
                    "  ",
                    WARN,
                    &format!("{server} differs {when} step {}, for {}.", difference.step, difference.actor),
                );
                page.hang("  SQL:      ", PLAIN, &difference.statement);
                page.hang("  Trace:    ", BOLD, &difference.in_trace);
                page.hang("  Server:   ", BOLD, &difference.on_server);
                let fault = "No free choice of PostgreSQL explains this, so do not trust the trace.";
                page.hang(
                    "  Why:      ",
                    PLAIN,
                    difference.freedom.map_or(fault, |freedom| freedom.explanation()),
                );
            }
        }
        page.gap();
        page.finish()
    }

    pub fn json(&self, outcome: &Outcome) -> Value {
        let version = &self.scratch.version;
        match outcome {
            Outcome::Happens => json!({ "version": version, "result": "happens" }),
            Outcome::Interrupted => json!({ "version": version, "result": "interrupted" }),
            Outcome::Differs(difference) => json!({
                "version": version,
                "result": if difference.freedom.is_some() { "free_choice" } else { "differs" },
                "choice": difference.freedom,
                "step": difference.step,
                "after_step": !difference.is_in_step,
                "actor": difference.actor,
                "statement": difference.statement,
                "in_trace": difference.in_trace,
                "on_server": difference.on_server,
            }),
        }
    }

    pub fn summary(&self) -> String {
        let mut line = format!("On PostgreSQL {}: {} happened", self.scratch.version, self.happened);
        line.extend((self.free > 0).then(|| format!(", {} differed by a free choice", self.free)));
        line.extend((self.faults > 0).then(|| format!(", {} differed otherwise", self.faults)));
        paint(if self.happened > 0 { BAD } else { BOLD }, line + ".") + "\n"
    }

    /// Removes the scratch database. `offline` is how the command would end without a server.
    pub fn close(mut self, offline: Result<Exit, Failure>) -> Result<Exit, Failure> {
        if let Err(left) = unless_interrupted(self.scratch.remove()) {
            offline.inspect_err(Failure::report).ok();
            return Err(left);
        }
        match offline {
            Ok(_) if self.faults > 0 => Err(Failure::Internal(format!(
                "PostgreSQL contradicts {}; please report it, with the output of `replay --format sql`",
                count(self.faults, "trace")
            ))),
            Ok(Exit::Fail) if self.happened == 0 => Ok(Exit::Incomplete),
            other => other,
        }
    }
}
