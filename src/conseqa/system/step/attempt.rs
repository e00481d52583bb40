//! How attempts end, and the faults that strike them.

use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::system::code::ir::{Allowed, Op};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::{Flags, Link};
use crate::finding::trace::{Ending, StepKind};

impl Stepper<'_> {
    pub(super) fn spend_duplicate(&mut self) -> Step {
        let budget = &mut self.world.budget;
        let Some(left) = budget.duplicates.checked_sub(1) else { return blocked(Obstacle::Bounds) };
        budget.duplicates = left;
        self.spend_fault()
    }

    fn spend_fault(&mut self) -> Step {
        self.world.budget.faults -= 1;
        self.world.budget = self.world.budget.tightened();
        self.free = false;
        Ok(())
    }

    pub(super) fn crash(&mut self) -> Step {
        self.taking(StepKind::Crash);
        let Some(left) = self.world.budget.crashes.checked_sub(1) else { return blocked(Obstacle::Bounds) };
        self.world.budget.crashes = left;
        self.spend_fault()?;
        if self.world.budget.crashes == 0 {
            self.world.attempts.iter_mut().for_each(|attempt| attempt.flags.set(Flags::CRASH_POINT, false));
        }
        self.end(self.me, Ending::Crashed)
    }

    pub(super) fn abort(&mut self) -> Step {
        let Some(left) = self.world.budget.aborts.checked_sub(1) else { return blocked(Obstacle::Bounds) };
        self.world.budget.aborts = left;
        self.free = false;
        self.end(self.me, Ending::Aborted)
    }

    pub(super) fn go_stale(&mut self) -> Step {
        self.taking(StepKind::Stale);
        match self.handler().stale {
            Allowed::Yes(fact) => self.rely(fact),
            Allowed::If(fact) => self.assume(fact)?,
            Allowed::No => return blocked(Obstacle::NotAdmitted),
        }
        self.spend_duplicate()?;
        let me = &mut self.world.attempts[self.me];
        me.flags.set(Flags::STALE, true);
        me.flags.set(Flags::FRESH, false);
        let job = me.job();
        if self.code.delivery(self.handler()).is_some() && self.may_repeat(&self.world.jobs[job]) {
            self.world.jobs[job].credits += 1;
            self.world.jobs[job].flags.set(Flags::HANDED_OVER, true);
        }
        self.emit(Event::WentStale)
    }

    pub(super) fn terminate(&mut self, op: &Op) -> Step {
        self.taking(StepKind::Terminal);
        let result = match op {
            Op::Abandon => return self.end(self.me, Ending::Abandoned),
            Op::Return { variant, values, .. } => {
                let payload = self.derive(self.me, values)?;
                self.emit(Event::Returned { variant: *variant, payload })?;
                let fields = self.terms.parts(payload);
                let tagged = self.terms.tuple(&[Value::number(*variant)]);
                self.terms.append(tagged, fields)
            }
            _ => Value::TRUE,
        };
        let job = self.world.attempts[self.me].job();
        if let Some(caller) = std::mem::take(&mut self.world.jobs[job].caller).get() {
            self.store(caller, self.world.jobs[job].reply_register as usize, result);
        }
        self.leave_queue(job);
        self.world.jobs[job].flags.set(Flags::COMPLETED, true);
        self.end(self.me, Ending::Completed)
    }

    pub(super) fn end(&mut self, attempt: usize, how: Ending) -> Step {
        self.emit(Event::Ended { attempt, how })?;
        let interrupted = matches!(how, Ending::Crashed | Ending::Aborted);
        self.world.attempts[attempt].flags.set(Flags::GONE, true);
        for task in self.world.attempts.iter_mut().filter(|task| task.owner == Link::to(attempt)) {
            task.owner = Link::NONE;
            task.flags.set(Flags::GONE, interrupted || task.flags.has(Flags::GONE));
        }
        for callee in self.world.jobs.iter_mut().filter(|callee| callee.caller == Link::to(attempt)) {
            callee.caller = Link::NONE;
            callee.flags.set(Flags::ORPHAN, interrupted);
        }
        if interrupted { self.redrive(self.world.attempts[attempt].job(), how) } else { Ok(()) }
    }

    fn redrive(&mut self, at: usize, how: Ending) -> Step {
        let job = self.world.jobs[at];
        let again = match self.code.repeat(&job) {
            _ if job.flags.has(Flags::ORPHAN) => false,
            Allowed::No => false,
            Allowed::Yes(_) => true,
            Allowed::If(fact) if job.caller.get().is_some() => self.goes_badly(fact, "is sent again")?,
            Allowed::If(fact) => self.may_assume(fact),
        };
        self.world.jobs[at].credits += u32::from(again);
        match job.caller.get() {
            Some(caller) if !again => self.end(caller, how),
            _ => Ok(()),
        }
    }
}
