//! Effects, and the bindings that stand for them and for other values.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::names::{Declared, Kind};
use crate::conseqa::model::{
    Binding, BindingId, BindingKind, ChannelId, Effect, EffectId, EffectKind, External, ExternalIdempotency,
    Generation, Link, ObjectId, OperationId, ResultReplay, Retry,
};
use crate::conseqa::read::place::Place;
use crate::source::Diagnostic;

impl<'a> Lowering<'a> {
    /// Their keys come later, since a key can name any effect or binding.
    pub(super) fn effects(&mut self) {
        self.fill(&[Kind::Effect], |model| &mut model.effects, Self::effect);
    }

    fn effect(&mut self, Declared { name, origin, body, .. }: Declared<'a>) -> Option<Effect> {
        let kind = match body.kind() {
            "external" => EffectKind::External(self.external(body)?),
            "request" => self.request(body)?,
            "publication" => self.message(body, body.get("topic"), Kind::Topic)?,
            _ => self.message(body, body.get("outbox"), Kind::Outbox)?,
        };
        Some(Effect { name: name.into(), origin, kind, links: body.get(LINKS).fact(Vec::new()) })
    }

    fn message(&mut self, body: Place<'a>, channel: Place<'a>, kind: Kind) -> Option<EffectKind> {
        let channel = self.id(channel, kind).map(ChannelId);
        let schema = self.message_schema(body.get("schema"), channel)?;
        Some(EffectKind::Message { channel: channel?, schema })
    }

    fn request(&mut self, body: Place<'a>) -> Option<EffectKind> {
        let (target, schema) = (self.boundary(body.get("target")), self.schema(body.get("schema")));
        let retry = body.get("retry").fact(match body.get("retry").word() {
            "never" => Retry::Never,
            "may_repeat" => Retry::MayRepeat,
            _ => Retry::Unspecified,
        });
        Some(EffectKind::Request { target: target?, schema: schema?, retry })
    }

    fn external(&mut self, body: Place<'a>) -> Option<External> {
        let written = body.get("idempotency");
        let [identity, replay] =
            ["identity", "result_replay"].map(|key| body.get(key).given().unwrap_or(written));
        let idempotency = written.fact(match written.text().unwrap_or(written.kind()) {
            "distinguishable" | "not_deduplicated" => ExternalIdempotency::Distinguishable,
            "identical_per_identity" | "deduplicated_by" => ExternalIdempotency::IdenticalPerIdentity,
            "side_effect_free" => ExternalIdempotency::SideEffectFree,
            _ => ExternalIdempotency::Unspecified,
        });
        let replay = replay.fact(match replay.text().unwrap_or(replay.kind()) {
            "unstable" | "not_deduplicated" => ResultReplay::Unstable,
            "replay_stable" | "deduplicated_by" => ResultReplay::ReplayStable,
            _ => ResultReplay::Unspecified,
        });
        let is_intact = self.problems.is_intact(body.origin);
        if is_intact {
            self.check_external_promises(body);
        }
        let result = match body.get("result").given() {
            Some(result) => Some(self.result_type(result)?),
            // The `result` may be what was lost.
            None => is_intact.then_some(None)?,
        };
        let system = body.get("name").word().into();
        Some(External { system, identity: identity.fact(None), idempotency, replay, result })
    }

    fn check_external_promises(&mut self, body: Place<'a>) {
        let (is_keyed, has_result) = (body.get("identity").kind() == "keyed", body.get("result").is_given());
        for promise in [body.get("idempotency"), body.get("result_replay")] {
            let word = promise.word();
            let holds = is_keyed || !matches!(word, "identical_per_identity" | "replay_stable");
            self.problems.require(holds, promise.origin, format_args!("`{word}` needs a keyed `identity`"));
            let holds = has_result || !matches!(word, "unstable" | "replay_stable");
            self.problems.require(holds, promise.origin, format_args!("`{word}` needs a `result`"));
        }
    }

    /// Adds the links and the identity of an effect, as they read at the current step.
    pub(super) fn effect_keys(&mut self, declared: Declared<'a>) -> Option<EffectId> {
        let body = declared.body;
        let link = |item: Place<'a>| Link {
            source: self.key(item.get("source")),
            target: self.key(item.get("target")),
        };
        let links = body.get(LINKS).items().map(link).collect();
        let identity = body.either("idempotency", "identity").get("key").given().map(|key| self.key(key));
        let id = EffectId(self.names.id(declared)?);
        let effect = &mut self.model.effects[id.index()];
        effect.links.value = links;
        if let EffectKind::External(external) = &mut effect.kind {
            external.identity.value = identity;
        }
        Some(id)
    }

    /// The effect that a step or statement declares.
    pub(super) fn declared_effect(&mut self, holder: Place<'a>) -> Option<EffectId> {
        let declared = self.find(holder.get("effect_id"), Kind::Effect)?;
        self.effect_keys(declared)
    }

    pub(super) fn bindings(&mut self) {
        let kinds = [Kind::Read, Kind::Output, Kind::Intent, Kind::Handle, Kind::Result];
        self.fill(&kinds, |model| &mut model.bindings, Self::binding);
        if self.model.generation == Generation::Catalog {
            self.check_catalog_intents();
        }
    }

    fn binding(&mut self, declared: Declared<'a>) -> Option<Binding> {
        let kind = match declared.kind {
            Kind::Read => BindingKind::Read(ObjectId(self.id(declared.body, Kind::Object)?)),
            Kind::Output => BindingKind::Output(self.schema(declared.body)?),
            Kind::Intent => BindingKind::Intent(self.effect_behind(declared)?),
            Kind::Handle => BindingKind::Handle(self.effect_behind(declared)?),
            _ => BindingKind::Result(self.effect_behind(declared)?),
        };
        let operation = OperationId(self.owner_id(declared)?);
        Some(Binding { name: declared.name.into(), origin: declared.origin, operation, kind })
    }

    /// A result stands for a handle, an intent or an effect, and each of those only for a later one.
    fn effect_behind(&mut self, binding: Declared<'a>) -> Option<EffectId> {
        if binding.kind == Kind::Intent {
            // The statement that declares an intent checks its effect.
            let effect = self.find(binding.body, Kind::Effect)?;
            return self.names.id(effect).map(EffectId);
        }
        let next = self.find_in(binding.body, binding.stands_for, self.owner)?;
        match next.kind {
            Kind::Effect => self.names.id(next).map(EffectId),
            _ => self.effect_behind(next),
        }
    }

    fn check_catalog_intents(&mut self) {
        let mut seen = FxHashMap::default();
        for intent in self.names.of(&[Kind::Intent]) {
            let effect = self.names.named(intent.body.word(), Kind::Effect);
            let (Some(effect), Some(operation)) = (effect, self.names.owner(intent)) else { continue };
            let Some(home) = self.names.owner(effect).filter(|home| home.serial != operation.serial) else {
                continue;
            };
            if home.kind == Kind::Operation {
                self.refuse_foreign(effect, intent.body.origin, operation);
            } else if !self.names.are_linked(operation, home) {
                let message =
                    format!("`{}` never applies `{}`, which has this side effect", operation.name, home.name);
                self.problems.refuse(Diagnostic::new(intent.body.origin, message));
            } else if let Some(first) = seen.insert((operation.serial, effect.serial), intent.origin) {
                let message =
                    format!("the side effect `{}` already has an intent in this operation", effect.name);
                self.problems
                    .refuse(Diagnostic::new(intent.origin, message).related(first, "the other intent"));
            } else if let (Some(owner), Some(effect)) = (self.names.id(operation), self.names.id(effect)) {
                let binding = self.names.id(intent).map(BindingId);
                self.side_effect_intents
                    .extend(binding.map(|it| ((OperationId(owner), EffectId(effect)), it)));
            }
        }
    }
}

const LINKS: &str = "idempotency_key_propagation";
