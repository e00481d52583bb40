//! Test builds only: each step of a reduced search must stay within the footprints that it was given.

use super::footprint::{Footprint, Placed};
use super::roles::Roles;
use super::{Actor, FootprintTable};
use crate::conseqa::system::audit::{self, Mode};
use crate::conseqa::system::goal::Notes;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::{Action, Stepper};
use crate::conseqa::system::world::{Flags, World};

pub struct Auditor<'a> {
    roles: Roles<'a>,
    /// The role of the actor whose step is being recorded.
    role: Option<usize>,
}

impl<'a> Auditor<'a> {
    pub fn new(footprints: &'a FootprintTable) -> Self {
        Self { roles: Roles::new(footprints), role: None }
    }

    pub fn begin(&mut self, stepper: &mut Stepper<'a>, world: &World, action: Action) {
        self.roles.trim();
        let actor = match action {
            Action::Issue(_) | Action::Retire(_) => None,
            Action::Start(job) => Some(Actor::Job(job)),
            Action::Advance(at) | Action::Crash(at) | Action::GoStale(at) => Some(Actor::Attempt(at)),
        };
        self.role = actor.map(|actor| self.roles.number(stepper, world, actor));
        audit::exchange(actor.map(|_| Vec::new()));
    }

    /// Checks one outcome of the action, and goes on recording for the next.
    pub fn check(&self, stepper: &mut Stepper<'a>, world: &World, action: Action) {
        let (Some(role), Some(accesses)) = (self.role, audit::exchange(None)) else { return };
        let (role, declared) = (&self.roles.list[role], self.declared(stepper, world, action));
        let step = Placed { footprint: &declared, ..role.future };
        let keys_certain = stepper.world.entries(Space::EQUAL).is_empty();
        let is_exempt = |space| match space {
            // What is decided about opaque values is never forgotten, and has a rule of its own in `roles.rs`.
            Space::EQUAL | Space::UNEQUAL => true,
            Space::WATCH => stepper.slice.touches.notes == Notes::ThroughStorage,
            _ => false,
        };
        let accesses: Vec<_> = accesses.into_iter().filter(|access| !is_exempt(access.0)).collect();
        for (space, key, mode) in accesses {
            // A mark is looked up by a name that nothing has stored.
            let key = if keys_certain && space != Space::MARKS { stepper.terms.parts(key) } else { &[] };
            let writes = match mode {
                Mode::Read => false,
                Mode::Create if space.is_made_on_demand() => false,
                // Scans add to a set, in any order.
                Mode::Write if space.is_scans() => false,
                _ if space == Space::WATCH => stepper.slice.touches.ordered,
                Mode::Create | Mode::Write => true,
            };
            let within = |placed: Placed<'_>| placed.allows(space, key, writes);
            assert!(
                within(step) && within(role.future),
                "{action:?} leaves its footprint: {mode:?} of {space:?}"
            );
        }
        audit::exchange(Some(Vec::new()));
    }

    /// What the action touches, with what it only releases or looks up.
    fn declared(&self, stepper: &Stepper<'a>, world: &World, action: Action) -> Footprint {
        let mut all = Footprint::default();
        let of = |job: usize| &self.roles.footprints.handlers[world.jobs[job].handler()];
        match action {
            Action::Start(at) => {
                let job = &world.jobs[at];
                let is_message = stepper.code.delivery(&stepper.code.handlers[job.handler()]).is_some();
                let publishes = is_message && job.flags.has(Flags::UNSENT);
                all.absorb(if publishes { &of(at).publish } else { &of(at).start });
                all.absorb(&of(at).start_also);
            }
            Action::Advance(at) => {
                let (handler, pc) = (of(world.attempts[at].job()), world.attempts[at].pc());
                all.absorb(&handler.step[pc]);
                all.absorb(&handler.step_also[pc]);
            }
            Action::Crash(at) | Action::GoStale(at) => all.absorb(&of(world.attempts[at].job()).fault),
            Action::Issue(_) | Action::Retire(_) => {}
        }
        all
    }
}
