//! A search that starts in the middle of an execution.

use super::event::Log;
use super::step::{Action, Stepper};
use super::world::{Attempt, Job, World};
use super::{Packed, System, Taken, Worker};
use crate::search::TransitionSystem;

pub struct Resumed<'s> {
    system: System<'s>,
    /// Each with the step that leads to it, if any.
    starts: Vec<(Option<Taken>, World)>,
}

impl<'s> Resumed<'s> {
    /// `world` has the terms of the system's tables, its clock at 0, and the budget that is left.
    pub fn new(system: System<'s>, world: &World) -> Self {
        if world.budget.requests == 0 {
            return Self { system, starts: vec![(None, world.clone())] };
        }
        // A search issues stimuli in the order of their sources, which the execution so far need not have kept.
        let (mut stepper, mut starts) = (Stepper::new(system.slice, &system.tables.terms), Vec::new());
        stepper.log = Some(Log::default());
        for action in (0..system.slice.sources.len()).map(Action::Issue) {
            stepper.outcomes(world, action, |stepper, result| {
                if let (Ok(()), Some(log)) = (result, stepper.log.clone()) {
                    let taken = Taken {
                        action,
                        before: world.clone().into(),
                        after: stepper.world.clone().into(),
                        log,
                    };
                    stepper.tidy();
                    starts.push((Some(taken), stepper.world.clone()));
                }
                true
            });
        }
        system.tables.coverage.fetch_or(stepper.coverage.0, std::sync::atomic::Ordering::Relaxed);
        Self { system, starts }
    }

    /// The steps behind a path that a search found.
    pub fn retrace(&self, path: &[Packed]) -> Vec<Taken> {
        let mut worker = self.worker();
        let start = self.starts.iter().find(|(_, world)| pack_nameless(&mut worker, world) == path[0]);
        let (first, mut world) = start.expect("a path begins at an initial state").clone();
        let mut steps = Vec::from_iter(first);
        worker.expander.stepper.log = Some(Log::default());
        for &wanted in &path[1..] {
            let mut successors = Vec::new();
            worker
                .expander
                .expand(&world, |_, next| successors.push((next.trail.clone(), next.world.clone())));
            let next = successors.into_iter().find(|(_, world)| pack_nameless(&mut worker, world) == wanted);
            let (trail, next) = next.expect("each state of a path is a successor of the one before");
            steps.extend(trail);
            world = next;
        }
        steps
    }
}

fn pack_nameless(worker: &mut Worker<'_>, world: &World) -> Packed {
    let mut world = world.clone();
    world.jobs.iter_mut().for_each(|job| *job = Job { uid: 0, ..*job });
    world.attempts.iter_mut().for_each(|attempt| *attempt = Attempt { uid: 0, ..*attempt });
    worker.packer.pack(&world)
}

impl<'s> TransitionSystem for Resumed<'s> {
    type State = Packed;
    type Worker = Worker<'s>;

    fn worker(&self) -> Worker<'s> {
        self.system.worker()
    }

    fn initial(&self, worker: &mut Worker<'s>, out: &mut Vec<Packed>) {
        out.extend(self.starts.iter().map(|(_, world)| pack_nameless(worker, world)));
    }

    fn successors(&self, worker: &mut Worker<'s>, state: Packed, out: &mut Vec<Packed>) {
        self.system.successors(worker, state, out);
    }

    fn violates(&self, state: Packed) -> bool {
        self.system.violates(state)
    }

    fn rank(&self, worker: &mut Worker<'s>, state: Packed) -> u64 {
        self.system.rank(worker, state)
    }
}
