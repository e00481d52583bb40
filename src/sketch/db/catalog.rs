//! What a schema declares.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Tables;
use super::error::Outcome;
use super::scalar::{RowContext, canonical, evaluate, holds, sorted_order};
use super::tree::{Expr, Input, Op};
use super::types::{Modifier, Type};
use crate::sketch::value::Value;
use crate::source::Diagnostic;

pub(super) const ADVISORY_LOCKS: Tables = 1 << 63;
pub(super) const ALL_TABLES: Tables = !ADVISORY_LOCKS;

/// What a statement's own text, or a cascade, does to a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Reads,
    Writes,
    Locks,
}

pub(super) fn bit(table: usize) -> Tables {
    1 << table.min(62)
}

#[derive(Debug, Default)]
pub(super) struct Catalog {
    pub tables: Vec<Table>,
    /// In the order of creation, in which PostgreSQL also checks them.
    pub foreign_keys: Vec<ForeignKey>,
    pub sequences: Vec<Sequence>,
    /// Enums and domains.
    pub types: BTreeMap<String, Type>,
    /// Views, and other things that can be named like a table but not used: what each is.
    pub unusable: BTreeMap<String, &'static str>,
    /// The schema's own functions, which hide PostgreSQL's.
    pub functions: Vec<String>,
}

impl Catalog {
    pub fn table(&self, name: &str) -> Option<usize> {
        self.tables.iter().position(|table| *table.name == *name)
    }

    pub fn sequence(&self, name: &str) -> Option<usize> {
        self.sequences.iter().position(|sequence| sequence.name == name)
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// With its schema, unless that is `public`.
    pub name: Arc<str>,
    pub columns: Vec<Column>,
    pub primary_key: Vec<usize>,
    /// In the order of creation, in which PostgreSQL also checks them.
    pub unique: Vec<UniqueIndex>,
    /// Sorted by name.
    pub checks: Vec<(String, TableExpr)>,
    /// Why no statement may touch it.
    pub refusal: Option<Diagnostic>,
    /// Why no statement may insert or update its rows.
    pub write_refusal: Option<Diagnostic>,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| *column.name == *name)
    }

    /// The name without its schema.
    pub fn bare_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// Whether a foreign key could point at the column, so that changing it takes the strongest lock.
    pub fn is_key_column(&self, column: usize) -> bool {
        self.unique.iter().filter_map(UniqueIndex::plain_columns).any(|columns| columns.contains(&column))
    }

    /// By primary key. Without one, all rows are equal.
    pub fn order(&self, left: &[Value], right: &[Value]) -> Ordering {
        let mut orders =
            self.primary_key.iter().map(|&at| sorted_order(&left[at], &right[at], &self.columns[at].kind));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// An expression whose slots are the columns of its table.
#[derive(Clone, Debug)]
pub(super) struct TableExpr {
    pub expr: Expr,
    pub timing: Timing,
}

/// What some SQL does with time.
#[derive(Clone, Debug, Default)]
pub(super) struct Timing {
    pub reads_clock: bool,
    /// In milliseconds.
    pub durations: Vec<i64>,
}

impl Timing {
    pub fn include(&mut self, other: &Self) {
        self.reads_clock |= other.reads_clock;
        self.durations.extend(&other.durations);
    }
}

#[derive(Debug)]
pub(super) struct Column {
    pub name: Arc<str>,
    pub kind: Type,
    pub modifier: Option<Modifier>,
    pub not_null: bool,
    /// One that cannot be run is refused only where it is needed.
    pub default: Option<Result<TableExpr, Diagnostic>>,
    /// `generated always as identity`.
    pub is_always_identity: bool,
    /// `generated always as (...) stored`.
    pub generated: Option<TableExpr>,
}

#[derive(Debug)]
pub(super) struct UniqueIndex {
    pub name: String,
    pub keys: Vec<Expr>,
    /// The keys as written, for messages.
    pub spelling: String,
    pub predicate: Option<Expr>,
    pub nulls_are_distinct: bool,
    pub is_constraint: bool,
}

impl UniqueIndex {
    /// Its columns, unless it is partial or has an expression.
    pub fn plain_columns(&self) -> Option<Vec<usize>> {
        let column =
            |key: &Expr| if let Op::Input(Input::Slot(column)) = key.op { Some(column) } else { None };
        self.keys.iter().map(column).collect::<Option<_>>().filter(|_| self.predicate.is_none())
    }

    /// `None` if the row can conflict with no other.
    pub fn key(&self, row: &[Value]) -> Outcome<Option<Vec<Value>>> {
        let context = &mut RowContext { row, now: None };
        if let Some(predicate) = &self.predicate
            && !holds(predicate, context)?
        {
            return Ok(None);
        }
        let key: Vec<_> =
            self.keys.iter().map(|key| Ok(canonical(&evaluate(key, context)?))).collect::<Outcome<_>>()?;
        Ok((!self.nulls_are_distinct || !key.contains(&Value::None)).then_some(key))
    }
}

#[derive(Debug)]
pub(super) struct ForeignKey {
    pub name: String,
    pub child: usize,
    pub columns: Vec<usize>,
    pub parent: usize,
    pub parent_columns: Vec<usize>,
    pub match_full: bool,
    pub on_delete: Reaction,
    pub on_update: Reaction,
    /// Why no statement may set it off.
    pub refusal: Option<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reaction {
    NoAction,
    Restrict,
    Cascade,
    SetNull(Vec<usize>),
    SetDefault(Vec<usize>),
}

#[derive(Debug)]
pub(super) struct Sequence {
    pub name: String,
    pub kind: Type,
    pub start: Option<i64>,
    pub restart: Option<i64>,
    pub increment: i64,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub cycles: bool,
    /// The table and the column.
    pub owner: Option<(usize, usize)>,
    pub refusal: Option<Diagnostic>,
}

impl Sequence {
    pub fn bounds(&self) -> (i64, i64) {
        let widest = match self.kind {
            Type::SmallInt => i16::MAX.into(),
            Type::Int => i32::MAX.into(),
            _ => i64::MAX,
        };
        let (min, max) = if self.increment > 0 { (1, widest) } else { (-widest - 1, -1) };
        (self.min.unwrap_or(min), self.max.unwrap_or(max))
    }

    pub fn first(&self) -> i64 {
        self.restart.or(self.start).unwrap_or(if self.increment > 0 {
            self.bounds().0
        } else {
            self.bounds().1
        })
    }
}
