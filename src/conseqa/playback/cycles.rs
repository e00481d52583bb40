//! Explains the cycle of an anomaly or of a deadlock, edge by edge.

use super::script::attempt_uid;
use super::wording::Wording;
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::Dependency;
use crate::conseqa::system::record::Wait;
use crate::finding::anomaly::{self, DependencyKind};
use crate::finding::trace::{Cycle, Edge, StepKind, Trace};

pub fn anomaly(words: &mut Wording<'_, '_>, cycle: &[Dependency], trace: &Trace) -> Cycle {
    let edge = |dependency: &Dependency| {
        let steps = dependency.steps.map(|clock| clock - 1);
        let [from, to] = steps.map(|step| trace.steps[step].actor.clone());
        let what = words.cell(dependency.row, dependency.slot);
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
    let name = anomaly::name(cycle.iter().map(|edge| edge.kind)).to_owned();
    Cycle { name, edges: cycle.iter().map(edge).collect() }
}

/// Each edge leads from the step that waits to the step that took the lock.
pub fn deadlock(words: &mut Wording<'_, '_>, cycle: &[Wait], steps: &[&Taken], trace: &Trace) -> Cycle {
    let last = steps.len() - 1;
    let edge = |wait: &Wait| {
        let uid = Some(steps[last].after.attempts[wait.attempt.index()].uid);
        let latest = steps.iter().rposition(|step| attempt_uid(step) == uid).unwrap_or(last);
        let waits = if steps[latest].log.kind == Some(StepKind::Wait) { latest } else { last };
        let locks = wait.clock.index() - 1;
        let [from, to] = [latest, locks].map(|step| trace.steps[step].actor.clone());
        let explanation = format!("{from} needs {}, which {to} has locked", words.row(wait.row));
        Edge { from, to, kind: "waits".to_owned(), explanation, steps: [waits, locks] }
    };
    Cycle { name: "deadlock".to_owned(), edges: cycle.iter().map(edge).collect() }
}
