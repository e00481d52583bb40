//! `disproof assure`

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::flags::{ModelArg, SearchFlags};
use super::gating::run_id;
use super::guard::Guard;
use super::{Exit, Failure, console};
use crate::check::{self, Options};
use crate::finding::Outcome;
use crate::finding::run::Setup;
use crate::gate::Standing;
use crate::gate::date::Date;
use crate::gate::ledger::store;
use crate::gate::waivers::{self, Waiver};
use crate::testing::assure::view::Assurance;
use crate::testing::assure::{self, Assessment, State, Tests};
use crate::testing::cases::file::Tier;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  disproof assure model.yaml --results results.json --results junit.xml")]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// The output of `disproof drive`, or JUnit XML whose tests have the property `obligation`; repeatable
    #[arg(long, value_name = "FILE", required = true)]
    results: Vec<PathBuf>,
    /// The tier of JUnit tests that do not have the property `tier`
    #[arg(long, default_value = "domain")]
    tier: Tier,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// What fails the gate, separated by commas; a failed test of an obligation always does
    #[arg(long, help_heading = "Gate", value_name = "LIST", value_delimiter = ',', default_value = "failed")]
    fail_on: Vec<FailOn>,
    /// Let the obligations that this file waives through, until their dates
    #[arg(long, help_heading = "Gate", value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Record the states in this ledger, and honour its waivers
    #[arg(long, help_heading = "Gate", value_name = "FILE")]
    ledger: Option<PathBuf>,
    #[command(flatten)]
    search: SearchFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// A test of an obligation failed
    Failed,
    /// No test passed
    Unverified,
    /// A test passed, but could not establish it
    Unverifiable,
    /// The checker disproves the design
    Disproven,
    /// A test of a hazard failed
    Hazard,
}

impl FailOn {
    fn rejects(self, one: &Assessment) -> bool {
        match self {
            _ if one.id.is_hazard() => self == Self::Hazard && one.state == State::Failed,
            _ if one.state == State::Failed || (one.is_flaky && one.state != State::Waived) => true,
            Self::Unverified => one.state == State::Unverified,
            Self::Unverifiable => one.state == State::Unverifiable,
            Self::Disproven => one.outcome == Outcome::Disproven && !one.has_waiver,
            Self::Failed | Self::Hazard => false,
        }
    }
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let options = args.search.options();
    let model = args.model.load_conseqa("assure", &options)?;
    let Tests { evidence, broken } = read_tests(&args)?;
    let named = evidence.iter().map(|one| &one.result.obligation).unique().collect_vec();
    let options = Options { hazards: named.iter().any(|id| id.is_hazard()), ..options };
    let setup = check::setup(&args.model.path()?, &model, &options);
    let mut guard = Guard::of_model(&setup.model);
    guard.reads(args.results.iter().chain(&args.waivers));
    args.ledger.iter().try_for_each(|path| guard.appends(path, store::is_folder(path)))?;
    let waivers = read_waivers(&args, &setup)?;
    let findings = check::check(&model, &options)?;

    let today = Date::today();
    let shown =
        findings.results.iter().filter(|finding| !finding.id.is_hazard() || named.contains(&&finding.id));
    let all = shown.map(|finding| assure::assess(&model, finding, &evidence, &waivers, &today)).collect_vec();
    let unknown = named.into_iter().filter(|&id| all.iter().all(|one| one.id != *id)).cloned().collect_vec();
    for id in &unknown {
        console::warning(format!("a result names `{id}`, which the model does not have"));
    }
    if let Some(path) = &args.ledger {
        record(path, &setup, &all)?;
    }
    let rejected = all.iter().filter(|one| args.fail_on.iter().any(|word| word.rejects(one)));
    let mut failures = rejected.map(|one| one.id.clone()).collect_vec();
    let mut problems = broken;
    for one in evidence.iter().filter(|one| one.has_failed() && unknown.contains(&one.result.obligation)) {
        let id = &one.result.obligation;
        problems.push(format!("a test of `{id}` failed, and the model does not have that id"));
        failures.extend((!failures.contains(id)).then(|| id.clone()));
    }
    if all.iter().all(|one| one.state != State::Verified) {
        problems.push("no test verified anything".into());
    }
    let undecided = |one: &Assessment| one.is_undecided && !one.id.is_hazard();
    let (standing, verdict) = match failures.len() + problems.len() {
        0 if args.fail_on.contains(&FailOn::Disproven) && all.iter().any(undecided) => {
            (Standing::Incomplete, Exit::Incomplete)
        }
        0 => (Standing::Passed, Exit::Pass),
        _ => (Standing::Failed, Exit::Fail),
    };
    let (hazards, obligations) = all.into_iter().partition(|one| one.id.is_hazard());
    let assurance = Assurance { obligations, hazards, unknown, failures, problems, standing };
    if args.json {
        console::print_data(&assurance.json());
    } else {
        console::print(&assurance.text(console::width()));
    }
    Ok(verdict)
}

fn read_tests(args: &Args) -> Result<Tests, Failure> {
    let mut all = Tests::default();
    for path in &args.results {
        let Tests { evidence, broken } = assure::read(path, args.tier)?;
        if evidence.is_empty() {
            console::warning(format!("{}: no test in it names an obligation", path.display()));
        }
        all.evidence.extend(evidence);
        all.broken.extend(broken.into_iter().map(|what| format!("{}: {what}", path.display())));
    }
    Ok(all)
}

fn read_waivers(args: &Args, setup: &Setup) -> Result<Vec<Waiver>, Failure> {
    let mut waivers = args.waivers.as_deref().map(waivers::read).transpose()?.unwrap_or_default();
    for waiver in waivers.iter().filter(|waiver| !waiver.id.is_hazard()) {
        if !setup.requirements.iter().any(|now| waiver.names(&now.id, Some(&now.key))) {
            console::warning(format!(
                "{}: the waiver of {} matches nothing in the model",
                waiver.place, waiver.id
            ));
        }
    }
    if let Some(path) = args.ledger.as_deref().filter(|path| path.exists()) {
        waivers.extend(store::read(path)?.waivers(setup, &path.display().to_string()));
    }
    Ok(waivers)
}

/// An obligation that no test of this run names keeps its last entry.
fn record(path: &Path, setup: &Setup, all: &[Assessment]) -> Result<(), Failure> {
    let tested = |id: &str| {
        let one = all.iter().find(|one| one.id == id && one.tier.is_some())?;
        Some((one.state.word(), one.reason.as_str()))
    };
    store::append::<Failure>(path, |ledger| {
        let (entries, before): (Vec<_>, Vec<_>) =
            ledger.test_entries(setup, &run_id(), tested).into_iter().unzip();
        for (entry, before) in entries.iter().zip(before) {
            let now = tested(&entry.id).map(|(state, _)| state);
            if (before, now) == (Some(State::Verified.word()), Some(State::Failed.word())) {
                console::warning(format!("a regression: {} was verified, and now fails", entry.id));
            }
        }
        Ok(entries)
    })?;
    if let Some(attributes) = store::declare_union_merge(path)? {
        console::note(format!("{} now lets branches merge the ledger; commit both", attributes.display()));
    }
    Ok(())
}
