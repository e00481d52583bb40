//! Two attempts of one class that each do work in another arm of one decision.

use itertools::Itertools;

use crate::conseqa::system::code::Code;
use crate::conseqa::system::code::ir::{HandlerId, Op, Pc};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::record::{Ancestor, Decision, records};
use crate::conseqa::system::slice::{Contest, Slice};
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;

/// Which pairs of arms are rivals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arms {
    /// Neither is that of a retryable error.
    Final,
    /// One is. A call that succeeded is then work of its `ok` arm.
    Retryable,
}

records! {
    struct WorkInArm {
        attempt: Value,
        arm: Value,
        rival: Value,
        clock: Value,
    }
}

pub fn contests(code: &Code<'_>, id: HandlerId, arms: Arms) -> Vec<Contest> {
    let (handler, retrying) = (&code.handlers[id], arms == Arms::Retryable);
    let contest = |decision: Pc| {
        let work = code.work_by_arm(handler, decision);
        let success_works = retrying
            && matches!(handler.code[decision].op, Op::Match { effect, .. } if !code.model.is_side_effect_free(effect));
        let apart = |a: usize, b: usize| a == 0 && success_works || !work[a].is_subset(&work[b]);
        let retryable = |arm| code.is_retryable_arm(handler, decision, arm);
        let rivals = itertools::iproduct!(0..work.len(), 0..work.len())
            .filter(|&(a, b)| {
                a != b && (retryable(a) || retryable(b)) == retrying && apart(a, b) && apart(b, a)
            })
            .collect_vec();
        (!rivals.is_empty()).then_some(Contest { decision, rivals, work })
    };
    handler.pcs().filter_map(contest).collect()
}

/// Those whose culprit can count: the effect that is matched on, or else work in an arm.
pub fn blamed_contests(slice: &Slice<'_>, id: HandlerId, arms: Arms) -> Vec<Contest> {
    let mut contests = contests(slice.code, id, arms);
    contests.retain(|contest| match slice.code.handlers[id].code[contest.decision].op {
        Op::Match { effect, .. } => slice.blames(Owner::Effect(effect)),
        _ => contest.work.iter().flatten().any(|&work| slice.blames(work)),
    });
    contests
}

pub fn watch(slice: &mut Slice<'_>, id: HandlerId, arms: Arms) {
    let handler = &slice.code.handlers[id];
    slice.parts[id].contests = blamed_contests(slice, id, arms);
    let decisions = slice.parts[id].contests.iter().map(|contest| contest.decision).collect_vec();
    if decisions.iter().any(|&pc| matches!(handler.code[pc].op, Op::Branch { .. })) {
        slice.blame_the_later();
    }
    for pc in decisions.iter().flat_map(|&decision| handler.reachable(decision)) {
        slice.parts[id].watched[pc] |= handler.work_at(pc).is_some() || decisions.contains(&pc);
        if let Some(op) = handler.row_op_at(pc).filter(|op| op.writes()) {
            slice.need_object(op.object);
        }
    }
}

/// Numbers the attempt within its class, and makes it the root of a lineage.
pub fn join_class(step: &mut Stepper<'_>, class: Value) {
    let counter = step.note_key(class, &[Value::NONE]);
    let attempt = Value::number(step.world.get(Space::WATCH, counter).index() + 1);
    step.world.set(Space::WATCH, counter, attempt);
    if attempt.index() > 1 {
        step.situation();
    }
    let lineage = &mut step.world.attempts[step.me].lineage;
    *lineage = step.terms.push(*lineage, Ancestor { class, attempt, chain: Value::NONE });
}

/// The watched instruction at which the event changes something, and the transaction or effect that does.
pub fn work_done(step: &Stepper<'_>, event: Event) -> Option<(Pc, Owner)> {
    let (pc, owner) = match event {
        Event::Committed { body, changes } => {
            let body = &step.handler().bodies[body];
            let works = !changes.is_none() || body.sends().next().is_some();
            works.then_some((body.commit, Owner::Transaction(body.id)))?
        }
        Event::Called { effect, .. } if step.code.model.is_side_effect_free(effect) => return None,
        Event::Sent { pc, effect, .. } | Event::Called { pc, effect, .. } => (pc, Owner::Effect(effect)),
        _ => return None,
    };
    step.part().watched[pc].then_some((pc, owner))
}

pub fn count_work(step: &mut Stepper<'_>, (pc, work): (Pc, Owner)) {
    // What a commit sends counts as part of the commit.
    if step.handler().work_at(pc) != Some(work) {
        return;
    }
    for &Decision { pc, arm } in step.terms.records(step.world.attempts[step.me].arms) {
        for contest in step.part().contests.iter().filter(|contest| contest.decision == pc.index()) {
            let rivals = contest.rivals.iter();
            rivals
                .filter(|&&(mine, other)| mine == arm.index() && !contest.work[other].contains(&work))
                .for_each(|&rival| work_in_arm(step, contest.decision, rival, work));
        }
    }
}

/// Counts the effect that returned `ok` as work of the `ok` arm.
pub fn count_success(step: &mut Stepper<'_>, decision: Pc) {
    let Op::Match { effect, .. } = step.handler().code[decision].op else { return };
    let contests = step.part().contests.iter().filter(|contest| contest.decision == decision);
    for &rival in contests.flat_map(|contest| &contest.rivals) {
        if rival.0 == 0 && !step.code.model.is_side_effect_free(effect) {
            work_in_arm(step, decision, rival, Owner::Effect(effect));
        }
    }
}

fn work_in_arm(step: &mut Stepper<'_>, decision: Pc, (arm, rival): (usize, usize), work: Owner) {
    let (arm, rival) = (Value::number(arm), Value::number(rival));
    for &Ancestor { class, attempt, chain } in step.terms.records(step.world.attempts[step.me].lineage) {
        let key = step.note_key(class, &[chain, step.site(decision), Value::TRUE]);
        let mut others = step.recall::<WorkInArm>(key).iter().filter(|other| other.attempt != attempt);
        if let Some(other) = others.find(|other| (other.arm, other.rival) == (rival, arm)) {
            let culprit = match step.handler().code[decision].op {
                Op::Match { effect, .. } => Owner::Effect(effect),
                _ => work,
            };
            step.violate(culprit, Some(other.clock), Detail::None, sentence);
        }
        step.note(key, WorkInArm { attempt, arm, rival, clock: step.clock() });
    }
}

fn sentence(Parties { first, second, .. }: &Parties<'_>) -> String {
    format!("{first} and {second} handle one request, but decide differently, and each acts on its decision.")
}
