//! All the ways in which a reduced slice differs from a plain one.

use itertools::Itertools;

use super::{Blame, Slice};
use crate::conseqa::system::code::agreed::Agreed;
use crate::conseqa::system::code::ir::{Gate, HandlerId, Leaf};
use crate::conseqa::system::code::wiring::{PortId, Settled};

impl<'c> Slice<'c> {
    /// What attempts of a handler that agree on `given` have in common. A plain search claims nothing.
    pub fn agreed(&self, id: HandlerId, given: Vec<Leaf>) -> Option<Agreed<'c>> {
        let (code, assuming) = (self.code, self.assumptions.any());
        self.reduced.then(|| Agreed { code, handler: &code.handlers[id], given, assuming })
    }

    /// False only if no execution, of any size, violates the goal. A plain search asks only once it has a
    /// trace, so that it ends when no culprit is left.
    pub fn can_violate(&self) -> bool {
        let subjects = self.members.iter().copied().filter(|&id| self.parts[id].subject).collect_vec();
        !self.reduced && self.blame == Blame::ALL || self.goal.can_violate(self, &subjects)
    }

    /// Whether a payload that arrives here must be compared with earlier ones of its identity.
    pub fn guards_identity(&self, port: PortId) -> bool {
        let wiring = &self.code.wiring;
        let settled = wiring.settled[port] != Settled::No && !wiring.mergeable[port];
        wiring.ports[port].identity.is_some() && !(self.reduced && settled)
    }

    /// A plain search runs each of its handlers in full.
    pub(super) fn need_all_if_plain(&mut self, id: HandlerId) {
        if self.reduced {
            return;
        }
        let handler = &self.code.handlers[id];
        self.need_vars(self.code.payload_vars(handler));
        self.need_vars(handler.registers.iter().flat_map(|register| register.vars.clone()));
        handler.viable_bodies().flat_map(|body| body.row_ops()).for_each(|op| self.need_object(op.object));
        self.parts[id].named = true;
        self.parts[id].keyed.fill(true);
    }

    /// Once the slice is closed.
    pub(super) fn settle_extent(&mut self) {
        if self.reduced {
            return self.find_binding_gates();
        }
        self.live.insert_range(..);
        for &id in &self.members {
            self.parts[id].hollow.fill(false);
            self.parts[id].gates = (0..self.code.handlers[id].gates.len()).collect();
        }
    }

    /// A gate is left out where more attempts than it lets through cannot exist.
    fn find_binding_gates(&mut self) {
        let code = self.code;
        // How many attempts one stimulus, fault or abort can lead to.
        let mut fan_out = vec![1_u64; code.handlers.len()];
        for &id in &self.members {
            for (_, call) in code.handlers[id].calls() {
                let sent = if call.cyclic { u64::MAX } else { fan_out[id] };
                for &consumer in code.wiring.consumers(call.effect) {
                    fan_out[consumer] = fan_out[consumer].saturating_add(sent);
                }
            }
        }
        let cyclic = self.members.iter().any(|&id| code.handlers[id].calls().any(|(_, call)| call.cyclic));
        let causes = u64::from(2 * self.bounds.requests + self.bounds.crashes + self.bounds.duplicates);
        for &id in &self.members {
            let binds = |gate: &Gate| {
                let shares =
                    |&&other: &&HandlerId| code.handlers[other].gates.iter().any(|g| g.owner == gate.owner);
                let attempts = self
                    .members
                    .iter()
                    .filter(shares)
                    .map(|&other| fan_out[other])
                    .fold(0, u64::saturating_add);
                cyclic || attempts.saturating_mul(causes) > gate.limit
            };
            self.parts[id].gates = code.handlers[id].gates.iter().positions(binds).collect();
        }
    }
}
