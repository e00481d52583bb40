//! Plays moves on one world, and refuses those that cannot happen.

use std::ops::Range;
use std::sync::Arc;

use crate::search::layered::FaultSystem;
use crate::sketch::compile::Sketch;
use crate::sketch::python::{FunctionId, Mode, Role};
use crate::sketch::space::{Coverage, End, Space, Worker};
use crate::sketch::world::{
    Action, Activity, Decider, Fault, IdleMove, Mark, Needs, Picks, Question, Report, Scenario, Status,
    Stepper, Taken, World,
};

/// How many moves it may take to let an execution run out by itself.
const MOST_UNPLANNED: usize = 20_000;
/// An actor that may be spinning gives way after this many steps.
const LONGEST_TURN: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Act(Taken),
    /// A delay.
    Jump(i64),
    /// A delay stops the replica, and then it catches up.
    SwitchReplica,
    Idle(IdleMove),
    /// Queues the timer with this index among all the rounds.
    Round(u32),
}

#[derive(Clone, Debug)]
pub struct Played {
    pub made: Move,
    /// The slots of the actors that it made.
    pub spawned: Range<usize>,
    /// It changed a row, the cache or the record of calls.
    pub changes_data: bool,
    /// It had to happen, but a trace leaves it out.
    pub is_silent: bool,
}

#[derive(Clone, Debug)]
pub struct Execution {
    /// The scenario's own choices.
    pub picks: Vec<usize>,
    pub played: Vec<Played>,
}

/// What an execution is to show.
pub struct Goal<'a> {
    pub is_met_by: &'a dyn Fn(&Mark) -> bool,
    /// The properties to test on the way.
    pub properties: Vec<FunctionId>,
    /// It can show at an end.
    pub needs_end: bool,
}

impl<'a> Goal<'a> {
    /// For marks like `example`.
    pub fn new(sketch: &Sketch, example: &Mark, is_met_by: &'a dyn Fn(&Mark) -> bool) -> Self {
        let (properties, needs_end) = match *example {
            Mark::Failed { function, .. } => (
                vec![function],
                matches!(sketch.function(function).role, Role::Property { mode: Mode::Eventually, .. }),
            ),
            Mark::Stuck(_) => (Vec::new(), true),
            Mark::Refused { .. } => (sketch.functions().map(|(id, _)| id).collect(), true),
            _ => (Vec::new(), false),
        };
        Self { is_met_by, properties, needs_end }
    }
}

/// An execution so far.
#[derive(Clone)]
pub struct Position {
    pub world: World,
    pub execution: Execution,
    /// Of the last move.
    marks: Vec<Mark>,
    faults: [u32; 3],
}

pub struct Player<'a> {
    pub sketch: &'a Sketch,
    /// Without reductions. It answers what only a search can: whether the actors get nowhere.
    space: Space<'a>,
    worker: Worker,
    pub at: Position,
}

/// Remembers what another decider picks.
struct Recorder<'a>(&'a mut dyn Decider, Vec<usize>);

impl Decider for Recorder<'_> {
    fn pick(&mut self, question: Question<'_>) -> usize {
        let pick = self.0.pick(question);
        self.1.push(pick);
        pick
    }
}

impl<'a> Player<'a> {
    pub fn new(
        sketch: &'a Sketch,
        scenario: &Scenario,
        properties: &[FunctionId],
        decider: &mut dyn Decider,
    ) -> Self {
        let scenario = Scenario { fuses: false, ..scenario.clone() };
        let (mut recorder, mut report) = (Recorder(decider, Vec::new()), Report::default());
        let world = scenario.set_up(sketch, &mut recorder, &mut report).world;
        let execution = Execution { picks: recorder.1, played: Vec::new() };
        let mut space = Space::new(sketch, scenario, 0, properties, Arc::new(Coverage::new(sketch)));
        space.hastens_local_steps = true;
        Self {
            sketch,
            worker: space.worker(),
            space,
            at: Position { world, execution, marks: report.marks, faults: [0; 3] },
        }
    }

    pub fn scenario(&self) -> &Scenario {
        &self.space.scenario
    }

    /// Those that it has used, by [`Fault`].
    pub fn faults(&self) -> [u32; 3] {
        self.at.faults
    }

    pub fn status(&self, slot: usize) -> Option<Status> {
        self.at.world.actor(slot).map(|actor| Status::of(self.sketch, self.scenario(), actor))
    }

    pub fn is_local(&self, slot: usize, is_crash: bool) -> bool {
        let action = if is_crash { Action::Crash { depth: 0 } } else { Action::Step };
        self.at.world.actor(slot).is_some_and(|actor| Needs::of(self.sketch, actor, action).is_local())
    }

    /// The moves of actors that are no faults, and whether they are urgent.
    pub fn ordinary_moves(&self) -> (Vec<(usize, Action)>, bool) {
        self.at.world.ordinary_moves(self.sketch, self.scenario())
    }

    /// An action with the picks that it holds, or another move. The error says why it cannot happen.
    pub fn play(&mut self, wanted: &Move) -> Result<(), &'static str> {
        let (slots, stopped) = (self.at.world.actors.len(), self.at.world.storage.replica.is_some());
        let made = match *wanted {
            Move::Act(Taken { slot, action, ref picks }) => {
                return self.act(slot, action, &mut Picks::following(picks));
            }
            _ if self.at.world.is_halted => return Err("the execution has stopped before it"),
            _ if self.ordinary_moves().1 => return Err("a statement that waited goes on first"),
            Move::Jump(milliseconds) => {
                self.spend(Fault::Delay)?;
                self.at.world.pass(milliseconds);
                wanted.clone()
            }
            Move::SwitchReplica => {
                if !stopped {
                    self.spend(Fault::Delay)?;
                }
                self.at.world.storage = Arc::new(self.at.world.storage.with_replica_switched());
                wanted.clone()
            }
            Move::Idle(_) => {
                let idle = self.free_move().ok_or("time does not pass by itself here")?;
                self.at.world.idle(idle);
                self.at.world.forget_old_gaps(self.sketch);
                Move::Idle(idle)
            }
            Move::Round(_) if self.end().is_none() || !self.has_rounds_left() => {
                return Err("no round of timers is due");
            }
            Move::Round(_) => {
                self.at.world.start_round_timer(self.sketch);
                Move::Round(self.at.world.records.round_runs - 1)
            }
        };
        self.at.marks.clear();
        self.record(made, slots, false);
        Ok(())
    }

    pub fn act(
        &mut self,
        slot: usize,
        action: Action,
        decider: &mut dyn Decider,
    ) -> Result<(), &'static str> {
        may_act(self.sketch, self.scenario(), &self.at.world, slot, action)?;
        action.fault().map_or(Ok(()), |fault| self.spend(fault))?;
        self.at.world.reuse_ticks();
        let (before, mut recorder, mut report) =
            (self.at.world.clone(), Recorder(decider, Vec::new()), Report::default());
        let (sketch, scenario, world) = (self.sketch, &self.space.scenario, &mut self.at.world);
        Stepper { sketch, scenario, world, decider: &mut recorder, report: &mut report }.take(slot, action);
        let changes_data = (&before.storage, &before.cache, &before.records)
            != (&world.storage, &world.cache, &world.records);
        self.at.marks = report.marks;
        self.record(Move::Act(Taken { slot, action, picks: recorder.1 }), before.actors.len(), changes_data);
        Ok(())
    }

    fn record(&mut self, made: Move, slots_before: usize, changes_data: bool) {
        let spawned = slots_before..self.at.world.actors.len();
        self.at.execution.played.push(Played { made, spawned, changes_data, is_silent: false });
    }

    fn spend(&mut self, fault: Fault) -> Result<(), &'static str> {
        if self.at.world.records.round_runs > 0 {
            return Err("the rounds of timers have no faults");
        }
        if self.at.faults[fault as usize] == self.scenario().bounds[fault as usize] {
            return Err("the scenario allows no more faults of this kind");
        }
        self.at.faults[fault as usize] += 1;
        Ok(())
    }

    pub fn state(&mut self) -> Option<u64> {
        self.space.pack(&mut self.worker, &self.at.world, 0)
    }

    fn may_be_idle(&self) -> bool {
        self.sketch.may_loop || self.owed_moves().is_empty()
    }

    pub fn free_move(&mut self) -> Option<IdleMove> {
        let state = self.may_be_idle().then(|| self.state())??;
        self.space.free_move(&mut self.worker, state)
    }

    /// Before or after the rounds.
    pub fn end(&mut self) -> Option<Arc<End>> {
        let state = self.may_be_idle().then(|| self.state())??;
        self.space.end(&mut self.worker, state)
    }

    pub fn has_rounds_left(&self) -> bool {
        self.at.world.records.has_rounds_left(self.scenario())
    }

    /// What the last move showed, if it meets the goal.
    pub fn shown_by_last_move(&mut self, goal: &Goal<'_>) -> Option<Mark> {
        let mut marks = self.at.marks.clone();
        let is_news = self
            .at
            .execution
            .played
            .last()
            .is_none_or(|last| last.changes_data || !matches!(last.made, Move::Act(_)));
        if is_news && let Some(state) = self.state() {
            marks.extend(self.space.always_marks(&mut self.worker, state));
        }
        marks.into_iter().find(goal.is_met_by)
    }

    /// What the execution shows where it stands, if that is its last end.
    pub fn shown_at_end(&mut self, goal: &Goal<'_>) -> Option<Mark> {
        let end = self.end().filter(|_| !self.has_rounds_left())?;
        end.marks.iter().map(|&mark| self.space.mark(mark).clone()).filter(goal.is_met_by).min()
    }

    fn owed_moves(&self) -> Vec<(usize, Action)> {
        let mut moves = self.ordinary_moves().0;
        moves.retain(|&(slot, _)| {
            self.status(slot).is_some_and(|status| status.activity != Activity::Optional)
        });
        moves
    }

    /// One fixed way for things to go on without faults: an actor at a time, each with its first choices.
    pub fn usual_move(&mut self) -> Option<Move> {
        let (moves, played) = (self.owed_moves(), &self.at.execution.played);
        let slot_of =
            |played: &Played| if let Move::Act(taken) = &played.made { Some(taken.slot) } else { None };
        let last = played.last().and_then(slot_of);
        let turn =
            played.iter().rev().take(LONGEST_TURN).take_while(|&played| slot_of(played) == last).count();
        let first_slot = last.map_or(0, |last| last + usize::from(turn == LONGEST_TURN));
        let next = moves.iter().find(|&&(slot, _)| slot >= first_slot).or(moves.first());
        let act = next.map(|&(slot, action)| Move::Act(Taken { slot, action, picks: Vec::new() }));
        if self.at.world.storage.replica.is_some() && !self.ordinary_moves().1 {
            return Some(Move::SwitchReplica);
        }
        // Actors that spin take a turn between two moves of the clock.
        if act.is_some() && (last.is_none() || turn < LONGEST_TURN / 4) {
            return act;
        }
        self.free_move().map(Move::Idle).or(act)
    }

    /// Whether the moves from this index on can be left out: they change no data, and end each attempt that they touch.
    pub fn can_be_silent(&self, first: usize) -> bool {
        self.at.execution.played[first..].iter().all(|played| match played.made {
            Move::Act(Taken { slot, .. }) => {
                !played.changes_data && self.status(slot).is_none_or(|status| status.attempts == 0)
            }
            _ => true,
        })
    }

    /// Makes the usual moves until `wanted` can happen, or with `None` until the last end. Gives whether it got there.
    pub fn run_until(&mut self, wanted: Option<&Move>, mut accepts: impl FnMut(&mut Self) -> bool) -> bool {
        for _ in 0..MOST_UNPLANNED {
            if self.at.world.is_halted {
                return false;
            }
            if matches!(wanted, Some(Move::Idle(_))) && self.free_move().is_some() {
                return true;
            }
            let (is_end, round) = (self.end().is_some(), Move::Round(self.at.world.records.round_runs));
            if is_end && (wanted == Some(&round) || !self.has_rounds_left()) {
                return wanted.is_none() || wanted == Some(&round);
            }
            let next = if is_end { Some(round) } else { self.usual_move() };
            if next.is_none_or(|next| self.play(&next).is_err()) || !accepts(self) {
                return false;
            }
        }
        false
    }
}

/// A local step commutes with all others, so it may also come before an urgent one.
pub(super) fn may_act(
    sketch: &Sketch,
    scenario: &Scenario,
    world: &World,
    slot: usize,
    action: Action,
) -> Result<(), &'static str> {
    if world.is_halted {
        return Err("the execution has stopped before it");
    }
    let actor = world.actor(slot).ok_or("its work is already over")?;
    let (status, (moves, is_urgent)) =
        (Status::of(sketch, scenario, actor), world.ordinary_moves(sketch, scenario));
    if action.fault().is_some() && !status.faults().any(|fault| fault == action) {
        return Err("this fault cannot strike it");
    }
    let is_local = Needs::of(sketch, actor, action).is_local();
    match (action, status.activity) {
        _ if moves.contains(&(slot, action)) => Ok(()),
        (Action::Step, Activity::Ready) if is_local => Ok(()),
        (Action::Step, Activity::Waiting) => Err("it waits for a lock that another attempt holds"),
        (Action::Step, Activity::Due(_)) => Err("it is not due yet"),
        (Action::Step, Activity::Dormant) => Err("other work must finish first"),
        (Action::Step, _) => Err("another attempt must move first"),
        (Action::FailAsVictim, _) => Err("there is no deadlock"),
        (Action::Crash { .. }, _) if is_local => Ok(()),
        _ if is_urgent => Err("a statement that waited goes on first"),
        _ => Ok(()),
    }
}
