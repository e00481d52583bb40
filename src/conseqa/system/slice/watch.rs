//! How a property marks the steps and values that its monitor looks at.

use super::Slice;
use crate::conseqa::model::Key;
use crate::conseqa::system::code::ir::{Body, CommitKey, Handler, HandlerId, Leaf, Pc};

impl Slice<'_> {
    /// The monitor tells the subjects' attempts apart by a requirement's key.
    pub fn key_by(&mut self, subjects: &[HandlerId], key: &Key) {
        for &id in subjects {
            self.parts[id].key = self.code.payload_key(id, key);
            self.need(self.parts[id].key.clone());
        }
    }

    /// The monitor tells the subjects' attempts apart by their message or request.
    pub fn key_by_message(&mut self, subjects: &[HandlerId]) {
        for &id in subjects {
            self.parts[id].named = true;
            self.parts[id].key = self.code.handlers[id].identity.clone().unwrap_or_default();
        }
    }

    pub fn watch_steps(&mut self, subjects: &[HandlerId], wanted: impl Fn(&Handler, Pc) -> bool) {
        for &id in subjects {
            let handler = &self.code.handlers[id];
            handler.pcs().for_each(|pc| self.parts[id].watched[pc] |= wanted(handler, pc));
        }
    }

    /// The monitor compares what two commits of this body write.
    pub fn watch_writes(&mut self, id: HandlerId, index: usize) {
        let body = &self.code.handlers[id].bodies[index];
        for op in body.row_ops().filter(|op| op.writes()) {
            self.parts[id].logged[index] = true;
            self.parts[id].watched[body.commit] = true;
            self.need_object(op.object);
            self.need_vars(op.produced().map(|field| field.var));
        }
    }

    pub fn watches_a_step(&self) -> bool {
        self.members.iter().any(|&id| self.parts[id].watched.contains(&true))
    }

    /// The payload fields on which a class agrees at a subject. Its key pins the rest only if it is `alone`.
    pub fn fixed_by_key(&self, id: HandlerId, alone: bool) -> Vec<Leaf> {
        let key = &self.parts[id].key;
        let pinned = alone && self.code.handlers[id].identity_within(key);
        self.code.whole_payload(id).into_iter().filter(|field| pinned || key.contains(field)).collect()
    }

    /// A second attempt at one message never runs the body again.
    pub fn recovers_for_its_message(&self, body: &Body) -> bool {
        body.once_per_message() || matches!(body.key, CommitKey::Payload) && !self.assumptions.any()
    }
}
