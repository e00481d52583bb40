//! The executions of a sketch, for the explorer.

use std::sync::Arc;

use itertools::Itertools;

use super::claims::Claim;
use super::compile::Sketch;
use super::python::FunctionId;
use super::space::{Coverage, Space};
use super::story::{Execution, Goal, Move, Player, follow_from, retrace_as_far, tell, tell_so_far, token};
use super::world::{Action, IdleMove, Mark, Picks, Scenario, Taken};
use crate::check::walk::{MOST_WAYS, Sought, Token, Told, Walks, Way, no_such_move};
use crate::check::{CheckError, Options, cutoff_of};
use crate::finding::Cutoff;
use crate::finding::trace::{Bounds, Step, Trace};
use crate::search::Settings;
use crate::search::layered::{FaultSystem, LayeredSearch};

pub struct SketchWalks<'a> {
    sketch: &'a Sketch,
    claims: Vec<Claim>,
    bounds: Bounds,
    reduces: bool,
}

/// An execution that has been played, and what ends it.
struct Walker<'a> {
    player: Player<'a>,
    mark: Option<Mark>,
}

impl<'a> SketchWalks<'a> {
    pub fn new(sketch: &'a Sketch, claims: Vec<Claim>, options: &Options) -> Self {
        Self { sketch, claims, bounds: options.bounds, reduces: options.reduce }
    }

    fn scenario(&self, function: FunctionId) -> Scenario {
        let Bounds { crashes, duplicates, delays, .. } = self.bounds;
        Scenario::new(self.sketch, function, [crashes, duplicates, delays.unwrap_or(0)], false)
    }

    fn scenarios(&self) -> impl Iterator<Item = FunctionId> {
        self.sketch
            .scenarios()
            .filter(|&scenario| self.claims.iter().any(|claim| claim.applies_to(self.sketch, scenario)))
    }

    fn properties(&self) -> Vec<FunctionId> {
        self.claims.iter().map(|claim| claim.function).unique().collect()
    }

    fn violated_by(&self, mark: &Mark) -> Option<Claim> {
        self.claims.iter().copied().find(|claim| claim.is_violated_by(mark))
    }

    fn with_goal<T>(&self, work: impl FnOnce(&Goal<'_>) -> T) -> T {
        let is_met_by = |mark: &Mark| {
            matches!(mark, Mark::Refused { .. } | Mark::Limit(_)) || self.violated_by(mark).is_some()
        };
        work(&Goal {
            is_met_by: &is_met_by,
            properties: self.properties(),
            needs_end: self.claims.iter().any(|claim| claim.is_about_ends()),
        })
    }

    fn mark(&self, player: &mut Player<'_>) -> Option<Mark> {
        self.with_goal(|goal| player.shown_by_last_move(goal).or_else(|| player.shown_at_end(goal)))
    }

    fn begin(&self, scenario: FunctionId, picks: &mut Picks) -> Walker<'a> {
        let mut player = Player::new(self.sketch, &self.scenario(scenario), &self.properties(), picks);
        Walker { mark: self.mark(&mut player), player }
    }

    /// A player takes it on trust that a move makes sense for the sketch, and a link may hold anything.
    fn is_known(&self, player: &Player<'_>, made: &Move) -> bool {
        match *made {
            Move::Act(Taken { slot, action, .. }) if action.fault().is_some() => {
                player.status(slot).is_some_and(|status| status.faults().contains(&action))
            }
            Move::Jump(by) => self.sketch.jumps().contains(&by),
            Move::SwitchReplica => self.sketch.reads_replica,
            _ => true,
        }
    }

    /// A player holds each kind of fault to its bound, but not their sum.
    fn is_within_bounds(&self, player: &Player<'_>) -> bool {
        player.faults().iter().sum::<u32>() <= self.bounds.most_faults()
    }

    /// `None` before a scenario is chosen.
    fn play(&self, path: &[Token]) -> Result<Option<Walker<'a>>, CheckError> {
        let Some(first) = path.first() else { return Ok(None) };
        let start = token::as_start(first).filter(|(scenario, _)| self.scenarios().contains(scenario));
        let (scenario, picks) = start.ok_or_else(|| no_such_move(0))?;
        let mut walker = self.begin(scenario, &mut Picks::following(&picks));
        for (index, word) in path.iter().enumerate().skip(1) {
            if walker.mark.is_some() {
                break;
            }
            let made = token::as_move(word).filter(|made| self.is_known(&walker.player, made));
            if made.is_none_or(|made| walker.player.play(&made).is_err())
                || !self.is_within_bounds(&walker.player)
            {
                return Err(no_such_move(index));
            }
            walker.mark = self.mark(&mut walker.player);
        }
        Ok(Some(walker))
    }

    fn told(&self, Walker { player, mark }: &Walker<'_>) -> Result<Told, CheckError> {
        let (scenario, execution) = (player.scenario(), &player.at.execution);
        let untold = |_| {
            CheckError::Usage(
                "This walk measures a time that is longer than all the sketch's durations together.".into(),
            )
        };
        let (mut trace, lengths) = tell_so_far(self.sketch, scenario, execution).map_err(untold)?;
        let violates =
            mark.as_ref().and_then(|mark| self.violated_by(mark)).map(|claim| claim.id(self.sketch));
        if let Some((mark, id)) = mark.as_ref().zip(violates.clone()) {
            trace = tell(self.sketch, scenario, execution, mark, id).map_err(untold)?;
        }
        let halt = match mark {
            Some(Mark::Limit(why)) => Some(format!("This execution is not followed further, because {why}.")),
            Some(Mark::Refused { origin, message }) => {
                let place = self.sketch.sources.locate(*origin);
                Some(format!("The sketch has an error at {}:{}: {message}", place.file, place.line))
            }
            _ => None,
        };
        // The first move of a path sets the scenario up.
        let is_stop = |&moves: &usize| {
            moves == 0 || moves == execution.played.len() || !only_queues(&execution.played[moves - 1].made)
        };
        let stops = (0..lengths.len()).filter(is_stop).map(|moves| (moves + 1, lengths[moves]));
        Ok(Told { trace, violates, stops: [(0, 0)].into_iter().chain(stops).collect(), halt })
    }

    /// The way that a walker has come since it had made these `moves` and told these `steps`.
    fn way(&self, walker: &Walker<'_>, moves: usize, steps: &[Step]) -> Option<Way> {
        let Told { mut trace, violates, .. } = self.told(walker).ok()?;
        if trace.steps.len() == steps.len() {
            // A statement and its own commit are told as one step.
            let (mut last, before) = (trace.steps.last()?.clone(), steps.last()?);
            (last.description, last.fault) = ("commits".into(), false);
            last.details = last.details.split_off(before.details.len().min(last.details.len()));
            last.choices = last.choices.split_off(before.choices.len().min(last.choices.len()));
            trace.steps.push(last);
        }
        let path = path_of(walker.player.scenario(), &walker.player.at.execution);
        Some(Way {
            moves: path[moves..].to_vec(),
            steps: trace.steps.split_off(steps.len()),
            violates,
            assumes: false,
        })
    }

    fn set_ups(&self) -> Vec<Way> {
        let mut ways = Vec::new();
        for scenario in self.scenarios() {
            let mut picks = Picks::default();
            loop {
                ways.extend(self.way(&self.begin(scenario, &mut picks), 0, &[]));
                if ways.len() > MOST_WAYS || !picks.advance() {
                    break;
                }
            }
        }
        ways
    }

    /// Each move that might be possible, with ordinary ones first. The player refuses the others.
    fn candidates(&self, player: &Player<'_>) -> Vec<Move> {
        let act = |(slot, action)| Move::Act(Taken { slot, action, picks: Vec::new() });
        let (ordinary, is_urgent) = player.ordinary_moves();
        let slots = player.at.world.actors().map(|(slot, _)| slot).filter(|_| !is_urgent);
        let faults = slots.flat_map(|slot| {
            player
                .status(slot)
                .into_iter()
                .flat_map(move |status| status.faults().map(move |action| (slot, action)))
        });
        let moves = ordinary
            .into_iter()
            .map(act)
            .chain([Move::Idle(IdleMove::Share), Move::Round(0)])
            .chain(faults.map(act));
        moves
            .chain(self.sketch.reads_replica.then_some(Move::SwitchReplica))
            .chain(self.sketch.jumps().into_iter().map(Move::Jump))
            .collect()
    }
}

/// Such a move is no step by itself. The start of what it queues follows.
fn only_queues(made: &Move) -> bool {
    matches!(made, Move::Round(_) | Move::Act(Taken { action: Action::Duplicate, .. }))
}

fn make(player: &mut Player<'_>, made: &Move, picks: &mut Picks) -> Result<(), &'static str> {
    match *made {
        Move::Act(Taken { slot, action, .. }) => player.act(slot, action, picks)?,
        _ => player.play(made)?,
    }
    if only_queues(made) { player.act(player.at.world.actors.len() - 1, Action::Step, picks) } else { Ok(()) }
}

fn path_of(scenario: &Scenario, execution: &Execution) -> Vec<Token> {
    let moves = execution.played.iter().map(|played| token::of_move(&played.made));
    [token::of_start(scenario.function, &execution.picks)].into_iter().chain(moves).collect()
}

impl Walks for SketchWalks<'_> {
    fn tell(&self, path: &[Token]) -> Result<Told, CheckError> {
        match self.play(path)? {
            Some(walker) => self.told(&walker),
            None => Ok(Told { trace: Trace::default(), violates: None, stops: vec![(0, 0)], halt: None }),
        }
    }

    fn ways(&self, path: &[Token]) -> Result<Vec<Way>, CheckError> {
        let Some(mut walker) = self.play(path)? else { return Ok(self.set_ups()) };
        let (steps, here, mut ways) = (self.told(&walker)?.trace.steps, walker.player.at.clone(), Vec::new());
        let candidates = if walker.mark.is_some() { Vec::new() } else { self.candidates(&walker.player) };
        for made in candidates {
            let mut picks = Picks::default();
            loop {
                walker.player.at = here.clone();
                if make(&mut walker.player, &made, &mut picks).is_ok()
                    && self.is_within_bounds(&walker.player)
                {
                    walker.mark = self.mark(&mut walker.player);
                    ways.extend(self.way(&walker, path.len(), &steps));
                }
                if ways.len() > MOST_WAYS || !picks.advance() {
                    break;
                }
            }
        }
        Ok(ways)
    }

    fn retrace(&self, trace: &Trace) -> Vec<Token> {
        let named = self
            .scenarios()
            .find(|&scenario| Some(&*self.sketch.function(scenario).name) == trace.scenario.as_deref());
        let Some(scenario) =
            named.or(self.scenarios().exactly_one().ok()).map(|function| self.scenario(function))
        else {
            return Vec::new();
        };
        self.with_goal(|goal| path_of(&scenario, &retrace_as_far(self.sketch, &scenario, goal, trace)))
    }

    fn search(&self, path: &[Token], settings: &Settings) -> Result<Sought, CheckError> {
        let Walker { player, mark } = self.play(path)?.ok_or_else(|| no_such_move(0))?;
        let (scenario, used) = (player.scenario(), player.faults());
        let left = Scenario {
            bounds: std::array::from_fn(|kind| scenario.bounds[kind] - used[kind]),
            fuses: self.reduces,
            ..scenario.clone()
        };
        let faults = self.bounds.most_faults() - used.iter().sum::<u32>();
        let space =
            Space::new(self.sketch, left, faults, &self.properties(), Arc::new(Coverage::new(self.sketch)));
        let Some(state) = space.pack(&mut space.worker(), &player.at.world, 0).filter(|_| mark.is_none())
        else {
            return Ok(Sought::Cut(Cutoff::Size));
        };
        let (mut search, mut cutoff) = match LayeredSearch::new(space, &[state]) {
            Ok(search) => (search, None),
            Err(stop) => return Ok(Sought::Cut(cutoff_of(stop))),
        };
        while !search.is_over() {
            cutoff = search.advance(settings).err().map(cutoff_of).or(cutoff);
            let witnesses = std::mem::take(&mut search.witnesses);
            let (space, worker) = search.parts();
            for witness in witnesses.iter().sorted_by_key(|witness| {
                (witness.route.as_ref().map(|route| route.depth), space.mark(witness.mark))
            }) {
                let mark = space.mark(witness.mark);
                let is_wanted = matches!(mark, Mark::Refused { .. }) || self.violated_by(mark).is_some();
                match witness.route.as_ref().filter(|_| is_wanted) {
                    Some(route) => {
                        let moves =
                            follow_from(space, worker, witness, route, player.at.world.clone(), state);
                        let moves = moves.ok_or_else(|| {
                            CheckError::Internal("the search found a walk that cannot be followed".into())
                        })?;
                        return Ok(Sought::Found(
                            path.iter().cloned().chain(moves.iter().map(token::of_move)).collect(),
                        ));
                    }
                    None if is_wanted || matches!(mark, Mark::Limit(_)) => {
                        cutoff = cutoff.or(Some(Cutoff::Size))
                    }
                    None => {}
                }
            }
        }
        Ok(cutoff.map_or(Sought::Nothing, Sought::Cut))
    }
}
