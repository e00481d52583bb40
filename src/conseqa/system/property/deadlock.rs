//! The hazard of transactions that wait for each other in a cycle.

use itertools::Itertools;

use crate::conseqa::model::{DataModelId, Model};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, HandlerId};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Notes, Property, Touches};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::finding::Hazard;

struct Deadlock(DataModelId);

pub fn all(model: &Model) -> Vec<Goal> {
    model.data_model_ids().map(|id| Box::new(Deadlock(id)) as Goal).collect()
}

fn is_contested(code: &Code<'_>, body: &Body) -> bool {
    !code.waits.contested(body, true).is_empty()
}

impl Property for Deadlock {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::Deadlock,
            subject: Owner::DataModel(self.0),
            text: |name| format!("Transactions of {name} never wait for each other in a cycle."),
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        let model = code.model;
        let objects = model.object_ids().filter(|&object| model[object].data_model == self.0);
        let users = objects.flat_map(|object| &code.wiring.of_object[object.index()]).copied().unique();
        let can_wait = |body: &Body| model[body.id].data_model == Some(self.0) && is_contested(code, body);
        users.filter(|&id| code.handlers[id].viable_bodies().any(can_wait)).collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        let code = slice.code;
        slice.watch_steps(subjects, |handler, pc| {
            handler.body_at(pc).is_some_and(|body| is_contested(code, body))
        });
    }

    fn touches(&self) -> Touches {
        Touches { notes: Notes::ThroughStorage, starts: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Event::Deadlocked { cycle } = event else { return Ok(()) };
        let body = step.handler().body_at(step.world.attempts[step.me].pc());
        if body.is_some_and(|body| step.code.model[body.id].data_model == Some(self.0)) {
            step.violate(
                Owner::DataModel(self.0),
                None,
                Detail::Deadlock(cycle),
                |Parties { members, .. }| {
                    format!("Deadlock: {members} each hold a lock that another of them waits for.")
                },
            );
        }
        Ok(())
    }
}
