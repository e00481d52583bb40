//! Walks a route forwards, to learn which moves it stands for.
//!
//! Where the route branches, the actor that moved last goes on if it can, and otherwise the oldest. That depends on
//! nothing but the sketch.

use std::sync::Arc;

use itertools::Itertools;

use super::player::Move;
use crate::search::layered::{Expansion, FaultSystem, Moves, Route, TAG_MASK, Witness};
use crate::sketch::space::{Space, Spent, Worker};
use crate::sketch::world::{
    Action, Fault, LONGEST_CHAIN, Mark, Run, Status, Taken, World, is_independent, is_quiet, may_go_on, runs,
};

/// One way on from a world.
struct Way {
    /// The slot of the actor that moves.
    mover: Option<usize>,
    moves: Vec<Move>,
    world: World,
    fault: Option<Fault>,
    marks: Vec<Mark>,
}

impl Way {
    fn of(slot: usize, before: &[Taken], Run { world, steps, fault, report }: Run) -> Self {
        let moves = before.iter().cloned().chain(steps).map(Move::Act).collect();
        Self { mover: Some(slot), moves, world, fault, marks: report.marks }
    }

    fn then(&self, next: Self) -> Self {
        Self {
            moves: [&self.moves[..], &next.moves].concat(),
            fault: self.fault.or(next.fault),
            marks: [&self.marks[..], &next.marks].concat(),
            ..next
        }
    }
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
        let found = ways(space, worker, &world, state, last).into_iter();
        let found = found.flat_map(|way| with_next_moves(space, way)).find_map(|way| {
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
        last = way.mover.or(last);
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
        ways.push(Way { mover: None, moves: vec![made], world, fault, marks: Vec::new() });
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

/// The way itself, and after a duplicate or a jump also each move that the search may take together with it.
fn with_next_moves(space: &Space<'_>, way: Way) -> Vec<Way> {
    let (sketch, scenario) = (space.sketch, &space.scenario);
    let may_come_late = way.fault == Some(Fault::Duplicate) || matches!(way.moves[..], [Move::Jump(_)]);
    if !may_come_late || !scenario.fuses || way.world.is_halted {
        return vec![way];
    }
    // A duplicate has the last slot.
    let (actions, _) = way.world.ordinary_moves(sketch, scenario);
    let next =
        actions.into_iter().rev().flat_map(|(slot, action)| ways_of_actor(space, &way.world, slot, action));
    let mut ways = next.filter(|next| next.fault.is_none()).map(|next| way.then(next)).collect_vec();
    ways.push(way);
    ways
}

/// The search may take an actor's quiet steps together with the step after them, and then an independent one.
fn ways_of_actor(space: &Space<'_>, world: &World, slot: usize, action: Action) -> Vec<Way> {
    let (sketch, scenario) = (space.sketch, &space.scenario);
    let (mut ways, mut world, mut before) = (Vec::new(), world.clone(), Vec::new());
    for _ in 0..=LONGEST_CHAIN {
        let mut all = runs(sketch, scenario, &world, slot, action);
        let count = all.len();
        let next = (action == Action::Step && scenario.fuses && is_quiet(&world, slot, &all))
            .then(|| (all[0].world.clone(), all[0].steps.clone()));
        if !before.is_empty()
            && world.actor(slot).is_some_and(|actor| Status::of(sketch, scenario, actor).can_time_out)
        {
            all.extend(runs(sketch, scenario, &world, slot, Action::TimeOut));
        }
        for run in all {
            let goes_on = may_go_on(sketch, scenario, &run, count, slot);
            let way = Way::of(slot, &before, run);
            let later = if goes_on { independent_runs(space, &way.world, slot) } else { Vec::new() };
            ways.extend(later.into_iter().map(|run| way.then(Way::of(slot, &[], run))));
            ways.push(way);
        }
        let Some((after, steps)) = next else { break };
        world = after;
        before.extend(steps);
    }
    ways
}

/// With the faults that can take the step's place. There are none unless the actor's step is independent.
fn independent_runs(space: &Space<'_>, world: &World, slot: usize) -> Vec<Run> {
    let (sketch, scenario) = (space.sketch, &space.scenario);
    let take = |action| runs(sketch, scenario, world, slot, action);
    let (steps, (_, is_urgent)) = (take(Action::Step), world.ordinary_moves(sketch, scenario));
    if is_urgent || !is_independent(sketch, scenario, world, slot, &steps) {
        return Vec::new();
    }
    let faults = world.actor(slot).into_iter().flat_map(|actor| Status::of(sketch, scenario, actor).faults());
    steps.into_iter().chain(faults.filter(|&action| action != Action::Duplicate).flat_map(take)).collect()
}
