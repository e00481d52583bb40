//! `alter table`.

use super::{DUMP_HELP, Read, Reader};
use crate::sketch::db::catalog::bit;
use crate::sketch::db::syntax::{Kind, Node, Walk};
use crate::source::Diagnostic;

impl Reader<'_> {
    pub(super) fn alter_table(&mut self, node: &Node) -> Read {
        let name = self.part(node, node.child(Kind::TABLE_RELATION_NAME))?;
        if self.is_unusable(&name) || node.has(Kind::IF_EXISTS) && self.table(&name).is_err() {
            return Ok(());
        }
        let table = self.table(&name)?;
        let mut constraints = Vec::new();
        for action in node.children().filter(|action| *action != name) {
            match action.kind() {
                Kind::ADD_CONSTRAINT => {
                    constraints.extend(action.children().map(|constraint| (constraint, None)))
                }
                Kind::ADD_COLUMN if !self.has_rows(table) => {
                    self.add_column(table, &action, &mut constraints)?
                }
                Kind::ALTER_COLUMN => self.alter_column(table, &action)?,
                Kind::DROP_CONSTRAINT if !self.has_rows(table) => self.drop_constraint(table, &action)?,
                Kind::ENABLE_RLS | Kind::FORCE_RLS => {
                    self.refuse_table(table, &action, "a row security policy")
                }
                Kind::ATTACH_PARTITION | Kind::INHERIT_TABLE => {
                    self.refuse_table(table, &action, "a partition or an heir");
                    self.attach(
                        &action,
                        action.descendants().find(|part| part.kind() == Kind::PATH_REF),
                        "a partition or an heir",
                    )?;
                }
                Kind::DISABLE_TRIGGER => self.refuse_table(table, &action, "a trigger"),
                Kind::IF_EXISTS
                | Kind::OWNER_TO
                | Kind::VALIDATE_CONSTRAINT
                | Kind::REPLICA_IDENTITY
                | Kind::CLUSTER_ON
                | Kind::SET_OPTIONS
                | Kind::RESET_OPTIONS
                | Kind::SET_TABLESPACE
                | Kind::SET_LOGGED
                | Kind::SET_UNLOGGED
                | Kind::ENABLE_TRIGGER
                | Kind::ENABLE_ALWAYS_TRIGGER
                | Kind::ENABLE_REPLICA_TRIGGER => {}
                _ => return Err(self.unsupported_change(&action)),
            }
        }
        self.add_constraints(table, constraints);
        Ok(())
    }

    fn unsupported_change(&self, action: &Node) -> Diagnostic {
        self.problem(action, format_args!("`{}` is not supported here", action.opening())).help(DUMP_HELP)
    }

    /// The schema's own rows are inserted into the tables as they are in the end.
    fn has_rows(&self, table: usize) -> bool {
        self.draft.seeds.iter().any(|seed| (seed.reads | seed.writes) & bit(table) != 0)
    }

    fn alter_column(&mut self, table: usize, action: &Node) -> Read {
        let column = self.column(table, &self.part(action, action.child(Kind::COLUMN_NAME_REF))?)?;
        let change = self.part(action, action.last_child())?;
        let declared = &mut self.draft.catalog.tables[table].columns[column];
        match change.kind() {
            Kind::SET_DEFAULT => self.set_default(table, column, &change)?,
            Kind::DROP_DEFAULT => declared.default = None,
            Kind::SET_NOT_NULL | Kind::DROP_NOT_NULL => {
                declared.not_null = change.kind() == Kind::SET_NOT_NULL
            }
            Kind::ADD_GENERATED => self.set_generated(table, column, &change)?,
            Kind::SET_STATISTICS
            | Kind::SET_STORAGE
            | Kind::SET_COMPRESSION
            | Kind::SET_OPTIONS
            | Kind::RESET_OPTIONS => {}
            _ => return Err(self.unsupported_change(&change)),
        }
        Ok(())
    }

    fn drop_constraint(&mut self, index: usize, action: &Node) -> Read {
        let (name, catalog) = (action.object_name(), &mut self.draft.catalog);
        let table = &mut catalog.tables[index];
        if let Some(check) = table.checks.iter().position(|(check, _)| *check == name) {
            table.checks.remove(check);
        } else if let Some(key) =
            catalog.foreign_keys.iter().position(|key| key.child == index && key.name == name)
        {
            catalog.foreign_keys.remove(key);
        } else if !action.has(Kind::IF_EXISTS) || table.unique.iter().any(|key| key.name == name) {
            return Err(self.unsupported_change(action));
        }
        Ok(())
    }
}
