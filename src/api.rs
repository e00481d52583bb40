//! The library's public face. It wraps the internal types, so that those can change.

use std::path::Path;
use std::time::Duration;

use crate::check;
use crate::finding::trace;
use crate::finding::{ClaimId, Finding, Outcome, Replay};
use crate::language::{self, AnyModel};

/// A file that cannot be used, options that make no sense, or a bug in this crate.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn error(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

/// A valid sketch or Conseqa model.
#[derive(Debug)]
pub struct Model(AnyModel);

impl Model {
    /// Reads a sketch (`.py`), a model file or a `.conseqa` folder.
    ///
    /// ```
    /// assert!(disproof::Model::load("models/flash_sale.yaml").is_ok());
    /// assert!(disproof::Model::load("Cargo.toml").is_err());
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        language::load(path.as_ref()).map(Self).map_err(error)
    }

    /// Decides the obligations, then the hazards.
    ///
    /// ```
    /// use disproof::{Model, Options, Outcome};
    ///
    /// let model = Model::load("models/flash_sale.yaml")?;
    /// let verdicts = model.check(&Options::default().requests(1))?;
    /// let bug = verdicts.iter().find(|verdict| verdict.outcome() == Outcome::Disproven).unwrap();
    /// println!("{}: {}", bug.id(), bug.trace().unwrap().conclusion());
    /// # Ok::<(), disproof::Error>(())
    /// ```
    pub fn check(&self, options: &Options) -> Result<Vec<Verdict>, Error> {
        let verdict = |Finding { id, outcome, traces, .. }| Verdict {
            id,
            outcome,
            traces: traces.into_iter().map(Trace).collect(),
        };
        Ok(check::check(&*self.0, &options.0).map_err(error)?.results.into_iter().map(verdict).collect())
    }

    /// Whether this very trace still violates its property; [`Model::check`] looks for others. It fails
    /// if the model no longer has that property.
    ///
    /// ```
    /// use disproof::{Model, Options};
    ///
    /// let faulty = Model::load("models/flash_sale.yaml")?;
    /// let verdicts = faulty.check(&Options::default().requests(1))?;
    /// let trace = verdicts.iter().find_map(|verdict| verdict.trace()).unwrap();
    /// assert!(faulty.replay(trace)?);
    /// assert!(!Model::load("models/flash_sale_fixed.yaml")?.replay(trace)?);
    /// # Ok::<(), disproof::Error>(())
    /// ```
    pub fn replay(&self, trace: &Trace) -> Result<bool, Error> {
        self.0.replay(&trace.0).map(|replay| matches!(replay, Replay::Violates(_))).map_err(error)
    }
}

/// The settings of a check. The defaults are those of the command line.
#[derive(Clone, Debug, Default)]
pub struct Options(check::Options);

impl Options {
    /// The most stimuli from outside. It raises the number of key values to match.
    pub fn requests(mut self, requests: u32) -> Self {
        (self.0.bounds.requests, self.0.bounds.keys) = (requests, self.0.bounds.keys.max(requests));
        self
    }

    /// The most crashes, and the most extra attempts that no crash explains.
    pub fn faults(mut self, crashes: u32, duplicates: u32) -> Self {
        (self.0.bounds.crashes, self.0.bounds.duplicates) = (crashes, duplicates);
        self
    }

    /// After this long, whatever is undecided is [`Outcome::Incomplete`].
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.0.time_limit = limit;
        self
    }
}

/// What became of one obligation or hazard.
#[derive(Clone, Debug)]
pub struct Verdict {
    id: ClaimId,
    outcome: Outcome,
    traces: Vec<Trace>,
}

impl Verdict {
    /// Such as `oblig.charge.idempotency.0` or `hazard.deadlock.shop`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How it was decided, if it was.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// There for a disproven or conditional outcome.
    pub fn trace(&self) -> Option<&Trace> {
        self.traces.first()
    }

    /// One for each culprit. The first is [`Verdict::trace`].
    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }
}

/// An execution that violates a property.
#[derive(Clone, Debug)]
pub struct Trace(trace::Trace);

impl Trace {
    /// Reads a file that `disproof check --traces` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        trace::file::load(path.as_ref()).map(Self).map_err(error)
    }

    /// What went wrong, in one sentence.
    pub fn conclusion(&self) -> &str {
        &self.0.conclusion
    }

    /// What it blames, such as the effect that ran twice.
    pub fn culprit(&self) -> &str {
        &self.0.culprit
    }

    /// Each step as its actor, and what that actor does.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.steps.iter().map(|step| (step.actor.as_str(), step.description.as_str()))
    }
}
