//! The operations of one session among others.

use super::catalog::ALL_TABLES;
use super::error::{FOREIGN_KEY_VIOLATION, Outcome, SERIALIZATION_FAILURE, SqlError, Stop, UNIQUE_VIOLATION};
use super::footprint::Wanted;
use super::run::{Activity, Run};
use super::transaction::{
    Awaited, Progress, Version, dependency_failure, is_doomed, join_queue, leave_queue, may_fail, publish,
    tell_of_commit, tell_of_reads,
};
use super::tree::Rows;
use super::types::Type;
use super::{Database, Level, PlanId, Schema, Session, Tables};
use crate::sketch::halt::Halt;
use crate::sketch::value::{Timestamp, Value};

/// What the database cannot decide by itself.
pub trait Environment {
    /// For `gen_random_uuid()`.
    fn fresh(&mut self) -> Value;
    /// PostgreSQL may raise a serialization failure here, though nothing forces it to yet. Does it?
    /// A statement can ask more than once.
    fn fails_harmlessly(&mut self) -> bool;
    /// A statement is about to ask whether another session holds this.
    fn hear_of(&self, _wanted: Wanted) {}
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// `rows` is empty if the plan has no columns. `count` is that of the command tag.
    Done { rows: Vec<Vec<Value>>, count: u64 },
    /// The transaction is aborted, and has let go of what it took since the innermost savepoint.
    Failed(SqlError),
    /// It keeps what it has done so far. Call `resume` once `blockers` is empty.
    Waits,
}

/// The database with its open transactions, for one operation by `sessions[me]`.
pub struct Server<'a> {
    pub schema: &'a Schema,
    pub database: &'a mut Database,
    pub sessions: &'a mut [Session],
    pub me: usize,
    pub environment: &'a mut dyn Environment,
}

impl Server<'_> {
    pub fn execute(&mut self, plan: PlanId, arguments: &[Value]) -> Result<Reply, Halt> {
        if self.sessions[self.me].is_aborted {
            let message = "current transaction is aborted, commands ignored until end of transaction block";
            return Ok(Reply::Failed(SqlError::new("25P02", message)));
        }
        self.apart(|server, session| {
            session.start_statement();
            let facts = server.schema.statement(plan);
            if let Some(dependencies) = &mut session.dependencies {
                dependencies.tables_read |= facts.reads;
            }
            let (arguments, tables) = (arguments.to_vec(), facts.reads | facts.writes);
            let progress =
                Progress { plan, arguments, views: Default::default(), journal: Vec::new(), tables };
            server.proceed(session, progress, None)
        })
    }

    /// Goes on with the statement that waited. It may wait again.
    pub fn resume(&mut self) -> Result<Reply, Halt> {
        self.apart(|server, session| {
            let (progress, awaited) = *session.waiting.take().expect("only a waiting session is resumed");
            server.proceed(session, progress, Some(awaited))
        })
    }

    /// Fails the statement that waits, with `40P01`.
    pub fn fail_as_victim(&mut self) -> SqlError {
        self.apart(Self::abort);
        SqlError::new("40P01", "deadlock detected")
    }

    /// Releases the innermost savepoint, or rolls back to it, which also ends an aborted state.
    pub fn leave_savepoint(&mut self, keep: bool) {
        self.apart(|server, session| {
            let Some(saved) = session.savepoints.pop() else { return };
            if std::mem::take(&mut session.is_aborted) || !keep {
                session.return_to(saved, server.sessions);
            } else {
                session.inherit(&saved);
            }
        });
    }

    /// An aborted transaction rolls back, with no error. The caller then drops the session.
    pub fn commit(&mut self) -> Result<Result<(), SqlError>, Halt> {
        let result = self.apart(|server, session| {
            if session.is_aborted {
                return Ok(Ok(()));
            }
            if is_doomed(server.schema, server.database, session, server.sessions)
                || may_fail(session, server.sessions) && server.environment.fails_harmlessly()
            {
                return Ok(Err(dependency_failure()));
            }
            tell_of_commit(server.schema, server.database, session, server.sessions)?;
            publish(&server.schema.catalog, server.database, &session.work, server.sessions);
            Ok(Ok(()))
        });
        self.rollback();
        result
    }

    /// Also while it waits. The caller then drops the session.
    pub fn rollback(&mut self) {
        self.apart(|server, session| {
            session.savepoints.clear();
            server.abort(session);
            *session = Session::begin(session.level);
        });
    }

    /// Takes the session out for the time of `operation`, so that `sessions` are just the others.
    fn apart<T>(&mut self, operation: impl FnOnce(&mut Self, &mut Session) -> T) -> T {
        let mut session =
            std::mem::replace(&mut self.sessions[self.me], Session::begin(Level::ReadCommitted));
        let result = operation(self, &mut session);
        self.sessions[self.me] = session;
        result
    }

    fn abort(&mut self, session: &mut Session) {
        if let Some(waiting) = session.waiting.take() {
            leave_queue(self.sessions, &waiting.1);
        }
        (session.is_aborted, session.stranded_by) = (true, None);
        if let Some(saved) = session.savepoints.last() {
            return session.return_to(saved.clone(), self.sessions);
        }
        session.work = Default::default();
        session.free_stranded(self.sessions);
        tell_of_reads(session, self.sessions);
        (session.now, session.snapshot, session.dependencies) = (None, None, None);
    }

    fn proceed(
        &mut self,
        session: &mut Session,
        mut progress: Progress,
        before: Option<Awaited>,
    ) -> Result<Reply, Halt> {
        let was_doomed = is_doomed(self.schema, self.database, session, self.sessions);
        let survives_failure = !session.savepoints.is_empty();
        let reads_before =
            session.dependencies.as_ref().filter(|_| survives_failure).map(|it| it.reads.clone());
        let mut activity = Activity::default();
        let mut outcome = self.run(session, &mut progress, before.as_ref(), &mut activity);
        // PostgreSQL notices a doom when it draws the last arrow, or else when it next reads or writes a row.
        let notices = activity.wrote || before.is_none() && (activity.found_row || !was_doomed);
        let (can_fail, comes_first) = match &outcome {
            Err(Stop::Halt(_)) => (false, false),
            Err(Stop::Error(error)) => (
                error.sqlstate != SERIALIZATION_FAILURE,
                [UNIQUE_VIOLATION, FOREIGN_KEY_VIOLATION].contains(&error.sqlstate),
            ),
            Ok(_) | Err(Stop::Wait(_)) => (true, true),
        };
        let is_doomed = |session: &Session| is_doomed(self.schema, self.database, session, self.sessions);
        // A row that collides in one index never reaches the others, so only a read that finds its rival is sure to meet it.
        let shows_at = |rival: &Version| {
            let mut session = session.clone();
            session.work.replace(rival.table, rival.id, Some(rival.values.clone()));
            is_doomed(&session)
        };
        if comes_first && notices && is_doomed(session) && activity.collision.as_ref().is_none_or(shows_at)
            || can_fail
                && progress.tables & ALL_TABLES != 0
                && may_fail(session, self.sessions)
                && self.environment.fails_harmlessly()
        {
            outcome = Err(Stop::Error(dependency_failure()));
        }
        let still_queued = |before: &Awaited| matches!(&outcome, Err(Stop::Wait(request)) if request.is_for_same_thing(&before.request));
        let kept_place = before.as_ref().filter(|before| still_queued(before)).map(|before| before.place);
        if let (Some(before), None) = (&before, kept_place) {
            leave_queue(self.sessions, before);
        }
        match outcome {
            Ok(reply) => {
                session.work.tidy(&self.schema.catalog);
                Ok(reply)
            }
            Err(Stop::Wait(request)) => {
                let place = kept_place.unwrap_or_else(|| join_queue(self.sessions, &request));
                session.waiting = Some(Box::new((progress, Awaited { request: *request, place })));
                Ok(Reply::Waits)
            }
            Err(Stop::Error(error)) => {
                // PostgreSQL raises it in place of drawing the arrow, and the transaction has learnt nothing.
                if let (Some(dependencies), Some(reads), SERIALIZATION_FAILURE) =
                    (&mut session.dependencies, reads_before, error.sqlstate)
                {
                    dependencies.reads = reads;
                }
                self.abort(session);
                Ok(Reply::Failed(error))
            }
            Err(Stop::Halt(halt)) => Err(halt),
        }
    }

    fn run(
        &mut self,
        session: &mut Session,
        progress: &mut Progress,
        before: Option<&Awaited>,
        activity: &mut Activity,
    ) -> Outcome<Reply> {
        let signature: Vec<_> = progress.arguments.iter().map(Type::of_argument).collect::<Outcome<_>>()?;
        let statement = self.schema.specialised(progress.plan, &signature).map_err(Stop::Halt)?;
        for source in &statement.sources {
            if let Rows::Table(table) = source.rows {
                progress
                    .views
                    .entry(table)
                    .or_insert_with(|| session.view(&self.schema.catalog, self.database, table));
            }
        }
        let granted = before.map(|before| &before.request);
        Run::new(self, session, &statement, &signature, progress, granted, activity).finish()
    }
}

/// The tables through which the next operation of `session` can meet another session: running `plan`, or with
/// `None`, resuming, failing, leaving a savepoint, committing or rolling back.
pub fn touched(schema: &Schema, session: &Session, plan: Option<PlanId>) -> Tables {
    let own = plan.map_or_else(|| session.holdings(), |plan| schema.statement(plan).writes);
    own | if session.level == Level::Serializable || session.affects_waiters() { ALL_TABLES } else { 0 }
}

/// A plain read of committed rows, outside any transaction.
pub fn query(
    schema: &Schema,
    database: &Database,
    plan: PlanId,
    arguments: &[Value],
    now: Timestamp,
    environment: &mut dyn Environment,
) -> Result<Reply, Halt> {
    let sessions = &mut [Session::begin(Level::ReadCommitted)];
    sessions[0].set_clock(now);
    Server { schema, database: &mut database.clone(), sessions, me: 0, environment }.execute(plan, arguments)
}
