//! Attacks our database with a real one: docs/internals/postgresql.md.

mod compare;

mod real;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use compare::{Comparison, Stopped, Tally, count};
use fastrand::Rng;
use itertools::Itertools;
use real::Real;

use super::copy::{Copy, SESSIONS, load, prepare};
use super::generate::{Design, Player, play, statement};
use super::script::{SCRIPTS, cases};
use super::step::{Command, Seen, Step};
use crate::sketch::db::Schema;

const SCHEDULES_PER_SCHEMA: u64 = 100;
/// How often a difference must come again, if sessions raced.
const REPEATS: usize = 5;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn url() -> String {
    std::env::var("DATABASE_URL")
        .expect("DATABASE_URL must name a throwaway server, as examples/postgres.sh makes")
}

/// One schema, in both databases.
struct Arena<'a> {
    real: &'a mut Real,
    schema: Schema,
    start: Copy,
    /// Brings PostgreSQL back to the start.
    reset: String,
}

impl<'a> Arena<'a> {
    fn new(real: &'a mut Real, text: &str, reset: String) -> Self {
        let (schema, start) = load(text).unwrap_or_else(|reason| panic!("{reason}\n{text}"));
        let seen =
            real.ask(&format!("drop schema if exists public, app cascade; create schema public; {text}"));
        assert!(!matches!(seen, Seen::Error(_)), "{seen}\n{text}");
        Self { real, schema, start, reset }
    }

    fn compare(
        &mut self,
        play: impl FnOnce(&mut Comparison) -> Result<(), Stopped>,
    ) -> (Result<(), Stopped>, Vec<Step>, Tally) {
        let mut comparison = Comparison::new(&self.schema, &self.start, self.real);
        let result = play(&mut comparison);
        let open = (0..SESSIONS)
            .filter(|&session| result.is_err() || comparison.copy().sessions[session].is_some())
            .collect();
        let Comparison { steps, tally, .. } = comparison;
        self.real.roll_back(open);
        assert!(!matches!(self.real.ask(&self.reset), Seen::Error(_)), "{}", self.reset);
        (result, steps, tally)
    }

    fn replay(&mut self, steps: &[Step]) -> (Result<(), Stopped>, Vec<Step>) {
        let (result, steps, _) = self.compare(|comparison| {
            steps.iter().try_for_each(|step| {
                if comparison.copy().allows(step) { comparison.run(step) } else { Ok(()) }
            })
        });
        (result, steps)
    }

    /// The script of a difference that is no accident of a race, and the steps up to it.
    fn difference(&mut self, steps: &[Step]) -> Option<(String, Vec<Step>)> {
        let mut found = None;
        for _ in 0..REPEATS {
            let (Err(Stopped::Difference { script, is_race }), steps) = self.replay(steps) else {
                return None;
            };
            found = Some((script, steps));
            if !is_race {
                break;
            }
        }
        found
    }

    /// Drops whole sessions, and then single steps, for as long as a difference remains.
    fn shrink(&mut self, steps: &[Step]) -> Option<String> {
        let mut smallest = self.difference(steps)?;
        loop {
            let steps = &smallest.1;
            let by_session = (0..SESSIONS)
                .map(|session| steps.iter().filter(|step| step.session != session).cloned().collect_vec());
            let by_step = (0..steps.len()).rev().map(|at| [&steps[..at], &steps[at + 1..]].concat());
            match by_session
                .chain(by_step)
                .filter(|fewer| fewer.len() < steps.len())
                .find_map(|fewer| self.difference(&fewer))
            {
                Some(smaller) => smallest = smaller,
                None => return Some(smallest.0),
            }
        }
    }

    /// Plans a statement. One that we refuse must be wrong for PostgreSQL too.
    fn admit(&mut self, command: Command) -> Result<Option<Step>, String> {
        match (prepare(&mut self.schema, &command), &command) {
            (Err(reason), Command::Sql(sql, _)) => match self.real.ask(&format!("explain {sql}")) {
                Seen::Error(_) => Ok(None),
                _ => Err(format!("a: {command} => refused: {reason}\nBUT POSTGRESQL PLANS IT")),
            },
            (plan, _) => Ok(Some(Step { session: 0, command, plan: plan? })),
        }
    }
}

/// Runs the schedules of one schema, and gives the first difference.
fn attack_schema(real: &mut Real, seed: u64, tally: &mut Tally) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let design = Design::new(rng);
    let mut arena = Arena::new(real, &design.text(), design.reset());
    let describe = |script: String| format!("== seed {seed}\n{}\n{script}", design.text());
    let mut pool = Vec::new();
    let mut endings = Vec::new();
    for command in design.final_reads() {
        endings.extend(arena.admit(command).map_err(describe)?);
    }
    for round in 0..SCHEDULES_PER_SCHEMA {
        for _ in 0..if round == 0 { 30 } else { 4 } {
            let step = arena.admit(statement(&design, rng)).map_err(describe)?;
            count(tally, if step.is_some() { "statements" } else { "statements that both refuse" });
            pool.extend(step);
        }
        let rng = &mut rng.fork();
        let recent = &pool[pool.len().saturating_sub(40)..];
        let (result, steps, met) = arena.compare(|comparison| {
            play(comparison, &design, recent, rng)?;
            endings.iter().try_for_each(|step| comparison.run(step))
        });
        met.into_iter().for_each(|(what, times)| *tally.entry(what).or_default() += times);
        count(tally, "schedules");
        match result {
            Ok(()) => {}
            Err(Stopped::CutShort(why)) => count(tally, &format!("schedules cut short by {why}")),
            Err(Stopped::Difference { script, is_race }) => match arena.shrink(&steps) {
                Some(script) => return Err(describe(script)),
                None if is_race => count(tally, "schedules that agreed only when run again"),
                None => return Err(describe(script)),
            },
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn generated_schedules_run_as_on_postgresql() {
    let first = setting("ATTACK_SEED", 0);
    let end = first + setting("ATTACK_SCHEDULES", 1000).div_ceil(SCHEDULES_PER_SCHEMA);
    let (next, differences, total) = (AtomicU64::new(first), AtomicU64::new(0), Mutex::new(Tally::new()));
    let work = |worker| {
        let (mut real, mut tally) = (Real::open(&url(), worker), Tally::new());
        while differences.load(Ordering::Relaxed) < setting("ATTACK_DIFFERENCES", 1)
            && let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < end
        {
            if let Err(script) = attack_schema(&mut real, seed, &mut tally) {
                differences.fetch_add(1, Ordering::Relaxed);
                println!("{script}\n");
            }
            if (seed - first) % 50 == 49 {
                println!("at seed {seed}");
            }
        }
        tally.into_iter().for_each(|(what, times)| *total.lock().unwrap().entry(what).or_default() += times);
    };
    std::thread::scope(|scope| {
        (1..=setting("ATTACK_WORKERS", 2)).for_each(|worker| _ = scope.spawn(move || work(worker)))
    });
    total.into_inner().unwrap().iter().for_each(|(what, times)| println!("{times:>9} {what}"));
    assert_eq!(differences.into_inner(), 0, "differences");
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn the_scripts_run_as_on_postgresql() {
    let (mut real, mut differences) = (Real::open(&url(), 0), Vec::new());
    for case in SCRIPTS.iter().filter(|(name, _)| *name != "refused").flat_map(|(_, script)| cases(script)) {
        let mut arena = Arena::new(&mut real, &case.schema, String::new());
        let lines = case.lines.iter().filter(|line| !line.expected.starts_with("refused"));
        let steps = lines
            .map(|line| Step { session: line.session, ..arena.admit(line.command.clone()).unwrap().unwrap() })
            .collect_vec();
        if let (Err(Stopped::Difference { script, .. }), _) = arena.replay(&steps) {
            differences.push(format!("== {}\n{script}", case.name));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
