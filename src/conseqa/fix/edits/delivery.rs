//! Edits that decide whether interrupted work comes again.

use itertools::Itertools;
use serde_json::json;

use super::places::kind;
use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{Delivery, Dispatch, EffectId, EffectKind, InputId, Obligation, Retry, StepKind};
use crate::finding::trace::{Event, Trace};

impl Proposer<'_> {
    pub(super) fn redrive(&self, trace: &Trace) -> Vec<Edit> {
        let events = || trace.steps.iter().flat_map(|step| &step.events);
        let started = |&id: &InputId| {
            events()
                .any(|event| matches!(event, Event::Started { input, .. } if *input == self.model[id].name))
        };
        let inputs = self.model.input_ids().filter(started).filter_map(|id| self.at_least_once(id));
        inputs.chain(self.effects_run(trace, 1).into_iter().filter_map(|id| self.resend(id))).collect()
    }

    fn at_least_once(&self, id: InputId) -> Option<Edit> {
        let delivery = self.model[id].message()?.delivery;
        (delivery.value != Delivery::AtLeastOnce).then(|| Edit {
            title: format!("Deliver to {} at least once", self.model[id].name),
            promise:
                "Acknowledge a message only after its attempt completes, and have the broker deliver it \
                      again until then."
                    .into(),
            cost: Cost::Redelivery,
            origin: delivery.origin,
            changes: self.set_delivery(id, "at_least_once"),
        })
    }

    /// Only states a fact that is missing: giving up declared redelivery would drop work.
    pub(super) fn at_most_once(&self, id: InputId) -> Option<Edit> {
        let delivery = self.model[id].message()?.delivery;
        (delivery.value == Delivery::Unspecified).then(|| Edit {
            title: format!("Declare that {} gets a message at most once", self.model[id].name),
            promise:
                "Acknowledge a message before its attempt starts, and have the broker drop a message that is \
                      published again."
                    .into(),
            cost: Cost::Loss,
            origin: delivery.origin,
            changes: self.set_delivery(id, "at_most_once"),
        })
    }

    fn set_delivery(&self, id: InputId, delivery: &str) -> Vec<Change> {
        [vec![self.transport_place(id).set("delivery", delivery)], self.runtime_entry(id)].concat()
    }

    /// The pool that runs the input, or the one that `runtime_entry` makes for it.
    pub(super) fn pool_name(&self, id: InputId) -> String {
        match self.model[id].dispatch.value {
            Dispatch::Pool { pool, .. } => self.model[pool].name.clone(),
            _ => format!("{}_workers", self.model[id].name),
        }
    }

    pub(super) fn pool_place(&self, id: InputId) -> Place {
        Place::of(&["runtime", "execution_pools", &self.pool_name(id)])
    }

    /// The keys that a new runtime entry for the input needs, each promising as little as it can.
    pub(super) fn runtime_entry(&self, id: InputId) -> Vec<Change> {
        let input = &self.model[id];
        if !matches!(input.dispatch.value, Dispatch::Absent) {
            return Vec::new();
        }
        let (transport, dispatch) = (self.transport_place(id), self.dispatch_place(id));
        let mut changes = vec![
            self.pool_place(id).ensure("member_concurrency", kind("unspecified")),
            dispatch.ensure("pool", self.pool_name(id)),
        ];
        if input.request().is_some() {
            let boundary = json!({"operation": self.model[input.operation].name, "input": input.name});
            changes.push(dispatch.ensure("boundary", boundary));
        } else if !(self.is_outbox(id) && self.since_dsl(2)) {
            changes.push(transport.ensure("delivery", "unspecified"));
        }
        if self.is_outbox(id) {
            changes.extend([
                transport.ensure("partitioning", kind("none")),
                transport.ensure("ordering", "none"),
            ]);
            if !self.since_dsl(2) {
                changes.push(dispatch.ensure("member_assignment", kind("round_robin")));
            }
        }
        changes
    }

    /// The map that holds the input's `pool` and `routing`: its `dispatch`, or its router.
    pub(super) fn dispatch_place(&self, id: InputId) -> Place {
        let input = &self.model[id];
        if input.message().is_some() {
            return self.transport_place(id).at("dispatch");
        }
        let routers = Place::of(&["runtime", "routers"]);
        let declared =
            self.document.search(&routers, &|router| router["boundary"]["input"] == input.name).pop();
        declared.unwrap_or_else(|| routers.at(format!("{}_router", input.name)))
    }

    fn resend(&self, id: EffectId) -> Option<Edit> {
        let EffectKind::Request { retry, .. } = self.model[id].kind else { return None };
        let place = self.effect_place(id)?;
        (retry.value != Retry::MayRepeat).then(|| Edit {
            title: format!("Send {} again until it is answered", self.model[id].name),
            promise: "Retry the request, unchanged, after a timeout or a broken connection.".into(),
            cost: Cost::Redelivery,
            origin: retry.origin,
            changes: vec![place.set("retry", "may_repeat")],
        })
    }

    /// For a program that never completes: completes it where it abandons after a success.
    pub(super) fn acknowledge(&self, obligation: &Obligation) -> Vec<Edit> {
        let operation = &self.model[obligation.operation];
        let finishes = |kind: &StepKind| matches!(kind, StepKind::Complete | StepKind::Return { .. });
        if self.model.steps_in(&operation.program).iter().any(|&step| finishes(&self.model[step].kind)) {
            return Vec::new();
        }
        let program = self.operation_place(obligation.operation).at("program");
        let matches = self.document.search(&program, &|step| step["kind"] == "match_result");
        let blocks = matches.iter().map(|step| step.at("ok")).chain([program.clone()]);
        let last_step = |block: Place| {
            let steps = self.document.get(&block.at("steps")).as_array()?;
            (*steps.last()? == kind("abandon")).then(|| block.at("steps").at(steps.len() - 1))
        };
        let changes = blocks.filter_map(last_step).map(|step| step.set("kind", "complete")).collect_vec();
        let edit = (!changes.is_empty()).then(|| Edit {
            title: format!("Complete {} where it abandons after a success", operation.name),
            promise: "Acknowledge the message once its work is done.".into(),
            cost: Cost::Nothing,
            origin: operation.origin,
            changes,
        });
        edit.into_iter().collect()
    }
}
