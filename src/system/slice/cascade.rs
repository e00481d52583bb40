//! How far downstream two attempts of one class can lead to different work.

use std::collections::BTreeMap;

use super::Slice;
use crate::model::{EffectKind, ExternalIdempotency};
use crate::system::code::ir::{Body, Call, CommitKey, Handler, HandlerId, Leaf, Op, Pc, Register};
use crate::system::code::wiring::Converted;
use crate::system::ground::Owner;

/// A handler as the attempts of one class reach it.
struct Reached<'a> {
    slice: &'a Slice<'a>,
    handler: &'a Handler,
    /// The payload slots on which they all agree.
    stable: &'a [bool],
}

impl Slice<'_> {
    pub(super) fn watch_cascade(&mut self, subjects: &[HandlerId]) {
        let code = self.code;
        let stability = self.spread_stability(subjects);
        let reached =
            |id: HandlerId| Reached { slice: self, handler: &code.handlers[id], stable: &stability[&id] };
        let mut risky: BTreeMap<HandlerId, Vec<Pc>> = BTreeMap::new();
        for &id in stability.keys() {
            let pcs: Vec<Pc> = code.handlers[id].pcs().filter(|&pc| reached(id).can_double(pc)).collect();
            if !self.reduced || !pcs.is_empty() || !self.contests(id).is_empty() {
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

    /// For each handler that two attempts of a class can both lead to, the slots on which they agree.
    fn spread_stability(&self, subjects: &[HandlerId]) -> BTreeMap<HandlerId, Vec<bool>> {
        let code = self.code;
        let mut stability = BTreeMap::new();
        for &id in subjects {
            let (handler, key) = (&code.handlers[id], &self.parts[id].key);
            let pinned = subjects.len() == 1 && handler.identity_within(key);
            let slots = 0..code.layouts[handler.schema].len();
            let stable =
                slots.map(|slot| self.reduced && (pinned || key.contains(&handler.payload_leaf(slot))));
            stability.insert(id, stable.collect::<Vec<bool>>());
        }
        let mut pending = subjects.to_vec();
        while let Some(id) = pending.pop() {
            let stable = stability[&id].clone();
            let reached = Reached { slice: self, handler: &code.handlers[id], stable: &stable };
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

impl Reached<'_> {
    fn given(&self, leaf: &Leaf) -> bool {
        match *leaf {
            Leaf::Const(_) => self.slice.reduced,
            Leaf::Payload { slot, .. } => self.stable[slot],
            Leaf::Local { .. } => false,
        }
    }

    /// The class commits the body at most once.
    fn once(&self, body: &Body) -> bool {
        self.slice.reduced
            && matches!(&body.key, CommitKey::By(key) if key.iter().all(|leaf| self.given(leaf)))
    }

    fn field(&self, register: Register, slot: usize) -> bool {
        let Some((prepare, body)) = self.handler.filler(register).filter(|_| self.slice.reduced) else {
            return false;
        };
        let field = &prepare.values.fields[slot];
        let computed = match (field.sole_copy(), &prepare.values.roots) {
            (Some(leaf), _) => self.given(&leaf),
            (None, roots) => roots.as_ref().is_some_and(|roots| roots.iter().all(|root| self.given(root))),
        };
        match body.filter(|body| body.exports.contains(&register)) {
            Some(body) if matches!(body.key, CommitKey::By(_)) => self.once(body),
            _ => computed,
        }
    }

    /// Whether two attempts can both do the work at `pc`.
    fn repeats(&self, pc: Pc) -> bool {
        !self.handler.body_at(pc).is_some_and(|body| self.once(body))
    }

    fn can_double(&self, pc: Pc) -> bool {
        let writes = match self.handler.code[pc].op {
            Op::Commit { body } => self.handler.bodies[body].row_ops().any(|op| op.writes()),
            _ => false,
        };
        self.repeats(pc)
            && (writes || self.handler.calls_at(pc).into_iter().any(|call| self.call_can_double(call)))
    }

    fn call_can_double(&self, call: &Call) -> bool {
        let code = self.slice.code;
        if let EffectKind::External(external) = &code.model[call.effect].kind {
            return match external.idempotency.value {
                ExternalIdempotency::SideEffectFree => false,
                ExternalIdempotency::IdenticalPerIdentity => {
                    !call.key.iter().flatten().all(|leaf| self.given(leaf))
                }
                ExternalIdempotency::Distinguishable | ExternalIdempotency::Unspecified => true,
            };
        }
        let port = code.wiring.target(call.effect).map(|port| &code.wiring.ports[port]);
        let unidentified =
            port.is_some_and(|port| port.identity.is_none() && matches!(port.endpoint, Owner::Channel(_)));
        let width = self.handler.registers[call.register].vars.len();
        unidentified && self.slice.doubts.any() || !(0..width).all(|slot| self.field(call.register, slot))
    }
}
