//! Functions that change something: fresh ids, sequences and advisory locks.

use super::Run;
use crate::sketch::db::Wanted;
use crate::sketch::db::error::{Outcome, Stop, raise, unsupported};
use crate::sketch::db::transaction::{AdvisoryLock, Request, dependency_failure, is_doomed, may_fail};
use crate::sketch::db::tree::Effect;
use crate::sketch::value::Value;

impl Run<'_> {
    pub(super) fn cause(&mut self, effect: Effect, arguments: Vec<Value>) -> Outcome<Value> {
        match effect {
            Effect::FreshId => Ok(self.environment.fresh()),
            Effect::NextValue(index) => {
                self.fail_early()?;
                let (sequence, next) = (&self.catalog.sequences[index], &mut self.database.sequences[index]);
                let (min, max) = sequence.bounds();
                let value = match i64::try_from(*next).ok().filter(|value| (min..=max).contains(value)) {
                    Some(value) => value,
                    None if sequence.cycles => {
                        if sequence.increment > 0 {
                            min
                        } else {
                            max
                        }
                    }
                    None => {
                        return raise(
                            "2200H",
                            format!("nextval: reached the end of sequence \"{}\"", sequence.name),
                        );
                    }
                };
                *next = i128::from(value) + i128::from(sequence.increment);
                Ok(Value::Int(value))
            }
            Effect::SetValue(index) => {
                let sequence = &self.catalog.sequences[index];
                let (min, max) = sequence.bounds();
                match arguments[0] {
                    Value::Int(value) if (min..=max).contains(&value) => {
                        let is_spent = arguments.get(1) != Some(&Value::Bool(false));
                        self.database.sequences[index] =
                            i128::from(value) + i128::from(if is_spent { sequence.increment } else { 0 });
                        Ok(Value::Int(value))
                    }
                    _ => raise(
                        "22003",
                        format!("setval: value is out of bounds for sequence \"{}\"", sequence.name),
                    ),
                }
            }
            Effect::AdvisoryLock { shared, waits } => {
                self.lock_advisory(AdvisoryLock { key: arguments, shared }, waits)
            }
        }
    }

    /// A serialization failure strikes at a row, so the numbers for later rows stay in their sequence.
    fn fail_early(&mut self) -> Outcome<()> {
        let has_met_rows = self.activity.wrote || !self.views.is_empty() || self.granted.is_some();
        if self.activity.wrote && is_doomed(self.schema, self.database, self.session, self.others)
            || has_met_rows && may_fail(self.session, self.others) && self.environment.fails_harmlessly()
        {
            return Err(Stop::Error(dependency_failure()));
        }
        Ok(())
    }

    /// Unlike a row lock, this one is also refused for the sake of those who wait for it.
    fn lock_advisory(&mut self, lock: AdvisoryLock, waits: bool) -> Outcome<Value> {
        let request = Request::Advisory(lock.clone());
        self.environment.hear_of(Wanted(request.clone()));
        let passes_queue = self.session.work.advisory.contains(&lock)
            || waits && request.passes_queue(self.session)
            || self.granted == Some(&request);
        let is_held = self.others.iter().any(|other| request.is_blocked_by(other));
        let mut awaited = self.others.iter().filter_map(|other| other.awaited());
        let is_in_line = !passes_queue && awaited.any(|awaited| awaited.request.conflicts_with(&request));
        match (is_held || is_in_line, waits) {
            (true, false) if !is_held && request.passes_queue(self.session) => unsupported(
                "versions of PostgreSQL differ on a `try` for an advisory lock that is held in the other mode \
                 while another transaction waits for it; take the lock in one mode only",
            ),
            (true, true) => Err(Stop::Wait(Box::new(request))),
            (true, false) => Ok(Value::Bool(false)),
            (false, _) => {
                self.session.work.hold_advisory(lock);
                // Drivers give `void` as an empty string.
                Ok(if waits { Value::text("") } else { Value::Bool(true) })
            }
        }
    }
}
