//! Dependencies between committed transactions, and their cycles.

use std::collections::VecDeque;

use itertools::Itertools;

use super::history::Execution;
use crate::conseqa::system::code::ir::{RowAction, RowOp};
use crate::conseqa::system::event::Dependency;
use crate::conseqa::system::record::{Change, LoggedOp};
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::anomaly::DependencyKind;

/// Its ends are places in the history.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    why: Dependency,
}

/// For each ordered pair of executions, the dependency that names an anomaly best.
pub fn between(step: &mut Stepper<'_>, history: &[Execution<'_>]) -> Step<Vec<Edge>> {
    let mut edges = Vec::new();
    for ((a, one), (b, other)) in history.iter().enumerate().cartesian_product(history.iter().enumerate()) {
        for change in other.changes.iter().filter(|_| a != b) {
            let edge = |kind, slot, clock: usize| {
                let (mut ends, mut steps) = ([a, b], [clock, other.clock]);
                if kind == DependencyKind::WriteRead {
                    ends.reverse();
                    steps.reverse();
                }
                let transactions = ends.map(|end| history[end].body.id);
                Edge {
                    from: ends[0],
                    to: ends[1],
                    why: Dependency { kind, steps, transactions, row: change.id, slot },
                }
            };
            if let Some(slot) = overwritten(step, one, change).filter(|_| a < b) {
                edges.push(edge(DependencyKind::WriteWrite, Some(slot), one.clock));
            }
            for (op, logged) in one.statements() {
                let Some(slot) = affected(step, op, logged, change)? else { continue };
                let kind = match slot {
                    _ if b < logged.seen.index() => DependencyKind::WriteRead,
                    Some(_) => DependencyKind::ReadWrite,
                    None => DependencyKind::Phantom,
                };
                edges.push(edge(kind, slot, logged.clock.index()));
            }
        }
    }
    edges.sort_unstable();
    edges.dedup_by_key(|edge| (edge.from, edge.to));
    Ok(edges)
}

/// A field, other than the version, that both the execution and the change wrote.
fn overwritten(step: &mut Stepper<'_>, execution: &Execution<'_>, change: &Change) -> Option<usize> {
    let own = execution.changes.iter().find(|own| own.id == change.id)?;
    let (mine, theirs) = (step.terms.parts(own.slots), step.terms.parts(change.slots));
    let version = step.code.table(change.id.object()).version;
    mine.iter()
        .filter(|slot| theirs.contains(slot))
        .map(|slot| slot.index())
        .find(|&slot| Some(slot) != version)
}

/// Whether a change matters to a statement: through a field, or by a row entering or leaving its selector.
fn affected(
    step: &mut Stepper<'_>,
    op: &RowOp,
    logged: &LoggedOp,
    change: &Change,
) -> Step<Option<Option<usize>>> {
    if op.object != change.id.object() {
        return Ok(None);
    }
    let pattern = logged.operands.pattern;
    let before = step.matches(op.object, change.old, pattern)?;
    if before != step.matches(op.object, change.new, pattern)? {
        return Ok(Some(None));
    }
    let read = match &op.action {
        RowAction::Read { slots, .. } => &slots[..],
        _ => &[],
    };
    let written = step.terms.parts(change.slots);
    let mut looked_at = read.iter().map(|(slot, _)| *slot).chain(op.tested_slots());
    Ok(looked_at.find(|&slot| before && written.contains(&Value::number(slot))).map(Some))
}

/// The shortest cycle through an execution.
pub fn cycle(edges: &[Edge], through: usize) -> Option<Vec<Dependency>> {
    let mut pending = VecDeque::from([(through, Vec::new())]);
    let mut visited = Vec::new();
    while let Some((at, path)) = pending.pop_front() {
        for &Edge { to, why, .. } in edges.iter().filter(|edge| edge.from == at) {
            let path = [&path[..], &[why]].concat();
            if to == through {
                return Some(path);
            }
            if !visited.contains(&to) {
                visited.push(to);
                pending.push_back((to, path));
            }
        }
    }
    None
}
