//! The way of an exception, from `raise` to its handler.

use super::run::Run;
use crate::sketch::python::exception::{Class, Exception};
use crate::sketch::python::object::{
    Datum, Frame, Generator, Kind, Object, Outcome, type_error, unsupported,
};
use crate::sketch::python::request::Pause;
use crate::sketch::value::Value;

impl Run<'_> {
    pub fn matches(&mut self, exception: &Datum, classes: &Datum) -> Outcome<bool> {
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

    pub fn mistake(&mut self, class: Class, argument: Datum) -> Outcome {
        self.heap.make(Object::Exception {
            class,
            arguments: vec![argument],
            raised: Some((self.origin(), false)),
        })
    }

    /// The exception that `raise` makes of its operand.
    pub fn raised(&mut self, operand: Datum) -> Outcome {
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
    pub fn unwind(&mut self, mut exception: Datum) -> Outcome<Option<Pause>> {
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
