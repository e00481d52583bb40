//! A lock holds a row that exists, or that its holder creates. Waiting for one can end in a deadlock.

use smallvec::SmallVec;

use super::rows::{Plan, Status};
use super::{Step, Stepper};
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::code::ir::{RowAction, RowOp};
use crate::conseqa::system::record::{Lock, RowId, Wait, Write};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::Flags;

/// Each wait by its holder.
pub type Blockers = SmallVec<[Wait; 2]>;

/// The rows that a statement locks, each with whether the statement would create it.
/// A guard that fails matches no row, as in SQL, and so neither locks nor waits.
fn wanted(op: &RowOp, plan: &Plan) -> SmallVec<[(RowId, bool); 2]> {
    if !op.locks() || plan.status == Status::Rejected {
        return SmallVec::new();
    }
    let inserts = matches!(op.action, RowAction::Insert);
    let matched = plan.matched.iter().map(|row| (RowId::new(op.object, row.identity), inserts));
    let is_new = |write: &&Write| plan.matched.iter().all(|row| row.identity != write.id.identity);
    matched.chain(plan.writes.iter().filter(is_new).map(|write| (write.id, true))).collect()
}

impl Stepper<'_> {
    pub(super) fn take_locks(&mut self, op: &RowOp, plan: &Plan) {
        let mut locks = self.world.attempts[self.me].transaction.locks;
        for (id, _) in wanted(op, plan) {
            let lock = Lock { id, exclusive: Value::bool(op.exclusive()), clock: self.clock() };
            let covers = |held: &Lock| held.id == id && (held.exclusive.is_true() || !op.exclusive());
            if !self.terms.records(locks).iter().any(covers) {
                audit::touch(Space::locks(op.object), id.identity, Mode::Write);
                locks = self.terms.include(locks, lock);
            }
        }
        self.world.attempts[self.me].transaction.locks = locks;
    }

    /// The attempts that hold a lock in the way of a statement. To create a row, it waits only for a write.
    pub(super) fn blockers(&mut self, attempt: usize, op: &RowOp, plan: &Plan) -> Blockers {
        let (wanted, mut blockers) = (wanted(op, plan), Blockers::new());
        for holder in (0..self.world.attempts.len()).filter(|&holder| holder != attempt && !wanted.is_empty())
        {
            let open = self.world.attempts[holder].transaction;
            let (locks, writes) =
                (self.terms.records::<Lock>(open.locks), self.terms.records::<Write>(open.writes));
            let in_the_way = |lock: &&Lock| {
                let written = writes.iter().any(|write| write.id == lock.id);
                (lock.exclusive.is_true() || op.exclusive())
                    && wanted.iter().any(|&(id, creates)| id == lock.id && (written || !creates))
            };
            if let Some(lock) = locks.iter().find(in_the_way) {
                audit::touch(Space::locks(op.object), lock.id.identity, Mode::Read);
                blockers.push(Wait { attempt: Value::number(holder), row: lock.id, clock: lock.clock });
            }
        }
        blockers
    }

    /// A cycle of waits from the attempt that takes the step back to itself, as `Event::Deadlocked` has it.
    pub(super) fn find_deadlock(&mut self, blockers: &Blockers) -> Step<Option<Value>> {
        let mut path = Vec::new();
        let mut visited = vec![self.me];
        Ok(self.follow_waits(self.me, blockers, &mut path, &mut visited)?.then(|| self.terms.list(&path)))
    }

    fn follow_waits(
        &mut self,
        waiter: usize,
        blockers: &Blockers,
        path: &mut Vec<Wait>,
        visited: &mut Vec<usize>,
    ) -> Step<bool> {
        for &wait in blockers {
            path.push(Wait { attempt: Value::number(waiter), ..wait });
            let holder = wait.attempt.index();
            if holder == self.me {
                return Ok(true);
            }
            if !visited.contains(&holder) {
                visited.push(holder);
                // A footprint stands for this by `Space::WAITS`.
                let next = audit::unrecorded(|| self.waits_of(holder))?;
                if self.follow_waits(holder, &next, path, visited)? {
                    return Ok(true);
                }
            }
            path.pop();
        }
        Ok(false)
    }

    fn waits_of(&mut self, attempt: usize) -> Step<Blockers> {
        let waiter = self.world.attempts[attempt];
        let op = self.handler_of(attempt).row_op_at(waiter.pc());
        let Some(op) = op.filter(|op| op.locks() && waiter.flags.has(Flags::OPEN)) else {
            return Ok(Blockers::new());
        };
        let plan = self.prospect(attempt, op)?.plan;
        Ok(self.blockers(attempt, op, &plan))
    }
}
