//! References to values, and what is made of them: operands, keys, derivations and conditions.

use super::Lowering;
use super::names::{Declared, Kind};
use crate::conseqa::model::{
    BindingId, Condition, EffectId, InputId, Key, Literal, MachineId, Operand, Path, Ref, Resolved, Source,
    Values,
};
use crate::conseqa::read::place::Place;
use crate::source::Origin;
use crate::source::{Diagnostic, nearest};

const SOURCES: [(&str, Kind); 7] = [
    ("input", Kind::Input),
    ("effect", Kind::Effect),
    ("transaction_read", Kind::Read),
    ("transaction_output", Kind::Output),
    ("effect_result_ok", Kind::Result),
    ("effect_result_err", Kind::Result),
    ("state_machine_subject", Kind::Machine),
];

fn source_kind(word: &str) -> Option<Kind> {
    SOURCES.iter().find(|(name, _)| *name == word).map(|(_, kind)| *kind)
}

impl<'a> Lowering<'a> {
    pub(super) fn reference(&mut self, place: Place<'a>) -> Option<Ref> {
        let path = self.spelt_path(place.get("path"));
        let source = self.source(place.get("source"), path.as_ref());
        let (source, path) = self.problems.needed(place.origin, source.zip(path))?;
        let mut schemas = self.model.source_schemas(source).into_iter();
        let resolves = schemas.all(|schema| self.check_path(&path, schema, place.get("path").origin));
        resolves.then_some(Ref { source, path, origin: place.origin })
    }

    /// What the reference is in each schema of its source.
    pub(super) fn resolved(&self, reference: &Ref) -> Vec<Resolved> {
        let schemas = self.model.source_schemas(reference.source).into_iter();
        schemas.filter_map(|schema| self.model.resolve(schema, &reference.path)).collect()
    }

    fn source(&mut self, place: Place<'a>, path: Option<&Path>) -> Option<Source> {
        let (word, declared) = self.named_source(place)?;
        let (user, home) = (self.owner?, self.names.owner(declared));
        let is_shared = home.is_none_or(|home| self.names.are_linked(user, home));
        if !is_shared && !declared.is_owned_by(user) {
            self.refuse_foreign(declared, place.origin, user);
            return None;
        }
        let id = self.names.id(declared)?;
        match word {
            "input" => Some(Source::Input(InputId(id))),
            "effect" => self.effect_source(EffectId(id), place.origin),
            "transaction_read" => Some(Source::Read(BindingId(id))),
            "transaction_output" => Some(Source::Output(BindingId(id))),
            "effect_result_ok" => {
                self.model.bound_result_type(BindingId(id)).map(|_| Source::ResultOk(BindingId(id)))
            }
            "effect_result_err" => self.error_source(BindingId(id), path?, place.origin),
            _ => Some(Source::MachineSubject(MachineId(id))),
        }
    }

    fn named_source(&mut self, place: Place<'a>) -> Option<(&'a str, Declared<'a>)> {
        let Some(text) = place.text() else {
            let word = place.kind();
            return Some((word, self.find(place.get("id"), source_kind(word)?)?));
        };
        let kinds = SOURCES.map(|(name, _)| name);
        let help = format!("a source is `kind:id`, and the kinds are `{}`", kinds.join("`, `"));
        let error = match text.split_once(':').map(|(word, name)| (word.trim(), name.trim())) {
            None => Diagnostic::new(place.origin, format_args!("the source `{text}` has no kind")).help(help),
            Some((word, name)) => match source_kind(word) {
                Some(kind) => return Some((word, self.find_name(name, place.origin, kind)?)),
                None => Diagnostic::new(place.origin, format_args!("unknown source kind `{word}`"))
                    .help(help)
                    .suggest(nearest(word, kinds)),
            },
        };
        self.problems.refuse(error);
        None
    }

    fn effect_source(&mut self, effect: EffectId, origin: Origin) -> Option<Source> {
        if self.model.payload_schema(effect).is_none() {
            let message =
                format!("`{}` is an external effect, so it has no payload to read", self.model[effect].name);
            self.problems.refuse(Diagnostic::new(origin, message));
            return None;
        }
        Some(Source::Effect(effect))
    }

    fn error_source(&mut self, result: BindingId, path: &Path, origin: Origin) -> Option<Source> {
        let errors = &self.model.bound_result_type(result)?.errors;
        if errors.is_empty() {
            let message = format!("the result `{}` has no errors", self.model[result].name);
            self.problems.refuse(Diagnostic::new(origin, message));
            return None;
        }
        // A catalog or a transition is written outside the arms that use it. Each use is checked later.
        let around =
            self.error_arms.iter().rev().find(|(matched, _)| *matched == result).map(|(_, class)| *class);
        let fitting = || errors.iter().position(|error| self.resolves(path, error.schema));
        Some(Source::ResultErr { result, class: around.or_else(fitting).unwrap_or_default() })
    }

    pub(super) fn operand(&mut self, place: Place<'a>) -> Option<Operand> {
        let prefix = place.text().and_then(|text| text.split_once(':'));
        if prefix.is_some_and(|(word, _)| source_kind(word.trim()).is_some()) {
            let text = place.word();
            let help = format!(
                "write `{{source: {text}, path: FIELD}}`, or `{{kind: literal, value: ...}}` for the text"
            );
            let message = format!("`{text}` looks like a reference that has lost its path");
            self.problems.refuse(Diagnostic::new(place.origin, message).help(help));
            return None;
        }
        let operand = match place.kind() {
            "value" => self.reference(place.get("value")).map(Operand::Value),
            "literal" => literal(place.get("value")).map(Operand::Literal),
            _ if place.is_map() => self.reference(place).map(Operand::Value),
            _ => literal(place).map(Operand::Literal),
        };
        self.problems.needed(place.origin, operand)
    }

    fn references(&mut self, list: Place<'a>) -> Vec<Ref> {
        list.items().filter_map(|item| self.reference(item)).collect()
    }

    pub(super) fn key(&mut self, place: Place<'a>) -> Key {
        Key { components: self.references(place.get("components")) }
    }

    pub(super) fn values(&mut self, place: Place<'a>) -> Values {
        Values { from: place.get("from").given().map(|list| self.references(list)), origin: place.origin }
    }

    pub(super) fn condition(&mut self, place: Place<'a>) -> Condition {
        let condition = match place.kind() {
            "eq" => {
                let sides = self.reference(place.get("value")).zip(self.operand(place.get("equals")));
                sides.map(|(value, equals)| Condition::Eq { value, equals })
            }
            "present" => self.reference(place.get("value")).map(Condition::Present),
            "and" => {
                Some(Condition::And(place.get("conditions").items().map(|it| self.condition(it)).collect()))
            }
            "not" => Some(Condition::Not(self.condition(place.get("condition")).into())),
            _ => None,
        };
        condition.unwrap_or(Condition::Unspecified)
    }
}

fn literal(place: Place<'_>) -> Option<Literal> {
    let scalar = match place.kind() {
        "" => place.scalar()?,
        "string" => return Some(Literal::String(place.get("value").text()?.into())),
        _ => place.get("value").scalar()?,
    };
    Some(match (scalar.boolean(), scalar.integer()) {
        (Some(flag), _) => Literal::Bool(flag),
        (_, Some(number)) => Literal::Int(number.try_into().ok()?),
        _ => Literal::String(scalar.text.clone()),
    })
}
