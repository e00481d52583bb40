//! What a model does when it runs, as a transition system. `docs/semantics.md` says the same in words.

pub mod code;
pub mod event;
mod expand;
pub mod goal;
pub mod ground;
mod monitor;
mod reduce;
pub mod slice;
pub mod step;
pub mod value;
pub mod world;

use std::sync::atomic::{AtomicU8, Ordering};

use bytemuck::{Pod, cast_slice};

use self::event::Log;
use self::expand::Expander;
pub use self::expand::Taken;
pub use self::reduce::Outlook;
use self::slice::Slice;
use self::step::{Sightings, Stepper};
use self::value::{TermTable, digest};
use self::world::{Attempt, Budget, Job, World};
use crate::search::{Interner, Local, TransitionSystem};

/// The ids of a state's jobs and attempts; then the id of its memory, its faults left, and a violation bit.
pub type Packed = [u64; 2];

const VIOLATED: u64 = 1 << 63;

/// One slice at one scope.
pub struct System<'s> {
    slice: &'s Slice<'s>,
    outlook: Option<&'s Outlook>,
    budget: Budget,
    tables: &'s Tables,
}

/// What the threads of one search share.
pub struct Tables {
    terms: TermTable,
    parts: Interner,
    sightings: AtomicU8,
}

impl Tables {
    pub fn new() -> Self {
        Self { terms: TermTable::new(), parts: Interner::new(), sightings: AtomicU8::new(0) }
    }

    pub fn sightings(&self) -> Sightings {
        Sightings(self.sightings.load(Ordering::Relaxed))
    }
}

pub struct Worker<'s> {
    expander: Expander<'s>,
    packer: Packer<'s>,
    world: World,
}

struct Packer<'s> {
    parts: &'s Interner,
    local: Local,
    words: Vec<u64>,
}

impl Packer<'_> {
    /// A part that is as it was in the parent state keeps its id, with no lookup.
    fn pack(&mut self, world: &World, parent: Option<(Packed, &World)>) -> Packed {
        let Budget { requests, aborts, crashes, duplicates, faults } = world.budget;
        let jobs = match parent {
            Some((packed, before)) if same(&before.jobs, &world.jobs) => packed[0] as u32,
            _ => self.parts.intern(&mut self.local, cast_slice(&world.jobs)),
        };
        let attempts = self.parts.intern(&mut self.local, cast_slice(&world.attempts));
        let memory = match parent {
            Some((packed, before))
                if (before.budget.requests, before.budget.aborts) == (requests, aborts)
                    && same(&before.memory, &world.memory) =>
            {
                packed[1] as u32
            }
            _ => {
                self.words.clear();
                self.words.push(u64::from(requests) << 8 | u64::from(aborts));
                self.words.extend_from_slice(cast_slice(&world.memory));
                self.parts.intern(&mut self.local, &self.words)
            }
        };
        let left = u32::from_le_bytes([crashes, duplicates, faults, 0]);
        let violated = if world.violated { VIOLATED } else { 0 };
        [u64::from(attempts) << 32 | u64::from(jobs), violated | u64::from(left) << 32 | u64::from(memory)]
    }

    fn unpack(&self, packed: Packed, world: &mut World) {
        let memory = self.parts.get(packed[1] as u32);
        let [crashes, duplicates, faults, _] = ((packed[1] >> 32) as u32).to_le_bytes();
        world.budget =
            Budget { requests: (memory[0] >> 8) as u8, aborts: memory[0] as u8, crashes, duplicates, faults };
        world.violated = packed[1] & VIOLATED != 0;
        refill(&mut world.jobs, self.parts.get(packed[0] as u32));
        refill(&mut world.attempts, self.parts.get((packed[0] >> 32) as u32));
        refill(&mut world.memory, &memory[1..]);
    }
}

fn same<T: Pod>(a: &[T], b: &[T]) -> bool {
    cast_slice::<T, u64>(a) == cast_slice::<T, u64>(b)
}

fn refill<T: Pod>(list: &mut Vec<T>, words: &[u64]) {
    list.clear();
    list.extend_from_slice(cast_slice(words));
}

impl<'s> System<'s> {
    pub fn new(
        slice: &'s Slice<'s>,
        outlook: Option<&'s Outlook>,
        budget: Budget,
        tables: &'s Tables,
    ) -> Self {
        Self { slice, outlook, budget: budget.tightened(), tables }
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
                if found.is_none() && packer.pack(&nameless, None) == wanted {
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
            expander: Expander::new(Stepper::new(self.slice, &tables.terms), self.outlook),
            packer: Packer { parts: &tables.parts, local: tables.parts.local(), words: Vec::new() },
            world: World::default(),
        }
    }

    fn initial(&self, worker: &mut Worker<'s>, out: &mut Vec<Packed>) {
        out.push(worker.packer.pack(&World { budget: self.budget, ..World::default() }, None));
    }

    fn successors(&self, worker: &mut Worker<'s>, state: Packed, out: &mut Vec<Packed>) {
        let Worker { expander, packer, world } = worker;
        packer.unpack(state, world);
        let known = expander.stepper.sightings;
        expander.expand(world, |_, next| out.push(packer.pack(&next.world, Some((state, world)))));
        if expander.stepper.sightings != known {
            self.tables.sightings.fetch_or(expander.stepper.sightings.0, Ordering::Relaxed);
        }
    }

    fn violates(&self, state: Packed) -> bool {
        state[1] & VIOLATED != 0
    }

    fn rank(&self, _: &mut Worker<'s>, state: Packed) -> u64 {
        let part = |id: u64| digest(self.tables.parts.get(id as u32));
        digest(&[part(state[0]), part(state[0] >> 32), part(state[1]), state[1] >> 32])
    }
}
