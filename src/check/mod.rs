//! Decides a model's obligations and hazards: proofs first, then searches from the smallest scope up.

mod explorable;
mod hunt;
mod options;
mod probe;
mod replay;
mod schedule;
mod target;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;
use std::time::Instant;

pub use explorable::{Explorable, ExploredState, explorable};
pub use options::{Method, Options, Shard};
pub use replay::{Replay, replay};

use self::hunt::Hunt;
use self::schedule::News;
use self::target::Target;
use crate::conseqa::model::{Generation, Model, Obligation};
use crate::conseqa::prove;
use crate::conseqa::system::code::Code;
use crate::finding::trace::Bounds;
use crate::finding::{Evidence, Finding, Findings, Outcome};

/// Why a check gave no findings.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The options or the model ask for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// A bug in this tool, such as a proof and a trace for one obligation.
    #[error("{0}")]
    Internal(String),
}

/// News from a running check.
pub enum Progress<'a> {
    /// Sent a few times a second.
    Searching { decided: usize, total: usize, states: u64, id: &'a str },
    /// A disproof, as soon as it is final.
    Found(&'a Finding),
}

/// Decides every obligation that the options select, and looks for hazards.
pub fn check(model: &Model, options: &Options) -> Result<Findings, CheckError> {
    check_observed(model, options, &|_| {})
}

pub fn check_observed(
    model: &Model,
    options: &Options,
    observer: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Findings, CheckError> {
    let started = Instant::now();
    check_bounds(options.bounds)?;
    let code = Code::new(model).map_err(CheckError::Usage)?;
    let obligations = model.obligations();
    let mut targets = target::obligations(&code, &obligations);
    let notes = add_proofs(model, &obligations, &mut targets, options.method);
    targets.extend(target::hazards(&code, true));
    let all_ids = targets.iter().map(|target| target.finding.id.clone()).collect();
    let (mut results, goals): (Vec<Finding>, Vec<_>) =
        select(targets, options)?.into_iter().map(|target| (target.finding, target.goal)).unzip();

    let mut hunts = Vec::new();
    for (index, (finding, goal)) in results.iter_mut().zip(&goals).enumerate() {
        let proven = finding.outcome == Outcome::Proven;
        match goal {
            Ok(goal) if !proven || options.method == Method::CrossCheck => {
                hunts.push((index, Hunt::new(&code, goal, options, proven)))
            }
            Err(why) if !proven => verdict::nothing_to_search(finding, why),
            _ => {}
        }
    }
    let (total, mut decided) = (results.len(), results.len() - hunts.len());
    let (mut cutoff, mut unfinished) = (None, BTreeMap::<u32, u32>::new());
    schedule::run(hunts, options, started, |news| {
        match news {
            News::Busy { latest, states } => {
                observer(Progress::Searching { decided, total, states, id: &results[latest].id })
            }
            News::Over(index, hunt) => {
                let (finding, cut, left) =
                    (&mut results[index], hunt.cut[0].or(hunt.cut[1]), hunt.unfinished.clone());
                verdict::judge(finding, goals[index].as_ref().expect("it was searched"), *hunt, options)?;
                decided += 1;
                if finding.outcome == Outcome::Disproven {
                    observer(Progress::Found(finding));
                } else if finding.outcome == Outcome::Incomplete {
                    cutoff = cutoff.or(cut);
                    for (requests, faults) in left {
                        unfinished
                            .entry(requests)
                            .and_modify(|least| *least = faults.min(*least))
                            .or_insert(faults);
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(Findings {
        revision: model.revision,
        dsl: if let Generation::Dsl(dsl) = model.generation { Some(dsl) } else { None },
        bounds: options.bounds,
        all_ids,
        results,
        notes,
        finished: cutoff.and_then(|_| verdict::largest_finished(&unfinished, options.bounds)),
        cutoff,
    })
}

/// The id of each obligation, and of each hazard that the model can cause.
pub(crate) fn ids(model: &Model) -> Result<Vec<String>, CheckError> {
    let code = Code::new(model).map_err(CheckError::Usage)?;
    let hazards = target::hazards(&code, true).into_iter().map(|target| target.finding.id);
    Ok(model.obligations().into_iter().map(|obligation| obligation.id).chain(hazards).collect())
}

fn check_bounds(bounds: Bounds) -> Result<(), CheckError> {
    let Bounds { requests, crashes, duplicates, keys } = bounds;
    let ranges = [
        ("requests", requests, 1),
        ("crashes", crashes, 0),
        ("duplicates", duplicates, 0),
        ("keys", keys, 1),
    ];
    match ranges.into_iter().find(|&(_, value, least)| !(least..=Bounds::MAX).contains(&value)) {
        Some((name, _, least)) => {
            Err(CheckError::Usage(format!("{name} must be from {least} to {}", Bounds::MAX)))
        }
        None => Ok(()),
    }
}

/// Gives the model-wide notes.
fn add_proofs(
    model: &Model,
    obligations: &[Obligation],
    targets: &mut [Target],
    method: Method,
) -> Vec<Evidence> {
    if method == Method::SearchOnly {
        return prove::notes(model);
    }
    let proofs = prove::prove(model, obligations);
    for (Target { finding, .. }, proof) in targets.iter_mut().zip(proofs.verdicts) {
        if proof.scope.is_some() {
            finding.outcome = Outcome::Proven;
        }
        (finding.scope, finding.remedy) = (proof.scope, proof.remedy);
        (finding.assumptions, finding.obstacles) = (proof.assumptions, proof.evidence);
    }
    proofs.notes
}

fn select(mut targets: Vec<Target>, options: &Options) -> Result<Vec<Target>, CheckError> {
    targets.retain(|target| options.hazards || target.finding.key.is_some());
    if let Some(unused) =
        options.only.iter().find(|text| !targets.iter().any(|target| target.finding.id.contains(*text)))
    {
        return Err(CheckError::Usage(format!("--only {unused} selects no obligation or hazard")));
    }
    targets.retain(|target| {
        options.only.is_empty() || options.only.iter().any(|text| target.finding.id.contains(text))
    });
    let Some(Shard { index, count }) = options.shard else { return Ok(targets) };
    if !(1..=count).contains(&index) {
        return Err(CheckError::Usage(format!("there is no shard {index} of {count}")));
    }
    Ok(targets.into_iter().skip(index as usize - 1).step_by(count as usize).collect())
}
