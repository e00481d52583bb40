//! Python's `Decimal`, as far as it is exact.

use std::cmp::Ordering;

use ruff_python_ast::Operator;

use super::{Class, Outcome, limit, mistake, unsupported};
use crate::sketch::python::limits::DECIMAL_DIGITS;
use crate::sketch::value::{Decimal, Value};

/// Any number as a decimal.
pub fn of(value: &Value) -> Option<Decimal> {
    match value {
        Value::Bool(truth) => Some(Decimal { digits: i128::from(*truth), scale: 0 }),
        Value::Int(number) => Some(Decimal { digits: i128::from(*number), scale: 0 }),
        Value::Decimal(number) => Some(*number),
        _ => None,
    }
}

/// The digits at a scale that is no smaller.
fn widened(number: Decimal, scale: u32) -> Option<i128> {
    if number.digits == 0 {
        Some(0)
    } else {
        number.digits.checked_mul(10_i128.checked_pow(scale - number.scale)?)
    }
}

pub fn compare(left: Decimal, right: Decimal) -> Ordering {
    let scale = left.scale.max(right.scale);
    match (widened(left, scale), widened(right, scale)) {
        (Some(left), Some(right)) => left.cmp(&right),
        (None, _) => left.digits.cmp(&0),
        (_, None) => 0.cmp(&right.digits),
    }
}

pub fn checked(digits: Option<i128>, scale: u32) -> Outcome<Decimal> {
    match digits {
        Some(digits) if digits.unsigned_abs() < 10_u128.pow(DECIMAL_DIGITS) && scale <= 1000 => {
            Ok(Decimal { digits, scale })
        }
        _ => limit(format!("a decimal grew past {DECIMAL_DIGITS} digits")),
    }
}

/// `None` if decimals lack the operator.
pub fn binary(op: Operator, left: Decimal, right: Decimal) -> Option<Outcome<Decimal>> {
    let scale = left.scale.max(right.scale);
    let aligned =
        |apply: fn(i128, i128) -> Option<i128>| apply(widened(left, scale)?, widened(right, scale)?);
    Some(match op {
        Operator::Add => checked(aligned(i128::checked_add), scale),
        Operator::Sub => checked(aligned(i128::checked_sub), scale),
        Operator::Mult => checked(left.digits.checked_mul(right.digits), left.scale + right.scale),
        Operator::FloorDiv if right.digits == 0 && left.digits != 0 => {
            mistake(Class::DivisionByZero, "division by zero")
        }
        Operator::FloorDiv | Operator::Mod if right.digits == 0 => {
            mistake(Class::InvalidOperation, "division by zero")
        }
        // Unlike those of integers, these two round toward zero.
        Operator::FloorDiv => checked(aligned(i128::checked_div), 0),
        Operator::Mod => {
            checked(aligned(i128::checked_div), 0).and_then(|_| checked(aligned(i128::checked_rem), scale))
        }
        Operator::Pow => unsupported("`**` is not supported on decimals; multiply instead"),
        _ => return None,
    })
}

pub fn truncated(number: Decimal) -> i128 {
    10_i128.checked_pow(number.scale).map_or(0, |unit| number.digits / unit)
}

/// To so many places, and a half to the even neighbour.
pub fn rounded(number: Decimal, scale: u32) -> Outcome<Decimal> {
    if scale >= number.scale {
        return checked(widened(number, scale), scale);
    }
    let Some(unit) = 10_i128.checked_pow(number.scale - scale) else { return checked(Some(0), scale) };
    let (whole, rest) = (number.digits.div_euclid(unit), number.digits.rem_euclid(unit));
    let up = rest > unit - rest || (rest == unit - rest && whole % 2 != 0);
    checked(Some(whole + i128::from(up)), scale)
}

/// Without its sign, and never with an exponent.
pub fn plain(number: Decimal) -> String {
    let scale = number.scale as usize;
    let mut text = format!("{:01$}", number.digits.unsigned_abs(), scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}

pub fn text(number: Decimal) -> String {
    let (sign, digits) = (if number.digits < 0 { "-" } else { "" }, number.digits.unsigned_abs().to_string());
    let exponent = digits.len() as i64 - 1 - i64::from(number.scale);
    if exponent >= -6 {
        return format!("{sign}{}", plain(number));
    }
    let (first, rest) = digits.split_at(1);
    format!("{sign}{first}{}{rest}E{exponent}", if rest.is_empty() { "" } else { "." })
}
