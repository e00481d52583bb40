//! Remarks on a model that change no verdict.

use itertools::Itertools;

use super::access::keyword;
use super::argument::evidence;
use super::flow::step_text;
use super::same::canonical;
use super::wiring::{delivery, requires_idempotency};
use crate::conseqa::model::{
    Condition, Delivery, InputId, Model, Operation, Path, Ref, StatementKind, StepId, StepKind, Transaction,
};
use crate::finding::Evidence;

pub fn notes(model: &Model) -> Vec<Evidence> {
    let mut found = Vec::new();
    for operation in &model.operations {
        let steps = model.steps_in(&operation.program);
        found.extend(steps.iter().flat_map(|&step| always_present(model, operation, step)));
        let abandons = steps.iter().any(|&step| matches!(model[step].kind, StepKind::Abandon));
        for &input in &operation.inputs {
            found.extend(unchecked_duplicates(model, input));
            found.extend(abandon_drops(model, input).filter(|_| abandons));
        }
    }
    found.extend(model.transactions.iter().flat_map(|transaction| bypassed_machines(model, transaction)));
    found.into_iter().unique().collect()
}

fn bypassed_machines(model: &Model, transaction: &Transaction) -> Vec<Evidence> {
    let mut found = Vec::new();
    for (statement, machine) in transaction.statements.iter().cartesian_product(&model.machines) {
        let (StatementKind::Update { target, fields, .. }
        | StatementKind::CompareAndSet { target, fields, .. }
        | StatementKind::Upsert { target, update_fields: fields, .. }) = &statement.kind
        else {
            continue;
        };
        let object = &model[machine.object];
        let state = canonical(model, object.schema, &machine.field);
        let is_state = |field: &Path| canonical(model, object.schema, field).overlaps(&state);
        if target.object == machine.object && fields.iter().any(is_state) {
            let (name, keyword) = (&transaction.name, keyword(model, &statement.kind));
            let message = format!(
                "The `{keyword}` in {name} sets {} of {} without a transition, so it goes around the state \
                 machine {}. Have the write match only the states that it may leave, and declare it as a `transition`.",
                machine.field, object.name, machine.name
            );
            found.push(evidence(name, message));
        }
    }
    found
}

fn always_present(model: &Model, operation: &Operation, step: StepId) -> Vec<Evidence> {
    let StepKind::Branch { condition, .. } = &model[step].kind else { return Vec::new() };
    let is_required = |value: &&Ref| {
        let mut schemas = model.source_schemas(value.source).into_iter();
        schemas.all(|schema| model.resolve(schema, &value.path).is_some_and(|field| !field.optional))
    };
    let note = |value| {
        let (place, field) = (step_text(model, step), model.ref_text(value));
        evidence(&operation.name, format!("The `present` at {place} tests {field}, which is never optional."))
    };
    presence_tests(&condition.value).into_iter().filter(is_required).map(note).collect()
}

fn presence_tests(condition: &Condition) -> Vec<&Ref> {
    match condition {
        Condition::Present(value) => vec![value],
        Condition::And(parts) => parts.iter().flat_map(presence_tests).collect(),
        Condition::Not(inner) => presence_tests(inner),
        Condition::Unspecified | Condition::Eq { .. } => Vec::new(),
    }
}

fn unchecked_duplicates(model: &Model, input: InputId) -> Option<Evidence> {
    let name = &model[input].name;
    let repeats = match delivery(model, input)? {
        Delivery::AtMostOnce => return None,
        Delivery::AtLeastOnce => format!("{name} can get a message twice"),
        Delivery::Unspecified => format!("Nothing says that {name} gets a message only once"),
    };
    (!requires_idempotency(model, input))
        .then(|| evidence(name, format!("{repeats}, and no idempotency requirement is keyed from it.")))
}

fn abandon_drops(model: &Model, input: InputId) -> Option<Evidence> {
    let (name, operation) = (&model[input].name, &model[model[input].operation].name);
    (delivery(model, input)? == Delivery::AtMostOnce).then(|| {
        evidence(name, format!("{name} is `at_most_once`, so a message that {operation} abandons is lost."))
    })
}
