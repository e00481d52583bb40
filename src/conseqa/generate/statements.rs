//! The statements of a transaction, each in the spelling of the model's generation.

use serde_json::{Value, json};

use super::values::{InScope, kind, reference};
use super::{Generator, Theme};

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Read,
    Lock,
    Insert,
    Update,
    Upsert,
    Delete,
    CompareAndSet,
    /// A write that is guarded by the version of an earlier read.
    CheckVersion,
    /// A write that is guarded by the fields of an earlier read.
    CheckValues,
    Transition,
    Cursor,
    Fence,
    Output,
    Intent,
    Stage,
}

#[derive(Clone, PartialEq)]
pub struct Target {
    object: &'static str,
    equalities: Vec<(&'static str, Value)>,
}

impl Target {
    pub fn of(object: &'static str, equalities: Vec<(&'static str, Value)>) -> Self {
        Self { object, equalities }
    }

    fn selector(&self) -> Value {
        let mut parts: Vec<Value> = self
            .equalities
            .iter()
            .map(|(field, value)| json!({"kind": "eq", "field": field, "value": value}))
            .collect();
        let predicate = match parts.len() {
            0 => kind("all"),
            1 => parts.remove(0),
            _ => json!({"kind": "and", "predicates": parts}),
        };
        json!({"object": self.object, "predicate": predicate})
    }
}

#[derive(Clone)]
struct Seen {
    bind: String,
    target: Target,
    fields: Vec<&'static str>,
}

/// A transaction's statements so far.
pub struct Body {
    pub scope: InScope,
    pub statements: Vec<Value>,
    pub is_guarded: bool,
    /// It writes only by plain updates.
    pub is_blind: bool,
    reads: Vec<Seen>,
    /// What dsl 4 and 5 want a `bump_version` for.
    unbumped: Vec<Target>,
}

impl Body {
    pub fn new(scope: InScope) -> Self {
        Self {
            scope,
            statements: Vec::new(),
            is_guarded: false,
            is_blind: true,
            reads: Vec::new(),
            unbumped: Vec::new(),
        }
    }
}

impl Generator {
    /// Adds the statement, or the nearest thing to it that the model can have.
    pub(super) fn statement(&mut self, verb: Verb, target: Target, body: &mut Body) {
        let statement = match verb {
            Verb::Read => self.read(target, body),
            Verb::Lock => self.lock(&target),
            Verb::Insert => json!({"kind": "insert", "object": target.object, "values": self.new_row(body)}),
            Verb::Delete => json!({"kind": "delete", "target": target.selector()}),
            Verb::Upsert if self.since(6) => self.upsert(target, body),
            Verb::CompareAndSet | Verb::CheckVersion | Verb::CheckValues if self.since(6) => {
                self.compare_and_set(verb, target, body)
            }
            Verb::CheckVersion => {
                self.validate_version(body);
                self.update(target, body)
            }
            Verb::Transition if self.storage.has_machine => {
                self.transition(Target { object: "rows", ..target }, body)
            }
            Verb::Cursor | Verb::Fence if self.since(4) => self.ratchet(verb, target, body),
            Verb::Output => {
                // Only a catalog model can establish one output twice.
                let earlier = self.catalog["transaction_outputs"]
                    .as_object()
                    .and_then(|outputs| outputs.keys().next_back());
                let name =
                    earlier.cloned().filter(|_| self.chance(30)).unwrap_or_else(|| self.fresh("output"));
                self.output(&name, body)
            }
            Verb::Intent => self.intent(body),
            Verb::Stage if self.has_outbox() => self.stage(body),
            Verb::Stage => return,
            _ => self.update(target, body),
        };
        let is = |kinds: &[&str]| kinds.iter().any(|&kind| statement["kind"] == kind);
        body.is_guarded |= is(&["compare_and_set", "transition", "advance_cursor", "fence"]);
        body.is_blind &=
            !is(&["compare_and_set", "transition", "advance_cursor", "insert", "upsert", "delete"]);
        body.statements.push(statement);
    }

    fn is_versioned(&self, target: &Target) -> bool {
        self.storage.is_versioned && target.object == "rows"
    }

    fn identity(&self, target: &Target) -> &'static [&'static str] {
        if self.storage.has_wide_identity && target.object == "logs" { &["key", "group"] } else { &["key"] }
    }

    /// The target, narrowed to one row.
    fn pinned(&self, mut target: Target, scope: &InScope) -> Target {
        for &field in self.identity(&target) {
            if target.equalities.iter().all(|(selected, _)| *selected != field) {
                target
                    .equalities
                    .push((field, if field == "key" { scope.input("key") } else { json!("red") }));
            }
        }
        target
    }

    fn read(&mut self, target: Target, body: &mut Body) -> Value {
        let bind = self.fresh("seen");
        let mut fields = self.careful(vec!["a"], &[vec!["b"], vec!["a", "b"], vec!["a", "state"]]);
        body.scope.read.extend(fields.iter().map(|field| reference("transaction_read", &bind, field)));
        if self.is_versioned(&target) && !self.slips() {
            fields.push("version");
        }
        let listed = if self.chance(8) { kind("all") } else { json!({"kind": "only", "fields": fields}) };
        let name = if self.is_catalog() { "result" } else { "bind" };
        let read = json!({"kind": "read", name: bind, "target": target.selector(), "fields": listed});
        body.reads.push(Seen { bind, target, fields });
        read
    }

    fn lock(&mut self, target: &Target) -> Value {
        let sorted = json!({"kind": "by", "terms": [{"field": "key", "direction": "ascending"}]});
        let order = if self.chance(20) { sorted } else { kind("unspecified") };
        json!({"kind": "lock", "target": target.selector(), "mode": self.careful("exclusive", &["shared"]), "order": order})
    }

    fn new_row(&mut self, body: &Body) -> Value {
        self.written(body, vec![body.scope.input("key")])
    }

    fn written(&mut self, body: &Body, mut roots: Vec<Value>) -> Value {
        if self.theme == Theme::Storage {
            roots.extend(body.scope.read.iter().cloned());
            roots.extend(self.chance(70).then(|| body.scope.input("data")));
            return super::values::deterministic(roots);
        }
        self.derivation(&body.scope, roots)
    }

    fn written_fields(&mut self) -> Vec<&'static str> {
        if self.chance(3) {
            return self.pick(&[vec![], vec![], vec!["key"], vec!["state"]]);
        }
        if self.storage.is_coloured && self.chance(25) {
            return vec!["a", "group"];
        }
        self.careful(vec!["a"], &[vec!["b"], vec!["a", "b"], vec!["group"], vec!["a", "group"]])
    }

    fn update(&mut self, target: Target, body: &mut Body) -> Value {
        let keyword = if self.since(6) { "update" } else { "write" };
        let (fields, values) = (self.written_fields(), self.written(body, Vec::new()));
        let update =
            json!({"kind": keyword, "target": target.selector(), "fields": fields, "values": values});
        body.unbumped.push(target);
        update
    }

    fn upsert(&mut self, target: Target, body: &Body) -> Value {
        json!({
            "kind": "upsert",
            "target": self.pinned(target, &body.scope).selector(),
            "insert_values": self.new_row(body),
            "update_fields": [self.careful("a", &["b"])],
            "update_values": self.written(body, Vec::new()),
        })
    }

    fn comparisons(&mut self, verb: Verb, body: &Body) -> Vec<Value> {
        let compare = |field: &str, expected: Value| json!({"field": field, "expected": expected});
        if body.reads.is_empty() || self.slips() && self.chance(40) {
            return vec![compare("a", self.pick(&[json!("red"), body.scope.input("data")]))];
        }
        let Seen { bind, mut fields, .. } = self.pick(&body.reads);
        if verb == Verb::CheckVersion && fields.contains(&"version") {
            fields = vec!["version"];
        } else if self.slips() {
            fields.truncate(1);
        }
        fields.into_iter().map(|field| compare(field, reference("transaction_read", &bind, field))).collect()
    }

    fn compare_and_set(&mut self, verb: Verb, target: Target, body: &Body) -> Value {
        json!({
            "kind": "compare_and_set",
            "target": self.pinned(target, &body.scope).selector(),
            "compare": self.comparisons(verb, body),
            "fields": self.written_fields(),
            "values": self.written(body, Vec::new()),
        })
    }

    fn with_comparisons(&mut self, mut guard: Value, body: &Body) -> Value {
        if self.since(6) && self.chance(if body.reads.is_empty() { 5 } else { 50 }) {
            guard["compare"] = json!(self.comparisons(Verb::CheckValues, body));
        }
        guard
    }

    fn validate_version(&mut self, body: &mut Body) {
        let can_validate = |seen: &&Seen| {
            seen.fields.contains(&"version") && self.pinned(seen.target.clone(), &body.scope) == seen.target
        };
        if let Some(seen) = body.reads.iter().rfind(can_validate) {
            let expected = reference("transaction_read", &seen.bind, "version");
            body.statements.push(
                json!({"kind": "validate_version", "target": seen.target.selector(), "expected": expected}),
            );
            body.is_guarded = true;
        }
    }

    pub(super) fn bump_versions(&self, body: &mut Body) {
        for target in body.unbumped.iter().filter(|target| !self.since(6) && self.is_versioned(target)) {
            let bump = json!({"kind": "bump_version", "target": target.selector()});
            if !body.statements.contains(&bump) {
                body.statements.push(bump);
            }
        }
    }

    fn transition(&mut self, target: Target, body: &mut Body) -> Value {
        let name = self.pick(&["start", "start", "reset"]);
        let mut statement = json!({"kind": "transition", "machine": "life", "transition": name, "subject": target.selector()});
        let list = if self.is_catalog() { "effect_values" } else { "effect_intents" };
        statement[list] = json!({});
        if let Some(result) = self.storage.side_effect.clone().filter(|_| name == "start") {
            let values = self.payload(&body.scope);
            let intent =
                if self.is_catalog() { format!("started{}", self.operation) } else { self.fresh("intent") };
            self.list("effect_intents", &intent, json!({"effect": "on_start"}));
            statement[list]["on_start"] =
                if self.is_catalog() { values } else { json!({"bind": intent, "values": values}) };
            body.scope.intents.push((intent, result));
        }
        if self.storage.stages_on_start && name == "start" {
            statement["effects"] = json!({"staged_on_start": {"values": self.payload(&body.scope)}});
        }
        body.unbumped.push(target);
        self.with_comparisons(statement, body)
    }

    fn ratchet(&mut self, verb: Verb, target: Target, body: &Body) -> Value {
        let (target, position) = (target.selector(), body.scope.input("seq"));
        let guard = match verb {
            Verb::Fence => json!({"kind": "fence", "target": target, "field": "epoch", "token": position}),
            _ => json!({
                "kind": "advance_cursor", "target": target, "field": "cursor", "incoming": position,
                "rule": self.storage.cursor_rule,
            }),
        };
        self.with_comparisons(guard, body)
    }

    pub(super) fn output(&mut self, name: &str, body: &mut Body) -> Value {
        let seen = body.scope.read.first().filter(|_| self.chance(60)).cloned();
        let values = self.derivation(&body.scope, seen.into_iter().collect());
        body.scope.bound.push(reference("transaction_output", name, "value"));
        if self.is_catalog() {
            self.list("transaction_outputs", name, json!({"schema": "Out"}));
            return json!({"kind": "establish_transaction_output", "output": name, "values": values});
        }
        json!({"kind": "establish_transaction_output", "bind": name, "schema": "Out", "values": values})
    }

    fn intent(&mut self, body: &mut Body) -> Value {
        let (intent, name) = (self.fresh("intent"), self.fresh("effect"));
        let (effect, result) = self.effect(&name, &InScope { read: Vec::new(), ..body.scope.clone() });
        let values = self.payload(&body.scope);
        body.scope.intents.push((intent.clone(), result));
        if self.is_catalog() {
            self.list("effects", &name, effect);
            self.list("effect_intents", &intent, json!({"effect": name}));
            return json!({"kind": "establish_effect_intent", "intent": intent, "values": values});
        }
        json!({"kind": "establish_effect_intent", "bind": intent, "effect_id": name, "effect": effect, "values": values})
    }

    fn stage(&mut self, body: &Body) -> Value {
        let name = self.fresh("effect");
        let effect = json!({"outbox": "box", "schema": "Msg", "idempotency_key_propagation": self.links(&name, &body.scope)});
        json!({"kind": "write_outbox", "effect_id": name, "effect": effect, "values": self.payload(&body.scope)})
    }
}
