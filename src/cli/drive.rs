//! `disproof drive`

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::flags::{duration, interrupt};
use super::guard::Guard;
use super::{Exit, Failure, console};
use crate::output::style::{BAD, DIM, GOOD, WARN, count, paint, plain};
use crate::source::files::{self, FileError};
use crate::testing::cases::file::{Case, Tier};
use crate::testing::drive::results::{FORMAT, Results, TestOutcome, TestResult};
use crate::testing::drive::{DriverError, Process, Session};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  disproof drive cases --driver 'python3 driver.py' --out results.json")]
pub struct Args {
    /// A folder that `disproof cases` wrote, or one case file
    #[arg(value_name = "DIR")]
    cases: PathBuf,
    /// The shell command that starts the driver
    #[arg(long, value_name = "CMD")]
    driver: String,
    /// Write the results here, for `disproof assure`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Run only the cases whose id contains this text; repeatable
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// Make each run this often; if they disagree, the case is inconclusive
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// How long the driver may take to answer, and attempts may stay blocked
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    timeout: Duration,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let cases = load(&args)?;
    let mut results = Results { format: FORMAT, tier: Tier::Domain, results: Vec::new() };
    // Whatever happens next, the passes of an earlier run must not stay behind as this run's.
    save(args.out.as_deref(), &results)?;
    let ended = drive(&args, &cases, &mut results);
    let unrun = &cases[results.results.len()..];
    if let Err(error) = &ended {
        let reason = format!("it did not run to its end: {error}");
        let inconclusive =
            |case: &Case| TestResult::new(&case.obligation, TestOutcome::Inconclusive, &reason);
        results.results.extend(unrun.iter().map(inconclusive));
    }
    save(args.out.as_deref(), &results)?;
    if let Err(error @ DriverError::Broken(_)) = ended {
        return Err(Failure::Usage(error.to_string()));
    }
    let [passed, failed, inconclusive] =
        [TestOutcome::Passed, TestOutcome::Failed, TestOutcome::Inconclusive]
            .map(|outcome| results.results.iter().filter(|result| result.outcome == outcome).count());
    let (total, tier) = (count(cases.len(), "case"), results.tier);
    console::print(&format!(
        "\n{total} at tier {tier}: {passed} passed, {failed} failed, {inconclusive} inconclusive\n"
    ));
    Ok(match (failed, inconclusive) {
        (0, 0) => Exit::Pass,
        (0, _) => Exit::Incomplete,
        _ => Exit::Fail,
    })
}

fn load(args: &Args) -> Result<Vec<Case>, Failure> {
    // The results of an earlier run may be kept among the cases.
    let is_results = |path: &PathBuf| {
        let is_this_runs = args.out.as_ref().is_some_and(|out| files::resolve(out) == files::resolve(path));
        files::read_json::<Results>(path, "results").is_ok()
            || (is_this_runs && path.metadata().is_ok_and(|file| file.len() == 0))
    };
    let paths =
        files::paths_in(&args.cases, "json")?.into_iter().filter(|path| !is_results(path)).collect_vec();
    let mut guard = Guard::default();
    guard.reads(&paths);
    guard.reads(shlex::split(&args.driver).into_iter().flatten().filter(|word| Path::new(word).is_file()));
    args.out.iter().try_for_each(|out| guard.writes(out))?;
    let mut cases: Vec<Case> = paths.iter().map(|path| Case::load(path)).try_collect()?;
    if cases.is_empty() {
        return Err(FileError::new(&args.cases, "holds no cases; `disproof cases` writes them").into());
    }
    cases.retain(|case| args.only.is_empty() || args.only.iter().any(|text| case.obligation.contains(text)));
    if cases.is_empty() {
        return Err(Failure::Usage("--only selects no case".into()));
    }
    Ok(cases)
}

fn save(path: Option<&Path>, results: &Results) -> Result<(), FileError> {
    // A pipe takes one document, and keeps nothing stale.
    let wanted = path.filter(|path| !results.results.is_empty() || path.is_file() || !path.exists());
    wanted.map_or(Ok(()), |path| files::write_json(path, results))
}

fn drive(args: &Args, cases: &[Case], results: &mut Results) -> Result<(), DriverError> {
    let mut process = Process::spawn(&args.driver, args.timeout, interrupt())?;
    let mut session = Session::open(&mut process, args.repeat, args.timeout)?;
    results.tier = session.tier();
    for case in cases {
        let result = session.test(case)?;
        console::print(&describe(&result, (results.tier < case.tier).then_some(case.tier)));
        results.results.push(result);
    }
    process.dismiss();
    Ok(())
}

fn describe(result: &TestResult, needed: Option<Tier>) -> String {
    let word = match result.outcome {
        TestOutcome::Passed => paint(GOOD, "passed      "),
        TestOutcome::Failed => paint(BAD, "failed      "),
        TestOutcome::Inconclusive => paint(WARN, "inconclusive"),
    };
    let mut reason = plain(result.reason.as_deref().unwrap_or_default());
    if let Some(tier) = needed.filter(|_| result.outcome == TestOutcome::Passed) {
        reason += &format!("; only a pass at tier {tier} verifies it");
    }
    let steps = result
        .history
        .iter()
        .zip(1..)
        .map(|(line, number)| paint(DIM, format!("{number:>16}  {line}")) + "\n");
    format!("{word}  {}\n{:14}{reason}\n{}", plain(&result.obligation), "", steps.collect::<String>())
}
