//! Reductions change no outcome, and no trace's requests or faults.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use itertools::Itertools;

use super::{for_each_fixture, options, verdict};
use crate::check::{Method, Options, check};
use crate::conseqa::generate::shrink::shrink;
use crate::conseqa::generate::{model, parse, tree};
use crate::conseqa::model::Model;
use crate::conseqa::prove::tests::attack::{in_parallel, save, seeds_from_environment};
use crate::conseqa::prove::tests::fixtures;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{Finding, Outcome};

/// The verdict, and the culprit and size of each trace.
fn causes(finding: &Finding) -> String {
    let cause = |trace: &Trace| {
        let (size, how) = (trace.bounds, finding.outcome_of(trace).word());
        format!("{} {how} {}/{}", trace.culprit, size.requests, size.crashes + size.duplicates)
    };
    format!("{} [{}]", verdict(finding), finding.traces.iter().map(cause).sorted().join(", "))
}

/// The states of the plain and the reduced search, for each verdict that both reached.
fn compare(model: &Model, bounds: Bounds, max_states: u64) -> Result<Vec<(u64, u64)>, String> {
    let run = |reduce| {
        let options = Options { reduce, bounds, max_states: Some(max_states), ..options(Method::SearchOnly) };
        let checked =
            catch_unwind(AssertUnwindSafe(|| check(model, &options))).map_err(|_| "panic".to_owned())?;
        checked.map(|findings| findings.results).map_err(|error| error.to_string())
    };
    let finished = |finding: &Finding| {
        finding.outcome != Outcome::Incomplete && finding.trace().is_none_or(|trace| trace.smallest)
    };
    let mut counts = Vec::new();
    for (plain, reduced) in run(false)?.iter().zip(&run(true)?).filter(|(_, reduced)| finished(reduced)) {
        let whole = !plain.cut_short && !reduced.cut_short;
        let (a, b) =
            if whole { (causes(plain), causes(reduced)) } else { (verdict(plain), verdict(reduced)) };
        if finished(plain) && a == b {
            counts.push((plain.states, reduced.states));
        } else if finished(plain) || plain.trace().is_some() && plain.outcome > reduced.outcome {
            return Err(format!("{} is {a}, but {b} when reduced", plain.id));
        }
    }
    Ok(counts)
}

/// A plain search seldom finishes with two requests and two faults, so most seeds get one of them less.
fn bounds_for(seed: u64) -> Bounds {
    let (requests, crashes, duplicates) = [(2, 1, 1), (1, 1, 1), (2, 1, 0), (2, 0, 1)][(seed % 4) as usize];
    Bounds { requests, crashes, duplicates, ..Bounds::default() }
}

/// How many verdicts were compared, and the seeds that show a fault.
fn compare_generated(seeds: Range<u64>, max_states: u64) -> (usize, Vec<(u64, String)>) {
    let tally = Mutex::new((0, Vec::new()));
    in_parallel(seeds, |seed| {
        match parse(&model(seed)).and_then(|model| compare(&model, bounds_for(seed), max_states)) {
            Ok(compared) => tally.lock().unwrap().0 += compared.len(),
            Err(fault) => {
                // At once, so that a run that is stopped loses nothing.
                println!("{}: {fault}", save(&format!("reduced-{seed}.yaml"), &model(seed)));
                tally.lock().unwrap().1.push((seed, fault));
            }
        }
    });
    tally.into_inner().unwrap()
}

fn compare_fixtures(max_states: u64) -> Vec<(u64, u64)> {
    let counts = Mutex::new(Vec::new());
    for_each_fixture(|fixture| match compare(&fixture.model, Bounds::default(), max_states) {
        Ok(compared) => counts.lock().unwrap().extend(compared),
        Err(fault) => panic!("{}: {fault}", fixture.name),
    });
    counts.into_inner().unwrap()
}

fn states_from_environment() -> u64 {
    std::env::var("ATTACK_STATES").map_or(20_000, |text| text.parse().expect("a number"))
}

#[test]
fn reductions_change_no_verdict_of_a_fixture() {
    assert!(compare_fixtures(3_000).len() > 100);
}

#[test]
fn reductions_change_no_verdict_at_their_edges() {
    let all = fixtures();
    let edges = all.iter().filter(|fixture| fixture.name.starts_with("reductions/"));
    let compared = edges.cartesian_product(0..4).map(|(fixture, turn)| {
        compare(&fixture.model, bounds_for(turn), 2_000)
            .unwrap_or_else(|fault| panic!("{}: {fault}", fixture.name))
    });
    assert!(compared.flatten().count() > 10);
}

#[test]
fn reductions_change_no_verdict_of_a_generated_model() {
    let (compared, faults) = compare_generated(0..60, 2_000);
    assert_eq!(faults, []);
    assert!(compared > 30, "{compared}");
}

#[test]
#[ignore = "the long run; see docs/internals/reductions.md"]
fn long_comparison_of_fixtures() {
    let counts = compare_fixtures(states_from_environment());
    let large: Vec<_> = counts.iter().filter(|(plain, _)| *plain >= 10_000).collect();
    let logs = large.iter().map(|(plain, reduced)| (*plain as f64 / *reduced as f64).ln());
    let mean = (logs.sum::<f64>() / large.len() as f64).exp();
    println!(
        "{} verdicts agree; the {} of 10,000 states or more take {mean:.1} times fewer",
        counts.len(),
        large.len()
    );
    assert!(mean > 1.0);
}

#[test]
#[ignore = "the long run; see docs/internals/reductions.md"]
fn long_comparison_of_generated_models() {
    let (seeds, max_states) = (seeds_from_environment(), states_from_environment());
    let (compared, faults) = compare_generated(seeds.clone(), max_states);
    println!("seeds {seeds:?}: {compared} verdicts agree");
    if let Some((seed, _)) = faults.first() {
        let is_faulty = |text: &str| {
            parse(text).is_ok_and(|model| compare(&model, bounds_for(*seed), max_states).is_err())
        };
        save(&format!("reduced-{seed}-small.yaml"), &shrink(tree(*seed), is_faulty));
    }
    assert!(faults.is_empty(), "{} models show a fault", faults.len());
}
