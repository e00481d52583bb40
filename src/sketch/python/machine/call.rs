//! Calls, returns and generators.

use std::mem::{replace, take};

use super::run::Run;
use crate::sketch::python::code::{CodeId, Destination, Image, Label, Op, Shape};
use crate::sketch::python::exception::Class;
use crate::sketch::python::limits;
use crate::sketch::python::object::{
    Arguments, Datum, Frame, Generator, Kind, Object, Outcome, limit, mistake, type_error, unsupported,
};
use crate::sketch::python::request::Pause;
use crate::sketch::python::role::Role;
use crate::sketch::value::Value;

/// All code starts with `Nothing`, so that a new frame has an instruction behind it like any other.
pub fn new_frame(image: &Image, code: CodeId) -> Frame {
    const STACK: usize = 4;
    let variables = image.codes[code as usize].variables.len();
    let mut slots = Vec::with_capacity(variables + STACK);
    slots.resize(variables, Datum::Unbound);
    Frame { code, next: 1, slots, generator: Datum::Unbound }
}

impl Run<'_> {
    pub fn arguments(&mut self, shape: &Shape) -> Outcome<Arguments> {
        if let Shape::Listed { positional, keywords } = shape {
            let keywords = keywords.iter().cloned().zip(self.pop_many(keywords.len())).collect();
            return Ok(Arguments { positional: self.pop_many(*positional), keywords });
        }
        let [list, dict] = self.pop_array();
        let keyword = |(key, value): &(Value, Datum)| match key {
            Value::Text(name) => Ok((name.clone(), value.clone())),
            _ => type_error("keywords must be strings"),
        };
        let keywords = self.heap.entries(&dict).iter().map(keyword).collect::<Outcome<_>>()?;
        Ok(Arguments { positional: self.heap.items(&list)?, keywords })
    }

    /// A frame with each parameter filled.
    pub fn bind(&mut self, id: CodeId, arguments: Arguments) -> Outcome<Frame> {
        let (code, mut frame) = (&self.program.image.codes[id as usize], new_frame(&self.program.image, id));
        let (parameters, Arguments { positional, keywords }) = (&code.parameters, arguments);
        self.heap.charge(code.variables.len())?;
        let (mut rest, mut options) = (Vec::new(), Vec::new());
        if keywords.is_empty()
            && positional.len() == parameters.names.len()
            && positional.len() == parameters.positional
        {
            frame.slots.iter_mut().zip(positional).for_each(|(slot, argument)| *slot = argument);
        } else {
            let destinations = parameters
                .bind(positional.len(), keywords.iter().map(|(name, _)| &**name))
                .or_else(|why| type_error(format!("{}() {why}", code.name)))?;
            let unnamed = positional.into_iter().map(|argument| (Value::None, argument));
            let named = keywords.into_iter().map(|(name, argument)| (Value::Text(name), argument));
            for (destination, (name, argument)) in destinations.into_iter().zip(unnamed.chain(named)) {
                match destination {
                    Destination::Slot(slot) => frame.slots[slot] = argument,
                    Destination::Rest => rest.push(argument),
                    Destination::Options => options.push((name, argument)),
                }
            }
            for (slot, default) in frame.slots.iter_mut().zip(&parameters.defaults) {
                if let (Datum::Unbound, Some(default)) = (&slot, default) {
                    *slot = self.global(*default)?;
                }
            }
        }
        if parameters.has_rest {
            frame.slots[parameters.names.len()] = self.heap.tuple(rest)?;
        }
        if parameters.has_options {
            frame.slots[parameters.names.len() + usize::from(parameters.has_rest)] =
                self.heap.make(Object::Dict(options))?;
        }
        Ok(frame)
    }

    pub fn call(&mut self, callee: &Datum, arguments: Arguments) -> Outcome<Option<Pause>> {
        match (callee, self.heap.get(callee)) {
            (Datum::Function(id), _) => {
                if let Some(function) = self.program.functions.get(*id as usize) {
                    if matches!(function.role, Role::Service { .. }) {
                        return self.call_service(*id, arguments).map(Some);
                    }
                    if let Some(help) = function.role.instead_of_calling() {
                        return unsupported(format!(
                            "the {} `{}` cannot be called directly; {help}",
                            function.role.noun(),
                            function.name
                        ));
                    }
                }
                self.enter(*id, Vec::new(), arguments)?;
            }
            (_, Some(Object::Closure(id, captured))) => self.enter(*id, captured.clone(), arguments)?,
            (_, Some(Object::Method(receiver, name))) => {
                self.call_method(receiver.clone(), &name.clone(), arguments)?
            }
            (Datum::Builtin(name), _) => {
                let result = self.heap.builtin(name, &arguments)?;
                self.push(result);
            }
            (Datum::Class(class), _) if arguments.keywords.is_empty() => {
                let exception = self.heap.exception(*class, arguments.positional)?;
                self.push(exception);
            }
            (Datum::Class(class), _) => {
                return type_error(format!(
                    "{}() takes no keyword arguments",
                    self.program.class_name(*class)
                ));
            }
            _ => return type_error(format!("'{}' object is not callable", self.heap.type_name(callee))),
        }
        Ok(None)
    }

    pub fn call_method(&mut self, receiver: Datum, name: &str, mut arguments: Arguments) -> Outcome<()> {
        let is_native = matches!(name, "append" | "add" | "get" | "items" | "keys" | "values");
        if !is_native
            && let Some(id) =
                self.program.image.prelude.get(format!("_{}_{name}", self.heap.type_name(&receiver)).as_str())
        {
            arguments.positional.insert(0, receiver);
            return self.enter(*id, Vec::new(), arguments);
        }
        let result = self.heap.method(&receiver, name, &arguments)?;
        self.push(result);
        Ok(())
    }

    pub fn call_prelude(&mut self, name: &str, arguments: [Datum; 2]) -> Outcome<()> {
        self.enter(
            self.program.image.prelude[name],
            Vec::new(),
            Arguments { positional: arguments.into(), keywords: Vec::new() },
        )
    }

    fn enter(&mut self, id: CodeId, captured: Vec<Datum>, arguments: Arguments) -> Outcome<()> {
        let (code, mut frame) = (&self.program.image.codes[id as usize], self.bind(id, arguments)?);
        code.captures.iter().zip(captured).for_each(|(slot, datum)| frame.slots[*slot as usize] = datum);
        if !code.is_generator {
            return self.push_frame(frame);
        }
        let generator = self.heap.make(Object::Generator(Generator::Waiting(frame)))?;
        self.push(generator);
        Ok(())
    }

    fn push_frame(&mut self, frame: Frame) -> Outcome<()> {
        if self.machine.frames.len() >= limits::FRAMES {
            return limit(format!("calls are nested more than {} deep", limits::FRAMES));
        }
        self.code = &self.program.image.codes[frame.code as usize];
        self.machine.frames.push(replace(&mut self.frame, frame));
        Ok(())
    }

    pub fn pop_frame(&mut self) -> Frame {
        let caller = self.machine.frames.pop().expect("there is a caller");
        self.code = &self.program.image.codes[caller.code as usize];
        replace(&mut self.frame, caller)
    }

    pub fn next(&mut self, slot: u32, exit: Label) -> Outcome<()> {
        let iterator = self.frame.slots[slot as usize].clone();
        debug_assert_eq!(self.heap.kind(&iterator), Kind::Iterator);
        let Object::Generator(state) = self.heap.get_mut(&iterator)? else {
            match self.heap.advance(&iterator)? {
                Some(item) => self.push(item),
                None => self.jump(exit),
            }
            return Ok(());
        };
        match state {
            Generator::Waiting(frame) => {
                let frame = Frame { generator: iterator, ..take(frame) };
                *state = Generator::Running;
                return self.push_frame(frame);
            }
            Generator::Running => return mistake(Class::ValueError, "generator already executing"),
            Generator::Broken => {
                return unsupported("an iterator is used again after an exception came out of it");
            }
            Generator::Ended => self.jump(exit),
        }
        Ok(())
    }

    pub fn suspend(&mut self) -> Outcome<()> {
        let (item, mut frame) = (self.pop(), self.pop_frame());
        let generator = take(&mut frame.generator);
        *self.heap.get_mut(&generator)? = Object::Generator(Generator::Waiting(frame));
        self.push(item);
        Ok(())
    }

    pub fn leave(&mut self) -> Outcome<Option<Pause>> {
        if self.machine.frames.is_empty() {
            return Ok(Some(Pause::Returned(if self.keeps_result {
                Value::None
            } else {
                self.heap.export(self.top())?
            })));
        }
        let (result, generator) = (self.pop(), self.pop_frame().generator);
        match self.code.instructions[self.frame.next as usize - 1].op {
            Op::Next(_, exit) => {
                *self.heap.get_mut(&generator)? = Object::Generator(Generator::Ended);
                self.jump(exit);
            }
            _ => self.push(result),
        }
        Ok(None)
    }
}
