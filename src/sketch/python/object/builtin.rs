//! The built-in functions that never pause. The others are in the prelude.

use ruff_python_ast::{Operator, UnaryOp};

use super::arithmetic::integer;
use super::text::is_space;
use super::{
    Arguments, Class, Datum, Heap, Kind, Object, Outcome, Range, decimal, mistake, type_error, unsupported,
};
use crate::sketch::value::{Decimal, Value, fresh};

pub const BUILTINS: &[&str] = &[
    "len",
    "abs",
    "range",
    "str",
    "repr",
    "int",
    "bool",
    "iter",
    "reversed",
    "isinstance",
    "divmod",
    "round",
];
/// Those that only the prelude sees.
pub const PRELUDE_BUILTINS: &[&str] = &["_index", "_iterator", "_hashable", "_sort", "_join"];

impl Heap<'_> {
    pub fn builtin(&mut self, name: &str, arguments: &Arguments) -> Outcome {
        if !arguments.keywords.is_empty() {
            return unsupported(format!("`{name}` takes no keyword arguments in a sketch"));
        }
        match (name, &arguments.positional[..]) {
            ("len", [value]) => match self.size(value) {
                Some(size) => self
                    .charge(value.as_text().map_or(0, |text| text.len() / 64))
                    .and_then(|()| integer(size.try_into().ok())),
                None => type_error(format!("object of type '{}' has no len()", self.type_name(value))),
            },
            ("abs", [value]) => {
                let is_negative = matches!(value, Datum::Fixed(value) if decimal::of(value).is_some_and(|number| number.digits < 0));
                self.unary(if is_negative { UnaryOp::USub } else { UnaryOp::UAdd }, value)
            }
            ("range", [stop]) => self.range(&0_i64.into(), stop, &1_i64.into()),
            ("range", [start, stop]) => self.range(start, stop, &1_i64.into()),
            ("range", [start, stop, step]) => self.range(start, stop, step),
            ("str", []) => Ok("".into()),
            ("str", [value]) => self.text(&self.str(value, None)?),
            ("repr", [value]) => self.text(&self.repr(value, None)?),
            ("int", []) => Ok(0_i64.into()),
            ("int", [value]) => self.int(value),
            ("bool", []) => Ok(false.into()),
            ("bool", [value]) => Ok(self.truth(value).into()),
            ("iter", [value]) => self.iterate(value, false),
            ("reversed", [value]) => self.iterate(value, true),
            ("isinstance", [value, class]) => self.is_instance(value, class).map(Datum::from),
            ("divmod", [left, right]) if left.as_text().is_none() => {
                let both = vec![
                    self.binary(Operator::FloorDiv, left, right)?,
                    self.binary(Operator::Mod, left, right)?,
                ];
                self.tuple(both)
            }
            ("round", [value]) => self.round(value, &Datum::NONE),
            ("round", [value, places]) => self.round(value, places),
            ("int" | "iter", [_, _]) => unsupported(format!("`{name}` takes one argument in a sketch")),
            ("_index", [value]) => self.index(value).map(Datum::from),
            ("_iterator", [value]) if self.kind(value) == Kind::Iterator => Ok(value.clone()),
            ("_iterator", [value]) => {
                type_error(format!("'{}' object is not an iterator", self.type_name(value)))
            }
            ("_hashable", [value]) => self.key(value).map(Datum::Fixed),
            ("_sort", [list, keys, reverse]) => {
                self.sort(list, keys, self.truth(reverse)).map(|()| list.clone())
            }
            ("_join", [separator, parts]) => {
                self.items(parts).and_then(|parts| self.join(self.text_of(separator)?, &parts))
            }
            _ => type_error(format!("{name}() cannot take these arguments")),
        }
    }

    fn range(&mut self, start: &Datum, stop: &Datum, step: &Datum) -> Outcome {
        let range = Range { start: self.index(start)?, stop: self.index(stop)?, step: self.index(step)? };
        if range.step == 0 {
            return mistake(Class::ValueError, "range() arg 3 must not be zero");
        }
        self.make(Object::Range(range))
    }

    pub fn int(&self, value: &Datum) -> Outcome {
        if let Datum::Fixed(value) = value
            && let Some(number) = decimal::of(value)
        {
            return integer(decimal::truncated(number).try_into().ok());
        }
        let Some(text) = value.as_text() else {
            let name = self.type_name(value);
            return type_error(format!(
                "int() argument must be a string, a bytes-like object or a real number, not '{name}'"
            ));
        };
        self.charge(text.len() / 8)?;
        if fresh::is_in(text) || text.chars().any(|letter| letter.is_numeric() && !letter.is_ascii()) {
            return unsupported("`int` reads only the digits 0 to 9, and no fresh id");
        }
        let written = text
            .trim_matches(|letter: char| is_space(letter) && (!text.is_ascii() || letter.is_whitespace()));
        let digits = written.strip_prefix(['+', '-']).unwrap_or(written);
        if !digits
            .split('_')
            .all(|group| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return mistake(
                Class::ValueError,
                format!("invalid literal for int() with base 10: {}", self.repr(value, None)?),
            );
        }
        integer(written.replace('_', "").parse().ok())
    }

    fn round(&self, value: &Datum, places: &Datum) -> Outcome {
        let (Datum::Fixed(fixed), Kind::Bool | Kind::Int | Kind::Decimal) = (value, self.kind(value)) else {
            return type_error(format!("type {} doesn't define __round__ method", self.type_name(value)));
        };
        let number: Decimal = decimal::of(fixed).expect("it is a number");
        if places.is_none() {
            return integer(decimal::rounded(number, 0)?.digits.try_into().ok());
        }
        match (u32::try_from(self.index(places)?), value.as_int()) {
            (Err(_), _) => unsupported("`round` takes no negative number of places in a sketch"),
            (_, Some(whole)) => Ok(whole.into()),
            (Ok(places), None) => Ok(Datum::Fixed(Value::Decimal(decimal::rounded(number, places)?))),
        }
    }

    fn is_instance(&mut self, value: &Datum, classes: &Datum) -> Outcome<bool> {
        let classes =
            if self.kind(classes) == Kind::Tuple { self.items(classes)? } else { vec![classes.clone()] };
        let kind = self.kind(value);
        for class in &classes {
            let name = match class {
                Datum::Class(class) if matches!(kind, Kind::Exception(own) if own.is_a(*class, &self.image.classes)) =>
                {
                    return Ok(true);
                }
                Datum::Class(_) => continue,
                Datum::Builtin(name) => name,
                Datum::Function(code) if self.image.codes[*code as usize].is_prelude => {
                    &*self.image.codes[*code as usize].name
                }
                _ => "",
            };
            if !["int", "bool", "str", "list", "tuple", "set", "dict", "range"].contains(&name) {
                return unsupported(
                    "`isinstance` takes an exception class, `int`, `bool`, `str`, `list`, `tuple`, `set`, `dict` or `range`, or a tuple of them",
                );
            }
            if name == self.type_name(value)
                || matches!((name, kind), ("int", Kind::Bool) | ("tuple", Kind::Row))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
