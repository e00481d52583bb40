//! What a model does when it runs, as a transition system. `docs/semantics.md` says the same in words.

mod audit;
pub mod code;
pub mod event;
mod expand;
pub mod fact;
pub mod goal;
mod monitor;
mod packer;
pub mod property;
pub mod record;
mod reduce;
mod resume;
pub mod slice;
pub mod space;
pub mod step;
pub mod value;
pub mod world;

use std::sync::atomic::{AtomicU8, Ordering};

use bytemuck::cast_slice;

use self::event::Log;
use self::expand::Expander;
pub use self::expand::Taken;
pub use self::packer::Packed;
use self::packer::{Packer, Parts, VIOLATED};
pub use self::reduce::FootprintTable;
pub use self::resume::Resumed;
use self::slice::Slice;
use self::step::{Coverage, Stepper};
use self::value::{TermTable, digest};
use self::world::{Attempt, Budget, Job, World};
use crate::search::TransitionSystem;

/// One slice at one scope.
pub struct System<'s> {
    slice: &'s Slice<'s>,
    footprints: Option<&'s FootprintTable>,
    budget: Budget,
    tables: &'s Tables,
}

/// What the threads of one search share.
pub struct Tables {
    terms: TermTable,
    parts: Parts,
    coverage: AtomicU8,
}

impl Tables {
    pub fn terms(&self) -> &TermTable {
        &self.terms
    }

    pub fn new() -> Self {
        Self { terms: TermTable::new(), parts: Parts::new(), coverage: AtomicU8::new(0) }
    }

    pub fn coverage(&self) -> Coverage {
        Coverage(self.coverage.load(Ordering::Relaxed))
    }
}

pub struct Worker<'s> {
    expander: Expander<'s>,
    packer: Packer<'s>,
    world: World,
}

impl<'s> System<'s> {
    pub fn new(
        slice: &'s Slice<'s>,
        footprints: Option<&'s FootprintTable>,
        budget: Budget,
        tables: &'s Tables,
    ) -> Self {
        Self { slice, footprints, budget: budget.tightened(), tables }
    }

    /// The steps behind a path that a search found.
    pub fn retrace(&self, path: &[Packed]) -> Vec<Taken> {
        let Worker { mut expander, mut packer, mut world } = self.worker();
        expander.stepper.log = Some(Log::default());
        packer.unpack(path[0], &mut world);
        let mut steps = Vec::new();
        for &wanted in &path[1..] {
            let mut found = None;
            expander.expand(&world, |_, next| {
                let mut nameless = next.world.clone();
                nameless.jobs.iter_mut().for_each(|job| *job = Job { uid: 0, ..*job });
                nameless.attempts.iter_mut().for_each(|attempt| *attempt = Attempt { uid: 0, ..*attempt });
                if found.is_none() && packer.pack(&nameless) == wanted {
                    steps.extend_from_slice(&next.trail);
                    found = Some(next.world.clone());
                }
            });
            world = found.expect("each state of a path is a successor of the one before");
        }
        steps
    }
}

impl<'s> TransitionSystem for System<'s> {
    type State = Packed;
    type Worker = Worker<'s>;

    fn worker(&self) -> Worker<'s> {
        let tables = self.tables;
        Worker {
            expander: Expander::new(Stepper::new(self.slice, &tables.terms), self.footprints),
            packer: Packer::new(&tables.parts),
            world: World::default(),
        }
    }

    fn initial(&self, worker: &mut Worker<'s>, out: &mut Vec<Packed>) {
        out.push(worker.packer.pack(&World { budget: self.budget, ..World::default() }));
    }

    fn successors(&self, worker: &mut Worker<'s>, state: Packed, out: &mut Vec<Packed>) {
        let Worker { expander, packer, world } = worker;
        packer.unpack(state, world);
        let known = expander.stepper.coverage;
        expander.expand(world, |_, next| out.push(packer.pack(&next.world)));
        if expander.stepper.coverage != known {
            self.tables.coverage.fetch_or(expander.stepper.coverage.0, Ordering::Relaxed);
        }
    }

    fn violates(&self, state: Packed) -> bool {
        state[1] & VIOLATED != 0
    }

    fn rank(&self, Worker { packer, world, .. }: &mut Worker<'s>, state: Packed) -> u64 {
        packer.unpack(state, world);
        let lists = [cast_slice(&world.jobs), cast_slice(&world.attempts), cast_slice(&world.memory)];
        let ([jobs, attempts, memory], budget) = (lists.map(digest), world.budget);
        digest(&[jobs, attempts, memory, budget.requests.into(), budget.aborts.into(), state[1] >> 32])
    }
}
