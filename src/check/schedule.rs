//! Runs the jobs side by side, the cheapest search first, so that a time limit costs the least.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, unbounded};
use rayon::ThreadPoolBuilder;

use super::{CheckError, Conclusion, Job};
use crate::finding::Finding;
use crate::search::{Engine, Settings};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// What a waiting job keeps can be as large as the model, so past this many they keep nothing.
const MANY_JOBS: usize = 128;
/// Among so many, a job goes on at once while its searches are this small, which saves making that again.
const SMALL_SEARCH: u64 = 1000;

/// Idle threads of a pool look for work at each other, so far too many would keep the cores from the search.
const THREADS_PER_CORE: usize = 4;

pub enum News {
    /// With the job's index.
    Over(usize, Box<Conclusion>),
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
    /// The name of the job that was last given out.
    latest: String,
}

/// Tells `hear` of each job as it ends, on the calling thread.
pub fn run(jobs: Vec<AnyJob<'_>>, settings: &Settings, mut hear: impl FnMut(News)) -> Result<(), CheckError> {
    if jobs.is_empty() {
        return Ok(());
    }
    let threads = settings.threads.clamp(1, THREADS_PER_CORE * Settings::default().threads);
    let pool = |threads| ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool(threads)
        .or_else(|_| pool(1))
        .map_err(|error| CheckError::Usage(format!("cannot start a thread: {error}")))?;
    let (threads, open) = (pool.current_num_threads(), &AtomicUsize::new(jobs.len()));
    let mut board = Board::default();
    jobs.into_iter().enumerate().for_each(|(index, job)| board.put(index, job));
    let board = Mutex::new(board);
    let lock = || board.lock().expect("no thread panics while it holds the board");
    let (sender, receiver) = unbounded::<Result<News, CheckError>>();
    pool.in_place_scope(|scope| {
        // A thread that finds no job left stays in the pool, and helps with the searches of the others.
        scope.spawn_broadcast(move |_, _| {
            let mut unfinished = None;
            loop {
                let Some((index, mut job)) = lock().exchange(unfinished.take()) else { return };
                // Stateright starts threads of its own.
                let rivals =
                    if settings.engine == Engine::Stateright { open.load(Ordering::Relaxed) } else { 1 };
                let mut share = settings.clone();
                share.threads = threads.div_ceil(rivals);
                let advanced = job.advance(&share);
                if advanced.is_ok() && !job.is_over() {
                    if let Some(finding) = job.early_disproof() {
                        // If nobody listens any more, the job's end says so.
                        let _ = sender.send(Ok(News::Disproven(Box::new(finding))));
                    }
                    unfinished = Some((index, job));
                    continue;
                }
                open.fetch_sub(1, Ordering::Relaxed);
                let concluded = advanced.and_then(|()| job.conclude());
                if sender.send(concluded.map(|conclusion| News::Over(index, Box::new(conclusion)))).is_err() {
                    return;
                }
            }
        });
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
    fn exchange(&mut self, unfinished: Option<(usize, AnyJob<'c>)>) -> Option<(usize, AnyJob<'c>)> {
        if let Some((index, mut job)) = unfinished {
            if self.waiting.len() > MANY_JOBS {
                if job.cost() < SMALL_SEARCH && !job.is_deepening() {
                    return Some((index, job));
                }
                job.shrink();
            }
            self.put(index, job);
        }
        let ((.., index), job) = self.waiting.pop_first()?;
        job.name().clone_into(&mut self.latest);
        Some((index, job))
    }
}
