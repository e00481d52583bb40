//! `numeric`, with PostgreSQL's rules for rounding and for the scale of a result.

use std::cmp::Ordering;

use crate::sketch::db::error::{Outcome, past_limit, raise};
use crate::sketch::value::Decimal;

fn checked(digits: Option<i128>) -> Outcome<i128> {
    digits.map_or_else(|| past_limit("a numeric value needs more than 38 digits"), Ok)
}

fn shifted(digits: i128, places: u32) -> Outcome<i128> {
    if digits == 0 {
        return Ok(0);
    }
    checked(10i128.checked_pow(places).and_then(|factor| digits.checked_mul(factor)))
}

pub fn whole(number: i64) -> Decimal {
    Decimal { digits: number.into(), scale: 0 }
}

/// `None` if it is no number, or too long a one.
pub fn parse(text: &str) -> Option<Decimal> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, i64::from(exponent.parse::<i8>().ok()?)),
        None => (text, 0),
    };
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = format!("{integer}{fraction}").parse().ok()?;
    match fraction.len() as i64 - exponent {
        scale @ 0..=38 => Some(Decimal { digits, scale: scale as u32 }),
        scale @ ..0 => Some(Decimal { digits: shifted(digits, -scale as u32).ok()?, scale: 0 }),
        _ => None,
    }
}

pub fn spell(number: Decimal) -> String {
    let scale = number.scale as usize;
    let mut text = format!("{:0width$}", number.digits.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if number.digits < 0 { format!("-{text}") } else { text }
}

/// Halves round away from zero.
pub fn rescale(number: Decimal, scale: u32) -> Outcome<Decimal> {
    let digits = match scale.checked_sub(number.scale) {
        Some(places) => shifted(number.digits, places)?,
        None => 10i128.checked_pow(number.scale - scale).map_or(0, |divisor| {
            let rest = (number.digits % divisor).abs();
            number.digits / divisor + if rest >= divisor - rest { number.digits.signum() } else { 0 }
        }),
    };
    Ok(Decimal { digits, scale })
}

pub fn floor(number: Decimal) -> Outcome<Decimal> {
    Ok(Decimal { digits: number.digits.div_euclid(shifted(1, number.scale)?), scale: 0 })
}

pub fn negate(number: Decimal) -> Outcome<Decimal> {
    Ok(Decimal { digits: checked(number.digits.checked_neg())?, ..number })
}

/// Without zeros at the end of the fraction.
pub fn trimmed(mut number: Decimal) -> Decimal {
    while number.scale > 0 && number.digits % 10 == 0 {
        number = Decimal { digits: number.digits / 10, scale: number.scale - 1 };
    }
    number
}

fn aligned(left: Decimal, right: Decimal) -> Outcome<(i128, i128, u32)> {
    let scale = left.scale.max(right.scale);
    Ok((rescale(left, scale)?.digits, rescale(right, scale)?.digits, scale))
}

pub fn compare(left: Decimal, right: Decimal) -> Ordering {
    match aligned(left, right) {
        Ok((left, right, _)) => left.cmp(&right),
        // The one that overflowed is further from zero.
        Err(_) if left.scale < right.scale => left.digits.cmp(&0),
        Err(_) => 0.cmp(&right.digits),
    }
}

pub fn add(left: Decimal, right: Decimal) -> Outcome<Decimal> {
    let (left, right, scale) = aligned(left, right)?;
    Ok(Decimal { digits: checked(left.checked_add(right))?, scale })
}

pub fn multiply(left: Decimal, right: Decimal) -> Outcome<Decimal> {
    let scale = left.scale + right.scale;
    Ok(Decimal { digits: checked(left.digits.checked_mul(right.digits).filter(|_| scale <= 76))?, scale })
}

pub fn remainder(left: Decimal, right: Decimal) -> Outcome<Decimal> {
    let (left, right, scale) = aligned(left, right)?;
    if right == 0 {
        return raise("22012", "division by zero");
    }
    Ok(Decimal { digits: left.wrapping_rem(right), scale })
}

/// The place and the value of the first digit, in base 10,000.
fn leading_group(number: Decimal) -> (i64, u128) {
    let magnitude = number.digits.unsigned_abs();
    let Some(length) = magnitude.checked_ilog10() else { return (0, 0) };
    let weight = (i64::from(length) - i64::from(number.scale)).div_euclid(4);
    let below = weight * 4 + i64::from(number.scale);
    let power = 10u128.pow(below.unsigned_abs() as u32);
    (weight, if below >= 0 { magnitude / power } else { magnitude * power })
}

/// The quotient has at least 16 significant digits, and no fewer places than either side.
pub fn divide(left: Decimal, right: Decimal) -> Outcome<Decimal> {
    if right.digits == 0 {
        return raise("22012", "division by zero");
    }
    let ((left_weight, left_first), (right_weight, right_first)) =
        (leading_group(left), leading_group(right));
    let weight = left_weight - right_weight - i64::from(left_first <= right_first);
    let scale = (16 - weight * 4).max(left.scale.max(right.scale).into()) as u32;
    let (dividend, divisor) = (checked(left.digits.checked_abs())?, checked(right.digits.checked_abs())?);
    let (mut digits, mut rest) = (dividend / divisor, dividend % divisor);
    for _ in 0..scale + right.scale - left.scale {
        rest = shifted(rest, 1)?;
        digits = checked(shifted(digits, 1)?.checked_add(rest / divisor))?;
        rest %= divisor;
    }
    digits = checked(digits.checked_add((rest >= divisor - rest).into()))?;
    Ok(Decimal { digits: digits * left.digits.signum() * right.digits.signum(), scale })
}
