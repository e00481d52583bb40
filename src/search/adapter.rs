//! Any transition system as a `stateright::Model`.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam::utils::CachePadded;
use stateright::{Model, Property};

use super::api::TransitionSystem;

/// The name of the model's only property.
pub(super) const PROPERTY: &str = "no violation";

/// A value for each of some threads that we do not start, and so cannot hand one to.
pub(super) struct PerThread<V>(Box<[CachePadded<Mutex<V>>]>);

impl<V> PerThread<V> {
    pub fn new(threads: usize, mut value: impl FnMut() -> V) -> Self {
        let slot = |_| Mutex::new(value()).into();
        Self((0..threads.max(1)).map(slot).collect())
    }

    /// A thread keeps to the value that it had last, so threads soon stop meeting.
    pub fn lock(&self) -> MutexGuard<'_, V> {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        if let Some(Ok(value)) = self.0.get(LAST.get()).map(|slot| slot.try_lock()) {
            return value;
        }
        for (index, slot) in self.0.iter().enumerate() {
            if let Ok(value) = slot.try_lock() {
                LAST.set(index);
                return value;
            }
        }
        self.0[0].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The system behind a reference, `Box` or `Arc`, as a model. An action is the state it leads to.
pub(crate) struct Adapter<R: Deref<Target: TransitionSystem>> {
    system: R,
    workers: PerThread<<R::Target as TransitionSystem>::Worker>,
}

impl<T: TransitionSystem, R: Deref<Target = T>> Adapter<R> {
    /// Up to `threads` threads can use the model without waiting for each other.
    pub fn new(system: R, threads: usize) -> Self {
        let workers = PerThread::new(threads, || system.worker());
        Self { system, workers }
    }
}

impl<T: TransitionSystem, R: Deref<Target = T>> Model for Adapter<R> {
    type State = T::State;
    type Action = T::State;

    fn init_states(&self) -> Vec<T::State> {
        let mut states = Vec::new();
        self.system.initial(&mut self.workers.lock(), &mut states);
        states
    }

    fn actions(&self, state: &T::State, actions: &mut Vec<T::State>) {
        self.system.successors(&mut self.workers.lock(), *state, actions);
    }

    fn next_state(&self, _: &T::State, action: T::State) -> Option<T::State> {
        Some(action)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(PROPERTY, |model: &Self, state| !model.system.violates(*state))]
    }
}
