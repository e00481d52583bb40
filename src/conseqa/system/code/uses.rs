//! Collects every field that a model names, and what it does with it.

use crate::conseqa::model::{
    Comparison, Condition, Deduplication, Dispatch, EffectKind, InputKind, Key, Literal, Mapping, Model,
    Operand, Path, Ref, SchemaId, Shape, StatementKind, StepKind, Values, Work,
};

/// A path, and each schema in which it is read.
#[derive(Clone)]
pub struct Named<'m> {
    pub schemas: Vec<SchemaId>,
    pub path: &'m Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Key,
    /// A key by which rows, commits, messages, lanes or classes are told apart.
    Index,
    /// A stored field outside the identity that a selector or guard looks at.
    Compared,
    Position,
    Version,
    TestedForPresence,
}

#[derive(Default)]
pub struct Uses<'m> {
    pub fields: Vec<(Named<'m>, Role)>,
    /// Fields that are compared, or copied into each other.
    pub pairs: Vec<(Named<'m>, Named<'m>)>,
    pub literals: Vec<(Named<'m>, &'m Literal)>,
}

pub fn collect(model: &Model) -> Uses<'_> {
    let mut collector = Collector { model, uses: Uses::default() };
    collector.data();
    collector.inputs();
    collector.effects();
    collector.operations();
    collector.transactions();
    collector.uses
}

struct Collector<'m> {
    model: &'m Model,
    uses: Uses<'m>,
}

impl<'m> Collector<'m> {
    fn named(&self, reference: &'m Ref) -> Named<'m> {
        Named { schemas: self.model.source_schemas(reference.source), path: &reference.path }
    }

    fn paths(&mut self, schema: SchemaId, paths: impl IntoIterator<Item = &'m Path>, role: Role) {
        self.uses.fields.extend(paths.into_iter().map(|path| (Named { schemas: vec![schema], path }, role)));
    }

    fn refs(&mut self, references: impl IntoIterator<Item = &'m Ref>, role: Role) {
        for reference in references {
            self.uses.fields.push((self.named(reference), role));
        }
    }

    fn key(&mut self, key: &'m Key) {
        self.refs(&key.components, Role::Index);
    }

    fn values(&mut self, values: &'m Values) {
        self.refs(values.from.iter().flatten(), Role::Plain);
    }

    fn mapping(&mut self, mapping: Option<&'m Mapping>) {
        for (schema, tuple) in mapping.iter().flat_map(|mapping| &mapping.0) {
            self.paths(*schema, tuple, Role::Index);
        }
    }

    fn pair(&mut self, field: Named<'m>, other: &'m Ref, role: Role) {
        self.uses.fields.push((field.clone(), role));
        self.refs([other], role);
        self.uses.pairs.push((field, self.named(other)));
    }

    fn compare(&mut self, field: Named<'m>, operand: &'m Operand, role: Role) {
        match operand {
            Operand::Value(other) => self.pair(field, other, role),
            Operand::Literal(literal) => {
                self.uses.fields.push((field.clone(), role));
                self.uses.literals.push((field, literal));
            }
        }
    }

    fn data(&mut self) {
        let model = self.model;
        for schema in &model.schemas {
            if let Shape::Fragment { source, mapping } = &schema.shape {
                self.paths(*source, mapping.iter().map(|(_, path)| path), Role::Plain);
            }
        }
        for object in &model.objects {
            self.paths(object.schema, &object.identity, Role::Index);
            self.paths(object.schema, &object.version, Role::Version);
        }
        for machine in &model.machines {
            self.paths(model[machine.object].schema, [&machine.field], Role::Plain);
        }
        for channel in &model.channels {
            self.mapping(channel.identity.value.as_ref());
        }
    }

    fn inputs(&mut self) {
        for input in &self.model.inputs {
            match &input.kind {
                InputKind::Request(request) => {
                    self.paths(input.schemas[0], request.identity.value.iter().flatten(), Role::Index);
                }
                InputKind::Message(message) => self.mapping(message.grouping.value.as_ref()),
            }
            if let Dispatch::Pool { routing, .. } = &input.dispatch.value {
                self.mapping(routing.value.as_ref().and_then(|routing| routing.key.as_ref()));
            }
        }
    }

    fn effects(&mut self) {
        for effect in &self.model.effects {
            if let EffectKind::External(external) = &effect.kind {
                external.identity.value.iter().for_each(|key| self.key(key));
            }
            for link in &effect.links.value {
                let (sources, targets) = (&link.source.components, &link.target.components);
                self.refs(sources.iter().chain(targets), Role::Plain);
                if sources.len() == targets.len() {
                    for (source, target) in sources.iter().zip(targets) {
                        self.uses.pairs.push((self.named(source), self.named(target)));
                    }
                }
            }
        }
    }

    fn operations(&mut self) {
        for operation in &self.model.operations {
            let single = operation.serialization.iter().chain(&operation.ordering).map(|fact| &fact.value);
            self.refs(single.chain(&operation.invocation_lock), Role::Index);
            operation.idempotency.iter().for_each(|fact| self.key(&fact.value.key));
            operation.recoverability.iter().for_each(|fact| self.key(&fact.value.key));
        }
        for step in &self.model.steps {
            match &step.kind {
                StepKind::Execute { work: Work::Effect { values, .. }, .. }
                | StepKind::Launch { work: Work::Effect { values, .. }, .. }
                | StepKind::Return { values, .. } => self.values(values),
                StepKind::Branch { condition, .. } => self.condition(&condition.value),
                _ => {}
            }
        }
    }

    fn condition(&mut self, condition: &'m Condition) {
        match condition {
            Condition::Unspecified => {}
            Condition::Eq { value, equals } => self.compare(self.named(value), equals, Role::Key),
            Condition::Present(value) => self.refs([value], Role::TestedForPresence),
            Condition::And(parts) => parts.iter().for_each(|part| self.condition(part)),
            Condition::Not(inner) => self.condition(inner),
        }
    }

    fn transactions(&mut self) {
        for transaction in &self.model.transactions {
            if let Deduplication::By(key) = &transaction.deduplication.value {
                self.key(key);
            }
            self.refs(transaction.serializability.iter().map(|fact| &fact.value), Role::Key);
            self.refs(transaction.ordering.iter().map(|fact| &fact.value.key), Role::Index);
            self.refs(transaction.ordering.iter().map(|fact| &fact.value.position), Role::Position);
            for statement in &transaction.statements {
                self.derivations(&statement.kind);
                self.stored_fields(&statement.kind);
            }
        }
    }

    fn derivations(&mut self, statement: &'m StatementKind) {
        match statement {
            StatementKind::Insert { values, .. }
            | StatementKind::Update { values, .. }
            | StatementKind::CompareAndSet { values, .. }
            | StatementKind::EstablishIntent { values, .. }
            | StatementKind::EstablishOutput { values, .. }
            | StatementKind::WriteOutbox { values, .. } => self.values(values),
            StatementKind::Upsert { insert_values, update_values, .. } => {
                self.values(insert_values);
                self.values(update_values);
            }
            StatementKind::Transition { intents, outbox_writes, .. } => {
                intents.iter().for_each(|intent| self.values(&intent.values));
                outbox_writes.iter().for_each(|(_, values)| self.values(values));
            }
            _ => {}
        }
    }

    fn stored_fields(&mut self, statement: &'m StatementKind) {
        let Some(target) = statement.target() else { return };
        let object = &self.model[target.object];
        let stored = |path| Named { schemas: vec![object.schema], path };
        for Comparison { field, value } in target.equalities.iter().chain(statement.compare()) {
            let role = if object.identity.contains(field) { Role::Key } else { Role::Compared };
            self.compare(stored(field), value, role);
        }
        match statement {
            StatementKind::Read { fields, .. } => {
                self.paths(object.schema, fields.iter().flatten(), Role::Plain)
            }
            StatementKind::Update { fields, .. }
            | StatementKind::CompareAndSet { fields, .. }
            | StatementKind::Upsert { update_fields: fields, .. } => {
                self.paths(object.schema, fields, Role::Plain)
            }
            StatementKind::AdvanceCursor { field, incoming: value, .. }
            | StatementKind::Fence { field, token: value, .. } => {
                self.pair(stored(field), value, Role::Position)
            }
            StatementKind::ValidateVersion { expected, .. } => {
                object.version.iter().for_each(|version| self.pair(stored(version), expected, Role::Key));
            }
            _ => {}
        }
    }
}
