//! Operations, their programs and their effects.

use super::{
    BindingId, ChannelId, EffectId, Fact, InputId, Key, ObjectId, Operand, OperationId, Ref, SchemaId,
    ServiceId, StepId, TransactionId, Values,
};
use crate::source::Origin;

#[derive(Clone, Debug)]
pub struct Operation {
    pub name: String,
    pub origin: Origin,
    pub service: ServiceId,
    pub description: Option<String>,
    pub inputs: Vec<InputId>,
    pub program: Block,
    /// `execution.concurrency`, which only the catalog and inline generations have.
    pub concurrency: Option<Fact<Limit>>,
    pub invocation_lock: Option<Ref>,
    pub serialization: Vec<Fact<Ref>>,
    pub ordering: Vec<Fact<Ref>>,
    pub idempotency: Vec<Fact<IdempotencyRequirement>>,
    pub recoverability: Vec<Fact<RecoverabilityRequirement>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Unspecified,
    Unbounded,
    Bounded(u64),
}

#[derive(Clone, Debug)]
pub struct IdempotencyRequirement {
    pub key: Key,
    pub replay_consistent: bool,
}

#[derive(Clone, Debug)]
pub struct RecoverabilityRequirement {
    pub key: Key,
    pub guaranteed: bool,
}

pub type Block = Vec<StepId>;

#[derive(Clone, Debug)]
pub struct Step {
    pub operation: OperationId,
    /// Its position, such as `3.ok.1`.
    pub label: String,
    pub origin: Origin,
    pub kind: StepKind,
}

#[derive(Clone, Debug)]
pub enum StepKind {
    Transaction {
        transaction: TransactionId,
        rejected: Option<Block>,
    },
    Execute {
        work: Work,
        bind: Option<BindingId>,
    },
    Launch {
        work: Work,
        handle: BindingId,
    },
    JoinAll {
        handles: Vec<Joined>,
    },
    Race {
        handles: Vec<BindingId>,
        bind: Option<BindingId>,
    },
    /// `errors` has one block for each error of the result, in the same order.
    Match {
        result: BindingId,
        ok: Block,
        errors: Vec<Block>,
    },
    /// A missing `otherwise` is an empty block.
    Branch {
        condition: Fact<Condition>,
        then: Block,
        otherwise: Block,
    },
    /// `error` indexes the errors of the input's result.
    Return {
        request: InputId,
        error: Option<usize>,
        values: Values,
    },
    Complete,
    Abandon,
}

/// What an `Execute` or `Launch` step runs.
#[derive(Clone, Debug)]
pub enum Work {
    Effect { effect: EffectId, values: Values },
    Intent(BindingId),
}

#[derive(Clone, Copy, Debug)]
pub struct Joined {
    pub handle: BindingId,
    pub bind: Option<BindingId>,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Unspecified,
    Eq { value: Ref, equals: Operand },
    Present(Ref),
    And(Vec<Condition>),
    Not(Box<Condition>),
}

/// A name that a step or statement gives to a value. In a catalog model, several statements may
/// establish one output or intent.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub origin: Origin,
    pub operation: OperationId,
    pub kind: BindingKind,
}

#[derive(Clone, Copy, Debug)]
pub enum BindingKind {
    Read(ObjectId),
    Output(SchemaId),
    Intent(EffectId),
    Handle(EffectId),
    /// For a `race`, the first of its effects; all have one result type.
    Result(EffectId),
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub name: String,
    pub origin: Origin,
    pub kind: EffectKind,
    /// `idempotency_key_propagation`; empty for an external effect.
    pub links: Fact<Vec<Link>>,
}

#[derive(Clone, Debug)]
pub enum EffectKind {
    /// A publication, or an outbox write if the channel is an outbox.
    Message {
        channel: ChannelId,
        schema: SchemaId,
    },
    Request {
        target: InputId,
        schema: SchemaId,
        retry: Fact<Retry>,
    },
    External(External),
}

#[derive(Clone, Debug)]
pub struct Link {
    pub source: Key,
    pub target: Key,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Unspecified,
    Never,
    MayRepeat,
}

/// Before dsl 1 all three facts come from the one `idempotency` map, and share its origin.
#[derive(Clone, Debug)]
pub struct External {
    pub system: String,
    pub identity: Fact<Option<Key>>,
    pub idempotency: Fact<ExternalIdempotency>,
    pub replay: Fact<ResultReplay>,
    pub result: Option<ResultType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExternalIdempotency {
    Unspecified,
    Distinguishable,
    IdenticalPerIdentity,
    SideEffectFree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultReplay {
    Unspecified,
    Unstable,
    ReplayStable,
}

#[derive(Clone, Debug)]
pub struct ResultType {
    pub ok: SchemaId,
    /// In byte order of class. Up to dsl 3 there is one, of class `err`.
    pub errors: Vec<ErrorClass>,
}

#[derive(Clone, Debug)]
pub struct ErrorClass {
    pub class: String,
    pub schema: SchemaId,
    pub disposition: Fact<Disposition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    Unspecified,
    Terminal,
    Retryable,
}

impl StepKind {
    /// The blocks inside the step, in program order.
    pub fn arms(&self) -> Vec<&Block> {
        match self {
            Self::Transaction { rejected, .. } => rejected.iter().collect(),
            Self::Match { ok, errors, .. } => std::iter::once(ok).chain(errors).collect(),
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            _ => Vec::new(),
        }
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Return { .. } | Self::Complete | Self::Abandon)
    }
}

impl Condition {
    pub fn refs(&self) -> Vec<&Ref> {
        match self {
            Self::Unspecified => Vec::new(),
            Self::Eq { value, equals: Operand::Value(other) } => vec![value, other],
            Self::Eq { value, .. } | Self::Present(value) => vec![value],
            Self::And(parts) => parts.iter().flat_map(Self::refs).collect(),
            Self::Not(inner) => inner.refs(),
        }
    }
}

/// A variant is 0 for `ok`, and 1 more than its index for an error.
impl ResultType {
    pub fn error(&self, variant: usize) -> Option<&ErrorClass> {
        self.errors.get(variant.checked_sub(1)?)
    }

    pub fn schema(&self, variant: usize) -> SchemaId {
        self.error(variant).map_or(self.ok, |error| error.schema)
    }

    pub fn variant_name(&self, variant: usize) -> &str {
        self.error(variant).map_or("ok", |error| &error.class)
    }

    pub fn is_retryable(&self, variant: usize) -> bool {
        self.error(variant).is_some_and(|error| error.disposition.value == Disposition::Retryable)
    }
}
