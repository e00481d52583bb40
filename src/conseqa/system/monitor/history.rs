//! The history of commits, and whether some serial order explains it.

use std::collections::BTreeSet;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::conseqa::model::TransactionId;
use crate::conseqa::system::audit;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, Handler, HandlerId, RowOp};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::record::{Change, LoggedOp, RowId, RowVersion, records};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::{Status, Step, Stepper, View};
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::World;

records! {
    struct Commit {
        handler: Value,
        body: Value,
        log: Value,
        changes: Value,
        clock: Value,
    }
}

/// One committed execution of a transaction.
pub struct Execution<'s> {
    handler: &'s Handler,
    pub body: &'s Body,
    log: &'s [LoggedOp],
    /// Each statement, the rows that it wrote, and its clock.
    pub writes: Vec<(&'s RowOp, &'s [RowId], usize)>,
    pub changes: &'s [Change],
    pub clock: usize,
}

impl<'s> Execution<'s> {
    /// Its statements, without those that only lock.
    pub fn statements(&self) -> impl Iterator<Item = (&'s RowOp, &'s LoggedOp)> {
        let op = |logged: &LoggedOp| self.handler.row_op_at(logged.pc.index()).expect("it is on rows");
        self.log.iter().map(move |logged| (op(logged), logged)).filter(|(op, _)| !op.only_locks())
    }
}

/// Each handler and index of a body that shares an object with the transaction, or with one that does.
pub fn connected(
    code: &Code<'_>,
    subjects: &[HandlerId],
    transaction: TransactionId,
) -> Vec<(HandlerId, usize)> {
    let own = |&id: &HandlerId| {
        code.handlers[id].bodies.iter().positions(|body| body.id == transaction).map(move |at| (id, at))
    };
    let (mut pending, mut bodies, mut objects) =
        (subjects.iter().flat_map(own).collect_vec(), Vec::new(), BTreeSet::new());
    while let Some((id, index)) = pending.pop() {
        bodies.push((id, index));
        let ops = code.handlers[id].bodies[index].row_ops();
        pending.extend(ops.filter(|op| objects.insert(op.object)).flat_map(|op| code.bodies_on(op.object)));
    }
    bodies.into_iter().unique().collect()
}

/// Has the statements and commits of the [`connected`] bodies logged, and gives those.
pub fn follow(
    slice: &mut Slice<'_>,
    subjects: &[HandlerId],
    transaction: TransactionId,
) -> Vec<(HandlerId, usize)> {
    let bodies = connected(slice.code, subjects, transaction);
    for &(id, index) in &bodies {
        let body = &slice.code.handlers[id].bodies[index];
        slice.include(id);
        slice.parts[id].logged[index] = true;
        slice.parts[id].watched[body.commit] = true;
        for op in body.row_ops() {
            slice.need_object(op.object);
            slice.followed_objects.insert(op.object.index());
        }
    }
    bodies
}

pub fn has_commit_of(step: &mut Stepper<'_>, world: &World, transaction: TransactionId) -> bool {
    let mut commits = step.terms.records::<Commit>(world.get(Space::WATCH, Value::NONE)).iter();
    commits.any(|commit| {
        step.code.handlers[commit.handler.index()].bodies[commit.body.index()].id == transaction
    })
}

/// Forgets all but the first commits.
pub fn truncate(step: &mut Stepper<'_>, length: usize) {
    let commits = step.recall::<Commit>(Value::NONE);
    step.rewrite_notes(Value::NONE, &commits[..length]);
}

pub fn length(step: &mut Stepper<'_>) -> usize {
    step.recall::<Commit>(Value::NONE).len()
}

/// The history up to and with the event, if that is the commit of a logged body.
pub fn record<'s>(step: &mut Stepper<'s>, event: Event) -> Option<Vec<Execution<'s>>> {
    let Event::Committed { body, changes } = event else { return None };
    if !step.part().logged[body] {
        return None;
    }
    let mut commits = step.recall::<Commit>(Value::NONE).to_vec();
    commits.push(Commit {
        handler: Value::number(step.world.job_of(step.me).handler()),
        body: Value::number(body),
        log: step.world.attempts[step.me].transaction.log,
        changes,
        clock: step.clock(),
    });
    step.rewrite_notes(Value::NONE, &commits);
    let execution = |Commit { handler, body, log, changes, clock }| {
        let handler = &step.code.handlers[handler.index()];
        let (log, changes) = (step.terms.records::<LoggedOp>(log), step.terms.records(changes));
        let writes = log.iter().filter_map(|logged| {
            Some((
                handler.row_op_at(logged.pc.index())?,
                step.terms.records(logged.wrote),
                logged.clock.index(),
            ))
        });
        let writes = writes.collect();
        Execution { handler, body: &handler.bodies[body.index()], log, writes, changes, clock: clock.index() }
    };
    Some(commits.into_iter().map(execution).collect())
}

/// The first version of a row counts.
type Rows = Vec<RowVersion>;

/// Whether some serial order gives each execution the values that it read, and leaves the same rows.
pub fn has_serial_order(step: &mut Stepper<'_>, history: &[Execution<'_>]) -> Step<bool> {
    let changes = || history.iter().flat_map(|execution| execution.changes);
    let first: Rows = changes().map(|change| RowVersion { id: change.id, row: change.old }).collect();
    let last: Rows = changes().rev().map(|change| RowVersion { id: change.id, row: change.new }).collect();
    // The rows that no commit has changed are as they were, and `Touches::old_rows` keeps them.
    audit::unrecorded(|| extend_order(step, &mut history.iter().collect(), &first, &last))
}

fn extend_order(
    step: &mut Stepper<'_>,
    left: &mut Vec<&Execution<'_>>,
    rows: &Rows,
    last: &Rows,
) -> Step<bool> {
    if left.is_empty() {
        return Ok(rows.iter().all(|version| same_at_end(step, version.id, rows, last)));
    }
    for at in 0..left.len() {
        let next = left.remove(at);
        if let Some(after) = run_alone(step, next, rows)?
            && extend_order(step, left, &after, last)?
        {
            return Ok(true);
        }
        left.insert(at, next);
    }
    Ok(false)
}

/// A version only counts commits, so it is no part of what they leave.
fn same_at_end(step: &mut Stepper<'_>, id: RowId, serial: &Rows, actual: &Rows) -> bool {
    let mut fields = |rows: &Rows| {
        let row = View { writes: &[], before: rows, is_snapshot: false }.get(id);
        step.terms.parts(row.unwrap_or_else(|| step.world.row(id)))
    };
    let (serial, actual, version) = (fields(serial), fields(actual), step.code.table(id.object()).version);
    serial.len() == actual.len()
        && (0..serial.len()).all(|slot| Some(slot) == version || serial[slot] == actual[slot])
}

/// `None` if the execution would read other values, or not commit.
fn run_alone(step: &mut Stepper<'_>, execution: &Execution<'_>, rows: &Rows) -> Step<Option<Rows>> {
    let mut writes = SmallVec::new();
    for (op, logged) in execution.statements() {
        let plan =
            step.plan(View { writes: &writes, before: rows, is_snapshot: false }, op, logged.operands)?;
        if plan.status != Status::Done || plan.observed != logged.observed {
            return Ok(None);
        }
        step.merge_writes(&mut writes, &plan);
    }
    let settled = writes.iter().map(|&write| RowVersion { id: write.id, row: step.settle(write).row });
    Ok(Some(settled.chain(rows.iter().copied()).collect()))
}
