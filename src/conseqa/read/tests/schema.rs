//! Holds the JSON Schema to the reader, with an independent validator.

use fastrand::Rng;
use serde_json::Value;

use super::mutate::{mutate, to_json};
use super::properties::rounds;
use super::rules::Case;
use super::{BASE, fixture, models_in};
use crate::conseqa::model::Generation;
use crate::conseqa::model::NEWEST_DSL;
use crate::conseqa::read::problems::Problems;
use crate::conseqa::read::{grammar, json_schema};
use crate::source::yaml;

struct Validator {
    schemas: boon::Schemas,
    by_dsl: Vec<boon::SchemaIndex>,
}

impl Validator {
    fn new() -> Self {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let compile = |dsl| {
            let name = format!("file:///dsl{dsl}.json");
            compiler.add_resource(&name, json_schema(dsl)).unwrap();
            compiler.compile(&name, &mut schemas).unwrap()
        };
        let by_dsl = (1..=NEWEST_DSL).map(compile).collect();
        Self { schemas, by_dsl }
    }

    fn accepts(&self, model: &Value, dsl: u8) -> bool {
        self.schemas.validate(model, self.by_dsl[usize::from(dsl) - 1]).is_ok()
    }
}

fn dsl(model: &Value) -> Option<u8> {
    model["dsl"].as_u64().map(|dsl| dsl as u8).filter(|dsl| (1..=NEWEST_DSL).contains(dsl))
}

fn reader_accepts_shape(model: &Value, dsl: u8) -> bool {
    let mut problems = Problems::default();
    let mut tree = yaml::parse(0, &model.to_string()).unwrap();
    grammar::check(&mut tree, &grammar::MODEL, Generation::Dsl(dsl), &mut problems);
    problems.into_diagnostics().is_empty()
}

/// The reader also takes a number or a bool as a name, which the schema would have quoted.
fn has_same_numbers_and_bools(before: &Value, after: &Value) -> bool {
    fn others(value: &Value) -> Vec<String> {
        match value {
            Value::Array(items) => items.iter().flat_map(others).collect(),
            Value::Object(map) => map.values().flat_map(others).collect(),
            Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
            _ => Vec::new(),
        }
    }
    others(before) == others(after)
}

#[test]
fn the_schema_takes_valid_models_of_their_own_dsl_only() {
    let validator = Validator::new();
    let folders =
        ["generations", "bench", "conformance/isolation", "conformance/messaging", "conformance/soundness"];
    let mut checked = 0;
    for (name, text) in models_in(&folders).into_iter().chain([(BASE.into(), fixture(BASE))]) {
        let model = to_json(&text);
        let Some(dsl) = dsl(&model) else { continue };
        assert!(validator.accepts(&model, dsl) && !validator.accepts(&model, dsl % NEWEST_DSL + 1), "{name}");
        checked += 1;
    }
    assert!(checked > 50);
}

#[test]
fn the_schema_and_the_reader_refuse_the_same_shapes() {
    let validator = Validator::new();
    let mut models: Vec<Value> = Case::all()
        .iter()
        .filter(|case| !case.rule.is_u64() && case.error != "64-bit integer")
        .map(|case| to_json(&case.text()))
        .collect();
    let (base, mut rng) = (to_json(&fixture(BASE)), Rng::with_seed(4));
    for _ in 0..rounds(100) {
        let mut model = base.clone();
        mutate(&mut model, &mut rng);
        models.extend(has_same_numbers_and_bools(&base, &model).then_some(model));
    }
    let mut refused = 0;
    for (model, dsl) in models.iter().filter_map(|model| Some((model, dsl(model)?))) {
        let accepted = reader_accepts_shape(model, dsl);
        assert_eq!(validator.accepts(model, dsl), accepted, "{model}");
        refused += usize::from(!accepted);
    }
    assert!(refused > 30, "{refused}");
}

#[test]
fn every_key_has_hover_text() {
    fn check(schema: &Value) -> usize {
        let is_record = schema["additionalProperties"] == false;
        let keys = schema["properties"].as_object().filter(|_| is_record).into_iter().flatten();
        let described = keys.inspect(|(name, key)| assert!(key["description"].is_string(), "{name}")).count();
        let items = schema.as_array().into_iter().flatten();
        described
            + items
                .chain(schema.as_object().into_iter().flat_map(|map| map.values()))
                .map(check)
                .sum::<usize>()
    }
    assert!(check(&json_schema(NEWEST_DSL)) > 200);
}
