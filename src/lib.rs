//! An explicit-state model checker for backends, written as sketches or as Conseqa models.
//!
//! [`Model`] loads, checks and replays. [`search`] is the engine, for a transition system of your own.

mod api;
mod check;
mod cli;
mod conseqa;
mod explore;
mod finding;
mod gate;
mod language;
mod output;
pub mod search;
mod sketch;
mod source;
mod testing;

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub use api::{Error, Model, Options, Trace, Verdict};
#[doc(hidden)]
pub use cli::run_command_line;
pub use finding::Outcome;
