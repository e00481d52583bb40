//! Statements that can commit only once on one row, because what they test never becomes true again.

use super::ir::{Body, Guard, Leaf, RowAction, RowOp};
use super::program::Code;
use crate::conseqa::model::ObjectId;
use crate::conseqa::system::value::Value;

impl Code<'_> {
    /// Whether no two commits of the body can agree on all the leaves that `agreed` accepts.
    pub fn commits_once_per(&self, body: &Body, agreed: impl Fn(&Leaf) -> bool) -> bool {
        body.row_ops().filter(|op| self.is_one_shot(op)).any(|op| {
            let mut identity = self.table(op.object).identity.iter().map(|&slot| op.identity_leaf(slot));
            let mut position = op.assigned().filter(|_| matches!(op.guard, Some(Guard::Cursor { .. })));
            identity.all(|leaf| leaf.is_some_and(|leaf| agreed(&leaf)))
                && position.all(|field| agreed(&field.copies[0]))
        })
    }

    /// Whether the statement, once committed, fails whenever it runs again with the same values.
    pub fn is_one_shot(&self, op: &RowOp) -> bool {
        let others = || self.statements_on(op.object);
        let lasts = || {
            op.pinned
                && !self.table(op.object).identity_changes
                && !others().any(|other| matches!(other.action, RowAction::Delete))
        };
        match (&op.action, &op.guard) {
            (RowAction::Insert, _) => lasts(),
            (_, Some(Guard::State { slot, .. })) => lasts() && !self.can_return(op, *slot),
            (_, Some(Guard::Cursor { slot, .. })) => {
                let rises = |other: &RowOp| matches!(other.guard, Some(Guard::Cursor { slot: own, .. } | Guard::Fence { slot: own }) if own == *slot);
                lasts() && others().filter(|other| other.assigns(*slot)).all(rises)
            }
            _ => false,
        }
    }

    fn statements_on(&self, object: ObjectId) -> impl Iterator<Item = &RowOp> {
        let users = self.wiring.of_object[object.index()].iter();
        let bodies = users.flat_map(|&user| self.handlers[user].viable_bodies());
        bodies.flat_map(Body::row_ops).filter(move |op| op.object == object)
    }

    /// Whether a row that has taken the transition can come to a state from which it starts.
    fn can_return(&self, op: &RowOp, slot: usize) -> bool {
        let writers = self.statements_on(op.object).filter(|other| other.assigns(slot));
        let edges: Option<Vec<_>> = writers.map(|other| transition(other, slot)).collect();
        let (Some(edges), Some((starts, end))) = (edges, transition(op, slot)) else { return true };
        let mut reached = vec![end];
        while let Some(&(_, to)) = edges
            .iter()
            .find(|(from, to)| !reached.contains(to) && from.iter().any(|state| reached.contains(state)))
        {
            reached.push(to);
        }
        starts.iter().any(|state| reached.contains(state))
    }
}

/// `None` if the statement is no transition of that slot.
fn transition(op: &RowOp, slot: usize) -> Option<(&[Value], Value)> {
    match (&op.guard, op.assigned().next()?.sole_copy()?) {
        (Some(Guard::State { slot: own, from }), Leaf::Const(to)) if *own == slot => Some((from, to)),
        _ => None,
    }
}
