//! A connection for each attempt, and what each is doing on the server.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use itertools::Itertools;
use postgres::error::Severity;
use postgres::{Client, SimpleQueryMessage};

use super::Trouble;
use super::schedule::{Answer, SessionId};
use super::scratch::Scratch;

/// A statement that neither ends nor waits for another session in this time is given up.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

type Delivery = (SessionId, Client, Result<Answer, Trouble>);

pub struct Sessions<'a> {
    scratch: &'a Scratch,
    /// Sent on each new connection.
    settings: String,
    pub observer: Client,
    pids: BTreeMap<SessionId, i32>,
    /// A session that is not here has a statement under way.
    idle: HashMap<SessionId, Client>,
    /// Those that have come and are not yet taken.
    pub answers: BTreeMap<SessionId, Answer>,
    deliveries: (Sender<Delivery>, Receiver<Delivery>),
}

/// Runs a text to its end. Only an error that ends the connection is trouble.
pub fn ask(client: &mut Client, text: &str) -> Result<Answer, Trouble> {
    let messages = match client.simple_query(text) {
        Ok(messages) => messages,
        Err(error) => {
            let Some(raised) =
                error.as_db_error().filter(|raised| raised.parsed_severity() == Some(Severity::Error))
            else {
                return Err(error.into());
            };
            // Out of memory, disk or connections, or cancelled by an operator.
            if ["53", "57", "58"].iter().any(|class| raised.code().code().starts_with(class)) {
                return Err(error.into());
            }
            // An error is sent before its transaction lets go of its locks.
            client.simple_query("")?;
            return Ok(Answer::Error {
                sqlstate: raised.code().code().into(),
                message: raised.message().into(),
            });
        }
    };
    let (mut rows, mut count) = (None, 0);
    for message in messages {
        match message {
            SimpleQueryMessage::RowDescription(_) => rows = Some(Vec::new()),
            SimpleQueryMessage::Row(row) => rows
                .get_or_insert_default()
                .push((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect()),
            SimpleQueryMessage::CommandComplete(changed) => count = changed,
            _ => {}
        }
    }
    Ok(rows.map_or(Answer::Count(count), Answer::Rows))
}

impl<'a> Sessions<'a> {
    pub fn new(scratch: &'a Scratch, observer: Client, settings: String) -> Self {
        let (pids, idle, answers) = Default::default();
        Self { scratch, settings, observer, pids, idle, answers, deliveries: channel() }
    }

    pub fn busy(&self) -> Vec<SessionId> {
        self.pids.keys().copied().filter(|session| !self.idle.contains_key(session)).collect()
    }

    /// Sends a text for a session that is not busy, and returns once every session is idle or blocked.
    pub fn send(&mut self, session: SessionId, text: &str) -> Result<(), Trouble> {
        self.scratch.connector.heed_interrupt()?;
        let mut client = match self.idle.remove(&session) {
            Some(client) => client,
            None => {
                let (mut client, pid) = self.scratch.connect()?;
                client.batch_execute(&self.settings)?;
                self.pids.insert(session, pid);
                client
            }
        };
        let (deliver, text) = (self.deliveries.0.clone(), text.to_owned());
        std::thread::spawn(move || {
            let answer = ask(&mut client, &text);
            _ = deliver.send((session, client, answer));
        });
        self.settle(None)
    }

    pub fn take_answer(&mut self, session: SessionId) -> Answer {
        self.answers.remove(&session).unwrap_or(Answer::Waits)
    }

    /// A cycle of waits counts as settled, since the trace may let others move meanwhile, unless `awaited` is still busy.
    pub fn settle(&mut self, awaited: Option<SessionId>) -> Result<(), Trouble> {
        // A pause only saves asking in vain.
        let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
        while !self.busy().is_empty() {
            self.scratch.connector.heed_interrupt()?;
            match self.deliveries.1.recv_timeout(pause) {
                Ok((session, client, answer)) if self.pids.contains_key(&session) => {
                    self.idle.insert(session, client);
                    self.answers.insert(session, answer?);
                }
                Ok(_) => {}
                Err(_)
                    if self.all_are_blocked(
                        awaited.is_none_or(|session| self.idle.contains_key(&session)),
                    )? =>
                {
                    break;
                }
                Err(_) => pause = LONGEST_PAUSE.min(pause * 2),
            }
            give_up_after(started)?;
        }
        Ok(())
    }

    /// Without `allows_cycles`, the line of those that block each must end in idle sessions.
    fn all_are_blocked(&mut self, allows_cycles: bool) -> Result<bool, Trouble> {
        let busy = self.busy().iter().map(|session| self.pids[session]).collect_vec();
        let mut look = || -> Result<Vec<Vec<i32>>, Trouble> {
            let rows =
                self.observer.query("select pg_blocking_pids(pid) from unnest($1::int[]) pid", &[&busy])?;
            Ok(rows.iter().map(|row| row.try_get(0)).try_collect()?)
        };
        let blockers = look()?;
        let mut still = self.idle.keys().map(|session| self.pids[session]).collect_vec();
        still.extend(busy.iter().filter(|_| allows_cycles));
        let mut moving = busy.iter().zip(&blockers).collect_vec();
        while let Some(at) =
            moving.iter().position(|(_, by)| !by.is_empty() && by.iter().all(|pid| still.contains(pid)))
        {
            still.push(*moving.remove(at).0);
        }
        // The sessions are not looked at in one instant.
        Ok(moving.is_empty() && (busy.len() == 1 || look()? == blockers))
    }

    /// Returns once the server has rolled back its transaction, and those that waited for it have moved.
    pub fn disconnect(&mut self, session: SessionId) -> Result<(), Trouble> {
        self.answers.remove(&session);
        let Some(pid) = self.pids.remove(&session) else { return Ok(()) };
        let is_idle = self.idle.remove(&session).is_some();
        self.await_exit(&[pid], !is_idle)?;
        self.settle(None)
    }

    /// Ends every session.
    pub fn close(mut self) -> Result<(), Trouble> {
        let pids = self.pids.values().copied().collect_vec();
        self.idle.clear();
        self.await_exit(&pids, true)
    }

    fn await_exit(&mut self, pids: &[i32], is_forced: bool) -> Result<(), Trouble> {
        let query = "select case when $2 then pg_terminate_backend(pid) end from pg_stat_activity where pid = any($1) and datname = current_database()";
        let started = Instant::now();
        while !self.observer.query(query, &[&pids, &is_forced])?.is_empty() {
            self.scratch.connector.heed_interrupt()?;
            give_up_after(started)?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}

fn give_up_after(started: Instant) -> Result<(), Trouble> {
    if started.elapsed() < PATIENCE {
        return Ok(());
    }
    let time = humantime::format_duration(PATIENCE);
    Err(Trouble::Server(format!(
        "for {time}, PostgreSQL has neither finished a step nor made it wait for another attempt"
    )))
}
