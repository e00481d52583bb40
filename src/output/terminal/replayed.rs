//! What a saved trace does on today's model.

use std::path::Path;

use super::page::Page;
use super::{field, story};
use crate::finding::Replay;
use crate::finding::run::ModelFile;
use crate::finding::trace::Trace;
use crate::output::style::{BAD, BOLD, DIM, GOOD, PLAIN, count, paint};
use crate::output::words;

pub fn one(model: &ModelFile, path: &Path, saved: &Trace, result: &Replay, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let (style, title) = match result {
        Replay::Violates(_) => (BAD, "STILL VIOLATES"),
        Replay::Blocked { .. } => (GOOD.bold(), "NO LONGER POSSIBLE"),
        Replay::Harmless => (GOOD.bold(), "NOW HARMLESS"),
    };
    page.line(format!("{} {}", paint(style, title), paint(BOLD, &saved.obligation)));
    field(&mut page, "Trace", DIM, &path.display().to_string());
    match result {
        Replay::Violates(trace) => {
            field(&mut page, "Fault", BOLD, &trace.conclusion);
            page.gap();
            story::steps(&mut page, trace);
            story::grounds(&mut page, trace, model);
        }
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
    page.gap();
    page.finish()
}

pub fn ending(model: &ModelFile, violating: usize, total: usize, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let style = if violating > 0 { BAD } else { GOOD.bold() };
    page.line(paint(style, format!("Replayed {}: {violating} still violating.", count(total, "trace"))));
    if violating < total {
        let check = format!("`disproof check {}`", words::shell_word(&model.path));
        page.hang(
            "",
            PLAIN,
            &format!("A replay tries one execution. Only {check} can say whether another trace exists."),
        );
    }
    page.finish()
}
