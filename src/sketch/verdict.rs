//! What the searches of a sketch's scenarios have found.

use itertools::Itertools;

use super::claims::Claim;
use super::compile::{Sketch, is_handler};
use super::python::Role;
use super::space::Coverage;
use super::survey::Survey;
use super::world::Mark;
use crate::check::{Conclusion, Scope, Shard, Unfinished};
use crate::finding::scenarios::{ScenarioSearch, Scenarios, Unreached};
use crate::finding::trace::Bounds;
use crate::finding::{Evidence, Outcome};

/// The searches of all scenarios within one set of bounds.
pub struct Pass<'a> {
    pub bounds: Bounds,
    pub surveys: Vec<Survey<'a>>,
}

impl Pass<'_> {
    pub fn states(&self) -> u64 {
        self.surveys.iter().map(|survey| survey.states).sum()
    }

    pub fn is_whole(&self) -> bool {
        self.surveys.iter().all(|survey| survey.gap().is_none())
    }
}

/// The first pass has the bounds that were asked for.
pub fn conclude(
    sketch: &Sketch,
    claims: &[Claim],
    passes: &[Pass<'_>],
    coverage: &Coverage,
    shard: Option<Shard>,
) -> Conclusion {
    let searches = passes.iter().enumerate().flat_map(|(number, pass)| {
        pass.surveys.iter().map(move |survey| summary(sketch, survey, number, pass.bounds))
    });
    let own = sketch.scenarios_of(shard);
    let is_whole = passes[0].is_whole() && passes[0].surveys.len() == own.len();
    let scenarios = Scenarios {
        count: sketch.scenarios().count(),
        dealt: sketch.scenarios().positions(|id| own.contains(&id)).collect(),
        searches: searches.collect(),
        unreached: is_whole.then(|| unreached(sketch, coverage)),
    };
    let is_part = scenarios.is_part();
    let mut conclusion = Conclusion::default();
    for claim in claims.iter().map(|claim| claim.undecided(sketch)) {
        match scenarios.decide(&claim, passes[0].bounds) {
            Some(mut finding) if is_part && finding.outcome == Outcome::Vacuous && finding.states > 0 => {
                let message = "It holds at no end of this shard's scenarios, but may in another's.".into();
                (finding.outcome, finding.evidence) =
                    (Outcome::Incomplete, vec![Evidence { subject: None, message }]);
                conclusion.findings.push(finding);
            }
            Some(finding) => conclusion.findings.push(finding),
            None => conclusion.unlisted.push(claim.id),
        }
    }
    let is_cut =
        conclusion.findings.iter().any(|finding| finding.outcome == Outcome::Incomplete || finding.cut_short);
    for (cutoff, faults) in passes[0].surveys.iter().filter_map(Survey::gap).filter(|_| is_cut) {
        conclusion
            .cut
            .get_or_insert_with(|| (cutoff, Unfinished::default()))
            .1
            .add(Scope { requests: 1, faults });
    }
    if !is_part {
        let Unreached { lines, handlers } = scenarios.unreached.clone().unwrap_or_default();
        (conclusion.unreached, conclusion.notes) = (lines, handlers);
    } else {
        let names = own.iter().map(|&id| &sketch.function(id).name).join(", ");
        let message = format!(
            "This shard searches only {names}. `disproof merge` gives the outcomes over all scenarios."
        );
        conclusion.notes.push(Evidence { subject: None, message });
    }
    Conclusion { scenarios: shard.map(|_| scenarios), ..conclusion }
}

fn summary(sketch: &Sketch, survey: &Survey<'_>, pass: usize, bounds: Bounds) -> ScenarioSearch {
    let asked = [
        ("crashes", bounds.crashes),
        ("duplicates", bounds.duplicates),
        ("delays", bounds.delays.unwrap_or(0)),
    ];
    let lowered = asked.into_iter().zip(survey.scenario.bounds).filter(|((_, asked), own)| own < asked);
    let failed = survey.marks.keys().filter_map(|mark| match *mark {
        Mark::Failed { function, .. } => {
            Some(sketch.function(function)).filter(|function| is_handler(function))
        }
        _ => None,
    });
    let (claims, function) = (|| survey.claims.iter(), survey.scenario.function);
    let passed = claims().filter(|claim| survey.has_seen(&Mark::Passed(claim.function)));
    ScenarioSearch {
        pass,
        place: sketch.scenarios().take_while(|&earlier| earlier != function).count(),
        scenario: sketch.function(function).name.to_string(),
        bounds,
        lowered: lowered.map(|((name, _), own)| format!("{name}={own}")).collect(),
        claims: claims().map(|claim| claim.id(sketch)).collect(),
        states: survey.states,
        gap: survey.gap(),
        limits: survey.limits().map(|(why, _)| why.to_owned()).collect(),
        has_sampled: survey.sample.executions > 0,
        failed_handlers: failed.map(|handler| handler.name.to_string()).collect(),
        passed: passed.map(|claim| claim.id(sketch)).collect(),
        traces: claims().flat_map(|&claim| survey.traces_of(claim)).cloned().collect(),
    }
}

fn unreached(sketch: &Sketch, coverage: &Coverage) -> Unreached {
    let mut found = Unreached::default();
    let acting =
        sketch.functions().filter(|(_, each)| is_handler(each) || matches!(each.role, Role::Service { .. }));
    for id in
        acting.flat_map(|(id, function)| function.reach.helpers.iter().copied().chain([id])).sorted().dedup()
    {
        let function = sketch.function(id);
        let unreached = (0..function.lines.len()).filter(|&line| !coverage.has(id, line)).collect_vec();
        if is_handler(function) && !unreached.is_empty() && unreached.len() == function.lines.len() {
            let message = format!("{} never ran: no scenario leads to it.", function.name);
            found.handlers.push(Evidence { subject: Some(function.name.to_string()), message });
        }
        found.lines.extend(unreached.into_iter().map(|line| sketch.sources.locate(function.lines[line])));
    }
    found
}
