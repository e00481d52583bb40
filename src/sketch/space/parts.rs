//! The interned parts of states, and how a state is put together from them and taken apart.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::packer::{Packer, Teams};
use super::pool::Pool;
use super::symbols::{MOST_SYMBOLS, Symbols, close_all_gaps};
use super::{Space, Worker};
use crate::search::layered::{Expansion, TAG_MASK};
use crate::sketch::db::Grip;
use crate::sketch::value::HoldsSymbols;
use crate::sketch::world::{
    Action, Actor, Cache, Mark, Needs, Passes, Phase, Records, Standing, Status, Storage, Work, World,
};

/// In place of the ids of teams, which are never this small.
const HALTED: Teams = [1; 2];

pub type ActorIds = SmallVec<[u32; 12]>;

/// The ids of a storage, a cache and records.
pub type Stores = [u32; 3];

pub struct Parts {
    pub storages: Pool<Arc<Storage>, Symbols>,
    pub caches: Pool<Arc<Cache>, Symbols>,
    pub records: Pool<Arc<Records>, Symbols>,
    pub actors: Pool<Arc<Actor>, ActorInfo>,
    pub stores: Pool<Stores, StoresInfo>,
    /// They are dealt to the two teams in turn.
    works: Pool<Work>,
    /// Of each attempt of an actor.
    grips: Pool<Vec<Option<Grip>>>,
    pub packer: Packer,
    /// Most sketches have none, and then no state need be asked.
    some_actor_has_symbols: AtomicBool,
    some_call_is_late: AtomicBool,
}

pub struct ActorInfo {
    pub status: Status,
    pub step_needs: Needs,
    pub symbols: Symbols,
    pub grip: u32,
    late_key: Option<Work>,
    /// A second one like it adds nothing.
    is_memory: bool,
    /// Its team.
    side: usize,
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
    /// Equal ones stand together.
    pub actors: ActorIds,
    pub tag: u16,
    pub is_halted: bool,
    /// Those of the state that it comes from. A step seldom changes both.
    pub teams_before: Option<Teams>,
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
    /// For storages, caches and records.
    parts: [FxHashMap<(u32, Change), u32>; 3],
    actors: FxHashMap<(u32, Change), u32>,
    switched: FxHashMap<u32, u32>,
}

impl Parts {
    pub fn new() -> Self {
        let (storages, caches, records, actors, stores, works, grips) = Default::default();
        Self {
            storages,
            caches,
            records,
            actors,
            stores,
            works,
            grips,
            packer: Packer::new(),
            some_actor_has_symbols: false.into(),
            some_call_is_late: false.into(),
        }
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
            let late_key = self.late_key(actor);
            self.parts.some_call_is_late.fetch_or(late_key.is_some(), Ordering::Relaxed);
            let grips = actor.attempts().iter().map(|attempt| attempt.session().map(Grip::of)).collect();
            ActorInfo {
                grip: self.parts.grips.intern(&grips, |_| ()),
                status: Status::of(self.sketch, &self.scenario, actor),
                step_needs: Needs::of(self.sketch, actor, Action::Step),
                symbols,
                late_key,
                is_memory: actor.phase == Phase::Over,
                side: self.parts.works.intern(&actor.work, |_| ()) as usize % 2,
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
            self.parts.stores.intern(&stores, |&[storage, cache, record]| StoresInfo {
                symbols: *storages.info(storage) | *caches.info(cache) | *records.info(record),
                is_in_rounds: records.value(record).round_runs > 0,
                is_replica_stopped: storages.value(storage).replica.is_some(),
            })
        })
    }

    #[inline]
    pub(super) fn frame(&self, state: u64) -> Frame {
        let (stores_id, teams) = self.parts.packer.unpack(state);
        let (is_halted, mut actors) = (teams == HALTED, ActorIds::new());
        for side in (0..2).filter(|_| !is_halted) {
            actors.extend_from_slice(self.parts.packer.actors(side, teams[side]));
        }
        Frame {
            stores_id,
            stores: *self.parts.stores.value(stores_id),
            actors,
            tag: (state & TAG_MASK) as u16,
            is_halted,
            teams_before: Some(teams).filter(|_| !is_halted),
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
        if self.parts.some_call_is_late.load(Ordering::Relaxed) {
            let (actors, records) = (&self.parts.actors, self.parts.records.value(frame.stores[2]));
            frame
                .actors
                .retain(|&mut id| !actors.info(id).late_key.as_ref().is_some_and(|key| records.has_key(key)));
        }
        if !self.close_gaps(worker, &mut frame) {
            return self.emit_world(worker, self.world(&frame), frame.tag, out);
        }
        out.states.push(self.state(worker, &frame));
    }

    /// A call that timed out can do nothing any more once this key has an answer, and is then dropped.
    fn late_key(&self, actor: &Actor) -> Option<Work> {
        let is_late = matches!(actor.standing, Standing::Late { .. });
        (is_late && self.scenario.fuses).then(|| actor.work.key(self.sketch)).flatten()
    }

    /// False if it has too many symbols for that.
    #[inline]
    pub(super) fn close_gaps(&self, worker: &mut Worker, frame: &mut Frame) -> bool {
        let symbols = self.symbols(frame);
        if symbols.has_gaps() && !symbols.overflows() {
            self.change(worker, frame, |own| {
                Some(own.gaps_below(symbols)).filter(|gaps| !gaps.is_empty()).map(Change::Close)
            });
        }
        !symbols.overflows()
    }

    #[inline]
    fn state(&self, worker: &mut Worker, frame: &Frame) -> u64 {
        let teams = if frame.is_halted { HALTED } else { self.teams(worker, frame) };
        self.parts.packer.pack(&mut worker.locals, frame.stores_id, teams) | u64::from(frame.tag)
    }

    #[inline]
    fn teams(&self, worker: &mut Worker, frame: &Frame) -> Teams {
        let (packer, mut sides) = (&self.parts.packer, [ActorIds::new(), ActorIds::new()]);
        frame.actors.iter().for_each(|&actor| sides[self.parts.actors.info(actor).side].push(actor));
        std::array::from_fn(|side| {
            let (before, actors) = (frame.teams_before.map(|teams| teams[side]), &mut sides[side]);
            before.filter(|&team| packer.actors(side, team).iter().eq(actors.iter())).unwrap_or_else(|| {
                actors.sort_unstable();
                actors.dedup_by(|next, kept| next == kept && self.parts.actors.info(*kept).is_memory);
                packer.team(&mut worker.locals, side, actors)
            })
        })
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
        let ([storages, caches, records], [storage, cache, record]) =
            (&mut worker.remade.parts, frame.stores);
        frame.stores = [
            store(&self.parts.storages, storages, storage, &change_for),
            store(&self.parts.caches, caches, cache, &change_for),
            store(&self.parts.records, records, record, &change_for),
        ];
        for actor in &mut frame.actors {
            if let Some(change) = change_for(self.parts.actors.info(*actor).symbols) {
                *actor = self.changed_actor(worker, *actor, change);
            }
        }
        frame.stores_id = self.stores_id(worker, frame.stores);
    }

    pub(super) fn changed_actor(&self, worker: &mut Worker, actor: u32, change: Change) -> u32 {
        let remake = || self.intern_actor(&changed(self.parts.actors.value(actor), change));
        *worker.remade.actors.entry((actor, change)).or_insert_with(remake)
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
        for slot in &mut world.actors {
            slot.take_if(|actor| self.late_key(actor).is_some_and(|key| world.records.has_key(&key)));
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
            teams_before: None,
        };
        if self.symbols(&frame).overflows() {
            let why = format!("one state held more than {MOST_SYMBOLS} fresh ids or readings of the clock");
            return out.marks.push(self.mark_id(&Mark::Limit(why)));
        }
        out.states.push(self.state(worker, &frame));
    }

    /// `None` if the world is past a limit.
    pub fn pack(&self, worker: &mut Worker, world: &World, tag: u16) -> Option<u64> {
        let mut out = Expansion::default();
        self.emit_world(worker, world.clone(), tag, &mut out);
        out.states.pop()
    }
}
