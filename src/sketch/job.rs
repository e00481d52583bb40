//! Searches every scenario of a sketch, and sums them up in an outcome for each claim.

use std::sync::Arc;

use itertools::Itertools;

use super::claims::{Claim, Kind};
use super::compile::{Sketch, is_handler};
use super::python::Role;
use super::space::Coverage;
use super::survey::Survey;
use super::world::Mark;
use crate::check::{CheckError, Conclusion, Job, Options, Scope, Unfinished};
use crate::finding::trace::Bounds;
use crate::finding::{Evidence, Finding, Outcome, Tense};
use crate::search::Settings;

pub struct SketchJob<'a> {
    sketch: &'a Sketch,
    options: &'a Options,
    claims: Vec<Claim>,
    coverage: Arc<Coverage>,
    /// Those of the bounds that were asked for, and then of each deepening. Only the last can be unfinished.
    passes: Vec<(Bounds, Vec<Survey<'a>>)>,
    /// The scenario that was searched last.
    name: &'a str,
}

impl<'a> SketchJob<'a> {
    pub fn new(sketch: &'a Sketch, claims: Vec<Claim>, options: &'a Options) -> Self {
        let mut job = Self {
            sketch,
            options,
            claims,
            coverage: Arc::new(Coverage::new(sketch)),
            passes: Vec::new(),
            name: "",
        };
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
            (!claims.is_empty()).then(|| {
                Survey::new(
                    self.sketch,
                    scenario,
                    claims,
                    bounds,
                    self.options.reduce,
                    Arc::clone(&self.coverage),
                )
            })
        };
        self.passes.push((bounds, self.sketch.scenarios().filter_map(survey).collect()));
    }

    fn latest(&self) -> &[Survey<'a>] {
        self.passes.last().map_or(&[], |(_, surveys)| surveys)
    }

    /// Allows one more fault of each kind, as long as that reaches new states.
    fn deepen(&mut self) {
        let states = |surveys: &[Survey<'_>]| surveys.iter().map(|survey| survey.states).sum::<u64>();
        let has_grown =
            self.passes.iter().nth_back(1).is_none_or(|(_, before)| states(self.latest()) > states(before));
        let Some(&(bounds @ Bounds { crashes, duplicates, delays: Some(delays), .. }, _)) =
            self.passes.last()
        else {
            return;
        };
        if has_grown
            && self.latest().iter().all(|survey| survey.gap().is_none())
            && crashes.max(duplicates).max(delays) < Bounds::MAX
        {
            let faults = bounds.faults.map(|faults| faults + 1);
            self.add_pass(Bounds {
                crashes: crashes + 1,
                duplicates: duplicates + 1,
                delays: Some(delays + 1),
                faults,
                ..bounds
            });
        }
    }

    fn judge(&self, claim: Claim) -> Finding {
        let applying = |surveys: &'_ [Survey<'a>]| -> Vec<usize> {
            surveys
                .iter()
                .positions(|survey| claim.applies_to(self.sketch, survey.scenario.function))
                .collect()
        };
        let all = self
            .passes
            .iter()
            .flat_map(|(_, surveys)| applying(surveys).into_iter().map(|at| &surveys[at]))
            .collect_vec();
        let asked = &all[..applying(&self.passes[0].1).len()];
        let mut finding =
            Finding { states: all.iter().map(|survey| survey.states).sum(), ..claim.undecided(self.sketch) };
        let traces = all
            .iter()
            .flat_map(|survey| &survey.traces)
            .filter(|(other, _)| *other == claim)
            .map(|(_, trace)| trace);
        let smallest_first = traces.sorted_by_key(|trace| (trace.bounds.most_faults(), trace.steps.len()));
        finding.traces = smallest_first.unique_by(|trace| &trace.culprit).cloned().collect();
        let gap = asked.iter().filter_map(|survey| survey.gap()).min_by_key(|&(_, faults)| faults);
        let mut remarks = Vec::new();
        for trace in &mut finding.traces {
            (trace.key, trace.smallest) =
                (finding.key.clone(), gap.is_none_or(|(_, faults)| faults >= trace.bounds.most_faults()));
            finding
                .evidence
                .push(Evidence { subject: Some(trace.culprit.clone()), message: trace.conclusion.clone() });
        }
        let passed = all.iter().find(|survey| survey.marks.contains_key(&Mark::Passed(claim.function)));
        let is_sometimes = claim.kind == Kind::Obligation(Tense::Sometimes);
        if !finding.traces.is_empty() {
            (finding.outcome, finding.cut_short) = (Outcome::Disproven, gap.is_some());
        } else if let Some(survey) = passed {
            finding.outcome = Outcome::Clean;
            remarks.push(format!(
                "It holds at an end of scenario {}.",
                self.sketch.function(survey.scenario.function).name
            ));
        } else if let Some((cutoff, faults)) = gap {
            finding.finished =
                faults.checked_sub(1).map(|faults| self.options.bounds.with_most_faults(faults));
            let causes = asked
                .iter()
                .flat_map(|survey| survey.limits())
                .map(|(why, _)| format!("An execution was not followed further, because {why}."));
            remarks.extend(causes.unique());
            let so_far = finding.finished.map_or("No scope finished.".into(), |bounds| {
                format!("It found nothing with {}.", flags(bounds))
            });
            remarks.push(format!("The search was stopped by {}. {so_far}", cutoff.cause()));
        } else {
            let whole = self
                .passes
                .iter()
                .take_while(|(_, surveys)| surveys.iter().all(|survey| survey.gap().is_none()))
                .last();
            let bounds = whole.map_or(self.options.bounds, |&(bounds, _)| bounds);
            finding.finished = Some(bounds);
            finding.outcome =
                if is_sometimes || asked.is_empty() { Outcome::Vacuous } else { Outcome::Clean };
            remarks.push(match (asked.is_empty(), is_sometimes) {
                (true, _) => "It applies to no scenario.".into(),
                (_, true) => format!("With {}, it holds at no end of any scenario.", flags(bounds)),
                _ => format!("The search found no violation with {}. That is no proof: start more work, raise a bound, or pass --deepen, to search further.", flags(bounds)),
            });
        }
        remarks.extend(asked.iter().filter_map(|survey| self.lowered_bounds(survey)));
        if finding.traces.is_empty() && passed.is_none() {
            remarks.extend(self.cut_short(asked));
        }
        finding.evidence.extend(remarks.into_iter().map(|message| Evidence { subject: None, message }));
        finding
    }

    fn lowered_bounds(&self, survey: &Survey<'_>) -> Option<String> {
        let Bounds { crashes, duplicates, delays, .. } = self.options.bounds;
        let bounds = itertools::izip!(
            ["crashes", "duplicates", "delays"],
            survey.scenario.bounds,
            [crashes, duplicates, delays.unwrap_or(0)]
        );
        let lowered = bounds
            .filter(|(_, own, asked)| own < asked)
            .map(|(name, own, _)| format!("{name}={own}"))
            .join(", ");
        (!lowered.is_empty()).then(|| {
            format!(
                "Scenario {} lowers the bounds to {lowered}.",
                self.sketch.function(survey.scenario.function).name
            )
        })
    }

    fn cut_short(&self, surveys: &[&Survey<'_>]) -> Option<String> {
        let failed = surveys.iter().flat_map(|survey| survey.marks.keys()).filter_map(|mark| match *mark {
            Mark::Failed { function, .. } => {
                Some(self.sketch.function(function)).filter(|function| is_handler(function))
            }
            _ => None,
        });
        let handlers = failed.map(|handler| &handler.name).unique().join(" and ");
        (!handlers.is_empty())
            .then(|| format!("Some executions were cut short by a failed assert in {handlers}."))
    }

    /// Only a whole search of every scenario can say what is never reached.
    fn add_coverage(&self, conclusion: &mut Conclusion) {
        let surveys = &self.passes[0].1;
        if surveys.len() < self.sketch.scenarios().count()
            || surveys.iter().any(|survey| survey.gap().is_some())
        {
            return;
        }
        let acting = self
            .sketch
            .functions()
            .filter(|(_, each)| is_handler(each) || matches!(each.role, Role::Service { .. }));
        for id in acting
            .flat_map(|(id, function)| function.reach.helpers.iter().copied().chain([id]))
            .sorted()
            .dedup()
        {
            let function = self.sketch.function(id);
            let unreached =
                (0..function.lines.len()).filter(|&line| !self.coverage.has(id, line)).collect_vec();
            if is_handler(function) && !unreached.is_empty() && unreached.len() == function.lines.len() {
                let message = format!("{} never ran: no scenario leads to it.", function.name);
                conclusion.notes.push(Evidence { subject: Some(function.name.to_string()), message });
            }
            conclusion
                .unreached
                .extend(unreached.into_iter().map(|line| self.sketch.sources.locate(function.lines[line])));
        }
    }
}

fn flags(bounds: Bounds) -> String {
    let Bounds { crashes, duplicates, delays, faults, .. } = bounds;
    let faults = faults.map(|faults| format!(" --faults {faults}")).unwrap_or_default();
    format!("--crashes {crashes} --duplicates {duplicates} --delays {}{faults}", delays.unwrap_or(0))
}

impl Job for SketchJob<'_> {
    fn name(&self) -> &str {
        self.name
    }

    /// The smallest scenario goes on, so that a large one cannot keep the others from being searched.
    fn advance(&mut self, settings: &Settings) -> Result<(), CheckError> {
        let unfinished =
            self.passes.iter_mut().flat_map(|(_, surveys)| surveys).filter(|survey| !survey.is_over);
        if let Some(survey) = unfinished.min_by_key(|survey| survey.states) {
            self.name = &self.sketch.function(survey.scenario.function).name;
            survey.advance(settings)?;
        }
        if self.options.deepen && self.is_over() {
            self.deepen();
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.latest().iter().all(|survey| survey.is_over)
    }

    fn cost(&self) -> u64 {
        self.latest().iter().map(|survey| survey.states).sum()
    }

    fn conclude(self: Box<Self>) -> Result<Conclusion, CheckError> {
        let findings = self.claims.iter().map(|&claim| self.judge(claim));
        let (quiet, findings): (Vec<_>, Vec<_>) =
            findings.partition(|finding| finding.id.is_hazard() && finding.outcome <= Outcome::Vacuous);
        let mut conclusion = Conclusion {
            unlisted: quiet.into_iter().map(|finding| finding.id).collect(),
            ..Conclusion::default()
        };
        let is_cut =
            findings.iter().any(|finding| finding.outcome == Outcome::Incomplete || finding.cut_short);
        for (cutoff, faults) in self.passes[0].1.iter().filter_map(Survey::gap).filter(|_| is_cut) {
            conclusion
                .cut
                .get_or_insert_with(|| (cutoff, Unfinished::default()))
                .1
                .add(Scope { requests: 1, faults });
        }
        self.add_coverage(&mut conclusion);
        Ok(Conclusion { findings, ..conclusion })
    }
}
