//! Sizes, items and iterators of collections.

use super::heap::fits;
use super::order::fields;
use super::{
    Class, Cursor, Datum, Heap, Kind, Object, Outcome, Range, View, mistake, type_error, unsupported,
};
use crate::sketch::value::Value;

impl Range {
    pub fn size(self) -> usize {
        let (span, step) = (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        ((span + step - step.signum()) / step).max(0) as usize
    }
}

impl Heap<'_> {
    /// Python's `len`.
    pub fn size(&self, datum: &Datum) -> Option<usize> {
        match datum {
            Datum::Fixed(Value::Text(text)) => Some(text.chars().count()),
            Datum::Fixed(value) => fields(value).map(<[_]>::len),
            _ => match self.get(datum)? {
                Object::List(items) | Object::Tuple(items, _) => Some(items.len()),
                Object::Set(members) => Some(members.len()),
                Object::Dict(entries) => Some(entries.len()),
                Object::View(_, dict) => self.size(dict),
                Object::Range(range) => Some(range.size()),
                _ => None,
            },
        }
    }

    /// The item that iterating would give at an index below the size. Not for a string.
    pub fn nth(&mut self, collection: &Datum, index: usize) -> Outcome {
        Ok(match (collection, self.get(collection)) {
            (Datum::Fixed(value), _) => Datum::Fixed(fields(value).expect("it has a size")[index].clone()),
            (_, Some(Object::List(items) | Object::Tuple(items, _))) => items[index].clone(),
            (_, Some(Object::Set(members))) => Datum::Fixed(members[index].clone()),
            (_, Some(Object::Dict(entries))) => Datum::Fixed(entries[index].0.clone()),
            (_, Some(Object::Range(range))) => {
                range.start.wrapping_add(range.step.wrapping_mul(index as i64)).into()
            }
            (_, Some(Object::View(view, dict))) => {
                let (key, value) = self.entries(dict)[index].clone();
                match view {
                    View::Keys => Datum::Fixed(key),
                    View::Values => value,
                    View::Items => self.tuple(vec![Datum::Fixed(key), value])?,
                }
            }
            _ => unreachable!("it has a size"),
        })
    }

    fn size_to_iterate(&self, datum: &Datum) -> Outcome<usize> {
        match self.size(datum) {
            Some(size) => Ok(size),
            None if self.kind(datum) == Kind::Iterator => {
                unsupported("a generator cannot be used here; make it a `list` first")
            }
            None => type_error(format!("'{}' object is not iterable", self.type_name(datum))),
        }
    }

    /// All that a collection holds now.
    pub fn items(&mut self, collection: &Datum) -> Outcome<Vec<Datum>> {
        let size = self.size_to_iterate(collection)?;
        fits(size)?;
        self.charge(size)?;
        match collection.as_text() {
            Some(text) => {
                Ok(text.chars().map(|letter| Datum::from(&*letter.encode_utf8(&mut [0; 4]))).collect())
            }
            None => (0..size).map(|index| self.nth(collection, index)).collect(),
        }
    }

    /// Python's `iter` or `reversed`.
    pub fn iterate(&mut self, iterable: &Datum, is_reversed: bool) -> Outcome {
        let kind = self.kind(iterable);
        if is_reversed && (kind == Kind::Set || self.size(iterable).is_none()) {
            return type_error(format!("'{}' object is not reversible", self.type_name(iterable)));
        }
        if kind == Kind::Iterator {
            return Ok(iterable.clone());
        }
        let size = self.size_to_iterate(iterable)?;
        let over = if kind == Kind::Text {
            self.items(iterable).and_then(|letters| self.list(letters))?
        } else {
            iterable.clone()
        };
        let guard = matches!(kind, Kind::Set | Kind::Dict | Kind::View(_)).then_some((size, None));
        let next = if is_reversed { (size as i64).wrapping_sub(1) } else { 0 };
        self.make(Object::Cursor(Cursor { over, next, is_reversed, guard }))
    }

    fn key_at(&self, collection: &Datum, index: i64) -> Option<Value> {
        let index = usize::try_from(index).ok()?;
        match self.get(collection)? {
            Object::Set(members) => members.get(index).cloned(),
            Object::View(_, dict) => self.key_at(dict, index as i64),
            _ => self.entries(collection).get(index).map(|(key, _)| key.clone()),
        }
    }

    /// The next item of a [`Cursor`].
    pub fn advance(&mut self, iterator: &Datum) -> Outcome<Option<Datum>> {
        let Some(Object::Cursor(cursor)) = self.get(iterator) else {
            unreachable!("the caller has seen a cursor")
        };
        let (mut cursor, size) = (cursor.clone(), self.size(&cursor.over).unwrap_or(0));
        let step = if cursor.is_reversed { -1 } else { 1 };
        if let Some((first_size, last)) = &mut cursor.guard {
            if *first_size != size {
                let what = if self.kind(&cursor.over) == Kind::Set { "Set" } else { "dictionary" };
                return mistake(Class::RuntimeError, format!("{what} changed size during iteration"));
            }
            if *last != self.key_at(&cursor.over, cursor.next - step) {
                return unsupported(
                    "the keys of a set or dict change while a loop goes through it; loop over a `list` of them",
                );
            }
            *last = self.key_at(&cursor.over, cursor.next);
        }
        let item = match usize::try_from(cursor.next) {
            Ok(index) if index < size => Some(self.nth(&cursor.over, index)?),
            _ => None,
        };
        let after =
            if item.is_some() { Cursor { next: cursor.next + step, ..cursor } } else { Cursor::default() };
        *self.get_mut(iterator)? = Object::Cursor(after);
        Ok(item)
    }

    /// The items for so many targets, of which one may have a star.
    pub fn unpack(&mut self, collection: &Datum, targets: usize, star: Option<usize>) -> Outcome<Vec<Datum>> {
        let Some(size) = self.size(collection) else {
            return type_error(format!("cannot unpack non-iterable {} object", self.type_name(collection)));
        };
        let least = targets - usize::from(star.is_some());
        if size < least {
            let at_least = if star.is_some() { "at least " } else { "" };
            return mistake(
                Class::ValueError,
                format!("not enough values to unpack (expected {at_least}{least}, got {size})"),
            );
        }
        if size > targets && star.is_none() {
            return mistake(Class::ValueError, format!("too many values to unpack (expected {targets})"));
        }
        let mut items = self.items(collection)?;
        if let Some(star) = star {
            let rest = items.drain(star..star + size - least).collect();
            items.insert(star, self.list(rest)?);
        }
        Ok(items)
    }
}
