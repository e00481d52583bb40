//! The ledger on disk: one JSON object a line, only ever added to. It is a folder with a file for each run
//! that learnt something, or one file.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::Deserialize;

use super::Ledger;
use super::entry::{Entry, FORMAT};
use super::lock::Lock;
use crate::source::files::{self, FileError};

const EXTENSION: &str = "jsonl";
/// A merge without the union driver leaves these around both sides' entries, which are all wanted.
const CONFLICT_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// A ledger that is not there yet is a folder, unless its name has an extension.
pub fn is_folder(path: &Path) -> bool {
    let ends_as_one = path.to_string_lossy().ends_with(std::path::is_separator);
    if path.exists() { path.is_dir() } else { ends_as_one || path.extension().is_none() }
}

pub fn read(path: &Path) -> Result<Ledger, FileError> {
    Ok(Ledger::new(entries(path)?))
}

fn entries(path: &Path) -> Result<Vec<Entry>, FileError> {
    let parts = files::paths_in(path, EXTENSION)?;
    parts.iter().map(|part| parse(part, &files::read_text(part)?)).flatten_ok().collect()
}

fn parse(path: &Path, text: &str) -> Result<Vec<Entry>, FileError> {
    let is_entry =
        |line: &str| !line.trim().is_empty() && !CONFLICT_MARKERS.iter().any(|mark| line.starts_with(mark));
    let lines = text.lines().zip(1..).filter(|(line, _)| is_entry(line));
    lines
        .map(|(line, number)| parse_entry(line).map_err(|flaw| FileError::at_line(path, number, flaw)))
        .collect()
}

fn parse_entry(line: &str) -> Result<Entry, String> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let not_an_entry = |error| format!("is not a ledger entry: {}", files::json_flaw(&error));
    let Header { format } = serde_json::from_str(line).map_err(not_an_entry)?;
    if format != FORMAT {
        return Err(format!("is a ledger entry in format {format}; this version reads {FORMAT}"));
    }
    let mut entry: Entry = serde_json::from_str(line).map_err(not_an_entry)?;
    entry.time =
        stamp(humantime::parse_rfc3339(&entry.time).map_err(|error| format!("has a bad `time`: {error}"))?);
    Ok(entry)
}

fn stamp(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}

/// Adds the entries that `decide` makes from the ledger as it is, all of them or none, and stamps their
/// times. Other writers wait. Gives the ledger with the new entries.
pub fn append<E: From<FileError>>(
    path: &Path,
    decide: impl FnOnce(&Ledger) -> Result<Vec<Entry>, E>,
) -> Result<Ledger, E> {
    let is_folder = is_folder(path);
    let beside = if is_folder { path.join("ledger") } else { files::resolve(path) };
    let _lock = Lock::beside(&beside).map_err(|error| FileError::unwritable(path, error))?;
    let entries = if path.exists() { entries(path)? } else { Vec::new() };
    // A clock that runs behind another machine's must not put a new entry before an old one.
    let latest = entries.iter().filter_map(|entry| humantime::parse_rfc3339(&entry.time).ok()).max();
    let mut time = latest.into_iter().fold(SystemTime::now(), SystemTime::max);
    let mut ledger = Ledger::new(entries);
    let new = decide(&ledger)?;
    if new.is_empty() && path.exists() {
        return Ok(ledger);
    }
    let mut lines = String::new();
    for mut entry in new {
        time += Duration::from_micros(1);
        entry.time = stamp(time);
        lines += &(serde_json::to_string(&entry).expect("an entry has string keys") + "\n");
        ledger.add(entry);
    }
    if is_folder {
        let name = format!(
            "{}-{}.{EXTENSION}",
            stamp(time).replace([':', '-', '.'], ""),
            &files::digest(&lines)[..8]
        );
        files::write(&path.join(name), lines)?;
    } else {
        let old = if path.exists() { files::read_text(path)? } else { String::new() };
        let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
        files::write(path, old + gap + &lines)?;
    }
    Ok(ledger)
}

/// Has git keep both sides' lines when branches merge. Gives the file that it changed, if it had to.
pub fn declare_union_merge(path: &Path) -> Result<Option<PathBuf>, FileError> {
    if is_folder(path) {
        return Ok(None);
    }
    let (folder, name) = (files::folder_of(path), path.file_name().unwrap_or_default());
    let asked =
        Command::new("git").current_dir(folder).args(["check-attr", "merge", "--"]).arg(name).output();
    if !asked.is_ok_and(|answer| answer.stdout.trim_ascii_end().ends_with(b": unspecified")) {
        return Ok(None);
    }
    let attributes = folder.join(".gitattributes");
    let mut text = if attributes.exists() { files::read_text(&attributes)? } else { String::new() };
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    let pattern = name.to_string_lossy().replace(|c: char| c.is_whitespace() || "[]*\\\"".contains(c), "?");
    files::write(&attributes, format!("{text}/{pattern} merge=union\n"))?;
    Ok(Some(attributes))
}
