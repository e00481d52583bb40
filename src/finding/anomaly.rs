//! The names of serializability anomalies.

/// Why one transaction must come before another in a serial order. The more telling kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependencyKind {
    /// A row entered or left a selector after it was read.
    Phantom,
    WriteWrite,
    ReadWrite,
    WriteRead,
}

/// The anomaly that a cycle with these dependencies shows.
pub fn name(cycle: impl Iterator<Item = DependencyKind> + Clone) -> &'static str {
    use DependencyKind::{Phantom, ReadWrite, WriteWrite};
    let count = |wanted| cycle.clone().filter(|&kind| kind == wanted).count();
    match (count(Phantom), count(WriteWrite), count(ReadWrite)) {
        (1.., ..) => "phantom",
        (_, 1.., _) => "lost update",
        (.., 2..) => "write skew",
        _ => "read skew",
    }
}
