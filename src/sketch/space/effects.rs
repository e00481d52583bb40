//! What an action does, cached by the parts that it needs.
//!
//! Other actors are the hard part: with all of them in the key, hardly any key would come twice. So an action is
//! first run alone. Each actor that it could meet is then added on trial, and kept only if that changes what happens.
//! That is exact because a run first departs from another at a lock, key or place in line of one single actor. A
//! dependency cycle can take several, so serializable transactions are always kept, and so are other waiters when one
//! goes on.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::parts::{ActorIds, Frame, Parts, Stores, intern};
use super::pool::Pool;
use super::symbols::Symbols;
use super::{Space, Worker};
use crate::search::layered::MarkId;
use crate::sketch::db::{Footprint, Session, Tables};
use crate::sketch::python::FunctionId;
use crate::sketch::value::HoldsSymbols;
use crate::sketch::world::{
    Action, Activity, Fault, Needs, Run, Storage, World, is_independent, is_quiet, may_go_on, runs,
};

pub const UNCHANGED: u32 = u32::MAX;

/// One way that an action goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Outcome {
    pub fault: Option<Fault>,
    /// Each is the new id, or [`UNCHANGED`].
    pub stores: Stores,
    /// The other actors that it changes, as they were.
    pub removed: SmallVec<[u32; 2]>,
    /// Those as they are now, with the actor itself and any new ones.
    pub added: SmallVec<[u32; 2]>,
    /// The actor itself, if its next step may be independent.
    pub goes_on_as: Option<u32>,
    pub halts: bool,
    pub marks: Box<[MarkId]>,
    pub ended: Box<[FunctionId]>,
    lines: Box<[(FunctionId, usize)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    /// It only reads and takes locks.
    Quiet,
    /// Its statement waits.
    Waits,
    /// It commutes with all that others can ever do.
    Independent,
    Other,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Effect {
    pub outcomes: Arc<[Outcome]>,
    pub footprint: u32,
    pub pace: Pace,
    pub reads_clock: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    actor: u32,
    /// [`UNCHANGED`] for a part that is not needed.
    stores: Stores,
    action: Action,
    next_symbols: [u8; 2],
}

/// A key with some other actors.
#[derive(Clone, Copy)]
pub struct Node {
    id: u32,
    pub effect: u32,
}

#[derive(Default)]
pub struct Effects {
    alone: FxHashMap<Key, Node>,
    /// By a node's id and one more actor.
    beside: FxHashMap<(u32, u32), Node>,
    all: IndexSet<Effect, FxBuildHasher>,
    /// By effect, a bit for each outcome whose lines are counted. One that was only run on trial reaches no line.
    covered: Vec<u64>,
    footprints: IndexSet<Footprint, FxBuildHasher>,
    /// Whether a footprint meets a grip, by their ids.
    meetings: FxHashMap<(u32, u32), bool>,
    fault_needs: FxHashMap<(u32, Action), Needs>,
    /// By a storage and some of its tables, the storage with only those.
    projections: FxHashMap<(u32, Tables), u32>,
}

impl Outcome {
    /// It leaves the same state, and shows all that the other shows.
    pub fn covers(&self, other: &Self) -> bool {
        (self.stores, &self.removed, &self.added, self.halts)
            == (other.stores, &other.removed, &other.added, other.halts)
            && other.marks.iter().all(|mark| self.marks.contains(mark))
    }

    #[inline]
    pub fn stores_after(&self, before: Stores) -> Stores {
        std::array::from_fn(
            |part| if self.stores[part] == UNCHANGED { before[part] } else { self.stores[part] },
        )
    }
}

impl Effects {
    #[inline]
    pub fn get(&self, effect: u32) -> &Effect {
        &self.all[effect as usize]
    }

    pub fn footprint(&self, effect: u32) -> &Footprint {
        &self.footprints[self.get(effect).footprint as usize]
    }

    pub fn size(&self) -> usize {
        self.alone.len() + self.beside.len() + self.meetings.len()
    }

    fn node(&self, effect: u32) -> Node {
        Node { id: self.size() as u32, effect }
    }
}

impl Space<'_> {
    #[inline]
    fn needs(&self, effects: &mut Effects, actor: u32, action: Action) -> Needs {
        match action {
            Action::Step | Action::FailAsVictim => self.parts.actors.info(actor).step_needs,
            _ => *effects
                .fault_needs
                .entry((actor, action))
                .or_insert_with(|| Needs::of(self.sketch, self.parts.actors.value(actor), action)),
        }
    }

    /// As if there were no other actor.
    #[inline]
    pub(super) fn effect_alone(
        &self,
        worker: &mut Worker,
        stores: Stores,
        next_symbols: [u8; 2],
        actor: u32,
        action: Action,
    ) -> Node {
        let effects = &mut worker.effects;
        let needs = self.needs(effects, actor, action);
        let needed = [needs.storage, needs.cache, needs.records];
        let mut key = Key {
            actor,
            stores: std::array::from_fn(|part| if needed[part] { stores[part] } else { UNCHANGED }),
            action,
            next_symbols,
        };
        if let Some(tables) = needs.tables {
            key.stores[0] = effects.projections.get(&(stores[0], tables)).copied().unwrap_or_else(|| {
                let database = self.parts.storages.value(stores[0]).database.only(tables);
                let projected = intern(&self.parts.storages, &Arc::new(Storage { database, replica: None }));
                *effects.projections.entry((stores[0], tables)).or_insert(projected)
            });
        }
        effects.alone.get(&key).copied().unwrap_or_else(|| {
            let effect = self.run(effects, stores, next_symbols, action, &[actor]);
            let node = effects.node(effect);
            *effects.alone.entry(key).or_insert(node)
        })
    }

    /// The id of the effect, and whether it is that of the actor alone.
    #[inline]
    pub(super) fn effect_and_company(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        mover: usize,
        action: Action,
    ) -> (u32, bool) {
        let actor = frame.actors[mover];
        let mut node = self.effect_alone(worker, frame.stores, next_symbols, actor, action);
        let effects = &mut worker.effects;
        let (own, meets) = (&self.parts.actors.info(actor).status, self.needs(effects, actor, action).others);
        if meets == 0 {
            return (node.effect, true);
        }
        let (mut company, mut kept_at) = (ActorIds::from_slice(&[actor]), 1_u128 << mover);
        let mut at = 0;
        while let Some(&other) = frame.actors.get(at) {
            let (status, bit) = (&self.parts.actors.info(other).status, 1 << at);
            at += 1;
            if status.interest & meets == 0 || kept_at & bit != 0 {
                continue;
            }
            let is_kept_anyway = own.activity == Activity::Waiting && status.activity == Activity::Waiting
                || own.is_serializable && status.is_serializable;
            let is_by_tables = Tables::try_from(status.interest & meets).is_ok();
            if !is_kept_anyway && is_by_tables && self.is_apart(effects, node.effect, other) {
                continue;
            }
            let trial = effects.beside.get(&(node.id, other)).copied().unwrap_or_else(|| {
                let actors = [&company[..], &[other]].concat();
                let effect = self.run(effects, frame.stores, next_symbols, action, &actors);
                let trial = effects.node(effect);
                *effects.beside.entry((node.id, other)).or_insert(trial)
            });
            if is_kept_anyway || trial.effect != node.effect {
                company.push(other);
                kept_at |= bit;
                (node, at) = (trial, 0);
            }
        }
        (node.effect, company.len() == 1)
    }

    /// Whether it is clear without a trial that the sessions of `other` make no difference to an effect.
    #[inline]
    fn is_apart(&self, effects: &mut Effects, effect: u32, other: u32) -> bool {
        let (&Effect { footprint, pace, .. }, actors) = (effects.get(effect), &self.parts.actors);
        let meets =
            || actors.value(other).sessions().any(|it| effects.footprints[footprint as usize].meets(it));
        pace != Pace::Waits
            && !*effects.meetings.entry((footprint, actors.info(other).grip)).or_insert_with(meets)
    }

    /// Takes the action of the first of `actors`, in a world that has only them.
    #[cold]
    fn run(
        &self,
        effects: &mut Effects,
        stores: Stores,
        next_symbols: [u8; 2],
        action: Action,
        actors: &[u32],
    ) -> u32 {
        let before = self.world_of(stores, actors, next_symbols);
        let mut runs = runs(self.sketch, &self.scenario, &before, 0, action);
        let waits =
            |run: &Run| run.world.actor(0).is_some_and(|actor| actor.sessions().any(Session::is_waiting));
        let pace = match action {
            Action::Step if is_quiet(&before, 0, &runs) => Pace::Quiet,
            Action::Step if is_independent(self.sketch, &self.scenario, &before, 0, &runs) => {
                Pace::Independent
            }
            _ if runs.iter().any(waits) => Pace::Waits,
            _ => Pace::Other,
        };
        // The ways of a step part only after its statement.
        let footprint =
            effects.footprints.insert_full(std::mem::take(&mut runs[0].report.footprint)).0 as u32;
        let reads_clock = runs.iter().any(|run| run.world.next_tick != before.next_tick);
        let ways = runs.len();
        let outcomes = runs.into_iter().map(|run| self.outcome(stores, actors, &before, run, ways)).collect();
        let effect = effects.all.insert_full(Effect { outcomes, footprint, pace, reads_clock }).0;
        effects.covered.resize(effects.all.len(), 0);
        effect as u32
    }

    fn outcome(&self, stores: Stores, actors: &[u32], before: &World, run: Run, ways: usize) -> Outcome {
        fn store<T: HoldsSymbols + Hash + Eq + Clone>(
            pool: &Pool<Arc<T>, Symbols>,
            id: u32,
            new: &Arc<T>,
        ) -> u32 {
            if pool.value(id) == new { UNCHANGED } else { intern(pool, new) }
        }
        let goes_on = may_go_on(self.sketch, &self.scenario, &run, ways, 0);
        let (Run { world, fault, report, .. }, Parts { storages, caches, records, .. }) = (run, &self.parts);
        let stores = [
            store(storages, stores[0], &world.storage),
            store(caches, stores[1], &world.cache),
            store(records, stores[2], &world.records),
        ];
        let (mut removed, mut added) = (SmallVec::new(), SmallVec::<[u32; 2]>::new());
        for (slot, after) in world.actors.iter().enumerate().filter(|_| !world.is_halted) {
            let old = before.actors.get(slot).filter(|_| slot > 0).and_then(Option::as_ref);
            if old.zip(after.as_ref()).is_none_or(|(old, after)| !Arc::ptr_eq(old, after)) {
                removed.extend(old.map(|_| actors[slot]));
                added.extend(after.as_ref().map(|actor| self.intern_actor(actor)));
            }
        }
        let goes_on_as = goes_on.then(|| added[0]);
        let marks = report.marks.iter().map(|mark| self.mark_id(mark)).collect();
        Outcome {
            fault,
            stores,
            removed,
            added,
            goes_on_as,
            halts: world.is_halted,
            marks,
            ended: report.ended.into(),
            lines: report.lines.into(),
        }
    }

    /// One outcome of an effect, which really happens.
    #[inline]
    pub(super) fn really<'w>(&self, worker: &'w mut Worker, effect: u32, index: usize) -> &'w Outcome {
        let Effects { all, covered, .. } = &mut worker.effects;
        let (outcome, bit) =
            (&all[effect as usize].outcomes[index], 1_u64.checked_shl(index as u32).unwrap_or(0));
        if covered[effect as usize] & bit == 0 {
            covered[effect as usize] |= bit;
            self.coverage.add(&outcome.lines);
        }
        outcome
    }

    #[inline]
    pub(super) fn after(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        mover: usize,
        effect: u32,
        index: usize,
    ) -> Frame {
        let outcome = self.really(worker, effect, index);
        let mut next = Frame { is_halted: outcome.halts, ..frame.clone() };
        // The ids stay nearly sorted.
        let added = match outcome.added.split_first() {
            Some((&first, rest)) if outcome.removed.is_empty() => {
                next.actors[mover] = first;
                rest
            }
            _ => {
                next.actors.remove(mover);
                &outcome.added
            }
        };
        for removed in &outcome.removed {
            let at = next.actors.iter().position(|actor| actor == removed);
            next.actors.remove(at.expect("an action changes only actors that are there"));
        }
        added.iter().for_each(|&actor| next.actors.push(actor));
        if outcome.stores != [UNCHANGED; 3] {
            next.stores = outcome.stores_after(frame.stores);
            next.stores_id = self.stores_id(worker, next.stores);
        }
        next
    }
}
