//! One trace, told step by step.

use itertools::Itertools;
use textwrap::core::display_width;

use super::page::{Page, cell, widest};
use crate::finding::run::ModelFile;
use crate::finding::trace::{Cycle, Premise, Step, Trace};
use crate::output::style::{ACTORS, BAD, BOLD, DIM, PLAIN, WARN, paint};
use crate::output::words;
use crate::source::Location;

/// A column of longer names would squeeze the steps, so such names stand above theirs.
const WIDEST_ACTOR_COLUMN: usize = 26;
const MARK_WIDTH: usize = "clash >".len();

/// The numbered steps. An actor is named where it takes over, so that switches stand out.
pub fn steps(page: &mut Page, trace: &Trace) {
    let actors = trace.steps.iter().map(|step| &step.actor).unique().collect_vec();
    let (actor_width, number_width) = (widest(&actors), trace.steps.len().to_string().len());
    let lines = source_lines(trace);
    let line_width = widest(&lines);
    for (index, step) in trace.steps.iter().enumerate() {
        let marks = words::marks(trace, index);
        let (mark, style) = match marks.first() {
            Some(&"clash") => ("clash >", BAD),
            Some(_) => ("fault !", WARN),
            None => ("", PLAIN),
        };
        let takes_over = index == 0 || trace.steps[index - 1].actor != step.actor;
        let colour = ACTORS[actors.iter().position(|&name| *name == step.actor).unwrap_or(0) % ACTORS.len()];
        let mut lead = format!("  {} {:>number_width$}  ", cell(style, mark, MARK_WIDTH), index + 1);
        if actor_width <= WIDEST_ACTOR_COLUMN {
            let name = if takes_over || !marks.is_empty() { &step.actor } else { "" };
            lead += &cell(colour, name, actor_width + 2);
        } else if takes_over {
            page.line(format!("  {:MARK_WIDTH$} {}", "", paint(colour.bold(), &step.actor)));
        }
        if line_width > 0 {
            lead += &cell(DIM, &lines[index], line_width + 2);
        }
        let also = marks.iter().skip(1).map(|mark| format!(" [{mark}]")).join("");
        page.hang(&lead, style, &(step.description.clone() + &also));
        for detail in &step.details {
            page.hang(&" ".repeat(display_width(&lead) + 2), DIM, detail);
        }
    }
}

/// For a sketch, the line of each step, with its file if that is not the scenario's.
fn source_lines(trace: &Trace) -> Vec<String> {
    let home = trace.steps.first().and_then(|step| Some(&step.location.as_ref()?.file));
    let line = |step: &Step| match step.location.as_ref().filter(|_| trace.scenario.is_some()) {
        Some(Location { file, line, .. }) if Some(file) == home => format!("line {line}"),
        Some(Location { file, line, .. }) => format!("{file}:{line}"),
        None => String::new(),
    };
    trace.steps.iter().map(line).collect()
}

/// Why the steps are a violation, and what in the model lets them happen.
pub fn grounds(page: &mut Page, trace: &Trace, model: &ModelFile) {
    if let Some(cycle) = &trace.cycle {
        edges(page, cycle);
    }
    for remark in &trace.remarks {
        page.gap();
        page.hang("  ", PLAIN, remark);
    }
    if let Some(assertion) = &trace.assertion {
        page.gap();
        page.line(format!("  {}", paint(DIM, model.place(&assertion.location))));
        page.hang("  >   ", BOLD, &assertion.text);
        for line in &assertion.explanation {
            page.hang(&format!("  {}   ", paint(BAD, "E")), BAD, line);
        }
    }
    premises(page, "The model allows this because:", &trace.declared, model);
    premises(page, "It rests on facts that the model leaves unspecified:", &trace.assumed, model);
}

fn edges(page: &mut Page, cycle: &Cycle) {
    let deadlock = cycle.edges.iter().all(|edge| edge.kind == "waits");
    let heading = if deadlock { "Each waits for the next" } else { "Each must come before the next" };
    page.gap();
    page.hang("  ", BOLD, &format!("{heading}, in a cycle ({}):", cycle.name));
    for edge in &cycle.edges {
        let [from, to] = edge.steps.map(|index| index + 1);
        page.hang("    - ", PLAIN, &format!("{} -> {}", edge.from, edge.to));
        let why = edge.explanation.trim_end_matches('.');
        page.hang("      ", PLAIN, &format!("{why} ({}, steps {from} and {to}).", edge.kind));
    }
}

fn premises(page: &mut Page, heading: &str, premises: &[Premise], model: &ModelFile) {
    if premises.is_empty() {
        return;
    }
    page.gap();
    page.hang("  ", BOLD, heading);
    for premise in premises {
        page.hang("    - ", PLAIN, &premise.text);
        page.line(format!("      {}", paint(DIM, model.place(&premise.location))));
    }
}
