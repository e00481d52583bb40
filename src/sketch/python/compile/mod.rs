//! Turns parsed files into a [`Program`], and refuses what cannot be run as CPython would.

mod assertion;
mod call;
mod collection;
mod constants;
mod effect;
mod expression;
mod flow;
mod liveness;
mod names;
mod options;
mod query;
mod reach;
mod rules;
mod scope;
mod statement;
mod unit;
mod writer;

use std::ops::Range;

use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashMap;

use self::assertion::Turn;
use self::constants::Pending;
use self::names::Survey;
use self::unit::Unit;
use super::code::{Code, CodeId, Image, Op};
use super::load::{Definition, File, Modules, bound_names};
use super::object::Datum;
use super::program::{Function, Program, Reach, Signature};
use super::role::{FunctionId, Role};
use crate::sketch::snippet::Snippet;
use crate::source::{Diagnostic, Origin};

struct Compiler<'a> {
    modules: &'a Modules,
    plan: &'a mut dyn FnMut(&Snippet) -> Option<Signature>,
    program: Program,
    diagnostics: Vec<Diagnostic>,
    /// The planner has reported errors of its own.
    plan_failed: bool,
    pending: Pending<'a>,
    regions: Vec<Region>,

    /// The definition that is being compiled.
    file: &'a File,
    owner: Option<FunctionId>,
    survey: Survey<'a>,
    /// Globals from here on have no value yet when this code runs.
    horizon: u32,
    /// Innermost last.
    units: Vec<Unit>,
    /// The expressions of the present assertion that are parts, and its generators that are explained.
    noted: FxHashMap<TextRange, u32>,
    turns: FxHashMap<TextRange, Turn>,
}

/// The body of a `with`.
struct Region {
    code: CodeId,
    instructions: Range<usize>,
    /// `None` for `cache.atomic()`.
    block: Option<u32>,
    origin: Origin,
}

impl Modules {
    /// `plan` is called once for each place that runs SQL. It gives `None` if it has reported errors of its own;
    /// then the result is an error too, which may be empty.
    pub fn compile(
        &self,
        plan: &mut dyn FnMut(&Snippet) -> Option<Signature>,
    ) -> Result<Program, Vec<Diagnostic>> {
        let image = Image {
            codes: self.roles.iter().map(|_| Code::default()).collect(),
            classes: self.classes.clone(),
            globals: vec![Datum::Unbound; self.globals.len()],
            ..Image::default()
        };
        let mut compiler = Compiler {
            modules: self,
            plan,
            program: Program { functions: Vec::new(), blocks: Vec::new(), durations: Vec::new(), image },
            diagnostics: self.diagnostics.clone(),
            plan_failed: false,
            pending: Pending::default(),
            regions: Vec::new(),
            file: &self.definitions[0].file,
            owner: None,
            survey: Survey::default(),
            horizon: 0,
            units: Vec::new(),
            noted: FxHashMap::default(),
            turns: FxHashMap::default(),
        };
        compiler.run();
        let Compiler { program, mut diagnostics, plan_failed, .. } = compiler;
        diagnostics.sort();
        diagnostics.dedup();
        if diagnostics.is_empty() && !plan_failed { Ok(program) } else { Err(diagnostics) }
    }
}

impl<'a> Compiler<'a> {
    fn run(&mut self) {
        let definitions = &self.modules.definitions;
        let functions = || {
            definitions
                .iter()
                .filter_map(|definition| Some((definition, definition.statement().as_function_def_stmt()?)))
                .zip(0..)
        };
        for ((definition, function), id) in functions() {
            self.file = &definition.file;
            self.declare(id, function);
        }
        let (prelude, written): (Vec<_>, Vec<_>) =
            definitions.iter().partition(|definition| definition.file.is_prelude());
        for definition in prelude.into_iter().chain(written) {
            self.begin(definition, definition.globals.start);
            self.top_level(definition);
        }
        for ((definition, function), id) in functions() {
            self.begin(definition, u32::MAX);
            self.options(id, function);
            self.owner = Some(id).filter(|_| !self.file.is_prelude());
            self.function(id, function);
        }
        self.evaluate_constants();
        self.check_roles();
    }

    fn begin(&mut self, definition: &'a Definition, horizon: u32) {
        (self.file, self.owner, self.horizon) = (&definition.file, None, horizon);
        self.survey =
            Survey::of(definition.statement(), &|name| self.modules.binding(&definition.file, name));
    }

    /// Records what callers must know of a function.
    fn declare(&mut self, id: CodeId, function: &StmtFunctionDef) {
        let (name, role) = (function.name.as_str().into(), self.modules.roles[id as usize].clone());
        let parameters = self.parameters(&function.parameters);
        let origin = self.file.origin(&function.name);
        if function.is_async {
            self.report(
                Diagnostic::new(origin, "`async` is not supported")
                    .help("drop `async` and `await`; attempts interleave at each step anyway"),
            );
        }
        if matches!(role, Role::Property { .. } | Role::Scenario { .. }) && !function.parameters.is_empty() {
            self.report(Diagnostic::new(
                self.file.origin(&*function.parameters),
                format!("a {} takes no parameters", role.noun()),
            ));
        } else if role != Role::Plain && (parameters.has_rest || parameters.has_options) {
            self.report(
                Diagnostic::new(
                    self.file.origin(&*function.parameters),
                    format!("a {} names each of its parameters", role.noun()),
                )
                .help("pass a list or a dict as one argument"),
            );
        }
        if self.file.is_prelude() {
            self.program.image.prelude.insert(name, id);
        } else {
            let docstring = docstring(&function.body).map(|text| text.trim().to_owned());
            let parameters = parameters.names.clone();
            self.program.functions.push(Function {
                name,
                parameters,
                docstring,
                origin,
                role,
                reach: Reach::default(),
                calls_are_read: false,
                lines: Vec::new(),
            });
        }
        self.program.image.codes[id as usize].parameters = parameters;
    }

    fn function(&mut self, id: CodeId, function: &'a StmtFunctionDef) {
        self.open(id, &function.name, &function.name);
        self.unit().code.parameters = self.program.image.codes[id as usize].parameters.clone();
        self.declare_variables(
            Some(&function.parameters),
            names::assigned_in(&function.body),
            &function.name,
        );
        self.body(&function.body);
        self.constant(Datum::NONE, &function.name);
        self.emit(Op::Return, &function.name);
        self.close();
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports an error in code, and writes what raises `NameError` in its place.
    fn reject(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic);
        self.emit_broken();
    }

    fn refuse(&mut self, node: impl Ranged, message: impl std::fmt::Display, help: impl std::fmt::Display) {
        self.reject(Diagnostic::new(self.file.origin(node), message).help(help));
    }

    fn emit_broken(&mut self) {
        self.emit(Op::Global(u32::MAX), TextRange::default());
    }
}

fn docstring(body: &[Stmt]) -> Option<&str> {
    match &*body.first()?.as_expr_stmt()?.value {
        Expr::StringLiteral(literal) => Some(literal.value.to_str()),
        _ => None,
    }
}
