//! Groups operators as PostgreSQL does.
//!
//! squawk binds some differently: it reads `a + 1 between 2 and 3 or b` as `a + (1 between 2 and (3 or b))`. So each
//! run of operators is laid flat, and grouped again.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::{Kind, Node, Walk};

/// Bytes of a statement.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub kind: Kind,
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Term {
    /// Anything but an operator.
    Atom(Node),
    Prefix(Operator, Box<Term>),
    Postfix(Box<Term>, Operator),
    Infix(Box<Term>, Operator, Box<Term>),
    /// The value, the `between` with its lower bound, and the upper bound.
    Between(Box<Term>, Node, Box<Term>),
}

impl Term {
    pub fn span(&self) -> Span {
        let (first, last) = match self {
            Self::Atom(node) => return node.span(),
            Self::Prefix(operator, term) => (operator.span, term.span()),
            Self::Postfix(term, operator) => (term.span(), operator.span),
            Self::Infix(left, _, right) | Self::Between(left, _, right) => (left.span(), right.span()),
        };
        Span { start: first.start, end: last.end }
    }

    pub fn atom(&self) -> Option<&Node> {
        if let Self::Atom(node) = self { Some(node) } else { None }
    }
}

enum Item {
    Atom(Node),
    Prefix(Operator),
    Postfix(Operator),
    Infix(Operator),
    Between(Node),
}

fn operator(node: &Node) -> Option<Operator> {
    let operands = node.exprs();
    let mut elements = node.children_with_tokens();
    let sign = elements.find(|element| {
        !element.kind().is_trivia() && element.as_node().is_none_or(|node| !operands.contains(node))
    })?;
    let text = sign.to_string().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    Some(Operator {
        kind: sign.kind(),
        text,
        span: Span { start: sign.text_range().start().into(), end: sign.text_range().end().into() },
    })
}

fn flatten(node: &Node, items: &mut Vec<Item>) {
    match (node.kind(), &node.exprs()[..]) {
        (Kind::BIN_EXPR, [left, right]) if let Some(operator) = operator(node) => {
            flatten(left, items);
            items.push(Item::Infix(operator));
            flatten(right, items);
        }
        (Kind::BETWEEN_EXPR, [value, _, high]) => {
            flatten(value, items);
            items.push(Item::Between(node.clone()));
            flatten(high, items);
        }
        (Kind::PREFIX_EXPR, [operand]) if let Some(operator) = operator(node) => {
            items.push(Item::Prefix(operator));
            flatten(operand, items);
        }
        (Kind::POSTFIX_EXPR, [operand]) if let Some(operator) = operator(node) => {
            flatten(operand, items);
            items.push(Item::Postfix(operator));
        }
        _ => items.push(Item::Atom(node.clone())),
    }
}

const BETWEEN: u8 = 6;

fn power(operator: &Operator) -> u8 {
    match operator.kind {
        Kind::OR_KW => 1,
        Kind::AND_KW => 2,
        Kind::NOT_KW => 3,
        Kind::IS_KW
        | Kind::IS_NOT
        | Kind::IS_DISTINCT_FROM
        | Kind::IS_NOT_DISTINCT_FROM
        | Kind::ISNULL_KW
        | Kind::NOTNULL_KW => 4,
        Kind::EQ | Kind::NEQ | Kind::NEQB | Kind::L_ANGLE | Kind::R_ANGLE | Kind::LTEQ | Kind::GTEQ => 5,
        Kind::IN_KW | Kind::NOT_IN | Kind::LIKE_KW | Kind::NOT_LIKE | Kind::ILIKE_KW | Kind::NOT_ILIKE => {
            BETWEEN
        }
        Kind::PLUS | Kind::MINUS => 8,
        Kind::STAR | Kind::SLASH | Kind::PERCENT => 9,
        Kind::AT_TIME_ZONE => 11,
        _ => 7,
    }
}

/// Takes the operators that bind more tightly than `floor`.
fn group(items: &mut Peekable<IntoIter<Item>>, floor: u8) -> Term {
    const SIGN: u8 = 13;
    let mut left = match items.next() {
        Some(Item::Prefix(operator)) => {
            let floor =
                if matches!(operator.kind, Kind::PLUS | Kind::MINUS) { SIGN } else { power(&operator) };
            Term::Prefix(operator, Box::new(group(items, floor)))
        }
        Some(Item::Atom(node)) => Term::Atom(node),
        _ => unreachable!("an operand follows each operator"),
    };
    let binds = |item: &Item| match item {
        Item::Infix(operator) | Item::Postfix(operator) => power(operator) > floor,
        _ => BETWEEN > floor,
    };
    while let Some(item) = items.next_if(binds) {
        left = match item {
            Item::Infix(operator) => {
                // What follows these is a word or a bracket, and no operand of the next operator.
                let is_closed =
                    matches!(operator.kind, Kind::IS_KW | Kind::IS_NOT | Kind::IN_KW | Kind::NOT_IN);
                let right = group(items, if is_closed { SIGN } else { power(&operator) });
                Term::Infix(Box::new(left), operator, Box::new(right))
            }
            Item::Postfix(operator) => Term::Postfix(Box::new(left), operator),
            Item::Between(node) => Term::Between(Box::new(left), node, Box::new(group(items, BETWEEN))),
            Item::Atom(_) | Item::Prefix(_) => unreachable!("an operator follows each operand"),
        };
    }
    left
}

pub fn term(node: &Node) -> Term {
    let mut items = Vec::new();
    flatten(node, &mut items);
    group(&mut items.into_iter().peekable(), 0)
}
