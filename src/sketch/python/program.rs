//! A compiled sketch, as those who run it see it.

use std::sync::Arc;

use super::code::{Image, StatementId};
use super::exception::Class;
use super::role::{FunctionId, Role};
use crate::source::Origin;

/// What the compiler must know of a statement.
pub struct Signature {
    pub id: StatementId,
    /// `Ok` is a `:name`, and `Err` the index of a `$1`.
    pub parameters: Vec<(Result<String, usize>, Origin)>,
    pub gives_rows: bool,
    /// Only such a statement may stand in a property, or go to the replica.
    pub is_plain_read: bool,
}

pub struct Program {
    /// In source order.
    pub functions: Vec<Function>,
    /// What each `with transaction()` can reach while it is open.
    pub blocks: Vec<Reach>,
    /// Of each `ttl`, `wait`, `backoff` and `sleep`, in milliseconds. Sorted, with one for each place.
    pub durations: Vec<i64>,
    pub(super) image: Image,
}

impl Program {
    pub fn class_name(&self, class: Class) -> &str {
        class.name(&self.image.classes)
    }
}

pub struct Function {
    pub name: Arc<str>,
    pub parameters: Vec<Arc<str>>,
    pub docstring: Option<String>,
    /// Its name, in its `def`.
    pub origin: Origin,
    pub role: Role,
    pub reach: Reach,
    /// Some code reads its `.calls`.
    pub calls_are_read: bool,
    /// Where each of its own statements stands, as [`Observer::reached`] names them.
    pub lines: Vec<Origin>,
}

/// What some code can do, itself or through plain functions. Each list is sorted.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub statements: Vec<StatementId>,
    /// The plain functions that it calls.
    pub helpers: Vec<FunctionId>,
    /// The jobs, requests, timers and services that it sends, starts or calls.
    pub targets: Vec<FunctionId>,
    /// Whose `.calls` it reads.
    pub calls_read: Vec<FunctionId>,
    pub asserts: bool,
    /// It has a `while`, and so may pause again and again without end.
    pub loops: bool,
    pub reads_cache: bool,
    pub writes_cache: bool,
    pub reads_replica: bool,
    /// It has a `call` of a request.
    pub calls_request: bool,
}
