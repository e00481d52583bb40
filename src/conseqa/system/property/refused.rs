//! The hazard of a guard that refuses the first attempt at a message, with no arm to go on in.

use crate::conseqa::model::{Model, TransactionId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Property, Touches};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::Hazard;

struct Refused(TransactionId);

pub fn all(model: &Model) -> Vec<Goal> {
    model.transaction_ids().map(|id| Box::new(Refused(id)) as Goal).collect()
}

impl Property for Refused {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::Refused,
            subject: Owner::Transaction(self.0),
            text: |name| format!("{name} never refuses the first attempt at a message."),
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        let runners = code.handlers_running(self.0, |body| body.rejected.is_none() && body.has_guard());
        runners.into_iter().filter(|&id| code.delivery(&code.handlers[id]).is_some()).collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        slice.key_by_message(subjects);
        slice.watch_steps(subjects, |handler, pc| handler.body_at(pc).is_some_and(|body| body.id == self.0));
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, starts: true, ..Touches::default() }
    }

    /// An attempt's memo says whether another came before it.
    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        match event {
            Event::Started { .. } => {
                let job = *step.world.job_of(step.me);
                let key = step.note_key(job.message, &[Value::number(job.handler())]);
                step.world.attempts[step.me].memo = step.world.get(Space::WATCH, key);
                step.world.set(Space::WATCH, key, Value::TRUE);
            }
            Event::Rejected { body, by_guard: true, refused: true }
                if step.handler().bodies[body].id == self.0
                    && step.world.attempts[step.me].memo.is_none() =>
            {
                step.violate(Owner::Transaction(self.0), None, Detail::None, sentence);
            }
            _ => {}
        }
        Ok(())
    }
}

fn sentence(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!("{culprit} refuses the first attempt at a message, and the program has no way to go on.")
}
