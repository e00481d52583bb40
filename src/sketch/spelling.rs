//! Values as a trace shows them.

use std::time::Duration;

use itertools::Itertools;

use super::compile::Sketch;
use super::python::{self, Exception, FunctionId};
use super::value::{Timestamp, Value, fresh};
use crate::finding::trace::Fields;

/// Every trace starts at noon on 1 January 2030, in microseconds since 1970.
const START: i64 = 1_893_499_200_000_000;
const DAY: i64 = 86_400_000_000;

/// Spells values at one moment of a trace.
#[derive(Clone, Copy, Default)]
pub struct Speller {
    /// How far the clock has moved, in milliseconds.
    pub elapsed: i64,
}

impl Speller {
    /// In microseconds since 1970.
    pub fn instant(self, time: Timestamp) -> i64 {
        match time {
            Timestamp::Fixed(at) => at,
            Timestamp::Clock(at) => {
                START.saturating_add(self.elapsed.saturating_mul(Timestamp::TICKS)).saturating_add(at)
            }
        }
    }

    /// A time on the first day has no date. A reading of the clock is a microsecond after the one before.
    pub fn time(self, time: Timestamp) -> String {
        let instant = self.instant(time);
        let format = if instant.div_euclid(DAY) == START / DAY { "%T%.f" } else { "%F %T%.f" };
        jiff::Timestamp::from_microsecond(instant).map_or_else(
            |_| if instant < 0 { "-infinity" } else { "infinity" }.into(),
            |at| at.strftime(format).to_string(),
        )
    }

    /// A time, or a text that may hold fresh ids, without quotes.
    pub fn symbol(self, value: &Value) -> String {
        match value {
            Value::Time(time) => self.time(*time),
            Value::Text(text) => fresh::spelt(text, |number| format!("id#{}", number + 1)),
            other => self.python(other),
        }
    }

    pub fn python(self, value: &Value) -> String {
        python::repr(value, &|symbol| self.symbol(symbol))
    }

    /// As a literal in a statement.
    pub fn sql(self, value: &Value) -> String {
        match value {
            Value::None => "null".into(),
            Value::Bool(truth) => truth.to_string(),
            Value::Decimal(_) => {
                self.python(value).trim_start_matches("Decimal('").trim_end_matches("')").into()
            }
            Value::Text(_) | Value::Time(_) => format!("'{}'", self.symbol(value).replace('\'', "''")),
            Value::Interval(microseconds) => format!("interval '{} microseconds'", microseconds),
            Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
                format!("array[{}]", items.iter().map(|item| self.sql(item)).join(", "))
            }
            other => self.python(other),
        }
    }

    pub fn fields<'a>(
        self,
        names: &[impl AsRef<str>],
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Fields {
        names.iter().zip(values).map(|(name, value)| (name.as_ref().to_owned(), self.python(value))).collect()
    }

    /// `id=1, status='held'`.
    pub fn named<'a>(self, names: &[impl AsRef<str>], values: impl IntoIterator<Item = &'a Value>) -> String {
        names
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{}={}", name.as_ref(), self.python(value)))
            .join(", ")
    }

    /// `buy(booking=0, seat=1)`.
    pub fn call(self, sketch: &Sketch, function: FunctionId, arguments: &[Value]) -> String {
        let function = sketch.function(function);
        format!("{}({})", function.name, self.named(&function.parameters, arguments))
    }

    /// As Python prints it.
    pub fn exception(self, sketch: &Sketch, exception: &Exception) -> String {
        let name = sketch.program.class_name(exception.class);
        match exception.arguments.as_slice() {
            [] => name.to_owned(),
            [message @ Value::Text(_)] => format!("{name}: {}", self.symbol(message)),
            several => format!("{name}({})", several.iter().map(|value| self.python(value)).join(", ")),
        }
    }
}

pub fn duration(milliseconds: i64) -> String {
    humantime::format_duration(Duration::from_millis(milliseconds.unsigned_abs())).to_string()
}
