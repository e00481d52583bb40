//! The values that Python code and SQL share.

pub mod fresh;

use std::sync::Arc;

/// `Eq` and `Ord` go by structure, for storing states. Python and SQL each have their own comparisons.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    /// Python's `None` and SQL's null.
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Decimal(Decimal),
    /// Also a `uuid`, an enum label, a [`fresh`] id, and a value of a type that is only stored.
    Text(Arc<str>),
    Time(Timestamp),
    /// In microseconds.
    Interval(i64),
    List(Arc<Vec<Value>>),
    Tuple(Arc<Vec<Value>>),
    /// In the order of iteration, which is sorted.
    Set(Arc<Vec<Value>>),
    /// In the order of insertion.
    Dict(Arc<Vec<(Value, Value)>>),
    Row(Arc<Row>),
    /// What `start` gives, for `after=`.
    Start(u32),
}

/// `digits / 10^scale`. As in PostgreSQL and Python, 1.50 keeps its scale of 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Decimal {
    pub digits: i128,
    pub scale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Timestamp {
    /// A literal, in microseconds since 1970 in UTC.
    Fixed(i64),
    /// A reading of the clock, in microseconds from the present. Durations are whole milliseconds, so the
    /// remainder is free to hold the *tick*, which only orders the readings.
    Clock(i64),
}

impl Timestamp {
    pub const TICKS: i64 = 1000;
    /// The present lies somewhere from 2026 to 2100.
    const PRESENT: std::ops::Range<i64> = 1_767_225_600_000_000..4_102_444_800_000_000;

    /// `None` if the answer depends on today's date.
    pub fn compare(self, other: Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Fixed(left), Self::Fixed(right)) | (Self::Clock(left), Self::Clock(right)) => {
                Some(left.cmp(&right))
            }
            (Self::Fixed(at), Self::Clock(_)) => {
                (!Self::PRESENT.contains(&at)).then(|| at.cmp(&Self::PRESENT.start))
            }
            (Self::Clock(_), Self::Fixed(_)) => other.compare(self).map(std::cmp::Ordering::reverse),
        }
    }
}

/// A row of a result, or of `.calls`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Row {
    pub columns: Arc<[Arc<str>]>,
    pub values: Vec<Value>,
}

/// A part of a state. *Symbols* are the values that get new numbers to make equal situations one state:
/// readings of the clock, and texts that hold a fresh id. New numbers keep the order of the old ones.
pub trait HoldsSymbols {
    /// Visits every symbol, at any depth.
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value));
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(Arc::new(items))
    }

    pub fn has_symbols(&self) -> bool {
        match self {
            Self::Time(time) => matches!(time, Timestamp::Clock(_)),
            Self::Text(text) => fresh::is_in(text),
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.iter().any(Self::has_symbols),
            Self::Dict(entries) => {
                entries.iter().any(|(key, value)| key.has_symbols() || value.has_symbols())
            }
            Self::Row(row) => row.values.iter().any(Self::has_symbols),
            _ => false,
        }
    }
}

impl HoldsSymbols for Value {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        if !self.has_symbols() {
            return;
        }
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => {
                Arc::make_mut(items).visit_symbols(visit)
            }
            Self::Dict(entries) => Arc::make_mut(entries).visit_symbols(visit),
            Self::Row(row) => Arc::make_mut(row).values.visit_symbols(visit),
            _ => visit(self),
        }
    }
}

impl<T: HoldsSymbols> HoldsSymbols for Vec<T> {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.iter_mut().for_each(|item| item.visit_symbols(visit));
    }
}

impl<T: HoldsSymbols> HoldsSymbols for Option<T> {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.iter_mut().for_each(|item| item.visit_symbols(visit));
    }
}

impl<A: HoldsSymbols, B: HoldsSymbols> HoldsSymbols for (A, B) {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        self.0.visit_symbols(visit);
        self.1.visit_symbols(visit);
    }
}

impl HoldsSymbols for Timestamp {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        let mut value = Value::Time(*self);
        value.visit_symbols(visit);
        if let Value::Time(time) = value {
            *self = time;
        }
    }
}
