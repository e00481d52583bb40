//! What attempts of one handler must have in common, given some values on which they agree.

use itertools::Itertools;

use super::ir::{Body, Call, CommitKey, Derivation, Handler, Leaf, Op, Pc, Produced, Register};
use super::program::Code;
use crate::conseqa::model::{Disposition, EffectKind, ExternalIdempotency, ResultReplay};
use crate::conseqa::system::fact::Owner;

/// A register is traced to its source through at most this many others, since two may name each other.
const MOST_HOPS: usize = 3;

pub struct Agreed<'a> {
    pub code: &'a Code<'a>,
    pub handler: &'a Handler,
    pub given: Vec<Leaf>,
    /// Unspecified facts may go the bad way.
    pub assuming: bool,
}

impl Agreed<'_> {
    pub fn on(&self, leaf: &Leaf) -> bool {
        self.leaf_within(leaf, MOST_HOPS)
    }

    pub fn field(&self, register: Register, slot: usize) -> bool {
        self.field_within(register, slot, MOST_HOPS)
    }

    pub fn makes_same(&self, values: &Derivation) -> bool {
        values.fields.iter().all(|field| self.produced_within(values, field, MOST_HOPS))
    }

    fn all_within<'l>(&self, leaves: impl IntoIterator<Item = &'l Leaf>, hops: usize) -> bool {
        leaves.into_iter().all(|leaf| self.leaf_within(leaf, hops))
    }

    fn leaf_within(&self, leaf: &Leaf, hops: usize) -> bool {
        match *leaf {
            _ if self.given.contains(leaf) => true,
            Leaf::Const(_) => true,
            Leaf::Payload { .. } => false,
            Leaf::Local { register, slot, .. } => {
                hops > 0
                    && (self.field_within(register, slot, hops - 1) || self.result_within(register, hops - 1))
            }
        }
    }

    fn field_within(&self, register: Register, slot: usize, hops: usize) -> bool {
        let Some((prepare, body)) = self.handler.filler(register) else { return false };
        match body.filter(|body| body.exports.contains(&register)).map(|body| &body.key) {
            Some(CommitKey::By(key)) => self.all_within(key, hops),
            _ => self.produced_within(&prepare.values, &prepare.values.fields[slot], hops),
        }
    }

    fn produced_within(&self, values: &Derivation, field: &Produced, hops: usize) -> bool {
        match (field.sole_copy(), &values.roots) {
            (Some(leaf), _) => self.leaf_within(&leaf, hops),
            (None, Some(roots)) => self.all_within(roots.iter().chain(&field.copies), hops),
            (None, None) => false,
        }
    }

    /// The register holds the result of an external call whose key is agreed, and has one result.
    fn result_within(&self, register: Register, hops: usize) -> bool {
        let calls = self.handler.calls().map(|(_, call)| call);
        let Ok(call) = calls.filter(|call| call.result == Some(register)).exactly_one() else { return false };
        let EffectKind::External(external) = &self.code.model[call.effect].kind else { return false };
        let lasts = |disposition| match disposition {
            Disposition::Terminal => true,
            Disposition::Unspecified => !self.assuming,
            Disposition::Retryable => false,
        };
        let mut errors = external.result.iter().flat_map(|result| &result.errors);
        external.replay.value == ResultReplay::ReplayStable
            && errors.all(|error| lasts(error.disposition.value))
            && call.key.as_ref().is_some_and(|key| self.all_within(key, hops))
    }

    /// Whether two of them can take different arms at `pc`.
    pub fn can_part(&self, pc: Pc) -> bool {
        !matches!(self.handler.code[pc].op, Op::Match { result, .. } if self.result_within(result, MOST_HOPS))
    }

    /// Whether two of them can both do the work at `pc`.
    pub fn repeats(&self, pc: Pc) -> bool {
        let once = |body: &Body| {
            matches!(&body.key, CommitKey::By(key) if self.all_within(key, MOST_HOPS))
                || self.code.commits_once_per(body, |leaf| self.on(leaf))
        };
        !self.handler.body_at(pc).is_some_and(once)
    }

    /// Whether two commits of the body can differ in what they select or assign.
    pub fn writes_can_differ(&self, body: &Body) -> bool {
        body.row_ops().filter(|op| op.writes()).any(|op| {
            !op.selector.iter().all(|(_, leaf)| self.on(leaf))
                || !op.assign.iter().chain(&op.insert).all(|values| self.makes_same(values))
        })
    }

    /// Whether the work of two of them at `pc` can violate idempotency, with a culprit that `counts`.
    pub fn can_double(&self, pc: Pc, counts: impl Fn(Owner) -> bool) -> bool {
        let committed = self.handler.body_at(pc).filter(|body| body.commit == pc);
        let writes =
            committed.is_some_and(|body| counts(Owner::Transaction(body.id)) && self.writes_can_differ(body));
        let mut calls =
            self.handler.calls_at(pc).into_iter().filter(|call| counts(Owner::Effect(call.effect)));
        (writes || calls.any(|call| self.call_can_double(call))) && self.repeats(pc)
    }

    fn call_can_double(&self, call: &Call) -> bool {
        if let EffectKind::External(external) = &self.code.model[call.effect].kind {
            return match external.idempotency.value {
                ExternalIdempotency::SideEffectFree => false,
                ExternalIdempotency::IdenticalPerIdentity => {
                    !call.key.iter().flatten().all(|leaf| self.on(leaf))
                }
                ExternalIdempotency::Distinguishable | ExternalIdempotency::Unspecified => true,
            };
        }
        let width = self.handler.registers[call.register].vars.len();
        self.assuming && self.code.wiring.missing_identity(call.effect).is_some()
            || !(0..width).all(|slot| self.field(call.register, slot))
    }
}
