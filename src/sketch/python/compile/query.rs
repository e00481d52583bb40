//! `sql`, `one` and `scalar`.

use super::Compiler;
use super::call::names_if_listed;
use super::scope::Resolved;
use crate::sketch::python::code::{Gives, Op, Query};
use crate::sketch::python::load::constant_text;
use crate::sketch::python::program::Signature;
use crate::sketch::snippet::Snippet;
use crate::source::{Diagnostic, nearest};
use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall};
use ruff_text_size::{Ranged, TextRange};

impl<'a> Compiler<'a> {
    /// A local variable counts if it is assigned once.
    pub fn constant_text(&self, expression: &Expr) -> Option<Snippet> {
        let global = |name: &str| {
            self.modules.text_named(self.file, name).filter(|_| self.resolve(name) != Resolved::Local)
        };
        let local = |name: &str| {
            let is_fixed =
                self.survey.bindings.get(name) == Some(&1) && !self.survey.augmented.contains(name);
            constant_text(self.file, self.survey.values.get(name).filter(|_| is_fixed)?, &global)
        };
        constant_text(self.file, expression, &|name| global(name).or_else(|| local(name)))
    }

    pub fn query(&mut self, gives: Gives, call: &'a ExprCall) {
        let keywords = call.arguments.keywords.iter().collect_vec();
        let (Some((text, positional)), Some(names)) =
            (call.arguments.args.split_first(), names_if_listed(&call.arguments.args, &keywords))
        else {
            return self.refuse(
                call,
                "this takes SQL text, and then arguments without `*` or `**`",
                "write `:name` in the text, and pass `name=value`",
            );
        };
        let Some(snippet) = self.constant_text(text) else {
            if matches!(self.named(text), Some(Resolved::Unknown | Resolved::Broken)) {
                return self.expression(text);
            }
            return self.refuse(text, "the text of a statement must be a constant", "values are never spliced into SQL; write `:name` in a plain string, for the variable or keyword of that name");
        };
        if !text.is_string_literal_expr() {
            // The variable may have no value yet.
            self.expression(text);
            self.emit(Op::Pop, text);
        }
        let given = positional.iter().chain(keywords.iter().map(|keyword| &keyword.value)).collect_vec();
        given.iter().for_each(|argument| self.expression(argument));
        let Some(signature) = (self.plan)(&snippet) else {
            self.plan_failed = true;
            return self.emit_broken();
        };
        let keyword = |wanted: &str| {
            names.iter().position(|name| *name == wanted).map(|index| positional.len() + index)
        };
        let replica = keyword("replica")
            .filter(|index| given[*index].as_boolean_literal_expr().is_none_or(|literal| literal.value));
        let mut query = Query {
            statement: signature.id,
            is_plain_read: signature.is_plain_read,
            gives,
            taken: given.len(),
            arguments: Vec::new(),
            replica,
        };
        let errors = self.diagnostics.len();
        self.pick_arguments(&signature, &mut query, positional.len(), &names, call.range());
        let unused = (0..given.len())
            .find(|index| !query.arguments.contains(index) && Some(*index) != keyword("replica"));
        if let Some(index) = unused.filter(|_| errors == self.diagnostics.len()) {
            let placeholder = index
                .checked_sub(positional.len())
                .map_or(format!("${}", index + 1), |index| format!(":{}", names[index]));
            self.refuse(
                given[index],
                format!("the statement has no `{placeholder}` for this argument"),
                "`$1` takes the first argument by position, and `:name` a keyword or a variable",
            );
        }
        if gives != Gives::All && !signature.gives_rows {
            self.refuse(
                &*call.func,
                "this statement gives no rows",
                "add `returning`, or use `sql`, which gives how many rows changed",
            );
        }
        if replica.is_some() && !signature.is_plain_read {
            self.refuse(call, "a replica only runs a plain `select`", "remove `replica=True`");
        }
        self.emit(Op::Sql(Box::new(query)), call);
    }

    /// Finds each parameter among the arguments, or else pushes the variable of its name.
    fn pick_arguments(
        &mut self,
        signature: &Signature,
        query: &mut Query,
        positional: usize,
        keywords: &[&str],
        range: TextRange,
    ) {
        for (parameter, origin) in &signature.parameters {
            match parameter {
                Err(index) if *index < positional => query.arguments.push(*index),
                Err(index) => self.reject(
                    Diagnostic::new(*origin, format!("`${}` has no argument", index + 1))
                        .help("pass it by position, after the text"),
                ),
                Ok(name) if let Some(index) = keywords.iter().position(|keyword| keyword == name) => {
                    query.arguments.push(positional + index)
                }
                Ok(name)
                    if matches!(
                        self.resolve(name),
                        Resolved::Local | Resolved::Constant(_) | Resolved::Broken
                    ) =>
                {
                    self.load(name, range);
                    query.arguments.push(query.taken);
                    query.taken += 1;
                }
                Ok(name) => {
                    let likely = nearest(name, keywords.iter().copied())
                        .map(String::from)
                        .or_else(|| self.nearest_name(name, false));
                    let unknown = Diagnostic::new(
                        *origin,
                        format!("`:{name}` is neither a keyword argument nor a variable"),
                    );
                    self.reject(unknown.help(format!("pass `{name}=...`")).suggest(likely.as_deref()));
                }
            }
        }
    }
}
