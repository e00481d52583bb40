//! The cases of every shipped model, against an implementation that keeps its declarations and no more.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::interpreter::Interpreter;
use crate::check::{self, Options};
use crate::conseqa::model::Model;
use crate::conseqa::read;
use crate::finding::Outcome;
use crate::source::files;
use crate::testing::cases::file::{Case, Tier};
use crate::testing::cases::{self, UnderTest};
use crate::testing::drive::results::{TestOutcome, TestResult};
use crate::testing::drive::{Driver, Session};

/// Its trace needs a launched effect to outlive its attempt, which no schedule can bring about.
const LATE_LAUNCH: &str = "oblig.mark_paid.ordering.0";

fn models(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect()
}

pub fn load(path: &Path) -> Model {
    read::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Each case goes through its file format.
pub fn cases_of(model: &Model) -> Vec<Case> {
    let findings = check::check(model, &Options { max_states: Some(500), ..Options::default() }).unwrap();
    let (cases, _) =
        cases::generate(model, &findings.results, &UnderTest::of(model, &[]).unwrap(), Tier::Deployed);
    cases.iter().map(|case| serde_json::from_str(&files::json_text(case)).unwrap()).collect()
}

pub fn test_all(cases: &[Case], driver: &mut dyn Driver) -> Vec<TestResult> {
    let mut session = Session::open(driver, 1, Duration::ZERO).unwrap();
    cases.iter().map(|case| session.test(case).unwrap()).collect()
}

/// A proof's case passes and a disproof's fails, unless the schedule needs the real runtime or a race.
fn agrees(folder: &str) {
    let mut wrong = Vec::new();
    let paths = models(folder);
    assert!(!paths.is_empty());
    for path in paths {
        let model = load(&path);
        let cases = cases_of(&model);
        for (case, result) in cases.iter().zip(test_all(&cases, &mut Interpreter::new(&model))) {
            let expected = match case.verdict {
                _ if case
                    .schedules
                    .iter()
                    .all(|schedule| schedule.needs_dispatch || schedule.unsteered.is_some()) =>
                {
                    TestOutcome::Inconclusive
                }
                _ if case.obligation == LATE_LAUNCH => TestOutcome::Inconclusive,
                Outcome::Proven | Outcome::Clean => TestOutcome::Passed,
                Outcome::Disproven => TestOutcome::Failed,
                _ => continue,
            };
            if result.outcome != expected {
                wrong.push(format!("{} is {:?}: {result:#?}", path.display(), case.verdict));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn flash_sale() {
    agrees("models");
}

#[test]
fn incidents() {
    agrees("models/incidents");
}

#[test]
fn isolation() {
    agrees("fixtures/conformance/isolation");
}

#[test]
fn postgres() {
    agrees("fixtures/conformance/postgres");
}

#[test]
fn messaging() {
    agrees("fixtures/conformance/messaging");
}

#[test]
fn topology() {
    agrees("fixtures/conformance/topology");
}

#[test]
fn soundness() {
    agrees("fixtures/conformance/soundness");
}
