//! One piece of code while it is written.

use std::sync::Arc;

use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::flow::Block;
use super::{Compiler, liveness};
use crate::sketch::python::code::{Code, CodeId, Instruction, Label, Op, Variable};
use crate::sketch::python::limits;
use crate::sketch::python::object::Datum;
use crate::source::Diagnostic;

#[derive(Default)]
pub struct Unit {
    pub id: CodeId,
    pub code: Code,
    /// That of the function, and one for each open comprehension.
    pub scopes: Vec<FxHashMap<String, Variable>>,
    /// For each of `code.captures`, the slot in the unit around it.
    pub captured: Vec<u32>,
    pub blocks: Vec<Block>,
    pub handler: Option<Label>,
    /// It is computed once, and so cannot use the variables around it.
    pub is_constant: bool,
}

impl Unit {
    pub fn slot(&mut self, name: Option<Arc<str>>) -> u32 {
        self.code.variables.push(name);
        self.code.variables.len() as u32 - 1
    }
}

impl Compiler<'_> {
    pub fn unit(&mut self) -> &mut Unit {
        self.units.last_mut().expect("some code is open")
    }

    pub fn open(&mut self, id: CodeId, name: &str, node: impl Ranged) {
        let code = Code {
            name: name.into(),
            owner: self.owner,
            is_prelude: self.file.is_prelude(),
            ..Code::default()
        };
        self.units.push(Unit { id, code, scopes: vec![FxHashMap::default()], ..Unit::default() });
        self.emit(Op::Nothing, node);
    }

    pub fn open_new(&mut self, name: &str, node: impl Ranged) -> CodeId {
        let id = self.program.image.codes.len() as CodeId;
        self.program.image.codes.push(Code::default());
        self.open(id, name, node);
        id
    }

    /// Gives the slots that it captures from the unit around it.
    pub fn close(&mut self) -> Vec<u32> {
        let Unit { id, mut code, captured, .. } = self.units.pop().expect("some code is open");
        if code.variables.len() > limits::VARIABLES {
            let message =
                format!("this has more than {} variables, loops and `try` statements", limits::VARIABLES);
            self.report(Diagnostic::new(code.instructions[0].origin, message).help("split it up"));
            code.instructions.truncate(1);
            code.instructions.push(Instruction { op: Op::Global(u32::MAX), ..code.instructions[0] });
            self.regions.retain(|region| region.code != id);
        } else {
            code.live = liveness::live_after(&code);
        }
        self.program.image.codes[id as usize] = code;
        captured
    }

    pub fn emit(&mut self, op: Op, node: impl Ranged) {
        let (origin, unit) = (self.file.origin(node), self.unit());
        unit.code.instructions.push(Instruction { op, origin, handler: unit.handler });
    }

    pub fn emit_all<const N: usize>(&mut self, ops: [Op; N], node: impl Ranged) {
        ops.into_iter().for_each(|op| self.emit(op, node.range()));
    }

    pub fn constant(&mut self, datum: impl Into<Datum>, node: impl Ranged) {
        self.emit(Op::Constant(datum.into()), node);
    }

    pub fn label(&mut self) -> Label {
        self.unit().code.labels.push(0);
        self.unit().code.labels.len() as Label - 1
    }

    pub fn place(&mut self, label: Label) {
        let code = &mut self.unit().code;
        code.labels[label as usize] = code.instructions.len() as u32;
    }

    /// A variable without a name.
    pub fn hidden(&mut self) -> Variable {
        Variable { slot: self.unit().slot(None), is_shared: false }
    }
}
