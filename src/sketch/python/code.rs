//! The instructions that the compiler writes and the machine runs.
//!
//! They work on a stack, which is empty between statements. What a statement must keep for longer, such as the
//! iterator of a loop, is in a variable without a name, so that liveness covers it.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use ruff_python_ast::{CmpOp, Operator, UnaryOp};
use rustc_hash::FxHashMap;

pub use super::datum::CodeId;
use super::datum::{Datum, Object};
use super::exception::Declared;
use super::library::Verb;
use super::role::FunctionId;
use crate::source::Origin;

/// Whatever the planner calls a statement.
pub type StatementId = u32;
/// An index of [`Code::labels`].
pub type Label = u32;
/// An index of [`Image::durations`].
pub type DurationId = u32;

/// All that a machine reads and never changes.
#[derive(Default)]
pub struct Image {
    pub codes: Vec<Code>,
    pub classes: Vec<Declared>,
    pub globals: Vec<Datum>,
    /// The objects that top-level values are made of.
    pub frozen: Vec<Object>,
    /// In milliseconds. A `ttl` may be `None`.
    pub durations: Vec<Option<i64>>,
    pub assertions: Vec<Assertion>,
    pub parts: Vec<Part>,
    pub prelude: FxHashMap<Arc<str>, CodeId>,
}

/// A function, a lambda, a generator expression, or an expression of the top level.
#[derive(Default)]
pub struct Code {
    pub name: Arc<str>,
    /// The function of the sketch in which it is written.
    pub owner: Option<FunctionId>,
    pub is_prelude: bool,
    pub is_generator: bool,
    pub parameters: Parameters,
    /// The name of each slot. Parameters come first.
    pub variables: Vec<Option<Arc<str>>>,
    /// The slots that a closure fills.
    pub captures: Vec<u32>,
    pub instructions: Vec<Instruction>,
    pub labels: Vec<u32>,
    /// For each instruction, the slots that may be read after it.
    pub live: Vec<FixedBitSet>,
}

#[derive(Clone, Default)]
pub struct Parameters {
    /// Without `*rest` and `**options`, whose slots follow these.
    pub names: Vec<Arc<str>>,
    /// For each name, the global that holds its default.
    pub defaults: Vec<Option<u32>>,
    /// Which of the names can be given by position, and which by keyword.
    pub positional: usize,
    pub first_keyword: usize,
    pub has_rest: bool,
    pub has_options: bool,
}

pub struct Instruction {
    pub op: Op,
    pub origin: Origin,
    /// Where an exception goes, alone on the stack.
    pub handler: Option<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub slot: u32,
    /// The slot holds a cell, because a closure may see the variable change.
    pub is_shared: bool,
}

/// How the arguments of a call lie on the stack.
#[derive(Clone, Debug)]
pub enum Shape {
    Listed {
        positional: usize,
        keywords: Box<[Arc<str>]>,
    },
    /// A list and a dict.
    Spread,
}

#[derive(Clone, Debug)]
pub enum Op {
    Nothing,
    /// An index of the owner's `lines`.
    Line(usize),
    Constant(Datum),
    Global(u32),
    Load(Variable),
    Store(Variable),
    Clear(Variable),
    /// Puts what the slot holds into a new cell.
    Share(u32),
    /// Pushes what the slot holds, be it a cell or nothing.
    Capture(u32),
    Pop,
    /// Pushes the item that lies so far below the top.
    Copy(usize),
    /// Moves the top so far down.
    Bury(usize),

    Jump(Label),
    JumpIf(bool, Label),
    /// Keeps the value if it jumps.
    JumpOrPop(bool, Label),
    Switch(Box<[Label]>),
    /// Counts a turn of a loop.
    Turn {
        is_while: bool,
    },
    Iterate,
    /// Pushes the next item of the iterator in the slot, or jumps.
    Next(u32, Label),
    Yield,
    Return,
    Raise,
    /// Checks and drops what follows `from`.
    Cause,
    /// Whether an exception is of a class, or of one in a tuple.
    Matches,

    Unary(UnaryOp),
    Binary(Operator),
    InPlace(Operator),
    Compare(CmpOp),
    List(usize),
    Tuple(usize),
    Set(usize),
    /// Counts keys and values.
    Dict(usize),
    ListToTuple,
    /// Adds an item to the list or set below it.
    Append,
    /// Adds a key and a value to the dict below them.
    Insert,
    /// Adds a dict to the one below it. The keywords of a call may not repeat.
    Merge {
        keywords: bool,
    },
    /// Replaces an iterator with a list of at most so many items.
    Gather(usize),
    /// Leaves the first target's item on top.
    Unpack {
        targets: usize,
        star: Option<usize>,
    },
    /// With `true`, the index is the three parts of a slice.
    Item(bool),
    SetItem(bool),
    DeleteItem(bool),
    Attribute(Arc<str>),
    /// Takes a value and a format spec.
    Format {
        conversion: Option<char>,
    },
    Join(usize),

    /// `is_loose` if it may be used elsewhere than where it is written.
    Closure {
        code: CodeId,
        is_loose: bool,
    },
    Call(Shape),
    /// Checks that the top has this method, before the arguments are evaluated.
    HasMethod(Arc<str>),
    CallMethod(Arc<str>, Shape),

    Sql(Box<Query>),
    /// Takes the level.
    Begin(u32),
    Leave {
        by_exception: bool,
    },
    BeginAtomic,
    LeaveAtomic,
    Hand {
        verb: Verb,
        shape: Shape,
        wait: Option<DurationId>,
    },
    /// Takes a list.
    Choose,
    Fresh,
    Sleep(DurationId),
    /// `order` has the parameter of each argument.
    Cache {
        verb: CacheVerb,
        order: Box<[usize]>,
        ttl: Option<DurationId>,
    },
    Calls(FunctionId),

    /// If failures are to be explained, writes the top down as the value of a [`Part`].
    Note(u32),
    Forget(Range<u32>),
    /// Fails an [`Assertion`]. The code of its message follows, and ends in `Return`.
    Fail(u32),
}

#[derive(Clone, Debug)]
pub struct Query {
    pub statement: StatementId,
    pub is_plain_read: bool,
    pub gives: Gives,
    /// How many values it takes from the stack.
    pub taken: usize,
    /// Which of them each parameter is.
    pub arguments: Vec<usize>,
    pub replica: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    All,
    One,
    Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheVerb {
    Get,
    Incr,
    Set,
    Delete,
}

pub struct Assertion {
    pub text: String,
    pub test: Template,
}

/// The text of an expression, in which some pieces can be shown by their values.
pub type Template = Vec<Piece>;

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    /// An index of [`Image::parts`].
    Part(u32),
    /// The same, but it keeps its name and has its value below, as `row` does in `row.id`.
    Named(u32),
}

/// A piece of an assertion that has a value worth showing.
#[derive(Default)]
pub struct Part {
    pub source: String,
    /// How the value came about. Empty for a variable.
    pub how: Template,
    /// For `all` and `any` of a generator: its variables, and its element. The last turn decides.
    pub last_turn: Option<(Vec<u32>, Template)>,
}

/// Where each argument of a call goes.
pub enum Destination {
    Slot(usize),
    Rest,
    Options,
}

impl Parameters {
    /// Matches arguments to parameters, or says in Python's words why they do not fit.
    pub fn bind<'a>(
        &self,
        positional: usize,
        keywords: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<Destination>, String> {
        if positional > self.positional && !self.has_rest {
            let (takes, plural) = (self.positional, if self.positional == 1 { "" } else { "s" });
            let verb = if positional == 1 { "was" } else { "were" };
            return Err(format!("takes {takes} positional argument{plural} but {positional} {verb} given"));
        }
        let place =
            |index| if index < self.positional { Destination::Slot(index) } else { Destination::Rest };
        let mut destinations: Vec<_> = (0..positional).map(place).collect();
        let mut given: Vec<_> =
            (0..self.names.len()).map(|slot| slot < positional.min(self.positional)).collect();
        for keyword in keywords {
            destinations.push(
                match (self.first_keyword..self.names.len()).find(|slot| *self.names[*slot] == *keyword) {
                    Some(slot) if std::mem::replace(&mut given[slot], true) => {
                        return Err(format!("got multiple values for argument '{keyword}'"));
                    }
                    Some(slot) => Destination::Slot(slot),
                    None if self.has_options => Destination::Options,
                    None => return Err(format!("got an unexpected keyword argument '{keyword}'")),
                },
            );
        }
        match (0..self.names.len()).find(|slot| !given[*slot] && self.defaults[*slot].is_none()) {
            Some(slot) => Err(format!("is missing the argument '{}'", self.names[slot])),
            None => Ok(destinations),
        }
    }
}
