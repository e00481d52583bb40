//! The edits that could stop a trace. None removes or weakens a requirement, or takes work away.

mod declarations;
mod delivery;
mod isolation;
mod lanes;
mod locks;
mod missing_rows;
mod order;
mod places;
mod repeats;
mod results;
mod write_back;

use itertools::Itertools;

use super::document::{Change, Document};
use crate::conseqa::model::{EffectId, Generation, Model, Obligation, Property, TransactionId};
use crate::finding::trace::{Event, Trace};
use crate::finding::{Finding, Hazard, Subject};
use crate::source::Origin;

/// What an edit costs a running system, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    Nothing,
    Key,
    Record,
    Redelivery,
    RowLock,
    StoredResult,
    Conflicts,
    RangeLock,
    Serializable,
    OnePerKey,
    OneAtATime,
    Loss,
}

impl Cost {
    pub fn text(self) -> &'static str {
        match self {
            Self::Nothing => "nothing at run time",
            Self::Key => "one more key in each call or message",
            Self::Record => "one more write in each transaction",
            Self::Redelivery => "some work arrives more than once",
            Self::RowLock => "transactions on one row wait for each other",
            Self::StoredResult => "the other system keeps each result",
            Self::Conflicts => "a transaction is retried after a write conflict",
            Self::RangeLock => "transactions on a whole range of rows wait for each other",
            Self::Serializable => "the database tracks reads, and more transactions are retried",
            Self::OnePerKey => "work for one key waits in line",
            Self::OneAtATime => "all work waits in one line",
            Self::Loss => "a message can be lost",
        }
    }

    /// Grows fast, so that one dear edit outweighs a few cheap ones.
    pub fn weight(self) -> u32 {
        (self as u32 + 1).pow(2)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// What changes in the model, as an instruction.
    pub title: String,
    /// What the implementation must then really do.
    pub promise: String,
    pub cost: Cost,
    pub origin: Origin,
    pub changes: Vec<Change>,
}

impl Edit {
    pub fn contradicts(&self, other: &Edit) -> bool {
        self.changes.iter().cartesian_product(&other.changes).any(|(one, other)| one.contradicts(other))
    }
}

/// Proposes edits of the model as the user wrote it. A trace may come from an edited copy, which has the
/// same ids.
pub struct Proposer<'m> {
    pub model: &'m Model,
    pub document: &'m Document<'m>,
}

impl Proposer<'_> {
    /// Against each of its traces, cheapest first.
    pub fn against(&self, finding: &Finding) -> Vec<Edit> {
        let mut edits =
            finding.traces.iter().flat_map(|trace| self.against_trace(finding, trace)).collect_vec();
        edits.sort_by_key(|edit| edit.cost);
        edits
    }

    fn against_trace(&self, finding: &Finding, trace: &Trace) -> Vec<Edit> {
        let obligation = self.model.obligations().into_iter().find(|known| finding.id == known.id);
        let mut edits = match (&finding.subject, &obligation) {
            (Subject::Hazard { hazard, subject, .. }, _) => self.against_hazard(*hazard, subject, trace),
            (_, Some(obligation)) => self.against_violation(obligation, trace),
            (_, None) => Vec::new(),
        };
        edits.extend(self.missing_facts(trace));
        edits
    }

    fn against_violation(&self, obligation: &Obligation, trace: &Trace) -> Vec<Edit> {
        match obligation.property {
            Property::Idempotency => self.against_repeats(trace),
            Property::ResultReplay => {
                [self.against_repeats(trace), self.pass_on_retryable(obligation)].concat()
            }
            Property::Recoverability => {
                [self.against_repeats(trace), self.redrive(trace), self.acknowledge(obligation)].concat()
            }
            Property::Serialization => self.lanes(obligation),
            Property::Ordering => [self.lanes(obligation), self.redrive(trace)].concat(),
            Property::TransactionSerializability => self.isolate(trace),
            Property::TransactionOrdering => {
                let isolating = trace.cycle.iter().flat_map(|_| self.isolate(trace));
                isolating.chain(self.guard_position(obligation)).collect()
            }
        }
    }

    fn against_hazard(&self, hazard: Hazard, subject: &str, trace: &Trace) -> Vec<Edit> {
        match hazard {
            Hazard::Deadlock => self.order_locks(trace),
            Hazard::MessageIdentity => {
                [self.against_repeats(trace), self.reidentify(subject, trace)].concat()
            }
            Hazard::LostWork => [self.against_repeats(trace), self.redrive(trace)].concat(),
            Hazard::StaleReplay | Hazard::SplitOutcome | Hazard::Refused => self.against_repeats(trace),
            Hazard::LostUpdate => self.compare_before_writing(subject),
            Hazard::Error | Hazard::GaveUp | Hazard::Stuck => Vec::new(),
        }
    }

    fn since_dsl(&self, version: u8) -> bool {
        self.model.generation >= Generation::Dsl(version)
    }

    /// The transactions that at least this many attempts of the trace run.
    fn transactions_run(&self, trace: &Trace, attempts: usize) -> Vec<TransactionId> {
        let names = named_by(trace, attempts, |event| match event {
            Event::Read { transaction, .. }
            | Event::Wrote { transaction, .. }
            | Event::Locked { transaction, .. }
            | Event::Committed { transaction, .. }
            | Event::Recovered { transaction, .. }
            | Event::Rejected { transaction, .. } => Some(transaction),
            _ => None,
        });
        self.model.transaction_ids().filter(|&id| names.contains(&&self.model[id].name)).collect()
    }

    /// The effects that at least this many attempts of the trace run.
    fn effects_run(&self, trace: &Trace, attempts: usize) -> Vec<EffectId> {
        let names = named_by(trace, attempts, |event| match event {
            Event::Called { effect, .. } | Event::Requested { effect, .. } => Some(effect),
            Event::Published { effect, .. } => effect.as_ref(),
            _ => None,
        });
        self.model.effect_ids().filter(|&id| names.contains(&&self.model[id].name)).collect()
    }
}

/// The ids that the events of at least this many actors name.
fn named_by(trace: &Trace, actors: usize, id: impl Fn(&Event) -> Option<&String>) -> Vec<&String> {
    let uses = trace.steps.iter().flat_map(|step| step.events.iter().map(|event| (event, &step.actor)));
    let counts = uses.filter_map(|(event, actor)| Some((id(event)?, actor))).unique().counts_by(|(id, _)| id);
    counts.into_iter().filter(|&(_, count)| count >= actors).map(|(id, _)| id).collect()
}
