//! Groups operators as PostgreSQL does.
//!
//! squawk binds some differently: it reads `a + 1 between 2 and 3 or b` as `a + (1 between 2 and (3 or b))`. So each
//! run of operators is laid flat, and grouped again.

use std::iter::Peekable;
use std::vec::IntoIter;

use squawk_syntax::SyntaxElement;

use super::{Kind, Node, Walk, is_expr};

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
    /// The value, the `between` itself, and the two bounds.
    Between(Box<Term>, Node, Node, Box<Term>),
}

impl Term {
    pub fn span(&self) -> Span {
        let (first, last) = match self {
            Self::Atom(node) => return node.span(),
            Self::Prefix(operator, term) => (operator.span, term.span()),
            Self::Postfix(term, operator) => (term.span(), operator.span),
            Self::Infix(left, _, right) | Self::Between(left, _, _, right) => (left.span(), right.span()),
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
    Between(Node, Node),
}

/// After a cast, squawk leaves a `between` without its value: it and the operators after it follow the cast as a
/// sibling.
pub fn is_continuation(node: &Node) -> bool {
    let mut leftmost =
        std::iter::successors(Some(node.clone()), |node| node.first_child_or_token()?.into_node());
    is_expr(node)
        && leftmost.any(|node| {
            node.kind() == Kind::BETWEEN_EXPR
                && node.first_child_or_token().is_some_and(|first| first.as_token().is_some())
        })
}

fn operator(sign: &SyntaxElement) -> Operator {
    let text = sign.to_string().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    Operator {
        kind: sign.kind(),
        text,
        span: Span { start: sign.text_range().start().into(), end: sign.text_range().end().into() },
    }
}

fn flatten(node: &Node, items: &mut Vec<Item>) {
    let as_item = match node.kind() {
        Kind::BIN_EXPR | Kind::BETWEEN_EXPR => Item::Infix,
        Kind::PREFIX_EXPR => Item::Prefix,
        Kind::POSTFIX_EXPR => Item::Postfix,
        _ => return items.push(Item::Atom(node.clone())),
    };
    let mut low = None;
    let mut is_in_between = false;
    for element in node.children_with_tokens().filter(|element| !element.kind().is_trivia()) {
        match (element.as_node().filter(|child| is_expr(child)), node.kind()) {
            (Some(child), _) if is_in_between => low = Some(child.clone()),
            (Some(child), _) => flatten(child, items),
            (None, Kind::BETWEEN_EXPR) => {
                is_in_between = element.kind() != Kind::AND_KW;
                items.extend(low.take().map(|low| Item::Between(node.clone(), low)));
            }
            (None, _) => items.push(as_item(operator(&element))),
        }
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
            Item::Between(node, low) => {
                Term::Between(Box::new(left), node, low, Box::new(group(items, BETWEEN)))
            }
            Item::Atom(_) | Item::Prefix(_) => unreachable!("an operator follows each operand"),
        };
    }
    left
}

/// Whether operands and operators take turns.
fn is_well_formed(items: &[Item]) -> bool {
    let needs_operand = items.iter().try_fold(true, |needs_operand, item| {
        (needs_operand == matches!(item, Item::Atom(_) | Item::Prefix(_)))
            .then_some(!matches!(item, Item::Atom(_) | Item::Postfix(_)))
    });
    needs_operand == Some(false)
}

pub fn term(node: &Node) -> Term {
    let mut items = Vec::new();
    flatten(node, &mut items);
    for rest in std::iter::successors(node.next_sibling(), Node::next_sibling).take_while(is_continuation) {
        flatten(&rest, &mut items);
    }
    if is_well_formed(&items) {
        group(&mut items.into_iter().peekable(), 0)
    } else {
        Term::Atom(node.clone())
    }
}
