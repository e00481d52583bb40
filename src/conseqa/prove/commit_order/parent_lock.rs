//! A lock on one row that stands for all the rows that refer to it.

use super::{Edge, Reason};
use crate::conseqa::model::{
    Comparison, Isolation, Operand, Path, Ref, Selector, StatementKind, Type, Values,
};
use crate::conseqa::prove::access::{Access, selector};
use crate::conseqa::prove::premise::Premise;
use crate::conseqa::prove::same::{same_operand, same_value};

/// A statement that holds one row, by its identity, in every run that commits.
struct Parent<'a> {
    index: usize,
    statement: &'a StatementKind,
    target: &'a Selector,
}

impl<'a> Edge<'a> {
    /// The writer cannot commit while the reader holds the parent, wherever its own lock stands.
    pub(super) fn parent_lock(&self) -> Reason {
        let (reader, writer) = (self.earlier, self.later);
        let theirs = self.parents(writer);
        let parent = self.parents(reader).into_iter().find(|own| {
            theirs.iter().any(|other| {
                own.target.object == other.target.object
                    && Premise::ParentExclusive.holds(!own.is_shared() || !other.is_shared())
                    && Premise::SameParent.holds(self.is_one_parent(own.target, other.target))
                    && self.sees_the_last_holder(own, other)
            })
        })?;
        Some(format!(
            "Each row that {} and {} share belongs to one row of {}, which exists and which both lock.",
            self.text(reader),
            self.text(writer),
            self.accesses.model[parent.target.object].name
        ))
    }

    fn parents(&self, access: &Access) -> Vec<Parent<'a>> {
        let accesses = self.accesses;
        let parent = |(index, statement): (usize, &'a StatementKind)| {
            let target = statement.target().filter(|_| !matches!(statement, StatementKind::Read { .. }))?;
            let (equalities, object) = (&target.equalities, target.object);
            let exists = matches!(statement, StatementKind::Upsert { .. })
                || !accesses.is_created(object) && !accesses.is_deleted(object)
                || self.is_guarded(access.transaction, equalities, object);
            (accesses.is_by_identity_alone(equalities, object) && Premise::ParentExists.holds(exists))
                .then_some(Parent { index, statement, target })
        };
        self.body(access).iter().map(|statement| &statement.kind).enumerate().filter_map(parent).collect()
    }

    /// A snapshot is older than the wait for the lock, so only an abort helps it, and that takes a write.
    fn sees_the_last_holder(&self, own: &Parent, other: &Parent) -> bool {
        let reader = self.earlier;
        if self.has_snapshot(reader) {
            let may_recreate = matches!(own.statement, StatementKind::Upsert { .. })
                && self.accesses.is_deleted(own.target.object);
            return !may_recreate && Premise::ParentWritten.holds(other.writes());
        }
        // What an earlier statement did not find by its identity stays missing.
        let may_miss_the_row = |statement: &StatementKind| {
            statement.object() == Some(reader.object)
                && self.accesses.is_pinned(selector(statement), reader.object)
        };
        let first = self.body(reader)[..reader.index].iter().position(|each| may_miss_the_row(&each.kind));
        self.isolation(reader) == Isolation::ReadCommitted
            && Premise::ParentLockedFirst.holds(own.index <= first.unwrap_or(reader.index))
    }

    /// Whether the two selectors name one row whenever the edge's accesses meet in a row.
    fn is_one_parent(&self, own: &Selector, other: &Selector) -> bool {
        let (accesses, model, child) = (self.accesses, self.accesses.model, self.earlier.object);
        let is_linked = |ours: &Operand, theirs: &Operand| {
            matches!(ours, Operand::Literal(_)) && same_operand(model, ours, theirs)
                || self.earlier.selector().iter().any(|link| {
                    same_operand(model, &link.value, ours)
                        && Premise::ChildStays
                            .holds(!accesses.is_changing(child, &accesses.field(child, &link.field)))
                        && self.writes_only_rows_with(&link.field, theirs)
                })
        };
        let same_part = |ours: &Comparison, theirs: &Comparison| {
            accesses.field(own.object, &ours.field) == accesses.field(own.object, &theirs.field)
        };
        own.equalities.iter().all(|ours| {
            other
                .equalities
                .iter()
                .any(|theirs| same_part(ours, theirs) && is_linked(&ours.value, &theirs.value))
        })
    }

    fn writes_only_rows_with(&self, field: &Path, value: &Operand) -> bool {
        let (accesses, writer) = (self.accesses, self.later);
        let stored = accesses.field(writer.object, field);
        let selects = || {
            writer.selector().iter().any(|equality| {
                accesses.field(writer.object, &equality.field) == stored
                    && same_operand(accesses.model, &equality.value, value)
            })
        };
        match (writer.statement, value) {
            (StatementKind::Insert { values, .. }, Operand::Value(root)) => self.copies(values, root, field),
            (StatementKind::Upsert { .. }, _) => {
                accesses.identity(writer.object).any(|part| part == stored) && selects()
            }
            _ => selects(),
        }
    }

    /// Whether an inserted row takes the field from `root`, the only one of its roots with that name.
    fn copies(&self, values: &Values, root: &Ref, field: &Path) -> bool {
        let (model, object) = (self.accesses.model, self.later.object);
        let stored = self.accesses.field(object, field);
        let machines = model.machines.iter().filter(|machine| machine.object == object);
        let mut preset = machines.map(|machine| &machine.field).chain(&model[object].version);
        let is_scalar = |value: &Ref| {
            let mut schemas = model.source_schemas(value.source).into_iter();
            schemas.all(|schema| {
                model.resolve(schema, &value.path).is_some_and(|it| matches!(it.ty, Type::Scalar(_)))
            })
        };
        let has_the_name = |value: &&Ref| {
            let name = Path(vec![value.path.last().into()]);
            model.resolve(model[object].schema, &name).is_some_and(|resolved| resolved.path == stored)
        };
        let roots = values.from.as_deref().unwrap_or_default();
        let mut namesakes = roots.iter().filter(has_the_name).peekable();
        preset.all(|path| self.accesses.field(object, path) != stored)
            && roots.iter().all(is_scalar)
            && namesakes.peek().is_some()
            && namesakes.all(|namesake| same_value(model, namesake, root))
    }
}

impl Parent<'_> {
    /// Real code may validate a version under `FOR SHARE`.
    fn is_shared(&self) -> bool {
        matches!(
            self.statement,
            StatementKind::Lock { exclusive: false, .. } | StatementKind::ValidateVersion { .. }
        )
    }

    fn writes(&self) -> bool {
        !matches!(self.statement, StatementKind::Lock { .. } | StatementKind::ValidateVersion { .. })
    }
}
