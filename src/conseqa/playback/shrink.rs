//! Makes a trace short and easy to follow.

use std::borrow::Borrow;
use std::rc::Rc;

use super::player::{Manner, Player};
use super::script::{Labels, Move, attempt_uid, labelled_script, script_of, step_name};
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::Event;
use crate::conseqa::system::record::Wait;
use crate::finding::trace::StepKind;

/// From this many moves on, a replay for each would take long.
const LONG: usize = 128;
/// A long trace gets this many replayed steps for each of its own, and then stays as it is.
const EFFORT: usize = 6;

/// Drops each step that the violation does not need, and keeps one actor's steps together.
pub fn shrink(player: &mut Player<'_>, steps: Vec<Taken>) -> Vec<Taken> {
    let effort = if steps.len() < LONG { usize::MAX } else { EFFORT * steps.len() + LONG * LONG / 4 };
    let mut best = Best::new(player, steps.into_iter().map(Rc::new).collect(), effort);
    if let Some(script) = without_terminals(&best.script) {
        best.adopt(player, &script);
    }
    loop {
        best.gather(player);
        let before = best.script.len();
        best.drop_steps(player);
        if best.script.len() == before {
            best.effort = best.effort.max(EFFORT * before);
            best.prefer_success(player);
            best.show_waits(player);
            return best.steps.into_iter().map(Rc::unwrap_or_clone).collect();
        }
    }
}

/// Few violations need an attempt to end. `None` for a script that is short enough to try each end by itself.
pub fn without_terminals<M: Borrow<Move> + Clone>(script: &[M]) -> Option<Vec<M>> {
    let (last, earlier) = script.split_last().filter(|_| script.len() >= LONG)?;
    let needed = |next: &&M| M::borrow(next).name.detail.as_deref() != Some("complete");
    Some(earlier.iter().filter(needed).chain([last]).cloned().collect())
}

/// The search leaves a flag open if no branch on it matters. Each gets the value that makes the trace shorter.
pub fn choose_open_flags(player: &mut Player<'_>, searched: &[Move], mut steps: Vec<Taken>) -> Vec<Taken> {
    let is_open =
        |question: &str| searched.iter().flat_map(|next| &next.choices).all(|it| it.question != question);
    let mut script = script_of(player.stepper.code, &steps);
    let flags = script.iter().flat_map(|next| next.choices.iter().map(move |choice| (next, choice)));
    let flags = flags.filter(|(next, choice)| {
        !next.which().is_empty() && choice.answer == "false" && is_open(&choice.question)
    });
    for (which, question) in
        flags.map(|(next, choice)| (next.which().to_owned(), choice.question.clone())).collect::<Vec<_>>()
    {
        let mut other = script.clone();
        let choices =
            other.iter_mut().filter(|next| next.which() == which).flat_map(|next| &mut next.choices);
        choices.filter(|choice| choice.question == question).for_each(|choice| choice.answer = "true".into());
        if let Some(shorter) =
            player.play(&other, Manner::Adaptive).ok().filter(|other| other.len() < steps.len())
        {
            (script, steps) = (script_of(player.stepper.code, &shorter), shorter);
        }
    }
    steps
}

struct Best {
    script: Vec<Rc<Move>>,
    steps: Vec<Rc<Taken>>,
    labels: Labels,
    /// How many more steps it may replay.
    effort: usize,
}

impl Best {
    fn new(player: &Player<'_>, steps: Vec<Rc<Taken>>, effort: usize) -> Self {
        let (script, labels) = labelled_script(player.stepper.code, &steps);
        Self { script: script.into_iter().map(Rc::new).collect(), steps, labels, effort }
    }

    /// Only the moves from the first that differs are played again.
    fn adopt(&mut self, player: &mut Player<'_>, script: &[Rc<Move>]) -> bool {
        let same = self.script.iter().zip(script).take_while(|(old, new)| Rc::ptr_eq(old, new)).count();
        if self.effort == 0 || same == self.script.len() {
            return false;
        }
        let mut ends = self.steps.iter().zip(1..).filter(|(taken, _)| taken.log.kind.is_some());
        let kept = same.checked_sub(1).and_then(|last| ends.nth(last)).map_or(0, |(_, end)| end);
        let played = player.branch_off(&self.steps, &self.labels, kept, &script[same..]);
        self.effort = self.effort.saturating_sub(player.tries());
        played.map(|steps| *self = Self::new(player, steps, self.effort)).is_some()
    }

    /// An attempt's steps follow from one another, so only its last one, or a fault, can go.
    fn drop_steps(&mut self, player: &mut Player<'_>) {
        for at in (0..self.script.len()).rev() {
            let Some((dropped, later)) = self.script.get(at..).and_then(<[_]>::split_first) else {
                continue;
            };
            let goes_on =
                later.iter().any(|next| next.actor == dropped.actor && next.name.kind != StepKind::Crash);
            if self.effort == 0
                || goes_on
                    && !matches!(
                        dropped.name.kind,
                        StepKind::Stale | StepKind::Publish | StepKind::Effect | StepKind::Wait
                    )
            {
                continue;
            }
            // A later step may now be the first to meet a question that the dropped one answered.
            let mut script = [&self.script[..at], later].concat();
            for next in script[at..].iter_mut().filter(|_| !dropped.choices.is_empty()) {
                Rc::make_mut(next).choices.extend_from_slice(&dropped.choices);
            }
            self.adopt(player, &script);
        }
    }

    /// A second charge that is declined would hide the point.
    fn prefer_success(&mut self, player: &mut Player<'_>) {
        for at in 0..self.script.len() {
            let Some(next) = self.script.get(at).filter(|next| next.name.kind == StepKind::Effect) else {
                continue;
            };
            if next.choices.iter().any(|choice| choice.answer != "ok") {
                // With no answer given, the first is taken: `ok`, or no.
                let mut script = self.script.clone();
                Rc::make_mut(&mut script[at]).choices.clear();
                self.adopt(player, &script);
            }
        }
    }

    /// Before each step that closes a deadlock, the others on the cycle are shown to wait.
    fn show_waits(&mut self, player: &mut Player<'_>) {
        let code = player.stepper.code;
        let steps: Vec<&Rc<Taken>> = self.steps.iter().filter(|taken| taken.log.kind.is_some()).collect();
        let mut script = Vec::new();
        for (taken, next) in steps.iter().zip(&self.script) {
            for event in &taken.log.events {
                let Event::Deadlocked { cycle } = *event else { continue };
                for wait in player.stepper.terms.records::<Wait>(cycle)[1..].iter().rev() {
                    let waiter = taken.before.attempts[wait.attempt.index()];
                    let handler = &code.handlers[taken.before.jobs[waiter.job()].handler()];
                    let own = steps.iter().position(|step| attempt_uid(step) == Some(waiter.uid));
                    script.extend(own.map(|own| {
                        Rc::new(Move {
                            actor: self.script[own].actor.clone(),
                            name: step_name(code, handler, waiter.pc(), StepKind::Wait),
                            choices: next.choices.clone(),
                        })
                    }));
                }
            }
            script.push(next.clone());
        }
        if script.len() > self.script.len() {
            self.adopt(player, &script);
        }
    }

    fn gather(&mut self, player: &mut Player<'_>) {
        let mut at = 1;
        while at < self.script.len() && self.effort > 0 {
            let previous = &self.script[at - 1].actor;
            let own_next = self.script[at..].iter().position(|next| next.actor == *previous);
            if let Some(distance) = own_next.filter(|&distance| distance > 0) {
                let mut script = self.script.clone();
                script[at..=at + distance].rotate_right(1);
                if !self.adopt(player, &script) {
                    self.postpone(player, at, at + distance);
                }
            }
            at += 1;
        }
    }

    /// Moves the run of steps that ends before `end` up to its actor's next step, if nothing needs it earlier.
    fn postpone(&mut self, player: &mut Player<'_>, end: usize, next: usize) {
        let actor = &self.script[end - 1].actor;
        let length = self.script[..end].iter().rev().take_while(|earlier| earlier.actor == *actor).count();
        let mut script = self.script.clone();
        script[end - length..next].rotate_left(length);
        self.adopt(player, &script);
    }
}
