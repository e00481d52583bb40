//! Copies from the model what a run and its judge need to know.

use std::collections::BTreeSet;

use super::file::{EffectFacts, Facts, FieldPath, InputFacts, Key, ObjectFacts, Rule, WriteBack};
use super::{UnderTest, flow, repeats};
use crate::conseqa::model::{
    Disposition, EffectKind, Model, Obligation, OperationId, Path, Property, ResultType, Source, Statement,
    StatementKind, TransactionId,
};
use crate::finding::Hazard;

pub fn for_obligation(model: &Model, obligation: &Obligation) -> Rule {
    let untestable = |reason: &str| Rule::Untestable { reason: reason.into() };
    let transaction = obligation.transaction.map(|id| model[id].name.clone()).unwrap_or_default();
    let reads = obligation.transaction.map(|id| objects_read(model, id)).unwrap_or_default();
    if obligation.property == Property::TransactionSerializability {
        return Rule::TransactionSerializability { transaction, reads };
    }
    let Some(input) = model.trigger(&obligation.key) else {
        return untestable("its key does not come from one input");
    };
    let fields = obligation.key.components.iter().map(|component| component.path.0.clone()).collect();
    let key = Key { input: model[input].name.clone(), fields };
    match (obligation.property, obligation.transaction) {
        (_, Some(id)) => {
            let position = &model[id].ordering[obligation.requirement].value.position;
            if position.source != Source::Input(input) {
                return untestable("its position does not come from the input");
            }
            Rule::TransactionOrdering { transaction, reads, key, position: position.path.0.clone() }
        }
        (Property::Idempotency, _) => {
            let operations = flow::cascade(model, obligation.operation, |_| true).into_iter();
            let forks = operations.flat_map(|operation| flow::forks(model, operation, false)).collect();
            Rule::Idempotency { key, forks }
        }
        (Property::ResultReplay, _) => {
            let transactions = model.transactions_of(obligation.operation).into_iter().map(|id| &model[id]);
            let is_insert = |statement: &Statement| matches!(statement.kind, StatementKind::Insert { .. });
            let inserting = transactions.filter(|transaction| transaction.statements.iter().any(is_insert));
            Rule::ResultReplay {
                key,
                inserts: inserting.map(|transaction| transaction.name.clone()).collect(),
            }
        }
        (Property::Recoverability, _) => {
            let guaranteed = model.is_guaranteed(obligation);
            Rule::Recoverability { input: key.input, guaranteed, owed: flow::owed(model, input) }
        }
        (Property::Serialization, _) => Rule::Serialization { key },
        _ if model[input].request().is_some() => untestable("requests have no order to keep"),
        _ => Rule::Ordering { key },
    }
}

fn objects_read(model: &Model, transaction: TransactionId) -> BTreeSet<String> {
    let read = model[transaction].statements.iter().filter_map(|statement| match &statement.kind {
        StatementKind::Read { target, .. } => Some(model[target.object].name.clone()),
        _ => None,
    });
    read.collect()
}

pub fn for_hazard(model: &Model, hazard: Hazard, subject: &str) -> Rule {
    let named = model.operation_ids().filter(|&operation| model[operation].name == subject);
    match hazard {
        Hazard::Error | Hazard::GaveUp | Hazard::Stuck => unreachable!("only a sketch has this hazard"),
        Hazard::LostUpdate => {
            let write_backs =
                named.flat_map(|operation| model.write_backs(operation)).map(|each| WriteBack {
                    object: model[each.object].name.clone(),
                    field: each.field.to_string(),
                    read_in: model[each.read.0].name.clone(),
                    written_in: model[each.write.0].name.clone(),
                });
            Rule::LostUpdate { write_backs: write_backs.collect() }
        }
        Hazard::Deadlock => Rule::Deadlock,
        Hazard::Refused => Rule::Refused { transaction: subject.into() },
        Hazard::StaleReplay => Rule::StaleReplay { transaction: subject.into() },
        Hazard::SplitOutcome => Rule::SplitOutcome {
            forks: named.flat_map(|operation| flow::forks(model, operation, true)).collect(),
        },
        Hazard::LostWork => {
            let inputs = named.flat_map(|operation| &model[operation].inputs);
            Rule::LostWork {
                owed: inputs.map(|&id| (model[id].name.clone(), flow::owed(model, id))).collect(),
            }
        }
        Hazard::MessageIdentity => {
            let identities = model.effects.iter().filter_map(|effect| match effect.kind {
                EffectKind::Message { channel, schema } if model[channel].name == subject => {
                    let paths = model[channel].identity.value.as_ref()?.get(schema)?;
                    Some((
                        effect.name.clone(),
                        paths.iter().map(|path| path.0.clone()).collect::<Vec<FieldPath>>(),
                    ))
                }
                _ => None,
            });
            Rule::MessageIdentity { identities: identities.collect() }
        }
    }
}

fn retryable(result: Option<&ResultType>) -> BTreeSet<String> {
    let errors = result.into_iter().flat_map(|result| &result.errors);
    errors
        .filter(|error| error.disposition.value == Disposition::Retryable)
        .map(|error| error.class.clone())
        .collect()
}

/// The facts of these operations. Requests always reach their target; messages only if `follow_messages`.
pub fn facts(model: &Model, operations: &[OperationId], scope: &UnderTest, follow_messages: bool) -> Facts {
    let mut facts = Facts::default();
    for &operation in operations.iter().filter(|&&operation| scope.has(operation)) {
        for &input in &model[operation].inputs {
            let declared = InputFacts {
                operation: model[operation].name.clone(),
                repeats: repeats(model, input),
                retryable: retryable(model[input].request().map(|request| &request.result)),
            };
            facts.inputs.insert(model[input].name.clone(), declared);
        }
        for effect in flow::effects(model, operation) {
            let receivers = model.receivers(effect).into_iter().map(|input| &model[input]);
            let followed = receivers.filter(|input| follow_messages || input.request().is_some());
            let declared = EffectFacts {
                schema: model.payload_schema(effect).map(|schema| model[schema].name.clone()),
                receivers: followed
                    .filter(|input| scope.has(input.operation))
                    .map(|input| input.name.clone())
                    .collect(),
                side_effect_free: model.is_side_effect_free(effect),
                retryable: retryable(model.result_type(effect)),
            };
            facts.effects.insert(model[effect].name.clone(), declared);
        }
        for object in flow::statements(model, operation).filter_map(|statement| statement.kind.object()) {
            let object = &model[object];
            let declared = ObjectFacts {
                identity: object.identity.iter().map(Path::to_string).collect(),
                fields: model.field_names(object.schema).into_iter().map(str::to_owned).collect(),
                version: object.version.as_ref().map(Path::to_string),
            };
            facts.objects.insert(object.name.clone(), declared);
        }
    }
    facts
}
