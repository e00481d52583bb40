//! How the interpreter makes and tests values.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Attempt, Interpreter};
use crate::conseqa::model::*;
use crate::source::files::digest;
use crate::testing::cases::file::Row;

pub(super) fn key_names(model: &Model) -> BTreeSet<String> {
    let of_key = |key: &Key| key.components.iter().map(|one| one.path.clone()).collect_vec();
    let mut paths = model.objects.iter().flat_map(|object| object.identity.clone()).collect_vec();
    paths.extend(model.obligations().iter().flat_map(|obligation| of_key(&obligation.key)));
    let identities = model.channels.iter().flat_map(|channel| &channel.identity.value);
    paths.extend(identities.flat_map(|mapping| &mapping.0).flat_map(|(_, tuple)| tuple.clone()));
    for input in model.input_ids() {
        paths.extend(
            model[input].schemas.iter().filter_map(|&id| model.input_identity(input, id)).flatten().cloned(),
        );
    }
    for transaction in &model.transactions {
        if let Deduplication::By(key) = &transaction.deduplication.value {
            paths.extend(of_key(key));
        }
        for kind in transaction.statements.iter().map(|statement| &statement.kind) {
            for comparison in kind.target().iter().flat_map(|target| &target.equalities).chain(kind.compare())
            {
                paths.push(comparison.field.clone());
                if let Operand::Value(value) = &comparison.value {
                    paths.push(value.path.clone());
                }
            }
        }
    }
    paths.iter().map(|path| path.last().to_owned()).collect()
}

/// Whether some selector compares the field with a value of this root's name, which makes them one sort.
fn selects(model: &Model, field: &str, root: &Ref) -> bool {
    let statements = model.transactions.iter().flat_map(|transaction| &transaction.statements);
    let mut equalities =
        statements.filter_map(|statement| statement.kind.target()).flat_map(|target| &target.equalities);
    equalities.any(|one| {
        one.field.last() == field && matches!(&one.value, Operand::Value(value) if value.path == root.path)
    })
}

impl Interpreter<'_> {
    pub(super) fn identity(&self, object: ObjectId, row: &Row) -> Row {
        self.model[object]
            .identity
            .iter()
            .map(|path| (path.to_string(), row[&path.to_string()].clone()))
            .collect()
    }

    pub(super) fn key_of(&self, object: ObjectId, row: &Row) -> (ObjectId, String) {
        (object, json!(self.identity(object, row)).to_string())
    }

    /// `overwritten` is the object of an update, whose own field is never copied back.
    pub(super) fn derive(
        &self,
        attempt: &Attempt,
        names: Vec<String>,
        values: &Values,
        overwritten: Option<ObjectId>,
    ) -> Row {
        let roots = values.from.iter().flatten().collect_vec();
        let all = values
            .from
            .as_ref()
            .map_or(attempt.payload.clone(), |from| from.iter().map(|root| attempt.get(root)).collect());
        let is_overwritten = |root: &Ref| match root.source {
            Source::Read(read) => {
                matches!(self.model[read].kind, BindingKind::Read(object) if Some(object) == overwritten)
            }
            _ => false,
        };
        let field = |name: String| {
            let namesake = roots.iter().find(|root| root.path.last() == name && !is_overwritten(root));
            let namesake = namesake.or_else(|| roots.iter().find(|root| selects(self.model, &name, root)));
            let copied = namesake.filter(|_| self.keys.contains(&name)).map(|root| attempt.get(root));
            let computed = || json!(digest(format!("{name} {:?} {all}", values.origin))[..8]);
            (name.clone(), copied.unwrap_or_else(computed))
        };
        names.into_iter().map(field).collect()
    }

    pub(super) fn record(&self, attempt: &Attempt, schema: SchemaId, values: &Values) -> Row {
        self.derive(
            attempt,
            self.model.field_names(schema).into_iter().map(str::to_owned).collect(),
            values,
            None,
        )
    }

    /// The payload of a message or request, or the identity of an external call.
    pub(super) fn prepare(&self, attempt: &Attempt, effect: EffectId, values: &Values) -> Value {
        if let EffectKind::External(external) = &self.model[effect].kind {
            return external.identity.value.as_ref().map_or(Value::Null, |key| attempt.key(key));
        }
        let mut payload = self.record(attempt, self.model.payload_schema(effect).unwrap(), values);
        for link in &self.model[effect].links.value {
            for (source, target) in link.source.components.iter().zip(&link.target.components) {
                let is_root = |root: &Ref| (root.source, &root.path) == (source.source, &source.path);
                if values.from.as_ref().is_none_or(|from| from.iter().any(is_root)) {
                    payload.insert(target.path.to_string(), attempt.get(source));
                }
            }
        }
        json!(payload)
    }
}

impl Attempt {
    pub(super) fn get(&self, value: &Ref) -> Value {
        let record = match value.source {
            Source::Input(input) => (input == self.input).then_some(&self.payload),
            Source::Read(id)
            | Source::Output(id)
            | Source::ResultOk(id)
            | Source::ResultErr { result: id, .. } => self.bindings.get(&id).map(|bound| &bound.payload),
            Source::Effect(_) | Source::MachineSubject(_) => None,
        };
        value.path.0.iter().fold(record.unwrap_or(&Value::Null), |value, name| &value[name]).clone()
    }

    pub(super) fn key(&self, key: &Key) -> Value {
        key.components.iter().map(|component| self.get(component)).collect()
    }

    fn operand(&self, operand: &Operand) -> Value {
        match operand {
            Operand::Value(value) => self.get(value),
            Operand::Literal(Literal::String(text)) => json!(text),
            Operand::Literal(Literal::Bool(value)) => json!(value),
            Operand::Literal(Literal::Int(value)) => json!(value),
        }
    }

    pub(super) fn row(&self, comparisons: &[Comparison]) -> Row {
        comparisons
            .iter()
            .map(|comparison| (comparison.field.to_string(), self.operand(&comparison.value)))
            .collect()
    }

    pub(super) fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Unspecified => true,
            Condition::Eq { value, equals } => {
                !self.get(value).is_null() && self.get(value) == self.operand(equals)
            }
            Condition::Present(value) => !self.get(value).is_null(),
            Condition::And(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Not(inner) => !self.holds(inner),
        }
    }
}
