//! The successors of a state.

use super::parts::{Change, Frame};
use super::scene::{Scene, Turn};
use super::take::Ways;
use super::{Space, Worker};
use crate::search::layered::Expansion;
use crate::sketch::world::{Action, Fault, IdleMove, idle_move};

impl Space<'_> {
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
