//! How an edge's accesses, and what they lack, are put in words.

use itertools::Itertools;

use super::Edge;
use crate::conseqa::model::{Isolation, TransactionId};
use crate::conseqa::prove::access::{Access, keyword};

impl<'a> Edge<'a> {
    pub(super) fn missing_isolation(&self) -> String {
        let unspecified = [self.earlier, self.later].into_iter().filter(|access| !self.is_isolated(access));
        format!(
            "the isolation of {} is `unspecified`",
            unspecified.map(|access| self.name(access)).dedup().join(" and ")
        )
    }

    pub(super) fn missing_lock(&self) -> &'static str {
        let locks = self.covering_locks();
        match locks.first() {
            _ if !self.needs_no_lock_on_missing_rows() => {
                "no lock holds a row that is missing or does not match yet"
            }
            None => "no lock covers the read",
            Some(&(index, _)) if index > self.earlier.index => "the lock is taken only after the read",
            Some(_) => "a row can appear between the lock and the read",
        }
    }

    pub(super) fn missing_guard(&self) -> String {
        if self.accesses.is_pinned(self.earlier.selector(), self.earlier.object) {
            "no later guard compares the row with what was read".into()
        } else {
            "its selector does not pin one row that a guard could check".into()
        }
    }

    pub(super) fn name(&self, access: &Access) -> &'a str {
        &self.accesses.model[access.transaction].name
    }

    pub(super) fn object_name(&self) -> &'a str {
        &self.accesses.model[self.earlier.object].name
    }

    pub(super) fn isolation_text(&self, transaction: TransactionId) -> String {
        let transaction = &self.accesses.model[transaction];
        format!("{} is `{}`", transaction.name, isolation_word(transaction.isolation.value))
    }

    pub(super) fn respects_commits(&self, access: &Access) -> String {
        format!(
            "{}, so it neither sees nor overwrites an uncommitted write.",
            self.isolation_text(access.transaction)
        )
    }

    fn place(&self, access: &Access) -> String {
        let (keyword, object) = (keyword(self.accesses.model, access.statement), self.object_name());
        format!("`{keyword}` of {object} in {} (statement {})", self.name(access), access.index + 1)
    }

    pub(super) fn text(&self, access: &Access) -> String {
        format!("the {}", self.place(access))
    }

    pub(super) fn sentence(&self, access: &Access) -> String {
        format!("The {}", self.place(access))
    }
}

pub fn isolation_word(isolation: Isolation) -> &'static str {
    match isolation {
        Isolation::Unspecified => "unspecified",
        Isolation::ReadCommitted => "read_committed",
        Isolation::Snapshot => "snapshot",
        Isolation::Serializable => "serializable",
    }
}
