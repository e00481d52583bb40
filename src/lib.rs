//! An explicit-state model checker for Conseqa models.
//!
//! [`Model`] loads, checks and replays. [`search`] is the engine, for a transition system of your own.

mod api;
mod assure;
mod cases;
mod check;
mod cli;
mod drive;
mod explore;
mod files;
mod finding;
mod fix;
mod gate;
#[cfg(test)]
mod generate;
mod model;
mod output;
mod playback;
mod prove;
mod read;
pub mod search;
mod system;
mod trace;

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub use api::{Error, Model, Options, Trace, Verdict};
#[doc(hidden)]
pub use cli::run_command_line;
pub use finding::Outcome;
