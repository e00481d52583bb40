//! Runs cases against a real implementation through its driver, and judges what the driver reports.

mod history;
mod judge;
mod play;
mod process;
mod protocol;
pub mod results;
mod stage;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

pub use process::Process;
pub use protocol::{Driver, DriverError};

use crate::output::style::count;
use crate::testing::cases::file::{Case, Rule, Schedule, Tier};
use judge::Judgement;
use play::{Played, Sweep};
use protocol::{Command, Greeting, Status};
use results::{TestOutcome, TestResult};
use stage::Stage;

/// A driver that has said hello.
pub struct Session<'a> {
    driver: &'a mut dyn Driver,
    greeting: Greeting,
    /// How often each run is made.
    repeats: u32,
    /// How long all attempts may be blocked at once.
    patience: Duration,
}

/// What the runs of one case have shown so far.
#[derive(Default)]
struct Tally {
    held: usize,
    /// The effects that some run reached.
    reached: BTreeSet<String>,
    /// Why the first run that showed nothing did not.
    idle: Option<String>,
    skipped: usize,
    doubts: Vec<(String, Vec<String>)>,
    violation: Option<(String, Vec<String>)>,
}

impl<'a> Session<'a> {
    pub fn open(driver: &'a mut dyn Driver, repeats: u32, patience: Duration) -> Result<Self, DriverError> {
        let hello = Command::Hello { protocol: protocol::VERSION };
        match driver.ask(&hello)?.status {
            Status::Hello(greeting) if greeting.protocol == protocol::VERSION => {
                Ok(Self { driver, greeting, repeats, patience })
            }
            Status::Hello(Greeting { protocol, .. }) => Err(DriverError::Broken(format!(
                "speaks protocol {protocol}; this version speaks {}",
                protocol::VERSION
            ))),
            Status::Error { message } => Err(DriverError::Broken(format!("cannot start: {message}"))),
            _ => Err(DriverError::unfitting(&hello, "`hello`")),
        }
    }

    pub fn tier(&self) -> Tier {
        self.greeting.tier
    }

    pub fn test(&mut self, case: &Case) -> Result<TestResult, DriverError> {
        let mut tally = Tally::default();
        for schedule in &case.schedules {
            if schedule.needs_dispatch && !self.greeting.dispatch {
                tally.skipped += 1;
            } else if tally.is_open() {
                self.try_schedule(case, schedule, &mut tally)?;
            }
        }
        Ok(tally.conclude(case))
    }

    fn play(&mut self, case: &Case, schedule: &Schedule, sweep: Sweep) -> Result<Played, DriverError> {
        play::play(
            Stage::new(self.driver, &case.facts, self.greeting.dispatch, self.patience),
            schedule,
            sweep,
        )
    }

    fn try_schedule(
        &mut self,
        case: &Case,
        schedule: &Schedule,
        tally: &mut Tally,
    ) -> Result<(), DriverError> {
        let mut runs = 1;
        if schedule.actions.iter().any(play::is_sweep) {
            let survey = self.play(case, schedule, Sweep::Survey)?;
            let worked = survey.history.events().any(|done| done.event.site().is_some());
            let rushed = (worked && survey.pauses == 0)
                .then(|| "the fault never struck, since the driver does not pause".into());
            if let Some(doubt) = survey.doubt.or(rushed) {
                tally.doubts.push((format!("{doubt} ({})", schedule.name), survey.history.lines()));
                return Ok(());
            }
            runs = survey.pauses;
        }
        for pause in 1..=runs {
            if tally.is_open() {
                self.try_run(case, schedule, pause, tally)?;
            }
        }
        Ok(())
    }

    fn try_run(
        &mut self,
        case: &Case,
        schedule: &Schedule,
        pause: usize,
        tally: &mut Tally,
    ) -> Result<(), DriverError> {
        let mut repeats = Vec::new();
        for _ in 0..self.repeats {
            let played = self.play(case, schedule, Sweep::At(pause))?;
            tally
                .reached
                .extend(played.history.events().filter_map(|done| done.event.site()).map(str::to_owned));
            repeats.push((judge::judge(case, &played.history, played.doubt), played.history));
        }
        let agree = repeats.iter().map(|(judgement, _)| std::mem::discriminant(judgement)).all_equal();
        let Some((judgement, history)) = repeats.into_iter().min_by_key(|(judgement, _)| judgement.clone())
        else {
            return Ok(());
        };
        let shown = |reason: String| (format!("{reason} ({})", schedule.name), history.lines());
        match judgement {
            Judgement::Violated(reason) | Judgement::Doubtful(reason) | Judgement::Idle(reason) if !agree => {
                tally.doubts.push(shown(format!("its repeats disagree: only in some, {reason}")));
            }
            Judgement::Violated(reason) => tally.violation = Some(shown(reason)),
            Judgement::Doubtful(reason) => tally.doubts.push(shown(reason)),
            Judgement::Idle(reason) => drop(tally.idle.get_or_insert(reason)),
            Judgement::Held => match &schedule.unsteered {
                Some(choice) => {
                    tally.idle = Some(format!("it held, but no schedule can make sure that {choice}"))
                }
                None => tally.held += 1,
            },
        }
        Ok(())
    }
}

impl Tally {
    /// A run that goes wrong may take a whole timeout, so a case that keeps going wrong is given up.
    fn is_open(&self) -> bool {
        const MOST_DOUBTS: usize = 3;
        self.violation.is_none() && self.doubts.len() < MOST_DOUBTS
    }

    fn conclude(self, case: &Case) -> TestResult {
        const NEEDS_DISPATCH: &str = "a driver that starts attempts through the real broker and dispatch";
        let (outcome, (reason, history)) = match (self.violation, self.doubts.into_iter().next()) {
            (Some((reason, history)), _) => {
                let assumed = case.assumes.iter().map(|fact| format!("; the case assumes: {fact}")).join("");
                (TestOutcome::Failed, (reason + &assumed, history))
            }
            (None, Some(doubt)) => (TestOutcome::Inconclusive, doubt),
            (None, None) if self.held == 0 => {
                let reason = match (&case.rule, self.idle) {
                    (Rule::Untestable { reason }, _) => format!("no run can test it: {reason}"),
                    (_, Some(idle)) => idle,
                    _ if self.skipped > 0 => format!("it needs {NEEDS_DISPATCH}"),
                    _ => "the fault never struck".into(),
                };
                (TestOutcome::Inconclusive, (reason, Vec::new()))
            }
            (None, None) => {
                let mut reason = format!("it held in {}", count(self.held, "run"));
                let unreached = case.facts.effects.keys().filter(|effect| !self.reached.contains(*effect));
                if let (Rule::Idempotency { .. }, missed @ [_, ..]) =
                    (&case.rule, &unreached.collect_vec()[..])
                {
                    reason += &format!("; no run reached {}", missed.iter().join(", "));
                }
                if self.skipped > 0 {
                    reason +=
                        &format!("; {} would need {NEEDS_DISPATCH}", count(self.skipped, "more schedule"));
                }
                (TestOutcome::Passed, (reason, Vec::new()))
            }
        };
        TestResult {
            untested: case.untested.clone(),
            history,
            ..TestResult::new(&case.obligation, outcome, reason)
        }
    }
}
