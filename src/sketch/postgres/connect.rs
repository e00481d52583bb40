//! Opens connections to the server.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use itertools::Itertools;
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::{Trouble, tls};

/// The parameters that the `postgres` crate takes as libpq does.
const PASSED_ON: [&str; 11] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "application_name",
    "sslnegotiation",
    "channel_binding",
    "target_session_attrs",
];
const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
    place: String,
    patience: Duration,
    pub interrupt: Arc<AtomicBool>,
}

/// An error with its causes.
pub fn reason(error: &postgres::Error) -> String {
    match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => std::iter::successors(Some(error as &dyn Error), |&error| error.source()).join(": "),
    }
}

impl Connector {
    pub fn new(address: &Address, interrupt: Arc<AtomicBool>) -> Result<Self, String> {
        let quoted = |value: &str| value.replace('\\', "\\\\").replace('\'', "\\'");
        let pairs = PASSED_ON.iter().filter_map(|key| Some(format!("{key}='{}'", quoted(address.get(key)?))));
        let text = ["application_name=disproof".to_owned()].into_iter().chain(pairs).join(" ");
        let mut config: Config = text.parse().map_err(|error| reason(&error))?;
        let (mode, tls) = tls::connector(address)?;
        config.ssl_mode(mode);
        let seconds = address.get("connect_timeout").map(str::parse).transpose();
        let patience = match seconds.map_err(|_| "connect_timeout must be a number of seconds")? {
            None => DEFAULT_PATIENCE,
            Some(0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds),
        };
        Ok(Self { config, tls, place: address.place(), patience, interrupt })
    }

    pub fn heed_interrupt(&self) -> Result<(), Trouble> {
        if self.interrupt.load(Ordering::SeqCst) { Err(Trouble::Interrupted) } else { Ok(()) }
    }

    /// `None` is the database that the address names.
    pub fn connect(&self, database: Option<&str>) -> Result<Client, Trouble> {
        let (mut config, tls, (done, result)) = (self.config.clone(), self.tls.clone(), channel());
        if let Some(name) = database {
            config.dbname(name);
        }
        // The crate's own timeout ends with the TCP handshake, and Ctrl-C would not stop it.
        std::thread::spawn(move || _ = done.send(config.connect(tls)));
        let failed =
            |why: &str| Trouble::Server(format!("cannot connect to PostgreSQL at {}: {why}", self.place));
        let started = Instant::now();
        while started.elapsed() < self.patience {
            self.heed_interrupt()?;
            if let Ok(result) = result.recv_timeout(Duration::from_millis(50)) {
                return result.map_err(|error| failed(&reason(&error)));
            }
        }
        Err(failed(&format!("no answer in {}", humantime::format_duration(self.patience))))
    }
}
