//! Runs the jobs side by side, the cheapest search first, so that a time limit costs the least.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, unbounded};

use super::{CheckError, Conclusion, Job, Options};
use crate::search::{Settings, default_memory_limit};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub enum News {
    /// With the job's index.
    Over(usize, Conclusion),
    Busy {
        name: String,
        states: u64,
    },
}

type AnyJob<'c> = Box<dyn Job + 'c>;

struct Board<'c> {
    waiting: Vec<(usize, AnyJob<'c>)>,
    /// The weights of the jobs that are not over, waiting or not.
    weight: u64,
    /// The name of the job that was last given out.
    latest: String,
}

/// Tells `hear` of each job as it ends, on the calling thread.
pub fn run(
    jobs: Vec<AnyJob<'_>>,
    options: &Options,
    started: Instant,
    mut hear: impl FnMut(News),
) -> Result<(), CheckError> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = options.threads.unwrap_or(cores).max(1);
    let settings = Settings {
        engine: options.engine,
        threads,
        max_states: options.max_states,
        deadline: started.checked_add(options.time_limit).into_iter().chain(options.deadline).min(),
        memory_limit: Some(options.memory_limit.unwrap_or_else(default_memory_limit)),
        interrupt: Arc::clone(&options.interrupt),
        progress: Arc::new(AtomicU64::new(0)),
    };
    let workers = threads.min(jobs.len());
    let board = Mutex::new(Board {
        weight: jobs.iter().map(weight).sum(),
        waiting: jobs.into_iter().enumerate().collect(),
        latest: String::new(),
    });
    let lock = || board.lock().expect("no thread panics while it holds the board");
    let (sender, receiver) = unbounded();
    std::thread::scope(|scope| {
        for _ in 0..workers {
            let (sender, mut settings) = (sender.clone(), settings.clone());
            scope.spawn(move || {
                let mut unfinished = None;
                loop {
                    let Some((index, mut job, total)) = lock().exchange(unfinished.take()) else { return };
                    // A search keeps its threads to its end, by when the smaller ones are over.
                    let before = weight(&job);
                    settings.threads = (threads as u64 * before).div_ceil(total) as usize;
                    let advanced = job.advance(&settings);
                    lock().reweigh(before, &job);
                    if advanced.is_ok() && !job.is_over() {
                        unfinished = Some((index, job));
                        continue;
                    }
                    if sender.send((index, advanced.and_then(|()| job.conclude()))).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        let mut listen = || loop {
            match receiver.recv_timeout(PROGRESS_EVERY) {
                Ok((index, conclusion)) => hear(News::Over(index, conclusion?)),
                Err(RecvTimeoutError::Timeout) => {
                    let name = lock().latest.clone();
                    hear(News::Busy { name, states: settings.progress.load(Ordering::Relaxed) });
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        };
        listen().inspect_err(|_| lock().waiting.clear())
    })
}

impl<'c> Board<'c> {
    /// Takes back a job that is not over, and gives out the one whose next search looks smallest.
    fn exchange(&mut self, unfinished: Option<(usize, AnyJob<'c>)>) -> Option<(usize, AnyJob<'c>, u64)> {
        self.waiting.extend(unfinished);
        let cost =
            |&at: &usize| (self.waiting[at].1.is_deepening(), self.waiting[at].1.cost(), self.waiting[at].0);
        let (index, job) = self.waiting.swap_remove((0..self.waiting.len()).min_by_key(cost)?);
        job.name().clone_into(&mut self.latest);
        Some((index, job, self.weight))
    }

    fn reweigh(&mut self, before: u64, job: &AnyJob<'_>) {
        self.weight = self.weight - before + if job.is_over() { 0 } else { weight(job) };
    }
}

/// A job's claim on the threads.
fn weight(job: &AnyJob<'_>) -> u64 {
    job.cost() + 1
}
