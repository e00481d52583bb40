//! The hazard of two payloads under one message identity.

use itertools::Itertools;

use crate::conseqa::model::Model;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::code::wiring::Settled;
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Notes, Property, Touches};
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::{Row, Value};
use crate::finding::Hazard;

/// Holds the channel.
struct MessageIdentity(Owner);

records! {
    struct FirstSent {
        payload: Value,
        clock: Value,
    }
}

pub fn all(model: &Model) -> Vec<Goal> {
    model.channel_ids().map(|id| Box::new(MessageIdentity(Owner::Channel(id))) as Goal).collect()
}

impl Property for MessageIdentity {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::MessageIdentity,
            subject: self.0,
            text: |name| format!("One identity on {name} always means one payload."),
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        let ports = code.wiring.ports.iter().zip(&code.wiring.settled);
        let open =
            ports.filter(|(port, settled)| port.endpoint == self.0 && **settled != Settled::ByDeclaration);
        open.flat_map(|(port, _)| &port.producers).copied().unique().collect()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        let code = slice.code;
        slice.blame_the_later();
        for &id in subjects {
            for (pc, call) in code.handlers[id].calls() {
                if code.wiring.target(call.effect).is_some_and(|port| slice.can_clash(port, self.0)) {
                    slice.parts[id].watched[pc] = true;
                    slice.need_vars(code.handlers[id].registers[call.register].vars.clone());
                }
            }
        }
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        subjects.iter().any(|&id| {
            let mut calls = slice.code.handlers[id].calls();
            calls.any(|(pc, call)| slice.parts[id].watched[pc] && slice.blames(Owner::Effect(call.effect)))
        })
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { notes: Notes::ByIdentity(self.0), ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Event::Sent { effect, payload, .. } = event else { return Ok(()) };
        let wiring = &step.code.wiring;
        let Some(id) = wiring.target(effect).filter(|&id| step.slice.can_clash(id, self.0)) else {
            return Ok(());
        };
        let fields = step.terms.parts(payload);
        let identity: Row = wiring.ports[id].identity.iter().flatten().map(|&slot| fields[slot]).collect();
        let key = step.terms.tuple(&identity);
        match step.recall::<FirstSent>(key) {
            [] => step.note(key, FirstSent { payload, clock: step.clock() }),
            [first, ..] if first.payload == payload || !step.slice.blames(Owner::Effect(effect)) => {}
            [first, ..] => {
                step.rely(wiring.ports[id].identity_fact);
                step.violate(Owner::Effect(effect), Some(first.clock), Detail::Payloads, sentence);
            }
        }
        Ok(())
    }
}

fn sentence(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!(
        "{culprit} sends a second, different payload under one message identity, and consumers never see it."
    )
}
