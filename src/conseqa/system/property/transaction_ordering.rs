//! Transaction ordering: serializability, and commits with one key in the order of their positions.

use super::serializability::Serializability;
use crate::conseqa::model::TransactionId;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, HandlerId};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::trace::Bounds;

pub struct TransactionOrdering {
    pub transaction: TransactionId,
    /// Which of its ordering requirements.
    pub requirement: usize,
}

records! {
    struct Commit {
        position: Value,
        clock: Value,
    }
}

impl TransactionOrdering {
    fn serializability(&self) -> Serializability {
        Serializability(self.transaction)
    }

    fn check_position(&self, step: &mut Stepper<'_>, body: &Body) -> Step {
        let (key, position) = &body.positions[self.requirement];
        let (key, position) = (step.read_all(step.me, key), step.read(step.me, *position));
        let key = step.terms.tuple(&key);
        for earlier in step.recall::<Commit>(key) {
            step.situation();
            if earlier.position != position
                && step.rank(earlier.position)?.zip(step.rank(position)?).is_some_and(|(a, b)| a > b)
            {
                step.violate(Owner::Transaction(body.id), Some(earlier.clock), Detail::Order, sentence);
            }
        }
        step.note(key, Commit { position, clock: step.clock() });
        Ok(())
    }
}

impl Property for TransactionOrdering {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        self.serializability().subjects(code)
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        self.serializability().watch(slice, subjects);
    }

    fn touches(&self) -> Touches {
        self.serializability().touches()
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        self.serializability().check(step, event)?;
        match event {
            Event::Committed { body, .. } if step.handler().bodies[body].id == self.transaction => {
                self.check_position(step, &step.handler().bodies[body])
            }
            _ => Ok(()),
        }
    }

    fn history_length(&self, step: &mut Stepper<'_>) -> usize {
        self.serializability().history_length(step)
    }

    fn situation(&self, _: Bounds) -> (&'static str, &'static str) {
        ("two commits with one key", "Raise --requests")
    }
}

fn sentence(Parties { first, second, culprit, .. }: &Parties<'_>) -> String {
    format!("{second} commits {culprit} after {first} did so with a later position.")
}
