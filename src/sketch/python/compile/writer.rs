//! Writes an expression on one line, in one layout.

use super::Compiler;
use crate::sketch::python::code::{Piece, Template};
use ruff_python_ast::{BoolOp, Comprehension, Expr, ExprCall, Operator, UnaryOp};
use ruff_text_size::Ranged;

/// How tightly an expression binds.
pub const ANY: u8 = 1;
const OR: u8 = 3;
const ATOM: u8 = 15;

fn strength(expression: &Expr) -> u8 {
    match expression {
        Expr::Named(_) => 0,
        Expr::Lambda(_) => 1,
        Expr::If(_) => 2,
        Expr::BoolOp(chain) => OR + u8::from(chain.op == BoolOp::And),
        Expr::UnaryOp(unary) => {
            if unary.op == UnaryOp::Not {
                5
            } else {
                13
            }
        }
        Expr::Compare(_) => 6,
        Expr::BinOp(binary) => match binary.op {
            Operator::BitOr => 7,
            Operator::BitXor => 8,
            Operator::BitAnd => 9,
            Operator::LShift | Operator::RShift => 10,
            Operator::Add | Operator::Sub => 11,
            Operator::Pow => 14,
            _ => 12,
        },
        _ => ATOM,
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub struct Writer<'w, 'a> {
    pub compiler: &'w mut Compiler<'a>,
    pub with_parts: bool,
    pub pieces: Template,
}

impl Writer<'_, '_> {
    fn text(&mut self, text: &str) {
        self.pieces.push(Piece::Text(text.into()));
    }

    /// Writes `before`, and then the expression, in brackets if it binds less tightly than `least`.
    fn after(&mut self, before: &str, expression: &Expr, least: u8) {
        self.text(before);
        self.operand(expression, least);
    }

    pub fn operand(&mut self, expression: &Expr, least: u8) {
        let has_value = matches!(
            expression,
            Expr::Name(_)
                | Expr::Call(_)
                | Expr::Attribute(_)
                | Expr::Subscript(_)
                | Expr::ListComp(_)
                | Expr::SetComp(_)
                | Expr::DictComp(_)
                | Expr::FString(_)
        );
        if self.with_parts && has_value {
            self.pieces.push(Piece::Part(self.compiler.part(expression)));
        } else if strength(expression) < least {
            self.text("(");
            self.write(expression);
            self.text(")");
        } else {
            self.write(expression);
        }
    }

    fn listed(&mut self, open: &str, items: &[Expr], close: &str) {
        self.text(open);
        items
            .iter()
            .enumerate()
            .for_each(|(index, item)| self.after(if index == 0 { "" } else { ", " }, item, ANY));
        self.text(close);
    }

    /// What runs many times has no one value to show.
    fn comprehension(
        &mut self,
        brackets: [&str; 2],
        key: Option<&Expr>,
        element: &Expr,
        clauses: &[Comprehension],
    ) {
        let with_parts = std::mem::replace(&mut self.with_parts, false);
        self.text(brackets[0]);
        key.into_iter().for_each(|key| self.operand(key, ANY));
        self.after(if key.is_some() { ": " } else { "" }, element, ANY);
        for clause in clauses {
            match &clause.target {
                Expr::Tuple(names) if names.len() > 1 => self.listed(" for ", &names.elts, ""),
                target => self.after(" for ", target, ANY),
            }
            self.after(" in ", &clause.iter, OR);
            clause.ifs.iter().for_each(|test| self.after(" if ", test, OR));
        }
        self.text(brackets[1]);
        self.with_parts = with_parts;
    }

    fn call(&mut self, call: &ExprCall) {
        if strength(&call.func) == ATOM {
            self.write(&call.func)
        } else {
            self.operand(&call.func, ATOM)
        }
        if let ([only @ Expr::Generator(_)], []) = (&call.arguments.args[..], &call.arguments.keywords[..]) {
            return self.write(only);
        }
        self.listed("(", &call.arguments.args, "");
        for (index, keyword) in call.arguments.keywords.iter().enumerate() {
            self.text(if index + call.arguments.args.len() == 0 { "" } else { ", " });
            self.after(
                &keyword.arg.as_ref().map_or("**".into(), |name| format!("{name}=")),
                &keyword.value,
                ANY,
            );
        }
        self.text(")");
    }

    pub fn write(&mut self, expression: &Expr) {
        let own = strength(expression);
        match expression {
            Expr::BoolOp(chain) => {
                let between = format!(" {} ", chain.op.as_str());
                chain.values.iter().enumerate().for_each(|(index, operand)| {
                    self.after(if index == 0 { "" } else { &between }, operand, own + 1)
                });
            }
            Expr::Compare(chain) => {
                self.operand(&chain.left, own + 1);
                chain
                    .ops
                    .iter()
                    .zip(&chain.comparators)
                    .for_each(|(op, operand)| self.after(&format!(" {} ", op.as_str()), operand, own + 1));
            }
            Expr::BinOp(binary) => {
                let is_power = u8::from(binary.op == Operator::Pow);
                self.operand(&binary.left, own + is_power);
                self.after(&format!(" {} ", binary.op.as_str()), &binary.right, own + 1 - is_power);
            }
            Expr::UnaryOp(unary) => self.after(
                if unary.op == UnaryOp::Not { "not " } else { unary.op.as_str() },
                &unary.operand,
                own,
            ),
            Expr::If(choice) => {
                self.operand(&choice.body, OR);
                self.after(" if ", &choice.test, OR);
                self.after(" else ", &choice.orelse, ANY);
            }
            Expr::Named(walrus) => {
                self.write(&walrus.target);
                self.after(" := ", &walrus.value, ANY);
            }
            Expr::Call(call) => self.call(call),
            Expr::Attribute(attribute) => {
                if self.with_parts && attribute.value.is_name_expr() {
                    self.pieces.push(Piece::Named(self.compiler.part(&attribute.value)));
                } else {
                    self.operand(&attribute.value, ATOM);
                }
                self.text(&format!(".{}", attribute.attr));
            }
            Expr::Subscript(subscript) => {
                self.operand(&subscript.value, ATOM);
                self.listed("[", std::slice::from_ref(&subscript.slice), "]");
            }
            Expr::Slice(slice) => {
                slice.lower.iter().for_each(|lower| self.operand(lower, ANY));
                self.text(":");
                slice.upper.iter().for_each(|upper| self.operand(upper, ANY));
                slice.step.iter().for_each(|step| self.after(":", step, ANY));
            }
            Expr::Starred(starred) => self.after("*", &starred.value, ATOM),
            Expr::List(list) => self.listed("[", &list.elts, "]"),
            Expr::Set(set) => self.listed("{", &set.elts, "}"),
            Expr::Tuple(tuple) => self.listed("(", &tuple.elts, if tuple.len() == 1 { ",)" } else { ")" }),
            Expr::Dict(dict) => {
                self.text("{");
                for (index, item) in dict.iter().enumerate() {
                    self.text(if index == 0 { "" } else { ", " });
                    item.key.iter().for_each(|key| self.operand(key, ANY));
                    self.after(if item.key.is_some() { ": " } else { "**" }, &item.value, ANY);
                }
                self.text("}");
            }
            Expr::ListComp(each) => self.comprehension(["[", "]"], None, &each.elt, &each.generators),
            Expr::SetComp(each) => self.comprehension(["{", "}"], None, &each.elt, &each.generators),
            Expr::DictComp(each) => {
                self.comprehension(["{", "}"], each.key.as_deref(), &each.value, &each.generators)
            }
            Expr::Generator(each) => self.comprehension(["(", ")"], None, &each.elt, &each.generators),
            Expr::StringLiteral(literal) => {
                let text = literal.value.to_str();
                // Runs of space in a long text are mostly the layout of SQL.
                let text = if text.contains('\n') || text.split_whitespace().count() > 2 {
                    one_line(text)
                } else {
                    text.into()
                };
                self.text(&if text.contains('"') && !text.contains('\'') {
                    format!("'{text}'")
                } else {
                    format!("\"{}\"", text.replace('"', "\\\""))
                });
            }
            _ => self.text(&one_line(&self.compiler.file.text[expression.range()])),
        }
    }
}
