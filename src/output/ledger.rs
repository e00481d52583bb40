//! The ledger's statuses, debt and history, as text and as JSON.

use itertools::Itertools;
use serde_json::json;

use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, count, paint};
use super::terminal::page::{Page, cell};
use crate::gate::date::Date;
use crate::gate::ledger::History;
use crate::gate::ledger::entry::{Entry, FORMAT, Status};
use crate::source::files;

pub struct View {
    pub text: String,
    pub json: String,
}

/// The entry in force, under today's id and feature.
fn current(history: &History, today: &Date) -> Entry {
    let entry = history.current(today).clone();
    let feature = history.feature().filter(|_| entry.status.is_debt()).cloned();
    let note = (entry != *history.last())
        .then(|| format!("the waiver {} has expired", history.last().status.detail()));
    Entry { id: history.last().id.clone(), feature, note, ..entry }
}

pub fn status(histories: &[&History], tests: &[&History], today: &Date, width: Option<usize>) -> View {
    let entries = histories.iter().map(|history| current(history, today)).collect_vec();
    let mut page = Page::new(width);
    let tests = tests.iter().map(|history| history.last()).collect_vec();
    entries.iter().chain(tests.iter().copied()).for_each(|entry| row(&mut page, "", entry));
    let counts = entries.iter().map(|entry| entry.status.word()).sorted().dedup_with_count();
    let counts = counts.map(|(number, word)| format!("{number} {word}")).join(", ");
    let debt = entries.iter().filter(|entry| entry.status.is_debt()).count();
    page.gap();
    page.line(paint(BOLD, format!("{} ({counts}); debt: {debt}", count(entries.len(), "obligation"))));
    View {
        text: page.finish(),
        json: files::json_text(&json!({ "format": FORMAT, "obligations": entries, "tests": tests })),
    }
}

pub fn debt(histories: &[&History], today: &Date, width: Option<usize>) -> View {
    let key = |entry: &Entry| entry.feature.as_ref().map(|feature| feature.key.clone());
    let entries = histories.iter().map(|history| current(history, today)).sorted_by_key(key);
    let mut page = Page::new(width);
    let mut features = Vec::new();
    for (key, owed) in &entries.chunk_by(key) {
        let owed = owed.collect_vec();
        page.line(format!(
            "{}: {} owed",
            paint(BOLD, key.as_deref().unwrap_or("(no feature key)")),
            owed.len()
        ));
        owed.iter().for_each(|entry| row(&mut page, "  ", entry));
        page.gap();
        features.push(json!({ "key": key, "obligations": owed }));
    }
    if features.is_empty() {
        page.line("No debt.");
    }
    View { text: page.finish(), json: files::json_text(&json!({ "format": FORMAT, "features": features })) }
}

pub fn entries(entries: &[&Entry], width: Option<usize>) -> View {
    let mut page = Page::new(width);
    for ((id, key), entries) in &entries.iter().chunk_by(|entry| (&entry.id, &entry.key)) {
        page.line(format!("{} {}", paint(BOLD, id), paint(DIM, format!("({key})"))));
        for entry in entries {
            let to_the_second = entry.time.split('.').next().unwrap_or_default().replace('T', " ");
            let run = entry.run.as_ref().map(|run| format!(" [run {run}]")).unwrap_or_default();
            page.hang(
                &format!("  {}  {}  ", paint(DIM, to_the_second), word(entry)),
                PLAIN,
                &(detail(entry) + &run),
            );
        }
    }
    View { text: page.finish(), json: files::json_text(&json!({ "format": FORMAT, "entries": entries })) }
}

fn row(page: &mut Page, indent: &str, entry: &Entry) {
    page.line(format!("{indent}{}  {}", word(entry), paint(PLAIN, &entry.id)));
    page.hang(&format!("{indent}{:WORD_WIDTH$}    ", ""), DIM, &detail(entry));
}

const WORD_WIDTH: usize = "inconclusive".len();

fn word(entry: &Entry) -> String {
    let style = match entry.status {
        Status::Discharged { .. } => GOOD,
        Status::Failed { .. } => BAD,
        _ => WARN,
    };
    cell(style, entry.status.word(), WORD_WIDTH)
}

fn detail(entry: &Entry) -> String {
    let feature = entry.feature.as_ref().map(|feature| {
        format!("feature {}{}", feature.key, if feature.inferred { ", inferred" } else { "" })
    });
    let remarks = feature.iter().chain(&entry.note).map(|remark| format!(" ({remark})")).join("");
    entry.status.detail() + &remarks
}
