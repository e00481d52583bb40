//! The world of a sketch: attempts, queues, the cache, faults and time, one step after another.
//!
//! This is the only definition of what a step does. The search caches its results, and traces replay it.

mod action;
mod actor;
mod clock;
mod decide;
mod fuse;
mod lifecycle;
mod needs;
mod properties;
mod report;
mod scenario;
mod schedule;
mod services;
mod set_up;
mod sql;
mod step;
mod stores;

use std::sync::Arc;

pub use action::{Action, Fault};
pub use actor::{Actor, Attempt, Next, Phase, Standing, Work};
pub use clock::{IdleMove, Passes, idle_move};
pub use decide::{Decider, Picks, Question};
pub use fuse::{LONGEST_CHAIN, Run, Taken, is_independent, is_quiet, may_go_on, runs};
pub use needs::Needs;
pub use properties::{Judged, Query, judge, judge_with};
pub use report::{Cause, Fate, Happening, Mark, Report};
pub use scenario::Scenario;
pub use schedule::{Activity, Block, Status, ordinary_moves};
pub use services::KEY_IN_TWO_FORMS;
pub use sql::class_of;
pub use step::Stepper;
pub use stores::{Cache, Records, Storage};

use super::value::{HoldsSymbols, Value};

/// The most attempts and queued messages at one time.
pub const MOST_ACTORS: usize = 100;

pub fn too_many_actors() -> String {
    format!("the queue grew past {MOST_ACTORS} requests and messages")
}

#[derive(Clone, Debug)]
pub struct World {
    pub storage: Arc<Storage>,
    pub cache: Arc<Cache>,
    pub records: Arc<Records>,
    /// An actor keeps its slot for good, so that a trace can follow it.
    pub actors: Vec<Option<Arc<Actor>>>,
    /// The numbers for the next reading of the clock and the next fresh id.
    pub next_tick: u32,
    pub next_fresh: u32,
    /// How far the clock has moved, in milliseconds. Only traces read it.
    pub elapsed: i64,
    /// An assertion has failed or a limit was passed, so nothing more happens.
    pub is_halted: bool,
}

impl World {
    pub fn actors(&self) -> impl Iterator<Item = (usize, &Arc<Actor>)> {
        self.actors.iter().enumerate().filter_map(|(slot, actor)| Some((slot, actor.as_ref()?)))
    }

    pub fn actor(&self, slot: usize) -> Option<&Actor> {
        self.actors.get(slot)?.as_deref()
    }
}

impl HoldsSymbols for World {
    fn visit_symbols(&mut self, visit: &mut dyn FnMut(&mut Value)) {
        Arc::make_mut(&mut self.storage).visit_symbols(visit);
        Arc::make_mut(&mut self.cache).visit_symbols(visit);
        Arc::make_mut(&mut self.records).visit_symbols(visit);
        self.actors.iter_mut().flatten().for_each(|actor| Arc::make_mut(actor).visit_symbols(visit));
    }
}
