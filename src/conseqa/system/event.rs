//! What steps tell the monitors and the narrator.

use super::code::ir::Pc;
use super::code::wiring::PortId;
use super::fact::{FactRef, Owner};
use super::record::{Operands, RowId, RowVersion, Wait};
use super::value::Value;
use crate::conseqa::model::{EffectId, TransactionId};
use crate::finding::anomaly::DependencyKind;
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
    /// `rows` lists each `Matched` row, as the statement saw it.
    Ran {
        pc: Pc,
        operands: Operands,
        rows: Value,
    },
    /// `changes` lists each `Change`.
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
    /// `cycle` lists each `Wait` by its waiter, who waits for the next.
    Deadlocked {
        cycle: Value,
    },
    /// `on` names the holder.
    Waited {
        on: Wait,
        takes_snapshot: bool,
    },
    /// A row turns out to have been there from the start. Monitors do not hear of this.
    Found(RowVersion),
    WentStale,
}

/// One edge of a cycle between committed transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub kind: DependencyKind,
    /// False for the field of a lost update: one that was read, changed by another, and then overwritten.
    pub incidental: bool,
    /// The clocks of the two steps; the first must come first in a serial order.
    pub steps: [usize; 2],
    pub transactions: [TransactionId; 2],
    pub row: RowId,
    pub slot: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub culprit: Owner,
    /// The clock of the step that the last one clashes with.
    pub earlier: Option<usize>,
    pub detail: Detail,
    pub sentence: Sentence,
}

/// What a trace shows of a violation, besides its steps.
#[derive(Clone, Debug)]
pub enum Detail {
    None,
    /// The culprit's payloads differ, so they are shown whole.
    Payloads,
    Undone(Owner),
    /// It rests on how attempts are placed.
    Overlap,
    /// It rests on that, and on the order of messages.
    Order,
    Anomaly(Vec<Dependency>),
    /// Lists each `Wait`.
    Deadlock(Value),
    /// A write of this row and slot is lost.
    Erased(RowId, usize),
}

/// Says what went wrong.
pub type Sentence = fn(&Parties<'_>) -> String;

/// The names that a [`Sentence`] can use. Those that a violation lacks are empty.
pub struct Parties<'a> {
    pub culprit: &'a str,
    /// The culprit, with its external system if it has one.
    pub system: &'a str,
    /// The actors of the earlier step and of the last.
    pub first: &'a str,
    pub second: &'a str,
    /// The actors on the cycle, and its name.
    pub members: &'a str,
    pub anomaly: &'a str,
    /// What is left undone.
    pub work: &'a str,
    /// What is erased.
    pub field: &'a str,
}

/// All that one step did. It is kept only for a trace.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub kind: Option<StepKind>,
    /// The attempt or task that took the step.
    pub actor: Option<usize>,
    pub events: Vec<Event>,
    pub choices: Vec<Choice>,
    pub declared: Vec<FactRef>,
    pub assumed: Vec<FactRef>,
    pub violation: Option<Violation>,
}
