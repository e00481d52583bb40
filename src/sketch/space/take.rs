//! The states that one move leads to.

use super::budget::Spent;
use super::effects::Pace;
use super::parts::Frame;
use super::scene::{Scene, Turn};
use super::{Space, Worker};
use crate::search::layered::Expansion;
use crate::sketch::world::{Action, Activity, Fault, MOST_ACTORS, Mark, too_many_actors};

/// Which ways of a move are taken.
#[derive(Clone, Copy)]
pub(super) struct Ways {
    /// Those with a fault, or else those with none.
    have_fault: bool,
    /// One independent step that the actor comes to is part of the move. More would multiply the ways.
    go_on: bool,
}

impl Ways {
    pub const ORDINARY: Self = Self { have_fault: false, go_on: true };
    pub const FAULTY: Self = Self { have_fault: true, go_on: true };
    /// The move has had its one fault, and an independent step could meet another.
    pub const AFTER_FAULT: Self = Self { have_fault: false, go_on: false };
}

impl Space<'_> {
    pub(super) fn take_all(&self, worker: &mut Worker, scene: &Scene, moves: &[Turn], out: &mut Expansion) {
        for &turn in moves {
            self.take(worker, scene, turn, Ways::ORDINARY, out);
        }
    }

    #[inline]
    pub(super) fn take(
        &self,
        worker: &mut Worker,
        scene: &Scene,
        turn: Turn,
        ways: Ways,
        out: &mut Expansion,
    ) {
        if scene.frame.actors[turn.mover] == turn.actor {
            self.take_in(worker, &scene.frame, scene.next_symbols, turn, ways, out);
        } else {
            self.take_in(worker, &scene.led(turn), scene.next_symbols, turn, ways, out);
        }
    }

    pub(super) fn effect_of(&self, worker: &mut Worker, scene: &Scene, turn: Turn) -> u32 {
        self.effect_and_company(worker, &scene.led(turn), scene.next_symbols, turn.mover, turn.action).0
    }

    fn take_in(
        &self,
        worker: &mut Worker,
        frame: &Frame,
        next_symbols: [u8; 2],
        Turn { mover, action, .. }: Turn,
        ways: Ways,
        out: &mut Expansion,
    ) {
        let (effect, _) = self.effect_and_company(worker, frame, next_symbols, mover, action);
        for index in 0..worker.effects.get(effect).outcomes.len() {
            let outcome = &worker.effects.get(effect).outcomes[index];
            let tag = match outcome.fault {
                Some(fault) if ways.have_fault => self.spend(frame.tag, fault, out),
                None if !ways.have_fault => Some(frame.tag),
                _ => None,
            };
            let goes_on = outcome.goes_on_as.filter(|_| ways.go_on);
            if tag.is_some() {
                out.marks.extend_from_slice(&outcome.marks);
            } else if goes_on.is_none() {
                continue;
            }
            let mut next = self.after(worker, frame, mover, effect, index);
            if next.actors.len() > MOST_ACTORS {
                out.marks.extend(tag.map(|_| self.mark_id(&Mark::Limit(too_many_actors()))));
                next.is_halted = true;
            } else if goes_on
                .is_some_and(|actor| self.take_independent_step(worker, &mut next, actor, ways, out))
            {
                continue;
            }
            if let Some(tag) = tag {
                self.emit(worker, Frame { tag, ..next }, out);
            }
        }
    }

    /// Nothing else would move before it, so `frame` need not be stored. False if the actor's step is no such step.
    fn take_independent_step(
        &self,
        worker: &mut Worker,
        frame: &mut Frame,
        actor: u32,
        ways: Ways,
        out: &mut Expansion,
    ) -> bool {
        let mover = frame.actors.iter().position(|&other| other == actor).expect("the actor has just moved");
        if self.has_waiter(frame) || !self.close_gaps(worker, frame) {
            return false;
        }
        let (actor, next_symbols) = (frame.actors[mover], self.symbols(frame).next());
        let effect = self.effect_alone(worker, frame.stores, next_symbols, actor, Action::Step).effect;
        if worker.effects.get(effect).pace != Pace::Independent {
            return false;
        }
        let faults = self.parts.actors.info(actor).status.faults();
        let faults = faults.filter(|&action| ways.have_fault && action != Action::Duplicate);
        for action in faults.chain([Action::Step]) {
            self.take_in(
                worker,
                frame,
                next_symbols,
                Turn { mover, actor, action },
                Ways { go_on: false, ..ways },
                out,
            );
        }
        true
    }

    pub(super) fn has_waiter(&self, frame: &Frame) -> bool {
        frame.actors.iter().any(|&actor| self.parts.actors.info(actor).status.activity == Activity::Waiting)
    }

    #[inline]
    pub(super) fn spend(&self, tag: u16, fault: Fault, out: &mut Expansion) -> Option<u16> {
        match self.budgets.spend(tag, fault) {
            Spent::Tag(tag) => Some(tag),
            Spent::Refused => None,
            Spent::TooMany => {
                let why = format!("an execution had more than {} faults", self.budgets.faults(tag));
                out.marks.push(self.mark_id(&Mark::Limit(why)));
                None
            }
        }
    }
}
