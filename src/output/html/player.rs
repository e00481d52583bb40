//! What the trace player shows, from one of our traces or from the bare steps of a report.

use itertools::Itertools;
use serde::Serialize;

use crate::finding::trace::{
    Actor, ActorKind, Assertion, Bounds, Cause, Change, Choice, Cycle, Ending, Event, Fields, Premise,
};
use crate::finding::trace::{Step, StepKind, Trace};
use crate::output::report::TraceStep;
use crate::output::sequence::{Arrow, arrows};
use crate::source::Location;

/// The lane of a report's steps that name no actor.
const ENVIRONMENT: &str = "environment";

#[derive(Default, Serialize)]
pub struct Player<'a> {
    /// The steps come from a report, so they hold no state.
    bare: bool,
    conclusion: &'a str,
    bounds: Option<Bounds>,
    maybe_longer: bool,
    lanes: Vec<Actor>,
    frames: Vec<Frame<'a>>,
    declared: &'a [Premise],
    assumed: &'a [Premise],
    cycle: Option<&'a Cycle>,
    scenario: Option<&'a str>,
    assertion: Option<&'a Assertion>,
    remarks: &'a [String],
}

#[derive(Default, Serialize)]
pub struct Frame<'a> {
    actor: &'a str,
    description: &'a str,
    /// The sort of fault or repeat, in a word or two.
    fault: Option<&'static str>,
    clash: bool,
    /// The actor has a transaction open after the step.
    in_transaction: bool,
    ending: Option<Ending>,
    arrows: Vec<Arrow<'a>>,
    values: Vec<Values<'a>>,
    choices: &'a [Choice],
    changes: &'a [Change],
    location: Option<&'a Location>,
    details: &'a [String],
    variables: Fields,
}

/// A payload or a row that a step handles.
#[derive(Serialize)]
struct Values<'a> {
    title: String,
    fields: &'a Fields,
}

impl<'a> Player<'a> {
    pub fn of_trace(trace: &'a Trace) -> Self {
        let steps = trace.steps.iter().enumerate();
        let frames = steps.map(|(at, step)| frame(step, trace.clash.contains(&at), trace.scenario.is_some()));
        Self {
            bare: false,
            conclusion: &trace.conclusion,
            bounds: Some(trace.bounds),
            maybe_longer: !trace.smallest,
            lanes: trace.actors.clone(),
            frames: frames.collect(),
            declared: &trace.declared,
            assumed: &trace.assumed,
            cycle: trace.cycle.as_ref(),
            scenario: trace.scenario.as_deref(),
            assertion: trace.assertion.as_ref(),
            remarks: &trace.remarks,
        }
    }

    /// `kind_of` tells what the actor of a report's step is.
    pub fn of_report(steps: &'a [TraceStep], kind_of: impl Fn(&str) -> ActorKind) -> Self {
        let frames = steps.iter().map(bare_frame).collect_vec();
        let lanes = frames.iter().zip(steps).unique_by(|(frame, _)| frame.actor).map(|(frame, step)| Actor {
            name: frame.actor.into(),
            kind: step.actor.as_deref().map_or(ActorKind::Outside, &kind_of),
            subject: step.actor.clone(),
        });
        Self { bare: true, lanes: lanes.collect(), frames, ..Self::default() }
    }
}

/// In our own reports, a description starts with the attempt's name and ends with the step's marks.
fn bare_frame(step: &TraceStep) -> Frame<'_> {
    let (text, fault) = without_mark(&step.description, " [fault]");
    let (text, clash) = without_mark(text, " [clash]");
    let actor = step.actor.as_deref().unwrap_or(ENVIRONMENT);
    let attempt = text.splitn(4, ' ').collect_tuple().and_then(|(operation, word, number, rest)| {
        let is_name = actor.ends_with(operation) && word == "attempt" && number.parse::<u32>().is_ok();
        is_name.then(|| (&text[..text.len() - rest.len() - 1], rest))
    });
    let (actor, description) = attempt.unwrap_or((actor, text));
    Frame { actor, description, fault: fault.then_some("fault"), clash, ..Frame::default() }
}

fn without_mark<'a>(text: &'a str, mark: &str) -> (&'a str, bool) {
    text.strip_suffix(mark).map_or((text, false), |rest| (rest, true))
}

pub fn frame(step: &Step, clash: bool, is_of_sketch: bool) -> Frame<'_> {
    let ending = step.events.iter().find_map(|event| match event {
        Event::Ended { how } => Some(*how),
        _ => None,
    });
    let closes = |event: &Event| matches!(event, Event::Rejected { .. } | Event::Committed { .. });
    Frame {
        actor: &step.actor,
        description: &step.description,
        fault: fault(step, ending),
        clash,
        in_transaction: match is_of_sketch {
            true => step.in_transaction,
            false => {
                matches!(step.name.kind, StepKind::Statement | StepKind::Wait)
                    && ending.is_none()
                    && !step.events.iter().any(closes)
            }
        },
        ending,
        arrows: arrows(step),
        values: step.events.iter().flat_map(values).filter(|values| !values.fields.is_empty()).collect(),
        choices: &step.choices,
        changes: &step.changes,
        location: step.location.as_ref(),
        details: &step.details,
        variables: step.variables.clone(),
    }
}

fn fault(step: &Step, ending: Option<Ending>) -> Option<&'static str> {
    let cause = step.events.iter().find_map(|event| match event {
        Event::Started { cause, .. } => Some(*cause),
        _ => None,
    });
    match (step.name.kind, ending, cause) {
        (StepKind::Crash, ..) | (_, Some(Ending::Crashed), _) => Some("crash"),
        (StepKind::Abort, ..) | (_, Some(Ending::Aborted), _) => Some("abort"),
        (StepKind::Stale, ..) => Some("stale worker"),
        (StepKind::Timeout, ..) => Some("timeout"),
        (StepKind::Clock | StepKind::Replica, ..) => step.fault.then_some("delay"),
        (.., Some(Cause::Redrive)) => Some("retry"),
        (.., Some(Cause::Duplicate)) => Some("duplicate"),
        (.., Some(Cause::Takeover)) => Some("takeover"),
        _ => step.fault.then_some("fault"),
    }
}

fn values(event: &Event) -> Vec<Values<'_>> {
    let titled = |title: String, fields| Values { title, fields };
    match event {
        Event::Started { schema, payload, .. } | Event::Published { schema, payload, .. } => {
            vec![titled(schema.clone(), payload)]
        }
        Event::Requested { input, payload, .. } => vec![titled(format!("sent to {input}"), payload)],
        Event::Returned { variant, payload, .. } => vec![titled(format!("returned {variant}"), payload)],
        Event::Read { object, rows, .. } => {
            rows.iter().map(|row| titled(format!("read from {object}"), row)).collect()
        }
        Event::Wrote { object, values, .. } => vec![titled(format!("written to {object}"), values)],
        _ => Vec::new(),
    }
}
