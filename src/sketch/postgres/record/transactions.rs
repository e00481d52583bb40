//! The edges of transactions, and the tables that they leave.

use super::{Attempt, DISTINCT_TABLES, Recorder};
use crate::sketch::db::{SqlError, Tables};
use crate::sketch::postgres::literals::quoted_name;
use crate::sketch::postgres::schedule::{Action, Answer, SessionId};
use crate::sketch::world::World;

impl Recorder<'_> {
    pub(super) fn flush(&mut self, attempt: &mut Attempt) -> SessionId {
        let session = *attempt.session.get_or_insert_with(|| {
            self.schedule.sessions.push(self.actor.clone());
            self.schedule.sessions.len() - 1
        });
        attempt.pending.drain(..).for_each(|text| self.push(session, Action::Control(text)));
        session
    }

    /// `None` rolls back.
    pub(super) fn finish_transaction(
        &mut self,
        attempt: &mut Attempt,
        commit: Option<&Result<(), SqlError>>,
    ) {
        let turns = &mut self.schedule.turns;
        if attempt.pending.iter().any(|text| text.starts_with("begin")) {
            attempt.pending.clear();
        } else if let Some(begin) = attempt
            .transaction
            .implicit_begin
            .filter(|begin| begin + 2 == turns.len() && commit.is_none_or(Result::is_ok))
        {
            // Nothing came between the statement and its end, so it runs as the application would send it.
            turns.remove(begin);
            let range = &mut self.schedule.statements[attempt.transaction.statements[0]].order_matters;
            (range.start, range.end) = (begin, if range.end == range.start { begin } else { range.end });
        } else {
            let session = self.flush(attempt);
            let expected = commit.map(|result| match result {
                Ok(()) => Answer::Count(0),
                Err(error) => {
                    Answer::Error { sqlstate: error.sqlstate.into(), message: error.message.clone() }
                }
            });
            match expected {
                Some(expected) => {
                    let index = self.send(session, "commit".into(), expected);
                    self.schedule.statements[index].is_serializable = attempt.transaction.is_serializable;
                }
                None => self.push(session, Action::Control("rollback".into())),
            }
        }
        self.close(attempt);
    }

    /// What its statements chose shows at the latest in the tables, right after the commit.
    pub(super) fn close(&mut self, attempt: &mut Attempt) {
        let tables = attempt.transaction.writes.count_ones() as usize;
        for index in std::mem::take(&mut attempt.transaction).statements {
            let range = &mut self.schedule.statements[index].order_matters;
            range.end = range.end.min(self.schedule.turns.len() + tables);
        }
    }

    /// Compares the tables that a commit may have written. Without a world `before`, those that have rows.
    pub(super) fn inspect(&mut self, session: SessionId, writes: Tables, before: Option<&World>) {
        for (at, table) in self.schedule.sketch.schema.tables().iter().enumerate() {
            let rows = self.schedule.world.storage.database.rows(at);
            let is_due = match before {
                Some(_) if at < DISTINCT_TABLES => writes >> at & 1 == 1,
                Some(before) => before.storage.database.rows(at) != rows,
                None => !rows.is_empty(),
            };
            if is_due {
                let expected = Answer::of_rows(self.speller(), &rows);
                self.push(
                    session,
                    Action::Inspect(format!("select * from {}", quoted_name(&table.name)), expected),
                );
            }
        }
    }
}
