//! Edits that keep attempts with one key apart and in order, up to dsl 3.

use serde_json::{Value, json};

use super::places::{InputField, kind, path_value};
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{
    Batching, Dispatch, Generation, InputId, LaneRouting, Limit, Mapping, MessageInput, Obligation, Order,
    Property, SchemaId,
};

const SERIAL: Limit = Limit::Bounded(1);

fn serial() -> Value {
    json!({"kind": "bounded", "value": 1})
}

impl Proposer<'_> {
    pub(super) fn lanes(&self, obligation: &Obligation) -> Vec<Edit> {
        let Some(input) = self.model.trigger(&obligation.key) else { return Vec::new() };
        let key = &(input, obligation.key.components[0].path.clone());
        let mut edits = if self.model.generation <= Generation::Inline {
            vec![self.route_to_lane(key), self.single_lane(input), self.serial_lane(input)]
        } else {
            vec![
                self.route_to_member(key),
                self.serial_member(input),
                self.hand_off(input),
                self.order_batches(input),
            ]
        };
        edits.push(self.order_by_key(key));
        if obligation.property == Property::Serialization {
            edits.extend([self.invocation_lock(key), self.serial_operation(input)]);
        }
        edits.into_iter().flatten().collect()
    }

    /// Whether the mapping takes exactly this field from each schema of its input.
    fn maps_to(&self, mapping: Option<&Mapping>, (input, path): &InputField) -> bool {
        let maps =
            |&schema: &SchemaId| mapping.and_then(|map| map.get(schema)) == Some(std::slice::from_ref(path));
        self.model[*input].schemas.iter().all(maps)
    }

    /// The key's field in each schema. One that lacks it keeps its group, or else is grouped by its identity.
    fn grouping(&self, schemas: &[SchemaId], key: &InputField, wrap: fn(Value) -> Value) -> Option<Value> {
        let message = self.model[key.0].message()?;
        let field = |&schema: &SchemaId| {
            let own = self.model.resolve(schema, &key.1).map(|_| &key.1);
            let others = [&message.grouping.value, &self.model[message.channel].identity.value];
            let path =
                own.or_else(|| others.into_iter().flatten().find_map(|map| map.get(schema)?.first()))?;
            Some((schema, wrap(path_value(path))))
        };
        Some(self.mapping_value(schemas.iter().map(field).collect::<Option<Vec<_>>>()?))
    }

    /// Groups by the key, and keeps the order within each group.
    fn keyed_order(&self, key: &InputField, message: &MessageInput) -> Option<Vec<Change>> {
        let (input, channel) = (key.0, &self.model[message.channel]);
        let tuple = |path| json!([path]);
        let own = self.transport_place(input);
        let topic = Place::of(&["runtime", "topics", &channel.name]);
        if self.is_outbox(input) {
            let mapping = self.grouping(&self.model[input].schemas, key, tuple)?;
            let keyed = own.set("partitioning", json!({"kind": "keyed", "mapping": mapping}));
            return Some([vec![keyed, own.set("ordering", "partition")], self.runtime_entry(input)].concat());
        }
        if self.model.generation <= Generation::LayeredTopicKey {
            let layered = self.model.generation == Generation::LayeredTopicKey;
            let place = if layered { topic } else { self.channel_place(message.channel) };
            let mapping = self.grouping(&channel.messages, key, |path| path)?;
            return Some(vec![place.set("ordering", json!({"kind": "keyed", "mapping": mapping}))]);
        }
        let declared = self.document.get(&topic);
        let (place, schemas, entry) = if declared["grouping"].is_null() && declared["ordering"].is_null() {
            (own, &self.model[input].schemas, self.runtime_entry(input))
        } else {
            (topic, &channel.messages, Vec::new())
        };
        let mut changes = vec![place.set("grouping", self.grouping(schemas, key, tuple)?)];
        if message.order.value != Order::Global {
            changes.push(place.set("ordering", "within_group"));
        }
        Some([changes, entry].concat())
    }

    fn order_by_key(&self, key: &InputField) -> Option<Edit> {
        let message = self.model[key.0].message()?;
        let ordered = matches!(message.order.value, Order::WithinGroup | Order::Global);
        if ordered && self.maps_to(message.grouping.value.as_ref(), key) {
            return None;
        }
        let (channel, field) = (&self.model[message.channel].name, &key.1);
        Some(Edit {
            title: format!("Order {channel} by {field}"),
            promise: format!(
                "Publish with {field} as the partition key, on a broker that keeps each key's order."
            ),
            cost: Cost::Key,
            origin: message.order.origin,
            changes: self.keyed_order(key, message)?,
        })
    }

    fn route_to_lane(&self, (input, field): &InputField) -> Option<Edit> {
        let Dispatch::Lanes { routing, .. } = self.model[*input].dispatch.value else { return None };
        (!matches!(routing.value, LaneRouting::ByTopicKey | LaneRouting::SingleLane)).then(|| Edit {
            title: format!("Route {} by the topic's key", self.model[*input].name),
            promise: format!("Hand all messages with one {field} to the same lane."),
            cost: Cost::Key,
            origin: routing.origin,
            changes: vec![self.dispatch_place(*input).set("routing", "by_topic_key")],
        })
    }

    fn single_lane(&self, input: InputId) -> Option<Edit> {
        let Dispatch::Lanes { routing, .. } = self.model[input].dispatch.value else { return None };
        (routing.value != LaneRouting::SingleLane).then(|| Edit {
            title: format!("Put all of {} in one lane", self.model[input].name),
            promise: "Run one consumer, and never a second beside it.".into(),
            cost: Cost::OneAtATime,
            origin: routing.origin,
            changes: vec![self.dispatch_place(input).set("routing", "single_lane")],
        })
    }

    fn serial_lane(&self, input: InputId) -> Option<Edit> {
        let Dispatch::Lanes { concurrency, .. } = self.model[input].dispatch.value else { return None };
        (concurrency.value != SERIAL).then(|| Edit {
            title: format!("Run one attempt at a time in each lane of {}", self.model[input].name),
            promise: "Let a lane finish one message before it takes the next.".into(),
            cost: Cost::OnePerKey,
            origin: concurrency.origin,
            changes: vec![self.dispatch_place(input).set("lane_concurrency", serial())],
        })
    }

    fn serial_operation(&self, input: InputId) -> Option<Edit> {
        let id = self.model[input].operation;
        let concurrency = self.model[id].concurrency.filter(|limit| limit.value != SERIAL)?;
        Some(Edit {
            title: format!("Run one attempt of {} at a time", self.model[id].name),
            promise: "Run a single instance with a single thread, also during a deployment.".into(),
            cost: Cost::OneAtATime,
            origin: concurrency.origin,
            changes: vec![self.operation_place(id).at("execution").set("concurrency", serial())],
        })
    }

    fn route_to_member(&self, (id, field): &InputField) -> Option<Edit> {
        let (input, dispatch) = (&self.model[*id], self.dispatch_place(*id));
        let routed_by = match input.message() {
            None => json!([path_value(field)]),
            Some(_) if self.is_outbox(*id) => "partition_key".into(),
            Some(_) if self.model.generation == Generation::LayeredTopicKey => "topic_key".into(),
            Some(_) => "grouping_key".into(),
        };
        let (name, routing) = if self.is_outbox(*id) && !self.since_dsl(2) {
            ("member_assignment", kind("consistent_hash"))
        } else {
            ("routing", json!({"key": routed_by, "member_assignment": kind("consistent_hash")}))
        };
        (self.document.get(&dispatch)[name] != routing).then(|| Edit {
            title: format!("Route {} by its key, with consistent hashing", input.name),
            promise: format!("Hand all work with one {field} to the same member of {}.", self.pool_name(*id)),
            cost: Cost::Key,
            origin: input.dispatch.origin,
            changes: [vec![dispatch.set(name, routing)], self.runtime_entry(*id)].concat(),
        })
    }

    fn serial_member(&self, input: InputId) -> Option<Edit> {
        let title = format!("Run one attempt at a time on each member of {}", self.pool_name(input));
        let promise = "Let a worker finish one request or message before it takes the next.";
        self.pool_edit(input, ("member_concurrency", serial()), title, promise)
    }

    fn hand_off(&self, input: InputId) -> Option<Edit> {
        let title = format!("Give each key of {} one owner at a time", self.pool_name(input));
        let promise = "Make sure that a key's old worker has stopped before its new one starts.";
        let edit = self.pool_edit(input, ("execution_handoff", "exclusive_ownership".into()), title, promise);
        edit.filter(|_| self.model.generation == Generation::Dsl(3))
    }

    fn pool_edit(
        &self,
        input: InputId,
        (key, value): (&str, Value),
        title: String,
        promise: &str,
    ) -> Option<Edit> {
        let pool = self.pool_place(input);
        let origin = match self.model[input].dispatch.value {
            Dispatch::Pool { pool, .. } => self.model[pool].origin,
            _ => self.model[input].origin,
        };
        (self.document.get(&pool)[key] != value).then(|| {
            let changes = [vec![pool.set(key, value)], self.runtime_entry(input)].concat();
            Edit { title, promise: promise.into(), cost: Cost::OnePerKey, origin, changes }
        })
    }

    fn order_batches(&self, input: InputId) -> Option<Edit> {
        let batching = self.model[input].message()?.batching;
        (batching.value == Batching::OrderUnspecified).then(|| Edit {
            title: format!("Keep the order within each batch of {}", self.model[input].name),
            promise: "Handle the messages of a batch one after another, in their order.".into(),
            cost: Cost::OnePerKey,
            origin: batching.origin,
            changes: vec![self.dispatch_place(input).at("batching").set("ordering", "preserved")],
        })
    }

    fn invocation_lock(&self, key: &InputField) -> Option<Edit> {
        let id = self.model[key.0].operation;
        let (operation, field) = (&self.model[id], &key.1);
        (self.model.generation == Generation::Dsl(3) && operation.invocation_lock.is_none()).then(|| Edit {
            title: format!("Lock {} by {field}", operation.name),
            promise: format!(
                "Hold a lock on {field} from the start of an attempt to its end. It must not expire while its \
                 holder runs."
            ),
            cost: Cost::OnePerKey,
            origin: operation.origin,
            changes: vec![self.operation_place(id).set("invocation_lock", json!({"key": self.reference(key)}))],
        })
    }
}
