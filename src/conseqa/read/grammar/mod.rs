//! The shape of a model in every generation, as data. The shape check and the JSON Schema both read it.

mod check;
mod data;
mod effect;
mod json_schema;
mod program;
mod runtime;
mod transaction;
mod value;

pub use check::check;
pub use data::{MODEL, PROJECT, STAGE};
pub use json_schema::json_schema;

use crate::conseqa::model::{Generation, NEWEST_DSL};

/// A form with a name, so that forms can be shared and can contain themselves.
pub struct Shape {
    name: &'static str,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Any,
    Text,
    Bool,
    /// An unsigned 64-bit integer, at least this large.
    Count(u64),
    /// A signed 64-bit integer.
    Int,
    /// Text, a bool or an `Int`.
    Literal,
    /// One of some bare words.
    Word(&'static [Case]),
    /// A map with these keys.
    Record(&'static [Key]),
    /// A map whose `kind` says which keys it has.
    Kinds(&'static [Case]),
    Is(&'static Shape),
    List(&'static Shape),
    /// A list of exactly one item.
    Single(&'static Shape),
    /// A map from names that the author chooses.
    Table(&'static Shape),
    /// Spellings of one thing, which differ in being a scalar, a list, or a map with or without `kind`.
    Either(&'static [Form]),
}

#[derive(Clone, Copy)]
struct Key {
    name: &'static str,
    form: Form,
    required: bool,
    era: Era,
    about: &'static str,
}

/// A word, or a `kind` with its keys.
#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    keys: &'static [Key],
    era: Era,
    about: &'static str,
    /// It can be read, but is an error, for the reason in `about`.
    forbidden: bool,
}

/// The generations that have something, both ends included.
#[derive(Clone, Copy)]
struct Era {
    first: Generation,
    last: Generation,
}

const ALWAYS: Era = Era { first: Generation::Catalog, last: Generation::Dsl(NEWEST_DSL) };

impl Era {
    fn has(self, generation: Generation) -> bool {
        (self.first..=self.last).contains(&generation)
    }
}

impl Shape {
    /// The keys that a record has in any generation.
    pub fn key_names(&self) -> impl Iterator<Item = &'static str> {
        let keys = if let Form::Record(keys) = self.form { keys } else { &[] };
        keys.iter().map(|key| key.name)
    }
}

const fn shape(name: &'static str, form: Form) -> Shape {
    Shape { name, form }
}

const fn key(name: &'static str, form: Form, about: &'static str) -> Key {
    Key { name, form, required: true, era: ALWAYS, about }
}

const fn kind(name: &'static str, about: &'static str, keys: &'static [Key]) -> Case {
    Case { name, keys, era: ALWAYS, about, forbidden: false }
}

const fn word(name: &'static str, about: &'static str) -> Case {
    kind(name, about, &[])
}

const UNSPECIFIED: Case = word("unspecified", "Nothing is known.");

impl Key {
    const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    const fn since(self, first: Generation) -> Self {
        Self { era: Era { first, ..self.era }, ..self }
    }

    const fn until(self, last: Generation) -> Self {
        Self { era: Era { last, ..self.era }, ..self }
    }

    const fn only(self, generation: Generation) -> Self {
        self.since(generation).until(generation)
    }
}

impl Case {
    const fn since(self, first: Generation) -> Self {
        Self { era: Era { first, ..self.era }, ..self }
    }

    const fn until(self, last: Generation) -> Self {
        Self { era: Era { last, ..self.era }, ..self }
    }

    const fn forbidden(self) -> Self {
        Self { forbidden: true, ..self }
    }
}
