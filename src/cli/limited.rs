//! Holds a whole phase of a command to the limits, where it does not look at them itself.

use std::panic::resume_unwind;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::Failure;
use crate::check::Options;
use crate::finding::Cutoff;
use crate::search::{default_memory_limit, resident};

const POLL: Duration = Duration::from_millis(5);
/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub enum Phase {
    /// What the model takes is no part of the memory limit, and a check with its outputs is still to come.
    Reading,
    /// It comes last, and may have something to show if it can wind up. With what it is doing.
    Last(&'static str),
}

/// Gives up on `work` soon after a limit, and leaves its thread to end with the process.
pub fn run<T: Send + 'static>(
    options: &Options,
    phase: Phase,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    let (doing, grace, most_memory) = match phase {
        Phase::Reading => ("reading the model", Duration::from_millis(400), u64::MAX),
        Phase::Last(doing) => {
            let limit = options.memory_limit.unwrap_or_else(default_memory_limit);
            (doing, Duration::from_millis(800), resident().saturating_add(limit))
        }
    };
    let (sender, receiver) = mpsc::channel();
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work())));
    let thread = thread
        .map_err(|error| Failure::Stopped(format!("no thread could be started for {doing}: {error}")))?;
    let mut interrupted = None;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Disconnected) => resume_unwind(thread.join().expect_err("it sent nothing")),
            Err(RecvTimeoutError::Timeout) => {}
        }
        interrupted = interrupted.or_else(|| options.interrupt.load(Ordering::Relaxed).then(Instant::now));
        let is_long_past = |time: Option<Instant>| time.is_some_and(|time| time.elapsed() > grace);
        let passed = [
            (Cutoff::Interrupt, is_long_past(interrupted)),
            (Cutoff::Time, is_long_past(options.deadline)),
            (Cutoff::Memory, resident() > most_memory),
        ];
        let Some((cutoff, _)) = passed.into_iter().find(|&(_, is_passed)| is_passed) else { continue };
        return Err(Failure::Stopped(format!(
            "{} ended the run while {doing}, so there is no result",
            cutoff.cause()
        )));
    }
}
