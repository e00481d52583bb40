//! For each point of each handler: what its next step touches, and what all that can follow does.

use super::accesses::{Accesses, arrival};
use super::footprint::Footprint;
use crate::conseqa::system::code::ir::{HandlerId, Op, Pc};
use crate::conseqa::system::code::provenance::Known;
use crate::conseqa::system::goal::Notes;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::Value;
use crate::search::checkpoint;

#[derive(Clone, Default)]
pub struct HandlerFootprints {
    pub start: Footprint,
    /// A crash, or going stale.
    pub fault: Footprint,
    /// By pc.
    pub step: Vec<Footprint>,
    /// By pc: this step and all after it, with what they lead to downstream.
    pub rest: Vec<Footprint>,
    /// By pc: the same for the task that is launched there.
    pub task: Vec<Footprint>,
    /// A start, and all that can follow it.
    pub whole: Footprint,
    /// The outside publishes to the handler's port.
    pub publish: Footprint,
    pub after_publish: Footprint,
    /// What a start, and the step at each pc, only release or look up.
    #[cfg(test)]
    pub start_also: Footprint,
    #[cfg(test)]
    pub step_also: Vec<Footprint>,
}

pub struct FootprintTable {
    pub handlers: Vec<HandlerFootprints>,
    /// Something other than a crash can interrupt an attempt.
    pub aborts: bool,
    /// Some step can decide that a value which serves as a key equals another. Then no key is certain.
    pub entangled: bool,
    /// Some key is a term that the footprints build themselves, unaware of what it was decided to equal.
    pub has_made_keys: bool,
    /// A subject can interrupt itself.
    pub abandons: bool,
    /// Actors that have nothing but the monitor in common can make a violation together.
    pub monitor_joins: bool,
}

impl FootprintTable {
    pub fn new(slice: &Slice<'_>) -> Self {
        let code = slice.code;
        let mut bodies = slice
            .members
            .iter()
            .flat_map(|&id| code.handlers[id].bodies.iter().zip(&slice.parts[id].contested));
        let aborts =
            bodies.any(|(body, &contested)| contested || body.may_take_snapshot(slice.assumptions.any()));
        let subjects = slice.members.iter().filter(|&&id| slice.parts[id].subject);
        let abandons =
            subjects.flat_map(|&id| &code.handlers[id].code).any(|instr| matches!(instr.op, Op::Abandon));
        let handlers = vec![HandlerFootprints::default(); code.handlers.len()];
        let monitor_joins = slice.touches.notes != Notes::ThroughStorage;
        let mut footprints =
            Self { handlers, aborts, abandons, monitor_joins, entangled: false, has_made_keys: false };
        let cyclic = slice.members.iter().any(|&id| code.handlers[id].calls().any(|(_, call)| call.cyclic));
        let size = |footprints: &Self| {
            slice.members.iter().map(|&id| footprints.handlers[id].whole.size()).sum::<usize>()
        };
        loop {
            let before = size(&footprints);
            slice
                .members
                .iter()
                .rev()
                .for_each(|&id| footprints.handlers[id] = footprints.of_handler(slice, id));
            if !cyclic || size(&footprints) == before {
                break;
            }
        }
        for source in &slice.sources {
            let width = code.layouts[code.wiring.ports[source.port].schema].len();
            let same: Vec<_> = (0..width).map(|slot| Some(Known::Slot(slot))).collect();
            let mut publish = Footprint::default();
            arrival(slice, source.port, &same, &mut publish);
            let mut after = publish.clone();
            slice
                .consumers(source.port)
                .for_each(|consumer| after.absorb(&footprints.handlers[consumer].whole));
            let first = &mut footprints.handlers
                [slice.consumers(source.port).next().expect("a source has a consumer")];
            (first.publish, first.after_publish) = (publish, after);
        }
        footprints.entangled =
            slice.members.iter().any(|&id| footprints.handlers[id].whole.writes(Space::EQUAL));
        footprints.has_made_keys =
            slice.members.iter().any(|&id| footprints.handlers[id].whole.has_made_keys());
        footprints
    }

    fn of_handler(&self, slice: &Slice<'_>, id: HandlerId) -> HandlerFootprints {
        let accesses = Accesses::new(slice, id);
        let handler = accesses.handler;
        let blank = vec![Footprint::default(); handler.code.len()];
        let (mut step, mut rest, mut task) = (blank.clone(), blank.clone(), blank);
        let (start, ending) = (accesses.start(), accesses.ending(false));
        let touches: Vec<_> = (0..handler.code.len()).map(|pc| accesses.step(pc)).collect();
        for pc in handler.pcs().rev() {
            checkpoint();
            let mut after = touches[pc].also.clone();
            after.absorb(&touches[pc].now);
            self.downstream(slice, id, pc, &mut after);
            if matches!(handler.code[pc].op, Op::Launch { .. }) {
                task[pc] = after.clone();
            }
            handler.successors(pc).into_iter().for_each(|next| after.absorb(&rest[next]));
            [&ending.now, &ending.also].into_iter().for_each(|footprint| after.absorb(footprint));
            // Until its commit, a transaction that fails releases what it holds.
            if let Some(body) = handler.body_at(pc) {
                after.absorb(&touches[body.commit].also);
            }
            (step[pc], rest[pc]) = (touches[pc].now.clone(), after);
        }
        let mut whole = rest[0].clone();
        [&start.now, &start.also].into_iter().for_each(|footprint| whole.absorb(footprint));
        HandlerFootprints {
            start: start.now,
            fault: ending.now,
            step,
            rest,
            task,
            whole,
            #[cfg(test)]
            start_also: start.also,
            #[cfg(test)]
            step_also: touches.into_iter().map(|touch| touch.also).collect(),
            ..HandlerFootprints::default()
        }
    }

    fn downstream(&self, slice: &Slice<'_>, id: HandlerId, pc: Pc, footprint: &mut Footprint) {
        let (code, handler) = (slice.code, &slice.code.handlers[id]);
        for call in handler.calls_at(pc) {
            // On a cycle the keys could grow without end, so nothing is claimed of them.
            let sent = (!call.cyclic).then(|| {
                let followed = slice.parts[id].followed[pc];
                let class = if followed { Accesses::new(slice, id).class() } else { no_class(slice) };
                [code.known_payload(handler, call), class].concat()
            });
            for &consumer in code.wiring.consumers(call.effect) {
                footprint.absorb_through(&self.handlers[consumer].whole, sent.as_deref());
            }
        }
    }
}

/// What stands for the class of a job that descends from none.
fn no_class(slice: &Slice<'_>) -> Vec<Option<Known>> {
    vec![Some(Known::Const(Value::DEAD)); slice.class_width]
}
