//! Who can move.

use smallvec::SmallVec;

use super::World;
use super::action::Action;
use super::actor::{Actor, Next, Phase, Standing};
use super::needs;
use super::scenario::Scenario;
use crate::sketch::compile::Sketch;
use crate::sketch::db::{self, Level, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Ready,
    /// It can move, but nothing waits for it.
    Optional,
    /// For a lock.
    Waiting,
    /// In this many milliseconds.
    Due(i64),
    /// It is over, or other work must finish first.
    Dormant,
}

/// All that scheduling must know of an actor.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub activity: Activity,
    pub is_alone: bool,
    pub attempts: u8,
    pub can_time_out: bool,
    pub can_be_duplicated: bool,
    pub interest: u128,
    pub is_serializable: bool,
}

/// How one actor holds up the statement that another waits in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    No,
    /// By the session of an attempt that is in a `call`, which PostgreSQL sees as idle.
    ByCaller,
    ByLastAttempt,
}

impl Status {
    pub fn of(sketch: &Sketch, scenario: &Scenario, actor: &Actor) -> Self {
        let next = actor.attempts().last().map(|attempt| &attempt.next);
        let activity = match (&actor.phase, next) {
            (Phase::Over, _) => Activity::Dormant,
            (Phase::Queued { after, .. }, _) if !after.is_empty() || actor.ahead > Some(0) => {
                Activity::Dormant
            }
            (Phase::Queued { due: due @ 1.., .. }, _) | (_, Some(Next::Wake(due @ 1..))) => {
                Activity::Due(*due)
            }
            (_, Some(Next::Resume(_))) => Activity::Waiting,
            _ if matches!(actor.standing, Standing::Late { .. }) => Activity::Optional,
            _ => Activity::Ready,
        };
        let has_started = actor.is_retry || !matches!(actor.phase, Phase::Queued { .. });
        let mut transactions = actor.attempts().iter().filter_map(|attempt| attempt.transaction.as_ref());
        Self {
            activity,
            is_alone: actor.standing == Standing::Alone,
            attempts: actor.attempts().len() as u8,
            can_time_out: next.and_then(Next::call).is_some(),
            can_be_duplicated: has_started && scenario.may_duplicate(sketch, actor),
            interest: needs::interest(actor),
            is_serializable: transactions.any(|open| open.level == Level::Serializable),
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = Action> + use<> {
        let crashes = (0..self.attempts).map(|depth| Action::Crash { depth });
        crashes
            .chain(self.can_time_out.then_some(Action::TimeOut))
            .chain(self.can_be_duplicated.then_some(Action::Duplicate))
    }
}

impl Block {
    /// How each of `actors` holds up the one at `waiter`. Among several waiters, that can depend on them all, since
    /// PostgreSQL reorders a queue to undo a deadlock.
    pub fn all(sketch: &Sketch, actors: &[&Actor], waiter: usize) -> Vec<Self> {
        let attempts = actors.iter().enumerate().flat_map(|(at, actor)| {
            let last = actor.attempts().len().saturating_sub(1);
            actor.attempts().iter().enumerate().map(move |(depth, attempt)| (at, depth == last, attempt))
        });
        let (places, sessions): (Vec<_>, Vec<&Session>) =
            attempts.filter_map(|(at, is_last, attempt)| Some(((at, is_last), attempt.session()?))).unzip();
        let me = places.iter().position(|&place| place == (waiter, true)).expect("a waiter has a session");
        let mut blocks = vec![Self::No; actors.len()];
        for (at, is_last) in db::blockers(&sketch.schema, &sessions, me).into_iter().map(|at| places[at]) {
            blocks[at] = blocks[at].max(if is_last { Self::ByLastAttempt } else { Self::ByCaller });
        }
        blocks
    }
}

/// Gives `each` the moves that are no faults, by index into `statuses`. Gives whether they are urgent, so that nothing
/// else can happen first: a waiter goes on as soon as its lock is free.
pub fn ordinary_moves(
    statuses: &[&Status],
    mut block: impl FnMut(usize, usize) -> Block,
    mut each: impl FnMut(usize, Action),
) -> bool {
    let waiters = || (0..statuses.len()).filter(|&at| statuses[at].activity == Activity::Waiting);
    let mut waits: SmallVec<[(usize, usize); 8]> = SmallVec::new();
    let mut is_urgent = false;
    for waiter in waiters() {
        let mut is_free = true;
        for other in (0..statuses.len()).filter(|&other| statuses[other].interest != 0) {
            let block = block(waiter, other);
            is_free &= block == Block::No;
            if block == Block::ByLastAttempt && statuses[other].activity == Activity::Waiting {
                waits.push((waiter, other));
            }
        }
        if is_free {
            each(waiter, Action::Step);
            is_urgent = true;
        }
    }
    if is_urgent {
        return true;
    }
    // There are several if the timer of an earlier round polls for ever.
    let is_alone = |&at: &usize| statuses[at].is_alone && statuses[at].activity == Activity::Ready;
    if (0..statuses.len()).any(|at| is_alone(&at)) {
        (0..statuses.len()).filter(is_alone).for_each(|at| each(at, Action::Step));
        return false;
    }
    let can_move = |&at: &usize| matches!(statuses[at].activity, Activity::Ready | Activity::Optional);
    (0..statuses.len()).filter(can_move).for_each(|at| each(at, Action::Step));
    if waits.len() > 1 {
        waiters().filter(|&at| waits_for_itself(&waits, at)).for_each(|at| each(at, Action::FailAsVictim));
    }
    false
}

fn waits_for_itself(waits: &[(usize, usize)], start: usize) -> bool {
    let mut reached: SmallVec<[usize; 8]> = SmallVec::from_slice(&[start]);
    let mut next = 0;
    while let Some(&from) = reached.get(next) {
        for &(_, to) in waits.iter().filter(|wait| wait.0 == from) {
            if to == start {
                return true;
            }
            if !reached.contains(&to) {
                reached.push(to);
            }
        }
        next += 1;
    }
    false
}

impl World {
    /// The moves that are no faults, by slot, and whether they are urgent.
    pub fn ordinary_moves(&self, sketch: &Sketch, scenario: &Scenario) -> (Vec<(usize, Action)>, bool) {
        let (slots, actors): (Vec<usize>, Vec<&Actor>) =
            self.actors().map(|(slot, actor)| (slot, &**actor)).unzip();
        let statuses: Vec<Status> = actors.iter().map(|actor| Status::of(sketch, scenario, actor)).collect();
        let block = |waiter: usize, other: usize| Block::all(sketch, &actors, waiter)[other];
        let mut moves = Vec::new();
        let is_urgent = ordinary_moves(&statuses.iter().collect::<Vec<_>>(), block, |at, action| {
            moves.push((slots[at], action))
        });
        (moves, is_urgent)
    }
}
