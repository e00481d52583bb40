//! Calls of the library.

use itertools::Itertools;
use ruff_python_ast::{Expr, ExprCall, Identifier};
use ruff_text_size::Ranged;

use super::Compiler;
use super::call::names_if_listed;
use super::scope::Resolved;
use crate::sketch::python::code::{CacheVerb, Destination, Gives, Op, Parameters};
use crate::sketch::python::library::Verb;
use crate::sketch::python::object::Datum;
use crate::sketch::python::program::Reach;
use crate::sketch::python::request::Isolation;
use crate::source::{Diagnostic, nearest};

/// Each with its parameters, and how many of them must be given.
const CACHE: &[(&str, CacheVerb, &[&str], usize)] = &[
    ("get", CacheVerb::Get, &["key"], 1),
    ("incr", CacheVerb::Incr, &["key", "by"], 1),
    ("set", CacheVerb::Set, &["key", "value", "ttl", "nx"], 2),
    ("delete", CacheVerb::Delete, &["key", "only_if"], 1),
];

impl<'a> Compiler<'a> {
    pub fn library_call(&mut self, name: &str, call: &'a ExprCall) {
        match name {
            "sql" => self.query(Gives::All, call),
            "one" => self.query(Gives::One, call),
            "scalar" => self.query(Gives::Scalar, call),
            "send" => self.hand(Verb::Send, call),
            "outbox" => self.hand(Verb::Outbox, call),
            "call" => self.hand(Verb::Call, call),
            "start" => self.hand(Verb::Start, call),
            "choose" if call.arguments.args.is_empty() || !call.arguments.keywords.is_empty() => {
                self.refuse(
                    call,
                    "`choose` takes one or more options, by position",
                    "write `choose(a, b)` or `choose(*options)`",
                );
            }
            "choose" => {
                self.items(&call.arguments.args, Op::List, call.range());
                self.emit(Op::Choose, call);
            }
            "fresh" => {
                self.bound(call, &[], 0);
                self.emit(Op::Fresh, call);
            }
            "sleep" => {
                if let [(_, seconds)] = self.bound(call, &["seconds"], 1)[..] {
                    let duration = self.duration("sleep", seconds);
                    self.emit(Op::Sleep(duration), call);
                }
            }
            "transaction" => {
                self.refuse(call, "`transaction()` stands only after `with`", "write `with transaction():`")
            }
            "schema" => self.refuse(call, "`schema(...)` stands alone at the top level", "move it there"),
            _ => self.expression(&call.func),
        }
    }

    /// The arguments of a library function in the order in which they run, each with the index of its parameter.
    /// There are none if they do not fit.
    fn bound(&mut self, call: &'a ExprCall, names: &[&str], required: usize) -> Vec<(usize, &'a Expr)> {
        let (positional, keywords) = (&call.arguments.args, call.arguments.keywords.iter().collect_vec());
        let parameters = Parameters {
            names: names.iter().map(|name| (*name).into()).collect(),
            defaults: (0..names.len()).map(|index| (index >= required).then_some(0)).collect(),
            positional: names.len(),
            ..Parameters::default()
        };
        let given = names_if_listed(positional, &keywords).ok_or_else(|| "takes no `*` or `**`".to_owned());
        match given.and_then(|given| parameters.bind(positional.len(), given.into_iter())) {
            Ok(destinations) => {
                let slots = destinations
                    .into_iter()
                    .filter_map(|place| if let Destination::Slot(slot) = place { Some(slot) } else { None });
                slots.zip(positional.iter().chain(keywords.iter().map(|keyword| &keyword.value))).collect()
            }
            Err(why) => {
                let callee = &self.file.text[call.func.range()];
                self.refuse(
                    call,
                    format!("`{callee}` {why}"),
                    format!("it is `{callee}({})`", names.join(", ")),
                );
                Vec::new()
            }
        }
    }

    /// Writes the start of a `with`. Gives its block, which `cache.atomic()` does not have.
    pub fn enter(&mut self, context: &'a Expr) -> Option<Option<u32>> {
        match context.as_call_expr().map(|call| (call, &*call.func)) {
            Some((call, callee)) if self.named(callee) == Some(Resolved::Library("transaction")) => {
                let level = self.bound(call, &["level"], 0).first().map(|(_, level)| *level);
                if let Some(level) = level
                    && let Some(name) = self.constant_text(level)
                    && Isolation::named(&name.text).is_none()
                {
                    self.refuse(level, format!("`{}` is no isolation level", name.text), Isolation::HELP);
                }
                self.expression_or_none(level, call.range());
                let block = self.program.blocks.len() as u32;
                self.program.blocks.push(Reach::default());
                self.emit(Op::Begin(block), call);
                Some(Some(block))
            }
            Some((call, Expr::Attribute(method)))
                if &method.attr == "atomic"
                    && self.named(&method.value) == Some(Resolved::Library("cache")) =>
            {
                self.bound(call, &[], 0);
                self.emit(Op::BeginAtomic, call);
                Some(None)
            }
            Some((_, callee)) if self.named(callee) == Some(Resolved::Unknown) => {
                self.expression(callee);
                None
            }
            _ => {
                self.refuse(
                    context,
                    "`with` takes `transaction()` or `cache.atomic()`",
                    "for anything else, use `try` and `finally`",
                );
                None
            }
        }
    }

    pub fn cache_call(&mut self, method: &Identifier, call: &'a ExprCall) {
        let Some((_, verb, names, required)) = CACHE.iter().find(|(name, ..)| method == *name) else {
            if method == "atomic" {
                return self.refuse(
                    call,
                    "`cache.atomic()` stands only after `with`",
                    "write `with cache.atomic():`",
                );
            }
            let unknown = Diagnostic::new(self.file.origin(method), format!("the cache has no `{method}`"));
            return self.reject(
                unknown
                    .help("it has `get`, `set`, `incr`, `delete` and `atomic`")
                    .suggest(nearest(method, CACHE.iter().map(|(name, ..)| *name))),
            );
        };
        let (mut order, mut ttl) = (Vec::new(), None);
        for (parameter, argument) in self.bound(call, names, *required) {
            if names[parameter] == "ttl" {
                ttl = Some(self.duration("ttl", argument));
            } else {
                self.expression(argument);
                order.push(parameter);
            }
        }
        self.emit(Op::Cache { verb: *verb, order: order.into(), ttl }, call);
    }

    fn hand(&mut self, verb: Verb, call: &'a ExprCall) {
        const HELP: &str = "name the function first, and then its arguments, as in `send(pay, order_id)`";
        let Some((target, positional)) = call.arguments.args.split_first() else {
            return self.refuse(call, verb.demand(), HELP);
        };
        let option = match verb {
            Verb::Send | Verb::Outbox => call.arguments.find_keyword("wait"),
            Verb::Start => call.arguments.find_keyword("after"),
            Verb::Call => None,
        };
        let all = call.arguments.keywords.iter().collect_vec();
        let passed = all.iter().copied().filter(|keyword| Some(*keyword) != option).collect_vec();
        match self.named(target) {
            Some(Resolved::Function(id, _)) if verb.takes(&self.modules.roles[id as usize]) => {
                let function = &self.program.functions[id as usize];
                match option.and_then(|option| option.arg.as_ref()) {
                    Some(name) if function.parameters.iter().skip(positional.len()).any(|parameter| **parameter == **name) => {
                        self.refuse(name, format!("`{name}` is both an option here and a parameter of `{}`", function.name), "pass the argument by position");
                    }
                    _ => self.check_arguments(id, positional, &passed, call),
                }
                self.constant(Datum::Function(id), target);
            }
            Some(Resolved::Function(id, _)) => {
                let role = &self.modules.roles[id as usize];
                let message = format!("{}, and `{}` is a {}", verb.demand(), &self.file.text[target.range()], role.noun());
                self.refuse(target, message, role.instead_of_calling().unwrap_or("call it directly, or give it that decorator"));
            }
            _ if target.is_literal_expr() || target.as_call_expr().is_some_and(|inner| matches!(self.named(&inner.func), Some(Resolved::Function(id, _)) if self.modules.roles[id as usize].is_handler())) => {
                self.refuse(target, verb.demand(), HELP);
            }
            _ => self.expression(target),
        }
        let wait = option.filter(|_| verb != Verb::Start).map(|wait| self.duration("wait", &wait.value));
        let shape = self.arguments(positional, if verb == Verb::Start { &all } else { &passed }, call);
        self.emit(Op::Hand { verb, shape, wait }, call);
    }
}
