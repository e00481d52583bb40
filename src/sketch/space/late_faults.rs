//! The reduction that lets a duplicate, or a jump of the clock, come only where it makes a difference.
//!
//! Most moves do the same before such a fault as after it, and the fault can still follow them. So the state just after
//! the fault is not stored: only the moves that notice it are taken from there, at once.

use smallvec::SmallVec;

use super::budget::Spent;
use super::effects::{Outcome, UNCHANGED};
use super::parts::{Change, Frame};
use super::scene::{Scene, Turn};
use super::take::Ways;
use super::{Space, Worker};
use crate::search::layered::Expansion;
use crate::sketch::world::{Action, Fault, MOST_ACTORS};

impl Space<'_> {
    /// False if nothing was taken, since the state with the new duplicate must be stored.
    pub(super) fn duplicate_late(
        &self,
        worker: &mut Worker,
        scene: &Scene,
        original: usize,
        out: &mut Expansion,
    ) -> bool {
        let Some(mut frame) = self.after_last(Fault::Duplicate, scene) else { return false };
        let (effect, _) =
            self.effect_and_company(worker, &frame, scene.next_symbols, original, Action::Duplicate);
        let [Outcome { added, .. }] = &*worker.effects.get(effect).outcomes else { return false };
        let &[same, duplicate] = &added[..] else { return false };
        let holds_nothing = self.parts.actors.info(duplicate).status.interest == 0;
        // Of equal actors only one moves, and which would depend on their order.
        let is_new = same == frame.actors[original] && !frame.actors.contains(&duplicate);
        if !holds_nothing || !is_new || frame.actors.len() == MOST_ACTORS {
            return false;
        }
        self.really(worker, effect, 0);
        frame.actors.push(duplicate);
        let later = self.scene_of(worker, frame);
        // Beside its own move, those of the chains that it cuts short.
        let new = later.moves.iter().filter(|turn| !scene.moves.contains(turn));
        self.take_after_fault(worker, &later, &new.copied().collect::<SmallVec<[Turn; 4]>>(), out)
    }

    /// False if nothing was taken, since the state after the jump must be stored.
    pub(super) fn jump_late(
        &self,
        worker: &mut Worker,
        state: u64,
        scene: &Scene,
        milliseconds: i64,
        out: &mut Expansion,
    ) -> bool {
        // A late duplicate counts on the states after a jump being stored.
        let frame = self.after_last(Fault::Delay, scene);
        let Some(mut frame) = frame.filter(|frame| !self.budgets.allows(frame.tag, Fault::Duplicate)) else {
            return false;
        };
        if self.has_timer(frame.stores[1], &frame.actors)
            || self.has_waiter(&frame)
            || self.is_idle(worker, state, scene)
        {
            return false;
        }
        let pass = Change::Pass(milliseconds);
        self.change(worker, &mut frame, |_| Some(pass));
        let mut judged = Expansion::default();
        self.judge_always(worker, &frame, &mut judged);
        if !judged.marks.is_empty() {
            return false;
        }
        let (later, mut noticing) = (self.scene_of(worker, frame), SmallVec::<[Turn; 4]>::new());
        for &turn in later.moves.iter().chain(&later.optional) {
            let before = scene.moves.iter().chain(&scene.optional).find(|before| before.mover == turn.mover);
            let is_same =
                before.is_some_and(|before| self.changed_actor(worker, before.actor, pass) == turn.actor);
            if !is_same || self.notices_time(worker, &later, turn) {
                noticing.push(turn);
            }
        }
        self.take_after_fault(worker, &later, &noticing, out)
    }

    /// `None` unless it is the last of its kind. Two faults together can make a difference where neither does alone.
    fn after_last(&self, fault: Fault, scene: &Scene) -> Option<Frame> {
        let Spent::Tag(tag) = self.budgets.spend(scene.frame.tag, fault) else { return None };
        (self.scenario.fuses && !self.budgets.allows(tag, fault))
            .then(|| Frame { tag, ..scene.frame.clone() })
    }

    fn has_timer(&self, cache: u32, actors: &[u32]) -> bool {
        cache != UNCHANGED && self.parts.caches.value(cache).next_expiry().is_some()
            || actors.iter().any(|&actor| self.parts.actors.value(actor).is_due_later())
    }

    /// No jump can follow a move that halts, and an `@always` may read the clock.
    fn notices_time(&self, worker: &mut Worker, scene: &Scene, turn: Turn) -> bool {
        let effect = self.effect_of(worker, scene, turn);
        let effect = worker.effects.get(effect);
        effect.reads_clock
            || effect.outcomes.iter().any(|it| it.halts || self.has_timer(it.stores[1], &it.added))
    }

    /// A move takes at most one fault, so it takes none of `turns` if one can meet another.
    fn take_after_fault(
        &self,
        worker: &mut Worker,
        scene: &Scene,
        turns: &[Turn],
        out: &mut Expansion,
    ) -> bool {
        let is_free = turns.iter().all(|&turn| !self.can_meet_fault(worker, scene, turn));
        if is_free {
            turns.iter().for_each(|&turn| self.take(worker, scene, turn, Ways::AFTER_FAULT, out));
        }
        is_free
    }

    /// A crash that leaves what the move leaves anyway does not count.
    fn can_meet_fault(&self, worker: &mut Worker, scene: &Scene, turn: Turn) -> bool {
        let allows = |fault| self.budgets.allows(scene.frame.tag, fault);
        if allows(Fault::Delay) && self.parts.actors.info(turn.actor).status.can_time_out {
            return true;
        }
        allows(Fault::Crash) && {
            let effect = self.effect_of(worker, scene, turn);
            let outcomes = &worker.effects.get(effect).outcomes;
            let is_covered = |crashed| outcomes.iter().any(|it| it.fault.is_none() && it.covers(crashed));
            !outcomes.iter().filter(|outcome| outcome.fault.is_some()).all(is_covered)
        }
    }
}
