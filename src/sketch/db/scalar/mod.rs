//! What SQL does with single values.

mod cast;
mod compare;
mod evaluate;
mod function;
mod numeric;
mod simplify;
mod time;

pub(super) use cast::{cast, fit};
pub(super) use compare::{Comparison, canonical, order, sorted_order};
pub(super) use evaluate::{Context, RowContext, evaluate, evaluate_all, holds};
pub(super) use function::{Arithmetic, Function, calculate, text};
pub(super) use numeric::parse as parse_numeric;
pub(super) use simplify::simplify;
