//! What must hold of any generated schedule. These tests need no server.

use fastrand::Rng;
use itertools::Itertools;

use super::copy::{Copy, SESSIONS, load, prepare};
use super::generate::{Design, KINDS, Player, Writer, play, statement};
use super::step::{Command, Seen, Step};
use crate::sketch::db::{Level, Schema};
use crate::sketch::value::{HoldsSymbols, Value};

/// Lets waiters go on, and gives up the first member of a deadlock.
struct Alone<'a> {
    schema: &'a Schema,
    copy: Copy,
    /// What each session has run and seen since its `begin`.
    open: [Vec<(Step, Seen)>; SESSIONS],
    committed: Vec<Vec<(Step, Seen)>>,
    inspect: fn(&Copy),
}

impl<'a> Alone<'a> {
    fn new(schema: &'a Schema, start: &Copy, inspect: fn(&Copy)) -> Self {
        Self { schema, copy: start.clone(), open: Default::default(), committed: Vec::new(), inspect }
    }

    fn next_waiter(&self) -> Option<(usize, Command)> {
        let waiters = || (0..SESSIONS).filter(|&session| self.copy.is_waiting(session));
        let ready = waiters().find(|&waiter| self.copy.blockers(self.schema, waiter).is_empty());
        let victim = || waiters().find(|&waiter| self.copy.is_deadlocked(self.schema, waiter));
        ready.map(|waiter| (waiter, Command::Resume)).or_else(|| Some((victim()?, Command::Victim)))
    }
}

impl Player for Alone<'_> {
    type Stop = Seen;

    fn copy(&self) -> &Copy {
        &self.copy
    }

    fn run(&mut self, step: &Step) -> Result<(), Seen> {
        let was_aborted =
            self.copy.sessions[step.session].as_ref().is_some_and(|session| session.is_aborted());
        let seen = self.copy.step(self.schema, step.session, &step.command, step.plan);
        let log = &mut self.open[step.session];
        log.push((step.clone(), seen.clone()));
        match (&step.command, seen) {
            (_, refused @ Seen::Refused(_)) => return Err(refused),
            (Command::Commit, Seen::Ok) if !was_aborted => self.committed.push(std::mem::take(log)),
            (Command::Commit | Command::Rollback, _) => log.clear(),
            _ => {}
        }
        while let Some((waiter, command)) = self.next_waiter() {
            self.open[waiter].last_mut().unwrap().1 = self.copy.step(self.schema, waiter, &command, None);
        }
        (self.inspect)(&self.copy);
        Ok(())
    }
}

fn planned(schema: &mut Schema, commands: impl Iterator<Item = Command>) -> Vec<Step> {
    commands
        .filter_map(|command| Some(Step { session: 0, plan: prepare(schema, &command).ok()?, command }))
        .collect()
}

/// Counts the schedules whose committed transactions saw what no serial order of them gives.
fn anomalies(level: Level) -> usize {
    let design = Design::plain(level);
    let (rng, (mut schema, start)) = (&mut Rng::with_seed(1), load(&design.text()).unwrap());
    let writes = "update <t> x set n = <small> where <some> ¦ update <t> x set n = x.n + 1 where x.id = <id> ¦ \
        insert into <t> (id, n, p) values (<id> + 5, <small>, <id>) ¦ delete from <t> x where x.id = <id>";
    let commands = (0..120).map(|index| {
        let table = rng.choice(&design.tables).unwrap();
        Writer { design: &design, rng, table }.command([writes, KINDS[0].1, writes, KINDS[2].1][index % 4])
    });
    let steps = planned(&mut schema, commands.filter(|command| !command.to_string().contains("now()")));
    let is_anomaly = |_: &usize| {
        let mut player = Alone::new(&schema, &start, |_| {});
        play(&mut player, &design, &steps, rng).unwrap();
        !player.committed.iter().permutations(player.committed.len()).any(|order| {
            let mut serial = start.clone();
            let mut steps = order.into_iter().flatten();
            steps.all(|(step, seen)| serial.step(&schema, 0, &step.command, step.plan) == *seen)
                && serial.rows() == player.copy.rows()
        })
    };
    (0..1500).filter(is_anomaly).count()
}

#[test]
fn what_commits_under_serializable_has_a_serial_order() {
    assert_eq!(anomalies(Level::Serializable), 0);
    assert!(anomalies(Level::RepeatableRead) > 10, "the schedules are too tame to tell");
}

fn check_symbols(copy: &Copy) {
    let mut state = (copy.database.clone(), copy.sessions.to_vec());
    state.visit_symbols(&mut |symbol| *symbol = Value::None);
    let shown = format!("{state:?}");
    // A session's own clock cannot become null.
    assert_eq!(shown.matches("Clock(").count(), shown.matches("now: Some(Clock(").count(), "{shown}");
    assert!(!shown.contains("\\u{10"), "{shown}");
}

#[test]
fn every_symbol_is_visited_and_no_session_waits_for_good() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let design = Design::new(rng);
        let (mut schema, start) = load(&design.text()).unwrap();
        let steps = planned(&mut schema, (0..30).map(|_| statement(&design, rng)));
        for _ in 0..10 {
            let mut player = Alone::new(&schema, &start, check_symbols);
            play(&mut player, &design, &steps, rng).unwrap();
            assert!(player.copy.sessions.iter().all(Option::is_none), "seed {seed}");
        }
    }
}

#[test]
fn the_order_of_independent_steps_leaves_no_trace() {
    let (mut schema, start) =
        load("create table t (id int primary key, n int); insert into t values (2, 0), (4, 0)").unwrap();
    let texts = [
        "insert into t values (5, 0)",
        "insert into t values (3, 0)",
        "update t set n = 1 where id = 4",
        "insert into t values (1, 0)",
    ];
    let steps = planned(&mut schema, texts.into_iter().map(Command::parse));
    let ends = (0..steps.len()).permutations(steps.len()).map(|order| {
        let mut copy = start.clone();
        copy.step(&schema, 0, &Command::Begin(Level::ReadCommitted), None);
        // The last one is another session's, and commits.
        for index in order {
            assert_eq!(
                copy.step(&schema, index / 3, &steps[index].command, steps[index].plan),
                Seen::Count(1)
            );
        }
        (copy.database, copy.sessions)
    });
    assert!(ends.collect_vec().iter().all_equal());
}

fn mutated(text: &str, donor: &str, rng: &mut Rng) -> String {
    let words = |text: &str| {
        text.replace('(', " ( ")
            .replace(')', " ) ")
            .replace(',', " , ")
            .split_whitespace()
            .map(str::to_owned)
            .collect_vec()
    };
    let (mut words, donor) = (words(text), words(donor));
    let (at, from) = (rng.usize(..words.len()), rng.usize(..donor.len()));
    let removed = rng.usize(..3).min(words.len() - at);
    words.splice(at..at + removed, donor.into_iter().skip(from).take(rng.usize(..3)));
    words.join(" ")
}

#[test]
fn mutated_sql_is_refused_or_run() {
    let (mut runs, mut refusals) = (0, 0);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let design = Design::new(rng);
        refusals += usize::from(load(&mutated(&design.text(), &design.text(), rng)).is_err());
        let (mut schema, mut copy) = load(&design.text()).unwrap();
        for _ in 0..40 {
            let [Command::Sql(sql, _), Command::Sql(donor, _)] = [(); 2].map(|()| statement(&design, rng))
            else {
                unreachable!()
            };
            let arguments = ["1", "'a'", "null", "[1]", "2.5", "true"];
            let command = Command::parse(&format!(
                "{} <- {}",
                mutated(&sql, &donor, rng),
                (0..99).map(|_| arguments[rng.usize(..6)]).join(";")
            ));
            match prepare(&mut schema, &command) {
                Ok(plan) => runs += usize::from(copy.step(&schema, 0, &command, plan) != Seen::Waits),
                Err(_) => refusals += 1,
            }
        }
    }
    assert!(runs > 100 && refusals > 100, "{runs} ran, and {refusals} were refused");
}

#[test]
fn deep_nesting_is_run_or_refused_without_overflowing_the_stack() {
    let (mut schema, mut copy) = load("").unwrap();
    let shapes = [
        ("(", ")"),
        ("(select ", ")"),
        ("not ", ""),
        ("true or ", ""),
        ("case when true then ", " end"),
        ("", "::bool"),
        ("(", " between true and true)"),
        ("exists (select from (select ", ") s)"),
    ];
    for ((before, after), depth) in shapes.into_iter().cartesian_product([5, 25, 55, 110, 290, 1190, 20_000])
    {
        let command = Command::parse(&format!("select {}true{}", before.repeat(depth), after.repeat(depth)));
        match prepare(&mut schema, &command) {
            Ok(plan) => assert!(matches!(copy.step(&schema, 0, &command, plan), Seen::Rows(_))),
            Err(reason) => assert!(
                depth > 5 && (reason.contains("levels deep") || reason.contains("parts")),
                "{before} {depth}"
            ),
        }
    }
}
