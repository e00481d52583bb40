//! Breadth-first search over any transition system. It knows nothing of Conseqa.
//!
//! Implement [`TransitionSystem`] and call [`search`]. `examples/two_phase` is a longer example.
//!
//! ```
//! use disproof::search::{End, Settings, TransitionSystem, search};
//!
//! /// Starts at 1, and may double or add one. It must never reach 10.
//! struct Counter;
//!
//! impl TransitionSystem for Counter {
//!     type State = u64;
//!     type Worker = ();
//!
//!     fn worker(&self) {}
//!     fn initial(&self, _: &mut (), out: &mut Vec<u64>) {
//!         out.push(1);
//!     }
//!     fn successors(&self, _: &mut (), state: u64, out: &mut Vec<u64>) {
//!         out.extend([state * 2, state + 1]);
//!     }
//!     fn violates(&self, state: u64) -> bool {
//!         state == 10
//!     }
//! }
//!
//! let searched = search(&Counter, &Settings::default());
//! assert_eq!(searched.end, End::Violation(vec![1, 2, 4, 5, 10]));
//! ```

mod adapter;
mod api;
mod arena;
mod bfs;
mod checkpoint;
mod chunks;
mod expand;
mod interner;
pub(crate) mod layered;
mod levels;
mod limits;
mod memory;
mod path;
mod recent;
mod set;
mod state;
mod stateright_engine;
mod tasks;
#[cfg(test)]
mod tests;
mod words;

pub use api::{End, Engine, Searched, Settings, Stop, TransitionSystem};
pub(crate) use checkpoint::{checkpoint, within_limits};
pub(crate) use interner::{Interner, Local};
pub(crate) use memory::{default_memory_limit, resident};
pub use state::PackedState;

/// Visits every reachable state of `system`, until one violates its property or a limit is met.
///
/// The result is the same at any number of threads, unless time, memory or an interrupt cuts the
/// search. A violation that was seen before such a cut is still returned.
///
/// # Panics
///
/// If `system` panics, on whichever thread, or if its successors of a state vary between calls.
pub fn search<T: TransitionSystem>(system: &T, settings: &Settings) -> Searched<T::State> {
    match settings.engine {
        Engine::Native => bfs::search(system, settings),
        Engine::Stateright => stateright_engine::search(system, settings),
    }
}
