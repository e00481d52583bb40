//! What a run found, as plain data. Gates and outputs read only this, so they need no model.

pub(crate) mod anomaly;
mod id;
pub mod outline;
pub mod run;
pub mod scenarios;
mod subject;
pub mod trace;

use serde::{Deserialize, Serialize};

pub use self::id::ClaimId;
pub use self::subject::{Hazard, Property, Subject, Tense};
use crate::finding::trace::{Bounds, Trace};
use crate::source::Location;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A static argument covers every execution.
    Proven,
    /// The search finished within its bounds and found nothing.
    Clean,
    /// The search never reached the situation that the property is about.
    Vacuous,
    /// A limit or an interrupt stopped the search.
    Incomplete,
    /// A trace violates the property, but rests on something that the model leaves unspecified.
    Conditional,
    /// A trace that rests on declared facts violates the property.
    Disproven,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Clean => "clean",
            Self::Vacuous => "vacuous",
            Self::Incomplete => "incomplete",
            Self::Conditional => "conditional",
            Self::Disproven => "disproven",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofScope {
    L0Only,
    RuntimeDependent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Application,
    Runtime,
}

/// An obstacle or a remark. It holds no path, time or state count, since reports repeat it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Evidence {
    /// An id of the model.
    pub subject: Option<String>,
    pub message: String,
}

/// A field of an input or of another source of values, as Conseqa's report spells it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyPart {
    pub source: KeySource,
    pub path: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySource {
    pub kind: String,
    pub id: String,
}

/// The verdict on one obligation or hazard.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: ClaimId,
    /// An obligation's requirement key as text, which stays the same when indices shift.
    pub key: Option<String>,
    /// The same key, part by part.
    pub key_parts: Vec<KeyPart>,
    pub subject: Subject,
    /// The claim, in one sentence.
    pub summary: String,
    pub location: Location,
    pub outcome: Outcome,
    /// For a proof.
    pub scope: Option<ProofScope>,
    /// For an obligation that the prover tried and could not prove, whatever its property.
    pub remedy: Option<Remedy>,
    pub assumptions: Vec<String>,
    /// The prover's obstacles and remarks.
    pub obstacles: Vec<Evidence>,
    /// What the search found. Reports list it after `obstacles`.
    pub evidence: Vec<Evidence>,
    /// Distinct states, summed over the searches made for it.
    pub states: u64,
    /// The largest bounds at which its search finished and found nothing.
    pub finished: Option<Bounds>,
    /// For `Disproven` and `Conditional`: one for each culprit. The first is the smallest with that outcome.
    pub traces: Vec<Trace>,
    /// It has a trace, but a limit stopped the search for further culprits.
    pub cut_short: bool,
}

impl Finding {
    /// A claim that nothing has been found out about.
    pub(crate) fn blank(id: ClaimId, subject: Subject, summary: String, location: Location) -> Self {
        Self {
            id,
            key: None,
            key_parts: Vec::new(),
            subject,
            summary,
            location,
            outcome: Outcome::Incomplete,
            scope: None,
            remedy: None,
            assumptions: Vec::new(),
            obstacles: Vec::new(),
            evidence: Vec::new(),
            states: 0,
            finished: None,
            traces: Vec::new(),
            cut_short: false,
        }
    }

    /// The trace that decides its outcome.
    pub fn trace(&self) -> Option<&Trace> {
        self.traces.first()
    }

    /// What one of its traces would make of it alone. Under `--assume-worst` each is a disproof.
    pub fn outcome_of(&self, trace: &Trace) -> Outcome {
        let assumes_worst = self.trace().is_some_and(|first| !first.assumed.is_empty());
        if trace.assumed.is_empty() || assumes_worst { self.outcome } else { Outcome::Conditional }
    }
}

/// Why a run ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cutoff {
    Time,
    Memory,
    States,
    /// A limit that no flag raises, such as that on the outcomes of one step.
    Size,
    Interrupt,
}

impl Cutoff {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Time => "the time limit",
            Self::Memory => "the memory limit",
            Self::States => "the limit on states",
            Self::Size => "a built-in limit on size",
            Self::Interrupt => "an interrupt",
        }
    }
}

/// The result of checking one model.
#[derive(Clone, Debug, PartialEq)]
pub struct Findings {
    pub revision: u64,
    /// The model's `dsl`, if it has one.
    pub dsl: Option<u8>,
    pub bounds: Bounds,
    /// The id of each obligation and hazard of the model, selected or not, in report order.
    pub all_ids: Vec<ClaimId>,
    /// The selected obligations, then the selected hazards, in report order.
    pub results: Vec<Finding>,
    /// Model-wide remarks that change no verdict.
    pub notes: Vec<Evidence>,
    /// The statements of a sketch's handlers that no execution reached.
    pub unreached: Vec<Location>,
    /// For a shard of a sketch: its searches, from which `merge` decides each claim again.
    pub scenarios: Option<scenarios::Scenarios>,
    /// Set if some result is `Incomplete`, or was cut short.
    pub cutoff: Option<Cutoff>,
    /// After a cut-off, the largest bounds at which everything finished.
    pub finished: Option<Bounds>,
}

/// What a saved trace does on a model as it is now.
#[derive(Clone, Debug)]
pub enum Replay {
    /// It still violates its property. This is the trace as it ran, with today's locations.
    Violates(Box<Trace>),
    /// The step with this index can no longer happen.
    Blocked { step: usize, reason: String },
    /// Every step still happens, but the property holds.
    Harmless,
}

/// A replay, and what a search of the same claim found if that no longer violates.
#[derive(Clone, Debug)]
pub struct Replayed {
    pub replay: Replay,
    /// A trace within the same bounds.
    pub another: Option<Trace>,
    /// What stopped the search for one.
    pub cutoff: Option<Cutoff>,
}

impl Replayed {
    pub fn word(&self) -> &'static str {
        match self {
            Self { replay: Replay::Violates(_), .. } => "violates",
            Self { another: Some(_), .. } => "another_trace",
            Self { cutoff: Some(_), .. } => "incomplete",
            Self { replay: Replay::Blocked { .. }, .. } => "blocked",
            Self { replay: Replay::Harmless, .. } => "harmless",
        }
    }

    /// The trace that shows the bug in today's model.
    pub fn violation(&self) -> Option<&Trace> {
        match &self.replay {
            Replay::Violates(trace) => Some(trace),
            _ => self.another.as_ref(),
        }
    }
}
