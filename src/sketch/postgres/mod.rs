//! Runs a trace on a real PostgreSQL.
//!
//! `record` turns a trace into a `schedule` of statements, each with what the trace says that it gives. `replay` runs
//! that in a `scratch` database, and `script` prints it for psql.

mod address;
mod compare;
mod connect;
mod definitions;
mod freedom;
mod literals;
mod record;
mod replay;
mod schedule;
mod scratch;
mod script;
mod sessions;
#[cfg(test)]
mod tests;
mod tls;
mod words;

pub use address::is_url;
pub use replay::{Difference, replay};
pub use schedule::Schedule;
pub use scratch::Scratch;
pub use script::script;

/// Why a replay has no answer. No message holds a password.
#[derive(Debug, PartialEq, Eq)]
pub enum Trouble {
    /// With the address, the server or the role's rights.
    Server(String),
    Interrupted,
}

impl From<postgres::Error> for Trouble {
    fn from(error: postgres::Error) -> Self {
        Self::Server(format!("the replay lost its server: {}", connect::reason(&error)))
    }
}
