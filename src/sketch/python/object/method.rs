//! Attributes, and the methods of lists, tuples, sets and dicts that never pause.

use std::sync::Arc;

use super::heap::fits;
use super::{
    Arguments, Class, Datum, Heap, Kind, Object, Outcome, Stop, View, mistake, type_error, unsupported,
};
use crate::sketch::value::Value;

const TEXT: &[&str] = &[
    "join",
    "format",
    "lower",
    "upper",
    "strip",
    "lstrip",
    "rstrip",
    "split",
    "rsplit",
    "partition",
    "rpartition",
    "startswith",
    "endswith",
    "removeprefix",
    "removesuffix",
    "replace",
    "find",
    "rfind",
    "index",
    "count",
    "zfill",
    "isdigit",
    "isalpha",
    "isalnum",
];
const LIST: &[&str] =
    &["append", "extend", "insert", "pop", "remove", "clear", "copy", "index", "count", "reverse", "sort"];
const SET: &[&str] = &[
    "add",
    "remove",
    "discard",
    "pop",
    "clear",
    "copy",
    "update",
    "union",
    "intersection",
    "difference",
    "symmetric_difference",
    "issubset",
    "issuperset",
    "isdisjoint",
];
const DICT: &[&str] =
    &["get", "keys", "values", "items", "pop", "popitem", "setdefault", "update", "clear", "copy"];
const ROW: &[&str] = &["index", "count", "_asdict"];
/// What CPython's strings, numbers, sets, dicts and ranges have besides, so that it is no `AttributeError`.
const LACKING: &str = "capitalize casefold center encode expandtabs format_map isascii isdecimal isidentifier islower \
    isnumeric isprintable isspace istitle isupper ljust maketrans rindex rjust splitlines swapcase title translate \
    as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag numerator real to_bytes \
    difference_update intersection_update symmetric_difference_update fromkeys add_note with_traceback";

pub const CHANGING_METHODS: &[&str] = &[
    "append",
    "extend",
    "insert",
    "pop",
    "popitem",
    "remove",
    "clear",
    "reverse",
    "sort",
    "add",
    "discard",
    "update",
    "setdefault",
];

pub fn methods() -> impl Iterator<Item = &'static str> {
    [TEXT, LIST, SET, DICT, ROW].into_iter().flatten().copied()
}

impl Heap<'_> {
    pub fn has_method(&self, receiver: &Datum, name: &str) -> Outcome<()> {
        let (kind, type_name) = (self.kind(receiver), self.type_name(receiver));
        let known = match kind {
            Kind::Text => TEXT,
            Kind::List => LIST,
            Kind::Set => SET,
            Kind::Dict => DICT,
            Kind::Tuple => &ROW[..2],
            Kind::Row => ROW,
            _ => &[],
        };
        if kind == Kind::Row && self.columns(receiver).iter().any(|column| **column == *name) {
            return unsupported(format!("`{name}` is a column of this row, and cannot be called"));
        }
        if known.contains(&name) {
            return Ok(());
        }
        let cpython_may_have_it = match kind {
            Kind::None | Kind::Row | Kind::List | Kind::Tuple => false,
            Kind::Bool | Kind::Int | Kind::Text | Kind::Set | Kind::Dict | Kind::Exception(_) => {
                LACKING.split(' ').any(|other| other == name)
            }
            _ => true,
        };
        if cpython_may_have_it {
            return unsupported(format!("`.{name}` is not supported on a value of type `{type_name}`"));
        }
        mistake(Class::AttributeError, format!("'{type_name}' object has no attribute '{name}'"))
    }

    pub fn attribute(&mut self, owner: &Datum, name: &Arc<str>) -> Outcome {
        if let Some(value) = self.column(owner, name)? {
            return Ok(value);
        }
        if let (Some(Object::Exception { arguments, .. }), "args") = (self.get(owner), &**name) {
            return self.tuple(arguments.clone());
        }
        // `row.count` is far more likely a column that the query lacks than the method of a tuple.
        if self.kind(owner) == Kind::Row {
            return mistake(Class::AttributeError, format!("'Row' object has no attribute '{name}'"));
        }
        self.has_method(owner, name)?;
        self.make(Object::Method(owner.clone(), name.clone()))
    }

    /// The receiver has the method, and the prelude does not define it.
    pub fn method(&mut self, receiver: &Datum, name: &str, arguments: &Arguments) -> Outcome {
        if let Some(text) = receiver.as_text() {
            return self.text_method(text, name, arguments);
        }
        let kind = self.kind(receiver);
        let result = match (kind, name, &arguments.positional[..]) {
            _ if !arguments.keywords.is_empty() => None,
            (_, "append" | "add", [item]) => Some(self.add(receiver, item.clone()).map(|()| Datum::NONE)?),
            (_, "copy", []) => Some(self.make(self.get(receiver).expect("it has the method").clone())?),
            (_, "clear", []) => {
                *self.get_mut(receiver)? = match kind {
                    Kind::List => Object::List(Vec::new()),
                    Kind::Set => Object::Set(Vec::new()),
                    _ => Object::Dict(Vec::new()),
                };
                Some(Datum::NONE)
            }
            (Kind::Set, _, given) => self.set_method(receiver, name, given)?,
            (Kind::Dict, _, given) => self.dict_method(receiver, name, given)?,
            (_, _, given) => self.sequence_method(receiver, name, given)?,
        };
        result.map_or_else(
            || type_error(format!("{}.{name}() cannot take these arguments", self.type_name(receiver))),
            Ok,
        )
    }

    fn sequence_method(
        &mut self,
        sequence: &Datum,
        name: &str,
        arguments: &[Datum],
    ) -> Outcome<Option<Datum>> {
        let size = self.size(sequence).unwrap_or(0) as i64;
        self.charge(size as usize / 8)?;
        let from_start = |index: i64| if index < 0 { index + size } else { index };
        match (name, arguments) {
            ("insert", [index, item]) => {
                let place = from_start(self.index(index)?).clamp(0, size);
                fits(size as usize + 1)?;
                self.list_mut(sequence)?.insert(place as usize, item.clone());
            }
            ("pop", [] | [_]) => {
                let place = from_start(arguments.first().map_or(Ok(-1), |index| self.index(index))?);
                if !(0..size).contains(&place) {
                    return mistake(
                        Class::IndexError,
                        if size == 0 { "pop from empty list" } else { "pop index out of range" },
                    );
                }
                return Ok(Some(self.list_mut(sequence)?.remove(place as usize)));
            }
            ("remove" | "index", [item]) => {
                let Some(place) = self.position(sequence, item, 0)? else {
                    return mistake(
                        Class::ValueError,
                        format!("{0}.{name}(x): x not in {0}", self.type_name(sequence)),
                    );
                };
                if name == "index" {
                    return Ok(Some(place.into()));
                }
                self.list_mut(sequence)?.remove(place);
            }
            ("index", [_, _] | [_, _, _]) => {
                return unsupported("`.index` takes one argument in a sketch; search a slice");
            }
            ("count", [item]) => {
                let items = self.items(sequence)?;
                let count = items
                    .iter()
                    .try_fold(0, |count, other| Ok(count + i64::from(self.equals(other, item, 0)?)))?;
                return Ok(Some(count.into()));
            }
            ("reverse", []) => self.list_mut(sequence)?.reverse(),
            ("_asdict", []) => {
                let dict = self.make(Object::Dict(Vec::new()))?;
                for column in self.columns(sequence).to_vec() {
                    let value = self.column(sequence, &column)?.unwrap_or_default();
                    self.insert(&dict, Value::Text(column), value)?;
                }
                return Ok(Some(dict));
            }
            _ => return Ok(None),
        }
        Ok(Some(Datum::NONE))
    }

    fn set_method(&mut self, set: &Datum, name: &str, arguments: &[Datum]) -> Outcome<Option<Datum>> {
        match (name, arguments) {
            ("remove" | "discard", [item]) => match self.find_member(set, item)? {
                Some(place) => drop(self.set_mut(set)?.remove(place)),
                None if name == "remove" => return Err(Stop::Mistake(Class::KeyError, item.clone())),
                None => {}
            },
            ("pop", []) if self.members(set).is_empty() => {
                return mistake(Class::KeyError, "pop from an empty set");
            }
            ("pop", []) => return Ok(Some(Datum::Fixed(self.set_mut(set)?.remove(0)))),
            _ => return Ok(None),
        }
        Ok(Some(Datum::NONE))
    }

    fn dict_method(&mut self, dict: &Datum, name: &str, arguments: &[Datum]) -> Outcome<Option<Datum>> {
        Ok(Some(match (name, arguments) {
            ("keys", []) => self.make(Object::View(View::Keys, dict.clone()))?,
            ("values", []) => self.make(Object::View(View::Values, dict.clone()))?,
            ("items", []) => self.make(Object::View(View::Items, dict.clone()))?,
            ("popitem", []) => match self.dict_mut(dict)?.pop() {
                Some((key, value)) => self.tuple(vec![Datum::Fixed(key), value])?,
                None => return mistake(Class::KeyError, "popitem(): dictionary is empty"),
            },
            ("get" | "pop" | "setdefault", [key] | [key, _]) => {
                // CPython does not look at the key when it pops from an empty dict.
                let found = if name == "pop" && self.entries(dict).is_empty() {
                    None
                } else {
                    self.find(dict, &self.key(key)?)?
                };
                let default = arguments.get(1).cloned().unwrap_or(Datum::NONE);
                match (name, found) {
                    ("pop", Some(place)) => self.dict_mut(dict)?.remove(place).1,
                    (_, Some(place)) => self.entries(dict)[place].1.clone(),
                    ("pop", None) if arguments.len() == 1 => {
                        return Err(Stop::Mistake(Class::KeyError, key.clone()));
                    }
                    ("setdefault", None) => {
                        self.insert(dict, self.key(key)?, default.clone()).map(|()| default)?
                    }
                    (_, None) => default,
                }
            }
            _ => return Ok(None),
        }))
    }
}
