//! Runs one statement, a row at a time, as PostgreSQL does.

mod effects;
mod foreign_keys;
mod group;
mod row_locks;
mod rows;
mod scan;
mod select;
mod write;

use std::collections::{BTreeSet, VecDeque};

use foreign_keys::Trigger;

use super::catalog::Catalog;
use super::error::{Outcome, past_limit, raise, unsupported};
use super::scalar::{Context, evaluate, evaluate_all, holds, simplify};
use super::transaction::{Entry, Progress, Request, RowId, Version, Views};
use super::tree::{Body, Expr, Input, Op, Statement, SubqueryForm};
use super::types::Type;
use super::{Database, Environment, PlanId, Reply, Schema, Server, Session, limits};
use crate::sketch::value::Value;

/// What a statement did, even if it then stopped.
#[derive(Default)]
pub(super) struct Activity {
    pub found_row: bool,
    pub wrote: bool,
    /// After a unique violation: the row that it wrote, with the values of the one that has the key.
    pub collision: Option<Version>,
}

/// The rows on which a statement stands.
#[derive(Clone)]
struct Frame {
    slots: Vec<Value>,
    /// By source. `None` where an outer join found nothing.
    rows: Vec<Option<Version>>,
}

/// Each of these gives whether more rows are wanted.
type FrameSink<'s, 'a> = &'s mut dyn FnMut(&mut Run<'a>) -> Outcome<bool>;
type RowSink<'s, 'a> = &'s mut dyn FnMut(&mut Run<'a>, Vec<Value>) -> Outcome<bool>;

pub(super) struct Run<'a> {
    schema: &'a Schema,
    catalog: &'a Catalog,
    database: &'a mut Database,
    session: &'a mut Session,
    others: &'a [Session],
    environment: &'a mut dyn Environment,
    statement: &'a Statement,
    plan: PlanId,
    signature: &'a [Type],
    views: &'a Views,
    journal: &'a mut Vec<Entry>,
    /// How much of the journal this run has passed.
    steps: usize,
    /// What it waited for, and has now got.
    granted: Option<&'a Request>,
    activity: &'a mut Activity,
    frame: Frame,
    /// The results of subqueries that read no outer row.
    subqueries: Vec<Option<Value>>,
    /// The rows of queries that have run.
    queries: Vec<Option<Vec<Vec<Value>>>>,
    /// How many loops may come back to what runs now.
    loops: usize,
    /// It tests a newer version of a row, beside the very rows that the old one was joined to.
    is_rechecking: bool,
    /// The rows that this statement has written. It writes none twice.
    written: BTreeSet<(usize, RowId)>,
    triggers: VecDeque<Trigger>,
    visited_rows: usize,
}

impl<'a> Run<'a> {
    pub fn new(
        server: &'a mut Server<'_>,
        session: &'a mut Session,
        statement: &'a Statement,
        signature: &'a [Type],
        progress: &'a mut Progress,
        granted: Option<&'a Request>,
        activity: &'a mut Activity,
    ) -> Self {
        let mut slots = progress.arguments.clone();
        slots.resize(statement.slots, Value::None);
        Self {
            schema: server.schema,
            catalog: &server.schema.catalog,
            database: server.database,
            session,
            others: server.sessions,
            environment: server.environment,
            statement,
            plan: progress.plan,
            signature,
            views: &progress.views,
            journal: &mut progress.journal,
            steps: 0,
            granted,
            activity,
            frame: Frame { slots, rows: vec![None; statement.sources.len()] },
            subqueries: vec![None; statement.subqueries.len()],
            queries: vec![None; statement.queries.len()],
            loops: 0,
            is_rechecking: false,
            written: BTreeSet::new(),
            triggers: VecDeque::new(),
            visited_rows: 0,
        }
    }

    pub fn finish(mut self) -> Outcome<Reply> {
        let statement = self.statement;
        for expr in &statement.constants {
            simplify(expr, &self.frame.slots[..self.signature.len()])?;
        }
        let own = statement.queries.len() - 1;
        let mut rows = self.collect(own)?;
        let count = rows.len() as u64;
        // A write in `with` runs whether or not it is read. PostgreSQL takes the last first.
        for (index, query) in statement.queries[..own].iter().enumerate().rev() {
            if matches!(query.body, Body::Write(_)) && self.queries[index].is_none() {
                self.queries[index] = Some(self.collect(index)?);
            }
        }
        self.fire_triggers()?;
        if matches!(&statement.queries[own].body, Body::Write(write) if write.returning.is_empty()) {
            rows.clear();
        }
        Ok(Reply::Done { rows, count })
    }

    /// Makes a step, unless an earlier run of this statement has. A step that stops has changed nothing.
    fn once(&mut self, step: impl FnOnce(&mut Self) -> Outcome<Entry>) -> Outcome<Entry> {
        if self.steps == self.journal.len() {
            let entry = step(self)?;
            self.journal.push(entry);
        }
        self.steps += 1;
        Ok(self.journal[self.steps - 1].clone())
    }

    fn value_once(&mut self, step: impl FnOnce(&mut Self) -> Outcome<Value>) -> Outcome<Value> {
        match self.once(|run| step(run).map(Entry::Value))? {
            Entry::Value(value) => Ok(value),
            Entry::Rows(_) => unreachable!("a statement makes the same steps each time"),
        }
    }

    fn test_once(&mut self, step: impl FnOnce(&mut Self) -> Outcome<bool>) -> Outcome<bool> {
        Ok(self.value_once(|run| step(run).map(Value::Bool))? == Value::Bool(true))
    }

    fn rows_once(&mut self, step: impl FnOnce(&mut Self) -> Outcome<Vec<Version>>) -> Outcome<Vec<Version>> {
        match self.once(|run| step(run).map(Entry::Rows))? {
            Entry::Rows(rows) => Ok(rows),
            Entry::Value(_) => unreachable!("a statement makes the same steps each time"),
        }
    }

    fn all_hold(&mut self, conditions: &[Expr]) -> Outcome<bool> {
        for condition in conditions {
            if !holds(condition, self)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn subquery(&mut self, index: usize) -> Outcome<Value> {
        if let Some(value) = &self.subqueries[index] {
            return Ok(value.clone());
        }
        self.count_visit()?;
        let subquery = &self.statement.subqueries[index];
        let repeats = usize::from(!subquery.outer.is_empty());
        let was_rechecking = std::mem::take(&mut self.is_rechecking);
        let mut values = Vec::new();
        self.loops += repeats;
        self.select(&subquery.select, &mut |_, mut row| {
            if subquery.form == SubqueryForm::Scalar && !values.is_empty() {
                return raise("21000", "more than one row returned by a subquery used as an expression");
            }
            hold(&mut values, if row.len() == 1 { row.remove(0) } else { Value::Tuple(row.into()) })?;
            Ok(subquery.form != SubqueryForm::Exists)
        })?;
        self.loops -= repeats;
        self.is_rechecking = was_rechecking;
        let value = match subquery.form {
            SubqueryForm::Scalar => values.pop().unwrap_or_default(),
            SubqueryForm::Exists => Value::Bool(!values.is_empty()),
            SubqueryForm::Array => Value::list(values),
        };
        if repeats == 0 {
            self.subqueries[index] = Some(value.clone());
        }
        Ok(value)
    }
}

fn hold<T>(held: &mut Vec<T>, item: T) -> Outcome<()> {
    if held.len() == limits::HELD_ROWS {
        return past_limit(format!("a statement held more than {} rows", limits::HELD_ROWS));
    }
    held.push(item);
    Ok(())
}

impl Context for Run<'_> {
    fn input(&mut self, input: Input) -> Outcome<Value> {
        match input {
            Input::Slot(slot) => Ok(self.frame.slots[slot].clone()),
            Input::Now => self
                .session
                .now
                .map_or_else(|| unsupported("the clock is not set"), |now| Ok(Value::Time(now))),
            Input::Subquery(index) => self.subquery(index),
        }
    }

    fn effect(&mut self, call: &Expr) -> Outcome<Value> {
        let Op::Effect(effect) = call.op else { unreachable!("only effects are passed here") };
        let arguments = evaluate_all(&call.arguments, self)?;
        if arguments.contains(&Value::None) {
            return Ok(Value::None);
        }
        self.value_once(|run| run.cause(effect, arguments))
    }

    fn semi_join(&mut self, test: &Expr, witness: usize) -> Outcome<Value> {
        match (&test.op, self.is_rechecking) {
            (Op::Quantified { comparison, kind, .. }, _) => {
                let value = evaluate(&test.arguments[0], self)?;
                if self.is_rechecking {
                    let is_same = comparison.test(&value, &self.frame.slots[witness], kind)?;
                    return Ok(is_same.map_or(Value::None, Value::Bool));
                }
                self.frame.slots[witness] = value;
                evaluate(test, self)
            }
            (_, false) => evaluate(test, self),
            (Op::Input(Input::Subquery(index)), true) => {
                self.recheck(&self.statement.subqueries[*index].select.from).map(Value::Bool)
            }
            // `not exists` was joined to no row, and still is.
            (_, true) => Ok(Value::Bool(true)),
        }
    }
}
