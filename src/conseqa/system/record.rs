//! The records that a state keeps in lists. Each field is a [`Value`], so a list of them is one tuple.

use super::value::Value;
use crate::conseqa::model::ObjectId;

/// Declares structs that can be stored as a run of values.
macro_rules! records {
    ($($(#[$about:meta])* $access:vis struct $name:ident $fields:tt)*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        $access struct $name $fields
    )*};
}
pub(super) use records;

records! {
    pub struct RowId {
        object: Value,
        pub identity: Value,
    }

    /// A row as it was at some time; `ABSENT` if there was none.
    pub struct RowVersion {
        pub id: RowId,
        pub row: Value,
    }

    /// A row that a selector matched.
    pub struct Matched {
        pub identity: Value,
        pub row: Value,
    }

    /// A row as an open transaction has written it; `ABSENT` if deleted.
    pub struct Write {
        pub id: RowId,
        pub row: Value,
        pub slots: Value,
        /// Whether the commit raises the version; `NONE` for a row that is written whole.
        pub bump: Value,
    }

    /// What a commit did to one row.
    pub struct Change {
        pub id: RowId,
        pub old: Value,
        pub new: Value,
        pub slots: Value,
    }

    pub struct Lock {
        pub id: RowId,
        pub exclusive: Value,
        pub clock: Value,
    }

    /// An attempt at one end of a wait, the row, and the clock of the lock on it.
    pub struct Wait {
        pub attempt: Value,
        pub row: RowId,
        pub clock: Value,
    }

    /// A selector by identity under which a transaction found no row.
    pub struct Miss {
        pub id: RowId,
        pub pattern: Value,
        /// How many watched commits it could see then.
        pub seen: Value,
    }

    /// The values that a statement runs with.
    pub struct Operands {
        /// One value for each slot, `NONE` where the selector leaves it open; `ABSENT` if it can match nothing.
        pub pattern: Value,
        pub expected: Value,
        pub assigned: Value,
        pub inserted: Value,
    }

    /// A statement as the log of its transaction keeps it.
    pub struct LoggedOp {
        pub pc: Value,
        pub operands: Operands,
        pub observed: Value,
        /// It matched a row; for an upsert, it updated.
        pub matched: Value,
        /// Lists each [`RowId`].
        pub wrote: Value,
        /// How many watched commits it could see.
        pub seen: Value,
        pub clock: Value,
    }

    /// A watched attempt that some work descends from, and the sites that lead from it to that work.
    pub struct Ancestor {
        pub class: Value,
        pub attempt: Value,
        pub chain: Value,
    }

    pub struct Decision {
        pub pc: Value,
        pub arm: Value,
    }

    pub struct Stimulus {
        pub source: Value,
        pub payload: Value,
    }
}

impl RowId {
    pub fn new(object: ObjectId, identity: Value) -> Self {
        Self { object: Value::number(object.index()), identity }
    }

    pub fn object(self) -> ObjectId {
        ObjectId(self.object.index() as u32)
    }
}
