//! The explorer: a person walks a model's executions, in any language. All that it knows of a walk is in the link.

mod questions;
mod server;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
pub use server::Server;

use crate::check::walk::{Token, Walks};
use crate::check::{self, CheckError, Checkable, Method, Options};
use crate::finding::run::ModelFile;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Finding, Replay, Subject, Tense};
use crate::output::html::explorer::{Saved, Setting};
use crate::source::files;

pub struct Explorer<'m> {
    model: &'m dyn Checkable,
    options: Options,
    /// Every obligation and hazard of the model, undecided.
    pub claims: Vec<Finding>,
    pub setting: Setting,
    /// Stops the latest search. Only one runs at a time.
    interrupt: Mutex<Arc<AtomicBool>>,
}

/// A trace file, and what it does on the model as it is now.
pub struct SavedTrace {
    pub name: String,
    pub trace: Trace,
    pub replay: Replay,
}

impl SavedTrace {
    fn current(&self) -> &Trace {
        if let Replay::Violates(trace) = &self.replay { trace } else { &self.trace }
    }

    fn note(&self) -> Option<String> {
        match &self.replay {
            Replay::Violates(_) => None,
            Replay::Harmless => Some("It no longer violates, though each of its steps still happens.".into()),
            Replay::Blocked { step, reason } => {
                Some(format!("It no longer violates. Step {} cannot happen: {reason}.", step + 1))
            }
        }
    }
}

impl<'m> Explorer<'m> {
    /// The bounds grow to hold each saved trace, and its claim is among those to watch.
    pub fn new(
        model: &'m dyn Checkable,
        options: &Options,
        saved: &[SavedTrace],
    ) -> Result<Self, CheckError> {
        let traces = saved.iter().map(SavedTrace::current).collect_vec();
        let mut options = Options {
            bounds: traces.iter().fold(options.bounds, |bounds, trace| holding(bounds, trace)),
            assume_worst: options.assume_worst || traces.iter().any(|trace| !trace.assumed.is_empty()),
            ..options.clone()
        };
        check::check_bounds(options.bounds)?;
        let compiled = model.compile()?;
        let all = compiled.claims(&Options { method: Method::SearchOnly, ..options.clone() });
        options.bounds = all.bounds;
        let ids = select(all.findings.clone(), &options.only, &traces)?;
        if let [only] = &ids[..] {
            compiled.walks(std::slice::from_ref(only), &options)?;
        }
        let text = ModelFile::new(Path::new(""), model.sources()).digest;
        let meaning = (env!("CARGO_PKG_VERSION"), text, options.bounds, options.assume_worst);
        let setting = Setting {
            digest: files::digest(files::json_text(&meaning))[..8].into(),
            bounds: options.bounds,
            assumes_worst: options.assume_worst && !options.bounds.is_of_sketch(),
            joint: ids.len() > 1 && compiled.walks(&ids, &options).is_ok(),
            claims: ids,
            saved: Vec::new(),
        };
        let mut explorer =
            Self { model, options, claims: all.findings, setting, interrupt: Mutex::default() };
        explorer.setting.saved = saved.iter().map(|saved| explorer.retrace(saved)).try_collect()?;
        Ok(explorer)
    }

    fn retrace(&self, saved: &SavedTrace) -> Result<Saved, CheckError> {
        let (trace, claim) = (saved.current(), saved.current().obligation.clone());
        let path = self.walking(std::slice::from_ref(&claim), |walks| Ok(walks.retrace(trace)));
        let path = path.map_err(|error| CheckError::Usage(format!("{}: {error}", saved.name)))?;
        Ok(Saved { name: saved.name.clone(), claim, path: spell(&path), note: saved.note() })
    }

    fn walking<T>(
        &self,
        claims: &[ClaimId],
        walk: impl FnOnce(&dyn Walks) -> Result<T, CheckError>,
    ) -> Result<T, CheckError> {
        walk(&*self.model.compile()?.walks(claims, &self.options)?)
    }
}

fn spell(path: &[Token]) -> String {
    path.join(".")
}

fn holding(bounds: Bounds, trace: &Trace) -> Bounds {
    let used = trace.bounds;
    let requests = if trace.scenario.is_some() { 0 } else { used.requests };
    Bounds {
        requests: bounds.requests.max(requests),
        crashes: bounds.crashes.max(used.crashes),
        duplicates: bounds.duplicates.max(used.duplicates),
        keys: bounds.keys.max(used.keys),
        delays: bounds
            .delays
            .map(|delays| delays.max(used.delays.unwrap_or(0)))
            .or(used.delays.filter(|&used| used > 0)),
        faults: bounds.faults.map(|faults| faults.max(used.most_faults())),
    }
}

/// A whole id selects only itself.
fn select(mut claims: Vec<Finding>, only: &[String], traces: &[&Trace]) -> Result<Vec<ClaimId>, CheckError> {
    // No one execution violates a `@sometimes`.
    claims.retain(|claim| !matches!(claim.subject, Subject::Assertion { property: Tense::Sometimes, .. }));
    let mut wanted = traces.iter().map(|trace| trace.obligation.clone()).collect_vec();
    for text in only {
        let containing =
            claims.iter().map(|claim| claim.id.clone()).filter(|id| id.contains(text)).collect_vec();
        if containing.is_empty() {
            return Err(CheckError::Usage(format!(
                "--only {text} selects no obligation or hazard that an execution can violate"
            )));
        }
        let is_whole = containing.iter().any(|id| id == text);
        wanted.extend(containing.into_iter().filter(|id| !is_whole || id == text));
    }
    claims.retain(|claim| only.is_empty() || wanted.contains(&claim.id));
    match claims.is_empty() {
        true => Err(CheckError::Usage("the model has no obligation or hazard to watch".into())),
        false => Ok(claims.into_iter().map(|claim| claim.id).collect()),
    }
}
