//! The reductions and the caches change no verdict, on generated sketches.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::generate;
use crate::check::{CheckError, Checkable, Options, check};
use crate::finding::trace::Bounds;
use crate::finding::{Outcome, Replay};
use crate::search::layered::{Expansion, FaultSystem, Moves};
use crate::sketch::Sketch;
use crate::sketch::space::{Coverage, Space, Spent};
use crate::sketch::world::{Activity, Scenario, Status, runs};

fn compiled(seed: u64) -> (String, Sketch) {
    let text = generate::sketch(seed);
    let sketch = Sketch::parse(&text).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
    (text, sketch)
}

/// The last fault of a kind is reduced in another way than those before it.
fn bounds(seed: u64) -> Bounds {
    let default = Options::default().bounds;
    match seed % 8 {
        0 => Bounds { crashes: 0, duplicates: 2, ..default },
        1 => Bounds { duplicates: 0, delays: Some(2), ..default },
        _ => default,
    }
}

/// Each outcome, with the fewest faults for each culprit, and the lines that were never reached. `None` past the limit.
fn verdicts(
    sketch: &Sketch,
    bounds: Bounds,
    reduce: bool,
    most_states: u64,
) -> Result<Option<Vec<String>>, String> {
    let options =
        Options { bounds, reduce, threads: Some(1), max_states: Some(most_states), ..Options::default() };
    let findings = match check(sketch, &options) {
        Err(CheckError::Runtime { .. }) => return Ok(Some(vec!["refused".to_owned()])),
        checked => checked.map_err(|error| error.to_string())?,
    };
    for trace in findings.results.iter().flat_map(|finding| &finding.traces).filter(|_| reduce) {
        match sketch.replay(trace).map_err(|error| error.to_string())? {
            Replay::Violates(again) if again.bounds == trace.bounds && again.culprit == trace.culprit => {}
            other => return Err(format!("{trace:#?}\nreplays as {other:#?}")),
        }
    }
    let verdicts = findings.results.iter().map(|finding| {
        let culprits: BTreeSet<_> =
            finding.traces.iter().map(|trace| (&trace.culprit, trace.bounds.most_faults())).collect();
        format!("{} {:?} {culprits:?}", finding.id, finding.outcome)
    });
    let is_whole = findings.cutoff.is_none()
        && findings.results.iter().all(|finding| finding.outcome != Outcome::Incomplete);
    Ok(is_whole.then(|| verdicts.chain(findings.unreached.iter().map(|line| format!("{line:?}"))).collect()))
}

/// Gives how many sketches were small enough to compare.
fn compare(seeds: Range<u64>, most_states: u64) -> usize {
    let is_compared = |&seed: &u64| {
        let (text, sketch) = compiled(seed);
        let verdicts = |reduce, most_states| {
            verdicts(&sketch, bounds(seed), reduce, most_states)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"))
        };
        let Some(reduced) = verdicts(true, most_states / 2) else { return false };
        verdicts(false, most_states)
            .inspect(|plain| assert_eq!(&reduced, plain, "seed {seed}:\n{text}"))
            .is_some()
    };
    seeds.filter(is_compared).count()
}

#[test]
fn reduced_and_plain_searches_agree() {
    assert!(compare(0..60, 10_000) > 30);
}

#[test]
#[ignore = "long; set DISPROOF_SEEDS, such as 1000..21000"]
fn reduced_and_plain_searches_agree_at_length() {
    let seeds = std::env::var("DISPROOF_SEEDS").unwrap();
    let (first, end) = seeds.split("..").map(|number| number.parse().unwrap()).collect_tuple().unwrap();
    let compared = compare(first..end, 30_000);
    println!("{compared} of {} sketches were small enough, and all agree", end - first);
    assert!(compared > 0);
}

/// The search runs an action beside only some of the other actors. Here it runs beside all of them.
#[test]
fn cached_steps_are_the_real_ones() {
    let mut compared = 0;
    for seed in 100..160 {
        let (text, sketch) = compiled(seed);
        let scenario = Scenario::new(&sketch, sketch.scenarios().next().unwrap(), [1; 3], false);
        let space = Space::new(&sketch, scenario.clone(), 3, &[], Arc::new(Coverage::new(&sketch)));
        let (mut worker, mut waiting, mut seen, mut rng) =
            (space.worker(), Vec::new(), HashSet::new(), fastrand::Rng::with_seed(seed));
        space.each_start(|_, run| {
            waiting.push((run.world, 0));
            true
        });
        while !waiting.is_empty() && seen.len() < 150 {
            let (world, tag) = waiting.swap_remove(rng.usize(waiting.len().saturating_sub(4)..waiting.len()));
            let Some(state) =
                space.pack(&mut worker, &world, tag).filter(|&state| !world.is_halted && seen.insert(state))
            else {
                continue;
            };
            let (mut actions, is_urgent) = world.ordinary_moves(&sketch, &scenario);
            let status = |actor| Status::of(&sketch, &scenario, actor);
            let is_busy = actions
                .iter()
                .any(|&(slot, _)| status(world.actor(slot).unwrap()).activity != Activity::Optional);
            for (slot, actor) in world.actors().filter(|_| !is_urgent) {
                actions.extend(status(actor).faults().map(|action| (slot, action)));
            }
            let mut real = BTreeSet::new();
            for run in
                actions.into_iter().flat_map(|(slot, action)| runs(&sketch, &scenario, &world, slot, action))
            {
                let Spent::Tag(tag) =
                    run.fault.map_or(Spent::Tag(tag), |fault| space.budgets.spend(tag, fault))
                else {
                    continue;
                };
                real.extend(space.pack(&mut worker, &run.world, tag));
                waiting.push((run.world, tag));
            }
            let mut cached = Expansion::default();
            [Moves::Ordinary, Moves::Faults]
                .into_iter()
                .for_each(|moves| space.expand(&mut worker, state, moves, &mut cached));
            let cached = BTreeSet::from_iter(cached.states);
            let only_actors_move =
                is_busy && sketch.jumps().is_empty() && !sketch.reads_replica && !sketch.may_loop;
            assert!(
                if only_actors_move { real == cached } else { real.is_subset(&cached) },
                "seed {seed}:\n{text}\n{world:#?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 3000, "{compared}");
}
