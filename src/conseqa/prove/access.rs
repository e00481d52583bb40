//! What each statement reads and writes, and which accesses conflict.

use itertools::Itertools;

use super::premise::Premise;
use super::same::{canonical, same_operand};
use crate::conseqa::model::{
    Comparison, Generation, Model, ObjectId, Operand, Path, StatementKind, TransactionId,
};

/// Paths are canonical.
#[derive(Clone, Debug)]
pub enum Fields {
    Listed(Vec<Path>),
    All,
    /// A write that lists no field.
    Unknown,
}

impl Fields {
    pub fn touches(&self, field: &Path) -> bool {
        match self {
            Self::Listed(fields) => fields.iter().any(|listed| listed.overlaps(field)),
            Self::All | Self::Unknown => true,
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Listed(fields), Self::Listed(_)) => fields.iter().any(|field| other.touches(field)),
            _ => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Which rows a statement other than `read` finds: that they exist, and the changing fields of its selector.
    Select,
    Write,
}

#[derive(Clone, Debug)]
pub struct Access<'m> {
    pub transaction: TransactionId,
    /// The statement's place in the body.
    pub index: usize,
    pub statement: &'m StatementKind,
    pub object: ObjectId,
    pub mode: Mode,
    pub fields: Fields,
}

impl<'m> Access<'m> {
    pub fn selector(&self) -> &'m [Comparison] {
        selector(self.statement)
    }
}

/// An `insert` selects every row.
pub fn selector(statement: &StatementKind) -> &[Comparison] {
    statement.target().map_or(&[], |target| &target.equalities)
}

/// Every access of a model.
pub struct Accesses<'m> {
    pub model: &'m Model,
    by_object: Vec<Vec<Access<'m>>>,
    /// For each object, the writes that can change a field of a row that is there.
    changes: Vec<Vec<Fields>>,
}

impl<'m> Accesses<'m> {
    pub fn new(model: &'m Model) -> Self {
        let objects = model.objects.len();
        let mut accesses =
            Self { model, by_object: vec![Vec::new(); objects], changes: vec![Vec::new(); objects] };
        let statements = model.transaction_ids().flat_map(|transaction| {
            let body = model[transaction].statements.iter().enumerate();
            body.filter_map(move |(index, statement)| {
                Some((transaction, index, &statement.kind, statement.kind.object()?))
            })
        });
        for (_, _, statement, object) in statements.clone() {
            accesses.changes[object.index()].extend(changed(model, statement, object));
        }
        for (transaction, index, statement, object) in statements {
            let found = accesses.of_statement(statement, object).into_iter();
            accesses.by_object[object.index()].extend(found.map(|(mode, fields)| Access {
                transaction,
                index,
                statement,
                object,
                mode,
                fields,
            }));
        }
        accesses
    }

    pub fn on(&self, object: ObjectId) -> &[Access<'m>] {
        &self.by_object[object.index()]
    }

    fn of_statement(&self, statement: &StatementKind, object: ObjectId) -> Vec<(Mode, Fields)> {
        if matches!(statement, StatementKind::Lock { .. }) {
            return Vec::new();
        }
        let mut selected: Vec<Path> = self.fields_of(selector(statement), object);
        selected.retain(|field| self.is_changing(object, field) && !Premise::SelectorIsRead.holds(false));
        let mut read = read(self.model, statement, object);
        if let (StatementKind::Read { .. }, Some(Fields::Listed(fields))) = (statement, &mut read) {
            fields.append(&mut selected);
        }
        let finds_rows = !matches!(statement, StatementKind::Read { .. }) && !creates_rows(statement);
        let is_select = finds_rows && !(selected.is_empty() && Premise::ExistenceIsRead.holds(false));
        let found = [
            (Mode::Read, read),
            (Mode::Select, is_select.then_some(Fields::Listed(selected))),
            (Mode::Write, written(self.model, statement, object)),
        ];
        found.into_iter().filter_map(|(mode, fields)| Some((mode, fields?))).collect()
    }

    pub fn field(&self, object: ObjectId, path: &Path) -> Path {
        canonical(self.model, self.model[object].schema, path)
    }

    pub fn fields_of(&self, comparisons: &[Comparison], object: ObjectId) -> Vec<Path> {
        comparisons.iter().map(|comparison| self.field(object, &comparison.field)).collect()
    }

    pub fn is_changing(&self, object: ObjectId, field: &Path) -> bool {
        self.changes[object.index()].iter().any(|fields| fields.touches(field))
    }

    pub fn is_deleted(&self, object: ObjectId) -> bool {
        self.on(object).iter().any(|access| matches!(access.statement, StatementKind::Delete { .. }))
    }

    pub fn is_created(&self, object: ObjectId) -> bool {
        self.on(object).iter().any(|access| creates_rows(access.statement))
    }

    /// Whether one transaction both deletes and creates rows of the object.
    pub fn is_replaced(&self, object: ObjectId) -> bool {
        let mut deletes =
            self.on(object).iter().filter(|access| matches!(access.statement, StatementKind::Delete { .. }));
        deletes.any(|delete| {
            self.on(object)
                .iter()
                .any(|other| other.transaction == delete.transaction && creates_rows(other.statement))
        })
    }

    /// For two accesses to one object.
    pub fn conflict(&self, one: &Access, other: &Access) -> bool {
        (one.mode == Mode::Write || other.mode == Mode::Write)
            && one.fields.overlaps(&other.fields)
            && !self.are_disjoint(one, other)
    }

    /// Equal references prove nothing, since two executions give them different values.
    pub fn are_disjoint(&self, one: &Access, other: &Access) -> bool {
        self.literals(one).any(|(field, literal)| {
            self.literals(other).any(|(other_field, other_literal)| {
                field == other_field
                    && !same_operand(self.model, literal, other_literal)
                    && Premise::LiteralFieldFixed.holds(!self.is_changing(one.object, &field))
            })
        })
    }

    /// The fields that have a known literal in every row that the access touches.
    fn literals<'a>(&'a self, access: &'a Access) -> impl Iterator<Item = (Path, &'a Operand)> {
        let literals =
            access.selector().iter().filter(|equality| matches!(equality.value, Operand::Literal(_)));
        // The row that an upsert creates takes only its identity from the selector.
        let binds = |field: &Path| {
            !matches!(access.statement, StatementKind::Upsert { .. })
                || Premise::UpsertByIdentity.holds(self.identity(access.object).any(|part| part == *field))
        };
        literals
            .map(|equality| (self.field(access.object, &equality.field), &equality.value))
            .filter(move |(field, _)| binds(field))
    }

    pub fn identity(&self, object: ObjectId) -> impl Iterator<Item = Path> {
        self.model[object].identity.iter().map(move |field| self.field(object, field))
    }

    /// Whether the selector names one row, and always the same.
    pub fn is_pinned(&self, selector: &[Comparison], object: ObjectId) -> bool {
        let selected = self.fields_of(selector, object);
        self.identity(object).all(|field| {
            Premise::PinsIdentity.holds(selected.contains(&field))
                && Premise::IdentityFixed.holds(!self.is_changing(object, &field))
        })
    }

    /// Whether the selector is pinned, and asks for nothing else.
    pub fn is_by_identity_alone(&self, selector: &[Comparison], object: ObjectId) -> bool {
        let selected = self.fields_of(selector, object).into_iter().sorted();
        self.is_pinned(selector, object) && selected.eq(self.identity(object).sorted().dedup())
    }

    /// Whether every equality of `wide` is also one of `narrow`, within one transaction.
    pub fn includes(&self, wide: &[Comparison], narrow: &[Comparison], object: ObjectId) -> bool {
        wide.iter().all(|one| {
            narrow.iter().any(|other| {
                same_operand(self.model, &one.value, &other.value)
                    && self.field(object, &one.field) == self.field(object, &other.field)
            })
        })
    }

    pub fn are_identical(&self, one: &[Comparison], other: &[Comparison], object: ObjectId) -> bool {
        self.includes(one, other, object) && self.includes(other, one, object)
    }
}

/// The statement's `kind` as this model spells it.
pub fn keyword(model: &Model, statement: &StatementKind) -> &'static str {
    match statement {
        StatementKind::Update { .. } if model.generation < Generation::Dsl(6) => "write",
        _ => statement.keyword(),
    }
}

pub fn creates_rows(statement: &StatementKind) -> bool {
    matches!(statement, StatementKind::Insert { .. } | StatementKind::Upsert { .. })
}

/// Whether a statement on the object can make a row match the selector that did not before.
pub fn can_enter(
    accesses: &Accesses,
    statement: &StatementKind,
    selector: &[Comparison],
    object: ObjectId,
) -> bool {
    let selected = accesses.fields_of(selector, object);
    creates_rows(statement)
        || changed(accesses.model, statement, object)
            .is_some_and(|fields| selected.iter().any(|field| fields.touches(field)))
}

/// Whether it can fail because another row has the identity that it writes.
pub fn can_collide(model: &Model, statement: &StatementKind) -> bool {
    let Some(object) = statement.object() else { return false };
    let is_identity = |field: &Path| {
        model[object].identity.iter().any(|part| canonical(model, model[object].schema, part).overlaps(field))
    };
    matches!(statement, StatementKind::Insert { .. })
        || matches!(changed(model, statement, object), Some(Fields::Listed(fields)) if fields.iter().any(is_identity))
}

fn listed<'p>(model: &Model, object: ObjectId, paths: impl IntoIterator<Item = &'p Path>) -> Fields {
    Fields::Listed(paths.into_iter().map(|path| canonical(model, model[object].schema, path)).collect())
}

/// The state, cursor or fence field that a guard both tests and sets.
fn guarded_field<'m>(model: &'m Model, statement: &'m StatementKind) -> Option<&'m Path> {
    match statement {
        StatementKind::Transition { transition, .. } => Some(&model[model[*transition].machine].field),
        StatementKind::AdvanceCursor { field, .. } | StatementKind::Fence { field, .. } => Some(field),
        _ => None,
    }
}

fn read(model: &Model, statement: &StatementKind, object: ObjectId) -> Option<Fields> {
    match statement {
        StatementKind::Read { fields: None, .. } | StatementKind::Upsert { .. } => Some(Fields::All),
        StatementKind::Read { fields: Some(fields), .. } => Some(listed(model, object, fields)),
        StatementKind::ValidateVersion { .. } => Some(listed(model, object, &model[object].version)),
        _ if statement.is_guard() => {
            let compared = statement.compare().iter().map(|comparison| &comparison.field);
            Some(listed(model, object, compared.chain(guarded_field(model, statement))))
        }
        _ => None,
    }
}

fn written(model: &Model, statement: &StatementKind, object: ObjectId) -> Option<Fields> {
    match statement {
        StatementKind::Insert { .. } | StatementKind::Upsert { .. } | StatementKind::Delete { .. } => {
            Some(Fields::All)
        }
        _ => changed(model, statement, object),
    }
}

/// What the statement writes in a row that is there before and after it.
pub fn changed(model: &Model, statement: &StatementKind, object: ObjectId) -> Option<Fields> {
    let fields: Vec<&Path> = match statement {
        StatementKind::Update { fields, .. }
        | StatementKind::CompareAndSet { fields, .. }
        | StatementKind::Upsert { update_fields: fields, .. } => {
            if fields.is_empty() {
                return Some(Fields::Unknown);
            }
            fields.iter().collect()
        }
        StatementKind::BumpVersion { .. } => Vec::new(),
        _ => vec![guarded_field(model, statement)?],
    };
    Some(listed(model, object, fields.into_iter().chain(&model[object].version)))
}
