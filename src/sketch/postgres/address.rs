//! Where the server is: a URL or `key=value` pairs, then the `PG*` variables, then the password file.
//!
//! A mistyped password can end up in any part of an address, so an error here never quotes a value.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::percent_decode_str;

/// libpq's parameters, each with its variable.
const PARAMETERS: [(&str, &str); 26] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("client_encoding", ""),
    ("fallback_application_name", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const DEFAULT_PORT: &str = "5432";
const FORM: &str = "write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, or as host=HOST user=USER";

type Pairs = Vec<(String, String)>;

/// Not `Debug`, since it holds the password.
pub struct Address {
    parameters: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

/// Also with a driver's name, as in `postgresql+psycopg://`.
pub fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").and_then(|(scheme, _)| scheme.split('+').next());
    matches!(scheme, Some("postgres" | "postgresql"))
}

impl Address {
    pub fn new(text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let text = text.trim();
        let pairs = if is_url(text) { url(text) } else { keywords(text) };
        let pairs = pairs.ok_or_else(|| format!("the address of PostgreSQL cannot be read; {FORM}"))?;
        if let Some(at) = pairs.iter().position(|(key, _)| !is_parameter(key)) {
            let is_safe = pairs[at].0.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_')
                && (at == 0 || !text.contains("password="));
            let name =
                if is_safe { format!("the parameter `{}`", pairs[at].0) } else { "a parameter".into() };
            return Err(format!("the address of PostgreSQL has {name}, which is not supported"));
        }
        let inherited = PARAMETERS
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .filter_map(|(key, name)| Some((key.to_string(), variable(name)?)));
        let parameters = inherited.chain(pairs).filter(|(_, value)| !value.is_empty()).collect();
        let mut address = Self { parameters, home: variable("HOME").map(PathBuf::from) };
        if address.get("service").is_some() {
            return Err(format!(
                "service files are not read, so `service` and PGSERVICE cannot name the server; {FORM}"
            ));
        }
        if address.get("gssencmode") == Some("require") {
            return Err("gssencmode=require is not supported; use sslmode".into());
        }
        address.fill_in(variable("USER"));
        if !address.get("port").unwrap_or_default().split(',').all(|port| port.parse::<u16>().is_ok()) {
            return Err(format!("the port of PostgreSQL is not a number; {FORM}"));
        }
        Ok(address)
    }

    fn fill_in(&mut self, user: Option<String>) {
        let port = self.get("port").unwrap_or(DEFAULT_PORT).to_owned();
        let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
        let host = self.get("hostaddr").or_else(|| SOCKET_FOLDERS.into_iter().find(has_socket));
        let host = host.unwrap_or("localhost").to_owned();
        let defaults =
            [("host", Some(host)), ("port", Some(port)), ("dbname", Some("postgres".into())), ("user", user)];
        for (key, value) in defaults {
            if let Some(value) = value {
                self.parameters.entry(key.into()).or_insert(value);
            }
        }
        if self.get("password").is_none() {
            self.parameters.extend(self.saved_password().map(|password| ("password".into(), password)));
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }

    /// The file that `key` names, or else the one in the home folder, if that exists.
    pub fn file(&self, key: &str, in_home: &str) -> Option<PathBuf> {
        let usual = || Some(self.home.as_ref()?.join(in_home)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(usual)
    }

    pub fn is_socket(&self) -> bool {
        self.get("hostaddr").is_none() && self.get("host").is_some_and(|host| host.starts_with('/'))
    }

    /// For messages.
    pub fn place(&self) -> String {
        format!("{}, port {}", self.get("host").unwrap_or_default(), self.get("port").unwrap_or_default())
    }

    fn saved_password(&self) -> Option<String> {
        let text = std::fs::read_to_string(self.file("passfile", ".pgpass")?).ok()?;
        let wanted = ["host", "port", "dbname", "user"].map(|key| self.get(key).unwrap_or_default());
        text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let mut letters = line.chars();
            let fields: [String; 5] =
                std::array::from_fn(|_| unescaped(&mut letters, |letter| letter == ':'));
            let fits = |(field, wanted): (&String, &str)| {
                field == "*" || field == wanted || field == "localhost" && SOCKET_FOLDERS.contains(&wanted)
            };
            fields.iter().zip(wanted).all(fits).then(|| fields[4].clone())
        })
    }
}

fn is_parameter(key: &str) -> bool {
    PARAMETERS.iter().any(|(known, _)| *known == key)
}

/// Takes letters up to and with the first end that no backslash escapes.
fn unescaped(letters: &mut std::str::Chars<'_>, is_end: impl Fn(char) -> bool) -> String {
    let mut text = String::new();
    while let Some(letter) = letters.next().filter(|&letter| !is_end(letter)) {
        text.extend(if letter == '\\' { letters.next() } else { Some(letter) });
    }
    text
}

fn keywords(mut text: &str) -> Option<Pairs> {
    let mut pairs = Vec::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=')?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let mut letters = quoted.unwrap_or(rest.trim_start()).chars();
        let is_end = |letter: char| if quoted.is_some() { letter == '\'' } else { letter.is_whitespace() };
        pairs.push((key.trim().to_owned(), unescaped(&mut letters, is_end)));
        text = letters.as_str().trim_start();
    }
    Some(pairs)
}

/// A password may hold `@`, `/` or `?` as they are.
fn url(text: &str) -> Option<Pairs> {
    let rest = text.split_once("://")?.1;
    let starts_query = |&at: &usize| rest[at + 1..].split_once('=').is_some_and(|(key, _)| is_parameter(key));
    let query = rest.match_indices('?').map(|(at, _)| at).find(starts_query).unwrap_or(rest.len());
    let (login, rest) = rest[..query].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(|server| server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, "")))
        .unzip();
    let host = hosts.iter().map(|host| host.trim_matches(['[', ']'])).join(",");
    let usual = if ports.iter().all(|port| port.is_empty()) { None } else { Some(DEFAULT_PORT) };
    let port = ports.iter().filter_map(|&port| if port.is_empty() { usual } else { Some(port) }).join(",");
    let parts =
        [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", database)];
    let options = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let decoded = |(key, value): (&str, &str)| {
        Some((key.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into()))
    };
    parts.into_iter().map(Some).chain(options).map(|pair| decoded(pair?)).collect()
}
