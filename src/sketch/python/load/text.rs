//! Constant text, with the place where each part of it was written.

use ruff_python_ast::{Expr, Operator, StringLiteral};

use super::File;
use crate::sketch::python::limits;
use crate::sketch::snippet::Snippet;
use crate::sketch::value::fresh;
use crate::source::Origin;

/// The value of literals and of names that `named` knows, joined by `+`.
pub fn constant_text(
    file: &File,
    expression: &Expr,
    named: &dyn Fn(&str) -> Option<Snippet>,
) -> Option<Snippet> {
    let snippet = match expression {
        Expr::StringLiteral(literal) => {
            literal.value.iter().map(|part| written(file, part)).reduce(joined)?
        }
        Expr::Name(name) => named(&name.id)?,
        Expr::BinOp(sum) if sum.op == Operator::Add => {
            joined(constant_text(file, &sum.left, named)?, constant_text(file, &sum.right, named)?)
        }
        _ => return None,
    };
    (snippet.text.len().max(snippet.runs.len()) <= limits::FILE_BYTES && !fresh::is_in(&snippet.text))
        .then_some(snippet)
}

fn joined(mut first: Snippet, second: Snippet) -> Snippet {
    let shift = first.text.len() as u32;
    first.runs.extend(second.runs.into_iter().map(|(offset, origin)| (offset + shift, origin)));
    first.text += &second.text;
    first
}

/// How many bytes the escape at the start of `source` takes, if it is one.
fn escape_length(source: &str) -> Option<usize> {
    let after = source.strip_prefix('\\')?;
    match after.bytes().next()? {
        b'\n' | b'\\' | b'\'' | b'"' | b'a' | b'b' | b'f' | b'n' | b'r' | b't' | b'v' => Some(2),
        b'0'..=b'7' => {
            Some(1 + after.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count())
        }
        b'x' => Some(4),
        b'u' => Some(6),
        b'U' => Some(10),
        b'N' => Some(source.find('}')? + 1),
        _ => None,
    }
}

fn written(file: &File, literal: &StringLiteral) -> Snippet {
    let (whole, source) = (file.origin(literal.content_range()), &file.text[literal.content_range()]);
    let mut snippet = Snippet { text: literal.value.to_string(), runs: vec![(0, whole)] };
    let (mut read, mut made) = (0, 0);
    while !literal.flags.prefix().is_raw()
        && let Some(plain) = source[read..].find('\\')
    {
        (read, made) = (read + plain, made + plain);
        let Some(length) = escape_length(&source[read..]) else {
            (read, made) = (read + 1, made + 1);
            continue;
        };
        if !source[read..].starts_with("\\\n") {
            made += snippet.text[made..].chars().next().map_or(0, char::len_utf8);
        }
        read += length;
        snippet.runs.push((made as u32, Origin { start: whole.start + read as u32, ..whole }));
    }
    snippet
}
