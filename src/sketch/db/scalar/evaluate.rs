//! Evaluates a planned expression.

use std::sync::Arc;

use super::{Comparison, cast, fit, order, text};
use crate::sketch::db::error::{Outcome, unsupported};
use crate::sketch::db::tree::{Expr, Input, Op};
use crate::sketch::db::types::Type;
use crate::sketch::value::{Timestamp, Value};

/// What an expression needs from outside.
pub trait Context {
    fn input(&mut self, input: Input) -> Outcome<Value>;

    /// Evaluates an [`Op::Effect`].
    fn effect(&mut self, _call: &Expr) -> Outcome<Value> {
        unsupported("this function cannot be used in a constraint or an index")
    }

    /// Evaluates an [`Op::SemiJoin`].
    fn semi_join(&mut self, test: &Expr, _witness: usize) -> Outcome<Value>
    where
        Self: Sized,
    {
        evaluate(test, self)
    }
}

/// For a table's own expressions, whose slots are its columns.
pub struct RowContext<'a> {
    pub row: &'a [Value],
    pub now: Option<Timestamp>,
}

impl Context for RowContext<'_> {
    fn input(&mut self, input: Input) -> Outcome<Value> {
        match (input, self.now) {
            (Input::Slot(column), _) => Ok(self.row[column].clone()),
            (Input::Now, Some(now)) => Ok(Value::Time(now)),
            _ => unsupported("this expression can only use the columns of its row"),
        }
    }
}

fn truth(known: Option<bool>) -> Value {
    known.map_or(Value::None, Value::Bool)
}

pub fn holds(condition: &Expr, context: &mut impl Context) -> Outcome<bool> {
    Ok(evaluate(condition, context)? == Value::Bool(true))
}

pub fn evaluate_all(exprs: &[Expr], context: &mut impl Context) -> Outcome<Vec<Value>> {
    exprs.iter().map(|expr| evaluate(expr, context)).collect()
}

pub fn evaluate(expr: &Expr, context: &mut impl Context) -> Outcome<Value> {
    let arguments = &expr.arguments;
    match &expr.op {
        Op::Constant(value) => Ok(value.clone()),
        Op::Input(input) => context.input(*input),
        Op::Effect(_) => context.effect(expr),
        Op::SemiJoin { witness } => context.semi_join(&arguments[0], *witness),
        Op::And | Op::Or => {
            let decisive = expr.op == Op::Or;
            let mut result = Value::Bool(!decisive);
            for argument in arguments {
                match evaluate(argument, context)? {
                    Value::Bool(truth) if truth == decisive => return Ok(Value::Bool(truth)),
                    Value::None => result = Value::None,
                    _ => {}
                }
            }
            Ok(result)
        }
        Op::Case => {
            for branch in arguments.chunks_exact(2) {
                if holds(&branch[0], context)? {
                    return evaluate(&branch[1], context);
                }
            }
            evaluate(&arguments[arguments.len() - 1], context)
        }
        Op::Coalesce => {
            let mut values = arguments.iter().map(|argument| evaluate(argument, context));
            values.find(|value| !matches!(value, Ok(Value::None))).unwrap_or(Ok(Value::None))
        }
        op => apply(op, evaluate_all(arguments, context)?),
    }
}

/// The operations that need all their arguments.
pub fn apply(op: &Op, mut values: Vec<Value>) -> Outcome<Value> {
    Ok(match op {
        Op::Cast(target) => cast(values.swap_remove(0), target)?,
        Op::Fit { modifier, cuts } => fit(values.swap_remove(0), *modifier, *cuts)?,
        Op::Call(function) => function.apply(&values)?,
        Op::Compare(comparison, kind) => truth(comparison.test(&values[0], &values[1], kind)?),
        Op::Quantified { comparison, kind, all } => {
            let (Value::List(items) | Value::Tuple(items)) = &values[1] else { return Ok(Value::None) };
            let mut result = Some(*all);
            for item in items.iter() {
                match comparison.test(&values[0], item, kind)? {
                    Some(found) if found != *all => return Ok(Value::Bool(found)),
                    Some(_) => {}
                    None => result = None,
                }
            }
            truth(result)
        }
        Op::IsDistinct(kind) => Value::Bool(order(&values[0], &values[1], kind)?.is_ne()),
        Op::IsNull => Value::Bool(values[0] == Value::None),
        Op::Not => truth(if let Value::Bool(truth) = values[0] { Some(!truth) } else { None }),
        Op::NullIf(kind) => match Comparison::Equal.test(&values[0], &values[1], kind)? {
            Some(true) => Value::None,
            _ => values.swap_remove(0),
        },
        Op::Extreme(wanted, kind) => {
            let mut best = Value::None;
            for value in values.into_iter().filter(|value| *value != Value::None) {
                if best == Value::None || order(&value, &best, kind)? == *wanted {
                    best = value;
                }
            }
            best
        }
        Op::Concat => {
            let mut whole = String::new();
            for value in values {
                if let Value::Bool(truth) = value {
                    whole.push(if truth { 't' } else { 'f' });
                } else if let Value::Text(part) = cast(value, &Type::Text)? {
                    whole += &part;
                }
            }
            text(&whole)?
        }
        Op::Array => Value::list(values),
        Op::Record => Value::Tuple(Arc::new(values)),
        Op::Constant(_)
        | Op::Input(_)
        | Op::Effect(_)
        | Op::SemiJoin { .. }
        | Op::And
        | Op::Or
        | Op::Case
        | Op::Coalesce => {
            unreachable!("`evaluate` takes these itself")
        }
    })
}
