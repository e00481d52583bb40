//! A planned statement.
//!
//! Each parameter, each column of each source, and each aggregate has a *slot* of its own in one flat frame. So
//! a subquery reads an outer column as it reads its own.

use std::cmp::Ordering;
use std::ops::Range;

use super::scalar::{Comparison, Function};
use super::transaction::RowLock;
use super::types::{Modifier, Type};
use crate::sketch::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Expr {
    pub op: Op,
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Input {
    Slot(usize),
    Now,
    Subquery(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Op {
    Constant(Value),
    Input(Input),
    Cast(Type),
    Fit {
        modifier: Modifier,
        cuts: bool,
    },
    Call(Function),
    Compare(Comparison, Type),
    /// `any` or `all` of an array.
    Quantified {
        comparison: Comparison,
        kind: Type,
        all: bool,
    },
    IsDistinct(Type),
    IsNull,
    Not,
    And,
    Or,
    /// Conditions and results in turn, then the `else`.
    Case,
    Coalesce,
    NullIf(Type),
    /// `greatest` or `least`.
    Extreme(Ordering, Type),
    Concat,
    Array,
    Record,
    Effect(Effect),
    /// An `in`, `exists` or `not exists` that PostgreSQL turns into a join. A re-check then sees only the row that
    /// matched before. For `in`, the slot `witness` keeps the value that did.
    SemiJoin {
        witness: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    FreshId,
    NextValue(usize),
    SetValue(usize),
    AdvisoryLock { shared: bool, waits: bool },
}

impl Expr {
    pub fn new(op: Op, arguments: impl Into<Vec<Self>>) -> Self {
        Self { op, arguments: arguments.into() }
    }

    pub fn constant(value: Value) -> Self {
        Self::new(Op::Constant(value), [])
    }

    pub fn slot(slot: usize) -> Self {
        Self::new(Op::Input(Input::Slot(slot)), [])
    }

    pub fn negated(self) -> Self {
        Self::new(Op::Not, [self])
    }

    /// Itself and all below it, but nothing inside a subquery.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(&expr.arguments)))
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.parts().filter_map(|part| if let Op::Input(input) = part.op { Some(input) } else { None })
    }

    pub fn has_effect(&self) -> bool {
        self.parts().any(|part| matches!(part.op, Op::Effect(_)))
    }

    /// The terms of an `and`.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.op {
            Op::And => self.arguments.into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Statement {
    pub slots: usize,
    pub sources: Vec<Source>,
    pub subqueries: Vec<Subquery>,
    /// The statement's own query is the last.
    pub queries: Vec<Query>,
    /// Its expressions that have a part which depends on no row and could fail.
    pub constants: Vec<Expr>,
}

/// A `with` query, a subquery in `from`, or the statement's own.
#[derive(Debug)]
pub(super) struct Query {
    pub body: Body,
    pub readers: usize,
    /// It reads slots from outside, so its rows cannot be kept.
    pub is_lateral: bool,
}

#[derive(Debug)]
pub(super) enum Body {
    Select(Box<Select>),
    Write(Box<Write>),
}

#[derive(Debug)]
pub(super) struct Subquery {
    pub select: Select,
    pub form: SubqueryForm,
    /// The slots that it reads from outside, other than parameters.
    pub outer: Vec<usize>,
    pub is_correlated_in_where_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SubqueryForm {
    Scalar,
    Exists,
    Array,
}

#[derive(Debug)]
pub(super) struct Source {
    pub rows: Rows,
    pub slots: Range<usize>,
    /// The conditions that can be tested once this source has a row.
    pub filter: Vec<Expr>,
}

#[derive(Debug)]
pub(super) enum Rows {
    Table(usize),
    Query(usize),
    Values(Vec<Vec<Expr>>),
    Combined {
        operator: SetOperator,
        all: bool,
        sides: Box<[Select; 2]>,
    },
    /// `unnest`, of arrays side by side.
    Elements(Vec<Expr>),
    /// `generate_series`: start, end and step.
    Series(Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SetOperator {
    Union,
    Intersect,
    Except,
}

/// Nested loops.
#[derive(Debug)]
pub(super) enum Relation {
    /// One row with no columns, if the conditions hold.
    Unit(Vec<Expr>),
    Source(usize),
    Join {
        left: Box<Relation>,
        right: Box<Relation>,
        is_outer: bool,
        filter: Vec<Expr>,
    },
}

impl Relation {
    pub fn sources(&self) -> Vec<usize> {
        match self {
            Self::Unit(_) => Vec::new(),
            Self::Source(source) => vec![*source],
            Self::Join { left, right, .. } => [left.sources(), right.sources()].concat(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Select {
    pub from: Relation,
    pub grouping: Option<Grouping>,
    pub outputs: Vec<Expr>,
    pub distinct: Option<Vec<Expr>>,
    pub order: Vec<SortKey>,
    pub locks: Vec<Locking>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
}

impl Select {
    pub fn plain(from: Relation, outputs: Vec<Expr>) -> Self {
        Self {
            from,
            grouping: None,
            outputs,
            distinct: None,
            order: Vec::new(),
            locks: Vec::new(),
            offset: None,
            limit: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct SortKey {
    pub value: Expr,
    pub kind: Type,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Debug)]
pub(super) struct Grouping {
    pub keys: Vec<Expr>,
    /// Each with its slot.
    pub aggregates: Vec<(usize, Aggregate)>,
    pub having: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Aggregate {
    pub fold: Fold,
    pub arguments: Vec<Expr>,
    /// Of the result.
    pub kind: Type,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    Count,
    Sum,
    Average,
    /// `min` and `bool_and`, or `max` and `bool_or`.
    Extreme(Ordering),
    Array,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Locking {
    pub source: usize,
    pub mode: RowLock,
    pub patience: Patience,
}

/// Where clauses disagree, the last of these wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Patience {
    Wait,
    SkipLocked,
    NoWait,
}

#[derive(Debug)]
pub(super) struct Write {
    pub table: usize,
    /// The source whose slots hold the row that is written.
    pub target: usize,
    pub from: Relation,
    pub action: Action,
    pub returning: Vec<Expr>,
}

/// New values by column, in the order of the columns.
pub(super) type Assignments = Vec<(usize, Expr)>;

#[derive(Debug)]
pub(super) enum Action {
    /// These rows, with a value for every column, for each row of `from`.
    Insert {
        rows: Vec<Vec<Expr>>,
        on_conflict: Option<OnConflict>,
    },
    Update(Assignments),
    Delete,
}

#[derive(Debug)]
pub(super) struct OnConflict {
    /// The unique indexes whose conflicts it takes.
    pub arbiters: Vec<usize>,
    pub update: Option<ConflictUpdate>,
}

#[derive(Debug)]
pub(super) struct ConflictUpdate {
    pub excluded: Range<usize>,
    pub assignments: Assignments,
    pub condition: Option<Expr>,
}
