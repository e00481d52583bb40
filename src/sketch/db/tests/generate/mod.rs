//! Seeded schemas, statements and schedules.

mod patterns;
mod schedule;
mod schemas;
mod statements;

pub use patterns::Writer;
pub use schedule::{Player, play};
pub use schemas::Design;
pub use statements::{KINDS, statement};
