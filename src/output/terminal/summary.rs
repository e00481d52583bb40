//! The end of a run: the table of verdicts, what to try next, and the gate.

use itertools::Itertools;

use super::page::{Page, cell, widest};
use super::style_of;
use crate::finding::run::Run;
use crate::finding::trace::Bounds;
use crate::finding::{Cutoff, Finding, Outcome};
use crate::gate::{Judgement, NoticeKind, Ruling, Standing};
use crate::output::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARN, count, paint};
use crate::output::words;

pub struct Summary<'a> {
    pub run: &'a Run,
    pub judgement: &'a Judgement,
    pub verbose: bool,
    pub traces_saved: bool,
}

impl Summary<'_> {
    pub fn write(&self, page: &mut Page) {
        let mut footnotes = Vec::new();
        self.waivers(page);
        self.table(page, false, &mut footnotes);
        self.table(page, true, &mut footnotes);
        page.gap();
        for (message, number) in footnotes.iter().zip(1..) {
            page.hang(&format!("  [{number}] "), PLAIN, message);
        }
        page.gap();
        for note in &self.run.findings.notes {
            page.hang(&format!("{} ", paint(BOLD, "note:")), PLAIN, &note.message);
        }
        let unreached = self
            .run
            .findings
            .unreached
            .iter()
            .map(|line| self.run.setup.model.place(line))
            .dedup()
            .join(", ");
        if self.verbose && !unreached.is_empty() {
            page.hang(
                &format!("{} ", paint(BOLD, "note:")),
                PLAIN,
                &format!("No execution reached {unreached}."),
            );
        }
        page.gap();
        self.advice(page);
        page.gap();
        self.gate(page);
    }

    /// Evidence goes into `footnotes`, since many rows share theirs.
    fn table(&self, page: &mut Page, hazards: bool, footnotes: &mut Vec<String>) {
        let all = self
            .judgement
            .of(self.run)
            .filter(|(finding, _)| finding.id.is_hazard() == hazards)
            .collect_vec();
        if hazards && all.is_empty() {
            return;
        }
        let heading = if hazards { "Hazards, which no requirement covers:" } else { "Obligations:" };
        page.gap();
        page.line(format!(
            "{} {}",
            paint(BOLD, heading),
            words::tally(all.iter().map(|&(finding, _)| finding))
        ));
        let is_listed = |finding: &Finding| !hazards || self.verbose || finding.outcome > Outcome::Vacuous;
        let rows = all.into_iter().filter(|(finding, _)| is_listed(finding)).collect_vec();
        let verdict_width = widest(rows.iter().map(|(finding, _)| words::verdict(finding)));
        let id_width = widest(rows.iter().map(|(finding, _)| &finding.id));
        for (finding, ruling) in rows {
            let verdict = cell(style_of(finding), words::verdict(finding), verdict_width);
            let remark = match (finding.trace(), finding.outcome) {
                (Some(_), _) if finding.traces.len() > 1 => count(finding.traces.len(), "culprit"),
                (Some(trace), _) => words::size(trace),
                (None, Outcome::Proven) => String::new(),
                (None, _) => refer(finding, footnotes),
            };
            let row = format!("  {verdict}  {}  ", cell(PLAIN, &finding.id, id_width));
            // A trace's size is also told above, so it can give way on a narrow terminal.
            let has_room = finding.trace().is_none() || page.fits(&format!("{row}{remark}"));
            page.line(if has_room { row + &remark } else { row });
            for detail in self.details(finding, ruling) {
                page.hang(&format!("  {:verdict_width$}    - ", ""), DIM, &detail);
            }
        }
    }

    fn details(&self, finding: &Finding, ruling: &Ruling) -> Vec<String> {
        let mut details = ruling.reason().into_iter().filter(|_| ruling.is_excused()).collect_vec();
        details
            .extend(finding.cut_short.then(|| "a limit stopped the search for further culprits".to_owned()));
        if self.verbose {
            details.extend(finding.assumptions.iter().map(|fact| format!("rests on: {fact}")));
        }
        if self.verbose || (ruling.fails() && finding.trace().is_none()) {
            // The prover's remarks follow its obstacles.
            let first = if finding.outcome == Outcome::Proven { "remark" } else { "no proof" };
            let said = std::iter::once(first).chain(std::iter::repeat("also")).zip(&finding.obstacles);
            details.extend(said.map(|(prefix, obstacle)| format!("{prefix}: {}", obstacle.message)));
        }
        details
    }

    fn advice(&self, page: &mut Page) {
        let findings = &self.run.findings;
        let has = |outcome| {
            findings.results.iter().any(|finding| finding.outcome == outcome && !finding.id.is_hazard())
        };
        let mut advice = Vec::new();
        if self.run.setup.requirements.is_empty() {
            advice.push(
                "The model declares no requirements. Add one to an operation to have it checked.".into(),
            );
        }
        if (has(Outcome::Disproven) || has(Outcome::Conditional)) && !findings.bounds.is_of_sketch() {
            let model = words::shell_word(&self.run.setup.model.path);
            advice.push(format!("`disproof fix {model}` looks for repairs, and checks them."));
        }
        if !self.traces_saved && findings.results.iter().any(|finding| finding.trace().is_some()) {
            advice.push("--traces DIR saves each trace, for `disproof replay` to run after an edit.".into());
        }
        if self.traces_saved && findings.bounds.is_of_sketch() {
            advice.push("`disproof replay` with --postgres URL runs a trace on a real server.".into());
        }
        if has(Outcome::Clean) && findings.cutoff.is_none() {
            let further = if self.run.setup.settings.deepen || findings.bounds.requests >= Bounds::MAX {
                "--deepen with a longer --time-limit".to_owned()
            } else if findings.bounds.is_of_sketch() {
                "one more `start` in a scenario, or --deepen,".to_owned()
            } else {
                format!("--requests {} or --deepen", findings.bounds.requests + 1)
            };
            advice.push(format!("`clean` is not a proof; {further} searches further."));
        }
        advice.extend(self.unguarded());
        advice.extend(findings.cutoff.map(|cutoff| after_cutoff(cutoff, findings.finished)));
        if !advice.is_empty() {
            page.line(paint(BOLD, "Next:"));
        }
        for line in advice {
            page.hang("  - ", PLAIN, &line);
        }
    }

    /// A gate that passes below a trace needs a word of explanation.
    fn unguarded(&self) -> Option<String> {
        let passing = self.judgement.traces(self.run).filter(|(.., ruling)| **ruling == Ruling::Passes);
        let passing = passing.map(|(finding, ..)| &finding.id).collect_vec();
        // --fail-on replaces the default, so the advice must not be weaker than that.
        let hazards = if passing.iter().any(|id| id.is_hazard()) { "hazard" } else { "lost_update" };
        (!passing.is_empty() && self.judgement.standing() != Standing::Failed).then(|| {
            format!("The traces above do not fail the gate. --fail-on disproven,{hazards},conditional,vacuous makes it count them.")
        })
    }

    fn waivers(&self, page: &mut Page) {
        let Some(text) = &self.judgement.waivers_to_paste else { return };
        page.hang("", PLAIN, "To let this through until a date, fill this in as a file for --waivers.");
        page.gap();
        text.lines().for_each(|line| page.line(line));
        page.gap();
    }

    fn gate(&self, page: &mut Page) {
        let mut lines = Vec::new();
        for notice in &self.judgement.notices {
            let style = if notice.kind == NoticeKind::Fixed { GOOD } else { WARN };
            lines.push((style, notice.kind.word(), &*notice.id, notice.message.clone()));
        }
        for (id, ruling) in self.judgement.vanished.iter().filter(|(_, ruling)| ruling.is_excused()) {
            lines.extend(ruling.reason().map(|reason| (WARN, "vanished", &**id, reason)));
        }
        // The table already says it all where each disproof, and nothing else, fails.
        let self_evident = self.judgement.of(self.run).all(|(finding, ruling)| match finding.outcome {
            Outcome::Disproven if !finding.id.is_hazard() => *ruling == Ruling::Fails("disproven".into()),
            _ => !ruling.fails(),
        });
        if !self_evident || !self.judgement.vanished.is_empty() {
            let failures = self.judgement.failures(self.run).into_iter();
            lines.extend(failures.map(|(id, reason)| (BAD, "fails", id, reason.to_owned())));
        }
        for (style, word, id, message) in lines {
            page.hang(&format!("{} ", paint(style, format!("{word}:"))), PLAIN, &format!("{id}: {message}"));
        }
        let standing = self.judgement.standing();
        let style = match standing {
            Standing::Passed => GOOD.bold(),
            Standing::Failed | Standing::NothingToCheck => BAD,
            _ => WARN,
        };
        let shard = self.run.setup.shard.map(|(index, count)| format!(" for shard {index}/{count}"));
        let title = format!("Gate{}: {}", shard.unwrap_or_default(), standing.words());
        page.line(paint(style, title) + &words::standing_detail(self.run, self.judgement));
    }
}

/// The numbers of the footnotes that hold a finding's evidence.
fn refer(finding: &Finding, footnotes: &mut Vec<String>) -> String {
    let mut numbers = finding.evidence.iter().map(|evidence| {
        let index = footnotes.iter().position(|known| *known == evidence.message).unwrap_or_else(|| {
            footnotes.push(evidence.message.clone());
            footnotes.len() - 1
        });
        format!("[{}]", index + 1)
    });
    numbers.join(" ")
}

fn after_cutoff(cutoff: Cutoff, finished: Option<Bounds>) -> String {
    let cause = match cutoff {
        Cutoff::Time => "The time limit ended the run; raise --time-limit, or split the work with --shard.",
        Cutoff::Memory => "The memory limit stopped a search; raise --memory-limit.",
        Cutoff::States => "The limit on states stopped a search; raise --max-states.",
        Cutoff::Size => "The model is too large for a search in a way that no limit flag changes.",
        Cutoff::Interrupt => "The run was interrupted.",
    };
    match finished {
        Some(bounds) => format!("{cause} Everything finished at {}.", bounds.flags()),
        None => format!("{cause} There are no bounds at which everything finished."),
    }
}
