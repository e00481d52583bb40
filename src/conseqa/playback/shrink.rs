//! Makes a trace short and easy to follow.

use super::player::{Manner, Player};
use super::script::{Move, attempt_uid, script_of, step_name};
use crate::conseqa::system::Taken;
use crate::conseqa::system::event::Event;
use crate::conseqa::system::record::Wait;
use crate::finding::trace::StepKind;

/// Drops each step that the violation does not need, and keeps one actor's steps together.
pub fn shrink(player: &mut Player<'_>, steps: Vec<Taken>) -> Vec<Taken> {
    let mut best = Best { script: script_of(player.stepper.code, &steps), steps };
    loop {
        best.gather(player);
        let before = best.script.len();
        best.drop_steps(player);
        if best.script.len() == before {
            best.prefer_success(player);
            best.show_waits(player);
            return best.steps;
        }
    }
}

struct Best {
    script: Vec<Move>,
    steps: Vec<Taken>,
}

impl Best {
    fn adopt(&mut self, player: &mut Player<'_>, script: &[Move]) -> bool {
        let Ok(steps) = player.play(script, Manner::Exact) else { return false };
        *self = Self { script: script_of(player.stepper.code, &steps), steps };
        true
    }

    /// An attempt's steps follow from one another, so only its last one, or a fault, can go.
    fn drop_steps(&mut self, player: &mut Player<'_>) {
        for at in (0..self.script.len()).rev() {
            let Some((dropped, later)) = self.script.get(at..).and_then(<[Move]>::split_first) else {
                continue;
            };
            let goes_on =
                later.iter().any(|next| next.actor == dropped.actor && next.name.kind != StepKind::Crash);
            if goes_on
                && !matches!(
                    dropped.name.kind,
                    StepKind::Stale | StepKind::Publish | StepKind::Effect | StepKind::Wait
                )
            {
                continue;
            }
            // A later step may now be the first to meet a question that the dropped one answered.
            let mut script = [&self.script[..at], later].concat();
            script[at..].iter_mut().for_each(|next| next.choices.extend_from_slice(&dropped.choices));
            self.adopt(player, &script);
        }
    }

    /// A second charge that is declined would hide the point.
    fn prefer_success(&mut self, player: &mut Player<'_>) {
        for at in 0..self.script.len() {
            let mut script = self.script.clone();
            let Some(next) = script.get_mut(at).filter(|next| next.name.kind == StepKind::Effect) else {
                continue;
            };
            if next.choices.iter().any(|choice| choice.answer != "ok") {
                // With no answer given, the first is taken: `ok`, or no.
                next.choices.clear();
                self.adopt(player, &script);
            }
        }
    }

    /// Before each step that closes a deadlock, the others on the cycle are shown to wait.
    fn show_waits(&mut self, player: &mut Player<'_>) {
        let code = player.stepper.code;
        let steps: Vec<&Taken> = self.steps.iter().filter(|taken| taken.log.kind.is_some()).collect();
        let mut script = Vec::new();
        for (taken, next) in steps.iter().zip(&self.script) {
            for event in &taken.log.events {
                let Event::Deadlocked { cycle } = *event else { continue };
                for wait in player.stepper.terms.records::<Wait>(cycle)[1..].iter().rev() {
                    let waiter = taken.before.attempts[wait.attempt.index()];
                    let handler = &code.handlers[taken.before.jobs[waiter.job()].handler()];
                    let own = steps.iter().position(|step| attempt_uid(step) == Some(waiter.uid));
                    script.extend(own.map(|own| Move {
                        actor: self.script[own].actor.clone(),
                        name: step_name(code, handler, waiter.pc(), StepKind::Wait),
                        choices: next.choices.clone(),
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
        while at < self.script.len() {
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
