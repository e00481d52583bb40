//! Inputs, and the runtime facts that say how work reaches them.

use super::{ChannelId, Fact, Limit, Mapping, OperationId, Path, PoolId, ResultType, SchemaId};
use crate::source::Origin;

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub origin: Origin,
    pub operation: OperationId,
    /// The request schema, or every message schema that the input admits.
    pub schemas: Vec<SchemaId>,
    pub kind: InputKind,
    pub dispatch: Fact<Dispatch>,
}

#[derive(Clone, Debug)]
pub enum InputKind {
    Request(RequestInput),
    /// A subscription, or the consumer of an outbox.
    Message(MessageInput),
}

#[derive(Clone, Debug)]
pub struct RequestInput {
    pub identity: Fact<Option<Vec<Path>>>,
    pub result: ResultType,
}

#[derive(Clone, Debug)]
pub struct MessageInput {
    pub channel: ChannelId,
    /// `AtLeastOnce` for an outbox from dsl 2, with the input as its origin.
    pub delivery: Fact<Delivery>,
    /// The grouping or partitioning in effect, whether the topic or the input declares it.
    pub grouping: Fact<Option<Mapping>>,
    pub order: Fact<Order>,
    pub batching: Fact<Batching>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Unspecified,
    AtMostOnce,
    AtLeastOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Unspecified,
    Unordered,
    Global,
    WithinGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    None,
    OrderPreserved,
    OrderUnspecified,
}

#[derive(Clone, Debug)]
pub enum Dispatch {
    /// The model does not say where attempts run.
    Absent,
    /// A subscription of the catalog or inline generation.
    Lanes {
        routing: Fact<LaneRouting>,
        concurrency: Fact<Limit>,
    },
    Pool {
        pool: PoolId,
        routing: Fact<Option<Routing>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneRouting {
    Unspecified,
    Unconstrained,
    SingleLane,
    ByTopicKey,
}

#[derive(Clone, Debug)]
pub struct Routing {
    /// The router's key, or the grouping or partitioning that is routed by. `None` only for an outbox
    /// in its first form that has no partitioning.
    pub key: Option<Mapping>,
    pub assignment: Fact<Assignment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignment {
    ConsistentHash,
    RoundRobin,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub name: String,
    pub origin: Origin,
    pub member_concurrency: Fact<Limit>,
    /// `execution_handoff: exclusive_ownership`, which only dsl 3 can declare.
    pub exclusive_handoff: Fact<bool>,
}

impl Input {
    pub fn request(&self) -> Option<&RequestInput> {
        match &self.kind {
            InputKind::Request(request) => Some(request),
            InputKind::Message(_) => None,
        }
    }

    pub fn message(&self) -> Option<&MessageInput> {
        match &self.kind {
            InputKind::Request(_) => None,
            InputKind::Message(message) => Some(message),
        }
    }
}
