//! Tells a choice that PostgreSQL is free to make from a fault in our copy of it.

use itertools::Itertools;
use serde::Serialize;

use super::literals::Cell;
use super::words::{Word, find, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Freedom {
    DeadlockVictim,
    SerializationFailure,
    RowOrder,
    WaiterOrder,
    /// The trace is so long that it has reused readings of the clock.
    ClockReadings,
}

impl Freedom {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::DeadlockVictim => {
                "Any member of a deadlock may be its victim, and PostgreSQL chose another."
            }
            Self::SerializationFailure => {
                "PostgreSQL may abort a serializable transaction sooner or later, and even a harmless one. It chose otherwise here."
            }
            Self::RowOrder => {
                "Where no `order by` settles it, PostgreSQL may take rows in any order, and it took another."
            }
            Self::WaiterOrder => {
                "Statements that wait for one lock race for it when it is freed, and another won."
            }
            Self::ClockReadings => {
                "The trace reads the clock about a thousand times or more, and its times are no longer exact."
            }
        }
    }
}

/// Whether it reads rows, as all but a plain `insert` do.
pub fn scans(text: &str) -> bool {
    let words = words(text);
    words.first().is_none_or(|word| word.text != "insert") || find(&words, &["select"]).is_some()
}

/// Whether it may give its rows numbers from a sequence.
pub fn takes_numbers(text: &str) -> bool {
    words(text).iter().any(|word| word.text == "insert" || word.text == "nextval")
}

/// Whether the order of rows can decide what it gives or writes, beyond the order of its result.
pub fn picks_by_order(text: &str) -> bool {
    let words = words(text);
    let phrases: [&[&str]; 6] =
        [&["limit"], &["offset"], &["fetch"], &["distinct", "on"], &["array_agg"], &["string_agg"]];
    // `update ... from` takes any one of the rows that match.
    let joins = |(at, word): (usize, &Word)| {
        let mut clause = words[at..].iter().take_while(|later| later.depth >= word.depth);
        word.text == "set" && clause.any(|later| later.depth == word.depth && later.text == "from")
    };
    phrases.iter().any(|phrase| find(&words, phrase).is_some()) || words.iter().enumerate().any(joins)
}

/// Whether the query's `order by` tells apart two orders of the same rows. Only keys that are columns of the result can.
pub fn forbids_reordering(text: &str, columns: &[String], ours: &[Vec<Cell>], theirs: &[Vec<Cell>]) -> bool {
    let words = words(text).into_iter().filter(|word| word.depth == 0).collect_vec();
    let Some(start) = find(&words, &["order", "by"]) else { return false };
    let clause = &words[start + 2..];
    let end = clause.iter().position(|word| ["limit", "offset", "fetch", "for"].contains(&&*word.text));
    let column = |key: &[Word]| {
        let is_direction = |word: &Word| ["asc", "desc", "nulls", "first", "last"].contains(&&*word.text);
        let name = key.split_first().filter(|(_, rest)| rest.iter().all(is_direction))?.0.name();
        name.parse::<usize>()
            .map_or_else(|_| columns.iter().position(|column| *column == name), |place| place.checked_sub(1))
    };
    let keys =
        clause[..end.unwrap_or(clause.len())].split(|word| word.text == ",").map_while(column).collect_vec();
    ours.iter().zip(theirs).any(|(ours, theirs)| keys.iter().any(|&key| ours.get(key) != theirs.get(key)))
}
