//! Messages, requests and external calls.

use super::Form::{Is, Kinds, List, Record, Text, Word};
use super::value::{DEDUPLICATION, KEY, RESULT, VALUES};
use super::{Case, Key, Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::{Dsl, Inline, Layered, LayeredTopicKey};

pub const fn values() -> Key {
    key("values", Is(&VALUES), "What the written or sent values depend on.")
}

pub const fn effect_id() -> Key {
    key("effect_id", Text, "A new id for this effect.").since(Inline)
}

pub const fn effect() -> Key {
    key("effect", Is(&EFFECT), "What is sent or called.").since(Inline)
}

const fn payload() -> Key {
    key("schema", Text, "The schema of what is sent.")
}

const fn links() -> Key {
    key("idempotency_key_propagation", List(&LINK), "Which sent fields carry on a key. May be `[]`.")
}

#[rustfmt::skip]
static LINK: Shape = shape("link", Record(&[
    key("source", Is(&KEY), "The key that is passed on."),
    key("target", Is(&KEY), "The fields that carry it, usually of `effect:` this effect."),
]));

#[rustfmt::skip]
pub static BOUNDARY: Shape = shape("request_input", Record(&[
    key("operation", Text, "An operation."),
    key("input", Text, "One of its request inputs."),
]));

static PUBLICATION: [Key; 3] = [key("topic", Text, "The topic."), payload(), links()];
pub static OUTBOX_WRITE: [Key; 3] = [key("outbox", Text, "The outbox."), payload(), links()];

#[rustfmt::skip]
static REQUEST: [Key; 4] = [
    key("target", Is(&BOUNDARY), "The input that is called."),
    payload(),
    key("retry", Word(&[
        UNSPECIFIED,
        word("never", "It is sent once."),
        word("may_repeat", "It may be sent again, as after a timeout."),
    ]), "Whether the client resends on its own."),
    links(),
];

const fn publication() -> Case {
    kind("publication", "Sends a message to a topic.", &PUBLICATION)
}

const fn request() -> Case {
    kind("request", "Calls another operation of the model.", &REQUEST)
}

const fn misplaced_outbox_write() -> Case {
    let why = "an `outbox_write` cannot be executed or be an intent: use a `write_outbox` statement";
    kind("outbox_write", why, &OUTBOX_WRITE).since(LayeredTopicKey).forbidden()
}

#[rustfmt::skip]
pub static EFFECT: Shape = shape("effect", Kinds(&[
    publication(),
    request(),
    misplaced_outbox_write(),
    kind("external", "Calls a system outside the model.", &[
        key("name", Text, "What is called."),
        key("identity", Kinds(&[
            UNSPECIFIED,
            kind("keyed", "Calls with one key are one interaction.", &[key("key", Is(&KEY), "The key that is sent.")]),
        ]), "How the other system knows a repeat.").since(Dsl(1)),
        key("idempotency", Is(&DEDUPLICATION), "What a repeated call does.").until(Layered),
        key("idempotency", Word(&[
            UNSPECIFIED,
            word("distinguishable", "Each call may do the work again."),
            word("identical_per_identity", "Calls with one identity do the work once."),
            word("side_effect_free", "A call changes nothing."),
        ]), "What a repeated call does.").since(Dsl(1)),
        key("result_replay", Word(&[
            UNSPECIFIED,
            word("unstable", "A repeat may get another answer."),
            word("replay_stable", "Once an identity has a final answer, repeats get no other final answer."),
        ]), "What a repeated call returns.").since(Dsl(1)),
        key("result", Is(&RESULT), "The answers that it can give.").optional(),
    ]),
]));

pub static SIDE_EFFECT: Shape =
    shape("side_effect", Kinds(&[publication(), request(), misplaced_outbox_write()]));

pub static OUTBOX_EFFECT: Shape =
    shape("outbox_effect", Kinds(&[kind("outbox_write", "Adds a message to an outbox.", &OUTBOX_WRITE)]));
