//! The grammar of one generation as a JSON Schema, for editors.

use serde_json::{Map, Value, json};

use super::{Case, Form, Key, MODEL};
use crate::conseqa::model::Generation;

/// Draft 7, which the YAML support of editors knows best.
pub fn json_schema(dsl: u8) -> Value {
    let mut writer = Writer { generation: Generation::Dsl(dsl), definitions: Map::new() };
    let mut schema = writer.form(MODEL.form);
    schema["properties"]["dsl"]["const"] = dsl.into();
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": format!("Conseqa model, dsl {dsl}"),
    });
    writer.definitions.sort_keys();
    merged(merged(head, schema), json!({"definitions": writer.definitions}))
}

struct Writer {
    generation: Generation,
    definitions: Map<String, Value>,
}

impl Writer {
    fn form(&mut self, form: Form) -> Value {
        match form {
            Form::Any => json!({}),
            Form::Text => json!({"type": "string"}),
            Form::Bool => json!({"type": "boolean"}),
            Form::Count(least) => json!({"type": "integer", "minimum": least}),
            Form::Int => json!({"type": "integer"}),
            Form::Literal => json!({"type": ["string", "boolean", "integer"]}),
            Form::Word(words) => self.words(words),
            Form::Record(keys) => self.record(keys, Map::new()),
            Form::Kinds(kinds) => self.kinds(kinds),
            Form::Is(shape) => {
                // The placeholder ends the recursion of a shape that contains itself.
                if !self.definitions.contains_key(shape.name) {
                    self.definitions.insert(shape.name.into(), Value::Null);
                    self.definitions[shape.name] = self.form(shape.form);
                }
                json!({"$ref": format!("#/definitions/{}", shape.name)})
            }
            Form::List(shape) => json!({"type": "array", "items": self.form(Form::Is(shape))}),
            Form::Single(shape) => {
                merged(self.form(Form::List(shape)), json!({"minItems": 1, "maxItems": 1}))
            }
            Form::Table(shape) => {
                json!({"type": "object", "additionalProperties": self.form(Form::Is(shape))})
            }
            Form::Either(forms) => {
                json!({"anyOf": forms.iter().map(|form| self.form(*form)).collect::<Value>()})
            }
        }
    }

    fn allowed(&self, cases: &'static [Case]) -> Vec<&'static Case> {
        cases.iter().filter(|case| case.era.has(self.generation) && !case.forbidden).collect()
    }

    fn words(&self, words: &'static [Case]) -> Value {
        let (names, abouts): (Vec<_>, Vec<_>) =
            self.allowed(words).iter().map(|it| (it.name, it.about)).unzip();
        json!({"enum": names, "enumDescriptions": abouts})
    }

    /// One `if` for each kind makes an editor report a wrong key, where `oneOf` would blame the whole map.
    fn kinds(&mut self, kinds: &'static [Case]) -> Value {
        let cases = self.allowed(kinds).into_iter().map(|kind| {
            let tag = Map::from_iter([("kind".to_owned(), json!({"description": kind.about}))]);
            let test = json!({"properties": {"kind": {"const": kind.name}}, "required": ["kind"]});
            json!({"if": test, "then": self.record(kind.keys, tag)})
        });
        let cases: Value = cases.collect();
        json!({"type": "object", "properties": {"kind": self.words(kinds)}, "required": ["kind"], "allOf": cases})
    }

    fn record(&mut self, keys: &'static [Key], mut properties: Map<String, Value>) -> Value {
        let keys: Vec<&Key> = keys.iter().filter(|key| key.era.has(self.generation)).collect();
        for key in &keys {
            let value = match self.form(key.form) {
                value if !key.required => json!({"anyOf": [value, {"type": "null"}]}),
                // In draft 7 a `$ref` hides the description beside it.
                value if value.get("$ref").is_some() => json!({"allOf": [value]}),
                value => value,
            };
            properties.insert(key.name.into(), merged(json!({"description": key.about}), value));
        }
        let required: Value = keys.iter().filter(|key| key.required).map(|key| key.name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }
}

fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
