//! Schemas, objects, channels, machines, inputs and requirements.

use serde_json::{Map, Value, json};

use super::values::{InScope, key, kind, reference};
use super::{Generator, Input, Port, Theme, Topic};

fn canonical(fields: Value) -> Value {
    json!({"kind": "canonical", "completeness": "complete", "fields": fields})
}

impl Generator {
    pub(super) fn plan_inputs(&mut self, operations: usize) {
        for operation in 0..operations {
            for suffix in if self.chance(5) { &["", "b"][..] } else { &[""] } {
                let port = self.port();
                self.inputs.push(Input { name: format!("in{operation}{suffix}"), operation, port });
            }
        }
        // A topic that nobody reads takes what would otherwise go round a cycle.
        if self.topics.is_empty() || self.chance(85) {
            self.new_topic();
        }
    }

    fn port(&mut self) -> Port {
        let requests = match self.theme {
            Theme::Repeats => 45,
            Theme::Topology => 15,
            Theme::Storage => 75,
        };
        if self.chance(requests) {
            Port::Request(self.dispositions())
        } else if self.is_layered() && !self.has_outbox() && self.chance(30) {
            Port::Outbox
        } else if !self.topics.is_empty() && self.chance(20) {
            Port::Topic(0)
        } else {
            Port::Topic(self.new_topic())
        }
    }

    fn new_topic(&mut self) -> usize {
        let schemas = if self.chance(15) { vec!["Msg", "Alt"] } else { vec!["Msg"] };
        self.topics.push(Topic { name: format!("topic{}", self.topics.len()), schemas, grouped: None });
        self.topics.len() - 1
    }

    pub(super) fn has_outbox(&self) -> bool {
        self.inputs.iter().any(|input| input.port == Port::Outbox)
    }

    pub(super) fn dispositions(&mut self) -> Vec<&'static str> {
        let count = if self.since(4) { self.pick(&[0, 1, 1, 1, 1, 2]) } else { 1 };
        (0..count)
            .map(|_| self.pick(&["terminal", "terminal", "retryable", "retryable", "unspecified"]))
            .collect()
    }

    pub(super) fn result_type(&self, dispositions: &[&str]) -> Value {
        let error = |disposition: &str| match disposition {
            "unspecified" => json!("Out"),
            _ => json!({"schema": "Out", "disposition": disposition}),
        };
        if !self.since(4) {
            return json!({"ok": "Out", "err": error(dispositions[0])});
        }
        let errors = dispositions
            .iter()
            .enumerate()
            .map(|(class, disposition)| (format!("e{class}"), error(disposition)));
        json!({"ok": "Out", "errors": errors.collect::<Value>()})
    }

    pub(super) fn schemas(&mut self) -> Value {
        let fields = json!({
            "id": "uuid", "key": "string", "seq": "int", "data": "string", "flag": "bool", "note": "string?", "meta": "Meta",
        });
        let other = if self.chance(50) {
            let names = fields.as_object().into_iter().flat_map(Map::keys);
            let mut mapping: Value = names.map(|name| (name.clone(), json!(name))).collect();
            mapping["alias"] = json!("key");
            json!({"kind": "fragment", "source": "Msg", "mapping": mapping})
        } else {
            let mut fields = fields.clone();
            fields["alias"] = json!("string");
            fields["items"] = json!(["string"]);
            canonical(fields)
        };
        let row = json!({
            "key": "string", "group": "string", "a": "string", "b": "string", "state": "string",
            "version": "int", "cursor": "int", "epoch": "int",
        });
        json!({
            "Msg": canonical(fields),
            "Alt": other,
            "Meta": canonical(json!({"tag": "string"})),
            "Out": canonical(json!({"value": "string"})),
            "Row": canonical(row),
        })
    }

    pub(super) fn data_models(&mut self) -> Value {
        let mut rows = json!({"schema": "Row", "identity": ["key"]});
        if self.storage.is_versioned {
            rows["version"] = json!({"field": "version"});
        }
        let identity = if self.storage.has_wide_identity { json!(["key", "group"]) } else { json!(["key"]) };
        let mut store = json!({"objects": {"rows": rows, "logs": {"schema": "Row", "identity": identity}}});
        if self.has_outbox() {
            store["outboxes"] = json!({"box": self.channel(&["Msg"])});
        }
        json!({"db": store})
    }

    fn channel(&mut self, schemas: &[&str]) -> Value {
        let tuple = self.careful(Some(&["id"][..]), &[None, None, Some(&["id", "key"]), Some(&["key"])]);
        let identity = tuple.map_or(kind("unspecified"), |tuple| {
            let mapped = if self.slips() { &schemas[..1] } else { schemas };
            let mut mapping: Value = mapped.iter().map(|&schema| (schema, json!(tuple))).collect();
            if mapped.len() > 1 && self.slips() {
                mapping["Alt"][0] = json!("data");
            }
            json!({"kind": "keyed", "mapping": mapping})
        });
        json!({"messages": schemas, "message_identity": identity})
    }

    pub(super) fn topics(&mut self) -> Value {
        let count = self.topics.len();
        let topic = |index: usize| {
            let mut topic = self.channel(&self.topics[index].schemas.clone());
            if !self.is_layered() {
                topic["ordering"] = self.topic_ordering(index);
            }
            (self.topics[index].name.clone(), topic)
        };
        (0..count).map(topic).collect()
    }

    pub(super) fn machines(&mut self) -> Value {
        if !self.storage.has_machine {
            return json!({});
        }
        let mut start = json!({"from": ["fresh"], "to": "used", "side_effects": {}});
        if self.theme == Theme::Repeats && self.chance(50) {
            let (effect, result) = self.internal_effect(None);
            start["side_effects"]["on_start"] = effect;
            self.storage.side_effect = Some(result);
        }
        if self.since(4) && self.has_outbox() && self.chance(50) {
            let write = json!({"kind": "outbox_write", "outbox": "box", "schema": "Msg", "idempotency_key_propagation": []});
            start["effects"] = json!({"staged_on_start": write});
            self.storage.stages_on_start = true;
        }
        let from = self.pick(&[&["used"][..], &["fresh", "used"]]);
        json!({"life": {
            "subject": {"kind": "object", "object": "rows", "state": "state"},
            "states": ["fresh", "used"],
            "initial": "fresh",
            "transitions": {"start": start, "reset": {"from": from, "to": "fresh", "side_effects": {}}},
        }})
    }

    pub(super) fn operation(&mut self, index: usize) -> Value {
        self.operation = index;
        let lists = ["effects", "effect_intents", "transaction_outputs", "transactions"];
        self.catalog = lists.into_iter().map(|list| (list.to_string(), json!({}))).collect();
        let inputs = self.own_inputs();
        let scope =
            InScope { inputs: inputs.iter().map(|input| input.name.clone()).collect(), ..InScope::default() };
        let declared: Value =
            inputs.iter().map(|input| (input.name.clone(), self.input(&input.port))).collect();
        let mut operation = json!({"service": "app", "inputs": declared});
        let program = self.program(&scope);
        if self.is_catalog() {
            self.catalog.iter().for_each(|(list, entries)| operation[list] = entries.clone());
        }
        operation["program"] = program;
        operation["requirements"] = self.requirements(&scope, &inputs[0].port);
        if !self.is_layered() {
            operation["execution"] =
                json!({"concurrency": if self.chance(25) { self.limit() } else { kind("unbounded") }});
        }
        if self.since(3) && !self.since(4) && inputs.len() == 1 && self.chance(30) {
            operation["invocation_lock"] = json!({"key": scope.input(self.careful("key", &["id"]))});
        }
        operation
    }

    pub(super) fn own_inputs(&self) -> Vec<Input> {
        self.inputs.iter().filter(|input| input.operation == self.operation).cloned().collect()
    }

    fn input(&mut self, port: &Port) -> Value {
        match port {
            Port::Request(dispositions) => {
                let keyed = |fields: &[&str]| json!({"kind": "keyed", "fields": fields});
                let identity = self.careful(
                    keyed(&["id"]),
                    &[kind("unspecified"), kind("unspecified"), keyed(&["id", "key"])],
                );
                json!({"kind": "request", "schema": "Msg", "identity": identity, "result": self.result_type(dispositions)})
            }
            Port::Outbox if self.since(2) => json!({"kind": "outbox", "outbox": "box"}),
            Port::Outbox => {
                json!({"kind": "outbox", "outbox": "box", "messages": kind("all"), "acknowledge_on_success": true})
            }
            Port::Topic(topic) => {
                let messages = match self.rng.u8(..60) {
                    0 => json!({"kind": "only", "schemas": []}),
                    1..8 => json!({"kind": "only", "schemas": ["Msg"]}),
                    _ => kind("all"),
                };
                let mut input =
                    json!({"kind": "subscription", "topic": self.topics[*topic].name, "messages": messages});
                if !self.is_layered() {
                    input["delivery"] = self.delivery();
                    input["dispatch"] = self.lanes();
                } else if self.chance(10) {
                    input["acknowledge_on_success"] = json!(true);
                }
                input
            }
        }
    }

    fn requirements(&mut self, scope: &InScope, port: &Port) -> Value {
        let is_request = matches!(port, Port::Request(_));
        let mut required = json!({"idempotency": [], "recoverability": []});
        let share = if self.theme == Theme::Repeats { 90 } else { 8 };
        if self.chance(share) {
            let result = if self.chance(if is_request { 75 } else { 3 }) {
                "replay_consistent"
            } else {
                "unspecified"
            };
            required["idempotency"] = json!([{"key": self.class_key(scope), "result": result}]);
        }
        if self.chance(share / 3 * 2) {
            let has_driver = !is_request || self.operation > 0;
            let completion =
                if self.chance(if has_driver { 60 } else { 15 }) { "guaranteed" } else { "resumable" };
            required["recoverability"] = json!([{"key": self.class_key(scope), "completion": completion}]);
        }
        if !self.since(4) {
            let share = if self.theme == Theme::Topology { 85 } else { 5 };
            for property in ["serialization", "ordering"] {
                let wanted = self.chance(if is_request && property == "ordering" { 5 } else { share });
                let key = scope.input(if self.slips() && self.chance(30) { "id" } else { "key" });
                required[property] = if wanted { json!([{"key": key}]) } else { json!([]) };
            }
        }
        required
    }

    fn class_key(&mut self, scope: &InScope) -> Value {
        let last = reference("input", &scope.inputs[scope.inputs.len() - 1], "key");
        let (id, row) = (scope.input("id"), scope.input("key"));
        key(match self.rng.u8(..8) {
            _ if !self.slips() => vec![id],
            0 => Vec::new(),
            1 | 2 => vec![id, last],
            3 => vec![id, scope.input("data")],
            _ => vec![row],
        })
    }
}
