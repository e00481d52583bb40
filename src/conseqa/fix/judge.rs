//! Checks edited copies of a model, and compares their verdicts with the original's.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::document::Document;
use super::edits::Edit;
use crate::check::{self, CheckError, Options};
use crate::conseqa::model::Model;
use crate::conseqa::read;
use crate::finding::trace::Trace;
use crate::finding::{ClaimId, Finding, Outcome};
use crate::source::files::digest;

/// No single check may use more than this part of the time limit.
const SHARES: u32 = 3;
/// A hazard's trace is nearly always among the first states, while showing it clean can take seconds.
const SCREENING_STATES: u64 = 2000;

pub fn holds(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Proven | Outcome::Clean)
}

pub fn find<'f>(findings: &'f [Finding], id: &str) -> Option<&'f Finding> {
    findings.iter().find(|finding| finding.id == id)
}

/// A hazard that nothing can cause is not listed.
pub fn outcome(findings: &[Finding], id: &str) -> Outcome {
    find(findings, id).map_or(Outcome::Clean, |finding| finding.outcome)
}

/// A culprit that is new to a finding which had a trace already, or is now worse.
pub fn new_culprit<'f>(before: &[Finding], now: &'f Finding) -> Option<&'f str> {
    let was = find(before, &now.id).filter(|was| was.trace().is_some() && !was.cut_short)?;
    let is_known = |trace: &Trace| {
        was.traces
            .iter()
            .any(|old| old.culprit == trace.culprit && was.outcome_of(old) >= now.outcome_of(trace))
    };
    now.traces.iter().find(|trace| !is_known(trace)).map(|trace| trace.culprit.as_str())
}

/// The findings that are worse than they were, have gained a culprit, or have turned vacuous.
pub fn regressions<'f>(before: &[Finding], after: &'f [Finding]) -> Vec<&'f Finding> {
    let regressed = |now: &&Finding| match (outcome(before, &now.id), now.outcome) {
        (Outcome::Incomplete | Outcome::Vacuous, Outcome::Vacuous) => false,
        (was, now) => now > was || now == Outcome::Vacuous,
    };
    after.iter().filter(|now| regressed(now) || new_culprit(before, now).is_some()).collect()
}

/// Findings by the digest of a model's text, and id.
type Memory = RefCell<FxHashMap<(String, ClaimId), Finding>>;

pub struct Judge<'m> {
    document: &'m Document<'m>,
    options: &'m Options,
    deadline: Instant,
    /// What the first check could not finish. It is searched again only with one request.
    undecided: Vec<ClaimId>,
    known: Memory,
    with_one_request: Memory,
    /// While it is set, a hazard with no trace among its first states is guessed to be clean.
    screening: Cell<bool>,
    guessed: Memory,
    /// Until it is set, a search stops at its first trace, which is much sooner.
    every_culprit: Cell<bool>,
    max_states: Cell<Option<u64>>,
}

impl<'m> Judge<'m> {
    /// Starts out screening. Also gives the findings of the unedited model.
    pub fn new(
        model: &Model,
        document: &'m Document<'m>,
        options: &'m Options,
    ) -> Result<(Self, Vec<Finding>), CheckError> {
        let mut judge = Self {
            document,
            options,
            deadline: options.deadline.unwrap_or_else(|| Instant::now() + options.time_limit),
            undecided: Vec::new(),
            known: Memory::default(),
            with_one_request: Memory::default(),
            screening: Cell::new(options.max_states.is_none_or(|most| most > SCREENING_STATES)),
            guessed: Memory::default(),
            every_culprit: Cell::new(false),
            max_states: Cell::new(options.max_states),
        };
        let findings = judge.check_all(model)?;
        let undecided = findings.iter().filter(|finding| finding.outcome == Outcome::Incomplete);
        judge.undecided = undecided.map(|finding| finding.id.clone()).collect();
        Ok((judge, findings))
    }

    /// From here on no verdict is a guess.
    pub fn stop_screening(&self) {
        self.screening.set(false);
    }

    pub fn seek_every_culprit(&self) {
        self.every_culprit.set(true);
        self.known.borrow_mut().retain(|_, finding| finding.trace().is_none());
    }

    pub fn limit_states(&self, most: u64) {
        self.max_states.set(Some(self.max_states.get().map_or(most, |asked| asked.min(most))));
    }

    pub fn has_only_guessed(&self, model: &Model, id: &str) -> bool {
        !self.known.borrow().contains_key(&(text_digest(model), id.into()))
    }

    pub fn out_of_time(&self) -> bool {
        self.time_left().is_zero() || self.options.interrupt.load(Ordering::Relaxed)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The edited text, read as any model is. `None` if it is not valid.
    pub fn build(&self, edits: &[Edit]) -> Option<Model> {
        let changes = edits.iter().flat_map(|edit| &edit.changes);
        read::parse_sources(self.document.edited(changes)?).ok()
    }

    pub fn check_all(&self, model: &Model) -> Result<Vec<Finding>, CheckError> {
        self.check_where(model, |id| self.options.hazards || !id.is_hazard())
    }

    /// Checks those of the ids that the model has: an edit can take away all that could cause a hazard.
    pub fn check(&self, model: &Model, ids: &[ClaimId]) -> Result<Vec<Finding>, CheckError> {
        self.check_where(model, |id| ids.contains(id))
    }

    /// Like `check`, but any trace will do. To show that none is worse takes the largest searches.
    pub fn check_until_a_trace(&self, model: &Model, ids: &[ClaimId]) -> Result<Vec<Finding>, CheckError> {
        let text = text_digest(model);
        let key = |id: &ClaimId| (text.clone(), id.clone());
        let recall = |id: &ClaimId| {
            let memories = [&self.known, &self.with_one_request];
            memories.iter().find_map(|memory| memory.borrow().get(&key(id)).cloned())
        };
        let present = check::ids(model)?.into_iter().filter(|id| ids.contains(id)).collect_vec();
        let unknown = present.iter().filter(|id| recall(id).is_none()).cloned().collect();
        for finding in self.run(model, unknown, |options| options.bounds.requests = 1)? {
            self.with_one_request.borrow_mut().insert(key(&finding.id), finding);
        }
        let mut findings = present.iter().filter_map(recall).filter(|it| it.trace().is_some()).collect_vec();
        let rest = self.check_where(model, |id| ids.contains(id) && find(&findings, id).is_none())?;
        findings.extend(rest);
        Ok(findings)
    }

    fn check_where(
        &self,
        model: &Model,
        wanted: impl Fn(&ClaimId) -> bool,
    ) -> Result<Vec<Finding>, CheckError> {
        let (text, screening) = (text_digest(model), self.screening.get());
        let key = |id: &ClaimId| (text.clone(), id.clone());
        let recall = |id: &ClaimId| {
            let guess = || self.guessed.borrow().get(&key(id)).filter(|_| screening).cloned();
            self.known.borrow().get(&key(id)).cloned().or_else(guess)
        };
        let keep = |memory: &Memory, finding: Finding| memory.borrow_mut().insert(key(&finding.id), finding);
        let ids = check::ids(model)?.into_iter().filter(wanted).collect_vec();
        let unknown = ids.iter().filter(|id| recall(id).is_none()).cloned();
        let (hard, rest): (Vec<_>, Vec<_>) = unknown.partition(|id| self.undecided.contains(id));
        let (screened, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|id| screening && id.is_hazard());

        for finding in self.run(model, rest, |_| {})? {
            keep(&self.known, finding);
        }
        for finding in self.run(model, hard, |options| options.bounds.requests = 1)? {
            let quiet = matches!(finding.outcome, Outcome::Clean | Outcome::Vacuous);
            keep(
                &self.known,
                if quiet { Finding { outcome: Outcome::Incomplete, ..finding } } else { finding },
            );
        }
        for finding in self.run(model, screened, |options| options.max_states = Some(SCREENING_STATES))? {
            match finding.outcome {
                Outcome::Incomplete => keep(&self.guessed, Finding { outcome: Outcome::Clean, ..finding }),
                _ => keep(&self.known, finding),
            };
        }
        Ok(ids.iter().filter_map(recall).collect())
    }

    fn run(
        &self,
        model: &Model,
        ids: Vec<ClaimId>,
        adjust: fn(&mut Options),
    ) -> Result<Vec<Finding>, CheckError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let only = ids.iter().map(ClaimId::to_string).collect();
        let time_limit = self.time_left().min(self.options.time_limit / SHARES);
        let mut options = Options {
            only,
            time_limit,
            max_states: self.max_states.get(),
            every_culprit: self.every_culprit.get(),
            ..self.options.clone()
        };
        adjust(&mut options);
        let mut findings = check::check(model, &options)?.results;
        // `only` also selects the ids that merely contain one of these.
        findings.retain(|finding| ids.contains(&finding.id));
        for finding in &mut findings {
            finding.cut_short |= finding.trace().is_some() && !options.every_culprit;
        }
        Ok(findings)
    }
}

fn text_digest(model: &Model) -> String {
    digest(model.sources.files.iter().map(|file| &file.text).join("\0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A request that may be repeated, and makes these calls with no key.
    fn findings(calls: &[&str]) -> Vec<Finding> {
        let call = |name| {
            format!(
                "{{kind: execute_effect, effect_id: {name}, values: {{kind: deterministic, from: []}}, effect:
                  {{kind: external, name: {name}, identity: {{kind: unspecified}}, idempotency: distinguishable,
                  result_replay: unspecified}}}}"
            )
        };
        let text = "{dsl: 6, revision: 1, services: {app: {kind: backend}},
            schemas: {Ask: {kind: canonical, completeness: complete, fields: {id: uuid}}},
            operations: {pay: {service: app, program: {steps: [CALLS, {kind: complete}]},
              inputs: {ask: {kind: request, schema: Ask, identity: {kind: keyed, fields: [id]}, result: {ok: Ask}}},
              requirements: {recoverability: [],
                idempotency: [{key: {components: [{source: 'input:ask', path: id}]}, result: unspecified}]}}}}";
        let model = read::parse("model.yaml", &text.replace("CALLS", &calls.iter().map(call).join(", ")));
        check::check(&model.unwrap(), &Options::default()).unwrap().results
    }

    #[test]
    fn a_finding_that_gains_a_culprit_is_worse_and_one_that_loses_one_is_not() {
        let (one, two) = (findings(&["mail"]), findings(&["mail", "payout"]));
        let worse = regressions(&one, &two);
        assert_eq!(worse.iter().map(|finding| new_culprit(&one, finding)).collect_vec(), [Some("payout")]);
        assert!(regressions(&two, &one).is_empty());
    }
}
