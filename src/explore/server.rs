//! Serves the explorer's page, and answers it, on loopback.

use std::io::{self, Cursor, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use super::Explorer;
use super::questions::Question;
use crate::check::CheckError;

const LONGEST_QUESTION: u64 = 1 << 20;
/// As much as the main thread has.
const STACK: usize = 8 << 20;
const JSON: &str = "application/json";

type Answer = Response<Cursor<Vec<u8>>>;

pub struct Server {
    http: tiny_http::Server,
    port: u16,
}

impl Server {
    /// Port 0 takes any free one.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        Ok(Self { http: tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?, port })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    /// Returns only if it can take no more requests. Each has a thread, so that a search holds up no step.
    pub fn serve(&self, explorer: &Explorer<'_>, page: &str) -> io::Error {
        thread::scope(|scope| {
            loop {
                let mut request = match self.http.recv() {
                    Ok(request) => request,
                    Err(error) => return error,
                };
                // A request that is dropped, by a panic too, is answered with status 500.
                let _ = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || {
                    let answer = self.answer(&mut request, explorer, page);
                    request.respond(answer)
                });
            }
        })
    }

    /// Another site's name that resolves to loopback must not read the model.
    fn is_own_host(&self, host: &str) -> bool {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        (name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost")) && port.parse() == Ok(self.port)
    }

    fn answer(&self, request: &mut Request, explorer: &Explorer<'_>, page: &str) -> Answer {
        if !header(request, "Host").is_some_and(|host| self.is_own_host(host)) {
            return answer(403, "text/plain", format!("The explorer answers only at {}\n", self.url()));
        }
        let ask = match (request.method(), request.url().split('?').next()) {
            (Method::Get | Method::Head, Some("/")) => return answer(200, "text/html", page.into()),
            (Method::Post, Some("/walk")) => Explorer::walk,
            (Method::Post, Some("/search")) => Explorer::search,
            _ => {
                return answer(
                    404,
                    "text/plain",
                    format!("There is no such page. The explorer is at {}\n", self.url()),
                );
            }
        };
        // A browser lets no other site send this type unasked.
        if header(request, "Content-Type") != Some(JSON) {
            return refusal(415, &format!("A question must be sent as {JSON}."));
        }
        match serde_json::from_reader::<_, Question>(request.as_reader().take(LONGEST_QUESTION)) {
            Err(error) => refusal(400, &format!("That is no question: {error}.")),
            Ok(question) => reply(ask(explorer, &question)),
        }
    }
}

fn header<'r>(request: &'r Request, name: &'static str) -> Option<&'r str> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
}

fn reply(result: Result<Value, CheckError>) -> Answer {
    match result {
        Ok(value) => answer(200, JSON, value.to_string()),
        Err(CheckError::Internal(message)) => refusal(500, &format!("This is a bug in disproof: {message}.")),
        Err(error) => refusal(422, &error.to_string()),
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    answer(status, JSON, json!({ "error": message }).to_string())
}

fn answer(status: u16, media_type: &str, body: String) -> Answer {
    let headers = [
        ("Content-Type", &*format!("{media_type}; charset=utf-8")),
        ("Cache-Control", "no-store"),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Frame-Options", "DENY"),
    ]
    .map(|(name, value)| Header::from_bytes(name, value).expect("it is ASCII"));
    headers.into_iter().fold(Response::from_data(body).with_status_code(status), Response::with_header)
}
