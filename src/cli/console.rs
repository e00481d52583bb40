//! Standard output and error. Colour is dropped where it is not wanted, and a closed pipe is no error.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use crate::output::style::{BAD, BOLD, WARN, paint, plain};
use crate::source::LoadError;

/// The first write to standard output that failed for another reason than a closed pipe.
static LOST_OUTPUT: OnceLock<String> = OnceLock::new();

/// Prints text that may hold colour. Users' text in it must have passed through `output::style`.
pub fn print(text: &str) {
    send(anstream::stdout().lock(), text);
}

/// Prints JSON, a diff or a script byte for byte.
pub fn print_data(text: &str) {
    send(io::stdout().lock(), text);
}

/// Prints as it goes, since the text of long traces can take more memory than they do.
pub fn print_json(value: &impl Serialize) {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    note_loss(serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from));
    send(out, "\n");
}

fn send(mut out: impl Write, text: &str) {
    note_loss(out.write_all(text.as_bytes()).and_then(|()| out.flush()));
}

fn note_loss(written: io::Result<()>) {
    if let Err(error) = written
        && error.kind() != ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.get_or_init(|| format!("standard output cannot be written: {error}"));
    }
}

/// Fails if some output did not reach its reader.
pub fn delivered() -> Result<(), String> {
    LOST_OUTPUT.get().cloned().map_or(Ok(()), Err)
}

/// As [`print`], to standard error.
pub fn eprint(text: &str) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn error(message: impl Display) {
    labelled(paint(BAD, "error:"), message);
}

pub fn warning(message: impl Display) {
    labelled(paint(WARN, "warning:"), message);
}

pub fn note(message: impl Display) {
    labelled(paint(BOLD, "note:"), message);
}

fn labelled(label: String, message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(plain).collect();
    eprint(&format!("{label} {}\n", lines.join("\n  ")));
}

pub fn load_error(error: &LoadError) {
    eprint(&(error.render(AutoStream::choice(&io::stderr()) != ColorChoice::Never) + "\n"));
}

/// Where to wrap standard output. `None` if it is not a terminal.
pub fn width() -> Option<usize> {
    const WIDEST: usize = 140;
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0).min(WIDEST))
}

/// Starts a fresh screen on a terminal, and a fresh paragraph elsewhere.
pub fn clear() {
    print_data(if io::stdout().is_terminal() { "\x1b[2J\x1b[H" } else { "\n" });
}
