//! Transaction serializability: the commits around a transaction could have run one at a time.

use super::commit_cycle::CommitCycle;
use crate::conseqa::model::TransactionId;
use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{HandlerId, RowAction};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::goal::{Goal, Property, Touches};
use crate::conseqa::system::monitor::{dependencies, history};
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::step::{Step, Stepper};
use crate::conseqa::system::world::World;
use crate::finding::trace::Bounds;

pub struct Serializability(pub TransactionId);

impl Serializability {
    /// Adds a commit to the history and looks for an anomaly. True if the subject conflicts with another.
    pub fn check(&self, step: &mut Stepper<'_>, event: Event) -> Step<bool> {
        let Some(history) = history::record(step, event) else { return Ok(false) };
        let edges = dependencies::between(step, &history)?;
        let is_subject = |at: usize| history[at].body.id == self.0;
        let cycles =
            (0..history.len()).filter(|&at| is_subject(at)).filter_map(|at| dependencies::cycle(&edges, at));
        if let Some(cycle) = cycles.min_by_key(Vec::len)
            && !history::has_serial_order(step, &history)?
        {
            step.violate(Owner::Transaction(self.0), None, Detail::Anomaly(cycle), sentence);
        }
        Ok(edges.iter().any(|edge| is_subject(edge.from) || is_subject(edge.to)))
    }
}

impl Property for Serializability {
    fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        code.handlers_running(self.0, |_| true)
    }

    fn watch(&self, slice: &mut Slice<'_>, subjects: &[HandlerId]) {
        let code = slice.code;
        for (id, index) in history::follow(slice, subjects, self.0) {
            let body = &code.handlers[id].bodies[index];
            slice.need(body.position_leaves());
            for op in body.row_ops() {
                if let RowAction::Read { slots, .. } = &op.action {
                    slice.need_vars(slots.iter().map(|(_, var)| *var));
                }
                slice.need_vars(op.produced().map(|field| code.table(op.object).vars + field.slot));
            }
        }
    }

    /// To compare a commit with a selector can decide what a key is, which the screen would then leave open.
    fn screen(&self, code: &Code<'_>) -> Option<Goal> {
        let decides = |(id, index): (HandlerId, usize)| {
            let mut ops = code.handlers[id].bodies[index].row_ops();
            ops.any(|op| code.may_decide_key(id, op, &op.selector))
        };
        let mut followed = history::connected(code, &self.subjects(code), self.0).into_iter();
        (!followed.any(decides)).then(|| Box::new(CommitCycle(self.0)) as Goal)
    }

    fn can_violate(&self, slice: &Slice<'_>, _: &[HandlerId]) -> bool {
        let logged = |&id: &HandlerId| {
            let bodies = slice.code.handlers[id].bodies.iter().zip(&slice.parts[id].logged);
            bodies.filter_map(|(body, &logged)| logged.then_some(body))
        };
        slice.members.iter().flat_map(logged).any(|body| body.may_be_stepwise(slice.assumptions.any()))
    }

    fn touches(&self) -> Touches {
        Touches { ordered: true, others: true, old_rows: true, ..Touches::default() }
    }

    fn observe(&self, step: &mut Stepper<'_>, event: Event) -> Step {
        if self.check(step, event)? {
            step.situation();
        }
        Ok(())
    }

    fn history_length(&self, step: &mut Stepper<'_>) -> usize {
        history::length(step)
    }

    fn outlasts_subjects(&self, step: &mut Stepper<'_>, world: &World) -> bool {
        history::has_commit_of(step, world, self.0)
    }

    fn situation(&self, _: Bounds) -> (&'static str, &'static str) {
        ("two commits that conflict", "Raise --requests")
    }
}

fn sentence(Parties { anomaly, members, .. }: &Parties<'_>) -> String {
    let (first, rest) = anomaly.split_at(1);
    format!("{}{rest}: {members} give a result that they could not give one at a time.", first.to_uppercase())
}
