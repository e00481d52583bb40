//! Edits that declare what a model leaves open, or correct what it declares: identities and values.

use itertools::Itertools;
use serde_json::{Value, json};

use super::places::{InputField, fields_text, kind, path_value, paths_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{
    ChannelId, Effect, EffectId, EffectKind, Generation, InputId, OperationId, Path, SchemaId,
};
use crate::finding::trace::{Premise, PremiseKind, Trace};
use crate::source::Origin;

impl Proposer<'_> {
    /// The facts to declare, for each that the trace had to assume.
    pub(super) fn missing_facts(&self, trace: &Trace) -> Vec<Edit> {
        let model = self.model;
        let declare = |Premise { kind, subject, .. }: &Premise| -> Vec<Edit> {
            let input = model.input_ids().find(|&id| model[id].name == *subject);
            let channel = model.channel_ids().find(|&id| model[id].name == *subject);
            let effect = model.effect_ids().find(|&id| model[id].name == *subject);
            match kind {
                PremiseKind::Identity => (input.and_then(|id| self.identify_request(id)).into_iter())
                    .chain(channel.and_then(|id| self.identify_messages(id)))
                    .collect(),
                PremiseKind::Derivation => self.determine_values(subject).into_iter().collect(),
                PremiseKind::Delivery => input.and_then(|id| self.at_most_once(id)).into_iter().collect(),
                PremiseKind::Isolation => self.isolate(trace),
                PremiseKind::ExternalIdempotency | PremiseKind::ResultReplay | PremiseKind::Disposition => {
                    effect.map_or(Vec::new(), |id| self.steady_call(id))
                }
                _ => Vec::new(),
            }
        };
        trace.assumed.iter().flat_map(declare).collect()
    }

    fn identify_request(&self, id: InputId) -> Option<Edit> {
        let identity = &self.model[id].request()?.identity;
        let key = self.work_key(id).filter(|_| identity.value.is_none())?;
        let (fields, paths) = (fields_text(&key), key.into_iter().map(|(_, path)| path).collect_vec());
        let declaration = json!({"kind": "keyed", "fields": paths_value(&paths)});
        Some(Edit {
            title: format!("Declare that {fields} identifies a request to {}", self.model[id].name),
            promise: format!(
                "Before any other work, store {fields} in a unique column, with the payload. Refuse a request that \
                 has the {fields} of an earlier one but another payload."
            ),
            cost: Cost::Record,
            origin: identity.origin,
            changes: vec![self.input_place(id).set("identity", declaration)],
        })
    }

    /// Identifies each schema that has no identity by its consumer's key, or else by what is propagated into it.
    fn identify_messages(&self, id: ChannelId) -> Option<Edit> {
        let model = self.model;
        let consumer_key = |schema: SchemaId| {
            let admits = |&input: &InputId| {
                model[input].message().is_some_and(|message| message.channel == id)
                    && model[input].schemas.contains(&schema)
            };
            let key = model.input_ids().filter(admits).find_map(|input| self.work_key(input))?;
            Some(key.into_iter().map(|(_, path)| path).collect())
        };
        let declared = model[id].identity.value.as_ref();
        let open =
            model[id].messages.iter().filter(|&&schema| declared.and_then(|map| map.get(schema)).is_none());
        let key = |schema| consumer_key(schema).or_else(|| self.propagated(id, schema));
        self.message_identity(id, open.filter_map(|&schema| Some((schema, key(schema)?))).collect())
    }

    /// The fields of a message that a producer fills from its own idempotency key.
    fn propagated(&self, id: ChannelId, wanted: SchemaId) -> Option<Vec<Path>> {
        let produces = |effect: &&Effect| match effect.kind {
            EffectKind::Message { channel, schema } => (channel, schema) == (id, wanted),
            _ => false,
        };
        let link =
            self.model.effects.iter().filter(produces).find_map(|effect| effect.links.value.first())?;
        Some(link.target.components.iter().map(|part| part.path.clone()).collect())
    }

    fn message_identity(&self, id: ChannelId, tuples: Vec<(SchemaId, Vec<Path>)>) -> Option<Edit> {
        let channel = &self.model[id];
        let fields = tuples.iter().map(|(_, paths)| paths.iter().join(", ")).unique().join(" or ");
        let identity = self.channel_place(id).at("message_identity");
        let entries = tuples
            .iter()
            .map(|(schema, paths)| identity.at("mapping").set(&self.model[*schema].name, paths_value(paths)));
        (!tuples.is_empty()).then(|| Edit {
            title: format!("Declare that {fields} identifies a message of {}", channel.name),
            promise: format!(
                "Have every producer give each new message its own {fields}, and repeat a message unchanged. \
                 Consumers must tell messages apart by nothing else."
            ),
            cost: Cost::Nothing,
            origin: channel.identity.origin,
            changes: [identity.set("kind", "keyed")].into_iter().chain(entries).collect(),
        })
    }

    /// For a channel whose declared identity two different messages of the trace share.
    pub(super) fn reidentify(&self, channel_name: &str, trace: &Trace) -> Vec<Edit> {
        let mut edits = Vec::new();
        for effect in self.effects_run(trace, 1) {
            let EffectKind::Message { channel, schema } = self.model[effect].kind else { continue };
            let declared =
                self.model[channel].identity.value.as_ref().and_then(|mapping| mapping.get(schema));
            let Some(identity) = declared.filter(|_| self.model[channel].name == channel_name) else {
                continue;
            };
            match self.propagated(channel, schema) {
                Some(paths) if paths == identity => {}
                Some(paths) => edits.extend(self.message_identity(channel, vec![(schema, paths)])),
                None => edits.extend(self.propagate(effect, identity)),
            }
        }
        edits
    }

    fn propagate(&self, id: EffectId, identity: &[Path]) -> Option<Edit> {
        let effect = &self.model[id];
        let input = self.model[self.owner(id)?].inputs.iter().exactly_one().ok()?;
        let key = self.work_key(*input).filter(|key| key.len() == identity.len())?;
        let target = |path| json!({"source": format!("effect:{}", effect.name), "path": path_value(path)});
        let targets = identity.iter().map(target).collect_vec();
        let link = json!({"source": self.key_value(&key), "target": {"components": targets}});
        let place = self.effect_place(id)?;
        let mut changes = vec![Change::Insert(place.at("idempotency_key_propagation"), 0, link)];
        changes.extend(self.add_roots(&place.parent().at("values").at("from"), &key));
        let (from, to) = (fields_text(&key), identity.iter().join(", "));
        Some(Edit {
            title: format!("Carry {from} into the {to} of {}", effect.name),
            promise: format!("Compute the message's {to} from the input's {from} alone."),
            cost: Cost::Key,
            origin: effect.links.origin,
            changes,
        })
    }

    /// A propagation has effect only if its source is a root of the values.
    fn add_roots(&self, roots: &Place, fields: &[InputField]) -> Vec<Change> {
        let Some(listed) = self.document.get(roots).as_array() else { return Vec::new() };
        let missing = fields.iter().map(|field| self.reference(field)).filter(|root| !listed.contains(root));
        missing.map(|root| Change::Insert(roots.clone(), listed.len(), root)).collect()
    }

    /// `subject` is a transaction, an effect or an operation.
    fn determine_values(&self, subject: &str) -> Option<Edit> {
        let (operation, origin, places) = self.open_values(subject)?;
        let roots = self.model[operation].inputs.iter().flat_map(|&input| self.payload_fields(input));
        let roots = roots.map(|root| self.reference(&root)).collect_vec();
        let values = json!({"kind": "deterministic", "from": roots});
        (!places.is_empty()).then(|| Edit {
            title: format!("Declare that the values of {subject} depend on the input alone"),
            promise:
                "Compute them from the request or message only: no clock, no random number, no fresh id and \
                      nothing that is read."
                    .into(),
            cost: Cost::Nothing,
            origin,
            changes: places.into_iter().map(|place| Change::Set(place, values.clone())).collect(),
        })
    }

    fn payload_fields(&self, input: InputId) -> Vec<InputField> {
        let schemas = &self.model[input].schemas;
        let names = schemas.iter().take(1).flat_map(|&schema| self.model.field_names(schema));
        let everywhere =
            |path: &Path| schemas.iter().all(|&schema| self.model.resolve(schema, path).is_some());
        names.map(|name| Path(vec![name.to_owned()])).filter(everywhere).map(|path| (input, path)).collect()
    }

    /// The derivations of the subject that are `unspecified`.
    fn open_values(&self, subject: &str) -> Option<(OperationId, Origin, Vec<Place>)> {
        let model = self.model;
        let open = |holders: Vec<Place>| {
            let keys = ["values", "insert_values", "update_values"];
            let places = holders.iter().flat_map(|holder| keys.map(|key| holder.at(key)));
            places.filter(|place| *self.document.get(place) == kind("unspecified")).collect()
        };
        if let Some(id) = model.transaction_ids().find(|&id| model[id].name == subject) {
            let holders = self.document.search(&self.transaction_place(id)?, &Value::is_object);
            return Some((model[id].operation, model[id].origin, open(holders)));
        }
        if let Some(id) = model.effect_ids().find(|&id| model[id].name == subject) {
            let key = if model.generation == Generation::Catalog { "effect" } else { "effect_id" };
            let operation = self.owner(id)?;
            let holders =
                self.document.search(&self.operation_place(operation), &|site| site[key] == subject);
            return Some((operation, model[id].origin, open(holders)));
        }
        let id = model.operation_ids().find(|&id| model[id].name == subject)?;
        let returns = self.document.search(&self.operation_place(id), &|step| step["kind"] == "return");
        Some((id, model[id].origin, open(returns.iter().map(|step| step.at("outcome")).collect())))
    }
}
