//! Runs steps on both databases, and keeps each state of ours that explains all that PostgreSQL has done.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use super::real::Real;
use crate::sketch::db::tests::copy::{Copy, SESSIONS};
use crate::sketch::db::tests::generate::Player;
use crate::sketch::db::tests::step::{Command, Seen, Step, spell};
use crate::sketch::db::types::Type;
use crate::sketch::db::{Level, Parameter, PlanId, Schema};
use crate::sketch::value::Value;

const BEHIND_A_WAITER: &str = "a statement that PostgreSQL puts behind a waiter";

type Answers = BTreeMap<usize, Seen>;

/// What has been met, by name.
pub type Tally = BTreeMap<String, u64>;

pub fn count(tally: &mut Tally, what: &str) {
    *tally.entry(what.to_owned()).or_default() += 1;
}

/// One way in which our database may have gone, and its script.
#[derive(Clone)]
struct Way {
    copy: Copy,
    script: Vec<Rc<(usize, &'static str, Command, Seen)>>,
}

pub enum Stopped {
    /// For a reason that the manual gives.
    CutShort(&'static str),
    /// As a script. `is_race` if several sessions ran at once in PostgreSQL.
    Difference { script: String, is_race: bool },
}

pub struct Comparison<'a> {
    schema: &'a Schema,
    pub real: &'a mut Real,
    ways: Vec<Way>,
    /// Whether the order of each session's rows is fixed.
    is_ordered: [bool; SESSIONS],
    is_race: bool,
    /// Whether a serializable transaction has run a statement whose reads depend on its plan.
    has_wide_read: bool,
    pub steps: Vec<Step>,
    pub tally: Tally,
}

/// With the type that psycopg would send.
fn literal(value: &Value) -> String {
    match (value, Type::of_argument(value).unwrap()) {
        (Value::None, _) => "null".to_owned(),
        (_, Type::Unknown) => format!("'{}'", spell(value)),
        (_, Type::Array(element)) if *element == Type::Unknown => format!("'{}'", spell(value)),
        (_, kind) => format!("('{}'::{kind})", spell(value)),
    }
}

/// Whether the plan decides which rows the statement looks at.
fn depends_on_plan(sql: &str) -> bool {
    let sources = sql.split(' ').filter(|word| ["t0", "t1", "t2"].contains(word)).count();
    sources > 1 || ["limit", "exists", "min(", "max("].iter().any(|word| sql.contains(word))
}

fn text(schema: &Schema, step: &Step) -> String {
    match (&step.command, step.plan.map(|plan| schema.statement(plan))) {
        (Command::Sql(_, arguments), Some(plan)) => plan.filled(&|index| match plan.parameters[index].0 {
            Parameter::Positional(place) => format!(" {}", literal(&arguments[place])),
            Parameter::Named(_) => format!(" {}", literal(&arguments[index])),
        }),
        (Command::Savepoint, _) => "savepoint s".to_owned(),
        (Command::Release, _) => "release s".to_owned(),
        (Command::Undo, _) => "rollback to s; release s".to_owned(),
        (command, _) => command.to_string(),
    }
}

impl<'a> Comparison<'a> {
    pub fn new(schema: &'a Schema, start: &Copy, real: &'a mut Real) -> Self {
        let ways = vec![Way { copy: start.clone(), script: Vec::new() }];
        Self {
            schema,
            real,
            ways,
            is_ordered: [false; SESSIONS],
            is_race: false,
            has_wide_read: false,
            steps: Vec::new(),
            tally: Tally::new(),
        }
    }

    /// What a command can lead to.
    fn outcomes(
        &self,
        way: &Way,
        session: usize,
        command: &Command,
        plan: Option<PlanId>,
    ) -> Vec<(Way, Seen)> {
        let take = |fails_after: Option<usize>| {
            let mut way = way.clone();
            way.copy.choices.fails_after = fails_after;
            let seen = way.copy.step(self.schema, session, command, plan);
            let chances = std::mem::take(&mut way.copy.choices.chances);
            way.copy.choices.fails_after = None;
            let mark = match fails_after {
                Some(_) => "!",
                None if chances > 0 => "?",
                None => "",
            };
            way.script.push(Rc::new((session, mark, command.clone(), seen.clone())));
            ((way, seen), chances)
        };
        let (unharmed, chances) = take(None);
        [unharmed].into_iter().chain((0..chances).map(|passed| take(Some(passed)).0)).collect()
    }

    fn agree(&self, session: usize, ours: &Seen, theirs: &Seen) -> bool {
        match (ours, theirs) {
            (Seen::Rows(ours), Seen::Rows(theirs)) if !self.is_ordered[session] => {
                ours.iter().sorted().eq(theirs.iter().sorted())
            }
            _ => ours == theirs,
        }
    }

    /// `session` has just seen `seen`. Lets waiters go on, and adds each end at which all `answers` are explained.
    fn explain(
        &self,
        way: Way,
        session: usize,
        seen: &Seen,
        mut answers: Answers,
        in_any_order: bool,
        ends: &mut Vec<Way>,
    ) {
        if *seen != Seen::Waits
            && !answers.remove(&session).is_some_and(|answer| self.agree(session, seen, &answer))
        {
            return;
        }
        let mut is_end = answers.is_empty();
        for waiter in (0..SESSIONS).filter(|&waiter| way.copy.is_waiting(waiter)) {
            let (is_ready, is_deadlocked) = (
                way.copy.blockers(self.schema, waiter).is_empty(),
                way.copy.is_deadlocked(self.schema, waiter),
            );
            is_end &= !is_ready && (!is_deadlocked || way.copy.hides_deadlock(self.schema));
            let commands = [
                (Command::Resume, is_ready || in_any_order && way.copy.waits_only_in_line(waiter)),
                (Command::Victim, is_deadlocked),
            ];
            for (command, _) in commands.iter().filter(|(_, is_possible)| *is_possible) {
                for (next, seen) in self
                    .outcomes(&way, waiter, command, None)
                    .into_iter()
                    .filter(|(next, _)| next.copy.sessions != way.copy.sessions)
                {
                    self.explain(next, waiter, &seen, answers.clone(), in_any_order, ends);
                }
            }
        }
        if is_end && ends.iter().all(|end| end.copy != way.copy) {
            ends.push(way);
        }
    }

    fn ready_waiters(&self, way: &Way) -> Vec<usize> {
        let is_ready = |&it: &usize| way.copy.is_waiting(it) && way.copy.blockers(self.schema, it).is_empty();
        (0..SESSIONS).filter(is_ready).collect()
    }

    fn settled(&self, mut way: Way) -> Way {
        while let Some(&waiter) = self.ready_waiters(&way).first() {
            way = self.outcomes(&way, waiter, &Command::Resume, None).remove(0).0;
        }
        way
    }

    /// Why PostgreSQL may part from `way` at this step, if that is down to its plan or to its order of waiters.
    fn excuse(&self, step: &Step, way: &Way, woken: &[usize], answers: &Answers) -> Option<&'static str> {
        let (before, failure) = (&self.ways[0], Seen::Error("40001".to_owned()));
        let fails_alone = |(session, _, _, seen): &(usize, _, _, Seen)| {
            *seen == failure && way.copy.was_doomed[*session] && answers.get(session) != Some(&failure)
        };
        if self.has_wide_read && way.script.iter().skip(before.script.len()).any(|step| fails_alone(step)) {
            return Some("a serializable read that PostgreSQL's plan keeps narrower");
        }
        let sql = if let Command::Sql(sql, _) = &step.command { sql.as_str() } else { "" };
        let has_waiter = (0..SESSIONS).any(|other| before.copy.is_waiting(other));
        if sql.contains(" share") && has_waiter && before.copy.has_dead_lock_mark {
            return Some(BEHIND_A_WAITER);
        }
        let resumed = way.script.iter().skip(before.script.len()).filter(|step| step.2 == Command::Resume);
        if !resumed.map(|step| step.0).chain(woken.iter().copied()).all_equal()
            && answers.values().contains(&Seen::Error("40P01".to_owned()))
        {
            return Some("a deadlock of waiters that go on at one moment");
        }
        // The check of a foreign key, too, takes the first row that it finds.
        let takes_first = depends_on_plan(sql) || sql.starts_with("insert") || sql.starts_with("update");
        let running =
            (0..SESSIONS).filter(|&it| before.copy.is_waiting(it) || it == step.session && takes_first);
        running
            .cartesian_product([before, way])
            .any(|(session, way)| way.copy.sees_key_twice(self.schema, session))
            .then_some("a plan that takes the first of two rows with one key")
    }

    fn report(&self, way: &Way, answers: &Answers) -> String {
        let name = |session: usize| char::from(b'a' + session as u8);
        let line = |(session, mark, command, seen): &(usize, &str, Command, Seen)| {
            format!("{}{mark}: {command} => {seen}", name(*session)).replace(" => ok", "")
        };
        let answered = answers.iter().map(|(session, seen)| format!("{} => {seen}", name(*session)));
        let theirs = answered
            .chain(self.real.busy.iter().map(|session| format!("{} waits", name(*session))))
            .join(", ");
        format!("{}\nBUT IN POSTGRESQL, {theirs}", way.script.iter().map(|step| line(step)).join("\n"))
    }
}

impl Player for Comparison<'_> {
    type Stop = Stopped;

    fn copy(&self) -> &Copy {
        &self.ways[0].copy
    }

    fn run(&mut self, step: &Step) -> Result<(), Stopped> {
        self.steps.push(step.clone());
        if let Command::Sql(sql, _) = &step.command {
            let is_serializable = self.copy().sessions[step.session]
                .as_ref()
                .is_some_and(|session| session.level == Level::Serializable);
            self.has_wide_read |= is_serializable && depends_on_plan(sql);
            self.is_ordered[step.session] = sql.starts_with("select")
                && sql.rsplit(')').next().is_some_and(|end| end.contains("order by"));
        }
        let firsts = self
            .ways
            .iter()
            .flat_map(|way| self.outcomes(way, step.session, &step.command, step.plan))
            .collect_vec();
        let expected = firsts[0].1.clone();
        let is_refusal = |seen: &Seen, cause| matches!(seen, Seen::Refused(reason) if reason.contains(cause));
        if is_refusal(&expected, "38 digits") {
            return Err(Stopped::CutShort("a value past one of our limits"));
        }
        if is_refusal(&expected, "versions of PostgreSQL differ") {
            return Err(Stopped::CutShort("a refusal where versions differ"));
        }
        let waiters = self.real.busy.len();
        let mut answers = self.real.send(step.session, text(self.schema, step), expected == Seen::Waits);
        if let (None, Some(seen @ Seen::Count(_))) = (step.plan, answers.get_mut(&step.session)) {
            *seen = Seen::Ok;
        }
        self.is_race |= waiters > 1
            || waiters == 1 && answers.values().any(|seen| *seen == Seen::Error("40P01".to_owned()));
        let mut ways = Vec::new();
        for in_any_order in [false, true] {
            for (way, seen) in &firsts {
                self.explain(way.clone(), step.session, seen, answers.clone(), in_any_order, &mut ways);
            }
            if !ways.is_empty() {
                if in_any_order {
                    count(&mut self.tally, "waiters out of order");
                }
                // Which of several waiters got a lock may show only later.
                if in_any_order || waiters < 2 {
                    break;
                }
                firsts.iter().for_each(|(way, seen)| {
                    self.explain(way.clone(), step.session, seen, answers.clone(), true, &mut ways)
                });
                break;
            }
        }
        if ways.is_empty() {
            let woken = self.ready_waiters(&firsts[0].0);
            let settled = firsts.into_iter().map(|(way, _)| self.settled(way)).collect_vec();
            if self.real.in_line().into_iter().any(|session| !settled[0].copy.is_waiting(session)) {
                return Err(Stopped::CutShort(BEHIND_A_WAITER));
            }
            if let Some(why) = settled.iter().find_map(|way| self.excuse(step, way, &woken, &answers)) {
                return Err(Stopped::CutShort(why));
            }
            return Err(Stopped::Difference {
                script: self.report(&settled[0], &answers),
                is_race: self.is_race,
            });
        }
        count(&mut self.tally, "steps");
        if (0..SESSIONS).any(|session| ways[0].copy.is_deadlocked(self.schema, session)) {
            count(&mut self.tally, "steps in a deadlock that PostgreSQL finds later");
        }
        for (_, mark, _, seen) in ways[0].script.iter().skip(self.ways[0].script.len()).map(|step| &**step) {
            if matches!(seen, Seen::Error(_) | Seen::Waits) {
                count(&mut self.tally, &format!("{seen}{}", if *mark == "!" { ", by choice" } else { "" }));
            }
        }
        self.ways = ways;
        Ok(())
    }
}
