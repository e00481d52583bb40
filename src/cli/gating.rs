//! The gate's flags, and the files behind them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::guard::Guard;
use super::{Failure, console, git_baseline};
use crate::check::Options;
use crate::finding::ClaimId;
use crate::finding::run::{Run, Setup};
use crate::gate::baseline::Baseline;
use crate::gate::date::Date;
use crate::gate::ledger::feature::FeatureSources;
use crate::gate::ledger::record::Recorder;
use crate::gate::ledger::store;
use crate::gate::policy::{FailOn, Policy};
use crate::gate::{Gate, Judgement, waivers};
use crate::language;
use crate::output::earlier;
use crate::source::files;

#[derive(Args, Clone)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// What fails the gate, separated by commas [default: disproven,conditional,vacuous,lost_update]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Fail unless every obligation is proven: adds `unknown` to --fail-on
    #[arg(long)]
    require_proven: bool,
    /// Let the findings that this file waives through, until their dates
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Fail only on what is new or worse than in this report or --json output; git:REF checks the
    /// model as it was at the merge base with REF
    #[arg(long, value_name = "FILE|git:REF")]
    baseline: Option<PathBuf>,
    /// Record the verdicts in this ledger, a folder or a file, and honour its waivers
    #[arg(long, value_name = "PATH")]
    ledger: Option<PathBuf>,
    /// Keep new debt under this key [default: from the CI job, .disproof/spec.md or the branch]
    #[arg(long, value_name = "KEY", requires = "ledger", value_parser = NonEmptyStringValueParser::new())]
    feature: Option<String>,
    /// Let `clean` discharge an obligation in the ledger, at the grade `bounded`
    #[arg(long, requires = "ledger")]
    accept_bounded: bool,
}

impl GateFlags {
    /// The files that people write, which `--watch` follows.
    pub fn written_files(&self) -> impl Iterator<Item = &Path> {
        self.waivers.as_deref().into_iter()
    }

    pub fn protect(&self, guard: &mut Guard) -> Result<(), Failure> {
        guard.reads(self.waivers.iter().chain(&self.baseline));
        let Some(ledger) = &self.ledger else { return Ok(()) };
        guard.reads(FeatureSources::files());
        guard.appends(ledger, store::is_folder(ledger))
    }

    fn policy(&self) -> Policy {
        Policy {
            named: self.fail_on.clone(),
            require_proven: self.require_proven,
            keeps_debt: self.ledger.is_some(),
        }
    }

    /// Reads the gate's files, so that a bad one is refused before the search. A baseline from git is
    /// checked with `options`.
    pub fn gate(&self, setup: &Setup, options: &Options) -> Result<Gate, Failure> {
        if setup.settings.no_hazards && self.fail_on.iter().any(|word| word.is_about_hazards()) {
            return Err(Failure::Usage("--fail-on names hazards, but --no-hazards leaves them out".into()));
        }
        if self.ledger.is_some() && setup.shard.is_some() && language::is_sketch(setup.model.path.as_ref()) {
            return Err(Failure::Usage(
                "a shard of a sketch sees only some scenarios; give --ledger to `merge`".into(),
            ));
        }
        let mut waivers = self.waivers.as_deref().map(waivers::read).transpose()?.unwrap_or_default();
        if let Some(path) = self.ledger.as_deref().filter(|path| path.exists()) {
            waivers.extend(store::read(path)?.waivers(setup, &path.display().to_string()));
        }
        let read = |path: &Path| match path.to_str().and_then(|text| text.strip_prefix("git:")) {
            Some(reference) => git_baseline::check(reference, &setup.model, options),
            None => Ok(earlier::read(path)?),
        };
        let earlier = self.baseline.as_deref().map(read).transpose()?;
        Ok(Gate {
            policy: self.policy(),
            waivers,
            baseline: earlier.map(|earlier| Baseline::align(earlier, setup)),
            proofs: !setup.settings.no_proof,
            today: Date::today(),
        })
    }

    /// A gate that `--only` leaves nothing to look at must not pass.
    pub fn require_a_subject(&self, run: &Run) -> Result<(), Failure> {
        let is_asked_for = |id: &ClaimId| {
            (self.require_proven && !id.is_hazard())
                || self.fail_on.iter().any(|word| word.is_about_hazards() == id.is_hazard())
        };
        let unfiltered = run.setup.settings.only.is_empty() || run.setup.shard.is_some();
        let is_default = self.fail_on.is_empty() && !self.require_proven;
        // A hazard that is selected may be left out of the results, if nothing was found.
        let is_selected = |id: &&ClaimId| run.setup.settings.only.iter().any(|text| id.contains(text));
        if unfiltered || is_default || run.findings.all_ids.iter().filter(is_selected).any(is_asked_for) {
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
            let latest_features = ledger.latest_features(today);
            let additions =
                Recorder { ledger, latest_features, run, run_id, features, accept_bounded, today }
                    .additions();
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
