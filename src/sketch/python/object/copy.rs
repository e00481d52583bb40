//! How values enter and leave a machine.

use super::heap::{Heap, shallow};
use super::{Datum, Kind, Object, Outcome, limit, unsupported};
use crate::sketch::python::limits;
use crate::sketch::value::{Row, Value};
use std::sync::Arc;

/// Says what to give for a datum that is no [`Value`].
type Otherwise<'a> = &'a dyn Fn(&Datum) -> Outcome<Value>;

impl Heap<'_> {
    /// Charges for a look at the whole value, and checks its size.
    pub fn weigh(&self, value: &Value, depth: usize, weight: &mut usize) -> Outcome<()> {
        self.count(if let Value::Text(text) = value { 1 + text.len() / 64 } else { 1 }, depth, weight)?;
        match value {
            Value::Tuple(items) => items.iter().try_for_each(|item| self.weigh(item, depth + 1, weight)),
            Value::Row(row) => row.values.iter().try_for_each(|item| self.weigh(item, depth + 1, weight)),
            _ => Ok(()),
        }
    }

    fn count(&self, more: usize, depth: usize, weight: &mut usize) -> Outcome<()> {
        shallow(depth)?;
        *weight += more;
        if *weight > limits::WEIGHT {
            return limit(format!("a value grew past {} items in all", limits::WEIGHT));
        }
        self.charge(more)
    }

    pub fn import(&mut self, value: &Value) -> Outcome {
        let mut each =
            |items: &[Value]| items.iter().map(|item| self.import(item)).collect::<Outcome<Vec<_>>>();
        let object = match value {
            Value::List(items) => Object::List(each(items)?),
            Value::Set(members) => Object::Set(members.to_vec()),
            Value::Dict(entries) => Object::Dict(
                entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), self.import(value)?)))
                    .collect::<Outcome<_>>()?,
            ),
            Value::Tuple(items) if !is_fixed(value) => Object::Tuple(each(items)?, None),
            Value::Row(row) if !is_fixed(value) => {
                Object::Tuple(each(&row.values)?, Some(row.columns.clone()))
            }
            _ => return Ok(Datum::Fixed(value.clone())),
        };
        self.make(object)
    }

    pub fn export(&self, datum: &Datum) -> Outcome<Value> {
        self.copy_out(datum, 0, &mut 0, &|other| {
            let help = match self.kind(other) {
                Kind::Range | Kind::View(_) | Kind::Iterator => "; make it a `list` first",
                _ => "",
            };
            unsupported(format!(
                "a value of type `{}` cannot be sent, stored or returned{help}",
                self.type_name(other)
            ))
        })
    }

    /// For people to read: what is no value is given as text.
    pub fn export_loosely(&self, datum: &Datum) -> Outcome<Value> {
        self.copy_out(datum, 0, &mut 0, &|other| {
            let text = self.repr(other, None).unwrap_or_else(|_| match other {
                Datum::Function(code) => self.image.codes[*code as usize].name.to_string(),
                _ => format!("<{}>", self.type_name(other)),
            });
            Ok(Value::text(&text))
        })
    }

    fn copy_out(
        &self,
        datum: &Datum,
        depth: usize,
        weight: &mut usize,
        otherwise: Otherwise,
    ) -> Outcome<Value> {
        if let Datum::Fixed(value) = datum {
            return self.weigh(value, depth, weight).map(|()| value.clone());
        }
        self.count(1, depth, weight)?;
        let mut each = |items: &[Datum]| {
            items
                .iter()
                .map(|item| self.copy_out(item, depth + 1, weight, otherwise))
                .collect::<Outcome<Vec<_>>>()
        };
        Ok(match self.get(datum) {
            Some(Object::List(items)) => Value::list(each(items)?),
            Some(Object::Tuple(items, None)) => Value::Tuple(Arc::new(each(items)?)),
            Some(Object::Tuple(items, Some(columns))) => {
                Value::Row(Arc::new(Row { columns: columns.clone(), values: each(items)? }))
            }
            Some(Object::Set(members)) => {
                members.iter().try_for_each(|member| self.weigh(member, depth + 1, weight))?;
                Value::Set(Arc::new(members.clone()))
            }
            Some(Object::Dict(entries)) => {
                let entry = |(key, value): &(Value, Datum)| {
                    self.weigh(key, depth + 1, weight)?;
                    Ok((key.clone(), self.copy_out(value, depth + 1, weight, otherwise)?))
                };
                Value::Dict(Arc::new(entries.iter().map(entry).collect::<Outcome<_>>()?))
            }
            _ => otherwise(datum)?,
        })
    }
}

fn is_fixed(value: &Value) -> bool {
    match value {
        Value::List(_) | Value::Set(_) | Value::Dict(_) => false,
        Value::Tuple(items) => items.iter().all(is_fixed),
        Value::Row(row) => row.values.iter().all(is_fixed),
        _ => true,
    }
}
