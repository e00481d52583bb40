//! Searches every scenario of a sketch, the smallest first, and goes further if asked to.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::claims::Claim;
use super::compile::Sketch;
use super::space::Coverage;
use super::survey::Survey;
use super::verdict::{Pass, conclude};
use crate::check::{CheckError, Conclusion, Job, Options};
use crate::finding::Cutoff;
use crate::finding::trace::Bounds;
use crate::search::Settings;

/// Once a search has taken this share of the time limit, it may well not finish.
const LONG_SEARCH: f64 = 0.2;
/// From then on, random executions get this much time for each second of the search.
const SAMPLING: f64 = 0.2;

pub struct SketchJob<'a> {
    sketch: &'a Sketch,
    options: &'a Options,
    claims: Vec<Claim>,
    coverage: Arc<Coverage>,
    /// That of the bounds that were asked for, and then one for each deepening. Only the last can be unfinished.
    passes: Vec<Pass<'a>>,
    /// The scenario that was searched last.
    name: &'a str,
    started: Instant,
}

impl<'a> SketchJob<'a> {
    pub fn new(sketch: &'a Sketch, claims: Vec<Claim>, options: &'a Options) -> Self {
        let coverage = Arc::new(Coverage::new(sketch));
        let mut job =
            Self { sketch, options, claims, coverage, passes: Vec::new(), name: "", started: Instant::now() };
        job.add_pass(options.bounds);
        job
    }

    fn add_pass(&mut self, bounds: Bounds) {
        let survey = |scenario| {
            let claims = self
                .claims
                .iter()
                .copied()
                .filter(|claim| claim.applies_to(self.sketch, scenario))
                .collect_vec();
            let coverage = Arc::clone(&self.coverage);
            (!claims.is_empty())
                .then(|| Survey::new(self.sketch, scenario, claims, bounds, self.options, coverage))
        };
        self.passes.push(Pass {
            bounds,
            surveys: self.sketch.scenarios_of(self.options.shard).into_iter().filter_map(survey).collect(),
        });
    }

    fn latest(&self) -> &Pass<'a> {
        self.passes.last().expect("a job starts with a pass")
    }

    /// Allows one more fault of each kind, as long as that reaches new states.
    fn deepen(&mut self) {
        let has_grown =
            self.passes.iter().nth_back(1).is_none_or(|before| self.latest().states() > before.states());
        let bounds @ Bounds { crashes, duplicates, delays, faults, .. } = self.latest().bounds;
        if has_grown
            && self.latest().is_whole()
            && crashes.max(duplicates).max(delays.unwrap_or(0)) < Bounds::MAX
        {
            let [delays, faults] = [delays, faults].map(|bound| bound.map(|bound| bound + 1));
            self.add_pass(Bounds {
                crashes: crashes + 1,
                duplicates: duplicates + 1,
                delays,
                faults,
                ..bounds
            });
        }
    }
}

impl Job for SketchJob<'_> {
    fn name(&self) -> &str {
        self.name
    }

    /// The smallest scenario goes on, so that a large one cannot keep the others from being searched.
    fn advance(&mut self, settings: &Settings) -> Result<(), CheckError> {
        let unfinished =
            self.passes.iter_mut().flat_map(|pass| &mut pass.surveys).filter(|survey| !survey.is_over);
        if let Some(survey) = unfinished.min_by_key(|survey| survey.states) {
            self.name = &self.sketch.function(survey.scenario.function).name;
            let (before, long) = (Instant::now(), self.options.time_limit.mul_f64(LONG_SEARCH));
            survey.advance(settings)?;
            if matches!(survey.stop, Some((Cutoff::Memory, _))) {
                survey.take_sample(long, settings);
            } else if !survey.is_over && self.started.elapsed() > long {
                survey.take_sample(before.elapsed().mul_f64(SAMPLING), settings);
            }
        }
        if self.options.deepen && self.is_over() {
            self.deepen();
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.latest().surveys.iter().all(|survey| survey.is_over)
    }

    fn cost(&self) -> u64 {
        self.latest().states()
    }

    fn conclude(self: Box<Self>) -> Result<Conclusion, CheckError> {
        Ok(conclude(self.sketch, &self.claims, &self.passes, &self.coverage, self.options.shard))
    }
}
