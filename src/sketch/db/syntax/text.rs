//! Finds the statements and the parameters in a text, and has each statement parsed.

use std::ops::Range;

use squawk_lexer::{TokenKind, tokenize};
use squawk_syntax::SourceFile;

use super::{Node, Span};
use crate::sketch::db::{Parameter, limits};
use crate::sketch::snippet::Snippet;
use crate::source::{Diagnostic, Origin};

/// A part of a statement as it is shown.
#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    Parameter(usize),
}

/// One statement of a snippet.
pub struct Script<'a> {
    snippet: &'a Snippet,
    /// Where it starts in the snippet. Spans count from here.
    offset: usize,
    /// With `$1` for each parameter, and blanks to keep all else in its place.
    text: String,
    /// Each once, with where it first stands.
    pub parameters: Vec<(Parameter, Origin)>,
    /// Where a parameter stands, and which.
    pub uses: Vec<(Span, usize)>,
    pub pieces: Vec<Piece>,
    /// More than the parser's depth of recursion.
    depth: usize,
}

type Token = (TokenKind, Range<usize>);

fn is_blank(kind: TokenKind) -> bool {
    matches!(
        kind,
        TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { terminated: true }
    )
}

/// A psql command such as `\restrict` counts as a comment, unless it could change the schema.
fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    'lines: loop {
        for token in tokenize(&text[at..]) {
            let rest = &text[at..];
            let is_harmless =
                |command| rest.strip_prefix(command).is_some_and(|after: &str| after.starts_with(' '));
            let is_skipped =
                ["\\restrict", "\\unrestrict", "\\connect", "\\c", "\\set", "\\echo", "\\encoding"]
                    .into_iter()
                    .any(is_harmless);
            if is_skipped || rest.starts_with('\u{feff}') {
                let length = if is_skipped { rest.find('\n').unwrap_or(rest.len()) } else { 3 };
                tokens.push((TokenKind::LineComment, at..at + length));
                at += length;
                continue 'lines;
            }
            tokens.push((token.kind, at..at + token.len as usize));
            at += token.len as usize;
        }
        return tokens;
    }
}

pub fn statements(snippet: &Snippet) -> Vec<Script<'_>> {
    let tokens = tokens(&snippet.text);
    // A rule holds its statements in brackets, and a function may hold them in `begin atomic ... end`.
    let (mut brackets, mut blocks, mut follows_begin) = (0usize, 0usize, false);
    let ends = |(kind, range): &Token| {
        let is = |word: &str| snippet.text[range.clone()].eq_ignore_ascii_case(word);
        match kind {
            TokenKind::OpenParen => brackets += 1,
            TokenKind::CloseParen => brackets = brackets.saturating_sub(1),
            _ if follows_begin && is("atomic") || blocks > 0 && is("case") => blocks += 1,
            _ if is("end") => blocks = blocks.saturating_sub(1),
            _ => {}
        }
        follows_begin = is("begin") || follows_begin && is_blank(*kind);
        *kind == TokenKind::Semi && brackets + blocks == 0
    };
    let trimmed = |tokens: &[Token]| {
        let first = tokens.iter().position(|(kind, _)| !is_blank(*kind))?;
        let last = tokens.iter().rposition(|(kind, _)| !is_blank(*kind))?;
        Some(Script::new(snippet, &tokens[first..=last]))
    };
    tokens.split(ends).filter_map(trimmed).collect()
}

impl<'a> Script<'a> {
    fn new(snippet: &'a Snippet, tokens: &[Token]) -> Self {
        let (text, parameters, uses, pieces) = Default::default();
        let mut script =
            Self { snippet, offset: tokens[0].1.start, text, parameters, uses, pieces, depth: 0 };
        let kind_at = |index: Option<usize>| index.and_then(|index| tokens.get(index)).map(|(kind, _)| *kind);
        // For each open bracket, the tokens since its last comma.
        let (mut runs, mut index) = (vec![0], 0);
        while let Some((kind, range)) = tokens.get(index) {
            let written = &snippet.text[range.clone()];
            let is_named = kind_at(Some(index + 1)) == Some(TokenKind::Ident)
                && kind_at(index.checked_sub(1)) != Some(TokenKind::Colon);
            match kind {
                TokenKind::Colon if is_named => {
                    index += 1;
                    let name = tokens[index].1.clone();
                    script.add_parameter(
                        Parameter::Named(snippet.text[name.clone()].to_owned()),
                        range.start..name.end,
                    );
                }
                TokenKind::PositionalParam { .. } if let Ok(number @ 1..) = written[1..].parse::<u16>() => {
                    script.add_parameter(Parameter::Positional(usize::from(number) - 1), range.clone());
                }
                _ if is_blank(*kind) => script.add_blank(written),
                _ => {
                    script.text += written;
                    script.show(written);
                }
            }
            match kind {
                TokenKind::OpenParen | TokenKind::OpenBracket => runs.push(runs[runs.len() - 1] + 4),
                TokenKind::CloseParen | TokenKind::CloseBracket if runs.len() > 1 => _ = runs.pop(),
                TokenKind::Comma if runs.len() > 1 => *runs.last_mut().unwrap() = runs[runs.len() - 2] + 4,
                TokenKind::Comma => runs[0] = 0,
                _ => *runs.last_mut().unwrap() += usize::from(!is_blank(*kind)),
            }
            script.depth = script.depth.max(runs[runs.len() - 1]);
            index += 1;
        }
        script
    }

    fn add_parameter(&mut self, parameter: Parameter, range: Range<usize>) {
        let index = self.parameters.iter().position(|(known, _)| *known == parameter).unwrap_or_else(|| {
            self.parameters.push((parameter, self.snippet.origin(range.start as u32, range.end as u32)));
            self.parameters.len() - 1
        });
        // In `limit:n`, the `$` would become part of the word before it, so a number stands in.
        let is_glued = self.text.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
        let start = self.text.len() as u32;
        self.uses.push((Span { start: start + u32::from(is_glued), end: start + range.len() as u32 }, index));
        self.text += &format!("{:width$}", if is_glued { " 0" } else { "$1" }, width = range.len());
        self.pieces.push(Piece::Parameter(index));
    }

    /// A line break stays, since it joins two string literals.
    fn add_blank(&mut self, written: &str) {
        self.text.extend(written.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        if !matches!(self.pieces.last(), Some(Piece::Text(shown)) if shown.ends_with(' ')) {
            self.show(" ");
        }
    }

    fn show(&mut self, text: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Text(shown)) => *shown += text,
            _ => self.pieces.push(Piece::Text(text.to_owned())),
        }
    }

    pub fn origin(&self, span: Span) -> Origin {
        let last = self.uses.iter().find(|(written, _)| written.start < span.end && span.end <= written.end);
        self.snippet.origin(
            self.offset as u32 + span.start,
            self.offset as u32 + last.map_or(span.end, |(written, _)| written.end),
        )
    }

    pub fn whole(&self) -> Origin {
        self.origin(Span { start: 0, end: self.text.len() as u32 })
    }

    /// Its first words, in lower case.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.text
            .split(|letter: char| letter.is_whitespace() || letter == '(')
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
    }

    pub fn parse(&self) -> Result<Node, Diagnostic> {
        let too_deep = || {
            Diagnostic::new(
                self.whole(),
                format_args!("this statement is nested more than {} levels deep", limits::NESTING),
            )
            .help("write a long chain of `or` as `in (...)`")
        };
        if self.depth > 10 * limits::NESTING {
            return Err(too_deep());
        }
        // The parser asserts its way through some broken input.
        let parse = std::panic::catch_unwind(|| {
            let parse = SourceFile::parse(&self.text);
            (parse.errors(), parse)
        });
        let (errors, parse) = parse.map_err(|_| Diagnostic::new(self.whole(), "this SQL cannot be read"))?;
        if let Some(error) = errors.iter().min_by_key(|error| error.range().start()) {
            let span = Span { start: error.range().start().into(), end: error.range().end().into() };
            let problem = Diagnostic::new(
                self.origin(span),
                format_args!("syntax error in SQL: {}", plain_words(error.message())),
            );
            let follows_in = self
                .text
                .get(..span.start as usize)
                .is_some_and(|before| before.trim_end().to_lowercase().ends_with(" in"));
            return Err(match self.pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if text.contains("%s") || text.contains("%(") || text.contains('?'))) {
                true => problem.help("write a parameter as `:name` or `$1`"),
                false if follows_in => problem.help("for a Python list, write `= any(:name)`"),
                false if self.words().any(|word| word == "between") => problem.help("if it is right, put the `between` in brackets"),
false => problem,
            });
        }
        let root = parse.syntax_node();
        if root
            .descendants()
            .any(|node| node.first_child().is_none() && node.ancestors().nth(limits::NESTING).is_some())
        {
            return Err(too_deep());
        }
        match &root.children().collect::<Vec<_>>()[..] {
            [statement] => Ok(statement.clone()),
            _ => Err(Diagnostic::new(self.whole(), "syntax error in SQL: this is not one statement")),
        }
    }
}

/// squawk names tokens as its code does.
fn plain_words(message: &str) -> String {
    let plain = |word: &str| match word {
        "L_PAREN" => "`(`".to_owned(),
        "R_PAREN" => "`)`".to_owned(),
        "COMMA" => "`,`".to_owned(),
        "EQ" => "`=`".to_owned(),
        "PERCENT" => "`%`".to_owned(),
        "SEMICOLON" | "EOF" => "the end of the statement".to_owned(),
        "IDENT" => "a name".to_owned(),
        _ => word
            .strip_suffix("_KW")
            .map_or_else(|| word.to_owned(), |keyword| format!("`{}`", keyword.to_lowercase())),
    };
    message.split(' ').map(plain).collect::<Vec<_>>().join(" ")
}
