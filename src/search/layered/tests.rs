//! The layered search, on a toy: a walk along a line, where a fault is a leap.

use super::*;

/// A state is a place from 1 to `length`, and its tag the number of leaps.
struct Walk {
    length: u64,
    most_leaps: u64,
    /// A step cannot pass this place, but a leap can.
    wall: u64,
    prunes: bool,
}

const LEAP: u64 = 5;

fn state(place: u64, leaps: u64) -> u64 {
    place << TAG_BITS | leaps
}

impl FaultSystem for Walk {
    type Worker = ();

    fn worker(&self) {}

    fn expand(&self, (): &mut (), from: u64, moves: Moves, out: &mut Expansion) {
        let (place, leaps) = (from >> TAG_BITS, from & TAG_MASK);
        let next = match moves {
            Moves::Ordinary => {
                out.marks.extend((place % 10 == 0).then_some(place as MarkId));
                (place != self.wall).then(|| state(place + 1, leaps))
            }
            Moves::Faults => (leaps < self.most_leaps).then(|| state(place + LEAP, leaps + 1)),
        };
        out.states.extend(next.filter(|next| next >> TAG_BITS <= self.length));
    }

    fn dominates(&self, tag: u64, other: u64) -> bool {
        self.prunes && tag < other
    }

    fn faults(&self, tag: u64) -> u32 {
        tag as u32
    }

    fn importance(&self, _: MarkId) -> Importance {
        Importance::Traced
    }
}

fn run(walk: Walk, settings: &Settings) -> (LayeredSearch<Walk>, Option<Stop>) {
    let mut search = LayeredSearch::new(walk, &[state(1, 0)]).unwrap();
    let mut stop = None;
    while !search.is_over() {
        stop = search.advance(settings).err();
    }
    search.witnesses.sort_by_key(|witness| witness.mark);
    (search, stop)
}

fn found(search: &LayeredSearch<Walk>) -> Vec<(MarkId, u32, usize)> {
    search.witnesses.iter().map(|each| (each.mark, each.faults, each.route.as_ref().unwrap().depth)).collect()
}

#[test]
fn each_mark_is_seen_with_its_fewest_faults_though_more_would_be_shorter() {
    for prunes in [false, true] {
        let (search, stop) = run(Walk { length: 20, most_leaps: 2, wall: 12, prunes }, &Settings::default());
        assert_eq!((found(&search), stop), (vec![(10, 0, 9), (20, 1, 15)], None));
        assert_eq!(search.states(), if prunes { 20 } else { 12 + 15 + 10 });
    }
}

#[test]
fn a_route_holds_every_shortest_way_and_nothing_else() {
    let (search, _) = run(Walk { length: 20, most_leaps: 1, wall: 12, prunes: false }, &Settings::default());
    let route = search.witnesses[1].route.as_ref().unwrap();
    let leaps_from = (1..=20).filter(|&place| {
        let depth = place as usize - 1;
        route.passes(depth, state(place, 0)) && route.passes(depth + 1, state(place + LEAP, 1))
    });
    assert_eq!(leaps_from.collect_vec(), [8, 9, 10, 11, 12]);
}

#[test]
fn a_limit_keeps_what_was_seen() {
    let settings = Settings { max_states: Some(15), ..Settings::default() };
    let (search, stop) = run(Walk { length: 5000, most_leaps: 0, wall: 0, prunes: true }, &settings);
    assert_eq!((found(&search), stop, search.finished_layers()), (vec![(10, 0, 9)], Some(Stop::States), 0));
}

#[test]
fn the_set_grows() {
    let (search, _) = run(Walk { length: 1500, most_leaps: 1, wall: 0, prunes: false }, &Settings::default());
    assert_eq!((search.states(), search.witnesses.len()), (1500 + 1495, 150));
}
