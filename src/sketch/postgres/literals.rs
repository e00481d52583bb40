//! A trace's values, as PostgreSQL reads and prints them.

use itertools::Itertools;

use super::words::rewritten;
use crate::sketch::db::Plan;
use crate::sketch::spelling::Speller;
use crate::sketch::value::{Timestamp, Value, fresh};

/// A value as text. `None` is null.
pub type Cell = Option<String>;

/// No SQL text holds it.
const GAP: char = '\0';

/// Ids sort by creation, and differ at both ends.
pub fn uuid(number: u32) -> String {
    format!("ffff{0:04x}-0000-4000-8000-{0:012x}", number + 1)
}

fn with_uuids(text: &str) -> String {
    let runs = text.chars().dedup_with_count().map(|(length, letter)| match fresh::number(letter) {
        Some(number) => uuid(number).chars().cycle().take(length).collect(),
        None => letter.to_string().repeat(length),
    });
    runs.collect()
}

pub fn time(speller: Speller, time: Timestamp) -> String {
    let instant = speller.instant(time);
    jiff::Timestamp::from_microsecond(instant).map_or_else(
        |_| if instant < 0 { "-infinity" } else { "infinity" }.into(),
        |at| at.strftime("%F %T%.f+00").to_string(),
    )
}

pub fn cell(speller: Speller, value: &Value) -> Cell {
    Some(match value {
        Value::None => return None,
        Value::Bool(truth) => if *truth { "t" } else { "f" }.into(),
        Value::Text(text) => with_uuids(text),
        Value::Time(at) => time(speller, *at),
        Value::Interval(microseconds) => format!("{microseconds} microseconds"),
        Value::List(items) | Value::Tuple(items) => {
            let quoted = |text: String| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
            format!(
                "{{{}}}",
                items.iter().map(|item| cell(speller, item).map_or("NULL".into(), quoted)).join(",")
            )
        }
        number => speller.sql(number),
    })
}

/// On one line, whatever `standard_conforming_strings` is.
pub fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\'' => "''".to_owned(),
        '\\' => "\\\\".to_owned(),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    let mark = if text.contains(|letter: char| letter == '\\' || letter.is_control()) { "E" } else { "" };
    format!("{mark}'{}'", text.chars().map(escaped).join(""))
}

/// A table's name, which has a dot if it has a schema.
pub fn quoted_name(name: &str) -> String {
    name.splitn(2, '.').map(|part| format!("\"{}\"", part.replace('"', "\"\""))).join(".")
}

/// With the type that psycopg would send. A small integer is a `smallint` there, which only an overflow can tell.
fn literal(speller: Speller, value: &Value, is_exact: bool) -> String {
    let Some(text) = cell(speller, value) else { return "null".into() };
    let is_typed = |item: &Value| !matches!(item, Value::None | Value::Text(_));
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number) if is_exact && i16::try_from(*number).is_ok() => format!("('{text}'::smallint)"),
        Value::Decimal(number) if number.scale == 0 || text.contains('E') => format!("('{text}'::numeric)"),
        Value::Int(_) | Value::Decimal(_) if text.starts_with('-') => format!("({text})"),
        Value::Int(_) | Value::Decimal(_) => text,
        Value::Time(_) => format!("'{text}'::timestamptz"),
        Value::Interval(_) => format!("'{text}'::interval"),
        Value::List(items) | Value::Tuple(items) if items.iter().any(is_typed) => {
            format!("array[{}]", items.iter().map(|item| literal(speller, item, is_exact)).join(", "))
        }
        _ => quoted(&text),
    }
}

/// The text to send.
pub fn statement(speller: Speller, plan: &Plan, arguments: &[Value], overflows: bool) -> String {
    let gapped = plan.filled(&|index| format!("{GAP}{index}{GAP}"));
    let mut text = String::new();
    for (at, part) in gapped.split(GAP).enumerate() {
        match part.parse().ok().and_then(|index: usize| arguments.get(index)).filter(|_| at % 2 == 1) {
            Some(argument) => {
                // After `order by`, a bare number would name a column.
                let is_exact = overflows || text.trim_end().to_lowercase().ends_with(" by");
                text += if text.ends_with([' ', '(', '[']) { "" } else { " " };
                text += &literal(speller, argument, is_exact);
            }
            None => text += part,
        }
    }
    rewritten(&text)
}
