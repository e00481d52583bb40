//! What PostgreSQL works out while it plans. An error there strikes even if no row would have met it.

use super::evaluate::apply;
use crate::sketch::db::error::Outcome;
use crate::sketch::db::tree::{Expr, Input, Op};
use crate::sketch::value::Value;

/// The value of `expr`, if that follows from constants and `arguments` alone.
pub fn simplify(expr: &Expr, arguments: &[Value]) -> Outcome<Option<Value>> {
    let parts = &expr.arguments;
    let mut is_known = true;
    match &expr.op {
        Op::Constant(value) => Ok(Some(value.clone())),
        Op::Input(Input::Slot(slot)) => Ok(arguments.get(*slot).cloned()),
        Op::And | Op::Or => {
            let decisive = expr.op == Op::Or;
            let mut result = Value::Bool(!decisive);
            for part in parts {
                match simplify(part, arguments)? {
                    Some(Value::Bool(truth)) if truth == decisive => return Ok(Some(Value::Bool(truth))),
                    Some(Value::None) => result = Value::None,
                    value => is_known &= value.is_some(),
                }
            }
            Ok(is_known.then_some(result))
        }
        Op::Case => {
            for branch in parts.chunks_exact(2) {
                match simplify(&branch[0], arguments)? {
                    Some(Value::Bool(true)) => {
                        return Ok(simplify(&branch[1], arguments)?.filter(|_| is_known));
                    }
                    Some(_) => {}
                    None => {
                        is_known = false;
                        simplify(&branch[1], arguments)?;
                    }
                }
            }
            Ok(simplify(&parts[parts.len() - 1], arguments)?.filter(|_| is_known))
        }
        Op::Coalesce => {
            for part in parts {
                match simplify(part, arguments)? {
                    Some(Value::None) => {}
                    Some(value) => return Ok(is_known.then_some(value)),
                    None => is_known = false,
                }
            }
            Ok(is_known.then_some(Value::None))
        }
        op => {
            let values: Vec<_> =
                parts.iter().map(|part| simplify(part, arguments)).collect::<Outcome<_>>()?;
            match op {
                Op::Input(_) | Op::Effect(_) | Op::SemiJoin { .. } | Op::Concat => Ok(None),
                Op::Call(_) | Op::Compare(..) if values.contains(&Some(Value::None)) => Ok(Some(Value::None)),
                _ => values.into_iter().collect::<Option<_>>().map(|values| apply(op, values)).transpose(),
            }
        }
    }
}
