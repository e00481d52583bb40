//! Attempts with equal keys do the work of one.

use itertools::Itertools;

use super::argument::{Argument, Judgment, Support};
use super::cycles::Proven;
use super::flow::Arm;
use super::premise::Premise;
use super::same::same_field;
use super::stability::{Point, Stability};
use super::wiring::{channel, delivery, outbox_writes, requires_idempotency};
use crate::conseqa::model::{
    Delivery, EffectId, EffectKind, External, ExternalIdempotency, Generation, InputId, Link, Path, Source,
    StepId, StepKind, Work,
};

/// `collapsing` has the inputs from which a proven idempotency obligation is keyed.
pub fn idempotency(class: &Stability, collapsing: &Proven) -> Argument {
    let mut argument =
        single_delivery(class).or_else(|| no_paths(class)).unwrap_or_else(|| retry_safe(class, collapsing));
    lineage(class, &mut argument);
    argument
}

fn single_delivery(class: &Stability) -> Option<Argument> {
    if !Premise::DeliveredOnce.holds(delivery(class.model, class.trigger) == Some(Delivery::AtMostOnce)) {
        return None;
    }
    let identity = Premise::DeliveryIdentified.judge(class.identified_payload()).ok()?;
    let mut argument = Argument::default();
    argument.assume_runtime(format!("{} gets each message at most once.", class.model[class.trigger].name));
    argument.rest_on(identity);
    Some(argument)
}

fn no_paths(class: &Stability) -> Option<Argument> {
    let name = &class.model[class.trigger].name;
    Premise::NoPathAdmitted
        .holds(class.flow.steps.is_empty())
        .then(|| Argument::assuming(format!("No path of the program serves {name}.")))
}

fn retry_safe(class: &Stability, collapsing: &Proven) -> Argument {
    let model = class.model;
    let mut judge = Repeats { class, collapsing, argument: Argument::default() };
    let works = class.flow.leading_to(|step| is_work(&model[step].kind));
    for &step in &class.flow.steps {
        match &model[step].kind {
            StepKind::Transaction { .. } => judge.transaction(step),
            StepKind::Execute { work, .. } | StepKind::Launch { work, .. } => judge.effect(work, step),
            StepKind::Branch { .. } | StepKind::Match { .. } => {
                class.flow.arms(step).iter().for_each(|&arm| judge.decision(arm, works.contains(&arm.to)));
            }
            _ => {}
        }
    }
    if !class.flow.steps.iter().any(|step| works.contains(step)) {
        judge.argument.assume(format!(
            "An attempt through {} runs no transaction or effect.",
            model[class.trigger].name
        ));
    }
    judge.argument
}

fn is_work(step: &StepKind) -> bool {
    !step.is_terminal() && !matches!(step, StepKind::Branch { .. } | StepKind::Match { .. })
}

/// Judges what each step does when a second attempt runs it.
struct Repeats<'a> {
    class: &'a Stability<'a>,
    collapsing: &'a Proven,
    argument: Argument,
}

impl Repeats<'_> {
    fn transaction(&mut self, step: StepId) {
        let (class, model) = (self.class, self.class.model);
        let replay = class.replay(step);
        let name = &model[replay.transaction].name;
        let replays = Premise::TransactionReplays.judge(replay.either());
        self.argument.require(replays, name, || "A second attempt may write something new".into());
        if class.flow.arms(step).len() > 1 {
            let remark =
                format!("{name} may reject one attempt and commit another; each side is judged on its own.");
            self.argument.remark(name, remark);
        }
        for (statements, statement) in model[replay.transaction].statements.iter().enumerate() {
            for (effect, values) in outbox_writes(&statement.kind) {
                if let Ok(support) = self.staged_once(effect, step) {
                    self.argument.rest_on(support);
                } else {
                    let fixed = class.derivation(values, &model[effect].name, Point { step, statements });
                    self.same_message(effect, fixed, &model[effect].name);
                }
            }
        }
    }

    fn staged_once(&self, effect: EffectId, step: StepId) -> Judgment {
        let (model, replay) = (self.class.model, self.class.replay(step));
        let (name, transaction) = (&model[effect].name, &model[replay.transaction].name);
        let keyed = Premise::StagedByKeyed.judge(replay.keyed.clone())?;
        Ok(keyed.with(format!("{name} enters its outbox only with the one commit of {transaction}.")))
    }

    fn effect(&mut self, work: &Work, step: StepId) {
        let (class, model) = (self.class, self.class.model);
        let effect = model.effect_of(work);
        let name = &model[effect].name;
        let blamed = match work {
            Work::Intent(intent) => class.source_of(*intent, step.into()),
            Work::Effect { .. } => name,
        };
        match &model[effect].kind {
            EffectKind::External(external) => {
                let harmless = no_side_effect(name, external)
                    .map_or_else(|| self.external_key(work, step, external), Ok);
                self.argument.require(harmless, name, || format!("A second attempt may apply {name} again"));
            }
            EffectKind::Request { target, .. } => {
                self.same_request(effect, *target, class.fixed(work, step), blamed)
            }
            EffectKind::Message { .. } => self.same_message(effect, class.fixed(work, step), blamed),
        }
    }

    fn external_key(&self, work: &Work, step: StepId, external: &External) -> Judgment {
        let name = &self.class.model[self.class.model.effect_of(work)].name;
        let declared = external.idempotency.value;
        Premise::ExternalDeduplicates.demand(
            declared == ExternalIdempotency::IdenticalPerIdentity,
            || match declared {
                ExternalIdempotency::Unspecified => "its `idempotency` is `unspecified`".into(),
                _ if self.class.model.generation < Generation::Dsl(1) => "it is `not_deduplicated`".into(),
                _ => "it is `distinguishable`".into(),
            },
        )?;
        let key = Premise::ExternalKeyStable.judge(self.class.external_key(work, step, external))?;
        Ok(Support::fact(format!("Calls of {name} under one key have the effect of one.")).and(key))
    }

    fn same_request(&mut self, effect: EffectId, target: InputId, fixed: Judgment, blamed: &str) {
        let model = self.class.model;
        let (name, callee) = (&model[effect].name, &model[target].name);
        let differ = || format!("Attempts may send different requests by {name}");
        self.argument.require(Premise::RequestFixed.judge(fixed), blamed, differ);
        if Premise::RequestSchema
            .holds(model.payload_schema(effect) == model[target].schemas.first().copied())
        {
            self.argument.assume(format!("{name} sends the schema of {callee}."));
        } else {
            let message =
                format!("{name} does not send the schema of {callee}, so its key there is not known.");
            self.argument.object(name, message);
        }
        self.receiver(effect, target, Premise::TargetCollapses);
    }

    fn same_message(&mut self, effect: EffectId, fixed: Judgment, blamed: &str) {
        let model = self.class.model;
        let EffectKind::Message { channel, schema } = model[effect].kind else { return };
        let (name, carrier, payload) = (&model[effect].name, &model[channel].name, &model[schema].name);
        let differ = || format!("Attempts may send different messages by {name}");
        self.argument.require(Premise::MessageFixed.judge(fixed), blamed, differ);
        let identity = model[channel].identity.value.as_ref().and_then(|mapping| mapping.get(schema));
        if Premise::MessageIdentified.holds(identity.is_some()) {
            self.argument.assume(format!(
                "{carrier} has an identity for {payload}, so equal payloads are one message."
            ));
        } else {
            let message = format!(
                "A repeat of {name} may be a new message: {carrier} declares no identity for {payload}."
            );
            self.argument.object(name, message);
        }
        let consumers = self.class.wiring.receivers(effect);
        if consumers.is_empty() {
            self.argument.assume(format!(
                "Nothing in the model takes {payload} from {carrier}, so the cascade ends there."
            ));
        }
        for consumer in consumers {
            if delivery(model, consumer) == Some(Delivery::AtMostOnce) && !self.collapsing.contains(&consumer)
            {
                self.argument
                    .assume_runtime(format!("{} gets each message at most once.", model[consumer].name));
            } else {
                self.receiver(effect, consumer, Premise::ConsumerCollapses);
            }
        }
    }

    fn receiver(&mut self, effect: EffectId, input: InputId, premise: Premise) {
        let model = self.class.model;
        let (name, operation) = (&model[input].name, &model[model[input].operation].name);
        let collapses = if self.collapsing.contains(&input) {
            let fact = format!("{operation} is proven idempotent for what arrives at {name}.");
            Ok(Support { facts: vec![fact], leans: vec![input] })
        } else if requires_idempotency(model, input) {
            Err(format!("its idempotency for {name} is not proven"))
        } else {
            Err(format!("it has no idempotency requirement that is keyed from {name}"))
        };
        let claim = || format!("{operation} may do its work again when {} is repeated", model[effect].name);
        self.argument.require(premise.judge(collapses), operation, claim);
    }

    fn decision(&mut self, arm: Arm, leads_to_work: bool) {
        let model = self.class.model;
        let operation = &model[model[arm.step].operation].name;
        let claim = || format!("Only some attempts may take {}", arm.text(model));
        match self.class.replays(arm) {
            Err(_) if !leads_to_work => {
                self.argument.remark(operation, format!("{}, but no work follows it.", claim()))
            }
            replays => self.argument.require(Premise::ArmReplaysOrInert.judge(replays), operation, claim),
        }
    }
}

fn no_side_effect(name: &str, external: &External) -> Option<Support> {
    (external.idempotency.value == ExternalIdempotency::SideEffectFree)
        .then(|| Support::fact(format!("{name} is `side_effect_free`.")))
}

/// Says where the identity of the trigger's messages comes from. It changes no verdict.
fn lineage(class: &Stability, argument: &mut Argument) {
    let model = class.model;
    let Some(channel) = channel(model, class.trigger) else { return };
    for effect in class.wiring.senders(class.trigger).iter().map(|sender| sender.effect).unique() {
        let Some(schema) = model.payload_schema(effect) else { continue };
        let Some(identity) = model.input_identity(class.trigger, schema) else { continue };
        let targets = |link: &Link, field: &Path| {
            let mut parts = link.target.components.iter();
            parts.any(|part| {
                part.source == Source::Effect(effect) && same_field(model, schema, &part.path, field)
            })
        };
        let (name, payload, carrier) = (&model[effect].name, &model[schema].name, &model[channel].name);
        match model[effect].links.value.iter().find(|link| identity.iter().all(|field| targets(link, field))) {
            Some(link) => {
                let source = model.key_text(&link.source);
                argument.trace_lineage(format!("{name} carries ({source}) into the identity of {payload}."));
            }
            None => argument.remark(
                name,
                format!("{name} propagates no key into the identity of {payload}, so only {carrier} vouches for it."),
            ),
        }
    }
}
