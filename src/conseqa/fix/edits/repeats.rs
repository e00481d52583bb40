//! Edits that make a second attempt harmless: commit keys, idempotency keys and stable results.

use itertools::Itertools;
use serde_json::{Value, json};

use super::places::{InputField, fields_text};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{
    Deduplication, EffectId, EffectKind, External, ExternalIdempotency, InputId, Key, OperationId,
    ResultReplay, Source, Step, StepKind, TransactionId,
};
use crate::finding::trace::Trace;

/// The key under which an external system recognises a repeat.
struct CallKey {
    text: String,
    /// `None` if the model already declares it.
    new: Option<Value>,
}

impl Proposer<'_> {
    pub(super) fn against_repeats(&self, trace: &Trace) -> Vec<Edit> {
        let commits = self.transactions_run(trace, 2).into_iter().filter_map(|id| self.key_commit(id));
        let calls = self.effects_run(trace, 2).into_iter().flat_map(|id| self.steady_call(id));
        commits.chain(calls).collect()
    }

    /// The fields that say that two attempts through this input are one piece of work.
    pub(super) fn work_key(&self, input: InputId) -> Option<Vec<InputField>> {
        let operation = &self.model[self.model[input].operation];
        let paths = |key: &Key| {
            let paths = key.components.iter().map(|part| part.path.clone());
            (self.model.trigger(key) == Some(input)).then(|| paths.collect_vec())
        };
        let mut identities = self.model[input].schemas.iter().map(|&id| self.model.input_identity(input, id));
        let paths = (operation.idempotency.iter().find_map(|fact| paths(&fact.value.key)))
            .or_else(|| identities.all_equal_value().ok()?.map(<[_]>::to_vec))
            .or_else(|| operation.recoverability.iter().find_map(|fact| paths(&fact.value.key)))?;
        Some(paths.into_iter().map(|path| (input, path)).collect())
    }

    /// A key needs a part from every input, or all attempts through the others would count as one.
    fn operation_key(&self, operation: OperationId) -> Option<Vec<InputField>> {
        let keys: Option<Vec<_>> = self.model[operation].inputs.iter().map(|&id| self.work_key(id)).collect();
        keys.map(|keys| keys.concat()).filter(|key| !key.is_empty())
    }

    fn key_commit(&self, id: TransactionId) -> Option<Edit> {
        let transaction = &self.model[id];
        let runs = |step: &&Step| matches!(step.kind, StepKind::Transaction { transaction, .. } if transaction == id);
        // Under one key, the second of two steps that name the transaction would be skipped.
        self.model.steps.iter().filter(runs).exactly_one().ok()?;
        let key = self.operation_key(transaction.operation)?;
        let (name, fields) = (&transaction.name, fields_text(&key));
        let instead = match &transaction.deduplication.value {
            Deduplication::By(old) if is_key(old, &key) => return None,
            Deduplication::By(old) => format!(" in place of {}", self.model.key_text(old)),
            _ => String::new(),
        };
        let declaration = json!({"kind": "deduplicated_by", "key": self.key_value(&key)});
        Some(Edit {
            title: format!("Key the commit of {name} by {fields}{instead}"),
            promise: format!(
                "In the same transaction, insert {fields} into a unique column, with whatever later steps use \
                 of the commit. If it is already there, skip the body and go on with what is stored."
            ),
            cost: Cost::Record,
            origin: transaction.deduplication.origin,
            changes: vec![self.transaction_place(id)?.set("idempotency", declaration)],
        })
    }

    pub(super) fn steady_call(&self, id: EffectId) -> Vec<Edit> {
        let (EffectKind::External(external), Some(place)) = (&self.model[id].kind, self.effect_place(id))
        else {
            return Vec::new();
        };
        let mut edits = self.final_errors(id, external, &place);
        // Under one key, the calls of two steps that name the effect would count as one.
        let Ok(operation) = self.sites(id).exactly_one() else { return edits };
        let old = external.identity.value.as_ref();
        let new = self.operation_key(operation).filter(|new| old.is_none_or(|old| !is_key(old, new)));
        let old = old.map(|key| CallKey { text: self.model.key_text(key), new: None });
        let new = new.map(|key| CallKey { text: fields_text(&key), new: Some(self.key_value(&key)) });
        for key in old.iter().chain(&new) {
            edits.extend(self.key_call(id, external, &place, key));
            edits.extend(self.stable_result(id, external, &place, key));
        }
        edits
    }

    fn key_call(&self, id: EffectId, external: &External, place: &Place, key: &CallKey) -> Option<Edit> {
        let CallKey { text, new } = key;
        let changes = match external.idempotency.value {
            ExternalIdempotency::SideEffectFree => return None,
            ExternalIdempotency::IdenticalPerIdentity if new.is_none() => return None,
            _ if self.since_dsl(1) => {
                with_identity(place, key, place.set("idempotency", "identical_per_identity"))
            }
            _ => vec![place.set("idempotency", json!({"kind": "deduplicated_by", "key": new.as_ref()?}))],
        };
        let answer = if self.since_dsl(1) { "" } else { " and repeat its first answer" };
        Some(Edit {
            title: format!("Give {} the idempotency key {text}", self.model[id].name),
            promise: format!(
                "Send {text} as the idempotency key of every call to {}. For a key that it has seen, that \
                 system must do nothing more{answer}, for as long as a retry can come.",
                external.system
            ),
            cost: Cost::Key,
            origin: external.idempotency.origin,
            changes,
        })
    }

    fn stable_result(&self, id: EffectId, external: &External, place: &Place, key: &CallKey) -> Option<Edit> {
        let stable = external.replay.value == ResultReplay::ReplayStable && key.new.is_none();
        (self.since_dsl(1) && external.result.is_some() && !stable).then(|| Edit {
            title: format!("Require one result of {} for each {}", self.model[id].name, key.text),
            promise: format!(
                "Send {} with every call to {}. That system, or a table of yours in front of it, must store the \
                 first success or final error for the key and give it to every later call.",
                key.text, external.system
            ),
            cost: Cost::StoredResult,
            origin: external.replay.origin,
            changes: with_identity(place, key, place.set("result_replay", "replay_stable")),
        })
    }
}

fn is_key(key: &Key, fields: &[InputField]) -> bool {
    let wanted = fields.iter().map(|(input, path)| (Source::Input(*input), path));
    key.components.iter().map(|part| (part.source, &part.path)).sorted().eq(wanted.sorted())
}

fn with_identity(place: &Place, key: &CallKey, change: Change) -> Vec<Change> {
    let identity = key.new.as_ref().map(|key| place.set("identity", json!({"kind": "keyed", "key": key})));
    identity.into_iter().chain([change]).collect()
}
