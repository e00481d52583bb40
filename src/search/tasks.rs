//! Sharing a range of tasks among threads.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crossbeam::utils::CachePadded;

/// A thread is worth starting for this many tasks.
const TASKS_PER_THREAD: usize = 2;

/// Hands out each number of a range once.
pub(super) struct Tasks {
    next: CachePadded<AtomicUsize>,
    end: usize,
    halted: AtomicBool,
}

impl Tasks {
    pub fn new(range: Range<usize>) -> Self {
        Self { next: AtomicUsize::new(range.start).into(), end: range.end, halted: AtomicBool::new(false) }
    }

    pub fn take(&self) -> Option<usize> {
        if self.halted.load(Ordering::Relaxed) {
            return None;
        }
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < self.end)
    }

    /// The tasks that nobody has taken.
    pub fn left(&self) -> Range<usize> {
        self.next.load(Ordering::Relaxed).min(self.end)..self.end
    }

    /// How many threads, of at most `threads`, the tasks can keep busy.
    pub fn useful_threads(&self, threads: usize) -> usize {
        threads.min(self.left().len() / TASKS_PER_THREAD).max(1)
    }

    /// Runs `work` once for each member, side by side, the first on the calling thread.
    ///
    /// When one fails or panics, the others get no more tasks. A panic goes on once all have ended.
    pub fn share<M: Send, E: Send>(
        &self,
        members: &mut [M],
        work: impl Fn(&mut M) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let work = |member: &mut M| {
            let _halt = HaltOnDrop(self);
            work(member)
        };
        match members {
            [] => Ok(()),
            [only] => work(only),
            [first, others @ ..] => side_by_side(first, others, &work),
        }
    }
}

/// A member that ends well has seen the tasks run out, so halting then changes nothing.
struct HaltOnDrop<'a>(&'a Tasks);

impl Drop for HaltOnDrop<'_> {
    fn drop(&mut self) {
        self.0.halted.store(true, Ordering::Relaxed);
    }
}

fn side_by_side<M: Send, E: Send>(
    first: &mut M,
    others: &mut [M],
    work: &(impl Fn(&mut M) -> Result<(), E> + Sync),
) -> Result<(), E> {
    crossbeam::scope(|scope| {
        // If the system refuses a thread, the others take its share.
        let threads: Vec<_> = others
            .iter_mut()
            .filter_map(|member| scope.builder().spawn(move |_| work(member)).ok())
            .collect();
        let mut result = work(first);
        for thread in threads {
            result = result.and(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        result
    })
    .unwrap_or_else(|panic| resume_unwind(panic))
}
