//! Properties about overlap and order under one key.

use serde_json::Value;

use super::{Judgement, classmates};
use crate::testing::cases::file::{FieldPath, Key};
use crate::testing::drive::history::{History, field};
use crate::testing::drive::protocol::{Ending, Event};

/// Where an attempt did something that `counts`.
fn times<'a>(
    history: &'a History,
    attempt: usize,
    counts: impl Fn(&Event) -> bool + 'a,
) -> impl Iterator<Item = usize> {
    history.events().filter(move |done| done.attempt == attempt && counts(done.event)).map(|done| done.at)
}

/// Each two attempts under one key, both ways round.
fn neighbours(history: &History, key: &Key) -> impl Iterator<Item = (usize, usize)> + Clone {
    classmates(history, key).into_iter().flat_map(|(first, second)| [(first, second), (second, first)])
}

/// The two were offered to the implementation at one time, and both did something in the end.
fn contended(history: &History, (one, other): (usize, usize)) -> bool {
    history.attempts[one].is_live_at(history.attempts[other].started)
        && [one, other]
            .iter()
            .all(|&attempt| history.events_of(attempt).next().is_some() || history.was_held_up(attempt))
}

pub fn serialization(history: &History, key: &Key) -> Judgement {
    let mut neighbours = neighbours(history, key);
    let overlap = neighbours.clone().find(|&(one, other)| {
        let Some(began) = times(history, one, |_| true).next() else { return false };
        times(history, other, |_| true).any(|at| began < at && history.attempts[one].is_live_at(at))
    });
    let violation = overlap.map(|(one, other)| {
        format!("{} worked while {} was running", history.name(other), history.name(one))
    });
    Judgement::of(
        violation,
        neighbours.any(|both| contended(history, both)),
        "no two attempts under one key met",
    )
}

pub fn ordering(history: &History, key: &Key) -> Judgement {
    let is_work = |event: &Event| event.site().is_some();
    let published = |attempt: usize| {
        let copies = (0..history.attempts.len()).filter(|&other| history.same_message(attempt, other));
        copies.map(|other| history.attempts[other].message).min()
    };
    let completed_before = |attempt: usize, at: usize| {
        let copies =
            history.attempts.iter().enumerate().filter(|&(other, _)| history.same_message(attempt, other));
        copies.filter_map(|(_, other)| other.ended).any(|(end, how)| end < at && how == Ending::Completed)
    };
    let mut in_order =
        neighbours(history, key).filter(|&(earlier, later)| published(earlier) < published(later));
    let overtaken = in_order.clone().find(|&(earlier, later)| {
        let Some(overtakes) = times(history, later, is_work).next() else { return false };
        times(history, earlier, is_work).any(|at| overtakes < at && !completed_before(earlier, at))
    });
    let violation = overtaken.map(|(earlier, later)| {
        format!(
            "{} took effect after {}, whose message was published later",
            history.name(earlier),
            history.name(later)
        )
    });
    Judgement::of(
        violation,
        in_order.any(|both| contended(history, both)),
        "no two messages under one key met",
    )
}

pub fn positions(history: &History, transaction: &str, key: &Key, position: &FieldPath) -> Judgement {
    let position = |attempt: usize| field(history.payload(attempt), position);
    let is_commit =
        |event: &Event| matches!(event, Event::Committed { transaction: own } if own == transaction);
    let mut rising = neighbours(history, key).filter(|&(low, high)| is_less(position(low), position(high)));
    let late = rising.clone().find(|&(low, high)| {
        times(history, high, is_commit)
            .next()
            .is_some_and(|first| times(history, low, is_commit).any(|at| first < at))
    });
    let violation = late.map(|(low, high)| {
        let at = |attempt: usize| format!("{} at position {}", history.name(attempt), position(attempt));
        format!("{} committed {transaction} after {}", at(low), at(high))
    });
    let met = |attempt: usize| history.events_of(attempt).any(|event| event.closes() == Some(transaction));
    let arose = rising.any(|(low, high)| {
        met(low)
            && met(high)
            && [low, high].iter().any(|&one| times(history, one, is_commit).next().is_some())
    });
    Judgement::of(violation, arose, &format!("no two positions under one key reached {transaction}"))
}

/// Positions are numbers, decimals in strings, or timestamps of one layout.
fn is_less(left: &Value, right: &Value) -> bool {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    match number(left).zip(number(right)) {
        Some((left, right)) => left < right,
        None => left.as_str().zip(right.as_str()).is_some_and(|(left, right)| left < right),
    }
}
