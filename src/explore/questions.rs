//! The page's two questions: what can happen here, and whether a violation can follow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Explorer, spell};
use crate::check::walk::{MOST_WAYS, Sought, Token, Told, Walks};
use crate::check::{self, CheckError, Options};
use crate::finding::{ClaimId, Cutoff, Outcome};
use crate::output::html::explorer as page;
use crate::output::style::count;

/// The most moves of a path.
const LONGEST_PATH: usize = 2000;
/// In a link, every claim at once.
const ALL: &str = "all";

/// A place in a walk, in the words of its link.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    pub claim: String,
    pub model: String,
    pub path: String,
    /// How many of its steps have been taken. The default is all.
    pub step: Option<String>,
}

/// A walk, and the place in it that was asked about.
struct Standpoint {
    told: Told,
    step: usize,
    /// The moves up to there.
    path: Vec<Token>,
}

impl Standpoint {
    fn new(walks: &dyn Walks, question: &Question) -> Result<Self, CheckError> {
        let mut path = question.path.split_terminator('.').map(Token::from).collect_vec();
        if path.len() > LONGEST_PATH {
            return Err(CheckError::Usage(format!("A walk may have at most {LONGEST_PATH} moves.")));
        }
        let told = walks.tell(&path)?;
        let length = told.trace.steps.len();
        let step = match &question.step {
            None => length,
            Some(text) => text.parse().ok().filter(|&step| step <= length).ok_or_else(|| {
                CheckError::Usage(format!(
                    "This walk has {}, so there is no step “{text}”.",
                    count(length, "step")
                ))
            })?,
        };
        // One move may be told as two steps, and two moves as one.
        let reached = told.stops.iter().map(|&(_, steps)| steps).find(|&steps| steps >= step);
        let stop = told.stops.iter().rfind(|&&(_, steps)| Some(steps) == reached);
        path.truncate(stop.map_or(0, |&(moves, _)| moves));
        Ok(Self { told, step, path })
    }

    fn is_last(&self) -> bool {
        self.told.stops.last().is_none_or(|&(moves, _)| moves == self.path.len())
    }
}

impl Explorer<'_> {
    fn watched(&self, Question { claim, model, .. }: &Question) -> Result<Vec<ClaimId>, CheckError> {
        let page::Setting { digest, claims, joint, .. } = &self.setting;
        let problem = match claims.iter().find(|id| *id == claim) {
            _ if model != digest => {
                "This link was made for another version of the model, or for other bounds. Reload the page, and start again from Explore.".into()
            }
            Some(id) => return Ok(vec![id.clone()]),
            None if claim == ALL && *joint => return Ok(claims.clone()),
            None => format!("This explorer has no obligation or hazard “{claim}”."),
        };
        Err(CheckError::Usage(problem))
    }

    pub(super) fn walk(&self, question: &Question) -> Result<Value, CheckError> {
        self.walking(&self.watched(question)?, |walks| {
            let at = Standpoint::new(walks, question)?;
            let ways = walks.ways(&at.path)?;
            let Told { trace, violates, halt, .. } = &at.told;
            let note = match (at.is_last(), violates, halt) {
                (true, Some(_), _) => {
                    Some("The walk ends at this violation. Go back to try another way.".into())
                }
                (true, _, Some(halt)) => Some(halt.clone()),
                _ if ways.is_empty() => {
                    Some("This execution is over, and violates nothing that is watched.".into())
                }
                _ => (ways.len() > MOST_WAYS).then(|| {
                    format!("There are more, but only {MOST_WAYS} are listed. A search tries them all.")
                }),
            };
            let listed = ways.iter().take(MOST_WAYS).sorted_by_key(|way| way.violates.is_none()).map(|way| {
                let path = spell(&[&at.path[..], &way.moves].concat());
                page::Way::new(path, &way.steps, way.violates.as_ref(), way.assumes)
            });
            Ok(json!(page::Walk::new(trace, at.step, violates.as_ref(), listed.collect(), note)))
        })
    }

    pub(super) fn search(&self, question: &Question) -> Result<Value, CheckError> {
        let claims = self.watched(question)?;
        let interrupt = Arc::new(AtomicBool::new(false));
        let earlier = std::mem::replace(
            &mut *self.interrupt.lock().expect("it is held only here"),
            Arc::clone(&interrupt),
        );
        earlier.store(true, Ordering::Relaxed);
        self.walking(&claims, |walks| {
            let at = Standpoint::new(walks, question)?;
            let sought = match at.is_last() && at.told.violates.is_some() {
                true => Sought::Found(at.path.clone()),
                false => self.seek(walks, &claims, &at.path, interrupt)?,
            };
            let (path, message) = match sought {
                Sought::Found(path) => {
                    let told = walks.tell(&path)?;
                    if told.violates.is_none() && told.halt.is_none() {
                        return Err(CheckError::Internal("the search found a walk that violates nothing".into()));
                    }
                    let from = if at.step == 0 { "the start".into() } else { format!("step {}", at.step) };
                    let further = count(told.trace.steps.len().saturating_sub(at.step), "step");
                    (Some(spell(&path)), format!("Found a violation, {further} on from {from}."))
                }
                Sought::Nothing if self.setting.assumes_worst || self.options.bounds.is_of_sketch() => {
                    (None, "No violation can follow from here within these bounds. That is no proof for larger ones.".into())
                }
                Sought::Nothing => (
                    None,
                    "No violation can follow from here within these bounds, on declared facts. `--assume-worst` also tries the unspecified ones.".into(),
                ),
                Sought::Cut(Cutoff::Interrupt) => (None, "A later search took the place of this one.".into()),
                Sought::Cut(cutoff) => {
                    let advice = if cutoff == Cutoff::Time { " Take more steps first, or raise `--time-limit`." } else { "" };
                    (None, format!("The search was stopped by {}, so a violation may still follow.{advice}", cutoff.cause()))
                }
            };
            Ok(json!(page::Sought { path, message }))
        })
    }

    /// A check starts from the start, but has the prover and every reduction. So it is the second resort.
    fn seek(
        &self,
        walks: &dyn Walks,
        claims: &[ClaimId],
        path: &[Token],
        interrupt: Arc<AtomicBool>,
    ) -> Result<Sought, CheckError> {
        let (started, limit) = (Instant::now(), self.options.time_limit);
        let mut cutoff = Cutoff::Time;
        if !path.is_empty() {
            let settings = Options {
                time_limit: limit * 3 / 4,
                interrupt: Arc::clone(&interrupt),
                ..self.options.clone()
            }
            .settings();
            match walks.search(path, &settings)? {
                Sought::Cut(cut) => cutoff = cut,
                sought => return Ok(sought),
            }
        }
        let time_limit = limit.saturating_sub(started.elapsed()).max(Duration::from_millis(1));
        let only = claims.iter().map(ClaimId::to_string).collect();
        let mut findings =
            check::check(self.model, &Options { only, time_limit, interrupt, ..self.options.clone() })?;
        findings.results.retain(|finding| claims.contains(&finding.id));
        let traces = findings.results.iter().flat_map(|finding| &finding.traces);
        let allowed = traces.filter(|trace| trace.assumed.is_empty() || self.options.assume_worst);
        let paths = allowed
            .sorted_by_key(|trace| (trace.bounds.most_faults(), trace.steps.len()))
            .map(|trace| walks.retrace(trace))
            .collect_vec();
        let is_open = findings
            .results
            .iter()
            .any(|finding| finding.outcome == Outcome::Incomplete || finding.cut_short);
        Ok(match paths.iter().find(|found| found.starts_with(path)) {
            Some(found) => Sought::Found(found.clone()),
            None if paths.is_empty() && !is_open => Sought::Nothing,
            None => Sought::Cut(findings.cutoff.unwrap_or(cutoff)),
        })
    }
}
