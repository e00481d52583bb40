//! Who sends to whom, and where the outside must supply the messages and requests.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;

use super::ir::{Handler, HandlerId, Op};
use super::layout::Layouts;
use super::names::{Head, Names, Site};
use crate::conseqa::model::{EffectId, EffectKind, InputId, InputKind, Model, SchemaId};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::value::Value;
use crate::finding::trace::PremiseKind;
use crate::source::Origin;

pub type PortId = usize;

/// One schema of a channel, or a request input.
pub struct Port {
    /// The channel or the input. Identities are compared across all of its ports.
    pub endpoint: Owner,
    pub schema: SchemaId,
    pub identity: Option<Vec<usize>>,
    pub identity_fact: FactRef,
    pub consumers: Vec<HandlerId>,
    pub producers: Vec<HandlerId>,
    /// The outside sends here.
    pub outside: bool,
}

/// Where a field of a request's target comes from, when the request has another schema.
#[derive(Clone, Copy)]
pub enum Converted {
    Slot(usize),
    Opaque(Value),
}

pub struct Route {
    pub port: PortId,
    pub conversion: Option<Vec<Converted>>,
}

impl Route {
    /// Where a field of the payload that arrives comes from.
    pub fn source_of(&self, slot: usize) -> Converted {
        self.conversion.as_ref().map_or(Converted::Slot(slot), |table| table[slot])
    }
}

/// Why no sender can give one identity two payloads at a port.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Settled {
    No,
    /// It follows from how the search makes values and runs guards. Only the reduced search relies on this.
    Indirectly,
    ByDeclaration,
}

#[derive(Default)]
pub struct Wiring {
    pub ports: Vec<Port>,
    /// For each effect; `None` for an external one.
    pub routes: Vec<Option<Route>>,
    pub port_of: Vec<PortId>,
    pub of_input: Vec<Vec<HandlerId>>,
    /// For each object, the handlers with a statement on it.
    pub of_object: Vec<Vec<HandlerId>>,
    /// For each handler, its place in an order in which producers come before their consumers.
    pub depth: Vec<usize>,
    /// For each port.
    pub settled: Vec<Settled>,
    /// For each port, whether two identities that were made apart can be decided equal.
    pub mergeable: Vec<bool>,
    numbers: FxHashMap<(Owner, SchemaId), PortId>,
}

impl Wiring {
    pub fn new(model: &Model, layouts: &Layouts, names: &mut Names, handlers: &mut [Handler]) -> Self {
        let mut wiring = Self {
            of_input: vec![Vec::new(); model.inputs.len()],
            of_object: vec![Vec::new(); model.objects.len()],
            ..Self::default()
        };
        wiring.routes =
            model.effect_ids().map(|effect| wiring.route(model, layouts, names, effect)).collect();
        for (id, handler) in handlers.iter().enumerate() {
            let port = wiring.port(model, layouts, endpoint(model, handler.input), handler.schema);
            wiring.port_of.push(port);
            if !handler.code[0].viable {
                continue;
            }
            wiring.ports[port].consumers.push(id);
            wiring.of_input[handler.input.index()].push(id);
            for port in wiring.ports_fed_by(handler) {
                wiring.ports[port].producers.push(id);
            }
            for object in handler.viable_bodies().flat_map(|body| body.row_ops()).map(|op| op.object).unique()
            {
                wiring.of_object[object.index()].push(id);
            }
        }
        wiring.find_cycles(handlers);
        wiring
    }

    pub fn target(&self, effect: EffectId) -> Option<PortId> {
        self.routes[effect.index()].as_ref().map(|route| route.port)
    }

    pub fn consumers(&self, effect: EffectId) -> &[HandlerId] {
        self.target(effect).map_or(&[], |port| &self.ports[port].consumers)
    }

    /// The fact that is missing, if the effect publishes a message with no identity.
    pub fn missing_identity(&self, effect: EffectId) -> Option<FactRef> {
        let port = &self.ports[self.target(effect)?];
        (port.identity.is_none() && matches!(port.endpoint, Owner::Channel(_))).then_some(port.identity_fact)
    }

    fn ports_fed_by(&self, handler: &Handler) -> Vec<PortId> {
        handler.calls().filter_map(|(_, call)| self.target(call.effect)).unique().collect()
    }

    fn port(&mut self, model: &Model, layouts: &Layouts, endpoint: Owner, schema: SchemaId) -> PortId {
        *self.numbers.entry((endpoint, schema)).or_insert_with(|| {
            let (identity, origin): (_, Origin) = match endpoint {
                Owner::Channel(channel) => {
                    let identity = &model[channel].identity;
                    (identity.value.as_ref().and_then(|mapping| mapping.get(schema)), identity.origin)
                }
                Owner::Input(input) => {
                    let identity =
                        &model[input].request().expect("a message input ends at its channel").identity;
                    (identity.value.as_deref(), identity.origin)
                }
                _ => unreachable!("nothing else is sent to"),
            };
            self.ports.push(Port {
                endpoint,
                schema,
                identity: identity.map(|paths| layouts.all_slots(model, schema, paths)),
                identity_fact: FactRef::new(PremiseKind::Identity, endpoint, origin),
                consumers: Vec::new(),
                producers: Vec::new(),
                outside: false,
            });
            self.ports.len() - 1
        })
    }

    fn route(
        &mut self,
        model: &Model,
        layouts: &Layouts,
        names: &mut Names,
        effect: EffectId,
    ) -> Option<Route> {
        let (endpoint, sent, taken) = match model[effect].kind {
            EffectKind::External(_) => return None,
            EffectKind::Message { channel, schema } => (Owner::Channel(channel), schema, schema),
            EffectKind::Request { target, schema, .. } => {
                (Owner::Input(target), schema, model[target].schemas[0])
            }
        };
        let convert = |(slot, field): (usize, &super::layout::Slot)| {
            let same_name = layouts[sent].iter().position(|other| other.label == field.label);
            let opaque = || Converted::Opaque(names.head(Site::Missing(effect), slot, Head::of(field)));
            same_name.map_or_else(opaque, Converted::Slot)
        };
        let conversion = (sent != taken).then(|| layouts[taken].iter().enumerate().map(convert).collect());
        Some(Route { port: self.port(model, layouts, endpoint, taken), conversion })
    }

    /// The outside feeds each port, or cycle of ports, that nothing else enters.
    fn find_cycles(&mut self, handlers: &mut [Handler]) {
        let mut graph = DiGraphMap::<PortId, ()>::new();
        for (id, port) in self.ports.iter().enumerate() {
            graph.add_node(id);
            graph.extend(port.producers.iter().map(|&producer| (self.port_of[producer], id)));
        }
        let mut component = vec![0; self.ports.len()];
        let mut entered = Vec::new();
        for (number, members) in tarjan_scc(&graph).iter().rev().enumerate() {
            members.iter().for_each(|&port| component[port] = number);
            entered.push(false);
        }
        for (from, to, ()) in graph.all_edges() {
            entered[component[to]] |= component[from] != component[to];
        }
        for (id, port) in self.ports.iter_mut().enumerate() {
            port.outside = !entered[component[id]] && !port.consumers.is_empty();
        }
        self.depth = self.port_of.iter().map(|&port| component[port]).collect();
        for (handler, &depth) in handlers.iter_mut().zip(&self.depth) {
            let direct = handler.code.iter_mut().filter_map(|instr| match &mut instr.op {
                Op::Execute { call, .. } | Op::Launch { call, .. } => Some(call),
                _ => None,
            });
            let statements = handler.bodies.iter_mut().flat_map(|body| &mut body.statements);
            for call in direct.chain(statements.flat_map(|statement| &mut statement.sends)) {
                call.cyclic = self.target(call.effect).is_some_and(|port| component[port] == depth);
            }
        }
    }
}

fn endpoint(model: &Model, input: InputId) -> Owner {
    match &model[input].kind {
        InputKind::Request(_) => Owner::Input(input),
        InputKind::Message(message) => Owner::Channel(message.channel),
    }
}
