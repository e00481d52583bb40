//! Reads sources, and joins them.

use std::collections::{BTreeMap, BTreeSet};

use super::{FrameSink, RowSink, Run, hold};
use crate::sketch::db::database::Tuple;
use crate::sketch::db::error::{Outcome, past_limit, raise};
use crate::sketch::db::limits;
use crate::sketch::db::scalar::{canonical, evaluate_all};
use crate::sketch::db::transaction::{Read, RowId, Version};
use crate::sketch::db::tree::{Body, Expr, Input, Relation, Rows, Select, SetOperator};
use crate::sketch::value::Value;

impl<'a> Run<'a> {
    /// Calls `sink` with the frame on each row of `relation`. Gives whether it wants more.
    pub(super) fn each(&mut self, relation: &'a Relation, sink: FrameSink<'_, 'a>) -> Outcome<bool> {
        match relation {
            Relation::Unit(filter) => {
                if self.all_hold(filter)? {
                    sink(self)
                } else {
                    Ok(true)
                }
            }
            Relation::Source(source) => self.scan(*source, sink),
            Relation::Join { left, right, is_outer, filter } => self.each(left, &mut |run| {
                let mut is_matched = false;
                let mut joined = |run: &mut Self| if run.all_hold(filter)? { sink(run) } else { Ok(true) };
                run.loops += 1;
                let mut wants_more = run.each(right, &mut |run| {
                    is_matched = true;
                    joined(run)
                })?;
                if *is_outer && !is_matched {
                    for source in right.sources() {
                        run.frame.rows[source] = None;
                        run.frame.slots[run.statement.sources[source].slots.clone()].fill(Value::None);
                    }
                    wants_more = joined(run)?;
                }
                run.loops -= 1;
                Ok(wants_more)
            }),
        }
    }

    /// Whether the rows of the frame, some of them newer now, still make a row of `relation`. PostgreSQL calls this
    /// EvalPlanQual.
    pub(super) fn recheck(&mut self, relation: &'a Relation) -> Outcome<bool> {
        let was_rechecking = std::mem::replace(&mut self.is_rechecking, true);
        let is_found = !self.each(relation, &mut |_| Ok(false))?;
        self.is_rechecking = was_rechecking;
        Ok(is_found)
    }

    pub(super) fn stand_on(&mut self, source: usize, row: Version) {
        self.frame.slots[self.statement.sources[source].slots.clone()].clone_from_slice(&row.values);
        self.frame.rows[source] = Some(row);
    }

    fn scan(&mut self, index: usize, sink: FrameSink<'_, 'a>) -> Outcome<bool> {
        let source = &self.statement.sources[index];
        let mut found = Vec::new();
        let mut visit = |run: &mut Self, row: Version| {
            run.count_visit()?;
            run.stand_on(index, row);
            if !run.all_hold(&source.filter)? {
                return Ok(true);
            }
            if run.session.dependencies.is_some() {
                found.extend(run.frame.rows[index].as_ref().map(|row| row.values.clone()));
            }
            sink(run)
        };
        if self.is_rechecking {
            return self.frame.rows[index].clone().map_or(Ok(true), |row| visit(self, row));
        }
        let mut visit_values =
            |run: &mut Self, values: Vec<Value>| visit(run, Version::current(0, RowId::Gone, values.into()));
        match &source.rows {
            Rows::Table(table) => {
                let views = self.views;
                let outcome = feed(&views[table], |row| visit(self, row.clone()));
                self.record_read(*table, index, found, outcome.is_ok());
                outcome
            }
            Rows::Query(query) => self.read_query(*query, &mut visit_values),
            Rows::Values(rows) => feed(rows, |row| {
                let values = evaluate_all(row, self)?;
                visit_values(self, values)
            }),
            Rows::Combined { operator, all, sides } => {
                self.combine(*operator, *all, sides, &mut visit_values)
            }
            Rows::Elements(arrays) => {
                let items = |array: &Value| match array {
                    Value::List(items) | Value::Tuple(items) => items.clone(),
                    _ => Default::default(),
                };
                let arrays: Vec<_> = evaluate_all(arrays, self)?.iter().map(items).collect();
                let row = |at: usize| {
                    arrays.iter().map(|items| items.get(at).cloned().unwrap_or_default()).collect()
                };
                feed(0..arrays.iter().map(|items| items.len()).max().unwrap_or(0), |at| {
                    visit_values(self, row(at))
                })
            }
            Rows::Series(bounds) => match evaluate_all(bounds, self)?[..] {
                [_, _, Value::Int(0)] => raise("22023", "step size cannot equal zero"),
                [Value::Int(start), Value::Int(end), Value::Int(step)] => {
                    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
                    let numbers =
                        numbers.take_while(|number| if step > 0 { *number <= end } else { *number >= end });
                    feed(numbers, |number| visit_values(self, vec![Value::Int(number)]))
                }
                _ => Ok(true),
            },
        }
    }

    pub(super) fn count_visit(&mut self) -> Outcome<()> {
        self.visited_rows += 1;
        if self.visited_rows > limits::VISITED_ROWS {
            return past_limit(format!("a statement looked at more than {} rows", limits::VISITED_ROWS));
        }
        Ok(())
    }

    fn record_read(&mut self, table: usize, index: usize, found: Vec<Tuple>, is_whole: bool) {
        let Some(dependencies) = &mut self.session.dependencies else { return };
        self.activity.found_row |= !found.is_empty();
        let source = &self.statement.sources[index];
        let value = |input| match input {
            Input::Slot(slot) => (!source.slots.contains(&slot)).then(|| self.frame.slots[slot].clone()),
            Input::Now => self.session.now.map(Value::Time),
            Input::Subquery(subquery) => self.subqueries[subquery].clone(),
        };
        let inputs: BTreeSet<_> = source.filter.iter().flat_map(Expr::inputs).collect();
        let inputs = inputs.into_iter().filter_map(|input| Some((input, value(input)?))).collect();
        dependencies.add(Read {
            table,
            plan: self.plan,
            signature: self.signature.to_vec(),
            source: index,
            inputs,
            found,
            is_whole,
        });
    }

    fn run_query(&mut self, index: usize, sink: RowSink<'_, 'a>) -> Outcome<bool> {
        match &self.statement.queries[index].body {
            Body::Select(select) => self.select(select, sink),
            Body::Write(write) => {
                let mut wants_more = true;
                self.write(write, &mut |run, row| {
                    wants_more = wants_more && sink(run, row)?;
                    Ok(true)
                })?;
                Ok(wants_more)
            }
        }
    }

    pub(super) fn collect(&mut self, query: usize) -> Outcome<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        self.run_query(query, &mut |_, row| hold(&mut rows, row).map(|()| true))?;
        Ok(rows)
    }

    /// A query runs once. If nothing can ask for its rows again, it runs only as far as they are wanted.
    fn read_query(&mut self, index: usize, sink: RowSink<'_, 'a>) -> Outcome<bool> {
        let query = &self.statement.queries[index];
        if query.is_lateral {
            return self.run_query(index, sink);
        }
        if self.queries[index].is_none() {
            if query.readers == 1 && self.loops == 0 {
                self.queries[index] = Some(Vec::new());
                return self.run_query(index, sink);
            }
            self.queries[index] = Some(self.collect(index)?);
        }
        feed(self.queries[index].clone().unwrap_or_default(), |row| sink(self, row))
    }

    fn combine(
        &mut self,
        operator: SetOperator,
        all: bool,
        sides: &'a [Select; 2],
        sink: RowSink<'_, 'a>,
    ) -> Outcome<bool> {
        let identity = |row: &[Value]| row.iter().map(canonical).collect::<Vec<_>>();
        let mut right = BTreeMap::<_, usize>::new();
        if operator != SetOperator::Union {
            self.select(&sides[1], &mut |_, row| {
                *right.entry(identity(&row)).or_default() += 1;
                Ok(true)
            })?;
        }
        let mut seen = BTreeSet::new();
        let mut pass = |run: &mut Self, row: Vec<Value>| {
            let key = identity(&row);
            if !all && !seen.insert(key.clone()) {
                return Ok(true);
            }
            let is_paired = right.get_mut(&key).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
            if is_paired == (operator == SetOperator::Intersect) { sink(run, row) } else { Ok(true) }
        };
        Ok(self.select(&sides[0], &mut pass)?
            && (operator != SetOperator::Union || self.select(&sides[1], &mut pass)?))
    }
}

/// Passes on items for as long as more are wanted, and gives whether they still are.
pub(super) fn feed<T>(
    items: impl IntoIterator<Item = T>,
    mut sink: impl FnMut(T) -> Outcome<bool>,
) -> Outcome<bool> {
    for item in items {
        if !sink(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}
