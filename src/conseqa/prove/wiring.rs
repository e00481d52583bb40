//! Which attempts can start which: each input's admitted steps, and where their effects arrive.

use std::cell::OnceCell;

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::flow::Flow;
use crate::conseqa::model::{
    ChannelId, Delivery, EffectId, EffectKind, InputId, Model, StatementKind, StepId, StepKind, Values,
};

/// An effect that an attempt through `input` can run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sender {
    pub input: InputId,
    pub effect: EffectId,
}

pub struct Wiring<'m> {
    pub model: &'m Model,
    flows: Vec<Flow>,
    consumers: Vec<Vec<InputId>>,
    senders: Vec<Vec<Sender>>,
    closed_cycles: OnceCell<Vec<InputId>>,
}

impl<'m> Wiring<'m> {
    pub fn new(model: &'m Model) -> Self {
        let mut wiring = Self {
            model,
            flows: model.input_ids().map(|input| Flow::new(model, input)).collect(),
            consumers: vec![Vec::new(); model.channels.len()],
            senders: vec![Vec::new(); model.inputs.len()],
            closed_cycles: OnceCell::new(),
        };
        for input in model.input_ids() {
            if let Some(message) = model[input].message() {
                wiring.consumers[message.channel.index()].push(input);
            }
        }
        for input in model.input_ids().filter(|&input| !model[input].schemas.is_empty()) {
            let steps = wiring.flow(input).steps.iter();
            for effect in steps.flat_map(|&step| effects_at(model, step)).unique().collect_vec() {
                for receiver in wiring.receivers(effect) {
                    wiring.senders[receiver.index()].push(Sender { input, effect });
                }
            }
        }
        wiring
    }

    pub fn flow(&self, input: InputId) -> &Flow {
        &self.flows[input.index()]
    }

    pub fn senders(&self, input: InputId) -> &[Sender] {
        &self.senders[input.index()]
    }

    pub fn receivers(&self, effect: EffectId) -> Vec<InputId> {
        match self.model[effect].kind {
            EffectKind::Message { channel, schema } => {
                let consumers = self.consumers[channel.index()].iter().copied();
                consumers.filter(|&input| self.model[input].schemas.contains(&schema)).collect()
            }
            EffectKind::Request { target, .. } => vec![target],
            EffectKind::External(_) => Vec::new(),
        }
    }

    /// Whether the input lies on a cycle that nothing enters, so that only the outside can start it.
    pub fn is_on_closed_cycle(&self, input: InputId) -> bool {
        self.closed_cycles.get_or_init(|| self.find_closed_cycles()).binary_search(&input).is_ok()
    }

    fn find_closed_cycles(&self) -> Vec<InputId> {
        let edges_to = |to| self.senders(to).iter().map(move |sender| (sender.input, to));
        let graph: DiGraphMap<InputId, ()> = self.model.input_ids().flat_map(edges_to).collect();
        let is_closed = |cycle: &Vec<InputId>| {
            cycle.iter().all(|&member| {
                let senders = self.senders(member);
                !senders.is_empty() && senders.iter().all(|sender| cycle.contains(&sender.input))
            })
        };
        kosaraju_scc(&graph).into_iter().filter(is_closed).flatten().sorted().collect()
    }
}

fn effects_at(model: &Model, step: StepId) -> Vec<EffectId> {
    match &model[step].kind {
        StepKind::Execute { work, .. } | StepKind::Launch { work, .. } => vec![model.effect_of(work)],
        StepKind::Transaction { transaction, .. } => {
            let statements = model[*transaction].statements.iter();
            statements
                .flat_map(|statement| outbox_writes(&statement.kind))
                .map(|(effect, _)| effect)
                .collect()
        }
        _ => Vec::new(),
    }
}

pub fn outbox_writes(statement: &StatementKind) -> Vec<(EffectId, &Values)> {
    match statement {
        StatementKind::WriteOutbox { effect, values } => vec![(*effect, values)],
        StatementKind::Transition { outbox_writes, .. } => {
            outbox_writes.iter().map(|(effect, values)| (*effect, values)).collect()
        }
        _ => Vec::new(),
    }
}

/// `None` for a request.
pub fn delivery(model: &Model, input: InputId) -> Option<Delivery> {
    model[input].message().map(|message| message.delivery.value)
}

pub fn channel(model: &Model, input: InputId) -> Option<ChannelId> {
    model[input].message().map(|message| message.channel)
}

/// Whether the input's operation has an idempotency requirement whose key comes from it.
pub fn requires_idempotency(model: &Model, input: InputId) -> bool {
    let requirements = &model[model[input].operation].idempotency;
    requirements.iter().any(|requirement| model.trigger(&requirement.value.key) == Some(input))
}
