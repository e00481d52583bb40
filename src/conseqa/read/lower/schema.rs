//! Schemas, and paths into them.

use rustc_hash::FxHashSet;

use super::names::{Declared, Kind};
use super::{Lowering, all, set};
use crate::conseqa::model::{Field, Path, Scalar, Schema, SchemaId, Shape, Type};
use crate::conseqa::read::place::Place;
use crate::source::Origin;
use crate::source::{Diagnostic, nearest};

/// How many fields a path may pass, counting those that fragments put in its way.
const MOST_HOPS: usize = 100;
const MOST_LIST_DEPTH: usize = 100;

const SCALARS: [(&str, Scalar); 7] = [
    ("string", Scalar::String),
    ("bool", Scalar::Bool),
    ("int", Scalar::Int),
    ("float", Scalar::Float),
    ("decimal", Scalar::Decimal),
    ("uuid", Scalar::Uuid),
    ("timestamp", Scalar::Timestamp),
];

/// What errors took out of the schemas. A path that ends there is not to blame.
#[derive(Default)]
pub struct Gaps<'a> {
    schemas: FxHashSet<SchemaId>,
    fields: FxHashSet<(SchemaId, &'a str)>,
}

/// Why a path does not resolve.
enum Stop<'m> {
    /// The fault lies in a schema, and is reported there.
    Elsewhere,
    NoField(SchemaId, &'m str),
    NoFieldsBelow(&'m str, &'m Type),
    TooLong,
}

impl<'a> Lowering<'a> {
    pub(super) fn schemas(&mut self) {
        // Schemas name each other, so all have their ids before any is lowered.
        let declared = self.names.of(&[Kind::Schema]);
        declared.iter().zip(0..).for_each(|(schema, id)| self.names.assign(*schema, id));
        for (schema, id) in declared.iter().zip(0..) {
            let shape = self.shape(SchemaId(id), schema.body).unwrap_or_else(|| {
                self.gaps.schemas.insert(SchemaId(id));
                Shape::Canonical { fields: Vec::new() }
            });
            self.model.schemas.push(Schema { name: schema.name.into(), shape });
        }
        self.refuse_fragment_cycles(&declared);
        for (schema, id) in declared.iter().zip(0..) {
            self.check_fragment(SchemaId(id), schema.body);
        }
    }

    pub(super) fn schema(&mut self, place: Place<'a>) -> Option<SchemaId> {
        self.id(place, Kind::Schema).map(SchemaId)
    }

    fn shape(&mut self, id: SchemaId, body: Place<'a>) -> Option<Shape> {
        if body.kind() == "fragment" {
            let source = self.schema(body.get("source"));
            let mapping = self
                .members(id, body.get("mapping"), |this, name, path| Some((name, this.spelt_path(path)?)));
            return Some(Shape::Fragment { source: source?, mapping: mapping? });
        }
        Some(Shape::Canonical { fields: self.members(id, body.get("fields"), Self::field)? })
    }

    fn members<T>(
        &mut self,
        id: SchemaId,
        map: Place<'a>,
        lower: impl Fn(&mut Self, String, Place<'a>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut members = Vec::new();
        for (name, body) in map.given()?.entries() {
            match lower(self, name.word().into(), body) {
                Some(member) => members.push(member),
                None => self.gaps.fields.extend([(id, name.word())]),
            }
        }
        Some(members)
    }

    fn field(&mut self, name: String, place: Place<'a>) -> Option<Field> {
        if let Some(text) = place.text().and_then(|text| text.trim().strip_suffix('?')) {
            return Some(Field { name, ty: self.short_type(text, place.origin)?, optional: true });
        }
        let optional = place.get("optional").scalar().and_then(|it| it.boolean()).unwrap_or(false);
        Some(Field { name, ty: self.ty(place.get("ty").given().unwrap_or(place))?, optional })
    }

    fn ty(&mut self, place: Place<'a>) -> Option<Type> {
        if let Some(text) = place.text() {
            return self.short_type(text, place.origin);
        }
        let value = place.get("value");
        match place.kind() {
            "scalar" => scalar(value.word()),
            "schema" => self.schema(value).map(Type::Schema),
            "list" => Some(Type::List(self.ty(value)?.into())),
            _ => Some(Type::List(self.ty(place.items().next()?)?.into())),
        }
    }

    fn short_type(&mut self, text: &'a str, origin: Origin) -> Option<Type> {
        let (mut name, mut lists) = (text.trim(), 0);
        while let Some(inner) = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (name, lists) = (inner.trim(), lists + 1);
        }
        let is_known = scalar(name).is_some() || self.names.named(name, Kind::Schema).is_some();
        let meant = if is_known { None } else { nearest(name, SCALARS.map(|(name, _)| name)) };
        let error = if name.ends_with('?') {
            Diagnostic::new(origin, "`?` marks a field as optional, and cannot be part of a type")
                .help("write `name: string?`, `name: \"[string]?\"` or `{ty: string, optional: true}`")
        } else if lists > MOST_LIST_DEPTH {
            Diagnostic::new(
                origin,
                format_args!("lists are nested deeper than the limit of {MOST_LIST_DEPTH}"),
            )
        } else if meant.is_some() && !self.problems.is_doubtful(name) {
            Diagnostic::new(origin, format_args!("unknown type `{name}`")).suggest(meant)
        } else {
            let item = scalar(name).or_else(|| {
                let schema = self.find_name(name, origin, Kind::Schema)?;
                self.names.id(schema).map(|id| Type::Schema(SchemaId(id)))
            });
            return Some((0..lists).fold(item?, |item, _| Type::List(item.into())));
        };
        self.problems.refuse(error);
        None
    }

    fn refuse_fragment_cycles(&mut self, declared: &[Declared<'a>]) {
        let mut reached_from = vec![None; declared.len()];
        for start in self.model.schema_ids() {
            let mut at = start;
            while let (None, Shape::Fragment { source, .. }) =
                (reached_from[at.index()], &self.model[at].shape)
            {
                reached_from[at.index()] = Some(start);
                at = *source;
            }
            if reached_from[at.index()] == Some(start) {
                let message =
                    format!("the fragment `{}` is its own source, through a cycle", self.model[at].name);
                self.problems
                    .refuse(Diagnostic::new(declared[at.index()].body.get("source").origin, message));
                self.gaps.schemas.insert(at);
            }
        }
    }

    fn check_fragment(&mut self, id: SchemaId, body: Place<'a>) {
        let Shape::Fragment { source, .. } = self.model[id].shape else { return };
        for (name, path) in body.get("mapping").entries() {
            if self.path(path, source).is_none() {
                self.gaps.fields.insert((id, name.word()));
            }
        }
    }

    pub(super) fn spelt_path(&mut self, place: Place<'a>) -> Option<Path> {
        let parts = match place.text() {
            Some(text) => Some(text.split('.').map(|part| part.trim().to_owned()).collect()),
            None => place.given().and_then(|list| all(list.items().map(|it| it.text().map(str::to_owned)))),
        };
        let parts: Vec<String> = self.problems.needed(place.origin, parts)?;
        if parts.is_empty() || parts.iter().any(String::is_empty) {
            self.problems
                .refuse(Diagnostic::new(place.origin, "a path and each of its parts must not be empty"));
            return None;
        }
        Some(Path(parts))
    }

    pub(super) fn path(&mut self, place: Place<'a>, schema: SchemaId) -> Option<Path> {
        let path = self.spelt_path(place)?;
        self.check_path(&path, schema, place.origin).then_some(path)
    }

    /// Those of a list of paths that resolve.
    pub(super) fn paths(&mut self, list: Place<'a>, schema: SchemaId) -> Vec<Path> {
        list.items().filter_map(|item| self.path(item, schema)).collect()
    }

    pub(super) fn path_set(&mut self, list: Place<'a>, schema: SchemaId) -> Vec<Path> {
        set(self.paths(list, schema))
    }

    pub(super) fn resolves(&self, path: &Path, schema: SchemaId) -> bool {
        self.follow(path, schema).is_ok()
    }

    /// `Model::resolve` may be asked only about a path that has passed here, since only this is bounded.
    pub(super) fn check_path(&mut self, path: &Path, schema: SchemaId, origin: Origin) -> bool {
        let error = match self.follow(path, schema) {
            Ok(()) => return true,
            Err(Stop::Elsewhere) => {
                self.problems.lose(origin);
                return false;
            }
            Err(Stop::NoField(schema, name)) => {
                let message = format!("the schema `{}` has no field `{name}`", self.model[schema].name);
                let fields = std::iter::once(schema).flat_map(|schema| self.model.field_names(schema));
                Diagnostic::new(origin, message).suggest(self.problems.nearest(name, fields))
            }
            Err(Stop::NoFieldsBelow(name, ty)) => {
                let what = if matches!(ty, Type::List(_)) { "a list" } else { "a scalar" };
                Diagnostic::new(
                    origin,
                    format_args!("the path `{path}` cannot go on below `{name}`, which is {what}"),
                )
                .help("`[a, b]` in the place of one path means `a.b`")
            }
            Err(Stop::TooLong) => Diagnostic::new(
                origin,
                format_args!("this path passes more than the limit of {MOST_HOPS} fields"),
            )
            .help("fields of fragments count too; one may be defined through itself"),
        };
        self.problems.refuse(error);
        false
    }

    fn follow<'m>(&'m self, path: &'m Path, mut schema: SchemaId) -> Result<(), Stop<'m>> {
        // The parts still to follow, last first. The lowest `written` are the path's own.
        let mut pending: Vec<&str> = path.0.iter().rev().map(String::as_str).collect();
        let mut written = pending.len();
        let mut hops = 0;
        while let Some(name) = pending.pop() {
            hops += 1;
            if hops + pending.len() > MOST_HOPS {
                return Err(Stop::TooLong);
            }
            if self.gaps.schemas.contains(&schema) || self.gaps.fields.contains(&(schema, name)) {
                return Err(Stop::Elsewhere);
            }
            let missing = if pending.len() < written { Stop::NoField(schema, name) } else { Stop::Elsewhere };
            written = written.min(pending.len());
            match &self.model[schema].shape {
                Shape::Fragment { source, mapping } => {
                    let at = mapping.binary_search_by_key(&name, |(name, _)| name).map_err(|_| missing)?;
                    pending.extend(mapping[at].1.0.iter().take(MOST_HOPS).rev().map(String::as_str));
                    schema = *source;
                }
                Shape::Canonical { fields } => {
                    let at = fields.binary_search_by_key(&name, |field| &field.name).map_err(|_| missing)?;
                    match &fields[at].ty {
                        Type::Schema(inner) => schema = *inner,
                        _ if pending.is_empty() => {}
                        ty if pending.len() == written => return Err(Stop::NoFieldsBelow(name, ty)),
                        _ => return Err(Stop::Elsewhere),
                    }
                }
            }
        }
        Ok(())
    }
}

fn scalar(name: &str) -> Option<Type> {
    SCALARS.iter().find(|(spelling, _)| *spelling == name).map(|(_, scalar)| Type::Scalar(*scalar))
}
