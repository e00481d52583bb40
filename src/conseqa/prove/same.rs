//! When two references, or a reference and a declared tuple, are one value.

use super::premise::Premise;
use crate::conseqa::model::{InputId, Key, Mapping, Model, Operand, Path, Ref, SchemaId};

/// The path with every fragment on its way followed.
pub fn canonical(model: &Model, schema: SchemaId, path: &Path) -> Path {
    model.resolve(schema, path).map_or_else(|| path.clone(), |resolved| resolved.path)
}

pub fn same_field(model: &Model, schema: SchemaId, one: &Path, other: &Path) -> bool {
    one == other || canonical(model, schema, one) == canonical(model, schema, other)
}

pub fn same_value(model: &Model, one: &Ref, other: &Ref) -> bool {
    let agree_in = |schema| same_field(model, schema, &one.path, &other.path);
    one.source == other.source && model.source_schemas(one.source).into_iter().all(agree_in)
}

pub fn same_operand(model: &Model, one: &Operand, other: &Operand) -> bool {
    match (one, other) {
        (Operand::Value(one), Operand::Value(other)) => same_value(model, one, other),
        (Operand::Literal(one), Operand::Literal(other)) => one == other,
        _ => false,
    }
}

/// Whether equal keys mean one request or message, by the identity that the trigger declares.
pub fn pins_identity(model: &Model, trigger: InputId, key: &Key) -> bool {
    let identity_in = |&schema: &SchemaId| Some((schema, model.input_identity(trigger, schema)?));
    let Some(identities) = model[trigger].schemas.iter().map(identity_in).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let length = identities.first().map_or(0, |(_, tuple)| tuple.len());
    (0..length).all(|position| {
        let is_field = |component: &Ref, (schema, tuple): &(SchemaId, &[Path])| {
            same_field(model, *schema, &component.path, &tuple[position])
        };
        let components = || key.components.iter();
        identities.iter().all(|identity| components().any(|component| is_field(component, identity)))
            && Premise::OneComponentPerPosition
                .holds(components().any(|component| identities.iter().all(|id| is_field(component, id))))
    })
}

/// Whether attempts with equal keys have equal tuples. A wider tuple could split them.
pub fn matches_key(model: &Model, trigger: InputId, mapping: Option<&Mapping>, key: &Ref) -> bool {
    model[trigger].schemas.iter().all(|&schema| {
        let tuple = mapping.and_then(|mapping| mapping.get(schema)).unwrap_or_default();
        !tuple.is_empty() && tuple.iter().all(|part| same_field(model, schema, part, &key.path))
    })
}
