//! A sketch, as the checker sees any model.

use std::fmt;

use itertools::Itertools;

use super::claims::{Claim, claims};
use super::compile::Sketch;
use super::job::SketchJob;
use super::outline::outline;
use super::story::{Execution, Goal, Retraced, culprit, retrace, tell};
use super::walks::SketchWalks;
use super::world::{Mark, Scenario};
use crate::check::walk::Walks;
use crate::check::{CheckError, Checkable, Claims, Compiled, Job, Options, Shard};
use crate::finding::outline::Outline;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{ClaimId, Finding, Replay};
use crate::source::Sources;

impl fmt::Debug for Sketch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Sketch").field(&self.sources.files[0].name).finish()
    }
}

impl Checkable for Sketch {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn requirements(&self) -> Vec<Finding> {
        claims(self)
            .into_iter()
            .map(|claim| claim.undecided(self))
            .filter(|finding| !finding.id.is_hazard())
            .collect()
    }

    fn compile(&self) -> Result<Box<dyn Compiled + '_>, CheckError> {
        Ok(Box::new(self))
    }

    fn replay(&self, trace: &Trace) -> Result<Replay, CheckError> {
        Ok(match self.retrace(trace)? {
            (scenario, Retraced::Shows(execution, mark)) => self.retell(&scenario, &execution, &mark, trace),
            (_, Retraced::Blocked { step, reason }) => Replay::Blocked { step, reason },
            (_, Retraced::Harmless) => Replay::Harmless,
        })
    }

    fn outline(&self) -> Outline {
        outline(self)
    }
}

impl Sketch {
    /// Runs a saved trace on the sketch as it is now.
    pub(super) fn retrace(&self, trace: &Trace) -> Result<(Scenario, Retraced), CheckError> {
        let name = trace
            .scenario
            .as_deref()
            .ok_or_else(|| CheckError::Usage("it is a trace of a Conseqa model, not of a sketch".into()))?;
        let claim = claims(self).into_iter().find(|claim| claim.id(self) == trace.obligation);
        let claim: Claim = claim
            .ok_or_else(|| CheckError::Usage(format!("{} is no longer in the sketch", trace.obligation)))?;
        let saved = self.scenarios().find(|&scenario| &*self.function(scenario).name == name);
        // A scenario that was renamed is still the only one.
        let function = saved.or_else(|| self.scenarios().next().filter(|_| self.scenarios().count() == 1));
        let any =
            self.scenarios().next().ok_or_else(|| CheckError::Usage("the sketch has no scenario".into()))?;
        let scenario = Scenario::new(self, function.unwrap_or(any), [Bounds::MAX; 3], false);
        if function.is_none() {
            return Ok((
                scenario,
                Retraced::Blocked {
                    step: 0,
                    reason: format!("the sketch no longer has the scenario {name}"),
                },
            ));
        }
        let retraced_for = |is_met_by: &dyn Fn(&Mark) -> bool| {
            let goal = Goal { is_met_by, properties: vec![claim.function], needs_end: claim.is_about_ends() };
            retrace(self, &scenario, &goal, trace)
        };
        // Another assertion of the property may fail on the way to the trace's own.
        let is_its_own = |mark: &Mark| claim.is_violated_by(mark) && culprit(self, mark) == trace.culprit;
        let retraced = match retraced_for(&is_its_own) {
            shows @ Retraced::Shows(..) => shows,
            _ => retraced_for(&|mark| claim.is_violated_by(mark)),
        };
        Ok((scenario, retraced))
    }

    fn retell(&self, scenario: &Scenario, execution: &Execution, mark: &Mark, saved: &Trace) -> Replay {
        match tell(self, scenario, execution, mark, saved.obligation.clone()) {
            Ok(told) => {
                Replay::Violates(Box::new(Trace { key: saved.key.clone(), smallest: saved.smallest, ..told }))
            }
            Err(_) => Replay::Harmless,
        }
    }
}

impl Compiled for &Sketch {
    fn claims(&self, options: &Options) -> Claims {
        let asked = Bounds {
            requests: 1,
            keys: 1,
            delays: options.bounds.delays.or(Some(Bounds::DEFAULT_DELAYS)),
            ..options.bounds
        };
        let findings = claims(self).into_iter().map(|claim| claim.undecided(self)).collect();
        Claims { findings, notes: Vec::new(), bounds: asked.with_most_faults(asked.most_faults()) }
    }

    /// A shard leaves out the claims that apply only to the scenarios of others.
    fn share(&self, mut selected: Vec<Finding>, shard: Shard) -> Vec<Finding> {
        let own = self.scenarios_of(Some(shard));
        for claim in claims(self) {
            let scenarios =
                self.scenarios().filter(|&scenario| claim.applies_to(self, scenario)).collect_vec();
            if !scenarios.is_empty() && !scenarios.iter().any(|scenario| own.contains(scenario)) {
                selected.retain(|finding| finding.id != claim.id(self));
            }
        }
        selected
    }

    fn jobs<'a>(&'a self, selected: &mut [Finding], options: &'a Options) -> Vec<Box<dyn Job + 'a>> {
        let mut claims = claims(self);
        claims.retain(|claim| selected.iter().any(|finding| finding.id == claim.id(self)));
        vec![Box::new(SketchJob::new(self, claims, options))]
    }

    fn walks<'a>(
        &'a self,
        watched: &[ClaimId],
        options: &Options,
    ) -> Result<Box<dyn Walks + 'a>, CheckError> {
        let mut claims = claims(self);
        claims.retain(|claim| watched.contains(&claim.id(self)));
        Ok(Box::new(SketchWalks::new(self, claims, options)))
    }
}
