//! Where each declaration stands in its generation's files, and how new values are spelt.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::Proposer;
use crate::conseqa::fix::document::Place;
use crate::conseqa::model::{
    ChannelId, EffectId, Generation, InputId, OperationId, Path, SchemaId, Statement, StatementKind,
    StepKind, TransactionId, Work,
};

/// A field of an input.
pub type InputField = (InputId, Path);

pub fn kind(word: &str) -> Value {
    json!({"kind": word})
}

/// Values that depend on nothing.
pub fn no_values() -> Value {
    json!({"kind": "deterministic", "from": []})
}

pub fn path_value(path: &Path) -> Value {
    let needs_list = path.0.iter().any(|part| part.contains('.') || part.trim() != part);
    if needs_list { json!(path.0) } else { path.to_string().into() }
}

pub fn paths_value(paths: &[Path]) -> Value {
    paths.iter().map(path_value).collect()
}

pub fn fields_text(fields: &[InputField]) -> String {
    fields.iter().map(|(_, path)| path).unique().join(", ")
}

impl Proposer<'_> {
    pub(super) fn operation_place(&self, operation: OperationId) -> Place {
        Place::of(&["operations", &self.model[operation].name])
    }

    pub(super) fn input_place(&self, input: InputId) -> Place {
        self.operation_place(self.model[input].operation).at("inputs").at(&self.model[input].name)
    }

    pub(super) fn channel_place(&self, channel: ChannelId) -> Place {
        let channel = &self.model[channel];
        match channel.outbox_of {
            Some(owner) => Place::of(&["data_models", &self.model[owner].name, "outboxes", &channel.name]),
            None => Place::of(&["topics", &channel.name]),
        }
    }

    pub(super) fn transaction_place(&self, id: TransactionId) -> Option<Place> {
        let transaction = &self.model[id];
        let operation = self.operation_place(transaction.operation);
        if self.model.generation == Generation::Catalog {
            return Some(operation.at("transactions").at(&transaction.name));
        }
        let declares = |value: &Value| value["id"] == transaction.name && value["steps"].is_array();
        self.document.search(&operation.at("program"), &declares).pop()
    }

    /// `None` for an effect of a transition.
    pub(super) fn effect_place(&self, id: EffectId) -> Option<Place> {
        let name = &self.model[id].name;
        let operation = self.operation_place(self.owner(id)?);
        if self.model.generation == Generation::Catalog {
            let place = operation.at("effects").at(name);
            return self.document.get(&place).is_object().then_some(place);
        }
        let site = self.document.search(&operation.at("program"), &|value| value["effect_id"] == *name).pop();
        site.map(|site| site.at("effect"))
    }

    /// The map that holds the `delivery` and `dispatch` of a message input.
    pub(super) fn transport_place(&self, id: InputId) -> Place {
        if self.model.generation <= Generation::Inline {
            return self.input_place(id);
        }
        let input = &self.model[id];
        let section = if self.is_outbox(id) { "outboxes" } else { "subscriptions" };
        Place::of(&["runtime", section, &self.model[input.operation].name, &input.name])
    }

    pub(super) fn is_outbox(&self, input: InputId) -> bool {
        self.model[input].message().is_some_and(|message| self.model[message.channel].outbox_of.is_some())
    }

    /// The operation of each step that runs the effect.
    pub(super) fn sites(&self, effect: EffectId) -> impl Iterator<Item = OperationId> {
        let runs = move |work: &Work| self.model.effect_of(work) == effect;
        self.model.steps.iter().filter_map(move |step| match &step.kind {
            StepKind::Execute { work, .. } | StepKind::Launch { work, .. } if runs(work) => {
                Some(step.operation)
            }
            _ => None,
        })
    }

    pub(super) fn owner(&self, id: EffectId) -> Option<OperationId> {
        let stages =
            |each: &Statement| matches!(each.kind, StatementKind::WriteOutbox { effect, .. } if effect == id);
        let stager = || self.model.transactions.iter().find(|each| each.statements.iter().any(stages));
        self.sites(id).next().or_else(|| Some(stager()?.operation))
    }

    pub(super) fn reference(&self, (input, path): &InputField) -> Value {
        json!({"source": format!("input:{}", self.model[*input].name), "path": path_value(path)})
    }

    pub(super) fn key_value(&self, fields: &[InputField]) -> Value {
        json!({"components": fields.iter().map(|field| self.reference(field)).collect_vec()})
    }

    pub(super) fn mapping_value(&self, tuples: impl IntoIterator<Item = (SchemaId, Value)>) -> Value {
        let named = tuples.into_iter().map(|(schema, tuple)| (self.model[schema].name.clone(), tuple));
        named.collect::<Map<_, _>>().into()
    }
}
