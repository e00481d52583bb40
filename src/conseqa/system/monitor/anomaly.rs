//! Dependencies between committed transactions, their cycles, and the names of anomalies.

use std::collections::VecDeque;

use itertools::Itertools;

use super::history::Execution;
use crate::conseqa::system::code::ir::{RowAction, RowOp};
use crate::conseqa::system::event::{Dependency, DependencyKind};
use crate::conseqa::system::step::{LoggedOp, Step, Stepper};
use crate::conseqa::system::value::Value;

/// `(from, to, why)`, by place in the history.
pub type Edge = (usize, usize, Dependency);

impl Stepper<'_> {
    /// For each ordered pair of executions, the dependency that names an anomaly best.
    pub(super) fn dependencies(&mut self, history: &[Execution<'_>]) -> Step<Vec<Edge>> {
        let mut edges = Vec::new();
        for ((a, one), (b, other)) in history.iter().enumerate().cartesian_product(history.iter().enumerate())
        {
            for change in other.changes.iter().filter(|_| a != b) {
                let edge = |kind, slot, step: usize, forward: bool| {
                    let (object, identity) = (change[0].index(), change[1]);
                    let (mut steps, mut transactions) = ([step, other.clock], [one.body.id, other.body.id]);
                    if !forward {
                        steps.reverse();
                        transactions.reverse();
                    }
                    let dependency = Dependency { kind, steps, transactions, object, identity, slot };
                    if forward { (a, b, dependency) } else { (b, a, dependency) }
                };
                if let Some(slot) = self.overwritten(one, change).filter(|_| a < b) {
                    edges.push(edge(DependencyKind::WriteWrite, Some(slot), one.clock, true));
                }
                for logged in &one.ops {
                    let op = one.handler.row_op_at(logged.pc).expect("only statements on rows are logged");
                    let Some(slot) = self.affected(op, logged, change)? else { continue };
                    edges.push(match slot {
                        _ if b < logged.seen => edge(DependencyKind::WriteRead, slot, logged.clock, false),
                        Some(_) => edge(DependencyKind::ReadWrite, slot, logged.clock, true),
                        None => edge(DependencyKind::Phantom, slot, logged.clock, true),
                    });
                }
            }
        }
        edges.sort_unstable();
        edges.dedup_by_key(|edge| (edge.0, edge.1));
        Ok(edges)
    }

    /// A field, other than the version, that both the execution and the change wrote.
    fn overwritten(&mut self, execution: &Execution<'_>, change: &[Value; 5]) -> Option<usize> {
        let own = execution.changes.iter().find(|own| own[..2] == change[..2])?;
        let (mine, theirs) = (self.terms.parts(own[4]), self.terms.parts(change[4]));
        let version = self.code.names.tables[change[0].index()].version;
        mine.iter()
            .filter(|slot| theirs.contains(slot))
            .map(|slot| slot.index())
            .find(|&slot| Some(slot) != version)
    }

    /// Whether a change matters to a statement: through a field, or by a row entering or leaving its selector.
    fn affected(
        &mut self,
        op: &RowOp,
        logged: &LoggedOp,
        change: &[Value; 5],
    ) -> Step<Option<Option<usize>>> {
        let only_locks = matches!(op.action, RowAction::Lock { .. }) && op.guard.is_none();
        if only_locks || op.object.index() != change[0].index() {
            return Ok(None);
        }
        let pattern = logged.operands.pattern;
        let (before, after) =
            (self.matches(op.object, change[2], pattern)?, self.matches(op.object, change[3], pattern)?);
        if before != after {
            return Ok(Some(None));
        }
        let read = match &op.action {
            RowAction::Read { slots, .. } => &slots[..],
            _ => &[],
        };
        let written = self.terms.parts(change[4]);
        let mut looked_at = read.iter().map(|(slot, _)| *slot).chain(op.tested_slots());
        Ok(looked_at.find(|&slot| before && written.contains(&Value::number(slot))).map(Some))
    }
}

/// The shortest cycle through an execution.
pub fn cycle(edges: &[Edge], through: usize) -> Option<Vec<Dependency>> {
    let mut pending = VecDeque::from([(through, Vec::new())]);
    let mut visited = Vec::new();
    while let Some((at, path)) = pending.pop_front() {
        for &(_, to, dependency) in edges.iter().filter(|edge| edge.0 == at) {
            let path = [&path[..], &[dependency]].concat();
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

impl Dependency {
    /// The name of the anomaly that a cycle shows.
    pub fn name(cycle: &[Self]) -> &'static str {
        let count = |kind| cycle.iter().filter(|edge| edge.kind == kind).count();
        if count(DependencyKind::Phantom) > 0 {
            "phantom"
        } else if count(DependencyKind::WriteWrite) > 0 {
            "lost update"
        } else if count(DependencyKind::ReadWrite) > 1 {
            "write skew"
        } else {
            "read skew"
        }
    }
}
