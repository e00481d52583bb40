//! The statements of a transaction.

use itertools::Itertools;

use super::names::{Declared, Kind};
use super::roles::Role;
use super::{Lowering, all, set};
use crate::conseqa::model::{
    BindingId, Comparison, CursorRule, EffectId, Generation, Model, ObjectId, OperationId, Path, Ref, Scalar,
    Selector, StatementKind, TransitionId, TransitionIntent, Type,
};
use crate::conseqa::read::place::Place;
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;

impl<'a> Lowering<'a> {
    pub(super) fn statement(&mut self, place: Place<'a>, operation: OperationId) -> Option<StatementKind> {
        // These come first, so that their errors are found even if the rest is lost.
        let target = place.either("target", "subject").given().and_then(|it| self.selector(it));
        let object = target.as_ref().map(|target| target.object);
        let compare = self.compare(place.get("compare"), object);
        let values = self.values(place.either("values", "update_values"));
        Some(match place.kind() {
            "read" => self.read(place, target?)?,
            "insert" => StatementKind::Insert {
                object: ObjectId(self.id(place.get("object"), Kind::Object)?),
                values,
            },
            "write" | "update" => StatementKind::Update {
                fields: self.written(place.get("fields"), object?),
                target: target?,
                values,
            },
            "upsert" => {
                let insert_values = self.values(place.get("insert_values"));
                let (target, update_fields) = self.upsert(place.get("update_fields"), target?);
                StatementKind::Upsert { target, insert_values, update_fields, update_values: values }
            }
            "delete" => StatementKind::Delete { target: target? },
            "lock" => self.lock(place, target?),
            "compare_and_set" => {
                let (fields, target) = (self.written(place.get("fields"), object?), target?);
                require_one_row(&self.model, &target, "compare_and_set", self.problems);
                let message = "a `compare_and_set` must compare at least one field";
                self.problems.require(!compare.is_empty(), place.get("compare").origin, message);
                StatementKind::CompareAndSet { target, compare, fields, values }
            }
            "transition" => self.apply_transition(place, operation, target, compare)?,
            "advance_cursor" => {
                let is_successor = place.get("rule").text()? == "successor";
                let rule = if is_successor { CursorRule::Successor } else { CursorRule::MonotonicAfter };
                let (field, incoming) = self.position(place, "incoming", object, Role::Cursor(rule))?;
                StatementKind::AdvanceCursor { target: target?, field, incoming, rule, compare }
            }
            "fence" => {
                let (field, token) = self.position(place, "token", object, Role::Fence)?;
                StatementKind::Fence { target: target?, field, token, compare }
            }
            "validate_version" => StatementKind::ValidateVersion {
                expected: self.reference(place.get("expected"))?,
                target: target?,
            },
            "bump_version" => StatementKind::BumpVersion { target: target? },
            "establish_effect_intent" => {
                StatementKind::EstablishIntent { bind: self.established_intent(place, operation)?, values }
            }
            "establish_transaction_output" => {
                let bind = self.own_binding(place.either("bind", "output"), Kind::Output)?;
                StatementKind::EstablishOutput { bind, values }
            }
            "write_outbox" => StatementKind::WriteOutbox { effect: self.declared_effect(place)?, values },
            _ => return None,
        })
    }

    fn selector(&mut self, place: Place<'a>) -> Option<Selector> {
        let object = self.id(place.get("object"), Kind::Object).map(ObjectId);
        let mut equalities = Vec::new();
        self.predicate(place.get("predicate"), object, &mut equalities);
        Some(Selector { object: object?, equalities, origin: place.origin })
    }

    fn predicate(&mut self, place: Place<'a>, object: Option<ObjectId>, equalities: &mut Vec<Comparison>) {
        if place.kind() == "eq" {
            equalities.extend(self.comparison(place.get("field"), place.get("value"), object));
        }
        place.get("predicates").items().for_each(|part| self.predicate(part, object, equalities));
    }

    fn comparison(
        &mut self,
        field: Place<'a>,
        value: Place<'a>,
        object: Option<ObjectId>,
    ) -> Option<Comparison> {
        let value = self.operand(value);
        Some(Comparison { field: self.path(field, self.model[object?].schema)?, value: value? })
    }

    fn compare(&mut self, list: Place<'a>, object: Option<ObjectId>) -> Vec<Comparison> {
        let lower = |item: Place<'a>| self.comparison(item.get("field"), item.get("expected"), object);
        let comparisons: Vec<Comparison> = list.items().filter_map(lower).collect();
        for field in comparisons.iter().map(|comparison| &comparison.field).duplicates() {
            self.problems.object(Diagnostic::new(list.origin, format_args!("`{field}` is compared twice")));
        }
        comparisons
    }

    fn read(&mut self, place: Place<'a>, target: Selector) -> Option<StatementKind> {
        let (schema, chosen) = (self.model[target.object].schema, place.get("fields"));
        let fields = chosen.get("fields").given().map(|list| self.path_set(list, schema));
        // With a field lost, each use of it would be blamed.
        let fields = fields.filter(|_| self.problems.is_intact(chosen.origin));
        let bind = self.own_binding(place.either("bind", "result"), Kind::Read)?;
        Some(StatementKind::Read { bind, target, fields })
    }

    fn written(&mut self, list: Place<'a>, object: ObjectId) -> Vec<Path> {
        let schema = self.model[object].schema;
        let lower = |item: Place<'a>| {
            let path = self.path(item, schema)?;
            self.roles.note_write(object, self.model.resolve(schema, &path)?.path, item.origin);
            Some(path)
        };
        set(list.items().filter_map(lower).collect())
    }

    fn upsert(&mut self, list: Place<'a>, target: Selector) -> (Selector, Vec<Path>) {
        require_one_row(&self.model, &target, "upsert", self.problems);
        let fields = self.written(list, target.object);
        self.problems.require(!fields.is_empty(), list.origin, "`update_fields` must not be empty");
        for part in &self.model[target.object].identity {
            let message =
                format_args!("`update_fields` must not change `{part}`, which is part of the identity");
            self.problems.require(fields.iter().all(|field| !field.overlaps(part)), list.origin, message);
        }
        (target, fields)
    }

    fn lock(&mut self, place: Place<'a>, target: Selector) -> StatementKind {
        for term in place.get("order").get("terms").items() {
            self.path(term.get("field"), self.model[target.object].schema);
        }
        StatementKind::Lock { target, exclusive: place.get("mode").word() == "exclusive" }
    }

    /// The stored field of a cursor or fence, and the value under `key` that is held against it.
    fn position(
        &mut self,
        place: Place<'a>,
        key: &str,
        object: Option<ObjectId>,
        role: Role,
    ) -> Option<(Path, Ref)> {
        let offered = self.reference(place.get(key));
        let (object, written) = (object?, place.get("field"));
        let schema = self.model[object].schema;
        let path = self.path(written, schema)?;
        let stored = self.model.resolve(schema, &path)?;
        let (fits, message) = match role {
            Role::Cursor(CursorRule::Successor) => (
                stored.is_ordered() && stored.ty == Type::Scalar(Scalar::Int),
                "a `successor` cursor must be a required `int`",
            ),
            _ => {
                (stored.is_ordered(), "a cursor or fence must be a required `int`, `decimal` or `timestamp`")
            }
        };
        self.problems.require(fits, written.origin, message);
        if fits {
            self.roles.give(object, stored.path, role, written.origin, self.problems);
        }
        let offered = offered?;
        let agrees = self.resolved(&offered).iter().all(|value| !value.optional && value.ty == stored.ty);
        let message = format_args!("`{key}` must be required, and of the same type as `{path}`");
        self.problems.require(agrees || !fits, offered.origin, message);
        Some((path, offered))
    }

    fn established_intent(&mut self, place: Place<'a>, operation: OperationId) -> Option<BindingId> {
        if self.model.generation != Generation::Catalog {
            self.declared_effect(place)?;
        }
        let written = place.either("bind", "intent");
        let intent = self.own_binding(written, Kind::Intent)?;
        let effect = self.model.bound_effect(intent)?;
        let message =
            "this intent is for a side effect of a transition, so only that transition establishes it";
        self.problems.require(
            !self.side_effect_intents.contains_key(&(operation, effect)),
            written.origin,
            message,
        );
        Some(intent)
    }

    fn apply_transition(
        &mut self,
        place: Place<'a>,
        operation: OperationId,
        target: Option<Selector>,
        compare: Vec<Comparison>,
    ) -> Option<StatementKind> {
        let machine = self.find(place.get("machine"), Kind::Machine);
        let declared = self.find_in(place.get("transition"), Kind::Transition, machine);
        let intents =
            self.per_effect(place.either("effect_intents", "effect_values"), declared, "side_effects");
        let outbox_writes = self.per_effect(place.get("effects"), declared, "effects");
        let intents =
            all(intents.into_iter().map(|(effect, entry)| self.transition_intent(effect, entry, operation)));
        let outbox_writes = all(outbox_writes.into_iter().map(|(effect, entry)| {
            let values = self.values(entry.get("values"));
            Some((effect?, values))
        }));
        let (transition, target) = (TransitionId(self.names.id(declared?)?), target?);
        let governed = self.model[self.model[transition].machine].object;
        let message =
            format_args!("the `subject` must be `{}`, the state machine's object", self.model[governed].name);
        self.problems.require(target.object == governed, place.get("subject").get("object").origin, message);
        Some(StatementKind::Transition {
            transition,
            target,
            compare,
            intents: intents?,
            outbox_writes: outbox_writes?,
        })
    }

    /// The entries of a map that must have the same keys as the transition's map `key`.
    fn per_effect(
        &mut self,
        map: Place<'a>,
        transition: Option<Declared<'a>>,
        key: &str,
    ) -> Vec<(Option<EffectId>, Place<'a>)> {
        let (entries, wanted) =
            (map.entries(), transition.map(|it| it.body.get(key).entries()).unwrap_or_default());
        let has = |list: &[(Place<'a>, Place<'a>)], id: Place<'a>| {
            list.binary_search_by_key(&id.word(), |it| it.0.word()).is_ok()
        };
        let mut found = Vec::new();
        for &(id, entry) in &entries {
            let effect = self.id_in(id, Kind::Effect, transition).map(EffectId);
            if effect.is_some() && !has(&wanted, id) {
                let message = format!("`{}` is not among the transition's `{key}`", id.word());
                self.problems.refuse(Diagnostic::new(id.origin, message));
            }
            found.push((effect, entry));
        }
        for (id, _) in wanted.iter().filter(|(id, _)| !has(&entries, *id)) {
            let message =
                format_args!("an entry is missing for `{}`, one of the transition's `{key}`", id.word());
            self.problems.require(false, map.origin, message);
        }
        found
    }

    fn transition_intent(
        &mut self,
        effect: Option<EffectId>,
        entry: Place<'a>,
        operation: OperationId,
    ) -> Option<TransitionIntent> {
        if self.model.generation == Generation::Catalog {
            let (values, effect) = (self.values(entry), effect?);
            return Some(TransitionIntent {
                effect,
                bind: self.side_effect_intents.get(&(operation, effect)).copied(),
                values,
            });
        }
        let values = self.values(entry.get("values"));
        Some(TransitionIntent {
            effect: effect?,
            bind: Some(self.own_binding(entry.get("bind"), Kind::Intent)?),
            values,
        })
    }
}

pub fn require_one_row(model: &Model, target: &Selector, keyword: &str, problems: &mut Problems) {
    for part in &model[target.object].identity {
        let is_pinned = target.equalities.iter().any(|equality| equality.field == *part);
        let message = format_args!("`{keyword}` works on one row, so its target needs an `eq` for `{part}`");
        problems.require(is_pinned, target.origin, message);
    }
}
