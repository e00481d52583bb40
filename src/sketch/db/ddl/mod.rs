//! Reads a schema, written by hand or by `pg_dump`.
//!
//! A mistake is reported at once. What we merely cannot run is kept with its table, and is reported only for a
//! statement that touches that table.

mod alter;
mod constraints;
mod sequences;
mod tables;

use std::fmt::Display;
use std::sync::Arc;

use super::Plan;
use super::catalog::{Catalog, TableExpr};
use super::plan::{Purpose, plan_table_expr, resolve_type};
use super::syntax::{Kind, Node, Script, Walk, statements};
use super::types::{Enum, Type};
use crate::sketch::snippet::Snippet;
use crate::source::{Diagnostic, nearest};

/// What has been read so far.
#[derive(Default)]
struct Draft {
    catalog: Catalog,
    seeds: Vec<Plan>,
    problems: Vec<Diagnostic>,
    /// Of indexes that are not unique, which matter only for the names that others get.
    index_names: Vec<String>,
    /// Domains with a constraint, a default or a length.
    restricted_domains: Vec<String>,
}

/// Reads one statement.
struct Reader<'a> {
    draft: &'a mut Draft,
    script: &'a Script<'a>,
}

pub(super) fn read(texts: &[Snippet]) -> Result<(Catalog, Vec<Plan>), Vec<Diagnostic>> {
    let mut draft = Draft::default();
    for script in texts.iter().flat_map(statements) {
        if let Err(problem) = (Reader { draft: &mut draft, script: &script }).statement() {
            draft.problems.push(problem);
        }
    }
    if draft.problems.is_empty() { Ok((draft.catalog, draft.seeds)) } else { Err(draft.problems) }
}

type Read<T = ()> = Result<T, Diagnostic>;

/// Whether a statement that starts so can change no result by itself.
fn is_harmless(words: &[String]) -> bool {
    let objects = [
        "extension",
        "schema",
        "role",
        "user",
        "group",
        "database",
        "publication",
        "subscription",
        "statistics",
        "collation",
        "server",
        "tablespace",
        "text",
        "event",
        "default",
        "aggregate",
        "language",
        "procedure",
    ];
    let words: Vec<_> =
        words.iter().map(String::as_str).filter(|word| !["or", "replace"].contains(word)).collect();
    match words[..] {
        [
            "comment" | "grant" | "revoke" | "begin" | "start" | "commit" | "end" | "analyze" | "vacuum"
            | "reset" | "security" | "refresh",
            ..,
        ] => true,
        ["create" | "alter", object, ..] if objects.contains(&object) => true,
        ["alter", .., "owner", "to", _] => !words.iter().any(|word| word.ends_with(',')),
        ["alter", "function" | "view" | "materialized" | "index" | "trigger" | "policy", ..] => true,
        ["select", function, ..] => function.ends_with("set_config"),
        _ => false,
    }
}

impl Reader<'_> {
    fn statement(&mut self) -> Read {
        let words: Vec<_> = self.script.words().collect();
        if is_harmless(&words) {
            return Ok(());
        }
        // A function is never run, so its body need not be read.
        if let Some([_, name]) =
            words.windows(2).take(4).find(|pair| words[0] == "create" && pair[0] == "function")
        {
            self.draft.catalog.functions.push(name.replace('"', "").trim_start_matches("public.").to_owned());
            return Ok(());
        }
        let node = self.script.parse()?;
        if let Some((_, origin)) = self.script.parameters.first() {
            return Err(Diagnostic::new(*origin, "a schema takes no parameters")
                .help("insert such rows in the scenario"));
        }
        let named = |kind| node.descendants().find(|part| part.kind() == kind);
        let name = |kind| named(kind).map(|name| name.object_name()).unwrap_or_default();
        match node.kind() {
            Kind::CREATE_TABLE => self.create_table(&node),
            Kind::ALTER_TABLE => self.alter_table(&node),
            Kind::CREATE_INDEX => self.create_index(&node),
            Kind::CREATE_SEQUENCE => self.create_sequence(&node),
            Kind::ALTER_SEQUENCE => self.alter_sequence(&node),
            Kind::CREATE_TYPE => self.create_type(&node, name(Kind::TYPE_NAME)),
            Kind::ALTER_TYPE if let Some(addition) = node.child(Kind::ADD_VALUE) => {
                self.add_label(&addition, &name(Kind::TYPE_NAME_REF))
            }
            Kind::CREATE_DOMAIN => {
                let (base, modifier) =
                    resolve_type(&self.draft.catalog, &self.part(&node, node.type_name())?);
                if modifier.is_some() || node.children().count() > 2 {
                    self.draft.restricted_domains.push(name(Kind::DOMAIN));
                }
                self.draft.catalog.types.insert(name(Kind::DOMAIN), base);
                Ok(())
            }

            Kind::CREATE_VIEW | Kind::CREATE_MATERIALIZED_VIEW => self.unusable(name(Kind::VIEW), "a view"),
            Kind::CREATE_FOREIGN_TABLE => self.unusable(name(Kind::TABLE_NAME), "a foreign table"),
            Kind::CREATE_TABLE_AS => self.unusable(name(Kind::TABLE_NAME), "a table made from a query"),
            Kind::CREATE_TRIGGER => self.attach(&node, named(Kind::RELATION_NAME_REF), "a trigger"),
            Kind::CREATE_RULE => self.attach(&node, named(Kind::RELATION_NAME_REF), "a rule"),
            Kind::CREATE_POLICY => self.attach(&node, named(Kind::TABLE_NAME_REF), "a row security policy"),
            Kind::SET => self.set(&node, &words),
            Kind::INSERT | Kind::UPDATE | Kind::DELETE | Kind::SELECT => {
                match Plan::new(&self.draft.catalog, self.script, Snippet::default()) {
                    Ok(plan) => self.draft.seeds.push(plan),
                    Err(mut problems) => self.draft.problems.append(&mut problems),
                }
                Ok(())
            }
            // As at the top of a script that can be run twice.
            _ if words[0] == "drop" && node.has(Kind::IF_EXISTS) && !self.names_known_object(&node) => Ok(()),
            _ => Err(self
                .problem(&node, format_args!("`{}` is not supported in a schema", node.opening()))
                .help(DUMP_HELP)),
        }
    }

    fn names_known_object(&self, node: &Node) -> bool {
        let paths = node.children().filter(|child| child.has(Kind::PATH_REF)).map(|path| path.object_name());
        paths.into_iter().any(|name| self.is_taken(&name) || self.draft.catalog.types.contains_key(&name))
    }

    /// Settings last only for the session that loads the schema, so only these two can change what it declares.
    fn set(&self, node: &Node, words: &[String]) -> Read {
        let text = words.join(" ").replace(['\'', '"', '='], " ").replace(" to ", " ");
        let value = |setting| text.split_once(setting).map(|(_, value)| value.trim());
        let moves_path =
            value("search_path").is_some_and(|path| !path.is_empty() && !path.starts_with("public"));
        let moves_zone = value("timezone").or(value("time zone")).is_some_and(|zone| zone != "utc");
        if moves_path || moves_zone {
            Err(self
                .problem(node, "this setting is not supported")
                .help("name each schema and each time zone where it is used"))
        } else {
            Ok(())
        }
    }

    fn problem(&self, node: &Node, message: impl Display) -> Diagnostic {
        Diagnostic::new(self.script.origin(node.span()), message)
    }

    /// A part that the grammar promises.
    fn part(&self, node: &Node, part: Option<Node>) -> Read<Node> {
        part.ok_or_else(|| {
            self.problem(node, format_args!("this form of `{}` is not supported", node.opening()))
        })
    }

    fn is_taken(&self, name: &str) -> bool {
        let catalog = &self.draft.catalog;
        catalog.table(name).is_some()
            || catalog.sequence(name).is_some()
            || catalog.unusable.contains_key(name)
            || self.draft.index_names.iter().any(|index| index == name)
            || catalog.tables.iter().flat_map(|table| &table.unique).any(|index| index.name == name)
    }

    fn table(&self, node: &Node) -> Read<usize> {
        let (name, catalog) = (node.object_name(), &self.draft.catalog);
        let names = catalog.tables.iter().map(|table| &*table.name);
        catalog.table(&name).ok_or_else(|| {
            self.problem(node, format_args!("there is no table `{name}`")).suggest(nearest(&name, names))
        })
    }

    fn column(&self, table: usize, node: &Node) -> Read<usize> {
        let (table, name) = (&self.draft.catalog.tables[table], node.name());
        let names = table.columns.iter().map(|column| &*column.name);
        table.column(&name).ok_or_else(|| {
            self.problem(node, format_args!("`{}` has no column `{name}`", table.name))
                .suggest(nearest(&name, names))
        })
    }

    fn unusable(&mut self, name: String, what: &'static str) -> Read {
        self.draft.catalog.unusable.insert(name, what);
        Ok(())
    }

    fn is_unusable(&self, name: &Node) -> bool {
        self.draft.catalog.unusable.contains_key(&name.object_name())
    }

    fn attach(&mut self, node: &Node, name: Option<Node>, what: &str) -> Read {
        let name = self.part(node, name)?;
        if !self.is_unusable(&name) {
            self.refuse_table(self.table(&name)?, node, what);
        }
        Ok(())
    }

    fn reason(&self, table: usize, node: &Node, what: &str) -> Diagnostic {
        let name = &self.draft.catalog.tables[table].name;
        self.problem(
            node,
            format_args!("this statement touches the table `{name}`, which has {what} that cannot be run"),
        )
        .help("take it out of the schema, and write out in the handlers what it does")
    }

    fn refuse_table(&mut self, table: usize, node: &Node, what: &str) {
        let reason = self.reason(table, node, what);
        self.draft.catalog.tables[table].refusal.get_or_insert(reason);
    }

    /// The inner error is the reason why it cannot be run.
    fn table_expr(
        &self,
        table: usize,
        node: &Node,
        purpose: Purpose,
        what: &str,
    ) -> Read<Result<TableExpr, Diagnostic>> {
        match plan_table_expr(&self.draft.catalog, self.script, node, table, purpose) {
            Ok(expr) => Ok(Ok(expr)),
            Err(problems) if problems.has_unsupported => {
                let reason = self.reason(table, node, what);
                Ok(Err(Diagnostic {
                    message: format!("{}: {}", reason.message, problems.all[0].message),
                    ..reason
                }))
            }
            Err(mut problems) => Err(problems.all.remove(0)),
        }
    }

    /// An expression that each new version of a row needs. If it cannot be run, no row can be written.
    fn needed_expr(
        &mut self,
        table: usize,
        node: &Node,
        purpose: Purpose,
        what: &str,
    ) -> Read<Option<TableExpr>> {
        let expr = self.table_expr(table, node, purpose, what)?;
        Ok(expr
            .map_err(|reason| _ = self.draft.catalog.tables[table].write_refusal.get_or_insert(reason))
            .ok())
    }

    fn create_type(&mut self, node: &Node, name: String) -> Read {
        let kind = match node.child(Kind::ENUM_TYPE) {
            Some(list) => {
                let labels = list.descendants().filter_map(|label| label.string()).map(Arc::from).collect();
                Type::Enum(Arc::new(Enum { name: name.as_str().into(), labels }))
            }
            None => Type::Other(name.as_str().into()),
        };
        match self.draft.catalog.types.insert(name.clone(), kind) {
            Some(Type::Enum(_)) => {
                Err(self.problem(node, format_args!("the type `{name}` is declared twice")))
            }
            _ => Ok(()),
        }
    }

    fn add_label(&mut self, node: &Node, name: &str) -> Read {
        let catalog = &self.draft.catalog;
        let is_used = |kind: &Type| {
            catalog.tables.iter().flat_map(|table| &table.columns).any(|column| column.kind == *kind)
        };
        let labels: Vec<_> = node.descendants().filter_map(|label| label.string()).collect();
        match (catalog.types.get(name), labels.first()) {
            (Some(kind @ Type::Enum(declared)), Some(label)) if !is_used(kind) => {
                let mut declared = Enum::clone(declared);
                let beside = labels
                    .get(1)
                    .and_then(|beside| declared.labels.iter().position(|label| **label == **beside));
                let place = beside.map_or(declared.labels.len(), |place| {
                    place + usize::from(!node.has(Kind::BEFORE_VALUE))
                });
                declared.labels.insert(place, label.as_str().into());
                self.draft.catalog.types.insert(name.to_owned(), Type::Enum(Arc::new(declared)));
                Ok(())
            }
            _ => Err(self
                .problem(node, "a label can only be added to an enum that no table uses yet")
                .help("list it in `create type`")),
        }
    }
}

const DUMP_HELP: &str = "declare each table as it is in the end, as `pg_dump --schema-only` does";
