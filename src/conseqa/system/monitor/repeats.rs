//! Two attempts of one class: idempotency, split outcomes and result replay.

use crate::conseqa::model::{EffectId, EffectKind, ExternalIdempotency};
use crate::conseqa::system::code::ir::{Op, Pc};
use crate::conseqa::system::event::{Breach, Event};
use crate::conseqa::system::goal::Goal;
use crate::conseqa::system::ground::{Ground, Owner};
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::Space;
use crate::finding::trace::PremiseKind;

/// What makes the same work by two attempts a violation.
#[derive(Clone, Copy)]
enum Harm {
    Always(Ground),
    IfUnspecified(Ground),
    OtherKey(Ground),
    OtherWrites,
    /// The ground is there for a message without an identity, whose plain repeat may be a second message.
    OtherPayload(Option<Ground>),
}

impl Stepper<'_> {
    pub(super) fn watch_repeats(&mut self, event: Event, subject: bool) {
        let counts_work = matches!(self.slice.goal, Goal::Idempotency(..));
        let (pc, owner, doubled) = match event {
            Event::Started { .. } if subject => return self.join_class(counts_work),
            Event::Decided { pc, arm: 0 } if !counts_work => return self.count_success(pc),
            Event::Committed { body, changes } => {
                let body = &self.handler().bodies[body];
                if changes.is_none() && body.sends().next().is_none() {
                    return;
                }
                let signature = Some(self.signature()).filter(|signature| !signature.is_none());
                (
                    body.commit,
                    Owner::Transaction(body.id),
                    signature.map(|signature| (Harm::OtherWrites, signature)),
                )
            }
            Event::Sent { pc, effect, payload } => {
                let port = self.code.wiring.target(effect).map(|port| &self.code.wiring.ports[port]);
                let unidentified =
                    port.filter(|port| port.identity.is_none() && matches!(port.endpoint, Owner::Channel(_)));
                (
                    pc,
                    Owner::Effect(effect),
                    Some((Harm::OtherPayload(unidentified.map(|port| port.identity_ground)), payload)),
                )
            }
            Event::Called { pc, effect, key, .. } if !self.code.changes_nothing(effect) => {
                (pc, Owner::Effect(effect), Some(self.harm_of(effect, key)))
            }
            _ => return,
        };
        if !self.part().watched[pc] {
            return;
        }
        if let Some((harm, work)) = doubled.filter(|_| counts_work) {
            self.compare_work(pc, owner, harm, work);
        }
        if self.handler().work_at(pc) == Some(owner) {
            self.count_arms(owner);
        }
    }

    fn harm_of(&self, effect: EffectId, key: Value) -> (Harm, Value) {
        let EffectKind::External(external) = &self.code.model[effect].kind else {
            unreachable!("it was called")
        };
        let ground = |origin| Ground::new(PremiseKind::ExternalIdempotency, Owner::Effect(effect), origin);
        match external.idempotency.value {
            ExternalIdempotency::IdenticalPerIdentity => {
                (Harm::OtherKey(ground(external.identity.origin)), key)
            }
            ExternalIdempotency::Unspecified => {
                (Harm::IfUnspecified(ground(external.idempotency.origin)), Value::NONE)
            }
            _ => (Harm::Always(ground(external.idempotency.origin)), Value::NONE),
        }
    }

    /// Numbers the attempt within its class, and makes it the root of a lineage.
    fn join_class(&mut self, by_key: bool) {
        let job = self.world.jobs[self.my_job()];
        let class = if by_key {
            self.class_of(self.my_job())
        } else {
            self.terms.append(job.message, &[Value::number(job.handler())])
        };
        let counter = self.watch_key(class, &[Value::NONE]);
        let number = Value::number(self.world.get(Space::WATCH, counter).index() + 1);
        self.world.set(Space::WATCH, counter, number);
        if number.index() > 1 {
            self.situation();
        }
        let lineage = self.world.attempts[self.me].lineage;
        self.world.attempts[self.me].lineage = self.terms.append(lineage, &[class, number, Value::NONE]);
    }

    fn site(&self, pc: Pc) -> Value {
        Value::number(self.handler().code[pc].step.index())
    }

    fn compare_work(&mut self, pc: Pc, owner: Owner, harm: Harm, work: Value) {
        for &[class, attempt, chain] in self.terms.records(self.world.attempts[self.me].lineage) {
            let key = self.watch_key(class, &[chain, self.site(pc), Space::token(owner)]);
            for &[_, earlier, clock] in self.recall::<3>(key).iter().filter(|record| record[0] != attempt) {
                if let Some(breach) = self.judge(harm, earlier, work) {
                    return self.violate(breach, owner, Some(clock));
                }
            }
            self.note(key, [attempt, work, self.clock()]);
        }
    }

    fn judge(&mut self, harm: Harm, earlier: Value, work: Value) -> Option<Breach> {
        match harm {
            Harm::Always(ground) => {
                self.rely(ground);
                Some(Breach::AppliedTwice)
            }
            Harm::IfUnspecified(ground) => self.assume(ground).ok().map(|()| Breach::AppliedTwice),
            Harm::OtherKey(ground) if earlier != work => {
                self.rely(ground);
                Some(Breach::TwoKeys)
            }
            Harm::OtherWrites if self.writes_differ(earlier, work) => Some(Breach::DifferentWrites),
            Harm::OtherPayload(_) if earlier != work => Some(Breach::DifferentMessages),
            Harm::OtherPayload(Some(ground)) => self.assume(ground).ok().map(|()| Breach::RepeatedMessage),
            _ => None,
        }
    }

    fn count_arms(&mut self, work: Owner) {
        for &[decision, arm] in self.terms.records(self.world.attempts[self.me].arms) {
            for contest in self.part().contests.iter().filter(|contest| contest.decision == decision.index())
            {
                let rivals = contest
                    .rivals
                    .iter()
                    .filter(|&&(mine, other)| mine == arm.index() && !contest.work[other].contains(&work));
                rivals.for_each(|&rival| self.work_in_arm(contest.decision, rival, work));
            }
        }
    }

    /// For a split outcome, the effect that returned `ok` is itself work of the `ok` arm.
    fn count_success(&mut self, decision: Pc) {
        let Op::Match { effect, .. } = self.handler().code[decision].op else { return };
        let contests = self.part().contests.iter().filter(|contest| contest.decision == decision);
        for &rival in contests.flat_map(|contest| &contest.rivals) {
            if rival.0 == 0 && !self.code.changes_nothing(effect) {
                self.work_in_arm(decision, rival, Owner::Effect(effect));
            }
        }
    }

    fn work_in_arm(&mut self, decision: Pc, (mine, other): (usize, usize), work: Owner) {
        let (mine, other) = (Value::number(mine), Value::number(other));
        for &[class, attempt, chain] in self.terms.records(self.world.attempts[self.me].lineage) {
            let key = self.watch_key(class, &[chain, self.site(decision), Value::TRUE]);
            let mut records = self.recall::<4>(key).iter();
            if let Some(record) = records.find(|record| record[0] != attempt && record[1..3] == [other, mine])
            {
                let culprit = match self.handler().code[decision].op {
                    Op::Match { effect, .. } => Owner::Effect(effect),
                    _ => work,
                };
                return self.violate(Breach::RivalArms, culprit, Some(record[3]));
            }
            self.note(key, [attempt, mine, other, self.clock()]);
        }
    }

    pub(super) fn watch_results(&mut self, event: Event) {
        let Event::Returned { variant, payload } = event else { return };
        let class = self.class_of(self.my_job());
        let key = self.watch_key(class, &[Value::NONE]);
        let request = self.code.model[self.handler().input].request();
        let exempt = request.is_some_and(|request| request.result.is_retryable(variant));
        let result = if exempt { [Value::NONE; 2] } else { [Value::number(variant), payload] };
        for record in self.recall::<3>(key) {
            self.situation();
            if !exempt && !record[0].is_none() && record[..2] != result {
                return self.violate(Breach::DifferentResults, self.my_operation(), Some(record[2]));
            }
        }
        self.note(key, [result[0], result[1], self.clock()]);
    }
}
