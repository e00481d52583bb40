//! Holds work to the limits where it has no way to return an error: inside one step, or before a search.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::time::{Duration, Instant};

use super::api::{Settings, Stop};
use super::limits::{MEMORY_INTERVAL, check_time};
use super::memory::{OutOfMemory, resident};

/// Lets a trace that was found just before the deadline still be told.
const GRACE: Duration = Duration::from_millis(200);
/// The clock is read once in this many checkpoints.
const STRIDE: u32 = 16;

thread_local! {
    /// Those of the innermost [`within_limits`] that is running on this thread, or null.
    static SETTINGS: Cell<*const Settings> = const { Cell::new(ptr::null()) };
    static CALLS: Cell<u32> = const { Cell::new(0) };
    static MEMORY_READ: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs `work` until it ends, or until a [`checkpoint`] on this thread finds a limit passed. Whatever it was
/// changing may then be half done.
pub(crate) fn within_limits<R>(settings: &Settings, work: impl FnOnce() -> R) -> Result<R, Stop> {
    let outer = SETTINGS.replace(settings);
    let result = catch_unwind(AssertUnwindSafe(|| OutOfMemory::catch(work)));
    SETTINGS.set(outer);
    match result {
        Ok(ended) => ended.map_err(|OutOfMemory| Stop::Memory),
        Err(panic) => Err(*panic.downcast().unwrap_or_else(|other| resume_unwind(other))),
    }
}

/// Call it in any loop that a large model can make long. It costs about a nanosecond.
#[inline]
pub(crate) fn checkpoint() {
    if CALLS.replace(CALLS.get().wrapping_add(1)).is_multiple_of(STRIDE)
        && let Err(stop) = passed_limit()
    {
        resume_unwind(Box::new(stop));
    }
}

#[cold]
fn passed_limit() -> Result<(), Stop> {
    // SAFETY: the pointer is set only while `within_limits` runs on this thread, and borrows its target.
    let Some(settings) = (unsafe { SETTINGS.get().as_ref() }) else { return Ok(()) };
    let now = Instant::now();
    check_time(settings, now.checked_sub(GRACE).unwrap_or(now))?;
    let Some(limit) = settings.memory_limit else { return Ok(()) };
    if MEMORY_READ.get().is_some_and(|read| now < read + MEMORY_INTERVAL) {
        return Ok(());
    }
    MEMORY_READ.set(Some(now));
    if resident() > limit { Err(Stop::Memory) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::{End, Engine, TransitionSystem, search};

    fn spin() -> ! {
        loop {
            checkpoint();
        }
    }

    /// Its first step never ends.
    struct Endless;

    impl TransitionSystem for Endless {
        type State = u64;
        type Worker = ();

        fn worker(&self) {}
        fn initial(&self, (): &mut (), out: &mut Vec<u64>) {
            out.push(1);
        }
        fn successors(&self, (): &mut (), _: u64, _: &mut Vec<u64>) {
            spin();
        }
        fn violates(&self, _: u64) -> bool {
            false
        }
    }

    #[test]
    fn each_limit_ends_endless_work_and_an_endless_step() {
        let soon = || Settings { deadline: Some(Instant::now() + GRACE / 4), ..Settings::default() };
        let small = || Settings { memory_limit: Some(1), ..Settings::default() };
        let interrupted = || Settings { interrupt: std::sync::Arc::new(true.into()), ..Settings::default() };
        let cases: [(&dyn Fn() -> Settings, _); 3] =
            [(&soon, Stop::Time), (&small, Stop::Memory), (&interrupted, Stop::Interrupt)];
        for (settings, stop) in cases {
            assert_eq!(within_limits::<()>(&settings(), || spin()), Err(stop));
            for engine in [Engine::Native, Engine::Stateright] {
                assert_eq!(search(&Endless, &Settings { engine, ..settings() }).end, End::Stopped(stop));
            }
        }
    }
}
