//! Attempts with equal keys return one result.

use super::access::can_collide;
use super::argument::Argument;
use super::flow::step_text;
use super::premise::Premise;
use super::stability::Stability;
use crate::conseqa::model::{Disposition, ErrorClass, StepId, StepKind};

pub fn result_replay(class: &Stability) -> Argument {
    no_result(class).unwrap_or_else(|| fixed_result(class))
}

fn no_result(class: &Stability) -> Option<Argument> {
    let returns = class.flow.steps.iter().any(|&step| is_return(class, step));
    let name = &class.model[class.trigger].name;
    Premise::NoReturn
        .holds(!returns)
        .then(|| Argument::assuming(format!("No path returns a result to {name}.")))
}

/// A class reaches one `return` that counts, with one payload.
fn fixed_result(class: &Stability) -> Argument {
    let model = class.model;
    let (trigger, operation) = (&model[class.trigger].name, &model[model[class.trigger].operation].name);
    let counted =
        class.flow.leading_to(|step| is_return(class, step) && retryable_error(class, step).is_none());
    let mut argument = Argument::default();
    for &step in &class.flow.steps {
        for &arm in
            class.flow.arms(step).iter().filter(|arm| arm.is_decision(model) && counted.contains(&arm.to))
        {
            let claim =
                || format!("Only some attempts may take {}, which leads to a result", arm.text(model));
            argument.require(Premise::WayReplays.judge(class.replays(arm)), operation, claim);
        }
        if let Some(error) = retryable_error(class, step) {
            argument.assume(format!(
                "The `{}` error of {trigger} is `retryable`, so it need not replay.",
                error.class
            ));
        } else if let StepKind::Return { values, .. } = &model[step].kind {
            let place = step_text(model, step);
            let stable = class.derivation(values, &format!("the `return` at {place}"), step.into());
            let claim = || format!("Attempts may return different payloads at {place}");
            argument.require(Premise::ResultStable.judge(stable), operation, claim);
        }
    }
    let says_yes = |&step: &StepId| matches!(model[step].kind, StepKind::Return { error: None, .. });
    if class.flow.steps.iter().any(says_yes) {
        never_refused_later(class, &mut argument);
    }
    argument
}

/// Whoever comes to an insert takes the path of the attempt that returned, and so recovers its commit.
fn never_refused_later(class: &Stability, argument: &mut Argument) {
    let model = class.model;
    let inserts = |step: StepId| match model[step].kind {
        StepKind::Transaction { transaction, .. } => {
            model[transaction].statements.iter().any(|statement| can_collide(model, &statement.kind))
        }
        _ => false,
    };
    let before_an_insert = class.flow.leading_to(inserts);
    for &step in &class.flow.steps {
        if inserts(step) {
            let replay = class.replay(step);
            let name = &model[replay.transaction].name;
            let claim =
                || format!("{name} may fail on a row that exists, after another attempt returned `ok`");
            argument.require(Premise::InsertKeyed.judge(replay.keyed.clone()), name, claim);
        }
        let arms = class.flow.arms(step).iter();
        for &arm in arms.filter(|arm| arm.is_decision(model) && before_an_insert.contains(&arm.to)) {
            let claim =
                || format!("Only some attempts may take {}, where an insert can fail", arm.text(model));
            let replays = Premise::WayToInsertReplays.judge(class.replays(arm));
            argument.require(replays, &model[model[step].operation].name, claim);
        }
    }
}

fn is_return(class: &Stability, step: StepId) -> bool {
    matches!(class.model[step].kind, StepKind::Return { .. })
}

fn retryable_error<'a>(class: &Stability<'a>, step: StepId) -> Option<&'a ErrorClass> {
    let StepKind::Return { request, error: Some(error), .. } = class.model[step].kind else { return None };
    let error = &class.model[request].request()?.result.errors[error];
    (error.disposition.value == Disposition::Retryable).then_some(error)
}
