//! A schedule as a script for a few psql windows.

use std::collections::{HashMap, HashSet};

use super::literals;
use super::schedule::{Action, Answer, Ending, Schedule, SessionId, Turn, Victim, set_clock};
use crate::finding::trace::Trace;
use crate::sketch::spelling::Speller;
use crate::sketch::world::{Query, Report, judge_with};

/// A session gives up its window between transactions, so few are needed.
#[derive(Default)]
struct Windows {
    open: Vec<Option<SessionId>>,
    /// Those that are in a transaction.
    held: HashSet<SessionId>,
}

impl Windows {
    /// Counted from 1.
    fn of(&mut self, session: SessionId) -> usize {
        let own = self.open.iter().position(|user| *user == Some(session));
        let free = || self.open.iter().position(|user| user.is_none_or(|user| !self.held.contains(&user)));
        let at = own.or_else(free).unwrap_or(self.open.len());
        self.open.resize(self.open.len().max(at + 1), None);
        self.open[at] = Some(session);
        at + 1
    }
}

#[derive(Default)]
struct Script {
    lines: Vec<String>,
    windows: Windows,
    heading: String,
    /// Whether each session's statement waits.
    waits: HashMap<SessionId, bool>,
}

pub fn script(schedule: &Schedule<'_>, trace: &Trace) -> String {
    let mut script = Script::default();
    script.head("Window 1: the schema".into());
    schedule.definitions.iter().for_each(|definition| script.sql(&definition.text));
    schedule.turns.iter().for_each(|turn| script.turn(schedule, turn));
    script.ending(schedule);
    let body = std::mem::take(&mut script.lines);
    let windows = script.windows.open.len().max(1);
    script.comment(&format!("{}: {}", trace.obligation, trace.conclusion));
    script.comment(&match windows {
        1 => "Run this in psql, on an empty database.".to_owned(),
        _ => format!("Open {windows} psql windows on one empty database, and paste each part, in order, into the window that it names."),
    });
    script.lines.extend(body);
    script.lines.join("\n") + "\n"
}

impl Script {
    /// A line break would end the comment.
    fn comment(&mut self, text: &str) {
        self.lines.push(format!("-- {}", text.replace(char::is_control, " ")));
    }

    fn head(&mut self, heading: String) {
        if heading != self.heading {
            self.lines.push(String::new());
            self.comment(&heading);
            self.heading = heading;
        }
    }

    fn sql(&mut self, text: &str) {
        self.lines.push(format!("{text};"));
    }

    fn turn(&mut self, schedule: &Schedule<'_>, turn: &Turn) {
        let session = turn.session;
        let is_held = self.windows.held.contains(&session);
        match turn.action {
            Action::Inspect(..) | Action::Resume(_, None) => return,
            Action::Disconnect if !is_held => return,
            _ => {}
        }
        let when = if turn.is_shown { "step" } else { "after step" };
        let window = self.windows.of(session);
        self.head(format!("Window {window}, {when} {}: {}", turn.step, schedule.sessions[session]));
        match &turn.action {
            Action::Control(text) => {
                if text.starts_with("begin") {
                    self.windows.held.insert(session);
                } else if text == "rollback" {
                    self.windows.held.remove(&session);
                }
                self.sql(text);
            }
            Action::Run(index, expected) => {
                let statement = &schedule.statements[*index];
                statement.preparation().inspect(|text| self.sql(text));
                if statement.victim == Some(Victim::WaitedBefore) {
                    self.comment("It is the victim only if the deadlock forms within `deadlock_timeout`. Otherwise the other is.");
                }
                self.sql(&statement.text);
                if statement.text == "commit" {
                    self.windows.held.remove(&session);
                }
                match expected {
                    Some(Answer::Count(0)) if statement.text == "commit" => {}
                    _ => self.answer(session, expected.as_ref().unwrap_or(&Answer::Waits)),
                }
            }
            Action::Resume(_, Some(expected)) => {
                self.comment("Its statement has moved by itself.");
                self.answer(session, expected);
            }
            _ => {
                let waits = self.waits.get(&session) == Some(&true);
                self.comment(if waits { "It crashes. Press Ctrl-C first." } else { "It crashes." });
                self.sql("rollback");
                self.windows.held.remove(&session);
            }
        }
    }

    fn answer(&mut self, session: SessionId, answer: &Answer) {
        self.waits.insert(session, *answer == Answer::Waits);
        self.comment(&format!("→ {answer}"));
    }

    fn ending(&mut self, schedule: &Schedule<'_>) {
        let Ending::Property { function, assertion } = &schedule.ending else { return };
        let (sketch, speller) = (schedule.sketch, Speller { elapsed: schedule.world.elapsed });
        let mut source = |query: Query<'_>, reply| {
            let session = SessionId::MAX;
            let (window, plan) = (self.windows.of(session), sketch.schema.statement(query.plan));
            self.head(format!("Window {window}, at last: {}", sketch.function(*function).name));
            if plan.reads_clock {
                self.sql(&set_clock(&literals::time(speller, query.now)));
            }
            self.sql(&literals::statement(speller, plan, query.arguments, false));
            self.answer(session, &Answer::of(speller, plan, &reply));
            reply
        };
        judge_with(sketch, *function, &schedule.world, &mut Report::default(), &mut source);
        self.comment(&format!("So `{assertion}` fails."));
    }
}
