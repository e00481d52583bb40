//! A compiled model.

use std::ops::Range;

use itertools::Itertools;

use super::ir::{Body, Handler, HandlerId, Leaf, Var};
use super::layout::{Layouts, Slot};
use super::names::Names;
use super::table::Table;
use super::waits::Waits;
use super::wiring::Wiring;
use crate::conseqa::model::{Delivery, InputId, Key, Model, ObjectId, OperationId, TransactionId};
use crate::conseqa::system::value::Value;

pub struct Code<'m> {
    pub model: &'m Model,
    pub layouts: Layouts,
    pub names: Names,
    pub tables: Vec<Table>,
    pub handlers: Vec<Handler>,
    /// For each sort, the literals that it is compared with.
    pub sort_literals: Vec<Vec<Value>>,
    /// For each external effect and variant of its result, the head of each field.
    pub result_heads: Vec<Vec<Vec<Value>>>,
    pub wiring: Wiring,
    pub waits: Waits,
}

impl Code<'_> {
    pub fn table(&self, object: ObjectId) -> &Table {
        &self.tables[object.index()]
    }

    pub fn row_layout(&self, object: ObjectId) -> &[Slot] {
        &self.layouts[self.model[object].schema]
    }

    /// The handlers of an input that can run at all.
    pub fn handlers_of(&self, input: InputId) -> &[HandlerId] {
        &self.wiring.of_input[input.index()]
    }

    /// A key that comes from the handler's own input.
    pub fn payload_key(&self, handler: HandlerId, key: &Key) -> Vec<Leaf> {
        let handler = &self.handlers[handler];
        let paths = key.components.iter().map(|component| &component.path);
        let slots = self.layouts.all_slots(self.model, handler.schema, paths);
        slots.into_iter().map(|slot| handler.payload_leaf(slot)).collect()
    }

    pub fn payload_vars(&self, handler: &Handler) -> Range<Var> {
        handler.payload..handler.payload + self.layouts[handler.schema].len()
    }

    pub fn whole_payload(&self, handler: HandlerId) -> Vec<Leaf> {
        let handler = &self.handlers[handler];
        (0..self.layouts[handler.schema].len()).map(|slot| handler.payload_leaf(slot)).collect()
    }

    pub fn handlers_in(&self, operation: OperationId) -> impl Iterator<Item = HandlerId> {
        self.model[operation].inputs.iter().flat_map(|&input| self.handlers_of(input)).copied()
    }

    /// The handlers that can reach a use of the transaction which `wanted` accepts.
    pub fn handlers_running(&self, id: TransactionId, wanted: impl Fn(&Body) -> bool) -> Vec<HandlerId> {
        let runs =
            |&at: &HandlerId| self.handlers[at].viable_bodies().any(|body| body.id == id && wanted(body));
        self.handlers_in(self.model[id].operation).filter(runs).collect()
    }

    /// Each handler and index of a body with a statement on the object.
    pub fn bodies_on(&self, object: ObjectId) -> Vec<(HandlerId, usize)> {
        let bodies = |&user: &HandlerId| {
            let touches = move |body: &Body| body.row_ops().any(|op| op.object == object);
            self.handlers[user].bodies.iter().positions(touches).map(move |index| (user, index))
        };
        self.wiring.of_object[object.index()].iter().flat_map(bodies).collect()
    }

    /// `None` for a request.
    pub fn delivery(&self, handler: &Handler) -> Option<Delivery> {
        self.model[handler.input].message().map(|message| message.delivery.value)
    }
}
