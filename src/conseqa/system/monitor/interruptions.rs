//! What an interrupted attempt has committed, and what the next attempt at its message makes of that.

use crate::conseqa::system::code::ir::{HandlerId, Op};
use crate::conseqa::system::event::{Detail, Event, Parties};
use crate::conseqa::system::fact::Owner;
use crate::conseqa::system::record::records;
use crate::conseqa::system::slice::Slice;
use crate::conseqa::system::space::Space;
use crate::conseqa::system::step::Stepper;
use crate::conseqa::system::value::Value;
use crate::conseqa::system::world::World;
use crate::finding::trace::Ending;

/// How an attempt stands to a commit: it made it, an interrupted attempt did, or it failed to repeat that.
pub const COMMITTED: Value = Value::number(0);
const INHERITED: Value = Value::number(1);
pub const REJECTED: Value = Value::number(2);

/// The monitor's two notes on a message.
const INTERRUPTED: Value = Value::number(0);
const DONE: Value = Value::number(1);

records! {
    struct Commit {
        body: Value,
        signature: Value,
        clock: Value,
    }

    /// An entry of an attempt's memo.
    struct Memo {
        role: Value,
        commit: Commit,
    }
}

pub fn watch(slice: &mut Slice<'_>, subjects: &[HandlerId]) {
    slice.key_by_message(subjects);
    slice.watch_steps(subjects, |handler, pc| {
        handler.work_at(pc).is_some()
            || handler
                .body_at(pc)
                .is_some_and(|body| body.first == pc || body.has_guard() || body.can_collide())
    });
    for &id in subjects {
        let handler = &slice.code.handlers[id];
        slice.parts[id].owed = handler.bodies.iter().map(|body| handler.owed_after(body)).collect();
    }
}

pub fn observe(step: &mut Stepper<'_>, event: Event) {
    match event {
        Event::Started { .. } => {
            let key = message_key(step, step.me, INTERRUPTED);
            step.recall(key).iter().for_each(|&commit| remember(step, INHERITED, commit));
        }
        Event::Committed { body, .. } => on_commit(step, body),
        Event::Recovered { body } => finish(step, Owner::Transaction(step.handler().bodies[body].id)),
        Event::Rejected { body, .. } => {
            finish(step, Owner::Transaction(step.handler().bodies[body].id));
            if let Some(clock) = earlier_commit(step, body) {
                remember(step, REJECTED, Commit { body: Value::number(body), signature: Value::NONE, clock });
            }
        }
        Event::Sent { effect, .. } | Event::Called { effect, .. } => finish(step, Owner::Effect(effect)),
        Event::Ended { attempt, how: Ending::Completed } => check_owed_work(step, attempt, REJECTED),
        Event::Ended { attempt, how } if leaves_work(step, attempt, how) => {
            step.situation();
            let key = message_key(step, attempt, INTERRUPTED);
            commits(step, attempt, COMMITTED).for_each(|commit| step.note(key, commit));
        }
        _ => {}
    }
}

/// Whether an attempt that ends in this way is interrupted with more to do than to complete.
pub fn leaves_work(step: &Stepper<'_>, attempt: usize, how: Ending) -> bool {
    matches!(how, Ending::Crashed | Ending::Aborted | Ending::Abandoned)
        && !matches!(step.handler_of(attempt).code[step.world.attempts[attempt].pc()].op, Op::Complete)
}

/// Whether an attempt that committed has been interrupted, and something may still come of it.
pub fn is_remembered(step: &mut Stepper<'_>, world: &World) -> bool {
    let mut keys = world.entries(Space::WATCH).iter().map(|entry| entry.key);
    keys.any(|key| step.terms.parts(key).last() == Some(&INTERRUPTED))
}

/// The clock at which an interrupted attempt at this message committed the body.
pub fn earlier_commit(step: &mut Stepper<'_>, body: usize) -> Option<Value> {
    commits(step, step.me, INHERITED).find(|commit| commit.body.index() == body).map(|commit| commit.clock)
}

/// Flags work that the attempt's commits of this role owe, unless another attempt can still do it.
pub fn check_owed_work(step: &mut Stepper<'_>, attempt: usize, role: Value) {
    let job = *step.world.job_of(attempt);
    let at_message = |other: usize| {
        let theirs = step.world.job_of(other);
        other != attempt
            && step.world.attempts[other].is_running()
            && (theirs.handler, theirs.message) == (job.handler, job.message)
    };
    if (0..step.world.attempts.len()).any(at_message) {
        return;
    }
    let key = message_key(step, attempt, DONE);
    let done = step.recall::<Value>(key);
    for Commit { body, clock, .. } in commits(step, attempt, role) {
        let mut owed = step.slice.parts[job.handler()].owed[body.index()].iter();
        if let Some(&work) = owed.find(|&&work| !done.contains(&Space::token(work))) {
            let culprit = Owner::Transaction(step.handler_of(attempt).bodies[body.index()].id);
            step.violate(culprit, Some(clock), Detail::Undone(work), |Parties { culprit, work, .. }| {
                format!("{culprit} commits, but after the interruption {work} never runs.")
            });
        }
    }
}

fn message_key(step: &mut Stepper<'_>, attempt: usize, note: Value) -> Value {
    let job = *step.world.job_of(attempt);
    step.note_key(job.message, &[Value::number(job.handler()), note])
}

fn remember(step: &mut Stepper<'_>, role: Value, commit: Commit) {
    let memo = &mut step.world.attempts[step.me].memo;
    *memo = step.terms.include(*memo, Memo { role, commit });
}

fn commits<'s>(
    step: &mut Stepper<'s>,
    attempt: usize,
    role: Value,
) -> impl Iterator<Item = Commit> + use<'s> {
    let memo = step.terms.records::<Memo>(step.world.attempts[attempt].memo);
    memo.iter().filter(move |memo| memo.role == role).map(|memo| memo.commit)
}

fn finish(step: &mut Stepper<'_>, work: Owner) {
    if step.part().owed.iter().any(|owed| owed.contains(&work)) {
        let key = message_key(step, step.me, DONE);
        step.note(key, Space::token(work));
    }
}

fn on_commit(step: &mut Stepper<'_>, body: usize) {
    let owner = Owner::Transaction(step.handler().bodies[body].id);
    finish(step, owner);
    let signature = step.signature();
    for earlier in commits(step, step.me, INHERITED).filter(|commit| commit.body.index() == body) {
        if step.writes_differ(earlier.signature, signature) {
            step.violate(owner, Some(earlier.clock), Detail::None, resumed_differently);
        }
    }
    remember(step, COMMITTED, Commit { body: Value::number(body), signature, clock: step.clock() });
}

fn resumed_differently(Parties { second, culprit, .. }: &Parties<'_>) -> String {
    format!("{second} resumes after an interruption and commits {culprit} again, with different writes.")
}
