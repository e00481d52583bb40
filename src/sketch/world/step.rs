//! One step of one actor, and the Python code that follows it.

use std::sync::Arc;

use super::action::Action;
use super::actor::{Actor, Attempt, Next, Phase, Standing, Work};
use super::decide::{Decider, Question};
use super::report::{Cause, Happening, Mark, Report};
use super::scenario::Scenario;
use super::{MOST_ACTORS, World};
use crate::sketch::compile::Sketch;
use crate::sketch::halt::Halt;
use crate::sketch::python::{CacheOperation, Class, Exception, Failure, FunctionId, Machine, Pause, Request};
use crate::sketch::value::{Timestamp, Value, fresh};
use crate::source::Origin;

const DEEPEST_CALL: usize = 16;
/// The most choices, ids and cache operations within one step.
pub(super) const MOST_REQUESTS: usize = 10_000;

/// Why the execution goes no further.
pub(super) struct Halted;

pub(super) type Stepped<T = ()> = Result<T, Halted>;
pub(super) type Answer = Result<Value, Exception>;

pub struct Stepper<'a, 'r> {
    pub sketch: &'a Sketch,
    pub scenario: &'a Scenario,
    pub world: &'a mut World,
    pub decider: &'a mut dyn Decider,
    pub report: &'a mut Report<'r>,
}

impl Stepper<'_, '_> {
    /// The action must be one that the actor's status allows.
    pub fn take(&mut self, slot: usize, action: Action) {
        let actor = self.world.actors[slot].take().expect("the slot holds an actor");
        let mut actor = Arc::unwrap_or_clone(actor);
        let stepped = match action {
            Action::Step => self.step(&mut actor),
            Action::FailAsVictim => self.fail_as_victim(&mut actor),
            Action::TimeOut => self.time_out(&mut actor),
            Action::Crash { depth } => self.crash(&mut actor, depth.into()),
            Action::Duplicate => self.duplicate(&actor),
        };
        self.world.is_halted |= stepped.is_err();
        for attempt in actor.attempts_mut().iter_mut().filter(|_| !self.scenario.is_shown) {
            attempt.machine.settle(&self.sketch.program);
        }
        if actor.phase != Phase::Over || self.scenario.may_duplicate(self.sketch, &actor) {
            self.world.actors[slot] = Some(Arc::new(actor));
        }
    }

    fn step(&mut self, actor: &mut Actor) -> Stepped {
        if let Phase::Queued { .. } = actor.phase {
            return self.start(actor);
        }
        match std::mem::replace(&mut actor.top().next, Next::Callee) {
            Next::Asked(request) => self.serve(actor, request),
            Next::Resume(plan) => self.resume_statement(actor, plan),
            Next::Autocommit(result) => self.commit(actor, result),
            Next::Wake(_) => {
                self.report.tell(|| Happening::Woke);
                self.answer(actor, Ok(Value::None))
            }
            Next::End(result) => self.end(actor, result),
            Next::Callee => unreachable!("the last attempt has no callee"),
        }
    }

    fn start(&mut self, actor: &mut Actor) -> Stepped {
        let cause = match actor.standing {
            Standing::Late { caller } if self.is_service(actor.work.function) => {
                actor.phase = Phase::Over;
                return self.run_service(actor, actor.work.clone(), caller).map(drop);
            }
            Standing::Late { .. } => {
                actor.standing = Standing::Orphan;
                Cause::Late
            }
            Standing::Duplicate => Cause::Duplicate,
            _ => Cause::Queued,
        };
        (actor.phase, actor.is_retry) = (Phase::Running(Vec::new()), false);
        self.begin_attempt(actor, actor.work.clone(), cause)
    }

    fn begin_attempt(&mut self, actor: &mut Actor, work: Work, cause: Cause) -> Stepped {
        self.report.tell(|| Happening::Started { work: work.clone(), cause });
        let started = Machine::start(&self.sketch.program, work.function, &work.arguments, self.report);
        let (machine, pause) = started.map_err(|(halt, origin)| self.halt(halt, origin))?;
        if let Phase::Running(attempts) = &mut actor.phase {
            attempts.push(Attempt { work, machine, next: Next::Callee, transaction: None });
        }
        self.run_on(actor, pause)
    }

    fn serve(&mut self, actor: &mut Actor, request: Request) -> Stepped {
        let answer = match request {
            Request::Sql { statement, arguments, replica } => {
                return self.run_statement(actor, statement, &arguments, replica);
            }
            Request::Leave { by_exception } => return self.leave_block(actor, by_exception),
            Request::Call { .. } if actor.attempts().len() == DEEPEST_CALL => {
                return Err(self.limit(format!("calls were nested more than {DEEPEST_CALL} deep")));
            }
            Request::Call { request, arguments } => {
                return self.begin_attempt(actor, Work { function: request, arguments }, Cause::Called);
            }
            Request::Sleep(duration) => {
                self.report.tell(|| Happening::Slept(duration));
                actor.top().next = Next::Wake(duration.max(0));
                return Ok(());
            }
            Request::BeginAtomic => return self.run_atomic(actor),
            Request::Send { job, arguments, wait, .. } => {
                self.send(actor, Work { function: job, arguments }, wait)?;
                Ok(Value::None)
            }
            Request::Service { service, arguments } => {
                let caller = actor.top().work.function;
                self.run_service(actor, Work { function: service, arguments }, caller)?
            }
            Request::Cache(operation) => self.use_cache(actor, operation)?,
            other => return Err(self.misplaced(actor, &other)),
        };
        self.answer(actor, answer)
    }

    /// Gives the last attempt the answer that it waits for, and runs it up to its next step.
    pub(super) fn answer(&mut self, actor: &mut Actor, answer: Answer) -> Stepped {
        let pause = self.resume(&mut actor.top().machine, answer)?;
        self.run_on(actor, pause)
    }

    pub(super) fn resume(&mut self, machine: &mut Machine, answer: Answer) -> Stepped<Pause> {
        let paused = machine.resume(&self.sketch.program, answer, self.report);
        paused.map_err(|(halt, origin)| self.halt(halt, origin))
    }

    fn run_on(&mut self, actor: &mut Actor, mut pause: Pause) -> Stepped {
        for _ in 0..MOST_REQUESTS {
            let answer = match pause {
                Pause::Asks(Request::Choose { options }) => Ok(self.choose(options)),
                Pause::Asks(Request::Fresh) => Ok(self.fresh()?),
                Pause::Asks(Request::Begin { level, block }) => self.begin_block(actor, level, block)?,
                Pause::Asks(Request::Send { job, arguments, wait, outbox: true }) => {
                    self.add_to_outbox(actor, Work { function: job, arguments }, wait)?
                }
                Pause::Asks(Request::Start { handler, arguments, after }) => {
                    Ok(self.enqueue_start(actor, Work { function: handler, arguments }, after)?)
                }
                Pause::Asks(request) => return self.pause_at(actor, Next::Asked(request)),
                Pause::Returned(result) => return self.pause_at(actor, Next::End(Ok(result))),
                Pause::Raised(exception) => return self.pause_at(actor, Next::End(Err(exception))),
                Pause::Failed(failure) => return Err(self.fail(actor.top().work.function, failure)),
            };
            pause = self.resume(&mut actor.top().machine, answer)?;
        }
        Err(self.too_many_requests())
    }

    fn pause_at(&mut self, actor: &mut Actor, mut next: Next) -> Stepped {
        let is_read = actor.attempts().len() > 1 || self.sketch.function(actor.work.function).calls_are_read;
        if let Next::End(Ok(result)) = &mut next
            && !is_read
            && !self.scenario.is_shown
        {
            *result = Value::None;
        }
        actor.top().next = next;
        Ok(())
    }

    fn run_atomic(&mut self, actor: &mut Actor) -> Stepped {
        let (mut depth, mut answer) = (1, Ok(Value::None));
        for _ in 0..MOST_REQUESTS {
            answer = match self.resume(&mut actor.top().machine, answer)? {
                Pause::Asks(Request::Cache(operation)) => self.use_cache(actor, operation)?,
                Pause::Asks(Request::Choose { options }) => Ok(self.choose(options)),
                Pause::Asks(Request::Fresh) => Ok(self.fresh()?),
                Pause::Asks(Request::LeaveAtomic) if depth == 1 => {
                    return self.answer(actor, Ok(Value::None));
                }
                Pause::Asks(edge @ (Request::BeginAtomic | Request::LeaveAtomic)) => {
                    depth += if edge == Request::BeginAtomic { 1 } else { -1 };
                    Ok(Value::None)
                }
                Pause::Asks(_) => {
                    return Err(self.refuse(actor, "`cache.atomic()` can hold only cache operations"));
                }
                ended => return self.run_on(actor, ended),
            };
        }
        Err(self.too_many_requests())
    }

    fn use_cache(&mut self, actor: &mut Actor, operation: CacheOperation) -> Stepped<Answer> {
        let applied = Arc::make_mut(&mut self.world.cache).apply(&operation);
        let result = applied.map_err(|halt| self.halt(halt, self.place(actor)))?;
        self.report.tell(|| Happening::Cached { operation, result: result.clone() });
        Ok(result.map_err(|message| self.exception(actor, Class::Error, message)))
    }

    pub(super) fn choose(&mut self, options: Vec<Value>) -> Value {
        let pick = self.decider.pick(Question::Choose(&options));
        self.report.tell(|| Happening::Chose { options, pick });
        Value::Int(pick as i64)
    }

    pub(super) fn fresh(&mut self) -> Stepped<Value> {
        self.world.next_fresh += 1;
        self.check_fresh()?;
        Ok(fresh::id(self.world.next_fresh - 1))
    }

    pub(super) fn check_fresh(&mut self) -> Stepped {
        if self.world.next_fresh < fresh::COUNT {
            return Ok(());
        }
        Err(self.limit(format!("more than {} fresh ids were made", fresh::COUNT)))
    }

    pub(super) fn read_clock(&mut self) -> Stepped<Timestamp> {
        self.world.next_tick += 1;
        if i64::from(self.world.next_tick) < Timestamp::TICKS {
            return Ok(Timestamp::Clock((self.world.next_tick - 1).into()));
        }
        Err(self.limit(format!("more than {} readings of the clock were in use", Timestamp::TICKS)))
    }

    pub(super) fn spawn(&mut self, actor: Actor) -> Stepped<usize> {
        if self.world.actors().count() >= MOST_ACTORS {
            return Err(self.limit(super::too_many_actors()));
        }
        self.world.actors.push(Some(Arc::new(actor)));
        Ok(self.world.actors.len() - 1)
    }

    pub(super) fn place(&self, actor: &Actor) -> Origin {
        match actor.attempts().last() {
            Some(attempt) => attempt.machine.place(&self.sketch.program).1,
            None => self.sketch.function(actor.work.function).origin,
        }
    }

    pub(super) fn exception(&self, actor: &Actor, class: Class, message: &str) -> Exception {
        Exception {
            class,
            arguments: vec![Value::text(message)],
            is_deliberate: false,
            origin: self.place(actor),
        }
    }

    pub(super) fn fail(&mut self, handler: FunctionId, failure: Failure) -> Halted {
        self.report.marks.push(Mark::Failed { function: handler, assertion: failure.text.clone() });
        self.report.tell(|| Happening::AssertionFailed(failure));
        Halted
    }

    pub(super) fn halt(&mut self, halt: Halt, origin: Origin) -> Halted {
        self.report.marks.push(Mark::of_halt(halt, origin));
        Halted
    }

    pub(super) fn limit(&mut self, why: String) -> Halted {
        self.halt(Halt::Limit(why), Origin::default())
    }

    pub(super) fn too_many_requests(&mut self) -> Halted {
        self.limit(format!("one step made more than {MOST_REQUESTS} choices, ids or calls"))
    }

    pub(super) fn refuse(&mut self, actor: &Actor, message: &str) -> Halted {
        self.halt(Halt::Unsupported(message.to_owned()), self.place(actor))
    }

    fn misplaced(&mut self, actor: &Actor, request: &Request) -> Halted {
        let is_calls = matches!(request, Request::Calls(_));
        self.refuse(
            actor,
            if is_calls {
                "only properties and services can read `.calls`"
            } else {
                "a handler cannot do this"
            },
        )
    }
}

impl Mark {
    pub(super) fn of_halt(halt: Halt, origin: Origin) -> Self {
        match halt {
            Halt::Limit(why) => Self::Limit(why),
            Halt::Unsupported(message) => Self::Refused { origin, message },
        }
    }
}
