//! Compiles a whole model, once, into handlers that every search shares.

pub mod agreed;
mod derive;
mod dispatch;
mod flow;
pub mod ir;
mod isolation;
pub mod layout;
mod lower;
pub mod names;
mod one_shot;
mod program;
pub mod provenance;
mod sequence;
mod statement;
mod table;
mod uses;
pub mod waits;
pub mod wiring;

use self::layout::Layouts;
use self::lower::{Lowering, Registers};
use self::names::{Head, Names, Site};
pub use self::program::Code;
use self::waits::Waits;
use self::wiring::Wiring;
use super::value::Value;
use crate::conseqa::model::{EffectId, EffectKind, Model, SchemaId};

impl<'m> Code<'m> {
    /// Fails if the model is past a limit.
    pub fn new(model: &'m Model) -> Result<Self, String> {
        let layouts = Layouts::new(model)?;
        let mut names = Names::new(model);
        let tables = table::tables(model, &layouts, &mut names);
        let mut handlers = Vec::new();
        for operation in &model.operations {
            let mut registers = Registers::default();
            for &input in &operation.inputs {
                for &schema in &model[input].schemas {
                    let lowering =
                        Lowering::new(model, &layouts, &tables, &mut names, &mut registers, input, schema);
                    handlers.push(lowering.finish());
                }
            }
        }
        let literals =
            |sort: &layout::Sort| sort.literals.iter().map(|literal| names.literal(literal)).collect();
        let sort_literals = layouts.sorts.iter().map(literals).collect();
        let result_heads =
            model.effect_ids().map(|effect| result_heads(model, &layouts, &mut names, effect)).collect();
        let wiring = Wiring::new(model, &layouts, &mut names, &mut handlers);
        isolation::expose(model, &mut handlers);
        let waits = Waits::new(model, &handlers);
        let mut code =
            Self { model, layouts, names, tables, handlers, sort_literals, result_heads, wiring, waits };
        code.wiring.settled = provenance::settled_endpoints(&code);
        code.wiring.mergeable = provenance::mergeable_identities(&code);
        Ok(code)
    }
}

fn result_heads(model: &Model, layouts: &Layouts, names: &mut Names, effect: EffectId) -> Vec<Vec<Value>> {
    let EffectKind::External(external) = &model[effect].kind else { return Vec::new() };
    let schemas =
        external.result.iter().flat_map(|result| (0..=result.errors.len()).map(|at| result.schema(at)));
    let heads = |(variant, schema): (usize, SchemaId)| {
        let head = |(slot, field)| names.head(Site::Result(effect, variant), slot, Head::of(field));
        layouts[schema].iter().enumerate().map(head).collect()
    };
    schemas.enumerate().map(heads).collect()
}
