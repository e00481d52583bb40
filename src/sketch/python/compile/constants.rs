//! What is computed once, by the machine itself: top-level values, defaults and durations.

use std::mem::take;

use ruff_python_ast::{Expr, Number, Stmt};
use ruff_text_size::Ranged;

use super::options::Setting;
use super::{Compiler, bound_names};
use crate::sketch::python::code::{CodeId, DurationId, Op};
use crate::sketch::python::exception::Class;
use crate::sketch::python::limits;
use crate::sketch::python::load::{Definition, Meaning};
use crate::sketch::python::machine::Machine;
use crate::sketch::python::object::{Datum, Heap};
use crate::sketch::value::{Decimal, Value};
use crate::source::{Diagnostic, Origin};

/// Code that runs once all functions are compiled.
#[derive(Default)]
pub struct Pending<'a> {
    /// In order. Each gives a list, with an item for each of its globals.
    globals: Vec<(CodeId, Vec<u32>)>,
    durations: Vec<(CodeId, &'static str, Origin)>,
    pub settings: Vec<Setting<'a>>,
}

impl<'a> Compiler<'a> {
    pub fn constant_code(&mut self, node: impl Ranged, write: impl FnOnce(&mut Self)) -> CodeId {
        let code = self.open_new("<constant>", node.range());
        self.unit().is_constant = true;
        write(self);
        self.emit(Op::Return, node);
        self.close();
        code
    }

    pub fn top_level(&mut self, definition: &'a Definition) {
        let (statement, mut globals) = (definition.statement(), Vec::from_iter(definition.globals.clone()));
        let code = self.constant_code(statement, |compiler| {
            match (statement, globals.first().map(|first| &compiler.modules.globals[*first as usize].meaning))
            {
                (Stmt::FunctionDef(function), Some(Meaning::Function(id))) => {
                    compiler.constant(Datum::Function(*id), statement);
                    function
                        .parameters
                        .iter_non_variadic_params()
                        .filter_map(|parameter| parameter.default())
                        .for_each(|default| compiler.expression(default));
                    globals.extend(
                        compiler.program.image.codes[*id as usize].parameters.defaults.iter().flatten(),
                    );
                }
                (Stmt::Assign(assignment), _) => {
                    compiler.top_level_assignment(&assignment.targets, &assignment.value)
                }
                (Stmt::AnnAssign(assignment), _) if let Some(value) = &assignment.value => {
                    compiler.top_level_assignment(std::slice::from_ref(&assignment.target), value)
                }
                _ => unreachable!("nothing else is a definition"),
            }
            compiler.emit(Op::List(globals.len()), statement);
        });
        self.pending.globals.push((code, globals));
    }

    fn top_level_assignment(&mut self, targets: &'a [Expr], value: &'a Expr) {
        let names: Vec<_> = targets.iter().flat_map(bound_names).collect();
        self.expression(value);
        self.declare_variables(None, names.iter().map(|name| name.id.as_str()).collect(), value);
        self.assign_all(targets);
        names.iter().for_each(|name| self.load(&name.id, name.range));
    }

    /// A number of seconds. Here alone it may be written with a point, as in `sleep(0.1)`.
    pub fn seconds(&mut self, expression: &'a Expr) {
        match expression.as_number_literal_expr().map(|literal| &literal.value) {
            Some(Number::Float(seconds)) if (seconds * 1e3).round() / 1e3 == *seconds => {
                self.constant(
                    Datum::Fixed(Value::Decimal(Decimal {
                        digits: (seconds * 1e3).round() as i128,
                        scale: 3,
                    })),
                    expression,
                );
            }
            Some(Number::Float(_)) => {
                self.refuse(expression, "a duration is a whole number of milliseconds", "round it")
            }
            _ => self.expression(expression),
        }
    }

    pub fn duration(&mut self, name: &'static str, expression: &'a Expr) -> DurationId {
        let code = self.constant_code(expression, |compiler| compiler.seconds(expression));
        self.pending.durations.push((code, name, self.file.origin(expression)));
        self.pending.durations.len() as DurationId - 1
    }

    /// Checks a duration, and lists it in the program.
    pub fn milliseconds(&mut self, name: &str, seconds: &Datum, origin: Origin) -> Option<i64> {
        let milliseconds = match seconds {
            Datum::Fixed(Value::None) if name != "sleep" => return None,
            Datum::Fixed(Value::Int(seconds)) => seconds.checked_mul(1000),
            Datum::Fixed(Value::Decimal(seconds)) => seconds.digits.try_into().ok(),
            _ => None,
        };
        let least = i64::from(name == "ttl");
        let milliseconds = milliseconds.filter(|found| (least..=limits::SECONDS * 1000).contains(found));
        match milliseconds {
            Some(0) => {}
            Some(milliseconds) => self.program.durations.push(milliseconds),
            None => {
                let from = if least == 0 { "from 0" } else { "above 0 and" };
                self.report(Diagnostic::new(
                    origin,
                    format!("`{name}` takes a number of seconds, {from} up to {}", limits::SECONDS),
                ));
            }
        }
        milliseconds
    }

    pub fn evaluate(&mut self, code: CodeId) -> Option<Datum> {
        let has_errors = self.plan_failed || !self.diagnostics.is_empty();
        match Machine::evaluate(&mut self.program, code) {
            Ok(datum) => return Some(datum),
            // That is what refused code raises.
            Err((_, Some(Class::NameError))) if has_errors => {}
            Err((diagnostic, _)) => self.report(diagnostic),
        }
        None
    }

    pub fn items_of(&self, collection: &Datum) -> Option<Vec<Datum>> {
        Heap::new(&self.program.image, Vec::new()).items(collection).ok()
    }

    pub fn evaluate_constants(&mut self) {
        let Pending { globals, durations, settings } = take(&mut self.pending);
        self.program.image.durations = vec![None; durations.len()];
        for (code, globals) in globals {
            let values = self.evaluate(code).and_then(|list| self.items_of(&list)).unwrap_or_default();
            globals
                .into_iter()
                .zip(values)
                .for_each(|(global, value)| self.program.image.globals[global as usize] = value);
            if self.program.image.frozen.len() > limits::WEIGHT {
                let origin = self.program.image.codes[code as usize].instructions[0].origin;
                return self.report(Diagnostic::new(
                    origin,
                    format!("the top level holds more than {} lists, sets and dicts", limits::WEIGHT),
                ));
            }
        }
        for (index, (code, name, origin)) in durations.into_iter().enumerate() {
            self.program.image.durations[index] =
                self.evaluate(code).and_then(|seconds| self.milliseconds(name, &seconds, origin));
        }
        settings.into_iter().for_each(|setting| self.apply(&setting));
        self.program.durations.sort_unstable();
    }
}
