//! The rules of dsl 4 and 5, in which statements check and raise versions themselves.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::statement::require_one_row;
use crate::conseqa::model::{
    BindingId, Literal, Model, ObjectId, Operand, Path, Ref, Selector, Source, StatementKind, Transaction,
};
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;

/// An operand, apart from where it was written.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Term<'a> {
    Value(Source, &'a Path),
    Literal(&'a Literal),
}

type Rows<'a> = (ObjectId, BTreeSet<(&'a Path, Term<'a>)>);

fn rows(selector: &Selector) -> Rows<'_> {
    let terms = selector.equalities.iter().map(|equality| match &equality.value {
        Operand::Value(value) => (&equality.field, Term::Value(value.source, &value.path)),
        Operand::Literal(literal) => (&equality.field, Term::Literal(literal)),
    });
    (selector.object, terms.collect())
}

pub fn check(model: &Model, transaction: &Transaction, problems: &mut Problems) {
    let mut bumped = FxHashMap::default();
    let mut reads = FxHashMap::default();
    for statement in &transaction.statements {
        match &statement.kind {
            StatementKind::Read { bind, target, .. } => reads.extend([(*bind, target)]),
            StatementKind::BumpVersion { target } | StatementKind::ValidateVersion { target, .. }
                if model[target.object].version.is_none() =>
            {
                let (keyword, object) = (statement.kind.keyword(), &model[target.object].name);
                let message =
                    format!("`{keyword}` needs an object with a `version`, and `{object}` has none");
                problems.require(!problems.is_intact(model[target.object].origin), target.origin, message);
            }
            StatementKind::BumpVersion { target } => {
                if let Some(first) = bumped.insert(rows(target), statement.origin) {
                    let error =
                        Diagnostic::new(statement.origin, "these rows have their version bumped twice");
                    problems.object(error.related(first, "first bumped here"));
                }
            }
            StatementKind::ValidateVersion { target, expected } => {
                require_one_row(model, target, "validate_version", problems);
                let message = "`expected` must be the version from an earlier read of the same row";
                problems.require(is_version_read(model, target, expected, &reads), expected.origin, message);
            }
            _ => {}
        }
    }
    for statement in &transaction.statements {
        if let StatementKind::Update { target, .. } | StatementKind::Transition { target, .. } =
            &statement.kind
        {
            let object = &model[target.object];
            let message = format_args!(
                "`{}` has a version, so this needs a `bump_version` with the same selector",
                object.name
            );
            problems.require(
                object.version.is_none() || bumped.contains_key(&rows(target)),
                statement.origin,
                message,
            );
        }
    }
}

fn is_version_read(
    model: &Model,
    target: &Selector,
    expected: &Ref,
    reads: &FxHashMap<BindingId, &Selector>,
) -> bool {
    let Source::Read(bind) = expected.source else { return false };
    let Some((read_object, read_terms)) = reads.get(&bind).map(|read| rows(read)) else { return false };
    let object = &model[target.object];
    let mut identifying = rows(target).1.into_iter().filter(|(field, _)| object.identity.contains(field));
    read_object == target.object
        && object.version.as_ref() == Some(&expected.path)
        && identifying.all(|(field, term)| {
            read_terms.contains(&(field, term)) || term == Term::Value(expected.source, field)
        })
}
