//! The successors of a state.

use smallvec::SmallVec;

use super::parts::{Change, Frame};
use super::take::Ways;
use super::{Space, Worker};
use crate::search::layered::Expansion;
use crate::sketch::world::{Action, Activity, Fault, IdleMove, Status, idle_move, ordinary_moves};

/// An action of the actor at an index of the frame, once its quiet steps have made it `actor`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Turn {
    pub mover: usize,
    pub actor: u32,
    pub action: Action,
}

type Turns = SmallVec<[Turn; 12]>;

/// A state with the moves of its actors that are no faults.
pub(super) struct Scene {
    pub frame: Frame,
    pub next_symbols: [u8; 2],
    /// Those that are owed.
    pub moves: Turns,
    pub optional: Turns,
    is_urgent: bool,
    /// Its moves are independent of all else, which can therefore wait.
    is_exclusive: bool,
}

impl Space<'_> {
    fn statuses(&self, frame: &Frame) -> SmallVec<[&Status; 12]> {
        frame.actors.iter().map(|&actor| &self.parts.actors.info(actor).status).collect()
    }

    #[inline]
    pub(super) fn scene(&self, worker: &mut Worker, state: u64) -> Scene {
        self.scene_of(worker, self.frame(state))
    }

    #[inline]
    pub(super) fn scene_of(&self, worker: &mut Worker, frame: Frame) -> Scene {
        let (statuses, actors) = (self.statuses(&frame), &frame.actors);
        let block = |waiter: usize, other: usize| self.block(&mut worker.blocks, actors, waiter, other);
        let (mut moves, mut optional) = (Turns::new(), Turns::new());
        let is_urgent = ordinary_moves(&statuses, block, |mover, action| {
            let list =
                if statuses[mover].activity == Activity::Optional { &mut optional } else { &mut moves };
            list.push(Turn { mover, actor: actors[mover], action });
        });
        let next_symbols = self.symbols(&frame).next();
        let mut is_exclusive = false;
        worker.forget_if_full();
        if self.scenario.fuses && !is_urgent && self.are_waiters_harmless(&frame) {
            let movers: SmallVec<[usize; 12]> = moves.iter().map(|turn| turn.mover).collect();
            let leads = self.leads(worker, &frame, next_symbols, &movers);
            is_exclusive = leads.iter().any(|lead| lead.is_independent);
            let mut leads = leads.into_iter();
            moves.retain(|turn| {
                leads.next().is_some_and(|lead| {
                    turn.actor = lead.actor;
                    !lead.is_postponed && (lead.is_independent || !is_exclusive)
                })
            });
            optional.retain(|_| !is_exclusive);
        }
        // Equal actors have equal moves.
        for list in [&mut moves, &mut optional] {
            list.dedup_by_key(|turn| (actors[turn.mover], turn.actor, turn.action));
        }
        Scene { next_symbols, frame, moves, optional, is_urgent, is_exclusive }
    }

    pub(super) fn expand_ordinary(&self, worker: &mut Worker, state: u64, out: &mut Expansion) {
        let scene = self.scene(worker, state);
        self.judge_always(worker, &scene.frame, out);
        if scene.frame.is_halted {
            return;
        }
        let before = out.states.len();
        self.take_all(worker, &scene, &scene.moves, out);
        let is_idle = scene.moves.is_empty()
            || self.sketch.may_loop && self.spins(worker, state, &out.states[before..], &mut out.marks);
        self.take_all(worker, &scene, &scene.optional, out);
        self.catch_up(worker, &scene, out);
        if is_idle {
            let has_moved = self.move_idly(worker, &scene, out);
            self.at_idle_state(worker, state, &scene, has_moved, out);
        }
    }

    pub(super) fn catch_up(&self, worker: &mut Worker, scene: &Scene, out: &mut Expansion) {
        if !scene.is_urgent
            && !scene.is_exclusive
            && self.parts.stores.info(scene.frame.stores_id).is_replica_stopped
        {
            let next = self.with_replica_switched(worker, &scene.frame);
            self.emit(worker, next, out);
        }
    }

    pub(super) fn idle_move_at(&self, scene: &Scene) -> Option<IdleMove> {
        let cache = self.parts.caches.value(scene.frame.stores[1]);
        idle_move(self.sketch, &self.statuses(&scene.frame), cache, !scene.moves.is_empty())
            .filter(|_| !scene.is_urgent)
    }

    /// For a state from which the actors get nowhere. Gives whether there was such a move.
    pub(super) fn move_idly(&self, worker: &mut Worker, scene: &Scene, out: &mut Expansion) -> bool {
        let Some(idle) = self.idle_move_at(scene) else { return false };
        match idle {
            IdleMove::Pass(milliseconds)
                if !self.sketch.may_loop || !self.symbols(&scene.frame).has_times() =>
            {
                self.pass(worker, scene.frame.clone(), milliseconds, out);
            }
            _ => {
                let mut world = self.world(&scene.frame);
                world.idle(idle);
                world.forget_old_gaps(self.sketch);
                self.emit_world(worker, world, scene.frame.tag, out);
            }
        }
        true
    }

    fn pass(&self, worker: &mut Worker, mut frame: Frame, milliseconds: i64, out: &mut Expansion) {
        self.change(worker, &mut frame, |_| Some(Change::Pass(milliseconds)));
        self.emit(worker, frame, out);
    }

    pub(super) fn expand_faults(&self, worker: &mut Worker, state: u64, out: &mut Expansion) {
        if self.budgets.is_exhausted((state & crate::search::layered::TAG_MASK) as u16) {
            return;
        }
        let scene = self.scene(worker, state);
        let (frame, stores) = (&scene.frame, self.parts.stores.info(scene.frame.stores_id));
        if frame.is_halted || stores.is_in_rounds {
            return;
        }
        let allows = |fault| self.budgets.allows(frame.tag, fault);
        if self.scenario.fuses && (allows(Fault::Crash) || allows(Fault::Delay)) {
            for &turn in scene.moves.iter().chain(&scene.optional) {
                self.take(worker, &scene, turn, Ways::FAULTY, out);
            }
        }
        for &turn in
            scene.moves.iter().filter(|turn| allows(Fault::Delay) && turn.actor != frame.actors[turn.mover])
        {
            if self.parts.actors.info(turn.actor).status.can_time_out {
                self.take(worker, &scene, Turn { action: Action::TimeOut, ..turn }, Ways::FAULTY, out);
            }
        }
        if scene.is_urgent {
            return;
        }
        for (mover, &actor) in frame.actors.iter().enumerate() {
            let is_left_out = scene.is_exclusive && scene.moves.iter().all(|turn| turn.mover != mover);
            if is_left_out || mover > 0 && actor == frame.actors[mover - 1] {
                continue;
            }
            let can_wait = |action: &Action| scene.is_exclusive && *action == Action::Duplicate;
            let faults = self.parts.actors.info(actor).status.faults();
            for action in faults.filter(|action| action.fault().is_some_and(allows) && !can_wait(action)) {
                if action != Action::Duplicate || !self.duplicate_late(worker, &scene, mover, out) {
                    self.take(worker, &scene, Turn { mover, actor, action }, Ways::FAULTY, out);
                }
            }
        }
        if scene.is_exclusive {
            return;
        }
        let may_stop_replica = self.sketch.reads_replica && !stores.is_replica_stopped;
        if (may_stop_replica || !self.jumps.is_empty())
            && let Some(tag) = self.spend(frame.tag, Fault::Delay, out)
        {
            for &jump in &self.jumps {
                if !self.jump_late(worker, state, &scene, jump, out) {
                    self.pass(worker, Frame { tag, ..frame.clone() }, jump, out);
                }
            }
            if may_stop_replica {
                let next = Frame { tag, ..self.with_replica_switched(worker, frame) };
                self.emit(worker, next, out);
            }
        }
    }
}
