//! The part of a model that can matter to one goal: its handlers, its objects and its values.

mod extent;
mod moot;
mod needs;
mod watch;

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use super::code::Code;
use super::code::ir::{Allowed, CommitKey, Gate, Handler, HandlerId, Leaf, Op, Pc, Var};
use super::code::wiring::{PortId, Settled};
use super::fact::{Assumptions, Owner};
use super::goal::{Goal, Touches};
use crate::conseqa::model::{Delivery, EffectId, EffectKind, InputId, Isolation, ObjectId, Retry};
use crate::finding::trace::Bounds;

/// How much of the model runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Only what the goal can observe, with every reduction.
    Reduced,
    /// The goal's slice, with no reduction.
    Plain,
    /// Everything, as in a replay.
    Whole,
}

/// A decision of which two attempts must not work in rival arms.
#[derive(Clone)]
pub struct Contest {
    pub decision: Pc,
    pub rivals: Vec<(usize, usize)>,
    pub work: Vec<BTreeSet<Owner>>,
}

/// A write of one slot that is computed from these reads of it.
#[derive(Clone)]
pub struct WriteBack {
    pub write: Pc,
    pub slot: usize,
    pub reads: Vec<Pc>,
}

/// Whose violations count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blame {
    AllBut(Vec<Owner>),
    Only(Owner),
}

impl Blame {
    pub const ALL: Self = Self::AllBut(Vec::new());
}

/// What a slice makes of one handler. The lists are by pc or by body, and empty outside the slice.
#[derive(Clone, Default)]
pub struct Part {
    pub included: bool,
    pub subject: bool,
    /// A subject takes what is sent to its port, or something that this leads to.
    pub leads_to_subject: bool,
    /// What the monitor tells its attempts apart by.
    pub key: Vec<Leaf>,
    /// Its jobs know their logical message.
    pub named: bool,
    /// By pc: the monitor can learn something here.
    pub watched: Vec<bool>,
    /// By pc: what is sent here keeps its lineage.
    pub followed: Vec<bool>,
    /// By pc: where the arms of a branch meet, if nothing in them matters.
    pub skips: Vec<Option<Pc>>,
    pub contests: Vec<Contest>,
    pub write_backs: Vec<WriteBack>,
    /// By body: the monitor needs its statements.
    pub logged: Vec<bool>,
    /// By body: whether it commits or is recovered can be observed.
    pub keyed: Vec<bool>,
    /// By body: it touches no object that matters, so it runs as one step.
    pub hollow: Vec<bool>,
    /// By body: it can be part of a deadlock.
    pub contested: Vec<bool>,
    /// By body: what its commit leaves to be done.
    pub owed: Vec<BTreeSet<Owner>>,
    /// The gates that can hold an attempt back.
    pub gates: Vec<usize>,
    /// The branches whose conditions may test a value that the handler stores.
    pub markable: Vec<Pc>,
}

/// A port that the outside sends to.
pub struct Source {
    pub port: PortId,
    pub live: Vec<bool>,
    /// The slots of each idempotency requirement that is keyed from here.
    pub keys: Vec<((InputId, usize), Vec<usize>)>,
    /// It carries a position, so the order of its stimuli counts.
    pub positioned: bool,
}

pub struct Slice<'c> {
    pub code: &'c Code<'c>,
    pub goal: &'c Goal,
    pub touches: Touches,
    pub is_hazard: bool,
    pub bounds: Bounds,
    pub assumptions: Assumptions,
    pub blame: Blame,
    pub reduced: bool,
    /// Faults strike only the goal's own handlers, which tends to give the plainest trace.
    pub narrow: bool,
    /// An earlier search has reached the situation that the goal is about, so only a violation is news.
    pub situation_seen: bool,
    pub parts: Vec<Part>,
    pub members: Vec<HandlerId>,
    pub sources: Vec<Source>,
    /// The objects whose commits the monitor follows.
    pub followed_objects: FixedBitSet,
    /// The objects on which a transaction can wait with its snapshot taken, and so miss what is committed.
    pub awaited_objects: FixedBitSet,
    /// Under idempotency, how many values name the one class that a job descends from; 0 if it may be several.
    pub class_width: usize,
    live: FixedBitSet,
    objects: FixedBitSet,
}

impl<'c> Slice<'c> {
    pub fn new(
        code: &'c Code<'c>,
        goal: &'c Goal,
        bounds: Bounds,
        assumptions: Assumptions,
        blame: Blame,
        extent: Extent,
    ) -> Self {
        let all = code.wiring.of_input.iter().flatten().copied();
        let also = if extent == Extent::Whole { all.collect() } else { Vec::new() };
        Self::with(code, goal, bounds, assumptions, blame, extent == Extent::Reduced, &also)
    }

    /// Takes each step of this slice's handlers just as the whole model does, but costs no more in a larger model.
    pub fn unreduced(&self) -> Self {
        let wiring = &self.code.wiring;
        let reached = |&id: &HandlerId| {
            let calls = self.code.handlers[id].calls().flat_map(|(_, call)| wiring.consumers(call.effect));
            calls.chain(&wiring.ports[wiring.port_of[id]].consumers).copied().chain([id])
        };
        let also = self.members.iter().flat_map(reached).collect_vec();
        Self::with(
            self.code,
            self.goal,
            self.bounds,
            self.assumptions.clone(),
            self.blame.clone(),
            false,
            &also,
        )
    }

    fn with(
        code: &'c Code<'c>,
        goal: &'c Goal,
        bounds: Bounds,
        assumptions: Assumptions,
        blame: Blame,
        reduced: bool,
        also: &[HandlerId],
    ) -> Self {
        let objects = FixedBitSet::with_capacity(code.model.objects.len());
        let mut slice = Self {
            code,
            goal,
            touches: goal.touches(),
            is_hazard: goal.hazard().is_some(),
            bounds,
            assumptions,
            blame,
            reduced,
            narrow: false,
            situation_seen: false,
            class_width: 0,
            parts: vec![Part::default(); code.handlers.len()],
            members: Vec::new(),
            sources: Vec::new(),
            awaited_objects: objects.clone(),
            followed_objects: objects.clone(),
            live: FixedBitSet::with_capacity(code.names.var_count),
            objects,
        };
        let subjects = goal.subjects(code);
        for &id in &subjects {
            slice.include(id);
            slice.parts[id].subject = true;
        }
        goal.watch(&mut slice, &subjects);
        also.iter().for_each(|&handler| slice.include(handler));
        slice.close();
        slice.members.sort_by_key(|&handler| (code.wiring.depth[handler], handler));
        slice.settle_extent();
        slice.find_sources();
        slice.find_ways_to(subjects);
        slice
    }

    fn find_ways_to(&mut self, mut subjects: Vec<HandlerId>) {
        while let Some(id) = subjects.pop() {
            let port = &self.code.wiring.ports[self.code.wiring.port_of[id]];
            if !self.parts[id].leads_to_subject {
                port.consumers.iter().chain([&id]).for_each(|&each| self.parts[each].leads_to_subject = true);
                subjects.extend(&port.producers);
            }
        }
    }

    pub fn blames(&self, culprit: Owner) -> bool {
        match &self.blame {
            Blame::AllBut(excused) => !excused.contains(&culprit),
            Blame::Only(only) => *only == culprit,
        }
    }

    pub fn is_live(&self, var: Var) -> bool {
        self.live.contains(var)
    }

    pub fn has_object(&self, object: ObjectId) -> bool {
        self.objects.contains(object.index())
    }

    pub fn consumers(&self, port: PortId) -> impl Iterator<Item = HandlerId> + Clone {
        self.code.wiring.ports[port].consumers.iter().copied().filter(|&handler| self.parts[handler].included)
    }

    /// Whether two payloads can come under one identity of the channel at this port.
    pub fn can_clash(&self, port: PortId, channel: Owner) -> bool {
        let wiring = &self.code.wiring;
        wiring.ports[port].endpoint == channel
            && self.guards_identity(port)
            && wiring.settled[port] != Settled::ByDeclaration
    }

    pub fn gates(&self, handler: HandlerId) -> impl Iterator<Item = &'c Gate> + use<'c, '_> {
        let gates = &self.code.handlers[handler].gates;
        self.parts[handler].gates.iter().map(move |&gate| &gates[gate])
    }

    pub fn takes_faults(&self, handler: HandlerId) -> bool {
        !self.narrow || self.parts[handler].subject
    }

    /// Whether the monitor can learn something from an attempt that crashes before its first step.
    pub fn counts_empty_attempts(&self, handler: HandlerId) -> bool {
        self.parts[handler].subject && (self.touches.empty_attempts || !self.situation_seen)
    }

    pub fn may_go_stale(&self, handler: HandlerId) -> bool {
        match self.code.handlers[handler].stale {
            Allowed::No => false,
            Allowed::Yes(_) => true,
            Allowed::If(fact) => self.assumptions.allow(fact),
        }
    }

    pub fn can_abort_at(&self, handler: HandlerId, pc: Pc) -> bool {
        let code = &self.code.handlers[handler];
        let Op::Statement { body, .. } = code.code[pc].op else { return false };
        self.parts[handler].contested[body] || code.bodies[body].may_take_snapshot(self.assumptions.any())
    }

    /// Whether some unspecified fact holds attempts back without any step coming up against it.
    pub fn has_silent_unknowns(&self) -> bool {
        let model = self.code.model;
        let unspecified = |&id: &HandlerId| {
            let handler = &self.code.handlers[id];
            let unspecified_retry = |effect: EffectId| match &model[effect].kind {
                EffectKind::Request { retry, .. } => retry.value == Retry::Unspecified,
                _ => false,
            };
            handler.gates.iter().any(|gate| !gate.unspecified.is_empty())
                || handler.queue.as_ref().is_some_and(|queue| !queue.unspecified.is_empty())
                || matches!(handler.stale, Allowed::If(_))
                || self.code.delivery(handler) == Some(Delivery::Unspecified)
                || handler.calls().any(|(_, call)| unspecified_retry(call.effect))
                || handler
                    .viable_bodies()
                    .any(|body| body.isolation == Isolation::Unspecified || !body.exposed_if_weak.is_empty())
                || handler.prepares().any(|(prepare, _)| prepare.values.roots.is_none())
                || self.repeats_are_unspecified(handler)
        };
        self.members.iter().any(unspecified)
    }

    fn repeats_are_unspecified(&self, handler: &Handler) -> bool {
        handler.viable_bodies().any(|body| matches!(body.key, CommitKey::Payload))
            || handler.calls().any(|(_, call)| self.code.wiring.missing_identity(call.effect).is_some())
    }

    pub fn include(&mut self, id: HandlerId) {
        let (handler, part) = (&self.code.handlers[id], &mut self.parts[id]);
        if std::mem::replace(&mut part.included, true) {
            return;
        }
        part.watched = vec![false; handler.code.len()];
        part.followed = part.watched.clone();
        part.skips = vec![None; handler.code.len()];
        part.logged = vec![false; handler.bodies.len()];
        part.keyed = part.logged.clone();
        part.hollow = part.logged.clone();
        part.contested = part.logged.clone();
        self.members.push(id);
    }

    fn find_sources(&mut self) {
        let (code, model) = (self.code, self.code.model);
        let ports = self.members.iter().map(|&handler| code.wiring.port_of[handler]).sorted().dedup();
        let source = |id: PortId| {
            let port = &code.wiring.ports[id];
            let layout = &code.layouts[port.schema];
            let mut keys = Vec::new();
            for input in port.consumers.iter().map(|&handler| code.handlers[handler].input) {
                let requirements =
                    model[model[input].operation].idempotency.iter().map(|fact| &fact.value.key);
                for (index, key) in
                    requirements.enumerate().filter(|(_, key)| model.trigger(key) == Some(input))
                {
                    let paths = key.components.iter().map(|component| &component.path);
                    keys.push(((input, index), code.layouts.all_slots(model, port.schema, paths)));
                }
            }
            let tells_apart =
                port.identity.iter().chain(keys.iter().map(|(_, slots)| slots)).flatten().collect_vec();
            let read = |slot: usize| {
                self.consumers(id).any(|handler| self.is_live(code.handlers[handler].payload + slot))
            };
            Source {
                port: id,
                live: (0..layout.len()).map(|slot| tells_apart.contains(&&slot) || read(slot)).collect(),
                positioned: layout.iter().any(|slot| code.layouts.sorts[slot.sort].position),
                keys,
            }
        };
        self.sources = ports.filter(|&port| code.wiring.ports[port].outside).map(source).collect();
        self.sources.sort_by_key(|source| source.positioned);
    }
}
