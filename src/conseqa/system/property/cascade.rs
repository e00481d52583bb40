//! For idempotency: how far downstream two attempts of one class can lead to different work.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::conseqa::system::code::agreed::Agreed;
use crate::conseqa::system::code::ir::{HandlerId, Leaf, Op, Pc};
use crate::conseqa::system::code::wiring::Converted;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::monitor::rivals::{self, Arms};
use crate::conseqa::system::slice::Slice;

/// For each handler that two attempts of a class can both lead to, the payload fields on which they agree.
type Reach = BTreeMap<HandlerId, Vec<Leaf>>;

pub fn watch(slice: &mut Slice<'_>, subjects: &[HandlerId]) {
    let code = slice.code;
    let reached: BTreeMap<HandlerId, Option<Agreed<'_>>> = spread(slice, subjects)
        .into_iter()
        .map(|(id, given)| (id, across_handlers(slice, id, given)))
        .collect();
    let mut risky: BTreeMap<HandlerId, Vec<Pc>> = BTreeMap::new();
    for (&id, agreed) in &reached {
        let handler = &code.handlers[id];
        let doubles = |&pc: &Pc| match agreed {
            Some(agreed) => agreed.can_double(pc, |culprit| slice.blames(culprit)),
            None => {
                let sent = handler.calls_at(pc).into_iter().map(|call| Owner::Effect(call.effect));
                sent.chain(handler.work_at(pc)).any(|culprit| slice.blames(culprit))
            }
        };
        let (pcs, contests) =
            (handler.pcs().filter(doubles).collect_vec(), rivals::blamed_contests(slice, id, Arms::Final));
        let parts = |agreed: &Agreed<'_>| contests.iter().any(|contest| agreed.can_part(contest.decision));
        if !pcs.is_empty() || agreed.as_ref().is_none_or(parts) {
            risky.insert(id, pcs);
        }
    }
    let mut followed: Vec<(HandlerId, Pc)> = Vec::new();
    let mut pending = risky.keys().copied().collect_vec();
    while let Some(next) = pending.pop() {
        for &id in &code.wiring.ports[code.wiring.port_of[next]].producers {
            let Some(agreed) = reached.get(&id) else { continue };
            for (pc, call) in code.handlers[id].calls() {
                if code.wiring.consumers(call.effect).contains(&next) && repeats(agreed.as_ref(), pc) {
                    followed.push((id, pc));
                    pending.extend((!risky.contains_key(&id)).then_some(id));
                    risky.entry(id).or_default();
                }
            }
        }
    }
    for (&id, pcs) in &risky {
        slice.include(id);
        rivals::watch(slice, id, Arms::Final);
        pcs.iter().for_each(|&pc| watch_work(slice, id, pc));
    }
    followed.into_iter().for_each(|(id, pc)| slice.parts[id].followed[pc] = true);
    // A subject on a cycle also works for the classes that it descends from.
    let ports = subjects.iter().map(|&id| &code.wiring.ports[code.wiring.port_of[id]]);
    if !ports.flat_map(|port| &port.producers).any(|&id| slice.parts[id].followed.contains(&true)) {
        slice.class_width = subjects.iter().map(|&id| slice.parts[id].key.len()).min().unwrap_or(0);
    }
}

/// The monitor compares the work of one step, whichever handler takes it. So where an operation takes one
/// message on two inputs, whose fields and constants differ, nothing is agreed.
fn across_handlers<'c>(slice: &Slice<'c>, id: HandlerId, given: Vec<Leaf>) -> Option<Agreed<'c>> {
    let code = slice.code;
    let operation = |id: HandlerId| code.model[code.handlers[id].input].operation;
    let consumers = &code.wiring.ports[code.wiring.port_of[id]].consumers;
    let alone = consumers.iter().all(|&other| other == id || operation(other) != operation(id));
    slice.agreed(id, given).filter(|_| alone)
}

fn repeats(agreed: Option<&Agreed<'_>>, pc: Pc) -> bool {
    agreed.is_none_or(|agreed| agreed.repeats(pc))
}

fn watch_work(slice: &mut Slice<'_>, id: HandlerId, pc: Pc) {
    let handler = &slice.code.handlers[id];
    slice.parts[id].watched[pc] = true;
    if let Op::Commit { body } = handler.code[pc].op {
        slice.watch_writes(id, body);
    }
    for call in handler.calls_at(pc) {
        match slice.code.model.payload_schema(call.effect) {
            Some(_) => slice.need_vars(handler.registers[call.register].vars.clone()),
            None => slice.need(call.key.iter().flatten().copied()),
        }
    }
}

fn spread(slice: &Slice<'_>, subjects: &[HandlerId]) -> Reach {
    let code = slice.code;
    let mut reach: Reach =
        subjects.iter().map(|&id| (id, slice.fixed_by_key(id, subjects.len() == 1))).collect();
    let mut pending = subjects.to_vec();
    while let Some(id) = pending.pop() {
        let agreed = across_handlers(slice, id, reach[&id].clone());
        for (_, call) in code.handlers[id].calls().filter(|(pc, _)| repeats(agreed.as_ref(), *pc)) {
            let Some(route) = &code.wiring.routes[call.effect.index()] else { continue };
            for &consumer in code.wiring.consumers(call.effect) {
                let known = reach.get(&consumer);
                let is_agreed = |&(slot, leaf): &(usize, Leaf)| {
                    matches!((route.source_of(slot), &agreed),
                        (Converted::Slot(sent), Some(agreed)) if agreed.field(call.register, sent))
                        && known.is_none_or(|known| known.contains(&leaf))
                };
                let fields = code.whole_payload(consumer).into_iter().enumerate();
                let narrowed = fields.filter(is_agreed).map(|(_, leaf)| leaf).collect_vec();
                if known != Some(&narrowed) {
                    reach.insert(consumer, narrowed);
                    pending.push(consumer);
                }
            }
        }
    }
    reach
}
