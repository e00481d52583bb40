//! What one search looks for, and which hazards a model can have at all.

use itertools::Itertools;

use super::code::Code;
use super::code::ir::{Body, CommitKey, Handler, HandlerId, Leaf, Op, Pc, RowAction};
use super::code::provenance::Settled;
use super::ground::Owner;
use crate::conseqa::model::{
    ChannelId, DataModelId, Delivery, InputId, Key, Obligation, OperationId, Property, TransactionId,
};
use crate::finding::Hazard;

#[derive(Clone, Debug)]
pub enum Goal {
    Idempotency(InputId, Key),
    ResultReplay(InputId, Key),
    Recoverability {
        input: InputId,
        guaranteed: bool,
    },
    Serialization(InputId, Key),
    Ordering(InputId, Key),
    /// With the index of an ordering requirement, if that is what is asked.
    Transaction(TransactionId, Option<usize>),
    Deadlock(DataModelId),
    MessageIdentity(ChannelId),
    Refused(TransactionId),
    LostWork(OperationId),
    StaleReplay(TransactionId),
    SplitOutcome(OperationId),
}

impl Goal {
    /// The error says why there is nothing to search.
    pub fn of(code: &Code<'_>, obligation: &Obligation) -> Result<Self, &'static str> {
        let model = code.model;
        if let Some(transaction) = obligation.transaction {
            let ordering = obligation.property == Property::TransactionOrdering;
            return Ok(Self::Transaction(transaction, ordering.then_some(obligation.requirement)));
        }
        let key = obligation.key.clone();
        let input = model.trigger(&key).ok_or("its key does not come from one input")?;
        if code.handlers_of(input).is_empty() {
            return Err("no message or request can start an attempt through its input");
        }
        Ok(match obligation.property {
            Property::Idempotency => Self::Idempotency(input, key),
            Property::ResultReplay => Self::ResultReplay(input, key),
            Property::Serialization => Self::Serialization(input, key),
            Property::Ordering if model[input].request().is_some() => return Err("requests have no order"),
            Property::Ordering => Self::Ordering(input, key),
            _ => Self::Recoverability { input, guaranteed: model.is_guaranteed(obligation) },
        })
    }

    pub fn hazard(&self) -> Option<(Hazard, Owner)> {
        Some(match *self {
            Self::Deadlock(id) => (Hazard::Deadlock, Owner::DataModel(id)),
            Self::MessageIdentity(id) => (Hazard::MessageIdentity, Owner::Channel(id)),
            Self::Refused(id) => (Hazard::Refused, Owner::Transaction(id)),
            Self::LostWork(id) => (Hazard::LostWork, Owner::Operation(id)),
            Self::StaleReplay(id) => (Hazard::StaleReplay, Owner::Transaction(id)),
            Self::SplitOutcome(id) => (Hazard::SplitOutcome, Owner::Operation(id)),
            _ => return None,
        })
    }

    /// Every hazard with every subject of its kind, in report order.
    pub fn all_hazards(code: &Code<'_>) -> Vec<Self> {
        let model = code.model;
        let by_name = |goal: &Self| goal.hazard().map(|(hazard, owner)| (hazard, owner.name(model)));
        (model.data_model_ids().map(Self::Deadlock))
            .chain(model.channel_ids().map(Self::MessageIdentity))
            .chain(model.transaction_ids().flat_map(|id| [Self::Refused(id), Self::StaleReplay(id)]))
            .chain(model.operation_ids().flat_map(|id| [Self::LostWork(id), Self::SplitOutcome(id)]))
            .sorted_by_key(by_name)
            .collect()
    }

    /// The handlers whose attempts the goal is about. A hazard with none cannot happen.
    pub fn subjects(&self, code: &Code<'_>) -> Vec<HandlerId> {
        let model = code.model;
        let of_operation = |id: OperationId| {
            model[id].inputs.iter().flat_map(|&input| code.handlers_of(input)).copied().collect_vec()
        };
        let candidates = match *self {
            Self::Idempotency(input, _)
            | Self::ResultReplay(input, _)
            | Self::Recoverability { input, .. }
            | Self::Serialization(input, _)
            | Self::Ordering(input, _) => code.handlers_of(input).to_vec(),
            Self::Transaction(id, _) | Self::Refused(id) | Self::StaleReplay(id) => {
                of_operation(model[id].operation)
            }
            Self::LostWork(id) | Self::SplitOutcome(id) => of_operation(id),
            Self::Deadlock(id) => {
                let objects = model.object_ids().filter(|&object| model[object].data_model == id);
                objects.flat_map(|object| &code.wiring.of_object[object.index()]).copied().unique().collect()
            }
            Self::MessageIdentity(id) => {
                let ports = code.wiring.ports.iter().zip(&code.wiring.settled);
                let open = ports.filter(|(port, settled)| {
                    port.endpoint == Owner::Channel(id) && **settled != Settled::ByDeclaration
                });
                open.flat_map(|(port, _)| &port.producers).copied().unique().collect()
            }
        };
        candidates.into_iter().filter(|&handler| self.concerns(code, &code.handlers[handler])).collect()
    }

    fn concerns(&self, code: &Code<'_>, handler: &Handler) -> bool {
        let model = code.model;
        let mut bodies = handler.viable_bodies();
        match *self {
            Self::Transaction(id, _) => bodies.any(|body| body.id == id),
            Self::Deadlock(id) => bodies.any(|body| {
                model[body.id].data_model == Some(id) && !code.waits.contested(model, body, true).is_empty()
            }),
            Self::Refused(id) => {
                model[handler.input].message().is_some()
                    && bodies.any(|body| body.id == id && body.rejected.is_none() && body.has_guard())
            }
            Self::StaleReplay(id) => bodies.any(|body| {
                body.id == id && !body.once_per_message() && body.row_ops().any(|op| op.writes())
            }),
            Self::LostWork(_) => can_lose_work(code, handler),
            Self::SplitOutcome(_) => handler.pcs().any(|pc| !self.rival_arms(code, handler, pc).is_empty()),
            _ => true,
        }
    }

    /// The pairs of arms of a decision in which two attempts must not both work, each way round.
    pub fn rival_arms(&self, code: &Code<'_>, handler: &Handler, decision: Pc) -> Vec<(usize, usize)> {
        let op = &handler.code[decision].op;
        if op.arms().is_empty() {
            return Vec::new();
        }
        let splitting = matches!(self, Self::SplitOutcome(_));
        let work = code.work_by_arm(handler, decision);
        let success_works =
            splitting && matches!(op, Op::Match { effect, .. } if !code.changes_nothing(*effect));
        let apart = |a: usize, b: usize| a == 0 && success_works || !work[a].is_subset(&work[b]);
        let retryable = |arm| code.is_retryable_arm(handler, decision, arm);
        itertools::iproduct!(0..work.len(), 0..work.len())
            .filter(|&(a, b)| {
                a != b && (retryable(a) || retryable(b)) == splitting && apart(a, b) && apart(b, a)
            })
            .collect()
    }
}

fn can_lose_work(code: &Code<'_>, handler: &Handler) -> bool {
    let model = code.model;
    let input = &model[handler.input];
    let mut requirements = model[input.operation].recoverability.iter();
    let required = requirements.any(|fact| model.trigger(&fact.value.key) == Some(handler.input));
    let Some(message) = input.message().filter(|_| !required) else { return false };
    handler.viable_bodies().any(|body| {
        let can_fail = body.has_guard() || body.row_ops().any(|op| matches!(op.action, RowAction::Insert));
        let stranded = message.delivery.value == Delivery::AtMostOnce || can_fail && !body.once_per_message();
        stranded && !handler.owed_after(body).is_empty()
    })
}

impl Body {
    pub fn has_guard(&self) -> bool {
        self.row_ops().any(|op| op.guard.is_some())
    }

    /// Every attempt at one message has the same commit key.
    pub fn once_per_message(&self) -> bool {
        matches!(&self.key, CommitKey::By(key) if key.iter().all(|leaf| !matches!(leaf, Leaf::Local { .. })))
    }
}
