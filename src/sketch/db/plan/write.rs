//! `update` and `delete`, and what they share with `insert`.

use super::select::split;
use super::{Heading, Planner, Typed};
use crate::sketch::db::catalog::bit;
use crate::sketch::db::syntax::{Kind, Node, Span, Walk};
use crate::sketch::db::tree::{Action, Assignments, Expr, Write};
use crate::sketch::db::types::Coercion;
use crate::sketch::value::Value;

/// A value to write. `None` is the word `default`.
pub type Written = (Option<Typed>, Span);

impl Planner<'_> {
    /// The heading is `None` if there is no `returning`.
    pub(super) fn write(&mut self, node: &Node) -> (Option<Write>, Option<Heading>) {
        use Kind::*;
        let clauses = [
            WITH_CLAUSE,
            RELATION_NAME,
            OPTIONAL_AS_ALIAS,
            SET_CLAUSE,
            FROM_CLAUSE,
            USING_CLAUSE,
            WHERE_CLAUSE,
            RETURNING_CLAUSE,
        ];
        let name = node.child(RELATION_NAME).or_else(|| node.child(RELATION_NAME_REF));
        let alias = node.child(OPTIONAL_AS_ALIAS).or_else(|| node.child(REQUIRED_AS_ALIAS));
        let alias = alias.and_then(|alias| alias.child(TABLE_ALIAS)).map(|alias| alias.name());
        let mut write = name.as_ref().and_then(|name| Some((self.find_table(name)?, name.span()))).map(
            |(table, span)| {
                if node.kind() == INSERT {
                    return self.insert(node, table, alias, span);
                }
                self.expect_only(node, &clauses);
                self.facts.reads |= bit(table);
                let target = self.enter_table(table, alias, span);
                let from = self.relation(
                    Some(target),
                    &[node.list(FROM_CLAUSE), node.list(USING_CLAUSE)].concat(),
                    node,
                );
                let action = if node.kind() == UPDATE {
                    Action::Update(self.assignments(table, node, span))
                } else {
                    Action::Delete
                };
                if node.kind() == DELETE {
                    self.reach_by_delete(table, span);
                }
                Write { table, target, from, action, returning: Vec::new() }
            },
        );
        self.scope().is_broken |= write.is_none();
        let Some(clause) = node.child(RETURNING_CLAUSE) else { return (write, None) };
        self.expect_only(&clause, &[TARGET_LIST]);
        let (returning, heading) = split(self.outputs(&clause));
        if let Some(write) = &mut write {
            write.returning = returning;
        }
        (write, Some(heading))
    }

    pub(super) fn written(&mut self, node: &Node) -> Written {
        let value = if node.kind() == Kind::SET_EXPR { node.expr() } else { Some(node.clone()) };
        (
            value
                .filter(|value| !(value.kind() == Kind::LITERAL && value.has(Kind::DEFAULT_KW)))
                .map(|value| self.expr(&value)),
            node.span(),
        )
    }

    /// The columns that a list names. One that the table lacks is `None`.
    pub(super) fn target_columns(
        &mut self,
        table: usize,
        targets: &[Node],
        taken: &[usize],
    ) -> Vec<Option<usize>> {
        let mut columns = Vec::new();
        for target in targets {
            if target.children().count() > 1 {
                self.refuse(
                    target.span(),
                    "a column that is written must be named alone",
                    "leave out the table's name, or the subscript",
                );
                columns.push(None);
                continue;
            }
            let column = target.first_child().and_then(|name| self.find_column(table, &name));
            if column.is_some_and(|column| taken.contains(&column) || columns.contains(&Some(column))) {
                self.mistake(target.span(), "this column is written twice");
            }
            columns.push(column);
        }
        columns
    }

    pub(super) fn column_value(
        &mut self,
        table: usize,
        column: usize,
        (value, span): Written,
        overrides: bool,
    ) -> Expr {
        let column = &self.catalog.tables[table].columns[column];
        match (value, &column.default) {
            (Some(_), _) if column.generated.is_some() || column.is_always_identity && !overrides => {
                self.mistake(
                    span,
                    format_args!(
                        "the column `{}` is always generated, so it cannot be given a value",
                        column.name
                    ),
                )
                .expr
            }
            (Some(value), _) => self.convert(value, &column.kind, column.modifier, Coercion::Assignment),
            (None, Some(Ok(default))) => {
                self.include(default, span);
                default.expr.clone()
            }
            (None, Some(Err(reason))) => {
                self.refuse_for(span, reason);
                Expr::constant(Value::None)
            }
            (None, None) => Expr::constant(Value::None),
        }
    }

    /// The `set` clause of `node`.
    pub(super) fn assignments(&mut self, table: usize, node: &Node, span: Span) -> Assignments {
        let mut assignments = Assignments::new();
        for item in
            node.child(Kind::SET_CLAUSE).map_or_else(Vec::new, |clause| clause.list(Kind::SET_COLUMN_LIST))
        {
            let (targets, values): (Vec<_>, Vec<_>) = match item.kind() {
                Kind::SET_SINGLE_COLUMN => {
                    (item.all(Kind::COLUMN_TARGET).collect(), item.all(Kind::SET_EXPR).collect())
                }
                _ => (item.list(Kind::COLUMN_TARGET_LIST), item.list(Kind::SET_EXPR_LIST)),
            };
            if item.has(Kind::PAREN_SELECT) {
                self.unsupported(
                    item.span(),
                    "setting several columns from one subquery",
                    "use `update ... from`, or a subquery for each",
                );
            } else if targets.len() != values.len() {
                self.mistake(item.span(), "there must be one value for each column");
            }
            let taken: Vec<_> = assignments.iter().map(|(column, _)| *column).collect();
            for (column, value) in self.target_columns(table, &targets, &taken).into_iter().zip(&values) {
                let value = self.written(value);
                assignments
                    .extend(column.map(|column| (column, self.column_value(table, column, value, false))));
            }
        }
        assignments.sort_by_key(|(column, _)| *column);
        self.reach_by_update(table, assignments.iter().map(|(column, _)| *column).collect(), span);
        assignments
    }
}
