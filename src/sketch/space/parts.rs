//! The interned parts of states, and how a state is put together from them and taken apart.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pool::Pool;
use super::symbols::{MOST_SYMBOLS, Symbols, close_all_gaps};
use super::{Space, Worker};
use crate::search::layered::{Expansion, TAG_BITS, TAG_MASK};
use crate::search::{Interner, Local, out_of_memory};
use crate::sketch::value::HoldsSymbols;
use crate::sketch::world::{
    Action, Actor, Cache, Mark, Needs, Passes, Phase, Records, Status, Storage, World,
};

const STORES_BITS: u32 = 24;
/// In place of the id of a multiset of actors, which is never this small.
const HALTED: u32 = 1;
/// Fills the last word of a multiset.
const NOBODY: u32 = u32::MAX;

pub type ActorIds = SmallVec<[u32; 12]>;

/// The ids of a storage, a cache and records.
pub type Stores = [u32; 3];

pub struct Parts {
    pub storages: Pool<Arc<Storage>, Symbols>,
    pub caches: Pool<Arc<Cache>, Symbols>,
    pub records: Pool<Arc<Records>, Symbols>,
    pub actors: Pool<Arc<Actor>, ActorInfo>,
    pub stores: Pool<Stores, StoresInfo>,
    multisets: Interner,
    /// Most sketches have none, and then no state need be asked.
    some_actor_has_symbols: AtomicBool,
}

pub struct ActorInfo {
    pub status: Status,
    pub step_needs: Needs,
    pub symbols: Symbols,
    /// A second one like it adds nothing.
    is_memory: bool,
}

pub struct StoresInfo {
    pub symbols: Symbols,
    pub is_in_rounds: bool,
    pub is_replica_stopped: bool,
}

/// A state, taken apart into ids.
pub struct Frame {
    pub stores_id: u32,
    pub stores: Stores,
    /// Sorted.
    pub actors: ActorIds,
    pub tag: u16,
    pub is_halted: bool,
}

impl Clone for Frame {
    /// The derived one would copy the ids one at a time.
    #[inline]
    fn clone(&self) -> Self {
        Self { actors: ActorIds::from_slice(&self.actors), ..*self }
    }
}

/// A change to all parts of a state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Change {
    Pass(i64),
    Close(Symbols),
}

/// One thread's memory of what parts become.
#[derive(Default)]
pub struct Remade {
    stores: FxHashMap<Stores, u32>,
    /// For storages, caches, records and actors.
    parts: [FxHashMap<(u32, Change), u32>; 4],
    switched: FxHashMap<u32, u32>,
}

impl Parts {
    pub fn new() -> Self {
        let (storages, caches, records, actors, stores) = Default::default();
        Self {
            storages,
            caches,
            records,
            actors,
            stores,
            multisets: Interner::new(),
            some_actor_has_symbols: false.into(),
        }
    }

    pub fn local(&self) -> Local {
        self.multisets.local()
    }
}

pub fn intern<T: HoldsSymbols + Hash + Eq + Clone>(pool: &Pool<Arc<T>, Symbols>, part: &Arc<T>) -> u32 {
    pool.intern(part, |part| Symbols::of(&**part))
}

fn changed<T: Passes + Clone>(part: &Arc<T>, change: Change) -> Arc<T> {
    let mut part = T::clone(part);
    match change {
        Change::Pass(milliseconds) => part.pass(milliseconds),
        Change::Close(gaps) => gaps.close(&mut part),
    }
    Arc::new(part)
}

impl Space<'_> {
    pub(super) fn intern_actor(&self, actor: &Arc<Actor>) -> u32 {
        self.parts.actors.intern(actor, |actor| {
            let symbols = Symbols::of(&**actor);
            self.parts.some_actor_has_symbols.fetch_or(!symbols.is_empty(), Ordering::Relaxed);
            ActorInfo {
                status: Status::of(self.sketch, &self.scenario, actor),
                step_needs: Needs::of(self.sketch, actor, Action::Step),
                symbols,
                is_memory: actor.phase == Phase::Over,
            }
        })
    }

    #[inline]
    pub(super) fn stores_id(&self, worker: &mut Worker, stores: Stores) -> u32 {
        if let Some(&id) = worker.remade.stores.get(&stores) {
            return id;
        }
        *worker.remade.stores.entry(stores).or_insert_with(|| {
            let Parts { storages, caches, records, .. } = &self.parts;
            let id = self.parts.stores.intern(&stores, |&[storage, cache, record]| StoresInfo {
                symbols: *storages.info(storage) | *caches.info(cache) | *records.info(record),
                is_in_rounds: records.value(record).round_runs > 0,
                is_replica_stopped: storages.value(storage).replica.is_some(),
            });
            if id >> STORES_BITS != 0 {
                out_of_memory();
            }
            id
        })
    }

    #[inline]
    pub(super) fn frame(&self, state: u64) -> Frame {
        let (stores_id, multiset) =
            ((state >> TAG_BITS) as u32 % (1 << STORES_BITS), (state >> (TAG_BITS + STORES_BITS)) as u32);
        let is_halted = multiset == HALTED;
        let ids: &[u32] =
            if is_halted { &[] } else { bytemuck::cast_slice(self.parts.multisets.get(multiset)) };
        let actors = ActorIds::from_slice(ids.strip_suffix(&[NOBODY]).unwrap_or(ids));
        Frame {
            stores_id,
            stores: *self.parts.stores.value(stores_id),
            actors,
            tag: (state & TAG_MASK) as u16,
            is_halted,
        }
    }

    #[inline]
    pub(super) fn symbols(&self, frame: &Frame) -> Symbols {
        let stores = self.parts.stores.info(frame.stores_id).symbols;
        if !self.parts.some_actor_has_symbols.load(Ordering::Relaxed) {
            return stores;
        }
        frame.actors.iter().fold(stores, |all, &actor| all | self.parts.actors.info(actor).symbols)
    }

    /// Appends the state of `frame`, whose actors may be in any order, and whose symbols may have gaps.
    #[inline]
    pub(super) fn emit(&self, worker: &mut Worker, mut frame: Frame, out: &mut Expansion) {
        if frame.is_halted {
            frame.actors.clear();
        }
        let symbols = self.symbols(&frame);
        if symbols.overflows() {
            return self.emit_world(worker, self.world(&frame), frame.tag, out);
        }
        if symbols.has_gaps() {
            self.change(worker, &mut frame, |own| {
                Some(own.gaps_below(symbols)).filter(|gaps| !gaps.is_empty()).map(Change::Close)
            });
        }
        out.states.push(self.state(worker, frame));
    }

    #[inline]
    fn state(&self, worker: &mut Worker, Frame { stores_id, mut actors, tag, is_halted, .. }: Frame) -> u64 {
        actors.sort_unstable();
        actors.dedup_by(|next, kept| next == kept && self.parts.actors.info(*kept).is_memory);
        let mut words: SmallVec<[u64; 6]> =
            SmallVec::from_elem(bytemuck::cast([NOBODY; 2]), actors.len().div_ceil(2));
        bytemuck::cast_slice_mut(&mut words)[..actors.len()].copy_from_slice(&actors);
        let multiset =
            if is_halted { HALTED } else { self.parts.multisets.intern(&mut worker.local, &words) };
        (u64::from(multiset) << STORES_BITS | u64::from(stores_id)) << TAG_BITS | u64::from(tag)
    }

    /// `change_for` gives the change to a part with these symbols.
    pub(super) fn change(
        &self,
        worker: &mut Worker,
        frame: &mut Frame,
        change_for: impl Fn(Symbols) -> Option<Change>,
    ) {
        fn store<T: Passes + Hash + Eq + Clone>(
            pool: &Pool<Arc<T>, Symbols>,
            known: &mut FxHashMap<(u32, Change), u32>,
            id: u32,
            change_for: impl Fn(Symbols) -> Option<Change>,
        ) -> u32 {
            let Some(change) = change_for(*pool.info(id)) else { return id };
            *known.entry((id, change)).or_insert_with(|| intern(pool, &changed(pool.value(id), change)))
        }
        let ([storages, caches, records, actors], [storage, cache, record]) =
            (&mut worker.remade.parts, frame.stores);
        frame.stores = [
            store(&self.parts.storages, storages, storage, &change_for),
            store(&self.parts.caches, caches, cache, &change_for),
            store(&self.parts.records, records, record, &change_for),
        ];
        for actor in &mut frame.actors {
            if let Some(change) = change_for(self.parts.actors.info(*actor).symbols) {
                let remake = || self.intern_actor(&changed(self.parts.actors.value(*actor), change));
                *actor = *actors.entry((*actor, change)).or_insert_with(remake);
            }
        }
        frame.stores_id = self.stores_id(worker, frame.stores);
    }

    pub(super) fn with_replica_switched(&self, worker: &mut Worker, frame: &Frame) -> Frame {
        let (mut frame, storages) = (frame.clone(), &self.parts.storages);
        let switch = || intern(storages, &Arc::new(storages.value(frame.stores[0]).with_replica_switched()));
        frame.stores[0] = *worker.remade.switched.entry(frame.stores[0]).or_insert_with(switch);
        frame.stores_id = self.stores_id(worker, frame.stores);
        frame
    }

    pub(super) fn world(&self, frame: &Frame) -> World {
        World {
            is_halted: frame.is_halted,
            ..self.world_of(frame.stores, &frame.actors, self.symbols(frame).next())
        }
    }

    pub(super) fn world_of(&self, [storage, cache, records]: Stores, actors: &[u32], next: [u8; 2]) -> World {
        World {
            storage: Arc::clone(self.parts.storages.value(storage)),
            cache: Arc::clone(self.parts.caches.value(cache)),
            records: Arc::clone(self.parts.records.value(records)),
            actors: actors.iter().map(|&actor| Some(Arc::clone(self.parts.actors.value(actor)))).collect(),
            next_tick: next[0].into(),
            next_fresh: next[1].into(),
            elapsed: 0,
            is_halted: false,
        }
    }

    /// Appends the state of a world, or else the mark of a limit.
    pub fn emit_world(&self, worker: &mut Worker, mut world: World, tag: u16, out: &mut Expansion) {
        if world.is_halted {
            world.actors.clear();
        }
        if world.next_tick > 1 || world.next_fresh > 0 {
            close_all_gaps(&mut world);
        }
        let Parts { storages, caches, records, .. } = &self.parts;
        let stores =
            [intern(storages, &world.storage), intern(caches, &world.cache), intern(records, &world.records)];
        let actors = world.actors().map(|(_, actor)| self.intern_actor(actor)).collect();
        let frame = Frame {
            stores_id: self.stores_id(worker, stores),
            stores,
            actors,
            tag,
            is_halted: world.is_halted,
        };
        if self.symbols(&frame).overflows() {
            let why = format!("one state held more than {MOST_SYMBOLS} fresh ids or readings of the clock");
            return out.marks.push(self.mark_id(&Mark::Limit(why)));
        }
        out.states.push(self.state(worker, frame));
    }

    /// `None` if the world is past a limit.
    pub fn pack(&self, worker: &mut Worker, world: &World, tag: u16) -> Option<u64> {
        let mut out = Expansion::default();
        self.emit_world(worker, world.clone(), tag, &mut out);
        out.states.pop()
    }
}
