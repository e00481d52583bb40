//! What a machine is made of: variables, objects and frames.

use std::sync::Arc;

use super::exception::Class;
use crate::sketch::value::Value;
use crate::source::Origin;

/// The functions of the sketch come first, under their own ids.
pub type CodeId = u32;

/// What a variable holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Datum {
    #[default]
    Unbound,
    /// A value with no list, set or dict in it, so that nobody can tell it from a copy.
    Fixed(Value),
    Object(Address),
    Function(CodeId),
    Builtin(&'static str),
    Class(Class),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Own(u32),
    /// Part of a top-level value.
    Frozen(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Object {
    List(Vec<Datum>),
    /// A tuple, or with columns a row, that is not [`Datum::Fixed`].
    Tuple(Vec<Datum>, Option<Arc<[Arc<str>]>>),
    /// Sorted by [`order`].
    Set(Vec<Value>),
    Dict(Vec<(Value, Datum)>),
    View(View, Datum),
    Range(Range),
    Cursor(Cursor),
    Generator(Generator),
    Closure(CodeId, Vec<Datum>),
    /// A method with its receiver.
    Method(Datum, Arc<str>),
    Cell(Datum),
    /// `raised` has the place, and whether a `raise` of the sketch stands there.
    Exception {
        class: Class,
        arguments: Vec<Datum>,
        raised: Option<(Origin, bool)>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum View {
    Keys,
    Values,
    Items,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

/// An iterator over a collection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cursor {
    /// Unbound once it has ended.
    pub over: Datum,
    pub next: i64,
    pub is_reversed: bool,
    /// For a set or dict: its size, and the key last given, to notice a change.
    pub guard: Option<(usize, Option<Value>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Generator {
    Waiting(Frame),
    Running,
    Ended,
    /// A `zip`, `map` or the like through which an exception has passed. CPython's would go on.
    Broken,
}

/// One call that has not ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame {
    pub code: CodeId,
    /// The instruction after the one that is running.
    pub next: u32,
    /// The variables, and then the stack.
    pub slots: Vec<Datum>,
    /// The generator that it belongs to, while that runs.
    pub generator: Datum,
}

impl Datum {
    pub const NONE: Self = Self::Fixed(Value::None);

    /// A boolean counts as an integer.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Fixed(Value::Int(number)) => Some(*number),
            Self::Fixed(Value::Bool(truth)) => Some(i64::from(*truth)),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&Arc<str>> {
        match self {
            Self::Fixed(Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::Fixed(Value::None))
    }
}

impl From<bool> for Datum {
    fn from(truth: bool) -> Self {
        Self::Fixed(Value::Bool(truth))
    }
}

impl From<i64> for Datum {
    fn from(number: i64) -> Self {
        Self::Fixed(Value::Int(number))
    }
}

impl From<usize> for Datum {
    fn from(count: usize) -> Self {
        Self::from(count as i64)
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Fixed(Value::text(text))
    }
}

impl Frame {
    pub fn for_each_datum(&mut self, visit: &mut impl FnMut(&mut Datum)) {
        self.slots.iter_mut().chain([&mut self.generator]).for_each(visit);
    }
}

impl Object {
    /// Leaves out the keys of sets and dicts, which are not [`Datum`]s.
    pub fn for_each_datum(&mut self, visit: &mut impl FnMut(&mut Datum)) {
        match self {
            Self::List(items)
            | Self::Tuple(items, _)
            | Self::Closure(_, items)
            | Self::Exception { arguments: items, .. } => {
                items.iter_mut().for_each(visit);
            }
            Self::Dict(entries) => entries.iter_mut().for_each(|(_, value)| visit(value)),
            Self::View(_, inner)
            | Self::Method(inner, _)
            | Self::Cell(inner)
            | Self::Cursor(Cursor { over: inner, .. }) => visit(inner),
            Self::Generator(Generator::Waiting(frame)) => frame.for_each_datum(visit),
            Self::Set(_) | Self::Range(_) | Self::Generator(_) => {}
        }
    }
}
