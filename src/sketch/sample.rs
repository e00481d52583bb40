//! Spends some time on random executions of a scenario whose search may not finish.

use std::collections::BTreeSet;
use std::time::Instant;

use fastrand::Rng;
use itertools::Itertools;

use super::claims::Claim;
use super::compile::Sketch;
use super::story::{Dice, Goal, Player, shrink, tell, wander};
use super::world::{Mark, Scenario};
use crate::finding::trace::Trace;
use crate::search::Settings;

/// What random executions have shown. They can only add to what a search finds.
pub struct Sample {
    /// Each execution has its own seed, counted from here.
    next_seed: u64,
    /// That of the longest execution so far.
    length: usize,
    pub executions: u64,
    pub marks: BTreeSet<Mark>,
    pub traces: Vec<(Claim, Trace)>,
}

/// A scenario, and what to look for in it.
pub struct Target<'a> {
    pub sketch: &'a Sketch,
    pub scenario: &'a Scenario,
    pub most_faults: u32,
    pub claims: &'a [Claim],
    pub settings: &'a Settings,
    /// The search has seen these.
    pub is_known: &'a (dyn Fn(&Mark) -> bool + Sync),
}

impl Sample {
    /// Each shard has its own seeds.
    pub fn new(shard: u32) -> Self {
        Self {
            next_seed: u64::from(shard) << 40,
            length: 8,
            executions: 0,
            marks: BTreeSet::new(),
            traces: Vec::new(),
        }
    }

    pub fn extend(&mut self, target: &Target<'_>, until: Instant) {
        let (settings, threads) = (target.settings, target.settings.threads as u64);
        let parts = std::thread::scope(|scope| {
            let part = |thread| Self {
                next_seed: self.next_seed + thread,
                marks: self.marks.clone(),
                length: self.length,
                ..Self::new(0)
            };
            let handles = (0..threads).map(part).map(|mut part| {
                scope.spawn(move || {
                    while Instant::now() < until && settings.check_limits().is_ok() {
                        part.add_execution(target, threads);
                    }
                    part
                })
            });
            handles
                .collect_vec()
                .into_iter()
                .map(|handle| handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect_vec()
        });
        for mut part in parts {
            (self.next_seed, self.length) =
                (self.next_seed.max(part.next_seed), self.length.max(part.length));
            self.executions += part.executions;
            self.marks.append(&mut part.marks);
            self.traces.append(&mut part.traces);
        }
    }

    /// The next one's seed is `stride` further on.
    pub fn add_execution(&mut self, target: &Target<'_>, stride: u64) {
        let Target { sketch, scenario, most_faults, claims, is_known, .. } = *target;
        let claim_of = |mark: &Mark| claims.iter().copied().find(|claim| claim.is_violated_by(mark));
        let is_new = |mark: &Mark| {
            (matches!(mark, Mark::Passed(_)) || claim_of(mark).is_some())
                && !is_known(mark)
                && !self.marks.contains(mark)
        };
        let goal = Goal {
            is_met_by: &is_new,
            properties: claims.iter().map(|claim| claim.function).unique().collect(),
            needs_end: true,
        };
        let mut dice = Dice(Rng::with_seed(self.next_seed));
        let mut player = Player::new(sketch, scenario, &goal.properties, &mut dice);
        let start = player.at.clone();
        let found = wander(&mut player, &goal, &mut dice, most_faults, self.length);
        let played = std::mem::replace(&mut player.at, start).execution.played;
        (self.executions, self.length) = (self.executions + 1, self.length.max(played.len()));
        self.next_seed += stride;
        let Some(mark) = found else { return };
        if let Some(claim) = claim_of(&mark) {
            let (is_it, moves) =
                (|other: &Mark| *other == mark, played.into_iter().map(|played| played.made).collect_vec());
            let execution = shrink(&mut player, &Goal::new(sketch, &mark, &is_it), &moves, &|| {
                target.settings.is_out_of_time()
            });
            let trace = execution
                .and_then(|execution| tell(sketch, scenario, &execution, &mark, claim.id(sketch)).ok());
            self.traces.extend(trace.map(|trace| (claim, Trace { smallest: false, ..trace })));
        }
        self.marks.insert(mark);
    }
}
