//! Python's values inside a machine, and what its operators, functions and methods do with them.

mod arithmetic;
mod builtin;
mod compare;
mod copy;
mod decimal;
mod format;
mod heap;
mod iterate;
mod method;
mod order;
mod show;
mod subscript;
mod text;

use std::sync::Arc;

pub use builtin::{BUILTINS, PRELUDE_BUILTINS};
pub use heap::Heap;
pub use method::{CHANGING_METHODS, methods};
pub use order::{equal, order};
pub use show::{Spell, repr};

pub use super::datum::{Address, Cursor, Datum, Frame, Generator, Object, Range, View};
use super::exception::Class;
use crate::sketch::halt::Halt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    None,
    Bool,
    Int,
    Decimal,
    Text,
    Time,
    Interval,
    Start,
    List,
    Tuple,
    Row,
    Set,
    Dict,
    View(View),
    Range,
    Iterator,
    Function,
    Class,
    Exception(Class),
}

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Datum>,
    pub keywords: Vec<(Arc<str>, Datum)>,
}

/// Why an operation has no result.
pub enum Stop {
    /// A new exception, with its argument.
    Mistake(Class, Datum),
    Raise(Datum),
    Halt(Halt),
}

pub type Outcome<T = Datum> = Result<T, Stop>;

pub fn mistake<T>(class: Class, message: impl AsRef<str>) -> Outcome<T> {
    Err(Stop::Mistake(class, message.as_ref().into()))
}

pub fn type_error<T>(message: impl AsRef<str>) -> Outcome<T> {
    mistake(Class::TypeError, message)
}

pub fn unsupported<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Halt(Halt::Unsupported(message.into())))
}

pub fn limit<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Stop::Halt(Halt::Limit(message.into())))
}
