//! Which values are fixed by the payload that triggered an attempt.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::agreed::Agreed;
use super::ir::{Body, Call, CommitKey, Handler, HandlerId, Leaf, Op, Register, RowOp};
use super::program::Code;
use super::wiring::{Converted, Port, Settled};
use crate::conseqa::system::value::{Kind, Value};

/// A value that can be worked out from a payload alone. Different slots give different values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Known {
    Const(Value),
    Slot(usize),
    Tagged(Value, Box<Known>),
}

impl Known {
    pub fn value(&self, payload: &[Value]) -> Value {
        match self {
            Self::Const(value) => *value,
            Self::Slot(slot) => payload[*slot],
            Self::Tagged(tag, inner) => Value::compound(Kind::Derived, &[*tag, inner.value(payload)]),
        }
    }

    /// The same value, in terms of the payload of the attempt that sent this one.
    pub fn through(&self, sent: &[Option<Known>]) -> Option<Known> {
        match self {
            Self::Const(_) => Some(self.clone()),
            Self::Slot(slot) => sent[*slot].clone(),
            Self::Tagged(tag, inner) => Some(Self::Tagged(*tag, Box::new(inner.through(sent)?))),
        }
    }
}

impl Code<'_> {
    pub fn known(&self, handler: &Handler, leaf: Leaf) -> Option<Known> {
        match leaf {
            Leaf::Const(value) => Some(Known::Const(value)),
            Leaf::Payload { slot, .. } => Some(Known::Slot(slot)),
            Leaf::Local { register, slot, .. } => self.known_field(handler, register, slot),
        }
    }

    fn known_field(&self, handler: &Handler, register: Register, slot: usize) -> Option<Known> {
        let (prepare, body) = handler.filler(register)?;
        let field = &prepare.values.fields[slot];
        // Only a payload is followed: another register could name this one in turn.
        let copied = field.sole_copy().filter(|leaf| !matches!(leaf, Leaf::Local { .. }))?;
        if body
            .is_some_and(|body| body.exports.contains(&register) && !self.recovers_own(handler, body, copied))
        {
            return None;
        }
        let known = self.known(handler, copied)?;
        Some(field.tag.into_iter().fold(known, |inner, tag| Known::Tagged(tag, Box::new(inner))))
    }

    /// Whether a commit that this attempt recovers was made by one with the same value of `leaf`.
    fn recovers_own(&self, handler: &Handler, body: &Body, leaf: Leaf) -> bool {
        match &body.key {
            CommitKey::None | CommitKey::Payload => true,
            CommitKey::By(key) => {
                self.runs_alone(handler) && (key.contains(&leaf) || handler.identity_within(key))
            }
        }
    }

    /// No other handler shares its commits.
    fn runs_alone(&self, handler: &Handler) -> bool {
        let input = &self.model[handler.input];
        input.schemas.len() == 1 && self.model[input.operation].inputs.len() == 1
    }

    /// What is known of each field of the payload that a call delivers.
    pub fn known_payload(&self, handler: &Handler, call: &Call) -> Vec<Option<Known>> {
        let Some(route) = &self.wiring.routes[call.effect.index()] else { return Vec::new() };
        let field = |slot: usize| match route.source_of(slot) {
            Converted::Slot(sent) => self.known_field(handler, call.register, sent),
            Converted::Opaque(_) => None,
        };
        (0..self.layouts[self.wiring.ports[route.port].schema].len()).map(field).collect()
    }

    pub fn may_be_opaque(&self, handler: HandlerId, leaf: Leaf) -> bool {
        match leaf {
            Leaf::Const(value) => value.is_opaque(),
            Leaf::Payload { .. } => !self.wiring.ports[self.wiring.port_of[handler]].producers.is_empty(),
            Leaf::Local { .. } => true,
        }
    }

    /// Whether these tests of a statement can decide that a value which may serve as a key equals another.
    pub fn may_decide_key(&self, handler: HandlerId, op: &RowOp, tests: &[(usize, Leaf)]) -> bool {
        let (table, layout) = (self.table(op.object), self.row_layout(op.object));
        tests.iter().any(|&(slot, leaf)| {
            let names_row = table.identity.contains(&slot) && !op.compare.contains(&(slot, leaf));
            !names_row
                && table.starts[slot].is_none()
                && (self.layouts.sorts[layout[slot].sort].index || self.may_be_opaque(handler, leaf))
        })
    }

    /// Whether the statement can have to decide which of a scan's rows an opaque identity names.
    pub fn may_resolve_identity(&self, handler: HandlerId, op: &RowOp) -> bool {
        let table = self.table(op.object);
        let mut leaves = table.identity.iter().filter_map(|&slot| op.identity_leaf(slot));
        table.scanned && !table.created && leaves.any(|leaf| self.may_be_opaque(handler, leaf))
    }

    /// Whether attempts that agree on `given` agree on the roots too.
    fn fixes(&self, handler: &Handler, given: &[Leaf], roots: &[Leaf]) -> bool {
        let payload = (0..self.layouts[handler.schema].len()).map(|slot| handler.payload_leaf(slot));
        let given = payload.filter(|_| handler.identity_within(given)).chain(given.iter().copied()).collect();
        let agreed = Agreed { code: self, handler, given, assuming: true };
        roots.iter().all(|root| agreed.on(root))
    }

    /// Whether equal identities of what the call sends imply equal payloads.
    fn identity_fixes_payload(&self, handler: &Handler, call: &Call, identity: &[usize]) -> Settled {
        let Some((prepare, body)) = handler.filler(call.register) else { return Settled::No };
        let carried =
            identity.iter().filter_map(|&slot| prepare.values.fields[slot].sole_copy()).collect_vec();
        let key = body.and_then(|body| match &body.key {
            CommitKey::By(key) => Some(key),
            CommitKey::None | CommitKey::Payload => None,
        });
        let made_once = key.is_some_and(|key| key.iter().all(|part| carried.contains(part)));
        let from_payload = |leaf: &Leaf| !matches!(leaf, Leaf::Local { .. });
        let pure = prepare.values.roots.as_ref().is_some_and(|roots| roots.iter().all(from_payload));
        let whole = self.payload_vars(handler).all(|var| carried.iter().any(|leaf| leaf.var() == Some(var)));
        let roots_carried = prepare.values.roots.iter().flatten().all(|root| carried.contains(root));
        if made_once || pure && (whole || roots_carried || handler.identity_within(&carried)) {
            Settled::ByDeclaration
        } else if body.is_some_and(|body| self.commits_once_per(body, |leaf| carried.contains(leaf)))
            || prepare.values.roots.as_ref().is_some_and(|roots| {
                // A field that is no copy is a term over all the roots.
                identity.iter().any(|&slot| prepare.values.fields[slot].copies.is_empty())
                    || self.fixes(handler, &carried, roots)
            })
        {
            Settled::Indirectly
        } else {
            Settled::No
        }
    }
}

pub fn settled_endpoints(code: &Code<'_>) -> Vec<Settled> {
    let ports = &code.wiring.ports;
    let settled = |(id, port): (usize, &Port)| {
        let Some(identity) = &port.identity else { return Settled::ByDeclaration };
        let mut sites = port.producers.iter().flat_map(|&producer| {
            let handler = &code.handlers[producer];
            let calls = handler.calls().map(|(_, call)| call).unique_by(|call| call.register);
            calls.filter(|call| code.wiring.target(call.effect) == Some(id)).map(move |call| (handler, call))
        });
        // Stimuli are kept apart as they are issued, and tags keep the schemas of modeled producers apart.
        match (sites.next(), sites.next()) {
            (None, _) => Settled::ByDeclaration,
            (Some((handler, call)), None) => {
                let converted =
                    code.wiring.routes[call.effect.index()].iter().any(|route| route.conversion.is_some());
                if port.outside || converted {
                    Settled::No
                } else {
                    code.identity_fixes_payload(handler, call, identity)
                }
            }
            _ => Settled::No,
        }
    };
    ports.iter().enumerate().map(settled).collect()
}

pub fn mergeable_identities(code: &Code<'_>) -> Vec<bool> {
    let mut decided = code.layouts.sorts.iter().map(|sort| sort.compared || sort.position).collect_vec();
    for (id, handler) in code.handlers.iter().enumerate() {
        for pc in handler.pcs() {
            if let Op::Branch { sorts, .. } = &handler.code[pc].op {
                sorts.iter().for_each(|&sort| decided[sort] = true);
            }
            if let Some(op) = handler.row_op_at(pc).filter(|op| code.may_resolve_identity(id, op)) {
                let layout = code.row_layout(op.object);
                code.table(op.object).identity.iter().for_each(|&slot| decided[layout[slot].sort] = true);
            }
        }
    }
    let is_open = |port: &&Port| {
        let mut identity = port.identity.iter().flatten();
        !port.producers.is_empty() && identity.any(|&slot| decided[code.layouts[port.schema][slot].sort])
    };
    let open: FxHashSet<_> = code.wiring.ports.iter().filter(is_open).map(|port| port.endpoint).collect();
    code.wiring.ports.iter().map(|port| open.contains(&port.endpoint)).collect()
}
