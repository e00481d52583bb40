//! Transactions: which statements a body has, on which rows, and under which guarantees.

use serde_json::{Value, json};

use super::program::End;
use super::statements::{Body, Target, Verb};
use super::values::{InScope, kind};
use super::{Generator, Theme};
use crate::conseqa::model::Generation;

/// How the transactions of a model try to keep their reads valid.
#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Serializable,
    Locks,
    Version,
    Values,
    GuardFirst,
    Cursor,
    Fence,
}

/// What a model's transactions have in common.
pub struct Storage {
    protocol: Protocol,
    pub is_versioned: bool,
    pub has_wide_identity: bool,
    pub has_machine: bool,
    /// Its transactions select rows by literals, which may or may not keep them apart.
    pub is_coloured: bool,
    pub cursor_rule: &'static str,
    /// Set if the `start` transition has a side effect, to the dispositions of its errors if it has a result.
    pub side_effect: Option<Option<Vec<&'static str>>>,
    pub stages_on_start: bool,
}

impl Storage {
    pub(super) fn new(rng: &mut fastrand::Rng, generation: Generation, theme: Theme) -> Self {
        use Protocol::{Cursor, Fence, GuardFirst, Locks, Serializable, Values, Version};
        let protocols =
            [Serializable, Locks, Locks, Version, Version, Values, Values, GuardFirst, Cursor, Fence];
        let protocol = protocols[usize::from(rng.u8(..10))];
        let needs_version = theme == Theme::Storage && protocol == Version;
        Self {
            protocol,
            is_versioned: generation >= Generation::Dsl(4) && (needs_version || rng.u8(..5) == 0),
            has_wide_identity: rng.u8(..4) == 0,
            has_machine: protocol == GuardFirst || rng.u8(..4) == 0,
            is_coloured: theme == Theme::Storage && rng.u8(..12) == 0,
            cursor_rule: if rng.bool() { "successor" } else { "monotonic_after" },
            side_effect: None,
            stages_on_start: false,
        }
    }
}

const WRITES: [Verb; 9] = [
    Verb::Insert,
    Verb::Upsert,
    Verb::Delete,
    Verb::Update,
    Verb::Transition,
    Verb::Transition,
    Verb::CompareAndSet,
    Verb::Cursor,
    Verb::Fence,
];

impl Generator {
    pub(super) fn transaction_step(&mut self, scope: &mut InScope) -> Value {
        let plan = if self.theme == Theme::Storage { self.contended_plan() } else { self.repeated_plan() };
        let mut body = Body::new(scope.clone());
        let main = self.target(scope);
        for verb in plan {
            let strays = self.slips() || (self.theme == Theme::Storage && self.chance(6));
            let target = if strays { self.any_target(scope) } else { main.clone() };
            self.statement(verb, target, &mut body);
        }
        self.bump_versions(&mut body);
        let mut transaction = self.transaction(scope, &body);
        // Rivals share a closure, so a second requirement mostly repeats the search of the first.
        let is_first = self.theme == Theme::Storage && self.operation == 0;
        if self.since(4) && (is_first || self.chance(4)) {
            transaction["requirements"] = self.transaction_requirements(scope);
        }
        let mut step = self.step_of(transaction);
        let end = if self.chance(75) { End::Terminal } else { End::FallsThrough };
        if self.since(4) && body.is_guarded {
            step["rejected"] = self.arm(scope.clone(), end);
            if end == End::FallsThrough {
                return step;
            }
        }
        *scope = InScope { read: Vec::new(), ..body.scope };
        step
    }

    /// One of the catalog transactions that establish the same output.
    pub(super) fn producer_step(&mut self, scope: &InScope, output: &str) -> Value {
        let mut body = Body::new(scope.clone());
        let statement = self.output(output, &mut body);
        body.statements.push(statement);
        let transaction = self.transaction(scope, &body);
        self.step_of(transaction)
    }

    fn transaction(&mut self, scope: &InScope, body: &Body) -> Value {
        let levels = ["read_committed", "read_committed", "read_committed", "snapshot", "serializable"];
        let level = match self.theme {
            Theme::Storage if self.storage.protocol != Protocol::Serializable => self.pick(&levels),
            _ => "serializable",
        };
        let isolation = self.careful(level, &["read_committed", "snapshot", "unspecified"]);
        let is_keyed = match self.theme {
            Theme::Storage => self.chance(8),
            _ if body.is_blind => self.chance(35),
            _ => !self.slips() && self.chance(90),
        };
        let idempotency = if is_keyed {
            json!({"kind": "deduplicated_by", "key": self.dedup_key(scope)})
        } else {
            kind(self.careful("not_deduplicated", &["unspecified"]))
        };
        json!({"data_model": "db", "isolation": isolation, "idempotency": idempotency, "steps": body.statements})
    }

    fn step_of(&mut self, transaction: Value) -> Value {
        let id = self.fresh("tx");
        if self.is_catalog() {
            self.list("transactions", &id, transaction);
            return json!({"kind": "transaction", "transaction": id});
        }
        let mut inline =
            if self.since(4) { json!({"id": id}) } else { json!({"kind": "transaction", "id": id}) };
        transaction.as_object().into_iter().flatten().for_each(|(key, value)| inline[key] = value.clone());
        if self.since(4) { json!({"kind": "transaction", "transaction": inline}) } else { inline }
    }

    fn transaction_requirements(&mut self, scope: &InScope) -> Value {
        let key = scope.input(self.careful("key", &["id", "key"]));
        let is_ratcheted = matches!(self.storage.protocol, Protocol::Cursor | Protocol::Fence);
        if self.chance(if is_ratcheted { 80 } else { 3 }) {
            json!({"ordering": [{"key": key, "position": scope.input("seq")}]})
        } else {
            json!({"serializability": [{"key": key}]})
        }
    }

    /// A body whose point is what happens when it runs twice.
    fn repeated_plan(&mut self) -> Vec<Verb> {
        let mut plan = Vec::new();
        plan.extend(self.chance(40).then_some(Verb::Read));
        plan.extend(self.chance(10).then_some(Verb::Output));
        plan.extend(match self.rng.u8(..10) {
            0..4 => Some(Verb::Update),
            4..8 => Some(self.pick(&WRITES)),
            _ => None,
        });
        let feeds_outbox = self
            .inputs
            .iter()
            .any(|input| input.port == super::Port::Outbox && input.operation > self.operation);
        plan.extend(self.chance(if feeds_outbox { 80 } else { 4 }).then_some(Verb::Stage));
        plan.extend(self.chance(45).then_some(Verb::Output));
        plan.extend(self.chance(25).then_some(Verb::Intent));
        plan
    }

    /// A body whose point is what happens when it races with others.
    fn contended_plan(&mut self) -> Vec<Verb> {
        use Verb::{
            CheckValues, CheckVersion, Cursor, Delete, Fence, Insert, Lock, Read, Transition, Update, Upsert,
        };
        if self.operation > 0 && self.chance(45) {
            let rivals: [&[Verb]; 9] = [
                &[Read],
                &[Read, Read],
                &[Lock, Read],
                &[Update],
                &[Update, Update],
                &[self.pick(&[Upsert, Cursor, Fence])],
                &[Delete, Insert],
                &[Delete, Upsert],
                &[self.pick(&WRITES)],
            ];
            return self.pick(&rivals).to_vec();
        }
        let mut plan = match self.storage.protocol {
            Protocol::Serializable => vec![Read, Update],
            Protocol::Locks => {
                vec![Lock, Read, self.pick(&[Update, Update, Update, Upsert, Insert, Transition])]
            }
            Protocol::Version => vec![Read, CheckVersion],
            Protocol::Values if self.since(6) => vec![Read, CheckValues],
            Protocol::Values => vec![Read, Read],
            Protocol::GuardFirst => vec![self.pick(&[Transition, Upsert]), Read, Update],
            Protocol::Cursor => self.pick(&[vec![Cursor, Update], vec![Cursor, Read, Update]]),
            Protocol::Fence => self.pick(&[vec![Fence, Update], vec![Lock, Fence, Update]]),
        };
        if self.slips() || self.chance(15) {
            let extra = if self.chance(60) { self.pick(&[Read, Update]) } else { self.pick(&WRITES) };
            plan.insert(usize::from(self.rng.u8(..=plan.len() as u8)), extra);
        }
        if self.slips() {
            let at = usize::from(self.rng.u8(1..plan.len() as u8));
            plan.swap(at - 1, at);
        }
        if self.slips() && self.chance(40) {
            plan.remove(0);
        }
        plan
    }

    /// The rows that a transaction is mostly about.
    fn target(&mut self, scope: &InScope) -> Target {
        if self.storage.is_coloured {
            let colour = ("group", json!(self.pick(&["red", "blue"])));
            let row = self.chance(50).then(|| ("key", scope.input("key")));
            return Target::of("rows", row.into_iter().chain([colour]).collect());
        }
        if self.slips() {
            self.any_target(scope)
        } else {
            Target::of("rows", vec![("key", scope.input("key"))])
        }
    }

    fn any_target(&mut self, scope: &InScope) -> Target {
        let object = self.pick(&["rows", "rows", "rows", "logs"]);
        let (row, colour) = (("key", scope.input("key")), json!(self.pick(&["red", "blue"])));
        let equalities = match self.rng.u8(..12) {
            0 => Vec::new(),
            1 | 2 => vec![("key", colour)],
            3 | 4 => vec![("group", colour)],
            5 => vec![("group", scope.input("key"))],
            6 | 7 => vec![row, ("group", colour)],
            8 | 9 => vec![("key", self.root_value(scope))],
            _ => vec![row],
        };
        Target::of(object, equalities)
    }
}
