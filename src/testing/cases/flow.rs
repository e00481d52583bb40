//! What a program can do and must do, in terms of the transactions and effects that a driver reports.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::file::{Answers, Fork, Owed, Sites};
use crate::conseqa::model::{
    BindingId, Block, Disposition, EffectId, EffectKind, External, InputId, Model, OperationId, Statement,
    StatementKind, StepId, StepKind, TransactionId,
};

/// The statements of an operation, in program order.
pub fn statements(model: &Model, operation: OperationId) -> impl Iterator<Item = &Statement> {
    model.transactions_of(operation).into_iter().flat_map(|transaction| &model[transaction].statements)
}

/// Every effect that the operation runs, launches or writes to an outbox.
pub fn effects(model: &Model, operation: OperationId) -> Vec<EffectId> {
    let steps = model.steps_in(&model[operation].program);
    let run = steps.into_iter().filter_map(|step| match &model[step].kind {
        StepKind::Execute { work, .. } | StepKind::Launch { work, .. } => Some(model.effect_of(work)),
        _ => None,
    });
    let written = statements(model, operation).flat_map(|statement| match &statement.kind {
        StatementKind::WriteOutbox { effect, .. } => vec![*effect],
        StatementKind::Transition { outbox_writes, .. } => {
            outbox_writes.iter().map(|(effect, _)| *effect).collect()
        }
        _ => Vec::new(),
    });
    run.chain(written).unique().collect()
}

pub fn external(model: &Model, effect: EffectId) -> Option<&External> {
    match &model[effect].kind {
        EffectKind::External(external) => Some(external),
        _ => None,
    }
}

/// The operation, and then all that its effects reach through operations that pass `follow`.
pub fn cascade(model: &Model, start: OperationId, follow: impl Fn(OperationId) -> bool) -> Vec<OperationId> {
    let mut found = vec![start];
    let mut next = 0;
    while let Some(&operation) = found.get(next) {
        next += 1;
        if follow(operation) {
            let inputs = effects(model, operation).into_iter().flat_map(|effect| model.receivers(effect));
            found =
                found.iter().copied().chain(inputs.map(|input| model[input].operation)).unique().collect();
        }
    }
    found
}

/// Work on every path from some point on. `None` if no path from there counts.
type Must = Option<Sites>;

fn meet(paths: impl IntoIterator<Item = Must>) -> Must {
    paths.into_iter().flatten().reduce(|left, right| &left & &right)
}

/// Walks a program backwards to find the work that lies on all its paths.
struct MustWalk<'a> {
    model: &'a Model,
    input: InputId,
    /// If given, only the paths of an undisturbed attempt that gets these answers count.
    /// Otherwise every completing path does.
    answers: Option<&'a Answers>,
    after_commit: BTreeMap<TransactionId, Must>,
}

impl MustWalk<'_> {
    fn block(&mut self, block: &Block, after: Must) -> Must {
        block.iter().rev().fold(after, |after, &step| self.step(step, after))
    }

    fn step(&mut self, step: StepId, after: Must) -> Must {
        let model = self.model;
        let with = |must: Must, site: &str| must.map(|sites| &sites | &Sites::from([site.to_owned()]));
        match &model[step].kind {
            StepKind::Return { request, .. } => (*request == self.input).then(Sites::new),
            StepKind::Complete => Some(Sites::new()),
            StepKind::Abandon => self.answers.map(|_| Sites::new()),
            StepKind::Execute { work, .. } => with(after, &model[model.effect_of(work)].name),
            StepKind::Transaction { transaction, rejected } => {
                let known = self.after_commit.entry(*transaction).or_default();
                *known = meet([known.take(), after.clone()]);
                let rejected = rejected.as_ref().filter(|_| self.answers.is_none());
                let otherwise = rejected.and_then(|arm| self.block(arm, after.clone()));
                with(meet([after, otherwise]), &model[*transaction].name)
            }
            kind @ (StepKind::Match { .. } | StepKind::Branch { .. }) => {
                let only = self.answered_arm(kind);
                let arms = kind.arms().into_iter().enumerate();
                let taken = arms.filter(|(index, _)| only.is_none_or(|only| only == *index));
                meet(taken.map(|(_, arm)| self.block(arm, after.clone())).collect_vec())
            }
            StepKind::Launch { .. } | StepKind::JoinAll { .. } | StepKind::Race { .. } => after,
        }
    }

    fn answered_arm(&self, decision: &StepKind) -> Option<usize> {
        let StepKind::Match { result, .. } = decision else { return None };
        let effect = self.model.bound_effect(*result).filter(|_| !is_raced(self.model, *result))?;
        let errors = &external(self.model, effect)?.result.as_ref()?.errors;
        let answer = self.answers?.get(&self.model[effect].name);
        Some(errors.iter().position(|error| Some(&error.class) == answer).map_or(0, |index| index + 1))
    }
}

fn is_raced(model: &Model, result: BindingId) -> bool {
    model.steps.iter().any(|step| matches!(step.kind, StepKind::Race { bind, .. } if bind == Some(result)))
}

/// The work that an undisturbed attempt is sure to do when its guards pass.
pub fn expected(model: &Model, input: InputId, answers: &Answers) -> Sites {
    let mut walk = MustWalk { model, input, answers: Some(answers), after_commit: BTreeMap::new() };
    walk.block(&model[model[input].operation].program, None).unwrap_or_default()
}

pub fn owed(model: &Model, input: InputId) -> Owed {
    let mut walk = MustWalk { model, input, answers: None, after_commit: BTreeMap::new() };
    let operation = model[input].operation;
    let always = walk.block(&model[operation].program, None);
    let mut owed = Owed { endless: always.is_none(), always: always.unwrap_or_default(), ..Owed::default() };
    find_closing(model, &model[operation].program, false, &mut owed.closing);
    let executed = effects(model, operation);
    for (transaction, after) in walk.after_commit {
        let name = &model[transaction].name;
        let intents = intents(model, transaction).filter(|effect| executed.contains(effect));
        owed.intents.insert(name.clone(), intents.map(|effect| model[effect].name.clone()).collect());
        owed.after.insert(name.clone(), after.unwrap_or_default());
    }
    owed
}

/// Whether nothing but `complete` may be left at the start of a block, given whether that is so at its end.
fn find_closing(model: &Model, block: &Block, after: bool, found: &mut Sites) -> bool {
    block.iter().rev().fold(after, |after, &step| {
        let kind = &model[step].kind;
        found.extend(site(model, kind).filter(|_| after));
        let closing = kind.arms().into_iter().filter(|arm| find_closing(model, arm, after, found)).count();
        matches!(kind, StepKind::Complete) || (is_decision(kind) && closing > 0)
    })
}

fn site(model: &Model, kind: &StepKind) -> Option<String> {
    match kind {
        StepKind::Transaction { transaction, .. } => Some(model[*transaction].name.clone()),
        StepKind::Execute { work, .. } | StepKind::Launch { work, .. } => {
            Some(model[model.effect_of(work)].name.clone())
        }
        _ => None,
    }
}

fn intents(model: &Model, transaction: TransactionId) -> impl Iterator<Item = EffectId> {
    model[transaction].statements.iter().flat_map(|statement| match &statement.kind {
        StatementKind::EstablishIntent { bind, .. } => model.bound_effect(*bind).into_iter().collect(),
        StatementKind::Transition { intents, .. } => intents.iter().map(|intent| intent.effect).collect(),
        _ => Vec::new(),
    })
}

/// Collects the work that a block reaches without entering the arm `cut`. True if it can fall through.
fn reach(model: &Model, block: &Block, cut: Option<(StepId, usize)>, found: &mut Sites) -> bool {
    block.iter().all(|&step| {
        let kind = &model[step].kind;
        found.extend(site(model, kind));
        let open = kind.arms().into_iter().enumerate().filter(|&(arm, _)| cut != Some((step, arm)));
        let through = open.filter(|(_, arm)| reach(model, arm, cut, found)).count() > 0;
        if is_decision(kind) { through } else { !kind.is_terminal() }
    })
}

fn is_decision(kind: &StepKind) -> bool {
    matches!(kind, StepKind::Match { .. } | StepKind::Branch { .. })
}

fn sites(model: &Model, operation: OperationId, cut: Option<(StepId, usize)>) -> Sites {
    let mut found = Sites::new();
    reach(model, &model[operation].program, cut, &mut found);
    found
}

/// Pairs of arms that two attempts must not both work in: those with the arm of a retryable error, or the rest.
pub fn forks(model: &Model, operation: OperationId, retryable: bool) -> Vec<Fork> {
    let all = sites(model, operation, None);
    let mut forks = Vec::new();
    for step in model.steps_in(&model[operation].program) {
        let kind = &model[step].kind;
        let result = match kind {
            StepKind::Match { result, .. } => Some(*result),
            StepKind::Branch { .. } => None,
            _ => continue,
        };
        let is_retryable = |arm: usize| {
            let error =
                result.and_then(|result| model.bound_result_type(result)?.errors.get(arm.checked_sub(1)?));
            error.is_some_and(|error| error.disposition.value == Disposition::Retryable)
        };
        let effect = result.and_then(|result| model.bound_effect(result));
        let effect = effect.filter(|&effect| retryable && !model.is_side_effect_free(effect));
        for (left, right) in
            (0..kind.arms().len()).flat_map(|right| (0..right).map(move |left| (left, right)))
        {
            if (is_retryable(left) || is_retryable(right)) == retryable {
                let arms = [left, right].map(|arm| &all - &sites(model, operation, Some((step, arm))));
                let ok_effect = effect.filter(|_| left == 0).map(|effect| model[effect].name.clone());
                forks.push(Fork { arms, ok_effect });
            }
        }
    }
    forks.retain(|fork| !fork.arms[1].is_empty() && (!fork.arms[0].is_empty() || fork.ok_effect.is_some()));
    forks
}
