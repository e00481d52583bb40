//! Decides whether findings pass, given a policy, waivers and a baseline. It knows nothing of the search.

pub mod baseline;
pub mod date;
mod judgement;
pub mod ledger;
mod notices;
pub mod policy;
pub mod shards;
pub mod waivers;

use baseline::{Baseline, Earlier};
use date::Date;
pub use judgement::{Judgement, Notice, NoticeKind, Ruling, Standing};
use policy::Policy;
use waivers::Waiver;

use crate::finding::run::Run;
use crate::finding::trace::{Bounds, Trace};
use crate::finding::{Finding, Outcome};

pub struct Gate {
    pub policy: Policy,
    pub waivers: Vec<Waiver>,
    pub baseline: Option<Baseline>,
    /// False if the prover did not run, so that no proof can be missed.
    pub proofs: bool,
    pub today: Date,
}

impl Gate {
    /// A smaller search would take the baseline's bugs for fixed, and miss new ones of their size.
    pub fn require_bounds(&self, bounds: Bounds) -> Result<(), String> {
        let needed = self.baseline.as_ref().and_then(|baseline| baseline.bounds);
        let delays =
            needed.and_then(|needed| needed.delays).map(|_| bounds.delays.unwrap_or(Bounds::DEFAULT_DELAYS));
        let bounds = Bounds { delays, ..bounds };
        match needed {
            Some(needed) if !bounds.covers(needed) => Err(format!(
                "the baseline was checked at {}, and this run only at {}\n\
                 raise the bounds, or make the baseline with the same ones",
                needed.flags(),
                bounds.flags()
            )),
            _ => Ok(()),
        }
    }

    pub fn judge(&self, run: &Run) -> Judgement {
        let results = &run.findings.results;
        let undecided = |finding: &&Finding| {
            (finding.outcome == Outcome::Incomplete || finding.cut_short) && self.policy.watches(finding)
        };
        let by_trace: Vec<_> = results.iter().map(|finding| self.rule_each(finding)).collect();
        let vanished = self.baseline.iter().flat_map(|baseline| &baseline.vanished);
        let mut judgement = Judgement {
            rulings: by_trace.iter().map(|rulings| Ruling::worst(rulings)).collect(),
            by_trace,
            vanished: vanished
                .clone()
                .map(|earlier| (earlier.id.clone(), self.rule_vanished(earlier)))
                .collect(),
            undecided: results.iter().filter(undecided).count(),
            lacks_requirements: run.setup.requirements.is_empty() && self.policy.needs_requirements(),
            ..Judgement::default()
        };
        let failing =
            results.iter().zip(&judgement.by_trace).filter(|(_, rulings)| rulings.iter().any(Ruling::fails));
        let failing = failing.filter(|(finding, _)| finding.outcome != Outcome::Incomplete).map(
            |(finding, rulings)| {
                let blamed = finding.traces.iter().zip(rulings).filter(|(_, ruling)| ruling.fails());
                (
                    &finding.id,
                    finding.key.as_deref(),
                    blamed.map(|(trace, _)| trace.culprit.as_str()).collect(),
                )
            },
        );
        let gone = vanished.zip(&judgement.vanished).filter(|(_, (_, ruling))| ruling.fails());
        let gone = gone.map(|(earlier, _)| (&earlier.id, earlier.key.as_deref(), Vec::new()));
        judgement.waivers_to_paste = waivers::to_paste(failing.chain(gone));
        judgement.notices = notices::collect(self, run, &judgement);
        judgement
    }

    pub fn rule(&self, finding: &Finding) -> Ruling {
        Ruling::worst(&self.rule_each(finding))
    }

    /// Each culprit needs an excuse of its own.
    fn rule_each(&self, finding: &Finding) -> Vec<Ruling> {
        let earlier = self.baseline.as_ref().and_then(|baseline| baseline.of(&finding.id));
        let was_proven = earlier.is_some_and(|earlier| earlier.outcome == Some(Outcome::Proven));
        let lost_proof = self.proofs && was_proven && finding.outcome != Outcome::Proven;
        let traces = (0..finding.traces.len().max(1)).map(|index| finding.traces.get(index));
        let counts = |trace: &Option<&Trace>| lost_proof || self.policy.rejects(finding, *trace);
        let is_alone = traces.clone().filter(counts).count() == 1;
        let rule = |trace: Option<&Trace>| {
            let outcome = trace.map_or(finding.outcome, |trace| finding.outcome_of(trace));
            let now = outcome.word();
            let unwaived = match (earlier, trace) {
                _ if lost_proof => Ruling::Fails(format!("{now}, but the baseline had a proof")),
                (Some(earlier), _) if earlier.is_better_than(outcome) => {
                    Ruling::Fails(format!("{now}, but {} in the baseline", earlier.word()))
                }
                (Some(earlier), Some(trace)) if !earlier.knows(trace, is_alone) => {
                    Ruling::Fails(format!("{now}, and the baseline lacks the culprit `{}`", trace.culprit))
                }
                (Some(_), _) => Ruling::Known,
                _ if self.baseline.is_some() => Ruling::Fails(format!("{now}, and new since the baseline")),
                _ => Ruling::Fails(now.to_owned()),
            };
            let named =
                self.waivers.iter().filter(|waiver| waiver.names(&finding.id, finding.key.as_deref()));
            self.by_waiver(named, trace.map(|trace| trace.culprit.as_str()), is_alone, now, unwaived)
        };
        traces.map(|trace| if counts(&trace) { rule(trace) } else { Ruling::Passes }).collect()
    }

    fn rule_vanished(&self, earlier: &Earlier) -> Ruling {
        let what = match &earlier.key {
            Some(key) => {
                format!("vanished: the baseline has it with the key ({key}), and the model does not")
            }
            None => "vanished: the baseline has it, and the model does not".to_owned(),
        };
        let named = self.waivers.iter().filter(|waiver| waiver.names(&earlier.id, earlier.key.as_deref()));
        self.by_waiver(named, None, true, &what, Ruling::Fails(what.clone()))
    }

    /// An expired waiver fails even what the baseline knows, since its date was a promise.
    fn by_waiver<'a>(
        &self,
        mut named: impl Iterator<Item = &'a Waiver> + Clone,
        culprit: Option<&str>,
        is_alone: bool,
        what: &str,
        unwaived: Ruling,
    ) -> Ruling {
        let covering = named.clone().filter(|waiver| waiver.covers(culprit, is_alone));
        match (covering.max_by_key(|waiver| &waiver.expires), named.next(), unwaived) {
            (Some(waiver @ Waiver { actor, expires, place, .. }), ..) if waiver.has_expired(&self.today) => {
                Ruling::Fails(format!("{what}, and the waiver by {actor} expired on {expires} ({place})"))
            }
            (Some(waiver), ..) => Ruling::Waived(waiver.clone()),
            (None, Some(Waiver { actor, place, .. }), Ruling::Fails(reason)) => {
                let gap = culprit.map_or("is only for its culprits".into(), |name| {
                    format!("does not name the culprit `{name}`")
                });
                Ruling::Fails(format!("{reason}, and the waiver by {actor} ({place}) {gap}"))
            }
            (.., unwaived) => unwaived,
        }
    }
}
