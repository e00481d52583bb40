//! Serialization and ordering of operations, which up to dsl 3 follow from where attempts run.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::access::can_collide;
use super::argument::{Argument, Judgment, Support};
use super::bad_key;
use super::premise::Premise;
use super::same::{matches_key, same_value};
use super::wiring::Wiring;
use crate::conseqa::model::{
    Assignment, Batching, BindingId, Delivery, Dispatch, Generation, InputId, LaneRouting, Limit,
    MessageInput, Model, Obligation, Operation, Order, PoolId, Ref, Routing, StatementKind, StepId, StepKind,
};

pub fn serialization(model: &Model, obligation: &Obligation) -> Argument {
    let operation = &model[obligation.operation];
    let by_key = || match Route::of(model, obligation) {
        Some(route) => route.invocation_lock().unwrap_or_else(|| route.exclusion()),
        None => bad_key(model, obligation),
    };
    match operation.concurrency {
        Some(limit) => serial_operation(operation, limit.value).or(by_key),
        None => by_key(),
    }
}

/// `idempotent` has the trigger and index of each idempotency requirement that is proven.
pub fn ordering(
    wiring: &Wiring,
    obligation: &Obligation,
    idempotent: &FxHashSet<(InputId, usize)>,
) -> Argument {
    let model = wiring.model;
    let Some(route) = Route::of(model, obligation) else { return bad_key(model, obligation) };
    let name = route.name;
    let Some(message) = model[route.input].message() else {
        let mut argument = Argument::default();
        argument.object(
            name,
            format!("{name} takes requests, and nothing says which of two requests comes first."),
        );
        return argument;
    };
    let mut argument = match model[route.input].dispatch.value {
        Dispatch::Lanes { .. } => route.lane_order(message),
        _ => route.member_order(message),
    };
    if message.delivery.value != Delivery::AtLeastOnce {
        let contained = Premise::NoLaunchOutlives.judge(no_launch_outlives(wiring, route.input));
        let operation = &model[obligation.operation].name;
        argument.require(contained, operation, || {
            "An effect of a refused message may land after later ones".into()
        });
    }
    argument.assume(format!("A message that fails at {name} is retried before later ones, or never."));
    if message.delivery.value != Delivery::AtMostOnce {
        argument.assume(late_duplicates(model, route.input, idempotent));
    }
    argument
}

fn serial_operation(operation: &Operation, limit: Limit) -> Argument {
    let mut argument = Argument::default();
    argument.require_runtime(Premise::OperationSerial.judge(serial(limit, &operation.name)), &operation.name);
    argument
}

fn serial(limit: Limit, what: &str) -> Judgment {
    match limit {
        Limit::Bounded(1) => Ok(Support::fact(format!("The concurrency of {what} is 1."))),
        Limit::Bounded(count) => {
            Err(format!("The concurrency of {what} is {count}, so attempts can overlap."))
        }
        Limit::Unbounded => {
            Err(format!("The concurrency of {what} is `unbounded`, so attempts can overlap."))
        }
        Limit::Unspecified => Err(format!("The concurrency of {what} is `unspecified`.")),
    }
}

/// How the attempts with one key get from their input to a worker.
struct Route<'a> {
    model: &'a Model,
    input: InputId,
    name: &'a str,
    key: &'a Ref,
    key_text: String,
}

impl<'a> Route<'a> {
    fn of(model: &'a Model, obligation: &'a Obligation) -> Option<Self> {
        let (input, key) = (model.trigger(&obligation.key)?, obligation.key.components.first()?);
        Some(Self { model, input, name: &model[input].name, key, key_text: model.ref_text(key) })
    }

    fn invocation_lock(&self) -> Option<Argument> {
        let operation = &self.model[self.model[self.input].operation];
        let lock = operation.invocation_lock.as_ref()?;
        Premise::LockKeyMatches.holds(same_value(self.model, lock, self.key)).then(|| {
            Argument::assuming(format!("{} holds an invocation lock on {}.", operation.name, self.key_text))
        })
    }

    fn exclusion(&self) -> Argument {
        let mut argument = self.one_at_a_time();
        let name = self.name;
        if self.model[self.input].message().is_some_and(|message| message.batching.value != Batching::None) {
            let batched = Err(format!("{name} takes messages in batches, whose attempts can overlap."));
            argument.require_runtime(Premise::NoBatching.judge(batched), name);
        }
        let operation = &self.model[self.model[self.input].operation];
        if let Some(lock) = operation.invocation_lock.as_ref().filter(|_| !argument.is_proof()) {
            let remark =
                format!("The invocation lock is on {}, not on {}.", self.model.ref_text(lock), self.key_text);
            argument.remark(&operation.name, remark);
        }
        argument
    }

    /// Whether equal keys meet in one lane or member that runs one attempt at a time.
    fn one_at_a_time(&self) -> Argument {
        let mut argument = Argument::default();
        let name = self.name;
        match &self.model[self.input].dispatch.value {
            Dispatch::Absent => {
                let unplaced = Err(format!("Nothing says where the attempts through {name} run."));
                argument.require_runtime(Premise::Dispatched.judge(unplaced), name);
            }
            Dispatch::Lanes { routing, concurrency } => {
                let affinity = match routing.value {
                    LaneRouting::SingleLane => Ok(self.single_lane()),
                    LaneRouting::ByTopicKey => Premise::LaneKeyMatches.judge(self.keyed_lane()),
                    LaneRouting::Unconstrained => Premise::LaneAffinity.judge(Err(format!(
                        "The routing of {name} is `unconstrained`, so one key can use many lanes."
                    ))),
                    LaneRouting::Unspecified => {
                        Premise::LaneAffinity.judge(Err(format!("The routing of {name} is `unspecified`.")))
                    }
                };
                argument.require_runtime(affinity, name);
                let lane = serial(concurrency.value, &format!("a lane of {name}"));
                argument.require_runtime(Premise::LaneSerial.judge(lane), name);
            }
            Dispatch::Pool { pool, routing } => {
                self.keyed_member(*pool, routing.value.as_ref(), &mut argument)
            }
        }
        argument
    }

    fn single_lane(&self) -> Support {
        Support::fact(format!("{} puts every message in one lane.", self.name))
    }

    fn keyed_lane(&self) -> Judgment {
        let (name, key) = (self.name, &self.key_text);
        if self.is_grouped_by_key() {
            Ok(Support::fact(format!("{name} picks the lane by its topic's ordering key, which is {key}.")))
        } else {
            Err(format!(
                "{name} picks the lane by its topic's ordering key, but the topic is not keyed by {key}."
            ))
        }
    }

    fn is_grouped_by_key(&self) -> bool {
        let grouping = self.model[self.input].message().and_then(|message| message.grouping.value.as_ref());
        matches_key(self.model, self.input, grouping, self.key)
    }

    fn keyed_member(&self, pool: PoolId, routing: Option<&Routing>, argument: &mut Argument) {
        let (model, name, key, pool) = (self.model, self.name, &self.key_text, &self.model[pool]);
        let routed = match routing.and_then(|routing| routing.key.as_ref()) {
            None => Err(format!("{name} declares no routing key, so one key can reach many members.")),
            tuple if matches_key(model, self.input, tuple, self.key) => {
                Ok(Support::fact(format!("{name} is routed by {key}.")))
            }
            Some(_) => {
                Err(format!("{name} is not routed by {key} alone, so one key can reach many members."))
            }
        };
        argument.require_runtime(Premise::MemberKeyMatches.judge(routed), name);
        if let Some(routing) = routing {
            let assigned = match routing.assignment.value {
                Assignment::ConsistentHash => Ok(Support::fact(format!(
                    "{name} gives equal routing keys to one member of {}.",
                    pool.name
                ))),
                Assignment::RoundRobin => {
                    Err(format!("{name} assigns members `round_robin`, whatever the key."))
                }
            };
            argument.require_runtime(Premise::ConsistentHash.judge(assigned), name);
        }
        let member = serial(pool.member_concurrency.value, &format!("a member of {}", pool.name));
        argument.require_runtime(Premise::MemberSerial.judge(member), &pool.name);
        if model.generation == Generation::Dsl(3) {
            let handoff = if pool.exclusive_handoff.value {
                Ok(Support::fact(format!(
                    "In {}, the old and the new owner of a key never overlap.",
                    pool.name
                )))
            } else {
                Err(format!(
                    "{} declares no `execution_handoff`, so a former owner of a key may run on.",
                    pool.name
                ))
            };
            argument.require_runtime(Premise::ExclusiveHandoff.judge(handoff), &pool.name);
        }
    }

    fn lane_order(&self, message: &MessageInput) -> Argument {
        let mut argument = self.transport_order(message);
        if message.order.value == Order::WithinGroup && !Premise::GroupMatches.holds(self.is_grouped_by_key())
        {
            let topic = &self.model[message.channel].name;
            argument.require_runtime(
                Err(format!("{topic} orders by another key than {}.", self.key_text)),
                topic,
            );
        }
        argument.absorb(self.one_at_a_time());
        argument
    }

    /// A member is picked by the grouping, so a routing key that matches is a grouping that matches.
    fn member_order(&self, message: &MessageInput) -> Argument {
        let mut argument = self.transport_order(message);
        argument.absorb(self.one_at_a_time());
        let name = self.name;
        let batches = match message.batching.value {
            Batching::None => Ok(Support::default()),
            Batching::OrderPreserved => Ok(Support::fact(format!("The batches of {name} keep their order."))),
            Batching::OrderUnspecified => {
                Err(format!("It is `unspecified` whether the batches of {name} keep their order."))
            }
        };
        argument.require_runtime(Premise::BatchKeepsOrder.judge(batches), name);
        argument
    }

    fn transport_order(&self, message: &MessageInput) -> Argument {
        let (channel, name) = (&self.model[message.channel].name, self.name);
        let ordered = match message.order.value {
            Order::Global => {
                Ok(Support::fact(format!("{channel} delivers all messages to {name} in order.")))
            }
            Order::WithinGroup => {
                Ok(Support::fact(format!("{channel} delivers each group to {name} in order.")))
            }
            Order::Unordered => Err(format!("{channel} is declared to deliver to {name} in any order.")),
            Order::Unspecified => {
                Err(format!("The order in which {channel} delivers to {name} is `unspecified`."))
            }
        };
        let mut argument = Argument::default();
        argument.require_runtime(Premise::TransportOrders.judge(ordered), channel);
        argument
    }
}

/// A refusal ends an attempt without stopping what it has launched.
fn no_launch_outlives(wiring: &Wiring, input: InputId) -> Judgment {
    let (model, flow) = (wiring.model, wiring.flow(input));
    let can_refuse = |kind: &StatementKind| kind.is_guard() || can_collide(model, kind);
    let mut unjoined: FxHashMap<StepId, BTreeSet<BindingId>> = FxHashMap::default();
    for &step in &flow.steps {
        let mut running = unjoined.remove(&step).unwrap_or_default();
        match &model[step].kind {
            StepKind::Launch { handle, .. } => running.extend([handle]),
            StepKind::JoinAll { handles } => {
                running.retain(|&open| handles.iter().all(|joined| joined.handle != open))
            }
            StepKind::Transaction { transaction, .. } => {
                let transaction = &model[*transaction];
                let refuses = transaction.statements.iter().any(|statement| can_refuse(&statement.kind));
                if let Some(&handle) = running.first().filter(|_| refuses) {
                    return Err(format!(
                        "{} can refuse it before {} is joined",
                        transaction.name, model[handle].name
                    ));
                }
            }
            _ => {}
        }
        for arm in flow.arms(step) {
            unjoined.entry(arm.to).or_default().extend(&running);
        }
    }
    Ok(Support::default())
}

fn late_duplicates(model: &Model, input: InputId, idempotent: &FxHashSet<(InputId, usize)>) -> String {
    let operation = &model[model[input].operation];
    let keyed = (0..operation.idempotency.len())
        .filter(|&index| model.trigger(&operation.idempotency[index].value.key) == Some(input));
    let cover = match keyed.min_by_key(|&index| !idempotent.contains(&(input, index))) {
        Some(index) => {
            let status = if idempotent.contains(&(input, index)) { "proven" } else { "not proven" };
            format!("oblig.{}.idempotency.{index} answers for it, and is {status}", operation.name)
        }
        None => "no idempotency requirement answers for it".into(),
    };
    format!("A late duplicate of a finished message is no breach of order; {cover}.")
}
