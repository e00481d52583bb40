//! `assert`, and the text by which a failure is named and explained.

use std::ops::Range;

use ruff_python_ast::{Expr, ExprCall, StmtAssert};
use ruff_text_size::{Ranged, TextRange};

use super::scope::Resolved;
use super::writer::{ANY, Writer};
use super::{Compiler, bound_names};
use crate::sketch::python::code::{Assertion, Op, Part, Piece, Template};
use crate::sketch::python::object::Datum;

/// What to note at each turn of a generator in `all` or `any`.
pub struct Turn {
    variables: Vec<(String, u32)>,
    parts: Range<u32>,
}

impl<'a> Compiler<'a> {
    pub fn assertion(&mut self, assertion: &'a StmtAssert) {
        if assertion.test.as_tuple_expr().is_some_and(|tuple| !tuple.is_empty())
            || assertion.test.is_generator_expr()
        {
            return self.refuse(
                &*assertion.test,
                "this assertion can never fail",
                "a tuple or generator is always true; write `assert test, message` or `assert all(...)`",
            );
        }
        let (first, text) = (self.parts(), format!("assert {}", self.source(&assertion.test)));
        let (test, passed) = (self.template(&assertion.test, true), self.label());
        let id = self.program.image.assertions.len() as u32;
        self.program.image.assertions.push(Assertion { text, test });
        self.emit(Op::Forget(first..self.parts()), assertion);
        self.expression(&assertion.test);
        self.noted.clear();
        self.emit_all([Op::JumpIf(true, passed), Op::Fail(id)], assertion);
        let handler = self.unit().handler.take();
        match &assertion.msg {
            Some(message) => {
                self.expression(message);
                self.emit_all([Op::Constant("".into()), Op::Format { conversion: None }], assertion);
            }
            None => self.constant(Datum::NONE, assertion),
        }
        self.emit(Op::Return, assertion);
        self.unit().handler = handler;
        self.place(passed);
    }

    pub fn note_turn(&mut self, generator: TextRange) {
        let Some(Turn { variables, parts }) = self.turns.remove(&generator) else { return };
        self.emit(Op::Forget(parts), generator);
        for (name, part) in variables {
            self.load(&name, generator);
            self.emit_all([Op::Note(part), Op::Pop], generator);
        }
    }

    fn parts(&self) -> u32 {
        self.program.image.parts.len() as u32
    }

    fn add_part(&mut self, part: Part) -> u32 {
        self.program.image.parts.push(part);
        self.parts() - 1
    }

    fn template(&mut self, expression: &Expr, with_parts: bool) -> Template {
        let mut writer = Writer { compiler: self, with_parts, pieces: Vec::new() };
        writer.operand(expression, ANY);
        writer.pieces
    }

    /// The expression on one line, the same however it was laid out.
    fn source(&mut self, expression: &Expr) -> String {
        self.template(expression, false)
            .into_iter()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None })
            .collect()
    }

    pub fn part(&mut self, expression: &Expr) -> u32 {
        let mut writer = Writer { compiler: self, with_parts: true, pieces: Vec::new() };
        if matches!(expression, Expr::Call(_) | Expr::Attribute(_) | Expr::Subscript(_)) {
            writer.write(expression);
        }
        let (how, source) = (writer.pieces, self.source(expression));
        let last_turn = expression.as_call_expr().and_then(|call| self.last_turn(call));
        let part = self.add_part(Part { source, how, last_turn });
        self.noted.insert(expression.range(), part);
        part
    }

    fn last_turn(&mut self, call: &ExprCall) -> Option<(Vec<u32>, Template)> {
        let (Expr::Name(name), [Expr::Generator(generator)]) = (&*call.func, &call.arguments.args[..]) else {
            return None;
        };
        if !matches!((name.id.as_str(), self.resolve(&name.id)), ("all" | "any", Resolved::Function(_, None)))
        {
            return None;
        }
        let (first, names) =
            (self.parts(), generator.generators.iter().flat_map(|clause| bound_names(&clause.target)));
        let variables: Vec<_> = names
            .map(|name| {
                (name.id.to_string(), self.add_part(Part { source: name.id.to_string(), ..Part::default() }))
            })
            .collect();
        let (element, parts) =
            (self.template(&generator.elt, true), variables.iter().map(|(_, part)| *part).collect());
        self.turns.insert(generator.range, Turn { variables, parts: first..self.parts() });
        Some((parts, element))
    }
}
