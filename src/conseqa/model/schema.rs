//! Schemas, paths into them, and references to values.

use std::fmt;

use super::{BindingId, EffectId, InputId, MachineId, Model, SchemaId};
use crate::source::Origin;

/// One or more field names, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(pub Vec<String>);

impl Path {
    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn starts_with(&self, prefix: &Path) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// One path is the other, or lies below it.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("."))
    }
}

#[derive(Clone, Debug)]
pub struct Schema {
    pub name: String,
    pub shape: Shape,
}

/// Fields are in byte order of their names.
#[derive(Clone, Debug)]
pub enum Shape {
    Canonical { fields: Vec<Field> },
    Fragment { source: SchemaId, mapping: Vec<(String, Path)> },
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Schema(SchemaId),
    List(Box<Type>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    String,
    Bool,
    Int,
    Float,
    Decimal,
    Uuid,
    Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Literal {
    String(String),
    Bool(bool),
    Int(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    Input(InputId),
    Effect(EffectId),
    Read(BindingId),
    Output(BindingId),
    ResultOk(BindingId),
    /// `class` indexes the result's `errors`: the arm that surrounds the reference.
    ResultErr {
        result: BindingId,
        class: usize,
    },
    MachineSubject(MachineId),
}

#[derive(Clone, Debug)]
pub struct Ref {
    pub source: Source,
    pub path: Path,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Value(Ref),
    Literal(Literal),
}

impl Operand {
    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Value(value) => Some(value.source),
            Self::Literal(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Key {
    pub components: Vec<Ref>,
}

/// How a step's values are made.
#[derive(Clone, Debug)]
pub struct Values {
    /// The roots of a deterministic derivation; `None` if it is unspecified.
    pub from: Option<Vec<Ref>>,
    pub origin: Origin,
}

/// A key tuple for each of some schemas, in order of schema.
#[derive(Clone, Debug)]
pub struct Mapping(pub Vec<(SchemaId, Vec<Path>)>);

impl Mapping {
    pub fn get(&self, schema: SchemaId) -> Option<&[Path]> {
        self.0.iter().find(|(mapped, _)| *mapped == schema).map(|(_, tuple)| tuple.as_slice())
    }
}

/// What a path means once every fragment on its way is followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// The canonical schema in which `path` starts.
    pub schema: SchemaId,
    pub path: Path,
    pub ty: Type,
    /// Some part of the path is optional.
    pub optional: bool,
}

impl Resolved {
    /// Whether the value is always there, and can serve as a position.
    pub fn is_ordered(&self) -> bool {
        !self.optional && matches!(self.ty, Type::Scalar(Scalar::Int | Scalar::Decimal | Scalar::Timestamp))
    }
}

impl Model {
    /// `None` if the path does not resolve. Fragments must form no cycle.
    pub fn resolve(&self, schema: SchemaId, path: &Path) -> Option<Resolved> {
        let (first, rest) = path.0.split_first()?;
        match &self[schema].shape {
            Shape::Fragment { source, mapping } => {
                let (_, mapped) = mapping.iter().find(|(name, _)| name == first)?;
                self.resolve(*source, &Path([&mapped.0, rest].concat()))
            }
            Shape::Canonical { fields } => {
                let field = fields.iter().find(|field| field.name == *first)?;
                let mut resolved = Resolved {
                    schema,
                    path: Path(vec![first.clone()]),
                    ty: field.ty.clone(),
                    optional: field.optional,
                };
                if !rest.is_empty() {
                    let Type::Schema(inner) = field.ty else { return None };
                    let below = self.resolve(inner, &Path(rest.to_vec()))?;
                    resolved.path.0.extend(below.path.0);
                    resolved.ty = below.ty;
                    resolved.optional |= below.optional;
                }
                Some(resolved)
            }
        }
    }

    pub fn field_names(&self, schema: SchemaId) -> Vec<&str> {
        match &self[schema].shape {
            Shape::Canonical { fields } => fields.iter().map(|field| field.name.as_str()).collect(),
            Shape::Fragment { mapping, .. } => mapping.iter().map(|(name, _)| name.as_str()).collect(),
        }
    }
}
