//! `str` and `repr`.

use std::sync::Arc;

use super::heap::{shallow, text_fits};
use super::{Class, Datum, Heap, Object, Outcome, Range, View, decimal, unsupported};
use crate::sketch::python::code::Image;
use crate::sketch::value::{Value, fresh};

/// Gives the text of a time, or of a text with a fresh id in it. With it, all values can be shown.
pub type Spell<'a> = &'a dyn Fn(&Value) -> String;

/// Python's `repr`. `spell` gives the text of each time and of each text with a fresh id in it.
pub fn repr(value: &Value, spell: &dyn Fn(&Value) -> String) -> String {
    let image = Image::default();
    let mut heap = Heap::new(&image, Vec::new());
    heap.import(value).and_then(|datum| heap.repr(&datum, Some(spell))).unwrap_or_else(|_| "...".into())
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    // After the first place, Rust escapes the same characters beyond ASCII as Python does.
    let is_printable = |letter: char| String::from_iter([' ', letter]).escape_debug().count() == 2;
    let mut out = String::from(quote);
    for letter in text.chars() {
        match u32::from(letter) {
            _ if letter == quote || letter == '\\' => out.extend(['\\', letter]),
            9 | 10 | 13 => out.extend(letter.escape_default()),
            0x20..0x7f => out.push(letter),
            _ if fresh::number(letter).is_some() || is_printable(letter) => out.push(letter),
            code @ ..0x100 => out += &format!("\\x{code:02x}"),
            code @ ..0x1_0000 => out += &format!("\\u{code:04x}"),
            code => out += &format!("\\U{code:08x}"),
        }
    }
    out.push(quote);
    out
}

impl Heap<'_> {
    pub fn str(&self, datum: &Datum, spell: Option<Spell>) -> Outcome<String> {
        let mut datum = datum;
        while let Some(Object::Exception { class, arguments, .. }) = self.get(datum) {
            self.charge(1)?;
            match &arguments[..] {
                [] => return Ok(String::new()),
                [key] if *class == Class::KeyError => return self.repr(key, spell),
                [only] => datum = only,
                several => return self.tuple_text(several, None, spell, 0),
            }
        }
        match datum {
            Datum::Fixed(Value::Text(text)) => Ok(text.to_string()),
            Datum::Fixed(Value::Decimal(number)) => Ok(decimal::text(*number)),
            _ => self.repr(datum, spell),
        }
    }

    pub fn repr(&self, datum: &Datum, spell: Option<Spell>) -> Outcome<String> {
        self.show(datum, spell, 0)
    }

    fn listed(&self, parts: impl Iterator<Item = Outcome<String>>) -> Outcome<String> {
        let mut out = String::new();
        for (index, part) in parts.enumerate() {
            out.extend([if index == 0 { "" } else { ", " }, &part?]);
            text_fits(out.len())?;
        }
        self.charge(out.len() / 8).map(|()| out)
    }

    fn tuple_text(
        &self,
        items: &[Datum],
        columns: Option<&[Arc<str>]>,
        spell: Option<Spell>,
        depth: usize,
    ) -> Outcome<String> {
        let shown = items.iter().map(|item| self.show(item, spell, depth + 1));
        Ok(match columns {
            Some(columns) => format!(
                "Row({})",
                self.listed(columns.iter().zip(shown).map(|(name, text)| Ok(format!("{name}={}", text?))))?
            ),
            None => format!("({}{})", self.listed(shown)?, if items.len() == 1 { "," } else { "" }),
        })
    }

    fn show(&self, datum: &Datum, spell: Option<Spell>, depth: usize) -> Outcome<String> {
        shallow(depth)?;
        self.charge(1)?;
        let inner = |item: &Datum| self.show(item, spell, depth + 1);
        let key = |key: &Value| inner(&Datum::Fixed(key.clone()));
        let fixed = |values: &[Value]| values.iter().cloned().map(Datum::Fixed).collect::<Vec<_>>();
        Ok(match (datum, self.get(datum), spell) {
            (Datum::Fixed(Value::None), ..) => "None".into(),
            (Datum::Fixed(Value::Bool(truth)), ..) => if *truth { "True" } else { "False" }.into(),
            (Datum::Fixed(Value::Int(number)), ..) => number.to_string(),
            (Datum::Fixed(Value::Decimal(number)), ..) => format!("Decimal('{}')", decimal::text(*number)),
            (Datum::Fixed(value @ Value::Text(text)), _, Some(spell)) if fresh::is_in(text) => {
                if fresh::whole(text).is_some() {
                    spell(value)
                } else {
                    quoted(&spell(value))
                }
            }
            (Datum::Fixed(Value::Text(text)), ..) => quoted(text),
            (Datum::Fixed(Value::Tuple(items)), ..) => self.tuple_text(&fixed(items), None, spell, depth)?,
            (Datum::Fixed(Value::Row(row)), ..) => {
                self.tuple_text(&fixed(&row.values), Some(&row.columns), spell, depth)?
            }
            (Datum::Fixed(time @ Value::Time(_)), _, Some(spell)) => spell(time),
            (Datum::Fixed(Value::Interval(micros)), _, Some(_)) => {
                format!("timedelta(seconds={})", (*micros as f64 / 1e3).round() / 1e3)
            }
            (_, Some(Object::List(items)), _) => format!("[{}]", self.listed(items.iter().map(inner))?),
            (_, Some(Object::Tuple(items, columns)), _) => {
                self.tuple_text(items, columns.as_deref(), spell, depth)?
            }
            (_, Some(Object::Set(members)), _) if members.is_empty() => "set()".into(),
            (_, Some(Object::Set(members)), _) => format!("{{{}}}", self.listed(members.iter().map(key))?),
            (_, Some(Object::Dict(entries)), _) => {
                format!(
                    "{{{}}}",
                    self.listed(entries.iter().map(|(name, value)| Ok(format!(
                        "{}: {}",
                        key(name)?,
                        inner(value)?
                    ))))?
                )
            }
            (_, Some(Object::View(view, dict)), _) => {
                let item = |(name, value): &(Value, Datum)| match view {
                    View::Keys => key(name),
                    View::Values => inner(value),
                    View::Items => Ok(format!("({}, {})", key(name)?, inner(value)?)),
                };
                format!("{}([{}])", self.type_name(datum), self.listed(self.entries(dict).iter().map(item))?)
            }
            (_, Some(Object::Range(Range { start, stop, step: 1 })), _) => format!("range({start}, {stop})"),
            (_, Some(Object::Range(Range { start, stop, step })), _) => {
                format!("range({start}, {stop}, {step})")
            }
            (_, Some(Object::Exception { arguments, .. }), _) => {
                format!("{}({})", self.type_name(datum), self.listed(arguments.iter().map(inner))?)
            }
            (Datum::Function(code), _, Some(_)) => self.image.codes[*code as usize].name.to_string(),
            (Datum::Builtin(name), _, Some(_)) => (*name).into(),
            (Datum::Class(class), _, Some(_)) => class.name(&self.image.classes).into(),
            (_, _, Some(_)) => format!("<{}>", self.type_name(datum)),
            (_, _, None) => {
                let name = self.type_name(datum);
                return unsupported(format!(
                    "a value of type `{name}` cannot be made into text, since that would differ from run to run"
                ));
            }
        })
    }
}
