//! Sharing a range of tasks among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crossbeam::utils::CachePadded;

/// A thread is worth waking for this many tasks.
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

    /// Runs `work` once for each member: the first on the calling thread, and the others on whichever threads of
    /// its pool are idle or become so. If none does, they run last and find the tasks gone.
    ///
    /// When one fails or panics, the others get no more tasks. A panic goes on once all have ended.
    pub fn share<M: Send, E: Send>(
        &self,
        members: &mut [M],
        work: impl Fn(&mut M) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let work = &|member: &mut M| {
            let _halt = HaltOnDrop(self);
            work(member)
        };
        let (first, others) = match members {
            [] => return Ok(()),
            [only] => return work(only),
            [first, others @ ..] => (first, others),
        };
        let mut results: Vec<Result<(), E>> = others.iter().map(|_| Ok(())).collect();
        let own = rayon::in_place_scope(|scope| {
            for (member, result) in others.iter_mut().zip(&mut results) {
                scope.spawn(move |_| *result = work(member));
            }
            work(first)
        });
        results.into_iter().fold(own, Result::and)
    }
}

/// A member that ends well has seen the tasks run out, so halting then changes nothing.
struct HaltOnDrop<'a>(&'a Tasks);

impl Drop for HaltOnDrop<'_> {
    fn drop(&mut self) {
        self.0.halted.store(true, Ordering::Relaxed);
    }
}
