//! Operators.

use super::coerce::{CONSTANT_INTERVALS, is_constant};
use super::{Planner, Typed};
use crate::sketch::db::scalar::{Arithmetic, Comparison, Function};
use crate::sketch::db::syntax::{Kind, Node, Operator, Span, Term, Walk};
use crate::sketch::db::tree::{Expr, Op, SubqueryForm};
use crate::sketch::db::types::{Coercion, Type};
use crate::sketch::value::Value;

fn comparison(kind: Kind) -> Option<Comparison> {
    Some(match kind {
        Kind::EQ => Comparison::Equal,
        Kind::NEQ | Kind::NEQB => Comparison::NotEqual,
        Kind::L_ANGLE => Comparison::Less,
        Kind::LTEQ => Comparison::LessOrEqual,
        Kind::R_ANGLE => Comparison::Greater,
        Kind::GTEQ => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { expr.negated() } else { expr }
}

impl Planner<'_> {
    pub(super) fn prefix(&mut self, operator: &Operator, operand: &Term) -> Typed {
        if let (Kind::MINUS, Some(literal)) = (operator.kind, operand.atom().map(Walk::bare))
            && (literal.has(Kind::INT_NUMBER) || literal.has(Kind::NUMERIC_NUMBER))
        {
            return self.number(&format!("-{literal}"), operator.span);
        }
        let value = self.term(operand);
        let (kind, span) = (value.kind.clone(), value.span);
        let has_sign = kind.is_number() || matches!(kind, Type::Any | Type::Interval);
        match operator.kind {
            Kind::NOT_KW => Typed::new(self.coerce(value, &Type::Bool).negated(), Type::Bool, span),
            Kind::PLUS if has_sign => value,
            Kind::MINUS if kind == Type::Interval && is_constant(&value.expr) => Typed::new(
                self.folded(&Expr::new(Op::Call(Function::Negate(kind.clone())), [value.expr]), &kind, span),
                kind,
                span,
            ),
            Kind::MINUS if has_sign => {
                Typed::new(Expr::new(Op::Call(Function::Negate(kind.clone())), [value.expr]), kind, span)
            }
            _ if !kind.is_comparable() => self.refuse_computing(&kind, span),
            _ => self.unsupported(
                operator.span,
                format_args!("the operator `{}` before a value of type {kind}", operator.text),
                "",
            ),
        }
    }

    pub(super) fn postfix(&mut self, operand: &Term, operator: &Operator) -> Typed {
        let value = self.term(operand);
        match operator.kind {
            Kind::ISNULL_KW | Kind::NOTNULL_KW => self.is_null(value, operator.kind == Kind::NOTNULL_KW),
            _ => self.unsupported(operator.span, format_args!("`{}`", operator.text), ""),
        }
    }

    pub(super) fn infix(&mut self, left: &Term, operator: &Operator, right: &Term) -> Typed {
        let (span, left) = (operator.span, self.term(left));
        let boolean = |expr| Typed::new(expr, Type::Bool, span);
        let quantifier =
            right.atom().filter(|node| node.kind() == Kind::CALL_EXPR).and_then(Node::first_child);
        let quantifier =
            quantifier.filter(|call| matches!(call.kind(), Kind::ANY_FN | Kind::SOME_FN | Kind::ALL_FN));
        match operator.kind {
            Kind::AND_KW | Kind::OR_KW => {
                let right = self.term(right);
                let sides = [left, right].map(|side| self.coerce(side, &Type::Bool));
                return boolean(Expr::new(
                    if operator.kind == Kind::AND_KW { Op::And } else { Op::Or },
                    sides,
                ));
            }
            Kind::IS_KW | Kind::IS_NOT => return self.is(left, operator, right),
            Kind::IN_KW | Kind::NOT_IN => {
                return boolean(negated_if(operator.kind == Kind::NOT_IN, self.is_in(left, right)));
            }
            kind if let (Some(comparison), Some(call)) = (comparison(kind), &quantifier) => {
                let array = match call.query() {
                    Some(query) => self.subquery(&query, SubqueryForm::Array),
                    None => self.expr_in(call),
                };
                return boolean(self.quantified(comparison, call.kind() == Kind::ALL_FN, left, array));
            }
            _ => {}
        }
        let right = self.term(right);
        match operator.kind {
            kind if let Some(comparison) = comparison(kind) => boolean(self.compare(comparison, left, right)),
            Kind::IS_DISTINCT_FROM | Kind::IS_NOT_DISTINCT_FROM => {
                let (sides, kind) = self.unify_compared(vec![left, right]);
                boolean(negated_if(
                    operator.kind == Kind::IS_NOT_DISTINCT_FROM,
                    Expr::new(Op::IsDistinct(kind), sides),
                ))
            }
            _ if let Some(other) = [&left, &right].into_iter().find(|side| !side.kind.is_comparable()) => {
                self.refuse_computing(&other.kind, other.span)
            }
            Kind::PLUS => self.arithmetic(Arithmetic::Add, left, right, span),
            Kind::MINUS => self.arithmetic(Arithmetic::Subtract, left, right, span),
            Kind::STAR => self.arithmetic(Arithmetic::Multiply, left, right, span),
            Kind::SLASH => self.arithmetic(Arithmetic::Divide, left, right, span),
            Kind::PERCENT => self.arithmetic(Arithmetic::Remainder, left, right, span),
            Kind::LIKE_KW | Kind::NOT_LIKE | Kind::ILIKE_KW | Kind::NOT_ILIKE => {
                boolean(self.like(operator.kind, left, right))
            }
            Kind::AT_TIME_ZONE => self.at_time_zone(left, &right),
            // pg_dump writes `like` in this way.
            _ => match operator.text.as_str() {
                "||" => self.concatenate(left, right, span),
                "~~" => boolean(self.like(Kind::LIKE_KW, left, right)),
                "!~~" => boolean(self.like(Kind::NOT_LIKE, left, right)),
                "~~*" => boolean(self.like(Kind::ILIKE_KW, left, right)),
                "!~~*" => boolean(self.like(Kind::NOT_ILIKE, left, right)),
                text => self.unsupported(span, format_args!("the operator `{text}`"), ""),
            },
        }
    }

    pub(super) fn between(&mut self, value: &Term, node: &Node, low: &Node, high: &Term) -> Typed {
        let (value, low, high) = (self.term(value), self.expr(low), self.term(high));
        let mut within = |low: &Typed, high: &Typed| {
            let above = self.compare(Comparison::GreaterOrEqual, value.clone(), low.clone());
            Expr::new(Op::And, [above, self.compare(Comparison::LessOrEqual, value.clone(), high.clone())])
        };
        let mut test = within(&low, &high);
        if node.has(Kind::SYMMETRIC) {
            test = Expr::new(Op::Or, [test, within(&high, &low)]);
        }
        Typed::new(negated_if(node.has(Kind::NOT_KW), test), Type::Bool, node.span())
    }

    pub(super) fn compare(&mut self, comparison: Comparison, left: Typed, right: Typed) -> Expr {
        let (sides, kind) = self.unify_compared(vec![left, right]);
        Expr::new(Op::Compare(comparison, kind), sides)
    }

    fn is_null(&mut self, value: Typed, is_negated: bool) -> Typed {
        let test = |expr| negated_if(is_negated, Expr::new(Op::IsNull, [expr]));
        let expr = match (&value.kind, &value.expr.op) {
            (_, Op::Record) => {
                Expr::new(Op::And, value.expr.arguments.into_iter().map(test).collect::<Vec<_>>())
            }
            (Type::Record(_), _) => return self.mistake(value.span, "this subquery must give one column"),
            _ => test(value.expr),
        };
        Typed::new(expr, Type::Bool, value.span)
    }

    fn is(&mut self, value: Typed, operator: &Operator, word: &Term) -> Typed {
        let is_negated = operator.kind == Kind::IS_NOT;
        let wanted = match word.atom().map(|word| word.to_string().to_lowercase()).as_deref() {
            Some("null") => return self.is_null(value, is_negated),
            Some("true") => Value::Bool(true),
            Some("false") => Value::Bool(false),
            Some("unknown") => Value::None,
            _ => {
                let problem = self.problem(word.span(), "`is` must be followed by `null`, `true` or `false`");
                self.report(
                    problem.help("to compare with a value that may be null, write `is not distinct from`"),
                );
                return Typed::broken(word.span());
            }
        };
        let differs =
            Expr::new(Op::IsDistinct(Type::Bool), [self.coerce(value, &Type::Bool), Expr::constant(wanted)]);
        Typed::new(negated_if(!is_negated, differs), Type::Bool, operator.span)
    }

    fn is_in(&mut self, value: Typed, list: &Term) -> Expr {
        let items = match list.atom() {
            Some(node)
                if node.kind() == Kind::PAREN_EXPR
                    && let Some(query) = node.query() =>
            {
                let rows = self.subquery(&query, SubqueryForm::Array);
                return self.quantified(Comparison::Equal, false, value, rows);
            }
            Some(node)
                if matches!(node.kind(), Kind::PAREN_EXPR | Kind::TUPLE_EXPR) && node.expr().is_some() =>
            {
                node.exprs()
            }
            _ => {
                let problem =
                    self.problem(list.span(), "`in` must be followed by values or a query in brackets");
                self.report(problem.help("for a Python list, write `= any(:name)`"));
                return value.expr;
            }
        };
        let items: Vec<_> = items.iter().map(|item| self.expr(item)).collect();
        if let Some(list) = items
            .iter()
            .find(|item| matches!(item.kind, Type::Array(_)) && !matches!(value.kind, Type::Array(_)))
        {
            return self
                .refuse(list.span, "`in (...)` takes single values; for a list, write `= any(...)`", "")
                .expr;
        }
        let (mut exprs, kind) = self.unify_compared([vec![value], items].concat());
        Expr::new(
            Op::Quantified { comparison: Comparison::Equal, kind, all: false },
            [exprs.remove(0), Expr::new(Op::Array, exprs)],
        )
    }

    fn quantified(&mut self, comparison: Comparison, all: bool, value: Typed, array: Typed) -> Expr {
        let element = match &array.kind {
            Type::Array(element) => (**element).clone(),
            kind if kind.is_open() => kind.clone(),
            kind @ Type::Other(_) => return self.refuse_computing(kind, array.span).expr,
            kind => {
                return self
                    .mistake(
                        array.span,
                        format_args!("a list or a query is needed here, but this is of type {kind}"),
                    )
                    .expr;
            }
        };
        let sample = Typed::new(Expr::constant(Value::None), element.clone(), array.span);
        let (mut sides, kind) = self.unify_compared(vec![value, sample]);
        let array = if element == Type::Unknown {
            self.coerce(array, &Type::array(kind.clone()))
        } else {
            array.expr
        };
        Expr::new(Op::Quantified { comparison, kind, all }, [sides.remove(0), array])
    }

    fn like(&mut self, operator: Kind, text: Typed, pattern: Typed) -> Expr {
        let mut sides = [text, pattern].map(|side| self.coerce(side, &Type::Text));
        if matches!(operator, Kind::ILIKE_KW | Kind::NOT_ILIKE) {
            sides = sides.map(|side| Expr::new(Op::Call(Function::Lower), [side]));
        }
        negated_if(
            matches!(operator, Kind::NOT_LIKE | Kind::NOT_ILIKE),
            Expr::new(Op::Call(Function::Like), sides),
        )
    }

    fn concatenate(&mut self, left: Typed, right: Typed, span: Span) -> Typed {
        if [&left, &right].iter().any(|side| matches!(side.kind, Type::Array(_))) {
            return self.unsupported(span, "`||` on arrays", "");
        }
        if ![&left, &right].iter().any(|side| side.kind.is_open() || side.kind == Type::Text) {
            return self.mistake(
                span,
                format_args!("`||` needs text on one side, but has {} and {}", left.kind, right.kind),
            );
        }
        let sides = [left, right].map(|side| self.convert(side, &Type::Text, None, Coercion::Explicit));
        Typed::new(Expr::new(Op::Call(Function::Concatenate), sides), Type::Text, span)
    }

    pub(super) fn at_time_zone(&mut self, time: Typed, zone: &Typed) -> Typed {
        if !matches!(&zone.expr.op, Op::Constant(Value::Text(name)) if name.eq_ignore_ascii_case("utc")) {
            return self.unsupported(zone.span, "a time zone other than 'UTC'", "");
        }
        let (kind, span) =
            (if time.kind == Type::Timestamp { Type::TimestampTz } else { Type::Timestamp }, time.span);
        Typed::new(self.coerce(time, &Type::TimestampTz), kind, span)
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: Arithmetic,
        left: Typed,
        right: Typed,
        span: Span,
    ) -> Typed {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        use Type::{Any, Interval, Numeric, TimestampTz, Unknown};
        let scales = |kind: &Type| kind.is_number() || kind.is_open();
        let (left_kind, right_kind, kind) = match (operator, &left.kind, &right.kind) {
            (Multiply | Divide, Interval, factor) if scales(factor) => (Interval, Numeric, Interval),
            (Multiply, factor, Interval) if scales(factor) => (Numeric, Interval, Interval),
            (Add | Subtract, Any, Interval) => (Any, Interval, TimestampTz),
            (_, Any, _) | (_, _, Any) => (Any, Any, Any),
            (Add | Subtract, Interval | Unknown, Interval) | (Add | Subtract, Interval, Unknown) => {
                (Interval, Interval, Interval)
            }
            (Add | Subtract, time, Interval) | (Add, time, Unknown) if time.is_time() => {
                (time.clone(), Interval, time.clone())
            }
            (Add, Interval | Unknown, time) if time.is_time() => (Interval, time.clone(), time.clone()),
            (_, one, other) => match one.common(other) {
                Some(common) if common.is_number() => (common.clone(), common.clone(), common),
                Some(common) if common.is_time() && operator == Subtract => {
                    (common.clone(), common, Interval)
                }
                _ => {
                    return self.mistake(
                        span,
                        format_args!("this operator does not take the types {one} and {other}"),
                    );
                }
            },
        };
        let sides = [self.coerce(left, &left_kind), self.coerce(right, &right_kind)];
        let op = Op::Call(Function::Arithmetic(operator, kind.clone()));
        let expr = match kind {
            Interval if sides.iter().all(is_constant) => self.folded(&Expr::new(op, sides), &kind, span),
            Interval if matches!(operator, Multiply | Divide) => {
                return self.refuse(span, "an interval must be a constant", CONSTANT_INTERVALS);
            }
            _ => Expr::new(op, sides),
        };
        Typed::new(expr, kind, span)
    }
}
