//! Locks cover what a selector matches, now or later. Waiting for them can end in a deadlock.

use smallvec::SmallVec;

use super::rows::{Plan, View};
use super::{Step, Stepper};
use crate::conseqa::model::ObjectId;
use crate::conseqa::system::audit;
use crate::conseqa::system::code::ir::RowOp;
use crate::conseqa::system::record::{Lock, RowId, Wait};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::Flags;

/// Each wait by its holder.
pub type Blockers = SmallVec<[Wait; 2]>;

impl<'s> Stepper<'s> {
    pub(super) fn view(&mut self, attempt: usize) -> View<'s> {
        let open = self.world.attempts[attempt].transaction;
        View { writes: self.terms.records(open.writes), before: self.terms.records(open.before) }
    }

    /// The attempts that hold a lock in the way of a statement.
    pub(super) fn blockers(
        &mut self,
        attempt: usize,
        op: &RowOp,
        pattern: Value,
        plan: &Plan,
    ) -> Step<Blockers> {
        let mut blockers = Blockers::new();
        for holder in (0..self.world.attempts.len()).filter(|&holder| holder != attempt && op.locks()) {
            let locks = self.terms.records::<Lock>(self.world.attempts[holder].transaction.locks);
            for &Lock { object, pattern: held, exclusive, clock } in locks {
                let rival = object.index() == op.object.index() && (exclusive.is_true() || op.exclusive());
                if rival && self.overlap(op.object, (attempt, pattern, plan), (holder, held))? {
                    blockers.push(Wait { attempt: Value::number(holder), clock });
                    break;
                }
            }
        }
        Ok(blockers)
    }

    fn overlap(
        &mut self,
        object: ObjectId,
        wanted: (usize, Value, &Plan),
        held: (usize, Value),
    ) -> Step<bool> {
        let (attempt, pattern, plan) = wanted;
        let (mine, theirs) = (self.view(attempt), self.view(held.0));
        for write in &plan.writes {
            let identity = self.identity_of(object, held.1);
            if identity == Some(write.id.identity) || self.matches(object, write.row, held.1)? {
                return Ok(true);
            }
        }
        let pinned = self.identity_of(object, pattern).or(self.identity_of(object, held.1));
        let rows: Row = match pinned {
            Some(identity) => Row::from_slice(&[identity]),
            None => self.world.entries(Space::rows(object)).iter().map(|entry| entry.key).collect(),
        };
        let mut exists = false;
        for identity in rows {
            let written = |view: View<'_>| View { before: &[], ..view }.get(RowId::new(object, identity));
            let planned =
                plan.writes.iter().find(|write| write.id.identity == identity).map(|write| write.row);
            let versions = [
                Some(self.world.get(Space::rows(object), identity)),
                written(mine),
                written(theirs),
                planned,
            ];
            let versions: Row = versions.into_iter().flatten().filter(|row| row.is_compound()).collect();
            exists |= !versions.is_empty();
            let mut covers = |pattern| {
                versions.iter().try_fold(false, |any, &row| Ok(any || self.matches(object, row, pattern)?))
            };
            if covers(pattern)? && covers(held.1)? {
                return Ok(true);
            }
        }
        // Otherwise they meet only in a row that does not exist yet.
        let (a, b) = (self.terms.parts(pattern), self.terms.parts(held.1));
        let compatible = !a.is_empty()
            && !b.is_empty()
            && a.iter().zip(b).all(|(a, b)| a == b || a.is_none() || b.is_none());
        Ok(compatible && !(pinned.is_some() && exists))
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
        for &Wait { attempt: holder, clock } in blockers {
            path.push(Wait { attempt: Value::number(waiter), clock });
            let holder = holder.index();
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
        let (operands, view) = (self.operands(attempt, op)?, self.view(attempt));
        let plan = self.plan(view, op, operands)?;
        self.blockers(attempt, op, operands.pattern, &plan)
    }
}
