//! Partial-order reduction: in each state, only a set of actors that nobody else can interfere with moves.

mod accesses;
mod footprint;
mod outlook;

use smallvec::SmallVec;

use self::footprint::Placed;
pub use self::outlook::Outlook;
use super::code::ir::Op;
use super::step::{Action, Stepper};
use super::world::{Flags, Link, Space, World};

/// An attempt, a task, or a job that can start another attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    Attempt(usize),
    Job(usize),
}

pub type Actions = SmallVec<[Action; 4]>;
/// Indices into [`Cast::roles`].
pub type Group = SmallVec<[usize; 8]>;

pub struct Role<'a> {
    pub actor: Actor,
    /// What the actor's actions in this state touch.
    now: Placed<'a>,
    fault: Option<Placed<'a>>,
    /// What it, and all that it leads to, can still touch.
    future: Placed<'a>,
}

/// The actors of one state.
pub struct Cast<'a> {
    pub roles: SmallVec<[Role<'a>; 12]>,
    entangled: bool,
}

impl Stepper<'_> {
    /// What an actor can try.
    pub fn actions(&self, world: &World, actor: Actor) -> Actions {
        let at = match actor {
            Actor::Job(job) => return Actions::from_slice(&[Action::Start(job)]),
            Actor::Attempt(at) => at,
        };
        let (flags, reduced) = (world.attempts[at].flags, self.slice.reduced);
        let mut actions = Actions::from_slice(&[Action::Advance(at)]);
        if flags.has(Flags::TASK) || !self.slice.takes_faults(world.job_of(at).handler()) {
            return actions;
        }
        if world.budget.crashes > 0 && (!reduced || flags.has(Flags::CRASH_POINT)) {
            actions.push(Action::Crash(at));
        }
        // Going stale only lets more happen, so the earliest moment stands for all.
        let can_go_stale = if reduced { flags.has(Flags::FRESH) } else { !flags.has(Flags::STALE) };
        if world.budget.duplicates > 0 && can_go_stale && self.slice.may_go_stale(world.job_of(at).handler())
        {
            actions.push(Action::GoStale(at));
        }
        actions
    }

    pub fn actors(&self, world: &World) -> impl Iterator<Item = Actor> {
        let jobs = (0..world.jobs.len()).filter(|&job| self.may_start(world, &world.jobs[job]));
        (0..world.attempts.len()).map(Actor::Attempt).chain(jobs.map(Actor::Job))
    }
}

impl<'a> Cast<'a> {
    pub fn new(stepper: &mut Stepper<'a>, outlook: &'a Outlook, world: &World) -> Self {
        let actors: SmallVec<[Actor; 12]> = stepper.actors(world).collect();
        let roles = actors.into_iter().map(|actor| role(stepper, outlook, world, actor)).collect();
        Self { roles, entangled: outlook.entangled }
    }

    /// The actors that can still do something that the monitor looks at.
    pub fn watched(&self) -> Group {
        (0..self.roles.len()).filter(|&at| self.roles[at].future.footprint.touches(Space::WATCH)).collect()
    }

    /// Drops from memory what no actor can look up any more.
    pub fn forget(&self, stepper: &mut Stepper<'_>, world: &mut World) {
        if self.entangled {
            return;
        }
        world.memory.retain(|entry| {
            let key = stepper.terms.parts(entry.key);
            matches!(entry.space, Space::EQUAL | Space::UNEQUAL)
                || self.roles.iter().any(|role| role.future.may_touch(entry.space, key))
        });
    }

    /// The seeds, and everyone who could interfere with an actor of the group or let it move.
    /// `None` once it has more than `most` members.
    pub fn group(&self, stepper: &Stepper<'_>, world: &World, seeds: &[usize], most: usize) -> Option<Group> {
        let mut group = Group::from_slice(seeds);
        let mut next = 0;
        while let Some(&member) = group.get(next) {
            next += 1;
            for other in 0..self.roles.len() {
                if !group.contains(&other)
                    && self.depends(stepper, world, &self.roles[member], &self.roles[other])
                {
                    if group.len() == most {
                        return None;
                    }
                    group.push(other);
                }
            }
        }
        Some(group)
    }

    fn depends(&self, stepper: &Stepper<'_>, world: &World, member: &Role<'_>, other: &Role<'_>) -> bool {
        let decides = |placed: Placed<'_>| placed.footprint.writes(Space::EQUAL);
        member.now.conflicts(other.future)
            || member.fault.is_some_and(|fault| fault.conflicts(other.future))
            || self.entangled && (decides(member.now) || decides(other.future))
            || related(stepper, world, member.actor, other.actor)
    }
}

fn role<'a>(stepper: &mut Stepper<'a>, outlook: &'a Outlook, world: &World, actor: Actor) -> Role<'a> {
    let job = match actor {
        Actor::Job(job) => &world.jobs[job],
        Actor::Attempt(at) => world.job_of(at),
    };
    let (view, handler) = (&outlook.handlers[job.handler()], &stepper.code.handlers[job.handler()]);
    let (now, fault, future) = match actor {
        Actor::Job(_) if job.flags.has(Flags::UNSENT) && stepper.code.delivery(handler).is_some() => {
            (&view.publish, None, &view.after_publish)
        }
        Actor::Job(_) => (&view.start, None, &view.whole),
        Actor::Attempt(at) if world.attempts[at].flags.has(Flags::TASK) => {
            let pc = world.attempts[at].pc();
            (&view.step[pc], None, &view.task[pc])
        }
        Actor::Attempt(at) => {
            let (attempt, budget) = (&world.attempts[at], world.budget);
            let stale = budget.duplicates > 0 && attempt.flags.has(Flags::FRESH);
            let interruptible = budget.crashes > 0 || outlook.aborts && budget.aborts > 0;
            let waited_on = interruptible && world.jobs.iter().any(|callee| callee.caller == Link::to(at));
            let faults = stale || waited_on || budget.crashes > 0 && attempt.flags.has(Flags::CRASH_POINT);
            let again = (stale || interruptible) && stepper.may_repeat(job);
            let now = &view.step[attempt.pc()];
            (now, faults.then_some(&view.fault), if again { &view.whole } else { &view.rest[attempt.pc()] })
        }
    };
    let payload = stepper.terms.parts(job.payload);
    let place = |footprint| Placed { footprint, payload };
    Role { actor, now: place(now), fault: fault.map(place), future: place(future) }
}

/// Ties that no footprint shows: between a caller and its callees, an attempt and its tasks, and so on.
fn related(stepper: &Stepper<'_>, world: &World, member: Actor, other: Actor) -> bool {
    let job_of = |actor| match actor {
        Actor::Job(job) => job,
        Actor::Attempt(at) => world.attempts[at].job(),
    };
    let (mine, theirs) = (&world.jobs[job_of(member)], &world.jobs[job_of(other)]);
    let handler = &stepper.code.handlers[mine.handler()];
    let Actor::Attempt(at) = member else {
        let sibling = job_of(member) == job_of(other) && stepper.code.redelivers_one_at_a_time(handler);
        return sibling || mine.flags.has(Flags::UNSENT) && stepper.is_sent_before(theirs, mine);
    };
    let attempt = &world.attempts[at];
    let owner_of = |actor| match actor {
        Actor::Attempt(at) => world.attempts[at].owner.get(),
        Actor::Job(_) => None,
    };
    if theirs.caller == Link::to(at)
        || owner_of(other) == Some(at)
        || owner_of(member).map(Actor::Attempt) == Some(other)
    {
        return true;
    }
    // Only its end reaches the caller, and only the first reply counts.
    let op = &handler.code[attempt.pc()].op;
    let may_end = matches!(op, Op::Return { .. } | Op::Complete)
        || attempt.flags.has(Flags::CRASH_POINT)
        || stepper.slice.can_abort_at(mine.handler(), attempt.pc())
        || world.jobs.iter().any(|callee| callee.caller == Link::to(at));
    may_end
        && mine
            .caller
            .get()
            .is_some_and(|caller| other == Actor::Attempt(caller) || job_of(member) == job_of(other))
}
