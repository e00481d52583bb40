//! The options of decorators.

use itertools::Itertools;
use ruff_python_ast::StmtFunctionDef;

use super::Compiler;
use crate::sketch::python::code::CodeId;
use crate::sketch::python::object::Datum;
use crate::sketch::python::role::{FunctionId, Retry, Role};
use crate::source::{Diagnostic, Origin, nearest};

/// The greatest `attempts`, `rounds` or bound.
const MOST: i64 = 100;

pub struct Setting<'a> {
    function: FunctionId,
    name: &'a str,
    code: CodeId,
    origin: Origin,
}

fn names(role: &Role) -> &'static [&'static str] {
    match role {
        Role::Plain | Role::Timer => &[],
        Role::Request { .. } => &["retry", "attempts", "backoff"],
        Role::Job { .. } => &["delivery", "attempts", "backoff", "dead_letter", "order_by"],
        Role::Service { .. } => &["key"],
        Role::Property { .. } => &["scenarios"],
        Role::Scenario { .. } => &["crashes", "duplicates", "delays", "rounds"],
    }
}

impl Setting<'_> {
    fn error(&self, demand: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.origin, format!("`{}` takes {demand}", self.name))
    }

    fn count(&self, value: &Datum, least: i64) -> Result<u32, Diagnostic> {
        let count = value.as_int().filter(|count| (least..=MOST).contains(count));
        count
            .map(|count| count as u32)
            .ok_or_else(|| self.error(format!("a whole number from {least} to {MOST}")))
    }

    fn one_of(&self, value: &Datum, words: &[&str], demand: &str) -> Result<usize, Diagnostic> {
        let written = value.as_text().map_or("", |text| text);
        let unknown = || self.error(demand).suggest(nearest(written, words.iter().copied()));
        words.iter().position(|word| *word == written).ok_or_else(unknown)
    }
}

impl<'a> Compiler<'a> {
    pub fn options(&mut self, function: FunctionId, written: &'a StmtFunctionDef) {
        let role = &self.modules.roles[function as usize];
        let Some(call) = written
            .decorator_list
            .first()
            .and_then(|decorator| decorator.expression.as_call_expr())
            .filter(|_| *role != Role::Plain)
        else {
            return;
        };
        let known = names(role);
        let help = if known.is_empty() {
            "it has no options".into()
        } else {
            format!("its options are {}", known.iter().map(|name| format!("`{name}=`")).join(", "))
        };
        for argument in &call.arguments.args {
            self.report(
                Diagnostic::new(self.file.origin(argument), "a decorator takes options by name").help(&help),
            );
        }
        for (index, keyword) in call.arguments.keywords.iter().enumerate() {
            let (name, value) = (keyword.arg.as_deref().unwrap_or("**"), &keyword.value);
            let error = |message: String| Diagnostic::new(self.file.origin(keyword), message);
            if !known.contains(&name) {
                self.report(
                    error(format!("a {} has no option `{name}`", role.noun()))
                        .help(&help)
                        .suggest(nearest(name, known.iter().copied())),
                );
            } else if call.arguments.keywords[..index]
                .iter()
                .any(|earlier| earlier.arg.as_deref() == Some(name))
            {
                self.report(error(format!("`{name}` is given twice")));
            } else {
                let code = self.constant_code(value, |compiler| {
                    if name == "backoff" { compiler.seconds(value) } else { compiler.expression(value) }
                });
                self.pending.settings.push(Setting { function, name, code, origin: self.file.origin(value) });
            }
        }
    }

    pub fn apply(&mut self, setting: &Setting) {
        let Some(value) = self.evaluate(setting.code) else { return };
        let mut role = self.program.functions[setting.function as usize].role.clone();
        match self.set(&mut role, setting, &value) {
            Ok(()) => self.program.functions[setting.function as usize].role = role,
            Err(diagnostic) => self.report(diagnostic),
        }
    }

    fn set(&mut self, role: &mut Role, setting: &Setting, value: &Datum) -> Result<(), Diagnostic> {
        let parameters = self.program.functions[setting.function as usize].parameters.clone();
        match (role, setting.name) {
            (_, "dead_letter" | "order_by" | "key" | "scenarios") if value.is_none() => {}
            (Role::Request { retry, .. }, "retry") => {
                *retry = [Retry::Always, Retry::Never][setting.one_of(
                    value,
                    &["always", "never"],
                    r#""always" or "never"; without it, the client may retry or give up"#,
                )?];
            }
            (Role::Job { at_most_once, .. }, "delivery") => {
                *at_most_once = setting.one_of(
                    value,
                    &["at_least_once", "at_most_once"],
                    r#""at_most_once", or "at_least_once", which is the default"#,
                )? == 1;
            }
            (Role::Request { attempts, .. } | Role::Job { attempts, .. }, "attempts") => {
                *attempts = setting.count(value, 1)?
            }
            (Role::Request { backoff, .. } | Role::Job { backoff, .. }, "backoff") => {
                *backoff = self.milliseconds("backoff", value, setting.origin).unwrap_or(0)
            }
            (Role::Job { dead_letter, .. }, "dead_letter") => {
                let job = self
                    .function_in(value, |role| matches!(role, Role::Job { .. }))
                    .ok_or_else(|| setting.error("a `@job`, named without quotes"))?;
                let target = &self.program.image.codes[job as usize].parameters;
                if target.names.len() != parameters.len() {
                    return Err(setting.error(format!(
                        "a job with as many parameters as this one, which has {}",
                        parameters.len()
                    )));
                }
                *dead_letter = Some(job);
            }
            (Role::Job { order_by: parameter, .. } | Role::Service { key: parameter }, _) => {
                let names = parameters.iter().map(|name| &**name).collect_vec();
                *parameter = Some(setting.one_of(value, &names, "the name of a parameter, as a string")?);
            }
            (Role::Property { scenarios, .. }, _) => {
                let listed = self.items_of(value).filter(|listed| !listed.is_empty());
                let ids = listed.and_then(|listed| {
                    listed
                        .iter()
                        .map(|item| self.function_in(item, |role| matches!(role, Role::Scenario { .. })))
                        .collect::<Option<Vec<_>>>()
                });
                *scenarios = Some(
                    ids.ok_or_else(|| {
                        setting.error("a list of one or more `@scenario` functions, named without quotes")
                    })?
                    .into_iter()
                    .sorted()
                    .dedup()
                    .collect(),
                );
            }
            (Role::Scenario { rounds, .. }, "rounds") => *rounds = setting.count(value, 0)?,
            (Role::Scenario { crashes, .. }, "crashes") => *crashes = Some(setting.count(value, 0)?),
            (Role::Scenario { duplicates, .. }, "duplicates") => *duplicates = Some(setting.count(value, 0)?),
            (Role::Scenario { delays, .. }, "delays") => *delays = Some(setting.count(value, 0)?),
            _ => unreachable!("the role has the option"),
        }
        Ok(())
    }

    fn function_in(&self, value: &Datum, fits: impl Fn(&Role) -> bool) -> Option<FunctionId> {
        let Datum::Function(id) = value else { return None };
        fits(&self.program.functions.get(*id as usize)?.role).then_some(*id)
    }
}
