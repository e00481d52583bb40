//! When the locks on the rows that a statement saw keep a write away. A lock holds only rows that exist.

use super::{Edge, Reason};
use crate::conseqa::model::{Comparison, StatementKind};
use crate::conseqa::prove::access::{Mode, can_enter, creates_rows, selector};
use crate::conseqa::prove::premise::Premise;

impl Edge<'_> {
    pub(super) fn own_lock(&self) -> Reason {
        let reader = self.earlier;
        (Premise::OwnLock.holds(reader.mode == Mode::Select) && self.needs_no_lock_on_missing_rows())
            .then(|| format!("The rows that {} selects stay locked until it commits.", self.text(reader)))
    }

    pub(super) fn locked_read(&self) -> Reason {
        let reader = self.earlier;
        // After a lock by identity finds no row, the read finds none either.
        let holds_what_is_read = |lock: &StatementKind| {
            self.is_closed(selector(lock))
                || Premise::LockedTheSameRow.holds(self.selects_like(lock, reader) && self.is_pinned(reader))
                    && self.needs_no_lock_on_missing_rows()
        };
        let mut locks = self.covering_locks().into_iter();
        Premise::ReadLocked
            .holds(locks.any(|(index, lock)| {
                Premise::LockComesFirst.holds(index < reader.index) && holds_what_is_read(lock)
            }))
            .then(|| format!("A lock holds the rows of {} until it commits.", self.text(reader)))
    }

    /// Under a snapshot a lock need not come first: it aborts if the row has changed since.
    pub(super) fn first_updater_wins(&self) -> Reason {
        let reader = self.earlier;
        let locks = !self.covering_locks().is_empty() && self.needs_no_lock_on_missing_rows();
        let upserts = |statement: &StatementKind| {
            matches!(statement, StatementKind::Upsert { .. })
                && self.accesses.is_by_identity_alone(reader.selector(), reader.object)
                && Premise::UpsertMeetsTheRow.holds(!self.accesses.is_deleted(reader.object))
        };
        let is_checked = locks || self.with_same_selector(reader, self.body(reader)).any(upserts);
        (is_checked && Premise::HasSnapshot.holds(self.has_snapshot(reader))).then(|| {
            let isolation = self.isolation_text(reader.transaction);
            format!("{isolation}, so it aborts if a row of {} has changed since.", self.text(reader))
        })
    }

    /// The statements that lock every row of the reader's that they find, with their places.
    pub(super) fn covering_locks(&self) -> Vec<(usize, &StatementKind)> {
        let reader = self.earlier;
        let covers = |statement: &StatementKind| {
            let locks = !matches!(statement, StatementKind::Read { .. }) && !creates_rows(statement);
            let includes = self.accesses.includes(selector(statement), reader.selector(), reader.object);
            locks && statement.object() == Some(reader.object) && Premise::LockCovers.holds(includes)
        };
        let body = self.body(reader).iter().map(|statement| &statement.kind).enumerate();
        body.filter(|(index, statement)| *index != reader.index && covers(statement)).collect()
    }

    /// Whether the write brings no row into the reader's selector, or it does no harm to miss that row.
    pub(super) fn needs_no_lock_on_missing_rows(&self) -> bool {
        let reader = self.earlier;
        let enters = can_enter(self.accesses, self.later.statement, reader.selector(), reader.object);
        Premise::NoRowEnters.holds(!enters)
            || Premise::MissingRowPinned.holds(self.is_pinned(reader))
                && (self.is_guarded(reader.transaction, reader.selector(), reader.object)
                    || self.does_nothing_without_its_row())
    }

    /// Whether rows can only leave the selector.
    fn is_closed(&self, selector: &[Comparison]) -> bool {
        let object = self.earlier.object;
        let mut accesses = self.accesses.on(object).iter();
        Premise::RangeClosed
            .holds(!accesses.any(|other| can_enter(self.accesses, other.statement, selector, object)))
    }

    /// Such a run takes its place in the serial order at the instant when the row was missing.
    fn does_nothing_without_its_row(&self) -> bool {
        let reader = self.earlier;
        let stays_on_the_row = self.body(reader).iter().map(|statement| &statement.kind).all(|statement| {
            statement.object().is_none()
                || matches!(statement, StatementKind::Lock { .. })
                || Premise::StaysOnTheRow
                    .holds(self.selects_like(statement, reader) || creates_rows(statement))
                    && Premise::CreatesNoRow.holds(!creates_rows(statement))
        });
        // A statement that waits for such a transaction finds no row, though there always was one.
        stays_on_the_row && Premise::NeverReplaced.holds(!self.accesses.is_replaced(reader.object))
    }
}
