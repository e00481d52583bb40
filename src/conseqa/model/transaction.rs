//! Transactions and their statements.

use super::{
    BindingId, DataModelId, EffectId, Fact, Key, ObjectId, Operand, OperationId, Path, Ref, TransitionId,
    Values,
};
use crate::source::Origin;

/// In a catalog model, many steps or none may name one transaction.
#[derive(Clone, Debug)]
pub struct Transaction {
    pub name: String,
    pub origin: Origin,
    pub operation: OperationId,
    pub data_model: Option<DataModelId>,
    pub isolation: Fact<Isolation>,
    pub deduplication: Fact<Deduplication>,
    pub serializability: Vec<Fact<Ref>>,
    pub ordering: Vec<Fact<OrderingRequirement>>,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Unspecified,
    ReadCommitted,
    Snapshot,
    Serializable,
}

#[derive(Clone, Debug)]
pub enum Deduplication {
    Unspecified,
    NotDeduplicated,
    By(Key),
}

#[derive(Clone, Debug)]
pub struct OrderingRequirement {
    pub key: Ref,
    pub position: Ref,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub origin: Origin,
    pub kind: StatementKind,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    /// `fields` is `None` for all of them.
    Read {
        bind: BindingId,
        target: Selector,
        fields: Option<Vec<Path>>,
    },
    Insert {
        object: ObjectId,
        values: Values,
    },
    Update {
        target: Selector,
        fields: Vec<Path>,
        values: Values,
    },
    Upsert {
        target: Selector,
        insert_values: Values,
        update_fields: Vec<Path>,
        update_values: Values,
    },
    Delete {
        target: Selector,
    },
    Lock {
        target: Selector,
        exclusive: bool,
    },
    CompareAndSet {
        target: Selector,
        compare: Vec<Comparison>,
        fields: Vec<Path>,
        values: Values,
    },
    Transition {
        transition: TransitionId,
        target: Selector,
        compare: Vec<Comparison>,
        intents: Vec<TransitionIntent>,
        outbox_writes: Vec<(EffectId, Values)>,
    },
    AdvanceCursor {
        target: Selector,
        field: Path,
        incoming: Ref,
        rule: CursorRule,
        compare: Vec<Comparison>,
    },
    Fence {
        target: Selector,
        field: Path,
        token: Ref,
        compare: Vec<Comparison>,
    },
    ValidateVersion {
        target: Selector,
        expected: Ref,
    },
    BumpVersion {
        target: Selector,
    },
    /// The binding names the effect.
    EstablishIntent {
        bind: BindingId,
        values: Values,
    },
    /// The binding names the schema.
    EstablishOutput {
        bind: BindingId,
        values: Values,
    },
    WriteOutbox {
        effect: EffectId,
        values: Values,
    },
}

#[derive(Clone, Debug)]
pub struct TransitionIntent {
    pub effect: EffectId,
    /// `None` in a catalog model whose operation has no intent for this side effect.
    pub bind: Option<BindingId>,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorRule {
    Successor,
    MonotonicAfter,
}

/// The rows of `object` for which every comparison holds. Nested `and`s are flattened.
#[derive(Clone, Debug)]
pub struct Selector {
    pub object: ObjectId,
    pub equalities: Vec<Comparison>,
    pub origin: Origin,
}

/// A stored field must equal an operand.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub field: Path,
    pub value: Operand,
}

impl StatementKind {
    pub fn target(&self) -> Option<&Selector> {
        match self {
            Self::Read { target, .. }
            | Self::Update { target, .. }
            | Self::Upsert { target, .. }
            | Self::Delete { target }
            | Self::Lock { target, .. }
            | Self::CompareAndSet { target, .. }
            | Self::Transition { target, .. }
            | Self::AdvanceCursor { target, .. }
            | Self::Fence { target, .. }
            | Self::ValidateVersion { target, .. }
            | Self::BumpVersion { target } => Some(target),
            Self::Insert { .. }
            | Self::EstablishIntent { .. }
            | Self::EstablishOutput { .. }
            | Self::WriteOutbox { .. } => None,
        }
    }

    pub fn object(&self) -> Option<ObjectId> {
        match self {
            Self::Insert { object, .. } => Some(*object),
            _ => self.target().map(|target| target.object),
        }
    }

    pub fn compare(&self) -> &[Comparison] {
        match self {
            Self::CompareAndSet { compare, .. }
            | Self::Transition { compare, .. }
            | Self::AdvanceCursor { compare, .. }
            | Self::Fence { compare, .. } => compare,
            _ => &[],
        }
    }

    /// Whether it can reject its transaction.
    pub fn is_guard(&self) -> bool {
        matches!(
            self,
            Self::CompareAndSet { .. }
                | Self::Transition { .. }
                | Self::AdvanceCursor { .. }
                | Self::Fence { .. }
                | Self::ValidateVersion { .. }
        )
    }

    /// Its `kind`, as dsl 6 or the last generation that had it spells it.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Read { .. } => "read",
            Self::Insert { .. } => "insert",
            Self::Update { .. } => "update",
            Self::Upsert { .. } => "upsert",
            Self::Delete { .. } => "delete",
            Self::Lock { .. } => "lock",
            Self::CompareAndSet { .. } => "compare_and_set",
            Self::Transition { .. } => "transition",
            Self::AdvanceCursor { .. } => "advance_cursor",
            Self::Fence { .. } => "fence",
            Self::ValidateVersion { .. } => "validate_version",
            Self::BumpVersion { .. } => "bump_version",
            Self::EstablishIntent { .. } => "establish_effect_intent",
            Self::EstablishOutput { .. } => "establish_transaction_output",
            Self::WriteOutbox { .. } => "write_outbox",
        }
    }
}
