//! Gives expressions the types that their places need.

use super::{Planner, Typed};
use crate::sketch::db::error::{Outcome, Stop};
use crate::sketch::db::scalar::{RowContext, evaluate};
use crate::sketch::db::syntax::Span;
use crate::sketch::db::tree::{Expr, Op};
use crate::sketch::db::types::{Coercion, Modifier, Type};
use crate::sketch::halt::Halt;
use crate::sketch::value::Value;
use crate::source::nearest;

pub const CONSTANT_INTERVALS: &str = "write the length itself, as in `interval '30 seconds'`";

pub fn is_constant(expr: &Expr) -> bool {
    expr.inputs().next().is_none() && !expr.has_effect()
}

impl Planner<'_> {
    /// Works out an expression of constants now, and notes it if it is a duration.
    pub(super) fn folded(&mut self, expr: &Expr, kind: &Type, span: Span) -> Expr {
        let outcome: Outcome<Value> = evaluate(expr, &mut RowContext { row: &[], now: None });
        match outcome {
            Ok(Value::Interval(length)) if length % 1000 != 0 => {
                self.unsupported(span, "an interval with parts of a millisecond", "").expr
            }
            Ok(value) => {
                if let Value::Interval(length) = value {
                    self.facts.timing.durations.push((length / 1000).abs());
                }
                Expr::constant(value)
            }
            Err(Stop::Error(error)) => {
                let near = match (kind, expr.arguments.first().map(|argument| &argument.op)) {
                    (Type::Enum(declared), Some(Op::Constant(Value::Text(text)))) => {
                        nearest(text, declared.labels.iter().map(|label| &**label))
                    }
                    _ => None,
                };
                self.report(self.problem(span, error.message).suggest(near));
                Typed::broken(span).expr
            }
            Err(Stop::Halt(Halt::Limit(reason) | Halt::Unsupported(reason))) => {
                self.refuse(span, reason, "").expr
            }
            Err(Stop::Wait(_)) => unreachable!("constants take no lock"),
        }
    }

    pub(super) fn convert(
        &mut self,
        value: Typed,
        target: &Type,
        modifier: Option<Modifier>,
        coercion: Coercion,
    ) -> Expr {
        let Typed { mut expr, kind, span } = value;
        if !kind.converts_to(target, coercion) {
            return match (&kind, target) {
                (other @ (Type::Other(_) | Type::Hash), _) | (_, other @ Type::Other(_)) => {
                    self.refuse_computing(other, span).expr
                }
                _ if coercion == Coercion::Explicit => {
                    self.unsupported(span, format_args!("a cast from {kind} to {target}"), "").expr
                }
                _ => {
                    let problem = self
                        .problem(span, format_args!("this is of type {kind}, but {target} is needed here"));
                    let has_cast = kind.converts_to(target, Coercion::Explicit);
                    self.report(if has_cast {
                        problem.help(format_args!("cast it with `::{target}`"))
                    } else {
                        problem
                    });
                    expr
                }
            };
        }
        let is_written = kind == Type::Unknown && is_constant(&expr);
        let is_parsed = matches!(kind, Type::Unknown | Type::Text)
            || kind == Type::Any && coercion == Coercion::Explicit && !is_constant(&expr);
        let is_same = kind == *target
            || *target == Type::Any
            || matches!((&kind, target), (Type::Unknown | Type::Uuid | Type::Enum(_), Type::Text));
        if is_written && !is_same {
            expr = self.folded(&Expr::new(Op::Cast(target.clone()), [expr]), target, span);
        } else if *target == Type::Interval && is_parsed {
            return self.refuse(span, "an interval must be a constant", CONSTANT_INTERVALS).expr;
        } else if kind.is_time() && *target == Type::Text {
            return self.unsupported(span, "turning a time into text", "").expr;
        } else if !(is_same || kind.is_time() || kind.is_integer() && target.is_integer() && kind < *target) {
            expr = Expr::new(Op::Cast(target.clone()), [expr]);
        }
        match modifier {
            Some(modifier) => Expr::new(Op::Fit { modifier, cuts: coercion == Coercion::Explicit }, [expr]),
            None => expr,
        }
    }

    pub(super) fn coerce(&mut self, value: Typed, target: &Type) -> Expr {
        self.convert(value, target, None, Coercion::Implicit)
    }

    pub(super) fn refuse_computing(&mut self, kind: &Type, span: Span) -> Typed {
        match kind {
            Type::Hash => self.refuse(span, "`hashtext` can only be used as the key of an advisory lock", ""),
            _ => self.refuse(
                span,
                format_args!("a value of type {kind} can be stored and read, but not computed with"),
                "declare it as an integer, `numeric`, text, boolean, `uuid`, timestamp or enum",
            ),
        }
    }

    /// A value that is sorted, grouped or compared.
    pub(super) fn comparable(&mut self, value: Typed) -> Typed {
        if value.kind.is_comparable() {
            Typed { kind: value.kind.settled(), ..value }
        } else {
            self.refuse_computing(&value.kind, value.span)
        }
    }

    pub(super) fn common_type<'t>(&mut self, values: impl IntoIterator<Item = &'t Typed>) -> Type {
        let mut common = Type::Unknown;
        for value in values {
            common = match (common.common(&value.kind), &common, &value.kind) {
                (Some(common), ..) => common,
                (None, other @ (Type::Other(_) | Type::Hash), _)
                | (None, _, other @ (Type::Other(_) | Type::Hash)) => {
                    self.refuse_computing(other, value.span).kind
                }
                (None, ..) => {
                    self.mistake(
                        value.span,
                        format_args!("the types {common} and {} do not match", value.kind),
                    )
                    .kind
                }
            };
        }
        common.settled()
    }

    /// Brings values to one type, as the branches of a `case` are.
    pub(super) fn unify(&mut self, values: Vec<Typed>) -> (Vec<Expr>, Type) {
        let kind = self.common_type(&values);
        (values.into_iter().map(|value| self.coerce(value, &kind)).collect(), kind)
    }

    /// The same for values that are compared. Rows are taken field by field.
    pub(super) fn unify_compared(&mut self, values: Vec<Typed>) -> (Vec<Expr>, Type) {
        let Some(Type::Record(first)) = values.first().map(|value| value.kind.clone()) else {
            let span = values[0].span;
            let (exprs, kind) = self.unify(values);
            return if kind.is_comparable() {
                (exprs, kind)
            } else {
                (exprs, self.refuse_computing(&kind, span).kind)
            };
        };
        let mut columns = vec![Vec::new(); first.len()];
        let mut exprs = Vec::new();
        for Typed { expr, kind, span } in values {
            match kind {
                Type::Record(kinds) if kinds.len() == first.len() => {
                    // The fields of a subquery already have their types, which no comparison needs changed.
                    let is_written = expr.op == Op::Record;
                    for (at, kind) in kinds.iter().enumerate() {
                        let field =
                            if is_written { expr.arguments[at].clone() } else { Expr::constant(Value::None) };
                        columns[at].push(Typed::new(field, kind.clone(), span));
                    }
                }
                _ => {
                    let broken = if kind == Type::Any {
                        Typed::broken(span)
                    } else {
                        self.mistake(span, format_args!("a row of {} values is needed here", first.len()))
                    };
                    columns.iter_mut().for_each(|column| column.push(broken.clone()));
                }
            }
            exprs.push(expr);
        }
        let (columns, kinds): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|column| self.unify_compared(column)).unzip();
        for (at, expr) in exprs.iter_mut().enumerate().filter(|(_, expr)| expr.op == Op::Record) {
            expr.arguments = columns.iter().map(|column| column[at].clone()).collect();
        }
        (exprs, Type::Record(kinds.into()))
    }
}
