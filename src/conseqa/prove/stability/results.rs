//! Whether a call gives every attempt of a class the same answer.

use super::Stability;
use crate::conseqa::model::{
    BindingId, Disposition, EffectId, EffectKind, External, Generation, InputId, ResultReplay, SchemaId,
    StepId, StepKind, Work,
};
use crate::conseqa::prove::argument::{Judgment, Support};
use crate::conseqa::prove::premise::Premise;

impl Stability<'_> {
    pub(super) fn bind_results(&mut self, step: StepId) {
        match &self.model[step].kind {
            StepKind::Execute { work, bind: Some(binding) } | StepKind::Launch { work, handle: binding } => {
                self.answers.insert(*binding, self.answer(work, step));
            }
            StepKind::JoinAll { handles } => {
                for joined in handles {
                    if let Some(result) = joined.bind {
                        self.answers.insert(result, self.answer_of(joined.handle));
                    }
                }
            }
            StepKind::Race { handles, bind: Some(result) } => {
                let name = &self.model[*result].name;
                let raced = Premise::NotRaced
                    .demand(false, || format!("{name} is from whichever effect wins a `race`"));
                self.answers.insert(*result, raced.and_then(|()| self.answer_of(handles[0])));
            }
            _ => {}
        }
    }

    fn answer_of(&self, binding: BindingId) -> Judgment {
        let unbound = || Err(format!("{} is not bound before it is used", self.model[binding].name));
        self.answers.get(&binding).cloned().unwrap_or_else(unbound)
    }

    fn answer(&self, work: &Work, step: StepId) -> Judgment {
        let effect = self.model.effect_of(work);
        match &self.model[effect].kind {
            EffectKind::Request { target, schema, .. } => self.request_result(work, step, *target, *schema),
            EffectKind::External(external) => self.external_result(work, step, effect, external),
            EffectKind::Message { .. } => Err(format!("{} has no result", self.model[effect].name)),
        }
    }

    fn request_result(&self, work: &Work, step: StepId, target: InputId, schema: SchemaId) -> Judgment {
        let model = self.model;
        let (name, callee) = (&model[model.effect_of(work)].name, &model[target].name);
        let fixed = Premise::ResultOfFixedRequest
            .judge(self.fixed(work, step))
            .map_err(|doubt| format!("attempts may send different requests by {name} ({doubt})"))?;
        Premise::ResultOfSameSchema.demand(model[target].schemas == [schema], || {
            format!("{name} does not send the schema of {callee}")
        })?;
        let replays = self.replaying.contains(&target);
        Premise::TargetReplays.demand(replays, || format!("{callee} is not proven to replay its result"))?;
        let mut support = fixed.with(format!("{callee} is proven to give one result to repeats of {name}."));
        support.leans.extend(replays.then_some(target));
        Ok(support)
    }

    fn external_result(&self, work: &Work, step: StepId, effect: EffectId, external: &External) -> Judgment {
        let name = &self.model[effect].name;
        Premise::ReplayStable.demand(
            external.replay.value == ResultReplay::ReplayStable,
            || match external.replay.value {
                ResultReplay::Unspecified => format!("it is `unspecified` whether {name} repeats its result"),
                _ if self.model.generation < Generation::Dsl(1) => {
                    format!("{name} is `not_deduplicated`, so its result can change")
                }
                _ => format!("the result of {name} is `unstable`"),
            },
        )?;
        let key = Premise::ResultKeyStable.judge(self.external_key(work, step, external))?;
        Ok(key.with(format!("{name} keeps to its first final result under one key.")))
    }

    /// Whether every attempt calls the external system under the same identity.
    pub fn external_key(&self, work: &Work, step: StepId, external: &External) -> Judgment {
        let name = &self.model[self.model.effect_of(work)].name;
        let differs = |doubt| format!("the key of {name} can differ between attempts ({doubt})");
        let key = external.identity.value.as_ref().ok_or_else(|| format!("{name} declares no identity"))?;
        let parts = self.values(&key.components, step.into()).map_err(differs)?;
        if let Work::Intent(intent) = work {
            // A recovered intent carries the key of the attempt that committed it.
            let mut producers = self.producers_before(*intent, step.into()).iter();
            let foreign = producers.any(|producer| self.replay(producer.after.step).has_unstable_key(self));
            Premise::IntentOfOwnClass.demand(!foreign, || {
                differs("its intent may be recovered from the commit of another key".into())
            })?;
        }
        Ok(Support::fact(format!("Calls of {name} are identified by ({}).", self.model.key_text(key)))
            .and(parts))
    }

    /// Whether the `ok` of a result, or one of its errors, is stable.
    pub(super) fn variant(&self, result: BindingId, error: Option<usize>) -> Judgment {
        let answer = self.answer_of(result)?;
        let model = self.model;
        let declared =
            error.zip(model.bound_result_type(result)).map(|(error, result)| &result.errors[error]);
        let (Some(error), Some(effect)) = (declared, model.bound_effect(result)) else { return Ok(answer) };
        let text = format!("`{}` error of {}", error.class, model[effect].name);
        let is_external = matches!(model[effect].kind, EffectKind::External(_));
        match error.disposition.value {
            Disposition::Terminal => Ok(answer.with(format!("The {text} is `terminal`."))),
            Disposition::Retryable => {
                Premise::ErrorNotRetryable.judge(Err(format!("the {text} is `retryable`")))
            }
            Disposition::Unspecified if is_external => {
                Premise::ErrorTerminal.judge(Err(format!("it is `unspecified` whether the {text} is final")))
            }
            Disposition::Unspecified => Ok(answer),
        }
    }
}
