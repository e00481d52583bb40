//! Branches whose arms do nothing that the slice can notice. A reduced search goes straight to where the arms meet,
//! so the fields that only such branches test are never chosen.

use std::collections::BTreeSet;

use super::Slice;
use crate::conseqa::system::code::ir::{HandlerId, Op, Pc};

impl Slice<'_> {
    /// Where the arms of a moot branch meet. The later instructions of the handler must be up to date.
    pub(super) fn end_if_moot(&self, id: HandlerId, pc: Pc) -> Option<Pc> {
        let handler = &self.code.handlers[id];
        let Op::Branch { arms, .. } = &handler.code[pc].op else { return None };
        if !self.reduced || !self.is_inert(id, pc) {
            return None;
        }
        // Every jump goes forward, so the path that is behind catches up.
        let mut paths: BTreeSet<Pc> = arms.iter().copied().collect();
        while paths.len() > 1 {
            let behind = paths.pop_first().filter(|&behind| self.is_inert(id, behind))?;
            paths.extend(handler.successors(behind));
        }
        // A decision belongs to the step before it, which would be one that was skipped.
        paths
            .pop_first()
            .filter(|&end| handler.code[end].op.arms().is_empty() || self.parts[id].skips[end].is_some())
    }

    /// It cannot fail, wait or choose, and changes nothing in the slice.
    fn is_inert(&self, id: HandlerId, pc: Pc) -> bool {
        let (code, handler, part) = (self.code, &self.code.handlers[id], &self.parts[id]);
        let is_unheard =
            |effect| code.wiring.consumers(effect).iter().all(|&next| !self.parts[next].included);
        let is_silent = match &handler.code[pc].op {
            // A replay could otherwise decide an opaque value against what the search did later.
            Op::Branch { test, .. } => {
                !test.has_unspecified() && test.leaves().into_iter().all(|leaf| !code.may_be_opaque(id, leaf))
            }
            Op::Statement { body, .. } | Op::Commit { body } => part.hollow[*body] && !part.keyed[*body],
            Op::Execute { call, .. } => !call.bound && is_unheard(call.effect),
            _ => false,
        };
        is_silent && handler.code[pc].viable && !part.watched[pc] && !self.touches.statements
    }
}
