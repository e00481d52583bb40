//! A plan in words and in JSON.

use anstyle::Style;
use itertools::Itertools;
use serde_json::{Value, json};

use super::edits::Edit;
use super::judge::{holds, outcome};
use super::{Alternative, Failure, Plan};
use crate::finding::Outcome;
use crate::output::style::{BAD, BOLD, DIM, GOOD, WARN, count, paint};
use crate::output::terminal::page::Page;
use crate::source::Sources;

/// The version of the JSON output.
const FORMAT: u32 = 1;
/// The most rejected sets of edits that the text lists for one finding.
const TRIES_SHOWN: usize = 6;

fn field(page: &mut Page, label: &str, style: Style, text: &str) {
    page.hang(&format!("   {}", paint(DIM, format!("{label:<12}"))), style, text);
}

fn titles(edits: &[Edit]) -> String {
    edits.iter().map(|edit| &edit.title).join("; ")
}

impl Plan {
    /// No line of it looks like part of a diff, so that `git apply` skips it.
    pub fn text(&self, original: &Sources, width: Option<usize>) -> String {
        let mut page = Page::new(width);
        for (index, repair) in self.repairs.iter().enumerate() {
            let location = original.locate(repair.edit.origin);
            let file = original.root.join(&location.file);
            page.hang(&format!("{}. ", index + 1), BOLD, &repair.edit.title);
            field(&mut page, "At", Style::new(), &format!("{}:{}", file.display(), location.line));
            field(&mut page, "You must", Style::new(), &repair.edit.promise);
            field(&mut page, "Cost", Style::new(), repair.edit.cost.text());
            for (row, id) in repair.needed_for.iter().enumerate() {
                let change = self.change(id, outcome(&self.after, id));
                field(&mut page, if row == 0 { "Needed for" } else { "" }, GOOD, &change);
            }
            page.gap();
        }
        self.alternatives
            .iter()
            .flatten()
            .for_each(|alternative| self.write_alternative(&mut page, alternative));
        self.failures.iter().for_each(|failure| write_failure(&mut page, failure));
        self.write_summary(&mut page);
        page.finish()
    }

    fn change(&self, id: &str, now: Outcome) -> String {
        match outcome(&self.before, id) {
            Outcome::Incomplete => format!("{id}: {}", now.word()),
            was if was == now => format!("{id}: stays {}", now.word()),
            was => format!("{id}: was {}, now {}", was.word(), now.word()),
        }
    }

    fn write_alternative(&self, page: &mut Page, Alternative { replaces, edits, outcomes }: &Alternative) {
        let numbers = replaces.iter().map(|index| index + 1).join(" and ");
        page.hang(&format!("Instead of {numbers}: "), BOLD, &titles(edits));
        field(page, "You must", Style::new(), &edits.iter().map(|edit| &edit.promise).join(" "));
        field(page, "Cost", Style::new(), &edits.iter().map(|edit| edit.cost.text()).unique().join("; "));
        for (row, (id, now)) in outcomes.iter().enumerate() {
            field(page, if row == 0 { "Gives" } else { "" }, GOOD, &self.change(id, *now));
        }
        page.gap();
    }

    fn write_summary(&self, page: &mut Page) {
        let mut say = |style, text: &str| page.hang("", style, text);
        let repaired =
            self.before.iter().filter(|old| old.trace().is_some() && holds(outcome(&self.after, &old.id)));
        let (hazards, obligations): (Vec<_>, Vec<_>) = repaired.partition(|finding| finding.id.is_hazard());
        if !self.repairs.is_empty() {
            let (edits, obligations) =
                (count(self.repairs.len(), "edit"), count(obligations.len(), "obligation"));
            say(
                BOLD,
                &format!("Repaired {obligations} and {} with {edits}.", count(hazards.len(), "hazard")),
            );
            say(
                Style::new(),
                "A declaration is a promise: each bug stays until your code does what the edit says.",
            );
        } else if self.failures.is_empty() {
            say(BOLD, "Nothing to repair: no trace was found.");
        }
        if self.alternatives.is_none() && !self.repairs.is_empty() {
            say(DIM, "--alternatives looks for other repairs, which takes longer.");
        }
        if !self.failures.is_empty() {
            say(BAD, &format!("{} not repaired.", count(self.failures.len(), "finding")));
        }
        let unfinished = self.after.iter().filter(|finding| finding.outcome == Outcome::Incomplete).count();
        if unfinished > 0 {
            let checks = count(unfinished, "check");
            say(
                WARN,
                &format!("{checks} did not finish and may hide a bug. Raise the limits or lower the bounds."),
            );
        }
    }

    pub fn json(&self, original: &Sources) -> Value {
        let edit = |edit: &Edit| {
            let location = original.locate(edit.origin);
            json!({"title": edit.title, "promise": edit.promise, "cost": edit.cost.text(), "location": location})
        };
        let edits = self.repairs.iter().map(|repair| {
            let mut value = edit(&repair.edit);
            value["needed_for"] = json!(repair.needed_for);
            value
        });
        let alternatives = self.alternatives.iter().flatten().map(|Alternative { replaces, edits, outcomes }| {
            let results =
                outcomes.iter().map(|(id, outcome)| json!({"id": id, "outcome": outcome})).collect_vec();
            json!({"replaces": replaces, "edits": edits.iter().map(edit).collect_vec(), "results": results})
        });
        let unrepaired = self.failures.iter().map(|failure| {
            let tried = failure.rejected.iter().map(|tried| {
                json!({"edits": tried.edits.iter().map(|edit| &edit.title).collect_vec(), "reason": tried.reason})
            });
            json!({"id": failure.finding.id, "cut_short": failure.cut_short, "tried": tried.collect_vec()})
        });
        let results = self.before.iter().map(
            |old| json!({"id": old.id, "before": old.outcome, "outcome": outcome(&self.after, &old.id)}),
        );
        json!({
            "format": FORMAT,
            "edits": edits.collect_vec(),
            "alternatives": alternatives.collect_vec(),
            "unrepaired": unrepaired.collect_vec(),
            "results": results.collect_vec(),
            "diff": super::diff(original, &self.sources),
        })
    }
}

fn write_failure(page: &mut Page, Failure { finding, rejected, cut_short }: &Failure) {
    page.hang("Not repaired: ", BAD, &format!("{} ({})", finding.id, finding.outcome.word()));
    if let Some(trace) = finding.trace() {
        field(page, "Fault", Style::new(), &trace.conclusion);
        trace.assumed.iter().for_each(|premise| field(page, "Assumes", Style::new(), &premise.text));
    }
    for (row, tried) in rejected.iter().take(TRIES_SHOWN).enumerate() {
        let text = format!("{}: {}", titles(&tried.edits), tried.reason);
        field(page, if row == 0 { "Tried" } else { "" }, Style::new(), &text);
    }
    if rejected.len() > TRIES_SHOWN {
        field(page, "", DIM, &format!("and {} more, which --json lists", rejected.len() - TRIES_SHOWN));
    }
    if *cut_short {
        field(page, "Stopped", WARN, "by the time limit or an interrupt, before every edit was tried");
    } else if rejected.is_empty() {
        field(
            page,
            "Tried",
            Style::new(),
            "nothing: no known edit applies, so the program itself has to change",
        );
    }
    page.gap();
}
