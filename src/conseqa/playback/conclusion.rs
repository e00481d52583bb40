//! Says what went wrong, and marks the steps that clash.

use itertools::Itertools;

use super::cycles;
use super::wording::Wording;
use crate::conseqa::model::EffectKind;
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::{Detail, Parties, Violation};
use crate::conseqa::system::fact::Owner;
use crate::finding::trace::{Cycle, Trace};

pub fn conclude(words: &mut Wording<'_, '_>, steps: &[&Taken], violation: &Violation, trace: &mut Trace) {
    let model = words.code.model;
    let last = steps.len() - 1;
    // Clocks count from 1.
    let earlier = violation.earlier.map(|clock| clock - 1);
    trace.culprit = violation.culprit.name(model).to_owned();
    trace.clash = earlier.into_iter().chain([last]).dedup().collect();
    trace.cycle = match &violation.detail {
        Detail::Anomaly(cycle) => Some(cycles::anomaly(words, cycle, trace)),
        Detail::Deadlock(cycle) => {
            let waits = words.terms.records(*cycle);
            Some(cycles::deadlock(words, waits, steps, trace))
        }
        _ => None,
    };
    if let Some(cycle) = &trace.cycle {
        trace.clash = clash(cycle, last).into_iter().sorted().dedup().collect();
    }
    let actors = [earlier.unwrap_or(last), last].map(|step| trace.steps[step].actor.as_str());
    trace.conclusion = sentence(words, violation, actors, trace.cycle.as_ref());
}

fn clash(cycle: &Cycle, last: usize) -> Vec<usize> {
    let of_kind = |kind: &str| cycle.edges.iter().find(|edge| edge.kind == kind);
    match (cycle.name.as_str(), of_kind("write-write")) {
        ("deadlock", _) => cycle.edges.iter().flat_map(|edge| edge.steps).collect(),
        ("lost update", Some(overwrite)) => overwrite.steps.to_vec(),
        _ => {
            let telling = of_kind("read-write").or(cycle.edges.last());
            vec![telling.map_or(last, |edge| edge.steps[0].min(edge.steps[1])), last]
        }
    }
}

fn sentence(
    words: &mut Wording<'_, '_>,
    violation: &Violation,
    [first, second]: [&str; 2],
    cycle: Option<&Cycle>,
) -> String {
    let model = words.code.model;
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
    let field = match violation.detail {
        Detail::Erased(row, slot) => &words.cell(row, Some(slot)),
        _ => "",
    };
    (violation.sentence)(&Parties {
        culprit,
        system: &system,
        first,
        second,
        members: &members,
        anomaly,
        work,
        field,
    })
}
