//! Transactions and their statements.

use super::Form::{Is, Kinds, List, Record, Table, Text, Word};
use super::effect::{OUTBOX_WRITE, effect, effect_id, values};
use super::value::{DEDUPLICATION, KEYED_BY_REF, OPERAND, PATH, REF, VALUES};
use super::{Key, Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::{Catalog, Dsl, Inline, LayeredTopicKey};

pub const fn id() -> Key {
    key("id", Text, "A new id for this transaction.")
}

pub const fn data_model() -> Key {
    key("data_model", Text, "The data model of all that it touches.").optional()
}

pub const fn isolation() -> Key {
    key("isolation", Is(&ISOLATION), "What it can see of concurrent transactions.")
}

pub const fn idempotency() -> Key {
    key("idempotency", Is(&DEDUPLICATION), "Whether a repeat commits again.")
}

pub const fn steps() -> Key {
    key("steps", List(&STATEMENT), "Its statements, in order.")
}

pub static CATALOG_TRANSACTION: Shape =
    shape("catalog_transaction", Record(&[data_model(), isolation(), idempotency(), steps()]));

#[rustfmt::skip]
pub static TRANSACTION: Shape = shape("transaction", Record(&[
    id(),
    data_model(),
    isolation(),
    idempotency(),
    key("requirements", Record(&[
        key("serializability", List(&KEYED_BY_REF), "It and its rivals must act as if they ran in turn.").optional(),
        key("ordering", List(&ORDERING), "Its commits must follow a position.").optional(),
    ]), "What must hold. Each entry is checked.").optional(),
    steps(),
]));

#[rustfmt::skip]
static ORDERING: Shape = shape("ordering_requirement", Record(&[
    key("key", Is(&REF), "The order holds among commits that agree on this value."),
    key("position", Is(&REF), "A required `int`, `decimal` or `timestamp` that gives the order."),
]));

#[rustfmt::skip]
static ISOLATION: Shape = shape("isolation", Word(&[
    UNSPECIFIED,
    word("read_committed", "Each statement sees the latest commits."),
    word("snapshot", "All statements see one moment, and of two writers of a row only one commits."),
    word("serializable", "Serializable transactions act as if they ran in turn."),
]));

#[rustfmt::skip]
static SELECTOR: Shape = shape("selector", Record(&[
    key("object", Text, "The object."),
    key("predicate", Is(&PREDICATE), "Which of its rows."),
]));

const fn stored_field() -> Key {
    key("field", Is(&PATH), "A field of the row.")
}

#[rustfmt::skip]
static PREDICATE: Shape = shape("predicate", Kinds(&[
    word("all", "Every row."),
    kind("eq", "Rows in which a field has a value.", &[
        stored_field(),
        key("value", Is(&OPERAND), "A reference or a constant."),
    ]),
    kind("and", "Rows that meet several predicates.", &[key("predicates", List(&PREDICATE), "The predicates.")]),
]));

#[rustfmt::skip]
static COMPARISON: Shape = shape("comparison", Record(&[
    stored_field(),
    key("expected", Is(&OPERAND), "What it must hold: a reference or a constant."),
]));

#[rustfmt::skip]
static LOCK_TERM: Shape = shape("lock_order_term", Record(&[
    stored_field(),
    key("direction", Word(&[word("ascending", "Lowest first."), word("descending", "Highest first.")]),
        "Which end comes first."),
]));

const fn target() -> Key {
    key("target", Is(&SELECTOR), "The rows that it works on.")
}

const fn written_fields() -> Key {
    key("fields", List(&PATH), "The fields that are written.")
}

const fn compare() -> Key {
    key("compare", List(&COMPARISON), "What the row must hold, or the transaction is rejected.").since(Dsl(6))
}

const fn bind(about: &'static str) -> Key {
    key("bind", Text, about).since(Inline)
}

static BOUND_INTENT: Shape =
    shape("transition_intent", Record(&[bind("A new id for the intent."), values()]));
static OUTBOX_VALUES: Shape = shape("transition_outbox_write", Record(&[values()]));

#[rustfmt::skip]
static STATEMENT: Shape = shape("statement", Kinds(&[
    kind("read", "Reads rows, for later statements of this transaction.", &[
        bind("A new id for what is read, for `transaction_read:`."),
        key("result", Text, "A new id for what is read.").only(Catalog),
        target(),
        key("fields", Kinds(&[
            word("all", "The whole row."),
            kind("only", "Some fields.", &[key("fields", List(&PATH), "The fields.")]),
        ]), "What is read."),
    ]),
    kind("insert", "Adds a row.", &[key("object", Text, "The object."), values()]),
    kind("write", "Changes rows.", &[target(), written_fields(), values()]).until(Dsl(5)),
    kind("update", "Changes rows, whatever they hold.", &[target(), written_fields(), values()]).since(Dsl(6)),
    kind("upsert", "Adds a row, or changes it if it is there, in one move.", &[
        target(),
        key("insert_values", Is(&VALUES), "What a new row depends on."),
        key("update_fields", List(&PATH), "The fields that change in an existing row."),
        key("update_values", Is(&VALUES), "What their new values depend on."),
    ]).since(Dsl(6)),
    kind("delete", "Removes rows.", &[target()]),
    kind("lock", "Locks rows for the rest of the transaction.", &[
        target(),
        key("mode", Word(&[
            word("shared", "Others may hold a shared lock too."),
            word("exclusive", "No one else may hold a lock."),
        ]), "Whom it keeps out."),
        key("order", Kinds(&[
            UNSPECIFIED,
            kind("by", "Sorted by some fields.", &[key("terms", List(&LOCK_TERM), "The sort order.")]),
        ]), "The order in which this statement takes its rows."),
    ]),
    kind("compare_and_set", "A guard: changes one row only if it holds what is expected.", &[
        target(), compare(), written_fields(), values(),
    ]).since(Dsl(6)),
    kind("transition", "A guard: moves a row to another state, if its state allows that.", &[
        key("machine", Text, "The state machine."),
        key("transition", Text, "One of its transitions."),
        key("subject", Is(&SELECTOR), "The row."),
        compare().optional(),
        key("effect_values", Table(&VALUES), "The values of each side effect.").only(Catalog),
        key("effect_intents", Table(&BOUND_INTENT), "An intent for each of its `side_effects`.").since(Inline),
        key("effects", Table(&OUTBOX_VALUES), "The values of each of its outbox writes.").optional().since(Dsl(4)),
    ]),
    kind("advance_cursor", "A guard: stores a position only if it comes next.", &[
        target(),
        stored_field(),
        key("incoming", Is(&REF), "The new position."),
        key("rule", Word(&[
            word("successor", "Exactly one more than the stored position."),
            word("monotonic_after", "Anything above the stored position."),
        ]), "Which positions come next."),
        compare().optional(),
    ]).since(Dsl(4)),
    kind("fence", "A guard: refuses a token below the highest one so far.", &[
        target(), stored_field(), key("token", Is(&REF), "This attempt's token."), compare().optional(),
    ]).since(Dsl(4)),
    kind("validate_version", "A guard: the row has not changed since it was read.", &[
        target(), key("expected", Is(&REF), "The version that was read."),
    ]).since(Dsl(4)).until(Dsl(5)),
    kind("bump_version", "Raises the row's version.", &[target()]).since(Dsl(4)).until(Dsl(5)),
    kind("establish_effect_intent", "Fixes an effect and its values, for a later step to run.", &[
        bind("A new id for the intent."),
        effect_id(),
        effect(),
        key("intent", Text, "One of the operation's intents.").only(Catalog),
        values(),
    ]),
    kind("establish_transaction_output", "Makes a value known to the steps after the commit.", &[
        bind("A new id for the value, for `transaction_output:`."),
        key("schema", Text, "The schema of the value.").since(Inline),
        key("output", Text, "One of the operation's outputs.").only(Catalog),
        values(),
    ]),
    kind("write_outbox", "Adds a message to an outbox, if the transaction commits.", &[
        effect_id(),
        key("effect", Record(&OUTBOX_WRITE), "The message. It has no `kind`."),
        values(),
    ]).since(LayeredTopicKey),
]));
