//! Runs a saved trace against the model as it is now.

use itertools::Itertools;

use super::probe::budget;
use super::target::{self, Target};
use crate::check::{CheckError, Scope};
use crate::conseqa::model::Model;
use crate::conseqa::playback::{Manner, Move, Player, Stray, narrate};
use crate::conseqa::system::code::Code;
use crate::conseqa::system::fact::{Assumptions, Owner};
use crate::conseqa::system::slice::{Blame, Extent, Slice};
use crate::conseqa::system::value::TermTable;
use crate::finding::Replay;
use crate::finding::trace::{Bounds, Step, Trace};

/// It is a usage error if the trace's obligation is no longer in the model.
pub fn replay(model: &Model, trace: &Trace) -> Result<Replay, CheckError> {
    let code = Code::new(model).map_err(CheckError::Usage)?;
    let Target { finding, goal, .. } = find_target(&code, trace)?;
    let goal = match goal {
        Ok(goal) => goal,
        Err(why) => return Ok(Replay::Blocked { step: 0, reason: why.to_owned() }),
    };
    let assumed = trace.assumed.iter().flat_map(|premise| {
        Owner::all(model)
            .filter(|owner| owner.name(model) == premise.subject)
            .map(|owner| (premise.kind, owner))
    });
    let assumptions = Assumptions::Only(assumed.collect());
    let ample = Bounds {
        requests: Bounds::MAX,
        crashes: Bounds::MAX,
        duplicates: Bounds::MAX,
        keys: 1,
        ..Bounds::default()
    };
    let budget = budget(Scope { requests: Bounds::MAX, faults: 2 * Bounds::MAX }, ample);
    let as_move = |step: &Step| Move {
        actor: step.actor.clone(),
        name: step.name.clone(),
        choices: step.choices.clone(),
    };
    let script = trace.steps.iter().map(as_move).collect_vec();
    let play = |blame| {
        let slice = Slice::new(&code, &goal, bounds_of(trace), assumptions.clone(), blame, Extent::Whole);
        let table = TermTable::new();
        let mut player = Player::new(&slice, &table, budget);
        player.play(&script, Manner::Adaptive).map(|execution| narrate(&mut player.stepper, &execution))
    };
    // The way to its own violation may lead past that of another culprit.
    let own =
        Owner::all(model).filter(|owner| goal.has_many_culprits() && owner.name(model) == trace.culprit);
    let own = own.filter_map(|culprit| play(Blame::Only(culprit)).ok()).next();
    Ok(match own.map_or_else(|| play(Blame::ALL), Ok) {
        Ok(told) => Replay::Violates(Box::new(Trace {
            obligation: finding.id,
            key: finding.key,
            smallest: trace.smallest,
            ..told
        })),
        Err(Some(Stray { step, reason })) => {
            Replay::Blocked { step, reason: reason + &renaming_caveat(model, trace) }
        }
        Err(None) => Replay::Harmless,
    })
}

/// A step is known by its id, so a renaming stops a trace just as a repair does.
fn renaming_caveat(model: &Model, trace: &Trace) -> String {
    let anchors = trace.steps.iter().map(|step| &step.name.anchor).unique();
    match anchors.filter(|anchor| Owner::all(model).all(|owner| owner.name(model) != *anchor)).join(", ") {
        missing if missing.is_empty() => missing,
        missing => format!(". The model no longer has {missing}; after a mere renaming, the bug remains"),
    }
}

/// An id's last part shifts when a requirement is put before it, so the key has the last word.
fn find_target(code: &Code<'_>, trace: &Trace) -> Result<Target, CheckError> {
    let mut targets = target::obligations(code, &code.model.obligations());
    targets.extend(target::hazards(code, false));
    let same_id = |target: &Target| target.finding.id == trace.obligation;
    let same_key = |target: &Target| {
        trace.key.is_some()
            && target.finding.key == trace.key
            && target.finding.id.family() == trace.obligation.family()
    };
    let found = targets.into_iter().filter(|target| same_id(target) || same_key(target));
    let best = found.min_by_key(|target| (!same_key(target), !same_id(target)));
    best.ok_or_else(|| CheckError::Usage(format!("{} is no longer in the model", trace.obligation)))
}

/// Positions are ranked up to the requests of the search, which may be more than the trace uses.
fn bounds_of(trace: &Trace) -> Bounds {
    let ranks = trace
        .steps
        .iter()
        .flat_map(|step| &step.choices)
        .filter_map(|choice| choice.answer.parse::<u32>().ok());
    let requests = ranks.filter(|&rank| rank <= Bounds::MAX).fold(trace.bounds.requests, u32::max);
    Bounds {
        requests: requests.clamp(1, Bounds::MAX),
        keys: trace.bounds.keys.clamp(1, Bounds::MAX),
        ..Bounds::default()
    }
}
