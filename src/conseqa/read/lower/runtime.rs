//! Gives each input the runtime facts that hold for it, wherever its generation writes them.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::names::{Declared, Kind};
use crate::conseqa::model::{
    Assignment, Batching, ChannelId, Delivery, Dispatch, Fact, Generation, InputId, InputKind, Limit,
    Mapping, MessageInput, ObjectId, Order, Pool, PoolId, Routing, SchemaId,
};
use crate::conseqa::read::place::Place;
use crate::source::Diagnostic;
use crate::source::Origin;

/// How a topic or an input groups and orders its messages.
#[derive(Clone)]
struct Transport {
    grouping: Fact<Option<Mapping>>,
    order: Fact<Order>,
    /// The map that declares it, and whether that says anything.
    origin: Origin,
    is_stated: bool,
}

type Topics = FxHashMap<ChannelId, Transport>;

impl<'a> Lowering<'a> {
    pub(super) fn runtime(&mut self, runtime: Place<'a>) {
        self.fill(&[Kind::Pool], |model| &mut model.pools, |_, declared| Some(pool(declared)));
        let topics = self.topics(runtime);
        for input in self.model.input_ids() {
            if let Some(transport) = self.model[input].message().and_then(|it| topics.get(&it.channel)) {
                self.set_transport(input, transport.clone());
            }
        }
        let are_topics_intact = self.problems.is_intact(runtime.get("topics").origin);
        for (input, channel, entry) in self.message_entries(runtime.get("subscriptions"), Kind::Topic) {
            let is_keyless = self.subscription(input, channel, entry, topics.get(&channel));
            self.require_routing_key(is_keyless && are_topics_intact, entry);
        }
        for (input, channel, entry) in self.message_entries(runtime.get("outboxes"), Kind::Outbox) {
            let transport = self.transport(entry, channel, &self.model[input].schemas.clone());
            let is_keyless = self.message_dispatch(input, entry, transport);
            self.require_routing_key(is_keyless, entry);
        }
        self.at_most_one(Kind::Router, "this request input already has a router", Self::router);
        self.at_most_one(Kind::Layout, "this object already has a storage layout", Self::layout);
    }

    fn topics(&mut self, runtime: Place<'a>) -> Topics {
        let entries: Vec<(Option<u32>, Place<'a>)> = if self.model.generation <= Generation::Inline {
            self.names
                .of(&[Kind::Topic])
                .into_iter()
                .map(|topic| (self.names.id(topic), topic.body))
                .collect()
        } else {
            let written = runtime.get("topics").entries();
            written.into_iter().map(|(name, entry)| (self.id(name, Kind::Topic), entry)).collect()
        };
        let lower = |(id, entry): (Option<u32>, Place<'a>)| {
            let channel = ChannelId(id?);
            Some((channel, self.transport(entry, channel, &self.model[channel].messages.clone())))
        };
        entries.into_iter().filter_map(lower).collect()
    }

    /// `covered` are the schemas that a grouping must map.
    fn transport(&mut self, entry: Place<'a>, channel: ChannelId, covered: &[SchemaId]) -> Transport {
        let ordering = entry.get("ordering");
        let (grouped_by, map) = match (entry.get("partitioning").given(), ordering.is_map()) {
            (Some(partitioning), _) => (partitioning, partitioning.get("mapping")),
            (None, true) => (ordering, ordering.get("mapping")),
            (None, false) => (entry.get("grouping"), entry.get("grouping")),
        };
        let mapping =
            map.given().map(|map| self.mapping(map, &self.model[channel].clone(), ordering.is_map()));
        for schema in covered {
            let is_mapped =
                mapping.as_ref().is_none_or(|it| it.0.binary_search_by_key(schema, |it| it.0).is_ok());
            let message =
                format_args!("this mapping must also give a key for `{}`", self.model[*schema].name);
            self.problems.require(is_mapped, map.origin, message);
        }
        let order = match ordering.text().unwrap_or(ordering.kind()) {
            "none" | "unordered" => Order::Unordered,
            "global" => Order::Global,
            "within_group" | "partition" | "keyed" => Order::WithinGroup,
            _ => Order::Unspecified,
        };
        if order == Order::WithinGroup && mapping.is_none() && self.problems.is_intact(entry.origin) {
            let needed = if ordering.word() == "partition" { "keyed `partitioning`" } else { "a `grouping`" };
            let message = format!("`{}` needs {needed} beside it", ordering.word());
            self.problems.object(Diagnostic::new(ordering.origin, message));
        }
        let is_stated = ordering.is_given() || mapping.is_some();
        Transport {
            grouping: grouped_by.fact(mapping),
            order: ordering.fact(order),
            origin: entry.origin,
            is_stated,
        }
    }

    fn change_message(&mut self, input: InputId, change: impl FnOnce(&mut MessageInput)) {
        if let InputKind::Message(message) = &mut self.model.inputs[input.index()].kind {
            change(message);
        }
    }

    fn set_transport(&mut self, input: InputId, transport: Transport) {
        self.change_message(input, |it| (it.grouping, it.order) = (transport.grouping, transport.order));
    }

    /// The entries of a map by operation and input, for inputs that take from this kind of channel.
    fn message_entries(&mut self, map: Place<'a>, kind: Kind) -> Vec<(InputId, ChannelId, Place<'a>)> {
        let mut found = Vec::new();
        for (operation, inputs) in map.entries() {
            let operation = self.find(operation, Kind::Operation);
            for (name, entry) in inputs.entries() {
                let Some(input) = self.id_in(name, Kind::Input, operation).map(InputId) else { continue };
                let channel = self.model[input].message().map(|message| message.channel);
                match channel.filter(|id| self.model[*id].outbox_of.is_some() == (kind == Kind::Outbox)) {
                    Some(channel) => found.push((input, channel, entry)),
                    None => {
                        let wanted = if kind == Kind::Outbox { "an outbox input" } else { "a subscription" };
                        let message = format!("`{}` is not {wanted}", name.word());
                        self.problems.object(Diagnostic::new(name.origin, message));
                    }
                }
            }
        }
        found
    }

    /// Says whether the entry routes by a key that neither it nor its topic has.
    fn subscription(
        &mut self,
        input: InputId,
        channel: ChannelId,
        entry: Place<'a>,
        topic: Option<&Transport>,
    ) -> bool {
        let own = self.transport(entry, channel, &self.model[input].schemas.clone());
        let topic = topic.filter(|topic| topic.is_stated);
        let own_grouping = own.grouping.value.as_ref().map(|_| own.grouping.origin);
        if let Some(topic) = topic.filter(|_| own.is_stated) {
            let message = "a topic and its subscription must not both have `grouping` or `ordering`";
            let error = Diagnostic::new(own_grouping.unwrap_or(own.order.origin), message);
            self.problems.object(error.related(topic.origin, "the topic's"));
        }
        self.message_dispatch(input, entry, topic.cloned().unwrap_or(own)) && own_grouping.is_none()
    }

    fn require_routing_key(&mut self, is_keyless: bool, entry: Place<'a>) {
        let key = entry.get("dispatch").get("routing").get("key");
        let message = match key.word() {
            "topic_key" => "`topic_key` needs a keyed `ordering` on the topic",
            "partition_key" => "`partition_key` needs keyed `partitioning`",
            _ => "`grouping_key` needs a `grouping`, on the topic or on this subscription",
        };
        self.problems.require(!is_keyless || !self.problems.is_intact(entry.origin), key.origin, message);
    }

    /// Says whether the entry routes by a key that the transport lacks.
    fn message_dispatch(&mut self, input: InputId, entry: Place<'a>, transport: Transport) -> bool {
        let dispatch = entry.get("dispatch");
        let key = transport.grouping.value.clone();
        let is_keyless = key.is_none() && dispatch.get("routing").is_given();
        self.set_transport(input, transport);
        let batching = dispatch.get("batching").get("ordering");
        self.change_message(input, |message| {
            message.delivery = entry.get("delivery").given().map_or(message.delivery, delivery);
            message.batching = batching.fact(match batching.text() {
                None => Batching::None,
                Some("preserved") => Batching::OrderPreserved,
                Some(_) => Batching::OrderUnspecified,
            });
        });
        self.set_pool(input, dispatch, key);
        is_keyless
    }

    fn set_pool(&mut self, input: InputId, dispatch: Place<'a>, key: Option<Mapping>) {
        // The first form of an outbox has no `routing` around its `member_assignment`.
        let routing =
            if dispatch.get("member_assignment").is_given() { dispatch } else { dispatch.get("routing") };
        let assignment = routing.get("member_assignment").given().map(|written| {
            let is_hashed = written.kind() == "consistent_hash";
            written.fact(if is_hashed { Assignment::ConsistentHash } else { Assignment::RoundRobin })
        });
        let routing = routing.fact(assignment.map(|assignment| Routing { key, assignment }));
        if let Some(pool) = self.id(dispatch.get("pool"), Kind::Pool).map(PoolId) {
            self.model.inputs[input.index()].dispatch = dispatch.fact(Dispatch::Pool { pool, routing });
        }
    }

    /// Lowers each declaration of a kind. No two may be about one thing.
    fn at_most_one(&mut self, kind: Kind, message: &str, lower: fn(&mut Self, Place<'a>) -> Option<u32>) {
        let mut seen = FxHashMap::default();
        for declared in self.names.of(&[kind]) {
            if let Some(first) =
                lower(self, declared.body).and_then(|subject| seen.insert(subject, declared.origin))
            {
                self.problems
                    .object(Diagnostic::new(declared.origin, message).related(first, "the other one"));
            }
        }
    }

    fn router(&mut self, body: Place<'a>) -> Option<u32> {
        self.find(body.get("pool"), Kind::Pool);
        let input = self.boundary(body.get("boundary"))?;
        let schema = self.model[input].schemas[0];
        let key =
            body.get("routing").get("key").given().map(|key| self.tuple(key, schema, "a router's `key`"));
        self.set_pool(input, body, key.map(|paths| Mapping(vec![(schema, paths)])));
        Some(input.0)
    }

    fn layout(&mut self, body: Place<'a>) -> Option<u32> {
        let data_model = self.find(body.get("object").get("data_model"), Kind::DataModel);
        let object = self.id_in(body.get("object").get("object"), Kind::Object, data_model)?;
        self.tuple(body.get("partition_key"), self.model[ObjectId(object)].schema, "a `partition_key`");
        Some(object)
    }
}

fn pool(Declared { name, origin, body, .. }: Declared<'_>) -> Pool {
    let handoff = body.get("execution_handoff");
    let member_concurrency = limit(body.get("member_concurrency"));
    Pool {
        name: name.into(),
        origin,
        member_concurrency,
        exclusive_handoff: handoff.fact(handoff.is_given()),
    }
}

pub fn limit(place: Place<'_>) -> Fact<Limit> {
    place.fact(match (place.kind(), place.get("value").count()) {
        ("unbounded", _) => Limit::Unbounded,
        (_, Some(most)) => Limit::Bounded(most),
        _ => Limit::Unspecified,
    })
}

pub fn delivery(place: Place<'_>) -> Fact<Delivery> {
    place.fact(match place.word() {
        "at_most_once" => Delivery::AtMostOnce,
        "at_least_once" => Delivery::AtLeastOnce,
        _ => Delivery::Unspecified,
    })
}
