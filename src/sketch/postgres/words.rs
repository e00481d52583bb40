//! SQL text as tokens: what a statement says, and its readings of the clock and fresh ids turned into ours.

use std::ops::Range;

use squawk_lexer::{TokenKind, tokenize};

/// What the rewritten statements call. A connection gets its values from two settings.
pub const SUPPORT: [&str; 5] = [
    "create schema disproof",
    "create function disproof.now() returns timestamptz stable language sql as $$ select current_setting('disproof.now')::timestamptz $$",
    "create function disproof.current_timestamp() returns timestamptz stable language sql as $$ select disproof.now() $$",
    "create function disproof.localtimestamp() returns timestamp stable language sql as $$ select disproof.now()::timestamp $$",
    "create function disproof.gen_random_uuid() returns uuid language plpgsql as $$ declare ids text := current_setting('disproof.ids', true); \
     begin perform set_config('disproof.ids', substr(ids, 38), false); return coalesce(nullif(left(ids, 36), '')::uuid, gen_random_uuid()); end $$",
];

pub struct Word {
    /// In lower case, unless it is quoted.
    pub text: String,
    pub range: Range<usize>,
    /// How many brackets are open around it.
    pub depth: usize,
}

impl Word {
    /// As the name of something.
    pub fn name(&self) -> String {
        let quoted = self.text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        quoted.map_or_else(|| self.text.clone(), |name| name.replace("\"\"", "\""))
    }
}

pub fn words(text: &str) -> Vec<Word> {
    let (mut words, mut at, mut depth) = (Vec::new(), 0, 0usize);
    for token in tokenize(text) {
        let range = at..at + token.len as usize;
        at = range.end;
        depth = depth.saturating_sub(usize::from(token.kind == TokenKind::CloseParen));
        match token.kind {
            TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment { .. } => {}
            TokenKind::Ident => {
                words.push(Word { text: text[range.clone()].to_ascii_lowercase(), range, depth })
            }
            _ => words.push(Word { text: text[range.clone()].to_owned(), range, depth }),
        }
        depth += usize::from(token.kind == TokenKind::OpenParen);
    }
    words
}

/// Where `phrase` first stands.
pub fn find(words: &[Word], phrase: &[&str]) -> Option<usize> {
    words.windows(phrase.len()).position(|run| run.iter().map(|word| &word.text).eq(phrase))
}

/// Makes the clock and fresh ids come from [`SUPPORT`].
///
/// A trace's readings lie a microsecond apart and stand for any that differ, so `timestamp(3)` loses its precision.
pub fn rewritten(text: &str) -> String {
    let words = words(text);
    let word = |at: usize| words.get(at).map_or("", |word| &*word.text);
    let (mut out, mut copied) = (String::new(), 0);
    for at in 0..words.len() {
        let is_call = (word(at + 1), word(at + 2)) == ("(", ")");
        let has_precision = (word(at + 1), word(at + 3)) == ("(", ")") && word(at + 2).parse::<u8>().is_ok();
        let before = word(at.wrapping_sub(1));
        let first = if before == "." { at.saturating_sub(2) } else { at };
        let last = if has_precision { at + 3 } else { at };
        let (first, new) = match word(at) {
            "now" | "transaction_timestamp" if is_call => (first, "disproof.now".to_owned()),
            "gen_random_uuid" | "uuid_generate_v4" if is_call => {
                (first, "disproof.gen_random_uuid".to_owned())
            }
            name @ ("current_timestamp" | "localtimestamp") if before != "." && before != "as" => {
                (at, format!("disproof.{name}()"))
            }
            name @ ("timestamp" | "timestamptz") if has_precision => (at, format!("{name} ")),
            _ => continue,
        };
        if words[first].range.start >= copied {
            out += &text[copied..words[first].range.start];
            out += &new;
            copied = words[last].range.end;
        }
    }
    out + &text[copied..]
}
