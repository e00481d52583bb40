//! Order and equality, with SQL's nulls.

use std::cmp::Ordering;

use super::numeric;
use crate::sketch::db::error::{Outcome, unsupported};
use crate::sketch::db::types::Type;
use crate::sketch::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// `None` is SQL's unknown.
    pub fn test(self, left: &Value, right: &Value, kind: &Type) -> Outcome<Option<bool>> {
        match (left, right, kind) {
            (Value::None, ..) | (_, Value::None, _) => Ok(None),
            (Value::Tuple(left), Value::Tuple(right), Type::Record(fields)) => {
                let mut is_unknown = false;
                for ((left, right), kind) in left.iter().zip(right.iter()).zip(fields.iter()) {
                    match Self::Equal.test(left, right, kind)? {
                        Some(true) => {}
                        Some(false) => return self.test(left, right, kind),
                        None if matches!(self, Self::Equal | Self::NotEqual) => is_unknown = true,
                        None => return Ok(None),
                    }
                }
                Ok((!is_unknown).then(|| self.accepts(Ordering::Equal)))
            }
            _ => Ok(Some(self.accepts(order(left, right, kind)?))),
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// Nulls are equal, and come last.
pub fn order(left: &Value, right: &Value, kind: &Type) -> Outcome<Ordering> {
    match (left, right) {
        (Value::Time(left), Value::Time(right)) if left.compare(*right).is_none() => unsupported(
            "whether `now()` comes before a date from 2026 to 2100 depends on today's date: write that time as `now() + interval '...'`",
        ),
        _ => Ok(sorted_order(left, right, kind)),
    }
}

/// As [`order`], but total: where today's date would decide, a fixed time comes after the clock.
pub fn sorted_order(left: &Value, right: &Value, kind: &Type) -> Ordering {
    match (left, right) {
        (Value::None, Value::None) => Ordering::Equal,
        (Value::None, _) => Ordering::Greater,
        (_, Value::None) => Ordering::Less,
        (Value::Decimal(left), Value::Decimal(right)) => numeric::compare(*left, *right),
        (Value::Decimal(left), Value::Int(right)) => numeric::compare(*left, numeric::whole(*right)),
        (Value::Int(left), Value::Decimal(right)) => numeric::compare(numeric::whole(*left), *right),
        (Value::Time(left), Value::Time(right)) => left.compare(*right).unwrap_or_else(|| right.cmp(left)),
        (Value::Text(left), Value::Text(right)) if let Type::Enum(declared) = kind => {
            let place = |text| declared.labels.iter().position(|label| label == text);
            place(left).cmp(&place(right))
        }
        (Value::List(left) | Value::Tuple(left), Value::List(right) | Value::Tuple(right)) => {
            let kind_at = |index: usize| match kind {
                Type::Array(element) => element,
                Type::Record(fields) => &fields[index],
                _ => kind,
            };
            let mut orders = left
                .iter()
                .zip(right.iter())
                .enumerate()
                .map(|(index, (left, right))| sorted_order(left, right, kind_at(index)));
            orders.find(|order| order.is_ne()).unwrap_or(left.len().cmp(&right.len()))
        }
        _ => left.cmp(right),
    }
}

/// Values that SQL takes for equal have the same canonical form: 1, 1.0 and 1.00 do.
pub fn canonical(value: &Value) -> Value {
    match value {
        Value::Decimal(number) => {
            let number = numeric::trimmed(*number);
            i64::try_from(number.digits)
                .ok()
                .filter(|_| number.scale == 0)
                .map_or(Value::Decimal(number), Value::Int)
        }
        Value::List(items) | Value::Tuple(items) => Value::list(items.iter().map(canonical).collect()),
        _ => value.clone(),
    }
}
