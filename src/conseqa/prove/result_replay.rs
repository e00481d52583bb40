//! Attempts with equal keys return one result.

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
    argument
}

fn is_return(class: &Stability, step: StepId) -> bool {
    matches!(class.model[step].kind, StepKind::Return { .. })
}

fn retryable_error<'a>(class: &Stability<'a>, step: StepId) -> Option<&'a ErrorClass> {
    let StepKind::Return { request, error: Some(error), .. } = class.model[step].kind else { return None };
    let error = &class.model[request].request()?.result.errors[error];
    (error.disposition.value == Disposition::Retryable).then_some(error)
}
