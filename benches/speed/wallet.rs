//! `fixtures/sketches/systems/wallet.py` by hand, for stateright. It has the steps of `benches/wallet.pml`.

use stateright::{Model, Property};

pub struct Wallet {
    pub transfers: usize,
    /// An attempt reads the balance before it takes the locks.
    pub has_bug: bool,
}

/// Where an attempt stands. The places from `INSERTED` on hold its key.
const IDLE: u8 = 0;
const DONE: u8 = 1;
const INSERTED: u8 = 2;
const LAST: u8 = INSERTED + 3;
/// Beside a place: the balance that it read is enough.
const ENOUGH: u8 = 8;
const AMOUNT: i8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Four bits for each transfer, and then for the duplicate.
    places: u64,
    transferred: u16,
    inserted: u16,
    balances: [i8; 3],
    locked: u8,
    duplicate_of: u8,
    has_crashed: bool,
}

impl State {
    fn place(&self, attempt: usize) -> u8 {
        (self.places >> (4 * attempt)) as u8 & 15
    }

    fn at(self, attempt: usize, place: u8) -> Self {
        Self { places: self.places & !(15 << (4 * attempt)) | u64::from(place) << (4 * attempt), ..self }
    }
}

impl Wallet {
    fn moves(&self, state: State, attempt: usize, id: usize, out: &mut Vec<State>) {
        let (source, target, key) = (id % 3, (id + 1) % 3, 1 << id);
        let (first, second, is_duplicate) =
            (1 << source.min(target), 1 << source.max(target), attempt == self.transfers);
        let (place, enough) = (state.place(attempt) & !ENOUGH, state.place(attempt) & ENOUGH);
        let over = |state: State| {
            State { duplicate_of: if is_duplicate { 0 } else { state.duplicate_of }, ..state }
                .at(attempt, DONE)
        };
        if place == IDLE && state.inserted & key == 0 {
            let started = State {
                inserted: state.inserted | key,
                duplicate_of: if is_duplicate { id as u8 } else { state.duplicate_of },
                ..state
            };
            out.push(if state.transferred & key != 0 { over(state) } else { started.at(attempt, INSERTED) });
        }
        if place < INSERTED {
            return;
        }
        // The lock that each step takes, or 0 for the read of the balance.
        let steps: [u8; 3] = if self.has_bug { [0, first, second] } else { [first, second, 0] };
        let held = steps[..usize::from(place - INSERTED)].iter().fold(0, |held, lock| held | lock);
        let mut released = State { inserted: state.inserted & !key, locked: state.locked & !held, ..state };
        if !state.has_crashed {
            let crashed = State { has_crashed: true, ..released };
            out.push(if is_duplicate { over(crashed) } else { crashed.at(attempt, IDLE) });
        }
        if place < LAST {
            let lock = steps[usize::from(place - INSERTED)];
            let enough = if lock == 0 && state.balances[source] >= AMOUNT { ENOUGH } else { enough };
            out.extend(
                (state.locked & lock == 0).then(|| {
                    State { locked: state.locked | lock, ..state }.at(attempt, (place + 1) | enough)
                }),
            );
            return;
        }
        if enough != 0 {
            released.balances[source] -= AMOUNT;
            released.balances[target] += AMOUNT;
            released.transferred |= key;
        }
        out.push(over(released));
        out.extend(
            (!state.has_crashed && !is_duplicate)
                .then(|| State { has_crashed: true, ..released }.at(attempt, IDLE)),
        );
    }

    fn is_sound(&self, state: &State) -> bool {
        let mut expected = [10; 3];
        for id in (0..self.transfers).filter(|id| state.transferred >> id & 1 != 0) {
            expected[id % 3] -= AMOUNT;
            expected[(id + 1) % 3] += AMOUNT;
        }
        state.balances == expected
            && state.balances.iter().sum::<i8>() == 30
            && state.balances.iter().all(|&balance| balance >= 0)
    }
}

impl Model for Wallet {
    type State = State;
    type Action = State;

    fn init_states(&self) -> Vec<State> {
        vec![State {
            places: 0,
            transferred: 0,
            inserted: 0,
            balances: [10; 3],
            locked: 0,
            duplicate_of: 0,
            has_crashed: false,
        }]
    }

    fn actions(&self, &state: &State, out: &mut Vec<State>) {
        (0..self.transfers).for_each(|id| self.moves(state, id, id, out));
        match state.place(self.transfers) {
            IDLE => (0..self.transfers).for_each(|id| self.moves(state, self.transfers, id, out)),
            _ => self.moves(state, self.transfers, state.duplicate_of.into(), out),
        }
    }

    fn next_state(&self, _: &State, next: State) -> Option<State> {
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("the balances are sound", Self::is_sound)]
    }
}
