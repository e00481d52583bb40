//! One state of a running model. Every part is plain data, so a state is copied and packed as words.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::audit::{self, Mode};
use super::code::ir::{HandlerId, Pc};
use super::record::RowId;
use super::space::Space;
use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub space: Space,
    pub key: Value,
    pub value: Value,
}

/// An index that may be missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Link(u32);

impl Link {
    pub const NONE: Self = Self(0);

    pub fn to(index: usize) -> Self {
        Self(index as u32 + 1)
    }

    pub fn get(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Flags(u32);

impl Flags {
    /// Removed at the end of this step.
    pub const GONE: Self = Self(1);

    /// A job that the outside has yet to send.
    pub const UNSENT: Self = Self(1 << 1);
    pub const STARTED: Self = Self(1 << 2);
    pub const COMPLETED: Self = Self(1 << 3);
    /// A later message has passed it.
    pub const LOST: Self = Self(1 << 4);
    /// No duplicate of it will start. Only the reduced search sets this.
    pub const RETIRED: Self = Self(1 << 5);
    /// Its caller was interrupted.
    pub const ORPHAN: Self = Self(1 << 6);
    /// It came from outside.
    pub const STIMULUS: Self = Self(1 << 7);
    /// Its next free attempt takes over from a stale worker.
    pub const HANDED_OVER: Self = Self(1 << 8);

    /// Not an attempt, but an effect that one has launched.
    pub const TASK: Self = Self(1 << 9);
    /// An attempt inside a transaction.
    pub const OPEN: Self = Self(1 << 10);
    pub const STALE: Self = Self(1 << 11);
    /// A crash here differs from one at the point before.
    pub const CRASH_POINT: Self = Self(1 << 12);
    /// It has taken no step since its start.
    pub const FRESH: Self = Self(1 << 13);
    /// Its open transaction is serializable, so others that are must wait.
    pub const SERIAL: Self = Self(1 << 14);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn set(&mut self, flag: Self, on: bool) {
        self.0 = if on { self.0 | flag.0 } else { self.0 & !flag.0 };
    }
}

/// A request, or the delivery of one publication to one input. Attempts are made at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub handler: u32,
    /// How many jobs are before it in its queue; for an unsent one, its place among the stimuli.
    pub place: u32,
    pub payload: Value,
    /// The logical message or request, where something asks for it.
    pub message: Value,
    pub queue: Value,
    /// Lists each `Ancestor`.
    pub lineage: Value,
    /// The sites of a cycle that led to it.
    pub route: Value,
    pub flags: Flags,
    /// Attempts that may start for free.
    pub credits: u32,
    /// The request effect that sent it.
    pub effect: Link,
    pub reply_register: u32,
    /// The monitor's name for it.
    pub ticket: u32,
    pub caller: Link,
    /// Names it in a trace; 0 in a search.
    pub uid: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Attempt {
    pub job: u32,
    pub pc: u32,
    pub flags: Flags,
    /// For a task, the attempt that launched it, while that runs.
    pub owner: Link,
    /// One value for each register.
    pub locals: Value,
    pub lineage: Value,
    /// Lists each `Decision` that something later asks about.
    pub arms: Value,
    /// The monitor's notes.
    pub memo: Value,
    pub transaction: OpenTransaction,
    pub uid: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct OpenTransaction {
    pub key: Value,
    /// Lists each `Write`.
    pub writes: Value,
    /// Lists each `Lock`.
    pub locks: Value,
    /// Under snapshot isolation, lists each `RowVersion` that others have since replaced.
    pub before: Value,
    /// Lists each `Miss`.
    pub misses: Value,
    /// Lists each `LoggedOp`, where the monitor asks for them.
    pub log: Value,
    /// How many watched commits its snapshot holds.
    pub seen: Value,
}

/// What an execution may still spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub requests: u8,
    pub aborts: u8,
    pub crashes: u8,
    pub duplicates: u8,
    /// Crashes plus duplicates.
    pub faults: u8,
}

impl Budget {
    /// Equal freedom gives equal numbers.
    pub fn tightened(mut self) -> Self {
        self.crashes = self.crashes.min(self.faults);
        self.duplicates = self.duplicates.min(self.faults);
        self.faults = self.faults.min(self.crashes + self.duplicates);
        self
    }
}

#[derive(Debug, Default)]
pub struct World {
    pub budget: Budget,
    pub violated: bool,
    pub jobs: Vec<Job>,
    pub attempts: Vec<Attempt>,
    /// Sorted by space and key.
    pub memory: Vec<Entry>,
    /// In a trace, the number of steps taken; 0 in a search.
    pub clock: usize,
    /// In a trace, the number of uids given out.
    pub named: u64,
}

impl Clone for World {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, other: &Self) {
        (self.budget, self.violated, self.clock, self.named) =
            (other.budget, other.violated, other.clock, other.named);
        self.jobs.clone_from(&other.jobs);
        self.attempts.clone_from(&other.attempts);
        self.memory.clone_from(&other.memory);
    }
}

impl Job {
    pub fn handler(&self) -> HandlerId {
        self.handler as usize
    }

    /// A later message has passed it, and no attempt has completed it.
    pub fn is_given_up(&self) -> bool {
        self.flags.has(Flags::LOST) && !self.flags.has(Flags::COMPLETED)
    }
}

impl Attempt {
    pub fn job(&self) -> usize {
        self.job as usize
    }

    pub fn pc(&self) -> Pc {
        self.pc as usize
    }

    pub fn is_running(&self) -> bool {
        !self.flags.has(Flags::GONE) && !self.flags.has(Flags::TASK)
    }
}

type Renumbering = SmallVec<[u32; 16]>;

impl World {
    fn find(&self, space: Space, key: Value) -> Result<usize, usize> {
        self.memory.binary_search_by_key(&(space, key), |entry| (entry.space, entry.key))
    }

    /// `NONE` if there is no such entry.
    pub fn get(&self, space: Space, key: Value) -> Value {
        audit::touch(space, key, Mode::Read);
        self.find(space, key).map_or(Value::NONE, |at| self.memory[at].value)
    }

    pub fn set(&mut self, space: Space, key: Value, value: Value) {
        let found = self.find(space, key);
        match found {
            Ok(at) if self.memory[at].value == value => audit::touch(space, key, Mode::Read),
            Ok(_) => audit::touch(space, key, Mode::Write),
            Err(_) => audit::touch(space, key, if value.is_none() { Mode::Read } else { Mode::Create }),
        }
        match found {
            Ok(at) if value.is_none() => _ = self.memory.remove(at),
            Ok(at) => self.memory[at].value = value,
            Err(_) if value.is_none() => {}
            Err(at) => self.memory.insert(at, Entry { space, key, value }),
        }
    }

    pub fn entries(&self, space: Space) -> &[Entry] {
        audit::touch(space, Value::NONE, Mode::Read);
        let from = self.memory.partition_point(|entry| entry.space < space);
        let count = self.memory[from..].partition_point(|entry| entry.space == space);
        &self.memory[from..from + count]
    }

    /// The committed row; `NONE` if nothing has touched it yet.
    pub fn row(&self, id: RowId) -> Value {
        self.get(Space::rows(id.object()), id.identity)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let jobs = self.jobs.iter_mut();
        let jobs =
            jobs.flat_map(|job| [&mut job.payload, &mut job.message, &mut job.queue, &mut job.lineage]);
        let attempts = self.attempts.iter_mut().flat_map(|attempt| {
            let open: &mut [Value; 7] = bytemuck::cast_mut(&mut attempt.transaction);
            [&mut attempt.locals, &mut attempt.lineage, &mut attempt.memo].into_iter().chain(open)
        });
        jobs.chain(attempts)
            .chain(self.memory.iter_mut().flat_map(|entry| [&mut entry.key, &mut entry.value]))
    }

    pub fn job_of(&self, attempt: usize) -> &Job {
        &self.jobs[self.attempts[attempt].job()]
    }

    /// The attempts at a job, without its tasks.
    pub fn running(&self, job: usize) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(move |attempt| attempt.job() == job && attempt.is_running())
    }

    /// Drops what is gone, and mends the links.
    pub fn compact(&mut self) {
        if self.attempts.iter().any(|attempt| attempt.flags.has(Flags::GONE)) {
            let kept = (0..self.attempts.len() as u32)
                .filter(|&at| !self.attempts[at as usize].flags.has(Flags::GONE));
            self.arrange_attempts(&kept.collect());
        }
        if self.jobs.iter().any(|job| job.flags.has(Flags::GONE)) {
            let kept =
                (0..self.jobs.len() as u32).filter(|&at| !self.jobs[at as usize].flags.has(Flags::GONE));
            self.arrange_jobs(&kept.collect());
        }
    }

    /// Orders jobs and attempts by content, so that the order in which they arose is forgotten.
    pub fn sort(&mut self, depth: &[usize]) {
        let job_key = |job: &Job| (depth[job.handler()], Job { caller: Link::NONE, uid: 0, ..*job });
        // Most neighbours differ in their first fields, which spares a copy.
        let jobs_ascend =
            |a: &Job, b: &Job| depth[a.handler()] < depth[b.handler()] || job_key(a) <= job_key(b);
        if !self.jobs.is_sorted_by(jobs_ascend) {
            let mut order: Renumbering = (0..self.jobs.len() as u32).collect();
            order.sort_by_key(|&at| job_key(&self.jobs[at as usize]));
            self.arrange_jobs(&order);
        }
        let attempt_key = |attempt: &Attempt| Attempt { owner: Link::NONE, uid: 0, ..*attempt };
        let attempts_ascend =
            |a: &Attempt, b: &Attempt| (a.job, a.pc) < (b.job, b.pc) || attempt_key(a) <= attempt_key(b);
        if !self.attempts.is_sorted_by(attempts_ascend) {
            let mut order: Renumbering = (0..self.attempts.len() as u32).collect();
            order.sort_by_key(|&at| attempt_key(&self.attempts[at as usize]));
            self.arrange_attempts(&order);
        }
    }

    fn arrange_jobs(&mut self, order: &Renumbering) {
        arrange(&mut self.jobs, order);
        for attempt in &mut self.attempts {
            attempt.job =
                order.iter().position(|&old| old == attempt.job).expect("a job outlives its attempts") as u32;
        }
    }

    fn arrange_attempts(&mut self, order: &Renumbering) {
        arrange(&mut self.attempts, order);
        let owners = self.attempts.iter_mut().map(|attempt| &mut attempt.owner);
        for link in owners.chain(self.jobs.iter_mut().map(|job| &mut job.caller)) {
            let moved = link.get().and_then(|old| order.iter().position(|&at| at as usize == old));
            *link = moved.map_or(Link::NONE, Link::to);
        }
    }
}

/// Keeps the items that `order` lists, in that order.
fn arrange<T: Copy>(items: &mut Vec<T>, order: &[u32]) {
    if order.is_sorted() {
        order.iter().enumerate().for_each(|(place, &at)| items[place] = items[at as usize]);
        return items.truncate(order.len());
    }
    let before = items.len();
    for &at in order {
        items.push(items[at as usize]);
    }
    items.drain(..before);
}
