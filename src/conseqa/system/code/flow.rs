//! Facts about the paths through one handler.

use std::collections::BTreeSet;

use super::ir::{Body, Handler, Op, Pc};
use super::program::Code;
use crate::conseqa::system::fact::Owner;

impl Code<'_> {
    /// For each arm of a decision, the writes and effects that can follow it.
    pub fn work_by_arm(&self, handler: &Handler, decision: Pc) -> Vec<BTreeSet<Owner>> {
        let counts = |&pc: &Pc| match &handler.code[pc].op {
            Op::Execute { call, .. } | Op::Launch { call, .. } => {
                !self.model.is_side_effect_free(call.effect)
            }
            Op::Commit { body } => {
                let body = &handler.bodies[*body];
                body.row_ops().any(|op| op.writes()) || body.sends().next().is_some()
            }
            _ => false,
        };
        let work =
            |&arm: &Pc| handler.reachable(arm).filter(counts).filter_map(|pc| handler.work_at(pc)).collect();
        handler.code[decision].op.arms().iter().map(work).collect()
    }

    pub fn is_retryable_arm(&self, handler: &Handler, decision: Pc, arm: usize) -> bool {
        match handler.code[decision].op {
            Op::Match { effect, .. } => self.model.result_type(effect).is_some_and(|ty| ty.is_retryable(arm)),
            _ => false,
        }
    }
}

impl Handler {
    /// The viable instructions at and after `from`.
    pub fn reachable(&self, from: Pc) -> impl Iterator<Item = Pc> {
        self.reachable_without(from, None)
    }

    pub fn reachable_without(&self, from: Pc, avoided: Option<Pc>) -> impl Iterator<Item = Pc> {
        let mut reached = vec![false; self.code.len()];
        reached[from] = true;
        self.pcs().filter(move |&pc| {
            if reached[pc] && Some(pc) != avoided {
                self.successors(pc).into_iter().for_each(|next| reached[next] = true);
            }
            reached[pc]
        })
    }

    pub fn can_finish(&self) -> bool {
        self.pcs().any(|pc| matches!(self.code[pc].op, Op::Complete | Op::Return { .. }))
    }

    /// What a commit leaves to be done: its intents, and all work on every completing path after it.
    pub fn owed_after(&self, body: &Body) -> BTreeSet<Owner> {
        // `None` where no path completes.
        let mut unavoidable: Vec<Option<BTreeSet<Owner>>> = vec![None; self.code.len()];
        for pc in self.pcs().rev().take_while(|&pc| pc > body.commit) {
            let after = self.successors(pc).into_iter().filter_map(|next| unavoidable[next].clone());
            unavoidable[pc] = match &self.code[pc].op {
                Op::Complete | Op::Return { .. } => Some(BTreeSet::new()),
                _ => after.reduce(|a, b| &a & &b).map(|mut work| {
                    work.extend(self.begun_at(pc));
                    work
                }),
            };
        }
        let after = self.code[body.commit].next;
        let intents = self.reachable(after).filter_map(|pc| match &self.code[pc].op {
            Op::Execute { call, .. } if body.exports.contains(&call.register) => {
                Some(Owner::Effect(call.effect))
            }
            _ => None,
        });
        intents.chain(unavoidable[after].take().unwrap_or_default()).collect()
    }

    /// A transaction counts from its first statement, since a rejection also settles it.
    fn begun_at(&self, pc: Pc) -> Option<Owner> {
        match &self.code[pc].op {
            Op::Execute { call, .. } => Some(Owner::Effect(call.effect)),
            _ => self.body_at(pc).filter(|body| body.first == pc).map(|body| Owner::Transaction(body.id)),
        }
    }
}
