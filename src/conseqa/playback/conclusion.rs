//! Says what went wrong, marks the steps that clash, and explains a cycle edge by edge.

use itertools::Itertools;

use super::script::place_of;
use super::wording::Wording;
use crate::conseqa::model::{EffectKind, Model};
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::{Dependency, Detail, Event, Parties, Violation};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::record::Wait;
use crate::finding::anomaly::{self, DependencyKind};
use crate::finding::trace::{Cycle, Edge, Trace};

pub fn conclude(words: &mut Wording<'_, '_>, steps: &[&Taken], violation: &Violation, trace: &mut Trace) {
    let model = words.code.model;
    let last = steps.len() - 1;
    // Clocks count from 1.
    let earlier = violation.earlier.map(|clock| clock - 1);
    trace.culprit = violation.culprit.name(model).to_owned();
    trace.clash = earlier.into_iter().chain([last]).dedup().collect();
    trace.cycle = match &violation.detail {
        Detail::Anomaly(cycle) => Some(anomaly(words, cycle, trace)),
        Detail::Deadlock => deadlock(words, steps, trace),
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
    let members = cycle.iter().flat_map(|cycle| &cycle.edges).map(|edge| &edge.from).sorted().join(" and ");
    let anomaly = cycle.map_or("", |cycle| &cycle.name);
    let work = if let Detail::Undone(work) = violation.detail { work.name(model) } else { "" };
    (violation.sentence)(&Parties {
        culprit,
        system: &system,
        first,
        second,
        members: &members,
        anomaly,
        work,
    })
}

fn anomaly(words: &mut Wording<'_, '_>, cycle: &[Dependency], trace: &Trace) -> Cycle {
    let edge = |dependency: &Dependency| {
        let (object, steps) = (dependency.row.object(), dependency.steps.map(|clock| clock - 1));
        let [from, to] = steps.map(|step| trace.steps[step].actor.clone());
        let row = words.row(dependency.row);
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
    Cycle {
        name: anomaly::name(cycle.iter().map(|edge| edge.kind)).to_owned(),
        edges: cycle.iter().map(edge).collect(),
    }
}

fn deadlock(words: &mut Wording<'_, '_>, steps: &[&Taken], trace: &Trace) -> Option<Cycle> {
    let taken = steps.last()?;
    let cycle = taken.log.events.iter().find_map(|event| match event {
        Event::Deadlocked { cycle, .. } => Some(words.terms.records::<Wait>(*cycle)),
        _ => None,
    })?;
    let latest_step = |attempt: usize| {
        let uid = taken.after.attempts[attempt].uid;
        steps
            .iter()
            .rposition(|step| step.log.actor.is_some_and(|actor| step.after.attempts[actor].uid == uid))
    };
    let edge = |&Wait { attempt: waiter, clock }: &Wait| {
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
