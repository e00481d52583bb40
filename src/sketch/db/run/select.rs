//! Sorts, locks and limits the rows of a `select`.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::row_locks::{Locked, Locker};
use super::scan::feed;
use super::{RowSink, Run, hold};
use crate::sketch::db::error::{Outcome, raise};
use crate::sketch::db::scalar::{canonical, evaluate, evaluate_all, order, sorted_order};
use crate::sketch::db::tree::{Expr, Select, SortKey};
use crate::sketch::value::Value;

impl<'a> Run<'a> {
    /// Gives whether `sink` wants more.
    pub(super) fn select(&mut self, select: &'a Select, sink: RowSink<'_, 'a>) -> Outcome<bool> {
        let mut to_skip = self.count(&select.offset, "2201X", "OFFSET")?.unwrap_or(0);
        let mut to_give = self.count(&select.limit, "2201W", "LIMIT")?.unwrap_or(i64::MAX);
        if to_give == 0 {
            return Ok(true);
        }
        let (mut seen, mut wants_more) = (BTreeSet::new(), true);
        let mut emit = |run: &mut Self| {
            let Some(row) = run.locked_output(select)? else { return Ok(true) };
            if let Some(keys) = &select.distinct {
                let key = if keys.is_empty() { row.clone() } else { evaluate_all(keys, run)? };
                if !seen.insert(canonical(&Value::list(key))) {
                    return Ok(true);
                }
            }
            if to_skip > 0 {
                to_skip -= 1;
                return Ok(true);
            }
            to_give -= 1;
            wants_more = sink(run, row)?;
            Ok(wants_more && to_give > 0)
        };
        if select.grouping.is_none() && select.order.is_empty() {
            self.each(&select.from, &mut emit)?;
            return Ok(wants_more);
        }
        let mut frames = Vec::new();
        let mut keep = |run: &mut Self| {
            let key = run.sort_key(&select.order)?;
            hold(&mut frames, (key, run.frame.clone())).map(|()| true)
        };
        match &select.grouping {
            Some(grouping) => self.each_group(&select.from, grouping, &mut keep)?,
            None => self.each(&select.from, &mut keep)?,
        };
        sort(&mut frames, &select.order)?;
        feed(frames, |(_, frame)| {
            self.frame = frame;
            emit(self)
        })?;
        Ok(wants_more)
    }

    fn count(&mut self, count: &Option<Expr>, sqlstate: &'static str, clause: &str) -> Outcome<Option<i64>> {
        match count.as_ref().map(|count| evaluate(count, self)).transpose()? {
            Some(Value::Int(..0)) => raise(sqlstate, format!("{clause} must not be negative")),
            Some(Value::Int(count)) => Ok(Some(count)),
            _ => Ok(None),
        }
    }

    pub(super) fn sort_key(&mut self, keys: &[SortKey]) -> Outcome<Vec<Value>> {
        keys.iter().map(|key| evaluate(&key.value, self)).collect()
    }

    /// The output for the rows of the frame, once they are locked. A row that has changed keeps its place in the order.
    fn locked_output(&mut self, select: &'a Select) -> Outcome<Option<Vec<Value>>> {
        let output = evaluate_all(&select.outputs, self)?;
        let mut newer = Vec::new();
        for lock in &select.locks {
            let Some(row) = self.frame.rows[lock.source].clone() else { continue };
            match self.lock_row(&row, lock.mode, Locker::Query(lock.patience))? {
                Locked::Same => {}
                Locked::Newer(row) => newer.push((lock.source, row)),
                Locked::Skipped => return Ok(None),
            }
        }
        if newer.is_empty() {
            return Ok(Some(output));
        }
        let frame = self.frame.clone();
        newer.into_iter().for_each(|(source, row)| self.stand_on(source, row));
        let output =
            if self.recheck(&select.from)? { Some(evaluate_all(&select.outputs, self)?) } else { None };
        self.frame = frame;
        Ok(output)
    }
}

/// Equal rows keep their order.
pub(super) fn sort<T>(rows: &mut [(Vec<Value>, T)], keys: &[SortKey]) -> Outcome<()> {
    let compare = |left: &Value, right: &Value, key: &SortKey| {
        let is_reversed =
            if *left == Value::None || *right == Value::None { key.nulls_first } else { key.descending };
        let order = sorted_order(left, right, &key.kind);
        if is_reversed { order.reverse() } else { order }
    };
    rows.sort_by(|(left, _), (right, _)| {
        let mut orders = keys.iter().enumerate().map(|(at, key)| compare(&left[at], &right[at], key));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    // Today's date must not have decided between neighbours.
    for pair in rows.windows(2) {
        feed(keys.iter().enumerate(), |(at, key)| {
            Ok(order(&pair[0].0[at], &pair[1].0[at], &key.kind)?.is_eq())
        })?;
    }
    Ok(())
}
