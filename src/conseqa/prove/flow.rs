//! The paths through a program that one input admits, as a graph. Paths are never listed.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::conseqa::model::{Block, InputId, Model, StepId, StepKind};

/// One way on from a step. A transaction's are its commit and then its `rejected` arm.
#[derive(Clone, Copy, Debug)]
pub struct Arm {
    pub step: StepId,
    pub index: usize,
    /// The first step that runs on it.
    pub to: StepId,
}

pub struct Flow {
    /// The steps on admitted paths. Each comes before all that can follow it.
    pub steps: Vec<StepId>,
    arms: FxHashMap<StepId, Vec<Arm>>,
}

impl Flow {
    pub fn new(model: &Model, trigger: InputId) -> Self {
        let program = &model[model[trigger].operation].program;
        let mut steps = model.steps_in(program);
        let next = next_steps(model, program);
        let mut arms: FxHashMap<StepId, Vec<Arm>> = FxHashMap::default();
        for &step in steps.iter().rev() {
            let onward: Vec<Arm> = successors(&model[step].kind, next.get(&step).copied())
                .into_iter()
                .enumerate()
                .filter_map(|(index, to)| Some(Arm { step, index, to: to? }))
                .filter(|arm| arms.contains_key(&arm.to))
                .collect();
            if !onward.is_empty() || ends_admitted_path(model, trigger, step) {
                arms.insert(step, onward);
            }
        }
        steps.retain(|step| arms.contains_key(step));
        Self { steps, arms }
    }

    /// The admitted ways on from an admitted step.
    pub fn arms(&self, step: StepId) -> &[Arm] {
        &self.arms[&step]
    }

    /// The steps that are wanted, or from which an admitted path leads to one that is.
    pub fn leading_to(&self, wanted: impl Fn(StepId) -> bool) -> FxHashSet<StepId> {
        let mut found = FxHashSet::default();
        for &step in self.steps.iter().rev() {
            if wanted(step) || self.arms(step).iter().any(|arm| found.contains(&arm.to)) {
                found.insert(step);
            }
        }
        found
    }
}

fn ends_admitted_path(model: &Model, trigger: InputId, step: StepId) -> bool {
    match model[step].kind {
        StepKind::Complete => true,
        StepKind::Return { request, .. } => request == trigger,
        StepKind::Abandon => model[trigger].request().is_none(),
        _ => false,
    }
}

/// Where the program goes on once a step, with any arm of it, is over.
fn next_steps(model: &Model, program: &Block) -> FxHashMap<StepId, StepId> {
    let mut next = FxHashMap::default();
    let mut pending = vec![(program, None)];
    while let Some((block, after_block)) = pending.pop() {
        for (index, &step) in block.iter().enumerate() {
            let after = block.get(index + 1).copied().or(after_block);
            next.extend(after.map(|after| (step, after)));
            pending.extend(model[step].kind.arms().into_iter().map(|arm| (arm, after)));
        }
    }
    next
}

fn successors(kind: &StepKind, next: Option<StepId>) -> Vec<Option<StepId>> {
    let arms = kind.arms().into_iter().map(|arm| arm.first().copied().or(next));
    match kind {
        StepKind::Match { .. } | StepKind::Branch { .. } => arms.collect(),
        _ if kind.is_terminal() => Vec::new(),
        _ => std::iter::once(next).chain(arms).collect(),
    }
}

impl Arm {
    /// Whether its step has a choice at all.
    pub fn is_decision(&self, model: &Model) -> bool {
        !model[self.step].kind.arms().is_empty()
    }

    /// As in "the `ok` arm of step 2 of pay".
    pub fn text(&self, model: &Model) -> String {
        let name = match &model[self.step].kind {
            StepKind::Branch { .. } => ["then", "otherwise"][self.index],
            StepKind::Match { .. } if self.index == 0 => "ok",
            StepKind::Match { result, .. } => model
                .bound_result_type(*result)
                .map_or("error", |result| &result.errors[self.index - 1].class),
            _ => ["committed", "rejected"][self.index],
        };
        format!("the `{name}` arm of {}", step_text(model, self.step))
    }
}

pub fn step_text(model: &Model, step: StepId) -> String {
    format!("step {} of {}", model[step].label, model[model[step].operation].name)
}
