//! Serialization: two attempts with one key never run at once.

use crate::conseqa::model::{InputId, Key};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::trace::Bounds;

pub struct Serialization {
    pub input: InputId,
    pub key: Key,
}

impl Property for Serialization {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_of(self.input).to_vec()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        slice.key_by(subjects, &self.key);
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, starts: true, endings: true, ..Touches::default() }
    }

    /// An attempt's memo is the clock of its start.
    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Event::Started { .. } = event else { return Ok(()) };
        let (me, class) = (step.me, step.class_of(step.my_job()));
        let key = step.note_key(class, &[Value::NONE]);
        if !step.world.get(Space::WATCH, key).is_none() {
            step.situation();
        }
        step.world.set(Space::WATCH, key, Value::TRUE);
        step.world.attempts[me].memo = step.clock();
        for at in (0..step.world.attempts.len()).filter(|&at| at != me) {
            let other = step.world.attempts[at];
            let subject = step.slice.parts[step.world.job_of(at).handler()].subject;
            if subject && other.is_running() && step.class_of(other.job()) == class {
                step.violate(Owner::Input(self.input), Some(other.memo), Detail::Overlap, sentence);
            }
        }
        Ok(())
    }

    fn situation(&self, _: Bounds) -> (&'static str, &'static str) {
        ("two attempts with one key", "Raise --requests or --duplicates")
    }
}

fn sentence(Parties { first, second, .. }: &Parties<'_>) -> String {
    format!("{first} and {second} have one key, and run at the same time.")
}
