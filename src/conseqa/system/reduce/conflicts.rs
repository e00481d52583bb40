//! The actors of one state, and who can get in whose way.

use super::roles::Roles;
use super::{Actor, FootprintTable};
use crate::conseqa::system::code::ir::Op;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::world::{Flags, Link, World};

/// A set of actors, one bit each.
pub type Group = u64;

pub fn members(mut group: Group) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let member = (group != 0).then(|| group.trailing_zeros() as usize)?;
        group &= group - 1;
        Some(member)
    })
}

pub struct Member {
    pub actor: Actor,
    job: usize,
    role: usize,
    /// Who could interfere with its next step, or let it move.
    depends: Group,
    /// With whom it can ever have anything to do.
    meets: Group,
}

pub struct ConflictGraph<'a> {
    roles: Roles<'a>,
    pub members: Vec<Member>,
    /// The actors that can still do something that the monitor looks at.
    pub watched: Group,
    /// No two keys that differ in the footprints can be, or become, one key.
    keys_certain: bool,
}

impl<'a> ConflictGraph<'a> {
    pub fn new(footprints: &'a FootprintTable) -> Self {
        Self { roles: Roles::new(footprints), members: Vec::new(), watched: 0, keys_certain: true }
    }

    /// False if there are more actors than a group can hold.
    pub fn study(&mut self, stepper: &mut Stepper<'a>, world: &World) -> bool {
        self.roles.trim();
        self.members.clear();
        let member = |actor: Actor| Member { actor, job: actor.job(world), role: 0, depends: 0, meets: 0 };
        self.members.extend(stepper.actors(world).map(member));
        if self.members.len() > Group::BITS as usize {
            return false;
        }
        let footprints = self.roles.footprints;
        self.watched = 0;
        self.keys_certain =
            !(footprints.entangled && footprints.has_made_keys) || world.entries(Space::EQUAL).is_empty();
        for (at, member) in self.members.iter_mut().enumerate() {
            member.role = self.roles.number(stepper, world, member.actor);
            let role = &self.roles.list[member.role];
            self.watched |= Group::from(role.watched) << at;
            self.keys_certain &= !role.decides;
        }
        for at in 0..self.members.len() {
            let related = self.related(stepper, world, at);
            let (job, role) = (self.members[at].job, self.members[at].role);
            let (mut depends, mut meets) = (related, related);
            for (other, member) in self.members.iter_mut().enumerate() {
                let tie = self.roles.tie(role, member.role);
                depends |= Group::from(tie.depends) << other;
                meets |= Group::from(tie.meets || member.job == job || !self.keys_certain) << other;
                member.meets |= (related >> other & 1) << at;
            }
            self.members[at].depends = depends;
            self.members[at].meets |= meets;
        }
        if stepper.slice.is_hazard && !stepper.slice.situation_seen {
            // Any attempt of a subject makes a hazard more than vacuous, even one that can do no harm.
            self.watched = self.everyone();
        } else if self.is_past_interruptions(stepper, world) {
            self.watched = 0;
        }
        true
    }

    /// A failure to recover needs an interruption, which is either remembered or still to come.
    fn is_past_interruptions(&self, stepper: &mut Stepper<'a>, world: &World) -> bool {
        let (footprints, budget) = (self.roles.footprints, world.budget);
        let goal = stepper.slice.goal;
        let may_come = budget.crashes > 0 || footprints.abandons || footprints.aborts && budget.aborts > 0;
        !(may_come || goal.outlasts_interruptions(stepper, world))
    }

    pub fn everyone(&self) -> Group {
        Group::MAX.unbounded_shr(Group::BITS - self.members.len() as u32)
    }

    /// The seeds, and everyone who could interfere with an actor of the group or let it move.
    pub fn group(&self, seeds: Group) -> Group {
        self.close(seeds, |member| member.depends)
    }

    /// The actor, and everyone with whom it is connected at all.
    pub fn component(&self, seed: usize) -> Group {
        self.close(1 << seed, |member| member.meets)
    }

    fn close(&self, seeds: Group, ties: impl Fn(&Member) -> Group) -> Group {
        let (mut group, mut new) = (seeds, seeds);
        while new != 0 {
            new = members(new).fold(0, |tied, at| tied | ties(&self.members[at])) & !group;
            group |= new;
        }
        group
    }

    /// Removes all actors but those of a component.
    pub fn keep(&self, component: Group, stepper: &mut Stepper<'a>, world: &mut World) {
        let kept = || members(component).map(|at| &self.members[at]);
        for (at, job) in world.jobs.iter_mut().enumerate() {
            let head = Space::queue_head(stepper.code.handlers[job.handler()].input);
            let queue = stepper.terms.parts(job.queue);
            let in_the_way = |member: &Member| self.roles.list[member.role].future.may_touch(head, queue);
            let stays = kept().any(|member| member.job == at) || !queue.is_empty() && kept().any(in_the_way);
            job.flags.set(Flags::GONE, !stays);
        }
        for at in members(self.everyone() & !component) {
            if let Actor::Attempt(at) = self.members[at].actor {
                world.attempts[at].flags.set(Flags::GONE, true);
            }
        }
        world.compact();
    }

    /// Drops from memory what no actor can look up any more.
    pub fn forget(&self, stepper: &mut Stepper<'_>, world: &mut World) {
        if !self.keys_certain {
            return;
        }
        world.memory.retain(|entry| {
            let key = stepper.terms.parts(entry.key);
            let looks = |member: &Member| self.roles.list[member.role].future.may_touch(entry.space, key);
            matches!(entry.space, Space::EQUAL | Space::UNEQUAL)
                || stepper.slice.touches.old_rows && entry.space.is_storage()
                || self.members.iter().any(looks)
        });
    }

    /// Ties that no footprint shows: between a caller and its callees, an attempt and its tasks, and so on.
    fn related(&self, stepper: &Stepper<'_>, world: &World, at: usize) -> Group {
        let (me, mine) = (&self.members[at], &world.jobs[self.members[at].job]);
        let handler = &stepper.code.handlers[mine.handler()];
        let those = |tied: &dyn Fn(&Member) -> bool| {
            self.members.iter().enumerate().fold(0, |all, (at, other)| all | Group::from(tied(other)) << at)
        };
        let Actor::Attempt(at) = me.actor else {
            return if mine.flags.has(Flags::UNSENT) {
                those(&|other| stepper.is_sent_before(&world.jobs[other.job], mine))
            } else if stepper.code.redelivers_one_at_a_time(handler) {
                those(&|other| other.job == me.job)
            } else {
                0
            };
        };
        let attempt = &world.attempts[at];
        // Only its end reaches the caller, and only the first reply counts.
        let caller = mine.caller.get().filter(|_| {
            matches!(handler.code[attempt.pc()].op, Op::Return { .. } | Op::Complete)
                || attempt.flags.has(Flags::CRASH_POINT)
                || stepper.slice.can_abort_at(mine.handler(), attempt.pc())
                || world.jobs.iter().any(|callee| callee.caller == Link::to(at))
        });
        those(&|other| {
            let launched =
                matches!(other.actor, Actor::Attempt(task) if world.attempts[task].owner == Link::to(at));
            launched
                || world.jobs[other.job].caller == Link::to(at)
                || attempt.owner.get().map(Actor::Attempt) == Some(other.actor)
                || caller.is_some_and(|caller| other.actor == Actor::Attempt(caller) || other.job == me.job)
        })
    }
}
