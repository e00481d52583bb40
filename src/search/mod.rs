//! Breadth-first search over any transition system. It knows nothing of Conseqa.

/// Which search runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Our parallel, exact search.
    #[default]
    Native,
    /// The `stateright` crate's, as an independent check.
    Stateright,
}
