//! The entries that one run adds. A run that learns nothing new adds none.

use itertools::Itertools;

use super::entry::{AwaitedFact, Entry, FORMAT, Feature, Grade, Status};
use super::feature::FeatureSources;
use super::{History, Identity, Ledger, identify};
use crate::finding::run::{Requirement, Run};
use crate::finding::{Finding, Outcome};
use crate::gate::date::Date;
use crate::gate::{Notice, NoticeKind};
use crate::source::files;

const DISAGREEMENT: &str = "two runs on one model disagree";

pub struct Recorder<'a> {
    pub ledger: &'a Ledger,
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
        let present = identify(&self.run.setup.requirements);
        for (identity, requirement) in &present {
            self.record(identity, requirement, &mut new);
        }
        for (identity, history) in &self.ledger.histories {
            if present.iter().all(|(known, _)| known != identity) {
                self.record_removal(identity, history, &mut new);
            }
        }
        new
    }

    fn model(&self) -> Option<String> {
        Some(self.run.setup.model.digest.chars().take(16).collect())
    }

    fn record(&self, identity: &Identity, requirement: &Requirement, new: &mut Additions) {
        let history = self.ledger.histories.get(identity);
        let finding = self.run.findings.results.iter().find(|finding| finding.id == requirement.id);
        let entry = |status| self.entry(identity, requirement, status);
        let passing = |note: &str| Entry { feature: None, note: Some(note.into()), ..entry(PENDING) };
        let Some(history) = history else {
            new.entries.extend(finding.map(|_| passing("derived from the model")));
            new.entries.push(entry(finding.map_or(PENDING, |finding| self.status(finding))));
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
        let status = self.disagreement(history, finding).unwrap_or_else(|| self.status(finding));
        new.notices.extend(self.notice(history, finding, &status));
        if self.is_news(history, &entry(status.clone())) {
            if !matches!(history.verdict().status, Status::Pending { .. } | Status::Discharged { .. }) {
                new.entries.push(passing("tried again"));
            }
            new.entries.push(entry(status));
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
            run: Some(self.run_id.to_owned()),
            model: self.model(),
            note: None,
        }
    }

    /// Debt stays under the key that it was opened with.
    fn feature(&self, identity: &Identity, requirement: &Requirement) -> Option<Feature> {
        let kept = self.ledger.histories.get(identity).and_then(History::feature).cloned();
        let found = || self.features.key_for(requirement).map(|key| Feature { key, inferred: false });
        let inferred = || {
            let debts = self.ledger.debt(self.today).into_iter();
            let related = debts.filter(|debt| debt.last().operation == requirement.operation);
            let latest =
                related.filter(|debt| debt.feature().is_some()).max_by_key(|debt| &debt.last().time)?;
            Some(Feature { key: latest.feature()?.key.clone(), inferred: true })
        };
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
        match (&old.status, &new.status) {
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
