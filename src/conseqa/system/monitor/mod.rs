//! What the monitors of several properties share. A monitor keeps its notes in the state.

pub mod dependencies;
pub mod history;
pub mod interruptions;
pub mod rivals;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::audit;
use super::code::ir::Pc;
use super::event::{Detail, Event, Sentence, Violation};
use super::fact::Owner;
use super::record::{LoggedOp, Operands, records};
use super::space::Space;
use super::step::{Coverage, Step, Stepper};
use super::value::Value;
use crate::finding::trace::Bounds;

records! {
    /// One statement of a commit's signature.
    struct Written {
        pattern: Value,
        assigned: Value,
        inserted: Value,
        updated: Value,
    }
}

/// What to do when a search met no second attempt.
pub fn advice_on_repeats(bounds: Bounds) -> &'static str {
    if bounds.duplicates == 0 {
        "Raise --duplicates"
    } else {
        "Raise --requests, unless its input never repeats"
    }
}

impl<'s> Stepper<'s> {
    pub(super) fn observe(&mut self, event: Event) -> Step {
        let slice = self.slice;
        match event {
            Event::Published { .. } | Event::Waited { .. } => return Ok(()),
            Event::Ran { .. } if !slice.touches.statements => return Ok(()),
            _ => {}
        }
        let subject = slice.parts[self.world.jobs[self.job_concerned(event)].handler()].subject;
        if subject && slice.is_hazard && matches!(event, Event::Started { .. }) {
            self.situation();
        }
        match event {
            _ if !subject && !slice.touches.others => Ok(()),
            // The footprints of the job that is passed, or the caller that is interrupted, answer for these.
            Event::Lost { .. } => audit::unrecorded(|| slice.goal.observe(self, event)),
            Event::Ended { attempt, .. } if attempt != self.me => {
                audit::unrecorded(|| slice.goal.observe(self, event))
            }
            _ => slice.goal.observe(self, event),
        }
    }

    pub fn job_concerned(&self, event: Event) -> usize {
        match event {
            Event::Delivered { job } | Event::Lost { job } => job,
            Event::Ended { attempt, .. } => self.world.attempts[attempt].job(),
            _ => self.my_job(),
        }
    }

    pub fn situation(&mut self) {
        self.coverage.add(Coverage::SITUATION);
    }

    /// `earlier` is the clock of the step that this one clashes with. The first violation of a step counts.
    pub fn violate(&mut self, culprit: Owner, earlier: Option<Value>, detail: Detail, sentence: Sentence) {
        if !self.slice.blames(culprit) {
            return;
        }
        self.world.violated = true;
        if let Some(log) = &mut self.log {
            log.violation.get_or_insert(Violation {
                culprit,
                earlier: earlier.map(Value::index),
                detail,
                sentence,
            });
        }
    }

    /// A key of the monitor's notes. It begins with the parts of `of`, by which the reductions know it.
    pub fn note_key(&mut self, of: Value, what: &[Value]) -> Value {
        self.terms.append(of, what)
    }

    pub fn recall<T: Pod>(&mut self, key: Value) -> &'s [T] {
        self.terms.records(self.world.get(Space::WATCH, key))
    }

    pub fn note<T: Pod + Ord>(&mut self, key: Value, record: T) {
        let set = self.terms.include(self.world.get(Space::WATCH, key), record);
        self.world.set(Space::WATCH, key, set);
    }

    pub fn rewrite_notes<T: Pod>(&mut self, key: Value, records: &[T]) {
        let list = self.terms.list(records);
        self.world.set(Space::WATCH, key, list);
    }

    /// The requirement's key, for a job of the subject.
    pub fn class_of(&mut self, job: usize) -> Value {
        let job = self.world.jobs[job];
        let key = self.project(job.payload, &self.slice.parts[job.handler()].key);
        self.terms.tuple(&key)
    }

    pub fn my_job(&self) -> usize {
        self.world.attempts[self.me].job()
    }

    /// Names a step of the program, whichever handler takes it.
    pub fn site(&self, pc: Pc) -> Value {
        Value::number(self.handler().code[pc].step.index())
    }

    /// What the committing transaction wrote; `NONE` if it changed no row.
    pub fn signature(&mut self) -> Value {
        let handler = self.handler();
        let log = self.terms.records::<LoggedOp>(self.world.attempts[self.me].transaction.log);
        if log.iter().all(|logged| logged.wrote.is_none()) {
            return Value::NONE;
        }
        let writes = log.iter().filter_map(|logged| {
            let op = handler.row_op_at(logged.pc.index()).filter(|op| op.writes())?;
            let updated = op.assign.is_some() && (op.insert.is_none() || logged.matched.is_true());
            let Operands { pattern, assigned, inserted, .. } = logged.operands;
            Some(Written { pattern, assigned, inserted, updated: Value::bool(updated) })
        });
        self.terms.list(&writes.collect::<SmallVec<[_; 4]>>())
    }

    /// An upsert that inserts and then updates is the same write if both its derivations agree.
    pub fn writes_differ(&mut self, a: Value, b: Value) -> bool {
        let differ = |(a, b): (&Written, &Written)| {
            let (assigned, inserted) = (a.assigned != b.assigned, a.inserted != b.inserted);
            a.pattern != b.pattern
                || match (a.updated.is_true(), b.updated.is_true()) {
                    (true, true) => assigned,
                    (false, false) => inserted,
                    _ => assigned || inserted,
                }
        };
        self.terms.records(a).iter().zip(self.terms.records(b)).any(differ)
    }
}
