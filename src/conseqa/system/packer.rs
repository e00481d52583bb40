//! A state as two words. Each job, attempt and entry of memory is interned, and so is each list of their ids.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::world::{Attempt, Budget, Entry, Job, World};
use crate::search::{Interner, Local};

/// The ids of a state's jobs and attempts; then the id of its memory, its faults left, and a violation bit.
pub type Packed = [u64; 2];

pub const VIOLATED: u64 = 1 << 63;

pub struct Parts {
    /// Few, and apart from the lists so that they stay in the cache.
    items: Interner,
    lists: Interner,
}

impl Parts {
    pub fn new() -> Self {
        Self { items: Interner::new(), lists: Interner::new() }
    }
}

/// One list of the state that was unpacked last. Its successors share most of it.
struct List<'s, T> {
    id: u32,
    words: &'s [u64],
    items: Vec<&'s T>,
}

struct Store<'s> {
    parts: &'s Parts,
    items: Local,
    lists: Local,
    words: Vec<u64>,
}

pub struct Packer<'s> {
    store: Store<'s>,
    jobs: List<'s, Job>,
    attempts: List<'s, Attempt>,
    memory: List<'s, Entry>,
}

impl<'s> Packer<'s> {
    pub fn new(parts: &'s Parts) -> Self {
        let store =
            Store { parts, items: parts.items.local(), lists: parts.lists.local(), words: Vec::new() };
        Self { store, jobs: List::new(), attempts: List::new(), memory: List::new() }
    }

    pub fn pack(&mut self, world: &World) -> Packed {
        let Budget { requests, aborts, crashes, duplicates, faults } = world.budget;
        let jobs = self.jobs.pack(&mut self.store, requests, &world.jobs);
        let attempts = self.attempts.pack(&mut self.store, 0, &world.attempts);
        let memory = self.memory.pack(&mut self.store, aborts, &world.memory);
        let left = u32::from_le_bytes([crashes, duplicates, faults, 0]);
        let violated = if world.violated { VIOLATED } else { 0 };
        [u64::from(attempts) << 32 | u64::from(jobs), violated | u64::from(left) << 32 | u64::from(memory)]
    }

    pub fn unpack(&mut self, packed: Packed, world: &mut World) {
        let parts = self.store.parts;
        let requests = self.jobs.unpack(parts, packed[0] as u32, &mut world.jobs);
        self.attempts.unpack(parts, (packed[0] >> 32) as u32, &mut world.attempts);
        let aborts = self.memory.unpack(parts, packed[1] as u32, &mut world.memory);
        let [crashes, duplicates, faults, _] = ((packed[1] >> 32) as u32).to_le_bytes();
        world.budget = Budget { requests, aborts, crashes, duplicates, faults };
        world.violated = packed[1] & VIOLATED != 0;
    }
}

/// A stored list is half-words: one count of the budget, the ids, and a zero if a word is left half full.
impl<'s, T: Pod + PartialEq> List<'s, T> {
    fn new() -> Self {
        Self { id: 0, words: &[], items: Vec::new() }
    }

    fn pack(&self, store: &mut Store<'s>, count: u8, items: &[T]) -> u32 {
        store.words.clear();
        store.words.resize(items.len() / 2 + 1, 0);
        let (known, ids): (&[u32], &mut [u32]) = (cast_slice(self.words), cast_slice_mut(&mut store.words));
        ids[0] = count.into();
        // A step keeps the order of most items, so each is looked for where the last one was found.
        let mut from = 0;
        for (id, item) in ids[1..].iter_mut().zip(items) {
            *id = match self.items[from..].iter().position(|&known| known == item) {
                Some(skipped) => {
                    from += skipped + 1;
                    known[from]
                }
                None => store.parts.items.intern(&mut store.items, cast_slice(std::slice::from_ref(item))),
            };
        }
        if store.words == self.words {
            self.id
        } else {
            store.parts.lists.intern(&mut store.lists, &store.words)
        }
    }

    fn unpack(&mut self, parts: &'s Parts, id: u32, items: &mut Vec<T>) -> u8 {
        if id != self.id {
            (self.id, self.words) = (id, parts.lists.get(id));
            let ids = cast_slice::<u64, u32>(self.words)[1..].iter().take_while(|&&id| id != 0);
            self.items.clear();
            self.items.extend(ids.map(|&id| &cast_slice::<u64, T>(parts.items.get(id))[0]));
        }
        items.clear();
        items.extend(self.items.iter().copied());
        cast_slice::<u64, u32>(self.words)[0] as u8
    }
}
