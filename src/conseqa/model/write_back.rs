//! Fields that an operation reads in one transaction and writes, from what it read, in another.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{
    BindingId, Model, ObjectId, OperationId, Path, Ref, Source, StatementKind, TransactionId, Values,
};

/// Each end is a transaction, and the place of a statement in its body.
#[derive(Clone, Debug)]
pub struct WriteBack {
    pub object: ObjectId,
    pub field: Path,
    pub binding: BindingId,
    pub read: (TransactionId, usize),
    pub write: (TransactionId, usize),
}

impl Model {
    pub fn write_backs(&self, operation: OperationId) -> Vec<WriteBack> {
        let statements = (self.transactions_of(operation).into_iter())
            .flat_map(|id| {
                self[id].statements.iter().enumerate().map(move |(at, each)| ((id, at), &each.kind))
            })
            .collect_vec();
        let mut found = Vec::new();
        for &(write, statement) in &statements {
            let (StatementKind::Update { target, fields, values }
            | StatementKind::CompareAndSet { target, fields, values, .. }
            | StatementKind::Upsert { target, update_fields: fields, update_values: values, .. }) = statement
            else {
                continue;
            };
            let (object, roots) =
                (target.object, roots_behind(values, statements.iter().map(|&(_, kind)| kind)));
            let stored = |path: &Path| self.resolve(self[object].schema, path).map(|resolved| resolved.path);
            for (field, &(read, earlier)) in fields.iter().cartesian_product(&statements) {
                let StatementKind::Read { bind, target, .. } = earlier else { continue };
                let is_the_field = |root: &&Ref| {
                    root.source == Source::Read(*bind)
                        && stored(&root.path)
                            .zip(stored(field))
                            .is_some_and(|(one, other)| one.overlaps(&other))
                };
                if read.0 != write.0 && target.object == object && roots.iter().any(is_the_field) {
                    found.push(WriteBack { object, field: field.clone(), binding: *bind, read, write });
                }
            }
        }
        found
    }
}

/// The roots of some values, and of the outputs among them, however far back.
fn roots_behind<'m>(
    values: &'m Values,
    statements: impl Iterator<Item = &'m StatementKind> + Clone,
) -> Vec<&'m Ref> {
    let (mut roots, mut done) = (values.from.iter().flatten().collect_vec(), 0);
    let mut seen = FxHashSet::default();
    while let Some(&root) = roots.get(done) {
        if seen.insert(root.source) {
            for statement in statements.clone() {
                if let StatementKind::EstablishOutput { bind, values } = statement
                    && root.source == Source::Output(*bind)
                {
                    roots.extend(values.from.iter().flatten());
                }
            }
        }
        done += 1;
    }
    roots
}
