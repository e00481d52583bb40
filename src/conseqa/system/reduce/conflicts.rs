//! The actors of one state, and who can get in whose way.

use smallvec::{SmallVec, smallvec};

use super::roles::{Group, Roles};
use super::{Actor, FootprintTable};
use crate::conseqa::system::code::ir::Op;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::world::{Flags, Link, World};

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
        self.link(stepper, world);
        if stepper.slice.is_hazard && !stepper.slice.situation_seen {
            // Any attempt of a subject makes a hazard more than vacuous, even one that can do no harm.
            self.watched = self.everyone();
        } else if self.is_past_interruptions(stepper, world) || self.is_past_subjects(stepper, world) {
            self.watched = 0;
        }
        true
    }

    fn link(&mut self, stepper: &Stepper<'a>, world: &World) {
        let everyone = self.everyone();
        let roles: SmallVec<[usize; 16]> = self.members.iter().map(|member| member.role).collect();
        for (member, &(depends, meets)) in self.members.iter_mut().zip(self.roles.ties(&roles)) {
            (member.depends, member.meets) = (depends, if self.keys_certain { meets } else { everyone });
        }
        // Attempts are listed first, so an attempt's index is also its place among the members.
        let mut at_job: SmallVec<[Group; 16]> = smallvec![0; world.jobs.len()];
        self.members.iter().enumerate().for_each(|(at, member)| at_job[member.job] |= 1 << at);
        let has_calls = world.jobs.iter().any(|job| job.caller != Link::NONE)
            || world.attempts.iter().any(|attempt| attempt.owner != Link::NONE);
        for at in 0..self.members.len() {
            let related = match self.members[at].actor {
                Actor::Job(job) => self.ahead_of_start(stepper, world, job, &at_job),
                Actor::Attempt(_) if has_calls => self.tied_by_calls(stepper, world, at, &at_job),
                Actor::Attempt(_) => 0,
            };
            members(related).for_each(|other| self.members[other].meets |= 1 << at);
            let member = &mut self.members[at];
            member.depends |= related;
            member.meets |= related | at_job[member.job];
        }
    }

    fn is_past_subjects(&self, stepper: &mut Stepper<'a>, world: &World) -> bool {
        let slice = stepper.slice;
        let leads_on = |member: &Member| slice.parts[world.jobs[member.job].handler()].leads_to_subject;
        !self.members.iter().any(leads_on) && !slice.goal.outlasts_subjects(stepper, world)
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

    /// Those for whom a start must wait, though no footprint shows it.
    fn ahead_of_start(&self, stepper: &Stepper<'_>, world: &World, job: usize, at_job: &[Group]) -> Group {
        let mine = &world.jobs[job];
        if mine.flags.has(Flags::UNSENT) {
            let earlier =
                world.jobs.iter().zip(at_job).filter(|(other, _)| stepper.is_sent_before(other, mine));
            earlier.fold(0, |all, (_, actors)| all | actors)
        } else if stepper.code.redelivers_one_at_a_time(&stepper.code.handlers[mine.handler()]) {
            at_job[job]
        } else {
            0
        }
    }

    /// An attempt's callees, caller and tasks, which no footprint shows either.
    fn tied_by_calls(&self, stepper: &Stepper<'_>, world: &World, at: usize, at_job: &[Group]) -> Group {
        let (attempt, mine) = (&world.attempts[at], world.job_of(at));
        let (mut tied, mut has_callee) = (attempt.owner.get().map_or(0, |owner| 1 << owner), false);
        for (task, other) in world.attempts.iter().enumerate() {
            tied |= Group::from(other.owner == Link::to(at)) << task;
        }
        for (_, actors) in world.jobs.iter().zip(at_job).filter(|(job, _)| job.caller == Link::to(at)) {
            (tied, has_callee) = (tied | actors, true);
        }
        // Only its end reaches the caller, and only the first reply counts.
        let caller = mine.caller.get().filter(|_| {
            let op = &stepper.code.handlers[mine.handler()].code[attempt.pc()].op;
            matches!(op, Op::Return { .. } | Op::Complete)
                || attempt.flags.has(Flags::CRASH_POINT)
                || has_callee
                || stepper.slice.can_abort_at(mine.handler(), attempt.pc())
        });
        tied | caller.map_or(0, |caller| 1 << caller | at_job[attempt.job()])
    }
}
