//! Goes through the top level of each file, as Python would run it.

use std::sync::Arc;

use ruff_python_ast::{Expr, Stmt, StmtClassDef, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::syntax::{cleaned, reserved_letter};
use super::{Binding, Definition, File, Global, Meaning, Modules, bound_names, constant_text, is_filler};
use crate::sketch::python::exception::{Class, Declared};
use crate::sketch::python::role::Role;
use crate::sketch::python::{library, limits};
use crate::source::{Diagnostic, LoadError, Origin, Sources, nearest};

pub const IMPORTS: &str =
    "a sketch has `from disproof import *`, and `from other import name` for an `other.py` beside it";

pub struct Loader {
    pub modules: Modules,
    pub sources: Sources,
    /// The files whose top level is being read.
    pub open: Vec<u32>,
    /// A file is missing or is not Python, so that further errors would mislead.
    pub has_failed: bool,
    pub unreadable: Option<LoadError>,
}

impl Loader {
    pub fn load(mut sources: Sources) -> Result<(Modules, Sources), LoadError> {
        sources.files[0] = cleaned(&sources.files[0]);
        let mut loader = Self {
            modules: Modules::default(),
            sources,
            open: Vec::new(),
            has_failed: false,
            unreadable: None,
        };
        loader.module(0);
        if loader.modules.roles.len() > limits::FUNCTIONS {
            loader.fail(Diagnostic::new(
                Origin::default(),
                format!("the sketch has more than {} functions", limits::FUNCTIONS),
            ));
        }
        if loader.has_failed {
            return Err(loader
                .unreadable
                .unwrap_or_else(|| LoadError::new(loader.sources, loader.modules.diagnostics)));
        }
        loader.top_level(&File::prelude());
        Ok((loader.modules, loader.sources))
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.modules.diagnostics.push(diagnostic);
    }

    pub fn fail(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic);
        self.has_failed = true;
    }

    pub fn module(&mut self, index: u32) {
        let text = &self.sources.files[index as usize].text;
        self.modules.diagnostics.extend(reserved_letter(index, text));
        match File::parse(index, text) {
            Ok(file) => self.top_level(&Arc::new(file)),
            Err(errors) => errors.into_iter().for_each(|error| self.fail(error)),
        }
    }

    fn top_level(&mut self, file: &Arc<File>) {
        self.open.push(file.index);
        self.modules.names.entry(file.index).or_default();
        for (index, statement) in file.body.iter().enumerate().filter(|(_, statement)| !is_filler(statement))
        {
            let first = self.modules.globals.len() as u32;
            if self.statement(file, statement) {
                self.modules.definitions.push(Definition {
                    file: file.clone(),
                    index,
                    globals: first..self.modules.globals.len() as u32,
                });
            }
        }
        self.open.pop();
    }

    /// Whether it is a definition that has code to compile.
    fn statement(&mut self, file: &File, statement: &Stmt) -> bool {
        match statement {
            Stmt::FunctionDef(function) => {
                self.function(file, function);
                return true;
            }
            Stmt::Assign(assignment) => return self.constants(file, &assignment.targets, &assignment.value),
            Stmt::AnnAssign(assignment) => {
                return assignment.value.as_ref().is_some_and(|value| {
                    self.constants(file, std::slice::from_ref(&assignment.target), value)
                });
            }
            Stmt::ClassDef(class) => self.class(file, class),
            Stmt::ImportFrom(import) => self.import(file, import),
            Stmt::Import(import) => {
                self.report(
                    Diagnostic::new(file.origin(import), "`import` of a whole module is not supported")
                        .help(IMPORTS),
                );
                for alias in &import.names {
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    self.bind(
                        file,
                        name.split('.').next().unwrap_or_default(),
                        Binding::Broken,
                        file.origin(name),
                    );
                }
            }
            Stmt::Expr(alone)
                if let Expr::Call(call) = &*alone.value
                    && self.library_name(file, &call.func) == Some("schema") =>
            {
                self.schema(file, call)
            }
            Stmt::Expr(alone)
                if let Expr::Call(call) = &*alone.value
                    && let Expr::Name(name) = &*call.func
                    && self.modules.binding(file, &name.id).is_none()
                    && name.id == "schema" =>
            {
                self.fail(
                    Diagnostic::new(file.origin(name), "`schema` is not defined")
                        .help("add `from disproof import *` above it"),
                );
            }
            _ => {
                let message = "the top level has only imports, constants, `schema(...)`, functions and exception classes";
                self.report(
                    Diagnostic::new(file.origin(statement), message)
                        .help("set up data and start handlers in a `@scenario`"),
                );
            }
        }
        false
    }

    fn library_name(&self, file: &File, expression: &Expr) -> Option<&'static str> {
        match self.modules.binding(file, &expression.as_name_expr()?.id)? {
            Binding::Library(name) => Some(name),
            _ => None,
        }
    }

    pub fn bind(&mut self, file: &File, name: &str, binding: Binding, origin: Origin) {
        if let Some(old @ Binding::Global(index)) =
            self.modules.names.entry(file.index).or_default().insert(name.into(), binding)
            && old != binding
        {
            let twice = Diagnostic::new(origin, format!("`{name}` is defined twice"))
                .help("a top-level name is a constant; give one of them another name");
            self.report(twice.related(self.modules.globals[index as usize].origin, "first defined here"));
        }
    }

    fn define(&mut self, file: &File, name: &str, origin: Origin, meaning: Meaning) {
        self.modules.globals.push(Global { origin, meaning });
        self.bind(file, name, Binding::Global(self.modules.globals.len() as u32 - 1), origin);
    }

    fn constants(&mut self, file: &File, targets: &[Expr], value: &Expr) -> bool {
        let text = constant_text(file, value, &|name| self.modules.text_named(file, name));
        for target in targets {
            for name in bound_names(target) {
                self.define(
                    file,
                    &name.id,
                    file.origin(name),
                    Meaning::Constant(text.clone().filter(|_| target.is_name_expr())),
                );
            }
        }
        true
    }

    fn function(&mut self, file: &File, function: &StmtFunctionDef) {
        let mut role = Role::Plain;
        for (index, decorator) in function.decorator_list.iter().enumerate() {
            let named = decorator.expression.as_call_expr().map_or(&decorator.expression, |call| &call.func);
            let (written, found) = (&file.text[named.range()], self.library_name(file, named));
            let decorators = || library::DECORATORS.iter().map(|(name, _)| *name);
            let unknown =
                Diagnostic::new(file.origin(named), format!("`{written}` is not a decorator of sketches"));
            match library::DECORATORS.iter().find(|(name, _)| Some(*name) == found) {
                Some(_) if index > 0 => self.report(
                    Diagnostic::new(file.origin(decorator), "a function takes one decorator")
                        .help("write a second function, and share the code in a plain one"),
                ),
                Some((_, given)) => role = given.clone(),
                None if !decorators().any(|name| name == written) => {
                    self.report(
                        unknown
                            .help(format!(
                                "the decorators are {}",
                                decorators().collect::<Vec<_>>().join(", ")
                            ))
                            .suggest(nearest(written, decorators())),
                    );
                }
                None if self.modules.binding(file, written).is_some() => self
                    .report(unknown.help(format!("the sketch has defined its own `{written}`; rename that"))),
                None => self.fail(
                    Diagnostic::new(file.origin(named), format!("`{written}` is not defined"))
                        .help("add `from disproof import *` above it"),
                ),
            }
        }
        self.define(
            file,
            &function.name,
            file.origin(&function.name),
            Meaning::Function(self.modules.roles.len() as u32),
        );
        self.modules.roles.push(role);
    }

    fn class(&mut self, file: &File, class: &StmtClassDef) {
        let built_in =
            |name: &str| Class::LIBRARY.iter().find(|(other, _)| *other == name).map(|(_, class)| *class);
        let base = match class.bases() {
            [base @ Expr::Name(name)] if class.keywords().is_empty() && class.decorator_list.is_empty() => {
                match self.modules.meaning(file, &name.id) {
                    Some(Meaning::Class(class)) => Some(*class),
                    None if name.id == "Exception" => Some(Class::Exception),
                    _ => self.library_name(file, base).and_then(built_in),
                }
            }
            _ => None,
        };
        if base.is_none() || !class.body.iter().all(is_filler) {
            let help =
                format!("write `class {}(Error): pass`; keep data in a dict, a tuple or a table", class.name);
            self.report(
                Diagnostic::new(
                    file.origin(&class.name),
                    "a class can only name a kind of `Error`, and has no body",
                )
                .help(help),
            );
            return self.bind(file, &class.name, Binding::Broken, file.origin(&class.name));
        }
        self.define(
            file,
            &class.name,
            file.origin(&class.name),
            Meaning::Class(Class::Declared(self.modules.classes.len() as u32)),
        );
        self.modules.classes.extend(base.map(|base| Declared { name: class.name.as_str().into(), base }));
    }
}
