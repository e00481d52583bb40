//! A real PostgreSQL, with a connection for each session, in a database of its own.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use itertools::Itertools;
use postgres::{Client, Config, NoTls, SimpleQueryMessage};

use crate::sketch::db::tests::copy::SESSIONS;
use crate::sketch::db::tests::step::Seen;

/// Which rows a statement has locked when it waits depends on the order of its scan. These settings, with a
/// condition on `id`, make that the order of the primary key.
const SETTINGS: &str =
    "set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashagg = off; set jit = off;
    set deadlock_timeout = '2ms'; set timezone = 'UTC'; set client_min_messages = error";

struct Connection {
    pid: i32,
    texts: Sender<String>,
}

pub struct Real {
    config: Config,
    name: String,
    observer: Client,
    blocking: postgres::Statement,
    connections: Vec<Connection>,
    answers: Receiver<(usize, Seen)>,
    /// The sessions that have not answered yet.
    pub busy: Vec<usize>,
}

fn answer(client: &mut Client, text: &str) -> Seen {
    let messages = match client.simple_query(text) {
        Ok(messages) => messages,
        // From version 18 on, `restrict` has a code of its own.
        Err(error) => {
            let sqlstate = error.code().unwrap_or_else(|| panic!("{error}")).code().replace("23001", "23503");
            // An error is sent before the locks are let go.
            client.simple_query("").unwrap();
            return Seen::Error(sqlstate);
        }
    };
    let (mut rows, mut count) = (None, 0);
    for message in messages {
        match message {
            SimpleQueryMessage::RowDescription(_) => rows = Some(Vec::new()),
            SimpleQueryMessage::Row(row) => rows
                .get_or_insert_default()
                .push((0..row.len()).map(|at| row.get(at).unwrap_or("null").to_owned()).collect()),
            SimpleQueryMessage::CommandComplete(changed) => count = changed,
            _ => {}
        }
    }
    rows.map_or(Seen::Count(count), Seen::Rows)
}

impl Real {
    pub fn open(url: &str, worker: u64) -> Self {
        let config: Config = url.parse().unwrap();
        let name = format!("disproof_attack_{}_{worker}", std::process::id());
        config
            .connect(NoTls)
            .unwrap()
            .batch_execute(&format!("create database {name} template template0 locale 'C'"))
            .unwrap();
        let connect = || {
            let mut client = config.clone().dbname(&name).connect(NoTls).unwrap();
            client.batch_execute(SETTINGS).unwrap();
            client
        };
        let (answered, answers) = channel();
        let connection = |session| {
            let (mut client, answered, (texts, inbox)) = (connect(), answered.clone(), channel::<String>());
            let pid = client.query_one("select pg_backend_pid()", &[]).unwrap().get(0);
            std::thread::spawn(move || {
                inbox.iter().try_for_each(|text| answered.send((session, answer(&mut client, &text))))
            });
            Connection { pid, texts }
        };
        let (connections, mut observer) = ((0..SESSIONS).map(connection).collect(), connect());
        let blocking = observer.prepare("select pg_blocking_pids(pid) from unnest($1::int[]) pid").unwrap();
        Self { config, name, observer, blocking, connections, answers, busy: Vec::new() }
    }

    /// Runs it beside the sessions.
    pub fn ask(&mut self, text: &str) -> Seen {
        answer(&mut self.observer, text)
    }

    /// Sends a command, and waits until each session is idle or blocked for good. Gives the answers that came.
    pub fn send(&mut self, session: usize, text: String, expects_wait: bool) -> BTreeMap<usize, Seen> {
        self.connections[session].texts.send(text).unwrap();
        self.busy.push(session);
        let (mut answers, started) = (BTreeMap::new(), Instant::now());
        // A pause only saves asking in vain. What counts is `pg_blocking_pids`.
        let mut pause = Duration::from_micros(if expects_wait { 500 } else { 20_000 });
        while !self.busy.is_empty() {
            if let Ok((session, seen)) = self.answers.recv_timeout(pause) {
                self.busy.retain(|busy| *busy != session);
                answers.insert(session, seen);
                pause = Duration::from_micros(200);
            } else if self.is_settled() {
                break;
            } else {
                pause = (pause * 2).min(Duration::from_millis(20));
                assert!(started.elapsed().as_secs() < 120, "PostgreSQL neither answers nor waits");
            }
        }
        answers
    }

    /// Whether each busy session waits, at the end of the line, for an idle one.
    fn is_settled(&mut self) -> bool {
        let pids = self.busy.iter().map(|&session| self.connections[session].pid).collect_vec();
        let mut look = || {
            self.observer
                .query(&self.blocking, &[&pids])
                .unwrap()
                .iter()
                .map(|row| row.get(0))
                .collect::<Vec<Vec<i32>>>()
        };
        let blockers = look();
        let mut unsettled = pids.iter().zip(&blockers).collect_vec();
        while let Some(at) = unsettled.iter().position(|(_, blockers)| {
            !blockers.is_empty() && unsettled.iter().all(|(pid, _)| !blockers.contains(pid))
        }) {
            unsettled.remove(at);
        }
        // The sessions are not looked at in one instant.
        unsettled.is_empty() && (pids.len() == 1 || look() == blockers)
    }

    /// The busy sessions that wait for their turn at a row, behind another waiter.
    pub fn in_line(&mut self) -> Vec<usize> {
        let waiting =
            self.observer.query("select pid from pg_locks where locktype = 'tuple' and not granted", &[]);
        let pids: Vec<i32> = waiting.unwrap().iter().map(|row| row.get(0)).collect();
        self.busy.iter().copied().filter(|&session| pids.contains(&self.connections[session].pid)).collect()
    }

    /// Ends the transactions of these sessions.
    pub fn roll_back(&mut self, mut open: Vec<usize>) {
        while let Some(at) = open.iter().position(|session| !self.busy.contains(session)) {
            self.send(open.remove(at), "rollback".to_owned(), false);
        }
    }
}

impl Drop for Real {
    fn drop(&mut self) {
        let dropped = self.config.connect(NoTls).and_then(|mut client| {
            client.batch_execute(&format!("drop database {} with (force)", self.name))
        });
        if let Err(error) = dropped {
            eprintln!("the database {} is left: {error}", self.name);
        }
    }
}
