//! Decides a model's obligations and hazards, in any language: selects them, and runs their searches.

mod error;
mod options;
mod replay;
mod schedule;
mod scope;
mod seam;
mod setup;
pub mod walk;

use std::collections::HashMap;

pub use error::CheckError;
use itertools::Itertools;
pub use options::{Method, Options, Shard};
pub use replay::Replayer;
pub use scope::{Scope, Unfinished, check_bounds, cutoff_of};
pub use seam::{Checkable, Claims, Compiled, Conclusion, Edition, Job};
pub use setup::{options_of, setup};

use self::schedule::News;
use crate::finding::{ClaimId, Evidence, Finding, Findings, Outcome};
use crate::search::{Settings, within_limits};

/// News from a running check.
pub enum Progress<'a> {
    /// Sent a few times a second.
    Searching { decided: usize, total: usize, states: u64, id: &'a str },
    /// A disproof, as soon as it is final.
    Found(Box<Finding>),
}

/// Decides every obligation that the options select, and looks for hazards.
pub fn check(model: &dyn Checkable, options: &Options) -> Result<Findings, CheckError> {
    check_observed(model, options, &|_| {})
}

pub fn check_observed(
    model: &dyn Checkable,
    options: &Options,
    observer: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Findings, CheckError> {
    let settings = options.settings();
    check_bounds(options.bounds)?;
    let compiled = model.compile()?;
    let Claims { findings, mut notes, bounds } = claims(&*compiled, options, &settings);
    let options = &Options { bounds, ..options.clone() };
    let all_ids = findings.iter().map(|finding| finding.id.clone()).collect();
    let mut results = select(&*compiled, findings, options)?;
    let jobs = compiled.jobs(&mut results, options);

    let places: HashMap<ClaimId, usize> = results.iter().map(|finding| finding.id.clone()).zip(0..).collect();
    let is_open = |finding: &&Finding| finding.outcome == Outcome::Incomplete;
    let (total, mut open) = (results.len(), results.iter().filter(is_open).count().max(jobs.len()));
    let (mut cutoff, mut unfinished, mut scenarios) = (None, Unfinished::default(), None);
    let (mut unlisted, mut later_notes, mut unreached) = (Vec::new(), Vec::new(), Vec::new());
    schedule::run(jobs, &settings, |news| match news {
        News::Busy { name, states } => {
            observer(Progress::Searching { decided: total.saturating_sub(open), total, states, id: &name });
        }
        News::Disproven(finding) => observer(Progress::Found(finding)),
        News::Over(job, conclusion) => {
            let conclusion = *conclusion;
            open = open.saturating_sub(conclusion.findings.len() + conclusion.unlisted.len());
            for finding in conclusion.findings {
                let Some(&place) = places.get(&finding.id) else { continue };
                if finding.outcome == Outcome::Disproven {
                    observer(Progress::Found(Box::new(finding.clone())));
                }
                results[place] = finding;
            }
            unlisted.extend(conclusion.unlisted.into_iter().filter(ClaimId::is_hazard));
            later_notes.extend(conclusion.notes.into_iter().map(|note| (job, note)));
            unreached.extend(conclusion.unreached);
            scenarios = conclusion.scenarios.or(scenarios.take());
            if let Some((cut, left)) = conclusion.cut {
                cutoff.get_or_insert(cut);
                unfinished.join(left);
            }
        }
    })?;
    results.retain(|finding| !unlisted.contains(&finding.id));
    // Jobs end in any order.
    notes.extend(later_notes.into_iter().sorted_by_key(|&(job, _)| job).map(|(_, note)| note).unique());
    let Edition { revision, dsl } = model.edition();
    let finished = cutoff.and_then(|_| unfinished.largest_finished(bounds));
    Ok(Findings { revision, dsl, bounds, all_ids, results, notes, unreached, scenarios, finished, cutoff })
}

/// Without proofs, if a limit stops the prover.
fn claims(compiled: &dyn Compiled, options: &Options, settings: &Settings) -> Claims {
    within_limits(settings, || compiled.claims(options)).unwrap_or_else(|stop| {
        let mut claims = compiled.claims(&Options { method: Method::SearchOnly, ..options.clone() });
        let message = format!("The prover was stopped by {}, so nothing is proven.", cutoff_of(stop).cause());
        claims.notes.push(Evidence { subject: None, message });
        claims
    })
}

/// The id of each obligation, and of each hazard that the model can cause.
pub fn ids(model: &dyn Checkable) -> Result<Vec<ClaimId>, CheckError> {
    let without_proofs = Options { method: Method::SearchOnly, ..Options::default() };
    Ok(model.compile()?.claims(&without_proofs).findings.into_iter().map(|finding| finding.id).collect())
}

fn select(
    compiled: &dyn Compiled,
    mut claims: Vec<Finding>,
    options: &Options,
) -> Result<Vec<Finding>, CheckError> {
    claims.retain(|claim| options.hazards || !claim.id.is_hazard());
    if let Some(unused) =
        options.only.iter().find(|text| !claims.iter().any(|claim| claim.id.contains(*text)))
    {
        return Err(CheckError::Usage(format!("--only {unused} selects no obligation or hazard")));
    }
    claims.retain(|claim| options.only.is_empty() || options.only.iter().any(|text| claim.id.contains(text)));
    let Some(shard @ Shard { index, count }) = options.shard else { return Ok(claims) };
    if !(1..=count).contains(&index) {
        return Err(CheckError::Usage(format!("there is no shard {index} of {count}")));
    }
    Ok(compiled.share(claims, shard))
}
