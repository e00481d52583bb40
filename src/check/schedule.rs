//! Runs the hunts side by side, the cheapest search first, so that a time limit costs the least.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam::channel::{RecvTimeoutError, unbounded};

use super::hunt::Hunt;
use super::{CheckError, Options};
use crate::search::{Settings, default_memory_limit};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub enum News<'c> {
    Over(usize, Box<Hunt<'c>>),
    Busy { latest: usize, states: u64 },
}

struct Board<'c> {
    waiting: Vec<(usize, Hunt<'c>)>,
    /// The weights of the hunts that are not over, waiting or not.
    weight: u64,
    latest: usize,
}

/// Tells `hear` of each hunt as it ends, on the calling thread.
pub fn run<'c>(
    hunts: Vec<(usize, Hunt<'c>)>,
    options: &Options,
    started: Instant,
    mut hear: impl FnMut(News<'c>) -> Result<(), CheckError>,
) -> Result<(), CheckError> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = options.threads.unwrap_or(cores).max(1);
    let settings = Settings {
        engine: options.engine,
        threads,
        max_states: options.max_states,
        deadline: started.checked_add(options.time_limit),
        memory_limit: Some(options.memory_limit.unwrap_or_else(default_memory_limit)),
        interrupt: Arc::clone(&options.interrupt),
        progress: Arc::new(AtomicU64::new(0)),
    };
    let workers = threads.min(hunts.len());
    let board = Mutex::new(Board {
        weight: hunts.iter().map(|(_, hunt)| weight(hunt)).sum(),
        waiting: hunts,
        latest: 0,
    });
    let lock = || board.lock().expect("no thread panics while it holds the board");
    let (sender, receiver) = unbounded();
    std::thread::scope(|scope| {
        for _ in 0..workers {
            let (sender, mut settings) = (sender.clone(), settings.clone());
            scope.spawn(move || {
                let mut unfinished = None;
                loop {
                    let Some((index, mut hunt, total)) = lock().exchange(unfinished.take()) else { return };
                    // A search keeps its threads to its end, by when the smaller ones are over.
                    let before = weight(&hunt);
                    settings.threads = (threads as u64 * before).div_ceil(total) as usize;
                    let advanced = hunt.advance(&settings);
                    lock().reweigh(before, &hunt);
                    if advanced.is_ok() && !hunt.is_over() {
                        unfinished = Some((index, hunt));
                        continue;
                    }
                    if sender.send((index, advanced.map(|()| hunt))).is_err() {
                        return;
                    }
                }
            });
        }
        drop(sender);
        let mut listen = || loop {
            match receiver.recv_timeout(PROGRESS_EVERY) {
                Ok((index, hunt)) => hear(News::Over(index, Box::new(hunt?)))?,
                Err(RecvTimeoutError::Timeout) => {
                    let latest = lock().latest;
                    hear(News::Busy { latest, states: settings.progress.load(Ordering::Relaxed) })?;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        };
        listen().inspect_err(|_| lock().waiting.clear())
    })
}

impl<'c> Board<'c> {
    /// Takes back a hunt that is not over, and gives out the one whose next search looks smallest.
    fn exchange(&mut self, unfinished: Option<(usize, Hunt<'c>)>) -> Option<(usize, Hunt<'c>, u64)> {
        self.waiting.extend(unfinished);
        let cost =
            |&at: &usize| (self.waiting[at].1.is_deepening(), self.waiting[at].1.latest, self.waiting[at].0);
        let (index, hunt) = self.waiting.swap_remove((0..self.waiting.len()).min_by_key(cost)?);
        self.latest = index;
        Some((index, hunt, self.weight))
    }

    fn reweigh(&mut self, before: u64, hunt: &Hunt<'_>) {
        self.weight = self.weight - before + if hunt.is_over() { 0 } else { weight(hunt) };
    }
}

/// A hunt's claim on the threads.
fn weight(hunt: &Hunt<'_>) -> u64 {
    hunt.latest + 1
}
