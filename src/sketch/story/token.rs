//! Moves as words of the explorer's links: a letter, and numbers with `_` between them.

use itertools::Itertools;

use super::player::Move;
use crate::check::walk::Token;
use crate::sketch::python::FunctionId;
use crate::sketch::world::{Action, IdleMove, Taken};

fn spell(letter: char, numbers: impl IntoIterator<Item = usize>) -> Token {
    format!("{letter}{}", numbers.into_iter().join("_"))
}

fn read(token: &str) -> Option<(char, Vec<usize>)> {
    let mut letters = token.chars();
    let letter = letters.next()?;
    Some((
        letter,
        letters
            .as_str()
            .split_terminator('_')
            .map(|number| number.parse().ok().filter(|&number| number < usize::MAX))
            .collect::<Option<_>>()?,
    ))
}

/// The first word of a path is a scenario, with its picks.
pub fn of_start(scenario: FunctionId, picks: &[usize]) -> Token {
    spell('b', [scenario as usize].into_iter().chain(picks.iter().copied()))
}

pub fn as_start(token: &str) -> Option<(FunctionId, Vec<usize>)> {
    let ('b', numbers) = read(token)? else { return None };
    let (&scenario, picks) = numbers.split_first()?;
    Some((scenario.try_into().ok()?, picks.to_vec()))
}

pub fn of_move(made: &Move) -> Token {
    match *made {
        Move::Act(Taken { slot, action, ref picks }) => {
            let (letter, depth) = match action {
                Action::Step => ('s', None),
                Action::FailAsVictim => ('v', None),
                Action::TimeOut => ('t', None),
                Action::Duplicate => ('d', None),
                Action::Crash { depth } => ('c', Some(depth.into())),
            };
            spell(letter, [slot].into_iter().chain(depth).chain(picks.iter().copied()))
        }
        Move::Jump(milliseconds) => format!("j{milliseconds}"),
        Move::SwitchReplica => "x".into(),
        Move::Idle(_) => "w".into(),
        Move::Round(_) => "r".into(),
    }
}

/// A player works out for itself how far time passes, and which round is due.
pub fn as_move(token: &str) -> Option<Move> {
    let (letter, numbers) = read(token)?;
    let (slot, action, picks) = match (letter, &numbers[..]) {
        ('s', &[slot, ref picks @ ..]) => (slot, Action::Step, picks),
        ('v', &[slot, ref picks @ ..]) => (slot, Action::FailAsVictim, picks),
        ('t', &[slot, ref picks @ ..]) => (slot, Action::TimeOut, picks),
        ('d', &[slot, ref picks @ ..]) => (slot, Action::Duplicate, picks),
        ('c', &[slot, depth, ref picks @ ..]) => {
            (slot, Action::Crash { depth: depth.try_into().ok()? }, picks)
        }
        ('j', &[milliseconds]) => return Some(Move::Jump(milliseconds.try_into().ok()?)),
        ('x', []) => return Some(Move::SwitchReplica),
        ('w', []) => return Some(Move::Idle(IdleMove::Share)),
        ('r', []) => return Some(Move::Round(0)),
        _ => return None,
    };
    Some(Move::Act(Taken { slot, action, picks: picks.to_vec() }))
}
