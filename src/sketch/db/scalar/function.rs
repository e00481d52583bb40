//! Operators and functions that give null if any argument is null.

use super::{cast, numeric, time};
use crate::sketch::db::error::{Outcome, past_limit, raise, unsupported};
use crate::sketch::db::limits;
use crate::sketch::db::types::Type;
use crate::sketch::value::{Decimal, Value, fresh};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Function {
    /// With the type of the result.
    Arithmetic(Arithmetic, Type),
    Negate(Type),
    Abs(Type),
    Round,
    Floor,
    Ceiling,
    /// The seconds in an interval.
    Epoch,
    Concatenate,
    Lower,
    Upper,
    Length,
    Like,
    Trim {
        start: bool,
        end: bool,
    },
    Left,
    Right,
    Replace,
    StartsWith,
    Cardinality,
}

impl Function {
    pub fn apply(&self, arguments: &[Value]) -> Outcome<Value> {
        use Value::{Decimal as Exact, Int, Interval, List, Text, Tuple};
        if arguments.contains(&Value::None) {
            return Ok(Value::None);
        }
        Ok(match (self, arguments) {
            (Self::Arithmetic(operator, result), [left, right]) => calculate(*operator, left, right, result)?,
            (Self::Negate(width), [Int(number)]) => cast::integer(-i128::from(*number), width)?,
            (Self::Negate(_), [Exact(number)]) => Exact(numeric::negate(*number)?),
            (Self::Negate(_), [Interval(length)]) => Interval(length.saturating_neg()),
            (Self::Abs(width), [Int(number)]) => cast::integer(i128::from(*number).abs(), width)?,
            (Self::Abs(_), [Exact(number)]) => {
                Exact(Decimal { digits: number.digits.saturating_abs(), ..*number })
            }
            (Self::Round, [Exact(number)]) => Exact(numeric::rescale(*number, 0)?),
            (Self::Round, [Exact(number), Int(places @ 0..=38)]) => {
                Exact(numeric::rescale(*number, *places as u32)?)
            }
            (Self::Round, _) => return unsupported("`round` takes from 0 to 38 places"),
            (Self::Floor, [Exact(number)]) => Exact(numeric::floor(*number)?),
            (Self::Ceiling, [Exact(number)]) => {
                Exact(numeric::negate(numeric::floor(numeric::negate(*number)?)?)?)
            }
            (Self::Epoch, [Interval(length)]) => Exact(Decimal { digits: (*length).into(), scale: 6 }),
            (Self::Concatenate, [Text(left), Text(right)]) => text(&format!("{left}{right}"))?,
            (Self::Lower, [Text(whole)]) => text(&recased(whole, char::to_lowercase))?,
            (Self::Upper, [Text(whole)]) if fresh::is_in(whole) => {
                return unsupported("the letters of a fresh id are not known");
            }
            (Self::Upper, [Text(whole)]) => text(&recased(whole, char::to_uppercase))?,
            (Self::Length, [Text(whole)]) => Int(whole.chars().count() as i64),
            (Self::Like, [Text(whole), Text(pattern)]) => Value::Bool(like(whole, pattern)?),
            (Self::Trim { start, end }, [Text(whole)]) => {
                let rest = if *start { whole.trim_start_matches(' ') } else { whole };
                Value::text(if *end { rest.trim_end_matches(' ') } else { rest })
            }
            (Self::Left | Self::Right, [Text(whole), Int(count)]) => {
                let length = whole.chars().count() as i64;
                let kept = if *count < 0 { length + count } else { *count }.clamp(0, length);
                let skipped = if *self == Self::Left { 0 } else { length - kept };
                Value::text(&whole.chars().skip(skipped as usize).take(kept as usize).collect::<String>())
            }
            (Self::Replace, [Text(whole), Text(from), _]) if from.is_empty() => Text(whole.clone()),
            (Self::Replace, [Text(whole), Text(from), Text(to)]) => {
                check_size(whole.matches(&**from).count() * to.len())?;
                text(&whole.replace(&**from, to))?
            }
            (Self::StartsWith, [Text(whole), Text(start)]) => Value::Bool(whole.starts_with(&**start)),
            (Self::Cardinality, [List(items) | Tuple(items)]) => Int(items.len() as i64),
            _ => return unsupported(format!("{self:?} cannot be applied to these values")),
        })
    }
}

fn check_size(bytes: usize) -> Outcome<()> {
    if bytes > limits::TEXT_BYTES {
        past_limit(format!("a text grew past {} bytes", limits::TEXT_BYTES))
    } else {
        Ok(())
    }
}

/// A text that was computed, and so may have grown.
pub fn text(text: &str) -> Outcome<Value> {
    check_size(text.len()).map(|()| Value::text(text))
}

/// Letter by letter, as the C library does it: `ß` stays one letter.
fn recased<Letters: ExactSizeIterator<Item = char>>(text: &str, recase: fn(char) -> Letters) -> String {
    let one = |letter| {
        Some(recase(letter)).filter(|letters| letters.len() == 1).and_then(|mut letters| letters.next())
    };
    text.chars().map(|letter| one(letter).unwrap_or(letter)).collect()
}

fn like(text: &str, pattern: &str) -> Outcome<bool> {
    if text.len() * pattern.len() > 100 * limits::TEXT_BYTES {
        return past_limit("a text and its `like` pattern are both very long");
    }
    let letters: Vec<char> = text.chars().collect();
    // Whether the pattern so far matches the first `i` letters.
    let mut matches = vec![false; letters.len() + 1];
    matches[0] = true;
    let mut pattern = pattern.chars();
    while let Some(sign) = pattern.next() {
        let wanted = match sign {
            '%' => {
                let first = matches.iter().position(|matched| *matched).unwrap_or(matches.len());
                matches[first..].fill(true);
                continue;
            }
            '_' => None,
            '\\' => match pattern.next() {
                None if matches[..letters.len()].contains(&true) => {
                    return raise("22025", "LIKE pattern must not end with escape character");
                }
                None => return Ok(false),
                escaped => escaped,
            },
            _ => Some(sign),
        };
        for (index, letter) in letters.iter().enumerate().rev() {
            matches[index + 1] = matches[index] && wanted.is_none_or(|wanted| wanted == *letter);
        }
        matches[0] = false;
    }
    Ok(matches[letters.len()])
}

pub fn calculate(operator: Arithmetic, left: &Value, right: &Value, result: &Type) -> Outcome<Value> {
    use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
    use Value::{Int, Interval, Time};
    let interval = |length: Option<i64>| {
        length.map_or_else(|| raise("22008", "interval out of range"), |length| Ok(Interval(length)))
    };
    let exact = |value: &Value| match value {
        Int(number) | Interval(number) => Ok(numeric::whole(*number)),
        Value::Decimal(number) => Ok(*number),
        _ => unsupported("arithmetic needs numbers"),
    };
    match (operator, left, right) {
        (Divide | Remainder, Int(_), Int(0)) => raise("22012", "division by zero"),
        (_, Int(left), Int(right)) if result.is_integer() => {
            let (left, right) = (i128::from(*left), i128::from(*right));
            let number = match operator {
                Add => left + right,
                Subtract => left - right,
                Multiply => left * right,
                Divide => left / right,
                Remainder => left % right,
            };
            cast::integer(number, result)
        }
        (Add, Time(at), Interval(by)) | (Add, Interval(by), Time(at)) => time::shift(*at, *by).map(Time),
        (Subtract, Time(at), Interval(by)) => time::shift(*at, by.saturating_neg()).map(Time),
        (Subtract, Time(left), Time(right)) => time::difference(*left, *right).map(Interval),
        (Add, Interval(left), Interval(right)) => interval(left.checked_add(*right)),
        (Subtract, Interval(left), Interval(right)) => interval(left.checked_sub(*right)),
        _ => {
            let (left, right) = (exact(left)?, exact(right)?);
            let number = match operator {
                Add => numeric::add(left, right),
                Subtract => numeric::add(left, numeric::negate(right)?),
                Multiply => numeric::multiply(left, right),
                Divide => numeric::divide(left, right),
                Remainder => numeric::remainder(left, right),
            }?;
            match result {
                Type::Interval => interval(i64::try_from(numeric::rescale(number, 0)?.digits).ok()),
                _ => Ok(Value::Decimal(number)),
            }
        }
    }
}
