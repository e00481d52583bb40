//! The same system on stateright's search, with no layers and no state dropped, as a check on ours.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Expansion, FaultSystem, MarkId, Moves, TAG_MASK};
use crate::search::api::{End, Settings, Stop, TransitionSystem};
use crate::search::stateright_engine;

struct Flattened<'a, S> {
    system: &'a S,
    initial: &'a [u64],
    fewest_faults: Mutex<FxHashMap<MarkId, u32>>,
}

impl<S: FaultSystem> TransitionSystem for Flattened<'_, S> {
    type State = u64;
    type Worker = (S::Worker, Expansion);

    fn worker(&self) -> Self::Worker {
        (self.system.worker(), Expansion::default())
    }

    fn initial(&self, _: &mut Self::Worker, out: &mut Vec<u64>) {
        out.extend(self.initial);
    }

    fn successors(&self, (worker, next): &mut Self::Worker, state: u64, out: &mut Vec<u64>) {
        for (moves, more) in [(Moves::Ordinary, 0), (Moves::Faults, 1)] {
            self.system.expand(worker, state, moves, next);
            out.append(&mut next.states);
            for mark in next.marks.drain(..) {
                let faults = self.system.faults(state & TAG_MASK) + more;
                let mut fewest = self.fewest_faults.lock().unwrap_or_else(PoisonError::into_inner);
                fewest.entry(mark).and_modify(|least| *least = faults.min(*least)).or_insert(faults);
            }
        }
    }

    fn violates(&self, _: u64) -> bool {
        false
    }
}

/// Each mark with the fewest faults that show it, and the limit that stopped the search, if one did.
pub(crate) fn marks_by_stateright<S: FaultSystem>(
    system: &S,
    initial: &[u64],
    settings: &Settings,
) -> (FxHashMap<MarkId, u32>, Option<Stop>) {
    let flattened = Flattened { system, initial, fewest_faults: Mutex::default() };
    let stop = if let End::Stopped(stop) = stateright_engine::search(&flattened, settings).end {
        Some(stop)
    } else {
        None
    };
    (flattened.fewest_faults.into_inner().unwrap_or_else(PoisonError::into_inner), stop)
}
