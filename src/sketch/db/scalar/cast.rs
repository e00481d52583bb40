//! Conversions between types.

use std::num::IntErrorKind;

use super::{numeric, time};
use crate::sketch::db::error::{Outcome, raise, unsupported};
use crate::sketch::db::types::{Modifier, Type};
use crate::sketch::value::{Value, fresh};

/// The planner has checked that the conversion exists.
pub fn cast(value: Value, target: &Type) -> Outcome<Value> {
    Ok(match (value, target) {
        (Value::None, _) => Value::None,
        (Value::List(items) | Value::Tuple(items), Type::Array(element)) => {
            Value::list(items.iter().map(|item| cast(item.clone(), element)).collect::<Outcome<_>>()?)
        }
        (Value::Tuple(items), Type::Other(_)) => Value::List(items),
        (value @ Value::Text(_), Type::Text) | (value, Type::Other(_)) => value,
        (Value::Text(text), _) => parse(&text, target)?,
        (Value::Int(number), Type::Numeric) => Value::Decimal(numeric::whole(number)),
        (Value::Int(number), Type::Bool) => Value::Bool(number != 0),
        (Value::Int(number), Type::Text) => Value::text(&number.to_string()),
        (Value::Int(number), _) => integer(number.into(), target)?,
        (Value::Decimal(number), Type::Text) => Value::text(&numeric::spell(number)),
        (Value::Decimal(number), _) if target.is_integer() => {
            integer(numeric::rescale(number, 0)?.digits, target)?
        }
        (Value::Bool(truth), Type::Text) => Value::text(&truth.to_string()),
        (Value::Bool(truth), Type::Int) => Value::Int(truth.into()),
        (Value::Time(_), Type::Text) => return unsupported("a time cannot be turned into text"),
        (value, _) => value,
    })
}

pub fn integer(number: i128, width: &Type) -> Outcome<Value> {
    let fits = match width {
        Type::SmallInt => i16::try_from(number).is_ok(),
        Type::Int => i32::try_from(number).is_ok(),
        _ => i64::try_from(number).is_ok(),
    };
    if fits { Ok(Value::Int(number as i64)) } else { raise("22003", format!("{width} out of range")) }
}

fn parse(text: &str, target: &Type) -> Outcome<Value> {
    // A message is not renumbered, so it cannot name an id.
    let shown = || fresh::spelt(text, |_| "<id>".to_owned());
    let invalid = || raise("22P02", format!("invalid input syntax for type {target}: \"{}\"", shown()));
    match target {
        Type::SmallInt | Type::Int | Type::BigInt => match text.trim().parse::<i128>() {
            Ok(number) => integer(number, target),
            Err(error) if matches!(error.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
                integer(i128::MAX, target)
            }
            Err(_) => invalid(),
        },
        Type::Numeric => match numeric::parse(text.trim()) {
            Some(number) => Ok(Value::Decimal(number)),
            None if text.trim().parse::<f64>().is_ok() => {
                unsupported(format!("the number '{text}' is not supported"))
            }
            None => invalid(),
        },
        Type::Bool => {
            let word = text.trim().to_ascii_lowercase();
            let starts = |words: [&str; 4]| {
                !matches!(&*word, "" | "o") && words.iter().any(|full| full.starts_with(&word))
            };
            match (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"])) {
                (false, false) => invalid(),
                (truth, _) => Ok(Value::Bool(truth)),
            }
        }
        Type::Uuid if fresh::whole(text).is_some() => Ok(Value::text(text)),
        Type::Uuid => uuid(text).map_or_else(invalid, |id| Ok(Value::text(&id))),
        Type::Timestamp | Type::TimestampTz => {
            time::parse_timestamp(text, *target == Type::TimestampTz).map(Value::Time)
        }
        Type::Interval => time::parse_interval(text).map(Value::Interval),
        Type::Enum(declared) if !declared.labels.iter().any(|label| **label == *text) => {
            raise("22P02", format!("invalid input value for enum {target}: \"{}\"", shown()))
        }
        Type::Array(element) => {
            let inner = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            let Some(inner) = inner else {
                return raise("22P02", format!("malformed array literal: \"{}\"", shown()));
            };
            if inner.contains(['"', '\\', '{']) {
                return unsupported("write this array as `array[...]`");
            }
            let items = inner.split(',').map(str::trim).filter(|_| !inner.trim().is_empty());
            let parse = |item: &str| {
                if item.eq_ignore_ascii_case("null") { Ok(Value::None) } else { parse(item, element) }
            };
            items.map(parse).collect::<Outcome<_>>().map(Value::list)
        }
        _ => Ok(Value::text(text)),
    }
}

/// A hyphen may follow any group of four digits.
fn uuid(text: &str) -> Option<String> {
    let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    let mut id = bare.replace('-', "").to_ascii_lowercase();
    let is_grouped = bare.split('-').all(|group| !group.is_empty() && group.len().is_multiple_of(4));
    if !is_grouped || id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    [20, 16, 12, 8].into_iter().for_each(|at| id.insert(at, '-'));
    Some(id)
}

/// Holds a value to the length or the digits of its type. Only a written cast `cuts` a text short.
pub fn fit(value: Value, modifier: Modifier, cuts: bool) -> Outcome<Value> {
    Ok(match (value, modifier) {
        (Value::Text(text), Modifier::Length(length)) => match text.char_indices().nth(length) {
            None => Value::Text(text),
            Some((end, _)) if cuts || text[end..].bytes().all(|byte| byte == b' ') => {
                Value::text(&text[..end])
            }
            Some(_) => return raise("22001", format!("value too long for type character varying({length})")),
        },
        (Value::Decimal(number), Modifier::Digits { precision, scale }) => {
            let number = numeric::rescale(number, scale)?;
            if 10u128.checked_pow(precision).is_some_and(|bound| number.digits.unsigned_abs() >= bound) {
                return raise("22003", "numeric field overflow");
            }
            Value::Decimal(number)
        }
        (Value::Time(at), Modifier::SecondDigits(digits)) => Value::Time(time::round(at, digits)),
        (value, _) => value,
    })
}
