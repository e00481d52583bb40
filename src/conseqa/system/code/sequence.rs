//! What the other statements of its transaction mean for a statement.

use super::ir::{Leaf, RowAction, RowOp, Statement};
use super::table::Table;

pub fn relate(tables: &[Table], statements: &mut [Statement]) {
    for at in 0..statements.len() {
        let (before, rest) = statements.split_at_mut(at);
        let Some((Statement { rows: Some(op), .. }, after)) = rest.split_first_mut() else { continue };
        let (table, later) = (&tables[op.object.index()], || after.iter().flat_map(|next| &next.rows));
        let may_miss = op.pinned && op.guard.is_none() && op.insert.is_none();
        let by_identity = op.selector.iter().all(|(slot, _)| table.identity.contains(slot));
        let may_appear = table.created || table.identity_changes;
        op.held = before.iter().flat_map(|earlier| &earlier.rows).any(|earlier| holds(table, earlier, op));
        op.joins_next = op.only_locks()
            && after
                .first()
                .and_then(|next| next.rows.as_ref())
                .is_some_and(|next| !next.locks() && same_rows(op, next));
        op.remembers_miss =
            may_miss && (may_appear || !by_identity) && later().any(|next| next.object == op.object);
        op.stops_at_miss = may_miss
            && by_identity
            && (may_appear || table.deleted)
            && matches!(op.action, RowAction::Lock { .. } | RowAction::Update)
            && later().any(|next| !same_rows(op, next))
            && !later().any(|next| {
                next.object == op.object && next.insert.is_some()
                    || next.guard.is_some() && same_rows(op, next)
            });
    }
}

fn same_rows(one: &RowOp, other: &RowOp) -> bool {
    let within = |a: &RowOp, b: &RowOp| a.selector.iter().all(|part| b.selector.contains(part));
    one.object == other.object
        && !matches!(other.action, RowAction::Insert)
        && within(one, other)
        && within(other, one)
}

/// Whether every row that `later` can find is one that `earlier` has locked exclusively.
fn holds(table: &Table, earlier: &RowOp, later: &RowOp) -> bool {
    let covers = |slot: usize, leaf: Option<Leaf>| leaf.is_some() && later.identity_leaf(slot) == leaf;
    let covered = || match earlier.action {
        RowAction::Insert => table.identity.iter().all(|&slot| covers(slot, earlier.identity_leaf(slot))),
        _ => earlier.selector.iter().all(|&(slot, leaf)| covers(slot, Some(leaf))),
    };
    // A row that was not found stays missing, except to a statement that would create it.
    let is_sure = earlier.insert.is_some() || earlier.guard.is_some();
    let none_appears = !table.created || earlier.pinned && (is_sure || later.insert.is_none());
    // An insert takes a row even for an absent identity, which no selector matches.
    !matches!(later.action, RowAction::Insert)
        && earlier.object == later.object
        && earlier.exclusive()
        && covered()
        && none_appears
        && !table.locked_by_value
        && !table.identity_changes
}
