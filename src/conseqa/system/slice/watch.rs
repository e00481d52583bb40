//! How a property marks the steps and values that its monitor looks at.

use super::{Blame, Slice};
use crate::conseqa::model::{Key, ObjectId};
use crate::conseqa::system::code::ir::{Body, CommitKey, Handler, HandlerId, Leaf, Pc, RowOp};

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

    /// The monitor follows the commits that write these slots of an object, and knows their messages.
    pub fn watch_writers(&mut self, object: ObjectId, slots: impl Fn(usize) -> bool) {
        let (code, table) = (self.code, self.code.table(object));
        self.need_object(object);
        self.need_vars((0..table.starts.len()).filter(|&slot| slots(slot)).map(|slot| table.vars + slot));
        self.followed_objects.insert(object.index());
        let writes = |op: &RowOp| {
            op.object == object && (op.creates_or_deletes() || op.assigned().any(|field| slots(field.slot)))
        };
        for (user, index) in code.bodies_on(object) {
            let body = &code.handlers[user].bodies[index];
            if body.row_ops().any(writes) {
                self.include(user);
                self.parts[user].named = true;
                self.parts[user].watched[body.commit] = true;
            }
        }
    }

    /// For a monitor that blames the later of two steps. Once some culprits are excused, their order matters.
    pub fn blame_the_later(&mut self) {
        self.touches.ordered |= self.blame != Blame::ALL;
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
