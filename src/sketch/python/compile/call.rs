//! Calls of functions and methods, and their arguments.

use itertools::Itertools;
use ruff_python_ast::{Expr, ExprAttribute, ExprCall, Keyword};
use ruff_text_size::Ranged;

use super::Compiler;
use super::collection::Key;
use super::scope::Resolved;
use crate::sketch::python::code::{CodeId, Op, Shape};
use crate::sketch::python::object::{CHANGING_METHODS, Datum, methods};
use crate::source::{Diagnostic, nearest};

impl<'a> Compiler<'a> {
    pub fn call(&mut self, call: &'a ExprCall) {
        for twice in call
            .arguments
            .keywords
            .iter()
            .filter_map(|keyword| keyword.arg.as_ref())
            .duplicates_by(|name| name.as_str())
        {
            self.refuse(twice, format!("`{twice}` is given twice"), "remove one");
        }
        let (positional, keywords) = (&call.arguments.args[..], call.arguments.keywords.iter().collect_vec());
        match (&*call.func, self.named(&call.func)) {
            (_, Some(Resolved::Library(name))) => return self.library_call(name, call),
            (Expr::Attribute(method), _) => return self.method_call(method, call),
            (_, Some(Resolved::Function(id, global))) if global.is_none_or(|index| index < self.horizon) => {
                let role = &self.modules.roles[id as usize];
                match role.instead_of_calling() {
                    Some(help) => self.refuse(
                        call,
                        format!(
                            "the {} `{}` cannot be called directly",
                            role.noun(),
                            self.program.functions[id as usize].name
                        ),
                        help,
                    ),
                    None => {
                        self.check_arguments(id, positional, &keywords, call);
                        self.constant(Datum::Function(id), call);
                    }
                }
            }
            (callee, _) => self.expression(callee),
        }
        let shape = self.arguments(positional, &keywords, call);
        self.emit(Op::Call(shape), call);
    }

    fn method_call(&mut self, method: &'a ExprAttribute, call: &'a ExprCall) {
        let name = method.attr.as_str();
        match self.named(&method.value) {
            Some(Resolved::Library("cache")) => return self.cache_call(&method.attr, call),
            Some(Resolved::Function(..) | Resolved::Builtin(_) | Resolved::Class(_)) => {
                let help = "a handler or service has only `.calls`, which is a list; call a method on a value, not on its type";
                return self.refuse(
                    method,
                    format!("`{}` cannot be called", &self.file.text[method.range]),
                    help,
                );
            }
            Some(Resolved::Broken | Resolved::Unknown) => {}
            _ if !methods().any(|known| known == name) => {
                let unknown = Diagnostic::new(
                    self.file.origin(&method.attr),
                    format!("the method `.{name}` is not supported"),
                );
                self.reject(
                    unknown
                        .help("sketches have the common methods of strings, lists, sets and dicts")
                        .suggest(nearest(name, methods())),
                );
            }
            _ if CHANGING_METHODS.contains(&name) => self.check_changeable(&method.value),
            _ => {}
        }
        self.expression(&method.value);
        self.emit(Op::HasMethod(name.into()), method);
        let shape = self.arguments(&call.arguments.args, &call.arguments.keywords.iter().collect_vec(), call);
        self.emit(Op::CallMethod(name.into(), shape), call);
    }

    pub fn arguments(&mut self, positional: &'a [Expr], keywords: &[&'a Keyword], call: &ExprCall) -> Shape {
        let Some(names) = names_if_listed(positional, keywords) else {
            // CPython goes through a lone `*items` only after it has evaluated the keywords.
            let lone =
                positional.first().and_then(Expr::as_starred_expr).filter(|_| call.arguments.args.len() == 1);
            match lone {
                Some(starred) => self.expression(&starred.value),
                None => self.items(positional, Op::List, call.range()),
            }
            let entries = keywords
                .iter()
                .map(|keyword| (keyword.arg.as_deref().map_or(Key::Stars, Key::Keyword), &keyword.value));
            self.entries(entries.collect(), true, call.range());
            if let Some(starred) = lone {
                self.emit_all([Op::Bury(1), Op::List(0), Op::Bury(1)], starred);
                let labels = self.begin_loop(starred.range);
                self.emit(Op::Append, starred);
                self.end_loop(labels, starred.range);
                self.emit(Op::Bury(1), starred);
            }
            return Shape::Spread;
        };
        positional
            .iter()
            .chain(keywords.iter().map(|keyword| &keyword.value))
            .for_each(|argument| self.expression(argument));
        Shape::Listed { positional: positional.len(), keywords: names.into_iter().map(Into::into).collect() }
    }

    /// Checks that the arguments fit the function, unless a star hides them.
    pub fn check_arguments(
        &mut self,
        id: CodeId,
        positional: &[Expr],
        keywords: &[&Keyword],
        call: &ExprCall,
    ) {
        let Some(names) = names_if_listed(positional, keywords) else { return };
        let parameters = &self.program.image.codes[id as usize].parameters;
        let Err(why) = parameters.bind(positional.len(), names.iter().copied()) else { return };
        let known = || parameters.names.iter().map(|name| &**name);
        let likely =
            names.iter().find(|name| !known().contains(*name)).and_then(|name| nearest(name, known()));
        let function = self.program.functions.get(id as usize);
        let name = function.map_or(&self.file.text[call.func.range()], |function| &function.name);
        let misfit = Diagnostic::new(self.file.origin(call), format!("`{name}` {why}")).suggest(likely);
        self.reject(match function {
            Some(function) => misfit.related(function.origin, "defined here"),
            None => misfit,
        });
    }
}

/// The names of the keywords, if no argument has a star.
pub fn names_if_listed<'k>(positional: &[Expr], keywords: &[&'k Keyword]) -> Option<Vec<&'k str>> {
    keywords
        .iter()
        .map(|keyword| keyword.arg.as_deref())
        .collect::<Option<_>>()
        .filter(|_| !positional.iter().any(Expr::is_starred_expr))
}
