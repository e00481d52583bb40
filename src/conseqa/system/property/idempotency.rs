//! Idempotency: two attempts with one key do no more than the work of one, however far downstream.

use super::cascade;
use crate::conseqa::model::{EffectKind, ExternalIdempotency, InputId, Key};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{HandlerId, Pc};
use crate::conseqa::system::event::{Detail, Event, Parties, Sentence};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::goal::{Notes, Property, Touches};
use crate::conseqa::system::monitor::{advice_on_repeats, rivals};
use crate::conseqa::system::record::{Ancestor, records};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::trace::{Bounds, PremiseKind};

pub struct Idempotency {
    pub input: InputId,
    pub key: Key,
}

/// When it is a violation that two attempts do the same step.
#[derive(Clone, Copy)]
enum Forbidden {
    Always(FactRef),
    IfUnspecified(FactRef),
    WithOtherKey(FactRef),
    WithOtherWrites,
    /// The fact is there for a message without an identity, whose plain repeat may be a second message.
    WithOtherPayload(Option<FactRef>),
}

records! {
    struct Done {
        attempt: Value,
        /// A key, a signature or a payload.
        with: Value,
        clock: Value,
    }
}

impl Property for Idempotency {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_of(self.input).to_vec()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        slice.key_by(subjects, &self.key);
        cascade::watch(slice, subjects);
    }

    fn can_violate(&self, slice: &Slice<'_>, _: &[HandlerId]) -> bool {
        slice.watches_a_step()
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches { notes: Notes::ByClass, others: true, starts: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        if matches!(event, Event::Started { .. }) && step.part().subject {
            let class = step.class_of(step.my_job());
            rivals::join_class(step, class);
        } else if let Some(work) = rivals::work_done(step, event) {
            if step.slice.blames(work.1)
                && let Some((forbidden, with)) = rule_for(step, event)
            {
                compare(step, work, forbidden, with);
            }
            rivals::count_work(step, work);
        }
        Ok(())
    }

    fn situation(&self, bounds: Bounds) -> (&'static str, &'static str) {
        ("a second attempt with one key", advice_on_repeats(bounds))
    }
}

/// What forbids a repeat of this work, and the value that a repeat is compared by.
fn rule_for(step: &mut Stepper<'_>, event: Event) -> Option<(Forbidden, Value)> {
    match event {
        Event::Sent { effect, payload, .. } => {
            Some((Forbidden::WithOtherPayload(step.code.wiring.missing_identity(effect)), payload))
        }
        Event::Called { effect, key, .. } => {
            let EffectKind::External(external) = &step.code.model[effect].kind else { return None };
            let fact = |origin| FactRef::new(PremiseKind::ExternalIdempotency, Owner::Effect(effect), origin);
            Some(match external.idempotency.value {
                ExternalIdempotency::IdenticalPerIdentity => {
                    (Forbidden::WithOtherKey(fact(external.identity.origin)), key)
                }
                ExternalIdempotency::Unspecified => {
                    (Forbidden::IfUnspecified(fact(external.idempotency.origin)), Value::NONE)
                }
                _ => (Forbidden::Always(fact(external.idempotency.origin)), Value::NONE),
            })
        }
        _ => {
            let signature = step.signature();
            (!signature.is_none()).then_some((Forbidden::WithOtherWrites, signature))
        }
    }
}

fn compare(step: &mut Stepper<'_>, (pc, owner): (Pc, Owner), forbidden: Forbidden, with: Value) {
    for &Ancestor { class, attempt, chain } in step.terms.records(step.world.attempts[step.me].lineage) {
        let key = step.note_key(class, &[chain, step.site(pc), Space::token(owner)]);
        for earlier in step.recall::<Done>(key).iter().filter(|earlier| earlier.attempt != attempt) {
            if let Some((detail, sentence)) = judge(step, forbidden, earlier.with, with) {
                return step.violate(owner, Some(earlier.clock), detail, sentence);
            }
        }
        step.note(key, Done { attempt, with, clock: step.clock() });
    }
}

fn judge(
    step: &mut Stepper<'_>,
    forbidden: Forbidden,
    earlier: Value,
    now: Value,
) -> Option<(Detail, Sentence)> {
    let sentence: Sentence = match forbidden {
        Forbidden::Always(fact) => {
            step.rely(fact);
            applied_twice
        }
        Forbidden::IfUnspecified(fact) if step.assume(fact).is_ok() => applied_twice,
        Forbidden::WithOtherKey(fact) if earlier != now => {
            step.rely(fact);
            two_keys
        }
        Forbidden::WithOtherWrites if step.writes_differ(earlier, now) => different_writes,
        Forbidden::WithOtherPayload(_) if earlier != now => {
            return Some((Detail::Payloads, different_messages));
        }
        Forbidden::WithOtherPayload(Some(fact)) if step.assume(fact).is_ok() => repeated_message,
        _ => return None,
    };
    Some((Detail::None, sentence))
}

fn applied_twice(Parties { system, .. }: &Parties<'_>) -> String {
    format!("{system} is called twice for one request, and may do its work twice.")
}

fn two_keys(Parties { system, .. }: &Parties<'_>) -> String {
    format!("{system} is called twice for one request under different keys, so it does its work twice.")
}

fn different_writes(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!("{culprit} commits twice for one request, and the second commit writes something else.")
}

fn different_messages(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!("{culprit} sends two different payloads for one request.")
}

fn repeated_message(Parties { culprit, .. }: &Parties<'_>) -> String {
    format!("{culprit} sends one payload twice, and nothing says that it is one message.")
}
