//! Equality and order of values.

use std::cmp::Ordering;

use itertools::Itertools;

use super::decimal;
use crate::sketch::value::{Timestamp, Value};

/// Python's `==`. A row is a named tuple.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Text(left), Value::Text(right)) => left == right,
        _ => order(left, right).is_eq(),
    }
}

/// A total order, by type and then by value, that agrees with Python's `<` where that has an answer. Values are
/// level in it just if they are [`equal`], as `1` and `True` are.
pub fn order(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) | (Value::Interval(left), Value::Interval(right)) => {
            left.cmp(right)
        }
        (Value::Text(left), Value::Text(right)) => left.cmp(right),
        (Value::Start(left), Value::Start(right)) => left.cmp(right),
        (Value::Time(left), Value::Time(right)) => left.compare(*right).unwrap_or(match left {
            Timestamp::Fixed(_) => Ordering::Less,
            Timestamp::Clock(_) => Ordering::Greater,
        }),
        (Value::List(left), Value::List(right)) => in_turn(left.iter(), right.iter()),
        (Value::Set(left), Value::Set(right)) => {
            left.len().cmp(&right.len()).then_with(|| in_turn(left.iter(), right.iter()))
        }
        (Value::Dict(left), Value::Dict(right)) => in_turn(by_key(left), by_key(right)),
        _ => {
            if let (Some(left), Some(right)) = (decimal::of(left), decimal::of(right)) {
                decimal::compare(left, right)
            } else if let (Some(left), Some(right)) = (fields(left), fields(right)) {
                in_turn(left.iter(), right.iter())
            } else {
                rank(left).cmp(&rank(right))
            }
        }
    }
}

fn by_key(entries: &[(Value, Value)]) -> impl Iterator<Item = &Value> {
    entries.iter().sorted_by(|left, right| order(&left.0, &right.0)).flat_map(|(key, value)| [key, value])
}

fn in_turn<'a>(
    left: impl Iterator<Item = &'a Value>,
    mut right: impl Iterator<Item = &'a Value>,
) -> Ordering {
    for item in left {
        match right.next().map_or(Ordering::Greater, |other| order(item, other)) {
            Ordering::Equal => {}
            decided => return decided,
        }
    }
    if right.next().is_some() { Ordering::Less } else { Ordering::Equal }
}

/// Those of a tuple or a row.
pub fn fields(value: &Value) -> Option<&[Value]> {
    match value {
        Value::Tuple(items) => Some(items),
        Value::Row(row) => Some(&row.values),
        _ => None,
    }
}

pub fn rank(value: &Value) -> u8 {
    match value {
        Value::None => 0,
        Value::Bool(_) | Value::Int(_) | Value::Decimal(_) => 1,
        Value::Text(_) => 2,
        Value::Time(_) => 3,
        Value::Interval(_) => 4,
        Value::Tuple(_) | Value::Row(_) => 5,
        Value::List(_) => 6,
        Value::Set(_) => 7,
        Value::Dict(_) => 8,
        Value::Start(_) => 9,
    }
}
