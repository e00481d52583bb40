//! What steps tell the monitors and the narrator.

use super::code::ir::Pc;
use super::code::wiring::PortId;
use super::ground::{Ground, Owner};
use super::value::Value;
use crate::conseqa::model::{EffectId, TransactionId};
use crate::finding::trace::{Cause, Choice, Ending, StepKind};

/// Apart from the first three, each is about the attempt or task that takes the step.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The outside publishes.
    Published {
        port: PortId,
        payload: Value,
    },
    Delivered {
        job: usize,
    },
    /// A later message has passed the job's, which will not be delivered again.
    Lost {
        job: usize,
    },
    Started {
        cause: Cause,
    },
    Decided {
        pc: Pc,
        arm: usize,
    },
    /// `rows` lists the rows that the statement matched, as it saw them.
    Ran {
        pc: Pc,
        operands: Operands,
        rows: Value,
    },
    /// `changes` has records `[object, identity, old row, new row, slots]`.
    Committed {
        body: usize,
        changes: Value,
    },
    Recovered {
        body: usize,
    },
    /// `by_guard` is false for a duplicate insert.
    Rejected {
        body: usize,
        by_guard: bool,
        refused: bool,
    },
    Sent {
        pc: Pc,
        effect: EffectId,
        payload: Value,
    },
    Called {
        pc: Pc,
        effect: EffectId,
        key: Value,
        variant: Option<usize>,
    },
    Launched {
        effect: EffectId,
    },
    Joined {
        effect: EffectId,
        result: Value,
    },
    Returned {
        variant: usize,
        payload: Value,
    },
    /// `attempt` is a caller where an interruption spreads.
    Ended {
        attempt: usize,
        how: Ending,
    },
    /// Records `[attempt, clock of the lock that it waits for]`; each waits for the next.
    Deadlocked {
        cycle: Value,
        pattern: Value,
    },
    WentStale,
}

/// The values that a statement runs with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    /// One value for each slot, `NONE` where the selector leaves it open; `ABSENT` if it can match nothing.
    pub pattern: Value,
    pub expected: Value,
    pub assigned: Value,
    pub inserted: Value,
}

/// How a property was violated.
#[derive(Clone, Debug)]
pub enum Breach {
    AppliedTwice,
    TwoKeys,
    DifferentWrites,
    DifferentMessages,
    RepeatedMessage,
    RivalArms,
    DifferentResults,
    ResumedDifferently,
    ResumedAndRefused,
    WorkUndone(Owner),
    NotRedriven,
    AlwaysAbandons,
    Overlap,
    Overtaken,
    Anomaly(Vec<Dependency>),
    OutOfPosition,
    Deadlock,
    TwoPayloads,
    Refused,
    StaleReplay,
}

/// One edge of a cycle between committed transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub kind: DependencyKind,
    /// The clocks of the two steps; the first must come first in a serial order.
    pub steps: [usize; 2],
    pub transactions: [TransactionId; 2],
    pub object: usize,
    pub identity: Value,
    pub slot: Option<usize>,
}

/// In the order in which they name an anomaly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependencyKind {
    /// A row entered or left a selector after it was read.
    Phantom,
    WriteWrite,
    ReadWrite,
    WriteRead,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub breach: Breach,
    pub culprit: Owner,
    /// The clock of the step that the last one clashes with.
    pub earlier: Option<usize>,
}

/// All that one step did. It is kept only for a trace.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub kind: Option<StepKind>,
    /// The attempt or task that took the step.
    pub actor: Option<usize>,
    pub events: Vec<Event>,
    pub choices: Vec<Choice>,
    pub declared: Vec<Ground>,
    pub assumed: Vec<Ground>,
    pub violation: Option<Violation>,
}
