//! Moves of the world as a whole: the clock, the replica, and the rounds of timers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::World;
use super::actor::{Actor, Next, Phase, Standing};
use super::scenario::Scenario;
use super::schedule::{Activity, Status};
use super::stores::{Cache, Records, Storage};
use crate::sketch::compile::Sketch;
use crate::sketch::value::{HoldsSymbols, Timestamp, Value};

/// A part of the world in which times are relative to now.
pub trait Passes: HoldsSymbols {
    fn pass(&mut self, milliseconds: i64) {
        age(self, milliseconds);
    }
}

fn age(part: &mut (impl HoldsSymbols + ?Sized), milliseconds: i64) {
    part.visit_symbols(&mut |value| {
        if let Value::Time(Timestamp::Clock(at)) = value {
            *at = at.saturating_sub(milliseconds.saturating_mul(Timestamp::TICKS));
        }
    });
}

impl Passes for Storage {}
impl Passes for Records {}

impl Passes for Cache {
    fn pass(&mut self, milliseconds: i64) {
        age(self, milliseconds);
        self.entries.retain_mut(|entry| {
            entry.ttl = entry.ttl.map(|ttl| ttl - milliseconds);
            entry.ttl.is_none_or(|ttl| ttl > 0)
        });
    }
}

impl Passes for Actor {
    fn pass(&mut self, milliseconds: i64) {
        age(self, milliseconds);
        let due = match &mut self.phase {
            Phase::Queued { due, .. } => due,
            Phase::Running(attempts) => match attempts.last_mut().map(|attempt| &mut attempt.next) {
                Some(Next::Wake(due)) => due,
                _ => return,
            },
            Phase::Over => return,
        };
        *due = (*due - milliseconds).max(0);
    }
}

/// What happens when the actors, left to themselves, get nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdleMove {
    /// A round's timer spins, so the others may move beside it.
    Share,
    Pass(i64),
}

/// Actors that spin can move, and yet time passes while they do.
pub fn idle_move(
    sketch: &Sketch,
    statuses: &[&Status],
    cache: &Cache,
    is_spinning: bool,
) -> Option<IdleMove> {
    if statuses.iter().any(|status| status.is_alone && status.activity == Activity::Ready) {
        return Some(IdleMove::Share);
    }
    let dues = statuses.iter().filter_map(|status| match status.activity {
        Activity::Due(due) => Some(due),
        _ => None,
    });
    let next = dues.chain(cache.next_expiry().filter(|_| is_spinning)).min();
    next.or(sketch.shortest_duration().filter(|_| is_spinning)).map(IdleMove::Pass)
}

impl World {
    pub fn pass(&mut self, milliseconds: i64) {
        self.elapsed = self.elapsed.saturating_add(milliseconds);
        Arc::make_mut(&mut self.storage).pass(milliseconds);
        Arc::make_mut(&mut self.cache).pass(milliseconds);
        Arc::make_mut(&mut self.records).pass(milliseconds);
        self.actors.iter_mut().flatten().for_each(|actor| Arc::make_mut(actor).pass(milliseconds));
    }

    pub fn idle(&mut self, idle: IdleMove) {
        match idle {
            IdleMove::Pass(milliseconds) => self.pass(milliseconds),
            IdleMove::Share => {
                let alone =
                    self.actors.iter_mut().flatten().filter(|actor| actor.standing == Standing::Alone);
                alone.for_each(|actor| Arc::make_mut(actor).standing = Standing::Orphan);
            }
        }
    }

    /// Shortens each gap between past times that is too long for the sketch to measure, so that a loop that waits
    /// comes back to a state that it has been in.
    pub fn forget_old_gaps(&mut self, sketch: &Sketch) {
        if !sketch.may_loop {
            return;
        }
        let mut past = BTreeSet::new();
        self.visit_clock(|at| {
            past.extend(Some(at.div_euclid(Timestamp::TICKS)).filter(|&millisecond| millisecond < 0));
        });
        let (mut later, mut saved, mut savings) = (0, 0, BTreeMap::new());
        for &millisecond in past.iter().rev() {
            saved += (later - millisecond - sketch.horizon()).max(0);
            savings.insert(millisecond, saved);
            later = millisecond;
        }
        if saved > 0 {
            self.visit_clock(|at| {
                *at += savings.get(&at.div_euclid(Timestamp::TICKS)).unwrap_or(&0) * Timestamp::TICKS
            });
        }
    }

    /// Frees the ticks that are no longer in use, for a long execution that is not otherwise renumbered.
    pub fn reuse_ticks(&mut self) {
        if i64::from(self.next_tick) < Timestamp::TICKS - 2 {
            return;
        }
        let mut ticks = BTreeSet::new();
        self.visit_clock(|at| _ = ticks.insert(at.rem_euclid(Timestamp::TICKS)));
        self.visit_clock(|at| {
            let tick = at.rem_euclid(Timestamp::TICKS);
            *at += ticks.range(..tick).count() as i64 - tick;
        });
        self.next_tick = ticks.len() as u32;
    }

    fn visit_clock(&mut self, mut visit: impl FnMut(&mut i64)) {
        self.visit_symbols(&mut |value| {
            if let Value::Time(Timestamp::Clock(at)) = value {
                visit(at);
            }
        });
    }

    /// Starts the next timer of the rounds, in a new slot. Gives how far the clock jumped first.
    pub fn start_round_timer(&mut self, sketch: &Sketch) -> i64 {
        let turn = self.records.round_runs as usize % self.records.timers.len();
        let jump = if turn == 0 { sketch.round_jump() } else { 0 };
        for slot in &mut self.actors {
            slot.take_if(|actor| {
                actor.phase == Phase::Over || matches!(actor.standing, Standing::Late { .. })
            });
        }
        if jump > 0 {
            self.pass(jump);
        }
        Arc::make_mut(&mut self.records).round_runs += 1;
        self.actors.push(Some(Arc::new(Actor::queued(
            self.records.timers[turn].clone(),
            Standing::Alone,
            0,
        ))));
        jump
    }
}

impl Records {
    pub fn has_rounds_left(&self, scenario: &Scenario) -> bool {
        u64::from(self.round_runs) < self.timers.len() as u64 * u64::from(scenario.rounds)
    }
}

impl Storage {
    /// The replica stops if it runs, and catches up if it has stopped.
    pub fn with_replica_switched(&self) -> Self {
        Self {
            database: self.database.clone(),
            replica: self.replica.is_none().then(|| self.database.clone()),
        }
    }
}
