//! The hazard of one attempt acting on a retryable error, and another on a different result.

use crate::conseqa::model::{Model, OperationId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Property, Touches};
use crate::conseqa::system::monitor::rivals::{self, Arms};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::Hazard;

struct SplitOutcome(OperationId);

pub fn all(model: &Model) -> Vec<Goal> {
    model.operation_ids().map(|id| Box::new(SplitOutcome(id)) as Goal).collect()
}

impl Property for SplitOutcome {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::SplitOutcome,
            subject: Owner::Operation(self.0),
            text: |name| {
                format!("Attempts of {name} never act on both a retryable error and another result.")
            },
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_in(self.0)
            .filter(|&id| !rivals::contests(code, id, Arms::Retryable).is_empty())
            .collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        slice.key_by_message(subjects);
        subjects.iter().for_each(|&id| rivals::watch(slice, id, Arms::Retryable));
    }

    fn can_violate(&self, slice: &Slice<'_>, _: &[HandlerId]) -> bool {
        slice.watches_a_step()
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { others: true, starts: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        match event {
            Event::Started { .. } if step.part().subject => {
                let job = *step.world.job_of(step.me);
                let class = step.terms.append(job.message, &[Value::number(job.handler())]);
                rivals::join_class(step, class);
            }
            Event::Decided { pc, arm: 0 } => rivals::count_success(step, pc),
            _ => rivals::work_done(step, event).into_iter().for_each(|work| rivals::count_work(step, work)),
        }
        Ok(())
    }
}
