//! An explicit-state model checker for Conseqa models.

mod check;
mod finding;
mod model;
mod prove;
mod read;
pub mod search;
mod trace;
