//! Runs a function, and pauses at each effect.

mod call;
mod effect;
mod explain;
mod operate;
mod raise;
mod run;
mod settle;

use std::sync::Arc;

use itertools::Itertools;

use self::explain::Notes;
use self::run::Run;
use super::code::{CodeId, Image};
use super::exception::{Class, Exception};
use super::object::{Datum, Frame, Heap, Object};
use super::program::Program;
use super::request::{Observer, Pause};
use super::role::FunctionId;
use crate::sketch::halt::Halt;
use crate::sketch::value::Value;
use crate::source::{Diagnostic, Origin};

/// One run of a function. Once settled, it is canonical: dead variables are gone, and machines that will behave
/// alike are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Machine {
    frames: Vec<Frame>,
    objects: Vec<Object>,
    is_in_atomic: bool,
    has_ended: bool,
    notes: Notes,
}

impl Machine {
    /// Runs up to the first pause. `arguments` has a value for each parameter.
    pub fn start(
        program: &Program,
        function: FunctionId,
        arguments: &[Value],
        observer: &mut dyn Observer,
    ) -> Result<(Self, Pause), (Halt, Origin)> {
        let mut machine = Self::entering(&program.image, function);
        let mut run = Run::new(program, &mut machine, observer);
        let entered = arguments.iter().enumerate().try_for_each(|(slot, argument)| {
            run.frame.slots[slot] = run.heap.import(argument)?;
            Ok(())
        });
        let pause = run.finish(entered)?;
        Ok((machine, pause))
    }

    /// Answers the request at which it paused, and runs up to the next pause.
    pub fn resume(
        &mut self,
        program: &Program,
        answer: Result<Value, Exception>,
        observer: &mut dyn Observer,
    ) -> Result<Pause, (Halt, Origin)> {
        assert!(!self.has_ended, "only a machine that asks can be answered");
        let mut run = Run::new(program, self, observer);
        let answered = run.take_answer(answer);
        run.finish(answered)
    }

    /// The call, `with`, `return` or `raise` at which it has paused or ended, and the function that holds it.
    pub fn place(&self, program: &Program) -> (FunctionId, Origin) {
        place(&program.image, self.frames.iter().rev())
    }

    /// The variables of the innermost function that have a value.
    pub fn variables(&self, program: &Program) -> Vec<(Arc<str>, Value)> {
        let Some(frame) = self.frames.iter().rfind(|frame| (frame.code as usize) < program.functions.len())
        else {
            return Vec::new();
        };
        let heap = Heap::new(&program.image, self.objects.clone());
        let named = |(name, datum): (&Option<Arc<str>>, &Datum)| {
            let datum = if let Some(Object::Cell(inner)) = heap.get(datum) { inner } else { datum };
            Some((name.clone().filter(|_| *datum != Datum::Unbound)?, heap.export_loosely(datum).ok()?))
        };
        program.image.codes[frame.code as usize]
            .variables
            .iter()
            .zip(&frame.slots)
            .filter_map(named)
            .collect()
    }

    fn entering(image: &Image, code: CodeId) -> Self {
        Self { frames: vec![call::new_frame(image, code)], ..Self::default() }
    }

    /// Runs an expression of the top level, and makes its value part of the program. An error comes with the class
    /// of its exception, if it is one.
    pub(super) fn evaluate(
        program: &mut Program,
        code: CodeId,
    ) -> Result<Datum, (Diagnostic, Option<Class>)> {
        let (mut machine, mut silent) = (Self::entering(&program.image, code), ());
        let mut run = Run::new(program, &mut machine, &mut silent);
        run.keeps_result = true;
        let diagnostic = match run.finish(Ok(())) {
            Ok(Pause::Returned(_)) => return Ok(machine.freeze_result(&mut program.image)),
            Ok(Pause::Raised(exception)) => {
                let arguments = exception
                    .arguments
                    .iter()
                    .map(|argument| super::repr(argument, &|_| String::new()))
                    .join(", ");
                let message = format!("this raises {}({arguments})", program.class_name(exception.class));
                return Err((Diagnostic::new(exception.origin, message), Some(exception.class)));
            }
            Ok(Pause::Asks(_)) => Diagnostic::new(
                machine.place(program).1,
                "this has an effect, and cannot be part of a constant",
            )
            .help("set up data in a `@scenario`"),
            Ok(Pause::Failed(failure)) => {
                Diagnostic::new(failure.origin, "this fails while a constant is computed")
            }
            Err((Halt::Limit(why) | Halt::Unsupported(why), origin)) => Diagnostic::new(origin, why),
        };
        Err((diagnostic, None))
    }
}

/// The place of the innermost of these frames that the user wrote.
fn place<'a>(image: &Image, frames: impl Iterator<Item = &'a Frame>) -> (FunctionId, Origin) {
    let mut written = frames
        .map(|frame| (frame, &image.codes[frame.code as usize]))
        .filter(|(_, code)| !code.is_prelude)
        .peekable();
    let origin = written.peek().map(|(frame, code)| code.instructions[frame.next as usize - 1].origin);
    (written.find_map(|(_, code)| code.owner).unwrap_or_default(), origin.unwrap_or_default())
}
