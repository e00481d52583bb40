//! What an action does, cached by the parts that it needs.
//!
//! Other actors are the hard part: with all of them in the key, hardly any key would come twice. So an action is
//! first run alone. Each actor that it could meet is then added on trial, and kept only if that changes what happens.
//! That is exact because a run first departs from another at a lock, key or place in line of one single actor. A
//! dependency cycle can take several, so serializable transactions are always kept, and so are the waiters
//! that can reorder the queue of an advisory lock.

use std::cell::Cell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::parts::{ActorIds, Frame, Stores, intern};
use super::{Space, Worker};
use crate::search::layered::MarkId;
use crate::sketch::python::FunctionId;
use crate::sketch::world::{Action, Activity, Fault, Needs, Run, Status, runs};

/// The cache starts afresh at this size.
const MOST_NODES: usize = 1 << 21;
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
    pub halts: bool,
    pub marks: Box<[MarkId]>,
    pub ended: Box<[FunctionId]>,
    lines: Box<[(FunctionId, usize)]>,
}

pub struct Effect {
    pub outcomes: Arc<[Outcome]>,
    /// A bit for each outcome whose lines are counted. One that was only run on trial reaches no line.
    covered: Cell<u64>,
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
struct Node {
    id: u32,
    effect: u32,
}

#[derive(Default)]
pub struct Effects {
    alone: FxHashMap<Key, Node>,
    /// By a node's id and one more actor.
    beside: FxHashMap<(u32, u32), Node>,
    ids: FxHashMap<Arc<[Outcome]>, u32>,
    all: Vec<Effect>,
    fault_needs: FxHashMap<(u32, Action), Needs>,
}

impl Effects {
    #[inline]
    pub fn get(&self, effect: u32) -> &Effect {
        &self.all[effect as usize]
    }

    fn node(&mut self, outcomes: Arc<[Outcome]>) -> Node {
        let effect = *self.ids.entry(outcomes).or_insert_with_key(|outcomes| {
            self.all.push(Effect { outcomes: Arc::clone(outcomes), covered: Cell::new(0) });
            self.all.len() as u32 - 1
        });
        Node { id: (self.alone.len() + self.beside.len()) as u32, effect }
    }
}

impl Space<'_> {
    /// The id of the effect, which lasts until the next call.
    #[inline]
    pub(super) fn effect(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        mover: usize,
        action: Action,
    ) -> u32 {
        let (effects, actor) = (&mut worker.effects, frame.actors[mover]);
        let info = self.parts.actors.info(actor);
        let needs = match action {
            Action::Step | Action::FailAsVictim => info.step_needs,
            _ => *effects
                .fault_needs
                .entry((actor, action))
                .or_insert_with(|| Needs::of(self.sketch, self.parts.actors.value(actor), action)),
        };
        let needed = [needs.storage, needs.cache, needs.records];
        let stores = std::array::from_fn(|part| if needed[part] { frame.stores[part] } else { UNCHANGED });
        let key = Key { actor, stores, action, next_symbols };
        let mut node = match effects.alone.get(&key) {
            Some(&node) => node,
            None => {
                if effects.alone.len() + effects.beside.len() > MOST_NODES {
                    *effects = Effects::default();
                }
                let node = effects.node(self.outcomes(frame, key, &[]));
                *effects.alone.entry(key).or_insert(node)
            }
        };
        if needs.others == 0 {
            return node.effect;
        }
        let (mut kept, mut kept_at) = (ActorIds::new(), 0_u128);
        let mut at = 0;
        while let Some(&other) = frame.actors.get(at) {
            let status = &self.parts.actors.info(other).status;
            if at != mover && kept_at >> at & 1 == 0 && status.interest & needs.others != 0 {
                let trial = effects.beside.get(&(node.id, other)).copied().unwrap_or_else(|| {
                    let trial = effects.node(self.outcomes(frame, key, &[&kept[..], &[other]].concat()));
                    *effects.beside.entry((node.id, other)).or_insert(trial)
                });
                let is_queued = |status: &Status| status.activity == Activity::Waiting;
                let may_reorder =
                    is_queued(&info.status) && info.status.has_advisory_locks() && is_queued(status);
                if trial.effect != node.effect
                    || may_reorder
                    || status.is_serializable && info.status.is_serializable
                {
                    kept.push(other);
                    kept_at |= 1 << at;
                    (node, at) = (trial, 0);
                    continue;
                }
            }
            at += 1;
        }
        node.effect
    }

    #[cold]
    fn outcomes(&self, frame: &Frame, key: Key, others: &[u32]) -> Arc<[Outcome]> {
        let actors = [&[key.actor], others].concat();
        let before = self.world_of(frame.stores, &actors, key.next_symbols);
        let outcome = |Run { world, fault, report, .. }: Run| {
            let or_unchanged = |id: u32, part: usize| if id == frame.stores[part] { UNCHANGED } else { id };
            macro_rules! store {
                ($field:ident, $pool:ident, $part:expr) => {
                    if Arc::ptr_eq(&world.$field, &before.$field) {
                        UNCHANGED
                    } else {
                        or_unchanged(intern(&self.parts.$pool, &world.$field), $part)
                    }
                };
            }
            let stores =
                [store!(storage, storages, 0), store!(cache, caches, 1), store!(records, records, 2)];
            debug_assert!(
                (0..3).all(|part| stores[part] == UNCHANGED || key.stores[part] != UNCHANGED),
                "an action changed a part that it does not need"
            );
            let (mut removed, mut added) = (SmallVec::new(), SmallVec::new());
            for (slot, after) in world.actors.iter().enumerate().filter(|_| !world.is_halted) {
                let old = before.actors.get(slot).filter(|_| slot > 0).and_then(Option::as_ref);
                if old.zip(after.as_ref()).is_none_or(|(old, after)| !Arc::ptr_eq(old, after)) {
                    removed.extend(old.map(|_| actors[slot]));
                    added.extend(after.as_ref().map(|actor| self.intern_actor(actor)));
                }
            }
            let marks = report.marks.iter().map(|mark| self.mark_id(mark)).collect();
            Outcome {
                fault,
                stores,
                removed,
                added,
                halts: world.is_halted,
                marks,
                ended: report.ended.into(),
                lines: report.lines.into(),
            }
        };
        runs(self.sketch, &self.scenario, &before, 0, key.action).into_iter().map(outcome).collect()
    }

    /// The frame after one outcome of an effect, which really happens.
    #[inline]
    pub(super) fn after(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        mover: usize,
        effect: u32,
        index: usize,
    ) -> Frame {
        let Effect { outcomes, covered } = worker.effects.get(effect);
        let (outcome, bit) = (&outcomes[index], 1_u64.checked_shl(index as u32).unwrap_or(0));
        if covered.get() & bit == 0 {
            covered.set(covered.get() | bit);
            self.coverage.add(&outcome.lines);
        }
        let mut next =
            Frame { actors: ActorIds::from_slice(&frame.actors), is_halted: outcome.halts, ..*frame };
        next.actors.swap_remove(mover);
        for removed in &outcome.removed {
            let at = next.actors.iter().position(|actor| actor == removed);
            next.actors.swap_remove(at.expect("an action changes only actors that are there"));
        }
        next.actors.extend_from_slice(&outcome.added);
        if outcome.stores != [UNCHANGED; 3] {
            next.stores = std::array::from_fn(|part| {
                if outcome.stores[part] == UNCHANGED { frame.stores[part] } else { outcome.stores[part] }
            });
            next.stores_id = self.stores_id(worker, next.stores);
        }
        next
    }
}
