//! Publications, requests and external calls, run at once or launched.

use smallvec::SmallVec;

use super::{Obstacle, Step, Stepper, blocked};
use crate::conseqa::model::{Disposition, EffectId, EffectKind, External, ResultReplay, ResultType};
use crate::conseqa::system::code::ir::{Call, Handle, Pc, Prepare, Register};
use crate::conseqa::system::code::wiring::{Converted, Route};
use crate::conseqa::system::event::Event;
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::record::Ancestor;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::value::{Kind, Row, Value};
use crate::conseqa::system::world::{Attempt, Flags, Job, Link};
use crate::finding::trace::{PremiseKind, StepKind};

/// One application of an external effect.
struct Application<'a> {
    effect: EffectId,
    external: &'a External,
    result: &'a ResultType,
    /// Its identity or else its arguments, then whether the entry counts calls or holds a result.
    key: Row,
}

impl Stepper<'_> {
    pub(super) fn execute(&mut self, prepare: Option<&Prepare>, call: &Call) -> Step {
        prepare.into_iter().try_for_each(|prepare| self.prepare(prepare))?;
        self.perform_call(call, Some(self.me))
    }

    pub(super) fn launch(&mut self, prepare: Option<&Prepare>, call: &Call) -> Step {
        self.taking(StepKind::Launch);
        prepare.into_iter().try_for_each(|prepare| self.prepare(prepare))?;
        let me = self.world.attempts[self.me];
        let (owner, uid) = (Link::to(self.me), self.fresh_uid());
        self.world.attempts.push(Attempt { flags: Flags::TASK, owner, uid, memo: Value::NONE, ..me });
        self.emit(Event::Launched { effect: call.effect })
    }

    pub(super) fn run_task(&mut self, call: &Call) -> Step {
        self.perform_call(call, self.world.attempts[self.me].owner.get())?;
        self.world.attempts[self.me].flags.set(Flags::GONE, true);
        Ok(())
    }

    fn perform_call(&mut self, call: &Call, owner: Option<usize>) -> Step {
        self.taking(StepKind::Effect);
        let pc = self.world.attempts[self.me].pc();
        let (result, visible) = match &self.code.model[call.effect].kind {
            EffectKind::External(external) => (Some(self.call_external(pc, call, external)?), call.bound),
            kind => {
                let delivered = self.send(pc, call, owner)?;
                (matches!(kind, EffectKind::Message { .. }).then_some(Value::TRUE), delivered)
            }
        };
        if let Some(owner) = owner {
            call.result
                .into_iter()
                .zip(result)
                .for_each(|(register, result)| self.store(owner, register, result));
            if visible || self.part().watched[pc] {
                self.leave_trace(owner);
            }
        }
        Ok(())
    }

    /// Publishes a message or sends a request, and says whether the slice has anyone to take it.
    pub(super) fn send(&mut self, pc: Pc, call: &Call, caller: Option<usize>) -> Step<bool> {
        let route = self.code.wiring.routes[call.effect.index()].as_ref().expect("it is not external");
        let sent = self.register(self.me, call.register);
        self.emit(Event::Sent { pc, effect: call.effect, payload: sent })?;
        if self.world.violated || self.slice.consumers(route.port).next().is_none() {
            return Ok(false);
        }
        let site = Value::number(self.handler().code[pc].step.index() << 24 ^ call.effect.index());
        let mut job = Job { payload: self.convert(route, sent), ..Job::default() };
        if call.cyclic {
            let Some(route) = self.extend_route(site) else { return Ok(false) };
            job.route = route;
        }
        if !self.admit(route.port, job.payload)? {
            return Ok(false);
        }
        if self.part().followed[pc] {
            let lineage = self.terms.records::<Ancestor>(self.world.attempts[self.me].lineage);
            let pass = |&old: &Ancestor| Ancestor { chain: self.terms.append(old.chain, &[site]), ..old };
            let passed: SmallVec<[Ancestor; 4]> = lineage.iter().map(pass).collect();
            job.lineage = self.terms.list(&passed);
        }
        if let (EffectKind::Request { .. }, Some(register)) =
            (&self.code.model[call.effect].kind, call.result)
        {
            job.effect = Link::to(call.effect.index());
            job.reply_register = register as u32;
            job.caller = caller.map_or(Link::NONE, Link::to);
        }
        self.deliver(route.port, job).map(|()| true)
    }

    fn convert(&mut self, route: &Route, sent: Value) -> Value {
        let Some(conversion) = &route.conversion else { return sent };
        let fields = self.terms.parts(sent);
        let field = |source: &Converted| match *source {
            Converted::Slot(slot) => fields[slot],
            Converted::Opaque(head) => self.opaque(Kind::Derived, &[head, sent]),
        };
        let converted: Row = conversion.iter().map(field).collect();
        self.terms.tuple(&converted)
    }

    pub(super) fn join(&mut self, handles: &[Handle], race: bool, winner: Option<Register>) -> Step {
        self.taking(StepKind::Join);
        // A callee that completes gives no result, and nothing is concluded from binding one.
        let mut answered = |handle: &&Handle| {
            let result = self.register(self.me, handle.register);
            result.is_compound() || !result.is_none() && !handle.bound
        };
        let mut done: Vec<&Handle> = handles.iter().filter(&mut answered).collect();
        if done.is_empty() || !race && done.len() < handles.len() {
            return blocked(Obstacle::NoReply);
        }
        if race {
            let name = |me: &Self, option: usize| me.code.model[done[option].effect].name.clone();
            let count = if winner.is_some() { done.len() } else { 1 };
            done = vec![done[self.choose(count, |_| "the race is won by".to_owned(), name)?]];
        }
        for handle in done {
            let result = self.register(self.me, handle.register);
            winner.into_iter().for_each(|winner| self.store(self.me, winner, result));
            self.emit(Event::Joined { effect: handle.effect, result })?;
        }
        Ok(())
    }

    fn call_external(&mut self, pc: Pc, call: &Call, external: &External) -> Step<Value> {
        let identity =
            call.key.as_ref().map(|key| key.iter().map(|&leaf| self.peek(self.me, leaf)).collect::<Row>());
        let key = identity.as_ref().map_or(Value::NONE, |identity| self.terms.tuple(identity));
        let mut result = Value::TRUE;
        if let Some(ty) = external.result.as_ref().filter(|_| call.bound) {
            let key = identity.unwrap_or_else(|| Row::from_slice(&[self.register(self.me, call.register)]));
            result = self.answer(&Application { effect: call.effect, external, result: ty, key })?;
        }
        let variant = self.terms.parts(result).first().map(|variant| variant.index());
        self.emit(Event::Called { pc, effect: call.effect, key, variant })?;
        Ok(result)
    }

    fn answer(&mut self, call: &Application<'_>) -> Step<Value> {
        let (space, owner) = (Space::results(call.effect), Owner::Effect(call.effect));
        let replay = FactRef::new(PremiseKind::ResultReplay, owner, call.external.replay.origin);
        if call.external.replay.value == ResultReplay::Unstable {
            self.rely(replay);
            return self.fresh_result(call, None);
        }
        let key = self.entry_key(call, Value::TRUE);
        let earlier = self.world.get(space, key);
        let Some(variant) = self.terms.parts(earlier).first().map(|variant| variant.index()) else {
            let result = self.fresh_result(call, None)?;
            self.remember_result(call, result);
            return Ok(result);
        };
        if call.external.replay.value == ResultReplay::Unspecified {
            let differs = self.goes_badly(replay, "answers differently this time")?;
            return if differs { self.fresh_result(call, None) } else { Ok(earlier) };
        }
        let disposition = call.result.error(variant).map(|error| error.disposition);
        if let Some(unknown) = disposition.filter(|disposition| disposition.value == Disposition::Unspecified)
            && self.goes_badly(
                FactRef::new(PremiseKind::Disposition, owner, unknown.origin),
                "moves on from its error",
            )?
        {
            let result = self.fresh_result(call, None)?;
            self.remember_result(call, result);
            return Ok(result);
        }
        self.fresh_result(call, Some(earlier))
    }

    fn remember_result(&mut self, call: &Application<'_>, result: Value) {
        let variant = self.terms.parts(result)[0].index();
        if call.external.replay.value == ResultReplay::Unspecified || !call.result.is_retryable(variant) {
            let key = self.entry_key(call, Value::TRUE);
            self.world.set(Space::results(call.effect), key, result);
        }
    }

    fn entry_key(&mut self, call: &Application<'_>, kind: Value) -> Value {
        let mut key = call.key.clone();
        key.push(kind);
        self.terms.tuple(&key)
    }

    /// Any variant with a new payload; or, after a final result, that one or a retryable error.
    fn fresh_result(&mut self, call: &Application<'_>, settled: Option<Value>) -> Step<Value> {
        let kept = settled.map(|result| self.terms.parts(result)[0].index());
        let possible =
            |&variant: &usize| kept.is_none_or(|kept| variant == kept || call.result.is_retryable(variant));
        let variants: SmallVec<[usize; 4]> = (0..=call.result.errors.len()).filter(possible).collect();
        let question = |me: &mut Self| format!("{} answers", me.code.model[call.effect].name);
        let name = |_: &Self, option: usize| call.result.variant_name(variants[option]).to_owned();
        let variant = variants[self.choose(variants.len(), question, name)?];
        if let Some(result) = settled.filter(|_| kept == Some(variant)) {
            return Ok(result);
        }
        let mut result = Row::from_slice(&[Value::number(variant)]);
        if self.slice.is_live(self.code.names.result_var(call.effect)) {
            let (space, key) = (Space::results(call.effect), self.entry_key(call, Value::number(variant)));
            let count = Value::number(self.world.get(space, key).index() + 1);
            self.world.set(space, key, count);
            let arguments = self.terms.tuple(&[key, count]);
            let heads = &self.code.result_heads[call.effect.index()][variant];
            result.extend(heads.iter().map(|&head| self.opaque(Kind::Derived, &[head, arguments])));
        }
        Ok(self.terms.tuple(&result))
    }
}
