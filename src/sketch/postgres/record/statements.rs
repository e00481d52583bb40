//! Statements, their waits, and what PostgreSQL is free to choose in each.

use super::{DISTINCT_TABLES, Recorder};
use crate::sketch::compile::IdCounter;
use crate::sketch::db::{Level, PlanId, Reply, Server, Session};
use crate::sketch::postgres::freedom::{picks_by_order, scans, takes_numbers};
use crate::sketch::postgres::literals;
use crate::sketch::postgres::schedule::{Action, Answer, DEADLOCK, SessionId, Statement, Turn, Victim};
use crate::sketch::value::{Timestamp, Value};
use crate::sketch::world::Happening;

impl Recorder<'_> {
    pub(super) fn send(&mut self, session: SessionId, text: String, expected: Answer) -> usize {
        let index = self.schedule.statements.len();
        self.schedule.statements.push(Statement {
            text,
            ids: Vec::new(),
            is_serializable: false,
            fails_by_choice: false,
            order_matters: 0..0,
            victim: None,
        });
        self.push(session, Action::Run(index, Some(expected)));
        index
    }

    pub(super) fn run(
        &mut self,
        session: SessionId,
        id: PlanId,
        arguments: &[Value],
        ids: &[Value],
        reply: &Reply,
    ) -> usize {
        let (schema, turn) = (&self.schedule.sketch.schema, self.schedule.turns.len());
        let (plan, speller) = (schema.statement(id), self.speller());
        let expected = Answer::of(speller, plan, reply);
        let text = literals::statement(speller, plan, arguments, expected.is_error("22003"));
        let tables = schema.tables().iter().enumerate().take(DISTINCT_TABLES);
        let used = tables.filter(|(at, _)| (plan.reads | plan.writes) >> at & 1 == 1);
        self.schedule
            .names
            .extend(used.filter_map(|(_, table)| Some(table.name.rsplit('.').next()?.to_owned())));
        let index = self.send(session, text, expected);
        self.schedule.statements[index].order_matters = turn..turn;
        let takes_many = *reply == Reply::Waits && self.rows_taken_alone(id, arguments) > 1;
        self.note_progress(index, id, ids, reply, takes_many);
        index
    }

    pub(super) fn resume(
        &mut self,
        session: SessionId,
        index: usize,
        plan: PlanId,
        ids: &[Value],
        reply: &Reply,
    ) {
        // The server does not pause between the moves that one statement sets off, so only the last of them can be seen.
        let turns = &mut self.schedule.turns;
        let last_sent = turns
            .iter()
            .rev()
            .find_map(|turn| if let Action::Run(index, _) = turn.action { Some(index) } else { None });
        let closes_cycle = last_sent == Some(index);
        for turn in turns.iter_mut().skip(self.cause).filter(|turn| turn.session == session) {
            if let Action::Run(_, expected) | Action::Resume(_, expected) = &mut turn.action {
                *expected = None;
            }
        }
        let expected = Answer::of(self.speller(), self.schedule.sketch.schema.statement(plan), reply);
        self.schedule.statements[index].victim = expected.is_error(DEADLOCK).then_some(if closes_cycle {
            Victim::ClosesCycle
        } else {
            Victim::WaitedBefore
        });
        self.push(session, Action::Resume(index, Some(expected)));
        self.note_progress(index, plan, ids, reply, matches!(reply, Reply::Done { count: 2.., .. }));
    }

    /// Only at a commit must a cycle fail.
    pub(super) fn note_choice(&mut self, happening: &Happening, all: &[Happening]) {
        let by_choice = match happening {
            Happening::Ran { reply: Reply::Failed(error), .. }
            | Happening::Resumed { reply: Reply::Failed(error), .. } => {
                error.message.contains("read/write dependencies")
            }
            Happening::Committed(Err(_)) => {
                all.iter().any(|each| matches!(each, Happening::MayFailHarmlessly { fails: true }))
            }
            _ => false,
        };
        if let Some(Turn { action: Action::Run(index, _) | Action::Resume(index, _), .. }) =
            self.schedule.turns.last()
        {
            self.schedule.statements[*index].fails_by_choice |= by_choice;
        }
    }

    /// How many rows a statement would take if no transaction were open.
    fn rows_taken_alone(&self, plan: PlanId, arguments: &[Value]) -> u64 {
        let (schema, world) = (&self.schedule.sketch.schema, &self.schedule.world);
        let (database, sessions) =
            (&mut world.storage.database.clone(), &mut [Session::begin(Level::ReadCommitted)]);
        sessions[0].set_clock(Timestamp::Clock(Timestamp::TICKS - 1));
        let environment = &mut IdCounter(world.next_fresh);
        match (Server { schema, database, sessions, me: 0, environment }).execute(plan, arguments) {
            Ok(Reply::Done { count, .. }) => count,
            _ => 0,
        }
    }

    /// The order of its scan decides which rows a statement holds while it waits, and which of them gets which id.
    fn note_progress(
        &mut self,
        index: usize,
        plan: PlanId,
        ids: &[Value],
        reply: &Reply,
        waits_among_many: bool,
    ) {
        let (plan, speller) = (self.schedule.sketch.schema.statement(plan), self.speller());
        let statement = &mut self.schedule.statements[index];
        statement.ids.extend(ids.iter().filter_map(|id| literals::cell(speller, id)));
        let numbers_many = matches!(reply, Reply::Done { count: 2.., .. })
            && (statement.ids.len() > 1 || takes_numbers(&statement.text));
        if picks_by_order(&statement.text) || (waits_among_many || numbers_many) && scans(&statement.text) {
            statement.order_matters.end =
                if plan.is_plain_read { statement.order_matters.start + 1 } else { usize::MAX };
        }
    }
}
