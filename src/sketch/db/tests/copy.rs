//! Drives our database as the model checker does.

use itertools::Itertools;

use super::step::{Command, Seen, Step, spell};
use crate::sketch::db::transaction::RowLock;
use crate::sketch::db::{
    Database, Environment, Level, Parameter, PlanId, Reply, Schema, Server, Session, SqlError, blockers,
    touched,
};
use crate::sketch::halt::Halt;
use crate::sketch::snippet::Snippet;
use crate::sketch::value::{Timestamp, Value, fresh};
use crate::source::Diagnostic;

pub const SESSIONS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    ids: u32,
    /// How many chances of a harmless failure it lets pass before it takes one.
    pub fails_after: Option<usize>,
    pub chances: usize,
}

impl Environment for Choices {
    fn fresh(&mut self) -> Value {
        self.ids += 1;
        fresh::id(self.ids)
    }

    fn fails_harmlessly(&mut self) -> bool {
        self.chances += 1;
        self.fails_after == Some(self.chances - 1)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Copy {
    pub database: Database,
    pub sessions: [Option<Session>; SESSIONS],
    /// The statement that each session ran last.
    plans: [PlanId; SESSIONS],
    /// Whose transaction ends with its statement.
    is_implicit: [bool; SESSIONS],
    pub choices: Choices,
    /// Whose latest operation failed on read/write dependencies.
    pub was_doomed: [bool; SESSIONS],
    /// An exclusive lock has been let go on a row that still has a holder.
    pub has_dead_lock_mark: bool,
    ticks: i64,
}

pub fn refusal(problems: &[Diagnostic], text: &str) -> String {
    let words = |problem: &Diagnostic| {
        let place = problem
            .origin
            .and_then(|origin| text.get(origin.start as usize..origin.end as usize))
            .unwrap_or_default();
        format!(
            "[{place}] {}{}",
            problem.message,
            problem.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default()
        )
    };
    problems.iter().map(words).collect::<Vec<_>>().join(" and ")
}

pub fn load(text: &str) -> Result<(Schema, Copy), String> {
    let schema =
        Schema::read(&[Snippet::verbatim(text, 0, 0)]).map_err(|problems| refusal(&problems, text))?;
    let mut choices = Choices::default();
    let database = schema.initial(&mut choices).map_err(|problem| refusal(&[problem], text))?;
    Ok((
        schema,
        Copy {
            database,
            sessions: Default::default(),
            plans: [0; SESSIONS],
            is_implicit: [false; SESSIONS],
            choices,
            was_doomed: [false; SESSIONS],
            has_dead_lock_mark: false,
            ticks: 0,
        },
    ))
}

/// Plans the command's statement, if it has one.
pub fn prepare(schema: &mut Schema, command: &Command) -> Result<Option<PlanId>, String> {
    let Command::Sql(sql, _) = command else { return Ok(None) };
    schema.plan(&Snippet::verbatim(sql, 1, 0)).map(Some).map_err(|problems| refusal(&problems, sql))
}

impl Copy {
    /// Whether the command makes sense now. Shrinking leaves some that do not.
    pub fn allows(&self, step: &Step) -> bool {
        match (&step.command, &self.sessions[step.session]) {
            (command, None) => matches!(command, Command::Begin(_) | Command::Sql(..)),
            (_, Some(session)) if session.is_waiting() => false,
            (Command::Begin(_) | Command::Resume | Command::Victim, _) => false,
            (Command::Savepoint, Some(session)) => !session.is_aborted(),
            (Command::Release, Some(session)) => !session.is_aborted() && !session.savepoints.is_empty(),
            (Command::Undo, Some(session)) => !session.savepoints.is_empty(),
            _ => true,
        }
    }

    /// The committed rows of all tables, without their times and ids.
    pub fn rows(&self) -> Vec<Vec<String>> {
        self.database
            .tables
            .iter()
            .flat_map(|rows| rows.iter())
            .map(|row| row.iter().map(spell).collect())
            .collect()
    }

    /// Whether a snapshot shows a row that was deleted since, beside the one that the session has put in its place.
    pub fn sees_key_twice(&self, schema: &Schema, me: usize) -> bool {
        let (Some(session), catalog) = (&self.sessions[me], &schema.catalog) else { return false };
        catalog.tables.iter().enumerate().any(|(at, table)| {
            let rows = session.view(catalog, &self.database, at);
            table
                .unique
                .iter()
                .any(|index| !rows.iter().filter_map(|row| index.key(&row.values).ok()?).all_unique())
        })
    }

    pub fn is_waiting(&self, me: usize) -> bool {
        self.sessions[me].as_ref().is_some_and(Session::is_waiting)
    }

    pub fn blockers(&self, schema: &Schema, me: usize) -> Vec<usize> {
        let idle = Session::begin(Level::ReadCommitted);
        blockers(
            schema,
            &self.sessions.iter().map(|session| session.as_ref().unwrap_or(&idle)).collect::<Vec<_>>(),
            me,
        )
    }

    /// No lock is in its way, but only earlier waiters.
    pub fn waits_only_in_line(&self, me: usize) -> bool {
        self.holders(me) == 0
    }

    fn holders(&self, me: usize) -> usize {
        let waiter = self.sessions[me].as_ref().expect("it waits");
        (0..SESSIONS)
            .filter(|other| *other != me)
            .filter_map(|other| self.sessions[other].as_ref())
            .filter(|other| waiter.is_held_up_by(other))
            .count()
    }

    /// PostgreSQL waits for the holders of a row one at a time, and finds a deadlock only when it gets to the one in it.
    pub fn hides_deadlock(&self, schema: &Schema) -> bool {
        (0..SESSIONS).any(|member| self.is_deadlocked(schema, member) && self.holders(member) > 1)
    }

    pub fn is_deadlocked(&self, schema: &Schema, me: usize) -> bool {
        let mut reached = self.blockers(schema, me);
        for _ in 0..SESSIONS {
            reached.extend(reached.clone().into_iter().flat_map(|other| self.blockers(schema, other)));
            reached.sort_unstable();
            reached.dedup();
        }
        reached.contains(&me)
    }

    /// A statement outside `begin` commits as soon as it is done.
    pub fn step(&mut self, schema: &Schema, me: usize, command: &Command, plan: Option<PlanId>) -> Seen {
        if plan.is_some() && self.sessions[me].is_none() {
            self.is_implicit[me] = true;
            self.apply(schema, me, &Command::Begin(Level::ReadCommitted), None);
        }
        let seen = self.apply(schema, me, command, plan);
        if seen != Seen::Waits && std::mem::take(&mut self.is_implicit[me]) {
            self.apply(
                schema,
                me,
                if matches!(seen, Seen::Refused(_)) { &Command::Rollback } else { &Command::Commit },
                None,
            );
        }
        seen
    }

    fn apply(&mut self, schema: &Schema, me: usize, command: &Command, plan: Option<PlanId>) -> Seen {
        if let Command::Begin(level) = command {
            self.ticks += 1;
            self.sessions[me].insert(Session::begin(*level)).set_clock(Timestamp::Clock(self.ticks));
            return Seen::Ok;
        }
        self.plans[me] = plan.unwrap_or(self.plans[me]);
        // Only the sessions that matter are passed, and in another order.
        let tables = touched(schema, self.sessions[me].as_ref().expect("a transaction is open"), plan);
        let matters = |other: &usize| {
            *other == me
                || self.sessions[*other].as_ref().is_some_and(|session| session.interest() & tables != 0)
        };
        let present: Vec<_> = (0..SESSIONS).rev().filter(matters).collect();
        let mut sessions: Vec<_> =
            present.iter().map(|&index| self.sessions[index].take().unwrap()).collect();
        let place = present.iter().position(|&index| index == me).unwrap();
        let locks_before = sessions[place].work.locks.clone();
        let server = Server {
            schema,
            database: &mut self.database,
            sessions: &mut sessions,
            me: place,
            environment: &mut self.choices,
        };
        let seen = operate(server, command, self.plans[me], &mut self.was_doomed[me]);
        // A commit can move the rows of a table, so this goes by tables.
        self.has_dead_lock_mark |= locks_before.iter().any(|(row, &lock)| {
            lock >= RowLock::NoKeyUpdate
                && sessions[place].work.locks.get(row) < Some(&lock)
                && sessions.iter().any(|other| other.work.locks.keys().any(|held| held.0 == row.0))
        });
        // A statement that fails in a savepoint can take such a lock and let it go.
        self.has_dead_lock_mark |=
            matches!(seen, Ok(Seen::Error(_))) && !sessions[place].work.locks.is_empty();
        for (index, session) in present.into_iter().zip(sessions) {
            self.sessions[index] =
                (index != me || !matches!(command, Command::Commit | Command::Rollback)).then_some(session);
        }
        seen.unwrap_or_else(|(Halt::Limit(reason) | Halt::Unsupported(reason))| Seen::Refused(reason))
    }
}

fn operate(mut server: Server, command: &Command, plan: PlanId, was_doomed: &mut bool) -> Result<Seen, Halt> {
    let mut failed = |error: SqlError| {
        *was_doomed = error.message.contains("read/write dependencies");
        Seen::Error(error.sqlstate.to_owned())
    };
    let reply = match command {
        Command::Sql(_, arguments) => {
            let by_place = |(index, (parameter, _)): (usize, &(_, _))| match parameter {
                Parameter::Positional(place) => arguments[*place].clone(),
                Parameter::Named(_) => arguments[index].clone(),
            };
            let arguments: Vec<_> =
                server.schema.statement(plan).parameters.iter().enumerate().map(by_place).collect();
            server.execute(plan, &arguments)?
        }
        Command::Resume => server.resume()?,
        Command::Victim => Reply::Failed(server.fail_as_victim()),
        Command::Commit => {
            return Ok(server.commit()?.map_or_else(failed, |()| Seen::Ok));
        }
        _ => {
            match command {
                Command::Savepoint => server.sessions[server.me].savepoint(),
                Command::Release | Command::Undo => server.leave_savepoint(*command == Command::Release),
                _ => server.rollback(),
            }
            return Ok(Seen::Ok);
        }
    };
    Ok(match reply {
        Reply::Done { count, .. } if server.schema.statement(plan).columns.is_none() => Seen::Count(count),
        Reply::Done { rows, .. } => {
            Seen::Rows(rows.iter().map(|row| row.iter().map(spell).collect()).collect())
        }
        Reply::Failed(error) => failed(error),
        Reply::Waits => Seen::Waits,
    })
}
