//! Dependencies between committed transactions, and their cycles.

use std::collections::VecDeque;

use itertools::Itertools;

use super::history::Execution;
use crate::conseqa::system::code::ir::{RowAction, RowOp};
use crate::conseqa::system::event::Dependency;
use crate::conseqa::system::record::{Change, LoggedOp, RowId};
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
            let edge = |kind, slot: Option<usize>, clock: usize, incidental| {
                let (mut ends, mut steps) = ([a, b], [clock, written_at(other, change, slot)]);
                if kind == DependencyKind::WriteRead {
                    ends.reverse();
                    steps.reverse();
                }
                let transactions = ends.map(|end| history[end].body.id);
                let why = Dependency { kind, incidental, steps, transactions, row: change.id, slot };
                Edge { from: ends[0], to: ends[1], why }
            };
            let own = one.changes.iter().find(|own| own.id == change.id);
            let shared = own.map(|own| written_by_both(step, own, change)).unwrap_or_default();
            for (own, &slot) in itertools::iproduct!(own.filter(|_| a < b), &shared) {
                let lost = missed(step, other, a, own, slot)?;
                edges.push(edge(
                    DependencyKind::WriteWrite,
                    Some(slot),
                    written_at(one, own, Some(slot)),
                    !lost,
                ));
            }
            for (op, logged) in one.statements() {
                let Some(slot) = affected(step, op, logged, change)? else { continue };
                let kind = match slot {
                    _ if b < logged.seen.index() => DependencyKind::WriteRead,
                    Some(_) => DependencyKind::ReadWrite,
                    None => DependencyKind::Phantom,
                };
                edges.push(edge(
                    kind,
                    slot,
                    logged.clock.index(),
                    slot.is_none_or(|slot| !shared.contains(&slot)),
                ));
            }
        }
    }
    edges.sort_unstable();
    edges.dedup_by_key(|edge| (edge.from, edge.to));
    Ok(edges)
}

/// The fields, other than the version, that two changes of one row both wrote.
fn written_by_both(step: &mut Stepper<'_>, one: &Change, other: &Change) -> Vec<usize> {
    let (mine, theirs) = (step.terms.parts(one.slots), step.terms.parts(other.slots));
    let version = step.code.table(one.id.object()).version;
    let shared = mine.iter().filter(|slot| theirs.contains(slot)).map(|slot| slot.index());
    shared.filter(|&slot| Some(slot) != version).collect()
}

/// Whether the execution read the slot without the change that the commit at `place` made to it.
fn missed(
    step: &mut Stepper<'_>,
    reader: &Execution<'_>,
    place: usize,
    change: &Change,
    slot: usize,
) -> Step<bool> {
    for (op, logged) in reader.statements().filter(|(_, logged)| logged.seen.index() <= place) {
        let reads =
            matches!(&op.action, RowAction::Read { slots, .. } if slots.iter().any(|read| read.0 == slot));
        if reads && affected(step, op, logged, change)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The clock of the statement that last wrote the slot of a row, or the row at all; else that of the commit.
fn written_at(execution: &Execution<'_>, change: &Change, slot: Option<usize>) -> usize {
    let wrote = |&(op, rows, _): &(&RowOp, &[RowId], usize)| {
        rows.contains(&change.id) && slot.is_none_or(|slot| op.creates_or_deletes() || op.assigns(slot))
    };
    execution.writes.iter().copied().rfind(wrote).map_or(execution.clock, |(.., clock)| clock)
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
