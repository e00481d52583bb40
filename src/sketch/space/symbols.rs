//! Ticks and fresh ids count up from 0 with no gaps, so that situations that differ only in numbers are one state.

use std::ops::BitOr;

use crate::sketch::value::{HoldsSymbols, Timestamp, Value, fresh};

/// The most ticks, and the most fresh ids, that one state can hold.
pub const MOST_SYMBOLS: u32 = 120;

/// A bit for each number in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbols {
    ticks: u128,
    ids: u128,
}

impl BitOr for Symbols {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self { ticks: self.ticks | other.ticks, ids: self.ids | other.ids }
    }
}

impl Symbols {
    /// Numbers beyond the last bit share it, which [`Self::overflows`] reports.
    pub fn of(part: &(impl HoldsSymbols + Clone)) -> Self {
        let (mut symbols, bit) = (Self::default(), |number: u32| 1_u128 << number.min(u128::BITS - 1));
        part.clone().visit_symbols(&mut |value| match value {
            Value::Time(Timestamp::Clock(at)) => symbols.ticks |= bit(tick(*at)),
            Value::Text(text) => {
                text.chars().filter_map(fresh::number).for_each(|number| symbols.ids |= bit(number))
            }
            _ => {}
        });
        symbols
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.ticks | self.ids == 0
    }

    pub fn has_times(self) -> bool {
        self.ticks != 0
    }

    #[inline]
    pub fn has_gaps(self) -> bool {
        (self.ticks & self.ticks.wrapping_add(1)) | (self.ids & self.ids.wrapping_add(1)) != 0
    }

    #[inline]
    pub fn overflows(self) -> bool {
        (self.ticks | self.ids) >> MOST_SYMBOLS != 0
    }

    /// The next tick and the next id, if there are no gaps.
    #[inline]
    pub fn next(self) -> [u8; 2] {
        [self.ticks.trailing_ones() as u8, self.ids.trailing_ones() as u8]
    }

    /// The gaps among `all` that lie below one of these. They say how these are renumbered.
    pub fn gaps_below(self, all: Self) -> Self {
        let below = |own: u128, all: u128| !all & u128::MAX.checked_shr(own.leading_zeros()).unwrap_or(0);
        Self { ticks: below(self.ticks, all.ticks), ids: below(self.ids, all.ids) }
    }

    /// Closes these gaps.
    pub fn close(self, part: &mut impl HoldsSymbols) {
        let lower = |gaps: u128, number: u32| number - (gaps & ((1 << number) - 1)).count_ones();
        renumber(part, |tick| lower(self.ticks, tick), |id| lower(self.ids, id));
    }
}

/// For a whole world, whose numbers may be large.
pub fn close_all_gaps(world: &mut impl HoldsSymbols) {
    let (mut ticks, mut ids) = (Vec::new(), Vec::new());
    world.visit_symbols(&mut |value| match value {
        Value::Time(Timestamp::Clock(at)) => ticks.push(tick(*at)),
        Value::Text(text) => ids.extend(text.chars().filter_map(fresh::number)),
        _ => {}
    });
    for numbers in [&mut ticks, &mut ids] {
        numbers.sort_unstable();
        numbers.dedup();
    }
    let rank = |numbers: &[u32], number: u32| numbers.partition_point(|&other| other < number) as u32;
    renumber(world, |tick| rank(&ticks, tick), |id| rank(&ids, id));
}

fn renumber(part: &mut impl HoldsSymbols, new_tick: impl Fn(u32) -> u32, new_id: impl Fn(u32) -> u32) {
    part.visit_symbols(&mut |value| match value {
        Value::Time(Timestamp::Clock(at)) => *at += i64::from(new_tick(tick(*at))) - i64::from(tick(*at)),
        Value::Text(text) => {
            let letter =
                |letter| fresh::number(letter).map_or(letter, |number| fresh::letter(new_id(number)));
            *text = text.chars().map(letter).collect::<String>().into();
        }
        _ => {}
    });
}

fn tick(at: i64) -> u32 {
    at.rem_euclid(Timestamp::TICKS) as u32
}
