//! Trace files on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Bounds, FORMAT, Trace};
use crate::finding::ClaimId;
use crate::source::files::{self, FileError};

/// The files that traces were saved in.
#[derive(Default)]
pub struct Saved(HashMap<(ClaimId, String), PathBuf>);

impl Saved {
    /// Writes the traces of one claim into a folder. The first is named by the id, and each other one also
    /// by its culprit.
    pub fn save(&mut self, folder: &Path, traces: &[Trace]) -> Result<(), FileError> {
        for (index, trace) in traces.iter().enumerate() {
            let Trace { obligation, culprit, .. } = trace;
            let name = if index == 0 { obligation.to_string() } else { format!("{obligation} {culprit}") };
            let path = folder.join(files::name_for(&name) + ".json");
            files::write_json(&path, trace)?;
            self.0.insert((obligation.clone(), culprit.clone()), path);
        }
        Ok(())
    }

    pub fn file_of(&self, trace: &Trace) -> Option<&PathBuf> {
        self.0.get(&(trace.obligation.clone(), trace.culprit.clone()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub fn load(path: &Path) -> Result<Trace, FileError> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
        #[serde(rename = "obligation")]
        _obligation: String,
    }
    let text = files::read_text(path)?;
    let Header { format, .. } = files::parse_json(path, &text, "a trace")?;
    if format != FORMAT {
        return Err(FileError::new(
            path,
            format!("is a trace in format {format}; this version reads {FORMAT}"),
        ));
    }
    let trace = files::parse_json(path, &text, "a trace")?;
    match flaw(&trace) {
        Some(flaw) => Err(FileError::new(path, format!("is not a trace: {flaw}"))),
        None => Ok(trace),
    }
}

/// What a stored trace gets wrong that its shape cannot rule out. Renderers rely on there being nothing.
pub fn flaw(trace: &Trace) -> Option<String> {
    let Bounds { requests, crashes, duplicates, keys, delays, .. } = trace.bounds;
    // A scenario's starts are no bound.
    let requests = if trace.scenario.is_some() { 0 } else { requests };
    if [requests, crashes, duplicates, keys, delays.unwrap_or(0)].iter().any(|&bound| bound > Bounds::MAX) {
        return Some(format!("a bound is over the limit of {}", Bounds::MAX));
    }
    if trace.steps.is_empty() {
        return Some("it has no steps".into());
    }
    let edge_ends = trace.cycle.iter().flat_map(|cycle| &cycle.edges).flat_map(|edge| &edge.steps);
    if let Some(index) = trace.clash.iter().chain(edge_ends).find(|&&index| index >= trace.steps.len()) {
        return Some(format!("it refers to step index {index}, but has only {} steps", trace.steps.len()));
    }
    let stranger =
        trace.steps.iter().find(|step| trace.actors.iter().all(|actor| actor.name != step.actor))?;
    Some(format!("`{}` takes a step, but is not among its actors", stranger.actor))
}
