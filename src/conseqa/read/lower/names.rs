//! The one namespace of a model: who declares each id, and what a use of one means.

use std::fmt;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use crate::conseqa::model::{Generation, Model};
use crate::conseqa::read::place::Place;
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;
use crate::source::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Service,
    Schema,
    DataModel,
    Object,
    Outbox,
    Topic,
    Machine,
    State,
    Transition,
    Operation,
    Input,
    Transaction,
    Effect,
    Read,
    Output,
    Intent,
    Handle,
    Result,
    Pool,
    Router,
    Layout,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Service => "service",
            Self::Schema => "schema",
            Self::DataModel => "data model",
            Self::Object => "object",
            Self::Outbox => "outbox",
            Self::Topic => "topic",
            Self::Machine => "state machine",
            Self::State => "state",
            Self::Transition => "transition",
            Self::Operation => "operation",
            Self::Input => "input",
            Self::Transaction => "transaction",
            Self::Effect => "effect",
            Self::Read => "read",
            Self::Output => "transaction output",
            Self::Intent => "intent",
            Self::Handle => "handle",
            Self::Result => "result",
            Self::Pool => "pool",
            Self::Router => "router",
            Self::Layout => "storage layout",
        })
    }
}

impl Kind {
    fn with_article(self) -> String {
        let noun = self.to_string();
        format!("{} {noun}", if noun.starts_with(['e', 'i', 'o']) { "an" } else { "a" })
    }
}

#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub origin: Origin,
    /// Its definition. For a binding, the id of what it stands for, which is of kind `stands_for`.
    pub body: Place<'a>,
    pub stands_for: Kind,
    /// A step or statement declares it, and not the key of a map.
    pub in_program: bool,
    /// Its number among all declarations.
    pub serial: usize,
    owner: Option<usize>,
}

impl Declared<'_> {
    pub fn is_owned_by(&self, owner: Declared<'_>) -> bool {
        self.owner == Some(owner.serial)
    }
}

#[derive(Default)]
pub struct Names<'a> {
    all: Vec<Declared<'a>>,
    /// For each declaration, its index in the model, once it is there.
    ids: Vec<Option<u32>>,
    first: FxHashMap<&'a str, usize>,
    /// `None` if the name is declared twice as this kind.
    by_kind: FxHashMap<(&'a str, Kind), Option<usize>>,
    /// Each operation with the transitions that its statements name.
    applied: FxHashSet<(usize, &'a str)>,
    /// Operations with a statement that names no known transition.
    unsure: FxHashSet<usize>,
}

impl<'a> Names<'a> {
    pub fn collect(root: Place<'a>, generation: Generation, problems: &mut Problems) -> Self {
        let catalog = generation == Generation::Catalog;
        let mut collector = Collector { names: Self::default(), catalog, problems };
        collector.root(root);
        collector.names
    }

    /// Those from maps in byte order, then those from programs in program order.
    pub fn of(&self, kinds: &[Kind]) -> Vec<Declared<'a>> {
        let chosen = self.all.iter().filter(|declared| kinds.contains(&declared.kind)).copied();
        chosen.sorted_by_key(|it| (it.in_program, if it.in_program { "" } else { it.name })).collect()
    }

    pub fn named(&self, name: &'a str, kind: Kind) -> Option<Declared<'a>> {
        Some(self.all[(*self.by_kind.get(&(name, kind))?)?])
    }

    pub fn id(&self, declared: Declared<'_>) -> Option<u32> {
        self.ids[declared.serial]
    }

    pub fn assign(&mut self, declared: Declared<'_>, id: u32) {
        self.ids[declared.serial] = Some(id);
    }

    pub fn owner(&self, declared: Declared<'_>) -> Option<Declared<'a>> {
        declared.owner.map(|serial| self.all[serial])
    }

    /// Whether one is an operation that applies the other, or may have been meant to.
    pub fn are_linked(&self, one: Declared<'a>, other: Declared<'a>) -> bool {
        [(one, other), (other, one)].iter().any(|(operation, transition)| {
            transition.kind == Kind::Transition
                && (self.applied.contains(&(operation.serial, transition.name))
                    || self.unsure.contains(&operation.serial))
        })
    }
}

struct Collector<'a, 'p> {
    names: Names<'a>,
    catalog: bool,
    problems: &'p mut Problems,
}

impl<'a> Collector<'a, '_> {
    fn add(&mut self, declared: Declared<'a>) {
        let names = &mut self.names;
        let first = *names.first.entry(declared.name).or_insert(declared.serial);
        names.all.push(declared);
        names.ids.push(None);
        let entry = names.by_kind.entry((declared.name, declared.kind));
        entry.and_modify(|only| *only = None).or_insert(Some(declared.serial));
        if first != declared.serial {
            let (one, other) = (names.all[first].origin, declared.origin);
            let error =
                Diagnostic::new(one.max(other), format_args!("the id `{}` is declared twice", declared.name))
                    .related(one.min(other), "also declared here")
                    .help("all ids of a model share one namespace, whatever their kind or operation");
            self.problems.refuse(error);
        }
    }

    fn declared(&self, id: Place<'a>, kind: Kind, body: Place<'a>, owner: Option<usize>) -> Declared<'a> {
        let (name, origin, serial) = (id.word(), id.origin, self.names.all.len());
        Declared { name, kind, origin, body, stands_for: kind, in_program: false, serial, owner }
    }

    fn table(&mut self, map: Place<'a>, kind: Kind, owner: Option<usize>) -> Vec<(Option<usize>, Place<'a>)> {
        let declare = |(id, body)| {
            let declared = self.declared(id, kind, body, owner);
            self.add(declared);
            (Some(declared.serial), body)
        };
        map.entries().into_iter().map(declare).collect()
    }

    fn in_program(
        &mut self,
        id: Place<'a>,
        kind: Kind,
        (stands_for, body): (Kind, Place<'a>),
        owner: Option<usize>,
    ) {
        if id.text().is_some() {
            self.add(Declared { stands_for, in_program: true, ..self.declared(id, kind, body, owner) });
        }
    }

    fn root(&mut self, root: Place<'a>) {
        self.table(root.get("services"), Kind::Service, None);
        self.table(root.get("schemas"), Kind::Schema, None);
        self.table(root.get("topics"), Kind::Topic, None);
        for (owner, body) in self.table(root.get("data_models"), Kind::DataModel, None) {
            self.table(body.get("objects"), Kind::Object, owner);
            self.table(body.get("outboxes"), Kind::Outbox, owner);
        }
        for (machine, body) in self.table(root.get("state_machines"), Kind::Machine, None) {
            for state in body.get("states").items().filter(|it| it.is_given()).unique_by(|it| it.word()) {
                self.add(self.declared(state, Kind::State, state, machine));
            }
            for (owner, body) in self.table(body.get("transitions"), Kind::Transition, machine) {
                self.table(body.get("side_effects"), Kind::Effect, owner);
                self.table(body.get("effects"), Kind::Effect, owner);
            }
        }
        for (owner, body) in self.table(root.get("operations"), Kind::Operation, None) {
            self.table(body.get("inputs"), Kind::Input, owner);
            self.catalogs(body, owner);
            self.block(body.get("program"), owner);
        }
        let runtime = root.get("runtime");
        self.table(runtime.get("execution_pools"), Kind::Pool, None);
        self.table(runtime.get("routers"), Kind::Router, None);
        self.table(runtime.get("storage_layouts"), Kind::Layout, None);
    }

    fn catalogs(&mut self, operation: Place<'a>, owner: Option<usize>) {
        self.table(operation.get("effects"), Kind::Effect, owner);
        for (table, kind, key, stands_for) in [
            ("effect_intents", Kind::Intent, "effect", Kind::Effect),
            ("transaction_outputs", Kind::Output, "schema", Kind::Schema),
        ] {
            for (id, body) in operation.get(table).entries() {
                self.add(Declared { stands_for, ..self.declared(id, kind, body.get(key), owner) });
            }
        }
        for (_, body) in self.table(operation.get("transactions"), Kind::Transaction, owner) {
            body.get("steps").items().for_each(|statement| self.statement(statement, owner));
        }
    }

    fn block(&mut self, block: Place<'a>, owner: Option<usize>) {
        for step in block.get("steps").items() {
            self.step(step, owner);
            arms(step).into_iter().for_each(|arm| self.block(arm, owner));
        }
    }

    fn step(&mut self, step: Place<'a>, owner: Option<usize>) {
        let work = match step.get("intent").given() {
            Some(intent) => (Kind::Intent, intent),
            None if self.catalog => (Kind::Effect, step.get("effect")),
            None => (Kind::Effect, step.get("effect_id")),
        };
        self.in_program(step.get("effect_id"), Kind::Effect, (Kind::Effect, step.get("effect")), owner);
        match step.kind() {
            "transaction" if !self.catalog => {
                let body = transaction_body(step);
                self.in_program(body.get("id"), Kind::Transaction, (Kind::Transaction, body), owner);
                body.get("steps").items().for_each(|statement| self.statement(statement, owner));
            }
            "execute_effect" | "execute_effect_intent" => {
                self.in_program(step.either("bind", "result"), Kind::Result, work, owner);
            }
            "join_all" => {
                for joined in step.get("handles").items() {
                    self.in_program(
                        joined.get("bind"),
                        Kind::Result,
                        (Kind::Handle, joined.get("handle")),
                        owner,
                    );
                }
            }
            "race" => {
                let first = step.get("handles").items().next().unwrap_or(step.get("handles"));
                self.in_program(step.get("bind"), Kind::Result, (Kind::Handle, first), owner);
            }
            _ => self.in_program(step.get("handle"), Kind::Handle, work, owner),
        }
    }

    fn statement(&mut self, statement: Place<'a>, owner: Option<usize>) {
        let (bind, effect_id) = (statement.either("bind", "result"), statement.get("effect_id"));
        self.in_program(effect_id, Kind::Effect, (Kind::Effect, statement.get("effect")), owner);
        match statement.kind() {
            "read" => self.in_program(
                bind,
                Kind::Read,
                (Kind::Object, statement.get("target").get("object")),
                owner,
            ),
            "establish_effect_intent" => {
                self.in_program(bind, Kind::Intent, (Kind::Effect, effect_id), owner)
            }
            "establish_transaction_output" => {
                self.in_program(bind, Kind::Output, (Kind::Schema, statement.get("schema")), owner);
            }
            "transition" | "" => {
                let transition = statement.get("transition").word();
                self.names.applied.extend(owner.map(|operation| (operation, transition)));
                if !self.names.by_kind.contains_key(&(transition, Kind::Transition)) {
                    self.names.unsure.extend(owner);
                }
                for (effect, intent) in statement.get("effect_intents").entries() {
                    self.in_program(intent.get("bind"), Kind::Intent, (Kind::Effect, effect), owner);
                }
            }
            _ => {}
        }
    }
}

/// Up to dsl 3 a step holds the keys of its transaction itself.
pub fn transaction_body(step: Place<'_>) -> Place<'_> {
    step.get("transaction").given().unwrap_or(step)
}

/// The blocks that are written inside a step, in program order.
pub fn arms(step: Place<'_>) -> Vec<Place<'_>> {
    let named =
        ["rejected", "then", "otherwise", "ok", "err"].into_iter().filter_map(|key| step.get(key).given());
    named.chain(step.get("errors").values()).collect()
}

impl<'a> Lowering<'a> {
    /// The declaration that `name`, written at `origin`, refers to.
    pub(super) fn find_name(&mut self, name: &'a str, origin: Origin, kind: Kind) -> Option<Declared<'a>> {
        if !self.names.by_kind.contains_key(&(name, kind)) && !self.problems.is_doubtful(name) {
            let message = match self.names.first.get(name).map(|&serial| self.names.all[serial].kind) {
                Some(other) => format!("`{name}` is {}, not {}", other.with_article(), kind.with_article()),
                None => format!("unknown {kind} `{name}`"),
            };
            let candidates = self.names.all.iter().filter(|it| it.kind == kind).map(|it| it.name);
            let meant = self.problems.nearest(name, candidates);
            self.problems.refuse(Diagnostic::new(origin, message).suggest(meant));
        }
        self.problems.needed(origin, self.names.named(name, kind))
    }

    pub(super) fn find(&mut self, place: Place<'a>, kind: Kind) -> Option<Declared<'a>> {
        let name = self.problems.needed(place.origin, place.text())?;
        self.find_name(name, place.origin, kind)
    }

    /// Like `find`, for what must belong to `owner`. An owner that is itself in error is `None`.
    pub(super) fn find_in(
        &mut self,
        place: Place<'a>,
        kind: Kind,
        owner: Option<Declared<'a>>,
    ) -> Option<Declared<'a>> {
        let found = self.find(place, kind)?;
        let owner = self.problems.needed(place.origin, owner)?;
        if !found.is_owned_by(owner) {
            self.refuse_foreign(found, place.origin, owner);
            return None;
        }
        Some(found)
    }

    pub(super) fn refuse_foreign(&mut self, found: Declared<'a>, origin: Origin, user: Declared<'a>) {
        let home =
            self.names.owner(found).map(|it| format!("the {} `{}`", it.kind, it.name)).unwrap_or_default();
        let message =
            format!("the {} `{}` belongs to {home}, not to `{}`", found.kind, found.name, user.name);
        self.problems.refuse(Diagnostic::new(origin, message));
    }

    /// The index in the model of what `place` names.
    pub(super) fn id(&mut self, place: Place<'a>, kind: Kind) -> Option<u32> {
        let found = self.find(place, kind)?;
        self.problems.needed(place.origin, self.names.id(found))
    }

    pub(super) fn id_in(&mut self, place: Place<'a>, kind: Kind, owner: Option<Declared<'a>>) -> Option<u32> {
        let found = self.find_in(place, kind, owner)?;
        self.problems.needed(place.origin, self.names.id(found))
    }

    /// Like `id`, for what must belong to the current operation.
    pub(super) fn own(&mut self, place: Place<'a>, kind: Kind) -> Option<u32> {
        self.id_in(place, kind, self.owner)
    }

    pub(super) fn owner_id(&self, declared: Declared<'a>) -> Option<u32> {
        self.names.id(self.names.owner(declared)?)
    }

    /// Fills one table of the model from the declarations of some kinds.
    pub(super) fn fill<T>(
        &mut self,
        kinds: &[Kind],
        table: fn(&mut Model) -> &mut Vec<T>,
        mut lower: impl FnMut(&mut Self, Declared<'a>) -> Option<T>,
    ) {
        for declared in self.names.of(kinds) {
            self.owner = self.names.owner(declared);
            let item = lower(self, declared);
            if let Some(item) = self.problems.needed(declared.origin, item) {
                self.names.assign(declared, super::push(table(&mut self.model), item));
            }
        }
    }
}
