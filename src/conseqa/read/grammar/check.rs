//! Holds a tree to the grammar. It mends a misspelling that it reports, and blanks whatever else is wrong,
//! so that later passes see only what fits and can still find their own errors.

use itertools::Itertools;

use super::{Case, Era, Form, Key, Shape};
use crate::conseqa::model::Generation;
use crate::conseqa::read::problems::Problems;
use crate::source::Origin;
use crate::source::yaml::{Entry, Node, Scalar, Value};
use crate::source::{Diagnostic, nearest};

pub fn check(node: &mut Node, shape: &Shape, generation: Generation, problems: &mut Problems) {
    Checker { generation, problems }.node(node, shape.form);
}

struct Checker<'a> {
    generation: Generation,
    problems: &'a mut Problems,
}

impl Checker<'_> {
    fn node(&mut self, node: &mut Node, form: Form) {
        let Some(form) = spelling(form, node) else {
            return self.discard(node, self.mismatch(node, form));
        };
        match form {
            Form::Word(words) => {
                self.case(node, words, "value");
            }
            Form::Record(keys) => self.record(node, keys, None),
            Form::Kinds(kinds) => self.kinds(node, kinds),
            Form::List(shape) | Form::Single(shape) | Form::Table(shape) => match node.value_mut() {
                Value::List(items) => items.iter_mut().for_each(|item| self.node(item, shape.form)),
                Value::Map(entries) => entries.iter_mut().for_each(|it| self.node(&mut it.value, shape.form)),
                Value::Scalar(_) => {}
            },
            _ => {}
        }
    }

    fn discard(&mut self, node: &mut Node, error: Diagnostic) {
        self.problems.refuse(error);
        self.blank(node);
    }

    fn blank(&mut self, node: &mut Node) {
        self.problems.doubt(node);
        *node = Node::plain("null", node.origin);
    }

    fn mismatch(&self, node: &Node, form: Form) -> Diagnostic {
        let found = match node.value() {
            Value::Map(_) => "a map".to_owned(),
            Value::List(items) => format!("a list of {}", items.len()),
            Value::Scalar(scalar) if scalar.is_null() => "nothing".to_owned(),
            Value::Scalar(scalar) if scalar.is_string => format!("the text `{}`", scalar.text),
            Value::Scalar(scalar) => format!("`{}`", scalar.text),
        };
        let error = Diagnostic::new(
            node.origin,
            format_args!("expected {}, found {found}", expected(form, self.generation)),
        );
        match (unnamed(form), node.text()) {
            (Form::Word(words), _) => error.help(format_args!("write one of {}", self.listed(words))),
            (Form::Kinds(kinds), Some(text)) if kinds.iter().any(|kind| kind.name == text) => {
                error.help(format_args!("write `{{kind: {text}}}`"))
            }
            (Form::Kinds(kinds), _) => error.help(format_args!("the kinds are {}", self.listed(kinds))),
            (Form::List(_), Some(text)) => error.help(format_args!("write `[{text}]`")),
            (Form::List(_), _) if node.is_null() => error.help("write `[]` for an empty list"),
            (Form::Table(_), _) if node.is_null() => error.help("write `{}` for an empty map"),
            _ => error,
        }
    }

    fn current(&self, cases: &'static [Case]) -> impl Iterator<Item = &'static Case> + use<> {
        let generation = self.generation;
        cases.iter().filter(move |case| case.era.has(generation))
    }

    fn listed(&self, cases: &'static [Case]) -> String {
        quoted(self.current(cases).filter(|case| !case.forbidden).map(|case| case.name))
    }

    /// The case that a word names, or was meant to.
    fn case(&mut self, word: &mut Node, cases: &'static [Case], noun: &str) -> Option<&'static Case> {
        let written = word.text().unwrap_or_default();
        if let Some(case) = self.current(cases).find(|case| case.name == written) {
            if case.forbidden {
                self.problems.object(Diagnostic::new(word.origin, case.about));
            }
            return Some(case);
        }
        let choices = format!("the choices are {}", self.listed(cases));
        if let Some(era) = span(cases.iter().filter(|case| case.name == written).map(|case| case.era)) {
            let error = self.out_of_era(word.origin, &format!("the {noun} `{written}`"), era, &choices);
            self.discard(word, error);
            return None;
        }
        let meant = nearest(written, self.current(cases).map(|case| case.name));
        let error = Diagnostic::new(word.origin, format_args!("unknown {noun} `{written}`"));
        self.discard(word, error.help(choices).suggest(meant));
        *word = Node::plain(meant?, word.origin);
        self.current(cases).find(|case| Some(case.name) == meant)
    }

    fn out_of_era(&self, origin: Origin, what: &str, era: Era, choices: &str) -> Diagnostic {
        let [first, last, current] = [era.first, era.last, self.generation].map(Generation::name);
        let home = if first == last { first } else { format!("{first} to {last}") };
        let why = if self.generation < Generation::Dsl(1) { ", as it has no `dsl`" } else { "" };
        Diagnostic::new(origin, format_args!("{what} belongs to {home}, but this model is {current}{why}"))
            .help(choices)
    }

    fn kinds(&mut self, node: &mut Node, kinds: &'static [Case]) {
        let origin = node.origin;
        let Value::Map(entries) = node.value_mut() else { return };
        let written = entries.iter().position(|entry| entry.name() == "kind");
        let misspelt =
            || entries.iter().position(|it| nearest(it.name(), ["kind"]).is_some() && it.name() != "bind");
        let Some(at) = written.or_else(misspelt) else {
            let help = format!("the kinds are {}", self.listed(kinds));
            return self.discard(node, Diagnostic::new(origin, "missing key `kind`").help(help));
        };
        let entry = &mut entries[at];
        if written.is_none() {
            self.respell(entry, "kind");
        }
        self.node(&mut entry.value, Form::Text);
        match entry.value.text().is_some().then(|| self.case(&mut entry.value, kinds, "kind")).flatten() {
            Some(kind) => self.record(node, kind.keys, Some("kind")),
            None => self.blank(node),
        }
    }

    fn respell(&mut self, entry: &mut Entry, meant: &str) {
        self.problems.refuse(unknown_key(entry).suggest(Some(meant)));
        *entry.key.value_mut() = Value::Scalar(Scalar::string(meant));
    }

    /// `tag` is a key that has been checked already.
    fn record(&mut self, node: &mut Node, keys: &'static [Key], tag: Option<&'static str>) {
        let origin = node.origin;
        let Value::Map(entries) = node.value_mut() else { return };
        let current: Vec<&Key> = keys.iter().filter(|key| key.era.has(self.generation)).collect();
        let mut absent = current.clone();
        absent.retain(|key| entries.iter().all(|entry| entry.name() != key.name));
        let mut mixes_generations = false;
        entries.retain_mut(|entry| {
            let named = |name: &str| current.iter().find(|key| key.name == name);
            if Some(entry.name()) == tag {
                return true;
            }
            if named(entry.name()).is_none() {
                let era = span(keys.iter().filter(|key| key.name == entry.name()).map(|key| key.era));
                let meant =
                    nearest(entry.name(), absent.iter().map(|key| key.name)).filter(|_| era.is_none());
                let Some(meant) = meant else {
                    mixes_generations |= era.is_some();
                    self.stray(entry, era, tag.into_iter().chain(current.iter().map(|key| key.name)));
                    return false;
                };
                self.respell(entry, meant);
                absent.retain(|key| key.name != meant);
            }
            named(entry.name()).inspect(|key| self.value(&mut entry.value, key, keys)).is_some()
        });
        // A key of another generation usually stands in for the missing ones.
        for key in absent.iter().filter(|key| key.required && !mixes_generations) {
            let error = Diagnostic::new(origin, format_args!("missing key `{}`", key.name));
            self.problems.refuse(error.help(format_args!(
                "`{}` takes {}. {}",
                key.name,
                expected(key.form, self.generation),
                key.about
            )));
        }
    }

    fn stray(&mut self, entry: &Entry, era: Option<Era>, known: impl Iterator<Item = &'static str>) {
        let choices = format!("the keys here are {}", quoted(known));
        self.problems.doubt(&entry.value);
        self.problems.refuse(match era {
            Some(era) => {
                self.out_of_era(entry.key.origin, &format!("the key `{}`", entry.name()), era, &choices)
            }
            None => unknown_key(entry).help(choices),
        });
    }

    fn value(&mut self, value: &mut Node, key: &Key, siblings: &[Key]) {
        if value.is_null() && !key.required {
            return;
        }
        if spelling(key.form, value).is_none() {
            let fitting =
                siblings.iter().filter(|it| it.name == key.name && spelling(it.form, value).is_some());
            if let Some(era) = span(fitting.map(|other| other.era)) {
                let help = format!("here `{}` takes {}", key.name, expected(key.form, self.generation));
                let error =
                    self.out_of_era(value.origin, &format!("this form of `{}`", key.name), era, &help);
                return self.discard(value, error);
            }
        }
        self.node(value, key.form);
    }
}

fn unknown_key(entry: &Entry) -> Diagnostic {
    Diagnostic::new(entry.key.origin, format_args!("unknown key `{}`", entry.name()))
}

fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("`{name}`")).join(", ")
}

fn span(eras: impl Iterator<Item = Era>) -> Option<Era> {
    eras.reduce(|one, other| Era { first: one.first.min(other.first), last: one.last.max(other.last) })
}

fn unnamed(form: Form) -> Form {
    if let Form::Is(shape) = form { unnamed(shape.form) } else { form }
}

/// The spelling of `form` that the node has on the outside, if any.
fn spelling(form: Form, node: &Node) -> Option<Form> {
    let form = unnamed(form);
    let integer = node.scalar().and_then(Scalar::integer);
    let is_int = integer.is_some_and(|number| i64::try_from(number).is_ok());
    let fits = match form {
        Form::Either(forms) => {
            let fitting = forms.iter().filter_map(|form| spelling(*form, node));
            let tagged = node.get("kind").is_some();
            return fitting.min_by_key(|form| matches!(form, Form::Kinds(_)) != tagged);
        }
        Form::Any | Form::Is(_) => true,
        Form::Text | Form::Word(_) => node.text().is_some(),
        Form::Bool => node.scalar().is_some_and(|scalar| scalar.boolean().is_some()),
        Form::Count(least) => {
            integer.is_some_and(|number| (least.into()..=u64::MAX.into()).contains(&number))
        }
        Form::Int => is_int,
        Form::Literal => is_int || node.scalar().is_some_and(|it| !it.is_null() && !it.is_number()),
        Form::Record(_) | Form::Kinds(_) | Form::Table(_) => node.entries().is_some(),
        Form::List(_) => node.items().is_some(),
        Form::Single(_) => node.items().is_some_and(|items| items.len() == 1),
    };
    fits.then_some(form)
}

fn expected(form: Form, generation: Generation) -> String {
    match form {
        Form::Is(shape) => return expected(shape.form, generation),
        Form::Either(forms) => {
            return forms.iter().map(|form| expected(*form, generation)).unique().join(", or ");
        }
        Form::Count(least @ 1..) => return format!("a whole number of at least {least}"),
        Form::Record(keys) => {
            let needed = keys.iter().filter(|key| key.required && key.era.has(generation));
            match quoted(needed.map(|key| key.name)).as_str() {
                "" => "a map",
                names => return format!("a map with {names}"),
            }
        }
        Form::Count(_) => "a whole number that is not negative",
        Form::Any => "anything",
        Form::Text => "text",
        Form::Bool => "`true` or `false`",
        Form::Int => "a 64-bit integer",
        Form::Literal => "text, a bool or a 64-bit integer",
        Form::Word(_) => "a bare word",
        Form::Table(_) => "a map",
        Form::Kinds(_) => "a map with a `kind`",
        Form::List(_) => "a list",
        Form::Single(_) => "a list of one item",
    }
    .to_owned()
}
