//! Checks a statement against the catalog, and turns it into a [`Statement`].
//!
//! It goes on after a problem, with [`Type::Any`] in its place, so that one run reports them all.

mod aggregate;
mod calls;
mod coerce;
mod constants;
mod expr;
mod from;
mod insert;
mod operators;
mod query;
mod reach;
mod scope;
mod select;
mod type_names;
mod write;

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use scope::{Scope, WithQuery};
pub(super) use type_names::resolve_type;

use super::catalog::{Catalog, TableExpr, Timing, Touch};
use super::syntax::{Kind, Node, Script, Span, Walk, is_expr, is_query, is_write};
use super::tree::{Expr, Rows, Source, Statement};
use super::types::{Coercion, Modifier, Type};
use super::{Tables, limits};
use crate::sketch::value::Value;
use crate::source::Diagnostic;

#[derive(Clone, Debug)]
struct Typed {
    expr: Expr,
    kind: Type,
    span: Span,
}

impl Typed {
    fn new(expr: Expr, kind: Type, span: Span) -> Self {
        Self { expr, kind, span }
    }

    /// Stands for what has been reported.
    fn broken(span: Span) -> Self {
        Self::new(Expr::constant(Value::None), Type::Any, span)
    }
}

/// The name and the type of each column of a result.
type Heading = Vec<(Arc<str>, Type)>;

/// What a statement can do, whatever its arguments.
#[derive(Default)]
pub(super) struct Facts {
    pub columns: Option<Arc<[Arc<str>]>>,
    pub reads: Tables,
    pub writes: Tables,
    pub touches: Vec<(usize, Touch)>,
    pub uses_sequence: bool,
    pub upheaval: super::footprint::Upheaval,
    pub timing: Timing,
}

#[derive(Default)]
pub(super) struct Problems {
    pub all: Vec<Diagnostic>,
    /// PostgreSQL might accept the SQL, but we cannot run it.
    pub has_unsupported: bool,
}

struct Planner<'a> {
    catalog: &'a Catalog,
    script: &'a Script<'a>,
    signature: &'a [Type],
    statement: Statement,
    facts: Facts,
    problems: Problems,
    /// From the outermost query inwards.
    scopes: Vec<Scope>,
    with_queries: Vec<WithQuery>,
    /// Each column that has been named so far: its slot, and where.
    references: Vec<(usize, Span)>,
}

pub(super) fn plan(
    catalog: &Catalog,
    script: &Script,
    node: &Node,
    signature: &[Type],
) -> Result<(Statement, Facts), Problems> {
    let mut planner = Planner::new(catalog, script, signature);
    if is_query(node) || is_write(node) {
        let (_, heading) = planner.query(node, true);
        planner.facts.columns = heading.map(|heading| heading.into_iter().map(|(name, _)| name).collect());
    } else {
        let first = script.words().next().unwrap_or_default();
        let help = match node.kind() {
            _ if ["begin", "start", "commit", "end", "rollback", "savepoint", "release"]
                .contains(&&*first)
                || node.kind() == Kind::SET_TRANSACTION =>
            {
                "use `with transaction():`, which takes the level"
            }
            Kind::MERGE => "use `insert ... on conflict`",
            Kind::LOCK => "take `pg_advisory_xact_lock(...)` in each transaction that uses the table",
            Kind::TRUNCATE => "use `delete from`",
            _ => {
                "a statement is a `select`, an `insert`, an `update` or a `delete`; tables are declared in `schema(...)`"
            }
        };
        planner.unsupported(node.span(), format_args!("`{}`", node.opening()), help);
    }
    planner.statement.constants = constants::roots(&planner.statement, signature.len());
    if planner.problems.all.is_empty() {
        Ok((planner.statement, planner.facts))
    } else {
        Err(planner.problems)
    }
}

/// What an expression in the schema is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Default(&'a Type, Option<Modifier>),
    Generated(&'a Type, Option<Modifier>),
    Check,
    IndexKey,
    IndexPredicate,
}

pub(super) fn plan_table_expr(
    catalog: &Catalog,
    script: &Script,
    node: &Node,
    table: usize,
    purpose: Purpose,
) -> Result<TableExpr, Problems> {
    let mut planner = Planner::new(catalog, script, &[]);
    let expr = planner.table_expr(node, table, purpose);
    if planner.problems.all.is_empty() {
        Ok(TableExpr { expr, timing: planner.facts.timing })
    } else {
        Err(planner.problems)
    }
}

impl<'a> Planner<'a> {
    fn new(catalog: &'a Catalog, script: &'a Script<'a>, signature: &'a [Type]) -> Self {
        Self {
            catalog,
            script,
            signature,
            statement: Statement { slots: signature.len(), ..Statement::default() },
            facts: Facts::default(),
            problems: Problems::default(),
            scopes: vec![Scope::default()],
            with_queries: Vec::new(),
            references: Vec::new(),
        }
    }

    fn table_expr(&mut self, node: &Node, table: usize, purpose: Purpose) -> Expr {
        if !matches!(purpose, Purpose::Default(..)) {
            self.enter_table(table, None, node.span());
        }
        let value = self.expr(node);
        let expr = match purpose {
            Purpose::Default(kind, modifier) | Purpose::Generated(kind, modifier) => {
                self.convert(value, kind, modifier, Coercion::Assignment)
            }
            Purpose::Check | Purpose::IndexPredicate => self.coerce(value, &Type::Bool),
            Purpose::IndexKey => self.comparable(value).expr,
        };
        let may_vary = matches!(purpose, Purpose::Default(..) | Purpose::Check);
        if !self.statement.subqueries.is_empty() || self.facts.timing.reads_clock && !may_vary {
            self.mistake(node.span(), "this expression can only use the columns of its row");
        } else if expr.has_effect() && !matches!(purpose, Purpose::Default(..)) {
            self.unsupported(node.span(), "a function with an effect in this place", "");
        }
        expr
    }

    fn report(&mut self, problem: Diagnostic) {
        if !self
            .problems
            .all
            .iter()
            .any(|known| known.origin == problem.origin && known.message == problem.message)
        {
            self.problems.all.push(problem);
        }
    }

    fn problem(&self, span: Span, message: impl Display) -> Diagnostic {
        Diagnostic::new(self.script.origin(span), message)
    }

    /// PostgreSQL would refuse it too.
    fn mistake(&mut self, span: Span, message: impl Display) -> Typed {
        self.report(self.problem(span, message));
        Typed::broken(span)
    }

    /// We cannot run it. `help` may be empty.
    fn refuse(&mut self, span: Span, message: impl Display, help: &str) -> Typed {
        let problem = self.problem(span, message);
        self.problems.has_unsupported = true;
        self.report(if help.is_empty() { problem } else { problem.help(help) });
        Typed::broken(span)
    }

    fn unsupported(&mut self, span: Span, what: impl Display, help: &str) -> Typed {
        self.refuse(span, format_args!("{what} is not supported"), help)
    }

    /// Reports a reason that the schema has kept for the first statement that it concerns.
    fn refuse_for(&mut self, span: Span, reason: &Diagnostic) {
        self.problems.has_unsupported = true;
        let related = reason.origin.map(|origin| (origin, "declared here"));
        self.report(Diagnostic { origin: Some(self.script.origin(span)), related, ..reason.clone() });
    }

    /// Refuses each clause of `node` that is not among `known`, so that none is skipped.
    fn expect_only(&mut self, node: &Node, known: &[Kind]) {
        for child in node.children().filter(|child| !known.contains(&child.kind()) && !is_expr(child)) {
            self.unsupported(child.span(), format_args!("`{}`", child.opening()), "");
        }
    }

    fn new_slots(&mut self, count: usize) -> Range<usize> {
        self.statement.slots += count;
        self.statement.slots - count..self.statement.slots
    }

    fn new_source(&mut self, rows: Rows, width: usize, span: Span) -> usize {
        if self.statement.sources.len() == limits::SOURCES {
            self.refuse(
                span,
                format_args!("a statement can read from at most {} tables and subqueries", limits::SOURCES),
                "",
            );
        }
        let slots = self.new_slots(width);
        self.statement.sources.push(Source { rows, slots, filter: Vec::new() });
        self.statement.sources.len() - 1
    }
}
