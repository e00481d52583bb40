//! Sketches: handlers in Python, real SQL, and properties as assertions.
//!
//! `python` and `db` know nothing of each other. `world` joins them and adds faults and time, `space` packs worlds into
//! states for the search, and `story` turns what the search finds into traces.

mod claims;
mod compile;
mod db;
mod halt;
mod job;
mod language;
mod outline;
pub mod postgres;
mod python;
mod sample;
mod snippet;
mod space;
mod spelling;
pub mod starter;
mod story;
mod survey;
#[cfg(test)]
mod tests;
mod value;
mod verdict;
mod walks;
mod world;

pub use compile::Sketch;
