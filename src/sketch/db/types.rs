//! SQL types, and which of them PostgreSQL converts into which.

use std::fmt;
use std::sync::Arc;

use super::error::{Outcome, unsupported};
use crate::sketch::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Type {
    /// Fits everywhere: a parameter before its value is known, or an expression that was already reported.
    Any,
    /// A string literal, a Python `str` or a null, which takes its type from its place.
    Unknown,
    Bool,
    // The numbers, from narrow to wide.
    SmallInt,
    Int,
    BigInt,
    Numeric,
    /// Also `varchar`.
    Text,
    Uuid,
    Timestamp,
    TimestampTz,
    Interval,
    Enum(Arc<Enum>),
    Array(Arc<Type>),
    /// `(a, b)`, which can only be compared.
    Record(Arc<[Type]>),
    /// What `hashtext` gives. It keeps the text, and can only name an advisory lock.
    Hash,
    /// Can be stored and read, but not computed with.
    Other(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Enum {
    pub name: Arc<str>,
    pub labels: Vec<Arc<str>>,
}

/// What stands in brackets after a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Modifier {
    Length(usize),
    Digits { precision: u32, scale: u32 },
    SecondDigits(u32),
}

/// Where a conversion is asked for. Each allows all that the ones before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

impl Type {
    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || *self == Self::Numeric
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampTz)
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Any | Self::Unknown)
    }

    pub fn is_comparable(&self) -> bool {
        match self {
            Self::Other(_) | Self::Hash => false,
            Self::Array(element) => element.is_comparable(),
            Self::Record(fields) => fields.iter().all(Self::is_comparable),
            _ => true,
        }
    }

    /// What is still unknown when nothing asks for a type is text.
    pub fn settled(&self) -> Self {
        if *self == Self::Unknown { Self::Text } else { self.clone() }
    }

    /// The type to which both convert by themselves.
    pub fn common(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => Some(Self::Any),
            (Self::Unknown, known) | (known, Self::Unknown) => Some(known.clone()),
            (Self::Array(left), Self::Array(right)) => left.common(right).map(Self::array),
            _ if self == other => Some(self.clone()),
            _ if self.is_number() && other.is_number() || self.is_time() && other.is_time() => {
                Some(self.max(other).clone())
            }
            _ => None,
        }
    }

    pub fn converts_to(&self, target: &Self, coercion: Coercion) -> bool {
        let needed = match (self, target) {
            _ if self == target || self.is_open() || *target == Self::Any => Coercion::Implicit,
            (Self::Array(from), Self::Array(to)) => return from.converts_to(to, coercion),
            _ if self.is_number() && target.is_number() || self.is_time() && target.is_time() => {
                if self < target { Coercion::Implicit } else { Coercion::Assignment }
            }
            (_, Self::Other(name)) if self.is_stored_as(name) => Coercion::Assignment,
            (Self::Other(_) | Self::Hash | Self::Array(_) | Self::Record(_) | Self::Interval, _) => {
                return false;
            }
            (_, Self::Text) => Coercion::Assignment,
            (Self::Text, _) | (Self::Int, Self::Bool) | (Self::Bool, Self::Int) => Coercion::Explicit,
            _ => return false,
        };
        coercion >= needed
    }

    /// Whether a column of the type `name`, which is only stored, takes values of this type.
    fn is_stored_as(&self, name: &str) -> bool {
        match name {
            "real" | "double precision" | "float" | "float4" | "float8" | "money" => self.is_number(),
            "character" | "citext" => *self == Self::Text,
            _ if name.starts_with("timestamp") => self.is_time(),
            _ => name.ends_with("[]") && matches!(self, Self::Array(_)),
        }
    }

    /// The type that psycopg gives a Python value.
    pub fn of_argument(value: &Value) -> Outcome<Self> {
        Ok(match value {
            Value::None | Value::Text(_) => Self::Unknown,
            Value::Bool(_) => Self::Bool,
            Value::Int(number) if i16::try_from(*number).is_ok() => Self::SmallInt,
            Value::Int(number) if i32::try_from(*number).is_ok() => Self::Int,
            Value::Int(_) => Self::BigInt,
            Value::Decimal(_) => Self::Numeric,
            Value::Time(_) => Self::TimestampTz,
            Value::Interval(_) => Self::Interval,
            Value::List(items) | Value::Tuple(items) => {
                let mut element = Self::Unknown;
                for item in items.iter() {
                    let is_mixed = |kind: &Self| {
                        *kind != Self::Unknown && items.iter().any(|item| matches!(item, Value::Text(_)))
                    };
                    match element.common(&Self::of_argument(item)?) {
                        Some(common) if !matches!(common, Self::Array(_)) && !is_mixed(&common) => {
                            element = common
                        }
                        _ => {
                            return unsupported(
                                "a list that is passed to SQL must hold plain values of one type",
                            );
                        }
                    }
                }
                Self::array(element)
            }
            Value::Set(_) => return unsupported("a set cannot be passed to SQL: pass `sorted(...)` of it"),
            Value::Dict(_) => return unsupported("a dict cannot be passed to SQL"),
            Value::Row(_) => return unsupported("a row cannot be passed to SQL: pass one of its columns"),
            Value::Start(_) => return unsupported("what `start` gives cannot be passed to SQL"),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Any | Self::Unknown => "unknown",
            Self::Bool => "boolean",
            Self::SmallInt => "smallint",
            Self::Int => "integer",
            Self::BigInt => "bigint",
            Self::Numeric => "numeric",
            Self::Text => "text",
            Self::Uuid => "uuid",
            Self::Timestamp => "timestamp without time zone",
            Self::TimestampTz => "timestamp with time zone",
            Self::Interval => "interval",
            Self::Enum(declared) => &declared.name,
            Self::Array(element) => return write!(out, "{element}[]"),
            Self::Record(_) => "record",
            Self::Hash => "hash",
            Self::Other(name) => name,
        })
    }
}
