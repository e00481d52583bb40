//! What a team should hear about its waivers, baseline and ledger, though it fails nothing.

use std::collections::HashSet;

use super::baseline::Baseline;
use super::waivers::Waiver;
use super::{Gate, Judgement, Notice, NoticeKind, Ruling};
use crate::finding::Outcome;
use crate::finding::run::{Run, Setup};
use crate::finding::scenarios::Scenarios;

pub fn collect(gate: &Gate, run: &Run, judgement: &Judgement) -> Vec<Notice> {
    // What is fixed in some scenarios may not be in the others.
    if run.findings.scenarios.as_ref().is_some_and(Scenarios::is_part) {
        return Vec::new();
    }
    let mut notices =
        gate.baseline.as_ref().map_or_else(Vec::new, |baseline| changes(baseline, run, judgement));
    for waiver in gate.waivers.iter().filter(|waiver| !waiver.in_ledger) {
        let trouble = waiver_trouble(waiver, run, judgement);
        notices.extend(trouble.map(|trouble| {
            let message = format!("the waiver by {} ({}) {trouble}", waiver.actor, waiver.place);
            NoticeKind::Waiver.about(&waiver.id, message)
        }));
    }
    notices
}

fn changes(baseline: &Baseline, run: &Run, judgement: &Judgement) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (finding, ruling) in judgement.of(run) {
        let Some(earlier) = baseline.of(&finding.id) else { continue };
        if earlier.id != finding.id {
            let message = format!("is {} in the baseline; it is compared with that", earlier.id);
            notices.push(NoticeKind::Shifted.about(&finding.id, message));
        }
        let change = format!("{} in the baseline, now {}", earlier.word(), finding.outcome.word());
        if earlier.is_fixed_by(finding, run.findings.bounds) {
            notices.push(NoticeKind::Fixed.about(&finding.id, change));
        } else if earlier.is_better_than(finding.outcome) && *ruling == Ruling::Passes {
            notices.push(NoticeKind::Worse.about(&finding.id, change));
        }
    }
    let Setup { settings, shard, .. } = &run.setup;
    // Some hazards are listed only while they have a trace, which a run of a part cannot tell.
    let today: HashSet<_> = match settings.only.is_empty() && shard.is_none() {
        true => run.findings.results.iter().map(|finding| &finding.id).collect(),
        false => run.findings.all_ids.iter().collect(),
    };
    for earlier in baseline.hazards_gone(&today).into_iter().filter(|_| !settings.no_hazards) {
        let change = format!("{} in the baseline, and now no longer there", earlier.word());
        notices.push(NoticeKind::Fixed.about(&earlier.id, change));
    }
    notices
}

fn waiver_trouble(waiver: &Waiver, run: &Run, judgement: &Judgement) -> Option<String> {
    if judgement.vanished.iter().any(|(_, ruling)| matches!(ruling, Ruling::Waived(used) if used == waiver)) {
        return None;
    }
    let requirements = &run.setup.requirements;
    let named = requirements.iter().find(|now| now.id == waiver.id);
    let moved = requirements
        .iter()
        .find(|now| now.id.family() == waiver.id.family() && Some(&now.key) == waiver.key.as_ref())
        .map(|now| format!("; its requirement has shifted to {}", now.id))
        .unwrap_or_default();
    if let Some(now) = named.filter(|now| !waiver.names(&now.id, Some(&now.key))) {
        return Some(format!("has lapsed, since this id now has the key ({}){moved}", now.key));
    }
    let hazards_left_out = run.setup.settings.no_hazards && waiver.id.is_hazard();
    if !run.findings.all_ids.contains(&waiver.id) && !hazards_left_out {
        return Some(format!("matches nothing in the model{moved}"));
    }
    let (finding, ruling) = judgement.of(run).find(|(finding, _)| finding.id == waiver.id)?;
    let needless = *ruling == Ruling::Passes && finding.outcome < Outcome::Incomplete;
    needless.then(|| format!("is no longer needed: the outcome is {}", finding.outcome.word()))
}
