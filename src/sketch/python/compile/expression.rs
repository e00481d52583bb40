//! Operators, literals and f-strings.

use ruff_python_ast::{
    BoolOp, CmpOp, Expr, ExprAttribute, ExprCompare, ExprSubscript, FStringPart, InterpolatedStringElement,
    InterpolatedStringElements, Number, Operator, UnaryOp,
};
use ruff_text_size::{Ranged, TextRange};

use super::Compiler;
use super::scope::Resolved;
use crate::sketch::python::code::Op;
use crate::sketch::python::object::Datum;
use crate::sketch::value::fresh;

const NO_FLOATS: &str = "count in whole units such as cents, or compute with `numeric` in SQL";

impl<'a> Compiler<'a> {
    pub fn expression(&mut self, expression: &'a Expr) {
        self.value(expression);
        if let Some(part) = self.noted.remove(&expression.range()) {
            self.emit(Op::Note(part), expression);
        }
    }

    fn value(&mut self, expression: &'a Expr) {
        match expression {
            Expr::NoneLiteral(_) => self.constant(Datum::NONE, expression),
            Expr::BooleanLiteral(literal) => self.constant(literal.value, expression),
            Expr::NumberLiteral(literal) => self.number(&literal.value, 1, literal.range),
            Expr::StringLiteral(literal) => self.text(literal.value.to_str(), literal.range),
            Expr::FString(literal) => {
                for part in &literal.value {
                    match part {
                        FStringPart::Literal(literal) => self.text(&literal.value, literal.range),
                        FStringPart::FString(inner) => self.fields(&inner.elements, inner.range),
                    }
                }
                self.emit(Op::Join(literal.value.iter().count()), expression);
            }
            Expr::Name(name) => self.load(&name.id, name.range),
            Expr::Named(walrus) => {
                self.expression(&walrus.value);
                self.emit(Op::Copy(0), walrus);
                self.assign(&walrus.target);
            }
            Expr::UnaryOp(unary) => match (unary.op, &*unary.operand) {
                (UnaryOp::USub, Expr::NumberLiteral(literal)) => self.number(&literal.value, -1, unary.range),
                (op, operand) => {
                    self.expression(operand);
                    self.emit(Op::Unary(op), unary);
                }
            },
            Expr::BinOp(binary) => {
                self.check_operator(binary.op, binary);
                self.expression(&binary.left);
                self.expression(&binary.right);
                self.emit(Op::Binary(binary.op), binary);
            }
            Expr::BoolOp(chain) => {
                let end = self.label();
                for (index, operand) in chain.values.iter().enumerate() {
                    if index > 0 {
                        self.emit(Op::JumpOrPop(chain.op == BoolOp::Or, end), chain);
                    }
                    self.expression(operand);
                }
                self.place(end);
            }
            Expr::Compare(chain) => self.comparison(chain),
            Expr::If(choice) => {
                let (otherwise, end) = (self.label(), self.label());
                self.test(&choice.test, otherwise);
                self.expression(&choice.body);
                self.emit(Op::Jump(end), choice);
                self.place(otherwise);
                self.expression(&choice.orelse);
                self.place(end);
            }
            Expr::Subscript(subscript) => {
                let is_slice = self.subscript(subscript);
                self.emit(Op::Item(is_slice), subscript);
            }
            Expr::Attribute(attribute) => self.attribute(attribute),
            Expr::Call(call) => self.call(call),
            Expr::Lambda(lambda) => self.lambda(lambda),
            Expr::Generator(generator) => self.generator(generator),
            Expr::List(_)
            | Expr::Tuple(_)
            | Expr::Set(_)
            | Expr::Dict(_)
            | Expr::ListComp(_)
            | Expr::SetComp(_)
            | Expr::DictComp(_) => self.collection(expression),
            Expr::Yield(item) if self.file.is_prelude() => {
                self.unit().code.is_generator = true;
                self.expression_or_none(item.value.as_deref(), item.range);
                self.emit_all([Op::Yield, Op::Constant(Datum::NONE)], item);
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => self.refuse(
                expression,
                "`yield` is not supported",
                "return a list, or a generator expression",
            ),
            Expr::Await(_) => self.refuse(
                expression,
                "`await` is not supported",
                "drop it; attempts interleave at each step anyway",
            ),
            Expr::BytesLiteral(_) | Expr::TString(_) => self.refuse(
                expression,
                "this kind of string is not supported",
                "use a plain string or an f-string",
            ),
            Expr::Starred(_) => {
                self.refuse(expression, "`*` cannot stand here", "put it in a list, as in `[*items]`")
            }
            Expr::EllipsisLiteral(_) | Expr::Slice(_) | Expr::IpyEscapeCommand(_) => {
                self.refuse(expression, "this is no value in a sketch", "use `None`, a number or a string")
            }
        }
    }

    fn number(&mut self, number: &Number, sign: i128, range: TextRange) {
        match number {
            Number::Int(whole) => {
                match whole.as_u64().and_then(|whole| i64::try_from(sign * i128::from(whole)).ok()) {
                    Some(whole) => self.constant(whole, range),
                    None => self.refuse(range, "this integer does not fit in 64 bits", "use a smaller one"),
                }
            }
            _ => self.refuse(range, "there are no floats in a sketch", NO_FLOATS),
        }
    }

    fn text(&mut self, text: &str, range: TextRange) {
        // The parser puts this letter in the place of half a surrogate pair.
        let source = self.file.text[range].to_ascii_lowercase();
        let is_lossy = text.contains('\u{fffd}') && (source.contains("\\ud") || source.contains("\\u0000d"));
        if is_lossy || (fresh::is_in(text) && !fresh::is_in(&source)) {
            return self.refuse(
                range,
                "a string cannot hold a surrogate, or a character from U+100000 on",
                "use another character",
            );
        }
        self.constant(text, range);
    }

    fn fields(&mut self, elements: &'a InterpolatedStringElements, range: TextRange) {
        let mut count = elements.len();
        for element in elements {
            let field = match element {
                InterpolatedStringElement::Literal(literal) => {
                    self.text(&literal.value, literal.range);
                    continue;
                }
                InterpolatedStringElement::Interpolation(field) => field,
            };
            let mut conversion = field.conversion.to_char();
            if conversion == Some('a') {
                self.refuse(field, "`!a` is not supported", "use `!r`");
            }
            if let Some(echo) = &field.debug_text {
                self.constant(echo.as_str(), field);
                conversion = conversion.or(field.format_spec.is_none().then_some('r'));
                count += 1;
            }
            self.expression(&field.expression);
            match &field.format_spec {
                Some(spec) => self.fields(&spec.elements, spec.range),
                None => self.constant("", field),
            }
            self.emit(Op::Format { conversion }, field);
        }
        self.emit(Op::Join(count), range);
    }

    pub fn check_operator(&mut self, op: Operator, node: impl Ranged) {
        match op {
            Operator::Div => self.refuse(
                node,
                "`/` gives a float, and there are no floats in a sketch",
                "use `//` to round down, or divide a `numeric` in SQL",
            ),
            Operator::MatMult => self.refuse(node, "`@` is not supported", "use `*`"),
            _ => {}
        }
    }

    fn comparison(&mut self, chain: &'a ExprCompare) {
        let (failed, end) = (self.label(), self.label());
        self.expression(&chain.left);
        for (index, (op, operand)) in chain.ops.iter().zip(&chain.comparators).enumerate() {
            let goes_on = index + 1 < chain.ops.len();
            self.expression(operand);
            if goes_on {
                self.emit_all([Op::Copy(0), Op::Bury(2)], chain);
            }
            match op {
                CmpOp::NotIn => self.emit_all([Op::Compare(CmpOp::In), Op::Unary(UnaryOp::Not)], chain),
                _ => self.emit(Op::Compare(*op), chain),
            }
            if goes_on {
                self.emit(Op::JumpOrPop(false, failed), chain);
            }
        }
        if chain.ops.len() > 1 {
            self.emit(Op::Jump(end), chain);
            self.place(failed);
            self.emit_all([Op::Bury(1), Op::Pop], chain);
            self.place(end);
        }
    }

    /// Pushes the collection and the index. Gives whether that is a slice.
    pub fn subscript(&mut self, subscript: &'a ExprSubscript) -> bool {
        self.expression(&subscript.value);
        match &*subscript.slice {
            Expr::Slice(slice) => [&slice.lower, &slice.upper, &slice.step]
                .into_iter()
                .for_each(|part| self.expression_or_none(part.as_deref(), slice.range)),
            index => self.expression(index),
        }
        subscript.slice.is_slice_expr()
    }

    fn attribute(&mut self, attribute: &'a ExprAttribute) {
        let (name, owner) = (attribute.attr.as_str(), &self.file.text[attribute.value.range()]);
        match self.named(&attribute.value) {
            Some(Resolved::Function(id, _))
                if name == "calls" && self.modules.roles[id as usize].has_calls() =>
            {
                self.emit(Op::Calls(id), attribute)
            }
            Some(Resolved::Function(_, Some(_))) => self.refuse(
                attribute,
                format!("`{owner}` has no `.{name}`"),
                "a service or a handler has `.calls`, and a function has nothing else",
            ),
            Some(Resolved::Function(..) | Resolved::Builtin(_) | Resolved::Class(_)) => {
                self.refuse(
                    attribute,
                    format!("`{owner}.{name}` is not supported"),
                    format!("call a method on a value, as in `lambda x: x.{name}()`"),
                );
            }
            _ if name.starts_with("__") => self.refuse(
                &attribute.attr,
                format!("`.{name}` is not supported"),
                "use `isinstance` to tell types apart",
            ),
            _ => {
                self.expression(&attribute.value);
                self.emit(Op::Attribute(name.into()), attribute);
            }
        }
    }
}
