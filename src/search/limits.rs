//! Watching the clock, the interrupt flag and memory.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::api::{Settings, Stop};
use super::memory::resident;

/// Asking for resident memory takes microseconds, and little can be allocated in this time.
pub(super) const MEMORY_INTERVAL: Duration = Duration::from_millis(1);

/// One thread's view of the limits.
pub(super) struct Watch<'a> {
    settings: &'a Settings,
    memory_limit: Option<u64>,
    memory_due: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(settings: &'a Settings, memory_limit: Option<u64>) -> Self {
        Self { settings, memory_limit, memory_due: Instant::now() + MEMORY_INTERVAL }
    }

    /// Costs one reading of the clock, as a rule.
    pub fn check(&mut self) -> Result<(), Stop> {
        let now = Instant::now();
        check_time(self.settings, now)?;
        if let Some(limit) = self.memory_limit
            && now >= self.memory_due
        {
            self.memory_due = now + MEMORY_INTERVAL;
            if resident() > limit {
                return Err(Stop::Memory);
            }
        }
        Ok(())
    }
}

/// Whether the caller is still willing to wait.
pub(super) fn check_time(settings: &Settings, now: Instant) -> Result<(), Stop> {
    if settings.interrupt.load(Ordering::Relaxed) {
        Err(Stop::Interrupt)
    } else if settings.deadline.is_some_and(|deadline| now >= deadline) {
        Err(Stop::Time)
    } else {
        Ok(())
    }
}

impl Settings {
    pub(crate) fn is_out_of_time(&self) -> bool {
        check_time(self, Instant::now()).is_err()
    }

    /// For work outside a search. It asks the system for the memory in use, which takes microseconds.
    pub(crate) fn check_limits(&self) -> Result<(), Stop> {
        check_time(self, Instant::now())?;
        if self.memory_limit.is_some_and(|limit| resident() > limit) { Err(Stop::Memory) } else { Ok(()) }
    }
}
