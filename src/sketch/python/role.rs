//! What a decorator makes of a function.

pub type FunctionId = u32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Request {
        retry: Retry,
        attempts: u32,
        backoff: i64,
    },
    /// `order_by` is the index of a parameter. `backoff` is in milliseconds, and 0 for none.
    Job {
        at_most_once: bool,
        attempts: u32,
        backoff: i64,
        dead_letter: Option<FunctionId>,
        order_by: Option<usize>,
    },
    Timer,
    Service {
        key: Option<usize>,
    },
    Property {
        mode: Mode,
        scenarios: Option<Vec<FunctionId>>,
    },
    Scenario {
        crashes: Option<u32>,
        duplicates: Option<u32>,
        delays: Option<u32>,
        rounds: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Maybe,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Always,
    Eventually,
    Sometimes,
}
