//! Timestamps and intervals. The session's time zone is UTC, so a day is always 24 hours.

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::numeric;
use crate::sketch::db::error::{Outcome, raise, unsupported};
use crate::sketch::value::Timestamp;

const SECOND: i64 = 1_000_000;
const INFINITIES: [i64; 2] = [i64::MIN, i64::MAX];

/// A `timestamp` without time zone ignores an offset.
pub fn parse_timestamp(text: &str, has_zone: bool) -> Outcome<Timestamp> {
    let lower = text.trim().to_ascii_lowercase();
    let parse = || {
        let pieces = Pieces::parse(lower.strip_suffix(" utc").unwrap_or(&lower)).ok()?;
        let offset = pieces.to_numeric_offset().filter(|_| has_zone).unwrap_or(Offset::UTC);
        let at = offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()?;
        pieces.time_zone_annotation().is_none().then_some((at.as_nanosecond() + 500).div_euclid(1000) as i64)
    };
    match lower.as_str() {
        "infinity" => Ok(Timestamp::Fixed(i64::MAX)),
        "-infinity" => Ok(Timestamp::Fixed(i64::MIN)),
        "epoch" => Ok(Timestamp::Fixed(0)),
        _ => parse().map(Timestamp::Fixed).map_or_else(
            || {
                unsupported(format!(
                    "cannot read the time '{text}': write it as '2024-01-31 12:00:00+00', or use `now()`"
                ))
            },
            Ok,
        ),
    }
}

fn unit_length(unit: &str) -> Option<i64> {
    Some(match unit {
        "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => 1000,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600 * SECOND,
        "d" | "day" | "days" => 86_400 * SECOND,
        "w" | "week" | "weeks" => 7 * 86_400 * SECOND,
        _ => return None,
    })
}

fn amount(number: &str, unit: i64) -> Option<i64> {
    let length = numeric::trimmed(numeric::multiply(numeric::parse(number)?, numeric::whole(unit)).ok()?);
    i64::try_from(length.digits).ok().filter(|_| length.scale == 0)
}

/// `01:30` or `01:30:00`.
fn clock_amount(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let parts: Vec<_> = text.split(':').collect();
    if parts.len() > 3 || parts[..2].iter().any(|part| part.contains('.')) {
        return None;
    }
    let mut lengths = parts.iter().zip([3600 * SECOND, 60 * SECOND, SECOND]);
    lengths.try_fold(0i64, |sum, (part, unit)| sum.checked_add(sign * amount(part, unit)?))
}

pub fn parse_interval(text: &str) -> Outcome<i64> {
    let lower = text.to_ascii_lowercase();
    let parse = || {
        let (mut rest, mut total) = (Some(lower.trim()).filter(|rest| !rest.is_empty())?, 0i64);
        while !rest.is_empty() {
            let (number, after) =
                rest.split_at(rest.find(|c: char| c == ' ' || c.is_alphabetic()).unwrap_or(rest.len()));
            let after = after.trim_start();
            let (unit, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let length = match (number.contains(':'), unit) {
                (true, "") => clock_amount(number)?,
                (false, "") if !after.is_empty() => return None,
                _ => amount(number, unit_length(unit)?)?,
            };
            total = total.checked_add(length)?;
            rest = after.trim_start();
        }
        Some(total)
    };
    match parse() {
        Some(length) => Ok(length),
        None if ["mon", "year", "yr"].iter().any(|unit| lower.contains(unit)) => {
            unsupported(format!("the length of '{text}' depends on today's date: write it in days"))
        }
        None => unsupported(format!(
            "cannot read the interval '{text}': write it as '90 seconds' or '1 day 2 hours'"
        )),
    }
}

pub fn shift(time: Timestamp, by: i64) -> Outcome<Timestamp> {
    let moved = |at: i64| at.checked_add(by).map_or_else(|| raise("22008", "timestamp out of range"), Ok);
    Ok(match time {
        Timestamp::Fixed(at) if INFINITIES.contains(&at) => time,
        Timestamp::Fixed(at) => Timestamp::Fixed(moved(at)?),
        Timestamp::Clock(at) => Timestamp::Clock(moved(at)?),
    })
}

pub fn difference(left: Timestamp, right: Timestamp) -> Outcome<i64> {
    match (left, right) {
        (Timestamp::Fixed(left), Timestamp::Fixed(right))
        | (Timestamp::Clock(left), Timestamp::Clock(right)) => match left.checked_sub(right) {
            Some(length) if !INFINITIES.contains(&left) && !INFINITIES.contains(&right) => Ok(length),
            _ => unsupported("an infinite time cannot be subtracted"),
        },
        _ => unsupported("the time between `now()` and a fixed date depends on today's date"),
    }
}

/// A reading of the clock stays as it is, since its last digits only order the readings.
pub fn round(time: Timestamp, second_digits: u32) -> Timestamp {
    match time {
        Timestamp::Fixed(at) if !INFINITIES.contains(&at) => {
            let unit = 10i64.pow(6 - second_digits.min(6));
            Timestamp::Fixed(at.saturating_add(unit / 2).div_euclid(unit) * unit)
        }
        _ => time,
    }
}
