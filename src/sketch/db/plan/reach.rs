//! All that a write can set off: defaults, checks, foreign keys and their cascades.

use super::Planner;
use crate::sketch::db::catalog::{ForeignKey, Reaction, TableExpr, Touch, bit};
use crate::sketch::db::syntax::Span;
use crate::sketch::db::tree::{Effect, Expr, Op};

#[derive(Clone, PartialEq)]
enum Change {
    Insert,
    Update(Vec<usize>),
    Delete,
}

impl Planner<'_> {
    pub(super) fn note_effects(&mut self, expr: &Expr, span: Span) {
        for part in expr.parts() {
            match part.op {
                Op::Effect(Effect::NextValue(sequence) | Effect::SetValue(sequence)) => {
                    self.facts.uses_sequence = true;
                    if let Some(reason) = &self.catalog.sequences[sequence].refusal {
                        self.refuse_for(span, reason);
                    }
                }

                Op::Effect(Effect::AdvisoryLock { .. }) => {
                    _ = self.unsupported(span, "an advisory lock in a default", "")
                }
                _ => {}
            }
        }
    }

    /// The statement can evaluate this expression of the schema.
    pub(super) fn include(&mut self, part: &TableExpr, span: Span) {
        self.facts.timing.include(&part.timing);
        self.note_effects(&part.expr, span);
    }

    pub(super) fn reach_by_insert(&mut self, table: usize, span: Span) {
        self.reach(table, Change::Insert, span);
    }

    pub(super) fn reach_by_update(&mut self, table: usize, columns: Vec<usize>, span: Span) {
        self.reach(table, Change::Update(columns), span);
    }

    pub(super) fn reach_by_delete(&mut self, table: usize, span: Span) {
        self.reach(table, Change::Delete, span);
    }

    fn reach(&mut self, table: usize, change: Change, span: Span) {
        let catalog = self.catalog;
        let (mut reached, mut next) = (vec![(table, change)], 0);
        while let Some((index, change)) = reached.get(next).cloned() {
            next += 1;
            let table = &catalog.tables[index];
            self.facts.writes |= bit(index);
            self.facts.touches.push((index, Touch::Writes));
            let is_key = |&column: &usize| table.is_key_column(column);
            let has_generated_key =
                (0..table.columns.len()).any(|at| is_key(&at) && table.columns[at].generated.is_some());
            match &change {
                Change::Insert => self.facts.upheaval.inserts |= bit(index),
                Change::Delete => self.facts.upheaval.deletes |= bit(index),
                Change::Update(columns) if has_generated_key || columns.iter().any(is_key) => {
                    self.facts.upheaval.rekeys |= bit(index)
                }
                Change::Update(_) => {}
            }
            table.refusal.iter().for_each(|reason| self.refuse_for(span, reason));
            if change != Change::Delete {
                table.write_refusal.iter().for_each(|reason| self.refuse_for(span, reason));
                let generated = table.columns.iter().filter_map(|column| column.generated.as_ref());
                table
                    .checks
                    .iter()
                    .map(|(_, check)| check)
                    .chain(generated)
                    .for_each(|part| self.include(part, span));
                // Even an update of other columns checks the reference, if the row was written before.
                catalog
                    .foreign_keys
                    .iter()
                    .filter(|key| key.child == index)
                    .for_each(|key| self.look_up(key, key.parent, span));
            }
            for key in catalog.foreign_keys.iter().filter(|key| key.parent == index) {
                let is_changed = |columns: &[usize]| {
                    key.parent_columns
                        .iter()
                        .any(|at| columns.contains(at) || table.columns[*at].generated.is_some())
                };
                let reaction = match &change {
                    Change::Delete => &key.on_delete,
                    Change::Update(columns) if is_changed(columns) => &key.on_update,
                    _ => continue,
                };
                self.look_up(key, key.child, span);
                self.look_up(key, key.parent, span);
                let effect = match reaction {
                    Reaction::NoAction | Reaction::Restrict => continue,
                    Reaction::Cascade if change == Change::Delete => Change::Delete,
                    Reaction::SetDefault(columns) => {
                        columns.iter().for_each(|&column| {
                            _ = self.column_value(key.child, column, (None, span), false)
                        });
                        Change::Update(key.columns.clone())
                    }
                    Reaction::Cascade | Reaction::SetNull(_) => Change::Update(key.columns.clone()),
                };
                if !reached.contains(&(key.child, effect.clone())) {
                    reached.push((key.child, effect));
                }
            }
        }
    }

    fn look_up(&mut self, key: &ForeignKey, table: usize, span: Span) {
        self.facts.reads |= bit(table);
        self.facts.writes |= bit(table);
        key.refusal.iter().for_each(|reason| self.refuse_for(span, reason));
    }
}
