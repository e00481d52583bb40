//! A scenario as a transition system whose states are single words.
//!
//! A state is four ids: of its stores, of two teams of actors, and of the faults that it has used. Each part
//! is interned once, and what an action does is cached by the ids of the few parts that it needs.

mod blocks;
mod budget;
mod chains;
mod effects;
mod ends;
mod expand;
mod late_faults;
mod packer;
mod parts;
mod pool;
mod scene;
mod symbols;
mod take;
mod verdicts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::blocks::Blocks;
pub use self::budget::{Budgets, Spent};
use self::chains::Chains;
use self::effects::Effects;
pub use self::ends::End;
use self::ends::Probes;
use self::packer::Locals;
use self::parts::{Parts, Remade};
use self::pool::Pool;
use super::compile::{Sketch, can_be_duplicated};
use super::python::{FunctionId, Mode, Role};
use super::world::{Fault, Mark, Picks, Report, Run, Scenario};
use crate::search::layered::{Expansion, FaultSystem, Importance, MarkId, Moves};

/// A thread's cache of steps starts afresh at this size.
const MOST_CACHED: usize = 1 << 22;

/// Which statements of each function some execution has reached.
pub struct Coverage(Vec<Vec<AtomicBool>>);

impl Coverage {
    pub fn new(sketch: &Sketch) -> Self {
        Self(
            sketch
                .program
                .functions
                .iter()
                .map(|each| each.lines.iter().map(|_| AtomicBool::new(false)).collect())
                .collect(),
        )
    }

    pub fn add(&self, lines: &[(FunctionId, usize)]) {
        lines
            .iter()
            .for_each(|&(function, line)| self.0[function as usize][line].store(true, Ordering::Relaxed));
    }

    pub fn has(&self, function: FunctionId, line: usize) -> bool {
        self.0[function as usize][line].load(Ordering::Relaxed)
    }
}

pub struct Space<'a> {
    pub sketch: &'a Sketch,
    pub scenario: Scenario,
    pub budgets: Budgets,
    /// In looking for an end, local steps go first. Without that or fusing, a job that sends itself has no end: its
    /// attempts could pile up before their last step.
    pub hastens_local_steps: bool,
    always: Vec<FunctionId>,
    at_ends: Vec<(FunctionId, Mode)>,
    jumps: Vec<i64>,
    coverage: Arc<Coverage>,
    parts: Parts,
    marks: Pool<Mark>,
}

/// One thread's caches.
pub struct Worker {
    locals: Locals,
    effects: Effects,
    chains: Chains,
    remade: Remade,
    probes: Probes,
    blocks: Blocks,
    judged: verdicts::Judgements,
}

impl Worker {
    /// The ids of effects last until the next call.
    fn forget_if_full(&mut self) {
        if self.effects.size() + self.chains.size() + self.blocks.size() > MOST_CACHED {
            (self.effects, self.chains, self.blocks) = Default::default();
        }
    }
}

impl<'a> Space<'a> {
    /// Of `properties`, it tests those that apply to the scenario.
    pub fn new(
        sketch: &'a Sketch,
        scenario: Scenario,
        most_faults: u32,
        properties: &[FunctionId],
        coverage: Arc<Coverage>,
    ) -> Self {
        let applying = properties.iter().filter_map(|&id| match &sketch.function(id).role {
            Role::Property { mode, scenarios }
                if scenarios.as_ref().is_none_or(|all| all.contains(&scenario.function)) =>
            {
                Some((id, *mode))
            }
            _ => None,
        });
        let (always, at_ends): (Vec<_>, Vec<_>) = applying.partition(|&(_, mode)| mode == Mode::Always);
        // A state with no fault left is not looked at a second time.
        let mut bounds = scenario.bounds;
        bounds[Fault::Duplicate as usize] *=
            u32::from(sketch.program.functions.iter().any(can_be_duplicated));
        bounds[Fault::Delay as usize] *= u32::from(sketch.can_be_delayed());
        Self {
            sketch,
            budgets: Budgets::new(bounds, most_faults),
            hastens_local_steps: false,
            scenario,
            always: always.into_iter().map(|(id, _)| id).collect(),
            at_ends,
            jumps: sketch.jumps(),
            coverage,
            parts: Parts::new(),
            marks: Pool::default(),
        }
    }

    /// Gives `each` every way in which the scenario sets up, with its picks, until `each` gives false.
    pub fn each_start(&self, mut each: impl FnMut(Vec<usize>, Run) -> bool) {
        let mut picks = Picks::default();
        loop {
            let mut report = Report::default();
            let world = self.scenario.set_up(self.sketch, &mut picks, &mut report).world;
            let mut run = Run { report, ..Run::at(world) };
            if self.scenario.fuses {
                run.start_early(self.sketch, &self.scenario, (0..run.world.actors.len()).collect());
            }
            if !each(picks.since(0), run) || !picks.advance() {
                return;
            }
        }
    }

    /// What the `@always` properties say of a state.
    pub fn always_marks(&self, worker: &mut Worker, state: u64) -> Vec<Mark> {
        let mut out = Expansion::default();
        self.judge_always(worker, &self.frame(state), &mut out);
        out.marks.into_iter().map(|mark| self.mark(mark).clone()).collect()
    }

    pub fn mark(&self, id: MarkId) -> &Mark {
        self.marks.value(id)
    }

    fn mark_id(&self, mark: &Mark) -> MarkId {
        self.marks.intern(mark, |_| ())
    }
}

impl FaultSystem for Space<'_> {
    type Worker = Worker;

    fn worker(&self) -> Worker {
        let (effects, chains, remade, probes, blocks, judged) = Default::default();
        Worker { locals: self.parts.packer.locals(), effects, chains, remade, probes, blocks, judged }
    }

    fn expand(&self, worker: &mut Worker, state: u64, moves: Moves, out: &mut Expansion) {
        match moves {
            Moves::Ordinary => self.expand_ordinary(worker, state, out),
            Moves::Faults => self.expand_faults(worker, state, out),
        }
    }

    fn dominates(&self, tag: u64, other: u64) -> bool {
        self.scenario.fuses && self.budgets.is_within(tag as u16, other as u16)
    }

    fn faults(&self, tag: u64) -> u32 {
        self.budgets.faults(tag as u16)
    }

    fn importance(&self, mark: MarkId) -> Importance {
        match self.mark(mark) {
            Mark::Passed(_) | Mark::Limit(_) => Importance::Noted,
            Mark::Refused { .. } => Importance::Fatal,
            _ => Importance::Traced,
        }
    }
}
