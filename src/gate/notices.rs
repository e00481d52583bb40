//! What a team should hear about its waivers, baseline and ledger, though it fails nothing.

use serde::Serialize;

use super::baseline::Baseline;
use super::waivers::Waiver;
use super::{Gate, Judgement, Ruling};
use crate::finding::Outcome;
use crate::finding::run::Run;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub id: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Fixed,
    Worse,
    Shifted,
    Waiver,
    Regression,
    Due,
    Removed,
    Disagreement,
}

impl NoticeKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Worse => "worse",
            Self::Shifted => "shifted",
            Self::Waiver => "waiver",
            Self::Regression => "regression",
            Self::Due => "due",
            Self::Removed => "removed",
            Self::Disagreement => "disagreement",
        }
    }

    pub fn about(self, id: &str, message: impl Into<String>) -> Notice {
        Notice { kind: self, id: id.to_owned(), message: message.into() }
    }
}

pub fn collect(gate: &Gate, run: &Run, judgement: &Judgement) -> Vec<Notice> {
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
            let message = format!("is {} in the baseline; it is compared by its key", earlier.id);
            notices.push(NoticeKind::Shifted.about(&finding.id, message));
        }
        let change = format!("{} in the baseline, now {}", earlier.word(), finding.outcome.word());
        if earlier.is_fixed_by(finding.outcome) {
            notices.push(NoticeKind::Fixed.about(&finding.id, change));
        } else if earlier.is_better_than(finding.outcome) && *ruling == Ruling::Passes {
            notices.push(NoticeKind::Worse.about(&finding.id, change));
        }
    }
    for earlier in baseline.hazards_found() {
        if !run.setup.settings.no_hazards && !run.findings.all_ids.contains(&earlier.id) {
            let change =
                format!("{} in the baseline, and nothing in the model can cause it now", earlier.word());
            notices.push(NoticeKind::Fixed.about(&earlier.id, change));
        }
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
