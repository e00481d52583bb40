//! Both engines on toy systems.

use std::collections::{BTreeSet, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use itertools::{Itertools, iproduct};

use super::memory::OutOfMemory;
use super::set::BLANK;
use super::*;

struct Toy<S, Next, Bad> {
    initial: Vec<S>,
    next: Next,
    bad: Bad,
}

fn toy<S: PackedState>(
    initial: &[S],
    next: impl Fn(S) -> Vec<S> + Sync,
    bad: impl Fn(S) -> bool + Sync,
) -> impl TransitionSystem<State = S, Worker = ()> {
    let initial = initial.to_vec();
    Toy { initial, next, bad }
}

impl<S, Next, Bad> TransitionSystem for Toy<S, Next, Bad>
where
    S: PackedState,
    Next: Fn(S) -> Vec<S> + Sync,
    Bad: Fn(S) -> bool + Sync,
{
    type State = S;
    type Worker = ();

    fn worker(&self) {}
    fn initial(&self, _: &mut (), out: &mut Vec<S>) {
        out.extend(&self.initial);
    }
    fn successors(&self, _: &mut (), state: S, out: &mut Vec<S>) {
        out.extend((self.next)(state));
    }
    fn violates(&self, state: S) -> bool {
        (self.bad)(state)
    }
}

fn on(engine: Engine, threads: usize) -> Settings {
    Settings { engine, threads, ..Settings::default() }
}

fn every_way() -> impl Iterator<Item = Settings> {
    iproduct!([Engine::Native, Engine::Stateright], [1, 2, 8]).map(|(engine, n)| on(engine, n))
}

/// The result, which must be the same from both engines at any number of threads.
fn agreed<T: TransitionSystem>(system: &T, adjust: impl Fn(&mut Settings)) -> Searched<T::State> {
    let results = every_way().map(|mut settings| {
        adjust(&mut settings);
        search(system, &settings)
    });
    results.dedup().exactly_one().map_err(Itertools::collect_vec).unwrap()
}

fn ended<S>(states: u64, end: End<S>) -> Searched<S> {
    Searched { states, end }
}

const CUBE_BITS: u32 = 13;

/// Sets one more bit. The middle levels are wide enough for several threads.
fn cube(state: u64) -> Vec<u64> {
    (0..CUBE_BITS).map(|bit| state | 1 << bit).collect()
}

fn endless_tree(state: u64) -> Vec<u64> {
    vec![2 * state, 2 * state + 1]
}

/// Stateright can leave a batch of states waiting until a thread has no other work. So a test that
/// must reach a certain state needs a graph that ends.
fn finite_tree(state: u64) -> Vec<u64> {
    if state < 1 << 14 { endless_tree(state) } else { Vec::new() }
}

#[test]
fn a_cycle_ends() {
    let cycle = toy(&[0], |n: u64| vec![(n + 1) % 1000], |_| false);
    assert_eq!(agreed(&cycle, |_| {}), ended(1000, End::Exhausted));
}

#[test]
fn a_diamond_is_crossed_on_its_lesser_side() {
    let next = |n: u64| match n {
        0 => vec![2, 1, 2],
        1 | 2 => vec![3],
        _ => vec![],
    };
    let searched = agreed(&toy(&[0], next, |n| n == 3), |_| {});
    assert_eq!(searched, ended(4, End::Violation(vec![0, 1, 3])));
}

#[test]
fn initial_states_may_be_none_many_repeated_or_bad() {
    let from = |initial: &[u64]| agreed(&toy(initial, |_| vec![], |n| n > 9000), |_| {});
    assert_eq!(from(&[]), ended(0, End::Exhausted));
    let many = (0..3000).chain(0..3000).collect_vec();
    assert_eq!(from(&many), ended(3000, End::Exhausted));
    assert_eq!(from(&[9002, 9001, 1]), ended(3, End::Violation(vec![9001])));
}

#[test]
fn every_bit_pattern_is_a_state() {
    let words = [0, 1, BLANK, u64::MAX];
    let narrow = toy(&[0], |_| words.to_vec(), |_| false);
    assert_eq!(agreed(&narrow, |_| {}), ended(4, End::Exhausted));
    // Enough states that the set grows, and all of them share words.
    let words = words.into_iter().chain(2..14).collect_vec();
    let shift = |[_, b, c]: [u64; 3]| words.iter().map(|&word| [b, c, word]).collect();
    let wide = toy(&[[0; 3]], shift, |_| false);
    assert_eq!(agreed(&wide, |_| {}), ended(4096, End::Exhausted));
}

#[test]
fn progress_adds_up_to_the_states() {
    for settings in every_way() {
        let searched = search(&toy(&[0], cube, |_| false), &settings);
        assert_eq!(searched, ended(1 << CUBE_BITS, End::Exhausted));
        assert_eq!(settings.progress.load(Relaxed), searched.states);
    }
}

/// The same search and the same choice of path, written plainly.
fn reference(next: impl Fn(u64) -> Vec<u64>, bad: impl Fn(u64) -> bool) -> Searched<u64> {
    let mut seen = HashSet::from([0]);
    let mut levels = vec![BTreeSet::from([0])];
    loop {
        let level = levels.pop().unwrap();
        if let Some(&violation) = level.iter().find(|&&state| bad(state)) {
            let mut path = vec![violation];
            for level in levels.iter().rev() {
                let before = level.iter().find(|&&state| next(state).contains(&path[0]));
                path.insert(0, *before.unwrap());
            }
            return ended(seen.len() as u64, End::Violation(path));
        }
        if level.is_empty() {
            return ended(seen.len() as u64, End::Exhausted);
        }
        let successors = level.iter().flat_map(|&state| next(state));
        let deeper = successors.filter(|&state| seen.insert(state)).collect();
        levels.extend([level, deeper]);
    }
}

#[test]
fn random_graphs_match_a_plain_search() {
    let mut violations = 0;
    for seed in 0..4 {
        let next = |state: u64| {
            let mut random = fastrand::Rng::with_seed(state << 8 | seed);
            (0..random.u32(2..6)).map(|_| random.u64(..9000)).collect()
        };
        let bad = |state| seed % 2 == 0 && state >= 8998;
        let expected = reference(next, bad);
        violations += usize::from(expected.end != End::Exhausted);
        assert_eq!(agreed(&toy(&[0], next, bad), |_| {}), expected, "{seed}");
    }
    assert_eq!(violations, 2);
}

/// The cube behind interned ids, which differ from run to run.
struct InternedCube(Interner);

impl TransitionSystem for InternedCube {
    type State = u64;
    type Worker = Local;

    fn worker(&self) -> Local {
        self.0.local()
    }
    fn initial(&self, local: &mut Local, out: &mut Vec<u64>) {
        out.push(self.0.intern(local, &[0]).into());
    }
    fn successors(&self, local: &mut Local, state: u64, out: &mut Vec<u64>) {
        let next = cube(self.0.get(state as u32)[0]).into_iter();
        out.extend(next.map(|bits| u64::from(self.0.intern(local, &[bits]))));
    }
    fn violates(&self, state: u64) -> bool {
        self.0.get(state as u32)[0].count_ones() == 9
    }
    fn rank(&self, _: &mut Local, state: u64) -> u64 {
        !self.0.get(state as u32)[0]
    }
}

#[test]
fn rank_chooses_the_path_whatever_the_ids() {
    let highest_bits = (0..=9).map(|n| ((1 << n) - 1) << (CUBE_BITS - n));
    let expected: Vec<u64> = highest_bits.collect();
    for settings in every_way() {
        let system = InternedCube(Interner::new());
        let End::Violation(path) = search(&system, &settings).end else {
            panic!("no violation with {settings:?}");
        };
        let contents = path.iter().map(|&id| system.0.get(id as u32)[0]);
        assert_eq!(contents.collect_vec(), expected);
    }
}

#[test]
fn the_limit_on_states_is_exact_about_whether_it_stops() {
    let system = toy(&[0], cube, |_| false);
    let within = |max| agreed(&system, |settings| settings.max_states = Some(max));
    assert_eq!(within(8192), ended(8192, End::Exhausted));
    assert_eq!(within(8191), ended(8192, End::Stopped(Stop::States)));
    assert_eq!(within(3000), ended(4096, End::Stopped(Stop::States)));
    assert_eq!(within(0), ended(1, End::Stopped(Stop::States)));
}

#[test]
fn a_violation_in_the_level_that_passes_the_limit_on_states_is_found() {
    let system = toy(&[1], endless_tree, |n| n == 8191);
    let within = |max| agreed(&system, |settings| settings.max_states = Some(max)).end;
    assert!(matches!(within(4095), End::Violation(path) if path.len() == 13));
    assert_eq!(within(4094), End::Stopped(Stop::States));
}

#[test]
fn time_and_memory_stop_an_endless_search() {
    let system = toy(&[1], endless_tree, |_| false);
    for settings in every_way() {
        let late = Settings { deadline: Some(Instant::now()), ..settings.clone() };
        assert_eq!(search(&system, &late).end, End::Stopped(Stop::Time));
        let cramped = Settings { memory_limit: Some(1), ..settings };
        assert_eq!(search(&system, &cramped).end, End::Stopped(Stop::Memory));
    }
}

#[test]
fn an_interrupt_is_seen_within_a_level() {
    for settings in every_way() {
        let next = |state| {
            settings.interrupt.fetch_or(state >= 1 << 14, Relaxed);
            endless_tree(state)
        };
        let searched = search(&toy(&[1], next, |_| false), &settings);
        assert_eq!(searched.end, End::Stopped(Stop::Interrupt));
        assert!(searched.states < 40_000, "{}", searched.states);
    }
}

#[test]
fn a_violation_seen_before_a_cut_keeps_its_path() {
    for settings in every_way() {
        let bad = |state| {
            settings.interrupt.fetch_or(state == 20_000, Relaxed);
            state == 20_000
        };
        let path = (0..15).rev().map(|shift| 20_000 >> shift).collect();
        let searched = search(&toy(&[1], finite_tree, bad), &settings);
        assert_eq!(searched.end, End::Violation(path));
    }
}

#[test]
fn memory_refused_to_a_step_is_not_a_pass() {
    let next = |state| match state {
        0b111_1110 => OutOfMemory.raise(),
        _ => cube(state),
    };
    for settings in every_way() {
        let searched = search(&toy(&[0], next, |_| false), &settings);
        assert_eq!(searched.end, End::Stopped(Stop::Memory));
    }
}

#[test]
fn a_panic_on_any_thread_reaches_the_caller() {
    let next = |state| {
        assert!(state != 7000, "a broken step");
        finite_tree(state)
    };
    for settings in every_way() {
        let run = AssertUnwindSafe(|| search(&toy(&[1], next, |_| false), &settings));
        let panic = catch_unwind(run).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"a broken step"));
    }
}
