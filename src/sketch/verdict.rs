//! From the searches of a sketch's scenarios to an outcome for each claim.

use itertools::Itertools;

use super::claims::{Claim, Kind};
use super::compile::{Sketch, is_handler};
use super::python::Role;
use super::space::Coverage;
use super::survey::Survey;
use super::world::Mark;
use crate::check::{Conclusion, Scope, Unfinished};
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{Evidence, Finding, Outcome, Tense};

/// The searches of all scenarios within one set of bounds.
pub struct Pass<'a> {
    pub bounds: Bounds,
    pub surveys: Vec<Survey<'a>>,
}

impl<'a> Pass<'a> {
    pub fn states(&self) -> u64 {
        self.surveys.iter().map(|survey| survey.states).sum()
    }

    pub fn is_whole(&self) -> bool {
        self.surveys.iter().all(|survey| survey.gap().is_none())
    }

    fn surveys_of(&self, claim: Claim) -> impl Iterator<Item = &Survey<'a>> {
        self.surveys.iter().filter(move |survey| survey.claims.contains(&claim))
    }
}

/// The first pass has the bounds that were asked for.
pub fn conclude(sketch: &Sketch, claims: &[Claim], passes: &[Pass<'_>], coverage: &Coverage) -> Conclusion {
    let findings = claims.iter().map(|&claim| judge(sketch, claim, passes));
    let (quiet, findings): (Vec<_>, Vec<_>) =
        findings.partition(|finding| finding.id.is_hazard() && finding.outcome <= Outcome::Vacuous);
    let is_cut = findings.iter().any(|finding| finding.outcome == Outcome::Incomplete || finding.cut_short);
    let unlisted = quiet.into_iter().map(|finding| finding.id).collect();
    let mut conclusion = Conclusion { findings, unlisted, ..Conclusion::default() };
    for (cutoff, faults) in passes[0].surveys.iter().filter_map(Survey::gap).filter(|_| is_cut) {
        conclusion
            .cut
            .get_or_insert_with(|| (cutoff, Unfinished::default()))
            .1
            .add(Scope { requests: 1, faults });
    }
    // Only a whole search of every scenario can say what is never reached.
    if passes[0].is_whole() && passes[0].surveys.len() == sketch.scenarios().count() {
        add_unreached(sketch, coverage, &mut conclusion);
    }
    conclusion
}

fn judge(sketch: &Sketch, claim: Claim, passes: &[Pass<'_>]) -> Finding {
    let all = passes.iter().flat_map(|pass| pass.surveys_of(claim)).collect_vec();
    let (asked, bounds) = (passes[0].surveys_of(claim).collect_vec(), passes[0].bounds);
    let mut finding =
        Finding { states: all.iter().map(|survey| survey.states).sum(), ..claim.undecided(sketch) };
    let gap = asked.iter().filter_map(|survey| survey.gap()).min_by_key(|&(_, faults)| faults);
    let traces = all.iter().flat_map(|survey| survey.traces_of(claim));
    let smallest_first =
        traces.sorted_by_key(|trace| (trace.bounds.most_faults(), !trace.smallest, trace.steps.len()));
    for trace in smallest_first.unique_by(|trace| &trace.culprit) {
        let smallest = trace.smallest && gap.is_none_or(|(_, faults)| faults >= trace.bounds.most_faults());
        finding.traces.push(Trace { key: finding.key.clone(), smallest, ..trace.clone() });
        finding
            .evidence
            .push(Evidence { subject: Some(trace.culprit.clone()), message: trace.conclusion.clone() });
    }
    let passed = all.iter().find(|survey| survey.has_seen(&Mark::Passed(claim.function)));
    let mut remarks = Vec::new();
    if !finding.traces.is_empty() {
        (finding.outcome, finding.cut_short) = (Outcome::Disproven, gap.is_some());
    } else if let Some(survey) = passed {
        finding.outcome = Outcome::Clean;
        remarks.push(format!(
            "It holds at an end of scenario {}.",
            sketch.function(survey.scenario.function).name
        ));
    } else if let Some((cutoff, faults)) = gap {
        finding.finished = faults.checked_sub(1).map(|faults| bounds.with_most_faults(faults));
        let limits = asked.iter().flat_map(|survey| survey.limits());
        remarks.extend(
            limits.map(|(why, _)| format!("An execution was not followed further, because {why}.")).unique(),
        );
        let so_far = finding.finished.map_or("No scope finished.".into(), |bounds| {
            format!("It found nothing with {}.", flags(bounds))
        });
        let sampled = if asked.iter().any(|survey| survey.sample.executions > 0) {
            " Random executions found nothing more."
        } else {
            ""
        };
        remarks.push(format!("The search was stopped by {}. {so_far}{sampled}", cutoff.cause()));
        remarks.extend(cut_short(sketch, &asked));
    } else {
        let bounds =
            passes.iter().take_while(|pass| pass.is_whole()).last().map_or(bounds, |pass| pass.bounds);
        let (outcome, remark) = match claim.kind {
            _ if asked.is_empty() => (Outcome::Vacuous, "It applies to no scenario.".into()),
            Kind::Obligation(Tense::Sometimes) => {
                (Outcome::Vacuous, format!("With {}, it holds at no end of any scenario.", flags(bounds)))
            }
            _ => (
                Outcome::Clean,
                format!(
                    "The search found no violation with {}. That is no proof: start more work, raise a bound, or pass --deepen, to search further.",
                    flags(bounds)
                ),
            ),
        };
        (finding.outcome, finding.finished) = (outcome, Some(bounds));
        remarks.extend([remark].into_iter().chain(cut_short(sketch, &asked)));
    }
    remarks.extend(asked.iter().filter_map(|survey| lowered_bounds(sketch, survey, bounds)));
    finding.evidence.extend(remarks.into_iter().map(|message| Evidence { subject: None, message }));
    finding
}

fn lowered_bounds(sketch: &Sketch, survey: &Survey<'_>, asked: Bounds) -> Option<String> {
    let asked =
        [("crashes", asked.crashes), ("duplicates", asked.duplicates), ("delays", asked.delays.unwrap_or(0))];
    let lowered = asked.into_iter().zip(survey.scenario.bounds).filter(|((_, asked), own)| own < asked);
    let lowered = lowered.map(|((name, _), own)| format!("{name}={own}")).join(", ");
    (!lowered.is_empty()).then(|| {
        format!("Scenario {} lowers the bounds to {lowered}.", sketch.function(survey.scenario.function).name)
    })
}

fn cut_short(sketch: &Sketch, surveys: &[&Survey<'_>]) -> Option<String> {
    let failed = surveys.iter().flat_map(|survey| survey.marks.keys()).filter_map(|mark| match *mark {
        Mark::Failed { function, .. } => {
            Some(sketch.function(function)).filter(|function| is_handler(function))
        }
        _ => None,
    });
    let handlers = failed.map(|handler| &handler.name).unique().join(" and ");
    (!handlers.is_empty())
        .then(|| format!("Some executions were cut short by a failed assert in {handlers}."))
}

fn add_unreached(sketch: &Sketch, coverage: &Coverage, conclusion: &mut Conclusion) {
    let acting =
        sketch.functions().filter(|(_, each)| is_handler(each) || matches!(each.role, Role::Service { .. }));
    for id in
        acting.flat_map(|(id, function)| function.reach.helpers.iter().copied().chain([id])).sorted().dedup()
    {
        let function = sketch.function(id);
        let unreached = (0..function.lines.len()).filter(|&line| !coverage.has(id, line)).collect_vec();
        if is_handler(function) && !unreached.is_empty() && unreached.len() == function.lines.len() {
            let message = format!("{} never ran: no scenario leads to it.", function.name);
            conclusion.notes.push(Evidence { subject: Some(function.name.to_string()), message });
        }
        conclusion
            .unreached
            .extend(unreached.into_iter().map(|line| sketch.sources.locate(function.lines[line])));
    }
}

fn flags(bounds: Bounds) -> String {
    let Bounds { crashes, duplicates, delays, faults, .. } = bounds;
    let faults = faults.map(|faults| format!(" --faults {faults}")).unwrap_or_default();
    format!("--crashes {crashes} --duplicates {duplicates} --delays {}{faults}", delays.unwrap_or(0))
}
