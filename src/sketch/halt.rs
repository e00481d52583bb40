//! Why an execution cannot be followed further.

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Halt {
    /// A stated limit was passed, which makes the search `incomplete`. It reads on from "because": `table
    /// orders grew past 1,000 rows`.
    Limit(String),
    /// The sketch does something that is not allowed, or that cannot be run as CPython or PostgreSQL would.
    /// It is refused, with the trace that led there.
    Unsupported(String),
}
