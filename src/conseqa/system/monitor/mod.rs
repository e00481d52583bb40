//! The properties. A monitor reads events, keeps what it needs in the state, and flags a violation.

mod anomaly;
mod history;
mod messages;
mod overwrites;
mod recovery;
mod repeats;

use super::event::{Breach, Event, Violation};
use super::goal::Goal;
use super::ground::Owner;
use super::step::{Sightings, Step, Stepper};
use super::value::{Row, Value};
use super::world::Space;

impl<'s> Stepper<'s> {
    pub(super) fn observe(&mut self, event: Event) -> Step {
        let subject = match event {
            Event::Published { .. } => return Ok(()),
            Event::Delivered { job } | Event::Lost { job } => self.world.jobs[job].handler(),
            Event::Ended { attempt, .. } => self.world.job_of(attempt).handler(),
            _ => self.world.job_of(self.me).handler(),
        };
        let subject = self.slice.parts[subject].subject;
        if subject && matches!(event, Event::Started { .. }) && self.slice.goal.hazard().is_some() {
            self.situation();
        }
        match *self.slice.goal {
            Goal::Idempotency(..) | Goal::SplitOutcome(_) => self.watch_repeats(event, subject),
            Goal::Transaction(transaction, ordering) => {
                return self.watch_history(event, transaction, ordering);
            }
            Goal::StaleReplay(transaction) => self.watch_overwrites(event, transaction),
            _ if !subject => {}
            Goal::ResultReplay(..) => self.watch_results(event),
            Goal::Recoverability { guaranteed, .. } => self.watch_recovery(event, Some(guaranteed)),
            Goal::LostWork(_) => self.watch_recovery(event, None),
            Goal::Serialization(..) => self.watch_overlap(event),
            Goal::Ordering(..) => self.watch_order(event),
            Goal::MessageIdentity(channel) => self.watch_identities(event, Owner::Channel(channel)),
            Goal::Refused(transaction) => self.watch_refusals(event, transaction),
            Goal::Deadlock(id) => {
                let within = |body: &super::code::ir::Body| self.code.model[body.id].data_model == Some(id);
                let pc = self.world.attempts.get(self.me).map_or(0, |me| me.pc());
                if matches!(event, Event::Deadlocked { .. }) && self.handler().body_at(pc).is_some_and(within)
                {
                    self.violate(Breach::Deadlock, Owner::DataModel(id), None);
                }
            }
        }
        Ok(())
    }

    fn situation(&mut self) {
        self.sightings.add(Sightings::SITUATION);
    }

    fn violate(&mut self, breach: Breach, culprit: Owner, earlier: Option<Value>) {
        self.world.violated = true;
        if let Some(log) = &mut self.log {
            log.violation.get_or_insert(Violation { breach, culprit, earlier: earlier.map(Value::index) });
        }
    }

    /// A key of the monitor's memory. It begins with the parts of `of`, by which the reductions know it.
    fn watch_key(&mut self, of: Value, what: &[Value]) -> Value {
        self.terms.append(of, what)
    }

    fn recall<const N: usize>(&mut self, key: Value) -> &'s [[Value; N]] {
        self.terms.records(self.world.get(Space::WATCH, key))
    }

    fn note<const N: usize>(&mut self, key: Value, record: [Value; N]) {
        let set = self.terms.include(self.world.get(Space::WATCH, key), record);
        self.world.set(Space::WATCH, key, set);
    }

    fn rewrite_notes<const N: usize>(&mut self, key: Value, records: &[[Value; N]]) {
        let list = self.terms.list(records);
        self.world.set(Space::WATCH, key, list);
    }

    /// The requirement's key, for a job of the subject.
    fn class_of(&mut self, job: usize) -> Value {
        let job = self.world.jobs[job];
        let key = self.project(job.payload, &self.slice.parts[job.handler()].key);
        self.terms.tuple(&key)
    }

    fn my_job(&self) -> usize {
        self.world.attempts[self.me].job()
    }

    fn my_operation(&self) -> Owner {
        Owner::Operation(self.code.model[self.handler().input].operation)
    }

    /// What the committing transaction wrote, as records `[pattern, assigned, inserted, updated]`.
    /// `NONE` if it changed no row.
    fn signature(&mut self) -> Value {
        let handler = self.handler();
        let ops = self.logged_ops(self.world.attempts[self.me].transaction.log);
        if !ops.clone().any(|op| op.wrote) {
            return Value::NONE;
        }
        let writes = ops.filter_map(|logged| {
            let op = handler.row_op_at(logged.pc).filter(|op| op.writes())?;
            let updated = op.assign.is_some() && (op.insert.is_none() || logged.matched);
            Some([
                logged.operands.pattern,
                logged.operands.assigned,
                logged.operands.inserted,
                Value::bool(updated),
            ])
        });
        let writes: Row = writes.flatten().collect();
        self.terms.tuple(&writes)
    }

    /// An upsert that inserts and then updates is the same write if both its derivations agree.
    fn writes_differ(&mut self, a: Value, b: Value) -> bool {
        let differ = |(a, b): (&[Value; 4], &[Value; 4])| {
            let (assigned, inserted) = (a[1] != b[1], a[2] != b[2]);
            a[0] != b[0]
                || match (a[3] == Value::TRUE, b[3] == Value::TRUE) {
                    (true, true) => assigned,
                    (false, false) => inserted,
                    _ => assigned || inserted,
                }
        };
        self.terms.records::<4>(a).iter().zip(self.terms.records::<4>(b)).any(differ)
    }
}
