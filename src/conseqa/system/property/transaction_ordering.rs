//! Transaction ordering: serializability, and commits with one key in the order of their positions.

use super::commit_cycle::CommitCycle;
use super::serializability::Serializability;
use crate::conseqa::model::TransactionId;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, HandlerId};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, Property, Touches};
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::World;
use crate::finding::trace::Bounds;

pub struct TransactionOrdering {
    pub transaction: TransactionId,
    /// Which of its ordering requirements.
    pub requirement: usize,
    /// Any cycle counts, even one that some serial order explains.
    pub is_screen: bool,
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
        if !self.is_screen {
            return self.serializability().watch(slice, subjects);
        }
        CommitCycle(self.transaction).watch(slice, subjects);
        let bodies = subjects.iter().flat_map(|&id| &slice.code.handlers[id].bodies);
        let leaves: Vec<_> = bodies.flat_map(Body::position_leaves).collect();
        slice.need(leaves);
    }

    fn screen(&self, code: &Code<'_>) -> Option<Goal> {
        self.serializability().screen(code).map(|_| Box::new(Self { is_screen: true, ..*self }) as Goal)
    }

    fn touches(&self) -> Touches {
        Touches { old_rows: !self.is_screen, ..self.serializability().touches() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        if self.is_screen {
            CommitCycle(self.transaction).observe(step, event)?;
        } else {
            self.serializability().check(step, event)?;
        }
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

    fn outlasts_subjects(&self, step: &mut Stepper<'_>, world: &World) -> bool {
        self.serializability().outlasts_subjects(step, world)
    }

    fn situation(&self, _: Bounds) -> (&'static str, &'static str) {
        ("two commits with one key", "Raise --requests")
    }
}

fn sentence(Parties { first, second, culprit, .. }: &Parties<'_>) -> String {
    format!("{second} commits {culprit} after {first} did so with a later position.")
}
