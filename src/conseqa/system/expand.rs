//! The successors of a state, with or without reduction.

use std::sync::Arc;

use super::audit;
use super::code::ir::Op;
use super::event::Log;
use super::reduce::{Actor, ConflictGraph, FootprintTable, Group, members};
use super::step::{Action, Halt, Stepper};
use super::world::{Flags, World};

/// One step on the way to a successor, for a trace.
#[derive(Clone)]
pub struct Taken {
    pub action: Action,
    /// The state before the step.
    pub before: Arc<World>,
    /// The state after it, with what has gone still in it.
    pub after: Arc<World>,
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
    /// No more outcomes are worked out once there are this many items.
    enough: usize,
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
    /// `None` without reduction.
    graph: Option<Box<ConflictGraph<'s>>>,
    #[cfg(test)]
    auditor: Option<super::reduce::Auditor<'s>>,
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
    pub fn new(stepper: Stepper<'s>, footprints: Option<&'s FootprintTable>) -> Self {
        Self {
            stepper,
            graph: footprints.map(|footprints| Box::new(ConflictGraph::new(footprints))),
            #[cfg(test)]
            auditor: footprints.map(super::reduce::Auditor::new),
            pool: Pool::default(),
            current: Next::default(),
        }
    }

    /// Hands over each successor, sorted.
    pub fn expand(&mut self, world: &World, mut visit: impl FnMut(&mut Stepper<'s>, &Next)) {
        (self.pool.len, self.pool.enough) = (0, usize::MAX);
        if world.violated {
            return;
        }
        let mut graph = self.graph.take();
        if world.budget.requests > 0 {
            self.stepper.next_sources(world).for_each(|source| _ = self.take(world, Action::Issue(source)));
        } else if let Some(graph) = &mut graph
            && graph.study(&mut self.stepper, world)
        {
            self.move_group(graph, world, false);
        } else {
            let actors: smallvec::SmallVec<[Actor; 12]> = self.stepper.actors(world).collect();
            actors.into_iter().for_each(|actor| _ = self.move_actor(world, actor));
        }
        let (mut current, mut at) = (std::mem::take(&mut self.current), 0);
        while at < self.pool.len {
            std::mem::swap(&mut current, &mut self.pool.items[at]);
            at += 1;
            if graph.as_mut().is_none_or(|graph| self.run_on(graph, &mut current)) {
                current.world.sort(&self.stepper.code.wiring.depth);
                visit(&mut self.stepper, &current);
            }
        }
        (self.current, self.graph) = (current, graph);
    }

    /// Takes steps for as long as there is no choice, so that only states with a choice are stored.
    /// False if the state can lead to no violation.
    fn run_on(&mut self, graph: &mut ConflictGraph<'s>, current: &mut Next) -> bool {
        while !current.world.violated && current.world.budget.requests == 0 {
            current.world.sort(&self.stepper.code.wiring.depth);
            if !graph.study(&mut self.stepper, &current.world) {
                break;
            }
            let Some(first) = members(graph.watched).next() else { return false };
            let component = graph.component(first);
            if component != graph.everyone() {
                self.split(graph, component, current);
                continue;
            }
            let base = self.pool.len;
            let moved = self.move_group(graph, &current.world, true);
            let outcomes = std::mem::replace(&mut self.pool.len, base) - base;
            match moved {
                Moved::Into if outcomes == 1 => {
                    let next = &mut self.pool.items[base];
                    std::mem::swap(&mut current.world, &mut next.world);
                    current.trail.append(&mut next.trail);
                }
                Moved::Into if outcomes == 0 => return false,
                Moved::Into | Moved::Branches => {
                    graph.forget(&mut self.stepper, &mut current.world);
                    break;
                }
            }
        }
        true
    }

    /// A violation lies within one component, so each that is watched goes on alone, and the rest are dropped.
    fn split(&mut self, graph: &ConflictGraph<'s>, first: Group, current: &mut Next) {
        let mut left = graph.watched & !first;
        while let Some(seed) = members(left).next() {
            let (component, next) = (graph.component(seed), self.pool.push());
            left &= !component;
            next.world.clone_from(&current.world);
            next.trail.clone_from(&current.trail);
            graph.keep(component, &mut self.stepper, &mut next.world);
        }
        graph.keep(first, &mut self.stepper, &mut current.world);
    }

    /// Moves the smallest group that is sure to make progress for free. Every violation needs a step of a
    /// watched actor, so whoever cannot get in the way of one never moves.
    fn move_group(&mut self, graph: &ConflictGraph<'_>, world: &World, only_if_single: bool) -> Moved {
        let (base, relevant) = (self.pool.len, graph.group(graph.watched));
        let mut seeds = relevant;
        loop {
            let best = self.best_group(graph, world, seeds, relevant);
            let group = best.unwrap_or(relevant);
            let actors = members(group).map(|member| graph.members[member].actor);
            let ready = actors.clone().filter(|&actor| !self.may_wait(world, actor));
            if only_if_single
                && (ready.count() > 1 || actors.clone().any(|actor| self.can_fault(world, actor)))
            {
                return Moved::Branches;
            }
            self.pool.enough = if only_if_single { base + 2 } else { usize::MAX };
            let mut progresses = false;
            for actor in actors.clone() {
                progresses |= self.move_actor(world, actor);
                if self.pool.len >= self.pool.enough {
                    return Moved::Branches;
                }
            }
            if progresses || best.is_none() {
                return Moved::Into;
            }
            // A duplicate is optional, so its alternative is the promise that it never comes.
            if let Some(Actor::Job(job)) = actors.clone().find(|&actor| self.is_optional(world, actor)) {
                self.take(world, Action::Retire(job));
                return Moved::Into;
            }
            self.pool.len = base;
            seeds &= !group;
        }
    }

    /// Of equal groups, one with no choice goes first, so that the choices meet in fewer states.
    fn best_group(
        &self,
        graph: &ConflictGraph<'_>,
        world: &World,
        seeds: Group,
        relevant: Group,
    ) -> Option<Group> {
        let mut best: Option<((u32, bool), Group)> = None;
        for seed in members(seeds) {
            let (group, actor) = (graph.group(1 << seed), graph.members[seed].actor);
            let size = group.count_ones();
            if size > 1 && group == relevant || best.is_some_and(|((least, _), _)| least < size) {
                continue;
            }
            let cost = (size, self.can_fault(world, actor) || self.is_optional(world, actor));
            if cost == (1, false) {
                return Some(group);
            }
            best = best.filter(|&(least, _)| least <= cost).or(Some((cost, group)));
        }
        best.map(|(_, group)| group)
    }

    fn can_fault(&self, world: &World, actor: Actor) -> bool {
        matches!(actor, Actor::Attempt(at) if self.stepper.faults(world, at) != [None; 2])
    }

    /// A guess, to save trying: whether something may be holding the actor up.
    fn may_wait(&self, world: &World, actor: Actor) -> bool {
        let handler = &self.stepper.code.handlers[world.jobs[actor.job(world)].handler()];
        let Actor::Attempt(at) = actor else { return handler.queue.is_some() || !handler.gates.is_empty() };
        let holds = |other: usize| other != at && world.attempts[other].flags.has(Flags::OPEN);
        match handler.code[world.attempts[at].pc()].op {
            Op::Join { .. } => true,
            Op::Statement { .. } => (0..world.attempts.len()).any(holds),
            _ => false,
        }
    }

    fn is_optional(&self, world: &World, actor: Actor) -> bool {
        matches!(actor, Actor::Job(job) if !self.stepper.may_start_for_free(&world.jobs[job]))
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
        #[cfg(test)]
        self.auditor.iter_mut().for_each(|auditor| auditor.begin(&mut self.stepper, world, action));
        self.stepper.outcomes(world, action, |stepper, result| {
            #[cfg(test)]
            self.auditor.iter().for_each(|auditor| auditor.check(stepper, world, action));
            certain &= stepper.free && !matches!(result, Err(Halt::Blocked(_)));
            if result.is_ok() {
                let next = pool.push();
                next.trail.clear();
                if let Some(log) = &stepper.log {
                    next.trail.push(Taken {
                        action,
                        before: Arc::new(world.clone()),
                        after: Arc::new(stepper.world.clone()),
                        log: log.clone(),
                    });
                }
                stepper.tidy();
                std::mem::swap(&mut next.world, &mut stepper.world);
            }
            pool.len < pool.enough
        });
        audit::exchange(None);
        certain && self.pool.len > before
    }
}
