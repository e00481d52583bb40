//! Every path of a program ends in a terminal, and no step follows one.

use super::names::arms;
use crate::conseqa::read::place::Place;
use crate::conseqa::read::problems::Problems;
use crate::source::Diagnostic;

/// Whether control can leave a step or block at its end. Of several arms, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Never,
    /// Some part could not be read.
    Unknown,
    Possible,
}

pub fn check(program: Place<'_>, problems: &mut Problems) {
    if block(program, problems) == Exit::Possible {
        let last = program.get("steps").items().last().unwrap_or(program);
        let error =
            Diagnostic::new(last.origin, "the program can run past its end: every path needs a terminal");
        problems.object(error.help("end it with `complete` or `return`"));
    }
}

fn block(block: Place<'_>, problems: &mut Problems) -> Exit {
    let steps = block.get("steps");
    if steps.items().len() == 0 && !problems.is_intact(block.origin) {
        return Exit::Unknown;
    }
    let mut exit = Exit::Possible;
    let mut ended_at = None;
    for written in steps.items() {
        if let Some(end) = ended_at.take() {
            let error = Diagnostic::new(written.origin, "this step can never run");
            problems.object(error.related(end, "every path has ended here"));
        }
        let own = step(written, problems);
        if own == Exit::Never && exit != Exit::Never {
            ended_at = Some(written.origin);
        }
        exit = exit.min(own);
    }
    exit
}

fn step(step: Place<'_>, problems: &mut Problems) -> Exit {
    let widest = arms(step).into_iter().map(|arm| block(arm, problems)).max();
    match step.kind() {
        "return" | "complete" | "abandon" => Exit::Never,
        "match_result" | "branch" if !problems.is_intact(step.origin) => Exit::Unknown,
        "branch" if !step.get("otherwise").is_given() => Exit::Possible,
        "match_result" | "branch" => widest.unwrap_or(Exit::Unknown),
        "" => Exit::Unknown,
        _ => Exit::Possible,
    }
}
