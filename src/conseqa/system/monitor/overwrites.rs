//! The hazard of a stale replay: a repeated write undoes what another request wrote in between.

use crate::conseqa::model::TransactionId;
use crate::conseqa::system::event::{Breach, Event};
use crate::conseqa::system::ground::Owner;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;

impl Stepper<'_> {
    /// Keeps records `[message, site, signature, cells]` of the subject's commits. `cells` has records
    /// `[object, identity, slot, clock]` of what other messages have written since.
    pub(super) fn watch_overwrites(&mut self, event: Event, transaction: TransactionId) {
        let Event::Committed { body, changes } = event else { return };
        let (handler, message) = (self.handler(), self.world.job_of(self.me).message);
        let body = &handler.bodies[body];
        let site = Value::number(handler.code[body.commit].step.index());
        let signature = if body.id == transaction { self.signature() } else { Value::NONE };
        let written = self.written_cells(changes);
        let mut commits = self.recall::<4>(Value::NONE).to_vec();
        for commit in &mut commits {
            let mut cells = self.terms.records::<4>(commit[3]).to_vec();
            if commit[..2] == [message, site]
                && !signature.is_none()
                && !self.writes_differ(commit[2], signature)
            {
                let undone = cells
                    .iter()
                    .find(|cell| written.iter().any(|(at, changed)| *changed && cell[..3] == *at));
                undone.into_iter().for_each(|cell| {
                    self.violate(Breach::StaleReplay, Owner::Transaction(transaction), Some(cell[3]))
                });
            }
            cells.retain(|cell| written.iter().all(|(at, _)| cell[..3] != *at));
            if commit[0] != message {
                cells.extend(
                    written
                        .iter()
                        .map(|&([object, identity, slot], _)| [object, identity, slot, self.clock()]),
                );
            }
            cells.sort_unstable();
            commit[3] = self.terms.list(&cells);
        }
        if !signature.is_none() {
            commits.push([message, site, signature, Value::NONE]);
        }
        commits.sort_unstable();
        commits.dedup();
        self.rewrite_notes(Value::NONE, &commits);
    }

    /// Each field that a commit wrote, and whether its value changed.
    fn written_cells(&mut self, changes: Value) -> Vec<([Value; 3], bool)> {
        let mut cells = Vec::new();
        for &[object, identity, old, new, slots] in self.terms.records(changes) {
            let table = &self.code.names.tables[object.index()];
            let (old, new) = (self.terms.parts(old), self.terms.parts(new));
            for &slot in self.terms.parts(slots) {
                let counts =
                    table.version != Some(slot.index()) && self.slice.is_live(table.vars + slot.index());
                if counts && self.slice.followed_objects.contains(object.index()) {
                    cells.push(([object, identity, slot], old.get(slot.index()) != new.get(slot.index())));
                }
            }
        }
        cells
    }
}
