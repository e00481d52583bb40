//! The search against the fixtures' expected verdicts, against itself on the other engine and on other
//! numbers of threads, and at its limits.

mod explanations;
mod reductions;

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::check::{Checkable, Method, Options, check};
use crate::conseqa::model::Model;
use crate::conseqa::prove::tests::attack::{self, in_parallel};
use crate::conseqa::prove::tests::{Fixture, fixtures};
use crate::finding::trace::Bounds;
use crate::finding::{ClaimId, Cutoff, Finding, Outcome, Replay};
use crate::search::Engine;

fn options(method: Method) -> Options {
    Options { hazards: true, ..attack::options(method) }
}

/// As `expected.json` spells it, but with the size of a conditional trace too.
fn verdict(finding: &Finding) -> String {
    let size = finding.trace().map(|trace| trace.bounds);
    let size = size.map(|used| format!(" {}/{}", used.requests, used.crashes + used.duplicates));
    format!("{}{}", finding.outcome.word(), size.unwrap_or_default())
}

fn for_each_fixture(visit: impl Fn(&Fixture) + Sync) {
    let all = fixtures();
    in_parallel(0..all.len() as u64, |at| visit(&all[at as usize]));
}

fn flash_sale() -> Model {
    crate::conseqa::read::load("models/flash_sale.yaml".as_ref()).unwrap()
}

#[test]
fn every_fixture_gets_its_verdicts_and_every_trace_replays() {
    for_each_fixture(|Fixture { name, model, expected }| {
        let large = name.starts_with("bench");
        let method = if large { Method::ProveThenSearch } else { Method::CrossCheck };
        let results = check(model, &Options { max_states: Some(10_000), ..options(method) }).unwrap().results;
        for (id, wanted) in expected {
            let got = results.iter().find(|finding| finding.id == *id).map(verdict);
            let agrees = match (wanted.as_str(), got.as_deref()) {
                ("holds", None) => ClaimId::from(id.as_str()).is_hazard(),
                ("holds", Some(got)) => ["proven", "clean", "vacuous"].contains(&got),
                ("conditional", got) => got.is_some_and(|got| got.starts_with("conditional")),
                (wanted, got) => got == Some(wanted),
            };
            assert!(agrees, "{name}: {id} is {got:?}, not {wanted}");
        }
        for trace in results.iter().flat_map(|finding| &finding.traces) {
            let replayed = model.replay(trace).unwrap();
            assert!(matches!(replayed, Replay::Violates(_)), "{name}: {}: {replayed:?}", trace.obligation);
        }
    });
}

#[test]
fn both_engines_give_the_same_findings_and_state_counts() {
    for_each_fixture(|Fixture { name, model, .. }| {
        let mut native = Options { max_states: Some(2_000), ..options(Method::SearchOnly) };
        native.bounds.requests = if name.starts_with("bench") { 1 } else { 2 };
        let second = Options { engine: Engine::Stateright, ..native.clone() };
        for (ours, theirs) in
            check(model, &native).unwrap().results.iter().zip(check(model, &second).unwrap().results)
        {
            assert_eq!((ours.outcome, &ours.traces), (theirs.outcome, &theirs.traces), "{name}: {}", ours.id);
            assert!(
                ours.outcome >= Outcome::Incomplete || ours.states == theirs.states,
                "{name}: {}",
                ours.id
            );
        }
    });
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let model = flash_sale();
    for reduce in [true, false] {
        let bounds = Bounds { requests: if reduce { 2 } else { 1 }, ..Bounds::default() };
        let on = |threads| {
            let options = Options {
                threads: Some(threads),
                bounds,
                reduce,
                max_states: Some(20_000),
                ..options(Method::SearchOnly)
            };
            check(&model, &options).unwrap()
        };
        let alone = on(1);
        assert!(alone.results.iter().any(|finding| finding.trace().is_some()));
        assert!(alone == on(2) && alone == on(8));
    }
}

#[test]
fn a_limit_never_gives_a_pass() {
    let search = || options(Method::SearchOnly);
    let interrupted = search();
    interrupted.interrupt.store(true, Ordering::Relaxed);
    let limited = [
        (Options { max_states: Some(1), ..search() }, Cutoff::States),
        (Options { time_limit: Duration::ZERO, ..search() }, Cutoff::Time),
        (interrupted, Cutoff::Interrupt),
    ];
    for (options, cutoff) in limited {
        let findings = check(&flash_sale(), &options).unwrap();
        assert_eq!(findings.cutoff, Some(cutoff));
        assert!(findings.results.iter().all(|finding| finding.outcome >= Outcome::Incomplete), "{cutoff:?}");
    }
}

#[test]
fn deepening_finds_what_the_first_bounds_miss() {
    let bounds = Bounds { requests: 1, ..Bounds::default() };
    let shallow = Options { bounds, only: vec!["hazard.deadlock".into()], ..options(Method::SearchOnly) };
    let outcome = |options: &Options| verdict(&check(&flash_sale(), options).unwrap().results[0]);
    assert_eq!(outcome(&shallow), "clean");
    assert_eq!(outcome(&Options { deepen: true, ..shallow }), "disproven 2/0");
}
