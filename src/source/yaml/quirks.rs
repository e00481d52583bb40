//! What the parser underneath gets wrong.

use std::borrow::Cow;

/// Where the first quoted scalar of `written` ends. The parser's span also covers the blanks and the comment
/// after it.
pub fn quoted_length(written: &str, quote: u8) -> usize {
    let bytes = written.as_bytes();
    let mut at = bytes.iter().position(|byte| *byte == quote).map_or(bytes.len(), |opening| opening + 1);
    while at < bytes.len() {
        match (quote, &bytes[at..]) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            _ if bytes[at] == quote => return at + 1,
            _ => at += 1,
        }
    }
    written.len()
}

/// JSON writers escape a character such as an emoji as two surrogates, which the parser refuses. This
/// writes each pair as one YAML escape, and pads after the string so that nothing else moves.
pub fn join_surrogates(text: &str) -> Cow<'_, str> {
    let may_have_pairs = text.contains("\\ud") || text.contains("\\uD");
    if !may_have_pairs || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
        return text.into();
    }
    let (mut joined, mut rest, mut padding) = (String::with_capacity(text.len()), text, 0);
    while let Some(at) = rest.find(['\\', '"']) {
        joined += &rest[..at];
        rest = &rest[at..];
        let length = if let Some(character) = surrogate_pair(rest) {
            joined += &format!("\\U{:08X}", u32::from(character));
            padding += 2;
            12
        } else if rest.starts_with('"') {
            joined += &format!("\"{}", " ".repeat(std::mem::take(&mut padding)));
            1
        } else {
            joined += &rest[..2];
            2
        };
        rest = &rest[length..];
    }
    (joined + rest).into()
}

fn surrogate_pair(text: &str) -> Option<char> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    char::decode_utf16([unit(0)?, unit(6)?]).next()?.ok().filter(|character| character.len_utf16() == 2)
}

/// The first dash of a list that is not indented under its key. The parser's span starts after it.
pub fn dash_before(text: &str, reported: usize) -> usize {
    let mut end = reported;
    for line in text[..reported].rsplit('\n') {
        let content = line.trim_start();
        if content.starts_with('-') {
            return end - content.len();
        }
        end = end.saturating_sub(line.len() + 1);
    }
    reported
}
