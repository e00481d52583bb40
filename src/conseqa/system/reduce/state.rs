//! What a reduced search leaves out of a state, and the marks that it adds for trying fewer faults.

use crate::conseqa::system::code::ir::HandlerId;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::Flags;

impl Stepper<'_> {
    /// The attempt has done something that a crash would not undo.
    pub fn leave_trace(&mut self, attempt: usize) {
        let crash_can_follow = self.slice.reduced && self.world.budget.crashes > 0;
        self.world.attempts[attempt].flags.set(Flags::CRASH_POINT, crash_can_follow);
    }

    /// Whether a new attempt is marked as one that may go stale before its first step.
    pub fn marks_fresh(&self, handler: HandlerId) -> bool {
        self.slice.reduced && self.slice.may_go_stale(handler)
    }

    /// Atoms are alike until they are used, so the first unused one stands for the rest.
    pub fn atoms_on_offer(&self, used: usize) -> usize {
        if self.slice.reduced { used + 1 } else { usize::MAX }
    }

    pub fn clear_spent_registers(&mut self) {
        let (handler, pc) = (self.handler(), self.world.attempts[self.me].pc());
        let locals = self.terms.parts(self.world.attempts[self.me].locals);
        let spent =
            |register: usize| !locals[register].is_none() && handler.registers[register].last_use < pc;
        if self.slice.reduced && (0..locals.len()).any(spent) {
            let kept: Row =
                (0..locals.len()).map(|at| if spent(at) { Value::NONE } else { locals[at] }).collect();
            self.set_locals(self.me, &kept);
        }
    }

    pub fn clear_dead_flags(&mut self) {
        if !self.slice.reduced {
            return;
        }
        for job in self.world.jobs.iter_mut().filter(|job| job.flags.has(Flags::STARTED)) {
            job.flags.set(Flags::STIMULUS, false);
            job.flags.set(Flags::HANDED_OVER, false);
            if self.world.budget.duplicates == 0 {
                job.flags.set(Flags::RETIRED, false);
            }
            // Only a job that has a place in a queue can be lost, and only then does its completion count.
            if !job.flags.has(Flags::LOST) && job.queue.is_none() {
                job.flags.set(Flags::COMPLETED, false);
            }
        }
    }
}
