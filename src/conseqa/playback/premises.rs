//! The declarations that allow a trace, and the unspecified facts that it assumes.

use itertools::Itertools;

use super::hints::assumption;
use super::script::place_of;
use crate::conseqa::model::{
    Assignment, Deduplication, Delivery, Dispatch, EffectKind, ExternalIdempotency, InputId, Isolation,
    LaneRouting, Limit, Model, Order, Retry, TransactionId,
};
use crate::conseqa::system::Taken;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::event::{Detail, Event};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::finding::trace::{Premise, PremiseKind};

fn premise(model: &Model, fact: FactRef, text: String) -> Premise {
    let subject = fact.owner.name(model).to_owned();
    let undeclarable = matches!(fact.kind, PremiseKind::Mark | PremiseKind::DuplicateInsert);
    Premise { kind: fact.kind, subject, text, undeclarable, location: model.sources.locate(fact.origin) }
}

pub fn assumed(model: &Model, execution: &[Taken]) -> Vec<Premise> {
    let facts = execution.iter().flat_map(|taken| &taken.log.assumed).unique_by(|fact| fact.topic());
    let told = |&fact| {
        let (condition, remedy) = assumption(model, fact);
        premise(model, fact, format!("This happens only if {condition}. {remedy}."))
    };
    facts.map(told).collect()
}

pub fn declared(code: &Code<'_>, steps: &[&Taken]) -> Vec<Premise> {
    let model = code.model;
    let events = || steps.iter().flat_map(|taken| taken.log.events.iter().map(move |event| (*taken, event)));
    let handler = |taken: &Taken| &code.handlers[place_of(taken).0.handler()];
    let calls = |owner| {
        events()
            .filter(
                |(_, event)| matches!(event, Event::Called { effect, .. } if Owner::Effect(*effect) == owner),
            )
            .count()
    };
    let relied = steps.iter().flat_map(|taken| taken.log.declared.iter().copied());
    let mut facts =
        relied.filter(|fact| fact.kind != PremiseKind::ResultReplay || calls(fact.owner) > 1).collect_vec();
    // A body that runs twice for one payload, whether it then commits or not.
    let runs = events().filter_map(|(taken, event)| match event {
        Event::Committed { body, .. } | Event::Rejected { body, .. } => {
            Some((handler(taken).bodies[*body].id, place_of(taken).0.payload))
        }
        _ => None,
    });
    let of_transaction = |kind, id: TransactionId, origin| FactRef::new(kind, Owner::Transaction(id), origin);
    facts.extend(
        runs.duplicates()
            .map(|(id, _)| of_transaction(PremiseKind::Deduplication, id, model[id].deduplication.origin)),
    );
    let last = steps.last().and_then(|last| Some((handler(last).input, last.log.violation.as_ref()?)));
    let isolation =
        |id: TransactionId| of_transaction(PremiseKind::Isolation, id, model[id].isolation.origin);
    match last.map(|(input, violation)| (input, &violation.detail)) {
        Some((_, Detail::Anomaly(cycle))) => {
            facts.extend(cycle.iter().map(|edge| isolation(edge.transactions[0])))
        }
        Some((_, Detail::Deadlock(_))) => {
            facts.extend(
                steps
                    .last()
                    .and_then(|last| handler(last).body_at(place_of(last).1))
                    .map(|body| isolation(body.id)),
            );
        }
        Some((input, Detail::Overlap)) => facts.extend(placement(model, input)),
        Some((input, Detail::Order)) => {
            let order = model[input].message().map(|message| message.order.origin);
            facts.extend(order.map(|origin| FactRef::new(PremiseKind::Order, Owner::Input(input), origin)));
            facts.extend(placement(model, input));
        }
        _ => {}
    }
    let told = |fact: FactRef| Some(premise(model, fact, declaration(code, fact)?));
    facts.into_iter().unique_by(|fact| fact.topic()).filter_map(told).collect()
}

fn placement(model: &Model, input: InputId) -> Vec<FactRef> {
    let routed = |origin| FactRef::new(PremiseKind::Routing, Owner::Input(input), origin);
    let limited = |owner, origin| FactRef::new(PremiseKind::Concurrency, owner, origin);
    let operation = model[input].operation;
    match &model[input].dispatch.value {
        Dispatch::Lanes { routing, concurrency } => {
            vec![routed(routing.origin), limited(Owner::Input(input), concurrency.origin)]
        }
        Dispatch::Pool { pool, routing } => {
            vec![routed(routing.origin), limited(Owner::Pool(*pool), model[*pool].member_concurrency.origin)]
        }
        Dispatch::Absent => model[operation]
            .concurrency
            .iter()
            .map(|limit| limited(Owner::Operation(operation), limit.origin))
            .collect(),
    }
}

/// `None` where the fact is unspecified, or is not one that lets anything go wrong.
fn declaration(code: &Code<'_>, fact: FactRef) -> Option<String> {
    let model = code.model;
    let name = fact.owner.name(model);
    let says = match (fact.kind, fact.owner) {
        (PremiseKind::Isolation, Owner::Transaction(id)) => match model[id].isolation.value {
            Isolation::ReadCommitted => {
                "is read_committed, so others can commit between its statements".to_owned()
            }
            Isolation::Snapshot => {
                "has snapshot isolation, so it misses what others commit while it runs".to_owned()
            }
            Isolation::Serializable | Isolation::Unspecified => {
                let mut bodies = code.handlers.iter().flat_map(|handler| &handler.bodies);
                let weaker = &model[bodies.find(|body| body.id == id)?.exposed_by?].name;
                format!("gains nothing from serializable against {weaker}, which runs at a weaker level")
            }
        },
        (PremiseKind::Deduplication, Owner::Transaction(id)) => match &model[id].deduplication.value {
            Deduplication::NotDeduplicated => {
                "is not_deduplicated, so a repeat runs its body again".to_owned()
            }
            Deduplication::By(key) => {
                format!("is deduplicated by ({}), which does not stop this repeat", model.key_text(key))
            }
            Deduplication::Unspecified => return None,
        },
        (kind, Owner::Effect(id)) => match (kind, &model[id].kind) {
            (PremiseKind::ResultReplay, _) => "may answer a repeated call differently".to_owned(),
            (_, EffectKind::External(external)) => {
                match (external.idempotency.value, &external.identity.value) {
                    (ExternalIdempotency::IdenticalPerIdentity, Some(key)) => {
                        format!("collapses only calls that agree on ({})", model.key_text(key))
                    }
                    _ => "is not deduplicated, so each call may do the work again".to_owned(),
                }
            }
            (_, EffectKind::Request { retry, .. }) if retry.value == Retry::Never => {
                "is never sent again".to_owned()
            }
            _ => "may be sent more than once".to_owned(),
        },
        (PremiseKind::Caller, _) => "takes requests from outside, and a client may repeat one".to_owned(),
        (PremiseKind::Identity, _) => "declares that equal identities are one message".to_owned(),
        (PremiseKind::Handoff, _) => {
            "runs one attempt at a time, but cannot stop a worker that has lost its place".to_owned()
        }
        (PremiseKind::Concurrency, owner) => match concurrency(model, owner)? {
            Limit::Unbounded => "runs any number of attempts at once".to_owned(),
            Limit::Bounded(limit @ 2..) => format!("runs up to {limit} attempts at once"),
            Limit::Bounded(_) | Limit::Unspecified => return None,
        },
        (kind, Owner::Input(id)) => transport(model, kind, id)?.to_owned(),
        _ => return None,
    };
    Some(format!("{name} {says}."))
}

fn concurrency(model: &Model, owner: Owner) -> Option<Limit> {
    match owner {
        Owner::Pool(id) => Some(model[id].member_concurrency.value),
        Owner::Operation(id) => model[id].concurrency.map(|limit| limit.value),
        Owner::Input(id) => match model[id].dispatch.value {
            Dispatch::Lanes { concurrency, .. } => Some(concurrency.value),
            _ => None,
        },
        _ => None,
    }
}

fn transport(model: &Model, kind: PremiseKind, id: InputId) -> Option<&'static str> {
    let by_key = "keeps together only the work that agrees on its routing key";
    match kind {
        PremiseKind::Delivery => match model[id].message()?.delivery.value {
            Delivery::AtLeastOnce => Some("is delivered at least once, so a message can come again"),
            Delivery::AtMostOnce => Some("is delivered at most once, so an interrupted message is lost"),
            Delivery::Unspecified => None,
        },
        PremiseKind::Order => match model[id].message()?.order.value {
            Order::Unordered => Some("gets its messages in no order"),
            Order::WithinGroup => {
                Some("gets its messages in order only within a group, and only for their first attempts")
            }
            Order::Global | Order::Unspecified => None,
        },
        _ => match &model[id].dispatch.value {
            Dispatch::Lanes { routing, .. } if routing.value == LaneRouting::Unconstrained => {
                Some("gives a message to any lane")
            }
            Dispatch::Lanes { routing, .. } if routing.value == LaneRouting::ByTopicKey => Some(by_key),
            Dispatch::Pool { routing, .. } => match routing.value.as_ref()?.assignment.value {
                Assignment::RoundRobin => Some("hands work to its members in turn, whatever the key"),
                Assignment::ConsistentHash => Some(by_key),
            },
            _ => None,
        },
    }
}
