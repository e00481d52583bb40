//! Seeded random executions, for a scenario that is too large to search whole.
//!
//! The schedule is that of PCT (Burckhardt and others, 2010): each actor has a random priority, the highest that can
//! move does, and at a few random steps the mover drops to the lowest. That finds a bug which needs only a few
//! orderings far more often than picking an actor afresh for each step.

use fastrand::Rng;
use itertools::Itertools;

use super::player::{Goal, Move, Player};
use crate::sketch::world::{Action, Activity, Decider, Fault, Mark, Question, Taken};

const MOST_PRIORITY_CHANGES: usize = 3;
const LONGEST: usize = 5000;
/// An actor that may be spinning drops to the lowest priority after this many steps.
const LONGEST_TURN: usize = 100;

pub struct Dice(pub Rng);

impl Decider for Dice {
    fn pick(&mut self, question: Question<'_>) -> usize {
        self.0.usize(..question.options())
    }
}

/// Plays on until the goal is met, or the execution is over. `length` is about how many moves that takes.
pub fn wander(
    player: &mut Player<'_>,
    goal: &Goal<'_>,
    dice: &mut Dice,
    most_faults: u32,
    length: usize,
) -> Option<Mark> {
    let rng = &mut dice.0.fork();
    let changes = (0..rng.usize(..=MOST_PRIORITY_CHANGES)).map(|_| rng.usize(..length)).collect_vec();
    let kinds = [Fault::Crash, Fault::Duplicate, Fault::Delay];
    let mut allowed = kinds
        .into_iter()
        .flat_map(|kind| std::iter::repeat_n(kind, player.scenario().bounds[kind as usize] as usize))
        .collect_vec();
    rng.shuffle(&mut allowed);
    allowed.truncate(rng.usize(..=most_faults as usize));
    let mut faults = allowed.into_iter().map(|kind| (rng.usize(..length), kind)).collect_vec();
    let (mut priorities, mut lowest, mut turn) = (Vec::<i64>::new(), 0, (usize::MAX, 0));
    for step in 0..LONGEST {
        if let Some(mark) = player.shown_by_last_move(goal) {
            return Some(mark);
        }
        if player.at.world.is_halted {
            return None;
        }
        priorities.resize_with(player.at.world.actors.len(), || rng.i64(1..i64::MAX));
        // A fault that cannot strike now waits for its chance.
        if let Some(due) =
            faults.iter().position(|&(at, kind)| at <= step && strike(player, dice, kind, turn.0))
        {
            faults.swap_remove(due);
            continue;
        }
        let (moves, is_urgent) = player.ordinary_moves();
        let is_owed = |slot| player.status(slot).is_some_and(|status| status.activity != Activity::Optional);
        let next = moves
            .into_iter()
            .filter(|&(slot, _)| is_owed(slot) || rng.u32(..8) == 0)
            .max_by_key(|&(slot, _)| priorities[slot]);
        turn = next.map_or(turn, |(slot, _)| (slot, if slot == turn.0 { turn.1 + 1 } else { 0 }));
        let has_long_turn = turn.1 % LONGEST_TURN == LONGEST_TURN - 1;
        if !is_urgent && player.at.world.storage.replica.is_some() && (next.is_none() || rng.u32(..16) == 0) {
            player.play(&Move::SwitchReplica).ok()?;
        } else if (next.is_none() || has_long_turn) && player.end().is_some() {
            if !player.has_rounds_left() {
                return player.shown_at_end(goal);
            }
            player.play(&Move::Round(0)).ok()?;
        } else if let Some(idle) = (next.is_none() || has_long_turn).then(|| player.free_move()).flatten() {
            player.play(&Move::Idle(idle)).ok()?;
        } else {
            let (slot, action) = next?;
            player.act(slot, action, dice).ok()?;
            if has_long_turn || changes.contains(&step) {
                lowest -= 1;
                priorities[slot] = lowest;
            }
        }
    }
    None
}

/// Most faults matter where the work is, so the actor that moved last is the likeliest target.
fn strike(player: &mut Player<'_>, dice: &mut Dice, kind: Fault, last: usize) -> bool {
    let slots = player.at.world.actors().map(|(slot, _)| slot);
    let actions = slots.flat_map(|slot| {
        player.status(slot).into_iter().flat_map(|status| status.faults()).map(move |action| (slot, action))
    });
    let mut targets: Vec<(usize, Action)> =
        actions.filter(|(_, action)| action.fault() == Some(kind)).collect();
    if targets.iter().any(|&(slot, _)| slot == last) && dice.0.bool() {
        targets.retain(|&(slot, _)| slot == last);
    }
    let mut options = targets
        .into_iter()
        .map(|(slot, action)| Move::Act(Taken { slot, action, picks: Vec::new() }))
        .collect_vec();
    if kind == Fault::Delay {
        options.extend(player.sketch.jumps().into_iter().map(Move::Jump));
        options.extend(
            (player.sketch.reads_replica && player.at.world.storage.replica.is_none())
                .then_some(Move::SwitchReplica),
        );
    }
    match dice.0.choice(options) {
        Some(Move::Act(Taken { slot, action, .. })) => player.act(slot, action, dice).is_ok(),
        Some(other) => player.play(&other).is_ok(),
        None => false,
    }
}
