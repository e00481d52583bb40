//! Plays a trace, and notes what it asks of the database.

mod statements;
mod transactions;

use std::collections::HashMap;

use itertools::Itertools;

use super::definitions::{Definition, Need, definitions};
use super::literals::{self, uuid};
use super::schedule::{Action, Ending, OBSERVER, REPLICA, Schedule, SessionId, Turn, set_clock, set_ids};
use super::words::{SUPPORT, rewritten, words};
use crate::check::CheckError;
use crate::finding::trace::Trace;
use crate::sketch::compile::Sketch;
use crate::sketch::db::{Level, Reply, Tables};
use crate::sketch::python::Role;
use crate::sketch::spelling::Speller;
use crate::sketch::story::{Move, Narrator, Retraced};
use crate::sketch::value::{Timestamp, fresh};
use crate::sketch::world::{self, Cause, Happening, Mark, Picks, Report, World};

/// The tables that have a bit of their own in [`Tables`].
const DISTINCT_TABLES: usize = 62;

struct Recorder<'a> {
    schedule: Schedule<'a>,
    /// By slot and depth.
    attempts: HashMap<(usize, usize), Attempt>,
    is_shown: bool,
    /// The first turn of the move that has let the waiters go on.
    cause: usize,
    /// Of the attempt that moves.
    actor: String,
}

#[derive(Default)]
struct Attempt {
    /// It connects for its first statement.
    session: Option<SessionId>,
    /// They go with its next statement, after the reading of the clock that this takes.
    pending: Vec<String>,
    transaction: Transaction,
}

#[derive(Default)]
struct Transaction {
    is_serializable: bool,
    /// The turn of its `begin`, if it is one statement outside `transaction()`.
    implicit_begin: Option<usize>,
    is_implicit: bool,
    statements: Vec<usize>,
    writes: Tables,
}

impl<'a> Schedule<'a> {
    /// It is an error if the trace does not violate on the sketch as it is now.
    pub fn of(sketch: &'a Sketch, trace: &Trace) -> Result<Self, CheckError> {
        let lost = || CheckError::Internal(format!("a trace of {} cannot be played again", trace.obligation));
        let (scenario, Retraced::Shows(execution, mark)) = sketch.retrace(trace)? else { return Err(lost()) };
        let mut narrator = Narrator::new(sketch, &scenario, &execution.picks);
        let mut recorder = Recorder::new(sketch, narrator.world.clone(), mark);
        let mut report = Report { spell: Some(&|_| String::new()), ..Report::default() };
        scenario.set_up(sketch, &mut Picks::following(&execution.picks), &mut report);
        recorder.hear_all(0, 0, &report.happenings);
        recorder.inspect(OBSERVER, Tables::MAX, None);
        let end_of_set_up = recorder.schedule.turns.len();
        let orders = recorder.schedule.statements.iter_mut().map(|statement| &mut statement.order_matters);
        orders.filter(|turns| turns.start < turns.end).for_each(|turns| turns.end = end_of_set_up);
        for played in &execution.played {
            if !narrator.play(played) {
                return Err(lost());
            }
            let before = std::mem::replace(&mut recorder.schedule.world, narrator.world.clone());
            (recorder.schedule.steps, recorder.is_shown) = (narrator.steps.len(), !played.is_silent);
            recorder.actor = narrator.steps[narrator.steps.len() - 1].actor.clone();
            if !before.ordinary_moves(sketch, &scenario).1 {
                recorder.cause = recorder.schedule.turns.len();
            }
            recorder.follow(&played.made, &before, &narrator.happenings);
        }
        Ok(recorder.finish())
    }
}

impl<'a> Recorder<'a> {
    fn new(sketch: &'a Sketch, world: World, mark: Mark) -> Self {
        let ending = match mark {
            Mark::Failed { function, assertion }
                if matches!(sketch.function(function).role, Role::Property { .. }) =>
            {
                Ending::Property { function, assertion }
            }
            Mark::Stuck(_) => Ending::Stuck,
            _ => Ending::Step,
        };
        let (definitions, names, statements, turns, attempts) = Default::default();
        let sessions = vec!["the observer".into(), "the replica".into()];
        let schedule = Schedule {
            sketch,
            definitions,
            names,
            sessions,
            statements,
            turns,
            ending,
            world,
            steps: 1,
            renumbered_at: None,
        };
        Self { schedule, attempts, is_shown: true, cause: 0, actor: "the scenario".into() }
    }

    fn speller(&self) -> Speller {
        Speller { elapsed: self.schedule.world.elapsed }
    }

    fn push(&mut self, session: SessionId, action: Action) {
        self.schedule.turns.push(Turn {
            step: self.schedule.steps,
            is_shown: self.is_shown,
            session,
            action,
        });
    }

    fn follow(&mut self, made: &Move, before: &World, happenings: &[Happening]) {
        if self.schedule.world.next_tick < before.next_tick {
            self.schedule.renumbered_at.get_or_insert(self.schedule.steps);
        }
        match made {
            Move::SwitchReplica if before.storage.replica.is_some() => {
                self.push(REPLICA, Action::Control("rollback".into()))
            }
            Move::SwitchReplica => self.push(
                REPLICA,
                Action::Control(
                    "begin isolation level repeatable read; select 'the replica stops here'".into(),
                ),
            ),
            Move::Act(taken) if let Some(actor) = before.actor(taken.slot) => {
                let depth = match taken.action {
                    world::Action::Crash { depth } => depth.into(),
                    _ => actor.attempts().len().saturating_sub(1),
                };
                if !self.is_shown {
                    let work = actor.attempts().get(depth).map_or(&actor.work, |attempt| &attempt.work);
                    self.actor = self.speller().call(self.schedule.sketch, work.function, &work.arguments);
                }
                let end = self.hear_all(taken.slot, depth, happenings);
                if let Some((session, writes)) = end {
                    self.inspect(session, writes, Some(before));
                }
            }
            _ => {}
        }
    }

    /// Gives the session that committed last, and the tables that it may have written.
    fn hear_all(
        &mut self,
        slot: usize,
        mut depth: usize,
        happenings: &[Happening],
    ) -> Option<(SessionId, Tables)> {
        let mut committed = None;
        for happening in happenings {
            let mut attempt = self.attempts.remove(&(slot, depth)).unwrap_or_default();
            if let Happening::Ended { .. } | Happening::Crashed { .. } = happening {
                self.end(attempt, happening, slot, depth);
                depth = depth.saturating_sub(1);
                continue;
            }
            let writes = attempt.transaction.writes;
            self.hear(&mut attempt, happening);
            self.note_choice(happening, happenings);
            if let Happening::Committed(Ok(())) = happening {
                committed = attempt.session.map(|session| (session, writes));
            }
            self.attempts.insert((slot, depth), attempt);
            depth += usize::from(matches!(happening, Happening::Started { cause: Cause::Called, .. }));
        }
        committed
    }

    fn end(&mut self, mut attempt: Attempt, how: &Happening, slot: usize, depth: usize) {
        if let Some(session) = attempt.session {
            self.push(session, Action::Disconnect);
            self.close(&mut attempt);
        }
        if let Happening::Crashed { orphan: Some(orphan), .. } = *how {
            let callees =
                self.attempts.extract_if(|&(other, at), _| other == slot && at > depth).collect_vec();
            self.attempts
                .extend(callees.into_iter().map(|((_, at), callee)| ((orphan, at - depth - 1), callee)));
        }
    }

    fn hear(&mut self, attempt: &mut Attempt, happening: &Happening) {
        let speller = self.speller();
        let clock = |now: &Option<Timestamp>| now.map(|now| set_clock(&literals::time(speller, now)));
        match happening {
            &Happening::Began { level, is_implicit } => {
                attempt.transaction = Transaction {
                    is_serializable: level == Level::Serializable,
                    is_implicit,
                    ..Transaction::default()
                };
                attempt.pending.push(match level {
                    Level::ReadCommitted => "begin".into(),
                    Level::RepeatableRead => "begin isolation level repeatable read".into(),
                    Level::Serializable => "begin isolation level serializable".into(),
                });
            }
            Happening::Savepoint => attempt.pending.push("savepoint nested".into()),
            Happening::LeftSavepoint { keeps } => {
                attempt.pending.push(
                    if *keeps { "release nested" } else { "rollback to nested; release nested" }.into(),
                );
                if !attempt.transaction.statements.is_empty() {
                    self.flush(attempt);
                }
            }
            Happening::Ran { plan, arguments, on_replica: true, now, fresh, reply } => {
                // An error must not end the snapshot.
                let is_guarded =
                    matches!(reply, Reply::Failed(_)) && self.schedule.world.storage.replica.is_some();
                for text in clock(now).into_iter().chain(is_guarded.then(|| "savepoint nested".into())) {
                    self.push(REPLICA, Action::Control(text));
                }
                self.run(REPLICA, *plan, arguments, fresh, reply);
                if is_guarded {
                    self.push(REPLICA, Action::Control("rollback to nested".into()));
                }
            }
            Happening::Ran { plan, arguments, now, fresh, reply, .. } => {
                attempt.pending.splice(..0, clock(now));
                let session = self.flush(attempt);
                let transaction = &mut attempt.transaction;
                transaction.implicit_begin = transaction.is_implicit.then(|| self.schedule.turns.len() - 1);
                let index = self.run(session, *plan, arguments, fresh, reply);
                self.schedule.statements[index].is_serializable = transaction.is_serializable;
                transaction.statements.push(index);
                transaction.writes |= self.schedule.sketch.schema.statement(*plan).writes;
            }
            Happening::Resumed { plan, fresh, reply } => {
                let index = *attempt.transaction.statements.last().expect("a statement waits");
                self.resume(attempt.session.expect("it has connected"), index, *plan, fresh, reply);
            }
            Happening::Committed(result) => self.finish_transaction(attempt, Some(result)),
            Happening::RolledBack => self.finish_transaction(attempt, None),
            _ => {}
        }
    }

    fn finish(mut self) -> Schedule<'a> {
        let (sketch, schedule) = (self.schedule.sketch, &mut self.schedule);
        let mut texts = schedule.statements.iter().map(|statement| statement.text.clone()).collect_vec();
        if let Ending::Property { function, .. } = schedule.ending {
            let queries = sketch.function(function).reach.statements.iter();
            texts.extend(
                queries.map(|&id| rewritten(&sketch.schema.statement(id).filled(&|_| " null".into()))),
            );
        }
        schedule.names.extend(texts.iter().flat_map(|text| words(text)).map(|word| word.name()));
        let own = definitions(&sketch.schema.statements());
        if texts
            .iter()
            .chain(own.iter().map(|definition| &definition.text))
            .any(|text| text.contains("disproof."))
        {
            let ids = (0..sketch.initial.1.min(fresh::COUNT)).map(uuid).collect_vec();
            let settings =
                [set_clock(&literals::time(Speller::default(), Timestamp::Clock(0))), set_ids(&ids)];
            let support = SUPPORT.map(str::to_owned).into_iter().chain(settings);
            schedule.definitions.extend(support.map(|text| Definition { text, need: Need::Always }));
        }
        schedule.definitions.extend(own);
        self.schedule
    }
}
