//! The history of commits: transaction serializability and ordering.

use smallvec::SmallVec;

use crate::conseqa::model::TransactionId;
use crate::conseqa::system::code::ir::{Body, Handler, RowAction};
use crate::conseqa::system::event::{Breach, Event};
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::ground::Owner;
use crate::conseqa::system::step::{LoggedOp, Step, Stepper, Verdict, View};
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::Space;

/// One committed execution of a transaction.
pub struct Execution<'s> {
    pub handler: &'s Handler,
    pub body: &'s Body,
    pub ops: Vec<LoggedOp>,
    /// Records `[object, identity, old row, new row, slots]`.
    pub changes: &'s [[Value; 5]],
    pub clock: usize,
}

type Rows = Vec<[Value; 3]>;

impl<'s> Stepper<'s> {
    /// How many watched commits a statement of this body can see.
    pub fn history_length(&mut self, body: usize) -> usize {
        let kept = matches!(self.slice.goal, Goal::Transaction(..)) && self.part().logged[body];
        if kept { self.recall::<5>(Value::NONE).len() } else { 0 }
    }

    pub(super) fn watch_history(
        &mut self,
        event: Event,
        subject: TransactionId,
        ordering: Option<usize>,
    ) -> Step {
        let Event::Committed { body, changes } = event else { return Ok(()) };
        if !self.part().logged[body] {
            return Ok(());
        }
        let handler = Value::number(self.world.job_of(self.me).handler());
        let record = [
            handler,
            Value::number(body),
            self.world.attempts[self.me].transaction.log,
            changes,
            self.clock(),
        ];
        let list = self.terms.append(self.world.get(Space::WATCH, Value::NONE), &record);
        self.world.set(Space::WATCH, Value::NONE, list);
        let history: Vec<Execution<'s>> =
            self.terms.records(list).iter().map(|record| self.execution(record)).collect();
        let edges = self.dependencies(&history)?;
        let is_subject = |at: usize| history[at].body.id == subject;
        if ordering.is_none() && edges.iter().any(|&(from, to, _)| is_subject(from) || is_subject(to)) {
            self.situation();
        }
        let cycles = (0..history.len())
            .filter(|&at| is_subject(at))
            .filter_map(|at| super::anomaly::cycle(&edges, at));
        if let Some(cycle) = cycles.min_by_key(Vec::len)
            && !self.has_serial_order(&history)?
        {
            self.violate(Breach::Anomaly(cycle), Owner::Transaction(subject), None);
        }
        match ordering {
            Some(requirement) if is_subject(history.len() - 1) => self.check_position(body, requirement),
            _ => Ok(()),
        }
    }

    fn execution(&mut self, &[handler, body, log, changes, clock]: &[Value; 5]) -> Execution<'s> {
        let handler = &self.code.handlers[handler.index()];
        let (ops, changes) = (self.logged_ops(log).collect(), self.terms.records(changes));
        Execution { handler, body: &handler.bodies[body.index()], ops, changes, clock: clock.index() }
    }

    fn check_position(&mut self, body: usize, requirement: usize) -> Step {
        let body = &self.handler().bodies[body];
        let (key, position) = &body.positions[requirement];
        let (key, position) = (self.read_all(self.me, key), self.read(self.me, *position));
        let key = self.terms.tuple(&key);
        for &[earlier, clock] in self.recall(key) {
            self.situation();
            if earlier != position
                && self.rank(earlier)?.zip(self.rank(position)?).is_some_and(|(a, b)| a > b)
            {
                self.violate(Breach::OutOfPosition, Owner::Transaction(body.id), Some(clock));
            }
        }
        self.note(key, [position, self.clock()]);
        Ok(())
    }

    /// Whether some serial order gives each execution the values that it read, and leaves the same rows.
    fn has_serial_order(&mut self, history: &[Execution<'_>]) -> Step<bool> {
        let changes = || history.iter().flat_map(|execution| execution.changes);
        let first: Rows = changes().map(|change| [change[0], change[1], change[2]]).collect();
        let last: Rows = changes().rev().map(|change| [change[0], change[1], change[3]]).collect();
        self.extend_order(history, &mut (0..history.len()).collect(), &first, (&first, &last))
    }

    /// In each list of rows, the first record of a row counts.
    fn extend_order(
        &mut self,
        history: &[Execution<'_>],
        left: &mut Vec<usize>,
        rows: &Rows,
        ends: (&Rows, &Rows),
    ) -> Step<bool> {
        if left.is_empty() {
            return Ok(rows.iter().chain(ends.0).all(|record| self.same_at_end(record, rows, ends.1)));
        }
        for at in 0..left.len() {
            let next = left.remove(at);
            if let Some(after) = self.run_alone(&history[next], rows)?
                && self.extend_order(history, left, &after, ends)?
            {
                return Ok(true);
            }
            left.insert(at, next);
        }
        Ok(false)
    }

    /// A version only counts commits, so it is no part of what they leave.
    fn same_at_end(&mut self, record: &[Value; 3], serial: &Rows, actual: &Rows) -> bool {
        let object = crate::conseqa::model::ObjectId(record[0].index() as u32);
        let mut fields = |rows: &Rows| {
            let row = View { writes: &[], before: rows }.get(object, record[1]);
            self.terms.parts(row.unwrap_or_else(|| self.world.get(Space::rows(object), record[1])))
        };
        let (serial, actual, version) = (fields(serial), fields(actual), self.code.table(object).version);
        serial.len() == actual.len()
            && (0..serial.len()).all(|slot| Some(slot) == version || serial[slot] == actual[slot])
    }

    /// `None` if the execution would read other values, or not commit.
    fn run_alone(&mut self, execution: &Execution<'_>, rows: &Rows) -> Step<Option<Rows>> {
        let mut writes = SmallVec::new();
        for logged in &execution.ops {
            let op = execution.handler.row_op_at(logged.pc).expect("only statements on rows are logged");
            if matches!(op.action, RowAction::Lock { .. }) && op.guard.is_none() {
                continue;
            }
            let plan = self.plan(View { writes: &writes, before: rows }, op, logged.operands)?;
            if plan.verdict != Verdict::Done || plan.observed != logged.observed {
                return Ok(None);
            }
            self.merge_writes(&mut writes, &plan);
        }
        let settled = writes.iter().map(|&write| [write[0], write[1], self.settle(write).0]);
        Ok(Some(settled.chain(rows.iter().copied()).collect()))
    }
}
