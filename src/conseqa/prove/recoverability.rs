//! A new attempt can finish what an interrupted one began, and something starts it.

use itertools::Itertools;

use super::argument::{Argument, Judgment, Support};
use super::flow::step_text;
use super::premise::Premise;
use super::stability::{Stability, outside_refs};
use super::wiring::{delivery, requires_idempotency};
use crate::conseqa::model::{
    BindingId, ChannelId, Delivery, EffectKind, Generation, Ref, Retry, Source, StepId, StepKind, Work,
};

pub fn recoverability(class: &Stability, is_guaranteed: bool) -> Argument {
    if is_guaranteed { guaranteed(class) } else { resumable(class) }
}

fn resumable(class: &Stability) -> Argument {
    let model = class.model;
    let mut argument = Argument::default();
    let operation = &model[model[class.trigger].operation].name;
    let finishes = Premise::SomePathFinishes.judge(some_path_finishes(class));
    argument.require(finishes, operation, || "No attempt can finish".into());
    for &step in &class.flow.steps {
        if let StepKind::Transaction { transaction, .. } = model[step].kind {
            let name = &model[transaction].name;
            let resumes = Premise::TransactionResumes.judge(transaction_resumes(class, step));
            argument.require(resumes, name, || {
                "A resumed attempt may not get past the first one's commit".into()
            });
        }
        for artifact in artifacts_used(class, step) {
            let available = Premise::ArtifactAvailable.judge(class.artifact(artifact, step.into()));
            let (name, place) = (&model[artifact].name, step_text(model, step));
            let claim = || format!("A resumed attempt may not have the same {name} at {place}");
            argument.require(available, class.source_of(artifact, step.into()), claim);
        }
    }
    argument
}

fn some_path_finishes(class: &Stability) -> Judgment {
    let trigger = &class.model[class.trigger].name;
    let finishes =
        |&step: &StepId| matches!(class.model[step].kind, StepKind::Complete | StepKind::Return { .. });
    if class.flow.steps.iter().any(finishes) {
        Ok(Support::fact(format!("An attempt through {trigger} has a path to `complete` or `return`.")))
    } else if class.flow.steps.is_empty() {
        Err(format!("no path of the program serves {trigger}"))
    } else {
        Err(format!("every path that serves {trigger} ends in `abandon`"))
    }
}

fn transaction_resumes(class: &Stability, step: StepId) -> Judgment {
    let (model, replay) = (class.model, class.replay(step));
    let transaction = &model[replay.transaction];
    let Err(unkeyed) = &replay.keyed else { return replay.keyed.clone() };
    let mut arms = class.flow.arms(step).iter();
    if arms.any(|arm| arm.index == 0 && matches!(model[arm.to].kind, StepKind::Complete)) {
        return Ok(Support::fact(format!("Only `complete` follows a commit of {}.", transaction.name)));
    }
    let natural = replay.either()?;
    let guarded = transaction.statements.iter().any(|statement| statement.kind.is_guard());
    Premise::NoGuardOnResume
        .demand(!guarded, || format!("{unkeyed}, and its guard may reject the second run"))?;
    Ok(natural)
}

/// The intents and outputs of earlier steps that this one needs.
fn artifacts_used(class: &Stability, step: StepId) -> Vec<BindingId> {
    let used: Vec<&Ref> = match &class.model[step].kind {
        StepKind::Execute { work, .. } | StepKind::Launch { work, .. } => match work {
            Work::Intent(intent) => return vec![*intent],
            Work::Effect { values, .. } => values.from.iter().flatten().collect(),
        },
        StepKind::Return { values, .. } => values.from.iter().flatten().collect(),
        StepKind::Transaction { transaction, .. } => {
            outside_refs(&class.model[*transaction].statements).collect()
        }
        _ => Vec::new(),
    };
    let output = |value: &Ref| match value.source {
        Source::Output(output) => Some(output),
        _ => None,
    };
    used.into_iter().filter_map(output).unique().collect()
}

fn guaranteed(class: &Stability) -> Argument {
    let model = class.model;
    let mut argument = resumable(class);
    let trigger = &model[class.trigger].name;
    match model[class.trigger].message() {
        Some(message) => redelivery(class, message.channel, &mut argument),
        None => {
            let claim = || format!("Nothing is known to send an interrupted request to {trigger} again");
            argument.require(repeating_callers(class), trigger, claim);
        }
    }
    if argument.is_proof() && !requires_idempotency(model, class.trigger) {
        let remark = format!(
            "Attempts through {trigger} are retried, but no idempotency requirement is keyed from it."
        );
        argument.remark(trigger, remark);
    }
    argument
}

fn redelivery(class: &Stability, channel: ChannelId, argument: &mut Argument) {
    let model = class.model;
    let trigger = &model[class.trigger].name;
    if model[channel].outbox_of.is_some() && model.generation >= Generation::Dsl(2) {
        return argument
            .assume(format!("{} offers a message until an attempt completes it.", model[channel].name));
    }
    let driver = match delivery(model, class.trigger) {
        Some(Delivery::AtLeastOnce) => {
            Ok(Support::fact(format!("{trigger} gets each message at least once.")))
        }
        Some(Delivery::AtMostOnce) => {
            Err(format!("{trigger} is `at_most_once`, so an interrupted attempt is lost."))
        }
        _ => {
            Err(format!("The delivery of {trigger} is `unspecified`, so an interrupted attempt may be lost."))
        }
    };
    argument.require_runtime(Premise::Redelivered.judge(driver), trigger);
}

fn repeating_callers(class: &Stability) -> Judgment {
    let model = class.model;
    let requests =
        class.wiring.senders(class.trigger).iter().map(|sender| sender.effect).unique().collect_vec();
    Premise::SomeCaller.demand(!requests.is_empty(), || "its callers are outside the model".into())?;
    Premise::NoOutsideCaller.demand(!class.wiring.is_on_closed_cycle(class.trigger), || {
        "it lies on a cycle that only a caller outside the model can start".into()
    })?;
    let doubts = requests.iter().filter_map(|&request| match &model[request].kind {
        EffectKind::Request { retry, .. } => match retry.value {
            Retry::MayRepeat => None,
            Retry::Never => Some(format!("{} is never retried", model[request].name)),
            Retry::Unspecified => Some(format!("the `retry` of {} is `unspecified`", model[request].name)),
        },
        _ => None,
    });
    let doubts = doubts.collect_vec();
    Premise::EveryCallerRepeats.demand(doubts.is_empty(), || doubts.join(", and "))?;
    let names = requests.iter().map(|&request| &model[request].name).join(", ");
    Ok(Support::fact(format!("Every request to {} is `may_repeat`: {names}.", model[class.trigger].name)))
}
