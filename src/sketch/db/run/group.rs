//! `group by`, and aggregates.

use std::collections::{BTreeMap, BTreeSet};

use super::scan::feed;
use super::select::sort;
use super::{FrameSink, Run, hold};
use crate::sketch::db::error::Outcome;
use crate::sketch::db::scalar::{Arithmetic, Function, calculate, canonical, cast, evaluate_all, order};
use crate::sketch::db::tree::{Aggregate, Fold, Grouping, Relation};
use crate::sketch::value::Value;

/// For each row that an aggregate takes: its sort key, and its arguments.
type Inputs = Vec<(Vec<Value>, Vec<Value>)>;

impl<'a> Run<'a> {
    /// Calls `sink` with the frame on the first row of each group, and the aggregates in their slots.
    pub(super) fn each_group(
        &mut self,
        from: &'a Relation,
        grouping: &'a Grouping,
        sink: FrameSink<'_, 'a>,
    ) -> Outcome<bool> {
        let no_inputs = vec![Inputs::new(); grouping.aggregates.len()];
        let (mut places, mut groups) = (BTreeMap::new(), Vec::new());
        self.each(from, &mut |run| {
            let key = canonical(&Value::list(evaluate_all(&grouping.keys, run)?));
            let place = *places.entry(key).or_insert(groups.len());
            if place == groups.len() {
                hold(&mut groups, (run.frame.clone(), no_inputs.clone()))?;
            }
            for ((_, aggregate), inputs) in grouping.aggregates.iter().zip(&mut groups[place].1) {
                if run.all_hold(aggregate.filter.as_slice())? {
                    hold(
                        inputs,
                        (run.sort_key(&aggregate.order)?, evaluate_all(&aggregate.arguments, run)?),
                    )?;
                }
            }
            Ok(true)
        })?;
        if groups.is_empty() && grouping.keys.is_empty() {
            groups.push((self.frame.clone(), no_inputs));
        }
        feed(groups, |(frame, inputs)| {
            self.frame = frame;
            for ((slot, aggregate), inputs) in grouping.aggregates.iter().zip(inputs) {
                self.frame.slots[*slot] = fold(aggregate, inputs)?;
            }
            if self.all_hold(grouping.having.as_slice())? { sink(self) } else { Ok(true) }
        })
    }
}

fn fold(aggregate: &Aggregate, mut inputs: Inputs) -> Outcome<Value> {
    sort(&mut inputs, &aggregate.order)?;
    let mut seen = BTreeSet::new();
    let rows = inputs.into_iter().map(|(_, arguments)| arguments);
    let rows = rows.filter(|row| aggregate.fold == Fold::Array || row.first() != Some(&Value::None));
    let rows: Vec<_> =
        rows.filter(|row| !aggregate.distinct || seen.insert(canonical(&Value::list(row.clone())))).collect();
    let (kind, count) = (&aggregate.kind, Value::Int(rows.len() as i64));
    let mut values = rows.iter().map(|row| &row[0]);
    let add = |sum: Value, value: &Value| calculate(Arithmetic::Add, &sum, value, kind);
    match aggregate.fold {
        Fold::Count => Ok(count),
        _ if rows.is_empty() => Ok(Value::None),
        Fold::Sum => values.skip(1).try_fold(cast(rows[0][0].clone(), kind)?, add),
        Fold::Average => {
            calculate(Arithmetic::Divide, &values.skip(1).try_fold(rows[0][0].clone(), add)?, &count, kind)
        }
        // Of equals, such as 1.0 and 1.00, the last wins.
        Fold::Extreme(wanted) => values
            .try_fold(&rows[0][0], |best, value| {
                Ok(if order(best, value, kind)? == wanted { best } else { value })
            })
            .cloned(),
        Fold::Array => Ok(Value::list(values.cloned().collect())),
        Fold::Text => {
            let mut parts =
                rows[1..].iter().flat_map(|row| [&row[1], &row[0]]).filter(|part| **part != Value::None);
            parts.try_fold(rows[0][0].clone(), |whole, part| {
                Function::Concatenate.apply(&[whole, part.clone()])
            })
        }
    }
}
