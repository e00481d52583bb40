//! `disproof cases`

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::flags::{ModelArg, SearchFlags};
use super::guard::{Guard, PerClaim};
use super::limited::{self, Phase};
use super::{Exit, Failure, console};
use crate::check;
use crate::finding::Outcome;
use crate::finding::run::ModelFile;
use crate::output::style::{count, plain};
use crate::source::files::{self, FileError};
use crate::testing::cases::file::{Case, Tier};
use crate::testing::cases::{self, UnderTest};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  disproof cases model.yaml --out cases --scope billing")]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// The folder to write to. Cases that an earlier run left there are removed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Leave out the cases whose pass would not count at this tier
    #[arg(long, default_value = "deployed")]
    tier: Tier,
    /// Only the operations of these services, separated by commas [default: all]
    #[arg(long, value_name = "SERVICES", value_delimiter = ',')]
    scope: Vec<String>,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let options = args.search.options();
    let model = args.model.load_conseqa("cases", &options)?;
    let scope = UnderTest::of(&model, &args.scope).map_err(Failure::Usage)?;
    Guard::of_model(&ModelFile::new(&args.model.path()?, &model.sources))
        .fills(&args.out, PerClaim::Cases)?;
    let findings = check::check(&model, &options)?;
    let (results, tier) = (findings.results.clone(), args.tier);
    let generate = move || cases::generate(&model, &results, &scope, tier);
    let (mut cases, left_out) = limited::run(&options, Phase::Last("making cases"), generate)?;
    let undecided = findings.results.iter().filter(|it| it.outcome == Outcome::Incomplete || it.cut_short);
    let undecided: HashSet<&str> = undecided.map(|finding| finding.id.as_str()).collect();
    // This run may have missed the trace that an earlier one found.
    let holds_a_trace =
        |id: &&str| Case::load(&path_of(&args.out, id)).is_ok_and(|old| old.verdict >= Outcome::Conditional);
    let kept: HashSet<&str> = undecided.iter().copied().filter(holds_a_trace).collect();
    cases.retain(|case| !kept.contains(&*case.obligation));
    write(&args.out, &cases, &kept)?;

    let mut lines = vec![format!("Wrote {} to {}", count(cases.len(), "case"), args.out.display())];
    for case in &cases {
        let schedules = match case.verdict {
            Outcome::Disproven | Outcome::Conditional if case.schedules.len() < 2 => "its trace".into(),
            _ => count(case.schedules.len(), "schedule"),
        };
        lines.push(format!("  {:<11}  {}: {schedules}", case.verdict.word(), case.obligation));
    }
    let partial = cases.iter().filter(|case| !case.untested.is_empty());
    let partial = partial
        .map(|case| format!("  {}: its case does not run {}", case.obligation, case.untested.join(", ")));
    let gaps: Vec<_> =
        left_out.iter().map(|one| format!("  {}: {}", one.id, one.reason)).chain(partial).collect();
    if !gaps.is_empty() {
        lines.extend([String::new(), "Left out".into()].into_iter().chain(gaps));
    }
    console::print(&lines.iter().map(|line| plain(line) + "\n").collect::<String>());

    if undecided.is_empty() {
        return Ok(Exit::Pass);
    }
    console::warning(format!(
        "a limit stopped the search for {}, so a trace may be missing; kept {} with an earlier trace",
        count(undecided.len(), "claim"),
        count(kept.len(), "case")
    ));
    Ok(Exit::Incomplete)
}

fn path_of(folder: &Path, id: &str) -> PathBuf {
    folder.join(files::name_for(id) + ".json")
}

/// Afterwards the folder holds only these cases and those that are `kept`, so `drive` never runs a stale one.
fn write(folder: &Path, cases: &[Case], kept: &HashSet<&str>) -> Result<(), FileError> {
    fs::create_dir_all(folder).map_err(|error| FileError::unwritable(folder, error))?;
    for case in cases {
        files::write_json(&path_of(folder, &case.obligation), case)?;
    }
    let ids = cases.iter().map(|case| case.obligation.as_str()).chain(kept.iter().copied());
    let current: HashSet<_> = ids.map(|id| path_of(folder, id)).collect();
    // A case under any other name is the user's own copy.
    let is_stale = |path: &PathBuf| {
        !current.contains(path) && Case::load(path).is_ok_and(|old| *path == path_of(folder, &old.obligation))
    };
    let mut stale = files::paths_in(folder, "json")?.into_iter().filter(is_stale);
    stale.try_for_each(|path| fs::remove_file(&path).map_err(|error| FileError::unwritable(&path, error)))
}
