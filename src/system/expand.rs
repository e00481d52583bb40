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
    /// No violation can follow.
    Nowhere,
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
            let moved =
                if cast.can_matter() { self.move_group(&cast, &current.world, true) } else { Moved::Nowhere };
            let outcomes = std::mem::replace(&mut self.pool.len, base) - base;
            match moved {
                Moved::Into if outcomes == 1 => {
                    let next = &mut self.pool.items[base];
                    std::mem::swap(&mut current.world, &mut next.world);
                    current.trail.append(&mut next.trail);
                }
                Moved::Into if outcomes == 0 => return false,
                Moved::Nowhere => return false,
                Moved::Into | Moved::Branches => {
                    cast.forget(&mut self.stepper, &mut current.world);
                    break;
                }
            }
        }
        true
    }

    /// Moves the smallest group that is sure to make progress for free.
    fn move_group(&mut self, cast: &Cast<'_>, world: &World, only_if_single: bool) -> Moved {
        let (base, count) = (self.pool.len, cast.roles.len());
        let mut stuck: Group = Group::new();
        let mut best: Option<Group> = None;
        loop {
            for seed in (0..count).filter(|seed| !stuck.contains(seed)) {
                let most = best.as_ref().map_or(count, |best| best.len() - 1);
                if most == 0 {
                    break;
                }
                best = cast.group(&self.stepper, world, seed, most).or(best);
            }
            let group = best.take().unwrap_or_else(|| (0..count).collect());
            let actors = group.iter().map(|&member| cast.roles[member].actor);
            if only_if_single && self.surely_branches(world, actors.clone()) {
                return Moved::Branches;
            }
            let progresses = actors.clone().fold(false, |any, actor| self.move_actor(world, actor) | any);
            if progresses || stuck.len() == count {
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
            if group.len() == count {
                return Moved::Into;
            }
            self.pool.len = base;
            stuck.extend(group.into_iter().filter(|member| !stuck.contains(member)).collect::<Group>());
        }
    }

    /// A crash can always happen, and nearly always beside something else.
    fn surely_branches(&self, world: &World, mut actors: impl Iterator<Item = Actor>) -> bool {
        actors.any(|actor| self.stepper.actions(world, actor).len() > 1)
    }

    /// True if the actor has a free action that succeeds whatever is chosen.
    fn move_actor(&mut self, world: &World, actor: Actor) -> bool {
        self.stepper
            .actions(world, actor)
            .into_iter()
            .fold(false, |any, action| self.take(world, action) | any)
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
