//! Calls to other people's systems, and calls that time out.

use std::sync::Arc;

use super::actor::{Actor, Next, Standing, Work};
use super::report::Happening;
use super::step::{Answer, MOST_REQUESTS, Stepped, Stepper};
use crate::sketch::compile::Sketch;
use crate::sketch::halt::Halt;
use crate::sketch::python::{Class, FunctionId, Machine, Pause, Request, Role};
use crate::sketch::value::Value;

/// A limit of the reduced search alone, which takes calls with one key and no other argument to be equal.
pub const KEY_IN_TWO_FORMS: &str = "a service got one key in two forms, such as 1 and True";

impl Stepper<'_, '_> {
    pub(super) fn is_service(&self, function: FunctionId) -> bool {
        matches!(self.sketch.function(function).role, Role::Service { .. })
    }

    pub(super) fn run_service(&mut self, actor: &Actor, work: Work, caller: FunctionId) -> Stepped<Answer> {
        let (sketch, service) = (self.sketch, self.sketch.function(work.function));
        let key = work.key(sketch);
        if let Some((seen, first)) = key.as_ref().and_then(|key| self.world.records.first_call(key)).cloned()
        {
            if self.scenario.fuses && work.arguments.len() == 1 && seen != work {
                return Err(self.limit(KEY_IN_TWO_FORMS.to_owned()));
            }
            self.report.tell(|| Happening::Served { work, result: Ok(first.clone()), is_repeat: true });
            return Ok(Ok(first));
        }
        let result = self.run_body(actor, &work, caller)?;
        self.report.tell(|| Happening::Served {
            work: work.clone(),
            result: result.clone(),
            is_repeat: false,
        });
        if let Ok(result) = &result {
            if let Some(key) = key {
                let added = Arc::make_mut(&mut self.world.records).add_key(sketch, key, result.clone());
                added.map_err(|halt| self.halt(halt, service.origin))?;
            }
            self.record_call(work, result)?;
        }
        Ok(result)
    }

    pub(super) fn record_call(&mut self, work: Work, result: &Value) -> Stepped {
        let function = self.sketch.function(work.function);
        if !function.calls_are_read {
            return Ok(());
        }
        let added = Arc::make_mut(&mut self.world.records).add_call(self.sketch, work, result.clone());
        added.map_err(|halt| self.halt(halt, function.origin))
    }

    fn run_body(&mut self, actor: &Actor, work: &Work, caller: FunctionId) -> Stepped<Answer> {
        let program = &self.sketch.program;
        let started = Machine::start(program, work.function, &work.arguments, self.report);
        let (mut machine, mut pause) = started.map_err(|(halt, origin)| self.halt(halt, origin))?;
        for _ in 0..MOST_REQUESTS {
            let answer = match pause {
                Pause::Returned(result) => return Ok(Ok(result)),
                Pause::Raised(exception) => return Ok(Err(exception)),
                Pause::Failed(failure) => return Err(self.fail(caller, failure)),
                Pause::Asks(Request::Choose { options }) => self.choose(options),
                Pause::Asks(Request::Fresh) => self.fresh()?,
                Pause::Asks(Request::Calls(function)) => self.world.records.calls_of(self.sketch, function),
                Pause::Asks(Request::Send { job, arguments, wait, outbox: false }) => {
                    self.send(actor, Work { function: job, arguments }, wait)?;
                    Value::None
                }
                Pause::Asks(_) => {
                    let message = "a service can only use `choose`, `fresh`, `send` and `.calls`";
                    return Err(self.halt(Halt::Unsupported(message.into()), machine.place(program).1));
                }
            };
            pause = self.resume(&mut machine, Ok(answer))?;
        }
        Err(self.too_many_requests())
    }

    pub(super) fn time_out(&mut self, actor: &mut Actor) -> Stepped {
        let work = actor.top().next.call().expect("only a call times out");
        self.report.tell(|| Happening::TimedOut(work.clone()));
        self.spawn(Actor::queued(work, Standing::Late { caller: actor.top().work.function }, 0))?;
        self.raise_timeout(actor)
    }

    pub(super) fn raise_timeout(&mut self, actor: &mut Actor) -> Stepped {
        self.answer(actor, Err(self.exception(actor, Class::Timeout, "no answer came in time")))
    }
}

impl Work {
    /// The service with the idempotency key of this call as its only argument.
    pub fn key(&self, sketch: &Sketch) -> Option<Self> {
        let Role::Service { key: Some(at) } = sketch.function(self.function).role else { return None };
        Some(Self { function: self.function, arguments: vec![self.arguments[at].clone()] })
    }
}

impl Next {
    /// The service or request that this step calls.
    pub fn call(&self) -> Option<Work> {
        match self {
            Self::Asked(
                Request::Call { request: function, arguments }
                | Request::Service { service: function, arguments },
            ) => Some(Work { function: *function, arguments: arguments.clone() }),
            _ => None,
        }
    }
}
