//! The system view's nodes and edges. The page lays them out.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::conseqa::model::{
    ChannelId, DataModelId, EffectId, EffectKind, InputId, InputKind, MachineId, Model, OperationId,
    Statement, StatementKind, StepKind,
};
use crate::finding::outline::{Access, Flow, Graph, Kind, Links, Name, Node};
use crate::source::Origin;

pub fn graph(model: &Model) -> Graph {
    let mut builder = Builder { model, links: Links::default() };
    model.operation_ids().for_each(|operation| builder.link_operation(operation));
    let nodes = builder.nodes();
    Graph { nodes, edges: builder.links.into_edges() }
}

struct Builder<'a> {
    model: &'a Model,
    links: Links,
}

fn name(kind: Kind, id: &str) -> Name {
    Name { kind, id: id.into() }
}

impl Builder<'_> {
    fn operation(&self, operation: OperationId) -> Name {
        name(Kind::Operation, &self.model[operation].name)
    }

    fn channel(&self, channel: ChannelId) -> Name {
        let channel = &self.model[channel];
        name(if channel.outbox_of.is_some() { Kind::Outbox } else { Kind::Topic }, &channel.name)
    }

    fn link(&mut self, from: Name, to: Name, flow: Flow, label: &str) {
        self.links.add(from, to, flow, label, Access::Neither);
    }

    fn link_operation(&mut self, operation: OperationId) {
        let model = self.model;
        for input in model[operation].inputs.iter().map(|&input| &model[input]) {
            let Some(message) = input.message() else { continue };
            for &schema in &input.schemas {
                let from = self.channel(message.channel);
                self.link(from, self.operation(operation), Flow::Message, &model[schema].name);
            }
        }
        for effect in effects_of(model, operation) {
            self.link_effect(operation, effect);
        }
        for statement in statements_of(model, operation) {
            self.link_statement(operation, &statement.kind);
        }
    }

    fn link_effect(&mut self, operation: OperationId, effect: EffectId) {
        let model = self.model;
        let (to, flow, label) = match &model[effect].kind {
            EffectKind::Message { channel, schema } => {
                (self.channel(*channel), Flow::Message, &model[*schema].name)
            }
            EffectKind::Request { target, schema, .. } => {
                (self.operation(model[*target].operation), Flow::Request, &model[*schema].name)
            }
            EffectKind::External(external) => {
                (name(Kind::External, &external.system), Flow::Request, &model[effect].name)
            }
        };
        self.link(self.operation(operation), to, flow, label);
    }

    fn link_statement(&mut self, operation: OperationId, statement: &StatementKind) {
        let model = self.model;
        let Some(object) = statement.object().map(|object| &model[object]) else { return };
        let data = name(Kind::Data, &model[object.data_model].name);
        let label = format!("{} {}", statement.keyword(), object.name);
        let access = match statement {
            StatementKind::Read { .. } | StatementKind::ValidateVersion { .. } => Access::Reads,
            StatementKind::Lock { .. } => Access::Neither,
            _ => Access::Writes,
        };
        self.links.add(self.operation(operation), data, Flow::Storage, &label, access);
    }

    fn nodes(&mut self) -> Vec<Node> {
        let model = self.model;
        let mut nodes = Vec::new();
        for service in &model.services {
            nodes.push(self.node(name(Kind::Service, &service.name), service.origin, [service.kind.clone()]));
        }
        nodes.extend(model.operation_ids().map(|id| self.operation_node(id)));
        nodes.extend(model.channel_ids().map(|id| self.channel_node(id)));
        nodes.extend(model.data_model_ids().map(|id| self.data_node(id)));
        nodes.extend(model.machine_ids().map(|id| self.machine_node(id)));
        nodes.extend(self.external_nodes());
        nodes
    }

    fn node(&self, name: Name, origin: Origin, details: impl IntoIterator<Item = String>) -> Node {
        Node { details: details.into_iter().collect(), ..Node::new(name, self.model.sources.locate(origin)) }
    }

    fn operation_node(&self, id: OperationId) -> Node {
        let (model, operation) = (self.model, &self.model[id]);
        Node {
            service: Some(model[operation.service].name.clone()),
            entry: operation.inputs.iter().any(|&input| is_called_from_outside(model, input)),
            holds: model.transactions_of(id).into_iter().map(|id| model[id].name.clone()).collect(),
            ..self.node(self.operation(id), operation.origin, operation.description.clone())
        }
    }

    fn channel_node(&self, id: ChannelId) -> Node {
        let (model, channel, name) = (self.model, &self.model[id], self.channel(id));
        let owner = channel.outbox_of.map(|data| format!("In {}", model[data].name));
        let carried = channel.messages.iter().map(|&schema| format!("Carries {}", model[schema].name));
        let entry = !self.links.lead_to(&name);
        Node { entry, ..self.node(name, channel.origin, owner.into_iter().chain(carried)) }
    }

    fn data_node(&self, id: DataModelId) -> Node {
        let model = self.model;
        let objects = model.objects.iter().filter(|object| object.data_model == id);
        let details =
            objects.clone().map(|object| format!("{} by {}", object.name, object.identity.iter().join(", ")));
        Node {
            holds: objects.map(|object| object.name.clone()).collect(),
            ..self.node(name(Kind::Data, &model[id].name), model[id].origin, details)
        }
    }

    fn machine_node(&mut self, id: MachineId) -> Node {
        let (model, machine) = (self.model, &self.model[id]);
        let (object, own) = (&model[machine.object], name(Kind::Machine, &machine.name));
        let field = format!("{}.{}", object.name, machine.field);
        self.link(name(Kind::Data, &model[object.data_model].name), own.clone(), Flow::Storage, &field);
        let transitions = model.transitions.iter().filter(|transition| transition.machine == id);
        let moves =
            transitions.clone().map(|step| format!("{}: {} → {}", step.name, step.from.join(" | "), step.to));
        let start = format!("{field} starts as {}", machine.initial);
        Node {
            holds: transitions.map(|transition| transition.name.clone()).collect(),
            ..self.node(own, machine.origin, [start].into_iter().chain(moves))
        }
    }

    fn external_nodes(&self) -> Vec<Node> {
        let mut systems = BTreeMap::new();
        for effect in &self.model.effects {
            let EffectKind::External(external) = &effect.kind else { continue };
            let fresh = || self.node(name(Kind::External, &external.system), effect.origin, []);
            systems.entry(&external.system).or_insert_with(fresh).holds.push(effect.name.clone());
        }
        systems.into_values().collect()
    }
}

fn is_called_from_outside(model: &Model, input: InputId) -> bool {
    let calls = |kind: &EffectKind| matches!(kind, EffectKind::Request { target, .. } if *target == input);
    matches!(model[input].kind, InputKind::Request(_)) && !model.effects.iter().any(|it| calls(&it.kind))
}

fn statements_of(model: &Model, operation: OperationId) -> impl Iterator<Item = &Statement> {
    model.transactions_of(operation).into_iter().flat_map(|id| &model[id].statements)
}

/// What the operation's steps run, and what its transactions write to outboxes.
fn effects_of(model: &Model, operation: OperationId) -> Vec<EffectId> {
    let mut effects = Vec::new();
    for step in model.steps_in(&model[operation].program) {
        if let StepKind::Execute { work, .. } | StepKind::Launch { work, .. } = &model[step].kind {
            effects.push(model.effect_of(work));
        }
    }
    for statement in statements_of(model, operation) {
        match &statement.kind {
            StatementKind::WriteOutbox { effect, .. } => effects.push(*effect),
            StatementKind::Transition { transition, .. } => effects.extend(&model[*transition].outbox_writes),
            _ => {}
        }
    }
    effects
}
