//! The steps of a program.

use itertools::Itertools;

use super::names::{Kind, transaction_body};
use super::{Lowering, all, push};
use crate::conseqa::model::{
    BindingId, Block, EffectId, ErrorClass, Generation, Joined, OperationId, ResultType, Step, StepId,
    StepKind, TransactionId, Work,
};
use crate::conseqa::read::place::Place;
use crate::source::Diagnostic;

/// The step that is being lowered.
#[derive(Clone, Copy)]
struct Site<'a, 'l> {
    step: Place<'a>,
    operation: OperationId,
    label: &'l str,
}

impl<'a> Lowering<'a> {
    pub(super) fn block(&mut self, block: Place<'a>, operation: OperationId, prefix: &str) -> Block {
        let lower = |(step, position): (Place<'a>, usize)| {
            let label = format!("{prefix}{position}");
            // A step that cannot be lowered stays a terminal, so that nothing after it is blamed for its loss.
            let stand_in =
                Step { operation, label: label.clone(), origin: step.origin, kind: StepKind::Complete };
            let id = StepId(push(&mut self.model.steps, stand_in));
            let kind = self.step(Site { step, operation, label: &label });
            if let Some(kind) = self.problems.needed(step.origin, kind) {
                self.model.steps[id.index()].kind = kind;
            }
            id
        };
        block.get("steps").items().zip(1..).map(lower).collect()
    }

    fn arm(&mut self, site: Site<'a, '_>, name: &str, block: Place<'a>) -> Block {
        self.block(block, site.operation, &format!("{}.{name}.", site.label))
    }

    fn step(&mut self, site: Site<'a, '_>) -> Option<StepKind> {
        let step = site.step;
        match step.kind() {
            "transaction" => self.transaction_step(site),
            "execute_effect" | "execute_effect_intent" => {
                let (work, bind) = (self.work(step), self.bound_result(step.either("bind", "result")));
                Some(StepKind::Execute { work: work?, bind: bind? })
            }
            "execute_effect_async" | "execute_effect_intent_async" => {
                let (work, handle) = (self.work(step), self.own_binding(step.get("handle"), Kind::Handle));
                Some(StepKind::Launch { work: work?, handle: handle? })
            }
            "join_all" => self.join_all(step.get("handles")),
            "race" => self.race(step),
            "match_result" => self.match_result(site),
            "branch" => Some(StepKind::Branch {
                condition: step.get("condition").fact(self.condition(step.get("condition"))),
                then: self.arm(site, "then", step.get("then")),
                otherwise: self.arm(site, "otherwise", step.get("otherwise")),
            }),
            "return" => self.return_step(step),
            "complete" => Some(StepKind::Complete),
            "abandon" => self.abandon(site),
            _ => None,
        }
    }

    pub(super) fn own_binding(&mut self, place: Place<'a>, kind: Kind) -> Option<BindingId> {
        self.own(place, kind).map(BindingId)
    }

    fn transaction_step(&mut self, site: Site<'a, '_>) -> Option<StepKind> {
        let body = transaction_body(site.step);
        let transaction = match self.model.generation {
            Generation::Catalog => {
                self.own(site.step.get("transaction"), Kind::Transaction).map(TransactionId)
            }
            _ => self.transaction(body.get("id").word(), body.get("id").origin, body),
        };
        let arm = site.step.get("rejected");
        if let Some(id) = transaction.filter(|id| !self.incomplete.contains(id)) {
            self.check_rejected_arm(id, site.step);
        }
        let rejected = arm.given().map(|arm| self.arm(site, "rejected", arm));
        Some(StepKind::Transaction { transaction: transaction?, rejected })
    }

    fn check_rejected_arm(&mut self, transaction: TransactionId, step: Place<'a>) {
        if self.model.generation < Generation::Dsl(4) || !self.problems.is_intact(step.origin) {
            return;
        }
        let transaction = &self.model[transaction];
        let guard = transaction.statements.iter().find(|statement| statement.kind.is_guard());
        let name = &transaction.name;
        self.problems.object(match (guard, step.get("rejected").given()) {
            (Some(guard), None) => Diagnostic::new(
                step.origin,
                format_args!("`{name}` has a guard, so its step needs a `rejected` arm"),
            )
            .related(guard.origin, "this can reject the transaction"),
            (None, Some(arm)) => Diagnostic::new(
                arm.origin,
                format_args!("`{name}` has no guard, so its `rejected` arm can never run"),
            ),
            _ => return,
        });
    }

    fn work(&mut self, step: Place<'a>) -> Option<Work> {
        if step.kind().starts_with("execute_effect_intent") {
            return self.own_binding(step.get("intent"), Kind::Intent).map(Work::Intent);
        }
        let values = self.values(step.get("values"));
        let effect = match self.model.generation {
            Generation::Catalog => self.own(step.get("effect"), Kind::Effect).map(EffectId),
            _ => self.declared_effect(step),
        };
        Some(Work::Effect { effect: effect?, values })
    }

    /// `Some(None)` if the step binds nothing.
    fn bound_result(&mut self, place: Place<'a>) -> Option<Option<BindingId>> {
        let Some(place) = place.given() else { return Some(None) };
        let result = self.own_binding(place, Kind::Result)?;
        let effect = self.model.bound_effect(result)?;
        let message = format_args!(
            "`{}` has no result to bind: only a request, or an external effect with a `result`, has one",
            self.model[effect].name
        );
        self.problems.require(self.model.result_type(effect).is_some(), place.origin, message);
        Some(Some(result))
    }

    fn check_handles(
        &mut self,
        list: Place<'a>,
        handles: impl Iterator<Item = Place<'a>>,
        too_few: Option<&str>,
    ) {
        if let Some(message) = too_few {
            self.problems.require(false, list.origin, message);
        }
        for handle in handles.filter(|it| it.is_given()).duplicates_by(|it| it.word()) {
            let message = format!("the handle `{}` is listed twice", handle.word());
            self.problems.object(Diagnostic::new(handle.origin, message));
        }
    }

    fn join_all(&mut self, list: Place<'a>) -> Option<StepKind> {
        let too_few = (list.items().len() < 1).then_some("`join_all` needs at least one handle");
        self.check_handles(list, list.items().map(|item| item.get("handle")), too_few);
        let handles = all(list.items().map(|item| {
            let (handle, bind) =
                (self.own_binding(item.get("handle"), Kind::Handle), self.bound_result(item.get("bind")));
            Some(Joined { handle: handle?, bind: bind? })
        }));
        Some(StepKind::JoinAll { handles: handles? })
    }

    fn race(&mut self, step: Place<'a>) -> Option<StepKind> {
        let list = step.get("handles");
        self.check_handles(
            list,
            list.items(),
            (list.items().len() < 2).then_some("`race` needs at least two handles"),
        );
        let handles = all(list.items().map(|item| self.own_binding(item, Kind::Handle)));
        let (bind, handles) = (self.bound_result(step.get("bind"))?, handles?);
        if let Some(first) = bind.and_then(|result| self.model.bound_result_type(result)) {
            for (handle, written) in handles.iter().zip(list.items()) {
                let agrees =
                    self.model.bound_result_type(*handle).is_some_and(|other| same_result(first, other));
                let message =
                    "a `race` that binds needs one `result` for all its effects, and this one's differs";
                self.problems.require(agrees, written.origin, message);
            }
        }
        Some(StepKind::Race { handles, bind })
    }

    fn match_result(&mut self, site: Site<'a, '_>) -> Option<StepKind> {
        let step = site.step;
        let result = self.own_binding(step.get("result"), Kind::Result);
        let classes =
            result.and_then(|result| self.model.bound_result_type(result)).map(|it| it.errors.clone());
        let is_intact = self.problems.is_intact(step.origin);
        let ok = self.arm(site, "ok", step.get("ok"));
        let mut errors = vec![None; classes.as_ref().map_or(0, Vec::len)];
        let single = step.get("err").given().map(|arm| (None, arm));
        let written = step.get("errors").entries().into_iter().map(|(class, arm)| (Some(class), arm));
        let mut all_known = true;
        for (class, arm) in written.chain(single) {
            let index = classes
                .as_ref()
                .and_then(|classes| class.map_or(Some(0), |it| self.error_class(it, classes)));
            let depth = self.error_arms.len();
            self.error_arms.extend(result.zip(index));
            let block = self.arm(site, &class.map_or("err".into(), |it| format!("err:{}", it.word())), arm);
            self.error_arms.truncate(depth);
            match index {
                Some(index) => errors[index] = Some(block),
                None => all_known = false,
            }
        }
        for (class, _) in
            classes?.iter().zip(&errors).filter(|(_, arm)| arm.is_none() && all_known && is_intact)
        {
            let message = format!("this match has no arm for the error `{}`", class.class);
            self.problems
                .object(Diagnostic::new(step.origin, message).help("an arm may be empty: `{steps: []}`"));
        }
        let errors = errors.into_iter().map(Option::unwrap_or_default).collect();
        all_known.then_some(StepKind::Match { result: result?, ok, errors })
    }

    fn error_class(&mut self, place: Place<'a>, classes: &[ErrorClass]) -> Option<usize> {
        let name = place.text()?;
        let found = classes.binary_search_by_key(&name, |error| &error.class).ok();
        if found.is_none() {
            let meant = self.problems.nearest(name, classes.iter().map(|error| error.class.as_str()));
            let message = format!("the result has no error class `{name}`");
            self.problems.refuse(Diagnostic::new(place.origin, message).suggest(meant));
        }
        found
    }

    fn return_step(&mut self, step: Place<'a>) -> Option<StepKind> {
        let outcome = step.get("outcome");
        let values = self.values(outcome.get("values"));
        let request = self.request_of(step.get("request"), self.owner)?;
        let error = match outcome.kind() {
            "ok" => None,
            _ if self.model.generation < Generation::Dsl(4) => Some(0),
            _ => {
                let classes = self.model[request].request()?.result.errors.clone();
                Some(self.error_class(outcome.get("error"), &classes)?)
            }
        };
        Some(StepKind::Return { request, error, values })
    }

    fn abandon(&mut self, site: Site<'a, '_>) -> Option<StepKind> {
        let inputs = self.owner?.body.get("inputs");
        let may_get_messages = !inputs.is_given() || inputs.values().any(|input| input.kind() != "request");
        let message = "`abandon` leaves a message unacknowledged, but this operation has no message input";
        self.problems.require(may_get_messages, site.step.origin, message);
        Some(StepKind::Abandon)
    }
}

fn same_result(one: &ResultType, other: &ResultType) -> bool {
    fn classes(result: &ResultType) -> impl Iterator<Item = impl PartialEq> {
        result.errors.iter().map(|error| (&error.class, error.schema, error.disposition.value))
    }
    one.ok == other.ok && classes(one).eq(classes(other))
}
