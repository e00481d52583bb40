//! The operators other than comparisons.

use std::cmp::Ordering;

use itertools::{EitherOrBoth, Itertools};
use ruff_python_ast::{Operator, UnaryOp};

use super::compare::{are_like_sequences, is_set_like};
use super::heap::{fits, text_fits};
use super::{
    Class, Datum, Heap, Kind, Object, Outcome, decimal, limit, mistake, order, type_error, unsupported,
};
use crate::sketch::value::Value;

pub fn integer(number: Option<i64>) -> Outcome {
    number.map_or_else(|| limit("an integer grew past 64 bits"), |number| Ok(number.into()))
}

/// `None` if integers lack the operator.
fn on_integers(op: Operator, left: i64, right: i64) -> Option<Outcome> {
    let inexact_and_negative = || left.wrapping_rem(right) != 0 && (left < 0) != (right < 0);
    Some(match op {
        Operator::Add => integer(left.checked_add(right)),
        Operator::Sub => integer(left.checked_sub(right)),
        Operator::Mult => integer(left.checked_mul(right)),
        Operator::FloorDiv if right == 0 => {
            mistake(Class::ZeroDivisionError, "integer division or modulo by zero")
        }
        Operator::Mod if right == 0 => mistake(Class::ZeroDivisionError, "integer modulo by zero"),
        Operator::FloorDiv => {
            integer(left.checked_div(right).map(|whole| whole - i64::from(inexact_and_negative())))
        }
        Operator::Mod => {
            Ok((left.wrapping_rem(right) + if inexact_and_negative() { right } else { 0 }).into())
        }
        Operator::Pow if right < 0 => unsupported("a negative power is a float, and there are no floats"),
        // Only 0, 1 and -1 have such powers, and for those only the parity counts.
        Operator::Pow => integer(left.checked_pow(right.min(64 + right % 2) as u32)),
        Operator::LShift | Operator::RShift if right < 0 => {
            mistake(Class::ValueError, "negative shift count")
        }
        Operator::LShift => integer(i64::try_from(i128::from(left) << right.min(64)).ok()),
        Operator::RShift => Ok((left >> right.min(63)).into()),
        Operator::BitAnd => Ok((left & right).into()),
        Operator::BitOr => Ok((left | right).into()),
        Operator::BitXor => Ok((left ^ right).into()),
        Operator::Div | Operator::MatMult => return None,
    })
}

fn is_set_operator(op: Operator) -> bool {
    matches!(op, Operator::BitAnd | Operator::BitOr | Operator::BitXor | Operator::Sub)
}

fn on_sets(op: Operator, left: &[Value], right: &[Value]) -> Vec<Value> {
    let keep = |pair: EitherOrBoth<&Value>| match (op, pair) {
        // Of two equal members, such as 1 and True, CPython keeps that of the smaller set.
        (Operator::BitAnd, EitherOrBoth::Both(first, second)) => {
            Some(if right.len() > left.len() { first } else { second }.clone())
        }
        (Operator::BitOr, EitherOrBoth::Both(member, _))
        | (Operator::BitOr | Operator::BitXor | Operator::Sub, EitherOrBoth::Left(member))
        | (Operator::BitOr | Operator::BitXor, EitherOrBoth::Right(member)) => Some(member.clone()),
        _ => None,
    };
    left.iter()
        .merge_join_by(right, |left, right| -> Ordering { order(left, right) })
        .filter_map(keep)
        .collect()
}

const TIMES: &str = "Python code can compare and store times, but not compute with them; do that in SQL";

impl Heap<'_> {
    pub fn unary(&self, op: UnaryOp, operand: &Datum) -> Outcome {
        match (op, operand.as_int(), operand) {
            (UnaryOp::Not, ..) => Ok((!self.truth(operand)).into()),
            (UnaryOp::UAdd, Some(number), _) => Ok(number.into()),
            (UnaryOp::USub, Some(number), _) => integer(number.checked_neg()),
            (UnaryOp::Invert, Some(number), _) => Ok((!number).into()),
            (UnaryOp::UAdd | UnaryOp::USub, _, Datum::Fixed(Value::Decimal(number))) => {
                let digits = number.digits.checked_mul(if op == UnaryOp::USub { -1 } else { 1 });
                Ok(Datum::Fixed(Value::Decimal(decimal::checked(digits, number.scale)?)))
            }
            (_, _, Datum::Fixed(Value::Interval(_))) => unsupported(TIMES),
            _ => type_error(format!(
                "bad operand type for unary {}: '{}'",
                op.as_str(),
                self.type_name(operand)
            )),
        }
    }

    pub fn binary(&mut self, op: Operator, left: &Datum, right: &Datum) -> Outcome {
        if let (Some(first), Some(second)) = (left.as_int(), right.as_int())
            && let Some(result) = on_integers(op, first, second)
        {
            let stays_boolean = matches!(op, Operator::BitAnd | Operator::BitOr | Operator::BitXor)
                && (self.kind(left), self.kind(right)) == (Kind::Bool, Kind::Bool);
            return if stays_boolean { Ok(self.truth(&result?).into()) } else { result };
        }
        if let (Datum::Fixed(first), Datum::Fixed(second)) = (left, right)
            && let (Some(first), Some(second)) = (decimal::of(first), decimal::of(second))
            && let Some(result) = decimal::binary(op, first, second)
        {
            return Ok(Datum::Fixed(Value::Decimal(result?)));
        }
        if let (Operator::Add, Some(first), Some(second)) = (op, left.as_text(), right.as_text()) {
            return self.text(&format!("{first}{second}"));
        }
        if let (Operator::Mod, Some(template)) = (op, left.as_text()) {
            return self.percent(template, right);
        }
        match (op, self.kind(left), self.kind(right)) {
            (Operator::Add, first, second) if are_like_sequences(first, second) => {
                let items = [self.items(left)?, self.items(right)?].concat();
                self.like(left, items)
            }
            (Operator::Mult, Kind::Text | Kind::List | Kind::Tuple | Kind::Row, Kind::Int | Kind::Bool) => {
                self.repeat(left, right)
            }
            (Operator::Mult, Kind::Int | Kind::Bool, Kind::Text | Kind::List | Kind::Tuple | Kind::Row) => {
                self.repeat(right, left)
            }
            (_, Kind::Set, Kind::Set) if is_set_operator(op) => {
                self.make(Object::Set(on_sets(op, self.members(left), self.members(right))))
            }
            (_, first, second)
                if is_set_operator(op)
                    && [first, second].iter().any(|kind| is_set_like(*kind) && *kind != Kind::Set) =>
            {
                let (left, right) = (self.as_set(left)?, self.as_set(right)?);
                self.binary(op, &left, &right)
            }
            (Operator::BitOr, Kind::Dict, Kind::Dict) => {
                let both = self.make(Object::Dict(self.entries(left).to_vec()))?;
                self.entries(right)
                    .to_vec()
                    .into_iter()
                    .try_for_each(|(key, value)| self.insert(&both, key, value))?;
                Ok(both)
            }
            (_, Kind::Time | Kind::Interval, Kind::Time | Kind::Interval)
            | (_, Kind::Interval, Kind::Int | Kind::Bool)
            | (_, Kind::Int | Kind::Bool, Kind::Interval) => unsupported(TIMES),
            (Operator::BitOr, Kind::Class | Kind::Function, _)
            | (Operator::BitOr, _, Kind::Class | Kind::Function) => {
                unsupported("`|` is not supported on types; use a tuple")
            }
            (Operator::Add, Kind::Text | Kind::List | Kind::Tuple, _) => {
                let name = self.type_name(left);
                type_error(format!(
                    "can only concatenate {name} (not \"{}\") to {name}",
                    self.type_name(right)
                ))
            }
            _ => type_error(format!(
                "unsupported operand type(s) for {}: '{}' and '{}'",
                op.as_str(),
                self.type_name(left),
                self.type_name(right)
            )),
        }
    }

    /// Leaves `+=` on a list and `|=` on a dict to the prelude.
    pub fn in_place(&mut self, op: Operator, left: &Datum, right: &Datum) -> Outcome {
        let result = self.binary(op, left, right)?;
        match (self.kind(left), self.kind(right), self.get(&result)) {
            (Kind::List, Kind::Int | Kind::Bool, Some(object)) | (Kind::Set, Kind::Set, Some(object)) => {
                let object = object.clone();
                *self.get_mut(left)? = object;
                Ok(left.clone())
            }
            _ => Ok(result),
        }
    }

    fn as_set(&mut self, iterable: &Datum) -> Outcome {
        let set = self.make(Object::Set(Vec::new()))?;
        for item in self.items(iterable)? {
            if !matches!(item, Datum::Fixed(_)) {
                return unsupported("a set operator on a view of a dict needs items that could be in a set");
            }
            self.add(&set, item)?;
        }
        Ok(set)
    }

    /// A list if `model` is one, and else a tuple.
    pub fn like(&mut self, model: &Datum, items: Vec<Datum>) -> Outcome {
        if self.kind(model) == Kind::List { self.list(items) } else { self.tuple(items) }
    }

    fn repeat(&mut self, sequence: &Datum, times: &Datum) -> Outcome {
        let times = self.index(times)?.max(0) as usize;
        if let Some(text) = sequence.as_text() {
            text_fits(text.len().saturating_mul(times))?;
            return self.text(&text.repeat(times));
        }
        let items = self.items(sequence)?;
        let size = items.len().saturating_mul(times);
        fits(size)?;
        self.like(sequence, items.into_iter().cycle().take(size).collect())
    }
}
