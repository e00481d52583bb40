//! The gate's flags, and the files behind them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::{Failure, console};
use crate::finding::ClaimId;
use crate::finding::run::{Run, Setup};
use crate::gate::baseline::Baseline;
use crate::gate::date::Date;
use crate::gate::ledger::feature::FeatureSources;
use crate::gate::ledger::record::Recorder;
use crate::gate::ledger::store;
use crate::gate::policy::{FailOn, Policy};
use crate::gate::{Gate, Judgement, waivers};
use crate::output::earlier;
use crate::source::files;

#[derive(Args, Clone)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// What fails the gate, separated by commas [default: disproven]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Fail unless every obligation is proven: --fail-on disproven,unknown
    #[arg(long)]
    require_proven: bool,
    /// Let the findings that this file waives through, until their dates
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Fail only on what is new or worse than in this report or --json output
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Record the verdicts in this ledger, and honour its waivers
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Keep new debt under this key [default: from the CI job, .disproof/spec.md or the branch]
    #[arg(long, value_name = "KEY", requires = "ledger", value_parser = NonEmptyStringValueParser::new())]
    feature: Option<String>,
    /// Let `clean` discharge an obligation in the ledger, at the grade `bounded`
    #[arg(long, requires = "ledger")]
    accept_bounded: bool,
}

impl GateFlags {
    /// The files that people write or keep, which no output may replace.
    pub fn kept_files(&self) -> impl Iterator<Item = &Path> {
        self.waivers.iter().chain(&self.ledger).map(PathBuf::as_path)
    }

    fn policy(&self) -> Policy {
        let mut words = self.fail_on.clone();
        if self.require_proven {
            words.extend([FailOn::Disproven, FailOn::Unknown]);
        }
        Policy(if words.is_empty() { vec![FailOn::Disproven] } else { words })
    }

    /// Reads the gate's files, so that a bad one is refused before the search.
    pub fn gate(&self, setup: &Setup) -> Result<Gate, Failure> {
        if setup.settings.no_hazards && self.fail_on.iter().any(|word| word.is_about_hazards()) {
            return Err(Failure::Usage("--fail-on names hazards, but --no-hazards leaves them out".into()));
        }
        let mut waivers = self.waivers.as_deref().map(waivers::read).transpose()?.unwrap_or_default();
        if let Some(path) = self.ledger.as_deref().filter(|path| path.exists()) {
            waivers.extend(store::read(path)?.waivers(&setup.requirements, &path.display().to_string()));
        }
        let earlier = self.baseline.as_deref().map(earlier::read).transpose()?;
        Ok(Gate {
            policy: self.policy(),
            waivers,
            baseline: earlier.map(|entries| Baseline::align(entries, &setup.requirements)),
            proofs: !setup.settings.no_proof,
            today: Date::today(),
        })
    }

    /// A gate that `--only` leaves nothing to look at must not pass.
    pub fn require_a_subject(&self, run: &Run) -> Result<(), Failure> {
        let policy = self.policy();
        let is_asked_for =
            |id: &ClaimId| policy.0.iter().any(|word| word.is_about_hazards() == id.is_hazard());
        let unfiltered = run.setup.settings.only.is_empty() || run.setup.shard.is_some();
        let is_default = self.fail_on.is_empty() && !self.require_proven;
        if unfiltered || is_default || run.findings.results.iter().any(|finding| is_asked_for(&finding.id)) {
            return Ok(());
        }
        Err(Failure::Usage("--only selects nothing that --fail-on could fail".into()))
    }

    /// Adds the run to the ledger, if there is one, and the ledger's news to the judgement.
    pub fn record(&self, run: &Run, today: &Date, judgement: &mut Judgement) -> Result<(), Failure> {
        let Some(path) = &self.ledger else { return Ok(()) };
        let features = &FeatureSources::gather(self.feature.clone())?;
        let (run_id, accept_bounded) = (&run_id(), self.accept_bounded);
        let mut is_new = false;
        let ledger = store::append::<Failure>(path, |ledger| {
            is_new = ledger.histories().is_empty();
            let additions = Recorder { ledger, run, run_id, features, accept_bounded, today }.additions();
            judgement.notices.extend(additions.notices);
            Ok(additions.entries)
        })?;
        judgement.debt = ledger.debt(today).len();
        if is_new && let Some(attributes) = store::declare_union_merge(path)? {
            console::note(format!(
                "{} now lets branches merge the ledger; commit both",
                attributes.display()
            ));
        }
        Ok(())
    }
}

/// The CI job's number for this run, or else one of our own.
pub fn run_id() -> String {
    let from_ci = [("github", "GITHUB_RUN_ID"), ("gitlab", "CI_PIPELINE_ID")]
        .into_iter()
        .find_map(|(service, variable)| Some(format!("{service}-{}", std::env::var(variable).ok()?)));
    from_ci.unwrap_or_else(|| {
        files::digest(format!("{:?} {}", SystemTime::now(), std::process::id()))[..12].into()
    })
}
