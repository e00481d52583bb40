//! The instructions that a program is compiled to. Every jump goes forward.

use itertools::Itertools;

use crate::conseqa::model::{
    CursorRule, EffectId, InputId, Isolation, ObjectId, SchemaId, StepId, TransactionId,
};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::value::Value;

pub type Pc = usize;
pub type Register = usize;
pub type HandlerId = usize;
/// A place that holds a value, for the analysis of which values matter.
pub type Var = usize;

/// One value that an attempt can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    Const(Value),
    Payload { slot: usize, var: Var },
    Local { register: Register, slot: usize, var: Var },
}

/// How a site makes its fields.
#[derive(Clone)]
pub struct Derivation {
    /// `None` if the derivation is unspecified.
    pub roots: Option<Vec<Leaf>>,
    pub fields: Vec<Produced>,
    pub fact: FactRef,
}

#[derive(Clone)]
pub struct Produced {
    pub slot: usize,
    pub var: Var,
    /// Names the function that makes the field where no rule copies it.
    pub head: Value,
    /// The field takes the value of these if they agree. Where there are none, it is opaque.
    pub copies: Vec<Leaf>,
    /// The head of the term that sets this schema's message identities apart from another's.
    pub tag: Option<Value>,
}

/// Fills a register: an output, an intent, or the payload of an effect.
#[derive(Clone)]
pub struct Prepare {
    pub register: Register,
    pub values: Derivation,
}

/// Runs the effect that a register holds.
#[derive(Clone)]
pub struct Call {
    pub effect: EffectId,
    pub register: Register,
    /// The identity of an external effect.
    pub key: Option<Vec<Leaf>>,
    /// Takes `[variant, fields...]`.
    pub result: Option<Register>,
    /// Some step binds the result.
    pub bound: bool,
    /// What it sends can lead back to this site.
    pub cyclic: bool,
}

#[derive(Clone)]
pub enum Test {
    /// Numbers the unspecified parts of one condition.
    Unspecified(usize),
    Equal {
        left: Leaf,
        right: Leaf,
        optional: bool,
    },
    Present {
        value: Leaf,
        optional: bool,
    },
    And(Vec<Test>),
    Not(Box<Test>),
}

pub enum Op {
    Statement {
        body: usize,
        index: usize,
    },
    Commit {
        body: usize,
    },
    Execute {
        prepare: Option<Prepare>,
        call: Call,
    },
    Launch {
        prepare: Option<Prepare>,
        call: Call,
    },
    /// Waits for every handle, or with `race` for one, whose result goes to `winner`.
    Join {
        handles: Vec<Handle>,
        race: bool,
        winner: Option<Register>,
    },
    /// The first arm is `ok`.
    Match {
        result: Register,
        effect: EffectId,
        arms: Vec<Pc>,
    },
    /// The arms are `then` and `otherwise`.
    Branch {
        test: Test,
        sorts: Vec<usize>,
        arms: Vec<Pc>,
    },
    /// Variant 0 is `ok`.
    Return {
        input: InputId,
        variant: usize,
        values: Derivation,
    },
    Complete,
    Abandon,
}

#[derive(Clone, Copy)]
pub struct Handle {
    pub register: Register,
    pub effect: EffectId,
    /// This join binds the result.
    pub bound: bool,
}

pub struct Instr {
    pub op: Op,
    pub step: StepId,
    pub next: Pc,
    /// Some path from here ends in a way that the handler's input admits.
    pub viable: bool,
}

/// One step's use of a transaction.
pub struct Body {
    pub id: TransactionId,
    pub first: Pc,
    pub commit: Pc,
    pub rejected: Option<Pc>,
    pub key: CommitKey,
    pub isolation: Isolation,
    /// A weaker transaction that writes or locks an object which this serializable one touches.
    pub exposed_by: Option<TransactionId>,
    /// Those of unspecified isolation that would.
    pub exposed_if_weak: Vec<TransactionId>,
    pub statements: Vec<Statement>,
    /// The outputs and intents, which a keyed commit keeps.
    pub exports: Vec<Register>,
    /// The key and position of each ordering requirement.
    pub positions: Vec<(Vec<Leaf>, Leaf)>,
}

pub enum CommitKey {
    None,
    By(Vec<Leaf>),
    /// Unspecified: as if by the triggering payload.
    Payload,
}

#[derive(Default)]
pub struct Statement {
    pub rows: Option<RowOp>,
    pub prepares: Vec<Prepare>,
    /// Outbox writes, which happen at the commit.
    pub sends: Vec<Call>,
}

pub struct RowOp {
    pub object: ObjectId,
    pub action: RowAction,
    /// Empty for an insert.
    pub selector: Vec<(usize, Leaf)>,
    /// It names one row by its whole identity.
    pub pinned: bool,
    pub compare: Vec<(usize, Leaf)>,
    pub guard: Option<Guard>,
    pub assign: Option<Derivation>,
    pub insert: Option<Derivation>,
    pub bumps_version: bool,
    /// An earlier statement of the body holds these rows exclusively.
    pub held: bool,
    /// It can come upon a row with the identity that it writes.
    pub collides: bool,
    /// It is a lock, and one step with the read that follows.
    pub joins_next: bool,
    /// If it finds no row, later statements must be kept from finding one.
    pub remembers_miss: bool,
    /// If it finds no row, the code probably goes no further.
    pub stops_at_miss: bool,
}

pub enum RowAction {
    Read { register: Register, slots: Vec<(usize, Var)> },
    Lock { exclusive: bool },
    Insert,
    Update,
    Upsert,
    Delete,
}

/// What a guard tests besides its comparisons. A cursor or fence tests the value that it assigns.
pub enum Guard {
    Exists,
    State { slot: usize, from: Vec<Value> },
    Cursor { slot: usize, rule: CursorRule },
    Fence { slot: usize },
}

/// A limit on how many attempts with one key run at once.
pub struct Gate {
    pub owner: Owner,
    /// Tells apart the gates of one owner.
    pub part: usize,
    pub key: Vec<Leaf>,
    pub limit: u64,
    /// If there are any, the limit is only the best case of these unspecified facts.
    pub unspecified: Vec<FactRef>,
    /// A stale worker no longer counts.
    pub member: bool,
}

/// Messages with equal keys start in the order of their publication.
pub struct Queue {
    pub key: Vec<Leaf>,
    /// If there are any, the order is only the best case of these unspecified facts.
    pub unspecified: Vec<FactRef>,
}

/// Whether something can happen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allowed {
    No,
    Yes(FactRef),
    If(FactRef),
}

/// An operation's program, for one schema of one input.
pub struct Handler {
    pub input: InputId,
    pub schema: SchemaId,
    /// The first of the payload's variables.
    pub payload: Var,
    pub identity: Option<Vec<Leaf>>,
    pub code: Vec<Instr>,
    pub bodies: Vec<Body>,
    pub registers: Vec<RegisterInfo>,
    pub gates: Vec<Gate>,
    pub queue: Option<Queue>,
    pub stale: Allowed,
}

#[derive(Clone)]
pub struct RegisterInfo {
    /// A result has one variable for all its fields.
    pub vars: std::ops::Range<Var>,
    pub last_use: Pc,
}

impl Leaf {
    pub fn var(self) -> Option<Var> {
        match self {
            Self::Const(_) => None,
            Self::Payload { var, .. } | Self::Local { var, .. } => Some(var),
        }
    }
}

impl Test {
    pub fn leaves(&self) -> Vec<Leaf> {
        match self {
            Self::Unspecified(_) => Vec::new(),
            Self::Equal { left, right, .. } => vec![*left, *right],
            Self::Present { value, .. } => vec![*value],
            Self::And(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(inner) => inner.leaves(),
        }
    }

    pub fn has_unspecified(&self) -> bool {
        match self {
            Self::Unspecified(_) => true,
            Self::Equal { .. } | Self::Present { .. } => false,
            Self::And(parts) => parts.iter().any(Self::has_unspecified),
            Self::Not(inner) => inner.has_unspecified(),
        }
    }
}

impl Op {
    pub fn arms(&self) -> &[Pc] {
        match self {
            Self::Match { arms, .. } | Self::Branch { arms, .. } => arms,
            _ => &[],
        }
    }
}

impl RowOp {
    pub fn locks(&self) -> bool {
        !matches!(self.action, RowAction::Read { .. })
    }

    pub fn only_locks(&self) -> bool {
        matches!(self.action, RowAction::Lock { .. }) && self.guard.is_none()
    }

    pub fn exclusive(&self) -> bool {
        !matches!(self.action, RowAction::Read { .. } | RowAction::Lock { exclusive: false })
    }

    pub fn writes(&self) -> bool {
        !matches!(self.action, RowAction::Read { .. } | RowAction::Lock { .. })
    }

    pub fn creates_or_deletes(&self) -> bool {
        matches!(self.action, RowAction::Insert | RowAction::Upsert | RowAction::Delete)
    }

    pub fn assigned(&self) -> impl Iterator<Item = &Produced> {
        self.assign.iter().flat_map(|values| &values.fields)
    }

    pub fn assigns(&self, slot: usize) -> bool {
        self.assigned().any(|field| field.slot == slot)
    }

    pub fn produced(&self) -> impl Iterator<Item = &Produced> {
        self.assigned().chain(self.insert.iter().flat_map(|values| &values.fields))
    }

    /// The stored slots that its guard or comparisons look at.
    pub fn tested_slots(&self) -> impl Iterator<Item = usize> {
        let guarded = match self.guard {
            Some(Guard::State { slot, .. } | Guard::Cursor { slot, .. } | Guard::Fence { slot }) => {
                Some(slot)
            }
            Some(Guard::Exists) | None => None,
        };
        self.compare.iter().map(|(slot, _)| *slot).chain(guarded)
    }

    /// The value that it gives or asks of an identity slot, where that is a plain copy.
    pub fn identity_leaf(&self, slot: usize) -> Option<Leaf> {
        match (&self.action, &self.insert) {
            (RowAction::Insert, Some(values)) => values.fields[slot].sole_copy(),
            _ => self.selector.iter().find(|(selected, _)| *selected == slot).map(|(_, leaf)| *leaf),
        }
    }
}

impl Produced {
    pub fn sole_copy(&self) -> Option<Leaf> {
        match self.copies[..] {
            [leaf] => Some(leaf),
            _ => None,
        }
    }
}

impl Body {
    pub fn has_guard(&self) -> bool {
        self.row_ops().any(|op| op.guard.is_some())
    }

    pub fn can_collide(&self) -> bool {
        self.row_ops().any(|op| op.collides)
    }

    /// Every attempt at one message has the same commit key.
    pub fn once_per_message(&self) -> bool {
        matches!(&self.key, CommitKey::By(key) if key.iter().all(|leaf| !matches!(leaf, Leaf::Local { .. })))
    }

    pub fn row_ops(&self) -> impl Iterator<Item = &RowOp> + Clone {
        self.statements.iter().filter_map(|statement| statement.rows.as_ref())
    }

    pub fn position_leaves(&self) -> impl Iterator<Item = Leaf> {
        self.positions.iter().flat_map(|(key, position)| key.iter().chain([position])).copied()
    }

    pub fn sends(&self) -> impl Iterator<Item = &Call> {
        self.statements.iter().flat_map(|statement| &statement.sends)
    }

    pub fn prepares(&self) -> impl Iterator<Item = &Prepare> {
        self.statements.iter().flat_map(|statement| &statement.prepares)
    }
}

impl Handler {
    pub fn body_at(&self, pc: Pc) -> Option<&Body> {
        match self.code[pc].op {
            Op::Statement { body, .. } | Op::Commit { body } => Some(&self.bodies[body]),
            _ => None,
        }
    }

    pub fn row_op_at(&self, pc: Pc) -> Option<&RowOp> {
        match self.code[pc].op {
            Op::Statement { body, index } => self.bodies[body].statements[index].rows.as_ref(),
            _ => None,
        }
    }

    /// The effects that the instruction runs or launches.
    pub fn calls_at(&self, pc: Pc) -> Vec<&Call> {
        match &self.code[pc].op {
            Op::Execute { call, .. } | Op::Launch { call, .. } => vec![call],
            Op::Commit { body } => self.bodies[*body].sends().collect(),
            _ => Vec::new(),
        }
    }

    /// The instructions that an attempt can reach.
    pub fn pcs(&self) -> impl DoubleEndedIterator<Item = Pc> + Clone {
        (0..self.code.len()).filter(|&pc| self.code[pc].viable)
    }

    pub fn calls(&self) -> impl Iterator<Item = (Pc, &Call)> {
        self.pcs().flat_map(|pc| self.calls_at(pc).into_iter().map(move |call| (pc, call)))
    }

    pub fn viable_bodies(&self) -> impl Iterator<Item = &Body> + Clone {
        self.bodies.iter().filter(|body| self.code[body.first].viable)
    }

    /// Every way of filling a register, with the body that it is in.
    pub fn prepares(&self) -> impl Iterator<Item = (&Prepare, Option<&Body>)> {
        let direct = self.code.iter().filter_map(|instr| match &instr.op {
            Op::Execute { prepare, .. } | Op::Launch { prepare, .. } => Some((prepare.as_ref()?, None)),
            _ => None,
        });
        direct.chain(
            self.bodies.iter().flat_map(|body| body.prepares().map(move |prepare| (prepare, Some(body)))),
        )
    }

    /// The one place that fills the register.
    pub fn filler(&self, register: Register) -> Option<(&Prepare, Option<&Body>)> {
        self.prepares().filter(|(prepare, _)| prepare.register == register).exactly_one().ok()
    }

    pub fn identity_within(&self, leaves: &[Leaf]) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.iter().all(|part| leaves.contains(part)))
    }

    pub fn successors(&self, pc: Pc) -> Vec<Pc> {
        let instr = &self.code[pc];
        match &instr.op {
            Op::Match { arms, .. } | Op::Branch { arms, .. } => arms.clone(),
            Op::Return { .. } | Op::Complete | Op::Abandon => Vec::new(),
            Op::Statement { body, .. } if self.row_op_at(pc).is_some_and(|op| op.guard.is_some()) => {
                std::iter::once(instr.next).chain(self.bodies[*body].rejected).collect()
            }
            _ => vec![instr.next],
        }
    }

    /// The transaction that commits here, or the effect that runs here.
    pub fn work_at(&self, pc: Pc) -> Option<Owner> {
        match &self.code[pc].op {
            Op::Commit { body } => Some(Owner::Transaction(self.bodies[*body].id)),
            Op::Execute { call, .. } | Op::Launch { call, .. } => Some(Owner::Effect(call.effect)),
            _ => None,
        }
    }
}
