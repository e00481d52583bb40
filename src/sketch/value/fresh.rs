//! Fresh ids, from `fresh()` and `gen_random_uuid()`.
//!
//! An id is a text as long as a UUID, made of one private-use character that stands for its number. So it can be
//! joined to other text, stored and compared like any text, and ids sort by creation. A sketch may not hold
//! such characters itself.

use super::Value;

const FIRST: u32 = 0x10_0000;
const LENGTH: usize = 36;
/// How many numbers there are.
pub const COUNT: u32 = 0xFFFE;

pub fn id(number: u32) -> Value {
    Value::Text(std::iter::repeat_n(letter(number), LENGTH).collect::<String>().into())
}

pub fn letter(number: u32) -> char {
    char::from_u32(FIRST + number).expect("the number is below COUNT")
}

pub fn number(letter: char) -> Option<u32> {
    u32::from(letter).checked_sub(FIRST)
}

pub fn is_in(text: &str) -> bool {
    // Only these characters start with this byte in UTF-8.
    text.as_bytes().contains(&0xF4)
}

/// The number of the id that `text` is, whole.
pub fn whole(text: &str) -> Option<u32> {
    let first = text.chars().next()?;
    number(first).filter(|_| text.chars().count() == LENGTH && text.chars().all(|letter| letter == first))
}

/// Writes each id in `text` as `spell` says. A cut piece of an id is spelt like a whole one.
pub fn spelt(text: &str, spell: impl Fn(u32) -> String) -> String {
    let (mut out, mut run) = (String::new(), (' ', 0));
    for letter in text.chars() {
        run = if run.0 == letter && run.1 < LENGTH { (letter, run.1 + 1) } else { (letter, 1) };
        match number(letter) {
            Some(number) if run.1 == 1 => out += &spell(number),
            Some(_) => {}
            None => out.push(letter),
        }
    }
    out
}
