//! Turns the runtime facts of an input into gates on overlap and a queue for order.

use super::ir::{Allowed, Gate, Leaf, Queue};
use super::lower::Lowering;
use crate::conseqa::model::{
    Assignment, Batching, Dispatch, Fact, Generation, LaneRouting, Limit, Mapping, Order, PoolId,
};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::finding::trace::PremiseKind;

/// Which attempts share a lane or a member.
enum Affinity {
    /// The model promises none.
    None,
    By(Vec<Leaf>),
    Unspecified(FactRef),
}

impl Lowering<'_> {
    pub fn dispatch(&mut self) {
        let input = self.handler.input;
        let operation_id = self.model[input].operation;
        let operation = &self.model[operation_id];
        let affinity = self.affinity();
        self.handler.queue = self.queue(&affinity);
        if let Some(concurrency) = operation.concurrency {
            self.limit(Owner::Operation(operation_id), concurrency, &Affinity::By(Vec::new()));
        }
        if let Some(key) = &operation.invocation_lock {
            let (owner, key) = (Owner::Operation(operation_id), self.leaves(key));
            self.handler.gates.push(Gate {
                owner,
                part: 2,
                key,
                limit: 1,
                unspecified: Vec::new(),
                member: false,
            });
        }
        let dispatch = &self.model[input].dispatch;
        match dispatch.value {
            Dispatch::Lanes { concurrency, .. } => self.limit(Owner::Input(input), concurrency, &affinity),
            Dispatch::Pool { pool, .. } => self.pool(pool, &affinity),
            Dispatch::Absent if operation.concurrency.is_none() && !self.topology_excludes_nothing() => {
                let unspecified = Fact { value: Limit::Unspecified, origin: dispatch.origin };
                self.limit(Owner::Input(input), unspecified, &Affinity::By(Vec::new()));
            }
            Dispatch::Absent => {}
        }
    }

    fn topology_excludes_nothing(&self) -> bool {
        self.model.generation >= Generation::Dsl(4)
    }

    fn key_of(&self, mapping: Option<&Mapping>) -> Option<Vec<Leaf>> {
        Some(self.payload(mapping?.get(self.handler.schema)?))
    }

    fn affinity(&self) -> Affinity {
        let input = &self.model[self.handler.input];
        let keyed = |mapping: Option<&Mapping>, origin| {
            let unspecified = FactRef::new(PremiseKind::Routing, Owner::Input(self.handler.input), origin);
            self.key_of(mapping).map_or(Affinity::Unspecified(unspecified), Affinity::By)
        };
        match &input.dispatch.value {
            Dispatch::Absent => keyed(None, input.dispatch.origin),
            Dispatch::Lanes { routing, .. } => match routing.value {
                LaneRouting::Unconstrained => Affinity::None,
                LaneRouting::SingleLane => Affinity::By(Vec::new()),
                LaneRouting::Unspecified => keyed(None, routing.origin),
                LaneRouting::ByTopicKey => {
                    keyed(input.message().and_then(|message| message.grouping.value.as_ref()), routing.origin)
                }
            },
            Dispatch::Pool { routing, .. } => match &routing.value {
                Some(declared) if declared.assignment.value == Assignment::RoundRobin => Affinity::None,
                declared => {
                    keyed(declared.as_ref().and_then(|declared| declared.key.as_ref()), routing.origin)
                }
            },
        }
    }

    fn queue(&self, affinity: &Affinity) -> Option<Queue> {
        let message = self.model[self.handler.input].message()?;
        let fact = |kind, origin| FactRef::new(kind, Owner::Input(self.handler.input), origin);
        let mut queue = Queue { key: Vec::new(), unspecified: Vec::new() };
        match message.order.value {
            Order::Unordered => return None,
            Order::Global => {}
            Order::WithinGroup => {
                queue.key = self.key_of(message.grouping.value.as_ref()).unwrap_or_default()
            }
            Order::Unspecified => queue.unspecified.push(fact(PremiseKind::Order, message.order.origin)),
        }
        match affinity {
            Affinity::None => return None,
            Affinity::By(key) if *key == queue.key => {}
            Affinity::By(key) => queue.key.extend(key),
            Affinity::Unspecified(routing) => queue.unspecified.push(*routing),
        }
        if message.batching.value == Batching::OrderUnspecified {
            queue.unspecified.push(fact(PremiseKind::Batching, message.batching.origin));
        }
        Some(queue)
    }

    /// An unspecified limit is at best 1, and unspecified routing is at best one lane for all.
    fn limit(&mut self, owner: Owner, limit: Fact<Limit>, affinity: &Affinity) {
        let (part, key, mut unspecified) = match affinity {
            Affinity::None => return,
            Affinity::By(key) => (0, key.clone(), Vec::new()),
            Affinity::Unspecified(routing) => (1, Vec::new(), vec![*routing]),
        };
        let limit = match limit.value {
            Limit::Unbounded => return,
            Limit::Bounded(limit) => limit,
            Limit::Unspecified => {
                unspecified.push(FactRef::new(PremiseKind::Concurrency, owner, limit.origin));
                1
            }
        };
        if unspecified.is_empty() || !self.topology_excludes_nothing() {
            let member = matches!(owner, Owner::Pool(_));
            self.handler.gates.push(Gate { owner, part, key, limit, unspecified, member });
        }
    }

    fn pool(&mut self, id: PoolId, affinity: &Affinity) {
        let pool = &self.model[id];
        self.limit(Owner::Pool(id), pool.member_concurrency, affinity);
        if matches!(affinity, Affinity::By(_)) && pool.member_concurrency.value == Limit::Bounded(1) {
            let handoff = |origin| FactRef::new(PremiseKind::Handoff, Owner::Pool(id), origin);
            if self.topology_excludes_nothing() {
                self.handler.stale = Allowed::Yes(handoff(pool.member_concurrency.origin));
            } else if self.model.generation == Generation::Dsl(3) && !pool.exclusive_handoff.value {
                self.handler.stale = Allowed::If(handoff(pool.exclusive_handoff.origin));
            }
        }
    }
}
