//! Simple statements, and the targets of assignments.

use ruff_python_ast::{Expr, ExprSubscript, Stmt, StmtAugAssign};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::Compiler;
use super::scope::Resolved;
use crate::sketch::python::code::Op;
use crate::sketch::python::load::is_filler;

const NOT_SHARED: &str =
    "attempts share no Python variable; change a copy, or keep the data in a table or the cache";

impl<'a> Compiler<'a> {
    pub fn body(&mut self, body: &'a [Stmt]) {
        for statement in body.iter().filter(|statement| statement.is_pass_stmt() || !is_filler(statement)) {
            if let Some(owner) = self.owner {
                // A compound statement is named by its first line.
                let text = &self.file.text[statement.range()];
                let origin = self.file.origin(TextRange::at(
                    statement.start(),
                    TextSize::of(text.lines().next().unwrap_or(text)),
                ));
                let lines = &mut self.program.functions[owner as usize].lines;
                let line = Op::Line(lines.len());
                lines.push(origin);
                self.emit(line, statement);
            }
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Pass(_) => {}
            Stmt::Expr(alone) => {
                self.expression(&alone.value);
                self.emit(Op::Pop, alone);
            }
            Stmt::Assign(assignment) => {
                self.expression(&assignment.value);
                self.assign_all(&assignment.targets);
            }
            Stmt::AnnAssign(assignment) => {
                if let Some(value) = &assignment.value {
                    self.expression(value);
                    self.assign(&assignment.target);
                }
            }
            Stmt::AugAssign(assignment) => self.augment(assignment),
            Stmt::Delete(delete) => delete.targets.iter().for_each(|target| self.delete(target)),
            Stmt::Assert(assertion) => self.assertion(assertion),
            Stmt::If(branch) => self.branch(branch),
            Stmt::While(repeat) => self.while_loop(repeat),
            Stmt::For(repeat) => self.for_loop(repeat),
            Stmt::Break(_) | Stmt::Continue(_) => self.leave_turn(statement),
            Stmt::Return(exit) => self.return_statement(exit),
            Stmt::Raise(raise) => self.raise(raise),
            Stmt::Try(attempt) => self.try_statement(attempt),
            Stmt::With(with) => self.with(with, &with.items),
            Stmt::Global(_) | Stmt::Nonlocal(_) => self.refuse(
                statement,
                "a top-level name is a constant, and cannot be assigned to",
                NOT_SHARED,
            ),
            Stmt::FunctionDef(function) => self.refuse(
                &function.name,
                "a function cannot be defined inside another",
                "move it to the top level, and pass it what it needs",
            ),
            Stmt::ClassDef(class) => self.refuse(
                &class.name,
                "a class cannot be defined inside a function",
                "move it to the top level",
            ),
            Stmt::Import(_) | Stmt::ImportFrom(_) => self.refuse(
                statement,
                "a function cannot import",
                "a sketch imports at the top, from `disproof` and the files beside it",
            ),
            Stmt::Match(choice) => self.refuse(
                TextRange::new(choice.start(), choice.subject.end()),
                "`match` is not supported",
                "use `if` and `elif`",
            ),
            Stmt::TypeAlias(_) | Stmt::IpyEscapeCommand(_) => {
                self.refuse(statement, "this statement is not supported", "remove it")
            }
        }
    }

    pub fn assign_all(&mut self, targets: &'a [Expr]) {
        for (index, target) in targets.iter().enumerate() {
            if index + 1 < targets.len() {
                self.emit(Op::Copy(0), target);
            }
            self.assign(target);
        }
    }

    pub fn assign(&mut self, target: &'a Expr) {
        match target {
            Expr::Name(name) => match self.variable(&name.id, name.range) {
                Some(variable) => self.emit(Op::Store(variable), name),
                None => self.refuse(
                    name,
                    "`:=` is not supported at the top level",
                    "give the value a line of its own",
                ),
            },
            Expr::Tuple(tuple) => self.unpack(&tuple.elts, target),
            Expr::List(list) => self.unpack(&list.elts, target),
            Expr::Subscript(subscript) => {
                let is_slice = self.changed_place(subscript);
                self.emit(Op::SetItem(is_slice), target);
            }
            Expr::Attribute(_) => self.refuse(
                target,
                "an attribute cannot be changed",
                "a row is a copy; use `update` to change the table, or a dict for your own data",
            ),
            _ => self.refuse(
                target,
                "this cannot be assigned to",
                "a starred target stands among others, as in `first, *rest`",
            ),
        }
    }

    fn unpack(&mut self, targets: &'a [Expr], whole: &Expr) {
        let star = targets.iter().position(Expr::is_starred_expr);
        self.emit_all(
            [
                Op::Gather(if star.is_some() { 0 } else { targets.len() + 1 }),
                Op::Unpack { targets: targets.len(), star },
            ],
            whole,
        );
        for (index, target) in targets.iter().enumerate() {
            match target {
                Expr::Starred(starred) if star == Some(index) => self.assign(&starred.value),
                _ => self.assign(target),
            }
        }
    }

    /// Refuses a change in place of what is plainly a top-level value. The machine catches those through an alias.
    pub fn check_changeable(&mut self, mut whole: &Expr) {
        while let Expr::Subscript(inner) = whole
            && !inner.slice.is_slice_expr()
        {
            whole = &inner.value;
        }
        if let (Expr::Name(name), Some(Resolved::Constant(_))) = (whole, self.named(whole)) {
            self.refuse(
                name,
                format!("`{}` is a top-level value, and cannot be changed", name.id),
                NOT_SHARED,
            );
        }
    }

    fn changed_place(&mut self, subscript: &'a ExprSubscript) -> bool {
        self.check_changeable(&subscript.value);
        self.subscript(subscript)
    }

    fn augment(&mut self, assignment: &'a StmtAugAssign) {
        let (target, op) = (&*assignment.target, Op::InPlace(assignment.op));
        self.check_operator(assignment.op, assignment);
        match target {
            Expr::Name(name)
                if !self.survey.bindings.contains_key(name.id.as_str())
                    && self.modules.meaning(self.file, &name.id).is_some() =>
            {
                self.refuse(
                    name,
                    format!("`{}` is a top-level value, and cannot be changed", name.id),
                    NOT_SHARED,
                );
            }
            Expr::Name(name) => {
                self.load(&name.id, name.range);
                self.expression(&assignment.value);
                self.emit(op, assignment);
                self.assign(target);
            }
            Expr::Subscript(subscript) => {
                let is_slice = self.changed_place(subscript);
                let parts = if is_slice { 4 } else { 2 };
                (0..parts).for_each(|_| self.emit(Op::Copy(parts - 1), target));
                self.emit(Op::Item(is_slice), target);
                self.expression(&assignment.value);
                self.emit_all([op, Op::Bury(parts), Op::SetItem(is_slice)], assignment);
            }
            _ => self.assign(target),
        }
    }

    fn delete(&mut self, target: &'a Expr) {
        match target {
            Expr::Name(name) if let Some(variable) = self.variable(&name.id, name.range) => {
                self.emit_all([Op::Load(variable), Op::Pop, Op::Clear(variable)], name)
            }
            Expr::Tuple(tuple) => tuple.iter().for_each(|target| self.delete(target)),
            Expr::List(list) => list.iter().for_each(|target| self.delete(target)),
            Expr::Subscript(subscript) => {
                let is_slice = self.changed_place(subscript);
                self.emit(Op::DeleteItem(is_slice), target);
            }
            _ => self.refuse(target, "this cannot be deleted", "`del` takes a variable, an item or a slice"),
        }
    }
}
