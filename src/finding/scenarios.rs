//! From the searches of a sketch's scenarios to an outcome for each claim. Shards keep these searches as data, so
//! `merge` comes to the outcomes of one whole run.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::trace::{Bounds, Trace};
use super::{ClaimId, Cutoff, Evidence, Finding, Outcome, Subject, Tense};
use crate::source::Location;

/// The search of one scenario within one set of bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioSearch {
    /// How many times `--deepen` had raised the bounds.
    pub pass: usize,
    /// Among the scenarios of the sketch.
    pub place: usize,
    pub scenario: String,
    pub bounds: Bounds,
    /// Those of the bounds that the scenario lowers, as it spells them.
    pub lowered: Vec<String>,
    pub claims: Vec<ClaimId>,
    pub states: u64,
    /// What keeps it from being whole, and from how many faults on.
    pub gap: Option<(Cutoff, u32)>,
    /// Why executions were not followed further.
    pub limits: Vec<String>,
    pub has_sampled: bool,
    pub failed_handlers: Vec<String>,
    /// The `@sometimes` claims that it saw hold.
    pub passed: Vec<ClaimId>,
    pub traces: Vec<Trace>,
}

/// What no execution reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unreached {
    pub lines: Vec<Location>,
    pub handlers: Vec<Evidence>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenarios {
    /// How many the sketch has, and the places of those that this run was dealt.
    pub count: usize,
    pub dealt: Vec<usize>,
    /// By pass, and then by place.
    pub searches: Vec<ScenarioSearch>,
    /// Only whole searches can say.
    pub unreached: Option<Unreached>,
}

impl Scenarios {
    pub fn is_part(&self) -> bool {
        (0..self.count).any(|place| !self.dealt.contains(&place))
    }

    /// Of several searches of one scenario, that which got furthest counts, with all that the others came upon.
    pub fn join(shards: Vec<Self>) -> Self {
        let unreached = shards.iter().map(|shard| shard.unreached.clone()).reduce(|one, other| {
            let (mut one, other) = one.zip(other)?;
            one.lines.retain(|line| other.lines.contains(line));
            one.handlers.retain(|note| other.handlers.contains(note));
            Some(one)
        });
        let count = shards.iter().map(|shard| shard.count).max().unwrap_or(0);
        let dealt = shards.iter().flat_map(|shard| &shard.dealt).copied().collect();
        let furthest_first = |search: &ScenarioSearch| {
            (search.pass, search.place, search.gap.map(|(_, faults)| std::cmp::Reverse(faults)))
        };
        let mut searches = shards.into_iter().flat_map(|shard| shard.searches).collect_vec();
        searches.sort_by_key(furthest_first);
        searches.dedup_by(|other, best| {
            let is_same = (best.pass, best.place) == (other.pass, other.place);
            if is_same && best.gap.is_some() {
                best.traces.append(&mut other.traces);
                best.passed.append(&mut other.passed);
                best.has_sampled |= other.has_sampled;
            }
            is_same
        });
        Self { count, dealt, searches, unreached: unreached.flatten() }
    }

    /// `bounds` are those that were asked for. It gives `None` for a hazard of which there is nothing to say.
    pub fn decide(&self, claim: &Finding, bounds: Bounds) -> Option<Finding> {
        let all = self.searches.iter().filter(|search| search.claims.contains(&claim.id)).collect_vec();
        let asked = all.iter().copied().filter(|search| search.pass == 0).collect_vec();
        let Finding { id, subject, summary, location, key, .. } = claim.clone();
        let states = all.iter().map(|search| search.states).fold(0, u64::saturating_add);
        let mut finding = Finding { key, states, ..Finding::blank(id, subject, summary, location) };
        let gap = asked.iter().filter_map(|search| search.gap).min_by_key(|&(_, faults)| faults);
        add_traces(&mut finding, &all, gap);
        let mut remarks = Vec::new();
        if !finding.traces.is_empty() {
            (finding.outcome, finding.cut_short) = (Outcome::Disproven, gap.is_some());
        } else if let Some(search) = all.iter().find(|search| search.passed.contains(&claim.id)) {
            finding.outcome = Outcome::Clean;
            remarks.push(format!("It holds at an end of scenario {}.", search.scenario));
        } else if let Some((cutoff, faults)) = gap {
            finding.finished = faults.checked_sub(1).map(|faults| bounds.with_most_faults(faults));
            remarks.extend(why_incomplete(&asked, cutoff, finding.finished).chain(cut_short(&asked)));
        } else {
            let bounds = self.deepest_whole().unwrap_or(bounds);
            let (outcome, remark) = nothing_found(&claim.subject, asked.is_empty(), bounds);
            (finding.outcome, finding.finished) = (outcome, Some(bounds));
            remarks.extend([remark].into_iter().chain(cut_short(&asked)));
        }
        for search in asked.iter().filter(|search| !search.lowered.is_empty()) {
            remarks.push(format!(
                "Scenario {} lowers the bounds to {}.",
                search.scenario,
                search.lowered.join(", ")
            ));
        }
        finding.evidence.extend(remarks.into_iter().map(|message| Evidence { subject: None, message }));
        (!finding.id.is_hazard() || finding.outcome > Outcome::Vacuous).then_some(finding)
    }

    /// The largest bounds at which every scenario was searched to its end.
    fn deepest_whole(&self) -> Option<Bounds> {
        let passes = self.searches.chunk_by(|one, other| one.pass == other.pass).collect_vec();
        let is_whole = |pass: &&&[ScenarioSearch]| {
            pass.len() == passes[0].len() && pass.iter().all(|search| search.gap.is_none())
        };
        passes.iter().take_while(is_whole).last().map(|pass| pass[0].bounds)
    }
}

fn add_traces(finding: &mut Finding, searches: &[&ScenarioSearch], gap: Option<(Cutoff, u32)>) {
    let traces =
        searches.iter().flat_map(|search| &search.traces).filter(|trace| trace.obligation == finding.id);
    let smallest_first =
        traces.sorted_by_key(|trace| (trace.bounds.most_faults(), !trace.smallest, trace.steps.len()));
    for trace in smallest_first.unique_by(|trace| &trace.culprit) {
        let smallest = trace.smallest && gap.is_none_or(|(_, faults)| faults >= trace.bounds.most_faults());
        finding.traces.push(Trace { key: finding.key.clone(), smallest, ..trace.clone() });
        finding
            .evidence
            .push(Evidence { subject: Some(trace.culprit.clone()), message: trace.conclusion.clone() });
    }
}

fn why_incomplete(
    searches: &[&ScenarioSearch],
    cutoff: Cutoff,
    finished: Option<Bounds>,
) -> impl Iterator<Item = String> {
    let so_far = finished
        .map_or("No scope finished.".into(), |bounds| format!("It found nothing with {}.", bounds.flags()));
    let has_sampled = searches.iter().any(|search| search.has_sampled);
    let sampled = if has_sampled { " Random executions found nothing more." } else { "" };
    let limits = searches.iter().flat_map(|search| &search.limits).unique();
    limits
        .map(|why| format!("An execution was not followed further, because {why}."))
        .chain([format!("The search was stopped by {}. {so_far}{sampled}", cutoff.cause())])
}

fn nothing_found(subject: &Subject, has_no_scenario: bool, bounds: Bounds) -> (Outcome, String) {
    let flags = bounds.flags();
    match subject {
        _ if has_no_scenario => (Outcome::Vacuous, "It applies to no scenario.".into()),
        Subject::Assertion { property: Tense::Sometimes, .. } => {
            (Outcome::Vacuous, format!("With {flags}, it holds at no end of any scenario."))
        }
        _ => (
            Outcome::Clean,
            format!(
                "The search found no violation with {flags}. That is no proof: start more work, raise a bound, or pass --deepen, to search further."
            ),
        ),
    }
}

fn cut_short(searches: &[&ScenarioSearch]) -> Option<String> {
    let handlers = searches.iter().flat_map(|search| &search.failed_handlers).unique().join(" and ");
    (!handlers.is_empty())
        .then(|| format!("Some executions were cut short by a failed assert in {handlers}."))
}
