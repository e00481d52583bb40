//! The hazard of a repeated write that undoes what another request wrote in between.

use itertools::Itertools;

use crate::conseqa::model::{Model, TransactionId};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{Body, Handler, HandlerId, RowOp};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, HazardClaim, Notes, Property, Touches};
use crate::conseqa::system::record::{Change, RowId, records};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::value::Value;
use crate::finding::Hazard;

struct StaleReplay(TransactionId);

records! {
    /// A commit of the subject.
    struct Commit {
        message: Value,
        site: Value,
        signature: Value,
        /// Lists the [`Newer`] writes of other messages.
        since: Value,
    }

    struct Cell {
        row: RowId,
        slot: Value,
    }

    struct Newer {
        cell: Cell,
        clock: Value,
    }
}

pub fn all(model: &Model) -> Vec<Goal> {
    model.transaction_ids().map(|id| Box::new(StaleReplay(id)) as Goal).collect()
}

impl Property for StaleReplay {
    fn hazard(&self) -> Option<HazardClaim> {
        Some(HazardClaim {
            kind: Hazard::StaleReplay,
            subject: Owner::Transaction(self.0),
            text: |name| format!("A repeat of {name} never undoes a newer write."),
        })
    }

    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_running(self.0, |body| !body.once_per_message() && body.row_ops().any(RowOp::writes))
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        for &id in subjects {
            slice.parts[id].named = true;
            let bodies = slice.code.handlers[id].bodies.iter().enumerate();
            for (index, body) in bodies.filter(|(_, body)| body.id == self.0) {
                slice.watch_writes(id, index);
                for op in body.row_ops().filter(|op| op.writes()) {
                    slice.watch_writers(op.object, |slot| op.creates_or_deletes() || op.assigns(slot));
                }
            }
        }
    }

    fn can_violate(&self, slice: &Slice<'_>, subjects: &[HandlerId]) -> bool {
        let handlers = || subjects.iter().map(|&id| &slice.code.handlers[id]);
        let repeats = |body: &Body| {
            !slice.recovers_for_its_message(body) && !body.row_ops().any(|op| slice.code.is_one_shot(op))
        };
        !handlers().map(|handler| handler.input).all_equal()
            || handlers().flat_map(Handler::viable_bodies).any(|body| body.id == self.0 && repeats(body))
    }

    fn touches(&self) -> Touches {
        Touches { notes: Notes::ThroughStorage, others: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        let Event::Committed { body, changes } = event else { return Ok(()) };
        let (body, message) = (&step.handler().bodies[body], step.world.job_of(step.me).message);
        let site = step.site(body.commit);
        let signature = if body.id == self.0 { step.signature() } else { Value::NONE };
        let written = written_cells(step, changes);
        let mut commits = step.recall::<Commit>(Value::NONE).to_vec();
        for commit in &mut commits {
            let mut since = step.terms.records::<Newer>(commit.since).to_vec();
            if (commit.message, commit.site) == (message, site)
                && !signature.is_none()
                && !step.writes_differ(commit.signature, signature)
                && let Some(undone) = since.iter().find(|newer| written.contains(&(newer.cell, true)))
            {
                step.violate(Owner::Transaction(self.0), Some(undone.clock), Detail::None, sentence);
            }
            since.retain(|newer| written.iter().all(|(cell, _)| newer.cell != *cell));
            if commit.message != message {
                since.extend(written.iter().map(|&(cell, _)| Newer { cell, clock: step.clock() }));
            }
            since.sort_unstable();
            commit.since = step.terms.list(&since);
        }
        if !signature.is_none() {
            commits.push(Commit { message, site, signature, since: Value::NONE });
        }
        commits.sort_unstable();
        commits.dedup();
        step.rewrite_notes(Value::NONE, &commits);
        Ok(())
    }
}

fn sentence(Parties { first, second, culprit, .. }: &Parties<'_>) -> String {
    format!("{second} repeats an old write of {culprit}, and undoes what {first} wrote in between.")
}

/// Each field that a commit wrote, and whether its value changed.
fn written_cells(step: &mut Stepper<'_>, changes: Value) -> Vec<(Cell, bool)> {
    let mut cells = Vec::new();
    for &Change { id, old, new, slots } in step.terms.records(changes) {
        let table = step.code.table(id.object());
        let (old, new) = (step.terms.parts(old), step.terms.parts(new));
        for &slot in step.terms.parts(slots) {
            let counts = table.version != Some(slot.index()) && step.slice.is_live(table.vars + slot.index());
            if counts && step.slice.followed_objects.contains(id.object().index()) {
                cells.push((Cell { row: id, slot }, old.get(slot.index()) != new.get(slot.index())));
            }
        }
    }
    cells
}
