//! The numbers that stand for literals, functions and variables.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ir::Var;
use super::layout::Slot;
use crate::conseqa::model::{
    EffectId, InputId, Literal, MachineId, Model, ObjectId, SchemaId, StepId, TransactionId,
};
use crate::conseqa::system::value::{Kind, Value};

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
    pub fn of(slot: &Slot) -> Self {
        Self { name: slot.names[0].clone() }
    }

    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned() }
    }
}

#[derive(Default)]
pub struct Names {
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
    pub fn new(model: &Model) -> Self {
        Self { var_count: model.effects.len(), ..Self::default() }
    }

    pub fn vars(&mut self, count: usize) -> Range<Var> {
        self.var_count += count;
        self.var_count - count..self.var_count
    }

    /// One variable stands for all that an input returns.
    pub fn reply_var(&mut self, input: InputId) -> Var {
        let fresh = self.vars(1).start;
        *self.replies.entry(input).or_insert(fresh)
    }

    pub fn literal(&mut self, literal: &Literal) -> Value {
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

    pub fn head(&mut self, site: Site, slot: usize, head: Head) -> Value {
        *self.head_numbers.entry((site, slot)).or_insert_with(|| {
            self.heads.push((site, head));
            Value::number(self.heads.len() - 1)
        })
    }

    pub fn constant(&mut self, site: Site, slot: usize, head: Head) -> Value {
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
