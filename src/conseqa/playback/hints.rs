//! For each unspecified fact: what a trace takes it to be, and what the code has to do about that.

use crate::conseqa::model::Model;
use crate::conseqa::system::fact::FactRef;
use crate::finding::trace::PremiseKind;

/// A declaration alone changes no code, so no hint offers one alone.
pub fn assumption(model: &Model, fact: FactRef) -> (String, &'static str) {
    let name = fact.owner.name(model);
    match fact.kind {
        PremiseKind::Isolation => (
            format!("{name} runs with weak isolation"),
            "Run it as `serializable`, and declare the `isolation` that the code really uses",
        ),
        PremiseKind::Deduplication => (
            format!("{name} runs its body again for a repeat"),
            "Have it store a key of the request and skip a key that it has seen, and declare that as its `idempotency`",
        ),
        PremiseKind::DuplicateInsert => (
            format!("the id that {name} inserts is not new each time"),
            "Generate a fresh id, or have the code catch the duplicate and go on as the first attempt did",
        ),
        PremiseKind::MissingRow => (
            format!("{name} goes on after it finds no row to lock or update"),
            "Stop the code at \"not found\", and say so with a guard on that row",
        ),
        PremiseKind::Mark => (
            format!("what {name} stores leaves the condition as it was"),
            "Have the code test and write in one guarded statement, or store a key of the request with the commit",
        ),
        PremiseKind::Derivation => (
            format!("the values of {name} differ from one attempt to the next"),
            "Compute them from the request alone, with no clock or random id, and declare what they are made `from`",
        ),
        PremiseKind::Condition => (
            format!("a condition of {name} goes the other way on a repeat"),
            "Have the code decide on values that a repeat sees again, and declare that `condition`",
        ),
        PremiseKind::ExternalIdempotency => (
            format!("{name} does its work again when repeated"),
            "Send a key by which the other system drops a repeat, and declare that as its `idempotency`",
        ),
        PremiseKind::ResultReplay => (
            format!("{name} answers a repeat differently"),
            "Store its first answer, or call it with a key for which it repeats that answer and declare the result stable",
        ),
        PremiseKind::Disposition => (
            format!("an error of {name} is not final"),
            "Find out whether a repeat can get past the error, handle it accordingly, and declare its `disposition`",
        ),
        PremiseKind::Retry => (
            format!("the caller treats a failed {name} in this way"),
            "Have the caller send it until it is answered, or never twice, and declare that as its `retry`",
        ),
        PremiseKind::Caller => (
            format!("the caller of {name}, which is outside the model, does not retry"),
            "Have something send it until it is answered, and model that caller with `retry: may_repeat`",
        ),
        PremiseKind::Identity => (
            format!("{name} can carry two requests or messages that look like one"),
            "Have the code recognise a repeat by the key that must be unique: send that key with its calls, and store it with its commits",
        ),
        PremiseKind::Delivery => (
            format!("{name} gets a message again, or loses it, just as this trace shows"),
            "Acknowledge a message only after its work, make a repeat harmless, and declare its `delivery`",
        ),
        PremiseKind::Order => (
            format!("a later message can reach {name} first"),
            "Use a transport that keeps the order and declare its `ordering`, or have the code reject an older message",
        ),
        PremiseKind::Batching => (
            format!("a batch of {name} changes the order of its messages"),
            "Work through a batch in order, and declare the batch's `ordering`",
        ),
        PremiseKind::Routing => (
            format!("work for {name} with one key goes to different workers"),
            "Route its work by that key, and declare that routing",
        ),
        PremiseKind::Concurrency => (
            format!("{name} runs attempts at the same time"),
            "Run one attempt at a time for each key, and declare that concurrency",
        ),
        PremiseKind::Handoff => (
            format!("an old worker of {name} runs on beside its successor"),
            "Stop or fence the old worker before the new one starts, and declare `execution_handoff`",
        ),
    }
}
