//! Result replay: attempts with one key give one final result, and none fails an insert after one was told `ok`.

use itertools::Itertools;

use crate::conseqa::model::{InputId, Key};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, CommitKey, Handler, HandlerId, Op, Pc};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Property, Touches};
use crate::conseqa::system::monitor::advice_on_repeats;
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::trace::Bounds;

pub struct ResultReplay {
    pub input: InputId,
    pub key: Key,
}

records! {
    struct Answer {
        /// `NONE` for a retryable error, which binds nobody.
        variant: Value,
        payload: Value,
        clock: Value,
    }
}

fn colliding<'c>(code: &'c Code<'_>, subjects: &[HandlerId]) -> impl Iterator<Item = &'c Body> {
    subjects.iter().flat_map(|&id| code.handlers[id].viable_bodies()).filter(|body| body.can_collide())
}

/// Whether each `ok` comes after a commit of the body, under a key on which the class agrees.
fn is_skipped_after_ok(slice: &Slice<'_>, subjects: &[HandlerId], body: &Body) -> bool {
    let (&[id], CommitKey::By(key)) = (subjects, &body.key) else { return false };
    let handler = &slice.code.handlers[id];
    let is_ok = |pc: Pc| matches!(handler.code[pc].op, Op::Return { variant: 0, .. });
    slice
        .agreed(id, slice.fixed_by_key(id, true))
        .is_some_and(|agreed| key.iter().all(|leaf| agreed.on(leaf)))
        && !handler.reachable_without(0, Some(body.commit)).any(is_ok)
}

impl ResultReplay {
    fn operation(&self, code: &Code<'_>) -> Owner {
        Owner::Operation(code.model[self.input].operation)
    }

    fn is_final(&self, code: &Code<'_>, variant: usize) -> bool {
        code.model[self.input].request().is_none_or(|request| !request.result.is_retryable(variant))
    }
}

impl Property for ResultReplay {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_of(self.input).to_vec()
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        slice.key_by(subjects, &self.key);
        let collides = |handler: &Handler, pc| handler.row_op_at(pc).is_some_and(|op| op.collides);
        slice.watch_steps(subjects, |handler, pc| {
            matches!(handler.code[pc].op, Op::Return { .. }) || collides(handler, pc)
        });
        // A refusal counts only after the answer.
        slice.touches.ordered |= colliding(slice.code, subjects).next().is_some();
        slice.need_vars(slice.code.names.reply(self.input));
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        let refuses = |body: &Body| {
            slice.blames(Owner::Transaction(body.id)) && !is_skipped_after_ok(slice, subjects, body)
        };
        if colliding(slice.code, subjects).any(refuses) {
            return true;
        }
        if !slice.blames(self.operation(slice.code)) {
            return false;
        }
        let &[id] = subjects else { return true };
        let Some(agreed) = slice.agreed(id, slice.fixed_by_key(id, true)) else { return true };
        let handler = &slice.code.handlers[id];
        let results = handler.pcs().filter_map(|pc| match &handler.code[pc].op {
            Op::Return { variant, values, .. } => self.is_final(slice.code, *variant).then_some(values),
            _ => None,
        });
        !results.at_most_one().is_ok_and(|result| result.is_none_or(|values| agreed.makes_same(values)))
    }

    fn has_many_culprits(&self) -> bool {
        true
    }

    fn touches(&self) -> Touches {
        Touches::default()
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        if let Event::Rejected { body, by_guard: false, .. } = event {
            let (key, culprit) = (answers_key(step), Owner::Transaction(step.handler().bodies[body].id));
            if let Some(ok) =
                step.recall::<Answer>(key).iter().find(|earlier| earlier.variant == Value::number(0))
            {
                step.violate(culprit, Some(ok.clock), Detail::None, refused_after_ok);
            }
        }
        let Event::Returned { variant, payload } = event else { return Ok(()) };
        let key = answers_key(step);
        let mut answer = Answer { clock: step.clock(), ..Answer::default() };
        if self.is_final(step.code, variant) {
            (answer.variant, answer.payload) = (Value::number(variant), payload);
        }
        for earlier in step.recall::<Answer>(key) {
            step.situation();
            let both_final = !answer.variant.is_none() && !earlier.variant.is_none();
            if both_final && (earlier.variant, earlier.payload) != (answer.variant, answer.payload) {
                step.violate(self.operation(step.code), Some(earlier.clock), Detail::None, sentence);
            }
        }
        step.note(key, answer);
        Ok(())
    }

    fn situation(&self, bounds: Bounds) -> (&'static str, &'static str) {
        ("a second attempt with one key that returns", advice_on_repeats(bounds))
    }
}

fn answers_key(step: &mut Stepper<'_>) -> Value {
    let class = step.class_of(step.my_job());
    step.note_key(class, &[Value::NONE])
}

fn refused_after_ok(Parties { first, second, culprit, .. }: &Parties<'_>) -> String {
    format!(
        "{first} answers a request with ok, and then {second} refuses it, since {culprit} meets a row that exists."
    )
}

fn sentence(Parties { first, second, .. }: &Parties<'_>) -> String {
    format!("{first} and {second} answer one request with different results.")
}
