//! An explicit-state model checker for Conseqa models.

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

#[doc(hidden)]
pub use cli::run_command_line;
