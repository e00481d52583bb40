//! The stateright engine: its breadth-first checker, held to our limits and our kind of result.

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam::sync::WaitGroup;
use itertools::Itertools;
use stateright::{Checker, Model, Property};

use super::adapter::{Adapter, PROPERTY, PerThread};
use super::api::{End, Searched, Settings, Stop, TransitionSystem};
use super::bfs;
use super::checkpoint::within_limits;
use super::limits::Watch;
use super::memory::{OutOfMemory, resident};
use super::state::PackedState;

/// A thread looks at the limits once in this many states.
const CHECK_INTERVAL: u64 = 64;

pub(super) fn search<T: TransitionSystem>(system: &T, settings: &Settings) -> Searched<T::State> {
    let theirs = OutOfMemory::catch(|| run_checker(system, settings))
        .unwrap_or(Searched { states: 0, end: End::Stopped(Stop::Memory) });
    match theirs.end {
        End::Violation(_) | End::Stopped(Stop::States) => settle(system, settings, theirs),
        End::Exhausted | End::Stopped(_) => theirs,
    }
}

/// Stateright's threads do not keep to levels. So its path, and whether it meets a violation before
/// the limit on states, vary from run to run. The native search gives the one answer to both.
fn settle<T: TransitionSystem>(
    system: &T,
    settings: &Settings,
    theirs: Searched<T::State>,
) -> Searched<T::State> {
    let unreported = Settings { progress: Default::default(), ..settings.clone() };
    let ours = bfs::search(system, &unreported);
    match ours.end {
        End::Violation(_) | End::Stopped(Stop::States) => ours,
        End::Stopped(_) => theirs,
        End::Exhausted => panic!("the engines disagree: {ours:?}, but stateright has {theirs:?}"),
    }
}

fn run_checker<T: TransitionSystem>(system: &T, settings: &Settings) -> Searched<T::State> {
    let threads = settings.threads.max(1);
    let limited = Limited::new(system, settings);
    let initial = limited.adapter.init_states().into_iter().unique().collect();
    let lease = Lease(Some(WaitGroup::new()));
    // SAFETY: stateright's threads are not scoped, so it asks for a `'static` model. Only the model
    // holds this reference, and dropping `lease`, which comes before `limited` goes, even in a
    // panic, waits until the model is dropped.
    let steps =
        unsafe { std::mem::transmute::<&dyn Steps<T::State>, &'static dyn Steps<T::State>>(&limited) };
    let model = Leased { initial, steps, _lease: lease.0.clone() };
    let mut checker = model.checker().threads(threads).spawn_bfs();
    let handles = checker.handles().into_iter();
    let panics = handles.filter_map(|thread| thread.join().err());
    if let Some(panic) = panics.collect_vec().pop() {
        resume_unwind(panic);
    }
    limited.finished.store(true, Ordering::Relaxed);

    let states = checker.unique_state_count() as u64;
    let unreported = states.saturating_sub(limited.expanded.load(Ordering::Relaxed));
    settings.progress.fetch_add(unreported, Ordering::Relaxed);
    let end = match (checker.discovery(PROPERTY), limited.stop.get()) {
        (Some(path), _) => End::Violation(path.into_states()),
        (None, Some(&stop)) => End::Stopped(stop),
        (None, None) if states > settings.max_states.unwrap_or(u64::MAX) => End::Stopped(Stop::States),
        (None, None) => End::Exhausted,
    };
    Searched { states, end }
}

/// A system whose states have no successors once a limit is met, which empties stateright's queues.
struct Limited<'a, T: TransitionSystem> {
    system: &'a T,
    settings: &'a Settings,
    adapter: Adapter<&'a T>,
    /// With the number of states that the thread has expanded.
    watches: PerThread<(Watch<'a>, u64)>,
    /// By all threads, in whole intervals.
    expanded: AtomicU64,
    stop: OnceLock<Stop>,
    /// The limits are lifted for stateright to retrace its path.
    finished: AtomicBool,
}

impl<'a, T: TransitionSystem> Limited<'a, T> {
    fn new(system: &'a T, settings: &'a Settings) -> Self {
        // Stateright doubles its tables and queues without asking, so keep a third in hand.
        let memory_limit = settings.memory_limit.map(|limit| limit - limit.saturating_sub(resident()) / 3);
        Self {
            system,
            settings,
            adapter: Adapter::new(system, settings.threads),
            watches: PerThread::new(settings.threads, || (Watch::new(settings, memory_limit), 0)),
            expanded: AtomicU64::new(0),
            stop: OnceLock::new(),
            finished: AtomicBool::new(false),
        }
    }

    fn check(&self, (watch, count): &mut (Watch, u64)) -> Result<(), Stop> {
        if count.is_multiple_of(CHECK_INTERVAL) {
            watch.check()?;
        }
        *count += 1;
        if count.is_multiple_of(CHECK_INTERVAL) {
            let settings = self.settings;
            settings.progress.fetch_add(CHECK_INTERVAL, Ordering::Relaxed);
            let before = self.expanded.fetch_add(CHECK_INTERVAL, Ordering::Relaxed);
            if before > settings.max_states.unwrap_or(u64::MAX) {
                return Err(Stop::States);
            }
        }
        Ok(())
    }
}

/// [`Limited`] without its lifetime in its type.
trait Steps<S>: Sync {
    fn actions(&self, state: &S, actions: &mut Vec<S>);
    fn violates(&self, state: S) -> bool;
}

impl<T: TransitionSystem> Steps<T::State> for Limited<'_, T> {
    fn actions(&self, state: &T::State, actions: &mut Vec<T::State>) {
        if self.finished.load(Ordering::Relaxed) {
            return self.adapter.actions(state, actions);
        }
        if self.stop.get().is_some() {
            return;
        }
        let mut watch = self.watches.lock();
        let expanded = self
            .check(&mut watch)
            .and_then(|()| within_limits(self.settings, || self.adapter.actions(state, actions)));
        if let Err(stop) = expanded {
            actions.clear();
            self.stop.get_or_init(|| stop);
        }
    }

    fn violates(&self, state: T::State) -> bool {
        self.system.violates(state)
    }
}

/// Waits, when dropped, until its clones are dropped.
struct Lease(Option<WaitGroup>);

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(group) = self.0.take() {
            group.wait();
        }
    }
}

struct Leased<S: 'static> {
    initial: Vec<S>,
    steps: &'static dyn Steps<S>,
    _lease: Option<WaitGroup>,
}

impl<S: PackedState> Model for Leased<S> {
    type State = S;
    type Action = S;

    fn init_states(&self) -> Vec<S> {
        self.initial.clone()
    }

    fn actions(&self, state: &S, actions: &mut Vec<S>) {
        self.steps.actions(state, actions);
    }

    fn next_state(&self, _: &S, action: S) -> Option<S> {
        Some(action)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(PROPERTY, |model: &Self, state| !model.steps.violates(*state))]
    }
}
