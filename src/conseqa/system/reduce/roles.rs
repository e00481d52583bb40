//! What each actor may touch, and one thread's memory of which pairs of them clash.

use rustc_hash::FxHashMap;

use super::footprint::{Footprint, Placed};
use super::{Actor, FootprintTable};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::{Row, Value};
use crate::conseqa::system::world::{Flags, Link, World};

/// The table of pairs is square, so it starts afresh at this many roles.
const MOST_ROLES: usize = 2048;
const MOST_CASTS: usize = 1 << 15;

/// A set of actors, one bit each.
pub type Group = u64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Publish,
    Start,
    Task,
    Attempt { can_fault: bool, can_restart: bool },
}

/// All that an actor's footprints depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ActorState {
    handler: u32,
    pc: u32,
    stage: Stage,
    payload: Value,
    class: Value,
}

pub struct Role<'a> {
    /// What the actor's actions in this state touch.
    now: Placed<'a>,
    fault: Option<Placed<'a>>,
    /// What it, and all that it leads to, can still touch.
    pub future: Placed<'a>,
    pub watched: bool,
    /// It can decide that two keys are equal: at its next step, and at any.
    decides_now: bool,
    pub decides: bool,
    /// By role, once it has been asked for.
    ties: Vec<Option<Tie>>,
}

/// How one role stands to another.
#[derive(Clone, Copy)]
struct Tie {
    /// The other can get in the way of its next step.
    depends: bool,
    /// They can ever get in each other's way, or take part in one violation.
    meets: bool,
}

pub struct Roles<'a> {
    pub footprints: &'a FootprintTable,
    numbers: FxHashMap<ActorState, usize>,
    pub list: Vec<Role<'a>>,
    /// By the roles of a state's actors, where their ties are in `cast_ties`.
    casts: FxHashMap<Box<[usize]>, usize>,
    cast_ties: Vec<(Group, Group)>,
}

impl<'a> Roles<'a> {
    pub fn new(footprints: &'a FootprintTable) -> Self {
        let (numbers, list, casts, cast_ties) = Default::default();
        Self { footprints, numbers, list, casts, cast_ties }
    }

    /// Any number given out before may now be stale.
    pub fn trim(&mut self) {
        if self.list.len() > MOST_ROLES {
            *self = Self::new(self.footprints);
        }
    }

    pub fn number(&mut self, stepper: &mut Stepper<'a>, world: &World, actor: Actor) -> usize {
        let state = self.state_of(stepper, world, actor);
        self.numbers.get(&state).copied().unwrap_or_else(|| {
            self.numbers.insert(state, self.list.len());
            self.list.push(role(stepper, self.footprints, state));
            self.list.len() - 1
        })
    }

    /// For each of these roles: on which of them its next step depends, and which it ever meets.
    pub fn ties(&mut self, cast: &[usize]) -> &[(Group, Group)] {
        let first = self.casts.get(cast).copied().unwrap_or_else(|| {
            if self.casts.len() == MOST_CASTS {
                self.casts.clear();
                self.cast_ties.clear();
            }
            let first = self.cast_ties.len();
            for &mine in cast {
                let ties = cast.iter().enumerate().fold((0, 0), |(depends, meets), (at, &theirs)| {
                    let tie = self.tie(mine, theirs);
                    (depends | Group::from(tie.depends) << at, meets | Group::from(tie.meets) << at)
                });
                self.cast_ties.push(ties);
            }
            self.casts.insert(cast.into(), first);
            first
        });
        &self.cast_ties[first..][..cast.len()]
    }

    #[inline]
    fn tie(&mut self, mine: usize, theirs: usize) -> Tie {
        self.list[mine].ties.get(theirs).copied().flatten().unwrap_or_else(|| self.work_out(mine, theirs))
    }

    #[cold]
    fn work_out(&mut self, mine: usize, theirs: usize) -> Tie {
        let (me, other, count) = (&self.list[mine], &self.list[theirs], self.list.len());
        // Those who wait for each other are joined by their locks.
        let meets = me.decides
            || other.decides
            || me.future.conflicts_beside(other.future, Space::WAITS)
            || self.footprints.monitor_joins && me.future.meets(other.future, Space::WATCH);
        let depends = me.decides_now
            || other.decides
            || [me.now].into_iter().chain(me.fault).any(|step| step.conflicts(other.future));
        let ties = &mut self.list[mine].ties;
        ties.resize(count, None);
        *ties[theirs].insert(Tie { depends, meets })
    }

    fn state_of(&self, stepper: &mut Stepper<'a>, world: &World, actor: Actor) -> ActorState {
        let job = &world.jobs[actor.job(world)];
        let (stage, pc) = match actor {
            Actor::Job(_) => {
                let handler = &stepper.code.handlers[job.handler()];
                let outside = job.flags.has(Flags::UNSENT) && stepper.code.delivery(handler).is_some();
                (if outside { Stage::Publish } else { Stage::Start }, 0)
            }
            Actor::Attempt(at) if world.attempts[at].flags.has(Flags::TASK) => {
                (Stage::Task, world.attempts[at].pc)
            }
            Actor::Attempt(at) => {
                let (attempt, budget) = (&world.attempts[at], world.budget);
                let stale = budget.duplicates > 0 && attempt.flags.has(Flags::FRESH);
                let interruptible = budget.crashes > 0 || self.footprints.aborts && budget.aborts > 0;
                let waited_on =
                    interruptible && world.jobs.iter().any(|callee| callee.caller == Link::to(at));
                let can_fault =
                    stale || waited_on || budget.crashes > 0 && attempt.flags.has(Flags::CRASH_POINT);
                // A message that was given up can come again once this attempt completes it.
                let can_restart = (stale || interruptible) && stepper.may_repeat(job) || job.is_given_up();
                (Stage::Attempt { can_fault, can_restart }, attempt.pc)
            }
        };
        let class = stepper.terms.parts(job.lineage).first().copied().unwrap_or_default();
        ActorState { handler: job.handler, pc, stage, payload: job.payload, class }
    }
}

fn role<'a>(stepper: &mut Stepper<'a>, footprints: &'a FootprintTable, state: ActorState) -> Role<'a> {
    let (view, pc) = (&footprints.handlers[state.handler as usize], state.pc as usize);
    let (now, fault, future) = match state.stage {
        Stage::Publish => (&view.publish, None, &view.after_publish),
        Stage::Start => (&view.start, None, &view.whole),
        Stage::Task => (&view.step[pc], None, &view.task[pc]),
        Stage::Attempt { can_fault, can_restart } => {
            let future = if can_restart { &view.whole } else { &view.rest[pc] };
            (&view.step[pc], can_fault.then_some(&view.fault), future)
        }
    };
    let class = stepper.terms.parts(state.class).iter().copied().chain(std::iter::repeat(Value::DEAD));
    let mut values = Row::from_slice(stepper.terms.parts(state.payload));
    values.extend(class.take(stepper.slice.class_width));
    let values = stepper.terms.tuple(&values);
    let payload = stepper.terms.parts(values);
    let place = |footprint: &'a Footprint| Placed { footprint, payload };
    Role {
        now: place(now),
        fault: fault.map(place),
        future: place(future),
        watched: future.touches(Space::WATCH),
        decides_now: now.writes(Space::EQUAL),
        decides: future.writes(Space::EQUAL),
        ties: Vec::new(),
    }
}
