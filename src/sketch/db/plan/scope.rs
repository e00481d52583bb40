//! What names mean.

use std::sync::Arc;

use super::{Heading, Planner, Typed};
use crate::sketch::db::syntax::{Node, Span, Walk, joined_name};
use crate::sketch::db::tree::{Aggregate, Expr, Rows};
use crate::sketch::db::types::Type;
use crate::source::nearest;

#[derive(Clone)]
pub struct Field {
    pub name: Arc<str>,
    pub kind: Type,
    pub slot: usize,
}

/// A table or a subquery, under the name by which a statement knows it.
#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub source: usize,
    pub fields: Vec<Field>,
    /// It stands on the side of an outer join that may find nothing.
    pub is_nullable: bool,
}

#[derive(Default)]
pub struct Scope {
    pub bindings: Vec<Binding>,
    /// What `*` gives, and what can be named without a table. `using` merges two columns into one.
    pub fields: Vec<Field>,
    /// `None` where none is allowed.
    pub aggregates: Option<Vec<(usize, Aggregate)>>,
    /// Its table could not be found, so nothing more is said about names.
    pub is_broken: bool,
}

pub struct WithQuery {
    pub name: String,
    /// `None` if it has been reported.
    pub query: Option<usize>,
    /// `None` for a write without `returning`.
    pub heading: Option<Heading>,
}

impl Planner<'_> {
    pub(super) fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("there is always a scope")
    }

    pub(super) fn bind(&mut self, name: String, source: usize, heading: Heading, span: Span) {
        if !name.is_empty() && self.scope().bindings.iter().any(|binding| binding.name == name) {
            self.report(
                self.problem(span, format_args!("the table name `{name}` is used twice"))
                    .help("give one of them an alias"),
            );
        }
        let slots = self.statement.sources[source].slots.clone();
        let fields: Vec<_> = heading
            .into_iter()
            .zip(slots)
            .map(|((name, kind), slot)| Field { name, kind: kind.settled(), slot })
            .collect();
        self.scope().fields.extend(fields.clone());
        self.scope().bindings.push(Binding { name, source, fields, is_nullable: false });
    }

    pub(super) fn table_heading(&self, table: usize) -> Heading {
        self.catalog.tables[table]
            .columns
            .iter()
            .map(|column| (column.name.clone(), column.kind.clone()))
            .collect()
    }

    /// Makes a source of the table, and brings its columns into scope.
    pub(super) fn enter_table(&mut self, table: usize, alias: Option<String>, span: Span) -> usize {
        let heading = self.table_heading(table);
        let source = self.new_source(Rows::Table(table), heading.len(), span);
        self.bind(
            alias.unwrap_or_else(|| self.catalog.tables[table].bare_name().to_owned()),
            source,
            heading,
            span,
        );
        source
    }

    pub(super) fn find_table(&mut self, node: &Node) -> Option<usize> {
        let (name, catalog) = (node.object_name(), self.catalog);
        if let Some(table) = catalog.table(&name) {
            if let Some(reason) = &catalog.tables[table].refusal {
                self.refuse_for(node.span(), reason);
            }
            return Some(table);
        }
        if let Some(what) = catalog.unusable.get(&name) {
            self.refuse(
                node.span(),
                format_args!("`{name}` is {what}, which is not supported"),
                "query its tables instead",
            );
        } else {
            let names = catalog
                .tables
                .iter()
                .map(|table| &*table.name)
                .chain(self.with_queries.iter().map(|query| &*query.name));
            let elsewhere =
                catalog.tables.iter().find(|table| table.bare_name() == name).map(|table| &*table.name);
            let problem = self
                .problem(node.span(), format_args!("there is no table `{name}`"))
                .suggest(elsewhere.or(nearest(&name, names)));
            self.report(problem);
        }
        None
    }

    pub(super) fn find_column(&mut self, table: usize, node: &Node) -> Option<usize> {
        let (table, name) = (&self.catalog.tables[table], node.name());
        let column = table.column(&name);
        if column.is_none() {
            let names = table.columns.iter().map(|column| &*column.name);
            self.report(
                self.problem(node.span(), format_args!("`{}` has no column `{name}`", table.name))
                    .suggest(nearest(&name, names)),
            );
        }
        column
    }

    fn is_broken(&self) -> bool {
        self.scopes.iter().any(|scope| scope.is_broken)
    }

    pub(super) fn find_binding(&mut self, path: &[String], span: Span) -> Option<Binding> {
        let (name, full) = (path.last()?, joined_name(path));
        let bindings = || self.scopes.iter().rev().flat_map(|scope| &scope.bindings);
        let is_of_table = |binding: &Binding| matches!(self.statement.sources[binding.source].rows, Rows::Table(table) if *self.catalog.tables[table].name == full);
        let found = bindings()
            .find(|binding| binding.name == *name && (path.len() == 1 || is_of_table(binding)))
            .cloned();
        if found.is_none() && !self.is_broken() {
            let alias = bindings().find(|binding| is_of_table(binding)).map(|binding| &*binding.name);
            let near = alias.or(nearest(name, bindings().map(|binding| &*binding.name)));
            self.report(
                self.problem(span, format_args!("there is no table `{full}` in this part of the statement"))
                    .suggest(near),
            );
        }
        found
    }

    pub(super) fn use_field(&mut self, field: &Field, span: Span) -> Typed {
        self.references.push((field.slot, span));
        Typed::new(Expr::slot(field.slot), field.kind.clone(), span)
    }

    pub(super) fn column(&mut self, path: &[String], span: Span) -> Typed {
        let Some((name, qualifier)) = path.split_last() else { return Typed::broken(span) };
        let levels: Vec<Vec<Field>> = match qualifier {
            [] => self.scopes.iter().rev().map(|scope| scope.fields.clone()).collect(),
            _ => match self.find_binding(qualifier, span) {
                Some(binding) => vec![binding.fields],
                None => return Typed::broken(span),
            },
        };
        for fields in &levels {
            match fields.iter().filter(|field| *field.name == **name).collect::<Vec<_>>()[..] {
                [] => {}
                [field] => return self.use_field(field, span),
                [first, ..] => {
                    let mut bindings = self.scopes.iter().flat_map(|scope| &scope.bindings);
                    let owner =
                        bindings.find(|binding| binding.fields.iter().any(|field| field.slot == first.slot));
                    let help = format!(
                        "name its table, as in `{}.{name}`",
                        owner.map_or("t", |binding| &binding.name)
                    );
                    self.report(
                        self.problem(span, format_args!("the column `{name}` is ambiguous")).help(help),
                    );
                    return Typed::broken(span);
                }
            }
        }
        if qualifier.is_empty()
            && self.scopes.iter().flat_map(|scope| &scope.bindings).any(|binding| binding.name == *name)
        {
            return self.unsupported(span, "a whole row as a value", "name its columns");
        }
        if ["xmin", "xmax", "ctid", "cmin", "cmax", "tableoid"].contains(&&**name) {
            return self.unsupported(
                span,
                format_args!("the system column `{name}`"),
                "use the primary key, or a version column",
            );
        }
        if !self.is_broken() {
            let near = nearest(name, levels.iter().flatten().map(|field| &*field.name));
            let bindings: Vec<_> = self.scopes.iter().flat_map(|scope| &scope.bindings).collect();
            let problem = match (qualifier, &bindings[..]) {
                ([.., table], _) | ([], [Binding { name: table, .. }]) if !table.is_empty() => {
                    self.problem(span, format_args!("`{table}` has no column `{name}`"))
                }
                _ => self.problem(span, format_args!("there is no column `{name}`")),
            };
            let problem = if qualifier.is_empty() {
                problem.help(format_args!("for a Python variable, write `:{name}`"))
            } else {
                problem
            };
            self.report(problem.suggest(near));
        }
        Typed::broken(span)
    }

    /// The slots below `first` that have been named since there were `since` references.
    pub(super) fn outer_slots(&self, since: usize, first: usize) -> Vec<usize> {
        self.references[since..].iter().map(|(slot, _)| *slot).filter(|slot| *slot < first).collect()
    }
}
