//! From an execution that shows a mark to its trace.

use itertools::Itertools;

use super::narrate::Narrator;
use super::player::{Execution, Move};
use crate::finding::ClaimId;
use crate::finding::trace::{Assertion, Bounds, FORMAT, StepKind, Trace};
use crate::sketch::compile::Sketch;
use crate::sketch::python::{Failure, FunctionId, Mode, Role};
use crate::sketch::value::Value;
use crate::sketch::world::{Action, Judged, Mark, Report, Scenario, Taken, judge};

/// The execution shows its mark only if very old times are taken to be alike.
#[derive(Debug)]
pub struct Untold;

pub fn tell(
    sketch: &Sketch,
    scenario: &Scenario,
    execution: &Execution,
    mark: &Mark,
    id: ClaimId,
) -> Result<Trace, Untold> {
    let mut narrator = Narrator::new(sketch, scenario, &execution.picks);
    if !execution.played.iter().all(|played| narrator.play(played)) {
        return Err(Untold);
    }
    let name = |function: FunctionId| sketch.function(function).name.to_string();
    let (last, mut remarks) = (narrator.steps.len() - 1, Vec::new());
    let exception = narrator
        .exception
        .as_ref()
        .map(|exception| narrator.phrases().speller.exception(sketch, exception))
        .unwrap_or_default();
    let (mut failure, mut is_at_end) = (None, false);
    let conclusion = match mark {
        Mark::Failed { function, assertion } => {
            let (when, found) = match sketch.function(*function).role {
                Role::Property { mode, .. } => {
                    is_at_end = mode == Mode::Eventually;
                    (
                        if is_at_end { "At the end".into() } else { format!("After step {}", last + 1) },
                        failure_of(sketch, *function, &narrator),
                    )
                }
                _ => (format!("In step {}", last + 1), narrator.failure.take()),
            };
            failure = Some(found.filter(|found| found.text == *assertion).ok_or(Untold)?);
            format!("{when}, `{assertion}` fails.")
        }
        Mark::Error { handler, .. } => format!("{} lets this escape: {exception}.", name(*handler)),
        Mark::GaveUp { job, .. } => format!(
            "{} runs out of attempts, and has no dead_letter. The last ends in {exception}.",
            name(*job)
        ),
        Mark::Stuck(handler) => {
            is_at_end = true;
            format!("An attempt of {} never ends.", name(*handler))
        }
        Mark::Refused { message, .. } => message.clone(),
        Mark::Passed(_) | Mark::Limit(_) => unreachable!("this mark has no trace"),
    };
    if matches!(mark, Mark::Error { .. } | Mark::GaveUp { .. }) && !narrator.marks.contains(mark) {
        return Err(Untold);
    }
    if !narrator.unshown.is_empty() {
        remarks.push(format!("Not shown, as it changes no data: {}.", narrator.unshown.join(", ")));
    }
    if is_at_end {
        remarks.extend(about_rounds(scenario, execution, narrator.world.records.timers.len() as u32));
        remarks.extend(unfinished_attempts(sketch, &mut narrator));
    }
    Ok(Trace {
        format: FORMAT,
        obligation: id,
        key: None,
        bounds: bounds(execution, &narrator),
        smallest: true,
        conclusion,
        culprit: culprit(sketch, mark),
        actors: narrator.lanes,
        steps: narrator.steps,
        clash: if is_at_end { Vec::new() } else { vec![last] },
        declared: Vec::new(),
        assumed: Vec::new(),
        cycle: None,
        scenario: Some(name(scenario.function)),
        assertion: failure.map(|Failure { origin, text, explanation }| Assertion {
            location: sketch.sources.locate(origin),
            text,
            explanation,
        }),
        remarks,
    })
}

/// An execution that shows nothing yet, and how many steps it has before its first move and after each.
pub fn tell_so_far(
    sketch: &Sketch,
    scenario: &Scenario,
    execution: &Execution,
) -> Result<(Trace, Vec<usize>), Untold> {
    let mut narrator = Narrator::new(sketch, scenario, &execution.picks);
    let mut lengths = vec![narrator.steps.len()];
    for played in &execution.played {
        lengths.push(narrator.play(played).then_some(narrator.steps.len()).ok_or(Untold)?);
    }
    let scenario = Some(sketch.function(scenario.function).name.to_string());
    Ok((Trace { actors: narrator.lanes, steps: narrator.steps, scenario, ..Trace::default() }, lengths))
}

/// What tells apart the causes of one claim.
pub fn culprit(sketch: &Sketch, mark: &Mark) -> String {
    match mark {
        Mark::Failed { assertion: text, .. } | Mark::Refused { message: text, .. } | Mark::Limit(text) => {
            text.clone()
        }
        Mark::Error { class, .. } | Mark::GaveUp { class, .. } => sketch.program.class_name(*class).into(),
        Mark::Stuck(function) | Mark::Passed(function) => sketch.function(*function).name.to_string(),
    }
}

fn failure_of(sketch: &Sketch, property: FunctionId, narrator: &Narrator<'_>) -> Option<Failure> {
    let spell = |value: &Value| narrator.phrases().speller.symbol(value);
    match judge(sketch, property, &narrator.world, &mut Report { spell: Some(&spell), ..Report::default() }) {
        Judged::Fails(failure) => Some(failure),
        _ => None,
    }
}

fn bounds(execution: &Execution, narrator: &Narrator<'_>) -> Bounds {
    let count = |wanted: fn(&Move) -> bool| {
        execution.played.iter().filter(|played| wanted(&played.made)).count() as u32
    };
    let stops =
        narrator.steps.iter().filter(|step| step.name.kind == StepKind::Replica && step.fault).count() as u32;
    Bounds {
        requests: narrator.starts,
        crashes: count(|made| matches!(made, Move::Act(Taken { action: Action::Crash { .. }, .. }))),
        duplicates: count(|made| matches!(made, Move::Act(Taken { action: Action::Duplicate, .. }))),
        keys: 0,
        delays: Some(
            stops
                + count(|made| {
                    matches!(made, Move::Jump(_) | Move::Act(Taken { action: Action::TimeOut, .. }))
                }),
        ),
        faults: None,
    }
}

fn about_rounds(scenario: &Scenario, execution: &Execution, timers: u32) -> Option<String> {
    let last_round = Move::Round(scenario.rounds.checked_sub(1)?.checked_mul(timers)?);
    let start = execution.played.iter().position(|played| played.made == last_round)?;
    if execution.played[start..].iter().any(|played| played.changes_data) {
        return Some("The last round of the timers still changed data. With more rounds, as in `@scenario(rounds=5)`, the end may differ.".into());
    }
    let is_hidden =
        execution.played.iter().any(|played| matches!(played.made, Move::Round(_)) && played.is_silent);
    is_hidden.then(|| "The timers' rounds change nothing beyond what is shown.".into())
}

fn unfinished_attempts(sketch: &Sketch, narrator: &mut Narrator<'_>) -> Vec<String> {
    let world = narrator.world.clone();
    let attempts = world.actors().flat_map(|(slot, actor)| {
        actor
            .attempts()
            .iter()
            .enumerate()
            .map(move |(depth, attempt)| (slot, depth, attempt, depth + 1 < actor.attempts().len()))
    });
    attempts
        .map(|(slot, depth, attempt, is_caller)| {
            let name = narrator.name(slot, depth, attempt.work.function);
            let line = sketch.sources.locate(attempt.machine.place(&sketch.program).1).line;
            match narrator.wait(slot, depth) {
                Some(wait) => format!("At the end, {name} still {wait}."),
                None if is_caller => format!("At the end, {name} still waits for its call on line {line}."),
                None => format!("From here the same steps repeat for ever, with {name} around line {line}."),
            }
        })
        .collect_vec()
}
