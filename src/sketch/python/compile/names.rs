//! What must be known of a definition's names before it is compiled.

use ruff_python_ast::visitor::{Visitor, walk_except_handler, walk_expr, walk_stmt};
use ruff_python_ast::{Comprehension, ExceptHandler, Expr, ExprCall, ExprContext, Parameter, Stmt};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::{FxHashMap, FxHashSet};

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
    shared: FxHashSet<String>,
}

impl<'a> Survey<'a> {
    pub fn of(definition: &'a Stmt, is_global: &dyn Fn(&str) -> bool) -> Self {
        let mut survey = Self::default();
        survey.visit_stmt(definition);
        for call in std::mem::take(&mut survey.calls) {
            let (name, positional) = match &*call.func {
                Expr::Name(name)
                    if !is_global(&name.id) && !survey.bindings.contains_key(name.id.as_str()) =>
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
            let (mut mentioned, is_tight) = (Mentioned::default(), survey.tight.contains(&closure.range()));
            mentioned.visit_expr(closure);
            survey.shared.extend(
                mentioned
                    .0
                    .into_iter()
                    .filter(|name| !is_tight || survey.walruses.contains(name))
                    .map(String::from),
            );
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
                drop(self.values.insert(&name.id, &assignment.value))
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
struct Mentioned<'a>(Vec<&'a str>);

impl<'a> Visitor<'a> for Mentioned<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) => self.0.push(&name.id),
            Expr::StringLiteral(literal) => {
                let word = |after: &'a str| {
                    after
                        .split(|letter: char| {
                            letter.is_ascii() && !letter.is_ascii_alphanumeric() && letter != '_'
                        })
                        .next()
                };
                self.0.extend(literal.value.to_str().split(':').skip(1).filter_map(word));
            }
            _ => walk_expr(self, expression),
        }
    }
}
