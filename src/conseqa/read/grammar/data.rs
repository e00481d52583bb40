//! The root of a model, and its schemas, data, channels and state machines.

use super::Form::{Any, Count, Is, Kinds, List, Record, Table, Text, Word};
use super::effect::{OUTBOX_EFFECT, SIDE_EFFECT};
use super::program::OPERATION;
use super::runtime::{RUNTIME, TOPIC_ORDER};
use super::value::{FIELD, MAPPING, NAME, PATH};
use super::{Key, Shape, UNSPECIFIED, key, kind, shape, word};
use crate::conseqa::model::Generation::{Dsl, Inline, LayeredTopicKey};

const fn root_map(name: &'static str, of: &'static Shape, about: &'static str) -> Key {
    key(name, Table(of), about).optional().since(LayeredTopicKey)
}

/// The oldest generations write every root map, even an empty one.
const fn old_root_map(name: &'static str, of: &'static Shape) -> Key {
    key(name, Table(of), "Write `{}` if there are none.").until(Inline)
}

#[rustfmt::skip]
pub static MODEL: Shape = shape("model", Record(&[
    key("dsl", Count(1), "The version of the model format.").since(Dsl(1)),
    key("revision", Count(0), "A number of your choice, which reports repeat."),
    root_map("services", &SERVICE, "The deployable parts that operations belong to."),
    root_map("schemas", &SCHEMA, "The shapes of requests, messages, results and rows."),
    root_map("data_models", &DATA_MODEL, "The databases. A transaction works in one of them."),
    root_map("topics", &TOPIC, "The channels that carry messages between operations."),
    root_map("state_machines", &MACHINE, "The states that rows go through."),
    root_map("operations", &OPERATION, "The handlers: what starts each, what it does, and what must hold."),
    old_root_map("services", &SERVICE),
    old_root_map("schemas", &SCHEMA),
    old_root_map("data_models", &DATA_MODEL),
    old_root_map("topics", &TOPIC),
    old_root_map("state_machines", &MACHINE),
    old_root_map("operations", &OPERATION),
    key("runtime", Is(&RUNTIME), "How messages are delivered and where attempts run.")
        .optional().since(LayeredTopicKey),
]));

#[rustfmt::skip]
pub static PROJECT: Shape = shape("project", Record(&[
    key("format", Count(0), "The version of the folder's layout."),
    key("dsl", Count(0), "The version of the model format."),
    key("name", Text, "The project's name."),
    key("policy", Any, "Settings for other tools.").optional(),
]));

#[rustfmt::skip]
pub static STAGE: Shape = shape("stage", Word(&[
    word("planned", "Only its interface is written."),
    word("program_proposed", "It has a program."),
    word("requirements_proposed", "It has requirements."),
    word("ready_for_assembly", "It is finished."),
]));

#[rustfmt::skip]
static SERVICE: Shape = shape("service", Kinds(&[
    word("backend", "Serves requests."),
    word("frontend", "Faces the user."),
    word("worker", "Consumes messages."),
    word("job", "Runs now and then."),
]));

#[rustfmt::skip]
static SCHEMA: Shape = shape("schema", Kinds(&[
    kind("canonical", "A record with its own fields.", &[
        key("description", Text, "A note for readers.").optional(),
        key("completeness", Word(&[
            word("complete", "These are all of its fields."),
            word("partial", "The real record has fields that the model leaves out."),
        ]), "Whether every real field is listed."),
        key("fields", Table(&FIELD), "Each field's type: `string`, `bool`, `int`, `float`, `decimal`, `uuid`, \
            `timestamp`, a schema id or `[type]`. A final `?` makes the field optional."),
    ]),
    kind("fragment", "Some fields of another schema, under new names.", &[
        key("source", Text, "The other schema."),
        key("mapping", Table(&PATH), "For each new name, its path in the other schema."),
    ]),
]));

#[rustfmt::skip]
static DATA_MODEL: Shape = shape("data_model", Record(&[
    key("objects", Table(&OBJECT), "Its tables."),
    key("outboxes", Table(&OUTBOX), "Its queues, which get a message only if the writer commits.")
        .optional().since(LayeredTopicKey),
]));

#[rustfmt::skip]
static OBJECT: Shape = shape("object", Record(&[
    key("schema", Text, "The canonical schema of a row."),
    key("identity", List(&PATH), "The fields of the primary key."),
    key("version", Record(&[key("field", Is(&PATH), "A required `int` outside the identity.")]),
        "A counter that rises whenever the row changes.").optional().since(Dsl(4)),
]));

const fn messages() -> Key {
    key("messages", List(&NAME), "The schemas that it carries.")
}

const fn message_identity() -> Key {
    key(
        "message_identity",
        Is(&MESSAGE_IDENTITY),
        "What makes two messages the same one. Copies still arrive.",
    )
}

#[rustfmt::skip]
static MESSAGE_IDENTITY: Shape = shape("message_identity", Kinds(&[
    UNSPECIFIED,
    kind("keyed", "Messages that agree on these fields are copies of one message.", &[
        key("mapping", Is(&MAPPING), "The identifying fields of each schema."),
    ]),
]));

static OUTBOX: Shape = shape("outbox", Record(&[messages(), message_identity()]));

#[rustfmt::skip]
static TOPIC: Shape = shape("topic", Record(&[
    messages(),
    message_identity(),
    key("ordering", Is(&TOPIC_ORDER), "The order of delivery.").until(Inline),
]));

#[rustfmt::skip]
static MACHINE: Shape = shape("state_machine", Record(&[
    key("subject", Kinds(&[kind("object", "Each row of an object has a state.", &[
        key("object", Text, "The object."),
        key("state", Is(&PATH), "The field that holds the state."),
    ])]), "Where the state is stored."),
    key("states", List(&NAME), "The ids of its states."),
    key("initial", Text, "The state of a new row."),
    key("transitions", Table(&TRANSITION), "The moves that are allowed."),
]));

#[rustfmt::skip]
static TRANSITION: Shape = shape("transition", Record(&[
    key("from", List(&NAME), "The states in which it may be applied."),
    key("to", Text, "The state that it leaves the row in."),
    key("side_effects", Table(&SIDE_EFFECT), "Publications and requests that it prepares, as intents."),
    key("effects", Table(&OUTBOX_EFFECT), "Outbox writes that commit with it.").optional().since(Dsl(4)),
]));
