//! The normal form that every generation is lowered to. A `Model` is valid: each id and path resolves.
//!
//! Declarations that come from maps are stored in byte order of their names, and those that come from
//! programs in program order, so the order of a file's keys changes nothing.

mod data;
mod obligation;
mod program;
mod query;
mod runtime;
mod schema;
mod transaction;
mod write_back;

pub use data::*;
pub use obligation::*;
pub use program::*;
pub use runtime::*;
pub use schema::*;
pub use transaction::*;
pub use write_back::WriteBack;

use crate::source::{Origin, Sources};

/// A declared value. Where the model is silent, `origin` is the map that would hold it.
#[derive(Clone, Copy, Debug)]
pub struct Fact<T> {
    pub value: T,
    pub origin: Origin,
}

/// The version of the format that a model was written in, oldest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Catalog,
    Inline,
    LayeredTopicKey,
    #[default]
    Layered,
    Dsl(u8),
}

pub const NEWEST_DSL: u8 = 6;

impl Generation {
    pub fn name(self) -> String {
        match self {
            Self::Catalog => "catalog".into(),
            Self::Inline => "inline".into(),
            Self::LayeredTopicKey => "layered (topic_key)".into(),
            Self::Layered => "layered (grouping)".into(),
            Self::Dsl(number) => format!("dsl {number}"),
        }
    }
}

macro_rules! model {
    ($($table:ident, $ids:ident: $id:ident => $item:ty;)*) => {
        #[derive(Clone, Debug, Default)]
        pub struct Model {
            pub generation: Generation,
            pub revision: u64,
            pub sources: Sources,
            $(pub $table: Vec<$item>,)*
        }

        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
            pub struct $id(pub u32);

            impl $id {
                pub fn index(self) -> usize {
                    self.0 as usize
                }
            }

            impl std::ops::Index<$id> for Model {
                type Output = $item;

                fn index(&self, id: $id) -> &$item {
                    &self.$table[id.index()]
                }
            }

            impl Model {
                #[allow(dead_code, reason = "generated for every table")]
                pub fn $ids(&self) -> impl Iterator<Item = $id> + Clone + use<> {
                    (0..self.$table.len() as u32).map($id)
                }
            }
        )*
    };
}

model! {
    services, service_ids: ServiceId => Service;
    schemas, schema_ids: SchemaId => Schema;
    data_models, data_model_ids: DataModelId => DataModel;
    objects, object_ids: ObjectId => Object;
    channels, channel_ids: ChannelId => Channel;
    machines, machine_ids: MachineId => Machine;
    transitions, transition_ids: TransitionId => Transition;
    operations, operation_ids: OperationId => Operation;
    inputs, input_ids: InputId => Input;
    steps, step_ids: StepId => Step;
    transactions, transaction_ids: TransactionId => Transaction;
    effects, effect_ids: EffectId => Effect;
    bindings, binding_ids: BindingId => Binding;
    pools, pool_ids: PoolId => Pool;
}
