//! Deliveries, their order, and what lets an attempt start.

use super::{Coverage, Obstacle, Step, Stepper, blocked};
use crate::conseqa::model::{Delivery, EffectId, EffectKind, Generation, Retry};
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Allowed, Gate, Handler};
use crate::conseqa::system::code::wiring::PortId;
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::{Attempt, Flags, Job, World};
use crate::finding::trace::{Cause, PremiseKind, StepKind};

impl Code<'_> {
    /// Before dsl 4, a message is not delivered again while an attempt at it runs.
    pub fn redelivers_one_at_a_time(&self, handler: &Handler) -> bool {
        self.model.generation < Generation::Dsl(4) && self.delivery(handler).is_some()
    }

    /// Whether a job can have another attempt.
    pub fn repeat(&self, job: &Job) -> Allowed {
        match self.declared_repeat(job) {
            (fact, Some(true)) => Allowed::Yes(fact),
            (_, Some(false)) => Allowed::No,
            (fact, None) => Allowed::If(fact),
        }
    }

    pub fn repeat_fact(&self, job: &Job) -> FactRef {
        self.declared_repeat(job).0
    }

    fn declared_repeat(&self, job: &Job) -> (FactRef, Option<bool>) {
        let id = self.handlers[job.handler()].input;
        let input = &self.model[id];
        if let Some(message) = input.message() {
            let delivery = message.delivery;
            let declared =
                (delivery.value != Delivery::Unspecified).then_some(delivery.value == Delivery::AtLeastOnce);
            return (FactRef::new(PremiseKind::Delivery, Owner::Input(id), delivery.origin), declared);
        }
        let Some(effect) = job.effect.get().map(|index| EffectId(index as u32)) else {
            return (FactRef::new(PremiseKind::Caller, Owner::Input(id), input.origin), Some(true));
        };
        let EffectKind::Request { retry, .. } = self.model[effect].kind else {
            unreachable!("a request sent it")
        };
        let declared = (retry.value != Retry::Unspecified).then_some(retry.value == Retry::MayRepeat);
        (FactRef::new(PremiseKind::Retry, Owner::Effect(effect), retry.origin), declared)
    }
}

impl Stepper<'_> {
    pub fn may_repeat(&self, job: &Job) -> bool {
        match self.code.repeat(job) {
            Allowed::No => false,
            Allowed::Yes(_) => true,
            Allowed::If(fact) => !job.is_given_up() && self.slice.assumptions.allow(fact),
        }
    }

    pub fn may_start_for_free(&self, job: &Job) -> bool {
        !job.flags.has(Flags::STARTED) || job.credits > 0 && self.may_repeat(job)
    }

    pub fn may_start(&self, world: &World, job: &Job) -> bool {
        self.may_start_for_free(job)
            || world.budget.duplicates > 0
                && self.slice.takes_faults(job.handler())
                && !job.flags.has(Flags::RETIRED)
                && self.may_repeat(job)
    }

    /// Finishes a state: drops the jobs that are over, and whatever is gone.
    pub fn tidy(&mut self) {
        // A replay keeps them, to say why they cannot start.
        for at in 0..if self.world.clock == 0 { self.world.jobs.len() } else { 0 } {
            let job = &self.world.jobs[at];
            let in_use = self
                .world
                .attempts
                .iter()
                .any(|attempt| attempt.job() == at && !attempt.flags.has(Flags::GONE));
            if in_use || job.flags.has(Flags::GONE) || self.may_start(&self.world, job) {
                continue;
            }
            let awaited =
                || matches!(self.code.repeat(job), Allowed::Yes(_)) || self.slice.touches.deliveries;
            if job.queue.is_none() || !awaited() {
                self.drop_job(at);
            }
        }
        self.clear_dead_flags();
        self.world.compact();
    }

    fn drop_job(&mut self, job: usize) {
        self.leave_queue(job);
        self.world.jobs[job].flags.set(Flags::GONE, true);
    }

    fn in_one_queue(&self, a: &Job, b: &Job) -> bool {
        let input = |job: &Job| self.code.handlers[job.handler()].input;
        !a.queue.is_none() && a.queue == b.queue && input(a) == input(b)
    }

    pub(super) fn leave_queue(&mut self, job: usize) {
        let leaving = self.world.jobs[job];
        if leaving.queue.is_none() {
            return;
        }
        for at in 0..self.world.jobs.len() {
            if self.in_one_queue(&leaving, &self.world.jobs[at]) && self.world.jobs[at].place > leaving.place
            {
                self.world.jobs[at].place -= 1;
            }
        }
        (self.world.jobs[job].queue, self.world.jobs[job].place) = (Value::NONE, 0);
    }

    /// A second, different payload under one identity is never admitted.
    pub(super) fn admit(&mut self, id: PortId, payload: Value) -> Step<bool> {
        let port = &self.code.wiring.ports[id];
        let Some(identity) = port.identity.as_ref().filter(|_| self.slice.guards_identity(id)) else {
            return Ok(true);
        };
        let fields = self.terms.parts(payload);
        let key = self.terms.tuple(&identity.iter().map(|&slot| fields[slot]).collect::<Row>());
        let message = self.terms.tuple(&[Value::number(id), payload]);
        let known = self.world.get(Space::identities(port.endpoint), key);
        if known.is_none() {
            self.world.set(Space::identities(port.endpoint), key, message);
        }
        // A stimulus takes its identity when it is made up, but is the first payload only once it is sent.
        let holder = self.terms.parts(known);
        let holds =
            |job: &Job| holder == [Value::number(self.code.wiring.port_of[job.handler()]), job.payload];
        if known != message && self.world.jobs.iter().any(|job| job.flags.has(Flags::UNSENT) && holds(job)) {
            return blocked(Obstacle::Identity(port.endpoint));
        }
        Ok(known.is_none() || known == message)
    }

    /// Equal for the jobs of one logical message or request. A stimulus's `place` is its ordinal.
    fn name_message(&mut self, job: &Job) -> Value {
        if !self.slice.parts[job.handler()].named {
            return Value::NONE;
        }
        let port = self.code.wiring.port_of[job.handler()];
        let mut name = match &self.code.handlers[job.handler()].identity {
            Some(identity) => self.project(job.payload, identity),
            None if job.flags.has(Flags::STIMULUS) => {
                Row::from_slice(&[Value::number(job.place as usize), Value::NONE])
            }
            None => Row::from_slice(&[job.payload, Value::number(port)]),
        };
        name.push(Space::token(self.code.wiring.ports[port].endpoint));
        self.terms.tuple(&name)
    }

    /// Gives each consumer in the slice a job like `template`.
    pub(super) fn deliver(&mut self, port: PortId, template: Job) -> Step {
        for id in self.slice.consumers(port) {
            let handler = &self.code.handlers[id];
            let mut job = Job { handler: id as u32, ..template };
            (job.message, job.place) = (self.name_message(&job), 0);
            // The start of the first copy drops those that are waiting, so the order of the two is no matter.
            let delivered =
                audit::unrecorded(|| self.world.get(Space::delivered(handler.input), job.message));
            if !delivered.is_none() && self.second_copy(&job).is_none() {
                continue;
            }
            if let Some(queue) = &handler.queue {
                let mut key = self.project(job.payload, &queue.key);
                key.push(Value::TRUE);
                job.queue = self.terms.tuple(&key);
                audit::touch(Space::queue_tail(handler.input), job.queue, Mode::Write);
                job.place =
                    self.world.jobs.iter().filter(|other| self.in_one_queue(&job, other)).count() as u32;
            }
            job.uid = self.fresh_uid();
            self.world.jobs.push(job);
            self.emit(Event::Delivered { job: self.world.jobs.len() - 1 })?;
        }
        Ok(())
    }

    /// The assumption under which a message that has had an attempt gets one for another publication.
    fn second_copy(&mut self, job: &Job) -> Option<FactRef> {
        let port = &self.code.wiring.ports[self.code.wiring.port_of[job.handler()]];
        let redelivery = if let Allowed::If(fact) = self.code.repeat(job) { Some(fact) } else { None };
        let two_messages = port.identity.is_none().then_some(port.identity_fact);
        redelivery.into_iter().chain(two_messages).find(|&fact| self.may_assume(fact))
    }

    pub(super) fn start(&mut self, at: usize) -> Step {
        let job = self.world.jobs[at];
        let handler = &self.code.handlers[job.handler()];
        if job.flags.has(Flags::UNSENT) {
            if self.world.jobs.iter().any(|other| self.is_sent_before(other, &job)) {
                return blocked(Obstacle::Order(Owner::Input(handler.input)));
            }
            let mut sent = job;
            sent.flags.set(Flags::UNSENT, false);
            if self.code.delivery(handler).is_some() {
                let port = self.code.wiring.port_of[job.handler()];
                self.taking(StepKind::Publish);
                self.world.jobs[at].flags.set(Flags::GONE, true);
                self.emit(Event::Published { port, payload: job.payload })?;
                return self.deliver(port, sent);
            }
            self.world.jobs[at] = Job { message: self.name_message(&job), place: 0, ..sent };
        }
        self.taking(StepKind::Start);
        let cause = if job.flags.has(Flags::STARTED) { self.start_again(at)? } else { self.start_first(at)? };
        self.take_turn(at)?;
        self.slice.gates(job.handler()).try_for_each(|gate| self.pass_gate(&job, gate))?;
        let mut attempt =
            Attempt { job: at as u32, lineage: job.lineage, uid: self.fresh_uid(), ..Attempt::default() };
        attempt.flags.set(Flags::FRESH, self.marks_fresh(job.handler()));
        self.world.attempts.push(attempt);
        self.act_as(self.world.attempts.len() - 1);
        // Elsewhere a crash before any step only starts the same attempt again.
        if self.slice.counts_empty_attempts(job.handler())
            || !matches!(self.code.repeat(&job), Allowed::Yes(_))
        {
            self.leave_trace(self.me);
        }
        self.emit(Event::Started { cause })?;
        self.go_to(0)
    }

    fn start_first(&mut self, at: usize) -> Step<Cause> {
        self.world.jobs[at].flags.set(Flags::STARTED, true);
        let job = self.world.jobs[at];
        let handler = &self.code.handlers[job.handler()];
        if self.code.delivery(handler).is_none_or(|delivery| delivery == Delivery::AtLeastOnce) {
            return Ok(Cause::First);
        }
        let delivered = Space::delivered(handler.input);
        let copy = self.second_copy(&job);
        match (self.world.get(delivered, job.message).is_none(), copy) {
            (true, _) => self.world.set(delivered, job.message, Value::TRUE),
            (false, Some(fact)) => self.assume(fact)?,
            (false, None) => return blocked(Obstacle::NoRepeat(Owner::Input(handler.input))),
        }
        for other in (0..self.world.jobs.len()).filter(|_| copy.is_none()) {
            let twin = self.world.jobs[other];
            if twin.handler == job.handler && twin.message == job.message && !twin.flags.has(Flags::STARTED) {
                // The copy takes no turn of its own, so the message keeps the place of the one that starts.
                if self.in_one_queue(&twin, &job) && twin.place < self.world.jobs[at].place {
                    self.pass(other)?;
                }
                self.drop_job(other);
            }
        }
        Ok(Cause::First)
    }

    fn start_again(&mut self, at: usize) -> Step<Cause> {
        let job = self.world.jobs[at];
        let handler = &self.code.handlers[job.handler()];
        match self.code.repeat(&job) {
            Allowed::Yes(fact) => self.rely(fact),
            Allowed::If(fact) if !job.is_given_up() => self.assume(fact)?,
            _ => return blocked(Obstacle::NoRepeat(Owner::Input(handler.input))),
        }
        if self.code.redelivers_one_at_a_time(handler)
            && self.world.running(at).any(|other| !other.flags.has(Flags::STALE))
        {
            return blocked(Obstacle::Concurrency(Owner::Input(handler.input)));
        }
        if job.credits == 0 {
            return self.spend_duplicate().map(|()| Cause::Duplicate);
        }
        self.world.jobs[at].credits -= 1;
        self.world.jobs[at].flags.set(Flags::HANDED_OVER, false);
        Ok(if job.flags.has(Flags::HANDED_OVER) { Cause::Takeover } else { Cause::Redrive })
    }

    /// A message starts after those before it in its queue, and not while one of them awaits redelivery.
    fn take_turn(&mut self, at: usize) -> Step {
        let job = self.world.jobs[at];
        let handler = &self.code.handlers[job.handler()];
        let Some(queue) = handler.queue.as_ref().filter(|_| !job.queue.is_none()) else { return Ok(()) };
        audit::touch(Space::queue_head(handler.input), job.queue, Mode::Write);
        let ahead = |me: &Self, other: usize| {
            me.in_one_queue(&job, &me.world.jobs[other])
                && me.world.jobs[other].place < me.world.jobs[at].place
        };
        let repeat = self.code.repeat(&job);
        let waits_for = |other: usize| match repeat {
            Allowed::Yes(_) => self.world.running(other).all(|attempt| attempt.flags.has(Flags::STALE)),
            _ => !self.world.jobs[other].flags.has(Flags::STARTED),
        };
        let overtakes = (0..self.world.jobs.len()).any(|other| ahead(self, other) && waits_for(other));
        if !queue.unspecified.is_empty() && overtakes {
            return queue.unspecified.iter().try_for_each(|&fact| self.assume(fact));
        }
        if let Allowed::Yes(_) = repeat {
            return if overtakes { blocked(Obstacle::Order(Owner::Input(handler.input))) } else { Ok(()) };
        }
        while let Some(other) = (0..self.world.jobs.len()).find(|&other| ahead(self, other)) {
            self.pass(other)?;
        }
        Ok(())
    }

    /// Where delivery is not at least once, a message that a later one has passed is lost.
    fn pass(&mut self, at: usize) -> Step {
        let job = self.world.jobs[at];
        if !job.flags.has(Flags::STARTED) {
            if let Allowed::If(fact) = self.code.repeat(&job) {
                self.assume(fact)?;
            }
            self.world.jobs[at].flags.set(Flags::GONE, true);
        }
        self.leave_queue(at);
        self.world.jobs[at].flags.set(Flags::LOST, true);
        self.emit(Event::Lost { job: at })
    }

    fn pass_gate(&mut self, job: &Job, gate: &Gate) -> Step {
        let key = self.project(job.payload, &gate.key);
        if cfg!(test) {
            audit::touch(Space::gate(gate.owner, gate.part), self.terms.tuple(&key), Mode::Write);
        }
        let mut inside = 0;
        for at in 0..self.world.attempts.len() {
            let attempt = self.world.attempts[at];
            if attempt.is_running() && !(gate.member && attempt.flags.has(Flags::STALE)) {
                let other = self.world.jobs[attempt.job()];
                let mut gates = self.code.handlers[other.handler()].gates.iter();
                let same = gates.find(|same| (same.owner, same.part) == (gate.owner, gate.part));
                inside += u64::from(same.is_some_and(|same| self.project(other.payload, &same.key) == key));
            }
        }
        match &gate.unspecified[..] {
            _ if inside < gate.limit => Ok(()),
            [] => blocked(Obstacle::Concurrency(gate.owner)),
            unspecified => unspecified.iter().try_for_each(|&fact| self.assume(fact)),
        }
    }

    /// The route of what is sent from a site on a cycle; `None` where the cycle is cut.
    pub(super) fn extend_route(&mut self, site: Value) -> Option<Value> {
        let route = self.world.job_of(self.me).route;
        if self.terms.parts(route).iter().filter(|&&passed| passed == site).count() >= 2 {
            self.coverage.add(Coverage::CYCLE_CUT);
            return None;
        }
        Some(self.terms.append(route, &[site]))
    }
}
