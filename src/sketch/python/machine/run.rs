//! The loop that runs instructions.

use std::mem::take;

use super::Machine;
use crate::sketch::halt::Halt;
use crate::sketch::python::code::{Code, Label, Op, Variable};
use crate::sketch::python::exception::Class;
use crate::sketch::python::limits;
use crate::sketch::python::object::{
    Datum, Frame, Heap, Kind, Object, Outcome, Spell, Stop, limit, mistake, type_error,
};
use crate::sketch::python::program::Program;
use crate::sketch::python::request::{Observer, Pause};
use crate::source::Origin;

/// A machine between two pauses. Its innermost frame and its objects are here, and go back at the pause.
pub struct Run<'a> {
    pub program: &'a Program,
    pub machine: &'a mut Machine,
    pub observer: &'a mut dyn Observer,
    pub heap: Heap<'a>,
    pub frame: Frame,
    pub code: &'a Code,
    turns: usize,
    /// The result stays on the stack, and is not made a value.
    pub keeps_result: bool,
    /// Set for the message of a failed assertion, in which any value may be shown.
    pub spell: Option<Spell<'a>>,
}

impl<'a> Run<'a> {
    pub fn new(program: &'a Program, machine: &'a mut Machine, observer: &'a mut dyn Observer) -> Self {
        let frame = machine.frames.pop().expect("a machine has a frame");
        let heap = Heap::new(&program.image, take(&mut machine.objects));
        let code = &program.image.codes[frame.code as usize];
        Self { program, machine, observer, heap, frame, code, turns: 0, keeps_result: false, spell: None }
    }

    /// Goes on from how the last instruction went, up to the next pause.
    pub fn finish(mut self, last: Outcome<()>) -> Result<Pause, (Halt, Origin)> {
        let mut outcome = last.map(|()| None);
        let end = loop {
            outcome = match outcome {
                Ok(None) => self.until_stopped().map(Some),
                Ok(Some(pause)) => break Ok(pause),
                Err(Stop::Halt(halt)) => break Err((halt, self.origin())),
                Err(Stop::Mistake(class, argument)) => {
                    self.mistake(class, argument).and_then(|exception| Err(Stop::Raise(exception)))
                }
                Err(Stop::Raise(exception)) => self.unwind(exception),
            };
        };
        self.machine.has_ended = !matches!(end, Ok(Pause::Asks(_)));
        self.machine.frames.push(self.frame);
        self.machine.objects = self.heap.objects;
        end
    }

    fn until_stopped(&mut self) -> Outcome<Pause> {
        loop {
            let code = self.code;
            let op = &code.instructions[self.frame.next as usize].op;
            self.frame.next += 1;
            self.heap.charge(1)?;
            if let Some(pause) = self.step(op)? {
                return Ok(pause);
            }
        }
    }

    pub fn origin(&self) -> Origin {
        super::place(&self.program.image, [&self.frame].into_iter().chain(self.machine.frames.iter().rev())).1
    }

    pub fn push(&mut self, datum: Datum) {
        self.frame.slots.push(datum);
    }

    pub fn pop(&mut self) -> Datum {
        self.frame.slots.pop().expect("the compiler keeps the stack in balance")
    }

    pub fn pop_many(&mut self, count: usize) -> Vec<Datum> {
        self.frame.slots.split_off(self.frame.slots.len() - count)
    }

    pub fn pop_array<const N: usize>(&mut self) -> [Datum; N] {
        let mut items = std::array::from_fn(|_| self.pop());
        items.reverse();
        items
    }

    pub fn top(&self) -> &Datum {
        self.frame.slots.last().expect("the compiler keeps the stack in balance")
    }

    pub fn jump(&mut self, label: Label) {
        self.frame.next = self.code.labels[label as usize];
    }

    fn load(&self, variable: Variable) -> Outcome {
        let held = &self.frame.slots[variable.slot as usize];
        let datum = if variable.is_shared
            && let Some(Object::Cell(inner)) = self.heap.get(held)
        {
            inner
        } else {
            held
        };
        if !matches!(datum, Datum::Unbound) {
            return Ok(datum.clone());
        }
        let name = self.code.variables[variable.slot as usize].as_deref().unwrap_or_default();
        let (class, place) = if self.code.captures.contains(&variable.slot) {
            (Class::NameError, "free")
        } else {
            (Class::UnboundLocalError, "local")
        };
        mistake(
            class,
            format!("cannot access {place} variable '{name}' where it is not associated with a value"),
        )
    }

    fn store(&mut self, variable: Variable, datum: Datum) -> Outcome<()> {
        let slot = &mut self.frame.slots[variable.slot as usize];
        if variable.is_shared {
            *self.heap.get_mut(slot)? = Object::Cell(datum)
        } else {
            *slot = datum
        }
        Ok(())
    }

    /// Runs an instruction that moves data or control. The others give a value, or have an effect.
    #[inline]
    fn step(&mut self, op: &'a Op) -> Outcome<Option<Pause>> {
        match op {
            Op::Nothing => {}
            Op::Line(line) => self.observer.reached(self.frame.code, *line),
            Op::Constant(datum) => self.push(datum.clone()),
            Op::Global(index) => self.push(self.global(*index)?),
            Op::Load(variable) => self.push(self.load(*variable)?),
            Op::Store(variable) => {
                let datum = self.pop();
                self.store(*variable, datum)?;
            }
            Op::Clear(variable) => self.store(*variable, Datum::Unbound)?,
            Op::Share(slot) => {
                let slot = &mut self.frame.slots[*slot as usize];
                *slot = self.heap.make(Object::Cell(take(slot)))?;
            }
            Op::Capture(slot) => self.push(self.frame.slots[*slot as usize].clone()),
            Op::Pop => drop(self.pop()),
            Op::Copy(depth) => self.push(self.frame.slots[self.frame.slots.len() - 1 - depth].clone()),
            Op::Bury(depth) => {
                let from = self.frame.slots.len() - 1 - depth;
                self.frame.slots[from..].rotate_right(1);
            }
            Op::Jump(label) => self.jump(*label),
            Op::JumpIf(wanted, label) | Op::JumpOrPop(wanted, label) => {
                let jumps = self.heap.truth(self.top()) == *wanted;
                if !jumps || matches!(op, Op::JumpIf(..)) {
                    self.pop();
                }
                if jumps {
                    self.jump(*label);
                }
            }
            Op::Switch(labels) => {
                let index = self.pop().as_int().expect("the compiler stores the index");
                self.jump(labels[index as usize]);
            }
            Op::Turn { .. } => {
                self.turns += 1;
                if self.turns > limits::TURNS {
                    return limit(format!("a loop turned more than {} times within one step", limits::TURNS));
                }
            }
            Op::Next(slot, exit) => self.next(*slot, *exit)?,
            Op::Yield => self.suspend()?,
            Op::Return => return self.leave(),
            Op::Raise => {
                let raised = self.pop();
                return Err(Stop::Raise(self.raised(raised)?));
            }
            Op::Cause => {
                let cause = self.pop();
                if !matches!(self.heap.kind(&cause), Kind::None | Kind::Class | Kind::Exception(_)) {
                    return type_error("exception causes must derive from BaseException");
                }
            }
            Op::Call(shape) => {
                let (arguments, callee) = (self.arguments(shape)?, self.pop());
                return self.call(&callee, arguments);
            }
            Op::HasMethod(name) => self.heap.has_method(self.top(), name)?,
            Op::CallMethod(name, shape) => {
                let (arguments, receiver) = (self.arguments(shape)?, self.pop());
                self.call_method(receiver, name, arguments)?;
            }
            Op::Attribute(name) => match self.pop() {
                Datum::Function(function) if &**name == "calls" => {
                    return self.read_calls(function).map(Some);
                }
                owner => {
                    let value = self.heap.attribute(&owner, name)?;
                    self.push(value);
                }
            },
            Op::Note(part) => self.note(*part),
            Op::Forget(parts) => self.machine.notes.forget(parts),
            Op::Fail(assertion) => return Ok(Some(Pause::Failed(self.failure(*assertion)))),
            Op::Sql(_)
            | Op::Begin(_)
            | Op::Leave { .. }
            | Op::BeginAtomic
            | Op::LeaveAtomic
            | Op::Hand { .. }
            | Op::Choose
            | Op::Fresh
            | Op::Sleep(_)
            | Op::Cache { .. }
            | Op::Calls(_) => {
                return self.request(op).map(Some);
            }
            _ => {
                if let Some(result) = self.compute(op)? {
                    self.push(result);
                }
            }
        }
        Ok(None)
    }

    pub fn global(&self, index: u32) -> Outcome {
        match self.program.image.globals.get(index as usize).unwrap_or(&Datum::Unbound) {
            Datum::Unbound => mistake(Class::NameError, "a top-level name is used before it is defined"),
            datum => Ok(datum.clone()),
        }
    }
}
