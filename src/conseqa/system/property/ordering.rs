//! Ordering: messages with one key take effect in the order of their publication.

use crate::conseqa::model::{InputId, Key};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::trace::{Bounds, Ending};

pub struct Ordering {
    pub input: InputId,
    pub key: Key,
}

records! {
    struct Publication {
        message: Value,
        lost: Value,
        completed: Value,
        /// The clock of the step at which a later message took effect.
        passed: Value,
    }
}

impl Property for Ordering {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_of(self.input).to_vec()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        subjects.iter().for_each(|&id| slice.parts[id].named = true);
        slice.key_by(subjects, &self.key);
        slice.watch_steps(subjects, |handler, pc| handler.work_at(pc).is_some());
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, deliveries: true, starts: true, endings: true, ..Touches::default() }
    }

    /// Keeps, for each key, its publications in order.
    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        if matches!(
            event,
            Event::Launched { .. }
                | Event::Joined { .. }
                | Event::Decided { .. }
                | Event::Recovered { .. }
                | Event::Rejected { .. }
        ) {
            return Ok(());
        }
        let at = step.job_concerned(event);
        let (job, class) = (step.world.jobs[at], step.class_of(at));
        let key = step.note_key(class, &[Value::NONE]);
        let mut list = step.recall::<Publication>(key).to_vec();
        match event {
            Event::Delivered { .. } => {
                step.world.jobs[at].ticket = list.len() as u32;
                let twin = list.iter().find(|twin| twin.message == job.message);
                let completed = twin.map_or(Value::NONE, |twin| twin.completed);
                list.push(Publication { message: job.message, completed, ..Publication::default() });
            }
            // The list is forgotten once nothing with its key can run.
            Event::Lost { .. } if !list.is_empty() => list[job.ticket as usize].lost = Value::TRUE,
            Event::Ended { how: Ending::Completed, .. } => {
                let copies = list.iter_mut().filter(|copy| copy.message == job.message);
                copies.for_each(|copy| copy.completed = Value::TRUE);
            }
            Event::Started { .. } => {
                let started = step.note_key(class, &[Value::TRUE]);
                if step.recall::<Value>(started).iter().any(|&message| message != job.message) {
                    step.situation();
                }
                step.note(started, job.message);
            }
            Event::Committed { .. } | Event::Sent { .. } | Event::Called { .. } => {
                self.take_effect(step, &mut list, job.ticket as usize);
            }
            _ => {}
        }
        step.rewrite_notes(key, &list);
        Ok(())
    }

    fn situation(&self, _: Bounds) -> (&'static str, &'static str) {
        ("attempts at two messages with one key", "Raise --requests")
    }
}

impl Ordering {
    /// A message has the place of its first publication that was not lost.
    fn take_effect(&self, step: &mut Stepper<'_>, list: &mut [Publication], ticket: usize) {
        let message = list[ticket].message;
        let earlier = list[..ticket].iter().position(|copy| copy.message == message && copy.lost.is_none());
        let place = earlier.unwrap_or(ticket);
        if !list[place].passed.is_none() && list[place].completed.is_none() {
            step.violate(Owner::Input(self.input), Some(list[place].passed), Detail::Order, sentence);
        }
        for other in &mut list[..place] {
            if other.message != message && other.passed.is_none() && other.completed.is_none() {
                other.passed = step.clock();
            }
        }
    }
}

fn sentence(Parties { first, second, .. }: &Parties<'_>) -> String {
    format!("{second} has the earlier message, but takes effect after {first}, which has a later one.")
}
