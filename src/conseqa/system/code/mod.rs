//! Compiles a whole model, once, into handlers that every search shares.

mod derive;
mod dispatch;
pub mod flow;
pub mod ir;
pub mod layout;
mod lower;
mod one_shot;
pub mod provenance;
mod statement;
mod table;
mod uses;
pub mod waits;
pub mod wiring;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::ir::{Handler, HandlerId, Leaf, Var};
use self::layout::{Layouts, Slot};
use self::lower::{Lowering, Registers};
pub use self::table::Table;
use self::waits::Waits;
use self::wiring::Wiring;
use super::value::{Kind, Value};
use crate::conseqa::model::{
    EffectId, EffectKind, InputId, Key, Literal, MachineId, Model, ObjectId, SchemaId, StepId, TransactionId,
};

/// A place where opaque values are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Step(StepId),
    /// A statement, and which of its derivations.
    Statement(TransactionId, usize, usize),
    Initial(ObjectId),
    /// An external effect's result, by variant.
    Result(EffectId, usize),
    /// A field that a request's target has, and the request has not.
    Missing(EffectId),
    Subject(MachineId),
    Tag(SchemaId),
}

/// What an opaque value is called in a trace.
pub struct Head {
    pub name: String,
}

impl Head {
    fn of(slot: &Slot) -> Self {
        Self { name: slot.names[0].clone() }
    }

    fn named(name: &str) -> Self {
        Self { name: name.to_owned() }
    }
}

/// Hands out the numbers that stand for literals, functions and variables.
#[derive(Default)]
pub struct Names {
    pub tables: Vec<Table>,
    pub literals: Vec<Literal>,
    pub heads: Vec<(Site, Head)>,
    /// The heads of opaque constants, which each search must store before it starts.
    pub constants: Vec<Value>,
    pub var_count: usize,
    literal_numbers: FxHashMap<Literal, Value>,
    head_numbers: FxHashMap<(Site, usize), Value>,
    replies: FxHashMap<InputId, Var>,
}

impl Names {
    fn vars(&mut self, count: usize) -> Range<Var> {
        self.var_count += count;
        self.var_count - count..self.var_count
    }

    /// One variable stands for all that an input returns.
    fn reply_var(&mut self, input: InputId) -> Var {
        let fresh = self.vars(1).start;
        *self.replies.entry(input).or_insert(fresh)
    }

    fn literal(&mut self, literal: &Literal) -> Value {
        let small = match literal {
            Literal::Bool(value) => Some(Value::bool(*value)),
            Literal::Int(value) => Value::int(*value),
            Literal::String(_) => None,
        };
        small.unwrap_or_else(|| {
            *self.literal_numbers.entry(literal.clone()).or_insert_with(|| {
                self.literals.push(literal.clone());
                Value::literal(self.literals.len() - 1)
            })
        })
    }

    fn head(&mut self, site: Site, slot: usize, head: Head) -> Value {
        *self.head_numbers.entry((site, slot)).or_insert_with(|| {
            self.heads.push((site, head));
            Value::number(self.heads.len() - 1)
        })
    }

    fn constant(&mut self, site: Site, slot: usize, head: Head) -> Value {
        let head = self.head(site, slot, head);
        self.constants.push(head);
        Value::compound(Kind::Derived, &[head, Value::NONE])
    }

    /// Stands for all that an external effect returns.
    pub fn result_var(&self, effect: EffectId) -> Var {
        effect.index()
    }

    pub fn reply(&self, input: InputId) -> Option<Var> {
        self.replies.get(&input).copied()
    }
}

pub struct Code<'m> {
    pub model: &'m Model,
    pub layouts: Layouts,
    pub names: Names,
    pub handlers: Vec<Handler>,
    /// For each sort, the literals that it is compared with.
    pub sort_literals: Vec<Vec<Value>>,
    /// For each external effect and variant of its result, the head of each field.
    pub result_heads: Vec<Vec<Vec<Value>>>,
    pub wiring: Wiring,
    pub waits: Waits,
}

impl<'m> Code<'m> {
    /// Fails if the model is past a limit.
    pub fn new(model: &'m Model) -> Result<Self, String> {
        let layouts = Layouts::new(model)?;
        let mut names = Names { var_count: model.effects.len(), ..Names::default() };
        names.tables = table::tables(model, &layouts, &mut names);
        let mut handlers = Vec::new();
        for operation in &model.operations {
            let mut registers = Registers::default();
            for &input in &operation.inputs {
                for &schema in &model[input].schemas {
                    let lowering = Lowering::new(model, &layouts, &mut names, &mut registers, input, schema);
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
        let waits = Waits::new(model, &handlers);
        let mut code = Self { model, layouts, names, handlers, sort_literals, result_heads, wiring, waits };
        code.wiring.settled = provenance::settled_endpoints(&code);
        code.wiring.mergeable = provenance::mergeable_identities(&code);
        Ok(code)
    }

    pub fn table(&self, object: ObjectId) -> &Table {
        &self.names.tables[object.index()]
    }

    pub fn row_layout(&self, object: ObjectId) -> &[Slot] {
        &self.layouts[self.model[object].schema]
    }

    /// The handlers of an input that can run at all.
    pub fn handlers_of(&self, input: InputId) -> &[HandlerId] {
        &self.wiring.of_input[input.index()]
    }

    /// A key that comes from the handler's own input.
    pub fn payload_key(&self, handler: HandlerId, key: &Key) -> Vec<Leaf> {
        let handler = &self.handlers[handler];
        let paths = key.components.iter().map(|component| &component.path);
        let slots = self.layouts.all_slots(self.model, handler.schema, paths);
        slots.into_iter().map(|slot| handler.payload_leaf(slot)).collect()
    }

    pub fn payload_vars(&self, handler: &Handler) -> Range<Var> {
        handler.payload..handler.payload + self.layouts[handler.schema].len()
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
