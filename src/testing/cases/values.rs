//! Turns symbolic values into values of the declared types. Equal text gives an equal value.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value, json};

use super::file::Row;
use crate::conseqa::model::{
    Condition, Literal, Model, ObjectId, Operand, Path, Scalar, SchemaId, StepKind, Type,
};
use crate::finding::trace::Fields;

pub const ABSENT: &str = "absent";
/// 2030-01-01, from which timestamps count.
const EPOCH: Duration = Duration::from_secs(1_893_456_000);

/// A literal as symbolic text.
pub fn literal_text(literal: &Literal) -> String {
    match literal {
        Literal::String(text) => quoted(text),
        Literal::Bool(value) => value.to_string(),
        Literal::Int(value) => value.to_string(),
    }
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// Whether symbolic text is a string, a bool or `absent`, and so stands for no other value.
pub fn is_constant(text: &str) -> bool {
    text.starts_with('"') || [ABSENT, "true", "false"].contains(&text)
}

/// The tests that a condition is made of.
pub fn tests(condition: &Condition) -> Vec<&Condition> {
    match condition {
        Condition::And(parts) => parts.iter().flat_map(tests).collect(),
        Condition::Not(inner) => tests(inner),
        test => vec![test],
    }
}

fn literals(model: &Model) -> Vec<&Literal> {
    let statements = model.transactions.iter().flat_map(|transaction| &transaction.statements);
    let compared = statements.flat_map(|statement| {
        let selected = statement.kind.target().into_iter().flat_map(|target| &target.equalities);
        selected.chain(statement.kind.compare()).map(|comparison| &comparison.value)
    });
    let conditions = model.steps.iter().flat_map(|step| match &step.kind {
        StepKind::Branch { condition, .. } => tests(&condition.value),
        _ => Vec::new(),
    });
    let tested = conditions.filter_map(|test| match test {
        Condition::Eq { equals, .. } => Some(equals),
        _ => None,
    });
    let literals = compared.chain(tested).filter_map(|operand| match operand {
        Operand::Literal(literal) => Some(literal),
        Operand::Value(_) => None,
    });
    literals.collect()
}

/// The concrete values of one schedule.
pub struct Palette<'a> {
    model: &'a Model,
    given: HashMap<(String, u8), Value>,
    /// Values that a fresh one must differ from, as JSON text.
    taken: BTreeSet<String>,
}

impl<'a> Palette<'a> {
    pub fn new(model: &'a Model) -> Self {
        // Versions and positions count from 0 and 1, so fresh numbers start at 2.
        let taken = literals(model).into_iter().map(literal_text).chain(["0".into(), "1".into()]).collect();
        Self { model, given: HashMap::new(), taken }
    }

    /// A field that `fields` lacks gets a value of this `owner`'s own.
    pub fn payload(&mut self, schema: SchemaId, fields: &Fields, owner: &str) -> Value {
        self.record(schema, fields, owner, &mut Vec::new())
    }

    pub fn row(&mut self, object: ObjectId, fields: &Fields) -> Row {
        let model = self.model;
        let typed = fields.iter().filter_map(|(name, text)| {
            let whole = model.resolve(model[object].schema, &Path(vec![name.clone()]));
            let parts = Path(name.split('.').map(str::to_owned).collect());
            let field = whole.or_else(|| model.resolve(model[object].schema, &parts))?;
            Some((name.clone(), self.value(&field.ty, text, &mut Vec::new())))
        });
        typed.collect()
    }

    /// `within` holds the schemas around this one, so that a recursive schema ends.
    fn record(
        &mut self,
        schema: SchemaId,
        fields: &Fields,
        owner: &str,
        within: &mut Vec<SchemaId>,
    ) -> Value {
        const DEEPEST: usize = 8;
        if within.contains(&schema) || within.len() == DEEPEST {
            return Value::Null;
        }
        within.push(schema);
        let mut record = Map::new();
        for name in self.model.field_names(schema) {
            let Some(field) = self.model.resolve(schema, &Path(vec![name.to_owned()])) else { continue };
            let below = |(path, text): (&String, &String)| {
                Some((path.strip_prefix(name)?.strip_prefix('.')?.to_owned(), text.clone()))
            };
            let parts: Fields = fields.iter().filter_map(below).collect();
            let text = fields.get(name).cloned().unwrap_or_else(|| format!("{owner}.{}", field.path));
            let value = match field.ty {
                Type::Schema(inner) if text != ABSENT => self.record(inner, &parts, &text, within),
                ty => self.value(&ty, &text, within),
            };
            if !value.is_null() {
                record.insert(name.to_owned(), value);
            }
        }
        within.pop();
        record.into()
    }

    fn value(&mut self, ty: &Type, text: &str, within: &mut Vec<SchemaId>) -> Value {
        match ty {
            _ if text == ABSENT => Value::Null,
            Type::Scalar(scalar) => self.scalar(*scalar, text),
            Type::Schema(schema) => self.record(*schema, &Fields::new(), text, within),
            Type::List(item) => {
                Some(self.value(item, text, within)).into_iter().filter(|item| !item.is_null()).collect()
            }
        }
    }

    fn scalar(&mut self, scalar: Scalar, text: &str) -> Value {
        let is_state =
            || self.model.machines.iter().any(|machine| machine.states.iter().any(|state| state == text));
        match (scalar, serde_json::from_str(text).ok(), text.parse::<u32>().ok()) {
            (Scalar::Bool, ..) => json!(text != "false"),
            (Scalar::Timestamp, _, Some(position)) => timestamp(position.into()),
            (Scalar::Int | Scalar::Float | Scalar::Decimal, Some(number @ Value::Number(_)), _) => number,
            (_, Some(literal @ Value::String(_)), _) => literal,
            (Scalar::String, ..) if is_state() || self.taken.contains(&quoted(text)) => json!(text),
            _ => self.fresh(scalar, text),
        }
    }

    fn fresh(&mut self, scalar: Scalar, text: &str) -> Value {
        let numeric = matches!(scalar, Scalar::Int | Scalar::Float | Scalar::Decimal);
        let slot = (text.to_owned(), if numeric { Scalar::Int } else { scalar } as u8);
        let word = || {
            text.split(|c: char| !c.is_alphanumeric())
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("-")
        };
        let candidate = |number: u64| match scalar {
            Scalar::Uuid => json!(format!("00000000-0000-4000-8000-{number:012}")),
            Scalar::Timestamp => timestamp(1000 + number),
            Scalar::String if number == 1 => json!(word()),
            Scalar::String => json!(format!("{}-{number}", word())),
            _ => json!(number),
        };
        let Self { given, taken, .. } = self;
        let unused =
            || (1..).map(candidate).find(|value| taken.insert(value.to_string())).unwrap_or_default();
        given.entry(slot).or_insert_with(unused).clone()
    }
}

fn timestamp(minutes: u64) -> Value {
    let time = UNIX_EPOCH + EPOCH + Duration::from_secs(60 * (minutes % 1_000_000));
    json!(humantime::format_rfc3339_seconds(time).to_string())
}
