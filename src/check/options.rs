//! What to check, how, and within which limits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::finding::trace::Bounds;
use crate::search::{Engine, Settings, default_memory_limit};

/// How much the static prover does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Prove first, and search the rest.
    #[default]
    ProveThenSearch,
    /// Search alone.
    SearchOnly,
    /// Also search what is proven.
    CrossCheck,
}

impl Method {
    pub fn of(no_proof: bool, cross_check: bool) -> Self {
        match (no_proof, cross_check) {
            (true, _) => Self::SearchOnly,
            (_, true) => Self::CrossCheck,
            _ => Self::ProveThenSearch,
        }
    }
}

/// One of `count` parts of a model's obligations and hazards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

/// The settings of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Check only ids that contain one of these. Empty selects all.
    pub only: Vec<String>,
    pub shard: Option<Shard>,
    pub hazards: bool,
    pub bounds: Bounds,
    /// Keep raising the bounds of what is undecided until the time limit.
    pub deepen: bool,
    /// Count a trace that rests on unspecified facts as a disproof.
    pub assume_worst: bool,
    pub method: Method,
    pub reduce: bool,
    /// After a trace, search on for traces with other culprits.
    pub every_culprit: bool,
    pub engine: Engine,
    /// `None` uses every core.
    pub threads: Option<usize>,
    /// For one check.
    pub time_limit: Duration,
    /// For a command that does more than one check, or has already spent time on reading.
    pub deadline: Option<Instant>,
    /// In bytes. `None` is half of what the process may use.
    pub memory_limit: Option<u64>,
    /// For each search.
    pub max_states: Option<u64>,
    /// Set it from another thread to end the run with what is known.
    pub interrupt: Arc<AtomicBool>,
}

impl Options {
    /// For the searches of a check that starts now.
    pub fn settings(&self) -> Settings {
        let unlimited = Settings::default();
        Settings {
            engine: self.engine,
            threads: self.threads.unwrap_or(unlimited.threads).max(1),
            max_states: self.max_states,
            deadline: Instant::now().checked_add(self.time_limit).into_iter().chain(self.deadline).min(),
            memory_limit: Some(self.memory_limit.unwrap_or_else(default_memory_limit)),
            interrupt: Arc::clone(&self.interrupt),
            ..unlimited
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            only: Vec::new(),
            shard: None,
            hazards: true,
            bounds: Bounds::default(),
            deepen: false,
            assume_worst: false,
            method: Method::default(),
            reduce: true,
            every_culprit: true,
            engine: Engine::default(),
            threads: None,
            time_limit: Duration::from_secs(60),
            deadline: None,
            memory_limit: None,
            max_states: None,
            interrupt: Arc::default(),
        }
    }
}
