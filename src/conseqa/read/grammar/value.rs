//! Paths, types, references and the other small shapes that all parts share.

use super::Form::{Bool, Count, Either, Int, Is, Kinds, List, Literal, Record, Single, Table, Text, Word};
use super::{Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::Dsl;

pub static NAME: Shape = shape("name", Text);
pub static PATH: Shape = shape("path", Either(&[Text, List(&NAME)]));
pub static PATHS: Shape = shape("paths", List(&PATH));
pub static MAPPING: Shape = shape("mapping", Table(&PATHS));

#[rustfmt::skip]
static TYPE: Shape = shape("type", Either(&[Text, Single(&TYPE), Kinds(&[
    kind("scalar", "A single value.", &[key("value", Is(&SCALAR), "Which scalar.")]),
    kind("schema", "A nested record.", &[key("value", Text, "The id of its schema.")]),
    kind("list", "Any number of values.", &[key("value", Is(&TYPE), "The type of each item.")]),
])]));

#[rustfmt::skip]
static SCALAR: Shape = shape("scalar", Word(&[
    word("string", "Text."),
    word("bool", "True or false."),
    word("int", "A whole number."),
    word("float", "An approximate number."),
    word("decimal", "An exact number, such as money."),
    word("uuid", "An identifier."),
    word("timestamp", "A point in time."),
]));

#[rustfmt::skip]
pub static FIELD: Shape = shape("field", Either(&[Is(&TYPE), Record(&[
    key("ty", Is(&TYPE), "The field's type."),
    key("optional", Bool, "Whether the field may be absent."),
])]));

#[rustfmt::skip]
static SOURCE: Shape = shape("source", Either(&[Text, Record(&[
    key("kind", Word(&[
        word("input", "The payload that started the attempt."),
        word("effect", "The payload of a publication, request or outbox write."),
        word("transaction_read", "What an earlier `read` of this transaction saw."),
        word("transaction_output", "A value that a transaction handed on."),
        word("effect_result_ok", "A successful result, inside the `ok` arm of its match."),
        word("effect_result_err", "An error, inside its arm of the match."),
        word("state_machine_subject", "The row that a state machine governs."),
    ]), "What sort of thing `id` names."),
    key("id", Text, "The input, effect, binding or state machine."),
])]));

#[rustfmt::skip]
pub static REF: Shape = shape("reference", Record(&[
    key("source", Is(&SOURCE), "Where the value comes from, as `kind:id`. The kinds are `input`, `effect`, \
        `transaction_read`, `transaction_output`, `effect_result_ok`, `effect_result_err` and \
        `state_machine_subject`."),
    key("path", Is(&PATH), "The field, such as `customer.id`."),
]));

#[rustfmt::skip]
static LITERAL: Shape = shape("literal", Either(&[Literal, Kinds(&[
    kind("string", "Fixed text.", &[key("value", Text, "The text.")]),
    kind("bool", "A fixed bool.", &[key("value", Bool, "The bool.")]),
    kind("int", "A fixed integer.", &[key("value", Int, "The integer.")]),
])]));

#[rustfmt::skip]
pub static OPERAND: Shape = shape("operand", Either(&[Literal, Is(&REF), Kinds(&[
    kind("value", "A value of this attempt.", &[key("value", Is(&REF), "The reference.")]),
    kind("literal", "A constant.", &[key("value", Is(&LITERAL), "The constant.")]),
])]));

pub static KEY: Shape = shape(
    "key",
    Record(&[key("components", List(&REF), "The values that together make the key, in order.")]),
);

#[rustfmt::skip]
pub static KEYED_BY_REF: Shape = shape("keyed_by_reference", Record(&[
    key("key", Is(&REF), "It applies among those that agree on this value."),
]));

#[rustfmt::skip]
pub static VALUES: Shape = shape("values", Kinds(&[
    word("unspecified", "The values may differ from one attempt to the next."),
    kind("deterministic", "The same inputs always give the same values.", &[
        key("from", List(&REF), "All that the values depend on. `[]` makes them constant."),
    ]),
]));

#[rustfmt::skip]
static ERROR: Shape = shape("error", Either(&[Text, Record(&[
    key("schema", Text, "The schema of the error's payload."),
    key("disposition", Word(&[
        UNSPECIFIED,
        word("terminal", "The answer is final."),
        word("retryable", "The caller may try again."),
    ]), "Whether another attempt may follow this error.").optional(),
])]));

#[rustfmt::skip]
pub static RESULT: Shape = shape("result", Record(&[
    key("ok", Text, "The schema of a success."),
    key("err", Is(&ERROR), "The one error.").until(Dsl(3)),
    key("errors", Table(&ERROR), "The errors, each under a class name of your choice.").optional().since(Dsl(4)),
]));

#[rustfmt::skip]
pub static DEDUPLICATION: Shape = shape("deduplication", Kinds(&[
    UNSPECIFIED,
    word("not_deduplicated", "Each attempt does the work again."),
    kind("deduplicated_by", "The work is done once for each key; later attempts get the first outcome.", &[
        key("key", Is(&KEY), "What tells a repeat from new work."),
    ]),
]));

#[rustfmt::skip]
pub static LIMIT: Shape = shape("limit", Kinds(&[
    UNSPECIFIED,
    word("unbounded", "Any number at once."),
    kind("bounded", "Up to `value` at once.", &[key("value", Count(1), "How many.")]),
]));
