//! How far downstream two attempts of one class can lead to different work.

use std::collections::BTreeMap;

use super::Slice;
use super::agreed::Agreed;
use crate::conseqa::system::code::ir::{Call, HandlerId, Op, Pc};
use crate::conseqa::system::code::wiring::Converted;

impl Slice<'_> {
    pub(super) fn watch_cascade(&mut self, subjects: &[HandlerId]) {
        let code = self.code;
        let stability = self.spread_stability(subjects);
        let reached = |id: HandlerId| Agreed::new(self, &code.handlers[id], &stability[&id]);
        let mut risky: BTreeMap<HandlerId, Vec<Pc>> = BTreeMap::new();
        for &id in stability.keys() {
            let (handler, twinned) = (&code.handlers[id], self.reduced && self.has_twin(id));
            let doubles = |&pc: &Pc| reached(id).can_double(pc) || twinned && handler.work_at(pc).is_some();
            let pcs: Vec<Pc> = handler.pcs().filter(doubles).collect();
            let parts = self.contests(id).iter().any(|contest| reached(id).can_part(contest.decision));
            if !self.reduced || !pcs.is_empty() || parts {
                risky.insert(id, pcs);
            }
        }
        let mut followed: Vec<(HandlerId, Pc)> = Vec::new();
        loop {
            let calls = stability
                .keys()
                .flat_map(|&id| code.handlers[id].calls().map(move |(pc, call)| (id, pc, call)));
            let leads_on =
                |call: &Call| code.wiring.consumers(call.effect).iter().any(|next| risky.contains_key(next));
            let open = calls.filter(|&(id, pc, call)| {
                !followed.contains(&(id, pc)) && reached(id).repeats(pc) && leads_on(call)
            });
            let found: Vec<(HandlerId, Pc)> = open.map(|(id, pc, _)| (id, pc)).collect();
            if found.is_empty() {
                break;
            }
            found.iter().for_each(|(id, _)| _ = risky.entry(*id).or_default());
            followed.extend(found);
        }
        for (&id, pcs) in &risky {
            self.include(id);
            self.watch_contests(id);
            pcs.iter().for_each(|&pc| self.watch_work(id, pc));
        }
        followed.into_iter().for_each(|(id, pc)| self.parts[id].followed[pc] = true);
        // A subject on a cycle also works for the classes that it descends from.
        let ports = subjects.iter().map(|&id| &code.wiring.ports[code.wiring.port_of[id]]);
        if !ports.flat_map(|port| &port.producers).any(|&id| self.parts[id].followed.contains(&true)) {
            self.class_width = subjects.iter().map(|&id| self.parts[id].key.len()).min().unwrap_or(0);
        }
    }

    /// Another input of its operation takes the same messages. What one agrees on, the other may not.
    fn has_twin(&self, id: HandlerId) -> bool {
        let code = self.code;
        let operation = |id: HandlerId| code.model[code.handlers[id].input].operation;
        let consumers = &code.wiring.ports[code.wiring.port_of[id]].consumers;
        consumers.iter().any(|&other| other != id && operation(other) == operation(id))
    }

    fn watch_work(&mut self, id: HandlerId, pc: Pc) {
        let handler = &self.code.handlers[id];
        self.parts[id].watched[pc] = true;
        if let Op::Commit { body } = handler.code[pc].op {
            self.watch_writes(id, body);
        }
        for call in handler.calls_at(pc) {
            match self.code.model.payload_schema(call.effect) {
                Some(_) => self.need_vars(handler.registers[call.register].vars.clone()),
                None => self.need(call.key.iter().flatten().copied()),
            }
        }
    }

    /// The payload slots on which a class agrees at a subject. Its key pins the rest only if it is `alone`.
    pub(super) fn stable_in_class(&self, id: HandlerId, alone: bool) -> Vec<bool> {
        let (handler, key) = (&self.code.handlers[id], &self.parts[id].key);
        let pinned = alone && handler.identity_within(key);
        let slots = 0..self.code.layouts[handler.schema].len();
        slots.map(|slot| self.reduced && (pinned || key.contains(&handler.payload_leaf(slot)))).collect()
    }

    /// For each handler that two attempts of a class can both lead to, the slots on which they agree.
    fn spread_stability(&self, subjects: &[HandlerId]) -> BTreeMap<HandlerId, Vec<bool>> {
        let code = self.code;
        let mut stability: BTreeMap<_, _> =
            subjects.iter().map(|&id| (id, self.stable_in_class(id, subjects.len() == 1))).collect();
        let mut pending = subjects.to_vec();
        while let Some(id) = pending.pop() {
            let stable = stability[&id].clone();
            let reached = Agreed::new(self, &code.handlers[id], &stable);
            for (_, call) in reached.handler.calls().filter(|(pc, _)| reached.repeats(*pc)) {
                let conversion = code.wiring.routes[call.effect.index()]
                    .as_ref()
                    .and_then(|route| route.conversion.as_ref());
                for &consumer in code.wiring.consumers(call.effect) {
                    let known: Option<&Vec<bool>> = stability.get(&consumer);
                    let agreed =
                        |slot: usize| match conversion.map_or(Converted::Slot(slot), |table| table[slot]) {
                            Converted::Slot(sent) => {
                                reached.field(call.register, sent) && known.is_none_or(|known| known[slot])
                            }
                            Converted::Opaque(_) => false,
                        };
                    let narrowed: Vec<bool> =
                        (0..code.layouts[code.handlers[consumer].schema].len()).map(agreed).collect();
                    if known != Some(&narrowed) {
                        stability.insert(consumer, narrowed);
                        pending.push(consumer);
                    }
                }
            }
        }
        stability
    }
}
