//! Operations, with their inputs and programs.

use super::Form::{Bool, Is, Kinds, List, Record, Table, Text, Word};
use super::effect::{EFFECT, effect, effect_id, values};
use super::runtime::DELIVERY;
use super::transaction::{self, CATALOG_TRANSACTION, TRANSACTION};
use super::value::{KEY, KEYED_BY_REF, LIMIT, NAME, OPERAND, PATH, REF, RESULT};
use super::{Key, Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::{Catalog, Dsl, Inline, LayeredTopicKey};

#[rustfmt::skip]
pub static OPERATION: Shape = shape("operation", Record(&[
    key("service", Text, "The service that runs it."),
    key("description", Text, "A note for readers.").optional(),
    key("inputs", Table(&INPUT), "The requests and messages that can start an attempt."),
    key("program", Is(&BLOCK), "What one attempt does."),
    key("requirements", Is(&REQUIREMENTS), "What must hold. Each entry is checked."),
    key("effects", Table(&EFFECT), "The effects that steps name.").only(Catalog),
    key("effect_intents", Table(&CATALOG_INTENT), "The intents that statements establish.").only(Catalog),
    key("transaction_outputs", Table(&CATALOG_OUTPUT), "The outputs that statements establish.").only(Catalog),
    key("transactions", Table(&CATALOG_TRANSACTION), "The transactions that steps name.").only(Catalog),
    key("execution", Record(&[key("concurrency", Is(&LIMIT), "How many attempts run at once.")]),
        "How the operation runs.").until(Inline),
    key("invocation_lock", Is(&KEYED_BY_REF), "A lock that is held for a whole attempt.").optional().only(Dsl(3)),
]));

static CATALOG_INTENT: Shape =
    shape("intent", Record(&[key("effect", Text, "The effect that it prepares.")]));
static CATALOG_OUTPUT: Shape = shape("output", Record(&[key("schema", Text, "The schema of the value.")]));

#[rustfmt::skip]
static REQUIREMENTS: Shape = shape("requirements", Record(&[
    key("serialization", List(&KEYED_BY_REF), "Attempts with one key must not overlap.").until(Dsl(3)),
    key("ordering", List(&KEYED_BY_REF), "Attempts with one key must act in order.").until(Dsl(3)),
    key("idempotency", List(&IDEMPOTENCY), "Repeats must not do the work again."),
    key("recoverability", List(&RECOVERABILITY), "Interrupted work must be able to finish."),
]));

const fn attempt_key() -> Key {
    key("key", Is(&KEY), "Attempts that agree on this key are tries at one piece of work.")
}

#[rustfmt::skip]
static IDEMPOTENCY: Shape = shape("idempotency_requirement", Record(&[
    attempt_key(),
    key("result", Word(&[
        word("unspecified", "Repeats may get different answers."),
        word("replay_consistent", "Every repeat must get the same answer."),
    ]), "What a repeat must return."),
]));

#[rustfmt::skip]
static RECOVERABILITY: Shape = shape("recoverability_requirement", Record(&[
    attempt_key(),
    key("completion", Word(&[
        word("resumable", "If another attempt comes, it can finish the work."),
        word("guaranteed", "Another attempt does come, and can finish the work."),
    ]), "How much is promised after a crash."),
]));

const fn acknowledge() -> Key {
    key("acknowledge_on_success", Bool, "Whether completing acknowledges the message.")
}

#[rustfmt::skip]
static INPUT: Shape = shape("input", Kinds(&[
    kind("request", "A caller asks, and waits for the answer.", &[
        key("schema", Text, "The schema of the request."),
        key("identity", Kinds(&[
            UNSPECIFIED,
            kind("keyed", "Requests that agree on these fields agree on all.", &[
                key("fields", List(&PATH), "The identifying fields."),
            ]),
        ]), "What makes two requests the same one. Repeats still arrive."),
        key("result", Is(&RESULT), "The answers that it can get."),
    ]),
    kind("subscription", "A message arrives from a topic.", &[
        key("topic", Text, "The topic."),
        key("messages", Is(&ADMITTED), "Which of its messages are taken."),
        acknowledge().optional().since(LayeredTopicKey),
        key("delivery", Is(&DELIVERY), "Whether a message can be lost or repeated.").until(Inline),
        key("dispatch", Is(&LANES), "How messages are spread over lanes.").until(Inline),
    ]),
    kind("outbox", "A message is taken from an outbox, again and again until an attempt completes.", &[
        key("outbox", Text, "The outbox."),
        key("messages", Is(&ADMITTED), "Which of its messages are taken.").until(Dsl(1)),
        acknowledge().until(Dsl(1)),
    ]).since(LayeredTopicKey),
]));

#[rustfmt::skip]
static ADMITTED: Shape = shape("admitted_messages", Kinds(&[
    word("all", "Every schema of the channel."),
    kind("only", "Some schemas of the channel.", &[key("schemas", List(&NAME), "Their ids.")]),
]));

#[rustfmt::skip]
static LANES: Shape = shape("lanes", Record(&[
    key("routing", Word(&[
        UNSPECIFIED,
        word("unconstrained", "Any message may take any lane."),
        word("single_lane", "There is one lane."),
        word("by_topic_key", "Messages with one ordering key share a lane."),
    ]), "Which lane a message takes."),
    key("lane_concurrency", Is(&LIMIT), "How many attempts a lane runs at once."),
]));

static BLOCK: Shape = shape("block", Record(&[key("steps", List(&STEP), "The steps, in order.")]));

const fn bind_result() -> Key {
    key("bind", Text, "A new id for the result, for `match_result`.").optional().since(Inline)
}

const fn catalog_result() -> Key {
    key("result", Text, "A new id for the result.").optional().only(Catalog)
}

const fn intent() -> Key {
    key("intent", Text, "An intent that a transaction has established.")
}

const fn new_handle() -> Key {
    key("handle", Text, "A new id, by which `join_all` or `race` can wait for it.")
}

#[rustfmt::skip]
static STEP: Shape = shape("step", Kinds(&[
    kind("transaction", "Runs statements that commit together or not at all.", &[
        key("transaction", Text, "One of the operation's transactions.").only(Catalog),
        transaction::id().since(Inline).until(Dsl(3)),
        transaction::data_model().since(Inline).until(Dsl(3)),
        transaction::isolation().since(Inline).until(Dsl(3)),
        transaction::idempotency().since(Inline).until(Dsl(3)),
        transaction::steps().since(Inline).until(Dsl(3)),
        key("transaction", Is(&TRANSACTION), "The transaction.").since(Dsl(4)),
        key("rejected", Is(&BLOCK), "What runs if a guard fails. Needed exactly when there is a guard.")
            .optional().since(Dsl(4)),
    ]),
    kind("execute_effect", "Publishes, requests or calls, and waits.", &[
        effect_id(),
        effect(),
        key("effect", Text, "One of the operation's effects.").only(Catalog),
        values(),
        bind_result(),
        catalog_result(),
    ]),
    kind("execute_effect_intent", "Runs a prepared effect, and waits.", &[intent(), bind_result(), catalog_result()]),
    kind("execute_effect_async", "Starts an effect without waiting.", &[new_handle(), effect_id(), effect(), values()])
        .since(LayeredTopicKey),
    kind("execute_effect_intent_async", "Starts a prepared effect without waiting.", &[new_handle(), intent()])
        .since(LayeredTopicKey),
    kind("join_all", "Waits until all of some started effects have ended.", &[
        key("handles", List(&JOINED), "The effects to wait for."),
    ]).since(LayeredTopicKey),
    kind("race", "Waits until one of some started effects has ended. The others go on.", &[
        key("handles", List(&NAME), "Two or more handles."),
        bind_result(),
    ]).since(LayeredTopicKey),
    kind("match_result", "Goes on by how an effect ended.", &[
        key("result", Text, "A bound result."),
        key("ok", Is(&BLOCK), "What runs after a success."),
        key("err", Is(&BLOCK), "What runs after the error.").until(Dsl(3)),
        key("errors", Table(&BLOCK), "What runs after each class of error.").optional().since(Dsl(4)),
    ]),
    kind("branch", "Goes on by a condition.", &[
        key("condition", Is(&CONDITION), "The test."),
        key("then", Is(&BLOCK), "What runs if it holds."),
        key("otherwise", Is(&BLOCK), "What runs if it does not.").optional(),
    ]),
    kind("return", "Ends the attempt with an answer.", &[
        key("request", Text, "The request input that is answered."),
        key("outcome", Is(&OUTCOME), "The answer."),
    ]),
    word("complete", "Ends the attempt in success, with no answer."),
    word("abandon", "Ends the attempt without acknowledging its message.").since(Dsl(5)),
]));

static JOINED: Shape = shape("joined", Record(&[key("handle", Text, "A started effect."), bind_result()]));

#[rustfmt::skip]
static OUTCOME: Shape = shape("outcome", Kinds(&[
    kind("ok", "A success.", &[values()]),
    kind("err", "An error.", &[key("error", Text, "A class of the input's `errors`.").since(Dsl(4)), values()]),
]));

#[rustfmt::skip]
static CONDITION: Shape = shape("condition", Kinds(&[
    word("unspecified", "Either arm may be taken."),
    kind("eq", "Two values are present and equal.", &[
        key("value", Is(&REF), "One side."),
        key("equals", Is(&OPERAND), "The other side: a reference or a constant."),
    ]),
    kind("present", "An optional value is there.", &[key("value", Is(&REF), "The value.")]).since(Dsl(1)),
    kind("and", "All of some conditions hold.", &[key("conditions", List(&CONDITION), "The conditions.")]),
    kind("not", "A condition does not hold.", &[key("condition", Is(&CONDITION), "The condition.")]),
]));
