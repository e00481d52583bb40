//! Runs a saved trace on a sketch that may have been edited since.
//!
//! A step is found by what it does, not by where it stands. Steps that the sketch has gained are taken on the way, and
//! those that it has lost are skipped. Whatever is played is a real execution of the sketch as it is now.

use std::collections::HashMap;

use super::names::{self, CALLED, COMMITS, DUPLICATE, JUMP, LATE, RETRY, ROUND, Saved, VICTIM};
use super::player::{Execution, Goal, Move, Played, Player};
use crate::finding::trace::{Event, Step, StepKind, Trace};
use crate::sketch::compile::Sketch;
use crate::sketch::spelling::Speller;
use crate::sketch::world::{Action, Activity, Actor, IdleMove, Mark, Phase, Scenario, Status};

/// How many new steps may stand before a saved one.
const MOST_NEW_STEPS: usize = 20;

pub enum Retraced {
    Shows(Execution, Mark),
    Blocked { step: usize, reason: String },
    Harmless,
}

enum Stop {
    Shows(Mark),
    Blocked(String),
}

impl From<&str> for Stop {
    fn from(reason: &str) -> Self {
        Self::Blocked(reason.to_owned())
    }
}

struct Retracer<'a> {
    player: Player<'a>,
    goal: &'a Goal<'a>,
    /// The slot and depth of each running attempt, by its name in the trace.
    places: HashMap<&'a str, (usize, usize)>,
    last_slot: usize,
}

pub fn retrace<'a>(
    sketch: &'a Sketch,
    scenario: &Scenario,
    goal: &'a Goal<'a>,
    trace: &'a Trace,
) -> Retraced {
    let mut retracer = Retracer::new(sketch, scenario, goal, trace);
    for (index, step) in trace.steps.iter().enumerate() {
        match retracer.perform(step, &trace.steps[index + 1..]) {
            Ok(()) => {}
            Err(Stop::Shows(mark)) => return Retraced::Shows(retracer.player.at.execution, mark),
            Err(Stop::Blocked(reason)) => return Retraced::Blocked { step: index, reason },
        }
    }
    match goal.needs_end.then(|| retracer.run_until(None)) {
        Some(Err(Stop::Shows(mark))) => Retraced::Shows(retracer.player.at.execution, mark),
        Some(Ok(())) => match retracer.player.shown_at_end(goal) {
            Some(mark) => Retraced::Shows(retracer.player.at.execution, mark),
            None => Retraced::Harmless,
        },
        _ => Retraced::Harmless,
    }
}

/// The execution up to the first saved step that cannot happen, whether or not it violates.
pub fn retrace_as_far<'a>(
    sketch: &'a Sketch,
    scenario: &Scenario,
    goal: &'a Goal<'a>,
    trace: &'a Trace,
) -> Execution {
    let mut retracer = Retracer::new(sketch, scenario, goal, trace);
    let mut steps = trace.steps.iter().enumerate();
    if steps.all(|(index, step)| retracer.perform(step, &trace.steps[index + 1..]).is_ok()) && goal.needs_end
    {
        let _ = retracer.run_until(None);
    }
    retracer.player.at.execution
}

impl<'a> Retracer<'a> {
    fn new(sketch: &'a Sketch, scenario: &Scenario, goal: &'a Goal<'a>, trace: &Trace) -> Self {
        let set_up = trace.steps.iter().filter(|step| step.name.kind == StepKind::Scenario);
        let mut decider = Saved {
            choices: set_up.flat_map(|step| step.choices.clone()).collect(),
            speller: Speller::default(),
        };
        let player = Player::new(sketch, scenario, &goal.properties, &mut decider);
        Self { player, goal, places: HashMap::new(), last_slot: 0 }
    }

    fn perform(&mut self, step: &'a Step, later: &[Step]) -> Result<(), Stop> {
        let mut decider = Saved {
            choices: step.choices.clone(),
            speller: Speller { elapsed: self.player.at.world.elapsed },
        };
        let detail = step.name.detail.as_deref();
        if step.name.kind != StepKind::Resume && detail != Some(CALLED) && !self.is_next_and_local(step) {
            self.let_waiters_go_on()?;
        }
        match step.name.kind {
            StepKind::Scenario => self.check(),
            // A round is played with the start of its timer, unless its jump of the clock is the last step.
            StepKind::Round if later.is_empty() => self.run_until(None),
            StepKind::Round => Ok(()),
            StepKind::Clock if detail == Some(JUMP) => {
                let (saved, jumps) = (step.name.anchor.parse().unwrap_or(0), self.player.sketch.jumps());
                let jump = jumps
                    .iter()
                    .find(|&&jump| jump >= saved)
                    .or(jumps.last())
                    .ok_or("the sketch has no duration")?;
                self.play(&Move::Jump(*jump))
            }
            StepKind::Clock => {
                let idle = Move::Idle(IdleMove::Share);
                self.run_until(Some(&idle))?;
                self.play(&idle)
            }
            StepKind::Replica if self.player.at.world.storage.replica.is_some() == step.fault => Ok(()),
            StepKind::Replica => self.play(&Move::SwitchReplica),
            StepKind::Start => self.start(step, &mut decider),
            StepKind::Crash => {
                let (slot, depth) = self.place(step)?;
                let orphan = self.player.at.world.actors.len();
                for place in self.places.values_mut().filter(|place| place.0 == slot && place.1 > depth) {
                    *place = (orphan, place.1 - depth - 1);
                }
                self.act(slot, Action::Crash { depth: depth as u8 }, &mut decider)
            }
            _ => self.take(step, later, &mut decider),
        }
    }

    fn place(&self, step: &Step) -> Result<(usize, usize), Stop> {
        self.places
            .get(step.actor.as_str())
            .copied()
            .ok_or_else(|| Stop::Blocked(format!("{} has already ended", step.actor)))
    }

    fn next_of(&self, step: &Step) -> Result<(StepKind, String), Stop> {
        let (slot, _) = self.place(step)?;
        let attempt = self
            .player
            .at
            .world
            .actor(slot)
            .and_then(|actor| actor.attempts().last())
            .ok_or("it has already ended")?;
        Ok(names::next_step(self.player.sketch, attempt))
    }

    /// Such a step may come before an urgent one.
    fn is_next_and_local(&self, step: &Step) -> bool {
        matches!(
            step.name.kind,
            StepKind::Terminal
                | StepKind::Send
                | StepKind::Start
                | StepKind::Crash
                | StepKind::Commit
                | StepKind::Rollback
        ) && self.place(step).map_or(step.name.detail.as_deref() != Some(DUPLICATE), |(slot, _)| {
            self.player.is_local(slot, step.name.kind == StepKind::Crash)
        })
    }

    fn let_waiters_go_on(&mut self) -> Result<(), Stop> {
        while let (moves, true) = self.player.ordinary_moves() {
            self.act(
                moves[0].0,
                Action::Step,
                &mut Saved { choices: Vec::new(), speller: Speller::default() },
            )?;
        }
        Ok(())
    }

    fn take(&mut self, step: &Step, later: &[Step], decider: &mut Saved) -> Result<(), Stop> {
        let kind = if step.name.kind == StepKind::Timeout { StepKind::Call } else { step.name.kind };
        let (wanted, next, (slot, _)) =
            ((kind, step.name.anchor.clone()), self.next_of(step)?, self.place(step)?);
        let is_found =
            next == wanted || kind != StepKind::Resume && self.look_ahead(step, &wanted, decider)?;
        if !is_found {
            let comes_later = later.iter().any(|later| {
                later.actor == step.actor && (later.name.kind, &later.name.anchor) == (next.0, &next.1)
            });
            let is_gone = match kind {
                StepKind::Statement => !self.has_statement(&step.name.anchor),
                StepKind::Send | StepKind::Call => self.player.sketch.named(&step.name.anchor).is_none(),
                _ => comes_later,
            };
            match (is_gone || kind == StepKind::Resume, next.0 == kind && !comes_later) {
                (true, true) => {}
                (true, false) => return Ok(()),
                (false, _) => {
                    return Err(Stop::Blocked(format!(
                        "{} now goes another way: {}",
                        step.actor,
                        in_words(&next)
                    )));
                }
            }
        }
        let action = match (step.name.kind, step.name.detail.as_deref()) {
            (StepKind::Timeout, _) => Action::TimeOut,
            (_, Some(VICTIM)) => Action::FailAsVictim,
            _ => Action::Step,
        };
        self.act(slot, action, decider)?;
        if step.name.detail.as_deref() == Some(COMMITS)
            && self.next_of(step).is_ok_and(|next| next.0 == StepKind::Commit)
        {
            self.act(slot, Action::Step, decider)?;
        }
        Ok(())
    }

    /// Takes the attempt's steps up to the wanted one, or none at all if that does not come.
    fn look_ahead(
        &mut self,
        step: &Step,
        wanted: &(StepKind, String),
        decider: &mut Saved,
    ) -> Result<bool, Stop> {
        let (position, places, (slot, _)) = (self.player.at.clone(), self.places.clone(), self.place(step)?);
        let mut wait = None;
        for _ in 0..MOST_NEW_STEPS {
            match self.act(slot, Action::Step, decider).and_then(|()| self.next_of(step)) {
                Ok(next) if next == *wanted => return Ok(true),
                Ok(_) => {}
                Err(Stop::Blocked(reason)) => {
                    wait = self
                        .player
                        .status(slot)
                        .filter(|status| status.activity == Activity::Waiting)
                        .map(|_| reason);
                    break;
                }
                Err(shows) => return Err(shows),
            }
        }
        (self.player.at, self.places) = (position, places);
        match wait
            .filter(|_| self.player.status(slot).is_some_and(|status| status.activity == Activity::Waiting))
        {
            Some(reason) => Err(Stop::Blocked(reason)),
            None => Ok(false),
        }
    }

    fn has_statement(&self, text: &str) -> bool {
        let sketch = self.player.sketch;
        sketch
            .functions()
            .flat_map(|(_, function)| &function.reach.statements)
            .any(|&id| names::statement_text(sketch, id) == text)
    }

    fn start(&mut self, step: &'a Step, decider: &mut Saved) -> Result<(), Stop> {
        let detail = step.name.detail.as_deref();
        if detail == Some(CALLED) {
            let depth = self.player.status(self.last_slot).map_or(0, |status| usize::from(status.attempts));
            self.places.extend((depth > 1).then(|| (step.actor.as_str(), (self.last_slot, depth - 1))));
            return Ok(());
        }
        let slot = if let Some(index) = detail.and_then(|detail| detail.strip_prefix(ROUND)?.parse().ok()) {
            self.run_until(Some(&Move::Round(index)))?;
            self.play(&Move::Round(index))?;
            self.player.at.world.actors.len() - 1
        } else if detail == Some(DUPLICATE) {
            let original =
                self.find(step, |_, status| status.can_be_duplicated).ok_or("no duplicate of it can come")?;
            self.act(original, Action::Duplicate, decider)?;
            self.player.at.world.actors.len() - 1
        } else {
            let activity = if detail == Some(LATE) { Activity::Optional } else { Activity::Ready };
            let is_it = |actor: &Actor, status: Status| {
                matches!(actor.phase, Phase::Queued { .. }) && status.activity == activity
            };
            let as_saved = self.find(step, |actor, status| {
                is_it(actor, status) && actor.is_retry == (detail == Some(RETRY))
            });
            as_saved
                .or_else(|| self.find(step, is_it))
                .ok_or_else(|| Stop::Blocked(format!("no {} is ready to start", step.name.anchor)))?
        };
        self.places.insert(&step.actor, (slot, 0));
        self.act(slot, Action::Step, decider)
    }

    /// An actor with the step's handler: in the step's own slot with its arguments, or as near to that as there is.
    fn find(&self, step: &Step, suits: impl Fn(&Actor, Status) -> bool) -> Option<usize> {
        let (sketch, world) = (self.player.sketch, &self.player.at.world);
        let (function, speller) = (sketch.named(&step.name.anchor)?, Speller { elapsed: world.elapsed });
        let saved = step.events.iter().find_map(|event| match event {
            Event::Started { payload, delivery, .. } => Some((payload, *delivery as usize)),
            _ => None,
        });
        let candidates = world.actors().filter(|&(slot, actor)| {
            actor.work.function == function
                && self.player.status(slot).is_some_and(|status| suits(actor, status))
        });
        let distance = |&(slot, actor): &(usize, &std::sync::Arc<Actor>)| {
            let arguments = speller.fields(&sketch.function(function).parameters, &actor.work.arguments);
            let call = speller.call(sketch, function, &actor.work.arguments);
            saved.map_or((!step.description.contains(&call), true), |(payload, own)| {
                (*payload != arguments, slot != own)
            })
        };
        candidates.min_by_key(distance).map(|(slot, _)| slot)
    }

    fn act(&mut self, slot: usize, action: Action, decider: &mut Saved) -> Result<(), Stop> {
        self.player.act(slot, action, decider)?;
        self.last_slot = slot;
        self.check()
    }

    fn play(&mut self, next: &Move) -> Result<(), Stop> {
        self.player.play(next)?;
        self.check()
    }

    fn check(&mut self) -> Result<(), Stop> {
        let world = &self.player.at.world;
        self.places.retain(|_, &mut (slot, depth)| {
            world.actor(slot).is_some_and(|actor| depth < actor.attempts().len())
        });
        self.player.shown_by_last_move(self.goal).map_or(Ok(()), |mark| Err(Stop::Shows(mark)))
    }

    /// What has to happen first stays out of the trace, as long as it changes no data.
    fn run_until(&mut self, wanted: Option<&Move>) -> Result<(), Stop> {
        let (first, mut shown) = (self.player.at.execution.played.len(), None);
        let has_arrived = self.player.run_until(wanted, |player| {
            shown = player.shown_by_last_move(self.goal);
            shown.is_none()
        });
        let is_in_view = |played: &Played| matches!(&played.made, Move::Act(taken) if self.places.values().any(|place| place.0 == taken.slot));
        let is_silent = shown.is_none()
            && self.player.can_be_silent(first)
            && !self.player.at.execution.played[first..].iter().any(is_in_view);
        self.player.at.execution.played[first..].iter_mut().for_each(|played| played.is_silent = is_silent);
        match shown {
            Some(mark) => Err(Stop::Shows(mark)),
            None if has_arrived => Ok(()),
            None => Err("the execution no longer comes to rest before it".into()),
        }
    }
}

fn in_words((kind, anchor): &(StepKind, String)) -> String {
    match kind {
        StepKind::Statement => format!("it runs {anchor}"),
        StepKind::Resume => format!("it waits in {anchor}"),
        StepKind::Commit => "it commits".into(),
        StepKind::Rollback => "it rolls back".into(),
        StepKind::Savepoint => "it leaves a savepoint".into(),
        StepKind::Send => format!("it sends {anchor}"),
        StepKind::Call => format!("it calls {anchor}"),
        StepKind::Cache => format!("it runs cache.{anchor}"),
        StepKind::Sleep | StepKind::Wake => "it sleeps".into(),
        _ => "it ends".into(),
    }
}
