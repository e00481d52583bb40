//! Makes requests, and takes their answers.

use super::run::Run;
use crate::sketch::python::code::{CacheVerb, DurationId, Gives, Op};
use crate::sketch::python::exception::{Class, Exception};
use crate::sketch::python::library::{Effect, Verb};
use crate::sketch::python::object::{
    Arguments, Datum, Kind, Object, Outcome, Stop, mistake, type_error, unsupported,
};
use crate::sketch::python::request::{CacheOperation, Isolation, Pause, Request};
use crate::sketch::python::role::FunctionId;
use crate::sketch::value::Value;

impl Run<'_> {
    /// The compiler has checked all that it can see. A function that was passed as a value shows only here.
    fn ask(&self, effect: Effect, request: Request) -> Outcome<Pause> {
        let root = self.machine.frames.first().unwrap_or(&self.frame).code;
        if let Some(function) = self.program.functions.get(root as usize)
            && let Some(why) = function.role.forbids(effect)
        {
            return unsupported(format!(
                "the {} `{}` cannot {}: {why}",
                function.role.noun(),
                function.name,
                effect.words()
            ));
        }
        if self.machine.is_in_atomic && !effect.fits_in_atomic() {
            return unsupported(format!(
                "`cache.atomic()` holds only cache operations, and cannot {}",
                effect.words()
            ));
        }
        Ok(Pause::Asks(request))
    }

    fn duration(&self, id: Option<DurationId>) -> Option<i64> {
        self.program.image.durations[id? as usize]
    }

    pub fn request(&mut self, op: &Op) -> Outcome<Pause> {
        match op {
            Op::Sql(query) => {
                let taken = self.pop_many(query.taken);
                let arguments = query
                    .arguments
                    .iter()
                    .map(|index| self.heap.export(&taken[*index]))
                    .collect::<Outcome<_>>()?;
                let replica = query.replica.is_some_and(|index| self.heap.truth(&taken[index]));
                let effect = if query.is_plain_read { Effect::Read } else { Effect::Write };
                self.ask(effect, Request::Sql { statement: query.statement, arguments, replica })
            }
            Op::Begin(block) => {
                let written = self.pop();
                let level = written.as_text().and_then(|name| Isolation::named(name));
                if level.is_none() && !written.is_none() {
                    return unsupported(format!(
                        "{} is no isolation level; {}",
                        self.heap.repr(&written, None)?,
                        Isolation::HELP
                    ));
                }
                self.ask(Effect::Transaction, Request::Begin { level, block: *block })
            }
            Op::Leave { by_exception } => Ok(Pause::Asks(Request::Leave { by_exception: *by_exception })),
            Op::BeginAtomic => {
                self.ask(Effect::Atomic, Request::BeginAtomic).inspect(|_| self.machine.is_in_atomic = true)
            }
            Op::LeaveAtomic => {
                self.machine.is_in_atomic = false;
                Ok(Pause::Asks(Request::LeaveAtomic))
            }
            Op::Hand { verb, shape, wait } => {
                let (arguments, target) = (self.arguments(shape)?, self.pop());
                self.hand(*verb, &target, arguments, self.duration(*wait).unwrap_or(0))
            }
            Op::Choose => {
                let options = self.heap.items(&self.top().clone())?;
                if options.is_empty() {
                    return unsupported("`choose` has nothing to choose from");
                }
                let options =
                    options.iter().map(|option| self.heap.export_loosely(option)).collect::<Outcome<_>>()?;
                self.ask(Effect::Choose, Request::Choose { options })
            }
            Op::Fresh => self.ask(Effect::Fresh, Request::Fresh),
            Op::Sleep(duration) => {
                self.ask(Effect::Sleep, Request::Sleep(self.duration(Some(*duration)).unwrap_or(0)))
            }
            Op::Cache { verb, order, ttl } => {
                let mut given: [Option<Datum>; 4] = Default::default();
                order.iter().rev().for_each(|parameter| given[*parameter] = Some(self.pop()));
                let effect = if *verb == CacheVerb::Get { Effect::CacheRead } else { Effect::CacheWrite };
                self.ask(effect, Request::Cache(self.cache_operation(*verb, given, self.duration(*ttl))?))
            }
            Op::Calls(function) => self.read_calls(*function),
            _ => unreachable!("{op:?} has no effect"),
        }
    }

    fn cache_operation(
        &self,
        verb: CacheVerb,
        given: [Option<Datum>; 4],
        ttl: Option<i64>,
    ) -> Outcome<CacheOperation> {
        let [key, second, _, nx] = given;
        let key = self.heap.key(&key.unwrap_or_default())?;
        let value = || second.as_ref().map(|value| self.heap.export(value)).transpose();
        Ok(match verb {
            CacheVerb::Get => CacheOperation::Get { key },
            CacheVerb::Incr => {
                CacheOperation::Incr { key, by: second.as_ref().map_or(Ok(1), |by| self.heap.index(by))? }
            }
            CacheVerb::Set => CacheOperation::Set {
                key,
                value: value()?.unwrap_or_default(),
                ttl,
                nx: nx.is_some_and(|nx| self.heap.truth(&nx)),
            },
            CacheVerb::Delete => CacheOperation::Delete { key, only_if: value()? },
        })
    }

    fn copies(&mut self, function: FunctionId, arguments: Arguments) -> Outcome<Vec<Value>> {
        let (frame, count) =
            (self.bind(function, arguments)?, self.program.functions[function as usize].parameters.len());
        frame.slots[..count].iter().map(|argument| self.heap.export(argument)).collect()
    }

    fn hand(&mut self, verb: Verb, target: &Datum, mut arguments: Arguments, wait: i64) -> Outcome<Pause> {
        let target = match target {
            Datum::Function(id)
                if self
                    .program
                    .functions
                    .get(*id as usize)
                    .is_some_and(|function| verb.takes(&function.role)) =>
            {
                *id
            }
            _ => return unsupported(verb.demand()),
        };
        let after = arguments.keywords.iter().position(|(name, _)| verb == Verb::Start && &**name == "after");
        let after = after.map_or(Datum::NONE, |index| arguments.keywords.remove(index).1);
        let arguments = self.copies(target, arguments)?;
        let request = match verb {
            Verb::Send | Verb::Outbox => {
                Request::Send { job: target, arguments, wait, outbox: verb == Verb::Outbox }
            }
            Verb::Call => Request::Call { request: target, arguments },
            Verb::Start => Request::Start { handler: target, arguments, after: self.starts(after)? },
        };
        self.ask(Effect::Hand(verb), request)
    }

    fn starts(&mut self, after: Datum) -> Outcome<Vec<u32>> {
        let starts = match self.heap.kind(&after) {
            Kind::None => Vec::new(),
            Kind::List | Kind::Tuple | Kind::Set => self.heap.items(&after)?,
            _ => vec![after],
        };
        let number = |start| match start {
            Datum::Fixed(Value::Start(number)) => Ok(number),
            _ => type_error("`after` takes what `start` gives, or a list of those"),
        };
        starts.into_iter().map(number).collect()
    }

    pub fn call_service(&mut self, service: FunctionId, arguments: Arguments) -> Outcome<Pause> {
        let arguments = self.copies(service, arguments)?;
        self.ask(Effect::Service, Request::Service { service, arguments })
    }

    pub fn read_calls(&self, id: FunctionId) -> Outcome<Pause> {
        if !self.program.functions.get(id as usize).is_some_and(|function| function.role.has_calls()) {
            return mistake(Class::AttributeError, "'function' object has no attribute 'calls'");
        }
        self.ask(Effect::Calls, Request::Calls(id))
    }

    pub fn take_answer(&mut self, answer: Result<Value, Exception>) -> Outcome<()> {
        let value = match answer {
            Ok(value) => value,
            Err(Exception { class, arguments, is_deliberate, origin }) => {
                let arguments =
                    arguments.iter().map(|argument| self.heap.import(argument)).collect::<Outcome<_>>()?;
                return Err(Stop::Raise(self.heap.make(Object::Exception {
                    class,
                    arguments,
                    raised: Some((origin, is_deliberate)),
                })?));
            }
        };
        let result = match (&self.code.instructions[self.frame.next as usize - 1].op, &value) {
            (Op::Sql(query), Value::List(rows)) if query.gives != Gives::All => {
                match (query.gives, rows.first()) {
                    (Gives::Scalar, Some(Value::Row(row))) => {
                        self.heap.import(row.values.first().unwrap_or(&Value::None))?
                    }
                    (_, first) => self.heap.import(first.unwrap_or(&Value::None))?,
                }
            }
            (Op::Choose, Value::Int(index)) => {
                let options = self.pop();
                self.heap.nth(&options, *index as usize)?
            }
            (Op::Hand { verb: Verb::Send | Verb::Outbox, .. } | Op::Sleep(_), _) => Datum::NONE,
            _ => self.heap.import(&value)?,
        };
        self.push(result);
        Ok(())
    }
}
