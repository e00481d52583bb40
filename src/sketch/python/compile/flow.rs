//! Branches, loops, `try` and `with`, and the ways out of them.

use ruff_python_ast::{
    ExceptHandler, Expr, Stmt, StmtFor, StmtIf, StmtRaise, StmtReturn, StmtTry, StmtWhile, StmtWith, WithItem,
};
use ruff_text_size::{Ranged, TextRange};

use super::scope::Resolved;
use super::{Compiler, Region};
use crate::sketch::python::code::{Label, Op, Variable};
use crate::sketch::python::object::Datum;

/// What `break`, `continue` and `return` must pass through. `outside` is the handler around the block.
#[derive(Clone)]
pub enum Block {
    Loop {
        next: Label,
        exit: Label,
    },
    With {
        leave: Op,
        range: TextRange,
        outside: Option<Label>,
    },
    /// What a `finally` guards. Its code is written once, and ends by going to the route whose index is in `why`.
    Guarded {
        why: Variable,
        entry: Label,
        routes: Vec<Label>,
        outside: Option<Label>,
    },
    Except {
        exception: Variable,
        name: Option<Variable>,
    },
    Finally,
}

impl<'a> Compiler<'a> {
    fn within(&mut self, block: Block, write: impl FnOnce(&mut Self)) -> Block {
        self.unit().blocks.push(block);
        write(self);
        self.unit().blocks.pop().expect("it was pushed")
    }

    fn handled_by(&mut self, handler: Label, write: impl FnOnce(&mut Self)) {
        let outside = self.unit().handler.replace(handler);
        write(self);
        self.unit().handler = outside;
    }

    /// Jumps if the test is false.
    pub fn test(&mut self, test: &'a Expr, otherwise: Label) {
        // Without the jump, liveness sees that `while True` has no other way out.
        if !test.as_boolean_literal_expr().is_some_and(|literal| literal.value) {
            self.expression(test);
            self.emit(Op::JumpIf(false, otherwise), test);
        }
    }

    pub fn branch(&mut self, branch: &'a StmtIf) {
        let (end, rest) = (
            self.label(),
            branch.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..])),
        );
        for (test, body) in [(Some(&*branch.test), &branch.body[..])].into_iter().chain(rest) {
            let otherwise = self.label();
            test.into_iter().for_each(|test| self.test(test, otherwise));
            self.body(body);
            self.emit(Op::Jump(end), branch);
            self.place(otherwise);
        }
        self.place(end);
    }

    pub fn while_loop(&mut self, repeat: &'a StmtWhile) {
        let (next, done) = (self.label(), self.label());
        self.place(next);
        self.emit(Op::Turn { is_while: true }, TextRange::new(repeat.start(), repeat.test.end()));
        self.test(&repeat.test, done);
        self.loop_body((next, done), &repeat.body, &repeat.orelse, repeat.range);
    }

    pub fn for_loop(&mut self, repeat: &'a StmtFor) {
        if repeat.is_async {
            self.refuse(&*repeat.iter, "`async` is not supported", "drop it");
        }
        self.expression(&repeat.iter);
        let labels = self.begin_loop(repeat.iter.range());
        self.assign(&repeat.target);
        self.loop_body(labels, &repeat.body, &repeat.orelse, repeat.range);
    }

    /// Starts a loop over the top of the stack, and leaves an item there. Gives the labels of its next turn and its end.
    pub fn begin_loop(&mut self, range: TextRange) -> (Label, Label) {
        let (iterator, next, done) = (self.hidden(), self.label(), self.label());
        self.emit_all([Op::Iterate, Op::Store(iterator)], range);
        self.place(next);
        self.emit_all([Op::Turn { is_while: false }, Op::Next(iterator.slot, done)], range);
        (next, done)
    }

    pub fn end_loop(&mut self, (next, done): (Label, Label), range: TextRange) {
        self.emit(Op::Jump(next), range);
        self.place(done);
    }

    fn loop_body(&mut self, labels: (Label, Label), body: &'a [Stmt], orelse: &'a [Stmt], range: TextRange) {
        let exit = self.label();
        self.within(Block::Loop { next: labels.0, exit }, |compiler| compiler.body(body));
        self.end_loop(labels, range);
        self.body(orelse);
        self.place(exit);
    }

    /// Leaves all blocks but the first `kept`, and then runs `last`.
    fn leave_blocks<const N: usize>(&mut self, kept: usize, last: [Op; N], range: TextRange) {
        let handler = self.unit().handler;
        for index in (kept..self.unit().blocks.len()).rev() {
            let route = self.label();
            match &mut self.unit().blocks[index] {
                Block::With { leave, range, outside } => {
                    let (leave, range, outside) = (leave.clone(), *range, *outside);
                    self.unit().handler = outside;
                    self.emit_all([leave, Op::Pop], range);
                }
                Block::Guarded { why, entry, routes, outside } => {
                    let (ops, outside) =
                        ([Op::Constant(routes.len().into()), Op::Store(*why), Op::Jump(*entry)], *outside);
                    routes.push(route);
                    self.unit().handler = outside;
                    self.emit_all(ops, range);
                    self.place(route);
                }
                &mut Block::Except { name: Some(name), .. } => self.emit(Op::Clear(name), range),
                Block::Loop { .. } | Block::Except { .. } | Block::Finally => {}
            }
        }
        self.emit_all(last, range);
        self.unit().handler = handler;
    }

    /// `break` or `continue`.
    pub fn leave_turn(&mut self, statement: &Stmt) {
        match self.unit().blocks.iter().enumerate().rfind(|(_, block)| matches!(block, Block::Loop { .. })) {
            Some((index, &Block::Loop { next, exit })) => self.leave_blocks(
                index + 1,
                [Op::Jump(if statement.is_break_stmt() { exit } else { next })],
                statement.range(),
            ),
            _ => self.refuse(statement, "this is outside any loop", "use `return` to leave the function"),
        }
    }

    pub fn return_statement(&mut self, exit: &'a StmtReturn) {
        self.expression_or_none(exit.value.as_deref(), exit.range);
        if self.unit().blocks.iter().all(|block| matches!(block, Block::Loop { .. })) {
            return self.emit(Op::Return, exit);
        }
        let result = self.hidden();
        self.emit(Op::Store(result), exit);
        self.leave_blocks(0, [Op::Load(result), Op::Return], exit.range);
    }

    pub fn raise(&mut self, raise: &'a StmtRaise) {
        match (
            &raise.exc,
            self.unit().blocks.iter().rfind(|block| matches!(block, Block::Except { .. } | Block::Finally)),
        ) {
            (Some(exception), _) => self.expression(exception),
            (None, Some(&Block::Except { exception, .. })) => self.emit(Op::Load(exception), raise),
            (None, _) => self.refuse(
                raise,
                "a bare `raise` must stand in an `except` block",
                "catch the exception with `as error`, and `raise error`",
            ),
        }
        if let Some(cause) = &raise.cause {
            self.expression(cause);
            self.emit(Op::Cause, raise);
        }
        self.emit(Op::Raise, raise);
    }

    pub fn try_statement(&mut self, attempt: &'a StmtTry) {
        if attempt.finalbody.is_empty() {
            return self.try_except(attempt);
        }
        let (why, exception, range) = (self.hidden(), self.hidden(), attempt.range);
        let [entry, handler, again, end] = [(); 4].map(|()| self.label());
        let guarded = Block::Guarded { why, entry, routes: vec![end, again], outside: self.unit().handler };
        self.emit(Op::Clear(exception), range);
        let guarded = self.within(guarded, |compiler| {
            compiler.handled_by(handler, |compiler| compiler.try_except(attempt))
        });
        let Block::Guarded { routes, .. } = guarded else { unreachable!("it is the block that was given") };
        self.emit_all([Op::Constant(0_i64.into()), Op::Store(why), Op::Jump(entry)], range);
        self.place(handler);
        self.emit_all([Op::Store(exception), Op::Constant(1_i64.into()), Op::Store(why)], range);
        self.place(entry);
        self.within(Block::Finally, |compiler| compiler.body(&attempt.finalbody));
        self.emit_all([Op::Load(why), Op::Switch(routes.into())], range);
        self.place(again);
        self.emit_all([Op::Load(exception), Op::Raise], range);
        self.place(end);
    }

    fn try_except(&mut self, attempt: &'a StmtTry) {
        if attempt.handlers.is_empty() {
            return self.body(&attempt.body);
        }
        let (exception, handler, end) = (self.hidden(), self.label(), self.label());
        self.handled_by(handler, |compiler| compiler.body(&attempt.body));
        self.body(&attempt.orelse);
        self.emit(Op::Jump(end), attempt);
        self.place(handler);
        self.emit(Op::Store(exception), attempt);
        for (index, ExceptHandler::ExceptHandler(clause)) in attempt.handlers.iter().enumerate() {
            let (other, cleanup, head) =
                (self.label(), self.label(), TextRange::at(clause.start(), 6.into()));
            match &clause.type_ {
                _ if attempt.is_star => self.refuse(head, "`except*` is not supported", "use `except`"),
                Some(classes) => {
                    self.emit(Op::Load(exception), head);
                    self.caught_classes(classes);
                    self.emit_all([Op::Matches, Op::JumpIf(false, other)], &**classes);
                }
                None if index + 1 < attempt.handlers.len() => {
                    self.refuse(head, "a bare `except` must be the last", "move it down")
                }
                None => {}
            }
            let name = clause.name.as_ref().and_then(|name| self.variable(name, name.range));
            let write = |compiler: &mut Self| {
                drop(
                    compiler
                        .within(Block::Except { exception, name }, |compiler| compiler.body(&clause.body)),
                )
            };
            if let Some(name) = name {
                // Python unbinds the name, however the clause is left.
                self.emit_all([Op::Load(exception), Op::Store(name)], head);
                self.handled_by(cleanup, write);
                self.emit_all([Op::Clear(name), Op::Jump(end)], head);
                self.place(cleanup);
                self.emit_all([Op::Clear(name), Op::Raise], head);
            } else {
                write(self);
                self.emit(Op::Jump(end), head);
            }
            self.place(other);
        }
        self.emit_all([Op::Load(exception), Op::Raise], attempt);
        self.place(end);
    }

    fn caught_classes(&mut self, classes: &'a Expr) {
        for class in classes.as_tuple_expr().map_or(std::slice::from_ref(classes), |tuple| &tuple.elts) {
            if matches!(self.named(class), Some(Resolved::Class(class)) if class.is_mistake()) {
                self.refuse(
                    class,
                    "`except` names `Error`, its subclasses or `Exception`",
                    "test for the case first, or declare `class Missing(Error): pass` and raise that",
                );
            }
        }
        self.expression(classes);
    }

    pub fn with(&mut self, with: &'a StmtWith, items: &'a [WithItem]) {
        let Some((item, inner)) = items.split_first() else { return self.body(&with.body) };
        let range = item.context_expr.range();
        if with.is_async || item.optional_vars.is_some() {
            self.refuse(
                item,
                "a `with` takes neither `async` nor `as`",
                "`sql` joins the open transaction by itself",
            );
        }
        let Some(block) = self.enter(&item.context_expr) else { return self.with(with, inner) };
        let leave = |by_exception| if block.is_some() { Op::Leave { by_exception } } else { Op::LeaveAtomic };
        self.emit(Op::Pop, range);
        let (handler, end, first) = (self.label(), self.label(), self.unit().code.instructions.len());
        let outside = self.unit().handler.replace(handler);
        self.within(Block::With { leave: leave(false), range, outside }, |compiler| {
            compiler.with(with, inner)
        });
        self.unit().handler = outside;
        let (code, instructions) = (self.unit().id, first..self.unit().code.instructions.len());
        self.regions.push(Region { code, instructions, block, origin: self.file.origin(range) });
        self.emit_all([leave(false), Op::Pop, Op::Jump(end)], range);
        self.place(handler);
        self.emit_all([leave(true), Op::Pop, Op::Raise], range);
        self.place(end);
    }

    pub fn expression_or_none(&mut self, expression: Option<&'a Expr>, range: TextRange) {
        match expression {
            Some(expression) => self.expression(expression),
            None => self.constant(Datum::NONE, range),
        }
    }
}
