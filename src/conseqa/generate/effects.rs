//! Publications, requests and external calls.

use serde_json::{Value, json};

use super::values::{InScope, key, kind, reference};
use super::{Generator, Input, Port};

/// A declaration, and the dispositions of its errors if it has a result.
pub type Effect = (Value, Option<Vec<&'static str>>);

impl Generator {
    pub(super) fn effect(&mut self, name: &str, scope: &InScope) -> Effect {
        let feeds =
            self.inputs.iter().any(|input| input.operation > self.operation && input.port != Port::Outbox);
        if self.chance(if feeds { 70 } else { 12 }) {
            self.internal_effect(Some((name, scope)))
        } else {
            self.external_effect(scope)
        }
    }

    /// A publication or request. Most go to a later operation, so that cycles are rare.
    pub(super) fn internal_effect(&mut self, site: Option<(&str, &InScope)>) -> Effect {
        let anywhere = self.chance(8);
        let is_target =
            |input: &&Input| input.port != Port::Outbox && (anywhere || input.operation > self.operation);
        let targets: Vec<Input> = self.inputs.iter().filter(is_target).cloned().collect();
        let target = (!targets.is_empty()).then(|| self.pick(&targets));
        let links = site.map_or(json!([]), |(name, scope)| self.links(name, scope));
        let topic = match target {
            Some(Input { name, operation, port: Port::Request(dispositions) }) => {
                let request = json!({
                    "kind": "request",
                    "target": {"operation": format!("op{operation}"), "input": name},
                    "schema": if self.slips() && self.chance(30) { "Alt" } else { "Msg" },
                    "retry": self.careful("may_repeat", &["never", "unspecified"]),
                    "idempotency_key_propagation": links,
                });
                return (request, Some(dispositions));
            }
            Some(Input { port: Port::Topic(topic), .. }) => topic,
            _ => self.topics.len() - 1,
        };
        let schema = self.pick(&self.topics[topic].schemas.clone());
        let name = &self.topics[topic].name;
        (
            json!({"kind": "publication", "topic": name, "schema": schema, "idempotency_key_propagation": links}),
            None,
        )
    }

    pub(super) fn links(&mut self, effect: &str, scope: &InScope) -> Value {
        if self.chance(65) {
            return json!([]);
        }
        let source = scope.input(self.careful("id", &["key"]));
        json!([{"source": key(vec![source]), "target": key(vec![reference("effect", effect, "id")])}])
    }

    fn external_effect(&mut self, scope: &InScope) -> Effect {
        // Effects can race for one result only if their results are alike.
        let rival = scope.handles.last().and_then(|(_, result)| result.clone());
        let result = rival.or_else(|| self.chance(55).then(|| self.dispositions()));
        let mut effect = json!({"kind": "external", "name": "vendor"});
        let key = self.dedup_key(scope);
        if self.since(1) {
            let careful =
                self.pick(&["identical_per_identity", "identical_per_identity", "side_effect_free"]);
            let idempotency = self.careful(careful, &["distinguishable", "distinguishable", "unspecified"]);
            let replay = match result {
                None => "unspecified",
                Some(_) if self.chance(20) => "unstable",
                Some(_) => self.careful("replay_stable", &["unstable", "unspecified"]),
            };
            let is_keyed =
                idempotency == "identical_per_identity" || replay == "replay_stable" || self.chance(60);
            effect["identity"] =
                if is_keyed { json!({"kind": "keyed", "key": key}) } else { kind("unspecified") };
            effect["idempotency"] = json!(idempotency);
            effect["result_replay"] = json!(replay);
        } else {
            let keyed = json!({"kind": "deduplicated_by", "key": key});
            effect["idempotency"] = self.careful(keyed, &[kind("not_deduplicated"), kind("unspecified")]);
        }
        if let Some(dispositions) = &result {
            effect["result"] = self.result_type(dispositions);
        }
        (effect, result)
    }

    /// A payload that passes on the trigger's identity and row, as a rule.
    pub(super) fn payload(&mut self, scope: &InScope) -> Value {
        let mut roots = vec![scope.input("id")];
        if self.chance(50) {
            roots.push(scope.input("key"));
        }
        if self.slips() {
            roots.remove(0);
        }
        self.derivation(scope, roots)
    }
}
