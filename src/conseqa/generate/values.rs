//! References, derivations and conditions.

use serde_json::{Value, json};

use super::Generator;

/// A bound result, or the handle of a launch: its name, and the dispositions of its errors if it has a result.
pub type Call = (String, Option<Vec<&'static str>>);

/// What a step may name.
#[derive(Clone, Default)]
pub struct InScope {
    /// The operation's inputs; requirements are keyed from the first.
    pub inputs: Vec<String>,
    /// Fields of outputs and results.
    pub bound: Vec<Value>,
    /// Fields that the open transaction has read.
    pub read: Vec<Value>,
    pub intents: Vec<Call>,
    pub handles: Vec<Call>,
}

pub fn reference(kind: &str, id: &str, path: &str) -> Value {
    json!({"source": format!("{kind}:{id}"), "path": path})
}

pub fn key(components: Vec<Value>) -> Value {
    json!({"components": components})
}

pub fn kind(kind: &str) -> Value {
    json!({"kind": kind})
}

pub fn deterministic(roots: Vec<Value>) -> Value {
    json!({"kind": "deterministic", "from": roots})
}

impl InScope {
    pub fn input(&self, path: &str) -> Value {
        reference("input", &self.inputs[0], path)
    }
}

impl Generator {
    /// Most likely something that an earlier step made, so that programs hang together.
    pub(super) fn root_value(&mut self, scope: &InScope) -> Value {
        if !scope.read.is_empty() && (self.slips() || self.chance(20)) {
            return self.pick(&scope.read);
        }
        if !scope.bound.is_empty() && self.chance(70) {
            return self.pick(&scope.bound);
        }
        if self.storage.has_machine && self.chance(2) {
            return reference("state_machine_subject", "life", "a");
        }
        let input = if self.chance(10) { self.pick(&scope.inputs) } else { scope.inputs[0].clone() };
        reference("input", &input, self.pick(&["id", "id", "id", "key", "key", "data", "data", "meta.tag"]))
    }

    pub(super) fn derivation(&mut self, scope: &InScope, mut roots: Vec<Value>) -> Value {
        if self.slips() && self.chance(40) {
            return kind("unspecified");
        }
        if self.chance(if roots.is_empty() { 92 } else { 50 }) {
            let root = self.root_value(scope);
            if !roots.contains(&root) {
                roots.push(root);
            }
        }
        deterministic(roots)
    }

    /// The key of a commit or of an external call.
    pub(super) fn dedup_key(&mut self, scope: &InScope) -> Value {
        let made = !scope.bound.is_empty() && self.chance(35);
        key(if made || self.slips() { vec![self.root_value(scope)] } else { vec![scope.input("id")] })
    }

    pub(super) fn condition(&mut self, scope: &InScope) -> Value {
        if self.slips() {
            return kind("unspecified");
        }
        match self.rng.u8(..12) {
            0 => json!({"kind": "not", "condition": self.condition(scope)}),
            1 => json!({"kind": "and", "conditions": [self.condition(scope), self.condition(scope)]}),
            2 if self.since(1) => {
                json!({"kind": "present", "value": scope.input(self.pick(&["note", "note", "id"]))})
            }
            3 => json!({"kind": "eq", "value": self.root_value(scope), "equals": scope.input("key")}),
            4 => json!({"kind": "eq", "value": scope.input("flag"), "equals": true}),
            _ => json!({"kind": "eq", "value": self.root_value(scope), "equals": "red"}),
        }
    }
}
