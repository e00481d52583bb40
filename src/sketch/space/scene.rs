//! The moves that the search tries from a state.

use smallvec::SmallVec;

use super::parts::Frame;
use super::{Space, Worker};
use crate::sketch::world::{Action, Activity, Status, ordinary_moves};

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
    pub is_urgent: bool,
    /// Its moves are independent of all else, which can therefore wait.
    pub is_exclusive: bool,
}

impl Scene {
    /// With the mover past its quiet steps.
    #[inline]
    pub fn led(&self, turn: Turn) -> Frame {
        let mut frame = self.frame.clone();
        frame.actors[turn.mover] = turn.actor;
        frame
    }
}

impl Space<'_> {
    pub(super) fn statuses(&self, frame: &Frame) -> SmallVec<[&Status; 12]> {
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
}
