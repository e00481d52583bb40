//! Flattens each schema into slots, and gives each slot its sort.

use std::cmp::Reverse;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::uses::{self, Named, Role, Uses};
use crate::conseqa::model::{Literal, Model, Path, Scalar, SchemaId, Type};

/// The most slots that one schema may flatten to.
pub const MAX_SLOTS: usize = 4096;

/// One stored value of a payload or row. Fields of a fragment that map to one source field share a slot.
pub struct Slot {
    /// In the canonical schema.
    pub path: Path,
    /// As the schema itself spells it.
    pub label: String,
    /// The last name of each field that maps to it.
    pub names: Vec<String>,
    pub sort: usize,
    pub optional: bool,
    pub boolean: bool,
}

/// Field names whose values are compared or copied into each other.
#[derive(Default)]
pub struct Sort {
    pub name: String,
    pub key: bool,
    pub index: bool,
    pub compared: bool,
    pub position: bool,
    pub version: bool,
    pub tested_for_presence: bool,
    pub literals: Vec<Literal>,
}

pub struct Layouts {
    pub schemas: Vec<Vec<Slot>>,
    pub sorts: Vec<Sort>,
}

impl std::ops::Index<SchemaId> for Layouts {
    type Output = [Slot];

    fn index(&self, schema: SchemaId) -> &[Slot] {
        &self.schemas[schema.index()]
    }
}

impl Layouts {
    pub fn new(model: &Model) -> Result<Self, String> {
        let uses = uses::collect(model);
        let nesting = Nesting::new(model, &uses);
        let schemas = model.schema_ids().map(|schema| nesting.flatten(schema)).collect::<Result<_, _>>()?;
        let mut layouts = Self { schemas, sorts: Vec::new() };
        layouts.join_sorts(model, &uses);
        layouts.describe_sorts(model, &uses);
        Ok(layouts)
    }

    /// The slots at or below a path.
    pub fn slots(&self, model: &Model, schema: SchemaId, path: &Path) -> Vec<usize> {
        let resolved = model.resolve(schema, path).expect("a valid model's paths resolve").path;
        (0..self[schema].len()).filter(|&slot| self[schema][slot].path.overlaps(&resolved)).collect()
    }

    pub fn all_slots<'p>(
        &self,
        model: &Model,
        schema: SchemaId,
        paths: impl IntoIterator<Item = &'p Path>,
    ) -> Vec<usize> {
        paths.into_iter().flat_map(|path| self.slots(model, schema, path)).collect()
    }

    /// For each schema of the field, the sort of each of its slots.
    fn sorts_of(&self, model: &Model, field: &Named<'_>) -> Vec<Vec<usize>> {
        let sorts = |&schema: &SchemaId| {
            self.slots(model, schema, field.path).into_iter().map(|slot| self[schema][slot].sort).collect()
        };
        field.schemas.iter().map(sorts).collect()
    }

    fn join_sorts(&mut self, model: &Model, uses: &Uses<'_>) {
        let mut numbers: FxHashMap<String, usize> = FxHashMap::default();
        let mut joined = Vec::new();
        for slot in self.schemas.iter_mut().flatten() {
            let mut number = |name: &str| {
                *numbers.entry(name.to_owned()).or_insert_with(|| {
                    self.sorts.push(Sort { name: name.to_owned(), ..Sort::default() });
                    self.sorts.len() - 1
                })
            };
            slot.sort = number(slot.path.last());
            joined.extend(slot.names.iter().map(|name| (slot.sort, number(name))));
        }
        for (left, right) in &uses.pairs {
            for (left, right) in itertools::iproduct!(self.sorts_of(model, left), self.sorts_of(model, right))
            {
                joined.extend(left.into_iter().zip(right));
            }
        }
        let mut classes = UnionFind::new(self.sorts.len());
        for (left, right) in joined {
            classes.union(left, right);
        }
        // The commonest name of a class, and then the shortest, is the plainest: `sku` before `first_sku`.
        let slots = self.schemas.iter().flatten().counts_by(|slot| slot.sort);
        let rank = |(name, number): &(String, usize)| (Reverse(slots.get(number)), name.len(), name.clone());
        for (name, member) in numbers.into_iter().sorted_by_key(rank).rev() {
            self.sorts[classes.find(member)].name = name;
        }
        self.schemas.iter_mut().flatten().for_each(|slot| slot.sort = classes.find(slot.sort));
    }

    fn describe_sorts(&mut self, model: &Model, uses: &Uses<'_>) {
        for (field, role) in uses.fields.iter().filter(|(_, role)| *role != Role::Plain) {
            for sort in self.sorts_of(model, field).into_iter().flatten() {
                let sort = &mut self.sorts[sort];
                sort.key |= *role != Role::Version;
                sort.index |= *role == Role::Index;
                sort.compared |= *role == Role::Compared;
                sort.position |= *role == Role::Position;
                sort.version |= *role == Role::Version;
                sort.tested_for_presence |= *role == Role::TestedForPresence;
            }
        }
        for (field, literal) in &uses.literals {
            for sort in self.sorts_of(model, field).into_iter().flatten() {
                if !self.sorts[sort].literals.contains(literal) {
                    self.sorts[sort].literals.push((*literal).clone());
                }
            }
        }
    }
}

/// A nested schema is opened only where some path of the model goes into it, so recursive schemas end.
struct Nesting<'m> {
    model: &'m Model,
    entered: FxHashSet<String>,
    depth: usize,
}

impl<'m> Nesting<'m> {
    fn new(model: &'m Model, uses: &Uses<'_>) -> Self {
        let mut nesting = Self { model, entered: FxHashSet::default(), depth: 1 };
        for (field, _) in &uses.fields {
            for mut resolved in field.schemas.iter().filter_map(|&schema| model.resolve(schema, field.path)) {
                nesting.depth = nesting.depth.max(resolved.path.0.len());
                resolved.path.0.pop();
                nesting.entered.extend(resolved.path.0);
            }
        }
        nesting
    }

    fn flatten(&self, schema: SchemaId) -> Result<Vec<Slot>, String> {
        let mut slots: Vec<Slot> = Vec::new();
        let below = |inner, parent: &[String]| {
            let child = |name: &str| Path([parent, &[name.to_owned()]].concat());
            self.model.field_names(inner).into_iter().rev().map(child).collect::<Vec<_>>()
        };
        let mut pending = below(schema, &[]);
        let mut visited = 0;
        while let Some(field) = pending.pop() {
            visited += 1;
            if visited > MAX_SLOTS {
                let name = &self.model[schema].name;
                return Err(format!("schema {name} has more than {MAX_SLOTS} fields, nested ones included"));
            }
            let resolved = self.model.resolve(schema, &field).expect("a schema's own fields resolve");
            match resolved.ty {
                Type::Schema(inner) if self.opens(&resolved.path, inner) => {
                    pending.extend(below(inner, &field.0))
                }
                _ => match slots.iter_mut().find(|slot| slot.path == resolved.path) {
                    Some(slot) => slot.names.push(field.last().to_owned()),
                    None => slots.push(Slot {
                        label: field.to_string(),
                        names: vec![field.last().to_owned()],
                        sort: 0,
                        optional: resolved.optional,
                        boolean: resolved.ty == Type::Scalar(Scalar::Bool),
                        path: resolved.path,
                    }),
                },
            }
        }
        Ok(slots)
    }

    fn opens(&self, path: &Path, inner: SchemaId) -> bool {
        path.0.len() < self.depth
            && self.entered.contains(path.last())
            && !self.model.field_names(inner).is_empty()
    }
}
