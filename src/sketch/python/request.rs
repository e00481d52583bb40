//! What a machine asks of whoever runs it, and how it ends.

use super::code::StatementId;
use super::exception::Exception;
use super::role::FunctionId;
use crate::sketch::value::{HoldsSymbols, Value};
use crate::source::Origin;

/// Arguments of a function are complete and in the order of its parameters, and are copies.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Request {
    /// Answer with the rows, as a `List` of `Row`, or with the count. The machine does the rest of `one` and `scalar`.
    Sql {
        statement: StatementId,
        arguments: Vec<Value>,
        replica: bool,
    },
    /// `level` is `None` if none was written. `block` indexes [`Program::blocks`].
    Begin {
        level: Option<Isolation>,
        block: u32,
    },
    /// Leaves the innermost `with transaction()`. Answering with an exception raises it outside the block.
    Leave {
        by_exception: bool,
    },
    BeginAtomic,
    LeaveAtomic,
    Send {
        job: FunctionId,
        arguments: Vec<Value>,
        wait: i64,
        outbox: bool,
    },
    Call {
        request: FunctionId,
        arguments: Vec<Value>,
    },
    Service {
        service: FunctionId,
        arguments: Vec<Value>,
    },
    /// Answer with a `Value::Start`.
    Start {
        handler: FunctionId,
        arguments: Vec<Value>,
        after: Vec<u32>,
    },
    /// Answer with the index of the option, as an `Int`.
    Choose {
        options: Vec<Value>,
    },
    Fresh,
    /// In milliseconds.
    Sleep(i64),
    Cache(CacheOperation),
    /// Answer with a `List` of `Row`.
    Calls(FunctionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CacheOperation {
    Get {
        key: Value,
    },
    Incr {
        key: Value,
        by: i64,
    },
    /// `ttl` is in milliseconds.
    Set {
        key: Value,
        value: Value,
        ttl: Option<i64>,
        nx: bool,
    },
    Delete {
        key: Value,
        only_if: Option<Value>,
    },
}

/// Why a machine has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pause {
    Asks(Request),
    Returned(Value),
    Raised(Exception),
    /// An `assert` failed.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Failure {
    pub origin: Origin,
    /// The statement on one line, from `assert` on, without its message. It is the same however it is laid out.
    pub text: String,
    /// Only with [`Observer::spell`]: the assertion with its values, then `where ...` lines, as pytest has them.
    pub explanation: Vec<String>,
}

pub trait Observer {
    /// A statement of [`Function::lines`] starts.
    fn reached(&mut self, _function: FunctionId, _line: usize) {}
    /// How to show times and fresh ids. `Some` asks for failed assertions to be explained.
    fn spell(&self) -> Option<&dyn Fn(&Value) -> String> {
        None
    }
}

impl Observer for () {}

impl Isolation {
    pub(super) const HELP: &str = r#"the levels are "read committed", "repeatable read" and "serializable""#;

    pub(super) fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "read committed" | "read uncommitted" => Some(Self::ReadCommitted),
            "repeatable read" => Some(Self::RepeatableRead),
            "serializable" => Some(Self::Serializable),
            _ => None,
        }
    }
}

impl HoldsSymbols for Pause {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        match self {
            Self::Asks(request) => request.visit_symbols(visit),
            Self::Returned(value) => value.visit_symbols(visit),
            Self::Raised(exception) => exception.visit_symbols(visit),
            Self::Failed(_) => {}
        }
    }
}

impl HoldsSymbols for Request {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        match self {
            Self::Sql { arguments, .. }
            | Self::Send { arguments, .. }
            | Self::Call { arguments, .. }
            | Self::Service { arguments, .. }
            | Self::Start { arguments, .. }
            | Self::Choose { options: arguments } => arguments.visit_symbols(visit),
            Self::Cache(CacheOperation::Get { key } | CacheOperation::Incr { key, .. }) => {
                key.visit_symbols(visit)
            }
            Self::Cache(CacheOperation::Set { key, value, .. }) => {
                key.visit_symbols(visit);
                value.visit_symbols(visit);
            }
            Self::Cache(CacheOperation::Delete { key, only_if }) => {
                key.visit_symbols(visit);
                only_if.visit_symbols(visit);
            }
            Self::Begin { .. }
            | Self::Leave { .. }
            | Self::BeginAtomic
            | Self::LeaveAtomic
            | Self::Fresh
            | Self::Sleep(_)
            | Self::Calls(_) => {}
        }
    }
}
