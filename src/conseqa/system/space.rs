//! The parts of the shared state that steps can compete for.

use bytemuck::{Pod, Zeroable};

use super::fact::Owner;
use super::value::Value;
use crate::conseqa::model::{EffectId, InputId, ObjectId, TransactionId};

/// A part of the shared state: one kind of entry in memory, or something else that steps compete for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Space(u64);

impl Space {
    /// Opaque values that were decided to equal another value.
    pub const EQUAL: Self = Self::new(1, 0);
    pub const UNEQUAL: Self = Self::new(2, 0);
    /// Values that an attempt stored after it passed a condition.
    pub const MARKS: Self = Self::new(3, 0);
    /// The stimuli so far.
    pub const ISSUED: Self = Self::new(4, 0);
    /// What the monitor remembers.
    pub const WATCH: Self = Self::new(5, 0);
    /// Who waits for whom.
    pub const WAITS: Self = Self::new(6, 0);
    /// The arms that unspecified conditions took.
    pub const CONDITIONS: Self = Self::new(7, 0);

    const fn new(kind: u64, index: u32) -> Self {
        Self(kind << 32 | index as u64)
    }

    pub fn rows(object: ObjectId) -> Self {
        Self::new(8, object.0)
    }

    pub fn locks(object: ObjectId) -> Self {
        Self::new(9, object.0)
    }

    /// The turn of a serializable transaction at an object.
    pub fn turns(object: ObjectId) -> Self {
        Self::new(23, object.0)
    }

    /// Whether a row has an uncommitted write, which an insert would wait for.
    pub fn drafts(object: ObjectId) -> Self {
        Self::new(0, object.0)
    }

    /// The partial selectors that have ranged over an object.
    pub fn scans(object: ObjectId) -> Self {
        Self::new(10, object.0)
    }

    pub fn commits(transaction: TransactionId) -> Self {
        Self::new(11, transaction.0)
    }

    pub fn results(effect: EffectId) -> Self {
        Self::new(12, effect.0)
    }

    /// The messages that have had an attempt, where delivery is not at least once.
    pub fn delivered(input: InputId) -> Self {
        Self::new(13, input.0)
    }

    pub fn queue_tail(input: InputId) -> Self {
        Self::new(14, input.0)
    }

    pub fn queue_head(input: InputId) -> Self {
        Self::new(15, input.0)
    }

    /// The payload that each identity of a channel or request input stands for.
    pub fn identities(endpoint: Owner) -> Self {
        Self::owned(16, endpoint)
    }

    pub fn gate(owner: Owner, part: usize) -> Self {
        Self::owned(24 + 8 * part as u64, owner)
    }

    fn owned(first: u64, owner: Owner) -> Self {
        match owner {
            Owner::Transaction(id) => Self::new(first, id.0),
            Owner::Effect(id) => Self::new(first + 1, id.0),
            Owner::Operation(id) => Self::new(first + 2, id.0),
            Owner::Input(id) => Self::new(first + 3, id.0),
            Owner::Channel(id) => Self::new(first + 4, id.0),
            Owner::Pool(id) => Self::new(first + 5, id.0),
            Owner::DataModel(id) => Self::new(first + 6, id.0),
        }
    }

    /// A value that stands for a declaration.
    pub fn token(owner: Owner) -> Value {
        Value::number(Self::owned(0, owner).0 as usize)
    }

    fn is_like(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }

    pub fn is_scans(self) -> bool {
        self.is_like(Self::scans(ObjectId(0)))
    }

    /// The inverse of [`Self::rows`].
    pub fn as_rows(self) -> Option<ObjectId> {
        self.is_like(Self::rows(ObjectId(0))).then_some(ObjectId(self.0 as u32))
    }

    /// The inverse of [`Self::commits`].
    pub fn as_commits(self) -> Option<TransactionId> {
        self.is_like(Self::commits(TransactionId(0))).then_some(TransactionId(self.0 as u32))
    }

    /// Whether it holds what is known of an object's rows.
    pub fn is_storage(self) -> bool {
        self.is_scans() || self.as_rows().is_some()
    }

    /// Whether whoever first needs an entry makes it, so that the others find what they would have made.
    #[cfg(test)]
    pub fn is_made_on_demand(self) -> bool {
        self == Self::CONDITIONS || self.is_storage() || self.is_like(Self::results(EffectId(0)))
    }

    /// One of 64 bits, for a quick test that two sets of spaces are disjoint.
    pub fn bit(self) -> u64 {
        1 << (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
    }
}
