//! Runs the jobs side by side, the cheapest search first, so that a time limit costs the least.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, unbounded};

use super::{CheckError, Conclusion, Job};
use crate::finding::Finding;
use crate::search::Settings;

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// What a waiting job keeps can be as large as the model, so past this many they keep nothing.
const MANY_JOBS: usize = 128;
/// Among so many, a job goes on at once while its searches are this small, which saves making that again.
const SMALL_SEARCH: u64 = 1000;

pub enum News {
    /// With the job's index.
    Over(usize, Conclusion),
    Disproven(Box<Finding>),
    Busy {
        name: String,
        states: u64,
    },
}

type AnyJob<'c> = Box<dyn Job + 'c>;

#[derive(Default)]
struct Board<'c> {
    /// By whether it is deepening, its cost and its index.
    waiting: BTreeMap<(bool, u64, usize), AnyJob<'c>>,
    /// The weights of the jobs that are not over, waiting or not.
    weight: u64,
    /// The name of the job that was last given out.
    latest: String,
}

/// Tells `hear` of each job as it ends, on the calling thread.
pub fn run(jobs: Vec<AnyJob<'_>>, settings: &Settings, mut hear: impl FnMut(News)) -> Result<(), CheckError> {
    let (threads, workers) = (settings.threads as u64, settings.threads.min(jobs.len()));
    let mut board = Board { weight: jobs.iter().map(weight).sum(), ..Board::default() };
    jobs.into_iter().enumerate().for_each(|(index, job)| board.put(index, job));
    let board = Mutex::new(board);
    let lock = || board.lock().expect("no thread panics while it holds the board");
    let (sender, receiver) = unbounded::<Result<News, CheckError>>();
    std::thread::scope(|scope| {
        for _ in 0..workers {
            let (sender, mut settings) = (sender.clone(), settings.clone());
            scope.spawn(move || {
                let mut unfinished = None;
                loop {
                    let Some((index, mut job, total)) = lock().exchange(unfinished.take()) else { return };
                    // A search keeps its threads to its end, by when the smaller ones are over.
                    let before = weight(&job);
                    settings.threads = (threads * before).div_ceil(total) as usize;
                    let advanced = job.advance(&settings);
                    lock().reweigh(before, &job);
                    if advanced.is_ok() && !job.is_over() {
                        if let Some(finding) = job.early_disproof() {
                            // If nobody listens any more, the job's end says so.
                            let _ = sender.send(Ok(News::Disproven(Box::new(finding))));
                        }
                        unfinished = Some((index, job));
                        continue;
                    }
                    let concluded = advanced.and_then(|()| job.conclude());
                    if sender.send(concluded.map(|conclusion| News::Over(index, conclusion))).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        let mut listen = move || loop {
            match receiver.recv_timeout(PROGRESS_EVERY) {
                Ok(news) => hear(news?),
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
    fn put(&mut self, index: usize, job: AnyJob<'c>) {
        self.waiting.insert((job.is_deepening(), job.cost(), index), job);
    }

    /// Takes back a job that is not over, and gives out the one whose next search looks smallest.
    fn exchange(&mut self, unfinished: Option<(usize, AnyJob<'c>)>) -> Option<(usize, AnyJob<'c>, u64)> {
        if let Some((index, mut job)) = unfinished {
            if self.waiting.len() > MANY_JOBS {
                if job.cost() < SMALL_SEARCH && !job.is_deepening() {
                    return Some((index, job, self.weight));
                }
                job.shrink();
            }
            self.put(index, job);
        }
        let ((.., index), job) = self.waiting.pop_first()?;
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
