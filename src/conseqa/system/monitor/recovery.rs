//! What becomes of an interrupted attempt: recoverability, and the hazard of lost work.

use crate::conseqa::model::Delivery;
use crate::conseqa::system::code::ir::{Allowed, Op};
use crate::conseqa::system::event::{Breach, Event};
use crate::conseqa::system::ground::Owner;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::{Flags, Space, World};
use crate::finding::trace::{Ending, PremiseKind};

/// The roles of an attempt's notes, which are records `[role, body, signature, clock]`.
const COMMITTED: Value = Value::number(0);
const INHERITED: Value = Value::number(1);
const REJECTED: Value = Value::number(2);

/// The monitor's two memories of a message.
const INTERRUPTED: Value = Value::number(0);
const DONE: Value = Value::number(1);

impl Stepper<'_> {
    /// `guaranteed` is `None` for the hazard.
    pub(super) fn watch_recovery(&mut self, event: Event, guaranteed: Option<bool>) {
        match event {
            Event::Started { .. } => {
                let key = self.message_key(self.me, INTERRUPTED);
                for &[body, signature, clock] in self.recall(key) {
                    self.remember(self.me, [INHERITED, body, signature, clock]);
                }
            }
            Event::Committed { body, .. } => self.on_commit(body),
            Event::Recovered { body } => self.finish(Owner::Transaction(self.handler().bodies[body].id)),
            Event::Rejected { body, refused, .. } => self.on_rejection(body, refused && guaranteed.is_some()),
            Event::Sent { effect, .. } | Event::Called { effect, .. } => self.finish(Owner::Effect(effect)),
            Event::Ended { attempt, how: Ending::Completed } => self.check_owed_work(attempt, REJECTED),
            Event::Ended { attempt, how: Ending::Refused } if guaranteed.is_none() => {
                self.check_owed_work(attempt, REJECTED)
            }
            Event::Ended { attempt, how: how @ (Ending::Crashed | Ending::Aborted | Ending::Abandoned) } => {
                self.on_interruption(attempt, how, guaranteed);
            }
            _ => {}
        }
    }

    /// Whether an attempt that committed has been interrupted, and something may still come of it.
    pub fn recalls_interruption(&mut self, world: &World) -> bool {
        let mut keys = world.entries(Space::WATCH).iter().map(|entry| entry.key);
        keys.any(|key| self.terms.parts(key).last() == Some(&INTERRUPTED))
    }

    fn message_key(&mut self, attempt: usize, memory: Value) -> Value {
        let job = *self.world.job_of(attempt);
        self.watch_key(job.message, &[Value::number(job.handler()), memory])
    }

    fn remember(&mut self, attempt: usize, record: [Value; 4]) {
        self.world.attempts[attempt].memo = self.terms.include(self.world.attempts[attempt].memo, record);
    }

    fn notes(&mut self, attempt: usize, role: Value) -> Vec<[Value; 4]> {
        self.terms
            .records(self.world.attempts[attempt].memo)
            .iter()
            .filter(|record| record[0] == role)
            .copied()
            .collect()
    }

    fn finish(&mut self, work: Owner) {
        if self.part().owed.iter().any(|owed| owed.contains(&work)) {
            let key = self.message_key(self.me, DONE);
            self.note(key, [Space::token(work)]);
        }
    }

    fn on_commit(&mut self, body: usize) {
        let owner = Owner::Transaction(self.handler().bodies[body].id);
        self.finish(owner);
        let signature = self.signature();
        for [_, _, earlier, clock] in
            self.notes(self.me, INHERITED).into_iter().filter(|note| note[1].index() == body)
        {
            if self.writes_differ(earlier, signature) {
                self.violate(Breach::ResumedDifferently, owner, Some(clock));
            }
        }
        self.remember(self.me, [COMMITTED, Value::number(body), signature, self.clock()]);
    }

    fn on_rejection(&mut self, index: usize, violates: bool) {
        let body = &self.handler().bodies[index];
        self.finish(Owner::Transaction(body.id));
        let Some([_, _, _, clock]) =
            self.notes(self.me, INHERITED).into_iter().find(|note| note[1].index() == index)
        else {
            return;
        };
        self.remember(self.me, [REJECTED, Value::number(index), Value::NONE, clock]);
        if violates {
            self.violate(Breach::ResumedAndRefused, Owner::Transaction(body.id), Some(clock));
        }
    }

    /// Flags work that the attempt's commits of this role owe, unless another attempt can still do it.
    fn check_owed_work(&mut self, attempt: usize, role: Value) {
        let job = *self.world.job_of(attempt);
        let at_message = |other: usize| {
            let theirs = self.world.job_of(other);
            other != attempt
                && self.world.attempts[other].is_running()
                && (theirs.handler, theirs.message) == (job.handler, job.message)
        };
        if (0..self.world.attempts.len()).any(at_message) {
            return;
        }
        let key = self.message_key(attempt, DONE);
        let done = self.recall::<1>(key);
        for [_, body, _, clock] in self.notes(attempt, role) {
            let mut owed = self.slice.parts[job.handler()].owed[body.index()].iter();
            if let Some(&work) = owed.find(|&&work| !done.contains(&[Space::token(work)])) {
                let culprit = Owner::Transaction(self.handler_of(attempt).bodies[body.index()].id);
                return self.violate(Breach::WorkUndone(work), culprit, Some(clock));
            }
        }
    }

    fn on_interruption(&mut self, attempt: usize, how: Ending, guaranteed: Option<bool>) {
        let handler = self.handler_of(attempt);
        if matches!(handler.code[self.world.attempts[attempt].pc()].op, Op::Complete) {
            return;
        }
        self.situation();
        let key = self.message_key(attempt, INTERRUPTED);
        for [_, body, signature, clock] in self.notes(attempt, COMMITTED) {
            self.note(key, [body, signature, clock]);
        }
        let culprit = Owner::Input(handler.input);
        match guaranteed {
            Some(_) if how == Ending::Abandoned && !handler.can_finish() => {
                self.violate(Breach::AlwaysAbandons, culprit, None)
            }
            Some(true) if self.nothing_redrives(attempt) => self.violate(Breach::NotRedriven, culprit, None),
            None if self.code.delivery(handler) == Some(Delivery::AtMostOnce) => {
                self.rely(self.code.repeat_ground(self.world.job_of(attempt)));
                self.check_owed_work(attempt, COMMITTED);
            }
            _ => {}
        }
    }

    /// Follows callers that never retry, up to one that is not re-driven itself.
    fn nothing_redrives(&mut self, mut attempt: usize) -> bool {
        let mut doubts = Vec::new();
        loop {
            let job = *self.world.job_of(attempt);
            match self.code.repeat(&job) {
                _ if job.flags.has(Flags::ORPHAN) => return false,
                Allowed::Yes(ground) if ground.kind == PremiseKind::Caller => doubts.push(ground),
                Allowed::Yes(_) => return false,
                Allowed::If(ground) => doubts.push(ground),
                Allowed::No => self.rely(self.code.repeat_ground(&job)),
            }
            match job.caller.get() {
                Some(caller) => attempt = caller,
                None => break,
            }
        }
        doubts.iter().all(|&doubt| self.may_assume(doubt))
            && doubts.iter().all(|&doubt| self.assume(doubt).is_ok())
    }
}
