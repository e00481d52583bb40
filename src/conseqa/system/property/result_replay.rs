//! Result replay: attempts with one key give one final result.

use itertools::Itertools;

use crate::conseqa::model::{InputId, Key};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{HandlerId, Op};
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

impl ResultReplay {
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
        slice.watch_steps(subjects, |handler, pc| matches!(handler.code[pc].op, Op::Return { .. }));
        slice.need_vars(slice.code.names.reply(self.input));
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        let &[id] = subjects else { return true };
        let Some(agreed) = slice.agreed(id, slice.fixed_by_key(id, true)) else { return true };
        let handler = &slice.code.handlers[id];
        let results = handler.pcs().filter_map(|pc| match &handler.code[pc].op {
            Op::Return { variant, values, .. } => self.is_final(slice.code, *variant).then_some(values),
            _ => None,
        });
        !results.at_most_one().is_ok_and(|result| result.is_none_or(|values| agreed.makes_same(values)))
    }

    fn touches(&self) -> Touches {
        Touches::default()
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Event::Returned { variant, payload } = event else { return Ok(()) };
        let class = step.class_of(step.my_job());
        let key = step.note_key(class, &[Value::NONE]);
        let mut answer = Answer { clock: step.clock(), ..Answer::default() };
        if self.is_final(step.code, variant) {
            (answer.variant, answer.payload) = (Value::number(variant), payload);
        }
        for earlier in step.recall::<Answer>(key) {
            step.situation();
            let both_final = !answer.variant.is_none() && !earlier.variant.is_none();
            if both_final && (earlier.variant, earlier.payload) != (answer.variant, answer.payload) {
                let operation = Owner::Operation(step.code.model[self.input].operation);
                step.violate(operation, Some(earlier.clock), Detail::None, sentence);
            }
        }
        step.note(key, answer);
        Ok(())
    }

    fn situation(&self, bounds: Bounds) -> (&'static str, &'static str) {
        ("a second attempt with one key that returns", advice_on_repeats(bounds))
    }
}

fn sentence(Parties { first, second, .. }: &Parties<'_>) -> String {
    format!("{first} and {second} answer one request with different results.")
}
