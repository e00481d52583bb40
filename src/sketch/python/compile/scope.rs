//! Variables, and what a name stands for.

use itertools::Itertools;
use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::{Ranged, TextRange};

use super::Compiler;
use crate::sketch::python::code::{CodeId, Op, Parameters, Variable};
use crate::sketch::python::exception::Class;
use crate::sketch::python::library;
use crate::sketch::python::load::{Binding, Meaning};
use crate::sketch::python::object::{BUILTINS, Datum, PRELUDE_BUILTINS};
use crate::source::{Diagnostic, nearest};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resolved {
    Local,
    Constant(u32),
    /// With its global, unless it is built in.
    Function(CodeId, Option<u32>),
    Builtin(&'static str),
    Class(Class),
    Library(&'static str),
    Broken,
    Unknown,
}

fn instead_of(name: &str) -> Option<&'static str> {
    Some(match name {
        "print" | "logging" | "logger" => "a sketch prints nothing; a trace shows each step with its values",
        "float" | "Decimal" => "count in whole units such as cents, or compute with `numeric` in SQL",
        "datetime" | "timedelta" | "time" | "now" => "use `now()` and intervals in SQL",
        "uuid" | "uuid4" => "use `fresh()`",
        "random" => "use `choose(a, b, ...)`",
        "type" => "use `isinstance`",
        "frozenset" => "use `tuple(sorted(...))`",
        "AssertionError" => "a failed `assert` cannot be caught; to fail, write `assert False`",
        "BaseException" => "use `Exception`; a crash cannot be caught",
        _ if library::names().any(|other| other == name) => "add `from disproof import *` at the top",
        _ => return None,
    })
}

impl Compiler<'_> {
    /// Gives each default a global of its own.
    pub fn parameters(&mut self, written: &ast::Parameters) -> Parameters {
        for twice in written.iter().map(|parameter| parameter.name()).duplicates_by(|name| name.as_str()) {
            self.report(Diagnostic::new(
                self.file.origin(twice),
                format!("there are two parameters named `{twice}`"),
            ));
        }
        let globals = &mut self.program.image.globals;
        let mut new_global = || {
            globals.push(Datum::Unbound);
            globals.len() as u32 - 1
        };
        Parameters {
            names: written
                .iter_non_variadic_params()
                .map(|parameter| parameter.name().as_str().into())
                .collect(),
            defaults: written
                .iter_non_variadic_params()
                .map(|parameter| parameter.default().map(|_| new_global()))
                .collect(),
            positional: written.posonlyargs.len() + written.args.len(),
            first_keyword: written.posonlyargs.len(),
            has_rest: written.vararg.is_some(),
            has_options: written.kwarg.is_some(),
        }
    }

    /// Fills the scope of a function or lambda that has just been opened.
    pub fn declare_variables(
        &mut self,
        parameters: Option<&ast::Parameters>,
        assigned: Vec<&str>,
        node: impl Ranged,
    ) {
        if let Some(parameters) = parameters {
            let named = parameters.iter_non_variadic_params().map(|named| &named.parameter);
            for parameter in named.chain(parameters.vararg.as_deref()).chain(parameters.kwarg.as_deref()) {
                self.new_variable(&parameter.name, false, node.range());
            }
        }
        for name in assigned {
            if !self.unit().scopes[0].contains_key(name) {
                self.new_variable(name, false, node.range());
            }
        }
    }

    /// The code of a comprehension may run again, and must not find the old value then.
    pub fn new_variable(&mut self, name: &str, must_clear: bool, range: TextRange) {
        let (slot, is_shared) = (self.unit().slot(Some(name.into())), self.survey.is_shared(name));
        if must_clear {
            self.emit(Op::Clear(Variable { slot, is_shared: false }), range);
        }
        if is_shared {
            self.emit(Op::Share(slot), range);
        }
        self.unit()
            .scopes
            .last_mut()
            .expect("a unit has a scope")
            .insert(name.into(), Variable { slot, is_shared });
    }

    fn find(&self, name: &str) -> Option<(usize, Variable)> {
        self.units.iter().enumerate().rev().find_map(|(depth, unit)| {
            Some((depth, *unit.scopes.iter().rev().find_map(|scope| scope.get(name))?))
        })
    }

    /// A local variable, captured by each closure on the way to it.
    pub fn variable(&mut self, name: &str, range: TextRange) -> Option<Variable> {
        let (depth, mut variable) = self.find(name)?;
        if self.units[depth + 1..].iter().any(|unit| unit.is_constant) {
            let help = "write a number or a top-level constant; to pick between two, write the call twice";
            self.refuse(range, format!("a duration must be a constant, and `{name}` is a variable"), help);
            return Some(self.hidden());
        }
        for unit in &mut self.units[depth + 1..] {
            unit.captured.push(variable.slot);
            variable.slot = unit.slot(Some(name.into()));
            unit.code.captures.push(variable.slot);
            unit.scopes[0].insert(name.into(), variable);
        }
        Some(variable)
    }

    pub fn resolve(&self, name: &str) -> Resolved {
        let class = |name: &str, among: &[(&str, Class)]| {
            among.iter().find(|(other, _)| *other == name).map(|(_, class)| Resolved::Class(*class))
        };
        match self.modules.binding(self.file, name) {
            _ if self.find(name).is_some() => Resolved::Local,
            Some(Binding::Global(index)) => match self.modules.globals[index as usize].meaning {
                Meaning::Constant(_) => Resolved::Constant(index),
                Meaning::Function(id) => Resolved::Function(id, Some(index)),
                Meaning::Class(class) => Resolved::Class(class),
            },
            Some(Binding::Library(name)) => class(name, Class::LIBRARY).unwrap_or(Resolved::Library(name)),
            Some(Binding::Broken) => Resolved::Broken,
            None if name.starts_with('_') && !self.file.is_prelude() => Resolved::Unknown,
            None => (BUILTINS
                .iter()
                .chain(PRELUDE_BUILTINS)
                .find(|other| **other == name)
                .map(|name| Resolved::Builtin(name)))
            .or_else(|| self.program.image.prelude.get(name).map(|id| Resolved::Function(*id, None)))
            .or_else(|| class(name, Class::PYTHON))
            .unwrap_or(Resolved::Unknown),
        }
    }

    /// What an expression stands for, if it is a name.
    pub fn named(&self, expression: &Expr) -> Option<Resolved> {
        expression.as_name_expr().map(|name| self.resolve(&name.id))
    }

    pub fn load(&mut self, name: &str, range: TextRange) {
        match self.resolve(name) {
            Resolved::Local => {
                let variable = self.variable(name, range).expect("it is local");
                self.emit(Op::Load(variable), range);
            }
            Resolved::Constant(index) | Resolved::Function(_, Some(index)) if index >= self.horizon => {
                self.refuse(
                    range,
                    format!("`{name}` is used before it is defined"),
                    "move its definition up",
                );
            }
            Resolved::Constant(index) | Resolved::Function(_, Some(index)) => {
                self.emit(Op::Global(index), range)
            }
            Resolved::Function(id, None) => self.constant(Datum::Function(id), range),
            Resolved::Builtin(name) => self.constant(Datum::Builtin(name), range),
            Resolved::Class(class) => self.constant(Datum::Class(class), range),
            Resolved::Library(library) if library::FUNCTIONS.contains(&library) => {
                self.refuse(
                    range,
                    format!("`{name}` cannot be used as a value"),
                    "call it here, or pass a plain function that does",
                );
            }
            Resolved::Library(_) => self.refuse(
                range,
                format!("`{name}` is a decorator, and no variable has that name"),
                format!("write `@{name}` above a function"),
            ),
            Resolved::Broken => self.emit_broken(),
            Resolved::Unknown => {
                let unknown = Diagnostic::new(self.file.origin(range), format!("`{name}` is not defined"));
                self.reject(match instead_of(name) {
                    Some(help) => unknown.help(help),
                    None => unknown
                        .help("sketches have only some of Python's built-in names")
                        .suggest(self.nearest_name(name, true).as_deref()),
                });
            }
        }
    }

    pub fn nearest_name(&self, written: &str, with_builtins: bool) -> Option<String> {
        // Each search reads all names, so a file with thousands of errors would take long.
        const MOST_ERRORS: usize = 100;
        if self.diagnostics.len() > MOST_ERRORS {
            return None;
        }
        let locals = self.units.iter().flat_map(|unit| &unit.scopes).flat_map(|scope| scope.keys());
        let globals = self.modules.names[&self.file.index]
            .keys()
            .filter(|name| with_builtins || matches!(self.resolve(name), Resolved::Constant(_)));
        let builtins = self
            .program
            .image
            .prelude
            .keys()
            .map(|name| &**name)
            .chain(BUILTINS.iter().copied())
            .chain(["None", "True", "False"]);
        let builtins = builtins.filter(|name| with_builtins && !name.starts_with('_'));
        nearest(written, locals.chain(globals).map(String::as_str).chain(builtins)).map(String::from)
    }
}
