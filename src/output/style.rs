//! Colours and small phrases for the terminal.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const PLAIN: Style = Style::new();
/// Tells the actors of a trace apart. Red and yellow are kept for marks.
pub const ACTORS: [Style; 4] = [
    AnsiColor::Cyan.on_default(),
    AnsiColor::Magenta.on_default(),
    AnsiColor::Green.on_default(),
    AnsiColor::BrightBlue.on_default(),
];
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Users' text, with the characters that would steer a terminal or reorder a line spelt out.
pub fn plain(text: impl Display) -> String {
    let mut safe = String::new();
    for c in text.to_string().chars() {
        if c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// [`plain`] text in a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// `1 crash`, `2 crashes`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number if noun.ends_with("sh") => format!("{number} {noun}es"),
        number => format!("{number} {noun}s"),
    }
}
