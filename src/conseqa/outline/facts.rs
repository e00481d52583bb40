//! The guarantees that a declaration makes, as short tags for the operation view.

use itertools::Itertools;

use crate::conseqa::model::{
    Deduplication, Delivery, Dispatch, Disposition, EffectKind, ErrorClass, ExternalIdempotency, Input,
    InputKind, Isolation, Model, Order, Retry, Transaction,
};

pub fn of_input(model: &Model, input: &Input) -> Vec<String> {
    let mut facts = match &input.kind {
        InputKind::Request(request) => vec![match &request.identity.value {
            Some(fields) => format!("identified by {}", fields.iter().join(", ")),
            None => "identity unspecified".into(),
        }],
        InputKind::Message(message) => {
            vec![delivery(message.delivery.value).into(), order(message.order.value).into()]
        }
    };
    if let Dispatch::Pool { pool, .. } = input.dispatch.value {
        facts.push(format!("runs on {}", model[pool].name));
    }
    facts
}

fn delivery(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::Unspecified => "delivery unspecified",
        Delivery::AtMostOnce => "at most once",
        Delivery::AtLeastOnce => "at least once",
    }
}

fn order(order: Order) -> &'static str {
    match order {
        Order::Unspecified => "order unspecified",
        Order::Unordered => "unordered",
        Order::Global => "ordered",
        Order::WithinGroup => "ordered within a group",
    }
}

pub fn of_transaction(model: &Model, transaction: &Transaction) -> Vec<String> {
    let isolation = match transaction.isolation.value {
        Isolation::Unspecified => "isolation unspecified",
        Isolation::ReadCommitted => "read committed",
        Isolation::Snapshot => "snapshot",
        Isolation::Serializable => "serializable",
    };
    let deduplication = match &transaction.deduplication.value {
        Deduplication::Unspecified => "deduplication unspecified".into(),
        Deduplication::NotDeduplicated => "not deduplicated".into(),
        Deduplication::By(key) => format!("deduplicated by {}", model.key_text(key)),
    };
    vec![isolation.into(), deduplication]
}

pub fn of_effect(model: &Model, effect: &EffectKind) -> Vec<String> {
    let fact = match effect {
        EffectKind::Message { .. } => return Vec::new(),
        EffectKind::Request { retry, .. } => match retry.value {
            Retry::Unspecified => "retry unspecified".into(),
            Retry::Never => "never resent".into(),
            Retry::MayRepeat => "may be resent".into(),
        },
        EffectKind::External(external) => match (external.idempotency.value, &external.identity.value) {
            (ExternalIdempotency::Distinguishable, _) => "a repeat has its own effect".into(),
            (ExternalIdempotency::SideEffectFree, _) => "side-effect free".into(),
            (ExternalIdempotency::IdenticalPerIdentity, Some(key)) => {
                format!("deduplicated by {}", model.key_text(key))
            }
            _ => "idempotency unspecified".into(),
        },
    };
    vec![fact]
}

pub fn of_error(error: &ErrorClass) -> String {
    match error.disposition.value {
        Disposition::Unspecified => error.class.clone(),
        Disposition::Terminal => format!("{} (terminal)", error.class),
        Disposition::Retryable => format!("{} (retryable)", error.class),
    }
}
