//! A database of our own on the user's server, which goes when this value does.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use postgres::Client;
use postgres::error::SqlState;

use super::Trouble;
use super::address::Address;
use super::connect::{Connector, reason};

const OLDEST_VERSION: i32 = 13;

/// Whatever the server or the role has set, a replay runs under these.
const SETTINGS: &str = "set search_path = public; set timezone = 'UTC'; set datestyle = 'ISO, MDY'; \
    set standard_conforming_strings = on; set statement_timeout = 0; set lock_timeout = 0; \
    set idle_in_transaction_session_timeout = 0; set default_transaction_isolation = 'read committed'; \
    set default_transaction_read_only = off; set default_transaction_deferrable = off; set jit = off; \
    set check_function_bodies = off";

const EMPTY: &str = "do $$ declare name text; begin
    for name in select nspname from pg_namespace where nspname !~ '^pg_' and nspname <> 'information_schema' loop
        execute format('drop schema if exists %I cascade', name);
    end loop;
    create schema public;
end $$";

pub struct Scratch {
    pub(super) connector: Connector,
    /// To the database that the address names. It only creates and drops ours.
    owner: Client,
    /// While the database may exist.
    name: Option<String>,
    major_version: i32,
    /// Such as `15.4`.
    pub version: String,
}

impl Scratch {
    /// Connects, and makes nothing yet.
    pub fn open(address: &str, interrupt: Arc<AtomicBool>) -> Result<Self, Trouble> {
        let address = Address::new(address, &|name| std::env::var(name).ok()).map_err(Trouble::Server)?;
        let connector = Connector::new(&address, interrupt).map_err(Trouble::Server)?;
        let mut owner = connect_as_owner(&connector)?;
        let row = owner.query_typed_one(
            "select current_setting('server_version_num')::int / 10000, split_part(current_setting('server_version'), ' ', 1)",
            &[],
        )?;
        let (major_version, version): (i32, String) = (row.try_get(0)?, row.try_get(1)?);
        if major_version < OLDEST_VERSION {
            return Err(Trouble::Server(format!(
                "a replay needs PostgreSQL {OLDEST_VERSION} or later, and this is {version}"
            )));
        }
        Ok(Self { connector, owner, name: None, major_version, version })
    }

    /// Gives a connection to a database with nothing in it.
    pub(super) fn emptied(&mut self) -> Result<Client, Trouble> {
        // Dropping a database forces a checkpoint on the user's server, so one serves for as long as it can.
        if self.name.is_some() {
            let mut client = self.connect()?.0;
            if client.batch_execute(EMPTY).is_ok() {
                return Ok(client);
            }
        }
        self.remove()?;
        self.create()?;
        Ok(self.connect()?.0)
    }

    fn create(&mut self) -> Result<(), Trouble> {
        let name = format!("disproof_scratch_{:016x}", fastrand::u64(..));
        let provider = if self.major_version >= 15 { " locale_provider libc" } else { "" };
        let created = self.owner.batch_execute(&format!(
            "create database {name} template template0 encoding 'UTF8' locale 'C'{provider}"
        ));
        // If the connection broke, it may have been made.
        self.name = created.as_ref().err().and_then(postgres::Error::code).is_none().then_some(name);
        created.map_err(|error| {
            let advice = match error.code() {
                Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                    "; use a role with CREATEDB, or a throwaway server"
                }
                _ => "",
            };
            Trouble::Server(format!(
                "a replay runs in a database of its own, and cannot create one: {}{advice}",
                reason(&error)
            ))
        })
    }

    /// Gives the connection with the id of its process.
    pub(super) fn connect(&self) -> Result<(Client, i32), Trouble> {
        let name = self.name.as_deref().expect("it has been created");
        let mut client = self.connector.connect(Some(name))?;
        let row = client.query_typed_one(
            "select pg_catalog.current_database()::text, pg_catalog.pg_backend_pid()",
            &[],
        )?;
        if row.try_get::<_, &str>(0)? != name {
            let message = "a connection to the scratch database led to another, as through a pooler; give the server's own address";
            return Err(Trouble::Server(message.into()));
        }
        client.batch_execute(SETTINGS)?;
        Ok((client, row.try_get(1)?))
    }

    /// Drops the database, even after an interrupt. If that fails, the error says how to do it by hand.
    pub fn remove(&mut self) -> Result<(), Trouble> {
        let Some(name) = self.name.take() else { return Ok(()) };
        let command = format!("drop database if exists {name} with (force)");
        self.owner.batch_execute(&command).or_else(|error| {
            let mut connector = self.connector.clone();
            connector.interrupt = Arc::default();
            let again = connect_as_owner(&connector).and_then(|mut owner| Ok(owner.batch_execute(&command)?));
            again.map_err(|_| {
                Trouble::Server(format!(
                    "the scratch database is left on the server ({}); run: {command}",
                    reason(&error)
                ))
            })
        })
    }
}

fn connect_as_owner(connector: &Connector) -> Result<Client, Trouble> {
    let mut client = connector.connect(None)?;
    client.batch_execute("set search_path = pg_catalog; set statement_timeout = 0; set lock_timeout = 0")?;
    Ok(client)
}

/// For a panic. Otherwise the owner calls [`Scratch::remove`], and reports its error.
impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.remove();
    }
}
