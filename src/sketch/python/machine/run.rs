//! The loop that runs instructions, and the way of an exception.

use std::mem::take;

use ruff_python_ast::{CmpOp, Operator};

use super::Machine;
use crate::sketch::halt::Halt;
use crate::sketch::python::code::{Code, Label, Op, Variable};
use crate::sketch::python::exception::{Class, Exception};
use crate::sketch::python::limits;
use crate::sketch::python::object::{
    Datum, Frame, Generator, Heap, Kind, Object, Outcome, Spell, Stop, limit, mistake, type_error,
    unsupported,
};
use crate::sketch::python::program::Program;
use crate::sketch::python::request::{Observer, Pause};
use crate::sketch::value::Value;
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

    /// Runs an operator. It has no result yet if it calls the prelude.
    fn compute(&mut self, op: &Op) -> Outcome<Option<Datum>> {
        let nothing = |()| None;
        Ok(Some(match op {
            Op::Iterate | Op::Unary(_) | Op::ListToTuple | Op::Gather(_) | Op::Unpack { .. } | Op::Append => {
                let operand = self.pop();
                match op {
                    Op::Iterate => self.heap.iterate(&operand, false)?,
                    Op::Unary(op) => self.heap.unary(*op, &operand)?,
                    Op::ListToTuple => self.heap.items(&operand).and_then(|items| self.heap.tuple(items))?,
                    Op::Gather(most) if self.heap.kind(&operand) == Kind::Iterator => {
                        return self.call_prelude("_take", [operand, (*most).into()]).map(nothing);
                    }
                    Op::Unpack { targets, star } => {
                        self.frame
                            .slots
                            .extend(self.heap.unpack(&operand, *targets, *star)?.into_iter().rev());
                        return Ok(None);
                    }
                    Op::Append => return self.heap.add(&self.top().clone(), operand).map(nothing),
                    _ => operand,
                }
            }
            Op::List(count) | Op::Tuple(count) | Op::Set(count) | Op::Dict(count) | Op::Join(count) => {
                let items = self.pop_many(*count);
                match op {
                    Op::List(_) => self.heap.list(items)?,
                    Op::Tuple(_) => self.heap.tuple(items)?,
                    Op::Join(_) => self.heap.join("", &items)?,
                    Op::Set(_) => {
                        let set = self.heap.make(Object::Set(Vec::new()))?;
                        items.into_iter().try_for_each(|item| self.heap.add(&set, item)).map(|()| set)?
                    }
                    _ => {
                        let dict = self.heap.make(Object::Dict(Vec::new()))?;
                        items
                            .chunks(2)
                            .try_for_each(|pair| {
                                self.heap.change_item(&dict, &pair[0], Some(pair[1].clone()))
                            })
                            .map(|()| dict)?
                    }
                }
            }
            Op::Item(true) | Op::SetItem(true) | Op::DeleteItem(true) => {
                let (parts, whole) = (self.pop_array(), self.pop());
                if matches!(op, Op::Item(_)) {
                    return self.heap.slice(&whole, &parts).map(Some);
                }
                let value = matches!(op, Op::SetItem(_)).then(|| self.pop());
                return self.heap.change_slice(&whole, &parts, value).map(nothing);
            }
            Op::Closure { code, .. } => {
                let captured = self.pop_many(self.program.image.codes[*code as usize].captures.len());
                self.heap.make(Object::Closure(*code, captured))?
            }
            _ => {
                let [left, right] = self.pop_array();
                return self.combine(op, left, right);
            }
        }))
    }

    fn combine(&mut self, op: &Op, left: Datum, right: Datum) -> Outcome<Option<Datum>> {
        let nothing = |()| None;
        Ok(Some(match op {
            Op::Binary(op) => self.heap.binary(*op, &left, &right)?,
            Op::InPlace(op) => match (op, self.heap.kind(&left)) {
                (Operator::Add, Kind::List) => {
                    return self.call_prelude("_extended", [left, right]).map(nothing);
                }
                (Operator::BitOr, Kind::Dict) => {
                    return self.call_prelude("_updated", [left, right]).map(nothing);
                }
                _ => self.heap.in_place(*op, &left, &right)?,
            },
            Op::Compare(CmpOp::In) if self.heap.kind(&right) == Kind::Iterator => {
                return self.call_prelude("_contains", [left, right]).map(nothing);
            }
            Op::Compare(op) => self.heap.compare(*op, &left, &right)?.into(),
            Op::Item(_) => self.heap.item(&left, &right)?,
            Op::SetItem(_) | Op::DeleteItem(_) => {
                let value = matches!(op, Op::SetItem(_)).then(|| self.pop());
                return self.heap.change_item(&left, &right, value).map(nothing);
            }
            Op::Insert => return self.heap.change_item(&self.top().clone(), &left, Some(right)).map(nothing),
            Op::Merge { keywords } => {
                if self.heap.kind(&right) != Kind::Dict {
                    return type_error(format!("'{}' object is not a mapping", self.heap.type_name(&right)));
                }
                for (key, value) in self.heap.entries(&right).to_vec() {
                    if *keywords && self.heap.find(&left, &key)?.is_some() {
                        return type_error("got multiple values for a keyword argument");
                    }
                    self.heap.insert(&left, key, value)?;
                }
                left
            }
            Op::Format { conversion } => self.heap.text(&self.heap.format(
                &left,
                *conversion,
                self.heap.text_of(&right)?,
                self.spell,
            )?)?,
            Op::Matches => self.matches(&left, &right)?.into(),
            _ => unreachable!("{op:?} has no two operands"),
        }))
    }

    pub fn global(&self, index: u32) -> Outcome {
        match self.program.image.globals.get(index as usize).unwrap_or(&Datum::Unbound) {
            Datum::Unbound => mistake(Class::NameError, "a top-level name is used before it is defined"),
            datum => Ok(datum.clone()),
        }
    }

    fn matches(&mut self, exception: &Datum, classes: &Datum) -> Outcome<bool> {
        let classes = if self.heap.kind(classes) == Kind::Tuple {
            self.heap.items(classes)?
        } else {
            vec![classes.clone()]
        };
        classes.iter().try_fold(false, |found, class| match (self.heap.kind(exception), class) {
            (Kind::Exception(own), Datum::Class(class)) if !class.is_mistake() => {
                Ok(found || own.is_a(*class, &self.program.image.classes))
            }
            _ => unsupported("`except` names `Error`, its subclasses or `Exception`"),
        })
    }

    fn mistake(&mut self, class: Class, argument: Datum) -> Outcome {
        self.heap.make(Object::Exception {
            class,
            arguments: vec![argument],
            raised: Some((self.origin(), false)),
        })
    }

    /// The exception that `raise` makes of its operand.
    fn raised(&mut self, operand: Datum) -> Outcome {
        let (class, arguments) = match (&operand, self.heap.get(&operand)) {
            (_, Some(Object::Exception { raised: Some(_), .. })) => return Ok(operand),
            (_, Some(Object::Exception { class, arguments, .. })) => (*class, arguments.clone()),
            (Datum::Class(class), _) => (*class, Vec::new()),
            _ => return type_error("exceptions must derive from BaseException"),
        };
        let exception =
            Object::Exception { class, arguments, raised: Some((self.origin(), !self.code.is_prelude)) };
        match self.heap.get_mut(&operand) {
            Ok(object) => *object = exception,
            Err(_) => return self.heap.make(exception),
        }
        Ok(operand)
    }

    /// Goes to the nearest handler. With none, the frames stay, to tell where it ended.
    fn unwind(&mut self, mut exception: Datum) -> Outcome<Option<Pause>> {
        let codes = &self.program.image.codes;
        let handler =
            |frame: &Frame| codes[frame.code as usize].instructions[frame.next as usize - 1].handler;
        let frames = || [&self.frame].into_iter().chain(self.machine.frames.iter().rev());
        let left = frames().take_while(|frame| handler(frame).is_none()).count();
        let is_caught = left <= self.machine.frames.len();
        let leaves_generator = frames()
            .take(left)
            .any(|frame| frame.generator != Datum::Unbound && !codes[frame.code as usize].is_prelude);
        if self.heap.kind(&exception) == Kind::Exception(Class::StopIteration) {
            if leaves_generator {
                exception = self.mistake(Class::RuntimeError, "generator raised StopIteration".into())?;
            } else if frames().take(left).any(|frame| frame.generator != Datum::Unbound) {
                return unsupported("`next` runs out inside `map` or `filter`; give it a default");
            }
        }
        if !is_caught {
            let Some(Object::Exception { class, arguments, raised: Some((origin, is_deliberate)) }) =
                self.heap.get(&exception)
            else {
                unreachable!("only exceptions are raised")
            };
            let arguments = arguments
                .iter()
                .map(|argument| self.heap.export_loosely(argument))
                .collect::<Outcome<Vec<Value>>>()?;
            return Ok(Some(Pause::Raised(Exception {
                class: *class,
                arguments,
                is_deliberate: *is_deliberate,
                origin: *origin,
            })));
        }
        for _ in 0..left {
            let state = if self.code.is_prelude { Generator::Broken } else { Generator::Ended };
            let generator = self.pop_frame().generator;
            if generator != Datum::Unbound {
                *self.heap.get_mut(&generator)? = Object::Generator(state);
            }
        }
        self.jump(handler(&self.frame).expect("it is caught"));
        self.frame.slots.truncate(self.code.variables.len());
        self.push(exception);
        Ok(None)
    }
}
