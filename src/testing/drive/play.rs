//! Plays one schedule, and notes where the implementation did not follow it.

use std::collections::HashMap;

use super::history::{History, Message as Sent};
use super::protocol::Event;
use super::stage::{Halt, Stage};
use crate::testing::cases::file::{Action, Answers, Mark, Message, Point, Schedule, Sites, Until};

/// Where the sweep of a schedule pauses its attempt in this run.
#[derive(Clone, Copy)]
pub enum Sweep {
    /// Nowhere: the attempt runs to its end, its pauses are counted, and the schedule stops there.
    Survey,
    /// At this pause, from 1.
    At(usize),
}

pub struct Played {
    pub history: History,
    /// The pauses that the sweep passed.
    pub pauses: usize,
    /// The first way in which the run fell short of the schedule.
    pub doubt: Option<String>,
}

struct Player<'a, 'b> {
    stage: Stage<'b>,
    schedule: &'a Schedule,
    sweep: Sweep,
    pauses: usize,
    attempts: HashMap<&'a str, usize>,
    outside: HashMap<&'a str, usize>,
    /// The attempts that are not where the schedule wants them.
    astray: Vec<usize>,
    doubt: Option<String>,
}

pub fn is_sweep(action: &Action) -> bool {
    matches!(action, Action::Run { until: Until::EachStep | Until::EachCommitAndEffect, .. })
}

pub fn play(stage: Stage, schedule: &Schedule, sweep: Sweep) -> Result<Played, super::DriverError> {
    let (attempts, outside) = Default::default();
    let mut player =
        Player { stage, schedule, sweep, pauses: 0, attempts, outside, astray: Vec::new(), doubt: None };
    let doubt = match player.play() {
        Ok(()) => player.doubt,
        Err(Halt::Doubt(doubt)) => Some(doubt),
        Err(Halt::Driver(error)) => return Err(error),
    };
    Ok(Played { history: player.stage.history, pauses: player.pauses, doubt })
}

impl<'a> Player<'a, '_> {
    fn play(&mut self) -> Result<(), Halt> {
        self.stage.reset(&self.schedule.rows)?;
        for message in &self.schedule.messages {
            if let Message::Outside { name, schema, payload } = message {
                let messages = &mut self.stage.history.messages;
                self.outside.insert(name, messages.len());
                messages.push(Sent { schema: schema.clone(), payload: payload.clone(), source: None });
            }
        }
        for action in &self.schedule.actions {
            match action {
                Action::Start { attempt, input, message, answers } => {
                    self.start(attempt, input, message, answers)?
                }
                Action::Run { attempt, until, expect } => self.run(attempt, until, expect)?,
                Action::Crash { attempt } => self.crash(attempt)?,
            }
            if is_sweep(action) && matches!(self.sweep, Sweep::Survey) {
                return Ok(());
            }
        }
        self.stage.settle()
    }

    fn doubt(&mut self, doubt: String) {
        self.doubt.get_or_insert(doubt);
    }

    fn start(&mut self, name: &'a str, input: &str, message: &str, answers: &Answers) -> Result<(), Halt> {
        let history = &self.stage.history;
        // To answer a caller that ran ahead, the stage may have started this very attempt.
        if let Some(attempt) = history.attempts.iter().position(|attempt| attempt.name == name) {
            self.attempts.insert(name, attempt);
            return Ok(());
        }
        match self.find(message) {
            Some(message) if self.stage.is_lost(message, input) => {}
            Some(message) => {
                let attempt = self.stage.start(name, input, message, answers)?;
                self.attempts.insert(name, attempt);
            }
            // An implementation that does not send a message again has withstood the fault.
            None if history.attempts_at(input).next().is_some() => {}
            None => self.doubt(format!("{name} never started, since nothing sent its message")),
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<usize> {
        match self.schedule.messages.iter().find(|message| message.name() == name)? {
            Message::Outside { .. } => self.outside.get(name).copied(),
            Message::Attempt { attempt, effect, nth, .. } => {
                let source = Some((*self.attempts.get(attempt.as_str())?, effect.clone()));
                let messages = self.stage.history.messages.iter().enumerate();
                Some(messages.filter(|(_, sent)| sent.source == source).nth(nth.checked_sub(1)?)?.0)
            }
        }
    }

    fn run(&mut self, name: &str, until: &Until, expect: &Sites) -> Result<(), Halt> {
        let Some(&attempt) = self.attempts.get(name) else { return Ok(()) };
        let arrived = match until {
            Until::End => self.run_while(attempt, |_| true).map(|()| true)?,
            Until::After(point) => self.run_to(attempt, point)?,
            Until::EachStep | Until::EachCommitAndEffect => self.sweep(attempt, until)?,
        };
        self.astray.retain(|&other| other != attempt);
        self.astray.extend((!arrived).then_some(attempt));
        if !matches!((until, self.sweep), (Until::EachStep | Until::EachCommitAndEffect, Sweep::At(_))) {
            for site in expect {
                self.require(attempt, site, |event| event.site() == Some(site));
            }
        }
        Ok(())
    }

    fn run_while(&mut self, attempt: usize, more: impl Fn(&History) -> bool) -> Result<(), Halt> {
        while self.stage.is_live(attempt) && more(&self.stage.history) && self.stage.step(attempt)? {}
        Ok(())
    }

    fn run_to(&mut self, attempt: usize, point: &Point) -> Result<bool, Halt> {
        let is_marked = |event: &Event| event.mark().as_ref() == Some(&point.mark);
        let reached = |history: &History| {
            history.events_of(attempt).filter(|event| is_marked(event)).count() >= point.nth
        };
        // Once its transaction has ended the point cannot come, and running on would undo the interleaving.
        let closed = |history: &History| {
            let closes =
                |event: &&Event| event.closes().is_some() && event.closes() == transaction_of(&point.mark);
            history.events_of(attempt).filter(closes).count()
        };
        let closed_before = closed(&self.stage.history);
        self.run_while(attempt, |history| !reached(history) && closed(history) == closed_before)?;
        let arrived = reached(&self.stage.history);
        if !arrived {
            self.require(attempt, &point.mark.to_string(), is_marked);
        }
        Ok(arrived)
    }

    fn sweep(&mut self, attempt: usize, until: &Until) -> Result<bool, Halt> {
        let mut seen = self.stage.history.events_of(attempt).count();
        while self.stage.is_live(attempt) && self.stage.step(attempt)? && self.stage.is_paused(attempt) {
            let fresh: Vec<&Event> = self.stage.history.events_of(attempt).skip(seen).collect();
            seen += fresh.len();
            let lasts = |event: &&Event| event.site().is_some() || **event == Event::Acknowledged;
            self.pauses += usize::from(*until == Until::EachStep || fresh.iter().any(lasts));
            if matches!(self.sweep, Sweep::At(pause) if pause == self.pauses) {
                return Ok(true);
            }
        }
        if matches!(self.sweep, Sweep::At(_)) {
            self.doubt(format!(
                "{} took other steps than in an earlier run",
                self.stage.history.name(attempt)
            ));
        }
        Ok(false)
    }

    /// An attempt may skip a place in its own defence: the store held it up, or another attempt was there first.
    /// If no attempt gets there, the run has not tested it.
    fn require(&mut self, attempt: usize, place: &str, is_there: impl Fn(&Event) -> bool) {
        let history = &self.stage.history;
        let others_committed = history
            .commits()
            .iter()
            .any(|commit| commit.attempt != attempt && commit.at > history.attempts[attempt].started);
        let turned_away = history.events_of(attempt).any(|event| matches!(event, Event::Rejected { .. }));
        let excused = history.events().any(|done| is_there(done.event))
            || history.was_held_up(attempt)
            || (turned_away && others_committed);
        if !excused {
            self.doubt(format!("{} never reached {place}", history.name(attempt)));
        }
    }

    fn crash(&mut self, name: &str) -> Result<(), Halt> {
        match self.attempts.get(name) {
            Some(&attempt) if self.stage.is_live(attempt) && !self.astray.contains(&attempt) => {
                self.stage.crash(attempt)
            }
            _ => {
                self.doubt(format!("the crash of {name} never struck, since it did not pause at that place"));
                Ok(())
            }
        }
    }
}

fn transaction_of(mark: &Mark) -> Option<&str> {
    match mark {
        Mark::Locked { transaction, .. }
        | Mark::Read { transaction, .. }
        | Mark::Wrote { transaction, .. }
        | Mark::Committed { transaction }
        | Mark::Recovered { transaction }
        | Mark::Rejected { transaction } => Some(transaction),
        Mark::Effect { .. } => None,
    }
}
