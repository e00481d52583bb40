//! Aggregates, and the rule that all else in a grouped query is the same throughout a group.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Planner, Typed};
use crate::sketch::db::syntax::{Kind, Node, Span, Walk};
use crate::sketch::db::tree::{Aggregate, Expr, Fold, Input, Op, Rows, SortKey};
use crate::sketch::db::types::Type;

impl Planner<'_> {
    /// `None` if the function is no aggregate.
    pub(super) fn aggregate(&mut self, name: &str, call: &Node) -> Option<Typed> {
        let fold = match name {
            "count" => Fold::Count,
            "sum" => Fold::Sum,
            "avg" => Fold::Average,
            "min" | "bool_and" | "every" => Fold::Extreme(Ordering::Less),
            "max" | "bool_or" => Fold::Extreme(Ordering::Greater),
            "array_agg" => Fold::Array,
            "string_agg" => Fold::Text,
            _ => return None,
        };
        let span = call.span();
        let Some(mut known) = self.scope().aggregates.take() else {
            return Some(self.mistake(span, format_args!("the aggregate `{name}` is not allowed here")));
        };
        let since = self.references.len();
        let aggregate = self.aggregate_call(name, fold, call);
        let is_outer = |slot: &usize| {
            self.scopes[..self.scopes.len() - 1]
                .iter()
                .flat_map(|scope| &scope.bindings)
                .any(|binding| self.statement.sources[binding.source].slots.contains(slot))
        };
        if self.references.len() > since && self.references[since..].iter().all(|(slot, _)| is_outer(slot)) {
            self.unsupported(span, "an aggregate of an outer query's columns", "");
        }
        let kind = aggregate.kind.clone();
        let slot =
            known.iter().find(|(_, other)| *other == aggregate).map(|(slot, _)| *slot).unwrap_or_else(|| {
                let slot = self.new_slots(1).start;
                known.push((slot, aggregate));
                slot
            });
        self.scope().aggregates = Some(known);
        Some(Typed::new(Expr::slot(slot), kind, span))
    }

    fn aggregate_call(&mut self, name: &str, fold: Fold, call: &Node) -> Aggregate {
        self.expect_only(call, &[Kind::ARG_LIST, Kind::FILTER_CLAUSE]);
        let list = call.child(Kind::ARG_LIST).unwrap_or_else(|| call.clone());
        let distinct = list.has(Kind::DISTINCT);
        let (mut values, mut order) = (Vec::new(), Vec::new());
        for argument in list.all(Kind::ARG) {
            values.push(self.expr_in(&argument));
            for key in argument
                .child(Kind::ORDER_BY_CLAUSE)
                .map_or_else(Vec::new, |clause| clause.list(Kind::SORT_BY_LIST))
            {
                let value = self.expr_in(&key);
                order.push(self.sort_key(&key, value));
            }
        }
        let wanted =
            if fold == Fold::Text { 2 } else { usize::from(!(fold == Fold::Count && list.has(Kind::STAR))) };
        if values.len() != wanted {
            values = vec![
                self.mistake(
                    call.span(),
                    format_args!(
                        "`{name}` takes {}",
                        if wanted == 2 { "two arguments" } else { "one argument" }
                    )
                );
                wanted
            ];
        }
        if distinct || !matches!(fold, Fold::Count | Fold::Array) {
            values = values.into_iter().map(|value| self.comparable(value)).collect();
        }
        let input = values.first().map_or(Type::Any, |value| value.kind.settled());
        // `distinct` sorts what it takes.
        if distinct
            && order.is_empty()
            && let Some(value) = values.first()
        {
            order.push(SortKey {
                value: value.expr.clone(),
                kind: input.clone(),
                descending: false,
                nulls_first: false,
            });
        }
        let kind = match (name, &input) {
            ("count", _) | ("sum", Type::SmallInt | Type::Int) => Type::BigInt,
            (_, Type::Any) => Type::Any,
            ("sum" | "avg", kind) if kind.is_number() => Type::Numeric,
            ("sum", Type::Interval)
            | ("bool_and" | "bool_or" | "every", Type::Bool)
            | ("string_agg", Type::Text) => input,
            ("min" | "max", kind) if !matches!(kind, Type::Bool | Type::Uuid | Type::Record(_)) => input,
            ("array_agg", kind) if !matches!(kind, Type::Array(_) | Type::Record(_)) => Type::array(input),
            _ => {
                self.mistake(call.span(), format_args!("`{name}` does not take values of type {input}")).kind
            }
        };
        let arguments = values
            .into_iter()
            .map(|value| if fold == Fold::Text { self.coerce(value, &Type::Text) } else { value.expr })
            .collect();
        let filter = call.child(Kind::FILTER_CLAUSE).map(|filter| self.condition(&filter));
        Aggregate { fold, arguments, kind, distinct, filter, order }
    }

    /// Reports a column in `expr` that can differ within a group.
    pub(super) fn check_grouped(&mut self, expr: &Expr, keys: &[Expr], span: Span) {
        let slots = match expr.op {
            _ if keys.contains(expr) => return,
            Op::Input(Input::Slot(slot)) => vec![slot],
            Op::Input(Input::Subquery(index)) => self.statement.subqueries[index].outer.clone(),
            _ => return expr.arguments.iter().for_each(|argument| self.check_grouped(argument, keys, span)),
        };
        let is_key = |slot| keys.contains(&Expr::slot(slot));
        for binding in self.scope().bindings.clone() {
            let source = &self.statement.sources[binding.source];
            let Range { start, .. } = source.slots;
            let primary_key = if let Rows::Table(table) = source.rows {
                &self.catalog.tables[table].primary_key[..]
            } else {
                &[]
            };
            if !primary_key.is_empty() && primary_key.iter().all(|column| is_key(start + column)) {
                continue;
            }
            if let Some(field) =
                binding.fields.iter().find(|field| slots.contains(&field.slot) && !is_key(field.slot))
            {
                self.mistake(
                    span,
                    format_args!("the column `{}` must be in `group by`, or inside an aggregate", field.name),
                );
            }
        }
    }
}
