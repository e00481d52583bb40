//! Tests a property on committed data.

use super::World;
use super::report::{Mark, Report};
use super::sql::{class_of, result_of};
use crate::sketch::compile::{IdCounter, Sketch};
use crate::sketch::db::{self, PlanId, Reply};
use crate::sketch::halt::Halt;
use crate::sketch::python::{CacheOperation, Exception, Failure, FunctionId, Machine, Pause, Request};
use crate::sketch::spelling::Speller;
use crate::sketch::value::{Timestamp, Value};
use crate::source::Origin;

const MOST_QUERIES: usize = 100_000;

#[derive(Clone, Debug)]
pub enum Judged {
    Passes,
    Fails(Failure),
    /// A limit, or an error in the sketch.
    Halts(Mark),
}

/// Only the world's stores count, and not its actors.
pub fn judge(sketch: &Sketch, property: FunctionId, world: &World, report: &mut Report<'_>) -> Judged {
    judge_with(sketch, property, world, report, &mut |_, reply| reply)
}

/// One query of a property.
pub struct Query<'a> {
    pub plan: PlanId,
    pub arguments: &'a [Value],
    pub now: Timestamp,
}

/// The property goes on with what `source` makes of each reply.
pub fn judge_with(
    sketch: &Sketch,
    property: FunctionId,
    world: &World,
    report: &mut Report<'_>,
    source: &mut dyn FnMut(Query<'_>, Reply) -> Reply,
) -> Judged {
    run(sketch, property, world, report, source)
        .unwrap_or_else(|(halt, origin)| Judged::Halts(Mark::of_halt(halt, origin)))
}

fn run(
    sketch: &Sketch,
    property: FunctionId,
    world: &World,
    report: &mut Report<'_>,
    source: &mut dyn FnMut(Query<'_>, Reply) -> Reply,
) -> Result<Judged, (Halt, Origin)> {
    let (program, name) = (&sketch.program, &sketch.function(property).name);
    let (mut machine, mut pause) = Machine::start(program, property, &[], report)?;
    for _ in 0..MOST_QUERIES {
        let origin = machine.place(program).1;
        let answer = match pause {
            Pause::Returned(_) => return Ok(Judged::Passes),
            Pause::Failed(failure) => return Ok(Judged::Fails(failure)),
            Pause::Raised(exception) => {
                let message = format!(
                    "the property {name} raises {}",
                    Speller { elapsed: 0 }.exception(sketch, &exception)
                );
                return Err((Halt::Unsupported(message), exception.origin));
            }
            Pause::Asks(Request::Sql { statement, arguments, replica }) => {
                let storage = &world.storage;
                let database = storage.replica.as_ref().filter(|_| replica).unwrap_or(&storage.database);
                // Later than every reading so far.
                let now = Timestamp::Clock(Timestamp::TICKS - 1);
                let mut ids = IdCounter(world.next_fresh);
                let reply = db::query(&sketch.schema, database, statement, &arguments, now, &mut ids);
                let query = Query { plan: statement, arguments: &arguments, now };
                match source(query, reply.map_err(|halt| (halt, origin))?) {
                    Reply::Done { rows, count } => {
                        Ok(result_of(sketch.schema.statement(statement), rows, count))
                    }
                    Reply::Failed(error) => Err(Exception {
                        class: class_of(&error),
                        arguments: vec![Value::text(&error.message)],
                        is_deliberate: false,
                        origin,
                    }),
                    Reply::Waits => unreachable!("a plain read never waits"),
                }
            }
            Pause::Asks(Request::Cache(CacheOperation::Get { key })) => Ok(world.cache.get(&key)),
            Pause::Asks(Request::Calls(function)) => Ok(world.records.calls_of(sketch, function)),
            Pause::Asks(_) => return Err((Halt::Unsupported("a property can only read".into()), origin)),
        };
        pause = machine.resume(program, answer, report)?;
    }
    Err((Halt::Limit(format!("the property {name} read more than {MOST_QUERIES} times")), Origin::default()))
}
