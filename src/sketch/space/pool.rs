//! Gives equal values one small id, for all threads.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHARDS: usize = 16;

/// Ids count from 0, and depend on thread timing. `I` is what is worked out once for each value.
pub struct Pool<T, I = ()> {
    entries: boxcar::Vec<(T, I)>,
    /// Hashes with ids.
    index: [Mutex<HashTable<(u64, u32)>>; SHARDS],
}

impl<T, I> Default for Pool<T, I> {
    fn default() -> Self {
        Self { entries: boxcar::Vec::new(), index: Default::default() }
    }
}

impl<T: Hash + Eq + Clone, I> Pool<T, I> {
    pub fn intern(&self, value: &T, describe: impl FnOnce(&T) -> I) -> u32 {
        let hash = FxBuildHasher.hash_one(value);
        let mut shard =
            self.index[(hash >> 40) as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, id)) = shard.find(hash, |&(other, id)| other == hash && self.value(id) == value) {
            return id;
        }
        let id = self.entries.push((value.clone(), describe(value))) as u32;
        shard.insert_unique(hash, (hash, id), |&(hash, _)| hash);
        id
    }

    #[inline]
    pub fn value(&self, id: u32) -> &T {
        &self.entries[id as usize].0
    }

    #[inline]
    pub fn info(&self, id: u32) -> &I {
        &self.entries[id as usize].1
    }
}
