//! Walks a route forwards, to learn which moves it stands for.
//!
//! Where the route branches, the actor that moved last goes on if it can, and otherwise the oldest. That depends on
//! nothing but the sketch.

use std::sync::Arc;

use itertools::Itertools;

use super::player::Move;
use crate::search::layered::{Expansion, FaultSystem, Moves, Route, TAG_MASK, Witness};
use crate::sketch::space::{Space, Spent, Worker};
use crate::sketch::world::{Action, Fault, LONGEST_CHAIN, Mark, Status, World, is_quiet, runs};

/// One way on from a world.
struct Way {
    moves: Vec<Move>,
    world: World,
    fault: Option<Fault>,
    marks: Vec<Mark>,
}

/// The scenario's picks, and the moves. `None` is a bug: the cached steps differ from the real ones.
pub fn follow(
    space: &Space<'_>,
    worker: &mut Worker,
    witness: &Witness,
    route: &Route,
) -> Option<(Vec<usize>, Vec<Move>)> {
    let mut first = None;
    space.each_start(|picks, run| {
        let state = space.pack(worker, &run.world, 0).filter(|&state| route.passes(0, state));
        first = state.map(|state| (picks, run, state));
        first.is_none()
    });
    let (picks, run, state) = first?;
    let later = follow_from(space, worker, witness, route, run.world, state)?;
    Some((picks, run.steps.into_iter().map(Move::Act).chain(later).collect()))
}

/// The moves from the world in which the route starts, which packs to `state`.
pub fn follow_from(
    space: &Space<'_>,
    worker: &mut Worker,
    witness: &Witness,
    route: &Route,
    mut world: World,
    mut state: u64,
) -> Option<Vec<Move>> {
    let (mut moves, mut last) = (Vec::new(), None);
    for depth in 0..=route.depth {
        let (tag, mut next) = ((state & TAG_MASK) as u16, Expansion::default());
        space.expand(worker, state, Moves::Ordinary, &mut next);
        space.expand(worker, state, Moves::Faults, &mut next);
        world.reuse_ticks();
        let found = ways(space, worker, &world, state, last).into_iter().find_map(|way| {
            let Spent::Tag(tag) = way.fault.map_or(Spent::Tag(tag), |fault| space.budgets.spend(tag, fault))
            else {
                return None;
            };
            let after = space.pack(worker, &way.world, tag).filter(|after| next.states.contains(after))?;
            let shows_mark = || {
                way.marks.contains(space.mark(witness.mark)) && space.budgets.faults(tag) == witness.faults
            };
            (if depth < route.depth { route.passes(depth + 1, after) } else { shows_mark() })
                .then_some((way, after))
        });
        // The last state may show the mark itself.
        let Some((way, after)) = found else { return (depth == route.depth).then_some(moves) };
        last = if let Some(Move::Act(taken)) = way.moves.first() { Some(taken.slot) } else { last };
        (world, state) = (way.world, after);
        moves.extend(way.moves);
    }
    Some(moves)
}

fn ways(space: &Space<'_>, worker: &mut Worker, world: &World, state: u64, last: Option<usize>) -> Vec<Way> {
    let (sketch, scenario) = (space.sketch, &space.scenario);
    if world.is_halted {
        return Vec::new();
    }
    let (mut actions, is_urgent) = world.ordinary_moves(sketch, scenario);
    let may_fail = !is_urgent && world.records.round_runs == 0;
    for (slot, actor) in world.actors().filter(|_| may_fail) {
        actions.extend(Status::of(sketch, scenario, actor).faults().map(|action| (slot, action)));
    }
    actions.sort_by_key(|&(slot, action)| (Some(slot) != last, action.fault().is_some(), slot));
    let mut ways = actions
        .into_iter()
        .flat_map(|(slot, action)| ways_of_actor(space, world, slot, action))
        .collect_vec();
    let mut add = |made: Move, fault: Option<Fault>, change: &dyn Fn(&mut World)| {
        let mut world = world.clone();
        change(&mut world);
        ways.push(Way { moves: vec![made], world, fault, marks: Vec::new() });
    };
    if let Some(idle) = space.free_move(worker, state) {
        add(Move::Idle(idle), None, &|world| {
            world.idle(idle);
            world.forget_old_gaps(sketch);
        });
    }
    if world.records.has_rounds_left(scenario) && space.end(worker, state).is_some() {
        add(Move::Round(world.records.round_runs), None, &|world| _ = world.start_round_timer(sketch));
    }
    let is_stopped = world.storage.replica.is_some();
    if is_stopped && !is_urgent || may_fail && sketch.reads_replica {
        let fault = (!is_stopped).then_some(Fault::Delay);
        add(Move::SwitchReplica, fault, &|world| {
            world.storage = Arc::new(world.storage.with_replica_switched())
        });
    }
    for jump in sketch.jumps().into_iter().filter(|_| may_fail) {
        add(Move::Jump(jump), Some(Fault::Delay), &|world| world.pass(jump));
    }
    ways
}

/// The search may take an actor's quiet steps together with the step after them.
fn ways_of_actor(space: &Space<'_>, world: &World, slot: usize, action: Action) -> Vec<Way> {
    let (sketch, scenario) = (space.sketch, &space.scenario);
    let (mut ways, mut world, mut before) = (Vec::new(), world.clone(), Vec::new());
    for _ in 0..=LONGEST_CHAIN {
        let mut all = runs(sketch, scenario, &world, slot, action);
        let next = (action == Action::Step && scenario.fuses && is_quiet(&world, slot, &all))
            .then(|| (all[0].world.clone(), all[0].steps.clone()));
        if !before.is_empty()
            && world.actor(slot).is_some_and(|actor| Status::of(sketch, scenario, actor).can_time_out)
        {
            all.extend(runs(sketch, scenario, &world, slot, Action::TimeOut));
        }
        ways.extend(all.into_iter().map(|run| {
            let moves = before.iter().cloned().chain(run.steps).map(Move::Act).collect();
            Way { moves, world: run.world, fault: run.fault, marks: run.report.marks }
        }));
        let Some((after, steps)) = next else { break };
        world = after;
        before.extend(steps);
    }
    ways
}
