//! Markdown for a pull request or a job summary, as GitHub and GitLab render it.

use itertools::Itertools;

use super::style::{count, plain};
use super::{mermaid, words};
use crate::finding::run::{ModelFile, Run};
use crate::finding::trace::{Premise, Trace};
use crate::finding::{Finding, Outcome};
use crate::gate::{Judgement, Ruling};

/// GitHub refuses a comment of more than 65,536 characters.
const ROOM: usize = 60_000;
/// The most that the list of failures, one table or the waivers may take of that.
const PART: usize = ROOM / 5;

pub fn render(run: &Run, judgement: &Judgement) -> String {
    let (hazards, obligations): (Vec<_>, Vec<_>) =
        judgement.of(run).partition(|(finding, _)| finding.id.is_hazard());
    let mut blocks = vec![
        format!("## disproof: {}{}", judgement.standing().words(), words::standing_detail(run, judgement)),
        format!("{} at {}", code(&run.setup.model.path), code(&run.findings.bounds.flags())),
    ];
    blocks.extend(judgement.lacks_requirements.then(|| words::NO_REQUIREMENTS.to_owned()));
    let failures = judgement.failures(run).into_iter().map(|(id, reason)| ("fails", id, reason));
    let notices = judgement.notices.iter().map(|notice| (notice.kind.word(), &*notice.id, &*notice.message));
    let item = |(word, id, message)| format!("- **{word}** {}: {}\n", code(id), text(message));
    blocks.push(fitting(failures.chain(notices).map(item), PART, "item"));
    if let Some(bounds) = run.findings.finished.filter(|_| run.findings.cutoff.is_some()) {
        blocks.push(format!("The run was cut off. Everything finished at {}.", code(&bounds.flags())));
    }
    blocks.extend(table("Obligations", &obligations));
    if !hazards.is_empty() {
        blocks.extend(table("Hazards", &hazards));
    }
    if let Some(waivers) = judgement.waivers_to_paste.as_ref().filter(|text| text.len() < PART) {
        let fence = fence(waivers, 3);
        blocks.push(format!(
            "<details><summary>Waivers to paste</summary>\n\n{fence}yaml\n{waivers}{fence}\n\n</details>"
        ));
    }
    let room = ROOM.saturating_sub(paragraphs(&blocks).len());
    let traces = judgement.traces(run).sorted_by_key(|(.., ruling)| !ruling.fails());
    let told = |(finding, trace, ruling)| paragraphs(&story(&run.setup.model, finding, trace, ruling)) + "\n";
    blocks.push(fitting(traces.map(told), room, "trace"));
    paragraphs(&blocks)
}

fn paragraphs(blocks: &[String]) -> String {
    blocks.iter().map(|block| block.trim_end()).filter(|block| !block.is_empty()).join("\n\n") + "\n"
}

/// The pieces that fit, and a count of the rest. Each ends its line.
fn fitting(pieces: impl Iterator<Item = String>, room: usize, noun: &str) -> String {
    let (mut kept, mut left_out) = (String::new(), 0);
    for piece in pieces {
        if kept.len() + piece.len() < room { kept += &piece } else { left_out += 1 }
    }
    if left_out > 0 {
        kept +=
            &format!("\nLeft out for length: {}. `disproof check` prints them all.\n", count(left_out, noun));
    }
    kept
}

fn table(title: &str, results: &[(&Finding, &Ruling)]) -> [String; 2] {
    let is_listed = |finding: &Finding| !finding.id.is_hazard() || finding.outcome > Outcome::Vacuous;
    let listed = results.iter().filter(|(finding, _)| is_listed(finding));
    let rows = listed
        .sorted_by_key(|(finding, ruling)| (!ruling.fails(), std::cmp::Reverse(finding.outcome)))
        .map(|(finding, ruling)| {
            let gate = match ruling {
                Ruling::Fails(_) => "**fails**".to_owned(),
                _ => text(&ruling.reason().unwrap_or_default()),
            };
            let cells = [
                words::verdict(finding).to_owned(),
                code(&finding.id),
                gate,
                text(&words::explanation(finding)),
            ];
            format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
        });
    let rows = fitting(rows, PART, "row");
    let header =
        if !rows.starts_with('|') { "" } else { "| Verdict | Id | Gate | Evidence |\n|---|---|---|---|\n" };
    [
        format!("### {title}: {}", words::tally(results.iter().map(|&(finding, _)| finding))),
        format!("{header}{rows}"),
    ]
}

fn story(model: &ModelFile, finding: &Finding, trace: &Trace, ruling: &Ruling) -> Vec<String> {
    let open = if ruling.fails() { " open" } else { "" };
    let id = plain(&finding.id);
    let title = format!("<code>{}</code>: {}", quick_xml::escape::escape(&id), words::size(trace));
    let steps = (0..trace.steps.len())
        .map(|index| format!("{}. {}", index + 1, text(&words::step_sentence(trace, index))));
    let edges = trace.cycle.iter().flat_map(|cycle| &cycle.edges);
    let edges =
        edges.map(|edge| format!("- {} → {}: {}", text(&edge.from), text(&edge.to), text(&edge.explanation)));
    let premises = |premises: &[Premise]| {
        let item = |premise: &Premise| {
            format!("- {} ({})", text(&premise.text), code(&model.place(&premise.location)))
        };
        premises.iter().map(item).join("\n")
    };
    let headed =
        |heading: &str, list: String| if list.is_empty() { list } else { format!("{heading}\n\n{list}") };
    let diagram = mermaid::diagram(trace);
    let fence = fence(&diagram, 3);
    vec![
        format!("<details{open}><summary>{title}</summary>"),
        format!("Required: {} ({})", text(&finding.summary), code(&model.place(&finding.location))),
        format!("But: **{}**", text(trace.conclusion.trim())),
        { steps }.join("\n"),
        headed("The cycle:", { edges }.join("\n")),
        headed("The model allows this because:", premises(&trace.declared)),
        headed("It rests on facts that the model leaves unspecified:", premises(&trace.assumed)),
        format!("{fence}mermaid\n{}\n{fence}", diagram.trim_end()),
        "</details>".to_owned(),
    ]
}

/// Users' text. Words that could be markup, a mention or a link to an issue become code.
fn text(raw: &str) -> String {
    let is_inert = |word: &str| {
        let body = word.trim_start_matches('(').trim_end_matches([',', '.', ';', ':', ')']);
        body.chars().all(|c| c.is_alphanumeric() || "'-".contains(c))
    };
    // A quotation such as `retry: never`, and a payload such as Order(id = order#1), stay in one piece.
    let is_open = |run: &str| {
        let count = |mark| run.matches(mark).count();
        count('`') % 2 == 1 || count('(') > count(')') && !run.starts_with('(') || run.ends_with(" =")
    };
    let raw = plain(raw);
    let words = raw.split(' ').filter(|word| !word.is_empty()).map(str::to_owned);
    let runs = words.coalesce(|run, word| match is_open(&run) || word == "=" {
        true => Ok(format!("{run} {word}")),
        false => Err((run, word)),
    });
    runs.map(|run| if is_inert(&run) { run } else { code_run(&run) }).join(" ")
}

/// Keeps a sentence's punctuation outside the code.
fn code_run(run: &str) -> String {
    let body = run.trim_end_matches([',', '.', ';', ':']);
    let quoted = body.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    code(quoted.filter(|inner| !inner.is_empty() && !inner.contains('`')).unwrap_or(body))
        + &run[body.len()..]
}

fn code(raw: &str) -> String {
    let (raw, ticks) = (plain(raw), fence(raw, 1));
    let pad = if raw.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{raw}{pad}{ticks}")
}

/// A run of backticks that is longer than any in the text.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotations_and_payloads_stay_in_one_piece() {
        let said = super::text("Set `retry: never`, as Order(id = o#1, n = 2) has total = t#a for @ann.");
        assert_eq!(said, "Set `retry: never`, as `Order(id = o#1, n = 2)` has `total = t#a` for `@ann`.");
    }
}
