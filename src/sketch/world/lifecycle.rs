//! How work is queued, and what becomes of it when an attempt ends, crashes or is duplicated.

use std::sync::Arc;

use super::actor::{Actor, Phase, Standing, Work};
use super::decide::Question;
use super::report::{Fate, Happening, Mark};
use super::step::{Answer, Stepped, Stepper};
use crate::sketch::compile::order_by;
use crate::sketch::python::{self, Class, Exception, Retry, Role};
use crate::sketch::value::Value;

impl Stepper<'_, '_> {
    pub(super) fn send(&mut self, sender: &Actor, work: Work, wait: i64) -> Stepped {
        self.report.tell(|| Happening::Sent { work: work.clone(), wait });
        self.spawn(self.in_line(sender, work, wait.max(0))).map(drop)
    }

    pub(super) fn enqueue_start(
        &mut self,
        scenario: &Actor,
        work: Work,
        mut after: Vec<u32>,
    ) -> Stepped<Value> {
        if self.sketch.function(work.function).role == Role::Timer
            && !self.world.records.timers.contains(&work)
        {
            Arc::make_mut(&mut self.world.records).timers.push(work.clone());
        }
        after.sort_unstable();
        after.dedup();
        let number = self.world.actors.len() as u32;
        let phase = Phase::Queued { after, due: 0 };
        self.spawn(Actor { phase, start: Some(number), ..self.in_line(scenario, work, 0) })?;
        Ok(Value::Start(number))
    }

    fn in_line(&self, sender: &Actor, work: Work, due: i64) -> Actor {
        let ahead = order_by(self.sketch.function(work.function)).map(|_| {
            let all = self.world.actors().map(|(_, other)| &**other).chain([sender]);
            all.filter(|other| self.shares_line(other, &work)).count() as u32
        });
        Actor { ahead, ..Actor::queued(work, Standing::Original, due) }
    }

    fn shares_line(&self, other: &Actor, work: &Work) -> bool {
        other.ahead.is_some()
            && other.work.function == work.function
            && order_by(self.sketch.function(work.function))
                .is_some_and(|key| python::equal(&other.work.arguments[key], &work.arguments[key]))
    }

    pub(super) fn duplicate(&mut self, actor: &Actor) -> Stepped {
        let copy = Actor { start: actor.start, ..Actor::queued(actor.work.clone(), Standing::Duplicate, 0) };
        self.spawn(copy).map(drop)
    }

    pub(super) fn end(&mut self, actor: &mut Actor, result: Answer) -> Stepped {
        let work = actor.top().work.clone();
        self.report.ended.push(work.function);
        match &result {
            Ok(result) => self.record_call(work, result)?,
            Err(Exception { is_deliberate: false, class, .. }) if *class != Class::Timeout => {
                self.report.marks.push(Mark::Error { handler: work.function, class: *class });
            }
            Err(_) => {}
        }
        if let Phase::Running(attempts) = &mut actor.phase
            && attempts.len() > 1
        {
            attempts.pop();
            self.report.tell(|| Happening::Ended { result: result.clone(), fate: Fate::Answered });
            return self.answer(actor, result);
        }
        let fate = match &result {
            Ok(_) => {
                self.release_followers(actor);
                Fate::Settled
            }
            Err(exception) => self.fate_after_exception(actor, exception.class),
        };
        self.report.tell(|| Happening::Ended { result, fate });
        self.meet(actor, fate)
    }

    pub(super) fn crash(&mut self, actor: &mut Actor, depth: usize) -> Stepped {
        let Phase::Running(attempts) = &mut actor.phase else { unreachable!("only an attempt crashes") };
        let callees = attempts.split_off(depth + 1);
        let orphan = callees.first().map(|callee| callee.work.clone()).map(|work| Actor {
            phase: Phase::Running(callees),
            has_failed_harmlessly: actor.has_failed_harmlessly,
            ..Actor::queued(work, Standing::Orphan, 0)
        });
        let orphan = orphan.map(|orphan| self.spawn(orphan)).transpose()?;
        self.drop_transaction(actor);
        let fate = if depth > 0 { Fate::Answered } else { self.fate_after_crash(actor) };
        self.report.tell(|| Happening::Crashed { orphan, fate });
        match &mut actor.phase {
            Phase::Running(attempts) if depth > 0 => {
                attempts.pop();
                self.raise_timeout(actor)
            }
            _ => self.meet(actor, fate),
        }
    }

    fn fate_after_crash(&mut self, actor: &Actor) -> Fate {
        match self.sketch.function(actor.work.function).role {
            _ if actor.standing != Standing::Original => Fate::Settled,
            Role::Request { retry, .. } => self.ask_client(retry, 0),
            Role::Job { at_most_once: true, .. } => Fate::Lost,
            Role::Job { .. } => Fate::Retried { by_choice: false, backoff: 0 },
            _ => Fate::Settled,
        }
    }

    fn fate_after_exception(&mut self, actor: &mut Actor, class: Class) -> Fate {
        actor.failures += 1;
        match self.sketch.function(actor.work.function).role {
            _ if actor.standing != Standing::Original => Fate::Settled,
            Role::Request { retry, attempts, backoff } if actor.failures < attempts => {
                self.ask_client(retry, backoff)
            }
            Role::Request { retry: Retry::Maybe | Retry::Always, .. } => {
                Fate::OutOfAttempts { dead_letter: None }
            }
            Role::Job { attempts, backoff, .. } if actor.failures < attempts => {
                Fate::Retried { by_choice: false, backoff }
            }
            Role::Job { dead_letter, .. } => {
                if dead_letter.is_none() {
                    self.report.marks.push(Mark::GaveUp { job: actor.work.function, class });
                }
                Fate::OutOfAttempts { dead_letter }
            }
            _ => Fate::Settled,
        }
    }

    fn ask_client(&mut self, retry: Retry, backoff: i64) -> Fate {
        match retry {
            Retry::Never => Fate::Settled,
            Retry::Maybe if self.decider.pick(Question::Retry) == 1 => Fate::ClientGivesUp,
            Retry::Maybe | Retry::Always => Fate::Retried { by_choice: retry == Retry::Maybe, backoff },
        }
    }

    fn meet(&mut self, actor: &mut Actor, fate: Fate) -> Stepped {
        if let Fate::Retried { backoff, .. } = fate {
            actor.phase = Phase::Queued { after: Vec::new(), due: backoff };
            actor.is_retry = true;
            return Ok(());
        }
        if actor.ahead.take().is_some() {
            self.change_others(
                |stepper, other| stepper.shares_line(other, &actor.work),
                |other| {
                    other.ahead = other.ahead.map(|ahead| ahead.saturating_sub(1));
                },
            );
        }
        (actor.phase, actor.failures, actor.has_failed_harmlessly, actor.is_retry) =
            (Phase::Over, 0, false, false);
        match fate {
            Fate::OutOfAttempts { dead_letter: Some(function) } => {
                self.send(actor, Work { function, arguments: actor.work.arguments.clone() }, 0)
            }
            _ => Ok(()),
        }
    }

    fn release_followers(&mut self, actor: &Actor) {
        let Some(start) = actor.start else { return };
        self.change_others(
            |_, other| matches!(&other.phase, Phase::Queued { after, .. } if after.contains(&start)),
            |other| {
                if let Phase::Queued { after, .. } = &mut other.phase {
                    after.retain(|&earlier| earlier != start);
                }
            },
        );
    }

    fn change_others(&mut self, applies: impl Fn(&Self, &Actor) -> bool, change: impl Fn(&mut Actor)) {
        for slot in 0..self.world.actors.len() {
            if self.world.actor(slot).is_some_and(|other| applies(self, other)) {
                self.world.actors[slot].iter_mut().for_each(|other| change(Arc::make_mut(other)));
            }
        }
    }
}
