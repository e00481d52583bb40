//! One trace, told step by step.

use itertools::Itertools;

use super::page::{Page, cell, widest};
use crate::gate::run::ModelFile;
use crate::output::style::{ACTORS, BAD, BOLD, DIM, PLAIN, WARN, paint};
use crate::output::words;
use crate::trace::{Cycle, Premise, Trace};

/// The steps before `end`, numbered. An actor is named where it takes over, so that switches stand out.
pub fn steps(page: &mut Page, trace: &Trace, end: usize) {
    let steps = &trace.steps[..end];
    let actors = steps.iter().map(|step| &step.actor).unique().collect_vec();
    let (actor_width, number_width) = (widest(&actors), end.to_string().len());
    for (index, step) in steps.iter().enumerate() {
        let marks = words::marks(trace, index);
        let (mark, style) = match marks.first() {
            Some(&"clash") => ("clash >", BAD),
            Some(_) => ("fault !", WARN),
            None => ("", PLAIN),
        };
        let continues = marks.is_empty() && index > 0 && steps[index - 1].actor == step.actor;
        let colour = ACTORS[actors.iter().position(|&name| *name == step.actor).unwrap_or(0) % ACTORS.len()];
        let actor = cell(colour, if continues { "" } else { &step.actor }, actor_width);
        let lead =
            format!("  {} {:>number_width$}  {actor}  ", cell(style, mark, "clash >".len()), index + 1);
        let also = marks.iter().skip(1).map(|mark| format!(" [{mark}]")).join("");
        page.hang(&lead, style, &(step.description.clone() + &also));
    }
}

/// Why the steps are a violation, and what in the model lets them happen.
pub fn grounds(page: &mut Page, trace: &Trace, model: &ModelFile) {
    if let Some(cycle) = &trace.cycle {
        edges(page, cycle);
    }
    premises(page, "The model allows this because:", &trace.declared, model);
    premises(
        page,
        "It rests on facts that the model leaves unspecified. Declare them:",
        &trace.assumed,
        model,
    );
}

fn edges(page: &mut Page, cycle: &Cycle) {
    let deadlock = cycle.edges.iter().all(|edge| edge.kind == "waits");
    let (ending, relation) = if deadlock {
        ("so none can go on", "waits for")
    } else {
        ("so no serial order fits", "must come before")
    };
    page.gap();
    page.hang("  ", BOLD, &format!("The {} is this cycle, {ending}:", cycle.name));
    for edge in &cycle.edges {
        let [from, to] = edge.steps.map(|index| index + 1);
        let kind = if deadlock { String::new() } else { format!("{}, ", edge.kind) };
        page.hang(
            "    - ",
            PLAIN,
            &format!("{} {relation} {} ({kind}steps {from} and {to}):", edge.from, edge.to),
        );
        page.hang("      ", PLAIN, &edge.explanation);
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
