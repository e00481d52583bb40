//! From SQL text to squawk's syntax tree, and ways to walk that tree.

mod term;
mod text;

use squawk_syntax::ast::{self, AstNode};
pub(super) use squawk_syntax::{SyntaxKind as Kind, SyntaxNode as Node};
pub(super) use term::{Operator, Span, Term, term};
pub(super) use text::{Piece, Script, statements};

pub(super) trait Walk {
    fn child(&self, kind: Kind) -> Option<Node>;
    fn all(&self, kind: Kind) -> impl Iterator<Item = Node>;
    /// The children of the child of this kind.
    fn list(&self, kind: Kind) -> Vec<Node>;
    /// Whether a child or a token is of this kind.
    fn has(&self, kind: Kind) -> bool;
    fn exprs(&self) -> Vec<Node>;
    fn expr(&self) -> Option<Node>;
    /// The child that is a query.
    fn query(&self) -> Option<Node>;
    /// The child that is a type.
    fn type_name(&self) -> Option<Node>;
    /// An identifier, without quotes, or else in lower case.
    fn name(&self) -> String;
    /// The parts of a name with dots.
    fn path(&self) -> Vec<String>;
    /// The name of a table, type or sequence, with its schema unless that goes without saying.
    fn object_name(&self) -> String;
    /// Its first words in lower case, for a message.
    fn opening(&self) -> String;
    /// The value of a string literal.
    fn string(&self) -> Option<String>;
    fn span(&self) -> Span;
    /// Without brackets around it.
    fn bare(&self) -> Node;
}

pub(super) fn is_expr(node: &Node) -> bool {
    ast::Expr::can_cast(node.kind())
}

pub(super) fn is_query(node: &Node) -> bool {
    matches!(
        node.kind(),
        Kind::SELECT
            | Kind::COMPOUND_SELECT
            | Kind::PAREN_SELECT
            | Kind::VALUES
            | Kind::TABLE
            | Kind::SELECT_INTO
    )
}

pub(super) fn is_write(node: &Node) -> bool {
    matches!(node.kind(), Kind::INSERT | Kind::UPDATE | Kind::DELETE)
}

pub(super) fn joined_name(path: &[String]) -> String {
    match path {
        [schema, name] if schema == "public" || schema == "pg_catalog" => name.clone(),
        _ => path.join("."),
    }
}

/// PostgreSQL keeps 63 bytes of a name.
pub(super) fn shortened(name: &str, bytes: usize) -> &str {
    &name[..name.floor_char_boundary(bytes)]
}

impl Walk for Node {
    fn child(&self, kind: Kind) -> Option<Node> {
        self.all(kind).next()
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = Node> {
        self.children().filter(move |child| child.kind() == kind)
    }

    fn list(&self, kind: Kind) -> Vec<Node> {
        self.child(kind).map_or_else(Vec::new, |list| list.children().collect())
    }

    fn has(&self, kind: Kind) -> bool {
        self.children_with_tokens().any(|child| child.kind() == kind)
    }

    fn exprs(&self) -> Vec<Node> {
        self.children().filter(|child| is_expr(child) && !term::is_continuation(child)).collect()
    }

    fn expr(&self) -> Option<Node> {
        self.children().find(is_expr)
    }

    fn query(&self) -> Option<Node> {
        self.children().map(|child| child.bare()).find(is_query)
    }

    fn type_name(&self) -> Option<Node> {
        self.children().find(|child| ast::Type::can_cast(child.kind()))
    }

    fn name(&self) -> String {
        shortened(&ast::normalize_name_node(self), 63).to_owned()
    }

    fn path(&self) -> Vec<String> {
        let parts = self.descendants().filter(|part| {
            matches!(part.kind(), Kind::PATH_SEGMENT | Kind::PATH_SEGMENT_REF | Kind::NAME_REF)
        });
        parts.map(|part| part.name()).collect()
    }

    fn object_name(&self) -> String {
        joined_name(&self.path())
    }

    fn opening(&self) -> String {
        let tokens = self.descendants_with_tokens().filter_map(|element| element.into_token());
        let mut tokens = tokens
            .filter(|token| !token.kind().is_trivia())
            .map(|token| (token.kind(), token.text().to_lowercase()));
        let first = tokens.next().map(|(_, text)| text);
        let keywords =
            tokens.take_while(|(kind, text)| *kind != Kind::IDENT && text.chars().all(char::is_alphabetic));
        first.into_iter().chain(keywords.take(2).map(|(_, text)| text)).collect::<Vec<_>>().join(" ")
    }

    fn string(&self) -> Option<String> {
        let is_string =
            [Kind::STRING, Kind::ESC_STRING, Kind::DOLLAR_QUOTED_STRING, Kind::UNICODE_ESC_STRING]
                .iter()
                .any(|kind| self.has(*kind));
        ast::Literal::cast(self.clone()).filter(|_| is_string)?.string_value()
    }

    fn span(&self) -> Span {
        Span { start: self.text_range().start().into(), end: self.text_range().end().into() }
    }

    fn bare(&self) -> Node {
        match self.first_child() {
            Some(inner) if self.kind() == Kind::PAREN_EXPR && inner.next_sibling().is_none() => inner.bare(),
            _ => self.clone(),
        }
    }
}
