//! Closes a slice: whatever an included handler can observe is needed, and so is whoever can change it.

use super::Slice;
use crate::conseqa::model::{Delivery, EffectKind, ObjectId, ResultReplay};
use crate::conseqa::system::code::ir::{
    Body, Call, CommitKey, Derivation, Handler, HandlerId, Leaf, Op, Pc, RowAction, RowOp, Var,
};
use crate::conseqa::system::code::wiring::Converted;
use crate::search::checkpoint;

impl<'c> Slice<'c> {
    pub(super) fn close(&mut self) {
        let size =
            |slice: &Self| (slice.members.len(), slice.live.count_ones(..), slice.objects.count_ones(..));
        loop {
            let before = size(self);
            // Needs spread along chains of handlers, which can be listed in either direction.
            let mut at = 0;
            while let Some(&id) = self.members.get(at) {
                self.need_for_handler(id);
                at += 1;
            }
            (0..at).rev().for_each(|at| self.need_for_handler(self.members[at]));
            if size(self) == before {
                return;
            }
        }
    }

    pub fn need(&mut self, leaves: impl IntoIterator<Item = Leaf>) {
        self.live.extend(leaves.into_iter().filter_map(Leaf::var));
    }

    pub fn need_vars(&mut self, vars: impl IntoIterator<Item = Var>) {
        self.live.extend(vars);
    }

    pub fn need_object(&mut self, object: ObjectId) {
        self.objects.insert(object.index());
    }

    fn need_payload(&mut self, handler: &Handler) {
        self.need_vars(self.code.payload_vars(handler));
    }

    fn need_for_handler(&mut self, id: HandlerId) {
        let code = self.code;
        let handler = &code.handlers[id];
        let port = code.wiring.port_of[id];
        code.wiring.ports[port].producers.iter().for_each(|&producer| self.include(producer));
        // Messages of every schema share the input's queue.
        if handler.queue.is_some() {
            code.handlers_of(handler.input).iter().for_each(|&sibling| self.include(sibling));
        }
        self.need_all_if_plain(id);
        self.need(handler.gates.iter().flat_map(|gate| &gate.key).copied());
        self.need(handler.queue.iter().flat_map(|queue| &queue.key).copied());
        self.parts[id].named |= code.delivery(handler).is_some_and(|how| how != Delivery::AtLeastOnce);
        match &handler.identity {
            _ if self.guards_identity(port) => self.need_payload(handler),
            Some(identity) if self.parts[id].named => self.need(identity.iter().copied()),
            None if self.parts[id].named && !code.wiring.ports[port].producers.is_empty() => {
                self.need_payload(handler)
            }
            _ => {}
        }
        for pc in handler.pcs().rev() {
            self.need_for_instruction(id, pc);
        }
        for (prepare, _) in handler.prepares() {
            self.need_roots(handler, &prepare.values);
        }
    }

    fn need_for_instruction(&mut self, id: HandlerId, pc: Pc) {
        checkpoint();
        let handler = &self.code.handlers[id];
        for call in handler.calls_at(pc) {
            self.need_for_call(handler, call);
        }
        self.parts[id].skips[pc] = self.end_if_moot(id, pc);
        match &handler.code[pc].op {
            Op::Branch { test, .. } if self.parts[id].skips[pc].is_none() => {
                self.need(test.leaves());
                if test.has_unspecified() {
                    self.need_payload(handler);
                }
                let stored = test.leaves().iter().any(|leaf| matches!(leaf, Leaf::Local { .. }));
                let writes = |later| handler.row_op_at(later).is_some_and(RowOp::writes);
                if stored && !self.parts[id].markable.contains(&pc) && handler.reachable(pc).any(writes) {
                    self.parts[id].markable.push(pc);
                }
            }
            Op::Join { handles, winner: Some(winner), .. }
                if self.is_live(handler.registers[*winner].vars.start) =>
            {
                self.need_vars(handles.iter().map(|handle| handler.registers[handle.register].vars.start));
            }
            Op::Return { values, .. } => self.need_roots(handler, values),
            _ => {}
        }
        if let Some(index) = handler.bodies.iter().position(|body| body.first == pc) {
            self.need_for_body(id, index);
        }
    }

    fn need_roots(&mut self, handler: &Handler, values: &Derivation) {
        for field in &values.fields {
            if !self.is_live(field.var) {
                continue;
            }
            self.need(field.copies.iter().copied());
            match &values.roots {
                _ if field.sole_copy().is_some() => {}
                Some(roots) => self.need(roots.iter().copied()),
                None => self.need_payload(handler),
            }
        }
    }

    fn need_for_call(&mut self, handler: &'c Handler, call: &Call) {
        let code = self.code;
        let sent = handler.registers[call.register].vars.clone();
        let result_live =
            call.result.is_some_and(|result| self.is_live(handler.registers[result].vars.start));
        match &code.model[call.effect].kind {
            EffectKind::External(external) => {
                if call.bound && (result_live || external.replay.value != ResultReplay::Unstable) {
                    match &call.key {
                        Some(key) => self.need(key.iter().copied()),
                        None => self.need_vars(sent.clone()),
                    }
                }
                // Sites that name one effect share its remembered results.
                if result_live {
                    self.need_vars([code.names.result_var(call.effect)]);
                }
            }
            EffectKind::Request { target, .. } => {
                code.handlers_of(*target).iter().for_each(|&callee| self.include(callee));
                self.need_vars(code.names.reply(*target).filter(|_| result_live));
            }
            EffectKind::Message { .. } => {}
        }
        let Some(route) = &code.wiring.routes[call.effect.index()] else { return };
        for consumer in self.consumers(route.port).collect::<Vec<_>>() {
            for (slot, var) in code.payload_vars(&code.handlers[consumer]).enumerate() {
                match route.source_of(slot) {
                    _ if !self.is_live(var) => {}
                    Converted::Slot(from) => self.need_vars([sent.start + from]),
                    Converted::Opaque(_) => self.need_vars(sent.clone()),
                }
            }
        }
    }

    fn need_for_body(&mut self, id: HandlerId, index: usize) {
        let (code, assuming) = (self.code, self.assumptions.any());
        let handler = &code.handlers[id];
        let body = &handler.bodies[index];
        let contested = code.waits.contested(body, assuming);
        self.parts[id].contested[index] = !contested.is_empty();
        for object in contested {
            self.include_users(object, |other, _| code.waits.contested(other, true).contains(&object));
        }
        let snapshot = body.may_take_snapshot(assuming);
        // To such a body a lock is more than a delay: it makes its snapshot stale.
        if let Some(object) = body.waits_with_snapshot(assuming) {
            self.awaited_objects.insert(object.index());
            self.include_users(object, |_, other| other.locks());
        }
        for op in body.row_ops() {
            let read_live = match &op.action {
                RowAction::Read { slots, .. } => slots.iter().any(|(_, var)| self.is_live(*var)),
                _ => false,
            };
            let can_stop = op.guard.is_some()
                || op.stops_at_miss
                || can_stop(code.table(op.object).identity_changes, op);
            let can_abort = op.locks() && (snapshot || self.parts[id].contested[index]);
            if read_live || can_stop || can_abort || code.may_resolve_identity(id, op) {
                self.need_object(op.object);
            }
            if snapshot && op.locks() {
                self.include_users(op.object, |_, other| other.writes());
            }
        }
        // A lock on anything keeps others away from all that the body touches, and so does a serializable turn.
        self.parts[id].hollow[index] = !body.row_ops().any(|op| self.has_object(op.object));
        if !self.parts[id].hollow[index] {
            body.row_ops()
                .filter(|op| op.locks() || body.may_be_exposed(assuming))
                .for_each(|op| self.need_object(op.object));
        }
        for op in body.row_ops() {
            if self.has_object(op.object) {
                self.need_for_row_op(handler, op);
            }
        }
        self.need_for_commit_key(id, index, body);
    }

    fn need_for_commit_key(&mut self, id: HandlerId, index: usize, body: &Body) {
        let (code, handler) = (self.code, &self.code.handlers[id]);
        let exported = body.exports.iter().flat_map(|&register| handler.registers[register].vars.clone());
        let delivers = body.sends().flat_map(|call| code.wiring.consumers(call.effect));
        let observed = self.parts[id].keyed[index]
            || !self.parts[id].hollow[index]
            || self.parts[id].watched[body.commit]
            || exported.into_iter().any(|var| self.is_live(var))
            || delivers.into_iter().any(|&consumer| self.parts[consumer].included)
            || code.handlers_in(code.model[body.id].operation).any(|other| {
                code.handlers[other]
                    .bodies
                    .iter()
                    .zip(&self.parts[other].keyed)
                    .any(|(b, &keyed)| keyed && b.id == body.id)
            });
        if !observed {
            return;
        }
        self.parts[id].keyed[index] = true;
        match &body.key {
            CommitKey::None => {}
            CommitKey::Payload => self.need_payload(handler),
            CommitKey::By(key) => {
                self.need(key.iter().copied());
                let inputs = &code.model[code.model[body.id].operation].inputs;
                inputs
                    .iter()
                    .flat_map(|&input| code.handlers_of(input))
                    .for_each(|&sibling| self.include(sibling));
            }
        }
    }

    fn need_for_row_op(&mut self, handler: &Handler, op: &RowOp) {
        let table = self.code.table(op.object);
        self.need(op.selector.iter().chain(&op.compare).map(|(_, leaf)| *leaf));
        let looked_at = op.selector.iter().map(|(slot, _)| *slot).chain(op.tested_slots());
        self.need_vars(looked_at.chain(table.identity.iter().copied()).map(|slot| table.vars + slot));
        if let RowAction::Read { slots, .. } = &op.action {
            for &(slot, var) in slots {
                self.need_vars(self.is_live(var).then_some(table.vars + slot));
            }
        }
        for field in op.produced() {
            self.need_vars(self.is_live(table.vars + field.slot).then_some(field.var));
        }
        op.assign.iter().chain(&op.insert).for_each(|values| self.need_roots(handler, values));
        let live: Vec<bool> = (0..table.starts.len()).map(|slot| self.is_live(table.vars + slot)).collect();
        self.include_users(op.object, |_, other| {
            other.creates_or_deletes()
                || other.assigned().any(|field| live[field.slot])
                || other.bumps_version && table.version.is_some_and(|slot| live[slot])
        });
    }

    /// Includes each handler with a statement on the object that `wanted` accepts.
    pub(super) fn include_users(&mut self, object: ObjectId, wanted: impl Fn(&Body, &RowOp) -> bool) {
        let code = self.code;
        for &user in &code.wiring.of_object[object.index()] {
            let uses = |body: &Body| body.row_ops().any(|op| op.object == object && wanted(body, op));
            if !self.parts[user].included && code.handlers[user].viable_bodies().any(uses) {
                self.include(user);
            }
        }
    }
}

/// Whether the statement can come upon a row in its way, or an identity that is absent.
fn can_stop(identity_changes: bool, op: &RowOp) -> bool {
    matches!(op.action, RowAction::Insert | RowAction::Upsert) || identity_changes && op.writes()
}
