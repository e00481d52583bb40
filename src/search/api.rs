//! What a search is given, and what it returns.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;
use std::time::Instant;

use super::state::{PackedState, Sealed};

/// A graph of states, and a property that each of them must have.
///
/// Every answer must depend on the state alone: a search asks again to rebuild a path.
pub trait TransitionSystem: Sync {
    /// Two states are the same exactly when their bits are.
    type State: PackedState;
    /// Scratch space that one thread has to itself.
    type Worker: Send;

    /// Makes the scratch space for one thread.
    fn worker(&self) -> Self::Worker;

    /// Appends the states in which the system can start.
    fn initial(&self, worker: &mut Self::Worker, out: &mut Vec<Self::State>);

    /// Appends the states one step after `state`. It may repeat a state, and must leave alone what
    /// `out` already holds.
    fn successors(&self, worker: &mut Self::Worker, state: Self::State, out: &mut Vec<Self::State>);

    /// Whether `state` is one that must not be reached.
    fn violates(&self, state: Self::State) -> bool;

    /// Chooses among shortest paths: the least rank wins, and then the least bits.
    ///
    /// If a state's bits depend on thread timing, as interned ids do, return a hash of its content.
    fn rank(&self, _worker: &mut Self::Worker, state: Self::State) -> u64 {
        state.words().first().copied().unwrap_or(0)
    }
}

/// Which search runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Our parallel, exact search.
    #[default]
    Native,
    /// The `stateright` crate's, as a check of our search; the system is the same. It tells states apart by a 64-bit hash.
    Stateright,
}

/// How to search, and within which limits. The default uses every core and has no limit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Which search runs.
    pub engine: Engine,
    /// The most threads to use. Zero counts as one.
    pub threads: usize,
    /// Stop after the level of the search that takes it past this many states.
    pub max_states: Option<u64>,
    /// Stop at this time.
    pub deadline: Option<Instant>,
    /// Stop before the resident memory of the whole process passes this many bytes.
    pub memory_limit: Option<u64>,
    /// Set it from another thread to stop.
    pub interrupt: Arc<AtomicBool>,
    /// The search adds the states that it finds, in batches, for another thread to show.
    pub progress: Arc<AtomicU64>,
}

impl Default for Settings {
    fn default() -> Self {
        // Counting cores reads several files, which takes longer than a small search.
        static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, NonZero::get));
        Self {
            engine: Engine::default(),
            threads: *CORES,
            max_states: None,
            deadline: None,
            memory_limit: None,
            interrupt: Arc::default(),
            progress: Arc::default(),
        }
    }
}

/// The result of a search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Searched<S> {
    /// How many distinct states it found.
    pub states: u64,
    /// Why it ended.
    pub end: End<S>,
}

/// Why a search ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End<S> {
    /// Every reachable state was visited, and none violates the property.
    Exhausted,
    /// A shortest path from an initial state to one that violates the property.
    Violation(Vec<S>),
    /// A limit was met first, so the property may or may not hold.
    Stopped(Stop),
}

/// The limit that stopped a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// [`Settings::deadline`] passed.
    Time,
    /// [`Settings::memory_limit`] was met, or the system refused memory.
    Memory,
    /// There are more than [`Settings::max_states`] states.
    States,
    /// [`Settings::interrupt`] was set.
    Interrupt,
}
