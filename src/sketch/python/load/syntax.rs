//! Parses one file, within the limits that keep each later walk of its tree shallow.

use std::sync::{Arc, LazyLock};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{Visitor, walk_expr, walk_pattern, walk_stmt};
use ruff_python_ast::{Expr, ExprName, Pattern, PySourceType, Stmt};
use ruff_python_parser::{Mode, lexer, parse_unchecked_source};
use ruff_text_size::{Ranged, TextRange};

use crate::sketch::python::limits;
use crate::sketch::value::fresh;
use crate::source::{Diagnostic, Origin, SourceFile};

pub struct File {
    /// Its place in `Sources`.
    pub index: u32,
    pub text: String,
    pub body: Vec<Stmt>,
}

impl File {
    pub const PRELUDE: u32 = u32::MAX;

    pub fn prelude() -> Arc<Self> {
        static PARSED: LazyLock<Arc<File>> = LazyLock::new(|| {
            Arc::new(File::parse(File::PRELUDE, include_str!("../prelude.py")).expect("the prelude parses"))
        });
        PARSED.clone()
    }

    pub fn is_prelude(&self) -> bool {
        self.index == Self::PRELUDE
    }

    pub fn origin(&self, node: impl Ranged) -> Origin {
        Origin { file: self.index, start: node.start().into(), end: node.end().into() }
    }

    pub fn parse(index: u32, text: &str) -> Result<Self, Vec<Diagnostic>> {
        // The parser grows its stack as it needs to, but dropping a deep tree does not.
        const STACK: usize = 64 << 20;
        let start = Origin { file: index, start: 0, end: 0 };
        if text.len() > limits::FILE_BYTES {
            return Err(vec![Diagnostic::new(
                start,
                format!("the file is larger than {} bytes", limits::FILE_BYTES),
            )]);
        }
        if !has_short_statements(text) {
            let message = format!(
                "a statement has more than {} tokens, or is nested more than {} deep",
                limits::TOKENS,
                limits::NESTING
            );
            return Err(vec![Diagnostic::new(start, message).help("split it up")]);
        }
        std::thread::scope(|scope| {
            match std::thread::Builder::new()
                .stack_size(STACK)
                .spawn_scoped(scope, || Self::parse_here(index, text))
            {
                Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(vec![Diagnostic::new(
                    start,
                    format!("cannot start a thread to parse the file: {error}"),
                )]),
            }
        })
    }

    fn parse_here(index: u32, text: &str) -> Result<Self, Vec<Diagnostic>> {
        let (parsed, file) = (
            parse_unchecked_source(text, PySourceType::Python),
            Self { index, text: text.into(), body: Vec::new() },
        );
        // Later errors mostly follow from the first.
        if let Some(error) = parsed.errors().iter().min_by_key(|error| error.location.start()) {
            return Err(vec![Diagnostic::new(
                file.origin(error.location),
                format!("this is not Python: {}", error.error),
            )]);
        }
        let mut gauge = Gauge::default();
        gauge.visit_body(parsed.suite());
        match gauge.too_deep {
            Some(range) => Err(vec![
                Diagnostic::new(
                    file.origin(range),
                    format!("this is nested more than {} deep", limits::NESTING),
                )
                .help("split it up"),
            ]),
            None => Ok(Self { body: parsed.into_suite().into_iter().collect(), ..file }),
        }
    }
}

fn has_short_statements(text: &str) -> bool {
    let (mut lexer, mut tokens, mut depth) = (lexer::lex(text, Mode::Module), 0, 0_usize);
    while tokens <= limits::TOKENS && depth <= limits::NESTING {
        match lexer.next_token() {
            TokenKind::EndOfFile => return true,
            TokenKind::Newline => tokens = 0,
            TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            TokenKind::Indent => depth += 1,
            TokenKind::Dedent => depth = depth.saturating_sub(1),
            _ => tokens += 1,
        }
    }
    false
}

#[derive(Default)]
struct Gauge {
    depth: usize,
    too_deep: Option<TextRange>,
}

impl Gauge {
    fn descend(&mut self, range: TextRange, levels: usize, walk: impl FnOnce(&mut Self)) {
        self.depth += levels;
        if self.depth > limits::NESTING {
            self.too_deep = self.too_deep.or(Some(range))
        } else {
            walk(self)
        }
        self.depth -= levels;
    }
}

impl Visitor<'_> for Gauge {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let levels = if let Stmt::With(with) = statement { with.items.len() } else { 1 };
        self.descend(statement.range(), levels, |gauge| walk_stmt(gauge, statement));
    }

    fn visit_expr(&mut self, expression: &Expr) {
        self.descend(expression.range(), 1, |gauge| walk_expr(gauge, expression));
    }

    fn visit_pattern(&mut self, pattern: &Pattern) {
        self.descend(pattern.range(), 1, |gauge| walk_pattern(gauge, pattern));
    }
}

/// Without a BOM, and with `\n` for each line break, as CPython reads a file.
pub fn cleaned(file: &SourceFile) -> SourceFile {
    let text = file.text.strip_prefix('\u{feff}').unwrap_or(&file.text);
    SourceFile::new(file.name.clone(), text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn reserved_letter(index: u32, text: &str) -> Option<Diagnostic> {
    let (at, letter) = text.char_indices().find(|(_, letter)| fresh::number(*letter).is_some())?;
    let origin = Origin { file: index, start: at as u32, end: (at + letter.len_utf8()) as u32 };
    Some(Diagnostic::new(origin, "characters from U+100000 on are kept for fresh ids"))
}

/// `pass`, `...` or a docstring.
pub fn is_filler(statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(statement) => {
            matches!(*statement.value, Expr::StringLiteral(_) | Expr::EllipsisLiteral(_))
        }
        _ => statement.is_pass_stmt(),
    }
}

/// The names that a target assigns to.
pub fn bound_names(target: &Expr) -> Vec<&ExprName> {
    match target {
        Expr::Name(name) => vec![name],
        Expr::Starred(starred) => bound_names(&starred.value),
        Expr::Tuple(tuple) => tuple.iter().flat_map(bound_names).collect(),
        Expr::List(list) => list.iter().flat_map(bound_names).collect(),
        _ => Vec::new(),
    }
}
