//! The locks, guards and isolation levels that protect an access.

use super::Edge;
use crate::conseqa::model::{
    BindingId, Comparison, Generation, Isolation, ObjectId, Operand, Path, Ref, Source, Statement,
    StatementKind, TransactionId,
};
use crate::conseqa::prove::access::{Access, Mode, can_enter, changed, creates_rows, selector};
use crate::conseqa::prove::premise::Premise;

impl<'a> Edge<'a> {
    pub(super) fn body(&self, access: &Access) -> &'a [Statement] {
        &self.accesses.model[access.transaction].statements
    }

    pub(super) fn with_same_selector<'s>(
        &'s self,
        access: &'s Access,
        statements: &'a [Statement],
    ) -> impl Iterator<Item = &'a StatementKind> + 's {
        statements
            .iter()
            .map(|statement| &statement.kind)
            .filter(move |statement| self.selects_like(statement, access))
    }

    pub(super) fn selects_like(&self, statement: &StatementKind, access: &Access) -> bool {
        statement.target().is_some_and(|target| target.object == access.object)
            && self.accesses.are_identical(selector(statement), access.selector(), access.object)
    }

    /// Whether the statement tests one row of this edge's object and keeps it until the commit.
    pub(super) fn is_holder(&self, statement: &StatementKind) -> bool {
        let holds = match statement {
            StatementKind::Fence { .. } => false,
            StatementKind::Upsert { .. } => true,
            _ => statement.is_guard(),
        };
        let object = self.earlier.object;
        holds && statement.object() == Some(object) && self.accesses.is_pinned(selector(statement), object)
    }

    pub(super) fn is_held(&self, access: &Access) -> bool {
        self.body(access).iter().enumerate().any(|(index, statement)| {
            Premise::HolderComesFirst.holds(index <= access.index)
                && self.is_holder(&statement.kind)
                && Premise::HolderSameSelector.holds(self.selects_like(&statement.kind, access))
        })
    }

    pub(super) fn later_holders(&self) -> impl Iterator<Item = (usize, &'a StatementKind)> {
        let reader = self.earlier;
        let later =
            self.body(reader).iter().map(|statement| &statement.kind).enumerate().skip(reader.index + 1);
        later.filter(move |(_, statement)| {
            self.is_holder(statement)
                && Premise::CheckSameSelector.holds(self.selects_like(statement, reader))
        })
    }

    /// Each field that the holder compares with that same field of a read, and the read.
    pub(super) fn checked_reads(&self, holder: &StatementKind) -> Vec<(Path, BindingId)> {
        let object = self.earlier.object;
        let check = |field: &Path, expected: &Ref| {
            let Source::Read(read) = expected.source else { return None };
            let field = self.accesses.field(object, field);
            (field == self.accesses.field(object, &expected.path)).then_some((field, read))
        };
        if let StatementKind::ValidateVersion { expected, .. } = holder {
            return self.accesses.model[object]
                .version
                .iter()
                .filter_map(|version| check(version, expected))
                .collect();
        }
        let checks = holder.compare().iter().filter_map(|comparison| match &comparison.value {
            Operand::Value(expected) => check(&comparison.field, expected),
            Operand::Literal(_) => None,
        });
        checks.collect()
    }

    pub(super) fn is_pinned(&self, access: &Access) -> bool {
        self.accesses.is_pinned(access.selector(), access.object)
    }

    /// Whether the transaction is rejected once it has found no row under this pinned selector.
    pub(super) fn is_guarded(
        &self,
        transaction: TransactionId,
        pinned: &[Comparison],
        object: ObjectId,
    ) -> bool {
        let accesses = self.accesses;
        let body = accesses.model[transaction].statements.iter().map(|statement| &statement.kind);
        let is_alike = |statement| accesses.are_identical(selector(statement), pinned, object);
        let supplies_the_row = |statement| {
            creates_rows(statement) || !is_alike(statement) && can_enter(accesses, statement, pinned, object)
        };
        body.filter(|statement| statement.object() == Some(object))
            .take_while(|statement| Premise::GuardBeforeCreation.holds(!supplies_the_row(statement)))
            .any(|statement| statement.is_guard() && is_alike(statement))
    }

    pub(super) fn has_explicit_versions(&self) -> bool {
        self.accesses.model.generation < Generation::Dsl(6)
    }

    pub(super) fn is_bumped(&self, access: &Access) -> bool {
        let bumps = |(index, statement): (usize, &Statement)| {
            matches!(statement.kind, StatementKind::BumpVersion { .. })
                && self.selects_like(&statement.kind, access)
                && Premise::BumpFindsTheRow.holds(self.selects_same_rows_at(index, access))
        };
        access.mode == Mode::Write
            && (matches!(access.statement, StatementKind::Insert { .. } | StatementKind::Delete { .. })
                || self.body(access).iter().enumerate().any(bumps))
    }

    /// Whether the transaction leaves the fields of the access's selector alone between it and `index`.
    fn selects_same_rows_at(&self, index: usize, access: &Access) -> bool {
        let (model, object) = (self.accesses.model, access.object);
        let selected = self.accesses.fields_of(access.selector(), object);
        let between = self.body(access)[index.min(access.index)..index.max(access.index)].iter();
        between
            .filter(|statement| statement.kind.object() == Some(object))
            .filter_map(|statement| changed(model, &statement.kind, object))
            .all(|fields| !selected.iter().any(|field| fields.touches(field)))
    }

    pub(super) fn isolation(&self, access: &Access) -> Isolation {
        self.accesses.model[access.transaction].isolation.value
    }

    /// Beside weaker transactions, `serializable` gives no more than this.
    pub(super) fn has_snapshot(&self, access: &Access) -> bool {
        matches!(self.isolation(access), Isolation::Snapshot | Isolation::Serializable)
    }

    pub(super) fn is_isolated(&self, access: &Access) -> bool {
        self.isolation(access) != Isolation::Unspecified
    }
}
