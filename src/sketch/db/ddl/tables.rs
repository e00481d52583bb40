//! `create table`, and columns.

use super::{Read, Reader};
use crate::sketch::db::catalog::{Column, Table};
use crate::sketch::db::plan::{Purpose, resolve_type};
use crate::sketch::db::syntax::{Kind, Node, Walk};
use crate::sketch::db::types::Type;
use crate::source::nearest;

/// PostgreSQL's own types that are only stored. A name that is close to another type's is more likely a slip.
const STORED_TYPES: &str = "bit bytea char cidr citext date float float4 float8 inet int4range int8range json jsonb line lseg money name \
    oid path point real time timetz tsrange tstzrange xid xml box";
const COMPUTED_TYPES: &str = "bigint bigserial boolean decimal integer interval numeric serial smallint text timestamp timestamptz uuid varchar";

impl Reader<'_> {
    pub(super) fn create_table(&mut self, node: &Node) -> Read {
        let name_node = self.part(node, node.child(Kind::TABLE_NAME))?;
        let name = name_node.object_name();
        if self.is_taken(&name) {
            return if node.has(Kind::IF_NOT_EXISTS) {
                Ok(())
            } else {
                Err(self.problem(&name_node, format_args!("`{name}` is declared twice")))
            };
        }
        let items = node.list(Kind::TABLE_ARG_LIST);
        let parents =
            node.children().filter(|clause| matches!(clause.kind(), Kind::PARTITION_OF | Kind::INHERITS));
        for parent in parents.flat_map(|clause| clause.all(Kind::TABLE_NAME_REF).collect::<Vec<_>>()) {
            self.attach(node, Some(parent), "a partition or an heir")?;
        }
        if [Kind::PARTITION_OF, Kind::INHERITS, Kind::OF_TYPE].iter().any(|kind| node.has(*kind))
            || items.iter().any(|item| item.kind() == Kind::LIKE_CLAUSE)
        {
            return self.unusable(name, "a table that takes its columns from another");
        }
        let table = self.draft.catalog.tables.len();
        self.draft.catalog.tables.push(Table { name: name.into(), ..Table::default() });
        if let Some(clause) = node.child(Kind::PARTITION_BY) {
            self.refuse_table(table, &clause, "a partitioning");
        }
        if let Some(clause) = node.child(Kind::TEMP) {
            self.refuse_table(table, &clause, "a lifetime of one session");
        }
        let mut constraints = Vec::new();
        for item in items {
            if item.kind() != Kind::COLUMN {
                constraints.push((item, None));
            } else if let Err(problem) = self.add_column(table, &item, &mut constraints) {
                self.draft.problems.push(problem);
            }
        }
        self.add_constraints(table, constraints);
        Ok(())
    }

    /// Its constraints are left in `constraints`, since they can name later columns.
    pub(super) fn add_column(
        &mut self,
        table: usize,
        node: &Node,
        constraints: &mut Vec<(Node, Option<usize>)>,
    ) -> Read {
        let (name_node, type_name) =
            (self.part(node, node.child(Kind::COLUMN_NAME))?, self.part(node, node.type_name())?);
        let name = name_node.name();
        if self.draft.catalog.tables[table].column(&name).is_some() {
            return if node.has(Kind::IF_NOT_EXISTS) {
                Ok(())
            } else {
                Err(self.problem(&name_node, format_args!("the column `{name}` is declared twice")))
            };
        }
        let (kind, modifier) = resolve_type(&self.draft.catalog, &type_name);
        let serial = match &*kind.to_string() {
            "smallserial" | "serial2" => Some(Type::SmallInt),
            "serial" | "serial4" => Some(Type::Int),
            "bigserial" | "serial8" => Some(Type::BigInt),
            _ => None,
        };
        let kind = match serial.clone().unwrap_or(kind) {
            array @ Type::Array(_) => Type::Other(array.to_string().into()),
            kind => kind,
        };
        let columns = &mut self.draft.catalog.tables[table].columns;
        let column = columns.len();
        columns.push(Column {
            name: name.into(),
            kind: kind.clone(),
            modifier,
            not_null: false,
            default: None,
            is_always_identity: false,
            generated: None,
        });
        if serial.is_some() {
            self.number_column(table, column, None)?;
        }
        if self.draft.restricted_domains.contains(&type_name.object_name()) {
            let reason = self.reason(table, &type_name, "a column of a domain");
            self.draft.catalog.tables[table].write_refusal.get_or_insert(reason);
        }
        let clauses = node.children().filter(|clause| {
            *clause != name_node && *clause != type_name && clause.kind() != Kind::IF_NOT_EXISTS
        });
        constraints.extend(clauses.map(|clause| (clause, Some(column))));
        self.check_type_name(&kind, &type_name)
    }

    fn check_type_name(&self, kind: &Type, node: &Node) -> Read {
        let (Type::Other(name), types) = (kind, &self.draft.catalog.types) else { return Ok(()) };
        let is_known = STORED_TYPES.split(' ').chain(COMPUTED_TYPES.split(' ')).any(|known| known == &**name)
            || types.contains_key(&**name);
        match nearest(name, COMPUTED_TYPES.split(' ').chain(types.keys().map(String::as_str))) {
            near @ Some(_)
                if !is_known && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') =>
            {
                Err(self.problem(node, format_args!("there is no type `{name}`")).suggest(near))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn set_default(&mut self, table: usize, column: usize, clause: &Node) -> Read {
        let Column { kind, modifier, .. } = &self.draft.catalog.tables[table].columns[column];
        let default = self.table_expr(
            table,
            &self.part(clause, clause.expr())?,
            Purpose::Default(kind, *modifier),
            "a default",
        )?;
        self.draft.catalog.tables[table].columns[column].default = Some(default);
        Ok(())
    }

    pub(super) fn set_generated(&mut self, table: usize, column: usize, clause: &Node) -> Read {
        let Some(stored) = clause.child(Kind::GENERATED_STORED) else {
            let identity = clause.child(Kind::GENERATED_IDENTITY).unwrap_or_else(|| clause.clone());
            self.draft.catalog.tables[table].columns[column].is_always_identity =
                identity.has(Kind::GENERATED_ALWAYS);
            return self.number_column(table, column, identity.child(Kind::SEQUENCE_OPTION_LIST));
        };
        let Column { kind, modifier, .. } = &self.draft.catalog.tables[table].columns[column];
        let (kind, modifier) = (kind.clone(), *modifier);
        let generated = self.needed_expr(
            table,
            &self.part(&stored, stored.expr())?,
            Purpose::Generated(&kind, modifier),
            "a generated column",
        )?;
        self.draft.catalog.tables[table].columns[column].generated = generated;
        Ok(())
    }
}
