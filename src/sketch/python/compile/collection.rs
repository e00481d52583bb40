//! Displays, comprehensions, generator expressions and lambdas.

use ruff_python_ast::{Comprehension, Expr, ExprGenerator, ExprLambda};
use ruff_text_size::{Ranged, TextRange};

use super::{Compiler, bound_names, names};
use crate::sketch::python::code::{CodeId, Op, Parameters, Shape};
use crate::sketch::python::object::Datum;

/// What stands before the value in a dict or a call.
pub enum Key<'a> {
    Computed(&'a Expr),
    Keyword(&'a str),
    Stars,
}

impl<'a> Compiler<'a> {
    pub fn collection(&mut self, expression: &'a Expr) {
        let range = expression.range();
        match expression {
            Expr::List(list) => self.items(&list.elts, Op::List, range),
            Expr::Set(set) => self.items(&set.elts, Op::Set, range),
            Expr::Tuple(tuple) if tuple.iter().any(Expr::is_starred_expr) => {
                self.items(&tuple.elts, Op::List, range);
                self.emit(Op::ListToTuple, range);
            }
            Expr::Tuple(tuple) => self.items(&tuple.elts, Op::Tuple, range),
            Expr::Dict(dict) => self.entries(
                dict.iter()
                    .map(|item| (item.key.as_ref().map_or(Key::Stars, Key::Computed), &item.value))
                    .collect(),
                false,
                range,
            ),
            Expr::ListComp(each) => {
                self.comprehension(Op::List(0), &each.generators, &[&each.elt], Op::Append, range)
            }
            Expr::SetComp(each) => {
                self.comprehension(Op::Set(0), &each.generators, &[&each.elt], Op::Append, range)
            }
            Expr::DictComp(each) if let Some(key) = &each.key => {
                self.comprehension(Op::Dict(0), &each.generators, &[key, &each.value], Op::Insert, range)
            }
            _ => self.refuse(range, "`**` cannot stand in a comprehension", "loop over `.items()`"),
        }
    }

    /// `make` takes the items before the first star, and the rest are added.
    pub fn items(&mut self, items: &'a [Expr], make: fn(usize) -> Op, range: TextRange) {
        let (plain, rest) = items.split_at(items.iter().take_while(|item| !item.is_starred_expr()).count());
        plain.iter().for_each(|item| self.expression(item));
        self.emit(make(plain.len()), range);
        for item in rest {
            self.expression(item.as_starred_expr().map_or(item, |starred| &starred.value));
            let labels = item.is_starred_expr().then(|| self.begin_loop(item.range()));
            self.emit(Op::Append, item);
            labels.into_iter().for_each(|labels| self.end_loop(labels, range));
        }
    }

    pub fn entries(&mut self, entries: Vec<(Key<'a>, &'a Expr)>, keywords: bool, range: TextRange) {
        let (mut run, mut has_dict) = (0, false);
        let mut end_run = |compiler: &mut Self, run: usize| {
            compiler.emit(Op::Dict(2 * run), range);
            if std::mem::replace(&mut has_dict, true) {
                compiler.emit(Op::Merge { keywords }, range);
            }
        };
        for (key, value) in entries {
            match key {
                Key::Computed(key) => self.expression(key),
                Key::Keyword(name) => self.constant(name, range),
                Key::Stars => end_run(self, std::mem::take(&mut run)),
            }
            self.expression(value);
            if matches!(key, Key::Stars) { self.emit(Op::Merge { keywords }, value) } else { run += 1 }
        }
        end_run(self, run);
    }

    fn comprehension(
        &mut self,
        empty: Op,
        clauses: &'a [Comprehension],
        element: &[&'a Expr],
        keep: Op,
        range: TextRange,
    ) {
        self.emit(empty, range);
        self.expression(&clauses[0].iter);
        self.clauses(clauses, element, keep, range);
    }

    /// The first iterable, which belongs to the scope outside, is on the stack.
    fn clauses(&mut self, clauses: &'a [Comprehension], element: &[&'a Expr], keep: Op, range: TextRange) {
        self.unit().scopes.push(Default::default());
        for name in clauses.iter().flat_map(|clause| bound_names(&clause.target)) {
            self.new_variable(&name.id, true, range);
        }
        let mut loops = Vec::new();
        for clause in clauses {
            if clause.is_async {
                self.refuse(clause, "`async` is not supported", "drop it");
            }
            if !loops.is_empty() {
                self.expression(&clause.iter);
            }
            let labels = self.begin_loop(clause.iter.range());
            self.assign(&clause.target);
            clause.ifs.iter().for_each(|test| self.test(test, labels.0));
            loops.push(labels);
        }
        self.note_turn(range);
        element.iter().for_each(|part| self.expression(part));
        self.emit(keep, range);
        loops.into_iter().rev().for_each(|labels| self.end_loop(labels, range));
        self.unit().scopes.pop();
    }

    pub fn generator(&mut self, generator: &'a ExprGenerator) {
        let (range, code) = (generator.range, self.open_new("<genexpr>", generator));
        self.unit().code.is_generator = true;
        self.unit().code.parameters = Parameters {
            names: vec!["items".into()],
            defaults: vec![None],
            positional: 1,
            ..Parameters::default()
        };
        let items = self.hidden();
        self.emit(Op::Load(items), range);
        self.clauses(&generator.generators, &[&generator.elt], Op::Yield, range);
        self.constant(Datum::NONE, range);
        self.finish_closure(code, range);
        self.expression(&generator.generators[0].iter);
        self.emit_all(
            [Op::Iterate, Op::Call(Shape::Listed { positional: 1, keywords: [].into() })],
            &generator.generators[0].iter,
        );
    }

    pub fn lambda(&mut self, lambda: &'a ExprLambda) {
        let written = lambda.parameters.as_deref();
        if let Some(default) = written
            .and_then(|written| written.iter_non_variadic_params().find_map(|parameter| parameter.default()))
        {
            return self.refuse(default, "a lambda takes no defaults", "write a plain function");
        }
        let code = self.open_new("<lambda>", lambda);
        self.unit().code.parameters = written.map(|written| self.parameters(written)).unwrap_or_default();
        self.declare_variables(written, names::assigned_in_lambda(&lambda.body), lambda);
        // The body runs when it is called, by which time later top-level names may be there.
        let horizon = std::mem::replace(&mut self.horizon, u32::MAX);
        self.expression(&lambda.body);
        self.horizon = horizon;
        self.finish_closure(code, lambda.range);
    }

    fn finish_closure(&mut self, code: CodeId, range: TextRange) {
        self.emit(Op::Return, range);
        self.close().into_iter().for_each(|slot| self.emit(Op::Capture(slot), range));
        self.emit(Op::Closure { code, is_loose: !self.survey.tight.contains(&range) }, range);
    }
}
