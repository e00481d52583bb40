//! The successors of a state, with or without reduction.

use super::event::Log;
use super::reduce::{Actor, Cast, Group, Outlook};
use super::step::{Action, Halt, Stepper};
use super::world::World;

/// One step on the way to a successor, for a trace.
#[derive(Clone)]
pub struct Taken {
    pub action: Action,
    /// The state before the step.
    pub before: World,
    /// The state after it, with what has gone still in it.
    pub after: World,
    pub log: Log,
}

/// A successor. The steps that lead to it are kept only while the stepper keeps a log.
#[derive(Default)]
pub struct Next {
    pub world: World,
    pub trail: Vec<Taken>,
}

/// A list whose items keep their buffers when it shrinks.
#[derive(Default)]
struct Pool {
    items: Vec<Next>,
    len: usize,
}

impl Pool {
    fn push(&mut self) -> &mut Next {
        if self.len == self.items.len() {
            self.items.push(Next::default());
        }
        self.len += 1;
        &mut self.items[self.len - 1]
    }
}

pub struct Expander<'s> {
    pub stepper: Stepper<'s>,
    outlook: Option<&'s Outlook>,
    pool: Pool,
    current: Next,
}

/// What became of the attempt to move a reduced set of actors.
enum Moved {
    /// Its outcomes are on top of the pool.
    Into,
    /// It would have more than one outcome.
    Branches,
}

impl<'s> Expander<'s> {
    pub fn new(stepper: Stepper<'s>, outlook: Option<&'s Outlook>) -> Self {
        Self { stepper, outlook, pool: Pool::default(), current: Next::default() }
    }

    /// Hands over each successor, sorted.
    pub fn expand(&mut self, world: &World, mut visit: impl FnMut(&mut Stepper<'s>, &Next)) {
        self.pool.len = 0;
        if world.violated {
            return;
        }
        if world.budget.requests > 0 {
            self.stepper.next_sources(world).for_each(|source| _ = self.take(world, Action::Issue(source)));
        } else if let Some(outlook) = self.outlook {
            let cast = Cast::new(&mut self.stepper, outlook, world);
            self.move_group(&cast, world, false);
        } else {
            let actors: smallvec::SmallVec<[Actor; 12]> = self.stepper.actors(world).collect();
            actors.into_iter().for_each(|actor| _ = self.move_actor(world, actor));
        }
        let mut current = std::mem::take(&mut self.current);
        for at in 0..self.pool.len {
            std::mem::swap(&mut current, &mut self.pool.items[at]);
            if self.outlook.is_none_or(|outlook| self.run_on(outlook, &mut current)) {
                current.world.sort(&self.stepper.code.wiring.depth);
                visit(&mut self.stepper, &current);
            }
        }
        self.current = current;
    }

    /// Takes steps for as long as there is no choice, so that only states with a choice are stored.
    /// False if the state can lead to no violation.
    fn run_on(&mut self, outlook: &'s Outlook, current: &mut Next) -> bool {
        let base = self.pool.len;
        while !current.world.violated && current.world.budget.requests == 0 {
            current.world.sort(&self.stepper.code.wiring.depth);
            let cast = Cast::new(&mut self.stepper, outlook, &current.world);
            let moved = self.move_group(&cast, &current.world, true);
            let outcomes = std::mem::replace(&mut self.pool.len, base) - base;
            match moved {
                Moved::Into if outcomes == 1 => {
                    let next = &mut self.pool.items[base];
                    std::mem::swap(&mut current.world, &mut next.world);
                    current.trail.append(&mut next.trail);
                }
                Moved::Into if outcomes == 0 => return false,
                Moved::Into | Moved::Branches => {
                    cast.forget(&mut self.stepper, &mut current.world);
                    break;
                }
            }
        }
        true
    }

    /// Moves the smallest group that is sure to make progress for free. Every violation needs a step of a
    /// watched actor, so whoever cannot get in the way of one never moves.
    fn move_group(&mut self, cast: &Cast<'_>, world: &World, only_if_single: bool) -> Moved {
        let (base, watched) = (self.pool.len, cast.watched());
        let mut relevant: Option<Group> = None;
        let mut stuck = Group::new();
        loop {
            let mut best = self.smallest_group(cast, world, &watched, &stuck, 1);
            if best.is_none() {
                let all = relevant.get_or_insert_with(|| {
                    cast.group(&self.stepper, world, &watched, usize::MAX).unwrap_or_default()
                });
                best = self.smallest_group(cast, world, all, &stuck, all.len().saturating_sub(1));
            }
            let last_resort = best.is_none();
            let group = best.or_else(|| relevant.clone()).unwrap_or_default();
            let actors = group.iter().map(|&member| cast.roles[member].actor);
            if only_if_single && self.surely_branches(world, actors.clone()) {
                return Moved::Branches;
            }
            let mut progresses = false;
            actors.clone().for_each(|actor| progresses |= self.move_actor(world, actor));
            if progresses || last_resort {
                return Moved::Into;
            }
            // A duplicate is optional, so its alternative is the promise that it never comes.
            let mut optional = actors.filter_map(|actor| match actor {
                Actor::Job(job) if !self.stepper.may_start_for_free(&world.jobs[job]) => Some(job),
                _ => None,
            });
            if let Some(job) = optional.next() {
                self.take(world, Action::Retire(job));
                return Moved::Into;
            }
            self.pool.len = base;
            stuck.extend(group);
        }
    }

    fn smallest_group(
        &self,
        cast: &Cast<'_>,
        world: &World,
        seeds: &[usize],
        stuck: &[usize],
        mut most: usize,
    ) -> Option<Group> {
        let mut best = None;
        for &seed in seeds.iter().filter(|seed| !stuck.contains(seed)) {
            if most == 0 {
                break;
            }
            if let Some(group) = cast.group(&self.stepper, world, &[seed], most) {
                most = group.len() - 1;
                best = Some(group);
            }
        }
        best
    }

    /// A crash can always happen, and nearly always beside something else.
    fn surely_branches(&self, world: &World, mut actors: impl Iterator<Item = Actor>) -> bool {
        actors.any(|actor| self.stepper.actions(world, actor).len() > 1)
    }

    /// True if the actor has a free action that succeeds whatever is chosen.
    fn move_actor(&mut self, world: &World, actor: Actor) -> bool {
        let mut progresses = false;
        for action in self.stepper.actions(world, actor) {
            progresses |= self.take(world, action);
        }
        progresses
    }

    fn take(&mut self, world: &World, action: Action) -> bool {
        let before = self.pool.len;
        let pool = &mut self.pool;
        let mut certain = true;
        self.stepper.outcomes(world, action, |stepper, result| {
            certain &= stepper.free && !matches!(result, Err(Halt::Blocked(_)));
            if result.is_ok() {
                let next = pool.push();
                next.trail.clear();
                if let Some(log) = &stepper.log {
                    next.trail.push(Taken {
                        action,
                        before: world.clone(),
                        after: stepper.world.clone(),
                        log: log.clone(),
                    });
                }
                stepper.tidy();
                std::mem::swap(&mut next.world, &mut stepper.world);
            }
            true
        });
        certain && self.pool.len > before
    }
}
