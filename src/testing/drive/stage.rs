//! Moves attempts through a driver one step at a time, and plays the broker and the clients around them.

use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::history::{Attempt, Entry, Happening, History, MOST_TRIES, Message};
use super::protocol::{Command, Driver, DriverError, Ending, Event, Reply, Returned, Status};
use crate::testing::cases::file::{Answers, Facts, StoredRow};

/// No run may have more steps or attempts, so that an implementation which loops ends in a message.
const MOST_STEPS: usize = 2000;
const MOST_ATTEMPTS: usize = 100;

/// A causal chain is cut when it would pass one effect more often.
const MOST_PASSES: usize = 2;
const POLL: Duration = Duration::from_millis(10);

/// Why a run stops early.
pub enum Halt {
    /// This run shows nothing, but others may.
    Doubt(String),
    Driver(DriverError),
}

impl From<DriverError> for Halt {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

#[derive(Default)]
struct Progress {
    answers: Answers,
    blocked: bool,
    awaits: Option<String>,
    /// Requests whose result it has been given.
    answered: Vec<usize>,
}

pub struct Stage<'a> {
    driver: &'a mut dyn Driver,
    facts: &'a Facts,
    /// The driver decides for itself which attempts start.
    dispatch: bool,
    /// How long all attempts may be blocked at once.
    patience: Duration,
    pub history: History,
    progress: Vec<Progress>,
    steps: usize,
}

impl<'a> Stage<'a> {
    pub fn new(driver: &'a mut dyn Driver, facts: &'a Facts, dispatch: bool, patience: Duration) -> Self {
        Self {
            driver,
            facts,
            dispatch,
            patience,
            history: History::default(),
            progress: Vec::new(),
            steps: 0,
        }
    }

    pub fn reset(&mut self, rows: &[StoredRow]) -> Result<(), Halt> {
        let command = Command::Reset { rows };
        match self.driver.ask(&command)?.status {
            Status::Ready { rows } => self.history.rows = rows,
            Status::Error { message } => return Err(gave_up(&message)),
            _ => return Err(DriverError::unfitting(&command, "`ready`").into()),
        }
        Ok(())
    }

    pub fn is_live(&self, attempt: usize) -> bool {
        self.history.attempts[attempt].ended.is_none()
    }

    pub fn is_paused(&self, attempt: usize) -> bool {
        self.is_live(attempt) && !self.progress[attempt].blocked
    }

    fn tries(&self, message: usize, input: &str) -> Vec<usize> {
        let attempts = self.history.attempts.iter();
        attempts.positions(|attempt| attempt.message == message && attempt.input == input).collect()
    }

    /// Whether the message is gone, since an attempt acknowledged it and was then interrupted.
    pub fn is_lost(&self, message: usize, input: &str) -> bool {
        self.tries(message, input).last().is_some_and(|&last| {
            self.history.attempts[last].ending().is_some_and(Ending::interrupts)
                && self.history.events_of(last).contains(&Event::Acknowledged)
        })
    }

    /// Starts an attempt. A final answer that the last attempt at the input got still holds for this one.
    pub fn start(&mut self, name: &str, input: &str, message: usize, given: &Answers) -> Result<usize, Halt> {
        let attempt = self.history.attempts.len();
        let Some(declared) = self.facts.inputs.get(input).filter(|_| attempt < MOST_ATTEMPTS) else {
            return Err(Halt::Doubt(format!("no further attempt at {input} can start")));
        };
        let last = self.history.attempts_at(input).last();
        let mut answers = last.map(|last| self.progress[last].answers.clone()).unwrap_or_default();
        answers.retain(|effect, answer| {
            self.facts.effects.get(effect).is_none_or(|facts| !facts.retryable.contains(answer))
        });
        answers.extend(given.clone());
        let Message { schema, payload, .. } = &self.history.messages[message];
        let (schema, payload, operation) = (&schema.clone(), &payload.clone(), &declared.operation);
        let started = self.history.entries.len();
        let (name, input) = (name.to_owned(), input.to_owned());
        let command = Command::Start {
            attempt: &name,
            operation,
            input: &input,
            schema,
            payload,
            message: message + 1,
            answers: &answers,
        };
        self.history.attempts.push(Attempt {
            name: name.clone(),
            input: input.clone(),
            message,
            started,
            ended: None,
            result: None,
        });
        self.history.entries.push(Entry { attempt, what: Happening::Started });
        self.progress.push(Progress { answers: answers.clone(), ..Progress::default() });
        self.tell(attempt, &command)?;
        Ok(attempt)
    }

    fn start_unplanned(&mut self, input: &str, message: usize) -> Result<usize, Halt> {
        let operation = self.facts.inputs.get(input).map_or(input, |facts| &facts.operation);
        let names = (1..).map(|number| format!("{operation} attempt {number}"));
        let name =
            names.into_iter().find(|name| self.history.attempts.iter().all(|attempt| attempt.name != *name));
        self.start(&name.unwrap_or_default(), input, message, &Answers::new())
    }

    /// Runs the attempt to its next pause. False if it is blocked.
    pub fn step(&mut self, attempt: usize) -> Result<bool, Halt> {
        let before = self.history.entries.len();
        let moved = self.advance(attempt)?;
        self.wake_after(before)?;
        Ok(moved)
    }

    pub fn crash(&mut self, attempt: usize) -> Result<(), Halt> {
        let before = self.history.entries.len();
        self.kill(attempt)?;
        self.wake_after(before)
    }

    fn kill(&mut self, attempt: usize) -> Result<(), Halt> {
        let name = self.history.name(attempt).to_owned();
        let command = Command::Crash { attempt: &name };
        self.tell(attempt, &command)?;
        match self.history.attempts[attempt].ending() {
            Some(Ending::Crashed) => Ok(()),
            _ => Err(Halt::Doubt(format!("the driver did not crash {name}"))),
        }
    }

    /// A freed lock lets a blocked statement run at once, so it is recorded before anything else moves.
    fn wake_after(&mut self, since: usize) -> Result<(), Halt> {
        let frees = |entry: &Entry| match &entry.what {
            Happening::Did(event) => event.closes().is_some(),
            other => matches!(other, Happening::Ended(_)),
        };
        if self.history.entries[since..].iter().any(frees) {
            let before = self.history.entries.len();
            for attempt in self.progress.iter().positions(|progress| progress.blocked).collect_vec() {
                if self.progress[attempt].blocked {
                    self.advance(attempt)?;
                }
            }
            return self.wake_after(before);
        }
        Ok(())
    }

    fn advance(&mut self, attempt: usize) -> Result<bool, Halt> {
        let result = match self.progress[attempt].awaits.clone() {
            None => None,
            Some(effect) => match self.await_result(attempt, &effect)? {
                None => return Ok(!self.is_live(attempt)),
                result => result,
            },
        };
        let name = self.history.name(attempt).to_owned();
        self.tell(attempt, &Command::Step { attempt: &name, result })?;
        Ok(!self.progress[attempt].blocked)
    }

    /// Runs the target of a request until it answers. `None` if it is blocked, or took its caller down.
    fn await_result(&mut self, caller: usize, effect: &str) -> Result<Option<Returned>, Halt> {
        let sent = |message: &Message| {
            message.source.as_ref().is_some_and(|(by, via)| *by == caller && via == effect)
        };
        let mut requests = self.history.messages.iter().positions(sent);
        let Some(request) = requests.find(|request| !self.progress[caller].answered.contains(request)) else {
            return Err(gave_up(&format!(
                "{} awaits {effect}, which it has not sent",
                self.history.name(caller)
            )));
        };
        let mut result = Returned { variant: "ok".into(), payload: serde_json::Value::Null };
        if let Some(input) = self.facts.effects.get(effect).and_then(|facts| facts.receivers.first()) {
            loop {
                let tries = self.tries(request, input);
                let ended = |&target: &usize| {
                    self.history.attempts[target].ending().is_some_and(|how| !how.interrupts())
                };
                if let Some(&target) = tries.iter().find(|target| ended(target)) {
                    result = self.history.attempts[target].result.clone().unwrap_or(result);
                    break;
                }
                if let Some(&target) = tries.iter().find(|&&target| self.is_live(target)) {
                    if !self.step(target)? {
                        return Ok(None);
                    }
                } else if tries.is_empty() || self.may_repeat(request, input) {
                    self.start_unplanned(input, request)?;
                } else {
                    return self.kill(caller).map(|()| None);
                }
            }
        }
        self.progress[caller].answered.push(request);
        Ok(Some(result))
    }

    fn may_repeat(&self, message: usize, input: &str) -> bool {
        (self.dispatch || self.facts.inputs.get(input).is_some_and(|facts| facts.repeats))
            && self.tries(message, input).len() < MOST_TRIES
            && !self.is_lost(message, input)
    }

    /// Sends a command about an attempt, and records the reply.
    fn tell(&mut self, attempt: usize, command: &Command) -> Result<(), Halt> {
        let Reply { events, status } = self.driver.ask(command)?;
        let was_blocked = self.progress[attempt].blocked && events.is_empty();
        self.steps += events.len() + usize::from(status != Status::Blocked);
        for event in events {
            if let Event::Sent { effect, payload } = &event {
                let schema =
                    self.facts.effects.get(effect).and_then(|facts| facts.schema.clone()).unwrap_or_default();
                let source = Some((attempt, effect.clone()));
                self.history.messages.push(Message { schema, payload: payload.clone(), source });
            }
            self.history.entries.push(Entry { attempt, what: Happening::Did(event) });
        }
        let progress = &mut self.progress[attempt];
        (progress.blocked, progress.awaits) = (status == Status::Blocked, None);
        match status {
            Status::Paused { awaits } => progress.awaits = awaits,
            Status::Blocked if was_blocked => {}
            Status::Blocked => self.history.entries.push(Entry { attempt, what: Happening::Blocked }),
            Status::Ended { how, result } => {
                let record = &mut self.history.attempts[attempt];
                (record.ended, record.result) = (Some((self.history.entries.len(), how)), result);
                self.history.entries.push(Entry { attempt, what: Happening::Ended(how) });
            }
            Status::Error { message } => return Err(gave_up(&message)),
            Status::Hello(_) | Status::Ready { .. } => {
                return Err(DriverError::unfitting(command, "`paused`, `blocked` or `ended`").into());
            }
        }
        if self.steps > MOST_STEPS {
            return Err(Halt::Doubt(format!("the run did not end within {MOST_STEPS} steps")));
        }
        Ok(())
    }

    /// Lets every attempt finish, starts interrupted ones again and delivers what was sent, until all is quiet.
    pub fn settle(&mut self) -> Result<(), Halt> {
        loop {
            self.finish_live()?;
            match self.next_delivery() {
                Some((message, input)) => self.start_unplanned(&input, message)?,
                None => return Ok(()),
            };
        }
    }

    /// The attempts take turns, so that those which a schedule leaves running do overlap.
    fn finish_live(&mut self) -> Result<(), Halt> {
        let mut last_move = Instant::now();
        loop {
            let live = (0..self.progress.len()).filter(|&attempt| self.is_live(attempt)).collect_vec();
            let before = self.steps;
            for &attempt in &live {
                if self.is_live(attempt) {
                    self.step(attempt)?;
                }
            }
            if live.is_empty() {
                return Ok(());
            } else if self.steps > before {
                last_move = Instant::now();
            } else if last_move.elapsed() < self.patience {
                // The store needs a moment to find a deadlock.
                thread::sleep(POLL);
            } else {
                let names = live.iter().map(|&attempt| self.history.name(attempt)).join(" and ");
                return Err(Halt::Doubt(format!("{names} stayed blocked until the timeout")));
            }
        }
    }

    fn next_delivery(&self) -> Option<(usize, String)> {
        let attempts = &self.history.attempts;
        let interrupted = attempts.iter().find(|attempt| {
            let tries = self.tries(attempt.message, &attempt.input);
            let redone = |(end, _): (usize, Ending)| tries.iter().any(|&other| attempts[other].started > end);
            attempt.ended.is_some_and(|ended| ended.1.interrupts() && !redone(ended))
                && self.may_repeat(attempt.message, &attempt.input)
        });
        let redrive = interrupted.map(|attempt| (attempt.message, attempt.input.clone()));
        redrive.or_else(|| {
            (0..self.history.messages.len()).find_map(|message| Some((message, self.unserved(message)?)))
        })
    }

    /// An input that should get this message and has not.
    fn unserved(&self, message: usize) -> Option<String> {
        let History { messages, attempts, .. } = &self.history;
        let sent = &messages[message];
        let (_, effect) = sent.source.as_ref()?;
        let chain = std::iter::successors(sent.source.as_ref(), |(by, _)| {
            messages[attempts[*by].message].source.as_ref()
        });
        if chain.filter(|(_, via)| via == effect).count() > MOST_PASSES {
            return None;
        }
        let served = |input: &str| {
            let once = !self.dispatch && self.facts.inputs.get(input).is_some_and(|facts| !facts.repeats);
            let copy = |other: usize| {
                once && messages[other].payload == sent.payload && messages[other].schema == sent.schema
            };
            self.history
                .attempts_at(input)
                .any(|one| attempts[one].message == message || copy(attempts[one].message))
        };
        self.facts.effects.get(effect)?.receivers.iter().find(|input| !served(input)).cloned()
    }
}

fn gave_up(message: &str) -> Halt {
    Halt::Doubt(format!("the driver could not run it: {message}"))
}
