//! Recoverability: the work of an interrupted attempt can be finished.

use crate::conseqa::model::{Delivery, EffectKind, InputId, Retry};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::agreed::Agreed;
use crate::conseqa::system::code::ir::{Allowed, Body, Handler, HandlerId};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::monitor::interruptions;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::world::{Flags, World};
use crate::finding::trace::{Bounds, Ending, PremiseKind};

pub struct Recoverability {
    pub input: InputId,
    pub guaranteed: bool,
}

impl Property for Recoverability {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_of(self.input).to_vec()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        interruptions::watch(slice, subjects);
        for &id in subjects {
            let same_payload = slice.agreed(id, slice.code.whole_payload(id));
            for (index, body) in slice.code.handlers[id].bodies.iter().enumerate() {
                if same_payload.is_none() || !body.once_per_message() {
                    slice.watch_writes(id, index);
                }
            }
        }
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        subjects.iter().any(|&id| {
            let handler = &slice.code.handlers[id];
            slice.blames(Owner::Input(self.input))
                && (!handler.can_finish() || self.guaranteed && can_be_dropped(slice, id))
                || slice
                    .agreed(id, slice.code.whole_payload(id))
                    .is_none_or(|agreed| can_resume_badly(slice, handler, &agreed))
        })
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, starts: true, endings: true, empty_attempts: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        interruptions::observe(step, event);
        match event {
            Event::Rejected { body, refused: true, .. } => {
                if let Some(clock) = interruptions::earlier_commit(step, body) {
                    let culprit = Owner::Transaction(step.handler().bodies[body].id);
                    step.violate(culprit, Some(clock), Detail::None, resumed_and_refused);
                }
            }
            Event::Ended { attempt, how } if interruptions::leaves_work(step, attempt, how) => {
                let handler = step.handler_of(attempt);
                if how == Ending::Abandoned && !handler.can_finish() {
                    step.violate(Owner::Input(handler.input), None, Detail::None, always_abandons);
                } else if self.guaranteed
                    && step.slice.blames(Owner::Input(self.input))
                    && nothing_redrives(step, attempt)
                {
                    step.violate(Owner::Input(handler.input), None, Detail::None, not_redriven);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn outlasts_interruptions(&self, step: &mut Stepper<'_>, world: &World) -> bool {
        interruptions::is_remembered(step, world)
    }

    fn situation(&self, bounds: Bounds) -> (&'static str, &'static str) {
        if bounds.crashes == 0 {
            ("an attempt that is interrupted", "Raise --crashes")
        } else {
            ("an attempt that is interrupted with work left to do", "Raise --requests, unless it has no work")
        }
    }
}

fn resumed_and_refused(Parties { second, culprit, .. }: &Parties<'_>) -> String {
    format!("{second} resumes after an interruption, but {culprit} refuses it, so the work never finishes.")
}

fn always_abandons(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!("Every path through {culprit} abandons its message, so no attempt can finish it.")
}

fn not_redriven(Parties { second, .. }: &Parties<'_>) -> String {
    format!("{second} is interrupted with work left to do, and nothing starts it again.")
}

/// Follows callers that never retry, up to one that is not re-driven itself.
fn nothing_redrives(step: &mut Stepper<'_>, mut attempt: usize) -> bool {
    let mut unspecified = Vec::new();
    loop {
        let job = *step.world.job_of(attempt);
        match step.code.repeat(&job) {
            _ if job.flags.has(Flags::ORPHAN) => return false,
            Allowed::Yes(fact) if fact.kind == PremiseKind::Caller => unspecified.push(fact),
            Allowed::Yes(_) => return false,
            Allowed::If(fact) => unspecified.push(fact),
            Allowed::No => step.rely(step.code.repeat_fact(&job)),
        }
        match job.caller.get() {
            Some(caller) => attempt = caller,
            None => break,
        }
    }
    unspecified.iter().all(|&fact| step.may_assume(fact))
        && unspecified.iter().all(|&fact| step.assume(fact).is_ok())
}

/// Whether an interrupted attempt may have nothing to drive it again.
fn can_be_dropped(slice: &Slice<'_>, id: HandlerId) -> bool {
    let (code, port) = (slice.code, slice.code.wiring.port_of[id]);
    match code.delivery(&code.handlers[id]) {
        Some(Delivery::AtLeastOnce) => false,
        Some(Delivery::AtMostOnce) => true,
        Some(Delivery::Unspecified) => slice.assumptions.any(),
        None => {
            let producers = code.wiring.ports[port].producers.iter();
            let mut calls = producers.flat_map(|&producer| code.handlers[producer].calls());
            code.wiring.ports[port].outside && slice.assumptions.any()
                || calls.any(|(_, call)| {
                    let repeats = matches!(code.model[call.effect].kind,
                        EffectKind::Request { retry, .. } if retry.value == Retry::MayRepeat);
                    code.wiring.target(call.effect) == Some(port) && !repeats
                })
        }
    }
}

/// Whether a second attempt at one payload can fail, or write something else, where the first committed.
fn can_resume_badly(slice: &Slice<'_>, handler: &Handler, agreed: &Agreed<'_>) -> bool {
    let repeats =
        |body: &&Body| !slice.recovers_for_its_message(body) && slice.blames(Owner::Transaction(body.id));
    handler.viable_bodies().filter(repeats).any(|body| {
        body.has_guard()
            || body.can_collide()
            || agreed.writes_can_differ(body) && agreed.repeats(body.commit)
    })
}
