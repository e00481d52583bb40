//! The names that `from disproof import *` gives, and who may do what with them.

use super::exception::Class;
use super::role::{Mode, Retry, Role};

pub const FUNCTIONS: &[&str] = &[
    "schema",
    "sql",
    "one",
    "scalar",
    "transaction",
    "send",
    "outbox",
    "call",
    "start",
    "choose",
    "fresh",
    "sleep",
    "cache",
];

/// Each decorator, with the role that it gives when it has no options.
pub const DECORATORS: &[(&str, Role)] = &[
    ("request", Role::Request { retry: Retry::Maybe, attempts: 3, backoff: 0 }),
    ("job", Role::Job { at_most_once: false, attempts: 3, backoff: 0, dead_letter: None, order_by: None }),
    ("timer", Role::Timer),
    ("service", Role::Service { key: None }),
    ("always", Role::Property { mode: Mode::Always, scenarios: None }),
    ("eventually", Role::Property { mode: Mode::Eventually, scenarios: None }),
    ("sometimes", Role::Property { mode: Mode::Sometimes, scenarios: None }),
    ("scenario", Role::Scenario { crashes: None, duplicates: None, delays: None, rounds: 3 }),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    let decorators = DECORATORS.iter().map(|(name, _)| *name);
    FUNCTIONS.iter().copied().chain(decorators).chain(Class::LIBRARY.iter().map(|(name, _)| *name))
}

/// A way to hand arguments to a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Send,
    Outbox,
    Call,
    Start,
}

impl Verb {
    pub fn takes(self, role: &Role) -> bool {
        match self {
            Self::Send | Self::Outbox => matches!(role, Role::Job { .. }),
            Self::Call => matches!(role, Role::Request { .. }),
            Self::Start => role.is_handler(),
        }
    }

    pub fn demand(self) -> &'static str {
        match self {
            Self::Send => "`send` takes a `@job`",
            Self::Outbox => "`outbox` takes a `@job`",
            Self::Call => "`call` takes a `@request`",
            Self::Start => "`start` takes a `@request`, a `@job` or a `@timer`",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    Replica,
    Transaction,
    Atomic,
    Hand(Verb),
    Service,
    Choose,
    Fresh,
    Sleep,
    CacheRead,
    CacheWrite,
    Calls,
}

impl Effect {
    /// Reads on from "cannot".
    pub fn words(self) -> &'static str {
        match self {
            Self::Read => "use SQL",
            Self::Write => "use SQL that writes or locks",
            Self::Replica => "read the replica",
            Self::Transaction => "open a transaction",
            Self::Atomic => "use `cache.atomic()`",
            Self::Hand(Verb::Send) => "use `send`",
            Self::Hand(Verb::Outbox) => "use `outbox`",
            Self::Hand(Verb::Call) => "use `call`",
            Self::Hand(Verb::Start) => "use `start`",
            Self::Service => "call a service",
            Self::Choose => "use `choose`",
            Self::Fresh => "use `fresh`",
            Self::Sleep => "use `sleep`",
            Self::CacheRead => "read the cache",
            Self::CacheWrite => "change the cache",
            Self::Calls => "read `.calls`",
        }
    }

    pub fn fits_in_atomic(self) -> bool {
        matches!(self, Self::CacheRead | Self::CacheWrite | Self::Choose | Self::Fresh)
    }
}

impl Role {
    pub fn is_handler(&self) -> bool {
        matches!(self, Self::Request { .. } | Self::Job { .. } | Self::Timer)
    }

    pub(super) fn has_calls(&self) -> bool {
        self.is_handler() || matches!(self, Self::Service { .. })
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Plain => "plain function",
            Self::Request { .. } => "request",
            Self::Job { .. } => "job",
            Self::Timer => "timer",
            Self::Service { .. } => "service",
            Self::Property { .. } => "property",
            Self::Scenario { .. } => "scenario",
        }
    }

    /// Why code in this role may not have the effect, if it may not.
    pub(super) fn forbids(&self, effect: Effect) -> Option<&'static str> {
        use Effect::{CacheRead, Calls, Choose, Fresh, Hand, Read, Sleep};
        match (self, effect) {
            (Self::Plain, _) | (Self::Property { .. }, Read | CacheRead | Calls) => None,
            (Self::Property { .. }, _) => {
                Some("a property only reads: with a plain `select`, `cache.get` or `.calls`")
            }
            (Self::Service { .. }, Choose | Fresh | Calls | Hand(Verb::Send)) => None,
            (Self::Service { .. }, _) => {
                Some("a service is somebody else's system; it may use `choose`, `fresh`, `send` and `.calls`")
            }
            (Self::Scenario { .. }, Hand(Verb::Call) | Sleep | Calls) => {
                Some("a scenario sets up data and starts handlers; order them with `start(..., after=...)`")
            }
            (Self::Scenario { .. }, _) => None,
            (_, Calls) => {
                Some("only properties and services see `.calls`; keep what a handler must know in a table")
            }
            (_, Hand(Verb::Start)) => {
                Some("only a scenario starts handlers; use `send` for a job, or `call` for a request")
            }
            _ => None,
        }
    }

    /// How to run a function in this role, if a plain call does not.
    pub(super) fn instead_of_calling(&self) -> Option<&'static str> {
        match self {
            Self::Plain | Self::Service { .. } => None,
            Self::Request { .. } => {
                Some("use `call` or `start`, or move the shared code into a plain function")
            }
            Self::Job { .. } => {
                Some("use `send`, `outbox` or `start`, or move the shared code into a plain function")
            }
            Self::Timer => Some("use `start`, or move the shared code into a plain function"),
            Self::Property { .. } | Self::Scenario { .. } => {
                Some("move the shared code into a plain function")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    #[test]
    fn the_stubs_export_each_name_and_no_other() {
        let stubs = include_str!("../../../python/disproof/__init__.pyi");
        let list = stubs.split_once("__all__ = [").unwrap().1.split_once(']').unwrap().0;
        assert_eq!(list.split('"').skip(1).step_by(2).collect_vec(), super::names().sorted().collect_vec());
    }
}
