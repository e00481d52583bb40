//! Indexes, slices and columns.

use std::sync::Arc;

use super::arithmetic::integer;
use super::heap::fits;
use super::{Class, Datum, Heap, Kind, Object, Outcome, Range, Stop, mistake, type_error, unsupported};
use crate::sketch::value::Value;

impl Range {
    fn indexes(self) -> impl Iterator<Item = usize> {
        (0..self.size() as i64).map(move |turn| (self.start + turn * self.step) as usize)
    }
}

impl Heap<'_> {
    pub fn columns<'d>(&'d self, row: &'d Datum) -> &'d [Arc<str>] {
        match (row, self.get(row)) {
            (Datum::Fixed(Value::Row(row)), _) => &row.columns,
            (_, Some(Object::Tuple(_, Some(columns)))) => columns,
            _ => &[],
        }
    }

    pub fn column(&mut self, row: &Datum, name: &str) -> Outcome<Option<Datum>> {
        let columns = self.columns(row);
        let Some(index) = columns.iter().position(|column| **column == *name) else { return Ok(None) };
        if columns[index + 1..].iter().any(|column| **column == *name) {
            return unsupported(format!(
                "the row has two columns named `{name}`; give one of them another name"
            ));
        }
        self.nth(row, index).map(Some)
    }

    /// Where an index points in a sequence.
    fn place(&self, sequence: &Datum, index: &Datum, purpose: &str) -> Outcome<usize> {
        let name = if sequence.as_text().is_some() { "string" } else { self.type_name(sequence) };
        let Some(index) = index.as_int() else {
            return type_error(format!(
                "{name} indices must be integers or slices, not {}",
                self.type_name(index)
            ));
        };
        let size = self.size(sequence).unwrap_or(0) as i128;
        let place = i128::from(index) + if index < 0 { size } else { 0 };
        if (0..size).contains(&place) {
            Ok(place as usize)
        } else {
            mistake(Class::IndexError, format!("{name} {purpose}index out of range"))
        }
    }

    pub fn item(&mut self, whole: &Datum, index: &Datum) -> Outcome {
        let missing = || Stop::Mistake(Class::KeyError, index.clone());
        if let Some(text) = whole.as_text() {
            self.charge(text.len() / 8)?;
            return self.text(&text.chars().skip(self.place(whole, index, "")?).take(1).collect::<String>());
        }
        match (self.kind(whole), index.as_text()) {
            (Kind::Dict, _) => {
                Ok(self.entries(whole)[self.find(whole, &self.key(index)?)?.ok_or_else(missing)?].1.clone())
            }
            (Kind::Row, Some(name)) => self.column(whole, name)?.ok_or_else(missing),
            (Kind::List | Kind::Tuple | Kind::Row | Kind::Range, _) => {
                self.nth(whole, self.place(whole, index, "")?)
            }
            _ => self.not_subscriptable(whole),
        }
    }

    fn not_subscriptable(&self, whole: &Datum) -> Outcome {
        match self.kind(whole) {
            Kind::Dict => type_error("unhashable type: 'slice'"),
            Kind::Function => unsupported("a function or type cannot be indexed outside an annotation"),
            _ => type_error(format!("'{}' object is not subscriptable", self.type_name(whole))),
        }
    }

    /// Sets an item, or without a value deletes it.
    pub fn change_item(&mut self, whole: &Datum, index: &Datum, value: Option<Datum>) -> Outcome<()> {
        match (self.kind(whole), value) {
            (Kind::Dict, Some(value)) => self.insert(whole, self.key(index)?, value)?,
            (Kind::Dict, None) => {
                let place = self
                    .find(whole, &self.key(index)?)?
                    .ok_or_else(|| Stop::Mistake(Class::KeyError, index.clone()))?;
                self.dict_mut(whole)?.remove(place);
            }
            (Kind::List, value) => {
                let place = self.place(whole, index, "assignment ")?;
                self.list_mut(whole)?.splice(place..=place, value);
            }
            _ => return self.unchangeable(whole),
        }
        Ok(())
    }

    fn unchangeable(&self, whole: &Datum) -> Outcome<()> {
        type_error(format!("'{}' object does not support item assignment", self.type_name(whole)))
    }

    /// The indexes that a slice picks.
    fn picked(&self, sequence: &Datum, parts: &[Datum; 3]) -> Outcome<Range> {
        let part = |index: usize| match parts[index].as_int() {
            None if !parts[index].is_none() => {
                type_error("slice indices must be integers or None or have an __index__ method")
            }
            number => Ok(number),
        };
        let (size, step) =
            (self.size(sequence).unwrap_or(0).min(i64::MAX as usize) as i64, part(2)?.unwrap_or(1));
        if step == 0 {
            return mistake(Class::ValueError, "slice step cannot be zero");
        }
        let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
        let clamp = |index: i64| (if index < 0 { index + size } else { index }).clamp(low, high);
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        Ok(Range { start: part(0)?.map_or(first, clamp), stop: part(1)?.map_or(last, clamp), step })
    }

    pub fn slice(&mut self, whole: &Datum, parts: &[Datum; 3]) -> Outcome {
        if !matches!(self.kind(whole), Kind::Text | Kind::List | Kind::Tuple | Kind::Row | Kind::Range) {
            return self.not_subscriptable(whole);
        }
        let picked = self.picked(whole, parts)?;
        if let Some(text) = whole.as_text() {
            self.charge(text.len() / 8)?;
            let letters: Vec<char> = text.chars().collect();
            return self.text(&picked.indexes().map(|index| letters[index]).collect::<String>());
        }
        if let Some(&Object::Range(range)) = self.get(whole) {
            let scaled = |index: i64, from: i64| {
                self.index(&integer(index.checked_mul(range.step).and_then(|far| far.checked_add(from)))?)
            };
            let (start, stop) = (scaled(picked.start, range.start)?, scaled(picked.stop, range.start)?);
            return self.make(Object::Range(Range { start, stop, step: scaled(picked.step, 0)? }));
        }
        let items = picked.indexes().map(|index| self.nth(whole, index)).collect::<Outcome<_>>()?;
        self.like(whole, items)
    }

    /// Replaces a slice, or without a value deletes it.
    pub fn change_slice(&mut self, whole: &Datum, parts: &[Datum; 3], value: Option<Datum>) -> Outcome<()> {
        if self.kind(whole) != Kind::List {
            return self.unchangeable(whole);
        }
        let picked = self.picked(whole, parts)?;
        let new = value.map(|value| self.items(&value)).transpose()?;
        self.charge(self.size(whole).unwrap_or(0))?;
        let items = self.list_mut(whole)?;
        match new {
            new if picked.step == 1 => drop(items.splice(
                picked.start as usize..picked.stop.max(picked.start) as usize,
                new.unwrap_or_default(),
            )),
            Some(new) if new.len() != picked.size() => {
                let (given, size) = (new.len(), picked.size());
                return mistake(
                    Class::ValueError,
                    format!("attempt to assign sequence of size {given} to extended slice of size {size}"),
                );
            }
            Some(new) => picked.indexes().zip(new).for_each(|(index, item)| items[index] = item),
            None => {
                picked.indexes().for_each(|index| items[index] = Datum::Unbound);
                items.retain(|item| *item != Datum::Unbound);
            }
        }
        fits(items.len())
    }
}
