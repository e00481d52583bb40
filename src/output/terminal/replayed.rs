//! What a saved trace does on today's model.

use std::path::Path;

use super::page::Page;
use super::{field, story};
use crate::finding::run::ModelFile;
use crate::finding::trace::Trace;
use crate::finding::{Replay, Replayed};
use crate::output::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, count, paint};
use crate::output::words;

pub fn one(model: &ModelFile, path: &Path, saved: &Trace, result: &Replayed, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let (style, title) = match result.replay {
        Replay::Violates(_) => (BAD, "STILL VIOLATES"),
        _ if result.another.is_some() => (BAD, "ANOTHER TRACE"),
        _ if result.cutoff.is_some() => (WARN, "INCOMPLETE"),
        Replay::Blocked { .. } => (GOOD.bold(), "NO LONGER POSSIBLE"),
        Replay::Harmless => (GOOD.bold(), "NOW HARMLESS"),
    };
    page.line(format!("{} {}", paint(style, title), paint(BOLD, &saved.obligation)));
    field(&mut page, "Trace", DIM, &path.display().to_string());
    match &result.replay {
        Replay::Violates(_) => {}
        Replay::Blocked { step, reason } => {
            field(&mut page, "Was", PLAIN, &saved.conclusion);
            let lost = saved.steps.get(*step).map(|step| format!(": {} {}", step.actor, step.description));
            let place = format!("at step {} of {}", step + 1, saved.steps.len());
            field(&mut page, "Stops", BOLD, &(place + &lost.unwrap_or_default()));
            field(&mut page, "Why", BOLD, reason);
        }
        Replay::Harmless => {
            field(&mut page, "Was", PLAIN, &saved.conclusion);
            field(&mut page, "Now", BOLD, "Every step still happens, but the property holds.");
        }
    }
    if let Some(trace) = result.violation() {
        field(&mut page, if result.another.is_some() { "Instead" } else { "Fault" }, BOLD, &trace.conclusion);
        page.gap();
        story::steps(&mut page, trace);
        story::grounds(&mut page, trace, model);
    } else if result.cutoff.is_some() {
        field(&mut page, "But", BOLD, "A limit or an interrupt stopped the search for another trace.");
    }
    page.gap();
    page.finish()
}

pub fn ending(model: &ModelFile, results: &[&Replayed], width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let having = |word: &str| results.iter().filter(|result| result.word() == word).count();
    let (violating, others, open) = (having("violates"), having("another_trace"), having("incomplete"));
    let mut line = format!("Replayed {}: {violating} still violating", count(results.len(), "trace"));
    line.extend((others > 0).then(|| format!(", {others} with another trace")));
    line.extend((open > 0).then(|| format!(", {open} not decided")));
    let style = if violating + others > 0 {
        BAD
    } else if open > 0 {
        WARN
    } else {
        GOOD.bold()
    };
    page.line(paint(style, line + "."));
    if violating + others + open < results.len() {
        let check = format!("`disproof check {}`", words::shell_word(&model.path));
        page.hang(
            "",
            PLAIN,
            &format!("A replay searches only within its trace's bounds. {check} searches further."),
        );
    }
    page.finish()
}
