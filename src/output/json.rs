//! The `--json` output. It holds a whole run, so that `merge` can read it back.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::finding::run::{Run, Setup};
use crate::finding::scenarios::Scenarios;
use crate::finding::trace::file::Saved;
use crate::finding::trace::{self, Bounds, Trace};
use crate::finding::{
    ClaimId, Cutoff, Evidence, Finding, Findings, KeyPart, Outcome, ProofScope, Remedy, Subject,
};
use crate::gate::{Judgement, Notice, Ruling};
use crate::source::Location;
use crate::source::files::{self, FileError};

pub const FORMAT: u32 = 1;
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize)]
struct Written<'a> {
    format: u32,
    gate: GateSummary<'a>,
    #[serde(flatten)]
    stored: Stored<'a>,
}

#[derive(Serialize)]
struct GateSummary<'a> {
    standing: &'static str,
    failures: Vec<GateFailure<'a>>,
    notices: &'a [Notice],
    debt: usize,
}

#[derive(Serialize)]
struct GateFailure<'a> {
    id: &'a str,
    reason: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    results: Vec<Entry<'a>>,
    version: String,
    bounds: Bounds,
    cutoff: Option<Cutoff>,
    finished: Option<Bounds>,
    notes: Vec<Evidence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unreached: Vec<Location>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scenarios: Option<Scenarios>,
    revision: u64,
    dsl: Option<u8>,
    all_ids: Vec<ClaimId>,
    run: Setup,
}

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    id: ClaimId,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    key_parts: Vec<KeyPart>,
    states: u64,
    gate: String,
    summary: String,
    subject: Subject,
    location: Location,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<ProofScope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<Remedy>,
    assumptions: Vec<String>,
    obstacles: Vec<Evidence>,
    evidence: Vec<Evidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finished: Option<Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<TraceEntry<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    traces: Vec<TraceEntry<'a>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut_short: bool,
}

#[derive(Serialize, Deserialize)]
struct TraceEntry<'a> {
    #[serde(default)]
    culprit: String,
    requests: u32,
    crashes: u32,
    duplicates: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    delays: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scenario: Option<String>,
    steps: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    content: Cow<'a, Trace>,
}

impl<'a> TraceEntry<'a> {
    fn new(trace: &'a Trace, saved: &Saved) -> Self {
        Self {
            culprit: trace.culprit.clone(),
            requests: trace.bounds.requests,
            crashes: trace.bounds.crashes,
            duplicates: trace.bounds.duplicates,
            delays: trace.bounds.delays,
            scenario: trace.scenario.clone(),
            steps: trace.steps.len(),
            file: saved.file_of(trace).map(|path| path.display().to_string()),
            content: Cow::Borrowed(trace),
        }
    }
}

impl<'a> Entry<'a> {
    fn new(finding: &'a Finding, ruling: &Ruling, saved: &Saved) -> Self {
        let entry = |trace| TraceEntry::new(trace, saved);
        let (trace, traces) = (finding.trace().map(entry), finding.traces.iter().map(entry).collect());
        Self {
            id: finding.id.clone(),
            outcome: finding.outcome,
            key: finding.key.clone(),
            key_parts: finding.key_parts.clone(),
            states: finding.states,
            gate: ruling.word().to_owned(),
            summary: finding.summary.clone(),
            subject: finding.subject.clone(),
            location: finding.location.clone(),
            scope: finding.scope,
            remedy: finding.remedy,
            assumptions: finding.assumptions.clone(),
            obstacles: finding.obstacles.clone(),
            evidence: finding.evidence.clone(),
            finished: finding.finished,
            trace,
            traces,
            cut_short: finding.cut_short,
        }
    }

    fn into_finding(self) -> Finding {
        let traces = if self.traces.is_empty() { Vec::from_iter(self.trace) } else { self.traces };
        Finding {
            id: self.id,
            key: self.key,
            key_parts: self.key_parts,
            subject: self.subject,
            summary: self.summary,
            location: self.location,
            outcome: self.outcome,
            scope: self.scope,
            remedy: self.remedy,
            assumptions: self.assumptions,
            obstacles: self.obstacles,
            evidence: self.evidence,
            states: self.states,
            finished: self.finished,
            traces: traces.into_iter().map(|trace| trace.content.into_owned()).collect(),
            cut_short: self.cut_short,
        }
    }
}

pub fn document<'a>(run: &'a Run, judgement: &'a Judgement, saved: &Saved) -> impl Serialize + 'a {
    let findings = &run.findings;
    let entry = |(finding, ruling)| Entry::new(finding, ruling, saved);
    let failures = judgement.failures(run).into_iter().map(|(id, reason)| GateFailure { id, reason });
    Written {
        format: FORMAT,
        gate: GateSummary {
            standing: judgement.standing().words(),
            failures: failures.collect(),
            notices: &judgement.notices,
            debt: judgement.debt,
        },
        stored: Stored {
            results: judgement.of(run).map(entry).collect(),
            version: VERSION.to_owned(),
            bounds: findings.bounds,
            cutoff: findings.cutoff,
            finished: findings.finished,
            notes: findings.notes.clone(),
            unreached: findings.unreached.clone(),
            scenarios: findings.scenarios.clone(),
            revision: findings.revision,
            dsl: findings.dsl,
            all_ids: findings.all_ids.clone(),
            run: run.setup.clone(),
        },
    }
}

/// Reads a run back, with the version that wrote it.
pub fn read(path: &Path) -> Result<(Run, String), FileError> {
    const WHAT: &str = "the output of `disproof check --json`";
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = files::read_text(path)?;
    match files::parse_json(path, &text, WHAT)? {
        Header { format: FORMAT } => {}
        Header { format } => {
            return Err(FileError::new(path, format!("is not {WHAT}: it has format {format}")));
        }
    }
    let Stored {
        results,
        bounds,
        cutoff,
        finished,
        notes,
        unreached,
        scenarios,
        revision,
        dsl,
        all_ids,
        run,
        version,
    } = files::parse_json(path, &text, WHAT)?;
    let results: Vec<Finding> = results.into_iter().map(Entry::into_finding).collect();
    let searched = scenarios.iter().flat_map(|all| &all.searches).flat_map(|search| &search.traces);
    for trace in results.iter().flat_map(|finding| &finding.traces).chain(searched) {
        if let Some(flaw) = trace::file::flaw(trace) {
            return Err(FileError::new(
                path,
                format!("the trace of {} is damaged: {flaw}", trace.obligation),
            ));
        }
    }
    let findings =
        Findings { revision, dsl, bounds, all_ids, results, notes, unreached, scenarios, cutoff, finished };
    Ok((Run { setup: run, findings }, version))
}
