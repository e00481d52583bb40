//! The hazard of work that a commit owes, and that an interruption leaves undone.

use crate::conseqa::model::{Delivery, Model, OperationId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Handler, HandlerId};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Property, Touches};
use crate::conseqa::system::monitor::interruptions::{self, COMMITTED, REJECTED};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::world::World;
use crate::finding::Hazard;
use crate::finding::trace::Ending;

struct LostWork(OperationId);

pub fn all(model: &Model) -> Vec<Goal> {
    model.operation_ids().map(|id| Box::new(LostWork(id)) as Goal).collect()
}

impl Property for LostWork {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::LostWork,
            subject: Owner::Operation(self.0),
            text: |name| format!("{name} finishes the work that an interrupted attempt has committed to."),
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_in(self.0).filter(|&id| can_lose_work(code, &code.handlers[id])).collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        interruptions::watch(slice, subjects);
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        subjects.iter().any(|&id| {
            let mut bodies = slice.code.handlers[id].bodies.iter().zip(&slice.parts[id].owed);
            bodies.any(|(body, owed)| !owed.is_empty() && slice.blames(Owner::Transaction(body.id)))
        })
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, starts: true, endings: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        interruptions::observe(step, event);
        match event {
            Event::Ended { attempt, how: Ending::Refused } => {
                interruptions::check_owed_work(step, attempt, REJECTED)
            }
            Event::Ended { attempt, how }
                if interruptions::leaves_work(step, attempt, how)
                    && step.code.delivery(step.handler_of(attempt)) == Some(Delivery::AtMostOnce) =>
            {
                step.rely(step.code.repeat_fact(step.world.job_of(attempt)));
                interruptions::check_owed_work(step, attempt, COMMITTED);
            }
            _ => {}
        }
        Ok(())
    }

    fn outlasts_interruptions(&self, step: &mut Stepper<'_>, world: &World) -> bool {
        interruptions::is_remembered(step, world)
    }
}

fn can_lose_work(code: &Code<'_>, handler: &Handler) -> bool {
    let model = code.model;
    let input = &model[handler.input];
    let mut requirements = model[input.operation].recoverability.iter();
    let required = requirements.any(|fact| model.trigger(&fact.value.key) == Some(handler.input));
    let Some(message) = input.message().filter(|_| !required) else { return false };
    handler.viable_bodies().any(|body| {
        let can_fail = body.has_guard() || body.can_collide();
        let stranded = message.delivery.value == Delivery::AtMostOnce || can_fail && !body.once_per_message();
        stranded && !handler.owed_after(body).is_empty()
    })
}
