//! The footprint of each instruction, worked out from the code.

use super::footprint::Footprint;
use crate::conseqa::model::{Delivery, Disposition, EffectKind, ResultReplay};
use crate::conseqa::system::code::ir::{
    Body, Call, CommitKey, Guard, Handler, HandlerId, Leaf, Op, Pc, Queue, RowAction, RowOp,
};
use crate::conseqa::system::code::provenance::Known;
use crate::conseqa::system::code::wiring::PortId;
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::Notes;
use crate::conseqa::system::slice::{Part, Slice};
use crate::conseqa::system::space::Space;

/// What one step touches.
#[derive(Clone, Default)]
pub struct Touch {
    /// What makes its order against other steps matter.
    pub now: Footprint,
    /// What it only releases or looks up. Taking that earlier disables nothing, but others may wait for it.
    pub also: Footprint,
}

pub struct Accesses<'a> {
    pub slice: &'a Slice<'a>,
    pub id: HandlerId,
    pub handler: &'a Handler,
    pub part: &'a Part,
}

type KnownKey = Vec<Option<Known>>;

impl<'a> Accesses<'a> {
    pub fn new(slice: &'a Slice<'a>, id: HandlerId) -> Self {
        Self { slice, id, handler: &slice.code.handlers[id], part: &slice.parts[id] }
    }

    fn key(&self, leaves: &[Leaf]) -> KnownKey {
        leaves.iter().map(|&leaf| self.slice.code.known(self.handler, leaf)).collect()
    }

    fn identity(&self) -> KnownKey {
        self.key(self.handler.identity.as_deref().unwrap_or_default())
    }

    /// Monitors that look for a pair of events find it in either order, so for them an event is a read.
    fn watch(&self, footprint: &mut Footprint) {
        let key = match self.slice.touches.notes {
            Notes::ByClass => self.class(),
            Notes::ByIdentity(_) => return,
            Notes::ThroughStorage if !self.part.subject => return,
            Notes::ByKey | Notes::ThroughStorage => self.key(&self.part.key),
        };
        footprint.add(Space::WATCH, key, self.slice.touches.ordered);
    }

    /// The class that the attempt works for. Downstream, a footprint reads it from after the payload.
    pub fn class(&self) -> KnownKey {
        let width = self.slice.code.layouts[self.handler.schema].len();
        match self.slice.class_width {
            0 => Vec::new(),
            _ if self.part.subject => self.key(&self.part.key),
            parts => (width..width + parts).map(|slot| Some(Known::Slot(slot))).collect(),
        }
    }

    fn placement(&self, footprint: &mut Footprint) {
        for gate in self.slice.gates(self.id) {
            footprint.add(Space::gate(gate.owner, gate.part), self.key(&gate.key), true);
        }
        if let Some(queue) = &self.handler.queue {
            footprint.add(Space::queue_head(self.handler.input), self.key(&queue.key), true);
        }
    }

    pub fn start(&self) -> Touch {
        let mut touch = Touch::default();
        self.placement(&mut touch.now);
        if self.slice.code.delivery(self.handler).is_some_and(|delivery| delivery != Delivery::AtLeastOnce) {
            touch.now.add(Space::delivered(self.handler.input), self.identity(), true);
        }
        let id = self.slice.code.wiring.port_of[self.id];
        let port = &self.slice.code.wiring.ports[id];
        // A caller may be waiting for a request from outside to take its identity.
        if matches!(port.endpoint, Owner::Input(_))
            && port.outside
            && !port.producers.is_empty()
            && self.slice.guards_identity(id)
        {
            touch.now.add(Space::identities(port.endpoint), self.identity(), true);
        }
        if self.part.subject && self.slice.touches.starts {
            self.watch(&mut touch.now);
        }
        self.decisions(0, &mut touch);
        touch
    }

    /// Any way in which an attempt ends or goes stale.
    pub fn ending(&self, completes: bool) -> Touch {
        let mut touch = Touch::default();
        self.placement(&mut touch.also);
        // An interrupted message holds up those behind it, which could start while it ran.
        let serial = self.slice.gates(self.id).any(|gate| {
            let covers = |queue: &Queue| gate.key.iter().all(|part| queue.key.contains(part));
            gate.limit == 1 && gate.unspecified.is_empty() && self.handler.queue.as_ref().is_some_and(covers)
        });
        if let Some(queue) = self.handler.queue.as_ref().filter(|_| !completes && !serial) {
            touch.now.add(Space::queue_head(self.handler.input), self.key(&queue.key), true);
        }
        if self.part.subject && self.slice.touches.endings {
            self.watch(&mut touch.now);
        }
        if !completes {
            let mut released = Touch::default();
            self.handler.viable_bodies().for_each(|body| self.release(body, &mut released));
            touch.now.absorb(&released.now);
        }
        if self.part.contested.contains(&true) && !completes {
            touch.now.add(Space::WAITS, Vec::new(), true);
        }
        touch
    }

    /// The step that an attempt takes at `pc`; for a launch, that of its task.
    pub fn step(&self, pc: Pc) -> Touch {
        let mut touch = Touch::default();
        match &self.handler.code[pc].op {
            Op::Statement { body, .. } | Op::Commit { body } => {
                let (index, body) = (*body, &self.handler.bodies[*body]);
                let one_step =
                    self.part.hollow[index] || body.may_be_serializable() && body.exposed_by.is_none();
                let joined = self.handler.row_op_at(pc).is_some_and(|op| op.joins_next);
                let last = if pc == body.first && one_step { body.commit } else { pc + usize::from(joined) };
                (pc..=last).for_each(|pc| self.within_body(index, body, pc, &mut touch));
            }
            Op::Execute { call, .. } | Op::Launch { call, .. } => {
                self.call(call, &mut touch);
                self.at(pc, &mut touch);
            }
            Op::Join { .. } => self.at(pc, &mut touch),
            Op::Match { .. } | Op::Branch { .. } => {}
            op @ (Op::Return { .. } | Op::Complete | Op::Abandon) => {
                touch = self.ending(!matches!(op, Op::Abandon));
                self.at(pc, &mut touch);
            }
        }
        touch
    }

    /// What the monitor sees at `pc`, and the decisions that are part of its step.
    fn at(&self, pc: Pc, touch: &mut Touch) {
        if self.part.watched[pc] {
            self.watch(&mut touch.now);
        }
        self.handler.successors(pc).into_iter().for_each(|next| self.decisions(next, touch));
    }

    fn decisions(&self, from: Pc, touch: &mut Touch) {
        let (code, handler) = (self.slice.code, self.handler);
        let mut pending = std::collections::BTreeSet::from([from]);
        while let Some(pc) = pending.pop_first() {
            let op = &handler.code[pc].op;
            pending.extend(op.arms());
            if self.part.watched[pc] && !op.arms().is_empty() {
                self.watch(&mut touch.now);
            }
            let Op::Branch { test, sorts, .. } = op else { continue };
            if test.has_unspecified() {
                touch.also.add(Space::CONDITIONS, Vec::new(), false);
            }
            if self.part.markable.contains(&pc) {
                touch.now.add(Space::MARKS, Vec::new(), true);
            }
            let entangled =
                sorts.iter().any(|&sort| code.layouts.sorts[sort].index || code.layouts.sorts[sort].compared);
            if entangled && test.leaves().into_iter().any(|leaf| self.may_be_opaque(leaf)) {
                touch.now.add(Space::EQUAL, Vec::new(), true);
            }
        }
    }

    fn may_be_opaque(&self, leaf: Leaf) -> bool {
        self.slice.code.may_be_opaque(self.id, leaf)
    }

    fn within_body(&self, index: usize, body: &Body, pc: Pc, touch: &mut Touch) {
        let assuming = self.slice.assumptions.any();
        let live = body.row_ops().filter(|op| self.slice.has_object(op.object));
        let snapshot = body.may_take_snapshot(assuming);
        let commit_key = match &body.key {
            CommitKey::By(key) if self.part.keyed[index] => Some(self.key(key)),
            CommitKey::Payload if self.part.keyed[index] => Some(Vec::new()),
            _ => None,
        };
        if pc == body.first {
            commit_key.iter().for_each(|key| touch.now.add(Space::commits(body.id), key.clone(), true));
            live.clone()
                .filter(|_| snapshot)
                .for_each(|op| touch.now.add(Space::rows(op.object), self.row_key(op), false));
            for op in live.clone().filter(|_| body.may_be_serializable()) {
                touch.now.add(Space::turns(op.object), Vec::new(), body.may_be_exposed(assuming));
            }
            self.decisions(self.handler.code[body.commit].next, touch);
        }
        if self.part.contested[index] {
            touch.now.add(Space::WAITS, Vec::new(), true);
        }
        if let Some(op) = self.handler.row_op_at(pc).filter(|op| self.slice.has_object(op.object)) {
            self.statement(op, touch);
            let refuses = op.guard.is_some() && body.rejected.is_none() || op.collides;
            if op.guard.is_some() {
                self.release(body, touch);
            }
            if refuses || op.locks() && (snapshot || self.part.contested[index]) {
                touch.now.absorb(&self.ending(false).now);
            }
        }
        if pc == body.commit {
            self.release(body, touch);
            live.filter(|op| op.writes())
                .for_each(|op| touch.now.add(Space::rows(op.object), self.row_key(op), true));
            let racing = matches!(body.key, CommitKey::Payload) && self.slice.assumptions.any();
            let keyed = if racing { &mut touch.now } else { &mut touch.also };
            commit_key.into_iter().for_each(|key| keyed.add(Space::commits(body.id), key, true));
            if !self.part.markable.is_empty() {
                touch.now.add(Space::MARKS, Vec::new(), true);
            }
            body.sends().for_each(|call| self.call(call, touch));
        }
        self.at(pc, touch);
    }

    /// The end of a transaction. A lock that goes early disables nothing, unless a snapshot could wait for it.
    fn release(&self, body: &Body, touch: &mut Touch) {
        for op in body.row_ops().filter(|op| self.slice.has_object(op.object)) {
            if op.locks() {
                let awaited = self.slice.awaited_objects.contains(op.object.index());
                let footprint = if awaited { &mut touch.now } else { &mut touch.also };
                footprint.add(Space::locks(op.object), self.row_key(op), true);
            }
            if body.may_be_exposed(self.slice.assumptions.any()) {
                touch.also.add(Space::turns(op.object), Vec::new(), true);
            }
        }
    }

    fn row_key(&self, op: &RowOp) -> KnownKey {
        let table = self.slice.code.table(op.object);
        let part = |&slot: &usize| self.slice.code.known(self.handler, op.identity_leaf(slot)?);
        if table.identity_changes { Vec::new() } else { table.identity.iter().map(part).collect() }
    }

    fn statement(&self, op: &RowOp, touch: &mut Touch) {
        let (code, key) = (self.slice.code, self.row_key(op));
        let table = code.table(op.object);
        let (rows, locks) = (Space::rows(op.object), Space::locks(op.object));
        touch.also.add(rows, key.clone(), false);
        match op.action {
            // Only an insert can tell whether the holder of a lock has written the row yet.
            _ if op.held && op.writes() => touch.now.add(Space::drafts(op.object), key.clone(), false),
            _ if op.held => {}
            RowAction::Read { .. } => touch.now.add(rows, key.clone(), false),
            // The first touch of a row decides whether it exists, and an insert decides that it does not.
            RowAction::Insert => [rows, locks, Space::drafts(op.object)]
                .into_iter()
                .for_each(|space| touch.now.add(space, key.clone(), true)),
            _ if table.identity_changes => {
                [rows, locks].into_iter().for_each(|space| touch.now.add(space, Vec::new(), true))
            }
            _ => {
                touch.now.add(rows, key.clone(), false);
                touch.now.add(locks, key.clone(), true);
            }
        }
        if table.scanned {
            touch.now.add(Space::scans(op.object), Vec::new(), op.pinned);
        }
        let sort = |slot: usize| &code.layouts.sorts[code.row_layout(op.object)[slot].sort];
        let decides = [&op.selector, &op.compare].iter().any(|tests| code.may_decide_key(self.id, op, tests));
        let ranks = match op.guard {
            Some(Guard::Cursor { slot, .. } | Guard::Fence { slot }) => {
                (sort(slot).index || sort(slot).compared)
                    && op.assigned().any(|field| self.may_be_opaque(field.copies[0]))
            }
            _ => false,
        };
        if decides || ranks || code.may_resolve_identity(self.id, op) {
            touch.now.add(Space::EQUAL, Vec::new(), true);
        }
    }

    fn call(&self, call: &Call, touch: &mut Touch) {
        let code = self.slice.code;
        if let Some(port) = code.wiring.target(call.effect) {
            let (sent, target) = (code.known_payload(self.handler, call), &code.wiring.ports[port]);
            if matches!(self.slice.touches.notes, Notes::ByIdentity(channel) if self.slice.can_clash(port, channel))
            {
                let identity = target.identity.iter().flatten().map(|&slot| sent[slot].clone());
                touch.now.add(Space::WATCH, identity.collect(), self.slice.touches.ordered);
            }
            return arrival(self.slice, port, &sent, &mut touch.now);
        }
        let EffectKind::External(external) = &code.model[call.effect].kind else { return };
        let Some(result) = external.result.as_ref().filter(|_| call.bound) else { return };
        // A remembered result is the same whoever asks first. A count of calls, or an error that passes, is not.
        let passing = result.errors.iter().any(|error| error.disposition.value != Disposition::Terminal);
        let counted = self.slice.is_live(code.names.result_var(call.effect));
        let write = match external.replay.value {
            ResultReplay::Unstable => counted,
            ResultReplay::Unspecified => self.slice.assumptions.any(),
            ResultReplay::ReplayStable => passing && (counted || self.slice.assumptions.any()),
        };
        touch.now.add(Space::results(call.effect), self.key(call.key.as_deref().unwrap_or_default()), write);
    }
}

/// What it touches to hand a payload to the consumers of a port.
pub fn arrival(slice: &Slice<'_>, id: PortId, sent: &[Option<Known>], footprint: &mut Footprint) {
    let port = &slice.code.wiring.ports[id];
    for consumer in slice.consumers(id) {
        let accesses = Accesses::new(slice, consumer);
        let mut own = Footprint::default();
        if slice.guards_identity(id) {
            own.add(Space::identities(port.endpoint), accesses.identity(), true);
        }
        if let Some(queue) = &accesses.handler.queue {
            own.add(Space::queue_tail(accesses.handler.input), accesses.key(&queue.key), true);
        }
        if accesses.part.subject && slice.touches.deliveries {
            accesses.watch(&mut own);
        }
        footprint.absorb_through(&own, Some(sent));
    }
}
