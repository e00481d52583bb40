//! The facts of a model that a step can rest on, declared or left unspecified.

use crate::conseqa::model::{
    ChannelId, DataModelId, EffectId, InputId, Model, OperationId, PoolId, TransactionId,
};
use crate::finding::trace::PremiseKind;
use crate::source::Origin;

/// A declaration of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Transaction(TransactionId),
    Effect(EffectId),
    Operation(OperationId),
    Input(InputId),
    Channel(ChannelId),
    Pool(PoolId),
    DataModel(DataModelId),
}

impl Owner {
    pub fn name(self, model: &Model) -> &str {
        self.declaration(model).0
    }

    pub fn all(model: &Model) -> impl Iterator<Item = Self> {
        (model.transaction_ids().map(Self::Transaction))
            .chain(model.effect_ids().map(Self::Effect))
            .chain(model.operation_ids().map(Self::Operation))
            .chain(model.input_ids().map(Self::Input))
            .chain(model.channel_ids().map(Self::Channel))
            .chain(model.pool_ids().map(Self::Pool))
    }

    pub fn origin(self, model: &Model) -> Origin {
        self.declaration(model).1
    }

    fn declaration(self, model: &Model) -> (&str, Origin) {
        match self {
            Self::Transaction(id) => (&model[id].name, model[id].origin),
            Self::Effect(id) => (&model[id].name, model[id].origin),
            Self::Operation(id) => (&model[id].name, model[id].origin),
            Self::Input(id) => (&model[id].name, model[id].origin),
            Self::Channel(id) => (&model[id].name, model[id].origin),
            Self::Pool(id) => (&model[id].name, model[id].origin),
            Self::DataModel(id) => (&model[id].name, model[id].origin),
        }
    }
}

/// One fact of one declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FactRef {
    pub kind: PremiseKind,
    pub owner: Owner,
    pub origin: Origin,
}

impl FactRef {
    pub fn new(kind: PremiseKind, owner: Owner, origin: Origin) -> Self {
        Self { kind, owner, origin }
    }

    pub fn topic(self) -> (PremiseKind, Owner) {
        (self.kind, self.owner)
    }
}

/// Which unspecified facts may go the bad way.
#[derive(Clone, Debug)]
pub enum Assumptions {
    All,
    Only(Vec<(PremiseKind, Owner)>),
}

impl Assumptions {
    pub const NONE: Self = Self::Only(Vec::new());

    pub fn allow(&self, fact: FactRef) -> bool {
        match self {
            Self::All => true,
            Self::Only(allowed) => allowed.contains(&fact.topic()),
        }
    }

    pub fn any(&self) -> bool {
        !matches!(self, Self::Only(allowed) if allowed.is_empty())
    }
}
