//! Compiles the statements of a transaction.

use itertools::Itertools;

use super::derive::Target;
use super::ir::{
    Body, CommitKey, Derivation, Guard, Leaf, Op, Prepare, Produced, RowAction, RowOp, Statement,
};
use super::lower::{Holds, Lowering};
use super::names::Site;
use super::sequence;
use crate::conseqa::model::{
    BindingId, BindingKind, Comparison, Deduplication, EffectId, Generation, Literal, ObjectId, Path,
    Selector, StatementKind, StepId, TransactionId, Values,
};
use crate::conseqa::system::fact::{FactRef, Owner};
use crate::conseqa::system::value::Value;
use crate::finding::trace::PremiseKind;

/// One statement of one transaction.
#[derive(Clone, Copy)]
struct At(TransactionId, usize);

impl At {
    fn site(self, part: usize) -> Site {
        Site::Statement(self.0, self.1, part)
    }
}

impl Lowering<'_> {
    pub fn transaction(&mut self, id: TransactionId, step: StepId) -> Body {
        let transaction = &self.model[id];
        let (body, first) = (self.handler.bodies.len(), self.handler.code.len());
        let key = match &transaction.deduplication.value {
            Deduplication::NotDeduplicated => CommitKey::None,
            Deduplication::Unspecified => CommitKey::Payload,
            Deduplication::By(key) => CommitKey::By(self.key(key)),
        };
        let mut statements: Vec<Statement> = Vec::new();
        for (index, statement) in transaction.statements.iter().enumerate() {
            statements.push(self.statement(At(id, index), &statement.kind));
            self.push(Op::Statement { body, index }, step);
        }
        sequence::relate(self.tables, &mut statements);
        let prepared =
            statements.iter().flat_map(|statement| &statement.prepares).map(|prepare| prepare.register);
        let sent =
            statements.iter().flat_map(|statement| &statement.sends).map(|call| call.register).collect_vec();
        prepared.clone().for_each(|register| self.keep(register));
        let exports = prepared.filter(|register| !sent.contains(register)).unique().collect();
        let positions = transaction.ordering.iter().map(|fact| &fact.value);
        let positions =
            positions.map(|order| (self.leaves(&order.key), self.leaves(&order.position)[0])).collect();
        let commit = self.push(Op::Commit { body }, step);
        Body {
            id,
            first,
            commit,
            rejected: None,
            key,
            isolation: transaction.isolation.value,
            exposed_by: None,
            exposed_if_weak: Vec::new(),
            statements,
            exports,
            positions,
        }
    }

    fn statement(&mut self, at: At, kind: &StatementKind) -> Statement {
        let rows = kind.object().map(|object| self.row_op(at, kind, object));
        let mut statement = Statement { rows, ..Statement::default() };
        match kind {
            StatementKind::EstablishIntent { bind, values }
            | StatementKind::EstablishOutput { bind, values } => {
                statement.prepares.push(self.establish(at.site(0), at.0, *bind, values));
            }
            StatementKind::WriteOutbox { effect, values } => {
                self.stage(at.site(0), *effect, values, &mut statement)
            }
            StatementKind::Transition { intents, outbox_writes, .. } => {
                for intent in intents {
                    let site = at.site(1 + intent.effect.index());
                    statement
                        .prepares
                        .extend(intent.bind.map(|bind| self.establish(site, at.0, bind, &intent.values)));
                }
                for (effect, values) in outbox_writes {
                    self.stage(at.site(1 + effect.index()), *effect, values, &mut statement);
                }
            }
            _ => {}
        }
        statement
    }

    fn establish(
        &mut self,
        site: Site,
        transaction: TransactionId,
        bind: BindingId,
        values: &Values,
    ) -> Prepare {
        match self.model[bind].kind {
            BindingKind::Intent(effect) => {
                self.intents.insert(effect, bind);
                self.prepare_effect(site, Holds::Binding(bind), effect, values)
            }
            BindingKind::Output(schema) => {
                let register = self.binding(bind);
                let first = self.first_var(register);
                let owner = Owner::Transaction(transaction);
                Prepare {
                    register,
                    values: self.derive_all(site, owner, values, schema, |slot| first + slot),
                }
            }
            _ => unreachable!("only intents and outputs are established"),
        }
    }

    fn stage(&mut self, site: Site, effect: EffectId, values: &Values, statement: &mut Statement) {
        statement.prepares.push(self.prepare_effect(site, Holds::Payload(effect), effect, values));
        statement.sends.push(self.call(Holds::Payload(effect), effect));
    }

    fn row_op(&mut self, at: At, kind: &StatementKind, object: ObjectId) -> RowOp {
        let selector = kind.target().map(|target: &Selector| self.comparisons(object, &target.equalities));
        let identity = &self.tables[object.index()].identity;
        let selects =
            |slot: &usize| selector.as_ref().is_none_or(|pairs| pairs.iter().any(|pair| pair.0 == *slot));
        let mut op = RowOp {
            object,
            action: RowAction::Update,
            pinned: identity.iter().all(selects),
            selector: selector.unwrap_or_default(),
            compare: self.comparisons(object, kind.compare()),
            guard: kind.is_guard().then_some(Guard::Exists),
            assign: None,
            insert: None,
            bumps_version: false,
            held: false,
            collides: false,
            joins_next: false,
            remembers_miss: false,
            stops_at_miss: false,
        };
        self.specialise(at, kind, &mut op);
        let moves = op.insert.is_none() && identity.iter().any(|&slot| op.assigns(slot));
        op.collides = moves || matches!(op.action, RowAction::Insert);
        let by_itself = self.model.generation >= Generation::Dsl(6) && op.assign.is_some();
        op.bumps_version = self.model[object].version.is_some()
            && (by_itself || matches!(kind, StatementKind::BumpVersion { .. }));
        op
    }

    fn specialise(&mut self, at: At, kind: &StatementKind, op: &mut RowOp) {
        let (model, object) = (self.model, op.object);
        match kind {
            StatementKind::Read { bind, fields, .. } => {
                let register = self.binding(*bind);
                let all = 0..self.layouts[model[object].schema].len();
                let slots =
                    fields.as_ref().map_or_else(|| all.collect(), |fields| self.stored(object, fields));
                let slots = slots.into_iter().map(|slot| (slot, self.first_var(register) + slot)).collect();
                op.action = RowAction::Read { register, slots };
            }
            StatementKind::Lock { exclusive, .. } => op.action = RowAction::Lock { exclusive: *exclusive },
            StatementKind::Delete { .. } => op.action = RowAction::Delete,
            StatementKind::Insert { values, .. } => {
                op.action = RowAction::Insert;
                op.insert = Some(self.new_row(at, object, values, &[]));
            }
            StatementKind::Update { fields, values, .. }
            | StatementKind::CompareAndSet { fields, values, .. } => {
                op.assign = Some(self.overwrite(at, object, fields, values));
            }
            StatementKind::Upsert { insert_values, update_fields, update_values, .. } => {
                op.action = RowAction::Upsert;
                op.insert = Some(self.new_row(at, object, insert_values, &op.selector));
                op.assign = Some(self.overwrite(at, object, update_fields, update_values));
            }
            StatementKind::Transition { transition, .. } => {
                let transition = &model[*transition];
                let slot = self.stored(object, [&model[transition.machine].field])[0];
                let mut state = |name: &String| self.names.literal(&Literal::String(name.clone()));
                op.guard =
                    Some(Guard::State { slot, from: transition.from.iter().map(&mut state).collect() });
                let to = Leaf::Const(state(&transition.to));
                op.assign = Some(self.store(at, slot, to));
            }
            StatementKind::AdvanceCursor { field, incoming: value, .. }
            | StatementKind::Fence { field, token: value, .. } => {
                let (slot, leaf) = (self.stored(object, [field])[0], self.leaves(value)[0]);
                op.guard = Some(match kind {
                    StatementKind::AdvanceCursor { rule, .. } => Guard::Cursor { slot, rule: *rule },
                    _ => Guard::Fence { slot },
                });
                op.assign = Some(self.store(at, slot, leaf));
            }
            StatementKind::ValidateVersion { expected, .. } => {
                op.action = RowAction::Lock { exclusive: true };
                op.compare = self
                    .stored(object, &model[object].version)
                    .into_iter()
                    .zip(self.leaves(expected))
                    .collect();
            }
            _ => {}
        }
    }

    fn stored<'p>(&self, object: ObjectId, paths: impl IntoIterator<Item = &'p Path>) -> Vec<usize> {
        self.layouts.all_slots(self.model, self.model[object].schema, paths).into_iter().unique().collect()
    }

    fn comparisons(&mut self, object: ObjectId, comparisons: &[Comparison]) -> Vec<(usize, Leaf)> {
        let pairs = |comparison: &Comparison| {
            self.pair_up(self.stored(object, [&comparison.field]), &comparison.value)
        };
        comparisons.iter().flat_map(pairs).collect()
    }

    fn overwrite(&mut self, at: At, object: ObjectId, fields: &[Path], values: &Values) -> Derivation {
        let slots = self.stored(object, fields);
        let slots = slots.iter().copied().zip(self.names.vars(slots.len())).collect();
        let target = Target { schema: self.model[object].schema, slots, overwrites: Some(object) };
        self.derive(at.site(0), Owner::Transaction(at.0), values, target)
    }

    fn new_row(
        &mut self,
        at: At,
        object: ObjectId,
        values: &Values,
        selector: &[(usize, Leaf)],
    ) -> Derivation {
        let schema = self.model[object].schema;
        let first = self.names.vars(self.layouts[schema].len()).start;
        let mut row =
            self.derive_all(at.site(1), Owner::Transaction(at.0), values, schema, |slot| first + slot);
        let table = &self.tables[object.index()];
        for field in &mut row.fields {
            let selected =
                selector.iter().find(|(slot, _)| *slot == field.slot && table.identity.contains(slot));
            if let Some(leaf) = selected.map(|(_, leaf)| *leaf).or(table.starts[field.slot].map(Leaf::Const))
            {
                field.copies = vec![leaf];
            }
        }
        row
    }

    fn store(&mut self, at: At, slot: usize, leaf: Leaf) -> Derivation {
        let field = Produced {
            slot,
            var: self.names.vars(1).start,
            head: Value::NONE,
            copies: vec![leaf],
            tag: None,
        };
        let fact = FactRef::new(PremiseKind::Derivation, Owner::Transaction(at.0), self.model[at.0].origin);
        Derivation { roots: Some(vec![leaf]), fields: vec![field], fact }
    }
}
