//! Queries of each form, and `with`.

use super::scope::{Scope, WithQuery};
use super::select::Output;
use super::{Heading, Planner, Typed};
use crate::sketch::db::syntax::{Kind, Node, Walk, is_query, is_write};
use crate::sketch::db::tree::{Body, Expr, Query, Relation, Rows, Select, SetOperator};
use crate::sketch::db::types::Type;

/// The clauses at the end of a query.
pub const TAIL: [Kind; 5] = [
    Kind::ORDER_BY_CLAUSE,
    Kind::LOCKING_CLAUSE,
    Kind::LIMIT_CLAUSE,
    Kind::OFFSET_CLAUSE,
    Kind::FETCH_CLAUSE,
];

/// In the tree, the `with` of a `union` stands in its first `select`.
fn with_clause(node: &Node) -> Option<Node> {
    match node.kind() {
        Kind::COMPOUND_SELECT => node
            .first_child()
            .filter(|first| first.kind() != Kind::PAREN_SELECT)
            .and_then(|first| with_clause(&first)),
        _ => node.child(Kind::WITH_CLAUSE),
    }
}

impl Planner<'_> {
    /// Plans a query or a write, and gives its index. Only the statement's own may write in its `with`.
    pub(super) fn query(&mut self, node: &Node, is_own: bool) -> (usize, Option<Heading>) {
        let (since, first) = (self.references.len(), self.statement.slots);
        let (body, heading) = if is_write(node) {
            let (write, heading) = self.within(node, is_own, |planner| planner.write(node));
            (write.map(|write| Body::Write(Box::new(write))), heading)
        } else {
            let (select, heading) = self.select_query(node, is_own);
            (Some(Body::Select(Box::new(select))), Some(heading))
        };
        if is_own
            && let Some((_, kind)) =
                heading.iter().flatten().find(|(_, kind)| matches!(kind, Type::Hash | Type::Record(_)))
        {
            match kind {
                Type::Hash => self.refuse_computing(kind, node.span()),
                _ => self.refuse(
                    node.span(),
                    "a column of the result is a row, or a subquery of several columns",
                    "give each value a column of its own",
                ),
            };
        }
        let body = body
            .unwrap_or_else(|| Body::Select(Box::new(Select::plain(Relation::Unit(Vec::new()), Vec::new()))));
        let is_lateral = !self.outer_slots(since, first).is_empty();
        self.statement.queries.push(Query { body, readers: 0, is_lateral });
        (self.statement.queries.len() - 1, heading)
    }

    /// Runs `plan` in a new scope, with the `with` queries of `node` known.
    fn within<T>(&mut self, node: &Node, is_own: bool, plan: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.with_queries.len();
        let is_operand = node.parent().is_some_and(|parent| parent.kind() == Kind::COMPOUND_SELECT)
            && node.kind() != Kind::PAREN_SELECT;
        if let Some(clause) = with_clause(node).filter(|_| !is_operand) {
            self.with(&clause, is_own);
        }
        self.scopes.push(Scope::default());
        let result = plan(self);
        self.scopes.pop();
        self.with_queries.truncate(known);
        result
    }

    fn with(&mut self, clause: &Node, may_write: bool) {
        let known = self.with_queries.len();
        for table in clause.all(Kind::WITH_TABLE) {
            let name = table.child(Kind::CTE_NAME).map(|name| name.name()).unwrap_or_default();
            let body = table.children().find(|child| is_query(child) || is_write(child));
            let is_named =
                |node: Node| node.kind() == Kind::RELATION_NAME_REF && node.path() == [name.clone()];
            let is_recursive = clause.has(Kind::RECURSIVE_KW) && table.descendants().any(is_named);
            let Some(body) = body.filter(|_| {
                !is_recursive && !table.has(Kind::SEARCH_CLAUSE) && !table.has(Kind::CYCLE_CLAUSE)
            }) else {
                self.unsupported(
                    table.span(),
                    if is_recursive { "a recursive query" } else { "this kind of `with` query" },
                    "",
                );
                self.with_queries.push(WithQuery { name, query: None, heading: None });
                continue;
            };
            if is_write(&body) && !may_write {
                self.mistake(table.span(), "a `with` that writes must be at the top of its statement");
            }
            if self.with_queries[known..].iter().any(|other| other.name == name) {
                self.mistake(table.span(), format_args!("the name `{name}` is used twice in this `with`"));
            }
            let (query, mut heading) = self.query(&body, false);
            if self.statement.queries[query].is_lateral {
                self.unsupported(
                    table.span(),
                    "a `with` query that uses the columns of an outer query",
                    "write it as a subquery",
                );
            }
            if let Some(heading) = &mut heading {
                self.rename(heading, &table);
            }
            self.with_queries.push(WithQuery { name, query: Some(query), heading });
        }
    }

    /// Applies the list of column names in `node`, if it has one.
    pub(super) fn rename(&mut self, heading: &mut Heading, node: &Node) {
        for (index, name) in node.list(Kind::COLUMN_LIST).iter().enumerate() {
            match heading.get_mut(index) {
                Some(column) => column.0 = name.name().into(),
                None => _ = self.mistake(name.span(), "there are more names than columns"),
            }
        }
    }

    /// A column that is a bare literal or parameter is still of unknown type.
    pub(super) fn select_query(&mut self, node: &Node, is_own: bool) -> (Select, Heading) {
        self.select_with_tail(node, is_own, Vec::new())
    }

    /// `tail` has the clauses that follow the brackets around `node`.
    fn select_with_tail(&mut self, node: &Node, is_own: bool, outer_tail: Vec<Node>) -> (Select, Heading) {
        let tail: Vec<_> =
            node.children().filter(|child| TAIL.contains(&child.kind())).chain(outer_tail).collect();
        self.within(node, is_own, |planner| {
            let (rows, heading) = match node.kind() {
                Kind::SELECT => return planner.select(node, &tail),
                Kind::PAREN_SELECT if let Some(inner) = node.query() => {
                    return planner.select_with_tail(&inner, is_own, tail);
                }
                Kind::VALUES => planner.values(node),
                Kind::COMPOUND_SELECT => planner.combined(node),
                _ => {
                    let broken = planner.unsupported(
                        node.span(),
                        "this form of query",
                        "write it as `select ... from ...`",
                    );
                    return (
                        Select::plain(Relation::Unit(Vec::new()), vec![broken.expr]),
                        vec![("?column?".into(), broken.kind)],
                    );
                }
            };
            let source = planner.new_source(rows, heading.len(), node.span());
            planner.bind(String::new(), source, heading, node.span());
            let fields = planner.scope().fields.clone();
            let outputs = fields
                .iter()
                .map(|field| Output {
                    name: field.name.clone(),
                    value: planner.use_field(field, node.span()),
                })
                .collect();
            planner.finish_select(node, Relation::Source(source), outputs, &tail)
        })
    }

    fn values(&mut self, node: &Node) -> (Rows, Heading) {
        let mut columns: Vec<Vec<Typed>> = Vec::new();
        let rows = node.list(Kind::ROW_LIST);
        for (index, row) in rows.iter().enumerate() {
            let mut values: Vec<_> = row.exprs().iter().map(|value| self.expr(value)).collect();
            if index == 0 {
                columns.resize(values.len(), Vec::new());
            } else if values.len() != columns.len() {
                values = vec![
                    self.mistake(row.span(), "all rows of `values` must have the same length");
                    columns.len()
                ];
            }
            columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        }
        let (columns, kinds): (Vec<Vec<Expr>>, Vec<_>) =
            columns.into_iter().map(|column| self.unify(column)).unzip();
        let rows =
            (0..rows.len()).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect();
        (
            Rows::Values(rows),
            kinds
                .into_iter()
                .enumerate()
                .map(|(index, kind)| (format!("column{}", index + 1).into(), kind))
                .collect(),
        )
    }

    fn combined(&mut self, node: &Node) -> (Rows, Heading) {
        let broken = (Rows::Values(Vec::new()), vec![("?column?".into(), Type::Any)]);
        let [left, sign, right, ..] = &node.children().collect::<Vec<_>>()[..] else { return broken };
        let operator = match sign.kind() {
            Kind::UNION => SetOperator::Union,
            Kind::INTERSECT => SetOperator::Intersect,
            _ => SetOperator::Except,
        };
        let all = sign.has(Kind::ALL);
        let [(mut first, mut heading), (mut second, other)] =
            [left, right].map(|side| self.select_query(&side.bare(), false));
        if heading.len() != other.len() {
            self.mistake(sign.span(), "both sides must have the same number of columns");
            return (broken.0, heading);
        }
        if !first.locks.is_empty() || !second.locks.is_empty() {
            self.mistake(
                sign.span(),
                format_args!("a query that locks rows cannot be a side of `{}`", sign.opening()),
            );
        }
        for (at, (_, kind)) in heading.iter_mut().enumerate() {
            let sides = vec![
                Typed::new(first.outputs[at].clone(), kind.clone(), left.span()),
                Typed::new(second.outputs[at].clone(), other[at].1.clone(), right.span()),
            ];
            let (mut sides, common) = if all && operator == SetOperator::Union {
                self.unify(sides)
            } else {
                self.unify_compared(sides)
            };
            (first.outputs[at], second.outputs[at], *kind) = (sides.remove(0), sides.remove(0), common);
        }
        (Rows::Combined { operator, all, sides: Box::new([first, second]) }, heading)
    }
}
