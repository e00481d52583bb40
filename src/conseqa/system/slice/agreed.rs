//! What attempts must have in common, given the fields on which their payloads agree.

use super::Slice;
use crate::conseqa::model::{EffectKind, ExternalIdempotency};
use crate::conseqa::system::code::ir::{
    Body, Call, CommitKey, Derivation, Handler, Leaf, Op, Pc, Produced, Register,
};
use crate::conseqa::system::ground::Owner;

/// A register is traced to its source through at most this many others, since two may name each other.
const MOST_HOPS: usize = 3;

/// Some attempts of one handler. Without reduction, nothing is claimed of them.
#[derive(Clone, Copy)]
pub struct Agreed<'a> {
    slice: &'a Slice<'a>,
    pub handler: &'a Handler,
    /// The payload slots on which they all agree.
    stable: &'a [bool],
    hops: usize,
}

impl<'a> Agreed<'a> {
    pub fn new(slice: &'a Slice<'a>, handler: &'a Handler, stable: &'a [bool]) -> Self {
        Self { slice, handler, stable, hops: 0 }
    }

    fn given(&self, leaf: &Leaf) -> bool {
        self.slice.reduced
            && match *leaf {
                Leaf::Const(_) => true,
                Leaf::Payload { slot, .. } => self.stable[slot],
                Leaf::Local { register, slot, .. } => {
                    let next = Self { hops: self.hops + 1, ..*self };
                    self.hops < MOST_HOPS && (next.field(register, slot) || next.result(register))
                }
            }
    }

    fn result(&self, register: Register) -> bool {
        let key = self.slice.code.key_of_final_result(self.handler, register, self.slice.doubts.any());
        self.slice.reduced && key.is_some_and(|key| key.iter().all(|leaf| self.given(leaf)))
    }

    /// Whether two of them can take different arms at `pc`.
    pub fn can_part(&self, pc: Pc) -> bool {
        !matches!(self.handler.code[pc].op, Op::Match { result, .. } if self.result(result))
    }

    /// They all have one commit key for the body.
    fn share_key(&self, body: &Body) -> bool {
        self.slice.reduced
            && matches!(&body.key, CommitKey::By(key) if key.iter().all(|leaf| self.given(leaf)))
    }

    pub fn produced(&self, values: &Derivation, field: &Produced) -> bool {
        self.slice.reduced
            && match (field.sole_copy(), &values.roots) {
                (Some(leaf), _) => self.given(&leaf),
                (None, Some(roots)) => roots.iter().chain(&field.copies).all(|root| self.given(root)),
                (None, None) => false,
            }
    }

    pub fn field(&self, register: Register, slot: usize) -> bool {
        let Some((prepare, body)) = self.handler.filler(register) else { return false };
        match body.filter(|body| body.exports.contains(&register)) {
            Some(body) if matches!(body.key, CommitKey::By(_)) => self.share_key(body),
            _ => self.produced(&prepare.values, &prepare.values.fields[slot]),
        }
    }

    /// Whether two of them can both do the work at `pc`.
    pub fn repeats(&self, pc: Pc) -> bool {
        let once = |body| {
            self.share_key(body)
                || self.slice.reduced && self.slice.code.commits_once_per(body, |leaf| self.given(leaf))
        };
        !self.handler.body_at(pc).is_some_and(once)
    }

    /// Whether two commits of the body can differ in what they select or assign.
    pub fn writes_can_differ(&self, body: &Body) -> bool {
        body.row_ops().filter(|op| op.writes()).any(|op| {
            let same = |values: &Derivation| values.fields.iter().all(|field| self.produced(values, field));
            !self.slice.reduced
                || !op.selector.iter().all(|(_, leaf)| self.given(leaf))
                || !op.assign.iter().chain(&op.insert).all(same)
        })
    }

    /// Whether the work of two of them at `pc` can violate idempotency.
    pub fn can_double(&self, pc: Pc) -> bool {
        let writes = match self.handler.code[pc].op {
            Op::Commit { body } => self.writes_can_differ(&self.handler.bodies[body]),
            _ => false,
        };
        (writes || self.handler.calls_at(pc).into_iter().any(|call| self.call_can_double(call)))
            && self.repeats(pc)
    }

    fn call_can_double(&self, call: &Call) -> bool {
        let code = self.slice.code;
        if let EffectKind::External(external) = &code.model[call.effect].kind {
            return match external.idempotency.value {
                ExternalIdempotency::SideEffectFree => false,
                ExternalIdempotency::IdenticalPerIdentity => {
                    !call.key.iter().flatten().all(|leaf| self.given(leaf))
                }
                ExternalIdempotency::Distinguishable | ExternalIdempotency::Unspecified => true,
            };
        }
        let port = code.wiring.target(call.effect).map(|port| &code.wiring.ports[port]);
        let unidentified =
            port.is_some_and(|port| port.identity.is_none() && matches!(port.endpoint, Owner::Channel(_)));
        let width = self.handler.registers[call.register].vars.len();
        unidentified && self.slice.doubts.any() || !(0..width).all(|slot| self.field(call.register, slot))
    }
}
