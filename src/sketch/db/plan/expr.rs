//! Expressions other than operators and calls.

use super::{Planner, Typed, resolve_type};
use crate::sketch::db::limits;
use crate::sketch::db::scalar::{Comparison, parse_numeric};
use crate::sketch::db::syntax::{Kind, Node, Span, Term, Walk, is_query, term};
use crate::sketch::db::tree::{Expr, Input, Op, Subquery, SubqueryForm};
use crate::sketch::db::types::{Coercion, Type};
use crate::sketch::value::{Value, fresh};

impl Planner<'_> {
    pub(super) fn expr(&mut self, node: &Node) -> Typed {
        self.term(&term(node))
    }

    /// The expression that a clause holds.
    pub(super) fn expr_in(&mut self, clause: &Node) -> Typed {
        match clause.expr() {
            Some(node) => self.expr(&node),
            None => self.unsupported(clause.span(), format_args!("`{}`", clause.opening()), ""),
        }
    }

    pub(super) fn condition(&mut self, clause: &Node) -> Expr {
        let value = self.expr_in(clause);
        self.coerce(value, &Type::Bool)
    }

    pub(super) fn term(&mut self, term: &Term) -> Typed {
        let value = match term {
            Term::Atom(node) => self.atom(node),
            Term::Prefix(operator, operand) => self.prefix(operator, operand),
            Term::Postfix(operand, operator) => self.postfix(operand, operator),
            Term::Infix(left, operator, right) => self.infix(left, operator, right),
            Term::Between(value, node, low, high) => self.between(value, node, low, high),
        };
        if value.expr.parts().nth(limits::EXPRESSION_SIZE).is_some() {
            return self.refuse(
                term.span(),
                format_args!("this expression has more than {} parts", limits::EXPRESSION_SIZE),
                "",
            );
        }
        Typed { span: term.span(), ..value }
    }

    fn atom(&mut self, node: &Node) -> Typed {
        let span = node.span();
        match node.kind() {
            Kind::LITERAL => self.literal(node),
            Kind::NAME_REF if node.has(Kind::CURRENT_TIMESTAMP_KW) => self.now(Type::TimestampTz, span),
            Kind::NAME_REF if node.has(Kind::LOCALTIMESTAMP_KW) => self.now(Type::Timestamp, span),
            Kind::NAME_REF if is_session_word(&node.to_string()) => {
                self.unsupported(span, format_args!("`{}`", node.name()), "")
            }
            Kind::NAME_REF | Kind::FIELD_EXPR if is_path(node) => self.column(&node.path(), span),
            Kind::PAREN_EXPR if let Some(query) = node.query() => self.subquery(&query, SubqueryForm::Scalar),
            Kind::PAREN_EXPR => self.expr_in(node),
            Kind::CAST_EXPR => self.cast(node),
            Kind::CASE_EXPR => self.case(node),
            Kind::CALL_EXPR => self.call(node),
            Kind::TUPLE_EXPR if node.expr().is_some() => {
                let (fields, kinds): (Vec<_>, Vec<_>) = node
                    .exprs()
                    .iter()
                    .map(|field| self.expr(field))
                    .map(|field| (field.expr, field.kind))
                    .unzip();
                Typed::new(Expr::new(Op::Record, fields), Type::Record(kinds.into()), span)
            }
            Kind::ARRAY_EXPR => self.array(node, None),
            Kind::COLLATE
                if node
                    .child(Kind::COLLATION_REF)
                    .is_some_and(|name| ["C", "POSIX"].contains(&&*name.object_name())) =>
            {
                self.expr_in(node)
            }
            Kind::COLLATE => self.unsupported(span, "a collation other than \"C\"", ""),
            Kind::INDEX_EXPR | Kind::SLICE_EXPR => self.unsupported(span, "a subscript", ""),
            _ if is_query(node) => self.subquery(node, SubqueryForm::Scalar),
            _ => self.unsupported(span, "this kind of expression", ""),
        }
    }

    pub(super) fn now(&mut self, kind: Type, span: Span) -> Typed {
        self.facts.timing.reads_clock = true;
        Typed::new(Expr::new(Op::Input(Input::Now), []), kind, span)
    }

    pub(super) fn number(&mut self, written: &str, span: Span) -> Typed {
        let written = written.replace('_', "");
        let (value, kind) = match (written.parse::<i64>(), parse_numeric(&written)) {
            (Ok(number), _) => {
                (Value::Int(number), if i32::try_from(number).is_ok() { Type::Int } else { Type::BigInt })
            }
            (_, Some(number)) => (Value::Decimal(number), Type::Numeric),
            _ => {
                return self.unsupported(
                    span,
                    format_args!("the number {written}"),
                    "write it in at most 38 decimal digits",
                );
            }
        };
        Typed::new(Expr::constant(value), kind, span)
    }

    fn literal(&mut self, node: &Node) -> Typed {
        let span = node.span();
        let constant = |value, kind| Typed::new(Expr::constant(value), kind, span);
        let slot =
            self.script.uses.iter().find(|(written, _)| written.start == span.start).map(|(_, slot)| *slot);
        if let Some((slot, kind)) = slot.and_then(|slot| Some((slot, self.signature.get(slot)?))) {
            return Typed::new(Expr::slot(slot), kind.clone(), span);
        }
        match node.first_token().map(|token| token.kind()) {
            Some(Kind::NULL_KW) => constant(Value::None, Type::Unknown),
            Some(truth @ (Kind::TRUE_KW | Kind::FALSE_KW)) => {
                constant(Value::Bool(truth == Kind::TRUE_KW), Type::Bool)
            }
            Some(Kind::INT_NUMBER | Kind::NUMERIC_NUMBER) => self.number(&node.to_string(), span),
            Some(Kind::DEFAULT_KW) => {
                self.mistake(span, "`default` can only stand for a whole value that is written")
            }
            Some(Kind::POSITIONAL_PARAM) => self.mistake(span, "there is no such parameter"),
            _ => match node.string() {
                Some(text) if fresh::is_in(&text) => {
                    self.unsupported(span, "a character of the last private-use plane", "")
                }
                Some(text) => constant(Value::text(&text), Type::Unknown),
                None => self.unsupported(span, "this kind of literal", ""),
            },
        }
    }

    fn cast(&mut self, node: &Node) -> Typed {
        let span = node.span();
        let (Some(operand), Some(name)) = (node.expr(), node.type_name()) else {
            return self.unsupported(span, "this cast", "");
        };
        let (target, modifier) = resolve_type(self.catalog, &name);
        let value = match (&target, node.last_child().filter(|unit| *unit != operand && *unit != name)) {
            // `interval '5' minute`
            (_, Some(unit)) => match operand.string().filter(|count| count.trim().parse::<i64>().is_ok()) {
                Some(count) => {
                    Typed::new(Expr::constant(Value::text(&format!("{count} {unit}"))), Type::Unknown, span)
                }
                None => {
                    return self.unsupported(
                        span,
                        "this form of interval",
                        "write it as `interval '90 seconds'`",
                    );
                }
            },
            (Type::Array(element), _) if operand.bare().kind() == Kind::ARRAY_EXPR => {
                self.array(&operand.bare(), Some(element))
            }
            _ => self.expr(&operand),
        };
        match (&value.kind, &target) {
            (Type::Hash, Type::Int | Type::BigInt) => value,
            (kind, Type::Other(_))
                if !kind.is_open()
                    && *kind != target
                    && !matches!(kind, Type::Array(_))
                    && !is_written_number(&value) =>
            {
                self.refuse_computing(&target, span)
            }
            _ => Typed::new(self.convert(value, &target, modifier, Coercion::Explicit), target, span),
        }
    }

    fn array(&mut self, node: &Node, element: Option<&Type>) -> Typed {
        if node.has(Kind::L_PAREN)
            && let Some(query) = node.query()
        {
            return self.subquery(&query, SubqueryForm::Array);
        }
        let items: Vec<_> = node.exprs().iter().map(|item| self.expr(item)).collect();
        let (items, kind) = match element {
            Some(kind) => (
                items.into_iter().map(|item| self.convert(item, kind, None, Coercion::Explicit)).collect(),
                kind.clone(),
            ),
            None if items.is_empty() => {
                return self.mistake(node.span(), "an empty array needs a cast, as in `array[]::int[]`");
            }
            None => self.unify(items),
        };
        if matches!(kind, Type::Array(_) | Type::Record(_)) {
            return self.unsupported(node.span(), "an array of arrays or rows", "");
        }
        Typed::new(Expr::new(Op::Array, items), Type::array(kind), node.span())
    }

    fn case(&mut self, node: &Node) -> Typed {
        let subject = node
            .expr()
            .map(|subject| self.expr(&subject))
            .map(|subject| self.repeated(subject))
            .map(|subject| self.comparable(subject));
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for branch in node.list(Kind::WHEN_CLAUSE_LIST) {
            let [when, then] = &branch.exprs()[..] else {
                return self.unsupported(branch.span(), "this branch", "");
            };
            let when = self.expr(when);
            conditions.push(match &subject {
                Some(subject) => self.compare(Comparison::Equal, subject.clone(), when),
                None => self.coerce(when, &Type::Bool),
            });
            results.push(self.expr(then));
        }
        results.push(match node.child(Kind::ELSE_CLAUSE) {
            Some(otherwise) => self.expr_in(&otherwise),
            None => Typed::new(Expr::constant(Value::None), Type::Unknown, node.span()),
        });
        let (results, kind) = self.unify(results);
        Typed::new(
            Expr::new(Op::Case, itertools::interleave(conditions, results).collect::<Vec<_>>()),
            kind,
            node.span(),
        )
    }

    /// A value that the plan evaluates more than once.
    pub(super) fn repeated(&mut self, value: Typed) -> Typed {
        if value.expr.has_effect() {
            self.unsupported(value.span, "a function with an effect in this place", "")
        } else {
            value
        }
    }

    pub(super) fn subquery(&mut self, node: &Node, form: SubqueryForm) -> Typed {
        let (since, first) = (self.references.len(), self.statement.slots);
        let (select, heading) = self.select_query(node, false);
        let outer = self.outer_slots(since, first);
        let filter = node.child(Kind::WHERE_CLAUSE).map(|filter| filter.span());
        let is_beside =
            |span: &Span| filter.is_none_or(|filter| !(filter.start..filter.end).contains(&span.start));
        let in_list = |span: &Span| {
            form == SubqueryForm::Exists
                && node.child(Kind::SELECT_CLAUSE).is_some_and(|list| span.end <= list.span().end)
        };
        let is_correlated_in_where_only = self.references[since..]
            .iter()
            .all(|(slot, span)| *slot >= first || !is_beside(span) || in_list(span));
        let row = match &heading[..] {
            [(_, kind)] => kind.settled(),
            _ => Type::Record(heading.iter().map(|(_, kind)| kind.settled()).collect()),
        };
        let kind = match form {
            SubqueryForm::Scalar => row,
            SubqueryForm::Exists => Type::Bool,
            SubqueryForm::Array => Type::array(row),
        };
        self.statement.subqueries.push(Subquery { select, form, outer, is_correlated_in_where_only });
        Typed::new(
            Expr::new(Op::Input(Input::Subquery(self.statement.subqueries.len() - 1)), []),
            kind,
            node.span(),
        )
    }
}

fn is_written_number(value: &Typed) -> bool {
    value.kind.is_number() && matches!(value.expr.op, Op::Constant(_))
}

fn is_session_word(word: &str) -> bool {
    let words = [
        "current_catalog",
        "current_date",
        "current_role",
        "current_schema",
        "current_time",
        "current_user",
        "localtime",
        "session_user",
        "user",
    ];
    words.contains(&&*word.to_lowercase())
}

/// `a` or `a.b.c`.
pub fn is_path(node: &Node) -> bool {
    node.descendants()
        .all(|part| matches!(part.kind(), Kind::NAME_REF | Kind::FIELD_EXPR) && !part.has(Kind::STAR))
}
