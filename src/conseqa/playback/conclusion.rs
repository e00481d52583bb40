//! Says what went wrong, marks the steps that clash, and explains a cycle edge by edge.

use itertools::Itertools;

use super::script::place_of;
use super::wording::Wording;
use crate::conseqa::model::{EffectKind, Model, ObjectId};
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::{Breach, Dependency, DependencyKind, Event, Violation};
use crate::conseqa::system::ground::Owner;
use crate::conseqa::system::value::Value;
use crate::finding::trace::{Cycle, Edge, Trace};

pub fn conclude(words: &mut Wording<'_, '_>, steps: &[&Taken], violation: &Violation, trace: &mut Trace) {
    let model = words.code.model;
    let last = steps.len() - 1;
    // Clocks count from 1.
    let earlier = violation.earlier.map(|clock| clock - 1);
    trace.culprit = violation.culprit.name(model).to_owned();
    trace.clash = earlier.into_iter().chain([last]).dedup().collect();
    trace.cycle = match &violation.breach {
        Breach::Anomaly(cycle) => Some(anomaly(words, cycle, trace)),
        Breach::Deadlock => deadlock(words, steps, trace),
        _ => None,
    };
    if let Some(cycle) = &trace.cycle {
        let telling = cycle.edges.iter().find(|edge| edge.kind == "read-write").or(cycle.edges.last());
        let first = telling.map_or(last, |edge| edge.steps[0].min(edge.steps[1]));
        trace.clash = [first, last].into_iter().dedup().collect();
    }
    let actors = [earlier.unwrap_or(last), last].map(|step| trace.steps[step].actor.as_str());
    trace.conclusion = sentence(model, violation, actors, trace.cycle.as_ref());
}

fn sentence(
    model: &Model,
    violation: &Violation,
    [first, second]: [&str; 2],
    cycle: Option<&Cycle>,
) -> String {
    let culprit = violation.culprit.name(model);
    let system = match violation.culprit {
        Owner::Effect(id) => match &model[id].kind {
            EffectKind::External(external) => format!("{} ({culprit})", external.system),
            _ => culprit.to_owned(),
        },
        _ => culprit.to_owned(),
    };
    let members =
        || cycle.iter().flat_map(|cycle| &cycle.edges).map(|edge| &edge.from).sorted().join(" and ");
    match &violation.breach {
        Breach::AppliedTwice => {
            format!("{system} is called twice for one request, and may do its work twice.")
        }
        Breach::TwoKeys => format!(
            "{system} is called twice for one request under different keys, so it does its work twice."
        ),
        Breach::DifferentWrites => {
            format!("{culprit} commits twice for one request, and the second commit writes something else.")
        }
        Breach::DifferentMessages => format!("{culprit} sends two different payloads for one request."),
        Breach::RepeatedMessage => {
            format!("{culprit} sends one payload twice, and nothing says that it is one message.")
        }
        Breach::RivalArms => format!(
            "{first} and {second} handle one request, but decide differently, and each acts on its decision."
        ),
        Breach::DifferentResults => {
            format!("{first} and {second} answer one request with different results.")
        }
        Breach::ResumedDifferently => {
            format!(
                "{second} resumes after an interruption and commits {culprit} again, with different writes."
            )
        }
        Breach::ResumedAndRefused => {
            format!(
                "{second} resumes after an interruption, but {culprit} refuses it, so the work never finishes."
            )
        }
        Breach::WorkUndone(work) => {
            format!("{culprit} commits, but after the interruption {} never runs.", work.name(model))
        }
        Breach::NotRedriven => {
            format!("{second} is interrupted with work left to do, and nothing starts it again.")
        }
        Breach::AlwaysAbandons => {
            format!("Every path through {culprit} abandons its message, so no attempt can finish it.")
        }
        Breach::Overlap => format!("{first} and {second} have one key, and run at the same time."),
        Breach::Overtaken => format!(
            "{second} has the earlier message, but takes effect after {first}, which has a later one."
        ),
        Breach::OutOfPosition => {
            format!("{second} commits {culprit} after {first} did so with a later position.")
        }
        Breach::Anomaly(edges) => {
            let name = Dependency::name(edges);
            format!(
                "{}{}: {} give a result that they could not give one at a time.",
                name[..1].to_uppercase(),
                &name[1..],
                members()
            )
        }
        Breach::Deadlock => {
            format!("Deadlock: {} each hold a lock that another of them waits for.", members())
        }
        Breach::TwoPayloads => format!(
            "{culprit} sends a second, different payload under one message identity, and consumers never see it."
        ),
        Breach::Refused => {
            format!("{culprit} refuses the first attempt at a message, and the program has no way to go on.")
        }
        Breach::StaleReplay => {
            format!("{second} repeats an old write of {culprit}, and undoes what {first} wrote in between.")
        }
    }
}

fn anomaly(words: &mut Wording<'_, '_>, cycle: &[Dependency], trace: &Trace) -> Cycle {
    let edge = |dependency: &Dependency| {
        let (object, steps) = (ObjectId(dependency.object as u32), dependency.steps.map(|clock| clock - 1));
        let [from, to] = steps.map(|step| trace.steps[step].actor.clone());
        let row = words.row(object, dependency.identity);
        let field =
            dependency.slot.map(|slot| format!("{} of {row}", words.code.row_layout(object)[slot].label));
        let what = field.unwrap_or(row);
        let (kind, explanation) = match dependency.kind {
            DependencyKind::WriteWrite => {
                ("write-write", format!("{to} overwrites {what}, which {from} wrote"))
            }
            DependencyKind::WriteRead => ("write-read", format!("{to} sees {what} as {from} wrote it")),
            DependencyKind::ReadWrite => {
                ("read-write", format!("{from} reads {what} without the change that {to} makes"))
            }
            DependencyKind::Phantom => (
                "read-write",
                format!("{to} moves {what} into or out of a selector, and {from} does not see that"),
            ),
        };
        Edge { from, to, kind: kind.to_owned(), explanation, steps }
    };
    Cycle { name: Dependency::name(cycle).to_owned(), edges: cycle.iter().map(edge).collect() }
}

fn deadlock(words: &mut Wording<'_, '_>, steps: &[&Taken], trace: &Trace) -> Option<Cycle> {
    let taken = steps.last()?;
    let cycle = taken.log.events.iter().find_map(|event| match event {
        Event::Deadlocked { cycle, .. } => Some(words.terms.records::<2>(*cycle)),
        _ => None,
    })?;
    let latest_step = |attempt: usize| {
        let uid = taken.after.attempts[attempt].uid;
        steps
            .iter()
            .rposition(|step| step.log.actor.is_some_and(|actor| step.after.attempts[actor].uid == uid))
    };
    let edge = |&[waiter, clock]: &[Value; 2]| {
        let steps_of_edge = [latest_step(waiter.index())?, clock.index() - 1];
        let [from, to] = steps_of_edge.map(|step| trace.steps[step].actor.clone());
        let locking = steps[steps_of_edge[1]];
        let rows = locking.log.events.iter().find_map(|event| match event {
            Event::Ran { pc, operands, .. } => {
                let op = words.code.handlers[place_of(locking).0.handler()].row_op_at(*pc)?;
                Some(words.rows(op.object, operands.pattern))
            }
            _ => None,
        })?;
        let explanation = format!("{from} needs {rows}, which {to} has locked");
        Some(Edge { from, to, kind: "waits".to_owned(), explanation, steps: steps_of_edge })
    };
    Some(Cycle { name: "deadlock".to_owned(), edges: cycle.iter().filter_map(edge).collect() })
}
