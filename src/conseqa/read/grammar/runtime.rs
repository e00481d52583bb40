//! Delivery, order, pools and routing.

use super::Form::{Is, Kinds, List, Record, Table, Text, Word};
use super::effect::BOUNDARY;
use super::value::{LIMIT, MAPPING, PATH};
use super::{Key, Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::{Dsl, Layered, LayeredTopicKey};

#[rustfmt::skip]
pub static RUNTIME: Shape = shape("runtime", Record(&[
    key("topics", Table(&TOPIC), "Grouping and order for all subscriptions of a topic.").optional(),
    key("subscriptions", Table(&SUBSCRIPTIONS), "By operation, then by input: how messages reach it.").optional(),
    key("outboxes", Table(&OUTBOXES), "By operation, then by input: how an outbox is drained.").optional(),
    key("execution_pools", Table(&POOL), "The groups of workers that run attempts.").optional(),
    key("routers", Table(&ROUTER), "Which pool serves a request input.").optional(),
    key("storage_layouts", Table(&LAYOUT), "How rows are partitioned. No verdict depends on it.").optional(),
]));

#[rustfmt::skip]
pub static DELIVERY: Shape = shape("delivery", Word(&[
    UNSPECIFIED,
    word("at_most_once", "A message may be lost, but never comes twice."),
    word("at_least_once", "A message is never lost, but may come twice."),
]));

#[rustfmt::skip]
pub static TOPIC_ORDER: Shape = shape("topic_order", Kinds(&[
    UNSPECIFIED,
    word("unordered", "Any order."),
    word("global", "One order for all messages."),
    kind("keyed", "One order for each key.", &[key("mapping", Table(&PATH), "The key field of each schema.")]),
]));

#[rustfmt::skip]
static ORDER: Shape = shape("order", Word(&[
    word("none", "Any order."),
    word("global", "One order for all messages."),
    word("within_group", "One order for each group. Needs `grouping`."),
]));

const fn grouping() -> Key {
    let about = "For each schema, the fields on which the messages of one group agree.";
    key("grouping", Is(&MAPPING), about).optional().since(Layered)
}

const fn ordering() -> Key {
    key("ordering", Is(&ORDER), "The order of delivery.").optional().since(Layered)
}

const fn delivery() -> Key {
    key("delivery", Is(&DELIVERY), "Whether a message can be lost or repeated.")
}

const fn pool() -> Key {
    key("pool", Text, "The execution pool that runs the attempts.")
}

const fn assignment() -> Key {
    key("member_assignment", Is(&ASSIGNMENT), "How a member of the pool is chosen.")
}

#[rustfmt::skip]
static ASSIGNMENT: Shape = shape("member_assignment", Kinds(&[
    word("consistent_hash", "One key goes to one member, until the members change."),
    word("round_robin", "Any member, whatever the key."),
]));

#[rustfmt::skip]
static TOPIC: Shape = shape("topic_runtime", Record(&[
    grouping(),
    ordering(),
    key("ordering", Is(&TOPIC_ORDER), "The order of delivery.").only(LayeredTopicKey),
]));

static SUBSCRIPTIONS: Shape = shape("subscription_runtimes", Table(&SUBSCRIPTION));

#[rustfmt::skip]
static SUBSCRIPTION: Shape = shape("subscription_runtime", Record(&[
    delivery(),
    grouping(),
    ordering(),
    key("dispatch", Record(&[
        pool(),
        key("routing", Record(&[
            key("key", Word(&[
                word("topic_key", "The topic's ordering key.").until(LayeredTopicKey),
                word("grouping_key", "The message's group.").since(Layered),
            ]), "What messages are routed by."),
            assignment(),
        ]), "Which member gets a message.").optional(),
    ]), "Where attempts run."),
]));

static OUTBOXES: Shape = shape("outbox_runtimes", Table(&OUTBOX));

#[rustfmt::skip]
static OUTBOX: Shape = shape("outbox_runtime", Record(&[
    delivery().until(Dsl(1)),
    key("partitioning", Kinds(&[
        word("none", "The outbox is not split."),
        kind("keyed", "Messages with one key share a partition.", &[
            key("mapping", Is(&MAPPING), "The key fields of each schema."),
        ]),
    ]), "How the outbox is split."),
    key("ordering", Word(&[
        word("none", "Any order."),
        word("global", "One order for all messages."),
        word("partition", "One order for each partition."),
    ]), "The order of delivery."),
    key("dispatch", Record(&[
        pool(),
        assignment().until(Dsl(1)),
        key("routing", Record(&[
            key("key", Word(&[word("partition_key", "The message's partition.")]), "What messages are routed by."),
            assignment(),
        ]), "Which member gets a message.").optional().since(Dsl(2)),
        key("batching", Record(&[
            key("ordering", Word(&[word("preserved", "A batch is handled in order."), UNSPECIFIED]),
                "The order within a batch."),
        ]), "Messages are taken several at a time.").optional(),
    ]), "Where attempts run."),
]));

#[rustfmt::skip]
static POOL: Shape = shape("execution_pool", Record(&[
    key("member_concurrency", Is(&LIMIT), "How many attempts one member runs at once."),
    key("execution_handoff", Word(&[word("exclusive_ownership", "A key's old owner stops before its new one starts.")]),
        "What happens when a key moves to another member.").optional().only(Dsl(3)),
]));

#[rustfmt::skip]
static ROUTER: Shape = shape("router", Record(&[
    key("boundary", Is(&BOUNDARY), "The request input that it serves."),
    pool(),
    key("routing", Record(&[key("key", List(&PATH), "The request fields that are routed by."), assignment()]),
        "Which member gets a request.").optional(),
]));

#[rustfmt::skip]
static LAYOUT: Shape = shape("storage_layout", Record(&[
    key("object", Record(&[key("data_model", Text, "A data model."), key("object", Text, "One of its objects.")]),
        "The object that is laid out."),
    key("partition_key", List(&PATH), "The fields that choose a row's partition."),
]));
