//! The rules under which one scenario runs.

use super::action::Fault;
use super::actor::{Actor, Standing};
use crate::sketch::compile::{Sketch, can_be_duplicated};
use crate::sketch::python::{FunctionId, Role};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub function: FunctionId,
    /// The most faults of each kind, by [`Fault`].
    pub bounds: [u32; 3],
    pub rounds: u32,
    /// Local steps are fused with the one before.
    pub fuses: bool,
    /// Variables and results are kept even if nothing reads them, to show in a trace.
    pub is_shown: bool,
}

impl Scenario {
    /// Its own bounds can only lower those that were asked for.
    pub fn new(sketch: &Sketch, function: FunctionId, asked: [u32; 3], fuses: bool) -> Self {
        let Role::Scenario { crashes, duplicates, delays, rounds } = sketch.function(function).role else {
            unreachable!("the function is a scenario")
        };
        let own = [crashes, duplicates, delays];
        let bounds = std::array::from_fn(|kind| own[kind].map_or(asked[kind], |own| own.min(asked[kind])));
        Self { function, bounds, rounds, fuses, is_shown: false }
    }

    pub(super) fn may_crash(&self) -> bool {
        self.bounds[Fault::Crash as usize] > 0
    }

    pub(super) fn may_duplicate(&self, sketch: &Sketch, actor: &Actor) -> bool {
        self.bounds[Fault::Duplicate as usize] > 0
            && actor.standing == Standing::Original
            && can_be_duplicated(sketch.function(actor.work.function))
    }
}
