//! What a language gives the checker. Calls across it are made once for a search, never for a state.

use std::any::Any;
use std::fmt::Debug;

use super::walk::Walks;
use super::{CheckError, Options, Shard, Unfinished};
use crate::finding::outline::Outline;
use crate::finding::scenarios::Scenarios;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Cutoff, Evidence, Finding, Replay};
use crate::search::Settings;
use crate::source::{Location, Sources};

/// A valid model, in any language.
pub trait Checkable: Any + Debug + Send + Sync {
    /// Every file that it was read from. Their text is its identity.
    fn sources(&self) -> &Sources;

    fn edition(&self) -> Edition {
        Edition::default()
    }

    /// Each obligation, undecided, in report order. It is cheap: it neither proves nor compiles.
    fn requirements(&self) -> Vec<Finding>;

    /// Makes what its searches share.
    fn compile(&self) -> Result<Box<dyn Compiled + '_>, CheckError>;

    /// It is a usage error if the trace's claim is no longer in the model.
    fn replay(&self, trace: &Trace) -> Result<Replay, CheckError>;

    fn outline(&self) -> Outline;
}

/// The numbers by which a model names its own version, and that of its format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Edition {
    pub revision: u64,
    pub dsl: Option<u8>,
}

/// A model that is ready to search.
pub trait Compiled {
    fn claims(&self, options: &Options) -> Claims;

    /// Those of the selected claims that a shard works on.
    fn share(&self, selected: Vec<Finding>, Shard { index, count }: Shard) -> Vec<Finding> {
        selected.into_iter().skip(index as usize - 1).step_by(count as usize).collect()
    }

    /// The searches that decide the `selected` claims. One that needs no search is settled in place.
    fn jobs<'a>(&'a self, selected: &mut [Finding], options: &'a Options) -> Vec<Box<dyn Job + 'a>>;

    /// It is a usage error if the language cannot watch these claims together, or has nothing to run for one.
    fn walks<'a>(&'a self, watched: &[ClaimId], options: &Options)
    -> Result<Box<dyn Walks + 'a>, CheckError>;
}

/// What is known before any search.
pub struct Claims {
    /// Every obligation and then every hazard, in report order. Each is `Proven`, or else `Incomplete`.
    pub findings: Vec<Finding>,
    pub notes: Vec<Evidence>,
    /// The options' bounds, as this language applies them.
    pub bounds: Bounds,
}

/// A series of searches that decides one or more claims. Between two of them, the scheduler may run other
/// jobs, or move this one to another thread.
pub trait Job: Send {
    /// What the progress line calls it.
    fn name(&self) -> &str;

    /// Makes the next search. Once a limit has stopped one, the job must soon be over.
    fn advance(&mut self, settings: &Settings) -> Result<(), CheckError>;

    fn is_over(&self) -> bool;

    /// A claim that it has just disproven, while it goes on to look for further culprits.
    fn early_disproof(&mut self) -> Option<Finding> {
        None
    }

    /// The states of its latest search, which say roughly what the next will cost.
    fn cost(&self) -> u64;

    /// It has passed the bounds that were asked for, so it gives way to jobs that have not.
    fn is_deepening(&self) -> bool {
        false
    }

    /// It must wait behind many others, so it should free what it can make again.
    fn shrink(&mut self) {}

    fn conclude(self: Box<Self>) -> Result<Conclusion, CheckError>;
}

/// What a job found out.
#[derive(Default)]
pub struct Conclusion {
    /// Each replaces the selected claim with its id. A claim that no job concludes stays `Incomplete`.
    pub findings: Vec<Finding>,
    /// Hazards that the results leave out, since nothing was found.
    pub unlisted: Vec<ClaimId>,
    pub notes: Vec<Evidence>,
    pub unreached: Vec<Location>,
    pub scenarios: Option<Scenarios>,
    /// If it left a claim `Incomplete`: what stopped it, and the scopes that it did not finish.
    pub cut: Option<(Cutoff, Unfinished)>,
}
