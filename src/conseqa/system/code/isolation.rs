//! How each transaction really runs. `serializable` protects only against `serializable`.

use itertools::Itertools;

use super::ir::{Body, Handler};
use crate::conseqa::model::{Isolation, Model, ObjectId, TransactionId};

/// Tells each body that counts as serializable which weaker transactions write or lock what it touches.
pub fn expose(model: &Model, handlers: &mut [Handler]) {
    let mut lockers: Vec<Vec<TransactionId>> = vec![Vec::new(); model.objects.len()];
    for body in handlers.iter().flat_map(Handler::viable_bodies) {
        let locked = body.row_ops().filter(|op| op.locks() && body.isolation != Isolation::Serializable);
        locked.for_each(|op| lockers[op.object.index()].push(body.id));
    }
    for body in handlers.iter_mut().flat_map(|handler| &mut handler.bodies) {
        let others = body.row_ops().flat_map(|op| &lockers[op.object.index()]).copied().unique();
        let (unspecified, weak): (Vec<_>, Vec<_>) =
            others.partition(|&other| model[other].isolation.value == Isolation::Unspecified);
        match (body.isolation, weak.first()) {
            (Isolation::Serializable | Isolation::Unspecified, Some(&weak)) => body.exposed_by = Some(weak),
            (Isolation::Serializable, None) => body.exposed_if_weak = unspecified,
            _ => {}
        }
    }
}

/// With `assuming`, an unspecified isolation may be weak.
impl Body {
    pub fn may_be_serializable(&self) -> bool {
        matches!(self.isolation, Isolation::Serializable | Isolation::Unspecified)
    }

    /// It may be serializable, and yet run statement by statement.
    pub fn may_be_exposed(&self, assuming: bool) -> bool {
        self.exposed_by.is_some() || assuming && !self.exposed_if_weak.is_empty()
    }

    pub fn may_take_snapshot(&self, assuming: bool) -> bool {
        self.isolation == Isolation::Snapshot || self.may_be_exposed(assuming)
    }

    pub fn may_be_stepwise(&self, assuming: bool) -> bool {
        self.may_take_snapshot(assuming)
            || self.isolation == Isolation::ReadCommitted
            || assuming && self.isolation == Isolation::Unspecified
    }

    /// The object on which it may wait for a lock just after it takes its snapshot.
    pub fn waits_with_snapshot(&self, assuming: bool) -> Option<ObjectId> {
        let first = self.statements.first()?.rows.as_ref()?;
        (first.locks() && self.may_take_snapshot(assuming)).then_some(first.object)
    }
}
