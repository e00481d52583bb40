//! `disproof cases`

use std::fs;
use std::path::{Path, PathBuf};

use super::flags::{ModelArg, SearchFlags};
use super::{Exit, Failure, console};
use crate::check;
use crate::finding::Outcome;
use crate::finding::trace::file::paths_in;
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
    let model = args.model.load_conseqa("cases")?;
    let scope = UnderTest::of(&model, &args.scope).map_err(Failure::Usage)?;
    let findings = check::check(&model, &args.search.options())?;
    let (cases, left_out) = cases::generate(&model, &findings.results, &scope, args.tier);
    write(&args.out, &cases)?;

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

    let undecided = findings.results.iter().filter(|finding| finding.outcome == Outcome::Incomplete).count();
    if undecided > 0 {
        console::warning(format!(
            "a limit stopped {}, so a trace may be missing",
            count(undecided, "search result")
        ));
    }
    Ok(Exit::Pass)
}

/// Afterwards the folder holds these cases and no others, so that `drive` never runs a stale one.
fn write(folder: &Path, cases: &[Case]) -> Result<(), FileError> {
    fs::create_dir_all(folder).map_err(|error| FileError::unwritable(folder, error))?;
    let path_of = |id: &str| folder.join(files::name_for(id) + ".json");
    for case in cases {
        files::write_json(&path_of(&case.obligation), case)?;
    }
    // A case under any other name is the user's own copy.
    let is_stale = |path: &PathBuf| {
        Case::load(path).is_ok_and(|old| {
            *path == path_of(&old.obligation) && cases.iter().all(|case| case.obligation != old.obligation)
        })
    };
    let mut stale = paths_in(folder)?.into_iter().filter(is_stale);
    stale.try_for_each(|path| fs::remove_file(&path).map_err(|error| FileError::unwritable(&path, error)))
}
