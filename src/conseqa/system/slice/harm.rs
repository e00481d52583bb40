//! Slices in which no step can set the monitor off.

use itertools::Itertools;

use super::Slice;
use super::agreed::Agreed;
use crate::conseqa::model::{Delivery, EffectKind, Isolation, Retry};
use crate::conseqa::system::code::ir::{Body, CommitKey, Handler, HandlerId, Op, RowAction};
use crate::conseqa::system::goal::Goal;

impl Slice<'_> {
    /// False only if no execution, of any size, violates the goal. Always true without reduction.
    pub fn can_violate(&self) -> bool {
        let subjects = self.members.iter().copied().filter(|&id| self.parts[id].subject).collect_vec();
        let handlers = || subjects.iter().map(|&id| &self.code.handlers[id]);
        match *self.goal {
            _ if !self.reduced => true,
            Goal::Idempotency(..) | Goal::MessageIdentity(_) => {
                self.members.iter().any(|&id| self.parts[id].watched.contains(&true))
            }
            Goal::ResultReplay(..) => !matches!(subjects[..], [id] if self.has_one_result(id)),
            Goal::Recoverability { guaranteed, .. } => subjects.iter().any(|&id| {
                let handler = &self.code.handlers[id];
                !handler.can_finish()
                    || guaranteed && self.can_be_dropped(id)
                    || self.can_resume_badly(handler)
            }),
            Goal::StaleReplay(transaction) => {
                let repeats = |body: &Body| {
                    !self.recovers_for_its_message(body)
                        && !body.row_ops().any(|op| self.code.is_one_shot(op))
                };
                !handlers().map(|handler| handler.input).all_equal()
                    || handlers()
                        .flat_map(Handler::viable_bodies)
                        .any(|body| body.id == transaction && repeats(body))
            }
            Goal::Transaction(_, None) => {
                let logged = |&id: &HandlerId| {
                    let bodies = self.code.handlers[id].bodies.iter().zip(&self.parts[id].logged);
                    bodies.filter_map(|(body, &logged)| logged.then_some(body))
                };
                !self.members.iter().flat_map(logged).all(|body| self.is_one_step(body))
            }
            _ => true,
        }
    }

    fn is_one_step(&self, body: &Body) -> bool {
        match self.code.model[body.id].isolation.value {
            Isolation::Serializable => true,
            Isolation::Unspecified => !self.doubts.any(),
            Isolation::ReadCommitted | Isolation::Snapshot => false,
        }
    }

    fn recovers_for_its_message(&self, body: &Body) -> bool {
        body.once_per_message() || matches!(body.key, CommitKey::Payload) && !self.doubts.any()
    }

    fn has_one_result(&self, id: HandlerId) -> bool {
        let (handler, stable) = (&self.code.handlers[id], self.stable_in_class(id, true));
        let (agreed, request) =
            (Agreed::new(self, handler, &stable), self.code.model[handler.input].request());
        let results = handler.pcs().filter_map(|pc| match &handler.code[pc].op {
            Op::Return { variant, values, .. } => {
                request.is_none_or(|request| !request.result.is_retryable(*variant)).then_some(values)
            }
            _ => None,
        });
        results.at_most_one().is_ok_and(|result| {
            result.is_none_or(|values| values.fields.iter().all(|field| agreed.produced(values, field)))
        })
    }

    /// Whether an interrupted attempt may have nothing to drive it again.
    fn can_be_dropped(&self, id: HandlerId) -> bool {
        let (code, port) = (self.code, self.code.wiring.port_of[id]);
        match code.delivery(&code.handlers[id]) {
            Some(Delivery::AtLeastOnce) => false,
            Some(Delivery::AtMostOnce) => true,
            Some(Delivery::Unspecified) => self.doubts.any(),
            None => {
                let producers = code.wiring.ports[port].producers.iter();
                let mut calls = producers.flat_map(|&producer| code.handlers[producer].calls());
                code.wiring.ports[port].outside && self.doubts.any()
                    || calls.any(|(_, call)| {
                        let repeats = matches!(code.model[call.effect].kind,
                            EffectKind::Request { retry, .. } if retry.value == Retry::MayRepeat);
                        code.wiring.target(call.effect) == Some(port) && !repeats
                    })
            }
        }
    }

    /// Whether a second attempt at one payload can fail, or write something else, where the first committed.
    fn can_resume_badly(&self, handler: &Handler) -> bool {
        let stable = vec![true; self.code.layouts[handler.schema].len()];
        let agreed = Agreed::new(self, handler, &stable);
        handler.viable_bodies().filter(|body| !self.recovers_for_its_message(body)).any(|body| {
            let collides =
                self.doubts.any() && body.row_ops().any(|op| matches!(op.action, RowAction::Insert));
            body.has_guard() || collides || agreed.writes_can_differ(body) && agreed.repeats(body.commit)
        })
    }
}
