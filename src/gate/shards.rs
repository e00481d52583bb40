//! Joins the runs of shards into the run that one machine would have made.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::finding::run::Run;
use crate::finding::scenarios::{Scenarios, Unreached};
use crate::finding::trace::Bounds;
use crate::finding::{ClaimId, Finding, Outcome};

/// Each run comes with the name of its file, for errors.
pub fn merge(mut shards: Vec<(String, Run)>) -> Result<Run, String> {
    shards.sort_by_key(|(_, run)| run.setup.shard);
    let (first_name, first) = shards.first().ok_or("there are no results to merge")?;
    for (name, run) in &shards {
        if let Some(difference) = difference(first, run) {
            return Err(format!("{name} and {first_name} come from different {difference}"));
        }
    }
    require_each_once(&shards)?;

    let mut merged = first.clone();
    merged.setup.shard = None;
    let all = || shards.iter().map(|(_, run)| &run.findings);
    let order: HashMap<_, usize> = first.findings.all_ids.iter().zip(0..).collect();
    let results =
        all().flat_map(|findings| &findings.results).sorted_by_key(|finding| order.get(&finding.id));
    if let Some(searched) = all().map(|findings| findings.scenarios.clone()).collect() {
        let scenarios = Scenarios::join(searched);
        if scenarios.is_part() {
            return Err("the shards leave out a scenario; make them again".into());
        }
        let claims = results.clone().unique_by(|finding| &finding.id);
        merged.findings.results =
            claims.filter_map(|claim| scenarios.decide(claim, first.findings.bounds)).collect();
        require_no_loss(results, &merged)?;
        let Unreached { lines, handlers } = scenarios.unreached.unwrap_or_default();
        (merged.findings.unreached, merged.findings.notes, merged.findings.scenarios) =
            (lines, handlers, None);
    } else {
        merged.findings.results = results.cloned().collect();
        if let Some(id) = merged.findings.results.iter().map(|finding| &finding.id).duplicates().next() {
            return Err(format!("{id} is in more than one shard"));
        }
        merged.findings.notes = all().flat_map(|findings| &findings.notes).unique().cloned().collect();
    }
    // One shard may have decided what another could not.
    let is_open = merged.findings.results.iter().any(|it| it.outcome == Outcome::Incomplete || it.cut_short);
    let cut_off = || all().filter(|findings| is_open && findings.cutoff.is_some());
    merged.findings.cutoff = cut_off().find_map(|findings| findings.cutoff);
    merged.findings.finished = cut_off().map(|findings| findings.finished).reduce(common).flatten();
    require_all_results(&merged)?;
    Ok(merged)
}

fn shard_of(run: &Run) -> (u32, u32) {
    run.setup.shard.unwrap_or((1, 1))
}

fn difference(one: &Run, other: &Run) -> Option<&'static str> {
    let differences = [
        (one.setup.model.digest != other.setup.model.digest, "models"),
        (one.findings.bounds != other.findings.bounds, "bounds"),
        (one.setup.settings != other.setup.settings, "flags; compare their `settings`"),
        (shard_of(one).1 != shard_of(other).1, "numbers of shards"),
        (one.findings.all_ids != other.findings.all_ids, "lists of obligations and hazards"),
    ];
    differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
}

/// `shards` is sorted.
fn require_each_once(shards: &[(String, Run)]) -> Result<(), String> {
    for ((name, run), (other_name, other)) in shards.iter().tuple_windows() {
        if shard_of(run) == shard_of(other) {
            let (index, count) = shard_of(run);
            return Err(format!("{name} and {other_name} are both shard {index}/{count}"));
        }
    }
    let count = shard_of(&shards[0].1).1;
    let missing = (1..=count).filter(|&index| shards.iter().all(|(_, run)| shard_of(run).0 != index));
    match missing.take(20).map(|index| format!("{index}/{count}")).join(", ") {
        missing if missing.is_empty() => Ok(()),
        missing => Err(format!("missing shard {missing}")),
    }
}

/// A shard of a sketch lists its results beside its searches, and a damaged one may not agree with itself.
fn require_no_loss<'a>(mut results: impl Iterator<Item = &'a Finding>, merged: &Run) -> Result<(), String> {
    let is_lost = |part: &&Finding| {
        let whole = merged.findings.results.iter().find(|whole| whole.id == part.id);
        !part.traces.is_empty() && whole.is_none_or(|whole| whole.traces.is_empty())
    };
    results
        .find(is_lost)
        .map_or(Ok(()), |part| Err(format!("a shard is damaged: its searches lack the trace of {}", part.id)))
}

fn require_all_results(merged: &Run) -> Result<(), String> {
    let only = &merged.setup.settings.only;
    let selected = |id: &&ClaimId| only.is_empty() || only.iter().any(|text| id.contains(text));
    let mut expected = merged.setup.requirements.iter().map(|requirement| &requirement.id).filter(selected);
    let present: HashSet<_> = merged.findings.results.iter().map(|finding| &finding.id).collect();
    match expected.find(|id| !present.contains(id)) {
        Some(id) => Err(format!("no shard has a result for {id}")),
        None => Ok(()),
    }
}

fn common(one: Option<Bounds>, other: Option<Bounds>) -> Option<Bounds> {
    let (one, other) = one.zip(other)?;
    let least = Bounds {
        requests: one.requests.min(other.requests),
        crashes: one.crashes.min(other.crashes),
        duplicates: one.duplicates.min(other.duplicates),
        keys: one.keys.min(other.keys),
        delays: one.delays.min(other.delays),
        faults: None,
    };
    Some(least.with_most_faults(one.most_faults().min(other.most_faults())))
}
