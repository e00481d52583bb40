//! Constraints and indexes.

use itertools::Itertools;

use super::{Read, Reader};
use crate::sketch::db::catalog::{ForeignKey, Reaction, UniqueIndex};
use crate::sketch::db::plan::Purpose;
use crate::sketch::db::syntax::{Kind, Node, Walk, shortened};
use crate::sketch::db::tree::{Expr, Input};
use crate::sketch::db::types::Type;

fn given_name(constraint: &Node) -> Option<String> {
    Some(constraint.child(Kind::CONSTRAINT_NAME_CLAUSE)?.first_child()?.name())
}

impl Reader<'_> {
    /// Each with its column, if it was written after one. As in PostgreSQL, the primary key comes before other keys,
    /// and foreign keys come last.
    pub(super) fn add_constraints(&mut self, table: usize, mut constraints: Vec<(Node, Option<usize>)>) {
        constraints.sort_by_key(|(node, _)| match node.kind() {
            Kind::PRIMARY_KEY_CONSTRAINT => 1,
            Kind::UNIQUE_CONSTRAINT => 2,
            Kind::REFERENCES_CONSTRAINT | Kind::FOREIGN_KEY_CONSTRAINT => 3,
            _ => 0,
        });
        for (node, column) in constraints {
            if let Err(problem) = self.add_constraint(table, &node, column) {
                self.draft.problems.push(problem);
            }
        }
    }

    fn add_constraint(&mut self, table: usize, node: &Node, column: Option<usize>) -> Read {
        if node.has(Kind::NOT_ENFORCED) {
            return Ok(());
        }
        match (node.kind(), column) {
            (Kind::NOT_NULL_CONSTRAINT, _) => {
                let column = column.map_or_else(
                    || self.column(table, &self.part(node, node.child(Kind::COLUMN_NAME_REF))?),
                    Ok,
                )?;
                self.draft.catalog.tables[table].columns[column].not_null = true;
            }
            (Kind::DEFAULT_CONSTRAINT, Some(column)) => self.set_default(table, column, node)?,
            (Kind::GENERATED_CONSTRAINT, Some(column)) => self.set_generated(table, column, node)?,
            (Kind::CHECK_CONSTRAINT, _) => self.add_check(table, node)?,
            (Kind::PRIMARY_KEY_CONSTRAINT | Kind::UNIQUE_CONSTRAINT, _) => {
                self.add_key(table, node, column)?
            }
            (Kind::REFERENCES_CONSTRAINT | Kind::FOREIGN_KEY_CONSTRAINT, _) => {
                self.add_foreign_key(table, node, column)?
            }
            (Kind::NULL_CONSTRAINT | Kind::STORAGE | Kind::COMPRESSION_METHOD, _) => {}
            (Kind::COLLATE, _) if ["C", "POSIX", "default"].contains(&&*node.object_name()) => {}
            (Kind::COLLATE, _) => self.refuse_table(table, node, "a collation"),
            (Kind::EXCLUDE_CONSTRAINT, _) => self.refuse_table(table, node, "an exclusion constraint"),
            _ => self.refuse_table(table, node, "a clause"),
        }
        Ok(())
    }

    /// The name that PostgreSQL makes up, such as `users_email_key`.
    pub(super) fn free_name(&self, table: usize, columns: &str, label: &str) -> String {
        let catalog = &self.draft.catalog;
        let name = |number: usize| {
            let label = if number == 0 { label.to_owned() } else { format!("{label}{number}") };
            let mut parts = [catalog.tables[table].bare_name(), columns];
            while parts[0].len() + parts[1].len() + usize::from(!columns.is_empty()) + label.len() >= 63 {
                let longer = &mut parts[usize::from(parts[1].len() >= parts[0].len())];
                *longer = shortened(longer, longer.len() - 1);
            }
            parts.into_iter().filter(|part| !part.is_empty()).chain([&*label]).join("_")
        };
        let is_free = |name: &String| {
            !self.is_taken(name)
                && catalog.tables[table].checks.iter().all(|(check, _)| check != name)
                && catalog.foreign_keys.iter().all(|key| key.name != *name)
        };
        (0..).map(name).find(is_free).expect("the numbers do not end")
    }

    fn column_names(&self, table: usize, columns: &[usize], separator: &str) -> String {
        columns.iter().map(|&column| &self.draft.catalog.tables[table].columns[column].name).join(separator)
    }

    fn columns(&self, table: usize, list: &Node) -> Read<Vec<usize>> {
        list.all(Kind::COLUMN_NAME_REF).map(|name| self.column(table, &name)).collect()
    }

    fn add_check(&mut self, table: usize, node: &Node) -> Read {
        let Some(check) =
            self.needed_expr(table, &self.part(node, node.expr())?, Purpose::Check, "a check")?
        else {
            return Ok(());
        };
        let columns = check
            .expr
            .inputs()
            .filter_map(|input| if let Input::Slot(column) = input { Some(column) } else { None });
        let only = Vec::from_iter(columns.unique().exactly_one().ok());
        let name = given_name(node)
            .unwrap_or_else(|| self.free_name(table, &self.column_names(table, &only, ""), "check"));
        let checks = &mut self.draft.catalog.tables[table].checks;
        checks.insert(checks.partition_point(|(other, _)| *other < name), (name, check));
        Ok(())
    }

    fn add_key(&mut self, table: usize, node: &Node, column: Option<usize>) -> Read {
        let parameters = node.child(Kind::INDEX_PARAMETERS).unwrap_or_else(|| node.clone());
        let columns = match (parameters.child(Kind::CONSTRAINT_COLUMN_REF_LIST), column) {
            (Some(list), _) if !list.has(Kind::WITHOUT_OVERLAPS) => self.columns(table, &list)?,
            (None, Some(column)) => vec![column],
            _ => {
                self.refuse_table(table, node, "a kind of key");
                return Ok(());
            }
        };
        if node.has(Kind::DEFERRABLE_CONSTRAINT_OPTION)
            || node.has(Kind::INITIALLY_DEFERRED_CONSTRAINT_OPTION)
        {
            self.refuse_table(table, node, "a deferrable constraint");
        }
        let is_primary = node.kind() == Kind::PRIMARY_KEY_CONSTRAINT;
        if is_primary && !self.draft.catalog.tables[table].primary_key.is_empty() {
            return Err(self.problem(node, "a table can have only one primary key"));
        }
        let name = given_name(node).unwrap_or_else(|| match is_primary {
            true => self.free_name(table, "", "pkey"),
            false => self.free_name(table, &self.column_names(table, &columns, "_"), "key"),
        });
        let index = UniqueIndex {
            name,
            keys: columns.iter().copied().map(Expr::slot).collect(),
            spelling: self.column_names(table, &columns, ", "),
            predicate: None,
            nulls_are_distinct: !parameters.has(Kind::NULLS_NOT_DISTINCT),
            is_constraint: true,
        };
        let other = columns
            .iter()
            .map(|&column| &self.draft.catalog.tables[table].columns[column].kind)
            .find(|kind| !kind.is_comparable());
        let reason = other.map(|kind| {
            self.reason(table, node, &format!("a key of type {kind}"))
                .help("declare the column as text, an integer or a timestamp")
        });
        let table = &mut self.draft.catalog.tables[table];
        table.write_refusal = table.write_refusal.take().or(reason);
        table.unique.push(index);
        if is_primary {
            columns.iter().for_each(|&column| table.columns[column].not_null = true);
            table.primary_key = columns;
        }
        Ok(())
    }

    pub(super) fn create_index(&mut self, node: &Node) -> Read {
        let relation = self.part(node, node.child(Kind::TABLE_RELATION_NAME))?;
        let name = node.child(Kind::INDEX).map(|name| name.object_name());
        if self.is_unusable(&relation)
            || node.has(Kind::IF_NOT_EXISTS) && name.as_ref().is_some_and(|name| self.is_taken(name))
        {
            return Ok(());
        }
        let (table, items) = (self.table(&relation)?, node.list(Kind::PARTITION_ITEM_LIST));
        let exprs: Vec<_> = items.iter().map(|item| self.part(item, item.expr())).collect::<Read<_>>()?;
        let mut labels =
            exprs.iter().map(|key| key.bare().path().into_iter().next().unwrap_or_else(|| "expr".to_owned()));
        let name = name.unwrap_or_else(|| self.free_name(table, &labels.join("_"), "idx"));
        if !node.has(Kind::UNIQUE_KW) {
            self.draft.index_names.push(name);
            return exprs
                .iter()
                .filter(|key| key.kind() == Kind::NAME_REF)
                .try_for_each(|key| self.column(table, key).map(drop));
        }
        let is_plain = |clause: Node| {
            clause.kind() != Kind::COLLATE
                || clause.expr().is_some()
                || ["C", "POSIX", "default"].contains(&&*clause.object_name())
        };
        if !items.iter().flat_map(Node::children).all(is_plain) {
            self.refuse_table(table, node, "a collation");
        }
        let mut plan = |node: &Node, purpose| {
            Ok(self.needed_expr(table, node, purpose, "a unique index")?.map(|planned| planned.expr))
        };
        let keys: Option<Vec<_>> =
            exprs.iter().map(|key| plan(key, Purpose::IndexKey)).collect::<Read<_>>()?;
        let predicate = node
            .child(Kind::WHERE_CLAUSE)
            .and_then(|clause| clause.expr())
            .map(|condition| plan(&condition, Purpose::IndexPredicate))
            .transpose()?;
        if let (Some(keys), None | Some(Some(_))) = (keys, &predicate) {
            let (spelling, nulls_are_distinct) =
                (exprs.iter().join(", "), !node.has(Kind::NULLS_NOT_DISTINCT));
            let index = UniqueIndex {
                name,
                keys,
                spelling,
                predicate: predicate.flatten(),
                nulls_are_distinct,
                is_constraint: false,
            };
            self.draft.catalog.tables[table].unique.push(index);
        }
        Ok(())
    }

    fn add_foreign_key(&mut self, child: usize, node: &Node, column: Option<usize>) -> Read {
        let target = self.part(node, node.child(Kind::TABLE_NAME_REF))?;
        if self.is_unusable(&target) {
            self.refuse_table(child, node, "a foreign key");
            return Ok(());
        }
        let (parent, mut lists) = (self.table(&target)?, node.all(Kind::FOREIGN_KEY_COLUMN_LIST));
        let columns = match column {
            Some(column) => vec![column],
            None => self.columns(child, &self.part(node, lists.next())?)?,
        };
        let tables = &self.draft.catalog.tables;
        let mut parent_columns = self.columns(parent, &lists.next().unwrap_or_else(|| node.clone()))?;
        if parent_columns.is_empty() {
            parent_columns.clone_from(&tables[parent].primary_key);
        }
        let mut keys = tables[parent].unique.iter().filter_map(UniqueIndex::plain_columns);
        let is_refused = tables[parent].refusal.is_some() || tables[parent].write_refusal.is_some();
        if parent_columns.len() != columns.len()
            || !is_refused && !keys.any(|key| key.iter().sorted().eq(parent_columns.iter().sorted()))
        {
            return Err(self.problem(
                node,
                format_args!(
                    "`{}` has no primary key or unique constraint that matches this foreign key",
                    tables[parent].name
                ),
            ));
        }
        for (&from, &to) in columns.iter().zip(&parent_columns) {
            let (from, to) = (&tables[child].columns[from].kind, &tables[parent].columns[to].kind);
            if from.common(to).is_none() && ![from, to].iter().any(|kind| matches!(kind, Type::Other(_))) {
                return Err(self.problem(
                    node,
                    format_args!("a column of type {from} cannot refer to one of type {to}"),
                ));
            }
        }
        let is_unusual = node.has(Kind::MATCH_PARTIAL)
            || node.descendants().any(|part| part.kind() == Kind::PERIOD_COLUMN);
        let refusal = match node.has(Kind::INITIALLY_DEFERRED_CONSTRAINT_OPTION) {
            true => {
                Some(self.reason(child, node, "a deferred foreign key").help("take out `initially deferred`"))
            }
            false => is_unusual.then(|| self.reason(child, node, "a kind of foreign key")),
        };
        let key = ForeignKey {
            name: given_name(node)
                .unwrap_or_else(|| self.free_name(child, &self.column_names(child, &columns, "_"), "fkey")),
            on_delete: self.reaction(node.child(Kind::ON_DELETE_ACTION), child, &columns)?,
            on_update: self.reaction(node.child(Kind::ON_UPDATE_ACTION), child, &columns)?,
            match_full: node.has(Kind::MATCH_FULL),
            child,
            columns,
            parent,
            parent_columns,
            refusal,
        };
        self.draft.catalog.foreign_keys.push(key);
        Ok(())
    }

    fn reaction(&self, clause: Option<Node>, table: usize, columns: &[usize]) -> Read<Reaction> {
        let Some(action) = clause.and_then(|clause| clause.first_child()) else {
            return Ok(Reaction::NoAction);
        };
        let targets = action
            .child(Kind::COLUMN_REF_LIST)
            .map_or_else(|| Ok(columns.to_vec()), |list| self.columns(table, &list))?;
        Ok(match action.kind() {
            Kind::RESTRICT => Reaction::Restrict,
            Kind::CASCADE => Reaction::Cascade,
            Kind::SET_NULL_COLUMNS => Reaction::SetNull(targets),
            Kind::SET_DEFAULT_COLUMNS => Reaction::SetDefault(targets),
            _ => Reaction::NoAction,
        })
    }
}
