//! Services, stored objects, channels and state machines.

use super::{DataModelId, EffectId, Fact, MachineId, Mapping, ObjectId, Path, SchemaId};
use crate::source::Origin;

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    pub origin: Origin,
    /// `backend`, `frontend`, `worker` or `job`; descriptive only.
    pub kind: String,
}

#[derive(Clone, Debug)]
pub struct DataModel {
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub name: String,
    pub origin: Origin,
    pub data_model: DataModelId,
    pub schema: SchemaId,
    pub identity: Vec<Path>,
    pub version: Option<Path>,
}

/// A topic or an outbox.
#[derive(Clone, Debug)]
pub struct Channel {
    pub name: String,
    pub origin: Origin,
    /// The data model that holds it, if it is an outbox.
    pub outbox_of: Option<DataModelId>,
    pub messages: Vec<SchemaId>,
    pub identity: Fact<Option<Mapping>>,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub origin: Origin,
    pub object: ObjectId,
    /// The field that stores the state, as the string that names it.
    pub field: Path,
    pub states: Vec<String>,
    pub initial: String,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub name: String,
    pub machine: MachineId,
    pub from: Vec<String>,
    pub to: String,
    /// Outbox writes, which commit with the transition.
    pub outbox_writes: Vec<EffectId>,
}
