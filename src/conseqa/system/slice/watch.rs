//! Where each goal's monitor looks, and which values it compares.

use itertools::Itertools;

use super::{Contest, Slice};
use crate::conseqa::model::{ObjectId, TransactionId};
use crate::conseqa::system::code::ir::{Body, HandlerId, Op, RowAction, RowOp};
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::ground::Owner;

impl Slice<'_> {
    pub(super) fn watch(&mut self) {
        let subjects = self.goal.subjects(self.code);
        for &id in &subjects {
            self.include(id);
            self.parts[id].subject = true;
            self.watch_key(id);
            self.watch_subject(id);
        }
        match *self.goal {
            Goal::Idempotency(..) => self.watch_cascade(&subjects),
            Goal::Transaction(id, _) => self.watch_conflicts(id, &subjects),
            _ => {}
        }
    }

    fn watch_key(&mut self, id: HandlerId) {
        let key = match self.goal {
            Goal::Idempotency(_, key) | Goal::ResultReplay(_, key) | Goal::Serialization(_, key) => key,
            Goal::Ordering(_, key) => {
                self.parts[id].named = true;
                key
            }
            Goal::Recoverability { .. } | Goal::LostWork(_) | Goal::SplitOutcome(_) | Goal::Refused(_) => {
                self.parts[id].named = true;
                self.parts[id].key = self.code.handlers[id].identity.clone().unwrap_or_default();
                return;
            }
            _ => return,
        };
        self.parts[id].key = self.code.payload_key(id, key);
        self.need(self.parts[id].key.clone());
    }

    fn watch_subject(&mut self, id: HandlerId) {
        let (code, handler) = (self.code, &self.code.handlers[id]);
        for pc in handler.pcs() {
            let (op, body) = (&handler.code[pc].op, handler.body_at(pc));
            self.parts[id].watched[pc] = match *self.goal {
                Goal::ResultReplay(..) => matches!(op, Op::Return { .. }),
                Goal::Recoverability { .. } | Goal::LostWork(_) => {
                    handler.work_at(pc).is_some()
                        || body.is_some_and(|body| body.first == pc || body.has_guard())
                }
                Goal::Ordering(..) => handler.work_at(pc).is_some(),
                Goal::Refused(transaction) => body.is_some_and(|body| body.id == transaction),
                Goal::Deadlock(_) => {
                    body.is_some_and(|body| !code.waits.contested(code.model, body, true).is_empty())
                }
                _ => false,
            };
        }
        match *self.goal {
            Goal::ResultReplay(input, _) => self.need_vars(code.names.reply(input)),
            Goal::Recoverability { .. } | Goal::LostWork(_) => self.watch_recovery(id),
            Goal::MessageIdentity(channel) => self.watch_emissions(id, Owner::Channel(channel)),
            Goal::StaleReplay(transaction) => self.watch_overwrites(id, transaction),
            Goal::SplitOutcome(_) => self.watch_contests(id),
            _ => {}
        }
    }

    fn watch_recovery(&mut self, id: HandlerId) {
        let handler = &self.code.handlers[id];
        self.parts[id].owed = handler.bodies.iter().map(|body| handler.owed_after(body)).collect();
        for (index, body) in handler.bodies.iter().enumerate() {
            if matches!(self.goal, Goal::Recoverability { .. }) && !(self.reduced && body.once_per_message())
            {
                self.watch_writes(id, index);
            }
        }
    }

    fn watch_emissions(&mut self, id: HandlerId, endpoint: Owner) {
        let (wiring, handler) = (&self.code.wiring, &self.code.handlers[id]);
        for (pc, call) in handler.calls() {
            let port = wiring.target(call.effect);
            if port.is_some_and(|port| wiring.ports[port].endpoint == endpoint && self.can_clash(port)) {
                self.parts[id].watched[pc] = true;
                self.need_vars(handler.registers[call.register].vars.clone());
            }
        }
    }

    /// The monitor compares what two commits of this body write.
    pub(super) fn watch_writes(&mut self, id: HandlerId, index: usize) {
        let body = &self.code.handlers[id].bodies[index];
        for op in body.row_ops().filter(|op| op.writes()) {
            self.parts[id].logged[index] = true;
            self.parts[id].watched[body.commit] = true;
            self.need_object(op.object);
            self.need_vars(op.produced().map(|field| field.var));
        }
    }

    pub(super) fn contests(&self, id: HandlerId) -> Vec<Contest> {
        let (code, handler) = (self.code, &self.code.handlers[id]);
        let contest = |decision| {
            let rivals = self.goal.rival_arms(code, handler, decision);
            (!rivals.is_empty()).then(|| Contest {
                decision,
                rivals,
                work: code.work_by_arm(handler, decision),
            })
        };
        handler.pcs().filter_map(contest).collect()
    }

    pub(super) fn watch_contests(&mut self, id: HandlerId) {
        let handler = &self.code.handlers[id];
        self.parts[id].contests = self.contests(id);
        let decisions = self.parts[id].contests.iter().map(|contest| contest.decision).collect_vec();
        for pc in decisions.iter().flat_map(|&decision| handler.reachable(decision)) {
            self.parts[id].watched[pc] |= handler.work_at(pc).is_some() || decisions.contains(&pc);
            if let Some(op) = handler.row_op_at(pc).filter(|op| op.writes()) {
                self.need_object(op.object);
            }
        }
    }

    fn watch_overwrites(&mut self, id: HandlerId, transaction: TransactionId) {
        let code = self.code;
        self.parts[id].named = true;
        for (index, body) in
            code.handlers[id].bodies.iter().enumerate().filter(|(_, body)| body.id == transaction)
        {
            self.watch_writes(id, index);
            for op in body.row_ops().filter(|op| op.writes()) {
                let table = code.table(op.object);
                let overwritten = |slot: usize| op.creates_or_deletes() || op.assigns(slot);
                self.need_vars(
                    (0..table.starts.len()).filter(|&slot| overwritten(slot)).map(|slot| table.vars + slot),
                );
                self.followed_objects.insert(op.object.index());
                for (user, body) in self.bodies_on(op.object) {
                    let writes = &code.handlers[user].bodies[body];
                    let rival = |other: &RowOp| {
                        other.object == op.object
                            && (other.creates_or_deletes()
                                || other.assigned().any(|field| overwritten(field.slot)))
                    };
                    if writes.row_ops().any(rival) {
                        self.include(user);
                        self.parts[user].named = true;
                        self.parts[user].watched[writes.commit] = true;
                    }
                }
            }
        }
    }

    /// Follows every transaction that shares an object with the subject, or with one that does.
    fn watch_conflicts(&mut self, transaction: TransactionId, subjects: &[HandlerId]) {
        let code = self.code;
        let own = |&id: &HandlerId| {
            code.handlers[id].bodies.iter().positions(|body| body.id == transaction).map(move |at| (id, at))
        };
        let mut pending = subjects.iter().flat_map(own).collect_vec();
        while let Some((id, index)) = pending.pop() {
            self.include(id);
            if std::mem::replace(&mut self.parts[id].logged[index], true) {
                continue;
            }
            let body = &code.handlers[id].bodies[index];
            self.parts[id].watched[body.commit] = true;
            self.need(
                body.positions.iter().flat_map(|(key, position)| key.iter().chain([position])).copied(),
            );
            for op in body.row_ops() {
                if let RowAction::Read { slots, .. } = &op.action {
                    self.need_vars(slots.iter().map(|(_, var)| *var));
                }
                self.need_vars(op.produced().map(|field| code.table(op.object).vars + field.slot));
                self.need_object(op.object);
                if !self.followed_objects.put(op.object.index()) {
                    pending.extend(self.bodies_on(op.object));
                }
            }
        }
    }

    fn bodies_on(&self, object: ObjectId) -> Vec<(HandlerId, usize)> {
        let code = self.code;
        let bodies = |&user: &HandlerId| {
            let touches = move |body: &Body| body.row_ops().any(|op| op.object == object);
            code.handlers[user].bodies.iter().positions(touches).map(move |index| (user, index))
        };
        code.wiring.of_object[object.index()].iter().flat_map(bodies).collect()
    }
}
