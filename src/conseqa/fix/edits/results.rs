//! Edits that say whether an error is final.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Cost, Edit, Proposer};
use crate::conseqa::fix::document::{Change, Place};
use crate::conseqa::model::{Disposition, EffectId, ErrorClass, External, Obligation, StepId, StepKind};

impl Proposer<'_> {
    pub(super) fn final_errors(&self, id: EffectId, external: &External, place: &Place) -> Vec<Edit> {
        let errors = external.result.iter().flat_map(|result| &result.errors);
        let open = errors.filter(|error| error.disposition.value == Disposition::Unspecified);
        open.map(|error| Edit {
            title: format!("Declare {} of {} terminal", self.error_text(error), self.model[id].name),
            promise: format!(
                "Make sure that {} never follows this error with another answer for the same key. A timeout or \
                 an overload must not be reported as this error.",
                external.system
            ),
            cost: Cost::Nothing,
            origin: error.disposition.origin,
            changes: vec![self.set_disposition(place, error, "terminal")],
        })
        .collect()
    }

    /// Result replay exempts a retryable error, so only one that merely passes such an error on may become one.
    pub(super) fn pass_on_retryable(&self, obligation: &Obligation) -> Vec<Edit> {
        let model = self.model;
        let Some(input) = model.trigger(&obligation.key) else { return Vec::new() };
        let steps = model.steps_in(&model[obligation.operation].program);
        let after_retryable = steps.iter().flat_map(|&step| self.retryable_arms(step)).collect_vec();
        let only_passed_on = |index: usize| {
            let returns = steps.iter().filter(|&&step| match model[step].kind {
                StepKind::Return { request, error, .. } => (request, error) == (input, Some(index)),
                _ => false,
            });
            returns.map(|step| after_retryable.contains(step)).all_equal_value().is_ok_and(|all| all)
        };
        let errors = model[input].request().into_iter().flat_map(|request| &request.result.errors);
        errors
            .enumerate()
            .filter(|&(index, error)| {
                error.disposition.value != Disposition::Retryable && only_passed_on(index)
            })
            .map(|(_, error)| Edit {
                title: format!(
                    "Declare {} of {} retryable, as its cause is",
                    self.error_text(error),
                    model[input].name
                ),
                promise:
                    "Tell callers that they may try again after this error, and never store it as the answer."
                        .into(),
                cost: Cost::Redelivery,
                origin: error.disposition.origin,
                changes: vec![self.set_disposition(&self.input_place(input), error, "retryable")],
            })
            .collect()
    }

    /// The steps with which a match handles retryable errors.
    fn retryable_arms(&self, step: StepId) -> Vec<StepId> {
        let StepKind::Match { result, errors: arms, .. } = &self.model[step].kind else { return Vec::new() };
        let classes = self.model.bound_result_type(*result).into_iter().flat_map(|result| &result.errors);
        let retryable =
            classes.zip(arms).filter(|(class, _)| class.disposition.value == Disposition::Retryable);
        retryable.flat_map(|(_, arm)| self.model.steps_in(arm)).collect()
    }

    fn error_text(&self, error: &ErrorClass) -> String {
        format!("the error {}", if self.since_dsl(4) { &error.class } else { &self.model[error.schema].name })
    }

    /// `owner` holds the `result` that has this error.
    fn set_disposition(&self, owner: &Place, error: &ErrorClass, disposition: &str) -> Change {
        let result = owner.at("result");
        let place = if self.since_dsl(4) { result.at("errors").at(&error.class) } else { result.at("err") };
        match self.document.get(&place) {
            Value::Object(_) => place.set("disposition", disposition),
            schema => Change::Set(place, json!({"schema": schema, "disposition": disposition})),
        }
    }
}
