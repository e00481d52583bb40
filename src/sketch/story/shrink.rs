//! Makes an execution easier to read: drops what plays no part, and keeps each attempt's steps together.
//!
//! Each edit is played again from the start, and kept only if it still meets the goal. Work that is owed cannot be
//! dropped, but if it changes no data it can run in silence.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::player::{Execution, Goal, Move, Played, Player, Position};
use crate::sketch::world::{Action, Phase, Taken};

/// The edits of one trace may play this many moves between them.
const MOST_WORK: usize = 60_000;
/// How many moves of a cycle a trace shows.
const LONGEST_LAP: usize = 16;

struct Shrinker<'p, 'a> {
    player: &'p mut Player<'a>,
    goal: &'p Goal<'p>,
    start: Position,
    best: Position,
    work: usize,
    is_late: &'p dyn Fn() -> bool,
}

/// `player` stands at the start, and is left at the violation. `None` if the moves do not meet the goal.
pub fn shrink(
    player: &mut Player<'_>,
    goal: &Goal<'_>,
    moves: &[Move],
    is_late: &dyn Fn() -> bool,
) -> Option<Execution> {
    let start = player.at.clone();
    let mut is_met = player.shown_by_last_move(goal).is_some();
    for next in moves {
        if !is_met {
            player.play(next).ok()?;
            is_met = player.shown_by_last_move(goal).is_some();
        }
    }
    let needs_end = !is_met;
    if needs_end {
        player.shown_at_end(goal)?;
    }
    let goal = &Goal { needs_end, properties: Vec::new(), ..*goal };
    let mut shrinker = Shrinker { best: player.at.clone(), player, goal, start, work: 0, is_late };
    while shrinker.drop_something() || shrinker.join_two_runs() {}
    player.at = shrinker.best;
    if needs_end {
        go_round_once(player);
    }
    Some(player.at.execution.clone())
}

/// So that the reader sees what repeats.
fn go_round_once(player: &mut Player<'_>) {
    if !player.end().is_some_and(|end| end.is_cycle) {
        return;
    }
    let (mut seen, mut last_end) = (vec![player.state()], player.at.clone());
    for _ in 0..LONGEST_LAP {
        if player.usual_move().is_none_or(|next| player.play(&next).is_err()) {
            break;
        }
        if player.end().is_some() {
            last_end = player.at.clone();
            if seen.contains(&player.state()) {
                break;
            }
            seen.push(player.state());
        }
    }
    player.at = last_end;
}

/// The slot whose story a move belongs to.
fn owner(played: &Played) -> Option<usize> {
    match played.made {
        Move::Act(Taken { action: Action::Duplicate, .. }) | Move::Round(_) => Some(played.spawned.start),
        Move::Act(Taken { slot, .. }) => Some(slot),
        _ => None,
    }
}

fn shown(execution: &Execution) -> Vec<Played> {
    execution.played.iter().filter(|played| !played.is_silent).cloned().collect()
}

/// The stretches in which one actor moves.
fn runs(plan: &[Played]) -> Vec<Range<usize>> {
    let starts = (0..plan.len()).filter(|&at| at == 0 || owner(&plan[at]) != owner(&plan[at - 1]));
    starts.chain([plan.len()]).tuple_windows().map(|(start, end)| start..end).collect()
}

fn length(execution: &Execution) -> (usize, usize) {
    let plan = shown(execution);
    (plan.len(), runs(&plan).len())
}

impl Shrinker<'_, '_> {
    fn drop_something(&mut self) -> bool {
        let plan = shown(&self.best.execution);
        let without = |dropped: &dyn Fn(usize) -> bool| {
            (0..plan.len()).filter(|&at| !dropped(at)).map(|at| plan[at].clone()).collect_vec()
        };
        let owners = plan.iter().rev().filter_map(owner).unique().collect_vec();
        let first_round = plan.iter().position(|played| matches!(played.made, Move::Round(_)));
        if first_round.is_some_and(|first| self.try_plan(&plan[..first])) {
            return true;
        }
        owners.iter().any(|&slot| self.try_plan(&without(&|at| owner(&plan[at]) == Some(slot))))
            || (0..plan.len()).rev().any(|at| {
                let is_last_of_owner = plan[at + 1..].iter().all(|later| owner(later) != owner(&plan[at]));
                (is_last_of_owner || owner(&plan[at]).is_none())
                    && self.try_plan(&without(&|other| other == at))
            })
    }

    fn join_two_runs(&mut self) -> bool {
        let plan = shown(&self.best.execution);
        let runs = runs(&plan);
        runs.iter().enumerate().any(|(index, first)| {
            let has_same_owner = |later: &&Range<usize>| {
                owner(&plan[later.start]).is_some() && owner(&plan[later.start]) == owner(&plan[first.start])
            };
            let Some(second) = runs[index + 1..].iter().find(has_same_owner) else { return false };
            let (mut later, mut earlier) = (plan.clone(), plan.clone());
            later[first.start..second.start].rotate_left(first.len());
            earlier[first.end..second.end].rotate_right(second.len());
            self.try_plan(&later) || self.try_plan(&earlier)
        })
    }

    fn try_plan(&mut self, plan: &[Played]) -> bool {
        if self.work > MOST_WORK || (self.is_late)() {
            return false;
        }
        self.player.at = self.start.clone();
        let is_better =
            self.meets_goal(plan) && length(&self.player.at.execution) < length(&self.best.execution);
        self.work += self.player.at.execution.played.len() + 1;
        if is_better {
            self.best = self.player.at.clone();
        }
        is_better
    }

    fn meets_goal(&mut self, plan: &[Played]) -> bool {
        let mut slots: HashMap<usize, usize> =
            (0..self.start.world.actors.len()).map(|slot| (slot, slot)).collect();
        // The slots of attempts that the reader has seen start and not yet end.
        let mut in_view = HashSet::new();
        for planned in plan {
            let mut next = planned.made.clone();
            if let Move::Act(taken) = &mut next {
                let Some(&slot) = slots.get(&taken.slot) else { continue };
                taken.slot = slot;
            }
            let must_wait = matches!(next, Move::Idle(_) | Move::Round(_));
            if must_wait && !self.run_silently(Some(&next), &in_view) || self.player.play(&next).is_err() {
                return false;
            }
            let at = &self.player.at;
            slots.extend(
                planned
                    .spawned
                    .clone()
                    .zip(at.execution.played.last().map_or(0..0, |last| last.spawned.clone())),
            );
            if let Move::Act(Taken { slot, .. }) = next {
                match at.world.actor(slot).map(|actor| &actor.phase) {
                    Some(Phase::Running(_)) => in_view.insert(slot),
                    _ => in_view.remove(&slot),
                };
            }
            if !self.goal.needs_end && self.player.shown_by_last_move(self.goal).is_some() {
                return true;
            }
        }
        self.goal.needs_end
            && self.run_silently(None, &in_view)
            && self.player.shown_at_end(self.goal).is_some()
    }

    fn run_silently(&mut self, wanted: Option<&Move>, in_view: &HashSet<usize>) -> bool {
        let first = self.player.at.execution.played.len();
        let has_arrived = self.player.run_until(wanted, |player| {
            let Some(last) = player.at.execution.played.last_mut() else { return false };
            last.is_silent = true;
            !last.changes_data && owner(last).is_none_or(|slot| !in_view.contains(&slot))
        });
        has_arrived && self.player.can_be_silent(first)
    }
}
