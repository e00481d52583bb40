//! Steps that use the database: statements, waits, and the edges of transactions.

use std::cell::RefCell;
use std::sync::Arc;

use super::actor::{Actor, Next, Transaction, Work};
use super::decide::{Decider, Question};
use super::report::Happening;
use super::step::{Answer, Stepped, Stepper};
use crate::sketch::compile::IdCounter;
use crate::sketch::db::{self, Environment, Level, Plan, PlanId, Reply, Server, Session, SqlError, Wanted};
use crate::sketch::halt::Halt;
use crate::sketch::python::{Class, Exception, Isolation};
use crate::sketch::value::{Row, Timestamp, Value, fresh};

/// The world, as one operation of the database sees it.
struct Surroundings<'a> {
    ids: IdCounter,
    /// `None` once a harmless failure is ruled out.
    decider: Option<&'a mut dyn Decider>,
    harmless_failure: Option<bool>,
    wanted: RefCell<Vec<Wanted>>,
}

impl Environment for Surroundings<'_> {
    fn fresh(&mut self) -> Value {
        self.ids.fresh()
    }

    fn hear_of(&self, wanted: Wanted) {
        self.wanted.borrow_mut().push(wanted);
    }

    fn fails_harmlessly(&mut self) -> bool {
        let Some(decider) = &mut self.decider else { return false };
        *self.harmless_failure.insert(decider.pick(Question::HarmlessFailure) == 1)
    }
}

impl Stepper<'_, '_> {
    pub(super) fn begin_block(
        &mut self,
        actor: &mut Actor,
        level: Option<Isolation>,
        block: u32,
    ) -> Stepped<Answer> {
        let level = level.map(|level| match level {
            Isolation::ReadCommitted => Level::ReadCommitted,
            Isolation::RepeatableRead => Level::RepeatableRead,
            Isolation::Serializable => Level::Serializable,
        });
        match &mut actor.top().transaction {
            Some(open) if level.is_some_and(|level| level != open.level) => {
                return Err(self.refuse(
                    actor,
                    "a nested transaction is a savepoint, and cannot change the isolation level",
                ));
            }
            Some(open) if open.session.is_aborted() => {
                let message =
                    "current transaction is aborted, commands ignored until end of transaction block";
                return Ok(Err(self.exception(actor, Class::Error, message)));
            }
            Some(open) => {
                open.session.savepoint();
                open.savepoints.push(open.outbox.len());
                self.report.tell(|| Happening::Savepoint);
            }
            none => {
                let level = level.unwrap_or(Level::ReadCommitted);
                let wants_clock = self.sketch.reads_clock(&self.sketch.program.blocks[block as usize]);
                *none = Some(Transaction::begin(level, wants_clock, false));
                self.report.tell(|| Happening::Began { level, is_implicit: false });
            }
        }
        Ok(Ok(Value::None))
    }

    pub(super) fn add_to_outbox(&mut self, actor: &mut Actor, work: Work, wait: i64) -> Stepped<Answer> {
        match &mut actor.top().transaction {
            Some(open) if open.outbox.len() == super::MOST_ACTORS => {
                Err(self.limit(super::too_many_actors()))
            }
            Some(open) => {
                open.outbox.push((work, wait));
                Ok(Ok(Value::None))
            }
            None => Err(self.refuse(actor, "`outbox` needs an open transaction; outside one, use `send`")),
        }
    }

    pub(super) fn run_statement(
        &mut self,
        actor: &mut Actor,
        id: PlanId,
        arguments: &[Value],
        on_replica: bool,
    ) -> Stepped {
        let (plan, first_fresh) = (self.sketch.schema.statement(id), self.world.next_fresh);
        let stands_alone = on_replica || plan.is_plain_read && actor.top().transaction.is_none();
        let mut now = None;
        let reply = if stands_alone {
            now = plan.reads_clock.then(|| self.read_clock()).transpose()?;
            self.read_committed_rows(id, arguments, on_replica, now)
        } else {
            let transaction = actor.top().transaction.get_or_insert_with(|| {
                self.report.tell(|| Happening::Began { level: Level::ReadCommitted, is_implicit: true });
                Transaction::begin(Level::ReadCommitted, plan.reads_clock, true)
            });
            if std::mem::take(&mut transaction.wants_clock) {
                transaction.session.set_clock(*now.insert(self.read_clock()?));
            }
            let is_stable = plan.target.is_some_and(|target| target.is_stable(self.sketch.upheaval));
            self.report.footprint.waits_plainly =
                is_stable && now.is_none() && transaction.level == Level::ReadCommitted;
            self.on_server(actor, Some(id), |server| server.execute(id, arguments))
        };
        let (reply, fresh) = self.checked(actor, reply, first_fresh)?;
        self.report.tell(|| Happening::Ran {
            plan: id,
            arguments: arguments.to_vec(),
            on_replica,
            now,
            fresh,
            reply: reply.clone(),
        });
        self.take_reply(actor, id, reply)
    }

    fn read_committed_rows(
        &mut self,
        id: PlanId,
        arguments: &[Value],
        on_replica: bool,
        now: Option<Timestamp>,
    ) -> Result<Reply, Halt> {
        let storage = &self.world.storage;
        let database = storage.replica.as_ref().filter(|_| on_replica).unwrap_or(&storage.database);
        let mut ids = IdCounter(self.world.next_fresh);
        let now = now.unwrap_or(Timestamp::Clock(0));
        let reply = db::query(&self.sketch.schema, database, id, arguments, now, &mut ids);
        self.world.next_fresh = ids.0;
        reply
    }

    pub(super) fn resume_statement(&mut self, actor: &mut Actor, plan: PlanId) -> Stepped {
        let first_fresh = self.world.next_fresh;
        let reply = self.on_server(actor, None, |server| server.resume());
        let (reply, fresh) = self.checked(actor, reply, first_fresh)?;
        self.report.tell(|| Happening::Resumed { plan, fresh, reply: reply.clone() });
        self.take_reply(actor, plan, reply)
    }

    pub(super) fn fail_as_victim(&mut self, actor: &mut Actor) -> Stepped {
        let Next::Resume(plan) = actor.top().next else { unreachable!("a victim waits") };
        let reply = Reply::Failed(self.on_server(actor, None, |server| server.fail_as_victim()));
        self.report.tell(|| Happening::Resumed { plan, fresh: Vec::new(), reply: reply.clone() });
        self.take_reply(actor, plan, reply)
    }

    /// With the ids that the statement made.
    fn checked(
        &mut self,
        actor: &Actor,
        reply: Result<Reply, Halt>,
        first_fresh: u32,
    ) -> Stepped<(Reply, Vec<Value>)> {
        let reply = reply.map_err(|halt| self.halt(halt, self.place(actor)))?;
        self.check_fresh()?;
        Ok((reply, (first_fresh..self.world.next_fresh).map(fresh::id).collect()))
    }

    fn take_reply(&mut self, actor: &mut Actor, plan: PlanId, reply: Reply) -> Stepped {
        let is_implicit = actor.top().transaction.as_ref().is_some_and(|open| open.is_implicit);
        match reply {
            Reply::Waits => actor.top().next = Next::Resume(plan),
            Reply::Done { rows, count } => {
                let result = result_of(self.sketch.schema.statement(plan), rows, count);
                if !is_implicit {
                    return self.answer(actor, Ok(result));
                }
                actor.top().next = Next::Autocommit(result);
            }
            Reply::Failed(error) => {
                if is_implicit {
                    self.roll_back(actor);
                }
                return self.answer(actor, Err(self.raise(actor, &error)));
            }
        }
        Ok(())
    }

    pub(super) fn leave_block(&mut self, actor: &mut Actor, by_exception: bool) -> Stepped {
        let open = actor.top().transaction.as_mut().expect("a block is open");
        let keeps = !by_exception && !open.session.is_aborted();
        match open.savepoints.pop() {
            Some(sent_before) => {
                if !keeps {
                    open.outbox.truncate(sent_before);
                }
                self.on_server(actor, None, |server| server.leave_savepoint(keeps));
                self.report.tell(|| Happening::LeftSavepoint { keeps });
            }
            None if keeps => return self.commit(actor, Value::None),
            None => self.roll_back(actor),
        }
        self.answer(actor, Ok(Value::None))
    }

    pub(super) fn commit(&mut self, actor: &mut Actor, result: Value) -> Stepped {
        actor.top().session().into_iter().for_each(|session| self.report.footprint.include(session, true));
        let committed = self.on_server(actor, None, |server| server.commit());
        let committed = committed.map_err(|halt| self.halt(halt, self.place(actor)))?;
        let closed = actor.top().transaction.take().expect("a transaction is open");
        self.report.tell(|| Happening::Committed(committed.clone()));
        if let Err(error) = committed {
            return self.answer(actor, Err(self.raise(actor, &error)));
        }
        for (work, wait) in closed.outbox {
            self.send(actor, work, wait)?;
        }
        self.answer(actor, Ok(result))
    }

    fn roll_back(&mut self, actor: &mut Actor) {
        self.drop_transaction(actor);
        self.report.tell(|| Happening::RolledBack);
    }

    pub(super) fn drop_transaction(&mut self, actor: &mut Actor) {
        if actor.top().transaction.is_some() {
            self.on_server(actor, None, |server| server.rollback());
            actor.top().transaction = None;
        }
    }

    fn raise(&self, actor: &Actor, error: &SqlError) -> Exception {
        self.exception(actor, class_of(error), &error.message)
    }

    /// Runs one operation of the last attempt's session, beside the sessions that it can meet.
    fn on_server<R>(
        &mut self,
        actor: &mut Actor,
        plan: Option<PlanId>,
        operation: impl FnOnce(&mut Server<'_>) -> R,
    ) -> R {
        let (schema, world) = (&self.sketch.schema, &mut *self.world);
        let own = actor.top().session().expect("a transaction is open").clone();
        let touched = db::touched(schema, &own, plan);
        self.report.footprint.include(&own, false);
        // A place is a slot, or `None` for this actor, and the depth of an attempt.
        let (mut places, mut sessions) = (vec![(None, actor.attempts().len() - 1)], vec![own]);
        let callers = &actor.attempts()[..places[0].1];
        for (slot, attempts) in
            world.actors().map(|(slot, other)| (Some(slot), other.attempts())).chain([(None, callers)])
        {
            for (depth, attempt) in attempts.iter().enumerate() {
                if let Some(session) = attempt.session().filter(|session| session.interest() & touched != 0) {
                    places.push((slot, depth));
                    sessions.push(session.clone());
                }
            }
        }
        let decider = if actor.has_failed_harmlessly { None } else { Some(&mut *self.decider as _) };
        let mut surroundings = Surroundings {
            ids: IdCounter(world.next_fresh),
            decider,
            harmless_failure: None,
            wanted: RefCell::default(),
        };
        let mut database = world.storage.database.clone();
        let environment = &mut surroundings;
        let result = operation(&mut Server {
            schema,
            database: &mut database,
            sessions: &mut sessions,
            me: 0,
            environment,
        });
        world.next_fresh = surroundings.ids.0;
        self.report.footprint.wanted.append(surroundings.wanted.get_mut());
        if let Some(fails) = surroundings.harmless_failure {
            actor.has_failed_harmlessly = fails;
            self.report.tell(|| Happening::MayFailHarmlessly { fails });
        }
        if database != world.storage.database {
            Arc::make_mut(&mut world.storage).database = database;
        }
        for ((slot, depth), session) in places.into_iter().zip(sessions) {
            match slot.and_then(|slot| world.actors[slot].as_mut()) {
                Some(other) if other.attempts()[depth].session() == Some(&session) => {}
                Some(other) => put_session(Arc::make_mut(other), depth, session),
                None => put_session(actor, depth, session),
            }
        }
        result
    }
}

fn put_session(actor: &mut Actor, depth: usize, session: Session) {
    actor.attempts_mut()[depth].transaction.as_mut().expect("the session came from here").session = session;
}

/// What `sql` gives.
pub(super) fn result_of(plan: &Plan, rows: Vec<Vec<Value>>, count: u64) -> Value {
    let Some(columns) = &plan.columns else { return Value::Int(count as i64) };
    Value::list(
        rows.into_iter()
            .map(|values| Value::Row(Arc::new(Row { columns: Arc::clone(columns), values })))
            .collect(),
    )
}

pub fn class_of(error: &SqlError) -> Class {
    match error.sqlstate {
        "23505" => Class::UniqueViolation,
        "23514" => Class::CheckViolation,
        "23502" => Class::NotNullViolation,
        "23503" => Class::ForeignKeyViolation,
        "40001" => Class::SerializationFailure,
        "40P01" => Class::Deadlock,
        "55P03" => Class::LockNotAvailable,
        _ => Class::Error,
    }
}
