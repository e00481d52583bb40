//! The executions of a model with one claim watched, for the explorer.
//!
//! A move is an action and the index of one of its outcomes, as in `a2_0`.

use std::sync::Arc;

use itertools::Itertools;

use super::probe::budget;
use super::target::Target;
use crate::check::walk::{MOST_WAYS, Sought, Token, Told, Walks, Way, no_such_move};
use crate::check::{CheckError, Options, Scope, cutoff_of};
use crate::conseqa::playback::{Manner, Move, Player, narrate, script_of};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::Assumptions;
use crate::conseqa::system::slice::{Blame, Extent, Slice};
use crate::conseqa::system::step::{Action, Coverage, MAX_OUTCOMES};
use crate::conseqa::system::value::TermTable;
use crate::conseqa::system::world::{Budget, World};
use crate::conseqa::system::{Resumed, System, Tables, Taken};
use crate::finding::trace::{Step, Trace};
use crate::finding::{ClaimId, Cutoff};
use crate::search::{End, Settings, search};

type ActionAt = fn(usize) -> Action;

const ACTIONS: [(char, ActionAt); 5] = [
    ('i', Action::Issue),
    ('s', Action::Start),
    ('a', Action::Advance),
    ('c', Action::Crash),
    ('g', Action::GoStale),
];

pub struct ClaimWalks<'c> {
    id: ClaimId,
    slice: Slice<'c>,
    budget: Budget,
}

/// Some moves, and the world that they leave.
#[derive(Clone)]
struct Walked {
    moves: Vec<Token>,
    steps: Vec<Taken>,
    world: World,
}

impl Walked {
    fn at(world: World) -> Self {
        Self { moves: Vec::new(), steps: Vec::new(), world }
    }

    fn extend(&mut self, more: Self) {
        self.moves.extend(more.moves);
        self.steps.extend(more.steps);
        self.world = more.world;
    }
}

fn action_of(token: &str) -> Option<Action> {
    let (number, action) =
        ACTIONS.iter().find_map(|&(letter, action)| Some((token.strip_prefix(letter)?, action)))?;
    Some(action(number.split_once('_')?.0.parse().ok()?))
}

fn outcomes(player: &mut Player<'_>, world: &World, action: Action) -> Vec<Walked> {
    let (Action::Issue(at)
    | Action::Start(at)
    | Action::Advance(at)
    | Action::Crash(at)
    | Action::GoStale(at)) = action
    else {
        return Vec::new();
    };
    let letter = ACTIONS.iter().find(|(_, make)| make(at) == action).map_or('?', |&(letter, _)| letter);
    let all = player
        .outcomes(&world.clone().into(), action, &[], MAX_OUTCOMES)
        .unwrap_or_default()
        .into_iter()
        .enumerate();
    all.map(|(index, (taken, world))| Walked {
        moves: vec![format!("{letter}{at}_{index}")],
        steps: vec![taken],
        world: Arc::unwrap_or_clone(world),
    })
    .collect()
}

fn actions(player: &Player<'_>, world: &World) -> Vec<Action> {
    let stepper = &player.stepper;
    let own = stepper.actors(world).flat_map(|actor| stepper.actions(world, actor));
    own.chain((0..stepper.slice.sources.len()).map(Action::Issue)).filter(|_| !world.violated).collect()
}

/// Every step from a world. A new stimulus is issued and sent in one.
fn ways_from(player: &mut Player<'_>, world: &World) -> Vec<Walked> {
    let mut ways = Vec::new();
    for action in actions(player, world) {
        for way in outcomes(player, world, action).into_iter().take(MOST_WAYS + 1) {
            let Action::Issue(_) = action else {
                ways.push(way);
                continue;
            };
            for sent in outcomes(player, &way.world, Action::Start(way.world.jobs.len() - 1)) {
                let mut both = way.clone();
                both.extend(sent);
                ways.push(both);
            }
        }
    }
    ways
}

fn play(player: &mut Player<'_>, path: &[Token]) -> Result<Walked, CheckError> {
    let mut walked = Walked::at(player.first_world());
    for (index, token) in path.iter().enumerate() {
        if walked.world.violated {
            break;
        }
        let action = action_of(token).filter(|action| actions(player, &walked.world).contains(action));
        let all = action.map(|action| outcomes(player, &walked.world, action)).unwrap_or_default();
        walked.extend(all.into_iter().find(|way| way.moves[0] == *token).ok_or_else(|| no_such_move(index))?);
    }
    Ok(walked)
}

fn path_of(player: &mut Player<'_>, execution: &[Taken]) -> Vec<Token> {
    let token = |taken: &Taken| {
        let all = outcomes(player, &taken.before, taken.action);
        all.into_iter().find(|way| way.steps[0].log.choices == taken.log.choices)?.moves.pop()
    };
    execution.iter().map_while(token).collect()
}

impl<'c> ClaimWalks<'c> {
    pub fn new(code: &'c Code<'c>, target: &'c Target, options: &Options) -> Result<Self, CheckError> {
        let (id, bounds) = (target.finding.id.clone(), options.bounds);
        let goal = target
            .goal
            .as_ref()
            .map_err(|why| CheckError::Usage(format!("{id} has nothing to explore: {why}")))?;
        let assumptions = if options.assume_worst { Assumptions::All } else { Assumptions::NONE };
        // Steps are told as in a trace, but the outside sends only what can matter to the claim.
        let relevant = Slice::new(code, goal, bounds, assumptions.clone(), Blame::ALL, Extent::Plain).sources;
        let mut slice = Slice::new(code, goal, bounds, assumptions, Blame::ALL, Extent::Whole);
        slice.sources.retain(|source| relevant.iter().any(|other| other.port == source.port));
        let scope = Scope { requests: bounds.requests, faults: bounds.most_faults() };
        Ok(Self { id, slice, budget: budget(scope, bounds) })
    }

    fn playing<T>(&self, play: impl FnOnce(&mut Player<'_>) -> T) -> T {
        play(&mut Player::new(&self.slice, &TermTable::new(), self.budget))
    }

    /// Takes each move that can still be taken as it was, up to the first that cannot.
    fn follow(&self, player: &mut Player<'_>, script: &[Move]) -> Vec<Token> {
        let mut walked = Walked::at(player.first_world());
        for wanted in script {
            let rated = ways_from(player, &walked.world).into_iter().filter_map(|way| {
                let made = script_of(self.slice.code, &[&walked.steps[..], &way.steps].concat()).pop()?;
                let differences =
                    made.choices.iter().filter(|choice| !wanted.choices.contains(choice)).count();
                (made.actor == wanted.actor && made.name == wanted.name).then_some((differences, way))
            });
            let Some((_, way)) = rated.min_by_key(|&(differences, _)| differences) else { break };
            walked.extend(way);
        }
        walked.moves
    }

    /// One search, with so many more requests and faults.
    fn probe(
        &self,
        past: &[Taken],
        Scope { requests, faults }: Scope,
        settings: &Settings,
    ) -> Result<Sought, CheckError> {
        let tables = Tables::new();
        let mut player = Player::new(&self.slice, tables.terms(), self.budget);
        let bug = |what: &str| CheckError::Internal(format!("{what} does not replay"));
        // A search has terms of its own, and counts no steps.
        let (mut world, mut steps) = (World { clock: 0, ..player.first_world() }, Vec::new());
        for taken in past {
            // It also drops the jobs that are over, so the others have moved up.
            let action = match taken.action {
                Action::Start(at) => {
                    world.jobs.iter().position(|job| job.uid == taken.before.jobs[at].uid).map(Action::Start)
                }
                other => Some(other),
            };
            let again = action.and_then(|action| {
                player.outcomes(&world.clone().into(), action, &taken.log.choices, 1).ok()?.pop()
            });
            let (taken, next) = again.ok_or_else(|| bug("the walk"))?;
            steps.push(taken);
            world = World { clock: 0, ..Arc::unwrap_or_clone(next) };
        }
        world.budget = Budget { requests: requests as u8, faults: faults as u8, ..world.budget }.tightened();
        let system = Resumed::new(System::new(&self.slice, None, world.budget, &tables), &world);
        Ok(match search(&system, settings).end {
            End::Violation(states) => {
                steps.extend(system.retrace(&states));
                let script = script_of(self.slice.code, &steps);
                let path = self.playing(|player| {
                    player.play(&script, Manner::Exact).ok().map(|all| path_of(player, &all))
                });
                Sought::Found(path.ok_or_else(|| bug("what the search found"))?)
            }
            End::Exhausted if tables.coverage().has(Coverage::TOO_WIDE) => Sought::Cut(Cutoff::Size),
            End::Exhausted => Sought::Nothing,
            End::Stopped(stop) => Sought::Cut(cutoff_of(stop)),
        })
    }
}

impl Walks for ClaimWalks<'_> {
    fn tell(&self, path: &[Token]) -> Result<Told, CheckError> {
        self.playing(|player| {
            let Walked { steps, world, .. } = play(player, path)?;
            let after_steps = steps.iter().positions(|taken| taken.log.kind.is_some()).map(|at| at + 1);
            Ok(Told {
                trace: narrate(&mut player.stepper, &steps),
                violates: world.violated.then(|| self.id.clone()),
                stops: [0].into_iter().chain(after_steps).zip(0..).collect(),
                halt: None,
            })
        })
    }

    fn ways(&self, path: &[Token]) -> Result<Vec<Way>, CheckError> {
        self.playing(|player| {
            let walked = play(player, path)?;
            let ways = ways_from(player, &walked.world).into_iter().take(MOST_WAYS + 1).map(|way| Way {
                steps: Vec::from_iter(
                    narrate(&mut player.stepper, &[&walked.steps[..], &way.steps].concat()).steps.pop(),
                ),
                violates: way.world.violated.then(|| self.id.clone()),
                assumes: way.steps.iter().any(|taken| !taken.log.assumed.is_empty()),
                moves: way.moves,
            });
            Ok(ways.collect())
        })
    }

    fn retrace(&self, trace: &Trace) -> Vec<Token> {
        let as_move = |step: &Step| Move {
            actor: step.actor.clone(),
            name: step.name.clone(),
            choices: step.choices.clone(),
        };
        let script = trace.steps.iter().map(as_move).collect_vec();
        self.playing(|player| {
            match player.play(&script, Manner::Exact).or_else(|_| player.play(&script, Manner::Adaptive)) {
                Ok(execution) => path_of(player, &execution),
                Err(_) => self.follow(player, &script),
            }
        })
    }

    /// Small scopes go first, since they are quick and give short traces.
    fn search(&self, path: &[Token], settings: &Settings) -> Result<Sought, CheckError> {
        let Walked { steps, world, .. } = self.playing(|player| play(player, path))?;
        let left = world.budget.tightened();
        let scopes = itertools::iproduct!(0..=u32::from(left.requests), 0..=u32::from(left.faults));
        for (requests, faults) in scopes.sorted_by_key(|(requests, faults)| requests + faults) {
            match self.probe(&steps, Scope { requests, faults }, settings)? {
                Sought::Nothing => {}
                sought => return Ok(sought),
            }
        }
        Ok(Sought::Nothing)
    }
}
