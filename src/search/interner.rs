//! Exact, concurrent interning of slices of words.
//!
//! The index is split into shards, each a table with linear probing. Readers take no lock. A miss
//! locks one shard and looks again, so it does no harm to have read a table that was outgrown.

use std::hash::Hasher;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crossbeam::utils::CachePadded;
use rustc_hash::FxHasher;

use super::arena::{Arena, Block};
use super::memory::OutOfMemory;
use super::words::Words;

const SHARDS: usize = 32;
const FIRST_SLOTS: usize = 32;

/// Gives equal slices the same id, and different slices different ids.
///
/// Ids are sparse, above 0 and below 2^31, and depend on thread timing. A slice costs its words, one
/// more for its length, and 10 to 20 bytes of index. When ids run out, at 16 GiB of slices, or the
/// system refuses memory, `intern` unwinds, and the search that called it stops for memory.
pub(crate) struct Interner {
    identity: u64,
    arena: Arena,
    /// Null, or the last of the shard's `tables`. Apart from the locks, so that hits share no line
    /// with misses.
    current: CachePadded<[AtomicPtr<Words>; SHARDS]>,
    shards: [CachePadded<Mutex<Shard>>; SHARDS],
}

/// One thread's place to store new slices.
pub(crate) struct Local {
    interner: u64,
    block: Block,
}

#[derive(Default)]
struct Shard {
    /// Every table that the shard has had, since a reader may still be in an old one. A slot is
    /// zero, or a tag above an id.
    tables: Vec<Arc<Words>>,
    len: usize,
}

impl Interner {
    pub fn new() -> Self {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        Self {
            identity: CREATED.fetch_add(1, Ordering::Relaxed),
            arena: Arena::new(),
            current: CachePadded::default(),
            shards: Default::default(),
        }
    }

    pub fn local(&self) -> Local {
        Local { interner: self.identity, block: Block::default() }
    }

    #[inline]
    pub fn intern(&self, local: &mut Local, words: &[u64]) -> u32 {
        // As bytes, since FxHash's step for whole words never carries high bits downward.
        let mut hasher = FxHasher::default();
        hasher.write(bytemuck::cast_slice(words));
        // Slices are short, so a call to `memcmp` would cost more than it saves.
        let is_it =
            |stored: &[u64]| stored.len() == words.len() && stored.iter().zip(words).all(|(a, b)| a == b);
        self.intern_by(local, hasher.finish(), is_it, || words)
    }

    /// The id of the slice with this hash that `is_it` accepts. If there is none, `words` is stored.
    #[inline]
    pub fn intern_by<W: AsRef<[u64]>>(
        &self,
        local: &mut Local,
        hash: u64,
        is_it: impl Fn(&[u64]) -> bool,
        words: impl FnOnce() -> W,
    ) -> u32 {
        let (shard, tag) = (hash as usize % SHARDS, (hash >> 16) as u32);
        // SAFETY: the shard keeps every table that was ever current until `self` is dropped.
        let table = unsafe { self.current[shard].load(Ordering::Acquire).as_ref() };
        table.and_then(|table| self.find(table, tag, &is_it)).unwrap_or_else(|| {
            self.add(local, shard, tag, is_it, words).unwrap_or_else(|refused| refused.raise())
        })
    }

    /// `id` must have come from [`Self::intern`] on this interner.
    #[inline]
    pub fn get(&self, id: u32) -> &[u64] {
        self.arena.get(id)
    }

    #[inline]
    fn find(&self, table: &[AtomicU64], tag: u32, is_it: impl Fn(&[u64]) -> bool) -> Option<u32> {
        probe(table, tag)
            .map(|slot| slot.load(Ordering::Acquire))
            .take_while(|&entry| entry != 0)
            .find(|&entry| tag_of(entry) == tag && is_it(self.get(entry as u32)))
            .map(|entry| entry as u32)
    }

    #[inline(never)]
    fn add<W: AsRef<[u64]>>(
        &self,
        local: &mut Local,
        index: usize,
        tag: u32,
        is_it: impl Fn(&[u64]) -> bool,
        words: impl FnOnce() -> W,
    ) -> Result<u32, OutOfMemory> {
        assert_eq!(local.interner, self.identity, "another interner's `Local`");
        let shard = self.shards[index].lock();
        let mut shard = shard.unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = self.find(shard.table(), tag, is_it) {
            return Ok(id);
        }
        if shard.len >= shard.table().len() / 5 * 4 {
            shard.grow(&self.current[index])?;
        }
        let id = self.arena.push(&mut local.block, words().as_ref())?;
        place(shard.table(), u64::from(tag) << 32 | u64::from(id));
        shard.len += 1;
        Ok(id)
    }
}

impl Shard {
    fn table(&self) -> &[AtomicU64] {
        self.tables.last().map_or(&[], |table| table)
    }

    fn grow(&mut self, current: &AtomicPtr<Words>) -> Result<(), OutOfMemory> {
        let larger = Arc::new(Words::zeroed(FIRST_SLOTS.max(2 * self.table().len()))?);
        for slot in self.table() {
            match slot.load(Ordering::Relaxed) {
                0 => {}
                entry => place(&larger, entry),
            }
        }
        current.store(Arc::as_ptr(&larger).cast_mut(), Ordering::Release);
        if let Some(outgrown) = self.tables.last() {
            outgrown.discard(0..outgrown.len());
        }
        self.tables.push(larger);
        Ok(())
    }
}

fn tag_of(entry: u64) -> u32 {
    (entry >> 32) as u32
}

/// The slots in which an entry with `tag` may be, in order. A table's size is a power of two.
#[inline]
fn probe(table: &[AtomicU64], tag: u32) -> impl Iterator<Item = &AtomicU64> {
    (0..table.len()).map(move |step| &table[(tag as usize).wrapping_add(step) & (table.len() - 1)])
}

/// The caller holds the shard's lock.
fn place(table: &[AtomicU64], entry: u64) {
    probe(table, tag_of(entry))
        .find(|slot| slot.load(Ordering::Relaxed) == 0)
        .expect("a table grows before it is full")
        .store(entry, Ordering::Release);
}

#[cfg(test)]
mod tests {
    use std::thread;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn slices_that_differ_only_in_length_get_different_ids() {
        let interner = Interner::new();
        let mut local = interner.local();
        let zeros = vec![0; 70_000];
        let lengths = [0, 1, 2, 60, 511, 512, zeros.len(), 3];
        let ids = lengths.map(|len| interner.intern(&mut local, &zeros[..len]));
        assert!(ids.iter().all_unique());
        for (id, len) in ids.into_iter().zip(lengths) {
            assert_eq!(interner.get(id), &zeros[..len]);
            assert_eq!(interner.intern(&mut local, &zeros[..len]), id);
        }
    }

    #[test]
    fn racing_threads_agree_on_every_id_while_tables_grow() {
        let slice = |n: u64| vec![n.rotate_right(9); 1 + n as usize % 7];
        let interner = Interner::new();
        let intern_all = || {
            let mut local = interner.local();
            let ids = (0..20_000).map(|n| interner.intern(&mut local, &slice(n)));
            ids.collect_vec()
        };
        let ids = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(intern_all)).map(|thread| thread.join().unwrap())
        });
        assert!(ids.iter().all_equal());
        for (n, &id) in (0..).zip(&ids[0]) {
            assert_eq!(interner.get(id), slice(n));
        }
    }

    #[test]
    #[should_panic(expected = "another interner's")]
    fn a_local_serves_one_interner() {
        Interner::new().intern(&mut Interner::new().local(), &[1]);
    }
}
