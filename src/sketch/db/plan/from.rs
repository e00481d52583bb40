//! `from`, joins, and the place where each condition is tested.

use super::scope::Field;
use super::{Heading, Planner, Typed};
use crate::sketch::db::catalog::{Touch, bit};
use crate::sketch::db::scalar::Comparison;
use crate::sketch::db::syntax::{Kind, Node, Span, Walk};
use crate::sketch::db::tree::{Body, Expr, Input, Op, Relation, Rows, SubqueryForm};
use crate::sketch::db::types::Type;
use crate::sketch::value::Value;

fn join(left: Relation, right: Relation, is_outer: bool) -> Relation {
    Relation::Join { left: Box::new(left), right: Box::new(right), is_outer, filter: Vec::new() }
}

impl Planner<'_> {
    /// Joins `items` to the `target` of a write, if there is one, under the `where` of `statement`.
    pub(super) fn relation(&mut self, target: Option<usize>, items: &[Node], statement: &Node) -> Relation {
        let mut relation = target.map(Relation::Source);
        for item in items {
            let next = self.item(item);
            relation = Some(match relation {
                Some(left) => join(left, next, false),
                None => next,
            });
        }
        let mut relation = relation.unwrap_or(Relation::Unit(Vec::new()));
        if let Some(clause) = statement.child(Kind::WHERE_CLAUSE) {
            let condition = self.condition(&clause);
            self.restrict(&mut relation, condition, clause.span());
        }
        relation
    }

    fn item(&mut self, node: &Node) -> Relation {
        let (span, alias) = (node.span(), node.child(Kind::FROM_ALIAS));
        let alias_name =
            alias.as_ref().and_then(|alias| alias.child(Kind::TABLE_ALIAS)).map(|name| name.name());
        let found = match node.kind() {
            Kind::JOIN_EXPR => return self.join(node),
            Kind::RELATION_FROM_ITEM => self.named(node),
            Kind::PAREN_FROM_ITEM if let Some(query) = node.query() => {
                Some(self.derived(&query, node.has(Kind::LATERAL_KW)))
            }
            Kind::PAREN_FROM_ITEM if let (Some(inner), None) = (node.first_child(), &alias) => {
                return self.item(&inner.bare());
            }
            Kind::FUNCTION_FROM_ITEM => self.table_function(node, alias_name.as_deref()),
            _ => {
                self.unsupported(span, "this kind of item in `from`", "");
                None
            }
        };
        let Some((name, rows, mut heading)) = found else {
            self.scope().is_broken = true;
            return Relation::Unit(Vec::new());
        };
        if let Some(alias) = &alias {
            self.expect_only(alias, &[Kind::TABLE_ALIAS, Kind::COLUMN_LIST]);
            self.rename(&mut heading, alias);
        }
        if let Rows::Query(query) = rows {
            self.statement.queries[query].readers += 1;
        }
        let source = self.new_source(rows, heading.len(), span);
        self.bind(alias_name.unwrap_or(name), source, heading, span);
        Relation::Source(source)
    }

    /// A table or a `with` query.
    fn named(&mut self, item: &Node) -> Option<(String, Rows, Heading)> {
        self.expect_only(item, &[Kind::RELATION_NAME_REF, Kind::FROM_ALIAS]);
        let node = item.child(Kind::RELATION_NAME_REF)?;
        let path = node.path();
        if let Some(with) = self.with_queries.iter().rev().find(|with| path == [with.name.clone()]) {
            let (name, query) = (with.name.clone(), with.query?);
            let Some(heading) = with.heading.clone() else {
                self.mistake(node.span(), format_args!("`{name}` has no `returning`, so it cannot be read"));
                return None;
            };
            return Some((name, Rows::Query(query), heading));
        }
        let table = self.find_table(&node)?;
        self.facts.reads |= bit(table);
        self.facts.touches.push((table, Touch::Reads));
        Some((
            self.catalog.tables[table].bare_name().to_owned(),
            Rows::Table(table),
            self.table_heading(table),
        ))
    }

    fn derived(&mut self, query: &Node, is_lateral: bool) -> (String, Rows, Heading) {
        let hidden = (!is_lateral).then(|| std::mem::take(self.scope()));
        let (query, heading) = self.query(query, false);
        if let Some(scope) = hidden {
            *self.scope() = scope;
        }
        (String::new(), Rows::Query(query), heading.unwrap_or_default())
    }

    fn table_function(&mut self, item: &Node, alias: Option<&str>) -> Option<(String, Rows, Heading)> {
        self.expect_only(item, &[Kind::FROM_ALIAS]);
        let call = item.child(Kind::CALL_EXPR)?;
        let (name, mut arguments) = (call.first_child()?.object_name(), self.arguments(&call));
        let column = |count: usize| alias.filter(|_| count == 1).unwrap_or(&name).into();
        let (rows, heading) = match (&*name, arguments.len()) {
            ("unnest", count @ 1..) => {
                let mut element = |array: &Typed| match &array.kind {
                    Type::Array(element) => (**element).clone(),
                    Type::Any => Type::Any,
                    kind => {
                        self.refuse(
                            array.span,
                            format_args!("`unnest` needs a list, but this is of type {kind}"),
                            "",
                        )
                        .kind
                    }
                };
                let heading = arguments.iter().map(|array| (column(count), element(array))).collect();
                (Rows::Elements(arguments.into_iter().map(|array| array.expr).collect()), heading)
            }
            ("generate_series", 2 | 3) => {
                arguments.push(Typed::new(Expr::constant(Value::Int(1)), Type::Int, call.span()));
                let (mut bounds, kind) = self.unify(arguments);
                if !kind.is_integer() && kind != Type::Any {
                    self.unsupported(call.span(), format_args!("a series of type {kind}"), "");
                }
                bounds.truncate(3);
                (Rows::Series(bounds), vec![(column(1), kind)])
            }
            _ => {
                self.unsupported(call.span(), format_args!("the function `{name}` in `from`"), "");
                return None;
            }
        };
        Some((name, rows, heading))
    }

    fn join(&mut self, node: &Node) -> Relation {
        let parts = node.first_child().zip(node.child(Kind::JOIN));
        let Some((left, clause, right)) =
            parts.and_then(|(left, clause)| Some((left, clause.clone(), clause.children().nth(1)?)))
        else {
            self.unsupported(node.span(), "this join", "");
            return Relation::Unit(Vec::new());
        };
        if clause.has(Kind::JOIN_FULL) {
            self.unsupported(
                clause.span(),
                "`full join`",
                "write a `left join` each way, and take their `union`",
            );
        }
        let (first_field, first_binding) = (self.scope().fields.len(), self.scope().bindings.len());
        let mut left = self.item(&left);
        let (middle, since, first_slot) =
            (self.scope().fields.len(), self.references.len(), self.statement.slots);
        let mut right = self.item(&right);
        let (is_right, is_outer) =
            (clause.has(Kind::JOIN_RIGHT), clause.has(Kind::JOIN_RIGHT) || clause.has(Kind::JOIN_LEFT));
        if is_right && !self.outer_slots(since, first_slot).is_empty() {
            self.unsupported(clause.span(), "a `right join` to a subquery that uses outer columns", "");
        }
        // The condition sees only the two sides.
        let scope = self.scope();
        let hidden: (Vec<_>, Vec<_>) =
            (scope.fields.drain(..first_field).collect(), scope.bindings.drain(..first_binding).collect());
        let condition = match clause.child(Kind::ON_CLAUSE) {
            Some(on) => self.condition(&on),
            None => self.using(&clause, middle - first_field, is_right),
        };
        self.scope().fields.splice(..0, hidden.0);
        self.scope().bindings.splice(..0, hidden.1);
        if is_right {
            std::mem::swap(&mut left, &mut right);
        }
        if !is_outer {
            let mut joined = join(left, right, false);
            self.restrict(&mut joined, condition, clause.span());
            return joined;
        }
        let nullable = right.sources();
        self.scope()
            .bindings
            .iter_mut()
            .for_each(|binding| binding.is_nullable |= nullable.contains(&binding.source));
        self.restrict(&mut right, condition, clause.span());
        join(left, right, true)
    }

    /// The condition of `using` or `natural`. The fields before `middle` are the left side's.
    fn using(&mut self, clause: &Node, middle: usize, keeps_right: bool) -> Expr {
        let mut left = std::mem::take(&mut self.scope().fields);
        let mut right = left.split_off(middle);
        let names: Vec<(String, Span)> = match clause.child(Kind::JOIN_USING_CLAUSE) {
            Some(using) => {
                self.expect_only(&using, &[Kind::COLUMN_REF_LIST]);
                using.list(Kind::COLUMN_REF_LIST).iter().map(|name| (name.name(), name.span())).collect()
            }
            None if clause.has(Kind::NATURAL_KW) => {
                let shared = left.iter().filter(|field| right.iter().any(|other| other.name == field.name));
                shared.map(|field| (field.name.to_string(), clause.span())).collect()
            }
            None if clause.has(Kind::JOIN_CROSS) => Vec::new(),
            None => return self.mistake(clause.span(), "this join needs `on` or `using`").expr,
        };
        let (mut merged, mut conditions) = (Vec::new(), Vec::new());
        for (name, span) in names {
            let take = |fields: &mut Vec<Field>| {
                fields.extract_if(.., |field| *field.name == name).collect::<Vec<_>>()
            };
            if let ([one], [other]) = (&take(&mut left)[..], &take(&mut right)[..]) {
                let (first, second) = (self.use_field(one, span), self.use_field(other, span));
                conditions.push(self.compare(Comparison::Equal, first, second));
                if (one.kind == Type::Numeric) != (other.kind == Type::Numeric) {
                    self.unsupported(
                        span,
                        "`using` with columns of two types",
                        "write the condition with `on`",
                    );
                }
                merged.push(Field {
                    kind: one.kind.common(&other.kind).unwrap_or(Type::Any),
                    ..if keeps_right { other } else { one }.clone()
                });
            } else if !self.scope().is_broken {
                self.mistake(span, format_args!("each side of the join must have one column `{name}`"));
            }
        }
        self.scope().fields = [merged, left, right].concat();
        Expr::new(Op::And, conditions)
    }

    /// The slots that `expr` reads, also through subqueries.
    fn slots_in(&self, expr: &Expr) -> Vec<usize> {
        let slots = |input| match input {
            Input::Slot(slot) => vec![slot],
            Input::Subquery(index) => self.statement.subqueries[index].outer.clone(),
            Input::Now => Vec::new(),
        };
        expr.inputs().flat_map(slots).collect()
    }

    fn has_any(&self, relation: &Relation, slots: &[usize]) -> bool {
        relation
            .sources()
            .iter()
            .any(|source| slots.iter().any(|slot| self.statement.sources[*source].slots.contains(slot)))
    }

    /// Tests each term of `condition` as early as it can be. Those with a subquery come after those without.
    fn restrict(&mut self, relation: &mut Relation, condition: Expr, span: Span) {
        let mut terms = condition.conjuncts();
        terms.sort_by_key(|term| term.inputs().any(|input| matches!(input, Input::Subquery(_))));
        for mut term in terms {
            let slots = self.slots_in(&term);
            if self.has_any(relation, &slots) && self.becomes_join(&term) {
                term = Expr::new(Op::SemiJoin { witness: self.new_slots(1).start }, [term]);
            }
            self.place(relation, term, &slots, span);
        }
    }

    fn place(&mut self, relation: &mut Relation, term: Expr, slots: &[usize], span: Span) {
        match relation {
            Relation::Join { left, right, .. } if !self.has_any(right, slots) => {
                self.place(left, term, slots, span)
            }
            Relation::Join { right, is_outer: false, .. } => self.place(right, term, slots, span),
            Relation::Join { filter, .. } | Relation::Unit(filter) => filter.push(term),
            Relation::Source(index) => {
                let source = &self.statement.sources[*index];
                let is_own = |slot: &usize| source.slots.contains(slot) || *slot < self.signature.len();
                if let Rows::Query(query) = source.rows
                    && let Body::Select(select) = &self.statement.queries[query].body
                    && !select.locks.is_empty()
                    && select.limit.is_none()
                    && select.offset.is_none()
                    && slots.iter().all(is_own)
                    && slots.iter().any(|slot| source.slots.contains(slot))
                    && !self.with_queries.iter().any(|with| with.query == Some(query))
                {
                    let message =
                        "PostgreSQL may move this condition into the subquery, and so lock fewer rows";
                    self.refuse(span, message, "write it inside the subquery");
                }
                self.statement.sources[*index].filter.push(term);
            }
        }
    }

    /// Whether PostgreSQL's planner makes a semi-join or an anti-join of this term.
    fn becomes_join(&self, term: &Expr) -> bool {
        let subquery = |expr: &Expr| {
            if let Op::Input(Input::Subquery(index)) = expr.op {
                Some(&self.statement.subqueries[index])
            } else {
                None
            }
        };
        let is_simple_exists = |expr: &Expr| {
            subquery(expr).is_some_and(|subquery| {
                let select = &subquery.select;
                subquery.form == SubqueryForm::Exists
                    && subquery.is_correlated_in_where_only
                    && select
                        .grouping
                        .as_ref()
                        .is_none_or(|grouping| grouping.aggregates.is_empty() && grouping.having.is_none())
                    && select.locks.is_empty()
                    && select.offset.is_none()
            })
        };
        match (&term.op, &term.arguments[..]) {
            (Op::Quantified { comparison: Comparison::Equal, all: false, .. }, [value, rows]) => {
                !value.has_effect() && subquery(rows).is_some_and(|subquery| subquery.outer.is_empty())
            }
            (Op::Not, [test]) => is_simple_exists(test),
            _ => is_simple_exists(term),
        }
    }
}
