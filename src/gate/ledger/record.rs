//! The entries that one run adds. A run that learns nothing new adds none.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::entry::{AwaitedFact, Entry, FORMAT, Feature, Grade, Status};
use super::feature::FeatureSources;
use super::{History, Identity, Ledger, identify};
use crate::finding::run::{Requirement, Run};
use crate::finding::trace::Bounds;
use crate::finding::{Finding, Outcome};
use crate::gate::date::Date;
use crate::gate::{Notice, NoticeKind};
use crate::source::files;

const DISAGREEMENT: &str = "two runs on one model disagree";

pub struct Recorder<'a> {
    pub ledger: &'a Ledger,
    /// From [`Ledger::latest_features`].
    pub latest_features: HashMap<&'a str, &'a Feature>,
    pub run: &'a Run,
    /// Names this run in its entries.
    pub run_id: &'a str,
    pub features: &'a FeatureSources,
    /// Whether `clean` discharges an obligation.
    pub accept_bounded: bool,
    pub today: &'a Date,
}

#[derive(Default)]
pub struct Additions {
    pub entries: Vec<Entry>,
    pub notices: Vec<Notice>,
}

impl Recorder<'_> {
    pub fn additions(&self) -> Additions {
        let mut new = Additions::default();
        let findings: HashMap<_, _> = self.run.findings.results.iter().map(|it| (&it.id, it)).collect();
        let mut absent: BTreeMap<_, _> = self.ledger.histories.iter().collect();
        for (identity, requirement) in identify(&self.run.setup) {
            self.record(&identity, requirement, findings.get(&requirement.id).copied(), &mut new);
            absent.remove(&identity);
        }
        absent.into_iter().for_each(|(identity, history)| self.record_removal(identity, history, &mut new));
        new
    }

    fn model(&self) -> Option<String> {
        Some(self.run.setup.model.digest.chars().take(16).collect())
    }

    fn record(
        &self,
        identity: &Identity,
        requirement: &Requirement,
        finding: Option<&Finding>,
        new: &mut Additions,
    ) {
        let history = self.ledger.histories.get(identity);
        let entry = |status| self.entry(identity, requirement, status);
        let judged = |finding: &Finding, status| Entry {
            culprits: finding.traces.iter().map(|trace| trace.culprit.clone()).collect(),
            bounds: finding.trace().map(|_| self.run.found_within(finding)).unwrap_or_default(),
            ..entry(status)
        };
        let passing = |note: &str| Entry { feature: None, note: Some(note.into()), ..entry(PENDING) };
        let Some(history) = history else {
            new.entries.extend(finding.map(|_| passing("derived from the model")));
            new.entries.push(
                finding.map_or_else(|| entry(PENDING), |finding| judged(finding, self.status(finding))),
            );
            return;
        };
        let last = history.last();
        if last.id != requirement.id {
            let note = format!("was {}", last.id);
            new.notices.push(
                NoticeKind::Shifted.about(&requirement.id, format!("{note}; its history follows its key")),
            );
            new.entries.push(Entry { id: requirement.id.clone(), note: Some(note), ..last.clone() });
        }
        let Some(finding) = finding else {
            new.entries.extend((history.current(self.today).status == REMOVED).then(|| entry(PENDING)));
            return;
        };
        let disagreement = self.disagreement(history, finding);
        if let Some(needed) = self.bounds_not_reached(history, finding).filter(|_| disagreement.is_none()) {
            let message =
                format!("had a trace at {}, so this smaller search changes nothing", needed.flags());
            return new.notices.push(NoticeKind::Bounds.about(&finding.id, message));
        }
        let status = disagreement.unwrap_or_else(|| self.status(finding));
        new.notices.extend(self.notice(history, finding, &status));
        let judged = judged(finding, status);
        if self.is_news(history, &judged) {
            if !matches!(history.verdict().status, Status::Pending { .. } | Status::Discharged { .. }) {
                new.entries.push(passing("tried again"));
            }
            new.entries.push(judged);
        }
    }

    fn record_removal(&self, identity: &Identity, history: &History, new: &mut Additions) {
        let Entry { id, key, operation, .. } = history.last().clone();
        let status = &history.current(self.today).status;
        if *status != REMOVED && !matches!(status, Status::Waived { .. }) {
            new.notices
                .push(NoticeKind::Removed.about(&id, format!("with the key ({key}), {}", REMOVED.detail())));
            new.entries.push(self.entry(identity, &Requirement { id, key, operation }, REMOVED));
        }
    }

    fn entry(&self, identity: &Identity, requirement: &Requirement, status: Status) -> Entry {
        Entry {
            format: FORMAT,
            time: String::new(),
            id: requirement.id.clone(),
            feature: if status.is_debt() { self.feature(identity, requirement) } else { None },
            status,
            key: identity.key.clone(),
            occurrence: identity.occurrence,
            operation: requirement.operation.clone(),
            culprits: Vec::new(),
            bounds: Bounds::default(),
            run: Some(self.run_id.to_owned()),
            model: self.model(),
            note: None,
        }
    }

    /// Debt stays under the key that it was opened with.
    fn feature(&self, identity: &Identity, requirement: &Requirement) -> Option<Feature> {
        let kept = self.ledger.histories.get(identity).and_then(History::feature).cloned();
        let found = || self.features.key_for(requirement).map(|key| Feature { key, inferred: false });
        let related = self.latest_features.get(&*requirement.operation);
        let inferred = || related.map(|feature| Feature { key: feature.key.clone(), inferred: true });
        kept.or_else(found).or_else(inferred)
    }

    fn status(&self, finding: &Finding) -> Status {
        let evidence = || finding.evidence.iter().map(|evidence| &evidence.message);
        let discharged = |grade| {
            let digest = files::digest(finding.assumptions.iter().chain(evidence()).join("\n"));
            Status::Discharged { grade, digest }
        };
        match finding.outcome {
            Outcome::Proven => discharged(Grade::Proven),
            Outcome::Clean if self.accept_bounded => discharged(Grade::Bounded),
            Outcome::Disproven => Status::Failed {
                digest: files::digest(files::json_text(&finding.trace())),
                assumed: !awaited(finding).is_empty(),
            },
            Outcome::Conditional => Status::Deferred { facts: awaited(finding) },
            outcome => Status::Inconclusive { why: format!("{}: {}", outcome.word(), evidence().join(" ")) },
        }
    }

    /// The bounds of an unsettled trace, if this search found nothing within smaller ones.
    fn bounds_not_reached(&self, history: &History, finding: &Finding) -> Option<Bounds> {
        let searched = finding.finished.unwrap_or(self.run.findings.bounds);
        let traced = history
            .open_entries()
            .filter(|entry| matches!(entry.status, Status::Failed { .. } | Status::Deferred { .. }));
        let needed = traced.map(|entry| entry.bounds).reduce(Bounds::join)?;
        (matches!(finding.outcome, Outcome::Clean | Outcome::Vacuous) && !searched.covers(needed))
            .then_some(needed)
    }

    /// A deeper search that finds what a shallower one missed is no disagreement; the reverse is one.
    fn disagreement(&self, history: &History, finding: &Finding) -> Option<Status> {
        let contradicts = |earlier: &&Entry| match earlier.status {
            Status::Failed { assumed: false, .. } => finding.outcome <= Outcome::Vacuous,
            Status::Discharged { grade: Grade::Proven, .. } => finding.trace().is_some(),
            _ => false,
        };
        let earlier =
            history.entries().iter().filter(|entry| entry.model == self.model()).rfind(contradicts)?;
        let (then, now) = (earlier.status.detail(), finding.outcome.word());
        Some(Status::Inconclusive { why: format!("{DISAGREEMENT}: it was {then}, and is now {now}") })
    }

    fn is_news(&self, history: &History, new: &Entry) -> bool {
        let old = history.verdict();
        let waived = matches!(history.current(self.today).status, Status::Waived { .. });
        let same_model = old.model == new.model;
        let has_new_culprit = match old.culprits.len() {
            0 => new.culprits.len() > 1,
            _ => new.culprits.iter().any(|culprit| !old.culprits.contains(culprit)),
        };
        match (&old.status, &new.status) {
            _ if has_new_culprit => true,
            (Status::Failed { .. }, Status::Failed { .. }) => {
                !waived && (!same_model || old.status != new.status)
            }
            // A search that finds nothing leaves a proof of the same model standing.
            (Status::Discharged { grade: Grade::Proven, .. }, status) if same_model => {
                matches!(status, Status::Inconclusive { why } if why.starts_with(DISAGREEMENT))
            }
            (_, Status::Failed { .. } | Status::Discharged { .. }) => old.status != new.status,
            _ => {
                let gains_a_key = history.feature().is_none() && new.feature.is_some();
                !waived && (old.status != new.status || gains_a_key)
            }
        }
    }

    fn notice(&self, history: &History, finding: &Finding, status: &Status) -> Option<Notice> {
        let is_decided =
            |entry: &&Entry| matches!(entry.status, Status::Discharged { .. } | Status::Failed { .. });
        let decided = history.entries().iter().rfind(is_decided);
        let (kind, message) = match (&history.current(self.today).status, status) {
            (_, Status::Inconclusive { why }) if why.starts_with(DISAGREEMENT) => {
                (NoticeKind::Disagreement, why.clone())
            }
            (_, Status::Failed { .. }) if decided.is_some_and(|old| old.status.word() == "discharged") => (
                NoticeKind::Regression,
                format!("it was discharged in run {}, and now fails", decided?.run.as_ref()?),
            ),
            (Status::Waived { actor, expires: None, .. }, Status::Failed { .. }) => (
                NoticeKind::Waiver,
                format!("the waiver by {actor} has no expiry, so it does not open the gate"),
            ),
            (Status::Deferred { facts }, _) if self.has_come_due(history, facts, finding) => {
                let outcome = finding.outcome.word();
                (NoticeKind::Due, format!("what it waited for is no longer open, and it is now {outcome}"))
            }
            _ => return None,
        };
        Some(kind.about(&finding.id, message))
    }

    fn has_come_due(&self, history: &History, facts: &[AwaitedFact], finding: &Finding) -> bool {
        let is_open = |fact: &AwaitedFact| {
            facts.iter().any(|old| (old.kind, &old.subject) == (fact.kind, &fact.subject))
        };
        history.verdict().model != self.model()
            && finding.outcome != Outcome::Incomplete
            && !awaited(finding).iter().any(is_open)
    }
}

const PENDING: Status = Status::Pending { removed: false };
const REMOVED: Status = Status::Pending { removed: true };

fn awaited(finding: &Finding) -> Vec<AwaitedFact> {
    let premises = finding.trace().into_iter().flat_map(|trace| trace.assumed.iter().cloned());
    premises
        .map(|premise| AwaitedFact { kind: premise.kind, subject: premise.subject, text: premise.text })
        .collect()
}
