//! What must be known of a definition's names before it is compiled.

use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_expr, walk_stmt};
use ruff_python_ast::{Comprehension, ExceptHandler, Expr, ExprCall, ExprContext, Parameter, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sketch::python::load::{Binding, bound_names};

#[derive(Default)]
struct Assigned<'a>(Vec<&'a str>);

impl<'a> Visitor<'a> for Assigned<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.0.push(&function.name),
            Stmt::ClassDef(class) => self.0.push(&class.name),
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx != ExprContext::Load => self.0.push(&name.id),
            Expr::Lambda(_) => {}
            _ => walk_expr(self, expression),
        }
    }

    fn visit_comprehension(&mut self, comprehension: &'a Comprehension) {
        comprehension.ifs.iter().chain([&comprehension.iter]).for_each(|inner| self.visit_expr(inner));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        self.0.extend(clause.name.as_deref());
        walk_except_handler(self, handler);
    }

    fn visit_alias(&mut self, alias: &'a ruff_python_ast::Alias) {
        self.0.push(alias.asname.as_ref().unwrap_or(&alias.name));
    }
}

/// The local variables of a function, other than its parameters.
pub fn assigned_in(body: &[Stmt]) -> Vec<&str> {
    let mut assigned = Assigned::default();
    assigned.visit_body(body);
    assigned.0
}

pub fn assigned_in_lambda(body: &Expr) -> Vec<&str> {
    let mut assigned = Assigned::default();
    assigned.visit_expr(body);
    assigned.0
}

/// A closure is *tight* if a built-in function uses it up on the spot, as in `any(x > n for x in xs)`. Then no
/// variable changes under it, and it can take copies. Only the others need variables to be shared.
#[derive(Default)]
pub struct Survey<'a> {
    pub tight: FxHashSet<TextRange>,
    /// How often each name is bound, in any scope, other than by an augmented assignment.
    pub bindings: FxHashMap<&'a str, usize>,
    /// The value of a plain assignment to each name.
    pub values: FxHashMap<&'a str, &'a Expr>,
    pub augmented: FxHashSet<&'a str>,
    calls: Vec<&'a ExprCall>,
    closures: Vec<&'a Expr>,
    walruses: FxHashSet<&'a str>,
    shared: FxHashSet<&'a str>,
}

impl<'a> Survey<'a> {
    pub fn of(definition: &'a Stmt, global: &dyn Fn(&str) -> Option<Binding>) -> Self {
        let mut survey = Self::default();
        survey.visit_stmt(definition);
        for call in std::mem::take(&mut survey.calls) {
            let (name, positional) = match &*call.func {
                Expr::Name(name)
                    if global(&name.id).is_none() && !survey.bindings.contains_key(name.id.as_str()) =>
                {
                    (name.id.as_str(), &call.arguments.args[..])
                }
                Expr::Attribute(method)
                    if matches!(method.attr.as_str(), "join" | "extend" | "update" | "sort") =>
                {
                    (method.attr.as_str(), &call.arguments.args[..])
                }
                _ => continue,
            };
            if let ("sum" | "next", [first, ..])
            | (
                "any" | "all" | "min" | "max" | "sorted" | "list" | "tuple" | "set" | "dict" | "join"
                | "extend" | "update",
                [first],
            ) = (name, positional)
            {
                survey.tight.extend(first.as_generator_expr().map(Ranged::range));
            }
            if let ("min" | "max" | "sorted" | "sort", Some(key)) = (name, call.arguments.find_keyword("key"))
            {
                survey.tight.extend(key.value.as_lambda_expr().map(Ranged::range));
            }
        }
        for closure in &survey.closures {
            let (free, is_tight) = (Mentioned::free_in(closure), survey.tight.contains(&closure.range()));
            let may_change = |name: &&str| !is_tight || survey.walruses.contains(name);
            let is_query =
                |name: &&str| matches!(global(name), Some(Binding::Library("sql" | "one" | "scalar")));
            if free.called_without_literal.iter().any(is_query) {
                // The text is elsewhere, and may have any `:name`.
                survey.shared.extend(survey.bindings.keys().copied().filter(may_change));
            }
            survey.shared.extend(free.names.into_iter().filter(may_change));
        }
        survey
    }

    pub fn is_shared(&self, name: &str) -> bool {
        self.shared.contains(name)
    }

    fn bind(&mut self, name: &'a str) {
        *self.bindings.entry(name).or_default() += 1;
    }
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::AugAssign(assignment) if let Expr::Name(name) = &*assignment.target => {
                self.augmented.insert(&name.id);
                return self.visit_expr(&assignment.value);
            }
            Stmt::Assign(assignment) if let [Expr::Name(name)] = &assignment.targets[..] => {
                self.values.insert(&name.id, &assignment.value);
            }
            _ => {}
        }
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx != ExprContext::Load => self.bind(&name.id),
            Expr::Named(walrus) => {
                self.walruses.extend(walrus.target.as_name_expr().map(|name| name.id.as_str()))
            }
            Expr::Call(call) => self.calls.push(call),
            Expr::Lambda(_) | Expr::Generator(_) => self.closures.push(expression),
            _ => {}
        }
        walk_expr(self, expression);
    }

    fn visit_parameter(&mut self, parameter: &'a Parameter) {
        self.bind(&parameter.name);
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        clause.name.iter().for_each(|name| self.bind(name));
        walk_except_handler(self, handler);
    }
}

/// Names, and whatever could be a `:name` in SQL.
#[derive(Default)]
struct Mentioned<'a> {
    names: Vec<&'a str>,
    /// The functions that are called with something other than a literal string first.
    called_without_literal: Vec<&'a str>,
}

impl<'a> Mentioned<'a> {
    /// What a closure may take from around it.
    fn free_in(closure: &'a Expr) -> Self {
        let (mut mentioned, mut own) = (Self::default(), Vec::new());
        mentioned.visit_expr(closure);
        match closure {
            Expr::Generator(generator) => own.extend(
                generator
                    .generators
                    .iter()
                    .flat_map(|clause| bound_names(&clause.target))
                    .map(|name| name.id.as_str()),
            ),
            Expr::Lambda(lambda) => own.extend(
                lambda
                    .parameters
                    .iter()
                    .flat_map(|all| all.iter())
                    .map(|parameter| parameter.name().as_str()),
            ),
            _ => {}
        }
        mentioned.names.retain(|name| !own.contains(name));
        mentioned
    }
}

impl<'a> Visitor<'a> for Mentioned<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) => self.names.push(&name.id),
            Expr::StringLiteral(literal) => {
                let word = |after: &'a str| {
                    after
                        .split(|letter: char| {
                            letter.is_ascii() && !letter.is_ascii_alphanumeric() && letter != '_'
                        })
                        .next()
                };
                self.names.extend(literal.value.to_str().split(':').skip(1).filter_map(word));
            }
            Expr::Call(call) if !call.arguments.args.first().is_some_and(Expr::is_string_literal_expr) => {
                self.called_without_literal.extend(call.func.as_name_expr().map(|name| name.id.as_str()));
                walk_expr(self, expression);
            }
            _ => walk_expr(self, expression),
        }
    }
}
