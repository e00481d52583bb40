//! The screen for serializability: no cycle of dependencies goes through the transaction.
//!
//! Every anomaly has such a cycle. To find one takes no values, and only the commits that can be on one.

use crate::conseqa::model::TransactionId;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{HandlerId, RowAction};
use crate::conseqa::system::event::{Detail, Event};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::monitor::{dependencies, history};
use crate::conseqa::system::record::{Change, LoggedOp};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::world::World;

pub struct CommitCycle(pub TransactionId);

impl Property for CommitCycle {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_running(self.0, |_| true)
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        for (id, index) in history::follow(slice, subjects, self.0) {
            for op in slice.code.handlers[id].bodies[index].row_ops() {
                // Only a version that is kept counts as written.
                let table = slice.code.table(op.object);
                if let RowAction::Read { slots, .. } = &op.action {
                    let read =
                        table.version.filter(|&version| slots.iter().any(|(slot, _)| *slot == version));
                    slice.need_vars(read.map(|slot| table.vars + slot));
                }
            }
        }
    }

    /// The order of two commits matters only if they conflict on a row.
    fn touches(&self) -> Touches {
        Touches { others: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Some(history) = history::record(step, event) else { return Ok(()) };
        let (edges, last) = (dependencies::between(step, &history)?, history.len() - 1);
        let mut subjects = (0..history.len()).filter(|&at| history[at].body.id == self.0);
        if subjects.any(|at| dependencies::cycle(&edges, at).is_some()) {
            step.violate(Owner::Transaction(self.0), None, Detail::None, |_| String::new());
        }
        let others = (0..step.world.attempts.len()).filter(|&at| at != step.me);
        let is_under_way = |&at: &usize| {
            let open = step.world.attempts[at].transaction;
            !open.log.is_none() || !open.seen.is_none()
        };
        let open: Vec<usize> = others.filter(is_under_way).collect();
        if open.is_empty() {
            history::truncate(step, 0);
        } else if edges.iter().all(|edge| edge.to != last)
            && open.into_iter().all(|at| !may_have_missed(step, at, history[last].changes))
        {
            history::truncate(step, last);
        }
        Ok(())
    }

    fn history_length(&self, step: &mut Stepper<'_>) -> usize {
        history::length(step)
    }

    fn outlasts_subjects(&self, step: &mut Stepper<'_>, world: &World) -> bool {
        history::has_commit_of(step, world, self.0)
    }
}

/// Only a transaction that is open at a commit, and looks at its rows without seeing it, can later come before it.
fn may_have_missed(step: &mut Stepper<'_>, attempt: usize, changes: &[Change]) -> bool {
    let (open, handler) = (step.world.attempts[attempt].transaction, step.handler_of(attempt));
    let log = step.terms.records::<LoggedOp>(open.log);
    let looked_at = |logged: &LoggedOp| {
        let object = handler.row_op_at(logged.pc.index()).expect("it is on rows").object;
        let identity = step.identity_of(object, logged.operands.pattern);
        let mut rows = changes.iter().map(|change| change.id);
        rows.any(|row| row.object() == object && identity.is_none_or(|identity| identity == row.identity))
    };
    !open.before.is_none() || log.iter().any(looked_at)
}
